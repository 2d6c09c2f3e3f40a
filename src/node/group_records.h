// A group's protocol state as log records. docs/log-format.md gives the bytes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "group/checkpointer.h"
#include "instance/context.h"
#include "storage/log.h"

namespace synod {

// Moves the writes of `output` to the end of `records`.
void TakeRecords(GroupId group, Output& output, std::vector<Record>& records);

Record CheckpointAsRecord(GroupId group, const CheckpointRecord& checkpoint);

struct StoredGroup {
  Recovered protocol;
  StoredCheckpoint checkpoint;
};

// Reads what a start needs of each group, and removes the checkpoints that no group needs.
Result<std::vector<StoredGroup>> RecoverGroups(Log& log, std::uint64_t group_count,
                                               FileSystem& files,
                                               const std::string& checkpoint_directory);

}  // namespace synod
