#pragma once

#include <chrono>

#include "base/mutex.h"
#include "base/runtime.h"
#include "base/sparse.h"
#include "synod/node_status.h"

namespace synod {

// A group's latest failure, which an operator can see after it has passed. Thread-safe.
class LastError {
 public:
  void Set(const Status& why, const Clock& clock) {
    const MutexLock lock(mutex_);
    last_.Edit() = {why, clock.WallTime()};
  }

  void Describe(GroupStatus& status) const {
    const MutexLock lock(mutex_);
    status.last_error = last_->why;
    status.last_error_time = last_->time;
  }

 private:
  struct Failure {
    Status why;
    std::chrono::system_clock::time_point time;
  };

  mutable Mutex mutex_;
  Sparse<Failure> last_ SYNOD_GUARDED_BY(mutex_);
};

}  // namespace synod
