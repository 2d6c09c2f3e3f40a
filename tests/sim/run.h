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

// Three founders in three zones grow to `nodes`, which are at least 7. They lose a zone for a
// while, and then a node for good. Each time the groups must settle evenly, with few moves, and
// serve.
Report RunLargeCluster(std::uint64_t nodes, std::uint64_t groups, bool print_stages = false);

}  // namespace synod::sim
