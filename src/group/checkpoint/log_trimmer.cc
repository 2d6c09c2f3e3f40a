#include "group/checkpoint/log_trimmer.h"

#include <algorithm>
#include <vector>

#include "base/check.h"

namespace synod {

void LogTrimmer::RenewPeerPin(const Applier::Progress& progress, const PeerNeeds& needs) {
  ReleasePeerPin();
  if (needs.peer == NodeId{} || needs.keep_after < store_.trimmed() || disk_.full) return;
  const std::uint64_t start = replay_points_.LastBefore(needs.keep_after + 1).log_bytes;
  const std::uint64_t bytes = progress.log_bytes - std::min(progress.log_bytes, start);
  // A peer must not cost this node its writes. But trimming a short log would give no room back.
  if (disk_.tight && bytes > settings_.disk_floor_bytes / 4) return;
  const std::uint64_t counted = bytes - std::min(bytes, needs.allowance);
  if (disk_.pinned_bytes + counted > settings_.checkpoints.max_pinned_bytes) return;
  pin_ = {needs.peer, needs.keep_after, counted};
  disk_.pinned_bytes += counted;
}

void LogTrimmer::ReleasePeerPin() {
  SYNOD_CHECK(disk_.pinned_bytes >= pin_.bytes);
  disk_.pinned_bytes -= pin_.bytes;
  pin_ = {};
}

void LogTrimmer::Trim() {
  SYNOD_CHECK(store_.damage().ok());
  reason_ = LogPin::kCheckpoint;
  if (store_.trimmed() >= store_.instance()) return;
  if (settings_.live.trimming_paused) {
    reason_ = LogPin::kPaused;
    return;
  }
  // The log is trimmed to one of the checkpoint's replay points: the one before `end`.
  const std::vector<ApplyState>& points = store_.current()->manifest().apply_states;
  const auto instance_of = [](const ApplyState& point) { return point.mark.instance; };
  const auto is_past_retention = [&](const ApplyState& point) {
    return points.back().log_bytes - point.log_bytes >= settings_.live.retain_bytes;
  };
  auto end = std::ranges::partition_point(points, is_past_retention);
  if (pressure_ > store_.trimmed()) {
    const auto relief =
        std::ranges::lower_bound(points.begin(), points.end() - 1, pressure_, {}, instance_of);
    end = std::max(end, relief + 1);
  }
  if (end != points.end()) reason_ = LogPin::kRetention;
  if (pin_.granted()) {
    const auto needed = std::ranges::upper_bound(points, pin_.keep_after, {}, instance_of);
    if (needed < end) {
      end = needed;
      // Rare: a peer that is catching up holds back a trim.
      reason_ = LogPin::kPeer;
      pinning_peer_ = pin_.peer;
    }
  }
  if (end != points.begin()) store_.TrimTo(*(end - 1));
}

bool LogTrimmer::CheckpointWouldRelievePressure(const Applier::Progress& progress) const {
  if (!under_pressure() || progress.whole_instances() < pressure_ ||
      settings_.live.trimming_paused || (pin_.granted() && pin_.keep_after <= store_.instance())) {
    return false;
  }
  // A node can stay over its budget for good. So unless the disk is full, a large checkpoint is not
  // written to free a little log.
  const Checkpoint* const current = store_.current().get();
  const std::uint64_t freed =
      progress.log_bytes - (current != nullptr ? current->apply_state().log_bytes : 0);
  return disk_.full || freed >= store_.expected_bytes() / 8;
}

void LogTrimmer::OnCheckpointFailing(const Status& why) {
  SYNOD_CHECK(!why.ok());
  reason_ =
      why.code() == StatusCode::kUnsupported ? LogPin::kNoSnapshots : LogPin::kCheckpointFailed;
}

}  // namespace synod
