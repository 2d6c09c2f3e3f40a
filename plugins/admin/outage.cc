#include "outage.h"

#include <algorithm>
#include <optional>
#include <set>

#include "group_health.h"
#include "phrases.h"

namespace synod::admin {
namespace {

// Until then, the command that is offered is one that only waits.
constexpr std::chrono::minutes kLongOutage{10};

// Whether the peer runs, and one side does not take the other's key or certificate.
bool RefusesKey(const PeerStatus& peer) {
  const Status& error = peer.connection_error;
  const auto says = [&](const char* words) {
    return error.message().find(words) != std::string::npos;
  };
  return error.code() == StatusCode::kInvalidArgument &&
         (says("cluster key") || says("TLS") || says("certificate"));
}

// "Node 3 has been down for 4 minutes"
std::string SayDown(const std::vector<NodeId>& nodes, const GroupJudge& judge) {
  std::optional<std::chrono::milliseconds> shortest;
  for (const NodeId id : nodes) {
    const std::optional<std::chrono::milliseconds>& time = judge.Node(id).down_for;
    if (time) shortest = std::min(*time, shortest.value_or(*time));
  }
  if (!shortest) return NodesDo(nodes, "is", "are") + " down";
  return Cat(NodesDo(nodes, "has", "have"), " been down for ", Span(*shortest),
             nodes.size() == 1 ? "" : " or more");
}

class Outage {
 public:
  Outage(const ClusterStatus& cluster, NodeId self, const std::vector<PeerStatus>& peers)
      : cluster_(cluster), judge_(cluster), self_(self) {
    CountGroups();
    for (const ClusterNode& node : cluster.nodes) {
      const auto peer = std::ranges::find(peers, node.id, &PeerStatus::id);
      if (node.up) {
        alone_ &= node.id == self;
      } else if (peer != peers.end() && RefusesKey(*peer)) {
        if (refused_.empty()) refusal_ = Clip(peer->connection_error.message());
        refused_.push_back(node.id);
      } else {
        // Nobody can tell which of them hold the groups that are lost.
        (node.groups > 0 || lost_ > 0 ? missed_ : idle_).push_back(node.id);
      }
    }
  }

  std::vector<Cause> Causes() const {
    std::vector<Cause> causes;
    if (!refused_.empty()) causes.push_back(OfRefused());
    if (!missed_.empty()) causes.push_back(OfMissed());
    if (!idle_.empty()) causes.push_back(OfIdle());
    return causes;
  }

 private:
  void CountGroups() {
    const bool all_have_spoken = std::ranges::none_of(cluster_.nodes, IsSilent);
    const auto is_down = [this](NodeId id) { return !judge_.Node(id).up; };
    for (const ClusterGroup& group : cluster_.groups) {
      const GroupHealth health = judge_.Judge(group);
      if (health == GroupHealth::kUnknown && all_have_spoken) ++lost_;
      if (std::ranges::none_of(group.members.voters, is_down) &&
          std::ranges::none_of(group.members.observers, is_down)) {
        continue;
      }
      ++(health == GroupHealth::kNoMajority ? lost_ : weakened_);
      if (health != GroupHealth::kNoMajority) continue;
      wiped_.insert(group.awaiting_readmission.begin(), group.awaiting_readmission.end());
    }
  }

  bool IsLongGone(NodeId id) const {
    const ClusterNode& node = judge_.Node(id);
    return node.state >= NodeState::kDead || node.down_for >= kLongOutage;
  }

  Cause OfRefused() const {
    const NodeId odd = alone_ ? self_ : refused_.front();
    return {.kind = "key_refused",
            .severity = lost_ > 0 ? Severity::kCritical : Severity::kWarning,
            .nodes = refused_,
            .groups = lost_ + weakened_,
            .message = NodesDo(refused_, "runs, but shares", "run, but share") +
                       " no cluster key or certificates with this node",
            .detail = Cat("Connecting to node ", refused_.front(), " fails: ", refusal_, "."),
            .advice = Cat("Restart node ", odd, " with the --cluster_key_file or the TLS files of ",
                          "the others. The row 'Network' shows what a node has."),
            .command = "synodctl status",
            .command_node = odd};
  }

  Cause OfMissed() const {
    Cause cause{.kind = "node_down",
                .severity = lost_ > 0 ? Severity::kCritical : Severity::kWarning,
                .nodes = missed_,
                .groups = lost_ + weakened_,
                .message = SayDown(missed_, judge_),
                .detail = Effects()};
    const NodeId first = missed_.front();
    if (lost_ == 0) {
      cause.advice = AdviseReplacement();
      OfferRetirement(first, cause);
      return cause;
    }
    if (!wiped_.empty()) {
      cause.message += Cat(", and ", NameNodes({wiped_.begin(), wiped_.end()}),
                           wiped_.size() == 1 ? " has lost its data directory"
                                              : " have lost their data directories");
    }
    cause.advice = Cat(
        alone_ ? "This node hears no other, so it may be the one that is cut off: ask another. "
               : "",
        "Start ", NameNodes(missed_), ", or mend the network. Only if too much is gone for good, ",
        "follow the runbook 'A lost majority'.");
    cause.command =
        IsLongGone(first) ? "synodctl recover --help" : "synodctl cluster --wait=serving";
    return cause;
  }

  Cause OfIdle() const {
    Cause cause{.kind = "idle_node_down",
                .severity = Severity::kNotice,
                .nodes = idle_,
                .message = Cat(SayDown(idle_, judge_), ", and ",
                               idle_.size() == 1 ? "holds" : "hold", " no group"),
                .advice = "If a node is gone for good, have the cluster forget it."};
    OfferRetirement(idle_.front(), cause);
    return cause;
  }

  // A decommission cannot be undone, so it is not the command to paste while a node restarts.
  void OfferRetirement(NodeId id, Cause& cause) const {
    cause.command = Cat("synodctl decommission ", id);
    if (IsLongGone(id)) return;
    cause.advice += Cat(" '", cause.command, "' retires its id for good.");
    cause.command = cause.severity == Severity::kNotice ? "" : "synodctl cluster --wait=healthy";
  }

  std::string Effects() const {
    std::string text = WholeZone();
    if (lost_ > 0) text += Cat(GroupsHave(lost_), " no majority, and cannot serve. ");
    if (weakened_ > 0) text += Cat(GroupsHave(weakened_), " a majority, and less to spare. ");
    if (const Status& obstacle = cluster_.placement.obstacle; !obstacle.ok()) {
      text += Cat("Placement says: ", Clip(obstacle.message()), ".");
    }
    return std::string(Trim(text));
  }

  std::string WholeZone() const {
    const std::string& zone = judge_.Node(missed_.front()).zone;
    const auto fits = [&](const ClusterNode& node) {
      return node.zone == zone ? !node.up : !std::ranges::binary_search(missed_, node.id);
    };
    if (zone.empty() || !std::ranges::all_of(cluster_.nodes, fits)) return "";
    return Cat("That is all of zone ", Quote(zone), ". ");
  }

  std::string AdviseReplacement() const {
    const PlacementStatus& placement = cluster_.placement;
    const NodeId first = missed_.front();
    const std::string start = Cat("Start node ", first, " again");
    if (!HasSpareFor(first)) {
      return start + ". If it is gone for good, start a new node with --join, and then retire it.";
    }
    if (judge_.Node(first).state == NodeState::kLeaving) {
      return Cat("Node ", first, " is being decommissioned. Wait for the end.");
    }
    if (placement.replicas == 0 || placement.paused || !placement.obstacle.ok()) {
      return start + ". If it is gone for good, move its replicas to other nodes and retire it.";
    }
    if (judge_.Node(first).state == NodeState::kDead) {
      return Cat("The replicas of node ", first,
                 " are being made elsewhere. Start it again, or if ",
                 "it is gone for good, retire it.");
    }
    return Cat(start, ", or its replicas are made elsewhere after ", Span(placement.replace_after),
               " of silence. If it is gone for good, you need not wait.");
  }

  // Whether each of its groups could have another voter in its place.
  bool HasSpareFor(NodeId absent) const {
    return std::ranges::all_of(cluster_.groups, [&](const ClusterGroup& group) {
      const std::vector<NodeId>& voters = group.members.voters;
      const auto is_spare = [&](const ClusterNode& node) {
        return node.up && node.state < NodeState::kLeaving &&
               !std::ranges::binary_search(voters, node.id);
      };
      const std::uint32_t replicas = cluster_.placement.replicas;
      return !std::ranges::binary_search(voters, absent) ||
             (replicas != 0 && voters.size() > replicas) ||
             std::ranges::any_of(cluster_.nodes, is_spare);
    });
  }

  const ClusterStatus& cluster_;
  const GroupJudge judge_;
  const NodeId self_;
  std::vector<NodeId> refused_;
  std::string refusal_;  // Why the first of those cannot be reached.
  std::vector<NodeId> missed_;
  std::vector<NodeId> idle_;
  std::set<NodeId> wiped_;  // Those whose votes the lost groups lack too.
  std::uint64_t lost_ = 0;
  std::uint64_t weakened_ = 0;
  bool alone_ = true;
};

}  // namespace

std::vector<Cause> DiagnoseOutage(const ClusterStatus& cluster, NodeId self,
                                  const std::vector<PeerStatus>& peers) {
  return Outage(cluster, self, peers).Causes();
}

}  // namespace synod::admin
