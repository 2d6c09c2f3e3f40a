// The port that clients connect to.
#pragma once

#include <memory>

#include "client_port.h"
#include "kv/order.h"
#include "synod/pnode.h"

namespace kv {

struct ServerOptions {
  samples::ClientPort port;
  bool insecure_network = false;
  Order order = Order::kConnection;
};

class Server {
 public:
  // Takes the port, and from then on catches SIGINT and SIGTERM.
  static synod::Result<std::unique_ptr<Server>> Listen(const ServerOptions& options);

  virtual ~Server() = default;

  // Serves on the calling thread until one of those signals comes. The node's callbacks refer to
  // the server, so stop the node before destroying it.
  virtual void Serve(synod::PNode& node) = 0;
};

}  // namespace kv
