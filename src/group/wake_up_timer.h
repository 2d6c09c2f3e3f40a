#pragma once

#include <atomic>
#include <memory>

#include "base/backoff.h"
#include "group/apply/applier.h"
#include "group/calls/committer.h"
#include "group/env/group_clock.h"
#include "group/group_env.h"

namespace synod {

// At a master: waits for the times that the state machines have asked for, and then proposes their
// wake-ups. Only the log makes a replica call WakeUp, so nothing here has to be deterministic. It
// needs no ticks. Loop only.
class WakeUpTimer {
 public:
  WakeUpTimer(GroupId group, const GroupEnv& env, Committer& committer, Applier& applier,
              GroupClock& clock)
      : group_(group), env_(env), committer_(committer), applier_(applier), clock_(clock) {}

  // In each full turn of a master that has executed all terms before its own `term`.
  void Advance(Term term, const Membership& membership, Time now);

 private:
  // Shared with timers and callbacks, which may outlast the group.
  struct State {
    std::atomic<int> proposals = 0;       // Those that have not ended.
    std::atomic<bool> failed = false;     // One has failed since the loop last looked.
    std::atomic<Time> rings_at = kNever;  // Of the earliest timer that has yet to ring.

    // Loop only.
    bool warned = false;
    Time retry_at{};
    WallTime awaited{};  // The time for which the last timer was set.
    Backoff least_wait{std::chrono::milliseconds(1), std::chrono::seconds(1)};
  };

  bool MayPropose(const Membership& membership);
  void Propose(const WantedWakeUps& wanted, Term term);
  void Await(WallTime due, WallTime time, Time now);
  void RingAt(Time at, Time now);

  const GroupId group_;
  const GroupEnv& env_;
  Committer& committer_;
  Applier& applier_;
  GroupClock& clock_;
  std::shared_ptr<State> state_;  // Null until a state machine has asked for a wake-up.
};

}  // namespace synod
