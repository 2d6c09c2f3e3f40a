// The samples' HTTP port. Each connection has a thread, so a handler may block.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "client_port.h"
#include "synod/internal/http_server.h"
#include "synod/status.h"
#include "web/handler.h"
#include "web/memory.h"

namespace web {

class Server final : private synod::HttpService {
 public:
  // All requests together take about the port's `memory_bytes`.
  explicit Server(samples::ClientPort port);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server() override;

  // Beyond loopback it needs a password, or `insecure_network`.
  synod::Status Listen(bool insecure_network);

  // Call it once, after Listen has succeeded.
  synod::Status Start(Handler& handler);

  // Waits for the handlers that are running.
  void Stop();

 private:
  std::unique_ptr<synod::HttpExchange> Begin(synod::HttpConnection& connection,
                                             std::string_view method,
                                             std::string_view path) override;

  const samples::ClientPort port_;
  MemoryPool bodies_;
  MemoryPool work_;
  Handler* handler_ = nullptr;
  std::optional<synod::HttpListener> listener_;
  std::unique_ptr<synod::HttpServer> http_;
};

}  // namespace web
