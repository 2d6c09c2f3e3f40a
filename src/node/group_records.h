// A group's protocol state as log records. docs/log-format.md gives the bytes.
#pragma once

#include <vector>

#include "instance/context.h"
#include "storage/log.h"

namespace synod {

// Moves the writes of `output` to the end of `records`.
void TakeRecords(GroupId group, Output& output, std::vector<Record>& records);

Result<Recovered> RecoverGroup(Log& log, GroupId group);

}  // namespace synod
