#include "sim/margin.h"

#include <algorithm>
#include <set>

namespace synod::sim {
namespace {

// What the calls that may yet take effect could do to a group's voters.
struct Prospects {
  std::set<NodeId> leaving;
  std::set<NodeId> coming;
};

bool MayYetHappen(const Call& call) {
  // A change of all groups that has failed in one may be under way in others.
  return !call.succeeded() &&
         (call.state != Call::State::kFailed || call.kind == Call::Kind::kChangeAll);
}

Prospects ProspectsOf(GroupId group, const std::vector<const Call*>& calls) {
  using enum MemberChange::Kind;
  Prospects prospects;
  for (const Call* call : calls) {
    const bool concerned = call->kind == Call::Kind::kChangeAll ||
                           (call->kind == Call::Kind::kChange && call->group == group);
    if (!concerned || !MayYetHappen(*call)) continue;
    const auto [kind, node, replacement] = call->change;
    if (kind == kAddVoter || kind == kPromote) prospects.coming.insert(node);
    if (kind == kDemote || kind == kRemove || kind == kReplace) prospects.leaving.insert(node);
    if (kind == kReplace) prospects.coming.insert(replacement);
  }
  return prospects;
}

bool KeepsMajorities(Cluster& cluster, NodeId victim, const std::vector<const Call*>& calls,
                     bool hidden = false) {
  Checker& checker = cluster.checker();
  const auto keeps = [&](GroupId group, const GroupMembers& members) {
    Prospects prospects = ProspectsOf(group, calls);
    if (checker.places()) {
      // Any observer may be about to vote.
      prospects.coming.insert(members.observers.begin(), members.observers.end());
      // So may a node whose damage has yet to be found.
      for (const NodeId id : cluster.nodes()) {
        if (checker.IsDamaged(id) || (hidden && id == victim)) prospects.coming.insert(id);
      }
    }
    int sound = 0;
    int lost = 0;
    for (NodeId id{1}; id.value() <= cluster.config().nodes; id = NodeId{id.value() + 1}) {
      if (id == victim || checker.MayHaveForgotten(id, group)) {
        lost += IsVoter(members, id) || prospects.coming.contains(id) ? 1 : 0;
      } else {
        sound += IsVoter(members, id) && !prospects.leaving.contains(id) ? 1 : 0;
      }
    }
    // Placement may be about to take sound voters away, down to `replicas`.
    if (checker.places() && lost > 0 && (lost > 1 || cluster.config().replicas < 3)) return false;
    return lost == 0 || sound > lost;
  };
  for (const GroupId group : checker.groups()) {
    const std::vector<GroupMembers> in_play = checker.MembersInPlay(group);
    if (in_play.empty()) return false;
    for (const GroupMembers& members : in_play) {
      if (!keeps(group, members)) return false;
    }
  }
  const GroupId unborn{cluster.config().groups};  // No node has ever served it.
  return std::ranges::all_of(calls, [&](const Call* call) {
    return call->kind != Call::Kind::kCreate || !MayYetHappen(*call) ||
           (!call->members.voters.empty() && keeps(unborn, call->members));
  });
}

void InspectAll(Cluster& cluster) {
  for (const NodeId id : cluster.nodes()) cluster[id].Inspect();
}

}  // namespace

bool CanLoseDisk(Cluster& cluster, NodeId node) {
  InspectAll(cluster);
  return KeepsMajorities(cluster, node, cluster.checker().changes());
}

bool CanHideDamage(Cluster& cluster, NodeId node) {
  InspectAll(cluster);
  return KeepsMajorities(cluster, node, cluster.checker().changes(), /*hidden=*/true);
}

bool CanAfford(Cluster& cluster, const Call& call) {
  Checker& checker = cluster.checker();
  const auto hurt = [&](NodeId id) { return checker.WasWiped(id) || checker.IsDamaged(id); };
  const bool any_gone = cluster.nodes().size() < cluster.config().nodes;
  if (!any_gone && std::ranges::none_of(cluster.nodes(), hurt)) return true;
  InspectAll(cluster);
  std::vector<const Call*> calls = checker.changes();
  calls.push_back(&call);
  return KeepsMajorities(cluster, NodeId{}, calls);
}

bool HoldEveryMajority(Cluster& cluster, const std::vector<NodeId>& nodes) {
  Checker& checker = cluster.checker();
  return std::ranges::all_of(checker.groups(), [&](GroupId group) {
    const GroupMembers& members = checker.LatestMembers(group);
    const auto held = static_cast<std::size_t>(std::ranges::count_if(
        nodes, [&](NodeId id) { return IsVoter(members, id) && !checker.IsDamaged(id); }));
    return checker.IsDestroyed(group) || 2 * held > members.voters.size();
  });
}

}  // namespace synod::sim
