#include "group/notifier.h"

#include "base/thread_pool.h"

namespace synod {
namespace {

constexpr std::size_t kFloodTasks = 10'000;

// A callback that retries whenever it is refused must not recurse.
thread_local bool notifying = false;

}  // namespace

std::string DescribeException() {
  try {
    throw;
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "something other than a std::exception";
  }
}

void Notifier::Post(Task task) {
  queued_.fetch_add(1, std::memory_order_relaxed);
  Task counted = [this, task = std::move(task)]() mutable {
    queued_.fetch_sub(1, std::memory_order_relaxed);
    RunHere(std::move(task));
  };
  // NOLINTNEXTLINE(bugprone-use-after-move): a refused task is left as it was.
  if (!executor_.Post(std::move(counted))) counted();
}

bool Notifier::IsFlooded() const {
  return queued_.load(std::memory_order_relaxed) >= kFloodTasks && !notifying &&
         ThreadPool::CurrentOwner() == nullptr;
}

void Notifier::RunHere(Task task) {
  const bool was_notifying = std::exchange(notifying, true);
  task();
  notifying = was_notifying;
}

}  // namespace synod
