#pragma once

#include <netinet/in.h>

#include <string>

namespace bench {

// Keeps a loopback port from others without listening on it, so that a node still can.
class Port {
 public:
  Port();
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;
  ~Port();

  std::string address() const;

  // Each returns a new socket. Connect returns -1 if nobody listens.
  int Listen() const;
  int Connect() const;

 private:
  int socket_;
  sockaddr_in address_{};
};

}  // namespace bench
