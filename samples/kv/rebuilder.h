#pragma once

#include <memory>
#include <stop_token>
#include <thread>

#include "kv/database.h"
#include "synod/logger.h"
#include "synod/pnode.h"

namespace kv {

// A thread that has the node rebuild the groups that have met damage or lost their rows. The node
// does so unasked only when a Store returns Corruption to it. An idle group's Store is never
// called, and a read's failure goes to the client. Destroy it before the node.
class Rebuilder {
 public:
  Rebuilder(synod::PNode& node, std::shared_ptr<const Database> database,
            std::shared_ptr<synod::Logger> logger);

 private:
  class Attempts;

  void Run(const std::stop_token& stop);

  synod::PNode& node_;
  const std::shared_ptr<const Database> database_;
  const std::shared_ptr<Attempts> attempts_;  // Shared with callbacks, which may come later.
  std::jthread thread_;
};

}  // namespace kv
