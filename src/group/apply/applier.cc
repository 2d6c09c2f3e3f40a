// The applier's queue of chosen values, and when a slice is started.
#include "group/apply/applier.h"

#include <utility>

#include "base/check.h"

namespace synod {
namespace {

std::size_t QueuedCost(const Value& value) { return sizeof(Value) + value.size(); }

}  // namespace

Applier::Applier(GroupId group, GroupContext& context, StateMachines machines, Committer& committer,
                 ReadQueue& reads, ReplayPoints& replay_points, LastError& last_error, Start start)
    : group_(group),
      context_(context),
      committer_(committer),
      reads_(reads),
      last_error_(last_error),
      executor_(group, context, std::move(machines), committer, replay_points),
      lost_checkpoint_(start.whole_log ? Status::Ok() : start.lost),
      may_reject_(start.whole_log),
      any_on_disk_(executor_.machines().any_on_disk()),
      to_restore_(std::move(start.checkpoint)) {
  progress_.ready = prepared_ = !any_on_disk_ && !to_restore_ && lost_checkpoint_.ok();
  progress_.rejected = start.whole_log && !start.lost.ok();
  if (to_restore_) queued_through_ = to_restore_->instance();
  if (any_on_disk_) {
    executor_.ExpectValues(std::move(start.votes));
  } else {
    provenance_.emplace();
  }
}

void Applier::Open(const Provenance& provenance) {
  const std::lock_guard lock(mutex_);
  if (!provenance_) provenance_ = provenance;
}

void Applier::SetLimit(InstanceId limit) {
  const std::lock_guard lock(mutex_);
  limit_ = limit;
}

Applier::Progress Applier::progress() const {
  const std::lock_guard lock(mutex_);
  return progress_;
}

Execution Applier::execution() const {
  const std::lock_guard lock(mutex_);
  const bool keeps_up = progress_.ready && progress_.stopped.ok() && progress_.retrying.ok() &&
                        progress_.damage.ok() &&
                        progress_.executed.instance + context_.settings.window_instances >= chosen_;
  return {progress_.failing_command.value_or(progress_.executed),
          progress_.failing_command && !fails_in_replay_, /*stuck=*/!keeps_up};
}

std::vector<Smid> Applier::used_smids() const {
  const std::lock_guard lock(mutex_);
  return used_smids_;
}

void Applier::SetSkips(const std::vector<Position>& skipped, std::size_t honored) {
  const std::lock_guard lock(mutex_);
  skipped_ = skipped;
  honored_skips_ = honored;
}

bool Applier::Offer(InstanceId instance, const Value& value) {
  const std::lock_guard lock(mutex_);
  chosen_ = instance;
  if (instance != queued_through_ + 1 || !progress_.retrying.ok() || !progress_.stopped.ok())
    return false;
  // Backlogs get half the budget, so that slow groups leave room for those that keep up.
  const Budget& budget = context_.budgets.chosen;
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
      !progress_.retrying.ok() || !progress_.stopped.ok()) {
    return std::nullopt;
  }
  return queued_through_ + 1;
}

bool Applier::AddPage(InstanceId from, const std::vector<Value>& values) {
  if (values.back().size() > 2 * context_.settings.page_bytes && context_.budgets.chosen.spent())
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

std::uint64_t Applier::Restore(std::shared_ptr<const Checkpoint> checkpoint, bool distrust) {
  const std::lock_guard lock(mutex_);
  if (resuming_) {
    // Rare: a checkpoint from a peer overtakes a reload, which then starts from that.
    to_restore_ = std::move(checkpoint);
    distrust_ |= distrust;
    return ++restores_ordered_;
  }
  if (!progress_.stopped.ok()) return restores_ordered_ + 1;
  DropQueue();
  queued_through_ = checkpoint->instance();
  to_restore_ = std::move(checkpoint);
  distrust_ |= distrust;
  progress_.ready = false;
  return ++restores_ordered_;
}

std::uint64_t Applier::next_restore() const {
  const std::lock_guard lock(mutex_);
  return restores_ordered_ + 1;
}

void Applier::Freeze(bool complete, Captured done) {
  const std::lock_guard lock(mutex_);
  if (closed_) {
    context_.services.workers.Post(
        [done = std::move(done), why = progress_.stopped]() mutable { done(why); });
    return;
  }
  freeze_complete_ = complete;
  on_frozen_ = std::move(done);
}

bool Applier::TakeDigests(InstanceId instance, Digested done) {
  const std::lock_guard lock(mutex_);
  if (!progress_.stopped.ok() || !progress_.retrying.ok()) return false;
  SYNOD_CHECK(!on_digests_);
  on_digests_ = std::move(done);
  digest_at_ = instance;
  return true;
}

bool Applier::CancelDigests() {
  const std::lock_guard lock(mutex_);
  on_digests_ = nullptr;
  return digest_at_.exchange(0) != 0;
}

void Applier::Stop(const Status& why) {
  const std::lock_guard lock(mutex_);
  SetStopped(why, Fault::Doubt::kLog);
}

void Applier::Halt(const Status& why, Fault::Doubt doubt) {
  const std::lock_guard lock(mutex_);
  SetStopped(why, doubt);
}

// A graver cause replaces a lesser one, and the calls are closed again to hear it.
void Applier::SetStopped(const Status& why, Fault::Doubt doubt) {
  DropQueue();
  if (!progress_.stopped.ok() && doubt <= progress_.doubt) return;
  last_error_.Set(progress_.stopped = why, context_.services.clock);
  progress_.doubt = doubt;
  closed_ = false;
}

bool Applier::closed() const {
  const std::lock_guard lock(mutex_);
  return closed_;
}

bool Applier::DestroyMachines(Task done) {
  if (!closed()) return false;
  context_.services.workers.Post(
      [this, pin = context_.host.Pin(group_), done = std::move(done)]() mutable {
        executor_.DestroyMachines();
        done();
      });
  return true;
}

void Applier::Schedule() {
  if (Task slice = ClaimSlice()) context_.services.workers.Post(std::move(slice));
}

void Applier::Schedule(std::vector<Task>& slices) {
  if (Task slice = ClaimSlice()) slices.push_back(std::move(slice));
}

bool Applier::MayStep() const {
  return !backing_off_ && provenance_ && (SkipsUnchecked() || honored_skips_ >= skipped_.size());
}

// Null unless the workers have a slice to run.
Task Applier::ClaimSlice() {
  std::unique_lock lock(mutex_);
  if (scheduled_ || closed_ || progress_.reloading) return nullptr;
  const bool can_step = MayStep() && (SkipsUnchecked() || !progress_.ready || mid_instance_ ||
                                      HasValue() || on_frozen_);
  if (!can_step && progress_.stopped.ok() &&
      !(progress_.ready && reads_.HasReady(progress_.executed))) {
    return nullptr;
  }
  scheduled_ = true;
  if (!to_restore_ || !progress_.stopped.ok())
    return [this, pin = context_.host.Pin(group_)] { RunSlice(/*may_restore=*/false); };
  // A restore is the one long slice, so it keeps off the workers.
  lock.unlock();
  context_.services.snapshots.Post(
      [this, pin = context_.host.Pin(group_)] { RunSlice(/*may_restore=*/true); });
  return nullptr;
}

std::optional<Value> Applier::TakeValue() {
  const std::lock_guard lock(mutex_);
  if (!HasValue() || to_restore_ || on_frozen_ || SkipsUnchecked()) return std::nullopt;
  Value value = queue_.Pop();
  queued_bytes_ -= QueuedCost(value);
  context_.budgets.chosen.Return(QueuedCost(value));
  return value;
}

void Applier::Enqueue(const Value& value) {
  queue_.Push(Value(value));
  queued_bytes_ += QueuedCost(value);
  context_.budgets.chosen.Take(QueuedCost(value));
  ++queued_through_;
}

void Applier::DropQueue() {
  queued_through_ -= queue_.size();
  queue_.Clear();
  context_.budgets.chosen.Return(std::exchange(queued_bytes_, 0));
  page_end_ = 0;
}

}  // namespace synod
