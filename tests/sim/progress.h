// What a cluster owes once its faults have ended. Each tells the checker if it is not met.
#pragma once

#include <vector>

#include "sim/cluster.h"

namespace synod::sim {

// Brings `nodes` up, mends the links among them and ends their faults. The rest stay as they are.
void Heal(Cluster& cluster, const std::vector<NodeId>& nodes);

// On each of `nodes`, in each group, a proposal succeeds and then a read does.
void DemandService(Cluster& cluster, const std::vector<NodeId>& nodes);

// Every call ends, every replica executes the whole history, and every group has a master.
void DemandConvergence(Cluster& cluster);

// With trimming resumed, each idle node soon keeps no more than its log budget and a checkpoint or
// two per group, holds nothing in its queues and reports a sound disk.
void DemandTidiness(Cluster& cluster);

// The cluster soon writes nothing and sends nothing but heartbeats, for all of `quiet`.
void DemandSilence(Cluster& cluster, Duration quiet);

}  // namespace synod::sim
