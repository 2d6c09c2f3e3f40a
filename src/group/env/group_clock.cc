#include "group/env/group_clock.h"

#include <algorithm>

namespace synod {

void GroupClock::SetVoters(const std::vector<NodeId>& voters) {
  const MutexLock lock(mutex_);
  voters_ = voters;
}

// A time that is too early is made up for later, but a group never gets over one that is too late.
// So with nothing to go on from, a new group takes the earliest clock. An old one stamps zero until
// it has replayed a stamp, which leaves its time where it is.
WallTime GroupClock::Read(Time now) const {
  std::optional<WallTime> time = peers_.Agreed(voters_);
  if (!time && anchor_) {
    time = anchor_->time + std::clamp<Duration>(now - anchor_->at, Duration::zero(),
                                                WallTime::max() - anchor_->time);
  }
  if (!time && !has_stamps_) time = peers_.Earliest(voters_);
  return std::max(last_stamp_, time.value_or(WallTime{}));
}

WallTime GroupClock::Now() const {
  const MutexLock lock(mutex_);
  return Read(clock_.Now());
}

WallTime GroupClock::Stamp() {
  const MutexLock lock(mutex_);
  const Time now = clock_.Now();
  last_stamp_ = Read(now);
  if (last_stamp_ != WallTime{}) anchor_ = {last_stamp_, now};
  return last_stamp_;
}

void GroupClock::Observe(WallTime stamp, Time now) {
  const MutexLock lock(mutex_);
  if (stamp <= last_stamp_) return;
  last_stamp_ = stamp;
  if (!anchor_ || stamp > anchor_->time) anchor_ = {stamp, now};
}

void GroupClock::Refresh(Time now) {
  const MutexLock lock(mutex_);
  if (const std::optional<WallTime> agreed = peers_.Agreed(voters_)) {
    anchor_ = {std::max(*agreed, last_stamp_), now};
  }
}

}  // namespace synod
