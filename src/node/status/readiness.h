#pragma once

#include <vector>

#include "group/env/scheduler.h"
#include "synod/status.h"

namespace synod {

// Why a node that holds `groups` is not ready to serve, if so. Any thread. Under placement a node
// is of use without groups.
Status ReadinessOf(const std::vector<GroupPin>& groups, bool needs_groups, Time lease_ago);

}  // namespace synod
