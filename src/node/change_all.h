#pragma once

#include <vector>

#include "group/group.h"

namespace synod {

// Makes `change` in each of `groups`, a few at a time. `done` runs once none is under way any more.
// The references and the groups must outlive that.
void ChangeAll(std::vector<Group*> groups, const MemberChange& change, ChangeAllCallback done,
               const ChangeAllOptions& options, const Clock& clock, Notifier& notifier);

}  // namespace synod
