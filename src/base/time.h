// Time as a value. Reading a clock is in runtime.h.
#pragma once

#include <chrono>
#include <cstdint>

namespace synod {

using Duration = std::chrono::nanoseconds;

// A reading of one node's monotonic clock. It means nothing on another node.
using Time = std::chrono::time_point<struct MonotonicTag, Duration>;

inline constexpr Time kNever = Time::max();

// Saturates, so that a caller may pass the largest duration for "no deadline".
inline Time After(Time start, Duration timeout) {
  return timeout >= kNever - start ? kNever : start + timeout;
}

inline std::int64_t Milliseconds(Duration duration) {
  return std::chrono::duration_cast<std::chrono::milliseconds>(duration).count();
}

}  // namespace synod
