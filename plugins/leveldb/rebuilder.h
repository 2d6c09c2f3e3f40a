#pragma once

#include <memory>
#include <stop_token>
#include <thread>

#include "database.h"
#include "synod/logger.h"
#include "synod/pnode.h"

namespace synod::ldb {

// A thread that has the node rebuild the groups that have met damage or lost their rows. The node
// does so unasked only when a state machine returns Corruption to it. An idle group's is never
// called, and a failure of ReadKeys goes to its caller. Destroy it before the node.
class Rebuilder {
 public:
  Rebuilder(PNode& node, std::shared_ptr<const Database> database, std::shared_ptr<Logger> logger);

 private:
  class Attempts;

  void Run(const std::stop_token& stop);

  PNode& node_;
  const std::shared_ptr<const Database> database_;
  const std::shared_ptr<Attempts> attempts_;  // Shared with callbacks, which may come later.
  std::jthread thread_;
};

}  // namespace synod::ldb
