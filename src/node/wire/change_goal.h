// A ChangeGoal on the wire, where both a master and a member that stands in for a caller get it.
#pragma once

#include "group/format/messages.h"
#include "node/wire/wire.pb.h"

namespace synod {

void PutGoal(const ChangeGoal& goal, wire::ChangeRequest& out);

// A goal of a later release becomes a change of no kind, which the master refuses.
ChangeGoal GetGoal(const wire::ChangeRequest& in);

}  // namespace synod
