#include "node/cluster/roster_editor.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "node/routing/replica_calls.h"

namespace synod {
namespace {

Status Decommission(ClusterRoster& roster, NodeId node) {
  if (roster.StateOf(node) >= NodeState::kLeaving) return Status::Ok();
  roster.nodes[node].state = NodeState::kLeaving;
  const auto left = static_cast<std::size_t>(std::ranges::count_if(
      roster.nodes, [](const auto& entry) { return entry.second.state == NodeState::kActive; }));
  if (left >= roster.replicas) return Status::Ok();
  return Error(StatusCode::kInvalidArgument, "without node ", node, ", only ", left,
               " would be left for ", roster.replicas, " replicas. Add a node first");
}

Status Recommission(ClusterRoster& roster, NodeId node) {
  const NodeState state = roster.StateOf(node);
  if (state == NodeState::kLeaving) roster.nodes[node].state = NodeState::kActive;
  if (state == NodeState::kUnlisted) {
    return Error(StatusCode::kInvalidArgument, "the roster has no node ", node);
  }
  return CheckNotRetired(roster, node);
}

Result<ChangeGoal> GoalFor(const ClusterEnv& env, const GroupApi& keeper, RosterEdit& edit) {
  const GroupApi::Summary summary = keeper.Summarize();
  std::optional<ClusterRoster> before =
      summary.roster ? DecodeRoster(*summary.roster) : ClusterRoster();
  if (!before) return Status(StatusCode::kNotUpgraded, "the roster is of a later release");
  ClusterRoster after = *before;
  SYNOD_RETURN_IF_ERROR(edit(after));
  if (!summary.roster && after == *before) {
    // A first roster ends the way back to release 1.0, so this only confirms that there is none.
    return ChangeGoal{.change = MemberChange::AddObserver(env.self()),
                      .if_version = summary.members.version};
  }
  after.cluster = env.snapshot().cluster_id;
  if (after.cluster == 0)
    return Status(StatusCode::kNotMember, "the cluster has yet to be founded");
  if (after != *before) after.version = before->version + 1;
  return ChangeGoal{.if_version = summary.members.version,
                    .roster = after == *before
                                  ? summary.roster
                                  : std::make_shared<const std::string>(EncodeRoster(after))};
}

}  // namespace

Status CheckNotRetired(const ClusterRoster& roster, NodeId node) {
  if (roster.StateOf(node) != NodeState::kRetired) return Status::Ok();
  return Error(StatusCode::kInvalidArgument, "node ", node, " is retired for good. Start its ",
               "machine with a new id and an empty directory");
}

void EditRoster(const ClusterEnv& env, RosterEdit edit, Time deadline,
                Function<void(Status)> done) {
  const Result<GroupPin> keeper = ServingReplica(env.routing.env(), kRosterGroup);
  if (!keeper.ok()) return done(keeper.status());
  const Result<ChangeGoal> goal = GoalFor(env, *keeper.value(), edit);
  if (!goal.ok()) return done(goal.status());
  keeper.value()->Change(
      goal.value(),
      [&env, edit = std::move(edit), deadline,
       done = std::move(done)](const Result<GroupMembers>& end) mutable {
        if (end.status().code() != StatusCode::kVersionChanged) return done(end.status());
        if (env.Now() < deadline)
          return EditRoster(env, std::move(edit), deadline, std::move(done));
        done(Status::OutcomeUnknown(StatusCode::kDeadlineExceeded, "the roster keeps changing"));
      },
      deadline - env.Now());
}

RosterEdit EditFor(const routing::Request::EditRoster& request) {
  return [request](ClusterRoster& roster) {
    if (request.has_decommission()) return Decommission(roster, NodeId{request.decommission()});
    if (request.has_recommission()) return Recommission(roster, NodeId{request.recommission()});
    if (!request.has_paused())
      return Status(StatusCode::kNotUpgraded, "the edit is of a later release");
    roster.paused = request.paused();
    return Status::Ok();
  };
}

}  // namespace synod
