#pragma once

#include <map>
#include <utility>

#include "base/runtime.h"

namespace synod {

// Tasks that are to run in a later round. Loop only.
class Timers {
 public:
  void Add(Time due, Task task) { tasks_.emplace(due, std::move(task)); }

  void Run(Time now) {
    while (!tasks_.empty() && next() <= now) tasks_.extract(tasks_.begin()).mapped()();
  }

  Time next() const { return tasks_.empty() ? kNever : tasks_.begin()->first; }

 private:
  std::multimap<Time, Task> tasks_;
};

}  // namespace synod
