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
    const MutexLock lock(mutex_);
    if (halted_ || !add(filling_)) return;
    pending_ = true;
    if (!std::exchange(owned_, true)) Drive(inline_rounds_);
  }

  // Waits for the round under way. No other follows. Not from a round.
  void Halt() {
    const MutexLock lock(mutex_);
    halted_ = true;
    while (in_round_) round_ended_.Wait(mutex_);
  }

 private:
  static constexpr int kExecutorRounds = 64;  // Then its timers get their turn.

  // Runs rounds while there is work. After `rounds` of them, the executor takes over.
  void Drive(int rounds) SYNOD_REQUIRES(mutex_) {
    SYNOD_CHECK(owned_ && !in_round_);
    for (; pending_ && !halted_; --rounds) {
      if (rounds == 0) {
        mutex_.Unlock();
        executor_.Post([this] {
          const MutexLock lock(mutex_);
          Drive(kExecutorRounds);
        });
        mutex_.Lock();
        return;
      }
      pending_ = false;
      in_round_ = true;
      std::swap(filling_, draining_);
      mutex_.Unlock();
      round_(draining_);
      mutex_.Lock();
      in_round_ = false;
    }
    owned_ = false;
    if (halted_) round_ended_.NotifyAll();
  }

  Executor& executor_;
  const int inline_rounds_;
  Function<void(Inbox&)> round_;
  Inbox draining_{};  // Belongs to the round under way.

  Mutex mutex_;
  CondVar round_ended_;
  Inbox filling_ SYNOD_GUARDED_BY(mutex_){};
  bool pending_ SYNOD_GUARDED_BY(mutex_) = false;
  bool owned_ SYNOD_GUARDED_BY(mutex_) =
      false;  // Some thread drives it, or a task to do so is posted.
  bool in_round_ SYNOD_GUARDED_BY(mutex_) = false;
  bool halted_ SYNOD_GUARDED_BY(mutex_) = false;
};

}  // namespace synod
