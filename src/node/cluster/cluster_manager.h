#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "base/serial_executor.h"
#include "node/cluster/coordinator.h"
#include "node/cluster/operation.h"

namespace synod {

// This node's part in running the cluster as one. It answers other nodes' requests about the whole
// node, and owns the Coordinator. Thread-safe.
class ClusterManager {
 public:
  // Before the loop's first round. `status` gives the node's own. The references must outlive it.
  ClusterManager(NodeResources& node, NodeControl& control, const GroupTable& groups,
                 Routing& routing, Function<NodeStatus()> status);

  // Once nothing can make the node's start fail.
  void Start() { coordinator_.Start(); }

  const ClusterEnv& env() const { return env_; }

  std::shared_ptr<Operation> Begin(Duration timeout, Operation::OnProgress on_progress,
                                   ChangeAllCallback done) {
    return std::make_shared<Operation>(env_, pauses_, timeout, std::move(on_progress),
                                       std::move(done));
  }

  // As in PNode.
  void GetStatus(Duration timeout, ClusterStatusCallback done);

  // Voters for a new group: nodes that are up, in as many zones as there are. The coordinator evens
  // out the rest. There are none while placement is off.
  GroupMembers ChooseMembers();

  // Once the executors have stopped.
  void Close(const Status& why) { pauses_.Close(why); }

 private:
  void ServeInventory(AnswerCallback respond);

  SerialExecutor strand_;
  const ClusterEnv env_;
  Function<NodeStatus()> status_;
  Pauses pauses_;
  Coordinator coordinator_;
  std::atomic<std::uint64_t> chosen_ = 0;  // How often ChooseMembers has been called.
};

}  // namespace synod
