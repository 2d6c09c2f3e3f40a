#include "listener.h"

#include <netdb.h>
#include <netinet/in.h>

#include <array>
#include <cerrno>
#include <memory>
#include <system_error>

#include "synod/parse_number.h"
#include "words.h"

namespace synod::admin {
namespace {

struct HostAndPort {
  std::string host;
  std::string port;
};

Result<HostAndPort> SplitAddress(std::string_view text) {
  const auto malformed = [text](std::string_view why) {
    return Invalid(Cat("the admin address ", Quote(text), " is not host:port or a port: ", why));
  };
  if (text.find("://") != std::string_view::npos) return malformed("it must not name a scheme");
  const std::size_t colon = text.rfind(':');
  const bool has_host = colon != std::string_view::npos;
  std::string_view host = has_host ? Trim(text.substr(0, colon)) : "";
  const auto port = ParseNumber<std::uint64_t>(Trim(has_host ? text.substr(colon + 1) : text));
  if (!port || *port > 65535) return malformed("the port must be a number up to 65535");
  if (host.size() > 2 && host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  } else if (host.find(':') != std::string_view::npos) {
    return malformed("an IPv6 address needs brackets");
  }
  return HostAndPort{host.empty() ? "127.0.0.1" : Lower(host), std::to_string(*port)};
}

bool IsLoopback(const sockaddr_storage& address) {
  if (address.ss_family == AF_INET6) {
    const in6_addr& ip = reinterpret_cast<const sockaddr_in6&>(address).sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(&ip) ||
           (IN6_IS_ADDR_V4MAPPED(&ip) && ip.s6_addr[12] == IN_LOOPBACKNET);
  }
  const auto ip = ntohl(reinterpret_cast<const sockaddr_in&>(address).sin_addr.s_addr);
  return ip >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

}  // namespace

Result<Listener> Listen(std::string_view address) {
  const Result<HostAndPort> parts = SplitAddress(address);
  if (!parts.ok()) return parts.status();
  const auto& [host, port] = parts.value();
  const auto unavailable = [address](std::string_view why) {
    return Status(StatusCode::kAddressUnavailable,
                  Cat("the admin server cannot listen on ", Quote(address), ": ", why));
  };

  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), port.c_str(), &hints, &found); error != 0) {
    return unavailable(gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);

  Descriptor listening(socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const int on = 1;
  sockaddr_storage storage{};
  auto* bound = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  if (listening.get() < 0 ||
      setsockopt(listening.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(listening.get(), found->ai_addr, found->ai_addrlen) != 0 ||
      listen(listening.get(), SOMAXCONN) != 0 || getsockname(listening.get(), bound, &size) != 0) {
    return unavailable(std::generic_category().message(errno));
  }
  return Listener{std::move(listening), host, DescribeAddress(*bound), IsLoopback(storage)};
}

std::string DescribeAddress(const sockaddr& address) {
  const bool six = address.sa_family == AF_INET6;
  std::array<char, NI_MAXHOST> ip{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(&address, six ? sizeof(sockaddr_in6) : sizeof(sockaddr_in), ip.data(), ip.size(),
              port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  return six ? Cat("[", ip.data(), "]:", port.data()) : Cat(ip.data(), ":", port.data());
}

}  // namespace synod::admin
