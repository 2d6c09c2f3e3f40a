// A master's choice of the next step from a group's members to a caller's goal.
#pragma once

#include "group/apply/applier.h"
#include "group/env/node_view.h"
#include "group/env/software_table.h"
#include "group/members/change_plan.h"
#include "instance/instance.h"

namespace synod {

// What a master knows of its group and of the nodes.
struct MasterView {
  GroupId group;
  const ProtocolSettings& settings;
  const NodeView& peers;
  const SoftwareTable& software;
  const Instance& instance;
  const Applier& applier;
};

// Only while this node is the group's master. Loop only.
ChangeStep PlanStep(const ChangeGoal& goal, const MasterView& master, Time now);

}  // namespace synod
