#pragma once

#include <atomic>
#include <utility>
#include <vector>

#include "base/mutex.h"
#include "node/loop/loop_inbox.h"

namespace synod {

// How other threads get work to the routing, which runs in rounds. Unlike a chore, a job runs even
// if the node stops first, so it can end its call. Thread-safe.
class RoutingInbox {
 public:
  // It gets OK in a round, or else why the node has stopped.
  using Job = Function<void(const Status& closed)>;

  // The references must outlive it.
  RoutingInbox(Executor& loop_thread, LoopInbox& loop) : loop_thread_(loop_thread), loop_(loop) {}

  // The round is left to the loop's own thread, so that the jobs of a burst share it and a frame.
  void Post(Job job) {
    MutexLock lock(mutex_);
    if (!closed_.ok()) {
      const Status why = closed_;
      lock.Unlock();
      return job(why);
    }
    jobs_.push_back(std::move(job));
    if (any_.exchange(true)) return;
    lock.Unlock();
    loop_thread_.Post([this] { loop_.RequestRound(); });
  }

  // From a round.
  void Run() {
    if (any_) Drain(Status::Ok());
  }

  // Once the loop has halted.
  void Close(const Status& why) { Drain(why); }

 private:
  void Drain(const Status& closed) {
    MutexLock lock(mutex_);
    closed_ = closed;
    any_ = false;
    std::vector<Job> jobs = std::exchange(jobs_, {});
    lock.Unlock();
    for (Job& job : jobs) job(closed);
  }

  Executor& loop_thread_;
  LoopInbox& loop_;
  std::atomic<bool> any_ = false;  // Spares each round the lock while there are no jobs.
  Mutex mutex_;
  std::vector<Job> jobs_ SYNOD_GUARDED_BY(mutex_);
  Status closed_ SYNOD_GUARDED_BY(mutex_);
};

}  // namespace synod
