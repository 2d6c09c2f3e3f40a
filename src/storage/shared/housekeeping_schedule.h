#pragma once

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/check.h"
#include "base/time.h"

namespace synod::storage {

// When the background executor next keeps house. At most one run is queued. Not thread-safe.
class HousekeepingSchedule {
 public:
  static constexpr Duration kIdleInterval = std::chrono::seconds(1);

  // True if the caller is to queue a run, which must call Begin.
  bool Order() { return !std::exchange(ordered_, true); }
  bool OrderIfDue(Time now) { return now >= due_ && Order(); }

  // Returns whether the writer has run out of space since the last run.
  bool Begin(Time now) {
    SYNOD_CHECK(ordered_);
    ordered_ = false;
    due_ = now + kIdleInterval;
    return std::exchange(ran_out_of_space_, false);
  }

  void DueBy(Time time) { due_ = std::min(due_, time); }
  void DueAtNextTick() { due_ = Time::min(); }

  void OnNoSpace() {
    ran_out_of_space_ = true;
    DueAtNextTick();
  }

 private:
  Time due_ = Time::min();
  bool ordered_ = false;
  bool ran_out_of_space_ = false;
};

}  // namespace synod::storage
