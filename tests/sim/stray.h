#pragma once

#include <functional>
#include <memory>

#include "node/api/node.h"
#include "sim/network.h"
#include "sim/process.h"
#include "support/sim_file_system.h"

namespace synod::sim {

// A node that was started by mistake, and may have a history of its own. So its state machines keep
// nothing, and the checker does not see it.
class Stray {
 public:
  // A `twin` runs at another address than its node's, which nobody reaches. `after_task` follows
  // each of its steps. `files` must outlive it.
  Stray(Options options, World& world, Network& network, test::SimFileSystem& files, bool twin,
        std::function<void()> after_task);
  Stray(const Stray&) = delete;
  Stray& operator=(const Stray&) = delete;
  ~Stray();  // Stops it cleanly.

  PNode* node() { return api_; }  // Null if it could not start.

 private:
  const Hardware hardware_;
  std::shared_ptr<Process> process_;
  std::unique_ptr<SimTransport> transport_;
  std::unique_ptr<Node> node_;
  PNode* api_ = nullptr;
};

}  // namespace synod::sim
