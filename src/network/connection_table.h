#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "network/handshake.h"
#include "network/socket.h"
#include "network/throttled_log.h"

namespace synod {

// A connection that has come in through the node's port. Its pending read keeps it alive.
struct InboundConnection {
  // kOpening <-> kAwaitingTlsStep for each step of a TLS handshake, and then kOpening -> kGreeted.
  // Closing the socket leaves the state as it is.
  enum class State : std::uint8_t {
    kOpening,          // Reading the TLS handshake or the hello.
    kAwaitingTlsStep,  // It has input for a step of the handshake, and no read is pending.
    kGreeted,          // Its hello was accepted, so `from` and `lane` are known.
  };

  InboundConnection(asio::io_context& io, Socket accepted, Endpoint caller)
      : socket(std::move(accepted)), remote(std::move(caller)), deadline(io) {}

  bool greeted() const { return state == State::kGreeted; }

  Socket socket;
  Endpoint remote;
  asio::steady_timer deadline;  // For the hello.
  FrameReader reader{kMaxHandshakeFrameBytes};
  std::unique_ptr<TlsSession> tls;  // Null in plaintext.
  State state = State::kOpening;
  NodeId from;
  Lane lane = Lane::kControl;
  std::uint64_t last_heard = 0;  // Higher for a connection that was heard later.
};

using InboundPtr = std::shared_ptr<InboundConnection>;

// The open inbound connections, and the limits on their number. A connection is a stranger until
// its hello is accepted. Every connection is closed through this table, which logs the reason.
// It belongs to the network thread.
class ConnectionTable {
 public:
  // For one node and lane. A process dials only when it has given up its last connection, but a
  // mistake can start several processes with one id, and only the node can tell which is right.
  // With room for one, they would evict each other for ever.
  static constexpr std::ptrdiff_t kConnectionsPerLane = 4;

  explicit ConnectionTable(NetworkContext& context);

  // Drops the oldest stranger if there are too many, and this one if it says no hello in time.
  void AddStranger(const InboundPtr& connection);

  // Whether `node` is connected already, or fewer than kMaxNodes others are.
  bool HasRoomFor(NodeId node) const;

  // Makes a stranger a connection of `from`. Closes another if that lane has as many as allowed.
  void Admit(const InboundPtr& connection, NodeId from, Lane lane);

  void MarkHeard(InboundConnection& connection) { connection.last_heard = ++reads_; }

  // The oldest stranger that awaits a step of its TLS handshake, or null.
  InboundPtr NextAwaitingTlsStep() const;

  // Each of these closes the connection. Drop logs `why`. Refuse also sends `why` as the answer to
  // the hello, encrypted by `tls` unless that is null.
  void Close(InboundConnection& connection);
  void Drop(InboundConnection& connection, const std::string& why);
  void Refuse(InboundConnection& connection, TlsSession* tls, const std::string& why);

  // Closes the strangers, and the connections that the context's new credentials do not trust.
  void CheckTrust();
  void CloseAll();

 private:
  void MakeRoom(NodeId node, Lane lane);

  NetworkContext& context_;
  std::uint64_t reads_ = 0;

  // Each open connection is in exactly one of these two.
  std::deque<InboundPtr> strangers_;                          // Oldest first.
  std::multimap<std::pair<NodeId, Lane>, InboundPtr> peers_;  // Oldest first for each key.

  ThrottledLog refusals_;
  ThrottledLog dropped_strangers_;
  ThrottledLog dropped_peers_;
};

}  // namespace synod
