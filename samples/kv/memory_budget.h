// Bounds the memory that all clients together make the node hold.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <optional>

namespace kv {

// A client asks before it grows, and waits if it is refused. What it may have depends on its size:
//
//   up to kAllowance   always
//   up to kModest      while the total stays within the limit
//   more               while the total stays within 3/4 of the limit, after those that wait
//
// Clients may wait for more while they hold some, and one command may need more than the limit. So
// that they cannot deadlock, one waiting client at a time may overdraw to finish its command. The
// total is thus at most the limit, plus the allowances, plus what one client can hold.
//
// Everything runs on one thread.
class MemoryBudget {
 public:
  static constexpr std::size_t kAllowance = std::size_t{64} << 10;
  static constexpr std::size_t kModest = std::size_t{2} << 20;

  // One client's share. The client works in rounds: it asks for all that it can use now, and then
  // calls EndRound and WakeWaiters. `held` is always all that it holds at that moment.
  class Account {
   public:
    // `wake` runs a round, once something that was refused may be had.
    Account(MemoryBudget& budget, std::function<void()> wake);
    Account(const Account&) = delete;
    Account& operator=(const Account&) = delete;

    // `blocked` says that the client can free nothing until it gets `more`.
    bool Ask(std::size_t held, std::size_t more, bool blocked);

    // For what the client can do without. It does not wait for it.
    bool AskIfSpare(std::size_t held, std::size_t more);

    // The last call must have `held` zero and no refusal.
    void EndRound(std::size_t held);

    std::size_t held() const { return held_; }
    bool waiting() const { return place_.has_value(); }

   private:
    friend class MemoryBudget;

    struct Wish {
      std::size_t bytes;
      bool blocked;
    };

    void Hold(std::size_t held);
    bool Fits(std::size_t more) const;
    void StopWaiting();

    MemoryBudget& budget_;
    const std::function<void()> wake_;
    std::size_t held_ = 0;
    std::optional<Wish> refused_;  // The least that this round has been refused.
    Wish wish_{};                  // The same of the last round, while it waits.
    std::optional<std::list<Account*>::iterator> place_;
    std::uint64_t waiting_since_ = 0;
  };

  explicit MemoryBudget(std::size_t limit) : limit_(limit) {}

  std::size_t limit() const { return limit_; }
  std::size_t used() const { return used_; }
  std::size_t waiting() const { return waiters_.size(); }

  // Runs the rounds of the waiting clients that may now go on. Within such a round it does nothing.
  void WakeWaiters();

  // Counts one tick of the caller's timer, and returns for how many a client has now waited.
  std::uint64_t Tick();

 private:
  const std::size_t limit_;
  std::size_t used_ = 0;
  std::uint64_t ticks_ = 0;
  std::list<Account*> waiters_;  // The oldest first.
  Account* woken_ = nullptr;     // Whose round WakeWaiters is running.
  Account* debtor_ = nullptr;    // Who has overdrawn, until it is back within its allowance.
  bool changed_ = false;         // Since WakeWaiters last looked.
};

}  // namespace kv
