#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/flat_map.h"
#include "base/mutex.h"
#include "base/runtime.h"
#include "synod/status.h"
#include "synod/types.h"

namespace synod {

// Two wall clocks agree while they may be this close, given how long their readings took.
inline constexpr Duration kMaxClockSkew = std::chrono::seconds(1);

// The other nodes' wall clocks, as their answers to heartbeats have shown them. A reading runs on
// by this node's monotonic clock, so a step of this node's wall clock shows at once. Thread-safe.
class PeerClocks {
 public:
  // A reading lasts for `lifetime` from when it was asked for.
  PeerClocks(NodeId self, const Clock& clock, Duration lifetime)
      : self_(self), clock_(clock), lifetime_(lifetime) {}

  // `node` read its clock between `asked` and `now`. Release 1.0 gives no reading, and abstains:
  // majorities are counted without it.
  void Set(NodeId node, std::optional<WallTime> reading, Time asked, Time now);
  void Forget(NodeId node);

  // The time by a majority of `voters` whose clocks agree, if there is one. It is this node's own
  // if that is among them.
  std::optional<WallTime> Agreed(std::span<const NodeId> voters) const;

  // The earliest of their clocks and this node's.
  WallTime Earliest(std::span<const NodeId> voters) const;

  // How far it is ahead of this node's, if it has been read.
  std::optional<Duration> OffsetOf(NodeId node) const;

  // As NodeStatus::clock, among all the nodes that answer.
  Status Check() const;

 private:
  struct Reading {
    Time asked;
    std::optional<Duration> base;  // Its wall clock less this node's monotonic one.
    Duration error{};
  };

  // A clock as an offset from this node's wall clock.
  struct Estimate {
    Duration offset{};
    Duration error{};

    bool Covers(Duration point) const;
  };
  struct Poll {
    WallTime own;
    std::vector<Estimate> estimates;  // This node's is first, if it is polled.
    std::size_t electors = 0;         // Those that are silent count too.
  };

  Poll Take(std::span<const NodeId> nodes) const;
  static std::optional<Duration> Decide(const Poll& poll);

  const NodeId self_;
  const Clock& clock_;
  const Duration lifetime_;
  mutable Mutex mutex_;
  FlatMap<NodeId, Reading> readings_ SYNOD_GUARDED_BY(mutex_);
};

}  // namespace synod
