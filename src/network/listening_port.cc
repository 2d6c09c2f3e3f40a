#include "network/listening_port.h"

#include <chrono>
#include <string>
#include <utility>

#include "base/check.h"
#include "base/text.h"

namespace synod {
namespace {

constexpr std::chrono::milliseconds kAcceptPause{50};

bool IsLoopback(const asio::ip::address& ip) {
  if (!ip.is_v6() || !ip.to_v6().is_v4_mapped()) return ip.is_loopback();
  return asio::ip::make_address_v4(asio::ip::v4_mapped, ip.to_v6()).is_loopback();
}

}  // namespace

ListeningPort::ListeningPort(NetworkContext& context)
    : context_(context),
      acceptor_(context.io),
      pause_(context.io),
      failures_(context.reporter, context.tuning.log_interval) {}

// One of a name's IP addresses is enough, since peers try them all.
Status ListeningPort::Bind(const Address& address) {
  IpList ips{address.host};
  if (address.is_name) {
    SYNOD_ASSIGN_OR_RETURN(ips, context_.tuning.look_up(address.host));
  }
  std::error_code error = std::make_error_code(std::errc::address_not_available);
  for (const std::string& ip : ips) {
    const Endpoint endpoint(asio::ip::make_address(ip, error), address.port);
    if (!error) error = BindTo(endpoint);
    if (!error) {
      Status verdict = JudgeExposure(endpoint);
      if (!verdict.ok()) CloseNow(acceptor_);
      return verdict;
    }
    CloseNow(acceptor_);
    if (error.value() == EADDRINUSE) break;  // Peers would reach whatever holds the port.
  }
  return Error(StatusCode::kAddressUnavailable, "cannot listen on ", address.ToString(), ": ",
               error.message());
}

Status ListeningPort::JudgeExposure(const Endpoint& endpoint) const {
  const bool exposed = !IsLoopback(endpoint.address()) && context_.AcceptsPlaintext();
  if (exposed && !context_.options.insecure_network) {
    return Error(StatusCode::kInvalidArgument, "the node would listen beyond loopback, on ",
                 Describe(endpoint), ", where anybody could read and change every group. Give all ",
                 "nodes one secret (cluster_key_file; make it with `openssl rand -hex 32`), or ",
                 "certificates (tls), or accept the risk (insecure_network). A running cluster ",
                 "needs insecure_network until each of its nodes has the secret");
  }
  context_.reporter.Info("listening on ", Describe(endpoint), context_.tls ? " with TLS" : "");
  if (exposed) {
    context_.reporter.Warning("listening on ", Describe(endpoint), context_.tls ? " also" : "",
                              " without TLS: whoever can reach that port can read and change ",
                              "every group, for as long as insecure_network is set");
  }
  return Status::Ok();
}

std::error_code ListeningPort::BindTo(const Endpoint& endpoint) {
  std::error_code error = Open(acceptor_, endpoint);
  if (error || acceptor_.bind(endpoint, error)) return error;
  return acceptor_.listen(Socket::max_listen_connections, error);
}

void ListeningPort::Start(OnAccept on_accept) {
  on_accept_ = std::move(on_accept);
  AwaitConnection();
}

void ListeningPort::AwaitConnection() {
  acceptor_.async_wait(Socket::wait_read, [this](std::error_code) { Accept(); });
}

void ListeningPort::Accept() {
  Socket socket(context_.io);
  Endpoint remote;
  auto size = static_cast<socklen_t>(remote.capacity());
  const int descriptor = accept4(acceptor_.native_handle(), remote.data(), &size, kSocketFlags);
  const std::error_code error = descriptor < 0 ? LastError() : Adopt(socket, remote, descriptor);
  if (!error) {
    on_accept_(std::move(socket), remote);
  } else if (error.value() != EAGAIN && error.value() != EINTR && error.value() != ECONNABORTED) {
    // Without a free descriptor the port stays readable, so waiting on it again would spin.
    failures_.Warning("cannot accept a connection: ", error.message());
    pause_.expires_after(kAcceptPause);
    pause_.async_wait([this](std::error_code) { AwaitConnection(); });
    return;
  }
  AwaitConnection();
}

}  // namespace synod
