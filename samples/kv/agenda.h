// When each of a node's groups may next have something to sweep.
#pragma once

#include <map>
#include <mutex>

#include "kv/clock.h"
#include "synod/types.h"

namespace kv {

// The stores write it and the Sweeper reads it. Thread-safe.
class Agenda {
 public:
  void Set(synod::GroupId group, Millis time) {
    const std::lock_guard lock(mutex_);
    if (time == kNever) {
      times_.erase(group);
    } else {
      times_[group] = time;
    }
  }

  // A group is due once its own time has passed its entry.
  std::map<synod::GroupId, Millis> times() const {
    const std::lock_guard lock(mutex_);
    return times_;
  }

 private:
  mutable std::mutex mutex_;
  std::map<synod::GroupId, Millis> times_;
};

}  // namespace kv
