// What this node's replica of a group tells those who search for the group. Loop only.
#pragma once

#include <optional>

#include "node/routing/routing_env.h"

namespace synod {

// Null if this node knows no members of the group, from a replica or from its tombstone.
std::optional<routing::Location> OwnLocation(const RoutingEnv& env, GroupId id);

// Why the replica would take no routed proposal. OK if it would.
Status RoutedProposalRefusal(const RoutingEnv& env, const Group& group);

}  // namespace synod
