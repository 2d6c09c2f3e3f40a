// What a TestCluster waits for and compares, through the nodes' public calls.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "machine_state.h"
#include "synod/testing/test_cluster.h"

namespace synod::testing {

// The nodes that are running, and one deadline for all that is asked of them.
class ClusterChecks {
 public:
  using Nodes = std::map<NodeId, std::shared_ptr<PNode>>;
  using States = std::map<std::pair<GroupId, Smid>, MachineState>;

  ClusterChecks(Nodes nodes, std::vector<Smid> smids, const TestClusterOptions& cluster,
                const ClusterWaitOptions& wait);

  Result<NodeId> AwaitMaster(GroupId group) const;
  Status AwaitConvergence() const;
  Status CheckAgreement() const;
  Status TrimLogs() const;

  // Of the groups in which `node` is a member.
  Result<States> StatesOf(NodeId node) const;
  Status Checkpoint(NodeId node) const;

 private:
  // Where each group has come to rest, and on which nodes.
  struct Rest {
    std::uint64_t instance = 0;
    std::vector<NodeId> replicas;

    friend bool operator==(const Rest&, const Rest&) = default;
  };
  using Rests = std::map<GroupId, Rest>;

  template <typename T, typename Attempt>
  Result<T> Retry(std::string_view goal, const Attempt& attempt) const;

  Status CatchUp(PNode& node, GroupId group) const;
  Result<Rest> RestOf(GroupId group) const;
  Result<Rests> AwaitRests() const;
  Result<States> StatesOf(NodeId node, GroupId group) const;
  Status Compare(GroupId group, const Rest& rest) const;
  std::chrono::nanoseconds TimeLeft() const;

  const Nodes nodes_;
  const std::vector<Smid> smids_;
  const TestClusterOptions& cluster_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  const std::chrono::nanoseconds timeout_;
};

// Empty if they are equal. Otherwise it says where they first differ.
std::string DifferenceOf(const ClusterChecks::States& left, const ClusterChecks::States& right);

}  // namespace synod::testing
