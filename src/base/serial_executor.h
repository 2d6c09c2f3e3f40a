#pragma once

#include <deque>
#include <utility>

#include "base/mutex.h"
#include "base/runtime.h"

namespace synod {

// Runs tasks one at a time, in order, on the threads of another executor. Thread-safe. It must
// outlive the tasks that the other executor runs.
class SerialExecutor {
 public:
  explicit SerialExecutor(Executor& executor) : executor_(executor) {}

  void Post(Task task) {
    const MutexLock lock(mutex_);
    tasks_.push_back(std::move(task));
    if (!std::exchange(running_, true)) executor_.Post([this] { Drain(); });
  }

 private:
  // Gives the thread back after each task, so that a stream of them starves nothing. Once the
  // executor has stopped, the rest run here.
  void Drain() {
    while (Task task = Next()) {
      task();
      if (executor_.Post([this] { Drain(); })) return;
    }
  }

  Task Next() {
    const MutexLock lock(mutex_);
    running_ = !tasks_.empty();
    if (!running_) return nullptr;
    Task task = std::move(tasks_.front());
    tasks_.pop_front();
    return task;
  }

  Executor& executor_;
  Mutex mutex_;
  std::deque<Task> tasks_ SYNOD_GUARDED_BY(mutex_);
  bool running_ SYNOD_GUARDED_BY(mutex_) = false;
};

}  // namespace synod
