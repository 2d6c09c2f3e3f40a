#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>

#include "base/backoff.h"
#include "group/calls/call_queue.h"
#include "group/checkpoint/checkpoint_store.h"
#include "group/checkpoint/checkpointed_state.h"
#include "group/checkpoint/peer_needs.h"
#include "group/checkpoint/state_writer.h"
#include "group/env/last_error.h"
#include "group/env/services.h"
#include "group/env/settings.h"

namespace synod {

// Takes a replica's own checkpoints: it knows when one is due, has it written and recorded, backs
// off after a failure, and answers PNode::TakeCheckpoint. Loop only, except for the calls.
class CheckpointTaker {
 public:
  using Calls = CallQueue<InstanceId, Position>;  // A call names the instance to be covered.
  using Written = StateWriter::Written;

  CheckpointTaker(GroupId group, const GroupSettings& settings, const Services& services,
                  const CallQueueEnv& queue_env, const CheckpointedState& state,
                  CheckpointStore& store, StateWriter& writer, LastError& last_error);

  Calls& calls() { return calls_; }
  void AnswerCalls();

  // The log through `instance` is damaged, so a checkpoint is due until one covers that instance.
  void RequireThrough(InstanceId instance) { required_ = std::max(required_, instance); }

  // For any reason but pressure on the disk, which the LogTrimmer judges.
  bool IsDue(const Applier::Progress& progress, const PeerNeeds& needs) const;
  bool backing_off(Time now) const { return now < retry_at_; }

  // Writes a checkpoint and commits it. The writer must be available, and no commit under way.
  void Take(FreezeMode mode);
  bool committing() const { return committing_; }

  // Writes a checkpoint that `done` must have adopted. A failure counts as with Take, and goes to
  // `done` too. A checkpoint that is finished after Stop is removed instead.
  void TakeAmended(StateWriter::Amend amend, Function<void(const Written&)> done);

  // Why the last attempt failed, or OK.
  const Status& failure() const { return failure_; }
  bool unsupported() const { return failure_.code() == StatusCode::kUnsupported; }

  // Clears a failure whose wait is over, unless it is for want of snapshots.
  void ExpireFailure(Time now);

  // The current checkpoint if it is of use to a peer, and otherwise null. `at_least` is zero, or
  // the instance to be covered for a peer that rebuilds its state.
  std::shared_ptr<const Checkpoint> Offerable(InstanceId at_least) const;

  // The disk has no room for a copy of the on-disk state machines, so peers need a stream. This
  // lasts until no peer is catching up.
  bool copy_too_large() const { return copy_too_large_; }
  void OnNoPeerBehind() { copy_too_large_ = false; }

  // Ends the calls. No checkpoint is recorded after this.
  void Stop(const Status& why);

 private:
  struct Attempt {
    Time began;
    std::uint64_t adoptions;  // As in the store, when it began.
    bool is_copy;             // As in its Order.
  };

  bool HasGrownEnough(const Applier::Progress& progress) const;
  std::string NextName();
  void OnWritten(const Attempt& attempt, const Written& written);
  void OnFailed(const Status& why);

  const GroupId group_;
  const GroupSettings& settings_;
  const Services& services_;
  const CheckpointedState& state_;
  CheckpointStore& store_;
  StateWriter& writer_;
  LastError& last_error_;
  Calls calls_;

  InstanceId required_ = 0;
  std::uint64_t attempts_ = 0;  // Since the start.
  Status failure_;
  Backoff backoff_;
  Time retry_at_{};

  // These four are independent of each other.
  bool failure_is_news_ = false;  // The calls have yet to be told.
  bool committing_ = false;
  bool copy_too_large_ = false;
  bool stopped_ = false;
};

}  // namespace synod
