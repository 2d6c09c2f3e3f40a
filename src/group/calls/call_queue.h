#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "base/mutex.h"
#include "base/sparse.h"
#include "base/text.h"
#include "group/env/budgets.h"
#include "group/env/scheduler.h"
#include "group/env/services.h"

namespace synod {

// What all the call queues of a loop's groups use. It outlives them.
struct CallQueueEnv {
  const Services& services;
  Scheduler& scheduler;
  Budget& calls;    // Pays for each pending call.
  Budget& answers;  // Pays for large answers until their callbacks have run.
};

// Users' calls of one kind to one group, which the loop answers in order. Any thread adds a call,
// which wakes the group. Each call ends exactly once, through the Notifier. Thread-safe.
template <typename Request, typename Answer>
class CallQueue {
 public:
  using Callback = Function<void(Result<Answer>)>;
  struct Waiting {
    std::uint64_t id;
    Request request;
  };

  CallQueue(GroupId group, const CallQueueEnv& env) : group_(group), env_(env) {}

  bool empty() const { return size_ == 0; }

  // A refusal goes to `done` too.
  void Add(Request request, Callback done, Duration timeout) {
    MutexLock lock(mutex_);
    Status refusal = closed_;
    if (refusal.ok() && (calls_->size() >= kMaxCalls || !env_.calls.TryTake(kCallBytes))) {
      refusal =
          Error(calls_->size() >= kMaxCalls ? StatusCode::kTooManyWaiters : StatusCode::kOverBudget,
                "too many calls are pending in group ", group_);
    }
    if (!refusal.ok()) {
      lock.Unlock();
      return env_.services.notifier.Refuse(std::move(done), std::move(refusal));
    }
    calls_.Edit()[++last_id_] = {std::move(request), std::move(done),
                                 After(env_.services.clock.Now(), timeout)};
    ++size_;
    lock.Unlock();
    env_.scheduler.Wake(group_);
  }

  std::optional<Waiting> Front() const {
    if (empty()) return std::nullopt;
    const MutexLock lock(mutex_);
    if (calls_->empty()) return std::nullopt;
    return Waiting{calls_->begin()->first, calls_->begin()->second.request};
  }

  // Work on the call has begun that its caller must wait for. It no longer times out.
  void Prolong(std::uint64_t id) {
    const MutexLock lock(mutex_);
    if (calls_->contains(id)) calls_.Edit().at(id).prolonged = true;
  }

  // Does nothing if the call has ended. `bytes` count against the budget until it is answered.
  void Finish(std::uint64_t id, Result<Answer> answer, std::size_t bytes = 0) {
    MutexLock lock(mutex_);
    if (!calls_->contains(id)) return;
    auto call = calls_.Edit().extract(id);
    --size_;
    lock.Unlock();
    env_.answers.Take(bytes);
    env_.services.notifier.Post([&env = env_, done = std::move(call.mapped().done),
                                 answer = std::move(answer), bytes]() mutable {
      env.calls.Return(kCallBytes);
      env.answers.Return(bytes);
      env.services.notifier.Call(done, std::move(answer));
    });
  }

  void Tick(Time now) {
    if (empty()) return;
    FailThoseDueBy(
        now, Error(StatusCode::kDeadlineExceeded, "the call to group ", group_, " timed out"));
  }

  // Ends the calls made so far, unless they are prolonged.
  void Abandon(const Status& why) {
    if (!empty()) FailThoseDueBy(kNever, why);
  }

  // Ends every call but the prolonged ones, and refuses later ones.
  void Shut(const Status& why) {
    {
      const MutexLock lock(mutex_);
      if (closed_.ok()) closed_ = why;
    }
    FailThoseDueBy(kNever, why);
  }

  // Ends those too.
  void Close(const Status& why) {
    Shut(why);
    while (const std::optional<Waiting> call = Front()) Finish(call->id, why);
  }

 private:
  static constexpr std::size_t kMaxCalls = 1024;
  static constexpr std::size_t kCallBytes = 256;

  struct Call {
    Request request;
    Callback done;
    Time deadline;
    bool prolonged = false;
  };

  void FailThoseDueBy(Time time, const Status& why) {
    std::vector<std::uint64_t> due;
    {
      const MutexLock lock(mutex_);
      for (const auto& [id, call] : *calls_) {
        if (call.deadline <= time && !call.prolonged) due.push_back(id);
      }
    }
    for (const std::uint64_t id : due) Finish(id, why);
  }

  const GroupId group_;
  const CallQueueEnv& env_;
  std::atomic<std::uint32_t> size_ = 0;
  mutable Mutex mutex_;
  Sparse<std::map<std::uint64_t, Call>> calls_ SYNOD_GUARDED_BY(mutex_);
  std::uint64_t last_id_ SYNOD_GUARDED_BY(mutex_) = 0;
  Status closed_ SYNOD_GUARDED_BY(mutex_);  // Why new calls are refused. OK while they are not.
};

}  // namespace synod
