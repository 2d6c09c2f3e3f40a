#pragma once

#include <condition_variable>
#include <mutex>
#include <utility>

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
    std::unique_lock lock(mutex_);
    if (halted_ || !add(filling_)) return;
    pending_ = true;
    if (!std::exchange(owned_, true)) Drive(lock, inline_rounds_);
  }

  // Waits for the round under way. No other follows. Not from a round.
  void Halt() {
    std::unique_lock lock(mutex_);
    halted_ = true;
    round_ended_.wait(lock, [&] { return !in_round_; });
  }

 private:
  static constexpr int kExecutorRounds = 64;  // Then its timers get their turn.

  void Drive(std::unique_lock<std::mutex>& lock, int rounds) {
    for (; pending_ && !halted_; --rounds) {
      if (rounds == 0) {
        lock.unlock();
        executor_.Post([this] {
          std::unique_lock relock(mutex_);
          Drive(relock, kExecutorRounds);
        });
        return;
      }
      pending_ = false;
      in_round_ = true;
      std::swap(filling_, draining_);
      lock.unlock();
      round_(draining_);
      lock.lock();
      in_round_ = false;
    }
    owned_ = false;
    if (halted_) round_ended_.notify_all();
  }

  Executor& executor_;
  const int inline_rounds_;
  Function<void(Inbox&)> round_;
  Inbox draining_;

  std::mutex mutex_;
  std::condition_variable round_ended_;
  Inbox filling_;
  bool pending_ = false;
  bool owned_ = false;  // Some thread drives it, or a task to do so is posted.
  bool in_round_ = false;
  bool halted_ = false;
};

}  // namespace synod
