// Showing groups.
#pragma once

#include "ctl/console.h"

namespace synod::ctl {

// A row for each of a node's replicas, with its worst problem.
void ShowGroups(const Json& groups, Console& console);

}  // namespace synod::ctl
