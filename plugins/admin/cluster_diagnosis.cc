#include "cluster_diagnosis.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "diagnosis.h"
#include "group_health.h"
#include "outage.h"
#include "phrases.h"

namespace synod::admin {
namespace {

std::vector<NodeId> NodesWhere(const ClusterStatus& cluster, const auto& fits) {
  std::vector<NodeId> nodes;
  for (const ClusterNode& node : cluster.nodes) {
    if (fits(node)) nodes.push_back(node.id);
  }
  return nodes;
}

// The nodes that have yet to get their share. No move is planned for one until it has been up for a
// while. Within a zone, any replica may move, so the shares end up differing by at most one.
std::vector<NodeId> NodesOwedGroups(const ClusterStatus& cluster) {
  std::map<NodeId, std::uint64_t> votes;
  for (const ClusterGroup& group : cluster.groups) {
    for (const NodeId voter : group.members.voters) ++votes[voter];
  }
  std::map<std::string_view, std::uint64_t> most_in_zone;
  for (const ClusterNode& node : cluster.nodes) {
    most_in_zone[node.zone] = std::max(most_in_zone[node.zone], votes[node.id]);
  }
  const bool enough_for_all = cluster.groups.size() >= cluster.nodes.size();
  return NodesWhere(cluster, [&](const ClusterNode& node) {
    const std::uint64_t share = votes[node.id];
    if (node.state != NodeState::kActive) return node.up;
    return share + 2 <= most_in_zone[node.zone] || (share == 0 && enough_for_all);
  });
}

// Each check adds at most one cause, and leaves out what an earlier one explains.
class Inquest {
 public:
  Inquest(const ClusterStatus& cluster, NodeId self, const NodeStatus& own)
      : cluster_(cluster),
        placement_(cluster.placement),
        judge_(cluster),
        causes_(DiagnoseOutage(cluster, self, own.peers)) {}

  std::vector<Cause> Run() && {
    CheckDirectories();
    CheckDisks();
    CheckUnheldGroups();
    CheckReplicas();
    CheckMasters();
    CheckVoterCounts();
    CheckSilence();
    CheckReadiness();
    CheckPlacement();
    NoteMoves();
    NoteSettings();
    NoteLeftovers();
    std::ranges::stable_sort(causes_, {}, &Cause::severity);
    return std::move(causes_);
  }

 private:
  bool Has(std::string_view kind) const {
    return std::ranges::find(causes_, kind, &Cause::kind) != causes_.end();
  }

  bool HasOutage() const { return Has("node_down") || Has("key_refused"); }

  std::vector<const ClusterGroup*> GroupsWhere(const auto& fits) const {
    std::vector<const ClusterGroup*> groups;
    for (const ClusterGroup& group : cluster_.groups) {
      if (fits(group)) groups.push_back(&group);
    }
    return groups;
  }

  std::vector<const ClusterGroup*> GroupsThatAre(GroupHealth health) const {
    return GroupsWhere([&](const ClusterGroup& group) { return judge_.Judge(group) == health; });
  }

  // Adds what `describe` makes of the nodes that fit and the first of them, if there are any.
  void AddOfNodes(const auto& fits, const auto& describe) {
    const std::vector<NodeId> nodes = NodesWhere(cluster_, fits);
    if (nodes.empty()) return;
    Cause& cause = causes_.emplace_back(describe(nodes, judge_.Node(nodes.front())));
    cause.nodes = nodes;
    const auto is_among = [&](NodeId id) { return std::ranges::binary_search(nodes, id); };
    cause.groups = std::ranges::count_if(cluster_.groups, [&](const ClusterGroup& group) {
      return std::ranges::any_of(group.members.voters, is_among) ||
             std::ranges::any_of(group.members.observers, is_among);
    });
  }

  static std::string Says(const ClusterNode& node, const Status& status) {
    return Cat("Node ", node.id, " says: ", Clip(status.message()));
  }

  void CheckDirectories() {
    const auto waiting =
        GroupsWhere([](const ClusterGroup& any) { return !any.awaiting_readmission.empty(); });
    if (waiting.empty()) return;
    std::vector<NodeId> nodes;
    for (const auto& [node, count] : CountAwaitedReadmissions(cluster_)) nodes.push_back(node);
    // Its majority does not return with the nodes that are down.
    const bool lost = std::ranges::any_of(waiting, [](const ClusterGroup* group) {
      const std::size_t voters = group->members.voters.size();
      return voters - group->awaiting_readmission.size() <= voters / 2;
    });
    causes_.push_back(
        {.kind = "directory_lost",
         .severity = lost ? Severity::kCritical : Severity::kWarning,
         .nodes = nodes,
         .groups = waiting.size(),
         .message =
             NodesDo(nodes, "has lost its data directory", "have lost their data directories"),
         .detail = Cat(GroupsHave(waiting.size()), " a voter that awaits readmission",
                       lost ? ", and some have too few others for a majority." : "."),
         .advice = lost ? "If nodes were started on the wrong directories, correct that. If the "
                          "data is gone for good, follow the runbook 'A lost majority'."
                        : "Each group readmits it once the other voters have a majority. That "
                          "needs the command only if auto_readmit is off.",
         .command =
             lost ? "synodctl recover --help" : Cat("synodctl members readmit ", nodes.front())});
  }

  void CheckDisks() {
    const auto disk_is = [](StatusCode code) {
      return [code](const ClusterNode& node) { return node.disk.code() == code; };
    };
    AddOfNodes(HasFailedDisk, [this](const auto& nodes, const ClusterNode& first) {
      const bool stops = !GroupsThatAre(GroupHealth::kNoMajority).empty();
      return Cause{.kind = "disk_failed",
                   .severity = stops ? Severity::kCritical : Severity::kWarning,
                   .message = NodesDo(nodes, "cannot write to its disk", "cannot write to disk"),
                   .detail = Says(first, first.disk),
                   .advice = "Mend the disk by the runbook 'A lost disk', or retire the node.",
                   .command = Cat("synodctl decommission ", first.id)};
    });
    AddOfNodes(disk_is(StatusCode::kNoSpace), [](const auto& nodes, const ClusterNode& first) {
      return Cause{.kind = "disk_full",
                   .message = NodesDo(nodes, "is", "are") + " nearly out of disk space",
                   .detail = Says(first, first.disk),
                   .advice = "Free space there. A checkpoint lets a node trim its log.",
                   .command = "synodctl checkpoint",
                   .command_node = first.id};
    });
    AddOfNodes(disk_is(StatusCode::kDeadlineExceeded), [](const auto& nodes, const auto& first) {
      return Cause{.kind = "disk_slow",
                   .message = NodesDo(nodes, "has a slow disk", "have slow disks"),
                   .detail = Says(first, first.disk),
                   .advice = "Look for what else loads the disk, or retire the node.",
                   .command = Cat("synodctl decommission ", first.id)};
    });
  }

  void CheckUnheldGroups() {
    const auto unheld = GroupsThatAre(GroupHealth::kUnknown);
    if (unheld.empty() || !std::ranges::all_of(cluster_.nodes, &ClusterNode::answered)) return;
    causes_.push_back(
        {.kind = "groups_lost",
         .severity = Severity::kCritical,
         .groups = unheld.size(),
         .message = Cat(GroupsHave(unheld.size()), " no replica on any node"),
         .detail = Cat("The first is group ", unheld.front()->id, "."),
         .advice = "If nodes were started on the wrong directories, correct that. If the data is "
                   "gone for good, follow the runbook 'Backup and restore'.",
         .command = "synodctl restore --help"});
  }

  void CheckReplicas() {
    const auto failing = GroupsWhere([](const ClusterGroup& any) { return !any.trouble.ok(); });
    if (failing.empty()) return;
    // Damage is repaired while the replica serves.
    const auto serves = [](const ClusterGroup* group) {
      return group->trouble.code() == StatusCode::kCorruption;
    };
    const auto stuck = std::ranges::find_if_not(failing, serves);
    const ClusterGroup& worst = **(stuck == failing.end() ? failing.begin() : stuck);
    std::set<NodeId> places;
    for (const ClusterGroup* group : failing) places.insert(group->troubled_node);
    const std::vector<NodeId> nodes(places.begin(), places.end());
    causes_.push_back(
        {.kind = "replica_failing",
         .severity = stuck == failing.end() ? Severity::kWarning : Severity::kCritical,
         .nodes = nodes,
         .groups = failing.size(),
         .message = Cat(GroupsHave(failing.size()), " a failing replica on ", NameNodes(nodes)),
         .detail = Cat("Group ", worst.id, " on node ", worst.troubled_node, ": ",
                       Clip(worst.trouble.message())),
         .advice = "Other members may fail too. That node has advice for the group.",
         .command = Cat("synodctl groups ", worst.id),
         .command_node = worst.troubled_node});
  }

  // Each step of a move begins a new term, and the coordinator's list of moves lags a little.
  Severity SeverityOfElection() const {
    if (!placement_.moves.empty()) return Severity::kNotice;
    const bool explained = HasOutage() || Has("directory_lost") || placement_.moves_left > 0;
    return explained ? Severity::kWarning : Severity::kCritical;
  }

  void CheckMasters() {
    const auto is_drained = [&](const ClusterGroup& group) {
      return std::ranges::none_of(group.members.voters, [&](NodeId id) {
        return judge_.Votes(id, group) && judge_.Node(id).master_priority != 0;
      });
    };
    const auto unled = GroupsThatAre(GroupHealth::kNoMaster);
    if (unled.empty()) return;
    const auto drained = std::ranges::find_if(unled, [&](auto* any) { return is_drained(*any); });
    const ClusterGroup& group = **(drained == unled.end() ? unled.begin() : drained);
    const NodeId voter = *std::ranges::find_if(group.members.voters,
                                               [&](NodeId id) { return judge_.Votes(id, group); });
    Cause cause{.kind = "no_master",
                .severity = drained == unled.end() ? SeverityOfElection() : Severity::kCritical,
                .groups = unled.size(),
                .message = GroupsHave(unled.size()) + " no master"};
    if (drained != unled.end()) {
      cause.detail = Cat("Every voter of group ", group.id, " that works is drained.");
      cause.advice = "Let one of them lead again.";
      cause.command = Cat("synodctl undrain ", voter);
    } else {
      cause.detail = Cat("A majority of the voters of group ", group.id, " is up.");
      cause.advice = "An election takes about one lease. If it lasts, ask a voter why.";
      cause.command = Cat("synodctl groups ", group.id);
      cause.command_node = voter;
    }
    causes_.push_back(std::move(cause));
  }

  void CheckVoterCounts() {
    const auto thin = GroupsWhere([this](const ClusterGroup& group) {
      return group.members.version != 0 && group.members.voters.size() < placement_.replicas;
    });
    if (thin.empty()) return;
    const std::size_t usable = std::ranges::count_if(cluster_.nodes, [](const ClusterNode& node) {
      return node.up && node.state < NodeState::kLeaving;
    });
    const bool lacks_nodes = usable < placement_.replicas;
    causes_.push_back(
        {.kind = "too_few_voters",
         .groups = thin.size(),
         .message = Cat(GroupsHave(thin.size()), " fewer than ", placement_.replicas, " voters"),
         .detail = lacks_nodes ? Cat("Only ", Several(usable, "node"), " can take replicas.") : "",
         .advice = lacks_nodes ? "Start more nodes with --join. They get their share unasked."
                               : "Placement adds the missing ones.",
         .command = "synodctl cluster --wait=settled"});
  }

  void CheckSilence() {
    AddOfNodes([](const ClusterNode& node) { return IsSilent(node) && !RunsFirstRelease(node); },
               [](const auto& nodes, const ClusterNode& first) {
                 return Cause{.kind = "no_answer",
                              .message = NodesDo(nodes, "is up, but has", "are up, but have") +
                                         " not answered in time",
                              .detail = "What only such a node knows is missing here.",
                              .advice = "It may be overloaded, or have only just stopped.",
                              .command = "synodctl status",
                              .command_node = first.id};
               });
    AddOfNodes([](const ClusterNode& node) { return IsSilent(node) && RunsFirstRelease(node); },
               [](const auto& nodes, const ClusterNode& /*first*/) {
                 return Cause{.kind = "old_release",
                              .severity = Severity::kNotice,
                              .message = NodesDo(nodes, "runs", "run") + " release 1.0",
                              .detail = "It does not report its groups or its disk.",
                              .advice = "Upgrade by the runbook 'Rolling restart'."};
               });
    if (cluster_.complete.ok()) return;
    causes_.push_back({.kind = "incomplete",
                       .message = "Some groups may be missing from this view",
                       .detail = Clip(cluster_.complete.message()),
                       .advice = "A backup or a change of all groups waits for those nodes."});
  }

  // A group that cannot serve makes each of its members unready.
  void CheckReadiness() {
    if (Has("no_master") || Has("directory_lost") ||
        std::ranges::count(causes_, Severity::kCritical, &Cause::severity) > 0) {
      return;
    }
    AddOfNodes(
        [](const ClusterNode& node) {
          return !node.ready.ok() && node.disk.ok() && node.groups > 0;
        },
        [this](const auto& nodes, const ClusterNode& first) {
          return Cause{
              .kind = "not_ready",
              .severity = placement_.moves.empty() ? Severity::kWarning : Severity::kNotice,
              .message = NodesDo(nodes, "is", "are") + " not ready",
              .detail = Says(first, first.ready),
              .advice = "That passes if it is catching up. Otherwise ask it why.",
              .command = "synodctl status",
              .command_node = first.id};
        });
  }

  void CheckPlacement() {
    if (placement_.paused) {
      const bool holds_up = placement_.moves_left > 0 || HasOutage();
      causes_.push_back({.kind = "placement_paused",
                         .severity = holds_up ? Severity::kWarning : Severity::kNotice,
                         .message = "Placement is paused",
                         .detail = "No replica moves, not even off a dead node.",
                         .advice = "Resume it when you can.",
                         .command = "synodctl placement resume"});
    }
    if (placement_.obstacle.ok() || HasOutage() || Has("too_few_voters")) return;
    causes_.push_back({.kind = "placement_blocked",
                       .message = "Placement is held up",
                       .detail = Clip(placement_.obstacle.message()),
                       .advice = "It goes on by itself once that is mended.",
                       .command = "synodctl cluster --wait=settled"});
  }

  void NoteMoves() {
    AddOfNodes([](const ClusterNode& node) { return node.state == NodeState::kLeaving; },
               [](const auto& nodes, const ClusterNode& first) {
                 return Cause{.kind = "decommissioning",
                              .severity = Severity::kNotice,
                              .message = NodesDo(nodes, "is", "are") + " being decommissioned",
                              .detail = Cat("Node ", first.id, " is still in ",
                                            Several(first.groups, "group"), "."),
                              .advice = "Keep it running if you can, and wait for the end.",
                              .command = Cat("synodctl decommission ", first.id)};
               });
    if (placement_.moves_left == 0 || placement_.paused) return;
    causes_.push_back({.kind = "moving",
                       .severity = Severity::kNotice,
                       .groups = placement_.moves.size(),
                       .message = Cat("Groups are moving, with ",
                                      Several(placement_.moves_left, "move"), " left"),
                       .advice = "They serve meanwhile.",
                       .command = "synodctl cluster --wait=settled"});
  }

  void NoteSettings() {
    const std::uint32_t replicas = placement_.replicas;
    AddOfNodes(
        [&](const ClusterNode& node) {
          return node.answered && replicas != 0 && node.replicas_option != replicas;
        },
        [&](const auto& nodes, const ClusterNode& first) {
          return Cause{.kind = "replicas_differ",
                       .severity = Severity::kNotice,
                       .message = NodesDo(nodes, "runs", "run") + " with another --replicas",
                       .detail = Cat("Node ", first.id, " has ", first.replicas_option,
                                     ", and the cluster keeps ", replicas, "."),
                       .advice = "A value counts once every node that holds a group has it."};
        });
    AddOfNodes([](const ClusterNode& node) { return node.answered && node.master_priority == 0; },
               [](const auto& nodes, const ClusterNode& first) {
                 return Cause{.kind = "drained",
                              .severity = Severity::kNotice,
                              .message = NodesDo(nodes, "is", "are") + " drained",
                              .advice = "A drain ends with a restart, or with this command.",
                              .command = Cat("synodctl undrain ", first.id)};
               });
  }

  // Placement sees to both of these by itself.
  void NoteLeftovers() {
    if (placement_.replicas != 0) return;
    AddOfNodes([](const ClusterNode& node) { return node.left_groups > 0; },
               [](const auto& nodes, const ClusterNode& first) {
                 return Cause{.kind = "left_groups",
                              .severity = Severity::kNotice,
                              .message = NodesDo(nodes, "keeps the data of groups that it has left",
                                                 "keep the data of groups that they have left"),
                              .advice = "Delete it to free the space.",
                              .command = Cat("synodctl drop-left ", first.id)};
               });
    AddOfNodes(
        [](const ClusterNode& node) {
          return node.answered && node.groups == 0 && node.state != NodeState::kLeaving;
        },
        [](const auto& nodes, const ClusterNode& first) {
          return Cause{.kind = "idle_node",
                       .severity = Severity::kNotice,
                       .message = NodesDo(nodes, "holds", "hold") + " no group",
                       .advice = "Without --replicas, a node gets groups only if you add it.",
                       .command = Cat("synodctl members add ", first.id)};
        });
  }

  const ClusterStatus& cluster_;
  const PlacementStatus& placement_;
  const GroupJudge judge_;
  std::vector<Cause> causes_;
};

}  // namespace

std::vector<Cause> DiagnoseCluster(const ClusterStatus& cluster, NodeId self,
                                   const NodeStatus& node) {
  // In these cases it cannot tell which nodes are up, so all else would mislead.
  Cause own{.kind = "directory",
            .severity = Severity::kCritical,
            .nodes = {self},
            .command = "synodctl status",
            .command_node = self};
  if (std::vector<Problem> problems = DiagnoseDirectory(node); !problems.empty()) {
    own.message = Cat("Node ", self, " cannot use its data directory");
    own.detail = std::move(problems.front().message);
    own.advice = std::move(problems.front().advice);
    own.command = std::move(problems.front().command);
    return {own};
  }
  if (GroupJudge(cluster).Node(self).state == NodeState::kRetired) {
    return {{.kind = "retired",
             .nodes = {self},
             .message = Cat("Node ", self, " has been decommissioned"),
             .advice = "Switch it off, and ask another node about the cluster."}};
  }
  if (node.cluster_id != 0) return Inquest(cluster, self, node).Run();
  own.kind = "not_founded";
  own.message = Cat("Node ", self, " has not founded or joined a cluster yet");
  own.detail = Clip(node.ready.message());
  own.advice = "A new cluster waits for all its founders, and a new node for one that it lists.";
  own.command = "synodctl status --wait=ready";
  return {own};
}

std::string WhyNotServing(const ClusterStatus& cluster, const std::vector<Cause>& causes) {
  if (!causes.empty() && causes.front().severity == Severity::kCritical) {
    return causes.front().message;
  }
  const GroupJudge judge(cluster);
  for (const ClusterGroup& group : cluster.groups) {
    if (judge.Serves(group)) continue;
    return Cat("Group ", group.id, " has no master, or no majority that answers");
  }
  return Clip(cluster.complete.message());
}

std::string PlacementBacklog(const ClusterStatus& cluster) {
  const PlacementStatus& placement = cluster.placement;
  if (placement.moves_left > 0) return Several(placement.moves_left, "move") + " left";
  const auto leaving = NodesWhere(
      cluster, [](const ClusterNode& node) { return node.state == NodeState::kLeaving; });
  if (!leaving.empty()) return NameNodes(leaving) + " still leaving";
  if (placement.replicas == 0) {
    const auto wants = [](const ClusterNode& node) { return node.replicas_option != 0; };
    return std::ranges::any_of(cluster.nodes, wants) ? "placement has yet to begin" : "";
  }
  if (placement.coordinator == NodeId{}) return "no node coordinates the moves at present";
  const std::vector<NodeId> owed = NodesOwedGroups(cluster);
  return owed.empty() ? "" : "groups have yet to come to " + NameNodes(owed);
}

}  // namespace synod::admin
