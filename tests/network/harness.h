// Transports, raw sockets and logs on loopback, for the transport's tests.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "network/tcp_tuning.h"

namespace synod::test {

inline constexpr NodeId kOne{1};
inline constexpr NodeId kTwo{2};
inline constexpr NodeId kThree{3};

// Longer than any test: a timer set to this cannot be what made one pass.
inline constexpr std::chrono::hours kForever{1};

// Polls for up to 30 seconds.
[[nodiscard]] bool Eventually(const std::function<bool()>& condition);

// Bytes in which a lost, repeated or swapped stretch shows.
std::string Pattern(std::size_t size, std::uint32_t seed);

std::string Framed(std::string_view payload);

class RecordingLogger final : public Logger {
 public:
  void Log(LogLevel level, std::string_view message) override;

  // How many lines hold `text`.
  int Count(std::string_view text) const;
  [[nodiscard]] bool Await(std::string_view text) const;

 private:
  mutable std::mutex mutex_;
  std::vector<std::string> lines_;
};

// Nodes 1 to `size` on fresh ports.
class Cluster {
 public:
  explicit Cluster(int size, const std::string& host = "127.0.0.1");

  TransportOptions OptionsOf(NodeId self) const { return {self, "test", members_}; }
  int PortOf(NodeId node) const { return ports_.at(node.value() - 1); }

 private:
  std::vector<int> ports_;
  std::vector<Member> members_;
};

struct Delivery {
  NodeId from;
  Lane lane;
  Bytes frame;
};

// A started transport that records what it receives, and then calls `also` if there is one.
class Node {
 public:
  using Hook = std::function<void(Node&, const Delivery&)>;

  explicit Node(TransportOptions options, TcpTuning tuning = {}, Hook also = nullptr);
  ~Node() { transport_->Stop(); }

  Transport& transport() { return *transport_; }
  const RecordingLogger& log() const { return *log_; }
  std::vector<Delivery> received() const;

  bool Send(NodeId to, Lane lane, std::string text);

  // Waits until the transport takes the frame.
  [[nodiscard]] bool SendOnceConnected(NodeId to, Lane lane, const std::string& text);
  [[nodiscard]] bool AwaitCount(std::size_t frames) const;
  [[nodiscard]] bool AwaitFrame(std::string_view text) const;

 private:
  std::shared_ptr<RecordingLogger> log_ = std::make_shared<RecordingLogger>();
  mutable std::mutex mutex_;
  std::vector<Delivery> received_;
  std::unique_ptr<Transport> transport_;
};

// A blocking IPv4 loopback socket whose calls give up after 30 seconds. Misuse throws.
class RawSocket {
 public:
  RawSocket();
  RawSocket(RawSocket&& other) noexcept;
  ~RawSocket();

  static RawSocket ConnectedTo(int port);
  static RawSocket ListeningOn(int port);

  // A connection that `to` has accepted as coming from `from`.
  static RawSocket Greeted(const Cluster& cluster, NodeId from, NodeId to, Lane lane);

  void Connect(int port) const;
  RawSocket Accept() const;

  // Plays node `self`, and accepts hellos until one comes for `lane`.
  RawSocket AcceptLane(const Cluster& cluster, NodeId self, Lane lane) const;

  void Write(std::string_view bytes) const;
  std::string ReadFrame() const;
  std::size_t ReadSome(std::span<char> space) const;
  bool HasInput() const;
  bool HasDelivered()
      const;  // Whether the other end's kernel has acknowledged all that was written.

  // True once the other side closes, without having sent anything more.
  [[nodiscard]] bool AwaitClose() const;

 private:
  explicit RawSocket(int descriptor);
  std::string Read(std::size_t size) const;

  int descriptor_;
};

}  // namespace synod::test
