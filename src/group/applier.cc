#include "group/applier.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace synod {
namespace {

using std::chrono_literals::operator""ms;

constexpr Duration kSliceTime = 1ms;
constexpr int kSliceSteps = 1024;
constexpr Duration kFirstBackoff = 5ms;
constexpr Duration kLastBackoff = 1000ms;

std::size_t Cost(const Value& value) { return sizeof(Value) + value.size(); }

}  // namespace

Applier::Applier(GroupId group, GroupContext& context, StateMachines machines, Committer& committer,
                 ReadQueue& reads)
    : group_(group),
      context_(context),
      committer_(committer),
      reads_(reads),
      replica_(group, context.settings, std::move(machines), committer) {}

Applier::Progress Applier::progress() const {
  const std::lock_guard lock(mutex_);
  return progress_;
}

void Applier::Offer(InstanceId instance, const Value& value) {
  const std::lock_guard lock(mutex_);
  chosen_ = instance;
  if (instance == queued_through_ + 1 && queued_bytes_ < context_.settings.window_bytes &&
      !context_.chosen.spent() && progress_.retrying.ok() && progress_.stopped.ok()) {
    Enqueue(value);
  }
}

std::optional<InstanceId> Applier::Missing(InstanceId chosen) {
  const std::lock_guard lock(mutex_);
  chosen_ = chosen;
  if (queued_through_ >= chosen || !queue_.empty() || !progress_.retrying.ok()) return std::nullopt;
  return queued_through_ + 1;
}

void Applier::AddPage(InstanceId from, const std::vector<Value>& values) {
  const std::lock_guard lock(mutex_);
  if (from != queued_through_ + 1 || !progress_.retrying.ok() || !progress_.stopped.ok()) return;
  for (const Value& value : values) Enqueue(value);
  page_end_ = queued_through_;
}

bool Applier::holds_page() const {
  const std::lock_guard lock(mutex_);
  return page_end_ != 0;
}

void Applier::Stop(const Status& why) {
  const std::lock_guard lock(mutex_);
  if (progress_.stopped.ok()) progress_.stopped = why;
  DropQueue();
}

void Applier::Schedule() {
  {
    const std::lock_guard lock(mutex_);
    if (scheduled_ || closed_) return;
    const bool can_execute = !backing_off_ && (mid_instance_ || !queue_.empty());
    if (!can_execute && progress_.stopped.ok() && !reads_.HasReady(progress_.executed)) return;
    scheduled_ = true;
  }
  context_.workers.Post([this] { RunSlice(); });
}

void Applier::RunSlice() {
  if (context_.halted) return;
  std::unique_lock lock(mutex_);
  // Calls end here rather than on the loop, so that none ends while Execute has its context.
  if (!progress_.stopped.ok()) {
    closed_ = true;
    const Status why = progress_.stopped;
    lock.unlock();
    committer_.Close(why);
    reads_.Close(why);
    return;
  }
  const bool may_execute = !backing_off_;
  lock.unlock();

  bool broken = false;
  if (may_execute) {
    std::vector<Committer::Outcome> outcomes;
    const std::optional<Replica::Fault> fault =
        Execute(context_.clock.Now() + kSliceTime, outcomes);
    broken = fault && fault->fatal;
    const bool wake = Publish(fault);
    committer_.Complete(outcomes);
    if (wake) context_.host.Wake(group_);
  }
  if (!broken) AnswerReads(context_.clock.Now() + kSliceTime);

  lock.lock();
  scheduled_ = false;
  lock.unlock();
  Schedule();
}

std::optional<Replica::Fault> Applier::Execute(Time until,
                                               std::vector<Committer::Outcome>& outcomes) {
  for (int steps = 0; steps < kSliceSteps; ++steps) {
    if (replica_.between_instances()) {
      const std::optional<Value> value = TakeValue();
      if (!value) break;
      if (std::optional<Replica::Fault> fault = replica_.Open(*value)) return fault;
    } else {
      if (std::optional<Replica::Fault> fault = replica_.Step(outcomes)) return fault;
      if (context_.clock.Now() >= until) break;
    }
  }
  return std::nullopt;
}

std::optional<Value> Applier::TakeValue() {
  const std::lock_guard lock(mutex_);
  if (queue_.empty()) return std::nullopt;
  Value value = std::move(queue_.front());
  queue_.pop_front();
  queued_bytes_ -= Cost(value);
  context_.chosen.Return(Cost(value));
  return value;
}

// True if the loop has something to do about it.
bool Applier::Publish(const std::optional<Replica::Fault>& fault) {
  const std::lock_guard lock(mutex_);
  const Ledger& ledger = replica_.ledger();
  bool wake = ledger.term != progress_.term || fault.has_value();
  if (replica_.executed() != progress_.executed) {
    progress_.retrying = Status::Ok();
    backoff_ = {};
  }
  progress_.executed = replica_.executed();
  progress_.term = ledger.term;
  progress_.term_ballot = ledger.term_ballot;
  mid_instance_ = !replica_.between_instances();
  if (fault) {
    DropQueue();  // A group that is stuck must not hold memory that the others need.
    if (!fault->fatal) {
      BackOff(fault->status);
    } else if (progress_.stopped.ok()) {
      progress_.stopped = Error(StatusCode::kGroupStopped, "group ", group_,
                                " has stopped on this node: ", fault->status);
    }
  }
  if (page_end_ != 0 && queued_through_ - queue_.size() >= page_end_) {
    page_end_ = 0;
    wake = true;
  }
  return wake || (queue_.empty() && queued_through_ < chosen_);
}

void Applier::AnswerReads(Time until) {
  for (int count = 0; count < kSliceSteps; ++count) {
    std::optional<PendingRead> read = reads_.TakeReady(replica_.executed());
    if (!read) return;
    context_.notifier.Call(read->done, replica_.Answer(*read));
    if (context_.clock.Now() >= until) return;
  }
}

void Applier::Enqueue(const Value& value) {
  queue_.push_back(value);
  queued_bytes_ += Cost(value);
  context_.chosen.Take(Cost(value));
  ++queued_through_;
}

void Applier::DropQueue() {
  queued_through_ -= queue_.size();
  queue_.clear();
  context_.chosen.Return(std::exchange(queued_bytes_, 0));
  page_end_ = 0;
}

void Applier::BackOff(const Status& why) {
  if (progress_.retrying.ok()) {
    context_.reporter.Warning("group ", group_, ": Execute failed and will be retried: ", why);
  }
  progress_.retrying = why;
  backoff_ = std::clamp(backoff_ * 2, kFirstBackoff, kLastBackoff);
  backing_off_ = true;
  context_.workers.PostAfter(backoff_, [this] {
    {
      const std::lock_guard lock(mutex_);
      backing_off_ = false;
    }
    Schedule();
  });
}

}  // namespace synod
