#pragma once

#include <memory>
#include <vector>

#include "group/format/checkpoint.h"

namespace synod {

// What a start finds of a group's checkpoint and trimming.
struct StoredCheckpoint {
  CheckpointRecord record;
  std::shared_ptr<const Checkpoint> checkpoint;  // Null if there is none, or it is lost.
  InstanceId trimmed = 0;
  bool has_incoming = false;  // Part of a checkpoint from a peer is on the disk.
  Status lost{};              // Why the checkpoint that the record names cannot be loaded.

  // Whether the group has never had a checkpoint, or a part of one.
  bool blank() const {
    return record.name.empty() && record.received == 0 && trimmed == 0 && !has_incoming &&
           lost.ok();
  }

  // The replay points of the log that is left. Without the checkpoint, only the trim point's
  // instance is known.
  std::vector<ApplyState> ReplayPoints() const {
    if (!checkpoint) {
      ApplyState first;
      first.mark.instance = trimmed;
      return {first};
    }
    std::vector<ApplyState> points = checkpoint->manifest().apply_states;
    std::erase_if(points, [&](const ApplyState& point) { return point.mark.instance < trimmed; });
    return points;
  }
};

}  // namespace synod
