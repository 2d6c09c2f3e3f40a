#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "group/apply/applier.h"
#include "group/apply/replay_points.h"
#include "group/calls/call_queue.h"
#include "group/env/host.h"
#include "group/format/checkpoint.h"
#include "synod/node_status.h"

namespace synod {

// What a start finds of a group's checkpoint and trimming.
struct StoredCheckpoint {
  CheckpointRecord record;
  std::shared_ptr<const Checkpoint> checkpoint;  // Null if there is none.
  InstanceId trimmed = 0;
  bool has_incoming = false;  // Part of one from a peer is on the disk.
  Status lost{};              // Why the one that the record names cannot be loaded.

  // The replay points of the log that is left. Without the checkpoint, only the trim point's
  // instance is known.
  std::vector<ApplyState> ReplayPoints() const;
};

// What replicas that are catching up need of this one.
struct PeerNeeds {
  NodeId peer;                  // The one furthest behind, if any.
  InstanceId keep_after = 0;    // It needs the log after this instance.
  bool checkpoint = false;      // Some peer waits for a complete checkpoint.
  InstanceId at_least = 0;      // Which covers this instance.
  bool transferring = false;    // Some peer has been offered one.
  std::uint64_t allowance = 0;  // The log that may be kept for `peer` beyond max_pinned_bytes.
  std::shared_ptr<CheckpointStream> stream{};  // One that is to begin.
};

// A group's state for a backup: `checkpoint`, if there is one, and then the log up to `through`.
struct Export {
  std::shared_ptr<const Checkpoint> checkpoint;
  bool in_place = false;  // It was written into the backup. If not, it is this replica's own.
  InstanceId through = 0;
  Status failure{};  // It was begun, and may have left files.
};

// Of its checkpoint in a backup. A node that is restored from that gives this name to no other.
std::string ExportName(GroupId group);

// Decides when a group takes a checkpoint, makes it count, and trims the log behind it.
// Loop only, except for the calls.
class Checkpointer {
 public:
  using Calls = CallQueue<InstanceId, Position>;   // A call names the instance to be covered.
  using Exports = CallQueue<std::string, Export>;  // A call names the directory to write in.

  Checkpointer(GroupId group, GroupContext& context, const StoredCheckpoint& stored,
               Applier& applier, ReplayPoints& replay_points, LastError& last_error);

  Calls& calls() { return calls_; }
  Exports& exports() { return exports_; }
  InstanceId trimmed() const { return trimmed_; }
  InstanceId instance() const { return current_ ? current_->instance() : 0; }
  std::string incoming_name() const { return IncomingName(group_, record_); }
  const Status& failure() const { return failure_; }
  LogPin pin() const { return pin_; }
  std::string DescribePin() const;

  // Null unless the latest is complete and still of use to a peer.
  std::shared_ptr<const Checkpoint> Offerable(InstanceId at_least = 0) const;

  // The disk has no room for a copy of the on-disk state machines, so peers need a stream.
  bool copy_too_large() const { return copy_too_large_; }

  const std::shared_ptr<const Checkpoint>& current() const { return current_; }  // May be null.
  InstanceId recorded() const { return recorded_; }  // No earlier one may replace it.

  // Whether the recorded one has come about by executing `command`, if that has been skipped.
  bool Holds(Position command) const {
    return recorded_reach_ >= command && std::ranges::count(recorded_skips_, command) == 0;
  }

  bool knows_trim_point() const { return current_ != nullptr || trimmed_ == 0; }

  // A damaged checkpoint is replaced as soon as the state machines can give a new one.
  void OnDamaged(const Checkpoint& checkpoint, const Status& why);
  const Status& damage() const { return damage_; }

  // The log through `instance`, which has been executed, is damaged and should go.
  void Discard(InstanceId instance) {
    discard_through_ = std::max(discard_through_, instance);
    OnPressure(instance);
  }

  // The node needs the space that this group's log takes through `instance`.
  void OnPressure(InstanceId instance) { pressure_ = std::max(pressure_, instance); }

  // Makes a checkpoint from a peer count in place of the log before it, then calls `on_durable`.
  void Adopt(const std::shared_ptr<const Checkpoint>& checkpoint, Task on_durable);
  bool adopting() const { return adopting_; }

  // For a group that was refounded on the log through `from`, and has chosen nothing since. It must
  // choose nothing until `on_leap` has moved its mark. The values after `certain` were only votes.
  // Without snapshots the mark stays, and `on_leap` must raise the terms to its instance instead.
  using OnLeap = Function<void(const Mark& to, bool terms_only)>;
  void RequireLeap(InstanceId from, InstanceId certain, OnLeap on_leap) {
    leap_from_ = from;
    certain_through_ = certain;
    on_leap_ = std::move(on_leap);
  }
  bool leaping() const { return static_cast<bool>(on_leap_); }

  // True if it needs ticks.
  bool Advance(const Applier::Progress& progress, const PeerNeeds& needs, Time now);

  // Takes the place of Advance while the state machines are halted.
  struct Halt {
    Status why;
    bool suspect;  // As in ExecutionSupervisor.
    bool hashing;  // A digest is under way.
    InstanceId chosen;
  };
  bool AdvanceHalted(const Halt& halt, const PeerNeeds& needs, Time now);

  // Whether it could then make its present checkpoint complete.
  bool CanCopyWhileHalted() const { return current_ && !current_->complete() && damage_.ok(); }

  // Whether the state machines are being frozen or written out, or are about to be restored.
  bool busy() const { return taking_ || streaming_ || adopting_; }

  // Whether the node needs space that only a later checkpoint would free.
  bool under_pressure() const { return pressure_ > instance(); }

  void AnswerCalls();  // After the status has been published.
  void Stop(const Status& why);

  // After Stop. Drops the group's whole log, and once that is durable its checkpoints. To be
  // repeated until erased().
  void Erase();
  bool erased() const { return erased_ && !taking_ && !streaming_ && retired_.empty(); }
  bool erasure_synced() const { return erased_; }

 private:
  using Written = Result<std::shared_ptr<const Checkpoint>>;
  struct Order {
    std::string parent;
    std::string name;
    bool complete = false;
    std::uint64_t room = 0;                            // It is not tried unless this much is free.
    Function<void(std::vector<ApplyState>&)> amend{};  // Changes what the manifest will say.
    bool is_copy = false;  // Of on-disk state machines, for a peer. It must leave the log room.
    bool reload = false;   // The state machines are halted: see Applier::FreezeReloaded.
  };

  void CountPin(const Applier::Progress& progress, const PeerNeeds& needs);
  bool WouldRelievePressure(const Applier::Progress& progress, const PeerNeeds& needs) const;
  void SetRecorded(const Checkpoint& checkpoint);
  void SetCurrent(const std::shared_ptr<const Checkpoint>& checkpoint);
  bool IsDue(const Applier::Progress& progress, const PeerNeeds& needs) const;
  void Start(bool complete, bool reload = false);
  void StartStream(std::shared_ptr<CheckpointStream> stream, bool reload = false);
  void Freeze(bool complete, bool reload, Applier::Captured done);
  std::string NextName();
  void Take(Order order, Function<void(const Written&)> done);
  void OnWritten(const Written& written);
  void StartExport(const Exports::Waiting& call, std::optional<InstanceId> halted_through = {});
  Export ExportOf(const Written& written) const;
  void Leap(const Applier::Progress& progress);
  void OnLeapWritten(const Written& written);
  void Commit(const std::shared_ptr<const Checkpoint>& checkpoint, Task on_durable);
  void Trim(const PeerNeeds& needs);
  void TrimTo(const ApplyState& apply_state);
  void RemoveRetired();

  const GroupId group_;
  GroupContext& context_;
  Applier& applier_;
  ReplayPoints& replay_points_;
  LastError& last_error_;
  Calls calls_;
  Exports exports_;
  ConcurrencyLimiter::Permit pass_;

  CheckpointRecord record_;                    // The last one appended to the log.
  InstanceId recorded_;                        // Its instance.
  Position recorded_reach_;                    // As in Checkpoint, unless it is lost.
  std::vector<Position> recorded_skips_;       // As in its manifest.
  std::shared_ptr<const Checkpoint> current_;  // The last one known to be durable.
  std::vector<std::shared_ptr<const Checkpoint>> retired_;
  InstanceId trimmed_;
  InstanceId pressure_ = 0;
  InstanceId discard_through_ = 0;
  InstanceId export_floor_ = 0;  // While halted, a backup's read may have got this far in the log.
  std::uint64_t expected_bytes_ = 0;  // Of the next one, unless a peer needs it.
  std::uint64_t pinned_bytes_ = 0;
  bool honours_pin_ = false;
  std::uint64_t attempts_ = 0;
  bool taking_ = false;
  bool adopting_ = false;
  bool streaming_ = false;
  bool copying_ = false;  // As in the last Order.
  bool copy_too_large_ = false;
  bool rejection_seen_ = false;
  std::uint64_t received_at_start_ = 0;  // CheckpointRecord::received, when the last one was begun.
  Status damage_;
  std::string lost_name_;  // The directory of one that could not be loaded.
  bool just_failed_ = false;
  bool stopped_ = false;
  bool erasing_ = false;
  bool erased_ = false;
  Status failure_;
  Duration backoff_{};
  Time retry_at_{};
  LogPin pin_ = LogPin::kCheckpoint;
  NodeId pinning_peer_;
  Time began_{};
  InstanceId leap_from_ = 0;
  InstanceId certain_through_ = 0;
  InstanceId leap_to_ = 0;
  OnLeap on_leap_;
};

// Removes a checkpoint's directory in the background, after the disk work posted so far. It
// tries until that works, or until `called_off` is set, since the name is in use again.
void RemoveLater(GroupContext& context, std::string directory,
                 std::shared_ptr<const std::atomic<bool>> called_off = nullptr);

}  // namespace synod
