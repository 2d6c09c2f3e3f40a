// The port that clients connect to.
#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>

#include "synod/pnode.h"

namespace kv {

struct ServerOptions {
  std::string address;  // "host:port"
  std::size_t max_clients;
  std::chrono::milliseconds timeout;  // Of each read and write, from when its turn comes.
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
