#pragma once

#include <chrono>

#include "base/mutex.h"
#include "base/runtime.h"
#include "synod/node_status.h"

namespace synod {

// A group's latest failure, which an operator can see after it has passed. Thread-safe.
class LastError {
 public:
  void Set(const Status& why, const Clock& clock) {
    const MutexLock lock(mutex_);
    why_ = why;
    time_ = clock.WallTime();
  }

  void Describe(GroupStatus& status) const {
    const MutexLock lock(mutex_);
    status.last_error = why_;
    status.last_error_time = time_;
  }

 private:
  mutable Mutex mutex_;
  Status why_ SYNOD_GUARDED_BY(mutex_);
  std::chrono::system_clock::time_point time_ SYNOD_GUARDED_BY(mutex_);
};

}  // namespace synod
