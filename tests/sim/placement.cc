#include "sim/placement.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <utility>
#include <vector>

#include "sim/operator.h"
#include "sim/progress.h"

namespace synod::sim {
namespace {

// Repeats a call until it has succeeded and `holds` of its answer.
template <typename T>
bool Insist(Cluster& cluster, const auto& call, const auto& holds, Status& last) {
  Host::Pending<T> answer;
  Host* host = nullptr;
  Duration give_up{};  // The host may have been restarted meanwhile.
  return Poll(cluster, [&] {
    if (answer && answer->has_value()) {
      last = (*answer)->status();
      if (last.ok() && holds((*answer)->value())) return true;
    } else if (answer && cluster.world().now() < give_up) {
      return false;
    }
    host = &cluster[cluster.world().random().OneOf(cluster.nodes())];
    answer = host->running() ? call(*host) : nullptr;
    give_up = cluster.world().now() + 30 * cluster.lease();
    return false;
  });
}

// What an operator does once a decommission has ended.
void BuryRetired(Cluster& cluster) {
  for (const NodeId witness : std::vector(cluster.nodes())) {
    if (!cluster[witness].up()) continue;
    const std::shared_ptr<const ClusterRoster> roster = cluster[witness].Roster();
    for (const NodeId retired : roster->retired) {
      if (std::ranges::count(cluster.nodes(), retired) == 0) continue;
      cluster.checker().Require(cluster.checker().MayBeRetired(retired), "node ", retired,
                                " has been retired, which nobody has asked for");
      cluster.world().Count("node retired");
      cluster.Bury(retired);
    }
  }
}

std::string FindMisplacedGroup(Cluster& cluster, GroupId group,
                               std::map<NodeId, std::size_t>& loads) {
  const Config& config = cluster.config();
  const GroupMembers& members = cluster.checker().LatestMembers(group);
  std::map<std::string, std::size_t> crowds;
  for (const NodeId voter : members.voters) {
    if (!loads.contains(voter)) return Text("group ", group, " keeps node ", voter);
    ++loads[voter];
    ++crowds[config.ZoneOf(voter)];
  }
  for (const NodeId observer : members.observers) {
    if (!loads.contains(observer) || !cluster[observer].Holds(group) ||
        !cluster[observer].StatusOf(group).error.ok()) {
      return Text("group ", group, " keeps the observer ", observer);
    }
  }
  if (members.voters.size() != std::min<std::size_t>(config.replicas, loads.size())) {
    return Text("group ", group, " has ", Describe(members));
  }
  const std::size_t most = std::ranges::max(crowds | std::views::values);
  for (const auto& [node, load] : loads) {
    if (!IsVoter(members, node) && crowds[config.ZoneOf(node)] + 1 < most) {
      return Text("group ", group, " has ", Describe(members), ", and could use the zone of node ",
                  node);
    }
  }
  return "";
}

std::string FindLeftover(Cluster& cluster, Host& host, GroupId group) {
  if (IsMember(cluster.checker().LatestMembers(group), host.id())) return "";
  if (host.Holds(group)) return Text("node ", host.id(), " keeps group ", group);
  // A log that is lost or set back no longer knows which groups the node has had.
  Checker& checker = cluster.checker();
  if (!cluster.config().machines_delete_files || checker.WasWiped(host.id()) ||
      cluster.config().large)
    return "";
  for (std::uint64_t smid = 1; smid <= kSmids; ++smid) {
    const std::string path = Text(kMachineDirectory, "/", group, "-", smid);
    // The operator may have put a file back after its group had left.
    const bool may_stay = host.WasSwappedBack(path) ||
                          (smid == kSmids && checker.releases().RanOldRelease(host.id()));
    if (!host.files().Exists(path) || may_stay) continue;
    const bool unused = !host.HasLeft(group) && IsUnusedMachineFile(host.files().Contents(path));
    if (!checker.Excuse(unused, "an arrival is never stored, and its unused files stay")) {
      return Text("node ", host.id(), " keeps ", path);
    }
  }
  return "";
}

bool IsSettled(Cluster& cluster, const ClusterStatus& status) {
  if (status.placement.coordinator == NodeId{} || status.placement.moves_left != 0 ||
      !status.complete.ok()) {
    return false;
  }
  const auto is_leaving = [](const ClusterNode& node) { return node.state == NodeState::kLeaving; };
  const auto is_true = [&](const ClusterGroup& group) {
    return group.members == cluster.checker().LatestMembers(group.id) && group.master != NodeId{};
  };
  return std::ranges::none_of(status.nodes, is_leaving) &&
         std::ranges::all_of(status.groups, is_true);
}

}  // namespace

std::string FindMisplacement(Cluster& cluster) {
  std::map<NodeId, std::size_t> loads;
  for (const NodeId node : cluster.nodes()) loads[node] = 0;
  std::vector<GroupId> groups = cluster.checker().groups();
  std::erase_if(groups, [&](GroupId group) { return !Exists(cluster, group); });
  for (const GroupId group : groups) {
    if (std::string wrong = FindMisplacedGroup(cluster, group, loads); !wrong.empty()) return wrong;
  }
  const Config& config = cluster.config();
  for (const auto& [one, load] : loads) {
    for (const auto& [other, other_load] : loads) {
      if (config.ZoneOf(one) != config.ZoneOf(other) || load < other_load + 2) continue;
      return Text("node ", one, " holds ", load, " groups, and node ", other, " only ", other_load);
    }
  }
  for (const NodeId node : cluster.nodes()) {
    for (const GroupId group : groups) {
      if (std::string kept = FindLeftover(cluster, cluster[node], group); !kept.empty())
        return kept;
    }
  }
  return "";
}

void DemandRoster(Cluster& cluster) {
  const auto lists_all = [&](NodeId id) {
    return cluster[id].up() && cluster[id].Roster()->replicas == cluster.config().replicas &&
           cluster[id].Roster()->nodes.size() == cluster.nodes().size();
  };
  Demand(cluster, Poll(cluster, [&] { return std::ranges::all_of(cluster.nodes(), lists_all); }),
         "the nodes have not all entered the roster");
}

void DemandPlacement(Cluster& cluster) {
  if (!cluster.checker().violation().empty()) return;
  const Duration timeout = 10 * cluster.lease();
  Status last;
  std::string wrong;
  // Moves may end one after another for long, and the patience is for each.
  for (std::uint64_t before = 0;;) {
    const auto resume = [&](Host& host) {
      BuryRetired(cluster);
      return host.running() ? host.SetPlacementPaused(false, timeout) : nullptr;
    };
    const bool resumed =
        Insist<ChangeProgress>(cluster, resume, [](const ChangeProgress&) { return true; }, last);
    Demand(cluster, resumed, Text("placement cannot be resumed: ", last));
    const auto ask = [&](Host& host) {
      BuryRetired(cluster);
      return host.running() ? host.GetClusterStatus() : nullptr;
    };
    const auto placed = [&](const ClusterStatus& status) {
      BuryRetired(cluster);
      wrong = FindMisplacement(cluster);
      if (wrong.empty() && !IsSettled(cluster, status)) wrong = "the cluster's status is unsettled";
      if (!wrong.empty()) {
        wrong +=
            Text("; ", status.placement.moves_left, " moves are left: ", status.placement.obstacle);
      }
      return wrong.empty();
    };
    if (!resumed || Insist<ClusterStatus>(cluster, ask, placed, last)) return;
    const std::uint64_t added = 1 + cluster.checker().CountAddedVoters();
    const std::uint64_t most = 4 * cluster.config().nodes * cluster.checker().groups().size() + 20;
    if (std::exchange(before, added) == added || added > most) {
      return Demand(cluster, false, Text("placement does not end: ", wrong));
    }
  }
}

void DemandBackup(Cluster& cluster) {
  if (!cluster.checker().violation().empty()) return;
  Status last;
  const auto back_up = [&](Host& host) { return host.Backup(25 * cluster.lease()); };
  const bool done =
      Insist<BackupProgress>(cluster, back_up, [](const BackupProgress&) { return true; }, last);
  Demand(cluster, done, Text("no backup succeeds: ", last));
}

}  // namespace synod::sim
