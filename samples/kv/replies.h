// What a client is told of the node's outcomes.
#pragma once

#include <string>
#include <vector>

#include "synod/pnode.h"

namespace kv {

std::string MembersReply(const synod::GroupMembers& members);
std::string ChangeReply(const synod::MemberChange& change,
                        const synod::Result<synod::ChangeProgress>& outcome);
std::string FailedReadReply(const synod::Status& failure);
std::string FailedWatchReply(const synod::Status& failure);

// For a command whose time ran out before it could start.
std::string TooLateReply();

// For a WATCH or EXEC whose keys are in several groups.
std::string AcrossGroupsReply();

// Makes one reply of the outcomes of a Write's parts. It starts with -UNKNOWN if a part failed,
// unless no part was or ever will be executed.
std::string WriteReply(std::vector<synod::Result<synod::Receipt>> outcomes);

}  // namespace kv
