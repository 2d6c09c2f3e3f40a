#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "base/runtime.h"

namespace synod {

// A fixed number of threads with one queue. Waking a thread costs more than most tasks do, so while
// one is at work it is left to take the next, unless its task has proved slow. Another stands by,
// and joins in within a millisecond if tasks are waiting.
class ThreadPool final : public Executor {
 public:
  // `owner` is what CurrentOwner returns on these threads.
  ThreadPool(const std::string& name, int threads, const void* owner);
  ~ThreadPool() override { Stop(); }

  bool Post(Task&& task) override;
  void PostAll(std::span<Task> tasks) override;
  void PostAfter(Duration delay, Task task) override;

  // Refuses new tasks, runs those already posted, drops the delayed ones and joins the threads.
  // Not from one of them, nor from two threads at once.
  void Stop();

  // The owner of the pool that the calling thread belongs to, or null.
  static const void* CurrentOwner();

 private:
  using Lock = std::unique_lock<std::mutex>;

  bool Enqueue(std::span<Task> tasks);
  bool AllWorkIsSlow() const;
  void Work(int thread);
  void TakeDueTasks();
  void RunNext(Lock& lock, int thread);
  bool Rest(Lock& lock);

  std::mutex mutex_;
  std::condition_variable wake_;
  std::condition_variable standby_wake_;  // Only for stopping.
  std::deque<Task> ready_;
  std::multimap<std::chrono::steady_clock::time_point, Task> delayed_;
  std::vector<std::chrono::steady_clock::time_point> began_;  // By thread. Zero while it is free.
  int working_ = 0;
  bool summoned_ = false;  // The next thread to wake is to join in at once.
  bool standing_by_ = false;
  bool crowded_ = false;  // A task has waited behind another since the standby last looked.
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace synod
