#pragma once

#include <system_error>

#include "network/socket.h"
#include "network/throttled_log.h"
#include "synod/function.h"

namespace synod {

// The node's listening socket. Between Bind and Close it belongs to the network thread.
class ListeningPort {
 public:
  using OnAccept = Function<void(Socket socket, const Endpoint& remote)>;

  explicit ListeningPort(NetworkContext& context);

  // Refuses an address beyond loopback that nothing protects, unless the options allow it.
  Status Bind(const Address& address);

  // Begins to accept connections. Only once, after Bind has succeeded.
  void Start(OnAccept on_accept);

  // Only once the network thread has ended.
  void Close() { CloseNow(acceptor_); }

 private:
  std::error_code BindTo(const Endpoint& endpoint);
  Status JudgeExposure(const Endpoint& endpoint) const;
  void AwaitConnection();
  void Accept();

  NetworkContext& context_;
  OnAccept on_accept_;
  asio::basic_socket_acceptor<asio::ip::tcp, NetworkExecutor> acceptor_;
  asio::steady_timer pause_;  // After accepting has failed.
  ThrottledLog failures_;
};

}  // namespace synod
