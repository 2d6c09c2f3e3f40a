// The admin server's port.
#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <string>
#include <string_view>
#include <utility>

#include "synod/status.h"

namespace synod::admin {

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.Release()) {}
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int get() const { return number_; }
  int Release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

struct Listener {
  Descriptor socket;
  std::string host;     // As it was given.
  std::string address;  // "ip:port"
  bool loopback = false;
};

// Takes an address as in AdminOptions.
Result<Listener> Listen(std::string_view address);

// "ip:port" or "[ip]:port".
std::string DescribeAddress(const sockaddr& address);

}  // namespace synod::admin
