#pragma once

#include <vector>

#include "group/group_api.h"

namespace synod {

// Why node `self` cannot ask for `change` in `group`, if so.
Status ChangeRefusal(const GroupApi& group, const MemberChange& change, NodeId self);

// Those of node `self`'s groups that a change to all groups concerns, or why it is refused.
Result<std::vector<GroupPin>> GroupsToChange(std::vector<GroupPin> groups,
                                             const MemberChange& change, NodeId self);

// Makes `change` in each of `groups`, a few at a time. `done` runs once none is under way any more.
// The references and the groups must outlive that.
void ChangeAll(std::vector<GroupPin> groups, const MemberChange& change, ChangeAllCallback done,
               const ChangeAllOptions& options, const Clock& clock, Notifier& notifier);

}  // namespace synod
