// What a cluster owes once its faults have ended. Each tells the checker if it is not met.
#pragma once

#include <string>
#include <vector>

#include "sim/cluster.h"

namespace synod::sim {

// After healing everything. A wiped founder has rejoined or, if it has founded a second cluster,
// stops serving. Its operator then wipes it again and has it join.
void DemandOneCluster(Cluster& cluster);

// Unless `met`, the cluster has broken a promise, if no group has stalled.
void Demand(Cluster& cluster, bool met, const std::string& complaint);

// A creation that did not succeed may have left nothing.
bool Exists(Cluster& cluster, GroupId group);

// Whether a group has stalled for want of a good copy, and says so. It then owes nothing more.
bool HasStalled(Cluster& cluster);

// On each of `nodes`, in every group, a proposal succeeds and then a read does.
void DemandService(Cluster& cluster, const std::vector<NodeId>& nodes);

// Every call ends and every group has a master. Its members know of each other and execute the
// whole history. No other node lists it, and none lists a destroyed group.
void DemandConvergence(Cluster& cluster);

// Each group's comparison finds what the states really are, and every diverged replica is rebuilt.
void DemandAgreement(Cluster& cluster);

// After convergence: each call that needs a replica fails on each node that is not a member.
void DemandRefusals(Cluster& cluster);

}  // namespace synod::sim
