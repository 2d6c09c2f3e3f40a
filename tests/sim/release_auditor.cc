#include "sim/release_auditor.h"

#include <algorithm>

#include "sim/config.h"

namespace synod::sim {

void ReleaseAuditor::OnSuccess(const Call& call, std::uint64_t members) {
  if (!call.request_id.empty()) has_id_by_.emplace(call.group, members);
  if (call.min_application_version == kApplicationVersion && !call.receipt.repeated) {
    has_version_by_.emplace(call.group, members);
  }
}

// An outsider has the log's version from a master, which may still be replaying.
bool ReleaseAuditor::MayAwaitReports(const Call& call, bool may_be_routed) const {
  const auto vouches = [&](const std::map<GroupId, std::uint64_t>& by) {
    return by.contains(call.group) && by.at(call.group) < call.view_at_start;
  };
  return (!call.request_id.empty() && !vouches(has_id_by_)) ||
         (call.min_application_version != 0 && (may_be_routed || !vouches(has_version_by_)));
}

void ReleaseAuditor::OnPoison(NodeId node, GroupId group, Position position) {
  poison_.emplace(group, position);
  troubled_.emplace(node, group);
}

bool ReleaseAuditor::HasPoison(GroupId group) const {
  return std::ranges::any_of(poison_, [&](const auto& entry) { return entry.first == group; });
}

void ReleaseAuditor::OnStateOutlivesLog(NodeId node, GroupId group, Position position) {
  if (poison_.lower_bound({group, {}}) != poison_.upper_bound({group, position})) {
    troubled_.emplace(node, group);
  }
}

void ReleaseAuditor::OnDigest(NodeId node, GroupId group, std::uint64_t count,
                              std::uint64_t taint) {
  last_taints_[{node, group}] = taint;
  auto& shown = digests_[{group, count}];
  for (const auto& [other, other_taint] : shown) {
    if (other == node || other_taint == taint) continue;
    troubled_.insert({{node, group}, {other, group}});
  }
  shown.emplace(node, taint);
}

Comparison ReleaseAuditor::Foretell(GroupId group, const GroupMembers& members) const {
  const auto taint_of = [&](NodeId node) { return last_taints_.at({node, group}); };
  std::vector<NodeId> nodes = members.voters;
  nodes.insert(nodes.end(), members.observers.begin(), members.observers.end());
  std::ranges::sort(nodes);
  const auto has_majority = [&](NodeId node) {
    const auto backers = std::ranges::count(members.voters, taint_of(node), taint_of);
    return 2 * static_cast<std::size_t>(backers) > members.voters.size();
  };
  Comparison comparison;
  const bool decided = std::ranges::any_of(nodes, has_majority);
  for (const NodeId node : nodes) {
    (!decided             ? comparison.disputed
     : has_majority(node) ? comparison.matching
                          : comparison.diverged)
        .push_back(node);
  }
  return comparison;
}

}  // namespace synod::sim
