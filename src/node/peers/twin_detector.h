#pragma once

#include <cstdint>
#include <map>

#include "base/time.h"
#include "instance/types.h"

namespace synod {

// Tells a twin from a restart. Both are a rival: a process that speaks under a peer's id and is not
// the believed start. After a restart the believed start falls silent. A rival is a twin if both go
// on speaking for a lease. A node on an old copy or a damaged log answers nothing, and so stays a
// rival. Loop only.
class TwinDetector {
 public:
  enum class News : std::uint8_t {
    kNone,
    kNewRival,  // It may be a restart, which a prompt heartbeat lets prove itself.
    kTwin,      // Said once, until the believed start falls silent and another rival appears.
  };

  explicit TwinDetector(Duration lease) : lease_(lease) {}

  // `start` has sent a heartbeat as `node`. The believed start counts as heard until `heard_until`,
  // which is a lease after its last heartbeat.
  News OnRival(NodeId node, StartId start, Time heard_until, Time now) {
    Rival& rival = rivals_[node];
    rival.heard_until = now + lease_;
    const bool believed_is_silent = now >= heard_until;
    if (start != rival.start) {
      // With several rivals at once, each is watched for long enough to be judged.
      if (!believed_is_silent && now < rival.since + 2 * lease_) return News::kNone;
      rival = {start, now, rival.heard_until, rival.reported && !believed_is_silent};
      return News::kNewRival;
    }
    const bool both_went_on = now >= rival.since + lease_ && !believed_is_silent &&
                              heard_until >= rival.since + 2 * lease_;
    if (!both_went_on || rival.reported) return News::kNone;
    rival.reported = true;
    return News::kTwin;
  }

  // Whether some rival has spoken as `node` within a lease.
  bool IsHeard(NodeId node, Time now) const {
    const auto rival = rivals_.find(node);
    return rival != rivals_.end() && now < rival->second.heard_until;
  }

  void Forget(NodeId node) { rivals_.erase(node); }

 private:
  struct Rival {
    StartId start{};
    Time since{};
    Time heard_until{};
    bool reported = false;
  };

  const Duration lease_;
  std::map<NodeId, Rival> rivals_;
};

}  // namespace synod
