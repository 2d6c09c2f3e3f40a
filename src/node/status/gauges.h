#pragma once

#include <vector>

#include "base/meter.h"
#include "group/env/budgets.h"
#include "group/env/scheduler.h"
#include "synod/node_status.h"

namespace synod {

// Each sends the present values of some of a node's gauges. Any thread.
void RecordNodeGauges(const Meter& meter, const NodeStatus& node, const Budgets& budgets);
void RecordGroupGauges(const Meter& meter, NodeId self, const std::vector<GroupPin>& groups);

}  // namespace synod
