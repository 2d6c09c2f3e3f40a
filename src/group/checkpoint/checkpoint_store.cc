#include "group/checkpoint/checkpoint_store.h"

#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "base/trim.h"
#include "group/checkpoint/remove_later.h"

namespace synod {

CheckpointStore::CheckpointStore(GroupId group, const GroupSettings& settings,
                                 const Services& services, GroupLog& log, RepairCounter& repairs,
                                 DiskUsage& disk, ReplayPoints& replay_points,
                                 const StoredCheckpoint& stored)
    : group_(group),
      settings_(settings),
      services_(services),
      log_(log),
      repairs_(repairs),
      disk_(disk),
      replay_points_(replay_points),
      record_(stored.record),
      recorded_{.instance = stored.trimmed},
      trimmed_(stored.trimmed) {
  if (stored.checkpoint) {
    SetRecorded(*stored.checkpoint);
    SetCurrent(stored.checkpoint);
  }
  damage_ = stored.lost;
  if (!damage_.ok()) lost_name_ = record_.name;
}

std::shared_ptr<const Checkpoint> CheckpointStore::SelfContained() const {
  // While a checkpoint is being adopted, the log that follows the current one is trimmed already.
  const bool usable = current_ && current_->complete() && damage_.ok() && instance() >= trimmed_;
  return usable ? current_ : nullptr;
}

void CheckpointStore::OnDamaged(const Checkpoint& checkpoint, const Status& why) {
  if (&checkpoint == current_.get()) damage_ = why;
}

void CheckpointStore::Commit(const std::shared_ptr<const Checkpoint>& checkpoint, Task on_durable) {
  SYNOD_CHECK(checkpoint->instance() >= recorded_.instance);
  AppendRecord(checkpoint, std::move(on_durable));
}

void CheckpointStore::Adopt(const std::shared_ptr<const Checkpoint>& checkpoint, Task on_durable) {
  adopting_ = true;
  ++record_.received;
  AppendRecord(checkpoint, [this, on_durable = std::move(on_durable)]() mutable {
    adopting_ = false;
    on_durable();
  });
  // In the same append: the log before the checkpoint has a gap, and the chosen mark must outlast
  // damage to the checkpoint.
  log_.SaveBase(group_, checkpoint->apply_state().mark);
  if (!knows_trim_point()) replay_points_.StartAt(checkpoint->apply_state());
  TrimTo(checkpoint->apply_state());
}

void CheckpointStore::AppendRecord(const std::shared_ptr<const Checkpoint>& checkpoint,
                                   Task on_durable) {
  SYNOD_CHECK(erasure_ == Erasure::kNotBegun);
  record_.name = checkpoint->name();
  record_.digest = checkpoint->encoded().digest();
  SetRecorded(*checkpoint);
  log_.SaveCheckpoint(
      group_, record_, [this, checkpoint, on_durable = std::move(on_durable)]() mutable {
        services_.reporter.Debug("group ", group_, ": checkpoint at instance ",
                                 checkpoint->instance(), ", ", checkpoint->bytes(), " bytes");
        SetCurrent(checkpoint);
        on_durable();
      });
}

void CheckpointStore::SetRecorded(const Checkpoint& checkpoint) {
  recorded_ = {checkpoint.instance(), checkpoint.reach(), checkpoint.manifest().skipped};
}

void CheckpointStore::SetCurrent(const std::shared_ptr<const Checkpoint>& checkpoint) {
  SYNOD_CHECK(checkpoint != current_);  // Retiring it would remove the files that count.
  if (current_) Retire(current_);
  current_ = checkpoint;
  if (!damage_.ok()) {
    // Rare: a damaged checkpoint has been replaced.
    repairs_.AddCheckpoint(Text("group ", group_, ": a new checkpoint has been stored, since ",
                                std::exchange(damage_, {}).message()));
  }
  if (!lost_name_.empty()) RemoveNamed(std::exchange(lost_name_, {}));
  if (!checkpoint->copies_disk()) SetExpectedBytes(checkpoint->bytes());
}

void CheckpointStore::SetExpectedBytes(std::uint64_t bytes) {
  if (expected_bytes_ != 0) {
    const auto listed = disk_.checkpoint_sizes.find(expected_bytes_);
    SYNOD_CHECK(listed != disk_.checkpoint_sizes.end());
    disk_.checkpoint_sizes.erase(listed);
  }
  expected_bytes_ = bytes;
  if (bytes != 0) disk_.checkpoint_sizes.insert(bytes);
}

// Only the loop hands checkpoints out, so one that nobody else holds stays that way.
void CheckpointStore::RemoveRetired() {
  std::erase_if(retired_, [this](const std::shared_ptr<const Checkpoint>& checkpoint) {
    if (checkpoint.use_count() > 1) return false;
    RemoveLater(services_, settings_, checkpoint->directory());
    return true;
  });
}

void CheckpointStore::RemoveNamed(const std::string& name) const {
  RemoveLater(services_, settings_, Text(settings_.checkpoint_directory, "/", name));
}

void CheckpointStore::TrimTo(const ApplyState& replay_point) {
  if (replay_point.mark.instance <= trimmed_) return;
  trimmed_ = replay_point.mark.instance;
  replay_points_.StartAt(replay_point);
  log_.SaveTrim(group_, trimmed_);
}

void CheckpointStore::Erase() {
  if (erasure_ != Erasure::kNotBegun) return;
  erasure_ = Erasure::kAppended;
  trimmed_ = kFinalTrim;  // So a read that is under way does not take its values for lost.
  log_.SaveTrim(group_, trimmed_);
  log_.SaveCheckpoint(group_, {}, [this] {
    SYNOD_CHECK(erasure_ == Erasure::kAppended);
    // Retired rather than removed: a restore that lost its files would take that for damage.
    if (current_) Retire(std::exchange(current_, nullptr));
    RemoveNamed(incoming_name());
    if (!lost_name_.empty()) RemoveNamed(lost_name_);
    SetExpectedBytes(0);
    erasure_ = Erasure::kSynced;
  });
}

}  // namespace synod
