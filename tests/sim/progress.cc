#include "sim/progress.h"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "sim/operator.h"

namespace synod::sim {
namespace {

bool Belongs(Cluster& cluster, NodeId node, GroupId group) {
  return IsMember(cluster.checker().LatestMembers(group), node) && Exists(cluster, group);
}

// It has missed its removal, and all whom it could ask have since lost their disks.
bool IsStranded(Cluster& cluster, NodeId node, GroupId group) {
  if (!cluster[node].Holds(group)) return false;
  const GroupMembers view = cluster[node].StatusOf(group).members;
  const auto has_forgotten = [&](NodeId voter) {
    return voter == node || cluster.checker().WasWiped(voter);
  };
  return IsMember(view, node) && view.voters != std::vector{node} &&
         std::ranges::all_of(view.voters, has_forgotten);
}

// No wake-up is owed while the group's time stands still before it, as it does after the clocks
// have stepped back. `times` are the groups' times at the last look.
bool IsOwedWakeUp(Cluster& cluster, GroupId group, Host& master,
                  std::map<GroupId, WallTime>& times) {
  const std::optional<WallTime> due = cluster.checker().AwaitedWakeUp(group);
  if (!due) return false;
  const WallTime time = master.TimeOf(group);
  const bool stands_still = std::exchange(times[group], time) == time;
  return !cluster.checker().Excuse(stands_still && time < *due,
                                   "time stands still before a wake-up");
}

// Empty once nothing lags.
std::string FindLag(Cluster& cluster, std::map<GroupId, WallTime>& times) {
  Checker& checker = cluster.checker();
  if (checker.pending_calls() != 0) return Text(checker.pending_calls(), " calls are pending");
  for (const GroupId group : checker.groups()) {
    for (const NodeId id : cluster.nodes()) {
      const bool belongs = Belongs(cluster, id, group);
      if (cluster[id].Lists(group) == belongs) continue;
      if (!belongs && IsStranded(cluster, id, group)) continue;
      const GroupStatus status = cluster[id].StatusOf(group);
      return Text("node ", id, belongs ? " does not list" : " lists", " group ", group, " with ",
                  Describe(status.members), " (", status.error, "), which ",
                  checker.IsDestroyed(group) ? "is destroyed"
                                             : "has " + Describe(checker.LatestMembers(group)));
    }
    if (!Exists(cluster, group)) continue;
    const NodeId master = cluster.MasterOf(group);
    if (master == NodeId{}) return Text("group ", group, " has no master");
    if (IsOwedWakeUp(cluster, group, cluster[master], times)) {
      return Text("group ", group, " awaits a wake-up");
    }
    const GroupStatus model = cluster[master].StatusOf(group);
    for (const NodeId id : cluster.nodes()) {
      if (!Belongs(cluster, id, group)) continue;
      const GroupStatus status = cluster[id].StatusOf(group);
      if (status.members != checker.LatestMembers(group)) {
        return Text("in group ", group, ", node ", id, " still has ", Describe(status.members));
      }
      if (checker.ExecutedOn(id, group) != checker.HistoryLength(group) ||
          status.executed_instance != model.chosen_instance || status.master != master ||
          checker.HasOpenBatch(id, group)) {
        return Text("in group ", group, ", node ", id, " follows ", status.master, " and is at ",
                    status.executed_instance, ", while ", master, " is at ", model.chosen_instance);
      }
    }
  }
  return "";
}

void TraceReplicas(Cluster& cluster) {
  for (const GroupId group : cluster.checker().groups()) {
    for (const NodeId id : cluster.nodes()) {
      if (!cluster[id].Holds(group)) continue;
      const GroupStatus status = cluster[id].StatusOf(group);
      cluster.world().Print("node ", id, " group ", group, " has chosen ", status.chosen_instance,
                            " and executed ", status.executed_instance, ". Error: ", status.error,
                            ". Damage: ", status.damage);
    }
  }
}

void RequireRefused(Cluster& cluster, const std::vector<const Call*>& calls) {
  for (const Call* call : calls) {
    cluster.Await(*call);
    const StatusCode code = call->status.code();
    const bool refused = code == StatusCode::kNotMember || code == StatusCode::kUnknownGroup;
    // Placement may have made the node a member meanwhile.
    cluster.checker().Require(refused || Belongs(cluster, call->node, call->group), "node ",
                              call->node, " is no member of group ", call->group,
                              ", but answers call ", call->id, " with ", call->status);
  }
}

}  // namespace

bool Exists(Cluster& cluster, GroupId group) {
  if (cluster.checker().IsDestroyed(group)) return false;
  return cluster.checker().IsPromised(group) ||
         std::ranges::any_of(cluster.nodes(), [&](NodeId id) {
           return cluster[id].Holds(group) && cluster[id].StatusOf(group).members.version != 0;
         });
}

// Damage may be found at any time, so each demand asks this when it is not met.
void Demand(Cluster& cluster, bool met, const std::string& complaint) {
  if (met || !cluster.checker().violation().empty() || HasStalled(cluster)) return;
  TraceReplicas(cluster);
  cluster.checker().Require(false, complaint);
}

void DemandOneCluster(Cluster& cluster) {
  Host& host = cluster[NodeId{1}];
  if (host.stray() == nullptr) return;
  Checker& checker = cluster.checker();
  const auto has_stopped = [&] {
    return host.stray() == nullptr ||
           host.stray()->GetNodeStatus().value().directory.code() == StatusCode::kForeignDirectory;
  };
  const auto is_member = [&](GroupId group) { return Belongs(cluster, host.id(), group); };
  checker.Require(Poll(cluster, has_stopped) || std::ranges::none_of(checker.groups(), is_member),
                  "a second cluster goes on serving");
  if (host.stray() == nullptr) return;
  if (has_stopped()) {
    cluster.world().Count("second cluster stopped");
    cluster.RunFor(cluster.lease());
    checker.Require(!host.stray()->IsMaster(GroupId{0}), "a second cluster keeps its master");
  }
  host.Wipe();
  host.setup().join = true;
  host.setup().members = cluster.nodes();
  host.Start();
}

bool HasStalled(Cluster& cluster) {
  Checker& checker = cluster.checker();
  return std::ranges::any_of(checker.groups(), [&](GroupId group) {
    return checker.MayStall(group) && std::ranges::any_of(cluster.nodes(), [&](NodeId id) {
             return cluster[id].up() && !cluster[id].StatusOf(group).damage.ok();
           });
  });
}

void DemandService(Cluster& cluster, const std::vector<NodeId>& nodes) {
  struct Probe {
    NodeId node;
    GroupId group;
    const Call* call = nullptr;
  };
  std::vector<Probe> probes;
  for (const NodeId node : nodes) {
    for (const GroupId group : cluster.checker().groups()) probes.push_back({node, group});
  }
  const auto served = [&](Probe& probe) {
    const Call* last = probe.call;
    if (last != nullptr && last->pending()) return false;
    if (!Exists(cluster, probe.group) || cluster.checker().MayBeRetired(probe.node)) return true;
    if (!Belongs(cluster, probe.node, probe.group) && IsStranded(cluster, probe.node, probe.group))
      return true;
    if (last != nullptr && !last->is_proposal() && last->succeeded()) return true;
    const Call request{.group = probe.group, .timeout = 10 * cluster.lease()};
    const bool written = last != nullptr && (!last->is_proposal() || last->succeeded());
    Host& host = cluster[probe.node];
    probe.call = written ? &host.Read(request) : &host.Propose(request);
    return false;
  };
  if (!cluster.checker().violation().empty()) return;
  const auto all_served = [&] {
    std::vector<Probe> left;
    for (Probe& probe : probes) {
      if (!served(probe)) left.push_back(probe);
    }
    probes = std::move(left);
    return probes.empty();
  };
  if (Poll(cluster, all_served)) return;
  // A slow disk that was not healed may be giving out the log one value at a time.
  const auto executed = [&] {
    return cluster.checker().ExecutedOn(probes[0].node, probes[0].group);
  };
  if (cluster.config().tuning.page_bytes < 1000 && nodes != cluster.nodes()) {
    const std::size_t before = executed();
    cluster.RunFor(5 * cluster.lease());
    if (cluster.checker().Excuse(executed() > before, "a slow disk gives out tiny pages") &&
        Poll(cluster, all_served)) {
      return;
    }
  }
  Demand(cluster, false,
         Text("no progress among nodes ", Join(nodes), ": node ", probes[0].node, " cannot ",
              probes[0].call->is_proposal() ? "write" : "read", " group ", probes[0].group, ": ",
              probes[0].call->status));
}

void DemandConvergence(Cluster& cluster) {
  if (!cluster.checker().violation().empty()) return;
  std::string lag;
  std::map<GroupId, WallTime> times;
  const bool done = Poll(cluster, [&] { return (lag = FindLag(cluster, times)).empty(); });
  Demand(cluster, done, Text("no convergence: ", lag));
}

void DemandAgreement(Cluster& cluster) {
  Checker& checker = cluster.checker();
  for (const GroupId group : std::vector(checker.groups())) {
    std::shared_ptr<const std::optional<Result<Comparison>>> answer;
    std::uint64_t compared_version = 0;
    const auto agreed = [&] {
      if (!Exists(cluster, group)) return true;
      if (answer && !answer->has_value()) return false;
      const GroupMembers members = checker.LatestMembers(group);
      // Placement may change the members under a comparison, which is then made again.
      if (answer && members.version == compared_version && (*answer)->ok() &&
          (*answer)->value().unchecked.empty() && (*answer)->value().diverged.empty()) {
        Comparison expected = checker.releases().Foretell(group, members);
        expected.position = (*answer)->value().position;
        checker.Require((*answer)->value() == expected, "a comparison of group ", group,
                        " has missed a difference, or has made one up");
        if (!expected.disputed.empty()) cluster.world().Count("comparison: disputed");
        return true;
      }
      Host& host = cluster[cluster.world().random().OneOf(members.voters)];
      compared_version = members.version;
      answer = host.running() ? host.Compare(group, 10 * cluster.lease()) : nullptr;
      return false;
    };
    Demand(cluster, Poll(cluster, agreed),
           Text("the replicas of group ", group, " cannot be compared, or stay diverged"));
  }
  DemandConvergence(cluster);
}

void DemandRefusals(Cluster& cluster) {
  Checker& checker = cluster.checker();
  if (!checker.violation().empty()) return;
  std::vector<std::pair<Host*, Call>> outsiders;
  for (const GroupId group : checker.groups()) {
    for (const NodeId id : cluster.nodes()) {
      if (Belongs(cluster, id, group) ||
          checker.Excuse(IsStranded(cluster, id, group), "a removed node is never told")) {
        continue;
      }
      const Call request{
          .group = group, .timeout = 10 * cluster.lease(), .consistency = Consistency::kLocal};
      outsiders.emplace_back(&cluster[id], request);
    }
  }
  // One group at a time, since calls on all of them at once may be more than a node's budget.
  for (const auto& [host, request] : outsiders) {
    Call proposal = request;
    proposal.with_context = true;
    RequireRefused(cluster,
                   {&host->Propose(proposal), &host->ReadLog(request), &host->Checkpoint(request)});
    RequireRefused(cluster, {&host->Read(request), &host->WaitFor(request)});
  }
}

}  // namespace synod::sim
