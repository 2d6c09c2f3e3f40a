#include "group/repair/marker_schedule.h"

#include <algorithm>
#include <cstdint>

#include "base/bytes.h"

namespace synod {
namespace {

// In the background, a group's digests take no more than one part in so many of a thread.
constexpr int kHashingShare = 20;

}  // namespace

void MarkerSchedule::OnMarker() {
  has_new_commands_ = false;
  due_at_ = kNever;
}

void MarkerSchedule::OnNotMaster() {
  requested_after_.reset();
  proposed_ = 0;
}

void MarkerSchedule::OnRequest(InstanceId after) {
  requested_after_ = std::max(requested_after_.value_or(0), after);
}

void MarkerSchedule::SetTimer(InstanceId last_marker, Duration hashing_time, Time now) {
  const Duration interval = settings_.digest_interval;
  if (!has_new_commands_ || due_at_ != kNever || interval <= Duration::zero()) return;
  // From 75% to 100% of the setting, so that groups that are written together do not go together.
  const std::uint64_t draw = HashNumber(group_.value(), HashNumber(last_marker, settings_.seed));
  const Duration delay = std::max<Duration>(
      interval - interval / 1024 * static_cast<int>(draw % 256), kHashingShare * hashing_time);
  due_at_ = now + delay;
  timers_.PostAfter(delay, [&scheduler = scheduler_, group = group_] { scheduler.Wake(group); });
}

bool MarkerSchedule::WantsMarker(InstanceId chosen, InstanceId last_marker, Time now) {
  if (proposed_ > chosen) return false;
  // The timer's clock may run a little ahead of the loop's.
  if (now + settings_.retry >= due_at_) return true;
  if (requested_after_ && *requested_after_ < last_marker) requested_after_.reset();
  return requested_after_.has_value();
}

void MarkerSchedule::OnProposed(InstanceId instance) {
  requested_after_.reset();
  proposed_ = instance;
}

}  // namespace synod
