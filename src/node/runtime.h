// Everything outside a node, so that the simulator can run one on a single thread.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>

#include "base/file_system.h"
#include "base/reporter.h"
#include "base/runtime.h"
#include "storage/index_store.h"
#include "synod/options.h"
#include "synod/transport.h"

namespace synod {

// Sizes that users need not choose. The simulator shrinks them to reach their limits.
struct Tuning {
  std::size_t window_instances = 256;
  std::size_t window_bytes = std::size_t{16} << 20;
  std::size_t page_bytes = std::size_t{1} << 20;   // Of a promise, fetch, replay or transfer.
  std::size_t batch_bytes = std::size_t{1} << 20;  // An instance takes values until it has this.
  std::size_t max_elections = 512;  // At once, per node. Readmissions have an eighth.
  std::size_t max_fetches = 16;     // At once, per node. Replays have as many.
  std::size_t round_ticks = 256;    // Of the groups whose ticks are due, a round takes so many.
  std::size_t inline_send_bytes = std::size_t{64} << 10;  // As in FrameSender.
  int inline_rounds = 2;  // How many rounds a thread that wakes the loop runs before it hands over.

  // A copy of on-disk state machines for a peer is streamed beyond this, even if the disk has room.
  std::uint64_t max_copy_bytes = std::numeric_limits<std::uint64_t>::max();
};

// Catch-up takes its share of the memory budget through these sizes.
inline Tuning TuningFor(std::size_t memory_budget_bytes) {
  const std::size_t share = memory_budget_bytes / 64;
  Tuning tuning;
  tuning.window_bytes = std::min(tuning.window_bytes, 4 * share);
  tuning.page_bytes = std::min(tuning.page_bytes, std::bit_floor(share));
  tuning.batch_bytes = std::min(tuning.batch_bytes, share);
  tuning.max_fetches = std::min(tuning.max_fetches, 2 * share / tuning.page_bytes);
  return tuning;
}

// How long a node goes on without a majority, its disk or a peer's clock before it gives up on
// that.
inline Duration PatienceFor(const Options& options) { return 3 * Duration(options.lease); }

// The limit of the frames that wait for a round, and of the writes that wait for the disk.
inline std::size_t QueueBytesFor(const Options& options) { return options.memory_budget_bytes / 8; }

inline Reporter ReporterFor(const Options& options) {
  return {options.logger, options.log_level, Text("node ", options.node_id, ": ")};
}

// All of these outlive the node. Each executor but `workers` and `snapshots` has one thread.
struct Runtime {
  const Clock& clock;
  FileSystem& files;
  Transport& transport;
  Executor& loop;        // The protocol and its timers.
  Executor& writer;      // The log's writes and syncs.
  Executor& background;  // The log's index and reads.
  Executor& workers;     // State machines, and the callbacks of what they answer.
  Executor& notifier;    // The other callbacks. It shares the wake-ups of `workers`.
  Executor& events;      // Listeners.
  Executor& snapshots;   // Writes and restores checkpoints, which may take long.
  Executor& transfers;   // Reads, writes and removes the blocks and files of checkpoints.
  Executor& sender;      // Encodes and sends large frames.
  IndexStoreOpener open_index;
  std::uint64_t seed = 0;
  Tuning tuning{};
  std::optional<Reporter> reporter{};  // Shared with the transport. Else the node makes its own.
};

}  // namespace synod
