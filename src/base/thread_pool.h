#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "base/runtime.h"

namespace synod {

// A fixed number of threads with one queue.
class ThreadPool final : public Executor {
 public:
  // `owner` is what CurrentOwner returns on these threads.
  ThreadPool(const std::string& name, int threads, const void* owner);
  ~ThreadPool() override { Stop(); }

  bool Post(Task&& task) override;
  void PostAfter(Duration delay, Task task) override;

  // Refuses new tasks, runs those already posted, drops the delayed ones and joins the threads.
  // Not from one of them, nor from two threads at once.
  void Stop();

  // The owner of the pool that the calling thread belongs to, or null.
  static const void* CurrentOwner();

 private:
  void Work();

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<Task> ready_;
  std::multimap<std::chrono::steady_clock::time_point, Task> delayed_;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace synod
