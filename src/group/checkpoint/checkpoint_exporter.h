#pragma once

#include <string>

#include "group/calls/call_queue.h"
#include "group/checkpoint/checkpoint_store.h"
#include "group/checkpoint/checkpointed_state.h"
#include "group/checkpoint/export.h"
#include "group/checkpoint/state_writer.h"

namespace synod {

// Gives a backup the state of one group. Where it can, it writes a checkpoint straight into the
// backup, and leaves the replica's own checkpoint as it is. Loop only, except for the calls.
class CheckpointExporter {
 public:
  using Calls = CallQueue<ExportPlace, Export>;

  CheckpointExporter(GroupId group, const CallQueueEnv& queue_env, const CheckpointedState& state,
                     const CheckpointStore& store, StateWriter& writer)
      : group_(group), state_(state), store_(store), writer_(writer), calls_(group, queue_env) {}

  Calls& calls() { return calls_; }

  // While the state machines are halted, a backup may read the log as far as `chosen`. No later
  // export is begun before they have executed that much.
  void OnHalted(InstanceId chosen) { floor_ = chosen; }
  bool CanStart(const Applier::Progress& progress) const {
    return progress.whole_instances() >= floor_;
  }

  // Answers `call` with a new checkpoint. The writer must be available.
  void Start(const Calls::Waiting& call) { Write(call, FreezeMode::kComplete, /*through=*/0); }

  // Takes the place of Start after OnHalted. `why` is the cause of the halt, and `suspect` says
  // that the checkpoint may be wrong too. The call is left waiting if it needs a reload, and the
  // state machines cannot be reloaded yet.
  void StartHalted(const Calls::Waiting& call, const Status& why, bool suspect, bool can_reload);

 private:
  void Write(const Calls::Waiting& call, FreezeMode mode, InstanceId through);
  Export ExportOf(const StateWriter::Written& written) const;

  const GroupId group_;
  const CheckpointedState& state_;
  const CheckpointStore& store_;
  StateWriter& writer_;
  Calls calls_;
  InstanceId floor_ = 0;  // The chosen mark when the state machines were last seen halted.
};

}  // namespace synod
