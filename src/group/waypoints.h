#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "group/ledger.h"

namespace synod {

// The ledger as it stood at a few instances of the log that is kept. The log can be read only from
// one of these, since only a ledger tells commands from repeats; so it is trimmed only to one of
// these too, and the first is always the trim point. Thread-safe.
class Waypoints {
 public:
  // `ledgers` is in order and not empty. New ones are at least `spacing` bytes of log apart.
  Waypoints(std::vector<Ledger> ledgers, std::uint64_t spacing)
      : spacing_(spacing), ledgers_(std::move(ledgers)) {}

  // `ledger` has reached the end of an instance.
  void Offer(const Ledger& ledger) {
    const std::lock_guard lock(mutex_);
    const std::uint64_t last = ledgers_.back().log_bytes;
    const std::uint64_t span = last - ledgers_.front().log_bytes;
    if (ledger.log_bytes < last + std::max(spacing_, span / kMost)) return;
    ledgers_.push_back(ledger);
    if (ledgers_.size() < 2 * kMost) return;
    for (std::size_t kept = 1; kept < kMost; ++kept) ledgers_[kept] = std::move(ledgers_[2 * kept]);
    ledgers_.resize(kMost);
  }

  void StartAt(const Ledger& first) {
    const std::lock_guard lock(mutex_);
    ledgers_.erase(ledgers_.begin(), FirstAfter(first.mark.instance));
    ledgers_.insert(ledgers_.begin(), first);
  }

  // Those before `instance`. There are none if it is trimmed.
  std::vector<Ledger> AllBefore(InstanceId instance) const {
    const std::lock_guard lock(mutex_);
    return {ledgers_.begin(), instance == 0 ? ledgers_.begin() : FirstAfter(instance - 1)};
  }

  // `instance` must not be trimmed.
  Ledger LastBefore(InstanceId instance) const {
    const std::lock_guard lock(mutex_);
    return *std::prev(FirstAfter(instance - 1));
  }

  // The first mark from `instance` on, if there is one.
  std::optional<Mark> MarkFrom(InstanceId instance) const {
    const std::lock_guard lock(mutex_);
    const auto found = FirstAfter(instance - 1);
    return found == ledgers_.end() ? std::nullopt : std::optional(found->mark);
  }

 private:
  static constexpr std::size_t kMost = 128;

  std::vector<Ledger>::const_iterator FirstAfter(InstanceId instance) const {
    return std::ranges::upper_bound(ledgers_, instance, {},
                                    [](const Ledger& ledger) { return ledger.mark.instance; });
  }

  const std::uint64_t spacing_;
  mutable std::mutex mutex_;
  std::vector<Ledger> ledgers_;
};

}  // namespace synod
