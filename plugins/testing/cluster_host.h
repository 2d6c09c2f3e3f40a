// The machine on which one node of a TestCluster runs.
#pragma once

#include <future>
#include <memory>
#include <mutex>
#include <string>

#include "synod/testing/memory_log.h"
#include "synod/testing/memory_network.h"
#include "synod/testing/test_cluster.h"

namespace synod::testing {

// `node` may be called from any thread, and the rest from one at a time.
class ClusterHost {
 public:
  // `base` has the node's id and members.
  ClusterHost(Options base, std::string directory, MemoryNetwork network);
  ~ClusterHost() { Crash(); }

  std::shared_ptr<PNode> node() const;
  const std::vector<Smid>& smids() const { return smids_; }  // As of the last start.

  Status Start(const TestClusterOptions& cluster);
  Status Stop();
  void Crash();
  Status Wipe();

 private:
  struct Power;

  Options OptionsFor(const TestClusterOptions& cluster) const;
  std::shared_ptr<PNode> TakeNode();
  Status AwaitRelease() const;

  const Options base_;
  const std::string directory_;
  const MemoryNetwork network_;
  MemoryLog log_;
  std::vector<Smid> smids_;
  std::shared_ptr<Power> power_;  // Of the last start.
  std::future<void> released_;    // Its node has been destroyed, and so its state machines.

  mutable std::mutex mutex_;
  std::shared_ptr<PNode> node_;
};

}  // namespace synod::testing
