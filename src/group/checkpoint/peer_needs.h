#pragma once

#include <cstdint>
#include <memory>

#include "group/format/checkpoint_stream.h"
#include "synod/types.h"

namespace synod {

// What the replicas that are catching up need of this replica's log and checkpoints.
struct PeerNeeds {
  NodeId peer;                  // The peer furthest behind, or zero.
  InstanceId keep_after = 0;    // `peer` needs the log after this instance.
  bool checkpoint = false;      // Some peer waits for a complete checkpoint.
  InstanceId at_least = 0;      // That checkpoint must cover this instance.
  bool transferring = false;    // Some peer has been offered a checkpoint.
  std::uint64_t allowance = 0;  // The log that may be kept for `peer` beyond max_pinned_bytes.
  std::shared_ptr<CheckpointStream> stream{};  // A stream that waits to be begun, or null.
};

}  // namespace synod
