#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "network/handshake.h"
#include "network/socket.h"
#include "network/throttled_log.h"
#include "synod/function.h"

namespace synod {

// Owns the node's port and the connections that come in through it. Between Bind and Stop it
// belongs to the network thread.
class Listener {
 public:
  explicit Listener(NetworkContext& context);

  // Refuses an address beyond loopback that nothing protects, unless the options allow it.
  Status Bind(const Address& address);

  // `on_hello` is told of each peer whose hello is accepted.
  void Start(Transport::Receiver receiver, Function<void(NodeId)> on_hello);

  // Ends the connections that the context's new credentials do not trust.
  void CheckTrust();

  // Only once the network thread has ended.
  void Stop();

 private:
  struct Connection {
    explicit Connection(asio::io_context& io) : socket(io), deadline(io) {}

    Socket socket;
    Endpoint remote;
    asio::steady_timer deadline;  // For the hello.
    FrameReader reader{kMaxHandshakeFrameBytes};
    std::unique_ptr<TlsSession> tls;
    bool awaits_handshake = false;  // It has input for a step, and no read is pending.
    bool greeted = false;
    NodeId from;
    Lane lane = Lane::kControl;
    std::uint64_t last_read = 0;  // The value of `reads_` when it was last heard.
  };
  using ConnectionPtr = std::shared_ptr<Connection>;

  std::error_code BindTo(const Endpoint& endpoint);
  Status JudgeExposure(const Endpoint& endpoint) const;
  void AwaitConnection();
  void Accept();
  void AddStranger(const ConnectionPtr& connection);
  void Read(ConnectionPtr connection);

  void ReadTls(const ConnectionPtr& connection);
  void ContinueInPlaintext(const ConnectionPtr& connection);
  void StepNextHandshake();
  void StepHandshake(const ConnectionPtr& connection);
  void Decrypt(const ConnectionPtr& connection);
  void RefuseTls(Connection& connection, const Status& why);

  // For a caller that uses TLS while this node does not, or the reverse.
  void RefuseInPlain(Connection& connection, const std::string& why);

  // These return false if they have closed the connection.
  bool DeliverFrames(const ConnectionPtr& connection);
  bool Greet(const ConnectionPtr& connection, const Bytes& hello);

  void DropUnframed(Connection& connection, const Status& why);

  // Whether `node` is connected already, or fewer than kMaxNodes others are.
  bool HasRoomFor(NodeId node) const;

  // Closes a connection of that node and lane if they have as many as are allowed.
  void MakeRoom(NodeId node, Lane lane);

  void Drop(Connection& connection, const std::string& why);
  void Close(Connection& connection);

  NetworkContext& context_;
  Transport::Receiver receiver_;
  Function<void(NodeId)> on_hello_;
  asio::basic_socket_acceptor<asio::ip::tcp, NetworkExecutor> acceptor_;
  asio::steady_timer accept_pause_;
  asio::steady_timer handshake_pause_;
  bool handshakes_paused_ = false;
  std::uint64_t reads_ = 0;

  // Each open connection is in exactly one of these. Its pending read keeps it alive as well.
  std::deque<ConnectionPtr> strangers_;  // Those that have not said hello, oldest first.
  std::multimap<std::pair<NodeId, Lane>, ConnectionPtr> peers_;  // Oldest first for each key.

  ThrottledLog accept_failures_;
  ThrottledLog refusals_;
  ThrottledLog tls_refusals_;
  ThrottledLog dropped_strangers_;
  ThrottledLog dropped_peers_;
};

}  // namespace synod
