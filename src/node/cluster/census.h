// What all the nodes that can be reached say of themselves and their groups.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "node/cluster/cluster_env.h"
#include "node/cluster/layout.h"

namespace synod {

struct Census {
  struct Group {
    Layout::Group layout{};  // The latest version that any node has.
    NodeId master{};
    std::uint64_t commands = 0;
    NodeId troubled_node{};
    Status trouble{};
  };

  // Merges the inventories' groups into `groups`, and keeps the rest of them.
  void Add(NodeId node, routing::Inventory inventory);

  // For how long no node that has answered has heard `node`. Null if none of them ever has.
  std::optional<std::chrono::milliseconds> SilenceOf(NodeId node) const;
  bool IsHeard(NodeId node) const;

  // NotReady if there may be created groups of which no member has answered.
  Status CheckComplete() const;

  NodeStatusSnapshot view{};  // That of the node that has asked, when it did.
  std::map<NodeId, routing::Inventory> nodes{};
  std::map<NodeId, std::uint64_t>
      kept{};                         // How many replicas each has, with those that it has left.
  std::map<GroupId, Group> groups{};  // The fixed ones are there even if nobody holds them.
};

// `done` runs once, off the loop. It fails only if the node stops.
void TakeCensus(const ClusterEnv& env, Duration timeout, Function<void(Result<Census>)> done);

// This node's own answer, but for its part as the coordinator.
routing::Inventory TakeInventory(const ClusterEnv& env, const NodeStatus& status);

ClusterStatus DescribeCluster(const Census& census, const ClusterRoster& roster, NodeId self);

}  // namespace synod
