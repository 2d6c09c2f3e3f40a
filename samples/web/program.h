// The life of a sample that serves HTTP, from its flags to SIGTERM.
#pragma once

#include <chrono>
#include <string>

#include "synod/pnode.h"
#include "web/server.h"

namespace web {

// Its methods are called in this order. It outlives the node.
class Application : public Handler {
 public:
  // Checks its own flags and registers its state machines.
  virtual synod::Status Configure(synod::Options& options) = 0;

  // `timeout` is that of each read and write.
  virtual void Start(synod::PNode& node, std::chrono::milliseconds timeout) = 0;

  // Follows the node's stop. It ends its threads, and the waits of its handlers.
  virtual void Stop() = 0;
};

// Returns the exit code.
int RunProgram(int argc, char** argv, const std::string& usage, const char* default_address,
               Application& application);

}  // namespace web
