#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "base/text.h"
#include "group/env/host.h"

namespace synod {

// Calls that the loop answers, first come first served. Thread-safe.
template <typename Request, typename Answer>
class CallQueue {
 public:
  using Callback = Function<void(Result<Answer>)>;
  struct Waiting {
    std::uint64_t id;
    Request request;
  };

  CallQueue(GroupId group, GroupContext& context) : group_(group), context_(context) {}

  bool empty() const { return size_ == 0; }

  // A refusal goes to `done` too.
  void Add(Request request, Callback done, Duration timeout) {
    std::unique_lock lock(mutex_);
    Status refusal = closed_;
    if (refusal.ok() &&
        (calls_.size() >= kMaxCalls || !context_.budgets.calls.TryTake(kCallBytes))) {
      refusal =
          Error(calls_.size() >= kMaxCalls ? StatusCode::kTooManyWaiters : StatusCode::kOverBudget,
                "too many calls are pending in group ", group_);
    }
    if (!refusal.ok()) {
      lock.unlock();
      return context_.services.notifier.Refuse(std::move(done), std::move(refusal));
    }
    calls_[++last_id_] = {std::move(request), std::move(done),
                          After(context_.services.clock.Now(), timeout)};
    ++size_;
    lock.unlock();
    context_.host.Wake(group_);
  }

  std::optional<Waiting> Front() const {
    if (empty()) return std::nullopt;
    const std::lock_guard lock(mutex_);
    if (calls_.empty()) return std::nullopt;
    return Waiting{calls_.begin()->first, calls_.begin()->second.request};
  }

  // The call no longer times out.
  void Prolong(std::uint64_t id) {
    const std::lock_guard lock(mutex_);
    if (const auto call = calls_.find(id); call != calls_.end()) call->second.deadline = kNever;
  }

  // Does nothing if the call has ended. `bytes` count against the budget until it is answered.
  void Finish(std::uint64_t id, Result<Answer> answer, std::size_t bytes = 0) {
    std::unique_lock lock(mutex_);
    auto call = calls_.extract(id);
    if (call.empty()) return;
    --size_;
    lock.unlock();
    context_.budgets.answers.Take(bytes);
    context_.services.notifier.Post([&context = context_, done = std::move(call.mapped().done),
                                     answer = std::move(answer), bytes]() mutable {
      context.budgets.calls.Return(kCallBytes);
      context.budgets.answers.Return(bytes);
      context.services.notifier.Call(done, std::move(answer));
    });
  }

  void Tick(Time now) {
    if (empty()) return;
    FailThoseDueBy(
        now, Error(StatusCode::kDeadlineExceeded, "the call to group ", group_, " timed out"));
  }

  // Ends the calls made so far.
  void Abandon(const Status& why) {
    if (!empty()) FailThoseDueBy(kNever, why);
  }

  // Ends every call, and refuses later ones.
  void Close(const Status& why) {
    {
      const std::lock_guard lock(mutex_);
      if (closed_.ok()) closed_ = why;
    }
    FailThoseDueBy(kNever, why);
  }

 private:
  static constexpr std::size_t kMaxCalls = 1024;
  static constexpr std::size_t kCallBytes = 256;

  struct Call {
    Request request;
    Callback done;
    Time deadline;
  };

  void FailThoseDueBy(Time time, const Status& why) {
    std::vector<std::uint64_t> due;
    {
      const std::lock_guard lock(mutex_);
      for (const auto& [id, call] : calls_) {
        if (call.deadline <= time) due.push_back(id);
      }
    }
    for (const std::uint64_t id : due) Finish(id, why);
  }

  const GroupId group_;
  GroupContext& context_;
  std::atomic<std::size_t> size_ = 0;
  mutable std::mutex mutex_;
  std::map<std::uint64_t, Call> calls_;
  std::uint64_t last_id_ = 0;
  Status closed_;
};

}  // namespace synod
