#pragma once

#include <cstddef>
#include <cstdint>

#include "base/backoff.h"
#include "instance/context.h"

namespace synod {

// When a replica that has no master stands for election, and how long a candidate or master goes on
// without progress. It affects only who tries and when, so safety does not rest on it.
class ElectionTimer {
 public:
  // `settings` must outlive it.
  explicit ElectionTimer(const ProtocolSettings& settings)
      : settings_(settings), longer_patience_(2 * settings.patience, 64 * settings.patience) {}

  bool scheduled() const { return stand_at_ != kNever; }
  bool IsDue(Time now) const { return now >= stand_at_; }

  // Picks this replica's time to stand. `rank` of the `voters` are to stand before it.
  void Schedule(std::size_t rank, std::size_t voters, Time now, std::uint64_t random);
  void StandAtOnce(Time now) { stand_at_ = now; }
  void Cancel() { stand_at_ = kNever; }

  // A replica that has lost its last attempt lets all the others go first.
  void set_lost_last_attempt(bool lost) { lost_last_attempt_ = lost; }

  // The last master has gone, and `successor`, if it names a node, gets a head start. The next
  // promise ends that.
  void Restart(const Successor& successor);
  void OnNewPromise();

  // This replica stands. Returns what it asks the voters.
  PreVote BeginAttempt(const Ballot& promised);
  bool placed() const { return placed_; }  // Whether that attempt is at a caller's wish.

  // If values take longer to cross the network than a master waits, each attempt fails like the
  // last. So each timeout doubles the patience, until the chosen mark moves.
  void OnTimeout(InstanceId chosen);
  Duration Patience(InstanceId chosen) const;

 private:
  const ProtocolSettings& settings_;
  Time stand_at_ = kNever;
  Successor successor_;
  bool lost_last_attempt_ = false;
  bool placed_ = false;
  std::uint64_t attempts_ = 0;
  InstanceId timed_out_at_ = 0;  // The chosen mark at the last timeout.
  Backoff longer_patience_;
};

}  // namespace synod
