// The port that clients connect to.
#pragma once

#include <memory>

#include "coordinator/config.h"
#include "coordinator/replica.h"

namespace coordinator {

class Server {
 public:
  // Takes the port, and from then on catches SIGINT and SIGTERM.
  static synod::Result<std::unique_ptr<Server>> Listen(const Config& config);

  virtual ~Server() = default;

  // Serves on the calling thread until one of those signals comes. The node's threads refer to the
  // server, so stop the node before destroying it.
  virtual void Serve(Replica& replica) = 0;
};

}  // namespace coordinator
