#include "group_health.h"

#include <algorithm>

namespace synod::admin {

bool HasMember(const ClusterGroup& group, NodeId node) {
  return std::ranges::binary_search(group.members.voters, node) ||
         std::ranges::binary_search(group.members.observers, node);
}

bool HasFailedDisk(const ClusterNode& node) {
  const StatusCode code = node.disk.code();
  return !node.disk.ok() && code != StatusCode::kNoSpace && code != StatusCode::kDeadlineExceeded;
}

std::map<NodeId, std::uint64_t> CountAwaitedReadmissions(const ClusterStatus& cluster) {
  std::map<NodeId, std::uint64_t> counts;
  for (const ClusterGroup& group : cluster.groups) {
    for (const NodeId node : group.awaiting_readmission) ++counts[node];
  }
  return counts;
}

GroupJudge::GroupJudge(const ClusterStatus& cluster) : cluster_(cluster) {
  for (const ReplicaMove& move : cluster.placement.moves) moving_.insert(move.group);
}

const ClusterNode& GroupJudge::Node(NodeId id) const {
  const auto node = std::ranges::lower_bound(cluster_.nodes, id, {}, &ClusterNode::id);
  return node != cluster_.nodes.end() && node->id == id ? *node : stranger_;
}

bool GroupJudge::Votes(NodeId id, const ClusterGroup& group) const {
  return Works(id) && std::ranges::count(group.awaiting_readmission, id) == 0;
}

// A node that has just died counts as up for a lease, but it answers no census.
bool GroupJudge::Serves(const ClusterGroup& group) const {
  const std::size_t sure = std::ranges::count_if(group.members.voters, [&](NodeId id) {
    return Votes(id, group) && (Node(id).answered || RunsFirstRelease(Node(id)));
  });
  return group.master != NodeId{} && sure > group.members.voters.size() / 2;
}

GroupHealth GroupJudge::Judge(const ClusterGroup& group) const {
  if (group.members.version == 0) return GroupHealth::kUnknown;
  const std::vector<NodeId>& voters = group.members.voters;
  const auto works = [&](NodeId id) { return Votes(id, group); };
  const auto working = static_cast<std::size_t>(std::ranges::count_if(voters, works));
  const bool led = group.master != NodeId{};
  if (!led && working <= voters.size() / 2) return GroupHealth::kNoMajority;
  if (!group.trouble.ok()) return GroupHealth::kFailing;

  // A silent voter may be its master, and each step of a move begins a new term.
  const bool moving = moving_.contains(group.id);
  const auto is_silent = [this](NodeId id) { return IsSilent(Node(id)); };
  if (!led && !moving && std::ranges::none_of(voters, is_silent)) return GroupHealth::kNoMaster;
  if (working < std::max<std::size_t>(voters.size(), cluster_.placement.replicas) ||
      !std::ranges::all_of(group.members.observers, works)) {
    return GroupHealth::kDegraded;
  }
  return moving ? GroupHealth::kMoving : GroupHealth::kHealthy;
}

}  // namespace synod::admin
