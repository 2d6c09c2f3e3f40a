// Judges a history against Synod's promises. It sees only what a user of the library could see.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "base/time.h"
#include "sim/call.h"
#include "sim/release_auditor.h"
#include "synod/pnode.h"

namespace synod::sim {

bool IsVoter(const GroupMembers& members, NodeId node);
bool IsMember(const GroupMembers& members, NodeId node);
std::string Describe(const GroupMembers& members);

struct MachineId {
  NodeId node;
  GroupId group;
  Smid smid;

  std::string Name() const {
    return Text("machine ", smid, " of group ", group, " on node ", node);
  }
};

// How a command bears on its machine's wake-ups.
struct Waking {
  bool is_wake_up = false;
  std::chrono::system_clock::time_point due{};  // What the machine wants after it, or zero.
};

class Checker {
 public:
  // The first broken promise, or empty.
  const std::string& violation() const { return violation_; }
  void Require(bool holds, const auto&... complaint) {
    if (!holds && violation_.empty()) violation_ = Text(complaint...);
  }

  // From now on calls may fail as they do when a disk, or a machine's snapshot, has failed.
  void ExcuseDiskFailures() { disks_excused_ = true; }
  void ExcuseCheckpointFailures() { checkpoints_excused_ = true; }
  // Counts a use of an excuse, if `applies`, and returns that.
  bool Excuse(bool applies, std::string_view name) {
    if (applies) ++excuses_[Text("excuse: ", name)];
    return applies;
  }
  const std::map<std::string, std::uint64_t>& excuses() const { return excuses_; }

  ReleaseAuditor& releases() { return releases_; }

  // No command may be stamped later than this, whatever a minority of the clocks says.
  void LimitTime(std::chrono::system_clock::time_point latest) { latest_time_ = latest; }
  std::chrono::system_clock::time_point LastTime(GroupId group) {
    return groups_[group].history.back().time;
  }

  void NoteMachineWithoutSnapshots(GroupId group) { groups_[group].has_snapshots = false; }

  // The calls stay in place. A call's context is its own address.
  Call& BeginProposal(const Call& request);
  Call& BeginRead(const Call& request);
  void EndProposal(Call& call, const Result<Receipt>& outcome);
  void EndRead(Call& call, const Result<std::uint64_t>& count);

  // These judge by the last OnStatus, so each needs a fresh one.
  Call& BeginLogCall(const Call& request, Call::Kind kind);
  void EndReadLog(Call& call, const Result<LogPage>& page);
  void EndWait(Call& call, const Result<Position>& reached);
  void EndCheckpoint(Call& call, const Result<Position>& covered);
  void OnTrimmingPaused(NodeId node, GroupId group, bool paused);

  // An on-disk machine is asked for a snapshot, which no request from before `since` explains.
  void OnSnapshotForPeer(NodeId node, GroupId group, Duration since);

  // Needed now and then, and after each step of a node whose trimming is paused.
  void OnStatus(NodeId node, GroupId group, const GroupStatus& status, Duration now);

  // A machine's state is how many values it has executed, and what it returned for the last.
  void OnEnter(const MachineId& id);
  void OnLeave(const MachineId& id);
  void OnCreated(const MachineId& id);
  void OnCreatedOnDisk(const MachineId& id);
  void OnOpened(const MachineId& id, Position position, std::uint64_t count,
                const std::string& result);
  void OnFoundDamaged(const MachineId& id);  // Instead of OnOpened. Only a restore may follow.
  void OnRestoreBegin(const MachineId& id);
  void OnRestored(const MachineId& id, Position position, std::uint64_t count,
                  const std::string& result);
  void OnPoisonExecuted(const MachineId& id);  // Its batch may then end with no command.
  void OnEndBatch(const MachineId& id);
  void OnSave(const MachineId& id);  // TakeSnapshot or MakeDurable.
  void OnQuery(const MachineId& id);
  void OnExecute(NodeId node, Smid smid, const Command& command, const std::string& result,
                 Waking waking = {});

  // Execute was given `context`, whether or not it went on to succeed.
  void OnContext(NodeId node, const void* context);

  // IsMaster has become true on `node`.
  void OnMaster(NodeId node, GroupId group, Term term);

  // Someone has heard that `node` leads `term`.
  void OnTermOwner(NodeId node, GroupId group, Term term);

  // The node's state machines are gone. Only a crash may leave calls unanswered.
  void OnExit(NodeId node, bool crashed);

  // The node has an empty log: its disk was wiped, or it has set a damaged one aside.
  void OnWipe(NodeId node);

  // The same by an old copy of its disk, which it may take for its own until a peer says otherwise.
  void OnOldCopy(NodeId node);

  // The node's state in the group may be replaced by a peer's, for damage or at a caller's wish.
  void AllowRebuild(NodeId node, GroupId group) { replicas_[{node, group}].may_rebuild = true; }

  // Its checkpoint or its state machines' files are damaged.
  void OnStateDamage(NodeId node, GroupId group);

  // The group may have lost the last good copy of something, and then owes no progress.
  void AllowStall(GroupId group) { groups_[group].may_stall = true; }
  bool MayStall(GroupId group) { return groups_[group].may_stall; }

  // While the node has another cluster's files, their group may stop there.
  void SetForeignFiles(NodeId node, bool has) {
    if (has) foreign_.insert(node);
    if (!has && foreign_.erase(node) != 0) late_refusers_.insert(node);
  }
  bool HasForeignFiles(NodeId node) const { return foreign_.contains(node); }

  // Until this call, other nodes may still get refusals that the node made for such files.
  void EndLateRefusals(NodeId node) { late_refusers_.erase(node); }

  bool HasForgotten(NodeId node, GroupId group) {
    return WasWiped(node) && replicas_[{node, group}].view == 0;
  }

  // Until OnWipe, the node's log may turn out to be lost.
  void OnDamage(NodeId node) { damaged_.insert(node); }
  bool IsDamaged(NodeId node) const { return damaged_.contains(node); }

  // The calls that change members and groups. Like any call that fails for a reason of membership,
  // they are judged by the last OnStatus. A creation that succeeds gets its group.
  Call& BeginChange(const Call& request, Call::Kind kind);
  void EndChange(Call& call, const Result<GroupMembers>& members);
  void OnProgress(Call& call, const ChangeProgress& progress);
  void EndChangeAll(Call& call, const Result<ChangeProgress>& progress);
  void EndCreate(Call& call, const Result<GroupId>& group);
  void EndDestroy(Call& call, const Result<GroupId>& group);

  void NoteFixedGroup(GroupId group, const std::vector<NodeId>& founders);
  void NoteGroup(GroupId group);
  void OnMembersEvent(NodeId node, GroupId group, const GroupMembers& members,
                      const Status& status);
  void OnLeading(NodeId node, GroupId group, const GroupStatus& status);  // IsMaster is true.
  void OnListed(NodeId node, const std::vector<GroupId>& groups);
  void OnDestroyed(NodeId node, GroupId group);

  // The node does not hold the group, and makes state machines for it: it is arriving, or its files
  // are to be deleted.
  void OnBlankReplica(NodeId node, GroupId group);
  void OnFilesDeleted(const MachineId& id);

  // Members may now change unasked, in the steps that placement takes.
  void AllowPlacement(std::uint32_t replicas, std::function<std::string(NodeId)> zone_of);
  bool places() const { return zone_of_ != nullptr; }
  void OnDecommission(NodeId node) { decommissioned_.insert(node); }  // It has been asked for.
  void OnDead(NodeId node) { dead_.insert(node); }                    // Some roster says so.
  bool MayBeRetired(NodeId node) const { return decommissioned_.contains(node); }
  std::uint64_t CountAddedVoters() const;  // In all groups, from their first versions on.

  void KeepRequestIds(Duration keep) { keep_ = keep; }

  // From now on any state machine may be asked for a snapshot.
  void AllowBackups() { backups_ = true; }

  // A backup that begins now must hold this instance.
  std::uint64_t RevealedInstance(GroupId group);

  // Every group that any node has held, the fixed ones first. It only grows.
  const std::vector<GroupId>& groups() const { return group_ids_; }
  const std::vector<const Call*>& changes() const { return changes_; }
  const GroupMembers& LatestMembers(GroupId group);
  const GroupMembers* MembersAt(GroupId group, std::uint64_t version);  // Null if unknown.
  bool IsPromised(GroupId group) { return groups_[group].promised; }
  void NoteCreation(GroupId group, Duration now) { groups_[group].created_by = now; }
  std::optional<Duration> CreatedBy(GroupId group) { return groups_[group].created_by; }
  bool IsDoomed(GroupId group) { return groups_[group].doomed; }
  bool IsDestroyed(GroupId group) { return groups_[group].destroyed; }
  bool WasWiped(NodeId node) const { return wiped_.contains(node); }

  // The memberships on whose voters the group may still depend. Empty if one is unknown.
  std::vector<GroupMembers> MembersInPlay(GroupId group);

  // The node may lack votes that the group counts on.
  bool MayHaveForgotten(NodeId node, GroupId group);

  std::size_t pending_calls() const { return pending_calls_; }
  std::size_t HistoryLength(GroupId group) { return groups_[group].history.size(); }
  std::size_t ExecutedOn(NodeId node, GroupId group) { return replicas_[{node, group}].executed; }
  bool HasOpenBatch(NodeId node, GroupId group);

  // The earliest wake-up that a machine wants at the end of the history, if any.
  std::optional<std::chrono::system_clock::time_point> AwaitedWakeUp(GroupId id);

 private:
  struct Entry {
    Position position;
    Term term;
    std::chrono::system_clock::time_point time;
    NodeId proposer;
    Smid smid;
    std::uint64_t value_hash = 0;
    std::string result;
    Waking waking{};
    std::uint64_t call = 0;  // Zero for an empty value until a receipt claims it.
  };
  struct Group {
    std::vector<Entry> history;                        // What any replica has executed.
    std::map<Smid, std::vector<std::size_t>> indexes;  // Of each state machine's entries.
    std::size_t revealed = 0;  // How much of the history some caller has been told of.
    Term newest_master;
    Term past_term;
    std::map<Term, NodeId> owners;
    std::map<std::string, std::vector<std::size_t>> requests;  // The entries of each request id.
    Position closed_before;  // Some caller has been told that the history before it is complete.
    bool has_snapshots = true;
    bool may_stall = false;

    std::map<std::uint64_t, GroupMembers> versions;
    std::uint64_t settled = 0;  // The newest version known to have had a master.
    bool noted = false;
    bool fixed = false;
    bool promised = false;   // It is fixed, or its creation has succeeded.
    bool doomed = false;     // Someone has asked to destroy it.
    bool destroyed = false;  // Some node has said so.
    std::optional<Duration> created_by;

    std::uint64_t latest() const { return versions.empty() ? 0 : versions.rbegin()->first; }
  };
  struct Machine {
    enum class Condition : std::uint8_t { kSound, kUnopened, kTorn };
    bool on_disk = false;
    Condition condition = Condition::kSound;
    std::uint64_t count = 0;  // While it is torn, what it held before.
    bool batch_open = false;
    std::uint64_t batch_instance = 0;
  };
  struct Replica {
    struct Stay {
      std::uint64_t instance;
      Duration until;
    };

    std::map<Smid, Machine> machines;
    std::size_t executed = 0;  // A length of the history.
    std::size_t executed_before_reload = 0;
    // What the node's earlier replicas had executed, by how many calls had begun at their drop.
    std::map<std::size_t, std::size_t> executed_before_drop;
    int visitors = 0;
    bool may_rebuild = false;
    bool state_damaged = false;
    bool in_old_seat = false;  // It is an old copy, and has not been readmitted yet.
    std::optional<std::uint64_t> denied_version;  // The last in which it said that it is no member.
    std::uint64_t last_success = 0;
    std::int64_t empty_values_owed = 0;  // Proposed here, and neither executed nor refused.

    // From its status.
    std::uint64_t executed_instance = 0;
    std::uint64_t checkpoint_instance = 0;
    std::uint64_t trimmed_instance = 0;
    std::vector<Stay> stays;  // The earlier values of executed_instance.

    std::uint64_t promised_checkpoint = 0;
    std::optional<std::uint64_t> pause_limit;

    // The versions that its status and its events have shown in this start.
    std::uint64_t view = 0;
    std::uint64_t announced = 0;

    // With its present data directory.
    std::optional<std::uint64_t> admitted;  // The first version in which it said it is a member.
    bool served = false;                    // It has answered a call that takes a majority.
    bool gone = false;                      // It has said that the group is destroyed.
  };

  Call& Begin(const Call& request);
  bool IsExpected(const Call& call, const Status& status);
  bool End(Call& call, const Status& status);
  void Extend(GroupId id, Entry entry, std::string_view value);
  void CheckWakeUp(GroupId id, const Entry& entry);
  void Attribute(Group& group, std::size_t index, Call& call);
  void CheckRequestId(Group& group, std::size_t index, const Call& call);
  void CheckReceipt(Call& call);
  bool MayBeRouted(const Call& call);
  bool IsExpectedOfSomeMember(const Call& call, const std::function<bool(NodeId)>& may_fail);
  static std::size_t LengthThrough(const Group& group, Position position);
  static std::uint64_t CountWithin(const std::vector<std::size_t>& indexes, std::size_t length);
  void CheckPage(const Call& call, const LogPage& page);

  void Record(GroupId id, const GroupMembers& members);
  void CheckStep(GroupId id, std::uint64_t from);
  void CheckSteps(GroupId id);
  bool IsPlacing(const GroupMembers& from, const GroupMembers& to) const;
  void CheckStanding(NodeId node, GroupId id, const GroupMembers& members, const Status& status);
  void CheckService(const Call& call);
  bool MayBeOutsider(NodeId node, GroupId id, std::uint64_t from);
  bool IsExpectedOfMembers(const Call& call, StatusCode code);
  bool WasEverMember(NodeId node, GroupId id);

  Machine& MachineOf(const MachineId& id);
  void RequireSound(const MachineId& id);
  void Adopt(const MachineId& id, Position position, std::uint64_t count,
             const std::string& result);
  std::size_t BeginCommand(const MachineId& id, Position position);
  std::size_t Recount(NodeId node, GroupId id);

  std::string violation_;
  ReleaseAuditor releases_;
  std::chrono::system_clock::time_point latest_time_ = std::chrono::system_clock::time_point::max();
  bool disks_excused_ = false;
  bool checkpoints_excused_ = false;
  std::deque<Call> calls_;
  std::size_t pending_calls_ = 0;
  std::map<const void*, Call*> live_contexts_;
  std::vector<const Call*> changes_;
  std::set<NodeId> wiped_;
  std::set<NodeId> put_back_;  // Their disks come from old copies.
  std::set<NodeId> damaged_;
  std::set<NodeId> foreign_;
  std::set<NodeId> late_refusers_;
  std::set<NodeId> decommissioned_;
  std::set<NodeId> dead_;
  std::uint32_t replicas_wanted_ = 0;
  std::function<std::string(NodeId)> zone_of_;  // Null unless members change unasked.
  Duration keep_ = RequestIds().keep;
  bool backups_ = false;
  std::map<std::string, std::uint64_t> excuses_;
  std::vector<GroupId> group_ids_;
  std::map<GroupId, Group> groups_;
  std::map<std::pair<NodeId, GroupId>, Replica> replicas_;
};

}  // namespace synod::sim
