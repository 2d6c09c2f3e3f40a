#include "group/env/notifier.h"

#include <deque>

#include "base/thread_pool.h"

namespace synod {
namespace {

constexpr std::size_t kFloodTasks = 10'000;

// A callback that retries whenever it is refused must not recurse.
thread_local std::deque<Task>* nested = nullptr;

}  // namespace

void Notifier::Post(Task task) {
  queued_.fetch_add(1, std::memory_order_relaxed);
  Task counted = [this, task = std::move(task)]() mutable {
    queued_.fetch_sub(1, std::memory_order_relaxed);
    RunHere(std::move(task));
  };
  // NOLINTNEXTLINE(bugprone-use-after-move): a refused task is left as it was.
  if (!executor_.Post(std::move(counted))) counted();
}

bool Notifier::InsideRefusal() { return nested != nullptr; }

void Notifier::RunUnnested(Task task) {
  std::deque<Task>* const outer = std::exchange(nested, nullptr);
  task();
  nested = outer;
}

bool Notifier::IsFlooded() const {
  return queued_.load(std::memory_order_relaxed) >= kFloodTasks && nested == nullptr &&
         ThreadPool::CurrentOwner() == nullptr;
}

void Notifier::RunHere(Task task) {
  if (nested != nullptr) return nested->push_back(std::move(task));
  std::deque<Task> tasks;
  nested = &tasks;
  for (task(); !tasks.empty(); tasks.pop_front()) tasks.front()();
  nested = nullptr;
}

}  // namespace synod
