// HTTP through libmicrohttpd, with limits on connections, sizes and time.
#pragma once

#include <chrono>
#include <memory>

#include "http.h"
#include "listener.h"
#include "synod/status.h"

namespace synod::admin {

// Serves until it is destroyed. No thread ever waits for a client.
class HttpServer {
 public:
  // Throws std::system_error if the system refuses a thread.
  static Result<std::unique_ptr<HttpServer>> Start(Descriptor socket, Handler& handler,
                                                   std::chrono::milliseconds client_timeout);

  virtual ~HttpServer() = default;
};

}  // namespace synod::admin
