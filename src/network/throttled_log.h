#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <utility>

#include "base/reporter.h"

namespace synod {

// Logs one kind of message at most once per interval, and counts the rest. Not thread-safe.
class ThrottledLog {
 public:
  ThrottledLog(const Reporter& reporter, std::chrono::milliseconds interval)
      : reporter_(reporter), interval_(interval) {}

  void Info(const auto&... parts) {
    if (Admit()) reporter_.Info(parts..., TakeSkipped());
  }
  void Warning(const auto&... parts) {
    if (Admit()) reporter_.Warning(parts..., TakeSkipped());
  }

 private:
  bool Admit() {
    const auto now = std::chrono::steady_clock::now();
    if (now < quiet_until_) {
      ++skipped_;
      return false;
    }
    quiet_until_ = now + interval_;
    return true;
  }

  std::string TakeSkipped() {
    if (skipped_ == 0) return "";
    return Text(" (and ", std::exchange(skipped_, 0), " similar messages before this)");
  }

  const Reporter& reporter_;
  const std::chrono::milliseconds interval_;
  std::chrono::steady_clock::time_point quiet_until_;
  std::uint64_t skipped_ = 0;
};

}  // namespace synod
