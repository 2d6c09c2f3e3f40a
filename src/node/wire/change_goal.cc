#include "node/wire/change_goal.h"

#include <algorithm>
#include <memory>
#include <string>

namespace synod {

void PutGoal(const ChangeGoal& goal, wire::ChangeRequest& out) {
  out.set_force(goal.force);
  out.set_members_only(goal.members_only);
  out.set_all_can_skip(goal.all_can_skip);
  if (goal.if_version) out.set_if_version(*goal.if_version);
  if (goal.skip) {
    out.mutable_skip()->set_instance(goal.skip->instance);
    out.mutable_skip()->set_index(goal.skip->index);
  } else if (goal.placing) {
    out.mutable_placing()->set_add(goal.placing->add.value());
    out.mutable_placing()->set_remove(goal.placing->remove.value());
    out.mutable_placing()->set_preferred(goal.placing->preferred.value());
  } else if (goal.roster) {
    out.set_roster(*goal.roster);
  } else if (goal.change) {
    out.set_change_kind(static_cast<std::uint32_t>(goal.change->kind));
    out.set_node(goal.change->node.value());
    out.set_replacement(goal.change->replacement.value());
  } else {
    out.set_destroy(true);
  }
}

ChangeGoal GetGoal(const wire::ChangeRequest& in) {
  ChangeGoal goal{
      .force = in.force(), .members_only = in.members_only(), .all_can_skip = in.all_can_skip()};
  if (in.has_if_version()) goal.if_version = in.if_version();
  if (in.has_skip()) {
    goal.skip = {in.skip().instance(), in.skip().index()};
  } else if (in.has_placing()) {
    goal.placing = {NodeId{in.placing().add()}, NodeId{in.placing().remove()},
                    NodeId{in.placing().preferred()}};
  } else if (in.has_roster()) {
    goal.roster = std::make_shared<const std::string>(in.roster());
  } else if (!in.destroy()) {
    goal.change = {static_cast<MemberChange::Kind>(std::min(in.change_kind(), 255U)),
                   NodeId{in.node()}, NodeId{in.replacement()}};
  }
  return goal;
}

}  // namespace synod
