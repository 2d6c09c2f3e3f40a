// The requests that a member answers for another node, or for its own.
#pragma once

#include "node/routing/call_server.h"

namespace synod {

// The replica that a request is for. Fails with NotMember if the caller had better try another
// node. Any thread.
Result<GroupPin> ServingReplica(const RoutingEnv& env, GroupId group);

// The references must outlive the server's handlers.
void HandleReplicaCalls(const RoutingEnv& env, CallServer& server);

}  // namespace synod
