#pragma once

#include <memory>

#include "group/checkpoint/checkpoint_store.h"
#include "group/checkpoint/checkpoint_taker.h"
#include "group/checkpoint/checkpointed_state.h"
#include "group/env/cluster_identity.h"
#include "group/env/services.h"

namespace synod {

// Moves a group of a forced new cluster past every instance that the old cluster can have reached.
// Loop only.
//
// The old cluster may have gone further than the log on which the new one was forced. If its
// positions were used again:
//  1. An on-disk state machine that has one of them, here or on a node that joins, would skip a
//     command.
//  2. A term that was handed out as a fencing token would outrank those of the new masters.
// So a checkpoint of the state as it stands replaces the log. Its instance is the wall clock in
// microseconds, since a group chooses far fewer instances than one in a microsecond.
class InstanceJumper {
 public:
  // Must move the chosen mark to `to`. A group without snapshots cannot replace its log, so with
  // `terms_only` the mark stays, and the terms must be raised to that instance instead.
  using OnJump = Function<void(const Mark& to, bool terms_only)>;

  InstanceJumper(GroupId group, const Services& services, const ClusterIdentity& cluster,
                 CheckpointedState& state, CheckpointStore& store, CheckpointTaker& taker)
      : group_(group),
        services_(services),
        cluster_(cluster),
        state_(state),
        store_(store),
        taker_(taker) {}

  // For a group that was forced on the log through `from`, and has chosen nothing since. The values
  // after `certain` were only votes. The group must choose nothing while the jump is pending.
  void Require(InstanceId from, InstanceId certain, OnJump on_jump);
  bool pending() const { return jump_ != nullptr; }

  // Whether a jump is pending, and the state machines have executed the whole of the old log.
  bool CanJump(const Applier::Progress& progress) const {
    return jump_ && progress.executed == EndOf(jump_->from);
  }

  // One attempt. It needs CanJump, and all that CheckpointTaker::Take needs. If the group can never
  // jump, its state machines are stopped.
  void JumpInstance(const Applier::Progress& progress);

 private:
  struct Jump {
    InstanceId from;
    InstanceId certain;
    OnJump on_jump;
  };

  InstanceId ChooseTarget(const Applier::Progress& progress) const;
  void OnWritten(InstanceId to, const CheckpointTaker::Written& written);
  void Finish(const Mark& to, bool terms_only);

  const GroupId group_;
  const Services& services_;
  const ClusterIdentity& cluster_;
  CheckpointedState& state_;
  CheckpointStore& store_;
  CheckpointTaker& taker_;
  std::unique_ptr<Jump> jump_;  // Null unless one is pending.
};

}  // namespace synod
