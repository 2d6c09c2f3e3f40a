#pragma once

#include <atomic>
#include <chrono>

#include "base/time.h"

namespace synod::storage {

// Times a log's writes: it shows other threads a write that hangs, and rations the warnings about
// slow ones. It belongs to the writer, except for busy_since.
class WriteWatch {
 public:
  static constexpr Duration kBetweenWarnings = std::chrono::seconds(10);

  explicit WriteWatch(Duration slow) : slow_(slow) {}

  void Begin(Time now) { busy_since_.store(now, std::memory_order_relaxed); }
  void End() { busy_since_.store(kNever, std::memory_order_relaxed); }

  // When the write now under way began, or kNever.
  Time busy_since() const { return busy_since_.load(std::memory_order_relaxed); }

  // Whether to warn of a write that took from `start` to `end`. If so, the warning is counted.
  bool TakeWarning(Time start, Time end) {
    if (end - start <= slow_ || end < next_warning_) return false;
    next_warning_ = end + kBetweenWarnings;
    return true;
  }

 private:
  const Duration slow_;
  std::atomic<Time> busy_since_ = kNever;
  Time next_warning_ = Time::min();
};

}  // namespace synod::storage
