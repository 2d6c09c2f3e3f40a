#include "node/cluster/operation.h"

#include <algorithm>

#include "base/text.h"

namespace synod {
namespace {

constexpr int kOperationCensusLeases = 5;

}  // namespace

void Pauses::Add(Duration delay, Function<void(const Status&)> resume) {
  MutexLock lock(mutex_);
  const std::uint64_t id = ++last_id_;
  waiting_[id] = std::move(resume);
  const Status closed = closed_;
  lock.Unlock();
  if (!closed.ok()) return Resume(id, closed);
  executor_.PostAfter(delay, [this, id] { Resume(id, Status::Ok()); });
}

void Pauses::Resume(std::uint64_t id, const Status& why) {
  MutexLock lock(mutex_);
  auto waiting = waiting_.extract(id);
  lock.Unlock();
  if (!waiting.empty()) waiting.mapped()(why);
}

void Pauses::Close(const Status& why) {
  MutexLock lock(mutex_);
  closed_ = why;
  auto waiting = std::exchange(waiting_, {});
  lock.Unlock();
  for (auto& [id, resume] : waiting) resume(why);
}

void Operation::Pause(const Status& waiting, Task next) {
  waiting_ = waiting;
  pauses_.Add(std::clamp(time_left(), Duration{}, env_.lease() / 4),
              [self = shared_from_this(), next = std::move(next)](const Status& closed) mutable {
                if (!closed.ok()) return self->End(closed);
                if (!self->EndIfLate()) next();
              });
}

bool Operation::EndIfLate() {
  if (time_left() > Duration::zero()) return false;
  End(Error(StatusCode::kDeadlineExceeded, "the call timed out: ", waiting_.message()));
  return true;
}

void Operation::WithCensus(Function<void(const Census&)> next) {
  const auto self = shared_from_this();
  if (const NodeStatusSnapshot view = env_.snapshot(); view.cluster_id == 0) {
    return Pause(
        Error(StatusCode::kNotReady, "this node has yet to meet its cluster", view.why_not_founded),
        [self, next = std::move(next)]() mutable { self->WithCensus(std::move(next)); });
  }
  TakeCensus(env_, std::min(time_left(), kOperationCensusLeases * env_.lease()),
             [self, next = std::move(next)](const Result<Census>& census) mutable {
               if (!census.ok()) return self->End(census.status());
               // One that the deadline has cut short lacks the word of nodes that are well.
               if (self->EndIfLate()) return;
               if (census.value().nodes.contains(self->env_.self())) return next(census.value());
               self->Pause(
                   {StatusCode::kNotReady, "this node is too slow to list its groups"},
                   [self, next = std::move(next)]() mutable { self->WithCensus(std::move(next)); });
             });
}

// The notifier's one thread makes all the calls, in order.
void Operation::Report(const ChangeProgress& progress) {
  if (!on_progress_) return;
  env_.node.notifier.Post([self = shared_from_this(), progress] {
    self->env_.node.notifier.Call(self->on_progress_, progress);
  });
}

void Operation::End(Result<ChangeProgress> result) {
  if (!result.ok() && has_effect_) {
    result = Status::OutcomeUnknown(result.status().code(), result.status().message());
  }
  env_.node.notifier.Post([self = shared_from_this(), result = std::move(result)]() mutable {
    self->env_.node.notifier.Call(self->done_, std::move(result));
  });
}

}  // namespace synod
