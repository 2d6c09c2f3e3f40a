#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/flat_map.h"
#include "instance/types.h"

namespace synod {

using Roster = FlatMap<NodeId, DirectoryId>;

// Who holds a group. Each version is a Paxos of its own, which decides the instances after `since`
// up to and including the next change. So two versions need have no voter in common.
struct Membership {
  std::uint64_t version = 0;     // Zero while no members are known.
  std::vector<NodeId> voters{};  // Sorted.
  Roster seats{};                // Of the voters and the observers.
  std::vector<NodeId> former{};  // Removed by the change. They may be alone in having its log.
  std::uint64_t cause = 0;       // The call that asked for the change, if any.

  // Where the change was chosen, and under which ballot. The change's own value has neither.
  InstanceId since = 0;
  Ballot decided{};

  // The commands that are never executed, in the order in which changes added them. They are here
  // since a replica hears of a change before it learns any value from a peer that knows of it.
  std::vector<Position> skipped{};

  // Placement sets these three, which release 1.0 cannot read.
  NodeId arriving{};   // An observer that is on its way to a vote, and serves no calls until then.
  NodeId preferred{};  // The voter that leads, unless another has a higher priority.

  // Group 0 keeps the cluster's roster, encoded. It is here and in no state machine so that a bad
  // command cannot stop the cluster from healing.
  std::shared_ptr<const std::string> roster{};

  bool placed() const { return arriving != NodeId{} || preferred != NodeId{} || roster != nullptr; }
  bool past_1_0() const { return placed() || !skipped.empty(); }  // That release cannot read it.
  bool destroyed() const { return version != 0 && voters.empty(); }

  // Whether an operator forced a new cluster with these members, so that no ballot chose them. The
  // round of `decided` is then the last instance that was known to be chosen.
  bool imposed() const { return version > 1 && decided.member == NodeId{}; }

  std::size_t majority() const { return voters.size() / 2 + 1; }
  bool IsVoter(NodeId node) const { return std::ranges::binary_search(voters, node); }

  bool Seats(NodeId node, DirectoryId directory) const {
    const auto seat = seats.find(node);
    return seat != seats.end() && seat->second == directory;
  }

  // The members and the former ones, sorted.
  std::vector<NodeId> Concerned() const {
    std::vector<NodeId> nodes = former;
    for (const auto& [node, directory] : seats) nodes.push_back(node);
    std::ranges::sort(nodes);
    return nodes;
  }
};

}  // namespace synod
