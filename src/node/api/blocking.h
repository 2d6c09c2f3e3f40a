// How a blocking call waits for its asynchronous form.
#pragma once

#include <optional>
#include <utility>

#include "base/check.h"
#include "base/thread_pool.h"
#include "base/wake_batch.h"
#include "group/env/notifier.h"
#include "synod/status.h"

namespace synod {

// Whether a call that blocked here could wait for its own thread.
inline bool OnLibraryThread() {
  return ThreadPool::CurrentOwner() != nullptr || Notifier::InsideRefusal();
}

inline Status WouldDeadlock() {
  return {StatusCode::kWouldDeadlock,
          "a callback, listener or state machine made a blocking call; use the async form"};
}

// Passes `start` a callback, and waits for it.
template <typename T>
Result<T> Await(auto start) {
  if (OnLibraryThread()) return WouldDeadlock();
  std::optional<Result<T>> result;
  Latch answered;
  start([&](Result<T> answer) {
    result.emplace(std::move(answer));
    answered.Open();
  });
  answered.Wait();
  SYNOD_CHECK(result.has_value());
  return *std::move(result);
}

}  // namespace synod
