// What an operator does for a cluster whose faults have ended.
#pragma once

#include <functional>
#include <vector>

#include "sim/cluster.h"

namespace synod::sim {

// Brings `nodes` up, mends the links among them and ends their faults. The rest stay as they are.
// This and Poll restart a node that has found damage.
void Heal(Cluster& cluster, const std::vector<NodeId>& nodes);

// Asks `done` now and then, while an operator attends to the nodes, for as long as recovery may
// take.
bool Poll(Cluster& cluster, const std::function<bool()>& done);

}  // namespace synod::sim
