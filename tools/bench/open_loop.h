#pragma once

#include "bench/load.h"

namespace bench {

// Offers `load.per_second` values to one group, however many are in flight or fail. A success is
// timed from when its value was due, and a refusal from its call. Values that are still unsent
// after `load.seconds` are never offered.
Tally RunOpenLoop(synod::PNode& node, const Load& load);

}  // namespace bench
