#pragma once

#include <utility>

#include "base/mutex.h"

namespace synod {

// A value that one thread at a time writes, and any thread reads.
template <typename T>
class Published {
 public:
  explicit Published(T value = {}) : value_(std::move(value)) {}

  // Only for the writer, which needs no lock to read what nobody else changes.
  const T& own() const SYNOD_LOCK_ANNOTATION(no_thread_safety_analysis) { return value_; }

  // Only for the writer. `change` is called with the value, under the lock.
  void Update(const auto& change) {
    const MutexLock lock(mutex_);
    change(value_);
  }

  // Any thread. Returns a copy of what `look` makes of the value, under the lock.
  auto Read(const auto& look) const {
    const MutexLock lock(mutex_);
    return look(value_);
  }

  T Copy() const {
    return Read([](const T& value) { return value; });
  }

 private:
  mutable Mutex mutex_;
  T value_ SYNOD_GUARDED_BY(mutex_);
};

}  // namespace synod
