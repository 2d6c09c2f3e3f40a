#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>

#include "base/time.h"

namespace synod {

// Keeps the rounds of many callers large. Each round that takes values costs every replica a write,
// and callers that have just been answered are about to come back. So after a crowded round, new
// values wait until that one's are chosen and answered. Where that takes long, as over a slow link,
// it would only add to their latency, and so is tried less and less often.
class Pacer {
 public:
  explicit Pacer(Duration longest_hold) : longest_hold_(longest_hold) {}

  // Whether one batch makes its round crowded. A large one is worth a write of its own.
  static bool IsCrowd(std::size_t calls, std::size_t bytes) {
    return calls >= kLeastCrowd && bytes < kLargeBatchBytes;
  }

  // At the end of each round. `crowded` if it proposed a crowd, or proposed or answered in several
  // groups; `under_way` while any values are being chosen or answered. True if new ones are to
  // wait.
  bool Hold(Time now, bool crowded, bool under_way) {
    if (until_ == kNever) {
      if (crowded && under_way && now >= next_try_) until_ = now + longest_hold_;
    } else if (now >= until_) {
      until_ = kNever;
      next_try_ = now + pause_;
      pause_ = std::clamp(2 * pause_, longest_hold_, kLongestPause);
    } else if (!under_way) {
      until_ = kNever;
      pause_ = {};
    }
    return until_ != kNever;
  }

  Time until() const { return until_; }  // When the present hold runs out, or kNever.

 private:
  static constexpr Duration kLongestPause = std::chrono::seconds(10);
  static constexpr std::size_t kLeastCrowd = 8;
  static constexpr std::size_t kLargeBatchBytes = std::size_t{32} << 10;

  const Duration longest_hold_;
  Time until_ = kNever;
  Time next_try_{};
  Duration pause_{};
};

}  // namespace synod
