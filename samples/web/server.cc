#include "web/server.h"

#include <microhttpd.h>
#include <netdb.h>
#include <unistd.h>

#include <cerrno>
#include <memory>
#include <string>
#include <system_error>
#include <utility>

#include "web/exchange.h"

namespace web {
namespace {

// For a request's line and headers.
constexpr std::size_t kConnectionBytes = std::size_t{64} << 10;
constexpr unsigned kIdleSeconds = 60;

// Called for the headers, for each piece of the body, and at its end.
MHD_Result OnRequest(void* owner, MHD_Connection* connection, const char* path, const char* method,
                     const char* /*version*/, const char* piece, std::size_t* piece_size,
                     void** context) {
  const Site& site = *static_cast<Site*>(owner);
  const bool begins = *context == nullptr;
  if (begins) *context = new Exchange(site, connection, method, path);
  Exchange& exchange = *static_cast<Exchange*>(*context);
  try {
    if (begins) {
      exchange.OnHeaders();
    } else if (*piece_size > 0) {
      exchange.OnBody({piece, std::exchange(*piece_size, 0)});
    } else {
      return exchange.Reply(exchange.Answer());
    }
    return MHD_YES;
  } catch (const Refusal& refusal) {
    return exchange.Reply(site.handler.Explain(refusal));
  } catch (const std::exception& error) {
    return exchange.Reply(site.handler.Explain(Refusal(error.what(), 500)));
  }
}

void OnCompleted(void* /*unused*/, MHD_Connection* /*connection*/, void** context,
                 MHD_RequestTerminationCode /*how*/) {
  delete static_cast<Exchange*>(std::exchange(*context, nullptr));
}

}  // namespace

Server::Server(samples::ClientPort port)
    : port_(std::move(port)),
      bodies_(port_.memory_bytes / 4),
      work_(port_.memory_bytes - port_.memory_bytes / 4) {}

Server::~Server() {
  Stop();
  if (socket_ >= 0) close(socket_);
}

synod::Status Server::Listen(bool insecure_network) {
  const auto failure = [&](const std::string& why) {
    return synod::Status(synod::StatusCode::kAddressUnavailable,
                         "cannot listen for clients on " + port_.address + ": " + why);
  };
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const int error = getaddrinfo(port_.host.c_str(), port_.port.c_str(), &hints, &found);
  if (error != 0) return failure(gai_strerror(error));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);

  const int on = 1;
  socket_ = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (socket_ < 0 || setsockopt(socket_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(socket_, found->ai_addr, found->ai_addrlen) != 0 || listen(socket_, SOMAXCONN) != 0) {
    return failure(std::generic_category().message(errno));
  }
  return samples::CheckNotOpenToStrangers(port_, socket_, insecure_network);
}

synod::Status Server::Start(Handler& handler) {
  site_ = std::make_unique<Site>(Site{port_, handler, bodies_, work_});
  daemon_ = MHD_start_daemon(
      MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, nullptr,
      nullptr, &OnRequest, site_.get(), MHD_OPTION_LISTEN_SOCKET, std::exchange(socket_, -1),
      MHD_OPTION_NOTIFY_COMPLETED, &OnCompleted, nullptr, MHD_OPTION_CONNECTION_LIMIT,
      static_cast<unsigned>(port_.max_clients), MHD_OPTION_CONNECTION_MEMORY_LIMIT,
      kConnectionBytes, MHD_OPTION_CONNECTION_TIMEOUT, kIdleSeconds, MHD_OPTION_END);
  if (daemon_ != nullptr) return synod::Status::Ok();
  return {
      synod::StatusCode::kIoError,
      "the HTTP server did not start, as when `ulimit -u` or a cgroup allows no more threads: " +
          std::generic_category().message(errno)};
}

void Server::Stop() {
  bodies_.Close();
  work_.Close();
  if (daemon_ != nullptr) MHD_stop_daemon(std::exchange(daemon_, nullptr));
}

}  // namespace web
