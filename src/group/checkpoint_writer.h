#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <string>

#include "group/checkpoint.h"
#include "synod/snapshot.h"

namespace synod {

// A group's state, frozen and not yet written.
struct Capture {
  CheckpointManifest manifest;  // Without parts or files.
  std::map<Smid, Snapshot> snapshots;
};

// Runs the snapshots and makes the directory `name` in `parent`, durably. A failure leaves nothing
// behind. It gives up soon after `halted` is set.
Result<std::shared_ptr<const Checkpoint>> WriteCheckpoint(FileSystem& files,
                                                          const std::string& parent,
                                                          const std::string& name, Capture capture,
                                                          const std::atomic<bool>& halted);

}  // namespace synod
