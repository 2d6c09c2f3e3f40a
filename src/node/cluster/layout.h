// What placement decides on: the nodes, and where the groups are.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "synod/cluster.h"

namespace synod {

struct Layout {
  struct Node {
    std::string zone{};
    NodeState state = NodeState::kActive;
    bool up = true;        // It can vote.
    bool accepts = true;   // It may be given replicas now.
    bool may_lead = true;  // Its master priority is not zero.
  };

  struct Group {
    GroupMembers members{};
    NodeId arriving{};  // As in Membership, like the next.
    NodeId preferred{};
    bool held = false;  // Nothing is to be done about it for now.
  };

  // A node that is not listed counts as active and down.
  const Node& NodeOf(NodeId id) const {
    static const Node* const unlisted = new Node{.up = false, .accepts = false};
    const auto found = nodes.find(id);
    return found != nodes.end() ? found->second : *unlisted;
  }

  std::uint32_t replicas = 0;  // Zero only empties the nodes that are leaving.
  std::map<NodeId, Node> nodes{};
  std::map<GroupId, Group> groups{};
};

// Where a group should be.
struct Target {
  std::vector<NodeId> voters{};  // Sorted.
  NodeId preferred{};            // Zero if any voter may lead.
};

}  // namespace synod
