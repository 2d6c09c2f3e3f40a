#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "synod/logger.h"

namespace synod::test {

// Records its lines, and blocks in Log while it is held, as on a full pipe.
class HeldLogger final : public Logger {
 public:
  void Log(LogLevel /*level*/, std::string_view message) override {
    std::unique_lock lock(mutex_);
    blocked_ = held_;
    released_.wait(lock, [this] { return !held_; });
    blocked_ = false;
    lines_.emplace_back(message);
  }

  void Hold(bool held) {
    const std::lock_guard lock(mutex_);
    held_ = held;
    released_.notify_all();
  }

  bool blocked() const {
    const std::lock_guard lock(mutex_);
    return blocked_;
  }

  std::vector<std::string> lines() const {
    const std::lock_guard lock(mutex_);
    return lines_;
  }

  bool Said(std::string_view part) const {
    for (const std::string& line : lines()) {
      if (line.find(part) != std::string::npos) return true;
    }
    return false;
  }

 private:
  mutable std::mutex mutex_;
  std::condition_variable released_;
  bool held_ = false;
  bool blocked_ = false;
  std::vector<std::string> lines_;
};

}  // namespace synod::test
