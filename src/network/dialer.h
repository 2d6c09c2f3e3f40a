#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/backoff.h"
#include "base/published.h"
#include "network/background_lookup.h"
#include "network/frame_writer.h"
#include "network/socket.h"
#include "network/throttled_log.h"

namespace synod {

// Keeps one lane to one peer connected, and sends on it. Send, backlog and error are thread-safe.
// The rest belongs to the network thread. Its pending handlers keep it alive, so it must be
// stopped.
class Dialer : public std::enable_shared_from_this<Dialer> {
 public:
  Dialer(NetworkContext& context, NodeId peer, Lane lane, Address address);

  // Has no effect once the dialer has been started or stopped.
  void Start();

  // The peer has just shown that it is up, so any wait for it is cut short.
  void Hurry();

  // Ends the connection unless the context's new credentials trust it.
  void CheckTrust();

  // For good. Also allowed once the network thread has ended. Any thread may then destroy it.
  void Stop();

  bool Send(std::vector<Bytes> pieces);
  std::size_t backlog() const { return writer_.backlog(); }
  Status error() const { return error_.Copy(); }  // As Transport::ConnectionError.

 private:
  // A dial moves down from kResolving to kConnected. A failure goes back to kConnecting if the peer
  // has another IP address, and else to kWaiting. Stop leads from any state to kStopped.
  enum class State : std::uint8_t {
    kNew,         // Not started.
    kWaiting,     // For the backoff to end.
    kResolving,   // Looking up the host name. Skipped for an IP address.
    kConnecting,  // TCP's handshake.
    kSecuring,    // The TLS handshake. Skipped in plaintext.
    kGreeting,    // The hello is sent, and its answer awaited.
    kConnected,   // Frames can be sent.
    kStopped,
  };

  // An outage is routine while a peer is down. A refusal points to a mistake in the configuration.
  enum class Cause : std::uint8_t { kOutage, kRefusal };

  // Throttled apart, so that the routine failures while a peer is down hide no misconfiguration.
  struct Logs {
    explicit Logs(const ThrottledLog& fresh)
        : outages(fresh), refusals(fresh), lookup_failures(fresh), connections(fresh) {}

    ThrottledLog outages;
    ThrottledLog refusals;
    ThrottledLog lookup_failures;
    ThrottledLog connections;
  };

  void Dial();
  void OnResolved(Result<IpList> ips);
  void ConnectToNext();
  void Connect(bool secure);
  void Secure();
  void StepHandshake();
  void RedialInPlaintext();
  void Greet();
  void Read();
  void OnRead(std::size_t size);
  void OnTlsRead(std::size_t size);
  void OnAnswerBytes(std::size_t size);
  FrameWriter::Sink NewSink();
  void AwaitRoom();

  // Gives up the present socket, and goes on to the next IP address or a later dial.
  void Fail(Cause cause, const std::string& why);
  void SetError(Status error);
  void Disconnect();
  void DialLater();

  // Wraps a handler so that it is skipped if Disconnect is called first.
  auto WhileCurrent(auto handler);

  NetworkContext& context_;
  const NodeId peer_;
  const Lane lane_;
  const Address address_;
  const std::string name_;

  State state_ = State::kNew;
  std::uint64_t generation_ = 0;  // Counts the calls of Disconnect.
  Backoff backoff_;
  std::chrono::steady_clock::time_point connect_began_;
  std::optional<BackgroundLookup> lookup_;
  IpList untried_;
  std::string ip_;                     // The address that is being tried, or is connected.
  std::size_t failed_handshakes_ = 0;  // In a row. Each makes the next offer another cluster key.
  Socket socket_;
  asio::steady_timer timer_;  // The backoff, or the handshake's deadline.
  std::optional<FrameReader> reader_;
  std::unique_ptr<TlsSession> tls_;  // Once connected, only the writer's sink encrypts with it.
  FrameWriter writer_;
  Logs logs_;
  Published<Status> error_;
};

}  // namespace synod
