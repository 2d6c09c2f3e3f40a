#pragma once

#include <algorithm>
#include <vector>

#include "base/wall_time.h"
#include "synod/types.h"

namespace synod {

// What a state machine has answered to NextWakeUp.
struct WantedWakeUp {
  Smid smid;
  WallTime time;
};

using WantedWakeUps = std::vector<WantedWakeUp>;

// WallTime::max() if there is none.
inline WallTime Earliest(const WantedWakeUps& wanted) {
  WallTime earliest = WallTime::max();
  for (const WantedWakeUp& wake_up : wanted) earliest = std::min(earliest, wake_up.time);
  return earliest;
}

}  // namespace synod
