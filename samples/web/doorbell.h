#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace web {

using Clock = std::chrono::steady_clock;

// Lets threads wait for a state machine. Read `rings`, then look at the state, and then wait for a
// later ring: that way none is missed. Thread-safe.
class Doorbell {
 public:
  std::uint64_t rings() const {
    const std::lock_guard lock(mutex_);
    return rings_;
  }

  bool closed() const {
    const std::lock_guard lock(mutex_);
    return closed_;
  }

  // False if the deadline came first, or it is closed.
  bool WaitPast(std::uint64_t rings, Clock::time_point deadline) {
    std::unique_lock lock(mutex_);
    return changed_.wait_until(lock, deadline, [&] { return closed_ || rings_ > rings; }) &&
           !closed_;
  }

  void Ring() {
    const std::lock_guard lock(mutex_);
    ++rings_;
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
  std::uint64_t rings_ = 0;
  bool closed_ = false;
};

}  // namespace web
