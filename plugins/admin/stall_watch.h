// Finds the groups whose state machines have work and do none. One status cannot show that: a
// blocked state machine holds up its callers, so only a few instances pile up behind it.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>
#include <thread>

#include "synod/pnode.h"

namespace synod::admin {

// Thread-safe.
class StallWatch {
 public:
  // Throws std::system_error if the system refuses a thread.
  explicit StallWatch(const PNode& node);

  // For how long the group has been seen waiting to execute the instance that it waits for now.
  std::chrono::seconds StalledFor(GroupId id, const GroupStatus& status) const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Backlog {
    std::uint64_t executed_instance = 0;
    Clock::time_point since;
  };

  void Watch(const std::stop_token& stop);
  std::map<GroupId, Backlog> Look() const;

  const PNode& node_;
  mutable std::mutex mutex_;
  std::condition_variable_any stopping_;
  std::map<GroupId, Backlog>
      backlogs_;  // Only `thread_` writes it, so that reads without the lock.
  std::jthread thread_;
};

}  // namespace synod::admin
