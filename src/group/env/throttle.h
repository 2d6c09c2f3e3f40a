#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "base/time.h"

namespace synod {

// Holds a flow of bytes to a rate. It saves up no more than the gap between two ticks.
class Throttle {
 public:
  explicit Throttle(std::uint64_t bytes_per_second) : bytes_per_second_(bytes_per_second) {}

  // `bytes` must be under 16 GiB.
  bool TryTake(std::uint64_t bytes, Time now) {
    if (now < free_at_) return false;
    Take(bytes, now);
    return true;
  }

  // For bytes that have come already.
  void Take(std::uint64_t bytes, Time now) {
    free_at_ = std::max(free_at_, now - std::chrono::milliseconds(20)) +
               Duration(bytes * 1'000'000'000 / bytes_per_second_);
  }

 private:
  const std::uint64_t bytes_per_second_;
  Time free_at_ = Time::min();
};

}  // namespace synod
