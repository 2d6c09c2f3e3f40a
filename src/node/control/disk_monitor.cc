#include "node/control/disk_monitor.h"

#include "base/text.h"

namespace synod {

Status DiskMonitor::DescribeSpeed() const {
  if (stalled_) return {StatusCode::kDeadlineExceeded, "the disk is slow, and has stalled"};
  if (!speed_.slow()) return Status::Ok();
  return Error(StatusCode::kDeadlineExceeded, "the disk is slow: a write takes ",
               Milliseconds(speed_.latency()), " ms");
}

std::uint64_t DiskMonitor::headroom() const {
  return usage_.checkpoint_sizes.empty() ? 0 : *usage_.checkpoint_sizes.rbegin();
}

bool DiskMonitor::OnUsage(const LogUsage& usage) {
  usage_.tight = usage.disk_tight;
  if (std::exchange(usage_.full, usage.disk_full) == usage.disk_full) return false;
  reporter_.Warning(usage.disk_full ? "the disk is nearly full: proposals are refused"
                                    : "the disk has room again");
  return true;
}

void DiskMonitor::Check(const Reading& reading, Time now) {
  if (reading.progressed || !reading.has_log) waiting_since_ = kNever;
  if (reading.has_log) {
    const bool was_slow = speed_.slow();
    speed_.Update(reading.synced, now);
    if (speed_.slow() != was_slow) {
      reporter_.Warning(was_slow ? "the disk is no longer slow"
                                 : "the disk stays slow: this node hands over its groups");
    }
  }
  const bool stalled = now >= After(std::min(waiting_since_, reading.busy_since), patience_);
  if (std::exchange(stalled_, stalled) != stalled) {
    reporter_.Warning(stalled ? "the disk has stalled: this node stops leading and voting"
                              : "the disk answers again");
  }
}

}  // namespace synod
