#include "network/lookup_threads.h"

#include <pthread.h>

#include <deque>
#include <system_error>
#include <thread>
#include <utility>

#include "base/mutex.h"

namespace synod {
namespace {

void StartLookupThread(std::function<void()> task) {
  std::thread([task = std::move(task)] {
    pthread_setname_np(pthread_self(), "synod-lookup");
    task();
  }).detach();
}

}  // namespace

struct LookupThreads::Spare {
  // Waits for the next task. Null once `closed` is set.
  std::function<void()> Take() {
    const MutexLock lock(mutex);
    while (!closed && tasks.empty()) changed.Wait(mutex);
    if (closed) return nullptr;
    std::function<void()> task = std::move(tasks.front());
    tasks.pop_front();
    return task;
  }

  Mutex mutex;
  CondVar changed;
  std::deque<std::function<void()>> tasks SYNOD_GUARDED_BY(mutex);
  bool closed SYNOD_GUARDED_BY(mutex) = false;
};

LookupThreads::LookupThreads() : spare_(std::make_shared<Spare>()) {
  StartLookupThread([spare = spare_] {
    while (const std::function<void()> task = spare->Take()) task();
  });
}

LookupThreads::~LookupThreads() {
  const MutexLock lock(spare_->mutex);
  spare_->closed = true;
  spare_->changed.NotifyOne();
}

void LookupThreads::Run(std::function<void()> task) {
  try {
    StartLookupThread(task);
  } catch (const std::system_error&) {
    const MutexLock lock(spare_->mutex);
    spare_->tasks.push_back(std::move(task));
    spare_->changed.NotifyOne();
  }
}

}  // namespace synod
