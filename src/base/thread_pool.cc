#include "base/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <utility>

#include "base/check.h"

namespace synod {
namespace {

constexpr std::chrono::milliseconds kStandbyInterval{1};
constexpr std::chrono::microseconds kSlowTask{300};
constexpr std::chrono::microseconds kLongestWakeUpDelay{200};

thread_local const void* current_owner = nullptr;

}  // namespace

ThreadPool::ThreadPool(const std::string& name, int threads, const void* owner, WakeBatch* wake_ups)
    : wake_ups_(wake_ups), began_(threads) {
  try {
    for (int i = 0; i < threads; ++i) {
      threads_.emplace_back([this, name, owner, i] {
        pthread_setname_np(pthread_self(), name.c_str());
        current_owner = owner;
        const WakeBatch::Scope scope(wake_ups_);
        Work(i);
      });
    }
  } catch (...) {
    Stop();  // Destroying a running thread would end the process.
    throw;
  }
}

bool ThreadPool::Post(Task&& task) { return Enqueue({&task, 1}); }
void ThreadPool::PostAll(std::span<Task> tasks) { Enqueue(tasks); }

bool ThreadPool::Enqueue(std::span<Task> tasks) {
  if (tasks.empty()) return true;
  MutexLock lock(mutex_);
  if (stopping_) return false;
  crowded_ |= working_ > 0;
  summoned_ = working_ > 0 && AllWorkIsSlow();
  const bool wake = working_ == 0 ? ready_.empty() : summoned_ || !standing_by_;
  for (Task& task : tasks) ready_.push_back(std::move(task));
  lock.Unlock();
  if (wake) wake_.NotifyOne();
  return true;
}

bool ThreadPool::AllWorkIsSlow() const {
  return std::ranges::max(began_) + kSlowTask < std::chrono::steady_clock::now();
}

void ThreadPool::PostAfter(Duration delay, Task task) {
  {
    const MutexLock lock(mutex_);
    if (stopping_) return;
    const auto added = delayed_.emplace(std::chrono::steady_clock::now() + delay, std::move(task));
    if (added != delayed_.begin()) return;
  }
  wake_.NotifyAll();  // Whichever thread stays free must know the new time.
}

void ThreadPool::Stop() {
  {
    const MutexLock lock(mutex_);
    stopping_ = true;
  }
  wake_.NotifyAll();
  standby_wake_.NotifyAll();
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
  // Dropped after the lock is released, since what a task captured may post in its destructor.
  decltype(delayed_) dropped;
  const MutexLock lock(mutex_);
  dropped.swap(delayed_);
}

const void* ThreadPool::CurrentOwner() { return current_owner; }

void ThreadPool::Work(int thread) {
  MutexLock lock(mutex_);
  for (bool joined = false;;) {
    TakeDueTasks();
    const bool runs = !ready_.empty() && (joined || working_ == 0 || stopping_);
    const auto now = std::chrono::steady_clock::now();
    const bool owes = wake_ups_ != nullptr && !wake_ups_->empty();
    if (!owes) wake_ups_due_ = now + kLongestWakeUpDelay;
    if (owes && (!runs || now >= wake_ups_due_)) {
      wake_ups_due_ = now + kLongestWakeUpDelay;
      const MutexUnlock unlocked(mutex_);
      wake_ups_->Send();
    } else if (runs) {
      RunNext(thread, now);
      joined = true;
    } else if (stopping_) {
      return;
    } else {
      joined = Rest();
    }
  }
}

void ThreadPool::TakeDueTasks() {
  while (!stopping_ && !delayed_.empty() &&
         delayed_.begin()->first <= std::chrono::steady_clock::now()) {
    ready_.push_back(std::move(delayed_.extract(delayed_.begin()).mapped()));
  }
}

void ThreadPool::RunNext(int thread, std::chrono::steady_clock::time_point now) {
  SYNOD_CHECK(!ready_.empty());
  Task task = std::move(ready_.front());
  ready_.pop_front();
  ++working_;
  began_[thread] = now;
  crowded_ |= !ready_.empty();
  const bool needs_standby = !ready_.empty() && !standing_by_;
  {
    const MutexUnlock unlocked(mutex_);
    if (needs_standby) wake_.NotifyOne();
    task();
    task = nullptr;  // What the task captured may post in its destructor.
  }
  SYNOD_CHECK(working_ > 0);
  --working_;
  began_[thread] = {};
}

// True if this thread has stood by or been summoned, and so is to take whatever waits.
bool ThreadPool::Rest() {
  if (began_.size() > 1 && !standing_by_ && (std::exchange(crowded_, false) || !ready_.empty())) {
    standing_by_ = true;
    standby_wake_.WaitUntil(mutex_, std::chrono::steady_clock::now() + kStandbyInterval);
    standing_by_ = false;
    return true;
  }
  if (delayed_.empty()) {
    wake_.Wait(mutex_);
  } else {
    const auto due = delayed_.begin()->first;  // A copy: another thread may take the entry.
    wake_.WaitUntil(mutex_, due);
  }
  return std::exchange(summoned_, false);
}

}  // namespace synod
