// HTTP through libmicrohttpd. Each connection has a thread, so a handler may block.
#pragma once

#include <cstddef>
#include <memory>

#include "client_port.h"
#include "synod/status.h"
#include "web/handler.h"
#include "web/memory.h"

struct MHD_Daemon;

namespace web {

struct Site;

class Server {
 public:
  // All requests together take about `memory_bytes`.
  explicit Server(samples::ClientPort port);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  // Beyond loopback it needs a password, or `insecure_network`.
  synod::Status Listen(bool insecure_network);
  synod::Status Start(Handler& handler);

  // Waits for the handlers that are running.
  void Stop();

 private:
  const samples::ClientPort port_;
  MemoryPool bodies_;
  MemoryPool work_;
  std::unique_ptr<Site> site_;
  int socket_ = -1;
  MHD_Daemon* daemon_ = nullptr;
};

}  // namespace web
