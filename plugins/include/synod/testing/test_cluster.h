// Real nodes in one process, for testing state machines. See docs/test-cluster.md.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "synod/export.h"
#include "synod/synod.h"

namespace synod::testing {

struct TestClusterOptions {
  int nodes = 3;  // Their ids are 1, 2 and so on.
  std::uint64_t group_count = 1;

  // Called before each start of a node, to register its state machines and change its options.
  // `directory` exists and is for its state machines' files. It lasts until the node is wiped.
  std::function<void(Options& options, const std::string& directory)> configure{};

  // The whole state of a state machine, as bytes that are equal whenever the states are. It runs
  // like the function of PNode::ReadWith. Digests are compared too. With neither, snapshots are,
  // which takes state machines in memory whose snapshots depend on their state alone.
  std::function<Result<std::string>(Smid smid, StateMachine& machine)> describe{};

  std::uint64_t seed = 1;  // Of SetLoss. Threads and clocks are real, so no run repeats exactly.
};

struct ClusterWaitOptions {
  std::chrono::nanoseconds timeout = std::chrono::seconds(60);
};

// The nodes talk through a MemoryNetwork and each keeps its log in a MemoryLog. Their checkpoints
// are in a temporary directory, which goes with the cluster.
//
// `node` may be called from any thread, and the rest from one at a time. None may be called from a
// callback or a state machine. An id that is no node's is InvalidArgument.
class SYNOD_EXPORT TestCluster {
 public:
  // Returns once the nodes have founded the cluster, and every group has a master.
  static Result<std::unique_ptr<TestCluster>> Start(TestClusterOptions options);

  TestCluster(const TestCluster&) = delete;
  TestCluster& operator=(const TestCluster&) = delete;
  ~TestCluster();

  std::vector<NodeId> ids() const;

  // Null while it is down. Keep it only for a call or so: once the node is down its calls fail with
  // Stopped, and Restart and Wipe wait for it to be let go.
  std::shared_ptr<PNode> node(NodeId id) const;

  // Starts one more node, with Options::join. It holds no group until it is added to one.
  Result<NodeId> AddNode();

  // The node falls silent, with no hand-over or goodbye, and loses what its log has not synced.
  // State machines are destroyed in the ordinary way, and files keep all that was written to them.
  Status Crash(NodeId id);

  // As PNode::Stop. Neither does anything to a node that is down.
  Status Stop(NodeId id);

  // Starts a node with new state machines, after a Stop if it is running.
  Status Restart(NodeId id);

  // A Crash that also takes its log and all its files. After a Restart the others readmit it.
  Status Wipe(NodeId id);

  // Cuts the links between `side` and all other nodes. Cuts add up, and outlast restarts.
  Status Partition(const std::vector<NodeId>& side);
  Status Isolate(NodeId id) { return Partition({id}); }

  // Cuts one direction of one link.
  Status Cut(NodeId from, NodeId to);

  // Loses this share of all messages, from 0 to 1.
  Status SetLoss(double share);

  // Ends every cut and the loss.
  void Heal();

  // Has every running node take checkpoints, and waits until it has trimmed its log up to them.
  // A node that is behind then catches up through Restore. After a timeout, this and the following
  // calls say what they were waiting for.
  Status TrimLogs(const ClusterWaitOptions& options = {});

  // Waits for a master that a majority answers.
  Result<NodeId> WaitForMaster(GroupId group, const ClusterWaitOptions& options = {});

  // Waits until the running members of every group have executed the same commands, including all
  // that succeeded before the call. Fails at once if a group has stopped on one of them.
  Status WaitUntilConverged(const ClusterWaitOptions& options = {});

  // The same, and then fails with StateMachineError if the states of two replicas differ.
  Status CheckAgreement(const ClusterWaitOptions& options = {});

  // Checks agreement, has the node take checkpoints and restarts it. Fails with StateMachineError
  // if that has changed a state. Nothing may be proposed meanwhile.
  Status CheckRestore(NodeId id, const ClusterWaitOptions& options = {});

 private:
  class Impl;

  explicit TestCluster(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace synod::testing
