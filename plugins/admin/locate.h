#pragma once

#include "synod/pnode.h"

namespace synod::admin {

// PNode::LocateGroup for a request: it ends within kNodePatience, even if the node is stuck.
Result<GroupLocation> LocateInTime(PNode& node, GroupId group);

}  // namespace synod::admin
