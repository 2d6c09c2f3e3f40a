// Clocks and threads behind interfaces, so that the simulator can stand in for them.
#pragma once

#include <chrono>
#include <span>
#include <thread>
#include <utility>

#include "base/time.h"
#include "base/wall_time.h"
#include "synod/function.h"

namespace synod {

using Task = Function<void()>;

class WakeBatch;

// Thread-safe.
class Clock {
 public:
  virtual ~Clock() = default;

  // Never goes back, and runs on while the machine is suspended.
  virtual Time Now() const = 0;
  virtual std::chrono::system_clock::time_point WallTime() const = 0;

  // The CPU time that the calling thread has used. Only for metrics, since it is a system call.
  virtual Duration ThreadTime() const { return {}; }

  // Holds up the calling thread. False if it cannot, and then the caller must not wait any longer.
  virtual bool Sleep(Duration duration) const {
    std::this_thread::sleep_for(duration);
    return true;
  }
};

// Runs tasks later, never inside the call that posts them. Thread-safe. One that has a single
// thread runs them in the order posted.
class Executor {
 public:
  virtual ~Executor() = default;

  // Once the executor has stopped, returns false and leaves `task` as it was.
  virtual bool Post(Task&& task) = 0;

  // As Post for each, though it may wake fewer threads.
  virtual void PostAll(std::span<Task> tasks) {
    for (Task& task : tasks) Post(std::move(task));
  }

  // The task is dropped if the executor stops first.
  virtual void PostAfter(Duration delay, Task task) = 0;

  // Where its tasks leave their wake-ups, or null. Since a slow task holds those up, somebody must
  // send them now and then.
  virtual WakeBatch* wake_ups() { return nullptr; }
};

}  // namespace synod
