#include "group/wake_up_timer.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace synod {
namespace {

// Timers count by the monotonic clock and cannot be cancelled. So this bounds both how late a step
// of the wall clocks is noticed, and how long a timer that is no longer wanted takes memory.
constexpr Duration kLongestWakeUpTimer = std::chrono::minutes(1);

}  // namespace

void WakeUpTimer::Advance(Term term, const Membership& membership, Time now) {
  // A proposal ends after its execution has been published, so the times read below are new.
  if (state_ && state_->proposals > 0) return;
  const WantedWakeUps wanted = applier_.WatchWakeUps();
  const WallTime due = Earliest(wanted);
  if (due == WallTime::max()) return;
  if (!state_) state_ = std::make_shared<State>();
  if (const WallTime time = clock_.Now(); time < due) return Await(due, time, now);

  if (now < state_->retry_at) return RingAt(state_->retry_at, now);
  if (!state_->failed.exchange(false) && MayPropose(membership)) return Propose(wanted, term);
  // Rare: a wake-up has failed, or cannot be proposed yet.
  state_->retry_at = now + 5 * env_.settings.retry;
  RingAt(state_->retry_at, now);
}

bool WakeUpTimer::MayPropose(const Membership& membership) {
  const Status readable = env_.software.CheckMayPass10(membership, applier_.progress().needs);
  if (!readable.ok() && !std::exchange(state_->warned, true)) {
    env_.services.reporter.Warning("group ", group_, ": wake-ups wait, since ", readable.message());
  }
  return readable.ok() && !env_.disk.full;
}

// The term fences the proposals, so it is this node that stamps them, and no earlier than `time`.
void WakeUpTimer::Propose(const WantedWakeUps& wanted, Term term) {
  const WallTime time = clock_.Stamp();
  const auto on_end = [state = state_, &scheduler = env_.scheduler,
                       group = group_](const Result<Receipt>& receipt) {
    if (!receipt.ok()) state->failed = true;
    if (--state->proposals == 0) scheduler.Wake(group);
  };
  ++state_->proposals;  // Held for the loop below, which may find that the clock has slipped back.
  for (const WantedWakeUp& wake_up : wanted) {
    if (wake_up.time > time) continue;
    ++state_->proposals;
    committer_.SubmitWakeUp(wake_up.smid, term, on_end);
  }
  if (--state_->proposals == 0) env_.scheduler.Wake(group_);
}

// A group's time stands still after the clocks have stepped back. So each further wait for the same
// time is longer than the last, however near that time seems.
void WakeUpTimer::Await(WallTime due, WallTime time, Time now) {
  if (std::exchange(state_->awaited, due) != due) {
    state_->least_wait.Reset();
  } else if (state_->rings_at.load() != kNever) {
    return;
  }
  if (due - kLongestWakeUpTimer > time) return RingAt(now + kLongestWakeUpTimer, now);
  RingAt(now + std::max<Duration>(due - time, state_->least_wait.Next()), now);
}

void WakeUpTimer::RingAt(Time at, Time now) {
  if (at >= state_->rings_at.load()) return;
  state_->rings_at = at;
  env_.services.workers.PostAfter(
      at - now, [state = state_, at, &scheduler = env_.scheduler, group = group_]() mutable {
        if (state->rings_at.compare_exchange_strong(at, kNever)) scheduler.Wake(group);
      });
}

}  // namespace synod
