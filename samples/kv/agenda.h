// When each of a node's groups may next have a key to remove.
#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "kv/keyspace.h"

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

  std::vector<synod::GroupId> DueAt(Millis now) const {
    const std::lock_guard lock(mutex_);
    std::vector<synod::GroupId> due;
    for (const auto& [group, time] : times_) {
      if (time < now) due.push_back(group);
    }
    return due;
  }

 private:
  mutable std::mutex mutex_;
  std::map<synod::GroupId, Millis> times_;
};

}  // namespace kv
