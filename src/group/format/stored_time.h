// Wall times as the log and checkpoints hold them: 8 bytes of nanoseconds since 1970.
#pragma once

#include <cstdint>
#include <string>

#include "base/coding.h"
#include "base/time.h"
#include "base/wall_time.h"

namespace synod {

inline void PutWallTime(std::string& out, WallTime time) {
  PutFixed<std::int64_t>(out, Duration(time.time_since_epoch()).count());
}

inline WallTime TakeWallTime(Decoder& in) { return WallTime(Duration(in.Fixed<std::int64_t>())); }

// A stored time may have any value, so the sum saturates. `by` is not negative.
inline WallTime After(WallTime time, Duration by) {
  return time > WallTime::max() - by ? WallTime::max() : time + by;
}

}  // namespace synod
