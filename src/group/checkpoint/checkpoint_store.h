#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "group/apply/replay_points.h"
#include "group/checkpoint/stored_checkpoint.h"
#include "group/env/disk_usage.h"
#include "group/env/group_log.h"
#include "group/env/repair_counter.h"
#include "group/env/services.h"
#include "group/env/settings.h"
#include "group/format/checkpoint.h"

namespace synod {

// Which checkpoint of a group counts, and how far the log is trimmed behind it. Loop only.
//
// A checkpoint whose files are durable goes through three stages:
//   recorded  Its record has been appended to the log, so a restart may find it.
//   current   The record is synced, so every restart will find it.
//   retired   A later checkpoint is current. The files go once nobody holds it.
class CheckpointStore {
 public:
  CheckpointStore(GroupId group, const GroupSettings& settings, const Services& services,
                  GroupLog& log, RepairCounter& repairs, DiskUsage& disk,
                  ReplayPoints& replay_points, const StoredCheckpoint& stored);

  const std::shared_ptr<const Checkpoint>& current() const { return current_; }  // May be null.
  InstanceId instance() const { return current_ ? current_->instance() : 0; }

  // The instance of the recorded checkpoint. No earlier checkpoint may replace that one.
  InstanceId recorded() const { return recorded_.instance; }

  // Whether the recorded checkpoint's state may include the effect of `command`.
  bool Holds(Position command) const {
    return recorded_.reach >= command && std::ranges::count(recorded_.skipped, command) == 0;
  }

  // The current checkpoint if another replica could start from it, and otherwise null.
  std::shared_ptr<const Checkpoint> SelfContained() const;

  // Whether the current checkpoint is sound, and lacks only the data of on-disk state machines.
  bool CanBeCompleted() const { return current_ && !current_->complete() && damage_.ok(); }

  // The size of the last checkpoint without a copy of on-disk state machines.
  std::uint64_t expected_bytes() const { return expected_bytes_; }

  // Why the current checkpoint cannot be used, until another replaces it.
  const Status& damage() const { return damage_; }
  void OnDamaged(const Checkpoint& checkpoint, const Status& why);

  // Records a checkpoint of this replica's own log. `on_durable` runs once it is current.
  void Commit(const std::shared_ptr<const Checkpoint>& checkpoint, Task on_durable);

  // Likewise for a checkpoint that the log does not lead up to, such as a peer's. The log before
  // the checkpoint is trimmed.
  void Adopt(const std::shared_ptr<const Checkpoint>& checkpoint, Task on_durable);
  bool adopting() const { return adopting_; }
  std::uint64_t adoptions() const { return record_.received; }

  // Of the directory in which the next checkpoint from a peer is gathered.
  std::string incoming_name() const { return IncomingName(group_, record_); }

  // For a checkpoint that was written and will never be recorded.
  void Retire(std::shared_ptr<const Checkpoint> checkpoint) {
    retired_.push_back(std::move(checkpoint));
  }
  void RemoveRetired();
  bool has_retired() const { return !retired_.empty(); }

  InstanceId trimmed() const { return trimmed_; }
  void TrimTo(const ApplyState& replay_point);  // Never moves the trim point back.

  // Whether the apply state at the trim point is known. It is lost with the checkpoint.
  bool knows_trim_point() const { return current_ != nullptr || trimmed_ == 0; }

  // Drops the group's whole log, and once that is durable retires its checkpoints. Later calls do
  // nothing.
  void Erase();
  bool erasure_synced() const { return erasure_ == Erasure::kSynced; }

 private:
  enum class Erasure : std::uint8_t { kNotBegun, kAppended, kSynced };  // Only in this order.

  struct Recorded {
    InstanceId instance = 0;          // The trim point, if the checkpoint is lost.
    Position reach{};                 // As in Checkpoint.
    std::vector<Position> skipped{};  // As in the manifest.
  };

  void AppendRecord(const std::shared_ptr<const Checkpoint>& checkpoint, Task on_durable);
  void SetRecorded(const Checkpoint& checkpoint);
  void SetCurrent(const std::shared_ptr<const Checkpoint>& checkpoint);
  void SetExpectedBytes(std::uint64_t bytes);
  void RemoveNamed(const std::string& name) const;

  const GroupId group_;
  const GroupSettings& settings_;
  const Services& services_;
  GroupLog& log_;
  RepairCounter& repairs_;
  DiskUsage& disk_;
  ReplayPoints& replay_points_;

  CheckpointRecord record_;  // The last one appended to the log.
  Recorded recorded_;
  std::shared_ptr<const Checkpoint> current_;
  std::vector<std::shared_ptr<const Checkpoint>> retired_;
  InstanceId trimmed_;
  std::uint64_t expected_bytes_ = 0;  // Listed in DiskUsage::checkpoint_sizes, unless zero.
  Status damage_;
  std::string lost_name_;  // Of a checkpoint that could not be loaded, until it is replaced.
  bool adopting_ = false;
  Erasure erasure_ = Erasure::kNotBegun;
};

}  // namespace synod
