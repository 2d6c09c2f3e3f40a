// A master's judgement of PNode::SkipCommand.
#pragma once

#include "group/env/software_table.h"
#include "group/members/change_plan.h"
#include "instance/instance.h"

namespace synod {

// A command may be skipped only if no member has executed it: every member must have just said that
// it fails there. With `force`, members that are down, or stuck before the command, are left out.
// `goal` must be a skip. Only while this node is the group's master. Loop only.
ChangeStep PlanSkip(const ChangeGoal& goal, const Instance& instance, const SoftwareTable& software,
                    const LogNeeds& log, const ProtocolSettings& settings, Time now);

}  // namespace synod
