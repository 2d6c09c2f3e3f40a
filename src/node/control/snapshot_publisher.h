#pragma once

#include <cstdint>

#include "base/published.h"
#include "base/reporter.h"
#include "group/env/group_counts.h"
#include "node/control/disk_monitor.h"
#include "node/peers/directory_guard.h"
#include "node/peers/liveness.h"
#include "node/status/node_status_snapshot.h"

namespace synod {

// Copies what only the loop may read of the node and its peers into a snapshot for other threads.
// Loop only, except for snapshot().
class SnapshotPublisher {
 public:
  // The references must outlive it.
  SnapshotPublisher(const Liveness& liveness, const DirectoryGuard& guard, const DiskMonitor& disk,
                    const GroupCounts& counts, Reporter reporter, Duration lease, Time now);

  NodeStatusSnapshot snapshot() const { return published_.Copy(); }

  // The next Publish must not be skipped.
  void Invalidate() { stale_ = true; }

  // At the end of each round. Does nothing if the last snapshot is recent and valid.
  void Publish(std::uint64_t scrubs, Time now);

 private:
  void ReportClock(const Status& clock, Time now);

  const Liveness& liveness_;
  const DirectoryGuard& guard_;
  const DiskMonitor& disk_;
  const GroupCounts& counts_;
  const Reporter reporter_;
  const Duration lease_;

  Published<NodeStatusSnapshot> published_;
  bool stale_ = true;
  bool clock_reported_ = false;  // The log last said that the wall clock is wrong.
  Time report_clock_at_{};       // Until then it says no more about the clock.
};

}  // namespace synod
