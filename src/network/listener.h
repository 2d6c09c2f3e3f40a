#pragma once

#include "network/connection_table.h"
#include "network/listening_port.h"
#include "network/socket.h"
#include "network/tls_acceptor.h"
#include "synod/function.h"

namespace synod {

// The receiving half of the transport. A connection comes in through the ListeningPort, joins the
// ConnectionTable, and passes the TlsAcceptor if the node has TLS. The Listener then judges its
// hello and delivers its frames. Between Bind and Stop it belongs to the network thread.
class Listener {
 public:
  explicit Listener(NetworkContext& context);

  // Refuses an address beyond loopback that nothing protects, unless the options allow it.
  Status Bind(const Address& address) { return port_.Bind(address); }

  // `on_hello` is told of each peer whose hello is accepted.
  void Start(Transport::Receiver receiver, Function<void(NodeId)> on_hello);

  // Ends the connections that the context's new credentials do not trust.
  void CheckTrust() { connections_.CheckTrust(); }

  // Only once the network thread has ended.
  void Stop();

 private:
  void OnAccept(Socket socket, const Endpoint& remote);
  void ReadPlaintext(InboundPtr connection);
  void ReadTls(const InboundPtr& connection);
  void Decrypt(const InboundPtr& connection);
  void ContinueInPlaintext(const InboundPtr& connection);

  // These return false if they have closed the connection.
  bool DeliverFrames(const InboundPtr& connection);
  bool Greet(const InboundPtr& connection, const Bytes& hello);

  // For bytes that are no frame.
  void DropUnframed(InboundConnection& connection, const Status& why);

  NetworkContext& context_;
  Transport::Receiver receiver_;
  Function<void(NodeId)> on_hello_;
  ListeningPort port_;
  ConnectionTable connections_;
  TlsAcceptor tls_acceptor_;
};

}  // namespace synod
