#pragma once

#include <algorithm>

#include "base/time.h"

namespace synod::storage {

// When to try again. The wait doubles with each failure, up to a limit.
class Backoff {
 public:
  Backoff(Duration first, Duration longest) : first_(first), longest_(longest), wait_(first) {}

  bool due(Time now) const { return now >= next_; }

  // A failure long after the last one starts afresh, so one that soon comes back does not.
  void Fail(Time now) {
    if (now - longest_ > next_) wait_ = first_;
    next_ = now + wait_;
    wait_ = std::min(wait_ * 2, longest_);
  }

 private:
  Duration first_;
  Duration longest_;
  Duration wait_;
  Time next_ = Time::min();
};

}  // namespace synod::storage
