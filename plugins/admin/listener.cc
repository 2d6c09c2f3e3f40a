#include "listener.h"

#include <cstdint>
#include <utility>

#include "synod/internal/parse_number.h"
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

}  // namespace

Result<Listener> Listen(std::string_view address) {
  const Result<HostAndPort> parts = SplitAddress(address);
  if (!parts.ok()) return parts.status();
  const auto& [host, port] = parts.value();
  Result<HttpListener> bound = HttpListener::Bind(host, port);
  if (!bound.ok()) {
    return Status(bound.status().code(), Cat("the admin server cannot listen on ", Quote(address),
                                             ": ", bound.status().message()));
  }
  std::string bound_address = bound.value().address();
  const bool loopback = IsBoundToLoopback(bound.value().socket());
  return Listener{std::move(bound).value(), host, std::move(bound_address), loopback};
}

}  // namespace synod::admin
