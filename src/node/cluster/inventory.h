#pragma once

#include "node/cluster/cluster_env.h"

namespace synod {

// This node's answer to a census, but for its part as the coordinator.
routing::Inventory TakeInventory(const ClusterEnv& env, const NodeStatus& status);

}  // namespace synod
