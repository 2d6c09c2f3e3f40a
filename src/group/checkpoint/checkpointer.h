#pragma once

#include <memory>
#include <string>
#include <utility>

#include "group/apply/applier.h"
#include "group/apply/replay_points.h"
#include "group/calls/call_queue.h"
#include "group/checkpoint/checkpoint_exporter.h"
#include "group/checkpoint/checkpoint_store.h"
#include "group/checkpoint/checkpoint_taker.h"
#include "group/checkpoint/checkpointed_state.h"
#include "group/checkpoint/instance_jumper.h"
#include "group/checkpoint/log_trimmer.h"
#include "group/checkpoint/peer_needs.h"
#include "group/checkpoint/state_writer.h"
#include "group/checkpoint/stored_checkpoint.h"
#include "group/env/concurrency_limiter.h"

namespace synod {

// Owns the parts that look after a group's checkpoints, and decides in each turn which of them may
// act. Loop only, except for the calls.
class Checkpointer {
 public:
  using Calls = CheckpointTaker::Calls;
  using Exports = CheckpointExporter::Calls;

  // `limiter` bounds how many groups write a checkpoint at once.
  Checkpointer(GroupId group, const GroupSettings& settings, const Services& services,
               Scheduler& scheduler, GroupLog& log, const CallQueueEnv& queue_env,
               ConcurrencyLimiter& limiter, RepairCounter& repairs, DiskUsage& disk,
               const ClusterIdentity& cluster, const StoredCheckpoint& stored, Applier& applier,
               ReplayPoints& replay_points, LastError& last_error);

  // For the classes that need only one part.
  CheckpointStore& store() { return store_; }
  const LogTrimmer& trimmer() const { return trimmer_; }
  const CheckpointTaker& taker() const { return taker_; }

  Calls& calls() { return taker_.calls(); }
  Exports& exports() { return exporter_.calls(); }
  void AnswerCalls() { taker_.AnswerCalls(); }  // After the status has been published.

  // As in CheckpointStore.
  const std::shared_ptr<const Checkpoint>& current() const { return store_.current(); }
  InstanceId instance() const { return store_.instance(); }
  InstanceId recorded() const { return store_.recorded(); }
  InstanceId trimmed() const { return store_.trimmed(); }
  bool Holds(Position command) const { return store_.Holds(command); }
  bool adopting() const { return store_.adopting(); }
  const Status& damage() const { return store_.damage(); }

  // A damaged checkpoint is replaced as soon as the state machines can give a new one.
  void OnDamaged(const Checkpoint& checkpoint, const Status& why) {
    store_.OnDamaged(checkpoint, why);
  }

  // The node needs the space that this group's log takes through `instance`.
  void OnPressure(InstanceId instance) { trimmer_.OnPressure(instance); }

  // The log through `instance`, which has been executed, is damaged and should go.
  void Discard(InstanceId instance) {
    taker_.RequireThrough(instance);
    trimmer_.OnPressure(instance);
  }

  // What keeps the log from being trimmed further.
  LogPin pin() const { return trimmer_.reason(); }
  std::string DescribePin() const;

  // As InstanceJumper::Require.
  void RequireJump(InstanceId from, InstanceId certain, InstanceJumper::OnJump on_jump) {
    jumper_.Require(from, certain, std::move(on_jump));
  }
  bool jumping() const { return jumper_.pending(); }

  // True if it needs ticks.
  bool Advance(const Applier::Progress& progress, const PeerNeeds& needs, Time now);

  // Takes the place of Advance while the state machines are halted.
  struct Halt {
    Status why;
    bool suspect;  // The state and its checkpoint may be wrong.
    bool reloads;  // A reload is due or under way, and what needs the state waits for its end.
    bool hashing;  // A digest is under way, so the state machines cannot be reloaded.
    InstanceId chosen;
  };
  bool AdvanceHalted(const Halt& halt, const PeerNeeds& needs, Time now);

  // Whether the state machines are being frozen or written out, or are about to be restored.
  bool busy() const { return taking() || writer_.streaming() || store_.adopting(); }

  void Stop(const Status& why);

  // After Stop. Drops the group's whole log, and once that is durable its checkpoints. To be
  // repeated until erased().
  void Erase();
  bool erasure_synced() const { return store_.erasure_synced(); }
  bool erased() const {
    return erasure_synced() && !taking() && !writer_.streaming() && !store_.has_retired();
  }

 private:
  bool taking() const { return !writer_.available() || taker_.committing(); }
  void NoteRejection(const Applier::Progress& progress);

  ApplierAsCheckpointedState state_;
  CheckpointStore store_;
  LogTrimmer trimmer_;
  StateWriter writer_;
  CheckpointTaker taker_;
  CheckpointExporter exporter_;
  InstanceJumper jumper_;
  ConcurrencyLimiter::Permit permit_;
  bool rejection_seen_ = false;
};

}  // namespace synod
