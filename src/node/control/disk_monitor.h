#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "base/reporter.h"
#include "group/env/disk_usage.h"
#include "node/control/disk_speed.h"
#include "storage/log.h"

namespace synod {

// Judges whether the node's disk is full, slow or stalled, and logs each change. Loop only.
class DiskMonitor {
 public:
  // The disk has stalled once a sync has taken `patience`.
  DiskMonitor(Reporter reporter, Duration lease, Duration patience)
      : reporter_(std::move(reporter)), patience_(patience), speed_(lease) {}

  DiskUsage& usage() { return usage_; }
  bool slow() const { return speed_.slow(); }
  bool stalled() const { return stalled_; }

  // Why the disk counts as slow, if it does.
  Status DescribeSpeed() const;

  // The room that the log must leave for the largest checkpoint.
  std::uint64_t headroom() const;

  // True if the disk has become full, or has room again.
  bool OnUsage(const LogUsage& usage);

  // Of an append that is to be synced. `backlog` has to be written before that.
  void OnAppend(Ticket ticket, std::size_t backlog, Time now) {
    speed_.OnAppend(ticket, backlog, now);
  }

  // At the end of a round that leaves groups waiting for a sync.
  void OnWaiting(Time now) { waiting_since_ = std::min(waiting_since_, now); }

  struct Reading {
    Ticket synced;
    bool progressed;  // The sync that the groups have waited for longest is done, or none waits.
    bool has_log;     // False while an unreadable log waits to be set aside.
    Time busy_since;  // As in Log.
  };

  // At the start of each round.
  void Check(const Reading& reading, Time now);

 private:
  const Reporter reporter_;
  const Duration patience_;
  DiskUsage usage_;
  DiskSpeed speed_;
  Time waiting_since_ = kNever;  // For the next sync.
  bool stalled_ = false;
};

}  // namespace synod
