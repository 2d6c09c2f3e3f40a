// What a cluster owes as a whole, once its faults have ended.
#pragma once

#include <string>

#include "sim/cluster.h"

namespace synod::sim {

// Empty once the groups are where placement should have them: each has its voters on nodes that
// live, in as many zones as can be, the nodes of a zone hold as many groups as each other, and no
// node keeps a replica or files of a group that it has left.
std::string FindMisplacement(Cluster& cluster);

// Every node is in the roster, and placement is on.
void DemandRoster(Cluster& cluster);

// With placement resumed, the nodes that were decommissioned are retired and switched off, and
// nothing is misplaced. Any node's status of the cluster then says so, and names the true members.
void DemandPlacement(Cluster& cluster);

// A backup on any node succeeds.
void DemandBackup(Cluster& cluster);

}  // namespace synod::sim
