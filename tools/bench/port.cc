#include "bench/port.h"

#include <sys/socket.h>
#include <unistd.h>

#include "bench/process.h"

namespace bench {
namespace {

int NewSocket() {
  const int opened = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  Require(opened >= 0, "socket");
  return opened;
}

bool SharePort(int socket) {
  const int on = 1;
  return setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0;
}

}  // namespace

Port::Port() : socket_(NewSocket()), address_{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}} {
  auto* raw = reinterpret_cast<sockaddr*>(&address_);
  socklen_t size = sizeof address_;
  Require(
      bind(socket_, raw, size) == 0 && getsockname(socket_, raw, &size) == 0 && SharePort(socket_),
      "cannot reserve a loopback port");
}

Port::~Port() { close(socket_); }

std::string Port::address() const {
  return "127.0.0.1:" + std::to_string(ntohs(address_.sin_port));
}

int Port::Listen() const {
  const int listener = NewSocket();
  Require(SharePort(listener) &&
              bind(listener, reinterpret_cast<const sockaddr*>(&address_), sizeof address_) == 0 &&
              listen(listener, SOMAXCONN) == 0,
          "cannot listen on " + address());
  return listener;
}

int Port::Connect() const {
  const int near = NewSocket();
  if (connect(near, reinterpret_cast<const sockaddr*>(&address_), sizeof address_) == 0)
    return near;
  close(near);
  return -1;
}

}  // namespace bench
