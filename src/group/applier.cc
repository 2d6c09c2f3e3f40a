#include "group/applier.h"

#include <algorithm>
#include <utility>

#include "base/prefetch.h"
#include "base/text.h"

namespace synod {
namespace {

using std::chrono_literals::operator""ms;

constexpr Duration kSliceTime = 1ms;
constexpr int kSliceSteps = 1024;
constexpr int kPageSlices = 100;  // Then the rest of the page is dropped, and others get a turn.
constexpr Duration kFirstBackoff = 5ms;
constexpr Duration kLastBackoff = 1000ms;

std::size_t QueuedCost(const Value& value) { return sizeof(Value) + value.size(); }

}  // namespace

Applier::Applier(GroupId group, GroupContext& context, StateMachines machines, Committer& committer,
                 ReadQueue& reads, Waypoints& waypoints, LastError& last_error)
    : group_(group),
      context_(context),
      committer_(committer),
      reads_(reads),
      last_error_(last_error),
      replica_(group, context, std::move(machines), committer, waypoints) {
  progress_.ready = prepared_ = !replica_.machines().any_on_disk();
}

Applier::Progress Applier::progress() const {
  const std::lock_guard lock(mutex_);
  return progress_;
}

bool Applier::KeepsUp() const {
  const std::lock_guard lock(mutex_);
  return progress_.ready && progress_.retrying.ok() &&
         progress_.executed.instance + context_.settings.window_instances >= chosen_;
}

bool Applier::Offer(InstanceId instance, const Value& value) {
  const std::lock_guard lock(mutex_);
  chosen_ = instance;
  if (instance != queued_through_ + 1 || !progress_.retrying.ok() || !progress_.stopped.ok())
    return false;
  // Backlogs get half the budget, so that slow groups leave room for those that keep up.
  const Budget& budget = context_.chosen;
  const bool fits = queue_.empty() ? !budget.spent()
                                   : budget.used() < budget.limit() / 2 &&
                                         queued_bytes_ < context_.settings.window_bytes;
  if (fits) Enqueue(value);
  return fits;
}

std::optional<InstanceId> Applier::Missing(InstanceId chosen) {
  const std::lock_guard lock(mutex_);
  chosen_ = chosen;
  if (queued_through_ >= chosen || !queue_.empty() || mid_instance_ || !progress_.ready ||
      !progress_.retrying.ok()) {
    return std::nullopt;
  }
  return queued_through_ + 1;
}

bool Applier::AddPage(InstanceId from, const std::vector<Value>& values) {
  if (values.back().size() > 2 * context_.settings.page_bytes && context_.chosen.spent())
    return false;
  const std::lock_guard lock(mutex_);
  if (from != queued_through_ + 1 || !progress_.retrying.ok() || !progress_.stopped.ok())
    return true;
  for (const Value& value : values) Enqueue(value);
  page_end_ = queued_through_;
  page_slices_ = 0;
  return true;
}

bool Applier::holds_page() const {
  const std::lock_guard lock(mutex_);
  return page_end_ != 0;
}

void Applier::Restore(std::shared_ptr<const Checkpoint> checkpoint) {
  const std::lock_guard lock(mutex_);
  if (closed_) return;
  DropQueue();
  queued_through_ = checkpoint->instance();
  to_restore_ = std::move(checkpoint);
  progress_.ready = false;
}

void Applier::Freeze(bool complete, Captured done) {
  const std::lock_guard lock(mutex_);
  if (closed_) {
    context_.workers.Post(
        [done = std::move(done), why = progress_.stopped]() mutable { done(why); });
    return;
  }
  freeze_complete_ = complete;
  on_frozen_ = std::move(done);
}

void Applier::Stop(const Status& why) {
  const std::lock_guard lock(mutex_);
  if (progress_.stopped.ok()) last_error_.Set(progress_.stopped = why, context_.clock);
  DropQueue();
}

bool Applier::closed() const {
  const std::lock_guard lock(mutex_);
  return closed_;
}

bool Applier::DestroyMachines(Task done) {
  if (!closed()) return false;
  context_.workers.Post([this, done = std::move(done)]() mutable {
    replica_.DestroyMachines();
    done();
  });
  return true;
}

void Applier::Schedule() {
  if (Task slice = ClaimSlice()) context_.workers.Post(std::move(slice));
}

void Applier::Schedule(std::vector<Task>& slices) {
  if (Task slice = ClaimSlice()) slices.push_back(std::move(slice));
}

// Null unless the workers have a slice to run.
Task Applier::ClaimSlice() {
  std::unique_lock lock(mutex_);
  if (scheduled_ || closed_) return nullptr;
  const bool can_step =
      !backing_off_ && (!progress_.ready || mid_instance_ || !queue_.empty() || on_frozen_);
  if (!can_step && progress_.stopped.ok() &&
      !(progress_.ready && reads_.HasReady(progress_.executed))) {
    return nullptr;
  }
  scheduled_ = true;
  if (!to_restore_ || !progress_.stopped.ok()) return [this] { RunSlice(/*may_restore=*/false); };
  // A restore is the one long slice, so it keeps off the workers.
  lock.unlock();
  context_.snapshots.Post([this] { RunSlice(/*may_restore=*/true); });
  return nullptr;
}

void Applier::RunSlice(bool may_restore) {
  Prefetch(*this);
  Prefetch(committer_);
  if (context_.halted) return;
  std::unique_lock lock(mutex_);
  // Calls end here rather than on the loop, so that none ends while Execute has its context.
  if (!progress_.stopped.ok()) {
    closed_ = true;
    to_restore_.reset();
    const Status why = progress_.stopped;
    lock.unlock();
    committer_.Close(why);
    reads_.Close(why);
    AnswerFreeze(why);
    return;
  }
  const bool ready = progress_.ready;
  const bool may_step = !backing_off_ && (may_restore || !to_restore_);
  lock.unlock();

  std::optional<Fault> fault;
  if (may_step) {
    std::vector<Committer::Outcome> outcomes;
    fault = ready ? ExecuteMeasured(outcomes) : Prepare();
    const bool wake = Publish(fault);
    committer_.Complete(outcomes);
    if (fault) AnswerFreeze(fault->status);
    if (wake) context_.host.Wake(group_);
  }
  if (ready && !(fault && fault->fatal)) AnswerReads();

  lock.lock();
  scheduled_ = false;
  lock.unlock();
  Schedule();
}

std::optional<Fault> Applier::Prepare() {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Checkpoint> checkpoint = to_restore_;
  lock.unlock();
  if (std::optional<Fault> fault = replica_.Prepare(checkpoint.get())) return fault;
  lock.lock();
  if (checkpoint == to_restore_) to_restore_.reset();  // Or else a later one has come meanwhile.
  if (checkpoint) progress_.restored = checkpoint->instance();
  progress_.opened_at = replica_.machines().LastInstance();
  prepared_ = true;
  return std::nullopt;
}

std::optional<Fault> Applier::ExecuteMeasured(std::vector<Committer::Outcome>& outcomes) {
  const Meter& meter = context_.meter;
  if (!meter.on()) return Execute(outcomes);
  const Time began = context_.clock.Now();
  const std::uint64_t before = replica_.ledger().consumed;
  std::optional<Fault> fault = Execute(outcomes);
  if (const std::uint64_t commands = replica_.ledger().consumed - before; commands > 0) {
    meter.Record(Series::kExecuteStage, context_.clock.Now() - began);
    meter.Record(Series::kCommands, commands);
  }
  return fault;
}

std::optional<Fault> Applier::Execute(std::vector<Committer::Outcome>& outcomes) {
  const Time until = context_.clock.Now() + kSliceTime;
  for (int steps = 0; steps < kSliceSteps; ++steps) {
    if (replica_.between_instances()) {
      // Callers hear first, since freezing may take a while.
      if (outcomes.empty()) AnswerFreeze(Status::Ok());
      const std::optional<Value> value = TakeValue();
      if (!value) break;
      if (std::optional<Fault> fault = replica_.Open(*value)) return fault;
    } else {
      if (std::optional<Fault> fault = replica_.Step(outcomes)) return fault;
      if (context_.clock.Now() >= until) break;
    }
  }
  return std::nullopt;
}

void Applier::AnswerFreeze(const Status& failure) {
  std::unique_lock lock(mutex_);
  if (!on_frozen_) return;
  Captured done = std::move(on_frozen_);
  const bool complete = freeze_complete_;
  lock.unlock();
  done(failure.ok() ? replica_.Freeze(complete) : Result<Capture>(failure));
}

std::optional<Value> Applier::TakeValue() {
  const std::lock_guard lock(mutex_);
  if (queue_.empty() || to_restore_ || on_frozen_) return std::nullopt;
  Value value = queue_.Pop();
  queued_bytes_ -= QueuedCost(value);
  context_.chosen.Return(QueuedCost(value));
  return value;
}

// True if the loop has something to do about it.
bool Applier::Publish(const std::optional<Fault>& fault) {
  const std::lock_guard lock(mutex_);
  const Ledger& ledger = replica_.ledger();
  bool wake = ledger.term != progress_.term || fault || !progress_.ready;
  if (!fault || replica_.executed() != progress_.executed) {
    wake |= !std::exchange(progress_.retrying, {}).ok();
    backoff_ = {};
  }
  progress_.executed = replica_.executed();
  progress_.term = ledger.term;
  progress_.term_ballot = ledger.term_ballot;
  progress_.consumed = ledger.consumed;
  progress_.log_bytes = ledger.log_bytes;
  progress_.ready = prepared_ && !to_restore_;
  mid_instance_ = !replica_.between_instances();
  if (fault) {
    last_error_.Set(fault->status, context_.clock);
    DropQueue();  // A group that is stuck must not hold memory that the others need.
    if (!fault->fatal) {
      // Rare: a state machine has failed, and is tried again.
      BackOff(fault->status);
    } else if (progress_.stopped.ok()) {
      progress_.stopped = Error(StatusCode::kGroupStopped, "group ", group_,
                                " has stopped on this node: ", fault->status);
    }
  }
  if (page_end_ != 0 && ++page_slices_ >= kPageSlices) {
    DropQueue();
    wake = true;
  }
  if (page_end_ != 0 && queued_through_ - queue_.size() >= page_end_) {
    page_end_ = 0;
    wake = true;
  }
  return wake || (queue_.empty() && !mid_instance_ && queued_through_ < chosen_);
}

void Applier::AnswerReads() {
  const Time until = context_.clock.Now() + kSliceTime;
  for (int count = 0; count < kSliceSteps; ++count) {
    std::optional<PendingRead> read = reads_.TakeReady(replica_.executed());
    if (!read) return;
    context_.notifier.Call(read->done, replica_.Answer(*read));
    if (context_.clock.Now() >= until) return;
  }
}

void Applier::Enqueue(const Value& value) {
  queue_.Push(Value(value));
  queued_bytes_ += QueuedCost(value);
  context_.chosen.Take(QueuedCost(value));
  ++queued_through_;
}

void Applier::DropQueue() {
  queued_through_ -= queue_.size();
  queue_.Clear();
  context_.chosen.Return(std::exchange(queued_bytes_, 0));
  page_end_ = 0;
}

void Applier::BackOff(const Status& why) {
  if (progress_.retrying.ok()) {
    context_.reporter.Warning("group ", group_,
                              ": a state machine failed and will be retried: ", why);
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
