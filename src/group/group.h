#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/text.h"
#include "group/apply/applier.h"
#include "group/apply/execution_guard.h"
#include "group/batch_format.h"
#include "group/calls/committer.h"
#include "group/calls/master_calls.h"
#include "group/calls/read_barrier.h"
#include "group/calls/read_queue.h"
#include "group/catchup/catch_up_server.h"
#include "group/catchup/checkpoint_receiver.h"
#include "group/checkpoint/checkpointer.h"
#include "group/checkpoint/log_reader.h"
#include "group/env/group_clock.h"
#include "group/env/host.h"
#include "group/io_loop.h"
#include "group/members/change_server.h"
#include "group/members/member_calls.h"
#include "group/members/membership_gossip.h"
#include "group/repair/execution_supervisor.h"
#include "group/repair/rebuilder.h"
#include "group/repair/replica_comparer.h"
#include "group/repair/value_repairer.h"
#include "instance/instance.h"

namespace synod {

inline Status Destroyed(GroupId group) {
  return Error(StatusCode::kUnknownGroup, "group ", group, " has been destroyed");
}

// Why a group is run. Each covers those before it.
enum class Turn : std::uint8_t {
  kRoutine,  // For new values, their messages and their syncs.
  kFull,     // For anything else.
  kTick,     // For its timers, a change in the PeerView or a release.
};

enum class TickNeed : std::uint8_t {
  kNone,
  kSoon,  // It only moves values, and can wait its turn among the many that do.
  kNext,
};

// One replica of one group: it joins callers, the protocol and the state machines.
class Group {
 public:
  Group(GroupId id, GroupContext& context, Membership membership, const Recovered& recovered,
        const StoredCheckpoint& stored, Vetting vetting, StateRecord state, StateMachines machines);

  // Any thread.
  GroupId id() const { return id_; }
  bool Has(Smid smid) const { return applier_.Has(smid); }
  void Propose(const Entry& entry, ProposeCallback done, const ProposeOptions& options);
  void Read(PendingRead read, Consistency consistency);
  Status TellMaster(Smid smid, std::string_view value);
  void ReadLog(Position from, ReadLogCallback done, const ReadLogOptions& options);
  void WaitFor(Position position, PositionCallback done, const WaitOptions& options);
  void TakeCheckpoint(PositionCallback done, const CheckpointOptions& options);
  void Rebuild(PositionCallback done, const RebuildOptions& options);
  void Compare(ComparisonCallback done, const CompareOptions& options);
  void ExportTo(std::string directory, Checkpointer::Exports::Callback done, Duration timeout);
  void TransferMaster(NodeId to, TermCallback done, const MasterOptions& options);
  void Change(const ChangeGoal& goal, MembersCallback done, Duration timeout);
  std::optional<Term> MasterTerm() const;
  WallTime Now() const { return std::max(clock_.Now(), applier_.time()); }
  void OnFailure(const Status& why);  // Its state machines could not be made.
  Status Refusal() const;             // Why this node is no member, if so. Cheap while it is one.

  // Whether it has been removed, and does not know that the others have taken over.
  bool leaving() const { return leaving_; }
  GroupStatus status() const;

  // Whether the members name this node, even if by a data directory that it has lost.
  bool listed() const { return listed_; }

  // Why it cannot serve here, to follow "group 7". Empty if it can.
  std::string_view Hindrance() const;

  // Whether it has stopped here, or its state machines fail again and again.
  bool failing() const;

  // From the loop. These take effect in the next Run.
  void OnFounded(const Membership& founders) {
    instance_.Found(founders);
    guard_.Open(instance_.membership());
    clock_.SetVoters(instance_.membership().voters);
  }
  void OnNewDirectory();  // The node has given up its votes, and goes on under another id.
  void OnDamaged(InstanceId instance, const Status& why) {
    if (!stopped_) repairer_.OnDamaged(instance, why);
  }
  void OnDamaged(const Checkpoint& checkpoint, const Status& why) {
    checkpointer_.OnDamaged(checkpoint, why);
  }
  const std::shared_ptr<const Checkpoint>& checkpoint() const { return checkpointer_.current(); }
  void OnMessage(IOLoop::Incoming incoming) { io_loop_.Push(std::move(incoming)); }
  void OnSynced(std::uint64_t sync, InstanceId stored) {
    synced_ = sync;
    if (stored > durable_) durable_.store(stored, std::memory_order_relaxed);
  }
  void OnRelease(const Ballot& ballot, const Successor& successor) {
    instance_.OnRelease(ballot, successor);
  }
  void OnTask(Task task) { io_loop_.Push(std::move(task)); }
  void OnPressure(InstanceId through) {
    checkpointer_.OnPressure(std::min(through, instance_.chosen().instance));
  }

  // Each message that it sends is labelled with this.
  std::uint64_t version() const { return instance_.membership().version; }

  // The log has no gap through this instance once the writes so far are synced.
  InstanceId stored() const { return stopped_ ? 0 : instance_.next_acceptable() - 1; }

  // Makes the present members known. Before the first Run; later ones do it themselves.
  void PublishMembers();

  // After a turn: whether it has been destroyed and erased, and its last members know. It then
  // holds nothing of the node's, and its last membership can answer for it.
  bool finished() const { return dissolved_ && member_calls_.empty() && gossip_.InformedAll(); }
  const Membership& membership() const { return instance_.membership(); }

  // A hint that its turn is near.
  void WarmUp() const;

  // Only a tick uses `random`.
  TickNeed Run(Time now, Turn turn, std::uint64_t random);

  // To follow Run once the round's messages and writes are on their way. As Applier::Schedule. True
  // if that will answer proposals made on this node.
  bool StartExecuting(std::vector<Task>& slices);

  // Once the loop has halted: stops claiming to be master.
  void Abdicate();

  // Once the workers have stopped too: ends every call.
  void Close(const Status& why);

 private:
  // What other threads may know of the loop's state.
  struct Published {
    NodeId master;
    Term term;
    InstanceId term_instance = 0;
    InstanceId own_term = 0;  // Zero unless this node is master.
    std::vector<Following> followers;
    std::vector<ReplicaStatus> replicas;

    InstanceId checkpoint = 0;
    InstanceId trimmed = 0;
    LogPin pin = LogPin::kCheckpoint;
    std::string pin_detail;

    GroupMembers members;
    Status refusal;
    Status damage;
    std::vector<Position> skipped;
    bool quarantined = false;
    Comparison comparison;
  };

  void TellExecution();
  bool StaysRoutine() const;
  bool RunInFull(Time now, bool tick, std::uint64_t random);
  void MoveValues(Time now);
  void TakeInput(Time now);
  void Handle(NodeId from, const GroupMessage& message, Time now);
  void OnNote(NodeId from, const NoteMessage& note);
  void TrackMaster(Time now);
  void UseLimiters(Time now);
  void TakeChosen(Time now);
  void MeasureChosen(InstanceId instance, const Batch& batch, std::size_t bytes, Time now);
  void OnOwnRun(const synod::Run& run, Time now);
  void SendProposals(Time now);
  void CountWindow();
  void Replay(Time now);
  void OnPage(InstanceId from, const Result<std::vector<Value>>& values);
  bool Repair(const Applier::Progress& progress, Time now);
  bool HasDiverged(const Applier::Progress& progress) const;
  bool TendLog(const Applier::Progress& progress, Time now);
  bool Supervise(const Applier::Progress& progress, Time now);
  void ServeChanges(const Applier::Progress& progress, Time now, bool tick);
  bool AnswerChanges(Time now, bool tick);
  Status FindRefusal() const;
  void AbandonCalls(const Applier::Progress& progress);
  bool Dissolve(Time now, bool tick);
  bool IdleWhileStopped(Time now, bool tick);
  void TakeNotices();
  void Stop(const Status& why);
  void CeaseWork(const Status& why);
  void FlushWhileStopped();
  void PublishFollowers();
  void PublishLag();
  void PublishDamage();
  void PublishComparison();
  void PublishMaster(const Applier::Progress& progress);
  void PublishLog(const Applier::Progress& progress);
  void Store(Output& output);
  void Flush();

  const GroupId id_;
  GroupContext& context_;
  Committer committer_;
  ReadQueue reads_;
  ReplayPoints replay_points_;
  LastError last_error_;
  Applier applier_;
  ExecutionGuard guard_;
  IOLoop io_loop_;
  GroupClock clock_;
  BatchFormat format_;
  Instance instance_;
  const Messenger messenger_;
  ReadBarrier barrier_;
  MasterCalls master_calls_;
  MembershipGossip gossip_;
  ChangeServer change_server_;
  MemberCalls member_calls_;
  Checkpointer checkpointer_;
  ExecutionSupervisor supervisor_;
  ReplicaComparer comparer_;
  CatchUpServer server_;
  ValueRepairer repairer_;
  Rebuilder rebuilder_;
  CheckpointReceiver receiver_;
  LogReader log_reader_;

  ConcurrencyLimiter::Permit election_;
  ConcurrencyLimiter::Permit fetch_;
  ConcurrencyLimiter::Permit replay_;
  bool reading_page_ = false;
  Time replay_again_at_{};
  InstanceId restored_ = 0;
  std::uint64_t synced_ = 0;
  std::optional<Ballot> master_;
  std::optional<std::pair<InstanceId, Ballot>> past_term_;  // A chosen term record before the mark.
  std::vector<NodeId> waiting_origins_;  // Whose proposals this turn has found chosen.
  std::size_t window_bytes_ = 0;         // As counted against the budget.
  std::size_t idle_bytes_ = 0;           // Chosen since the applier was last started.
  Time execute_by_ = kNever;             // For those.
  InstanceId timed_ = 0;  // One instance at a time is timed on its way to a majority.
  Time timed_since_{};
  bool execute_now_ = false;
  bool answers_ = false;  // This turn has found values chosen that were proposed here.
  bool calm_ = false;     // The last full turn left nothing under way but proposals.
  bool own_first_ = false;
  bool stopped_ = false;  // It does not even vote. One that only cannot execute is halted.
  bool needs_former_ = false;
  bool recovering_ = false;
  bool damaged_ = false;
  bool new_directory_ = false;
  bool dissolved_ = false;

  std::atomic<bool> refusing_ = false;
  std::atomic<bool> leaving_ = false;
  std::atomic<bool> listed_ = false;
  std::atomic<bool> behind_ = false;
  std::atomic<InstanceId> chosen_;  // Stored before any other node can learn of it.
  std::atomic<InstanceId> durable_;
  mutable std::mutex mutex_;
  Published published_;  // Written by the loop, with the mutex.
};

}  // namespace synod
