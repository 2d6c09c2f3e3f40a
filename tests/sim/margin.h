// How much a cluster can lose and still owe safety and progress. The answers err towards no.
#pragma once

#include <vector>

#include "sim/cluster.h"

namespace synod::sim {

// Whether most voters of each group keep their data, whatever becomes of the changes under way.
bool CanLoseDisk(Cluster& cluster, NodeId node);

// The same if the loss may go unnoticed, so that placement may still give the node votes.
bool CanHideDamage(Cluster& cluster, NodeId node);

// CanLoseDisk for the present losses, if `call`, whose kind is set, is made too.
bool CanAfford(Cluster& cluster, const Call& call);

// Whether most of each group's present voters are among `nodes`, with no damage.
bool HoldEveryMajority(Cluster& cluster, const std::vector<NodeId>& nodes);

}  // namespace synod::sim
