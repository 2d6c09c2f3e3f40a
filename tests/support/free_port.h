// Loopback ports for tests that run side by side.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace synod::test {
namespace internal {

// A bound socket, or -1.
template <typename Address>
int Bind(int family, const Address& address) {
  const int descriptor = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (bind(descriptor, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) {
    return descriptor;
  }
  close(descriptor);
  return -1;
}

// The reservation is a name in the abstract socket namespace, which has the same scope as the
// port, leaves no file and ends with the process.
inline bool ReservePort(int port) {
  sockaddr_un name{};
  name.sun_family = AF_UNIX;
  ("synod-test-port-" + std::to_string(port)).copy(name.sun_path + 1, sizeof name.sun_path - 1);
  const int reservation = Bind(AF_UNIX, name);
  if (reservation < 0) return false;

  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(static_cast<std::uint16_t>(port));
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  const int probe = Bind(AF_INET, address);
  close(probe >= 0 ? probe : reservation);
  return probe >= 0;
}

}  // namespace internal

// Unused ports that no other call, in any process, returns while this process lives. They lie
// below Linux's ephemeral range, so no outgoing connection takes one while its server restarts.
inline std::vector<int> FreePorts(int count) {
  constexpr int kFirst = 12000;
  constexpr int kRange = 20000;
  const int start = getpid() % kRange * 61;
  std::vector<int> ports;
  for (int i = 0; ports.size() < static_cast<std::size_t>(count); ++i) {
    if (i == kRange) throw std::runtime_error("no free loopback port");
    const int port = kFirst + (start + i) % kRange;
    if (internal::ReservePort(port)) ports.push_back(port);
  }
  return ports;
}

}  // namespace synod::test
