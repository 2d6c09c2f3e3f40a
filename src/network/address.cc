#include "network/address.h"

#include <arpa/inet.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/text.h"
#include "synod/internal/parse_number.h"

namespace synod {
namespace {

constexpr std::size_t kMaxAddressBytes = 300;

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpaces);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpaces) - first + 1);
}

bool IsIpAddress(int family, const std::string& text) {
  in6_addr ignored{};
  return text.find('\0') == std::string::npos && inet_pton(family, text.c_str(), &ignored) == 1;
}

// Returns what is wrong with `host`, or null.
const char* ParseHost(std::string_view host, Address& address) {
  if (host.empty()) return "the host is missing";
  if (host.starts_with('[') && host.ends_with(']')) {
    address.host = Trim(host.substr(1, host.size() - 2));
    const std::string without_zone = address.host.substr(0, address.host.find('%'));
    if (!IsIpAddress(AF_INET6, without_zone)) return "the brackets hold no IPv6 address";
    const bool plain = std::ranges::all_of(address.host, [](unsigned char c) { return c > ' '; });
    return plain ? nullptr : "the zone must hold no spaces or control characters";
  }
  if (host.find("://") != std::string_view::npos) return "it must not name a scheme";
  if (host.find(':') != std::string_view::npos) {
    return "it has several colons, and an IPv6 address needs brackets";
  }
  address.host = host;
  if (host.find_first_not_of("0123456789.") == std::string_view::npos) {
    return IsIpAddress(AF_INET, address.host) ? nullptr : "the host is not a valid IPv4 address";
  }
  address.is_name = true;
  for (char& c : address.host) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  if (address.host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_") !=
      std::string::npos) {
    return "a host name may hold only letters, digits, dots, hyphens and underscores";
  }
  return nullptr;
}

}  // namespace

std::string Address::ToString() const {
  return host.find(':') == std::string::npos ? Text(host, ":", port) : Text("[", host, "]:", port);
}

Result<Address> ParseAddress(std::string_view text) {
  text = Trim(text);
  const auto malformed = [text](std::string_view why) {
    return Error(StatusCode::kInvalidArgument, "the address \"", text.substr(0, kMaxAddressBytes),
                 "\" is not host:port or [IPv6]:port: ", why);
  };
  if (text.size() > kMaxAddressBytes) return malformed("it is too long");
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || text.ends_with(']')) {
    return malformed("the port is missing");
  }

  Address address;
  if (const char* why = ParseHost(Trim(text.substr(0, colon)), address)) return malformed(why);
  const std::string_view port = Trim(text.substr(colon + 1));
  address.port = ParseNumber<std::uint16_t>(port).value_or(0);
  if (address.port == 0) {
    return malformed("the port must be a number from 1 to 65535");
  }
  return address;
}

Result<IpList> LookUpHost(const std::string& host) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, &hints, &first); error != 0) {
    return Error(StatusCode::kAddressUnavailable, "cannot resolve ", host, ": ",
                 gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
  IpList ips;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    std::array<char, NI_MAXHOST> ip{};
    if (getnameinfo(entry->ai_addr, entry->ai_addrlen, ip.data(), ip.size(), nullptr, 0,
                    NI_NUMERICHOST) == 0) {
      ips.emplace_back(ip.data());
    }
  }
  return ips;
}

}  // namespace synod
