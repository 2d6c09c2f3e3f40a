// Changes the cluster's roster, on a member of kRosterGroup. Any thread.
#pragma once

#include "node/cluster/cluster_env.h"

namespace synod {

// The edit may refuse. It is made again, on the newer roster, if another has come between.
using RosterEdit = Function<Status(ClusterRoster&)>;

// Success means that the group's master has confirmed the result, even if nothing was changed.
void EditRoster(const ClusterEnv& env, RosterEdit edit, Time deadline, Function<void(Status)> done);

// What a caller of PNode has asked for.
RosterEdit EditFor(const routing::Request::EditRoster& request);

// InvalidArgument if `node` can never take part again.
Status CheckNotRetired(const ClusterRoster& roster, NodeId node);

}  // namespace synod
