#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>

#include "base/time.h"
#include "storage/log.h"

namespace synod {

// Judges whether the disk stays slow, by timing one append at a time. Loop only.
class DiskSpeed {
 public:
  explicit DiskSpeed(Duration lease) : lease_(lease) {}

  bool slow() const { return slow_; }
  Duration latency() const { return latency_; }  // Of the last slow append.

  // `backlog` is what has to be written before this append is synced.
  void OnAppend(Ticket ticket, std::size_t backlog, Time now) {
    if (ticket_ != 0) return;
    ticket_ = ticket;
    began_ = now;
    limit_ = std::max<Duration>(lease_ / 10, kLeastLimit) + kPerByte * backlog;
  }

  // One long sync proves nothing, and neither does one quick one.
  void Update(Ticket synced, Time now) {
    if (ticket_ != 0 && now - began_ > limit_) {
      latency_ = synced >= ticket_ ? now - began_ : std::max(latency_, now - began_);
      last_slow_ = now;
      slow_ |= now >= After(slow_since_, 2 * lease_);
      if (synced >= ticket_) slow_since_ = std::min(slow_since_, began_);
    } else if (ticket_ != 0 && synced >= ticket_) {
      slow_since_ = kNever;
      slow_ &= now < last_slow_ + 3 * lease_;
    } else if (now >= last_slow_ + 10 * lease_) {
      slow_since_ = kNever;
      slow_ = false;
    }
    if (synced >= ticket_) ticket_ = 0;
  }

 private:
  static constexpr Duration kLeastLimit = std::chrono::milliseconds(50);
  static constexpr Duration kPerByte = std::chrono::nanoseconds(20);  // 50 MB/s

  const Duration lease_;
  Ticket ticket_ = 0;  // The append being timed, if any.
  Time began_{};
  Duration limit_{};
  Time slow_since_ = kNever;  // Every append since then has been slow.
  Time last_slow_{};
  Duration latency_{};
  bool slow_ = false;
};

}  // namespace synod
