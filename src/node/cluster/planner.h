// Decides where groups should be. It is pure, so the same layout always gives the same plan.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "group/format/messages.h"
#include "node/cluster/layout.h"

namespace synod {

struct Plan {
  std::map<GroupId, Target> targets{};  // Of the groups that have something to do.

  // Groups that keep a voter which is dead or leaving, or have too few, for want of a node.
  std::uint64_t stranded = 0;
};

// The whole way from `layout` to an even one is worked out at once, and only its end is kept. So no
// replica moves twice, and the groups do not all choose the same emptiest node. A group moves for
// zones or balance only while all its voters are up.
Plan MakePlan(const Layout& layout);

struct Step {
  Placing placing{};
  MoveReason reason = MoveReason::kBalance;
};

// The next change of one group's members. None lowers the number of its voters that are up, unless
// it has too many, or its spread over zones, unless a zone has no room. Null once it has arrived.
std::optional<Step> NextStep(const Layout& layout, GroupId id, const Layout::Group& group,
                             const Target& target);

// How many steps are left, at least.
std::uint64_t CountSteps(const Layout::Group& group, const Target& target);

}  // namespace synod
