#include "diagnosis.h"

#include <algorithm>

#include "words.h"

namespace synod::admin {
namespace {

constexpr std::uint64_t kFarBehindInstances = 1000;
constexpr std::chrono::seconds kLongStall{5};

class Examination {
 public:
  Examination(GroupId id, const GroupStatus& group, NodeId self, const NodeStatus& node,
              std::chrono::seconds stalled)
      : id_(id), group_(group), self_(self), node_(node), stalled_(stalled) {}

  std::vector<Problem> Run() && {
    if (group_.error.code() == StatusCode::kNotMember) {
      Add(ProblemKind::kNotMember, Clip(group_.error.message()),
          "Calls on it work through any node. For its positions, ask one of its members.",
          Cat("members ", id_));
    } else if (group_.error.code() == StatusCode::kGroupStopped) {
      ExplainStop();
    } else {
      CheckExecution();
      if (group_.master == NodeId{}) ExplainNoMaster();
      CheckMembers();
      CheckLog();
    }
    CheckDivergence();
    CheckDamage();
    std::ranges::stable_sort(problems_, {}, &Problem::kind);
    return std::move(problems_);
  }

 private:
  void Add(ProblemKind kind, std::string message, std::string advice, const std::string& command) {
    problems_.push_back({kind, std::move(message), std::move(advice), "synodctl " + command});
  }

  // Null if it has never been heard of.
  const PeerStatus* FindPeer(NodeId id) const {
    const auto peer = std::ranges::lower_bound(node_.peers, id, {}, &PeerStatus::id);
    return peer != node_.peers.end() && peer->id == id ? &*peer : nullptr;
  }

  // Empty if the member can vote.
  std::string_view Ailment(NodeId id) const {
    const PeerStatus* peer = FindPeer(id);
    if (id != self_ && (peer == nullptr || !peer->up)) return "is down";
    const bool works =
        id != self_ ? peer->can_vote : node_.disk.ok() || DiskIsFull(id) || DiskIsSlow(id);
    return works ? "" : "cannot write to its disk";
  }

  // Such a peer is up, and only safe_to_stop tells that it has no vote.
  bool HasLostDirectory(NodeId id) const {
    const std::string words = Cat("node ", id, " has lost its data directory");
    return node_.safe_to_stop.message().find(words) != std::string::npos;
  }

  bool DiskIsFull(NodeId id) const {
    return id == self_ ? node_.disk.code() == StatusCode::kNoSpace : FindPeer(id)->disk_full;
  }

  bool DiskIsSlow(NodeId id) const {
    return id == self_ ? node_.disk.code() == StatusCode::kDeadlineExceeded
                       : FindPeer(id)->disk_slow;
  }

  void CheckDamage() {
    if (group_.damage.ok()) return;
    Add(ProblemKind::kDamaged, "This replica is damaged: " + Clip(group_.damage.message()),
        "It repairs itself from a member that has a good copy, so bring back any that is down. If "
        "none has one, follow the runbook 'Damage'.",
        Cat("groups ", id_));
  }

  // A command that stops one replica usually stops them all, and then no drain ends.
  void ExplainStop() {
    const std::string why = Clip(group_.error.message());
    if (group_.quarantined) {
      Add(ProblemKind::kStopped, why,
          "Its state is wrong. Keep a copy if you want to find the cause, and then rebuild it.",
          Cat("rebuild ", id_));
    } else if (node_.safe_to_stop.ok()) {
      Add(ProblemKind::kStopped, why,
          "The other nodes can do without this one. Fix the cause, drain this node and restart it.",
          "drain");
    } else if (const std::optional<Position> command = group_.failing_command) {
      Add(ProblemKind::kStopped, why,
          "Restart the nodes with a program that can execute the command. If every member fails "
          "there, it can be skipped instead: see the runbook 'A poison command'.",
          Cat("skip ", id_, " ", command->instance, ".", command->index));
    } else {
      Add(ProblemKind::kStopped, why,
          "Only a restart starts it again, and this node is not safe to stop. Fix the cause "
          "first, and ask each of the other nodes whether it has stopped there too.",
          Cat("groups ", id_));
    }
  }

  void CheckDivergence() {
    if (group_.divergence.ok()) return;
    Add(ProblemKind::kDivergent, "The replicas differ: " + Clip(group_.divergence.message()),
        "Follow the runbook 'A diverged replica'.", Cat("compare ", id_));
  }

  void CheckExecution() {
    const bool alone = group_.members.voters.size() <= 1;
    const bool leads = group_.master == self_ && !alone;
    const std::string command = Cat(leads ? "transfer " : "groups ", id_);
    std::string meanwhile = alone ? "" : " Meanwhile, send clients to another node.";
    if (leads) {
      meanwhile +=
          " The command lets another node lead. It times out while this one executes nothing, so "
          "look for the new master on another node.";
    }
    if (!group_.error.ok()) {
      Add(ProblemKind::kRetrying,
          "Its state machine fails, and is being retried: " + Clip(group_.error.ToString()),
          Cat("Fix the cause on this node, and the group goes on by itself.", meanwhile), command);
    } else if (stalled_ >= kLongStall) {
      Add(ProblemKind::kStalled,
          Cat("Instance ", group_.executed_instance + 1, " has waited to be executed here for ",
              stalled_.count(), " s or more."),
          Cat("Its state machine is blocked, or is opening or restoring. This process's stack "
              "traces show where.",
              meanwhile),
          command);
    } else if (group_.chosen_instance >= group_.executed_instance + kFarBehindInstances) {
      Add(ProblemKind::kExecutingBehind,
          Cat(group_.chosen_instance - group_.executed_instance,
              " chosen instances wait to be executed here."),
          Cat("Its state machine is replaying or slow. See whether the number falls.", meanwhile),
          command);
    }
  }

  void ExplainNoMaster() {
    const std::vector<NodeId>& voters = group_.members.voters;
    std::size_t working = 0;
    std::size_t wiped = 0;
    bool any_may_lead = false;
    for (const NodeId voter : voters) {
      if (HasLostDirectory(voter)) ++wiped;
      if (HasLostDirectory(voter) || !Ailment(voter).empty()) continue;
      ++working;
      any_may_lead |=
          (voter == self_ ? node_.master_priority : FindPeer(voter)->master_priority) > 0;
    }
    if (voters.empty() || node_.cluster_id == 0) {
      Add(ProblemKind::kNoMaster, "No master: this node has not founded or joined the group yet.",
          "A new cluster waits for all its founding members. The node's ready status says which "
          "are missing.",
          "status");
    } else if (voters.size() - wiped <= voters.size() / 2) {
      Add(ProblemKind::kNoMaster,
          Cat("No master: the majority is lost, with the data directories of ", wiped, " of ",
              voters.size(), " voters."),
          "If they were started on the wrong directories, correct that. If the data is gone for "
          "good, follow the runbook 'A lost majority'.",
          "recover --help");
    } else if (working <= voters.size() / 2) {
      Add(ProblemKind::kNoMaster,
          Cat("No master: this node sees ", working, " of ", voters.size(),
              " voters at work, and it takes ", voters.size() / 2 + 1, "."),
          "Bring the others back, or mend the network. Recover from a lost majority only if they "
          "are gone for good.",
          "status");
    } else if (!any_may_lead) {
      Add(ProblemKind::kNoMaster, "No master: every voter that works is drained.",
          "Let one of them lead again.", "undrain");
    } else if (!group_.damage.ok()) {
      Add(ProblemKind::kNoMaster, "No master, and this replica is damaged.",
          "A lost vote can hold up an election until more voters answer. Bring back any that is "
          "down.",
          Cat("groups ", id_));
    } else if (group_.executed_instance < group_.chosen_instance && !problems_.empty()) {
      Add(ProblemKind::kNoMaster,
          "No master is known here: a node learns of one by executing the start of its term.",
          "The group may well have one. Ask another node.", Cat("groups ", id_));
    } else {
      Add(ProblemKind::kNoMaster, "No master, although a majority of its voters is up.",
          "An election takes about one lease. If it lasts, look at this group on the other nodes.",
          Cat("groups ", id_));
    }
  }

  void CheckMembers() {
    for (const NodeId voter : group_.members.voters) CheckMember(voter);
    for (const NodeId observer : group_.members.observers) CheckMember(observer);
  }

  void CheckMember(NodeId id) {
    const auto replica = std::ranges::find(group_.replicas, id, &ReplicaStatus::node);
    if (const std::string_view ailment = Ailment(id); !ailment.empty()) {
      Add(ProblemKind::kReplicaDown, Cat("Node ", id, " ", ailment, "."),
          "Bring it back, or replace it.", Cat("members ", id_));
    } else if (DiskIsFull(id)) {
      Add(ProblemKind::kReplicaDown, Cat("The disk of node ", id, " is nearly full."),
          "Free space there. A checkpoint on that node lets it trim its log.",
          id == self_ ? "checkpoint" : "status");
    } else if (DiskIsSlow(id)) {
      Add(ProblemKind::kSlowDisk,
          Cat("The disk of node ", id, " is slow",
              id == self_ ? ": " + Clip(node_.disk.message()) : "."),
          "That node hands its groups to others. Look for what else loads its disk, or replace it.",
          "status");
    } else if (replica != group_.replicas.end() && replica->lag_instances >= kFarBehindInstances) {
      Add(ProblemKind::kReplicaLagging,
          Cat("Node ", id, " is ", replica->lag_instances, " instances behind."),
          "It should catch up by itself. If the number does not fall, look at that node.",
          Cat("groups ", id_));
    }
  }

  void CheckLog() {
    const std::string detail = group_.pin_detail.empty() ? "." : ": " + Clip(group_.pin_detail);
    if (group_.pin == LogPin::kCheckpointFailed) {
      Add(ProblemKind::kLogPinned, "Its checkpoint fails, so its log grows" + detail,
          "Fix the cause, and take one.", Cat("checkpoint ", id_));
      return;
    }
    if (std::ranges::find(node_.pinning_groups, id_) == node_.pinning_groups.end()) return;
    const auto add = [&](std::string_view why, std::string advice, const std::string& command) {
      Add(ProblemKind::kLogPinned, Cat("It keeps the node's log over budget", why, detail),
          std::move(advice), command);
    };
    if (group_.pin == LogPin::kPaused) {
      add(", because trimming is paused", "Resume it when you can.", "trimming resume");
    } else if (group_.pin == LogPin::kPeer) {
      add(" for a replica that catches up", "That ends by itself.", Cat("groups ", id_));
    } else if (group_.pin == LogPin::kNoSnapshots) {
      add(", because it has no snapshots", "Implement TakeSnapshot, or give the node more disk.",
          Cat("groups ", id_));
    } else {
      add("", "A checkpoint lets it trim.", Cat("checkpoint ", id_));
    }
  }

  const GroupId id_;
  const GroupStatus& group_;
  const NodeId self_;
  const NodeStatus& node_;
  const std::chrono::seconds stalled_;
  std::vector<Problem> problems_;
};

}  // namespace

std::vector<Problem> DiagnoseDirectory(const NodeStatus& node) {
  const auto advise = [&](const char* advice, const char* command) {
    return std::vector<Problem>{
        {ProblemKind::kDirectory, Clip(node.directory.message()), advice, command}};
  };
  switch (node.directory.code()) {
    case StatusCode::kOk:
      return {};
    case StatusCode::kNotReady:
      return advise(
          "Start the other nodes, which confirm the directory. Vouch for it yourself only if they "
          "cannot, and no other copy of it has run since it was made.",
          "synodctl trust --help");
    case StatusCode::kForeignDirectory:
      return advise(
          "The node keeps its data and serves nothing. Decide which history to keep, by the "
          "runbook 'A second cluster'.",
          "synodctl trust --help");
    default:
      return advise(
          "The node heals by itself once the others can do without it, so bring back any that is "
          "down. If too many are gone for good, follow the runbook 'A lost majority'.",
          "synodctl status");
  }
}

std::vector<Problem> Diagnose(GroupId id, const GroupStatus& group, NodeId self,
                              const NodeStatus& node, std::chrono::seconds stalled) {
  if (!node.directory.ok()) return DiagnoseDirectory(node);  // All else follows from that.
  return Examination(id, group, self, node, stalled).Run();
}

}  // namespace synod::admin
