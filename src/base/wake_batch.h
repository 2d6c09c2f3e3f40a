// Wake-ups of other threads, put off so that many share one system call.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <vector>

#include "base/mutex.h"
#include "base/runtime.h"

namespace synod {

// What the threads of some executors owe to others. A thread that is woken at once takes the core
// from its waker, and a loop that is woken at once spends a sync on the first of many values. So
// each executor sends these when it has caught up with its tasks. Thread-safe.
class WakeBatch {
 public:
  // While one exists, the wake-ups of its thread go to `batch`, or if that is null, out at once.
  class Scope {
   public:
    explicit Scope(WakeBatch* batch);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    WakeBatch* const outer_;
  };

  // The batch of the calling thread, or null.
  static WakeBatch* Current();

  // `wake` will run on any thread, with no lock held. It must not block.
  void Add(Task wake);

  bool empty() const { return empty_.load(std::memory_order_acquire); }

  // The caller must hold no lock, and must not be in a round.
  void Send();

  // Likewise, and from now on latches wake their waiters at once.
  void Close();

 private:
  friend class Latch;
  static constexpr std::size_t kFutexes = 32;
  using Masks = std::array<std::uint32_t, kFutexes>;

  std::atomic<bool> empty_ = true;
  Mutex mutex_;
  bool closed_ SYNOD_GUARDED_BY(mutex_) = false;
  Masks sleepers_ SYNOD_GUARDED_BY(mutex_){};  // The bits to wake at each of the latches' futexes.
  std::vector<Task> tasks_ SYNOD_GUARDED_BY(mutex_);
};

// The thread that makes one waits until another opens it. The waiters of a process share a few
// futexes, each with a bit of its own, so that one system call can wake any 32 and no others.
class Latch {
 public:
  Latch();

  // Once. The waiter may destroy the latch before this returns.
  void Open();
  void Wait() const;

 private:
  const std::uint32_t seat_;  // A futex and a bit. Threads that share one only wake in vain.
  std::atomic<bool> open_ = false;
};

}  // namespace synod
