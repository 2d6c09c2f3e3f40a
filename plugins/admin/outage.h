// The nodes that are down, as one cause of all that their groups show.
#pragma once

#include <vector>

#include "cause.h"
#include "synod/cluster.h"

namespace synod::admin {

// A cause for those that are missed, and a notice for those that hold no group. Either may be
// absent. `self` is the node that has taken the census.
std::vector<Cause> DiagnoseOutage(const ClusterStatus& cluster, NodeId self);

}  // namespace synod::admin
