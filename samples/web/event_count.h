#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace web {

using Clock = std::chrono::steady_clock;

// Lets threads wait for a change in a state machine. Read `count`, then look at the state, and then
// wait past that count: that way no change is missed. Thread-safe.
class EventCount {
 public:
  std::uint64_t count() const {
    const std::lock_guard lock(mutex_);
    return count_;
  }

  bool closed() const {
    const std::lock_guard lock(mutex_);
    return closed_;
  }

  // False if the deadline came first, or after Close.
  bool WaitPast(std::uint64_t seen, Clock::time_point deadline) {
    std::unique_lock lock(mutex_);
    return changed_.wait_until(lock, deadline, [&] { return closed_ || count_ > seen; }) &&
           !closed_;
  }

  void Advance() {
    const std::lock_guard lock(mutex_);
    ++count_;
    changed_.notify_all();
  }

  // Ends every wait, now and from now on.
  void Close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }

 private:
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::uint64_t count_ = 0;
  bool closed_ = false;
};

}  // namespace web
