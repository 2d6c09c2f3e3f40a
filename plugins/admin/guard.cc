#include "guard.h"

#include <arpa/inet.h>
#include <openssl/crypto.h>

#include <utility>

#include "synod/internal/secret.h"
#include "words.h"

namespace synod::admin {
namespace {

// "Node-1.example.:9101" gives "node-1.example", and "[::1]:9101" gives "::1".
std::string HostName(std::string_view host) {
  host =
      host.starts_with('[') ? host.substr(1, host.find(']') - 1) : host.substr(0, host.find(':'));
  if (host.ends_with('.')) host.remove_suffix(1);
  return Lower(host);
}

Response Forbidden(std::string why) {
  return Refusal(403, {StatusCode::kUnsupported, std::move(why)});
}

Response Unauthorized(std::string why) {
  Response response = Refusal(401, Invalid(std::move(why)));
  response.headers.emplace_back("WWW-Authenticate", "Bearer");
  return response;
}

}  // namespace

Result<Guard> Guard::Create(const AdminOptions& options, const Listener& listener) {
  Guard guard;
  guard.hosts_ = {"localhost", HostName(listener.host)};
  for (const std::string& host : options.hosts) {
    if (Trim(host).empty() || Trim(host).find_first_of("/*, ") != std::string_view::npos) {
      return Invalid(Cat("the admin host ", Quote(host), " is not one host name"));
    }
    guard.hosts_.insert(HostName(Trim(host)));
  }
  if (!options.token_file.empty()) {
    Result<std::string> token = ReadSecretFile(options.token_file, "token");
    if (!token.ok()) {
      return Invalid(
          Cat("the admin token file ", Quote(options.token_file), " ", token.status().message()));
    }
    guard.token_ = std::move(token).value();
  }
  guard.reads_need_token_ = !listener.loopback && !options.insecure_network;
  if (guard.reads_need_token_ && guard.read_only()) {
    return Invalid(Cat("the admin server would listen beyond loopback, on ", listener.address,
                       ", without a token. Give it one with --admin_token_file "
                       "(AdminOptions::token_file), keep it on loopback, or let anybody read with "
                       "--insecure_network (AdminOptions::insecure_network)"));
  }
  return guard;
}

// Whoever owns a name can point it here, and its pages then count as this server's own. Nobody can
// do that with an IP address.
bool Guard::GoesBy(std::string_view host) const {
  const std::string name = HostName(host);
  in6_addr ignored{};
  return hosts_.contains(name) || inet_pton(AF_INET, name.c_str(), &ignored) == 1 ||
         inet_pton(AF_INET6, name.c_str(), &ignored) == 1;
}

std::optional<Response> Guard::CheckSource(const Request& request) const {
  // Browsers always send Host. Some load balancers' health checks do not.
  const auto named = request.headers.find("host");
  const std::string host = named == request.headers.end() ? "localhost" : Lower(named->second);
  if (!GoesBy(host)) {
    return Forbidden(Cat("this server does not go by the host name ", Quote(HostName(host)),
                         "; use its IP address, or add the name to --admin_hosts "
                         "(AdminOptions::hosts)"));
  }
  const auto origin = request.headers.find("origin");
  if (origin != request.headers.end() && Lower(origin->second) != "http://" + host &&
      Lower(origin->second) != "https://" + host) {
    return Forbidden(Cat("the request comes from another origin, ", Quote(origin->second)));
  }
  return std::nullopt;
}

std::optional<Response> Guard::CheckToken(const Request& request) const {
  if (read_only()) {
    return Forbidden(
        "this admin server is read-only, because it was started without --admin_token_file "
        "(AdminOptions::token_file)");
  }
  constexpr std::string_view kScheme = "bearer ";
  const auto header = request.headers.find("authorization");
  if (header == request.headers.end() || !Lower(header->second).starts_with(kScheme)) {
    return Unauthorized("the token is missing: this request needs `Authorization: Bearer TOKEN`");
  }
  const std::string_view shown = Trim(std::string_view(header->second).substr(kScheme.size()));
  if (shown.size() != token_.size() ||
      CRYPTO_memcmp(shown.data(), token_.data(), token_.size()) != 0) {
    return Unauthorized("the token is wrong: it is not the one in this node's token file");
  }
  return std::nullopt;
}

}  // namespace synod::admin
