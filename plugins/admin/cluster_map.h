// The map of groups on nodes. Neighbouring groups share a column, so its size does not grow with
// their number.
#pragma once

#include <cstdint>
#include <limits>

#include "json.h"
#include "synod/cluster.h"

namespace synod::admin {

// Of the cluster's groups in the order of their ids.
struct MapRange {
  std::uint64_t offset = 0;
  std::uint64_t limit = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t columns = 64;  // At most. Not zero.
};

Json MapJson(const ClusterStatus& cluster, const MapRange& range);

}  // namespace synod::admin
