#pragma once

#include <chrono>
#include <ctime>

#include "base/runtime.h"
#include "base/thread_pool.h"
#include "synod/options.h"

namespace synod {

class SystemClock final : public Clock {
 public:
  // Unlike the steady clock, this one runs while the machine is suspended.
  Time Now() const override { return Time(Read(CLOCK_BOOTTIME)); }

  Duration ThreadTime() const override { return Read(CLOCK_THREAD_CPUTIME_ID); }

  std::chrono::system_clock::time_point WallTime() const override {
    return std::chrono::system_clock::now();
  }

 private:
  static Duration Read(clockid_t clock) {
    timespec now{};
    clock_gettime(clock, &now);
    return std::chrono::seconds(now.tv_sec) + Duration(now.tv_nsec);
  }
};

// The executors of a Runtime. Their number does not depend on the number of groups.
struct Threads {
  // Restores have threads beyond those that checkpoints, a stream and a digest can take.
  Threads(const Options& options, const void* owner)
      : loop("synod-loop", 1, owner),
        writer("synod-writer", 1, owner),
        background("synod-index", 1, owner),
        workers("synod-worker", options.worker_threads, owner, &wake_ups),
        snapshots("synod-snapshot", options.checkpoints.max_concurrent + 4, owner),
        transfers("synod-transfer", 1, owner),
        sender("synod-sender", 1, owner),
        events("synod-events", 1, owner),
        notifier("synod-notifier", 1, owner, &wake_ups) {}

  // The notifier goes last, since the others may hand it refusals.
  void Stop() {
    for (ThreadPool* pool : {&loop, &sender, &workers, &snapshots, &transfers, &events, &writer,
                             &background, &notifier})
      pool->Stop();
  }

  WakeBatch wake_ups;  // Of the threads that run the callbacks of calls.
  ThreadPool loop;
  ThreadPool writer;
  ThreadPool background;
  ThreadPool workers;
  ThreadPool snapshots;
  ThreadPool transfers;
  ThreadPool sender;
  ThreadPool events;
  ThreadPool notifier;
};

}  // namespace synod
