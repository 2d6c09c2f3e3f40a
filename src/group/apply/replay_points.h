#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include "base/mutex.h"
#include "base/sparse.h"
#include "group/format/apply_state.h"

namespace synod {

// The apply state as it stood at a few instances of the log that is kept. The log can be read only
// from a replay point, since only an apply state tells commands from repeats. So the log is trimmed
// only to a replay point, and the first is always the trim point. Thread-safe.
class ReplayPoints {
 public:
  // `apply_states` is in order, and may be empty if the log is whole. New points are at least
  // `spacing` bytes of log apart.
  ReplayPoints(std::vector<ApplyState> apply_states, std::uint64_t spacing) : spacing_(spacing) {
    if (!apply_states.empty()) points_.Edit().all = std::move(apply_states);
  }

  // `apply_state` has reached the end of an instance. With too many points, every other is dropped.
  void Offer(const ApplyState& apply_state) {
    const MutexLock lock(mutex_);
    const std::uint64_t last = points_->all.back().log_bytes;
    const std::uint64_t span = last - points_->all.front().log_bytes;
    if (apply_state.log_bytes < last + std::max(spacing_, span / kMost)) return;
    std::vector<ApplyState>& all = points_.Edit().all;
    all.push_back(apply_state);
    if (all.size() < 2 * kMost) return;
    for (std::size_t kept = 1; kept < kMost; ++kept) all[kept] = std::move(all[2 * kept]);
    all.resize(kMost);
  }

  // The log now begins after `first`.
  void StartAt(const ApplyState& first) {
    const MutexLock lock(mutex_);
    std::vector<ApplyState>& all = points_.Edit().all;
    all.erase(all.begin(), FirstAfter(first.mark.instance));
    all.insert(all.begin(), first);
  }

  // The points before `instance`. There are none if that instance is trimmed.
  std::vector<ApplyState> AllBefore(InstanceId instance) const {
    const MutexLock lock(mutex_);
    return {points_->all.begin(), instance == 0 ? points_->all.begin() : FirstAfter(instance - 1)};
  }

  // `instance` must not be trimmed.
  ApplyState LastBefore(InstanceId instance) const {
    const MutexLock lock(mutex_);
    return *std::prev(FirstAfter(instance - 1));
  }

  // The first mark from `instance` on, if there is one.
  std::optional<Mark> MarkFrom(InstanceId instance) const {
    const MutexLock lock(mutex_);
    const auto found = FirstAfter(instance - 1);
    return found == points_->all.end() ? std::nullopt : std::optional(found->mark);
  }

 private:
  static constexpr std::size_t kMost = 128;

  struct Points {
    std::vector<ApplyState> all = {ApplyState()};  // At first, only the start of the log.
  };

  std::vector<ApplyState>::const_iterator FirstAfter(InstanceId instance) const
      SYNOD_REQUIRES(mutex_) {
    return std::ranges::upper_bound(points_->all, instance, {}, [](const ApplyState& apply_state) {
      return apply_state.mark.instance;
    });
  }

  const std::uint64_t spacing_;
  mutable Mutex mutex_;
  Sparse<Points> points_ SYNOD_GUARDED_BY(mutex_);
};

}  // namespace synod
