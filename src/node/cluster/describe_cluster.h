#pragma once

#include "node/cluster/census.h"

namespace synod {

// A census as PNode::GetClusterStatus shows it on the node `self`.
ClusterStatus DescribeCluster(const Census& census, const ClusterRoster& roster, NodeId self);

}  // namespace synod
