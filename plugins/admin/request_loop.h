// Brings requests to a Handler, within limits on connections, sizes and time.
#pragma once

#include <chrono>
#include <memory>

#include "http.h"
#include "synod/internal/http_server.h"
#include "synod/status.h"

namespace synod::admin {

// Serves until it is destroyed. One thread serves all connections and two more answer, so no thread
// ever waits for a client.
class RequestLoop {
 public:
  // Throws std::system_error if the system refuses a thread.
  static Result<std::unique_ptr<RequestLoop>> Start(HttpListener port, Handler& handler,
                                                    std::chrono::milliseconds client_timeout);

  virtual ~RequestLoop() = default;
};

}  // namespace synod::admin
