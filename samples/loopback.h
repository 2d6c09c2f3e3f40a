#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

namespace samples {

// Whether only this machine can reach `socket`. It goes by the address that the socket is bound to,
// whatever name led there.
inline bool IsBoundToLoopback(int socket) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  if (getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size) != 0) return false;
  if (address.ss_family == AF_INET) {
    const in_addr_t ip = ntohl(reinterpret_cast<const sockaddr_in&>(address).sin_addr.s_addr);
    return ip >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  if (address.ss_family != AF_INET6) return false;
  const in6_addr& ip = reinterpret_cast<const sockaddr_in6&>(address).sin6_addr;
  constexpr int kMappedIpv4At = 12;
  return IN6_IS_ADDR_LOOPBACK(&ip) ||
         (IN6_IS_ADDR_V4MAPPED(&ip) && ip.s6_addr[kMappedIpv4At] == IN_LOOPBACKNET);
}

}  // namespace samples
