#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "group/checkpoint/checkpoint_store.h"
#include "group/checkpoint/checkpointed_state.h"
#include "group/env/scheduler.h"
#include "group/env/services.h"
#include "group/env/settings.h"
#include "group/format/checkpoint_stream.h"
#include "group/format/checkpoint_writer.h"

namespace synod {

enum class FreezeMode : std::uint8_t {
  kLocal,     // On-disk state machines only promise that their own files are durable.
  kComplete,  // Their data is copied, so that another replica can start from the checkpoint.
  kReloaded,  // Complete, while halted: new state machines are loaded from the current checkpoint.
};

// Turns a group's state into a checkpoint, in a directory or as a stream. A worker freezes the
// state, a snapshot thread writes it, and the result comes back to the loop. Loop only.
class StateWriter {
 public:
  using Written = Result<std::shared_ptr<const Checkpoint>>;
  using Amend = Function<void(std::vector<ApplyState>&)>;

  struct Order {
    std::string parent;
    std::string name;
    FreezeMode mode = FreezeMode::kLocal;
    std::uint64_t room = 0;  // Nothing is written unless this many bytes are free.
    Amend amend{};           // Changes the apply states that the manifest will list.

    // It copies on-disk state machines for a peer, and fails with OverBudget rather than take the
    // room that the log needs.
    bool is_copy = false;
  };

  StateWriter(GroupId group, const GroupSettings& settings, const Services& services,
              Scheduler& scheduler, CheckpointedState& state, const CheckpointStore& store)
      : group_(group),
        settings_(settings),
        services_(services),
        scheduler_(scheduler),
        state_(state),
        store_(store) {}

  // Needs available(). `done` runs in a later turn, when the writer is available again.
  void Write(Order order, Function<void(const Written&)> done);

  // Needs available() and no other stream. A stream goes at its peer's pace, so the writer is
  // available again as soon as the state is frozen.
  void Stream(std::shared_ptr<CheckpointStream> stream, FreezeMode mode);

  bool available() const { return !writing_ && stream_ != StreamStage::kFreezing; }
  bool streaming() const { return stream_ != StreamStage::kNone; }

 private:
  // Each is followed by the next, and the last by the first.
  enum class StreamStage : std::uint8_t { kNone, kFreezing, kSending };

  void Freeze(FreezeMode mode, Applier::Captured done);
  Written WriteFiles(Order& order, Capture capture) const;  // On a snapshot thread.
  void PostStreamStage(StreamStage from, StreamStage to);   // From any thread.

  const GroupId group_;
  const GroupSettings& settings_;
  const Services& services_;
  Scheduler& scheduler_;
  CheckpointedState& state_;
  const CheckpointStore& store_;
  bool writing_ = false;
  StreamStage stream_ = StreamStage::kNone;
};

}  // namespace synod
