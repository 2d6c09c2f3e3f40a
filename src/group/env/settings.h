#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>

#include "instance/context.h"
#include "synod/options.h"

namespace synod {

// The settings that can change while groups read them. Each field stands alone. Thread-safe.
struct LiveSettings {
  LiveSettings(const Limits& limits, std::uint64_t retain) { Set(limits, retain); }

  void Set(const Limits& limits, std::uint64_t retain) {
    max_value_bytes = limits.max_value_bytes;
    max_in_flight_bytes = limits.max_in_flight_bytes;
    max_waiters = limits.max_waiters;
    max_wait = limits.max_wait;
    retain_bytes = retain;
  }

  Limits limits() const { return {max_value_bytes, max_in_flight_bytes, max_waiters, max_wait}; }

  std::atomic<std::size_t> max_value_bytes;
  std::atomic<std::size_t> max_in_flight_bytes;
  std::atomic<std::size_t> max_waiters;
  std::atomic<std::chrono::milliseconds> max_wait;
  std::atomic<std::uint64_t> retain_bytes;
  std::atomic<bool> trimming_paused = false;
  std::atomic<bool> drops_left_groups = false;  // Unasked, as it does while placement is on.
};

// The options and sizes that groups read, beyond those of the protocol. Any thread may read them,
// except for ProtocolSettings::directory, which the loop changes.
struct GroupSettings : ProtocolSettings {
  const LiveSettings& live;
  Checkpoints checkpoints;  // As at the start.
  std::string checkpoint_directory;
  Duration digest_interval;
  std::size_t batch_bytes;         // An instance takes values until it has this many bytes.
  std::uint64_t seed;              // Spreads the groups' periodic work.
  std::uint64_t max_copy_bytes;    // A larger copy of on-disk state machines is streamed to a peer.
  std::uint64_t disk_floor_bytes;  // A copy for a peer leaves this much of the disk free.
  RequestIds request_ids{};
  PNode* node = nullptr;  // For Command::node.
  std::uint64_t application_version = 0;
};

inline std::uint64_t CheckpointBlockBytes(const ProtocolSettings& settings) {
  return std::max<std::uint64_t>(settings.page_bytes, 64);
}

}  // namespace synod
