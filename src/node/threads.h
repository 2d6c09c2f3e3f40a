#pragma once

#include <chrono>
#include <ctime>

#include "base/runtime.h"
#include "base/thread_pool.h"

namespace synod {

class SystemClock final : public Clock {
 public:
  // Unlike the steady clock, this one runs while the machine is suspended.
  Time Now() const override {
    timespec now{};
    clock_gettime(CLOCK_BOOTTIME, &now);
    return Time(std::chrono::seconds(now.tv_sec) + Duration(now.tv_nsec));
  }

  std::chrono::system_clock::time_point WallTime() const override {
    return std::chrono::system_clock::now();
  }
};

// The executors of a Runtime. Their number does not depend on the number of groups.
struct Threads {
  Threads(int worker_threads, const void* owner)
      : loop("synod-loop", 1, owner),
        writer("synod-writer", 1, owner),
        background("synod-index", 1, owner),
        workers("synod-worker", worker_threads, owner),
        events("synod-events", 1, owner),
        notifier("synod-notifier", 1, owner) {}

  // The notifier goes last, since the others may hand it refusals.
  void Stop() {
    for (ThreadPool* pool : {&loop, &workers, &events, &writer, &background, &notifier})
      pool->Stop();
  }

  ThreadPool loop;
  ThreadPool writer;
  ThreadPool background;
  ThreadPool workers;
  ThreadPool events;
  ThreadPool notifier;
};

}  // namespace synod
