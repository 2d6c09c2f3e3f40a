#pragma once

#include <memory>
#include <string>

#include "base/text.h"
#include "group/format/checkpoint.h"

namespace synod {

// Where a backup's checkpoint is to be written.
struct ExportPlace {
  std::string directory;
  bool is_copy = false;  // It is for another node, and must leave this node's disk some room.
};

// A group's state for a backup: `checkpoint`, if there is one, and then the log up to `through`.
struct Export {
  std::shared_ptr<const Checkpoint> checkpoint;
  bool in_place = false;  // `checkpoint` was written into the backup, and is not the replica's own.
  InstanceId through = 0;
  Status failure{};  // Of a checkpoint that was begun in the backup, and may have left files there.
};

// The name of a group's checkpoint in a backup. A node that is restored from the backup gives this
// name to no other checkpoint.
inline std::string ExportName(GroupId group) { return Text(group, "-backup"); }

}  // namespace synod
