#pragma once

#include <atomic>
#include <limits>
#include <map>
#include <memory>
#include <string>

#include "group/format/checkpoint.h"
#include "group/format/checkpoint_stream.h"
#include "synod/snapshot.h"

namespace synod {

// A group's state, frozen and not yet written.
struct Capture {
  CheckpointManifest manifest;  // Without parts or files.
  std::map<Smid, Snapshot> snapshots;
};

// Runs the snapshots and makes the directory `name` in `parent`, durably. A failure leaves nothing
// behind. It gives up soon after `halted` is set, and fails with OverBudget rather than copy more
// than `max_bytes`.
Result<std::shared_ptr<const Checkpoint>> WriteCheckpoint(
    FileSystem& files, const std::string& parent, const std::string& name, Capture capture,
    const std::atomic<bool>& halted,
    std::uint64_t max_bytes = std::numeric_limits<std::uint64_t>::max());

// The same with one file, whose blocks go to `stream` and not to the disk.
Result<std::shared_ptr<const Checkpoint>> StreamCheckpoint(FileSystem& files, Capture capture,
                                                           const std::atomic<bool>& halted,
                                                           CheckpointStream& stream);

}  // namespace synod
