#pragma once

#include <atomic>
#include <cstddef>

namespace synod {

// Bytes that the queues of all groups draw on. Thread-safe.
class Budget {
 public:
  explicit Budget(std::size_t limit) : limit_(limit) {}

  // An unused budget grants any amount, so that one large item is never stuck for good.
  bool TryTake(std::size_t bytes) {
    const std::size_t before = used_.fetch_add(bytes, std::memory_order_relaxed);
    if (before == 0 || before + bytes <= limit_) return true;
    Return(bytes);
    return false;
  }

  void Take(std::size_t bytes) { used_.fetch_add(bytes, std::memory_order_relaxed); }
  void Return(std::size_t bytes) { used_.fetch_sub(bytes, std::memory_order_relaxed); }
  std::size_t limit() const { return limit_; }
  std::size_t used() const { return used_.load(std::memory_order_relaxed); }
  bool spent() const { return used() >= limit_; }

 private:
  const std::size_t limit_;
  std::atomic<std::size_t> used_ = 0;
};

}  // namespace synod
