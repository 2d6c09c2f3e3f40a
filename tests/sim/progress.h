// What a cluster owes once its faults have ended. Each tells the checker if it is not met.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "sim/cluster.h"

namespace synod::sim {

// Brings `nodes` up, mends the links among them and ends their faults. The rest stay as they are.
// This and the demands restart a node that has found damage, as its operator would.
void Heal(Cluster& cluster, const std::vector<NodeId>& nodes);

// After healing everything. A wiped founder has rejoined or, if it has founded a second cluster,
// stops serving. Its operator then wipes it again and has it join.
void DemandOneCluster(Cluster& cluster);

// Asks `done` now and then, while an operator attends to the nodes, for as long as recovery may
// take.
bool Poll(Cluster& cluster, const std::function<bool()>& done);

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

// With trimming resumed, each idle node soon keeps no more than its log budget and a checkpoint or
// two per group, holds nothing in its queues and reports a sound disk. It keeps no state machine or
// checkpoint of a destroyed group.
void DemandTidiness(Cluster& cluster);

// The cluster soon writes nothing and sends nothing but heartbeats, for all of `quiet`.
void DemandSilence(Cluster& cluster, Duration quiet);

}  // namespace synod::sim
