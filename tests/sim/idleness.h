// What an idle cluster owes. Each tells the checker if it is not met.
#pragma once

#include "sim/cluster.h"

namespace synod::sim {

// With trimming resumed, each idle node soon keeps no more than its log budget and a checkpoint or
// two per group, holds nothing in its queues and reports a sound disk. It keeps no state machine or
// checkpoint of a destroyed group.
void DemandTidiness(Cluster& cluster);

// The cluster soon writes nothing and sends nothing but heartbeats, for all of `quiet`.
void DemandSilence(Cluster& cluster, Duration quiet);

}  // namespace synod::sim
