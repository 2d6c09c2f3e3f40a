// Apart from time.h, since src/instance may know of no real clock.
#pragma once

#include <chrono>

namespace synod {

// A reading of a wall clock, which may be wrong and may step.
using WallTime = std::chrono::system_clock::time_point;

}  // namespace synod
