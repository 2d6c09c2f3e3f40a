#pragma once

#include "base/backoff.h"
#include "base/time.h"

namespace synod::storage {

// When to try again after a failure. The wait doubles with each failure, up to `longest`.
class RetryTimer {
 public:
  RetryTimer(Duration first, Duration longest) : backoff_(first, longest), longest_(longest) {}

  bool due(Time now) const { return now >= next_; }

  // Only a failure long after the last retry starts from the shortest wait again. A success does
  // not, so a fault that soon comes back is retried less and less often.
  void Fail(Time now) {
    if (now - longest_ > next_) backoff_.Reset();
    next_ = now + backoff_.Next();
  }

 private:
  Backoff backoff_;
  Duration longest_;
  Time next_ = Time::min();
};

}  // namespace synod::storage
