// The nodes that are down, as one cause of all that their groups show.
#pragma once

#include <vector>

#include "cause.h"
#include "synod/cluster.h"
#include "synod/node_status.h"

namespace synod::admin {

// A cause for those that run with another key, one for the others that are missed, and a notice for
// those that hold no group. Each may be absent. `self` has taken the census, and has the `peers`.
std::vector<Cause> DiagnoseOutage(const ClusterStatus& cluster, NodeId self,
                                  const std::vector<PeerStatus>& peers);

}  // namespace synod::admin
