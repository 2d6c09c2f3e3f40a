#include "web/server.h"

#include <chrono>
#include <cstddef>
#include <string>
#include <utility>

#include "web/exchange.h"

namespace web {

Server::Server(samples::ClientPort port)
    : port_(std::move(port)),
      bodies_(port_.memory_bytes / 4),
      work_(port_.memory_bytes - port_.memory_bytes / 4) {}

Server::~Server() { Stop(); }

synod::Status Server::Listen(bool insecure_network) {
  synod::Result<synod::HttpListener> bound = synod::HttpListener::Bind(port_.host, port_.port);
  if (!bound.ok()) {
    return {bound.status().code(),
            "cannot listen for clients on " + port_.address + ": " + bound.status().message()};
  }
  listener_.emplace(std::move(bound).value());
  return samples::CheckNotOpenToStrangers(port_, listener_->socket(), insecure_network);
}

synod::Status Server::Start(Handler& handler) {
  handler_ = &handler;
  auto started =
      synod::HttpServer::Start(std::move(listener_).value(), *this,
                               {.threading = synod::HttpServerOptions::Threading::kPerConnection,
                                .max_connections = static_cast<unsigned>(port_.max_clients),
                                .header_bytes = std::size_t{64} << 10,
                                .idle_timeout = std::chrono::seconds(60)});
  if (!started.ok()) {
    return {
        synod::StatusCode::kIoError,
        "the HTTP server did not start, as when `ulimit -u` or a cgroup allows no more threads: " +
            started.status().message()};
  }
  http_ = std::move(started).value();
  return synod::Status::Ok();
}

void Server::Stop() {
  bodies_.Close();
  work_.Close();
  http_.reset();
}

std::unique_ptr<synod::HttpExchange> Server::Begin(synod::HttpConnection& connection,
                                                   std::string_view method, std::string_view path) {
  return std::make_unique<Exchange>(Site{port_, *handler_, bodies_, work_}, connection, method,
                                    path);
}

}  // namespace web
