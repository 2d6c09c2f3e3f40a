#pragma once

#include <utility>

#include "base/check.h"
#include "base/mutex.h"
#include "base/runtime.h"

namespace synod {

// Runs rounds over whatever has been added to an Inbox, one round at a time, on no fixed thread.
// The thread that finds it idle runs the first rounds itself, which spares a lone value the
// hand-offs between threads; if work keeps coming, the executor takes over. Thread-safe.
template <typename Inbox>
class Strand {
 public:
  // `round` must leave its inbox empty.
  Strand(Executor& executor, int inline_rounds, Function<void(Inbox&)> round)
      : executor_(executor), inline_rounds_(inline_rounds), round_(std::move(round)) {}

  // `add` is called with the inbox, under a lock, and returns whether that calls for a round.
  // The caller must hold no lock that a round takes.
  void Add(auto add) {
    MutexLock lock(mutex_);
    if (halted_ || !add(filling_)) return;
    pending_ = true;
    if (std::exchange(owned_, true) || Drive(inline_rounds_)) return;
    lock.Unlock();
    HandOver();
  }

  // Waits for the round under way. No other follows. Not from a round.
  void Halt() {
    const MutexLock lock(mutex_);
    halted_ = true;
    while (in_round_) round_ended_.Wait(mutex_);
  }

 private:
  static constexpr int kExecutorRounds = 64;  // Then its timers get their turn.

  // Runs at most `rounds` rounds. False if work is left, and then the caller must hand over.
  bool Drive(int rounds) SYNOD_REQUIRES(mutex_) {
    SYNOD_CHECK(owned_ && !in_round_);
    for (; pending_ && !halted_; --rounds) {
      if (rounds == 0) return false;
      pending_ = false;
      in_round_ = true;
      std::swap(filling_, draining_);
      {
        const MutexUnlock unlocked(mutex_);
        round_(draining_);
      }
      in_round_ = false;
    }
    owned_ = false;
    if (halted_) round_ended_.NotifyAll();
    return true;
  }

  void HandOver() SYNOD_EXCLUDES(mutex_) {
    executor_.Post([this] {
      MutexLock lock(mutex_);
      if (Drive(kExecutorRounds)) return;
      lock.Unlock();
      HandOver();
    });
  }

  Executor& executor_;
  const int inline_rounds_;
  Function<void(Inbox&)> round_;
  Inbox draining_{};  // Belongs to the round under way.

  Mutex mutex_;
  CondVar round_ended_;
  Inbox filling_ SYNOD_GUARDED_BY(mutex_){};
  bool pending_ SYNOD_GUARDED_BY(mutex_) = false;
  bool owned_ SYNOD_GUARDED_BY(mutex_) = false;  // A thread drives it, or it is handed over.
  bool in_round_ SYNOD_GUARDED_BY(mutex_) = false;
  bool halted_ SYNOD_GUARDED_BY(mutex_) = false;
};

}  // namespace synod
