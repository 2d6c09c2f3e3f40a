// Keeps zxids rising through `synodctl restore` and `recover`.
#pragma once

#include <atomic>

#include "coordinator/service.h"
#include "synod/pnode.h"

namespace coordinator {

// A restored tree is older than what clients have seen, and its next zxids have been given out
// before. So each server holds its handshakes until it knows that the tree belongs to the present
// cluster, and proposes NewCluster if it does not. Thread-safe. It must outlive the node's stop.
class RestoreCheck {
 public:
  RestoreCheck(synod::PNode& node, Service& service, synod::Logger& logger);

  // Begins an attempt, unless one is under way or has succeeded.
  void Attempt();

 private:
  void OnCurrent(synod::Position executed);

  synod::PNode& node_;
  Service& service_;
  synod::Logger& logger_;
  std::atomic<bool> attempted_ = false;  // Cleared when the attempt fails.
};

}  // namespace coordinator
