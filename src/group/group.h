#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "group/apply/applier.h"
#include "group/apply/execution_guard.h"
#include "group/apply/replay_points.h"
#include "group/batch_format.h"
#include "group/calls/committer.h"
#include "group/calls/master_calls.h"
#include "group/calls/read_barrier.h"
#include "group/calls/read_queue.h"
#include "group/chosen_dispatcher.h"
#include "group/env/group_clock.h"
#include "group/fork_detector.h"
#include "group/group_api.h"
#include "group/group_env.h"
#include "group/group_inbox.h"
#include "group/io_loop.h"
#include "group/lazy_maintenance.h"
#include "group/membership_manager.h"
#include "group/note_router.h"
#include "group/output_flusher.h"
#include "group/protocol_permits.h"
#include "group/status_board.h"
#include "group/status_publisher.h"
#include "group/turn.h"
#include "group/wake_up_timer.h"
#include "instance/instance.h"

namespace synod {

// One replica of one group. It owns the parts that join callers, the protocol and the state
// machines, and gives them their turn in the right order. Loop only: other threads use api().
//
// A value goes from the Committer through the IOLoop to the Instance, and once it is chosen through
// the ChosenDispatcher to the Applier.
class Group {
 public:
  // `membership` to `state` are what the log holds of the group.
  Group(GroupId id, const GroupEnv& env, Membership membership, const Recovered& recovered,
        const StoredCheckpoint& stored, Vetting vetting, StateRecord state, StateMachines machines);

  GroupId id() const { return id_; }
  GroupApi& api() { return api_; }
  const Membership& membership() const { return instance_.membership(); }
  // Null if there is none.
  std::shared_ptr<const Checkpoint> checkpoint() const { return maintenance_.checkpoint(); }

  // For the nodes outside the group.
  const std::optional<Ballot>& master() const { return io_loop_.master(); }
  bool leads() const { return instance_.proposer() != nullptr; }
  bool serves() const { return !status_.refusing(); }
  bool settled() const { return members_.gossip().settled(); }
  const Applier& applier() const { return applier_; }

  // Before the first Run. The state machines could not be made, so the replica only votes.
  // `files` is what becomes of any files that they have, if the group leaves.
  void OnFailure(const Status& why, MachineFiles files);

  // Before the first Run: makes the stored members known. Each Run does that for later ones.
  void PublishMembers();

  // What a round brings. These take effect in the next Run.
  void OnMessage(GroupInbox::Incoming&& incoming) { inbox_.Push(std::move(incoming)); }
  void OnTask(Task task) { inbox_.Push(std::move(task)); }
  void OnSynced(std::uint64_t sync, InstanceId stored);  // As given to GroupLog::SaveOutput.
  void OnRelease(const Ballot& ballot, const Successor& successor);
  void OnFounded(const Membership& founders);
  void OnNewDirectory();  // The node has given up its votes, and has a new id.
  void OnDamaged(InstanceId instance, const Status& why);
  void OnDamaged(const Checkpoint& checkpoint, const Status& why);
  void OnPressure(InstanceId through);  // The node needs the room that this much of the log takes.

  // While this node is no member: it drops the replica once the members can do without it, whatever
  // LiveSettings::drops_left_groups says.
  void OnDropRequest() { drop_requested_ = true; }

  // A hint that the group's turn is near.
  void WarmUp() const;

  // One turn. Only a tick uses `random`.
  TickNeed Run(Time now, Turn turn, std::uint64_t random);

  // To follow Run, as in ChosenDispatcher.
  void StartExecuting(std::vector<Task>& slices) { dispatcher_.StartExecuting(slices); }

  // After a turn: whether the replica is erased, since this node has left the group, or since the
  // group has been destroyed and its last members know. It then holds nothing of the node's, and
  // its last membership can answer for it.
  bool finished() const { return state_ == State::kErased && (departing_ || members_.done()); }

  // What a finished group that this node has left needs if it returns.
  Vetting vetting() const { return guard_.vetting(); }
  StateRecord state_record() { return maintenance_->supervisor().record(); }

  // Once the loop has halted: stops claiming to be master.
  void Abdicate() { status_.Abdicate(); }

 private:
  // A replica whose state machines have halted is not stopped: it still votes.
  //
  // | From     | To       | When                                                             |
  // | kBusy    | kSteady  | A full turn leaves nothing under way but proposals.              |
  // | kSteady  | kBusy    | A full turn begins, or a fast one meets something that needs it. |
  // | kBusy    | kStopped | The log is in doubt, or the group has been destroyed or left.    |
  // | kStopped | kErased  | Such a group's log, checkpoints and state machines are gone.     |
  enum class State : std::uint8_t { kSteady, kBusy, kStopped, kErased };

  bool stopped() const { return state_ >= State::kStopped; }
  void Enter(State next);

  void TakeInput(Time now);
  void Handle(NodeId from, const GroupMessage& message, Time now);
  void HandleProtocol(NodeId from, const Message& message, Time now);
  void TrackMaster(Time now);
  void ReportExecution();

  bool MayRunFast() const;
  void MoveValues(Time now);
  void Flush();

  // Those that return a bool say whether the group needs ticks.
  bool RunInFull(Time now, bool tick, std::uint64_t random);
  bool Serve(const Applier::Progress& progress, Time now, bool tick, std::uint64_t random);
  void Tick(const Applier::Progress& progress, Time now, std::uint64_t random);
  bool DirectCalls(const Applier::Progress& progress);
  void WakeWatchers();

  void Stop(const Status& why);
  void CeaseWork(const Status& why);
  bool IdleWhileStopped(Time now, bool tick);
  bool Erase(Time now, bool tick);
  bool MayDepart() const;
  void BeginDeparture();
  bool Depart(Time now, bool tick);

  const GroupId id_;
  State state_ = State::kBusy;
  bool drop_requested_ = false;
  bool departing_ = false;                    // The replica is being dropped, and takes no message.
  MachineFiles files_ = MachineFiles::kNone;  // As given to OnFailure.
  const GroupEnv& env_;
  StatusBoard board_;
  GroupInbox inbox_;

  // The path of a value.
  const std::shared_ptr<Committer> committer_;
  ReadQueue reads_;
  ReplayPoints replay_points_;
  Applier applier_;
  ExecutionGuard guard_;
  GroupClock clock_;
  BatchFormat format_;
  Instance instance_;
  const Messenger messenger_;
  IOLoop io_loop_;
  OutputFlusher flusher_;
  StatusPublisher status_;

  // What only full turns advance.
  ForkDetector fork_detector_;
  ProtocolPermits permits_;
  ReadBarrier barrier_;
  MasterCalls master_calls_;
  NoteRouter notes_;
  WakeUpTimer wake_ups_;
  MembershipManager members_;
  LazyMaintenance maintenance_;

  // These refer to parts of both kinds.
  ChosenDispatcher dispatcher_;
  GroupApi api_;
};

}  // namespace synod
