#include "base/thread_pool.h"

#include <pthread.h>

#include <utility>

namespace synod {
namespace {

thread_local const void* current_owner = nullptr;

}  // namespace

ThreadPool::ThreadPool(const std::string& name, int threads, const void* owner) {
  try {
    for (int i = 0; i < threads; ++i) {
      threads_.emplace_back([this, name, owner] {
        pthread_setname_np(pthread_self(), name.c_str());
        current_owner = owner;
        Work();
      });
    }
  } catch (...) {
    Stop();  // Destroying a running thread would end the process.
    throw;
  }
}

bool ThreadPool::Post(Task&& task) {
  {
    const std::lock_guard lock(mutex_);
    if (stopping_) return false;
    ready_.push_back(std::move(task));
  }
  wake_.notify_one();
  return true;
}

void ThreadPool::PostAfter(Duration delay, Task task) {
  {
    const std::lock_guard lock(mutex_);
    if (stopping_) return;
    delayed_.emplace(std::chrono::steady_clock::now() + delay, std::move(task));
  }
  wake_.notify_all();  // Whichever thread stays free must know the new time.
}

void ThreadPool::Stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
  delayed_.clear();
}

const void* ThreadPool::CurrentOwner() { return current_owner; }

void ThreadPool::Work() {
  std::unique_lock lock(mutex_);
  for (;;) {
    while (!stopping_ && !delayed_.empty() &&
           delayed_.begin()->first <= std::chrono::steady_clock::now()) {
      ready_.push_back(std::move(delayed_.extract(delayed_.begin()).mapped()));
    }
    if (!ready_.empty()) {
      Task task = std::move(ready_.front());
      ready_.pop_front();
      lock.unlock();
      task();
      task = nullptr;  // What it captured may post in its destructor.
      lock.lock();
    } else if (stopping_) {
      return;
    } else if (delayed_.empty()) {
      wake_.wait(lock);
    } else {
      const auto due = delayed_.begin()->first;  // A copy: another thread may take the entry.
      wake_.wait_until(lock, due);
    }
  }
}

}  // namespace synod
