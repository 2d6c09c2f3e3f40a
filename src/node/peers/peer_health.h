#pragma once

#include <cstdint>

#include "base/flat_map.h"
#include "base/time.h"
#include "node/peers/failure_detector.h"
#include "node/wire/envelope.h"

namespace synod {

// What each peer has last said of itself. Loop only.
class PeerHealth {
 public:
  // As in Heartbeat. The defaults stand for a node that has said nothing.
  struct Report {
    bool fit = false;
    std::uint32_t priority = 1;
    bool disk_full = false;
    bool disk_slow = false;
    bool whole = false;
    bool behind = false;
    bool auto_readmit = false;
    std::uint64_t changes = 0;
  };

  // `detector` must outlive it, and know each peer that has a report here.
  explicit PeerHealth(const FailureDetector& detector) : detector_(detector) {}

  Report Of(NodeId node) const {
    const auto report = reports_.find(node);
    return report != reports_.end() ? report->second : Report{};
  }

  // True if something that groups act on has changed: priority, disk_slow or auto_readmit.
  bool OnHeartbeat(NodeId node, const Heartbeat& heartbeat) {
    Report& report = reports_[node];
    const bool changed = report.priority != heartbeat.priority ||
                         report.disk_slow != heartbeat.disk_slow ||
                         report.auto_readmit != heartbeat.auto_readmit;
    report = {.fit = heartbeat.fit,
              .priority = heartbeat.priority,
              .disk_full = heartbeat.disk_full,
              .disk_slow = heartbeat.disk_slow,
              .whole = heartbeat.whole,
              .behind = heartbeat.behind,
              .auto_readmit = heartbeat.auto_readmit,
              .changes = heartbeat.changes};
    return changed;
  }

  // A reply may show a new start to be up before its first heartbeat. Until then, assume the worst.
  void OnNewStart(NodeId node) {
    Report& report = reports_[node];
    report.auto_readmit = false;
    report.behind = true;
  }

  // A peer that is no longer heard counts as neither fit nor full.
  void Refresh(Time now) {
    for (auto& [node, report] : reports_) {
      if (!detector_.IsHeard(node, now)) report.fit = report.disk_full = false;
    }
  }

  void Forget(NodeId node) { reports_.erase(node); }

  const FlatMap<NodeId, Report>& reports() const { return reports_; }

 private:
  const FailureDetector& detector_;
  FlatMap<NodeId, Report> reports_;
};

}  // namespace synod
