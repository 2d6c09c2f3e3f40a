#include "node/control/snapshot_publisher.h"

#include <utility>

namespace synod {

SnapshotPublisher::SnapshotPublisher(const Liveness& liveness, const DirectoryGuard& guard,
                                     const DiskMonitor& disk, const GroupCounts& counts,
                                     Reporter reporter, Duration lease, Time now)
    : liveness_(liveness),
      guard_(guard),
      disk_(disk),
      counts_(counts),
      reporter_(std::move(reporter)),
      lease_(lease),
      published_({.at = now, .directory = guard.Describe()}) {}

void SnapshotPublisher::Publish(std::uint64_t scrubs, Time now) {
  if (!std::exchange(stale_, false) && now < published_.own().at + kSnapshotInterval) return;
  NodeStatusSnapshot snapshot = liveness_.Describe(now);
  ReportClock(snapshot.clock, now);
  snapshot.disk_stalled = disk_.stalled();
  snapshot.disk_speed = disk_.DescribeSpeed();
  snapshot.directory = guard_.Describe();
  snapshot.scrubs = scrubs;
  if (counts_.leaving > 0) {
    snapshot.safe_to_stop = {StatusCode::kNoMajority,
                             "this node has left a group whose new members have yet to take over"};
  }
  published_.Update([&](NodeStatusSnapshot& last) { std::swap(last, snapshot); });
}

// A clock that hovers at the limit must not flood the log.
void SnapshotPublisher::ReportClock(const Status& clock, Time now) {
  if (clock.ok() != clock_reported_ || now < report_clock_at_) return;
  clock_reported_ = !clock.ok();
  if (clock_reported_) report_clock_at_ = now + 10 * lease_;
  reporter_.Warning(clock.ok() ? "the wall clocks agree again" : clock.message());
}

}  // namespace synod
