#include "network/lookup_threads.h"

#include <pthread.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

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
  // Null once it is closed.
  std::function<void()> Take() {
    std::unique_lock lock(mutex);
    changed.wait(lock, [this] { return closed || !tasks.empty(); });
    if (closed) return nullptr;
    std::function<void()> task = std::move(tasks.front());
    tasks.pop_front();
    return task;
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::function<void()>> tasks;
  bool closed = false;
};

LookupThreads::LookupThreads() : spare_(std::make_shared<Spare>()) {
  StartLookupThread([spare = spare_] {
    while (const std::function<void()> task = spare->Take()) task();
  });
}

LookupThreads::~LookupThreads() {
  const std::lock_guard lock(spare_->mutex);
  spare_->closed = true;
  spare_->changed.notify_one();
}

void LookupThreads::Run(std::function<void()> task) {
  try {
    StartLookupThread(task);
  } catch (const std::system_error&) {
    const std::lock_guard lock(spare_->mutex);
    spare_->tasks.push_back(std::move(task));
    spare_->changed.notify_one();
  }
}

}  // namespace synod
