// The time of deadlines. It is always a group's time, and never this machine's wall clock.
#pragma once

#include <chrono>
#include <cstdint>

namespace kv {

// A length of time, or a time since 1970.
using Millis = std::int64_t;

inline constexpr Millis kNever = -1;

inline Millis SinceEpoch(std::chrono::system_clock::time_point time) {
  return time.time_since_epoch() / std::chrono::milliseconds(1);
}

}  // namespace kv
