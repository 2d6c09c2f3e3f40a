// A mutex whose use clang checks (-Wthread-safety). Other compilers ignore the annotations.
#pragma once

#include <atomic>
#include <chrono>
#include <climits>
#include <cstdint>

#include "base/futex.h"

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#define SYNOD_TELL_TSAN(call) call
#else
#define SYNOD_TELL_TSAN(call)
#endif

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

// Every group has several, and takes most of them for each instance. So unlike std::mutex, it is
// one word, and costs no call unless it is contended.
class SYNOD_LOCK_ANNOTATION(capability("mutex")) Mutex {
 public:
  // Only for the scoped classes below, which keep the two in balance if an exception passes.
  void Lock() SYNOD_LOCK_ANNOTATION(acquire_capability()) {
    SYNOD_TELL_TSAN(__tsan_mutex_pre_lock(this, 0));
    std::uint32_t expected = kFree;
    if (!state_.compare_exchange_strong(expected, kHeld, std::memory_order_acquire)) {
      // Whoever has slept cannot know that it was the last, and so leaves the lock contended.
      while (state_.exchange(kContended, std::memory_order_acquire) != kFree) {
        FutexWait(state_, kContended);
      }
    }
    SYNOD_TELL_TSAN(__tsan_mutex_post_lock(this, 0, 0));
  }

  // Whoever succeeds must throw nothing before Unlock.
  bool TryLock() SYNOD_LOCK_ANNOTATION(try_acquire_capability(true)) {
    SYNOD_TELL_TSAN(__tsan_mutex_pre_lock(this, __tsan_mutex_try_lock));
    std::uint32_t expected = kFree;
    const bool locked = state_.compare_exchange_strong(expected, kHeld, std::memory_order_acquire);
    SYNOD_TELL_TSAN(__tsan_mutex_post_lock(
        this, __tsan_mutex_try_lock | (locked ? 0 : __tsan_mutex_try_lock_failed), 0));
    return locked;
  }

  void Unlock() SYNOD_LOCK_ANNOTATION(release_capability()) {
    SYNOD_TELL_TSAN(__tsan_mutex_pre_unlock(this, 0));
    if (state_.exchange(kFree, std::memory_order_release) == kContended) FutexWake(&state_, 1);
    SYNOD_TELL_TSAN(__tsan_mutex_post_unlock(this, 0));
  }

 private:
  static constexpr std::uint32_t kFree = 0;
  static constexpr std::uint32_t kHeld = 1;
  static constexpr std::uint32_t kContended = 2;  // Held, and some thread may be asleep on it.

  FutexWord state_ = kFree;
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
    const std::uint32_t seen = BeginWait();
    const MutexUnlock unlocked(mutex);
    FutexWait(notices_, seen);
    --waiters_;
  }

  // False if `deadline` has passed.
  bool WaitUntil(Mutex& mutex, std::chrono::steady_clock::time_point deadline)
      SYNOD_REQUIRES(mutex) {
    const std::uint32_t seen = BeginWait();
    const MutexUnlock unlocked(mutex);
    const bool in_time = FutexWaitUntil(notices_, seen, deadline);
    --waiters_;
    return in_time;
  }

  // After the condition has been changed under the mutex.
  void NotifyOne() { Notify(1); }
  void NotifyAll() { Notify(INT_MAX); }

 private:
  // Under the mutex, so whoever changes the condition later sees the waiter, and changes the count.
  std::uint32_t BeginWait() {
    ++waiters_;
    return notices_;
  }

  void Notify(int count) {
    if (waiters_ == 0) return;
    ++notices_;
    FutexWake(&notices_, count);
  }

  FutexWord notices_ = 0;
  std::atomic<std::uint32_t> waiters_ = 0;
};

}  // namespace synod
