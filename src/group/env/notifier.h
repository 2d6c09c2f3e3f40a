#pragma once

#include <atomic>
#include <cstddef>
#include <utility>

#include "base/exception.h"
#include "base/meter.h"
#include "base/reporter.h"
#include "base/runtime.h"

namespace synod {

// Runs users' callbacks, so that they cannot hold up or break the library. Thread-safe.
class Notifier {
 public:
  Notifier(Executor& executor, Reporter reporter, Meter meter = Meter())
      : executor_(executor), reporter_(std::move(reporter)), meter_(meter) {}

  // Calls `callback`, if there is one, here and now. No lock may be held.
  template <typename Callback, typename Argument>
  void Call(Callback& callback, Argument&& argument) const {
    if (!callback) return;
    try {
      callback(std::forward<Argument>(argument));
    } catch (...) {
      reporter_.Error("a callback threw: ", DescribeException());
    }
  }

  // Runs `task` on the executor, or at once if that has stopped.
  void Post(Task task);

  // Tells the caller of a call that was never taken. A flood of refusals is answered inside the
  // calls instead, which bounds the queue by slowing their callers.
  template <typename Callback>
  void Refuse(Callback callback, Status why) {
    meter_.CountRefusal(why.code());
    if (!callback) return;
    if (IsFlooded()) return RunHere([&] { Call(callback, std::move(why)); });
    Post([this, callback = std::move(callback), why = std::move(why)]() mutable {
      Call(callback, std::move(why));
    });
  }

  // Whether this thread is running a task of some notifier. Refusals wait until that has returned.
  static bool InsideRefusal();

  // Runs `task` as if outside any refusal, so that those which it causes are over when it returns.
  static void RunUnnested(Task task);

 private:
  bool IsFlooded() const;
  static void RunHere(Task task);

  Executor& executor_;
  const Reporter reporter_;
  const Meter meter_;
  std::atomic<std::size_t> queued_ = 0;
};

}  // namespace synod
