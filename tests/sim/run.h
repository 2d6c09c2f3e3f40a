// One whole run from one seed.
#pragma once

#include <cstdint>
#include <string>

#include "sim/world.h"

namespace synod::sim {

struct Report {
  std::string violation;  // Empty if every promise held.
  std::uint64_t trace_hash = 0;
  Totals totals;
};

// Picks a cluster, runs clients through faults, then heals it and demands progress.
Report RunSeed(std::uint64_t seed, bool print_trace = false);

}  // namespace synod::sim
