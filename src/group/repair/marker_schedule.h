#pragma once

#include <optional>

#include "base/runtime.h"
#include "group/env/scheduler.h"
#include "group/env/settings.h"

namespace synod {

// Tells a master when to propose a marker: the empty batch at which every replica takes its
// digests. One is wanted an interval after new commands, and when a member asks. Loop only.
class MarkerSchedule {
 public:
  MarkerSchedule(GroupId group, const GroupSettings& settings, Executor& timers,
                 Scheduler& scheduler)
      : group_(group), settings_(settings), timers_(timers), scheduler_(scheduler) {}

  // At every replica, for each chosen batch.
  void OnCommands() { has_new_commands_ = true; }
  void OnMarker();

  // Forgets the requests and proposals of an earlier term.
  void OnNotMaster();

  // The rest is for a master.

  // A member wants a marker later than instance `after`.
  void OnRequest(InstanceId after);

  // Begins the interval if there are new commands, and has the group woken at its end.
  // `hashing_time` is what this replica's last digests took.
  void SetTimer(InstanceId last_marker, Duration hashing_time, Time now);

  // Also drops a request that `last_marker` has met.
  bool WantsMarker(InstanceId chosen, InstanceId last_marker, Time now);
  void OnProposed(InstanceId instance);

 private:
  const GroupId group_;
  const GroupSettings& settings_;
  Executor& timers_;
  Scheduler& scheduler_;
  bool has_new_commands_ = false;  // Since the last marker.
  Time due_at_ = kNever;           // Set while the timer runs, and until the marker is chosen.
  std::optional<InstanceId> requested_after_;
  InstanceId proposed_ = 0;  // The last marker of this term.
};

}  // namespace synod
