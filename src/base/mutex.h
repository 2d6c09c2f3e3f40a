// A mutex whose use clang checks (-Wthread-safety). Other compilers ignore the annotations.
#pragma once

#include <condition_variable>
#include <mutex>

#ifdef __clang__
#define SYNOD_LOCK_ANNOTATION(...) __attribute__((__VA_ARGS__))
#else
#define SYNOD_LOCK_ANNOTATION(...)
#endif

// On a field: it may be used only while `mutex` is held.
#define SYNOD_GUARDED_BY(mutex) SYNOD_LOCK_ANNOTATION(guarded_by(mutex))

// On a function or lambda: its caller must hold the mutex, or must not.
#define SYNOD_REQUIRES(...) SYNOD_LOCK_ANNOTATION(requires_capability(__VA_ARGS__))
#define SYNOD_EXCLUDES(...) SYNOD_LOCK_ANNOTATION(locks_excluded(__VA_ARGS__))

namespace synod {

class SYNOD_LOCK_ANNOTATION(capability("mutex")) Mutex {
 public:
  // Only for the scoped classes below, which keep the two in balance if an exception passes.
  void Lock() SYNOD_LOCK_ANNOTATION(acquire_capability()) { mutex_.lock(); }
  void Unlock() SYNOD_LOCK_ANNOTATION(release_capability()) { mutex_.unlock(); }

 private:
  friend class CondVar;
  std::mutex mutex_;
};

// Holds a mutex until the end of its scope, unless it is unlocked before.
class SYNOD_LOCK_ANNOTATION(scoped_lockable) MutexLock {
 public:
  explicit MutexLock(Mutex& mutex) SYNOD_LOCK_ANNOTATION(acquire_capability(mutex))
      : mutex_(mutex) {
    mutex_.Lock();
  }
  MutexLock(const MutexLock&) = delete;
  MutexLock& operator=(const MutexLock&) = delete;
  ~MutexLock() SYNOD_LOCK_ANNOTATION(release_capability()) {
    if (held_) mutex_.Unlock();
  }

  void Unlock() SYNOD_LOCK_ANNOTATION(release_capability()) {
    held_ = false;
    mutex_.Unlock();
  }
  void Lock() SYNOD_LOCK_ANNOTATION(acquire_capability()) {
    mutex_.Lock();
    held_ = true;
  }

 private:
  Mutex& mutex_;
  bool held_ = true;
};

// Lets go of the caller's lock until the end of its scope.
class SYNOD_LOCK_ANNOTATION(scoped_lockable) MutexUnlock {
 public:
  explicit MutexUnlock(Mutex& mutex) SYNOD_LOCK_ANNOTATION(release_capability(mutex))
      : mutex_(mutex) {
    mutex_.Unlock();
  }
  MutexUnlock(const MutexUnlock&) = delete;
  MutexUnlock& operator=(const MutexUnlock&) = delete;
  ~MutexUnlock() SYNOD_LOCK_ANNOTATION(release_capability()) { mutex_.Lock(); }

 private:
  Mutex& mutex_;
};

// A wait can end for no reason, so callers loop on their condition. It takes no predicate, because
// clang cannot see that a lambda runs under the lock.
class CondVar {
 public:
  void Wait(Mutex& mutex) SYNOD_REQUIRES(mutex) {
    std::unique_lock lock(mutex.mutex_, std::adopt_lock);
    condition_.wait(lock);
    lock.release();
  }

  // False if `deadline`, a std::chrono::time_point, has passed.
  bool WaitUntil(Mutex& mutex, const auto& deadline) SYNOD_REQUIRES(mutex) {
    std::unique_lock lock(mutex.mutex_, std::adopt_lock);
    const bool in_time = condition_.wait_until(lock, deadline) == std::cv_status::no_timeout;
    lock.release();
    return in_time;
  }

  void NotifyOne() { condition_.notify_one(); }
  void NotifyAll() { condition_.notify_all(); }

 private:
  std::condition_variable condition_;
};

}  // namespace synod
