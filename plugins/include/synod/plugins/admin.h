// The status page, health checks, metrics and JSON API of a node and its cluster, over HTTP. Link
// synod::admin. docs/admin.md describes them.
#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "synod/export.h"
#include "synod/logger.h"
#include "synod/plugins/prometheus.h"
#include "synod/pnode.h"
#include "synod/status.h"

namespace synod {

struct AdminOptions {
  // "host:port" or "[::1]:port". "port" and ":port" mean loopback. Port 0 takes any free one.
  std::string address{};

  // Holds the token that every change needs, and beyond loopback every read but a health check.
  // Without it the server is read-only, and does not start beyond loopback.
  std::string token_file{};

  // The names under which clients reach it, beside IP addresses, localhost and that in `address`.
  std::vector<std::string> hosts{};

  // The object in the node's Options::metrics. Without it there is no /metrics.
  std::shared_ptr<const PrometheusMetrics> metrics{};

  // Told of every request for a change that shows the token. Null means standard error.
  std::shared_ptr<Logger> logger{};

  // How long a client has to send a whole request, and again to take the answer.
  std::chrono::milliseconds client_timeout{10'000};

  // Lets whoever reaches the port read without the token, beyond loopback too.
  bool insecure_network = false;
};

// It runs five threads of its own. Destroy it before the node, which may have stopped by then.
class SYNOD_EXPORT AdminServer {
 public:
  static Result<std::unique_ptr<AdminServer>> Start(PNode& node, const AdminOptions& options);

  AdminServer(const AdminServer&) = delete;
  AdminServer& operator=(const AdminServer&) = delete;

  // Closes the port and every connection. It waits for no client and no job: what a job has asked
  // of the node goes on there. A request that is asking other nodes can hold it up for seconds.
  ~AdminServer();

  // Where it listens, as "ip:port".
  const std::string& address() const;

 private:
  class Impl;

  explicit AdminServer(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace synod
