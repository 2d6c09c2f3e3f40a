#pragma once

#include <optional>
#include <vector>

#include "base/mutex.h"
#include "base/runtime.h"
#include "group/env/peer_clocks.h"

namespace synod {

// A group's time on this node. It follows the voters' wall clocks while a majority of them agrees,
// and otherwise goes on from the last good time by the monotonic clock. Thread-safe.
class GroupClock {
 public:
  // `has_stamps` says that the log holds some, though none has been observed yet.
  GroupClock(const PeerClocks& peers, const Clock& clock, bool has_stamps)
      : peers_(peers), clock_(clock), has_stamps_(has_stamps) {}

  void SetVoters(const std::vector<NodeId>& voters);

  // No earlier than any stamp made or observed.
  WallTime Now() const;

  // The same, for a value that this node proposes as master.
  WallTime Stamp();

  // The log holds `stamp`.
  void Observe(WallTime stamp, Time now);

  // Notes the majority's time, if there is one, so that an idle group has a recent time to go on
  // from.
  void Refresh(Time now);

 private:
  struct Anchor {
    WallTime time;
    Time at;
  };

  WallTime Read(Time now) const SYNOD_REQUIRES(mutex_);

  const PeerClocks& peers_;
  const Clock& clock_;
  const bool has_stamps_;
  mutable Mutex mutex_;
  std::vector<NodeId> voters_ SYNOD_GUARDED_BY(mutex_);
  WallTime last_stamp_ SYNOD_GUARDED_BY(mutex_){};
  std::optional<Anchor> anchor_ SYNOD_GUARDED_BY(mutex_);
};

}  // namespace synod
