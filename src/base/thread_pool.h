#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "base/mutex.h"
#include "base/runtime.h"
#include "base/wake_batch.h"

namespace synod {

// A fixed number of threads with one queue. Waking a thread costs more than most tasks do, so a
// thread that is at work is left to take the next task too, unless its present task has proved
// slow. One other thread, the standby, joins in within a millisecond if tasks are waiting.
class ThreadPool final : public Executor {
 public:
  // `owner` is what CurrentOwner returns on these threads.
  // Its tasks leave their wake-ups in `wake_ups`, if that is given. Pools may share one.
  ThreadPool(const std::string& name, int threads, const void* owner,
             WakeBatch* wake_ups = nullptr);
  ~ThreadPool() override { Stop(); }

  bool Post(Task&& task) override;
  void PostAll(std::span<Task> tasks) override;
  void PostAfter(Duration delay, Task task) override;
  WakeBatch* wake_ups() override { return wake_ups_; }

  // Refuses new tasks, runs those already posted, drops the delayed ones and joins the threads.
  // Not from one of the pool's threads, nor from two threads at once.
  void Stop();

  // The owner of the pool that the calling thread belongs to, or null.
  static const void* CurrentOwner();

 private:
  bool Enqueue(std::span<Task> tasks);
  bool AllWorkIsSlow() const SYNOD_REQUIRES(mutex_);
  void Work(int thread);
  void TakeDueTasks() SYNOD_REQUIRES(mutex_);
  // Unlocks while the task runs.
  void RunNext(int thread, std::chrono::steady_clock::time_point now) SYNOD_REQUIRES(mutex_);
  bool Rest() SYNOD_REQUIRES(mutex_);

  WakeBatch* const wake_ups_;
  Mutex mutex_;
  CondVar wake_;
  CondVar standby_wake_;  // Only for stopping.
  std::deque<Task> ready_ SYNOD_GUARDED_BY(mutex_);
  std::multimap<std::chrono::steady_clock::time_point, Task> delayed_ SYNOD_GUARDED_BY(mutex_);
  // When each thread began its task. Zero for a thread that is free.
  std::vector<std::chrono::steady_clock::time_point> began_ SYNOD_GUARDED_BY(mutex_);
  std::chrono::steady_clock::time_point wake_ups_due_ SYNOD_GUARDED_BY(mutex_);
  int working_ SYNOD_GUARDED_BY(mutex_) = 0;
  bool summoned_ SYNOD_GUARDED_BY(mutex_) =
      false;  // The next thread to wake is to join in at once.
  bool standing_by_ SYNOD_GUARDED_BY(mutex_) = false;
  // A task has waited behind another since the standby last looked.
  bool crowded_ SYNOD_GUARDED_BY(mutex_) = false;
  bool stopping_ SYNOD_GUARDED_BY(mutex_) = false;
  std::vector<std::thread> threads_;
};

}  // namespace synod
