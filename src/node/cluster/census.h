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
    std::vector<NodeId> regained_by{};  // The nodes that await readmission, but not in this group.
  };

  // Merges the inventories' groups into `groups`, and keeps the rest of them.
  void Add(NodeId node, routing::Inventory inventory);

  // After every Add. A created group that has moved during the census, which has taken `duration`,
  // may have come to its new members after their answers, and left the old ones before theirs.
  void AddDropped(Duration duration);

  // For how long no node that has answered has heard `node`. Null if none of them ever has.
  std::optional<std::chrono::milliseconds> SilenceOf(NodeId node) const;
  bool IsHeard(NodeId node) const;

  // NotReady if there may be created groups of which no member has answered.
  Status CheckComplete() const;

  NodeStatusSnapshot view{};      // That of the node that has asked, when it did.
  std::vector<NodeId> retired{};  // By its roster.
  std::map<NodeId, routing::Inventory> nodes{};
  std::map<NodeId, std::uint64_t> kept{};  // Each one's replicas, with those that it has left.
  std::map<GroupId, Group> groups{};       // With every fixed one, held or not.
};

// `done` runs once, off the loop. It fails only if the node stops.
void TakeCensus(const ClusterEnv& env, Duration timeout, Function<void(Result<Census>)> done);

}  // namespace synod
