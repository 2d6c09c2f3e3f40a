// What is wrong with the cluster, by cause and not by group.
#pragma once

#include <string>
#include <vector>

#include "cause.h"
#include "synod/cluster.h"
#include "synod/node_status.h"

namespace synod::admin {

// The worst first, and at most one of each kind. `node` is the status of `self`, which has taken
// the census.
std::vector<Cause> DiagnoseCluster(const ClusterStatus& cluster, NodeId self,
                                   const NodeStatus& node);

// Empty if every group of the cluster is seen to serve. `causes` are those of DiagnoseCluster.
std::string WhyNotServing(const ClusterStatus& cluster, const std::vector<Cause>& causes);

// What placement has yet to do. Empty if every group is where it will stay.
std::string PlacementBacklog(const ClusterStatus& cluster);

}  // namespace synod::admin
