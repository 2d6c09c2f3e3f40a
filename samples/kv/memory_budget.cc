#include "kv/memory_budget.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace kv {

MemoryBudget::Account::Account(MemoryBudget& budget, std::function<void()> wake)
    : budget_(budget), wake_(std::move(wake)) {}

void MemoryBudget::Account::Hold(std::size_t held) {
  budget_.changed_ |= held < held_;
  budget_.used_ = budget_.used_ - held_ + held;
  held_ = held;
  if (budget_.debtor_ == this && held <= kAllowance) {
    budget_.debtor_ = nullptr;
    budget_.changed_ = true;
  }
}

bool MemoryBudget::Account::Fits(std::size_t more) const {
  const std::size_t share = held_ + more <= kModest ? budget_.limit_ : budget_.limit_ / 4 * 3;
  return budget_.used_ + more <= share;
}

bool MemoryBudget::Account::Ask(std::size_t held, std::size_t more, bool blocked) {
  Hold(held);
  if (held + more <= kAllowance) return true;
  const bool first_in_line = budget_.woken_ == this || budget_.waiters_.empty();
  // The debtor starts nothing new, so that it repays.
  bool granted =
      budget_.debtor_ == this ? blocked : Fits(more) && (first_in_line || held + more <= kModest);
  if (!granted && blocked && first_in_line && budget_.debtor_ == nullptr) {
    budget_.debtor_ = this;
    granted = true;
  }
  if (granted) {
    StopWaiting();
  } else {
    const Wish earlier = refused_.value_or(Wish{more, blocked});
    refused_ = Wish{std::min(earlier.bytes, more), earlier.blocked || blocked};
  }
  return granted;
}

bool MemoryBudget::Account::AskIfSpare(std::size_t held, std::size_t more) {
  Hold(held);
  return budget_.waiters_.empty() && budget_.used_ + more <= budget_.limit_ / 2;
}

void MemoryBudget::Account::StopWaiting() {
  if (place_) budget_.waiters_.erase(*place_);
  place_.reset();
}

void MemoryBudget::Account::EndRound(std::size_t held) {
  Hold(held);
  if (const std::optional<Wish> refused = std::exchange(refused_, std::nullopt)) {
    wish_ = *refused;
    budget_.changed_ |= budget_.woken_ != this || !place_;
    if (!place_) {
      place_ = budget_.waiters_.insert(budget_.waiters_.end(), this);
      waiting_since_ = budget_.ticks_;
    }
  } else {
    StopWaiting();
  }
}

void MemoryBudget::WakeWaiters() {
  while (woken_ == nullptr && std::exchange(changed_, false)) {
    // The rounds change the list, but a client that waits does not end in one.
    for (Account* account : std::vector(waiters_.begin(), waiters_.end())) {
      if (!account->waiting() || debtor_ == account) continue;
      const bool may_overdraw = account->wish_.blocked && debtor_ == nullptr;
      if (!may_overdraw && !account->Fits(account->wish_.bytes)) continue;
      woken_ = account;
      account->wake_();
      woken_ = nullptr;
    }
  }
}

std::uint64_t MemoryBudget::Tick() {
  ++ticks_;
  return waiters_.empty() ? 0 : ticks_ - waiters_.front()->waiting_since_;
}

}  // namespace kv
