#pragma once

#include "network/connection_table.h"
#include "network/socket.h"
#include "network/throttled_log.h"
#include "synod/function.h"

namespace synod {

// Takes inbound connections through the TLS handshake. Anybody can make this node sign and verify,
// so one step runs at a time, and then the connections of peers have the thread for at least as
// long. It belongs to the network thread.
class TlsAcceptor {
 public:
  using Next = Function<void(const InboundPtr&)>;

  // A connection is closed, or else passed on with no read pending: to `on_established`, or to
  // `on_plaintext` if it opens without TLS and the node accepts that. Either way its session still
  // holds the unused input.
  TlsAcceptor(NetworkContext& context, ConnectionTable& connections, Next on_established,
              Next on_plaintext);

  // For a stranger from which nothing has been read. The context must have credentials.
  void Begin(const InboundPtr& connection);

 private:
  void Read(const InboundPtr& connection);
  void OnInput(const InboundPtr& connection);
  void StepNext();
  void Step(const InboundPtr& connection);
  void Fail(InboundConnection& connection, const Status& why);

  NetworkContext& context_;
  ConnectionTable& connections_;
  Next on_established_;
  Next on_plaintext_;
  asio::steady_timer pause_;
  bool paused_ = false;  // `pause_` is running, and will call StepNext.
  ThrottledLog failures_;
};

}  // namespace synod
