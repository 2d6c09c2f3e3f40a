// The time of deadlines.
#pragma once

#include <chrono>
#include <cstdint>

namespace kv {

// A length of time, or a time since 1970.
using Millis = std::int64_t;

inline Millis SinceEpoch(std::chrono::system_clock::time_point time) {
  return time.time_since_epoch() / std::chrono::milliseconds(1);
}

// This node's own opinion, on which no replicated state may depend.
inline Millis Now() { return SinceEpoch(std::chrono::system_clock::now()); }

}  // namespace kv
