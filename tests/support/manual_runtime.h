// A clock and an executor that move only when the test says so. One thread only.
#pragma once

#include <chrono>
#include <deque>
#include <utility>

#include "base/runtime.h"

namespace synod::test {

struct ManualClock final : Clock {
  Time Now() const override { return now; }
  std::chrono::system_clock::time_point WallTime() const override {
    return std::chrono::system_clock::time_point(now - Time{});
  }

  Time now = Time{} + std::chrono::hours(1);
};

struct ManualExecutor final : Executor {
  bool Post(Task&& task) override {
    tasks.push_back(std::move(task));
    return true;
  }
  void PostAfter(Duration delay, Task task) override {
    timers.emplace_back(delay, std::move(task));
  }

  // Runs the posted tasks, and those that they post. Returns how many there were.
  int RunAll() {
    int count = 0;
    for (; !tasks.empty(); ++count) {
      Task task = std::move(tasks.front());
      tasks.pop_front();
      task();
    }
    return count;
  }

  // Posts the tasks of all timers, however far off.
  void FireTimers() {
    for (auto& [delay, task] : std::exchange(timers, {})) Post(std::move(task));
  }

  std::deque<Task> tasks;
  std::deque<std::pair<Duration, Task>> timers;
};

}  // namespace synod::test
