// One slice of the applier's work, off the loop.
#include <algorithm>
#include <utility>

#include "base/prefetch.h"
#include "base/text.h"
#include "group/apply/applier.h"

namespace synod {
namespace {

using std::chrono_literals::operator""ms;

constexpr Duration kSliceTime = 1ms;
constexpr int kSliceSteps = 1024;
constexpr int kPageSlices = 100;  // Then the rest of the page is dropped, and others get a turn.
constexpr Duration kFirstBackoff = 5ms;
constexpr Duration kLastBackoff = 1000ms;

Status StopReason(GroupId group, const Fault& fault) {
  if (fault.doubt == Fault::Doubt::kState) return Quarantined(group, fault.status.message());
  if (fault.command) return GroupStopped(group, "at command ", *fault.command, ", ", fault.status);
  return GroupStopped(group, fault.status);
}

}  // namespace

void Applier::RunSlice(bool may_restore) {
  Prefetch(*this);
  Prefetch(committer_);
  if (context_.services.halted) return;
  std::unique_lock lock(mutex_);
  if (!progress_.stopped.ok()) return CloseCalls(lock);
  const bool ready = progress_.ready;
  const bool checks = SkipsUnchecked();
  const bool may_step = MayStep() && (may_restore || !to_restore_);
  lock.unlock();

  std::optional<Fault> fault;
  if (may_step) {
    std::vector<Committer::Outcome> outcomes;
    if (checks) {
      fault = CheckSkips();
    } else {
      fault = ready ? ExecuteMeasured(outcomes) : Prepare();
    }
    const bool wake = Publish(fault) || checks;
    committer_.Complete(outcomes);
    if (fault) AnswerFreeze(fault->status);
    if (fault || executor_.apply_state().mark.instance >= digest_at_) {
      AnswerDigests({StatusCode::kNotReady, "the state has not stood at that instance"});
    }
    if (wake) context_.host.Wake(group_);
  }
  if (ready && !(fault && fault->fatal)) AnswerReads();
  if (PublishDamage()) context_.host.Wake(group_);

  lock.lock();
  scheduled_ = false;
  lock.unlock();
  Schedule();
}

// Calls end here rather than on the loop, so that none ends while Execute has its context.
void Applier::CloseCalls(std::unique_lock<std::mutex>& lock) {
  closed_ = true;
  to_restore_.reset();
  const Status why = progress_.stopped;
  const bool halted = progress_.halted();
  lock.unlock();
  committer_.Close(why);
  halted ? reads_.Suspend(why) : reads_.Close(why);
  AnswerFreeze(why);
  AnswerDigests(why);
  lock.lock();
  scheduled_ = false;
  lock.unlock();
  Schedule();
  context_.host.Wake(group_);
}

std::optional<Fault> Applier::CheckSkips() {
  std::unique_lock lock(mutex_);
  const Provenance provenance = *provenance_;
  std::vector<Position> skipped = skipped_;
  const std::size_t count = skipped.size();
  const std::size_t honored = honored_skips_;
  lock.unlock();
  if (std::optional<Fault> fault = executor_.machines().Open(provenance)) return fault;
  if (std::optional<Fault> fault = executor_.Skip(std::move(skipped), honored)) return fault;
  lock.lock();
  progress_.skips_checked = count;
  return std::nullopt;
}

std::optional<Fault> Applier::Prepare() {
  std::unique_lock lock(mutex_);
  std::shared_ptr<const Checkpoint> checkpoint = to_restore_;
  const Provenance provenance = *provenance_;
  const std::uint64_t order = restore_begun_ = restores_ordered_;
  MachineSet& machines = executor_.machines();
  if (std::exchange(distrust_, false)) machines.Distrust();
  const bool refuses_files = refuses_files_ && !checkpoint;
  lock.unlock();

  if (checkpoint) lost_checkpoint_ = Status::Ok();
  if (!lost_checkpoint_.ok()) return Fault{lost_checkpoint_, /*fatal=*/false};
  if (std::optional<Fault> fault = machines.Open(provenance)) return fault;
  if (refuses_files && machines.LastInstance() != 0) {
    return Fault{{StatusCode::kUnsupported,
                  "no member gives a snapshot to replace its wrong state. Stop the node, move the "
                  "files of the group's on-disk state machines away, start it and rebuild again"},
                 /*fatal=*/true};
  }
  if (std::exchange(may_reject_, false) && checkpoint && order == 0) {
    if (const Status why = machines.CheckUsable(*checkpoint); !why.ok()) {
      // Rare: the log is whole, so it stands in for a damaged checkpoint or for lost data.
      context_.services.reporter.Warning("group ", group_,
                                         ": executing the whole log again: ", why);
      const std::lock_guard relock(mutex_);
      if (restores_ordered_ != order) return std::nullopt;
      DropQueue();
      queued_through_ = 0;
      to_restore_ = checkpoint = nullptr;
      progress_.rejected = true;
    }
  }
  if (std::optional<Fault> fault = executor_.Prepare(checkpoint.get())) return fault;

  lock.lock();
  if (order == restores_ordered_) to_restore_.reset();  // Or else a later one has come meanwhile.
  if (checkpoint) progress_.restored = checkpoint->instance();
  progress_.restores = order;
  progress_.damage = machines.Damage();
  progress_.opened_at = machines.LastInstance();
  prepared_ = vetted_ = true;
  refuses_files_ = false;
  return std::nullopt;
}

std::optional<Fault> Applier::ExecuteMeasured(std::vector<Committer::Outcome>& outcomes) {
  const Meter& meter = context_.services.meter;
  if (!meter.on()) return Execute(outcomes);
  const Time began = context_.services.clock.Now();
  const std::uint64_t before = executor_.apply_state().consumed;
  std::optional<Fault> fault = Execute(outcomes);
  if (const std::uint64_t commands = executor_.apply_state().consumed - before; commands > 0) {
    meter.Record(Series::kExecuteStage, context_.services.clock.Now() - began);
    meter.Record(Series::kCommands, commands);
  }
  return fault;
}

std::optional<Fault> Applier::Execute(std::vector<Committer::Outcome>& outcomes) {
  const Time until = context_.services.clock.Now() + kSliceTime;
  for (int steps = 0; steps < kSliceSteps; ++steps) {
    if (executor_.between_instances()) {
      // Callers hear first, since freezing may take a while.
      if (outcomes.empty()) AnswerFreeze(Status::Ok());
      const std::optional<Value> value = TakeValue();
      if (!value) break;
      if (votes_void_) executor_.ExpectValues({});
      if (std::optional<Fault> fault = executor_.Open(*value)) return fault;
      if (executor_.executed() == EndOf(digest_at_)) AnswerDigests(Status::Ok());
    } else {
      if (std::optional<Fault> fault = executor_.Step(outcomes)) return fault;
      if (context_.services.clock.Now() >= until) break;
    }
  }
  return std::nullopt;
}

Result<Capture> Applier::FreezeReplica(bool complete) {
  Result<Capture> capture = executor_.Freeze(complete);
  if (!capture.ok()) return capture;
  const std::lock_guard lock(mutex_);
  capture.value().manifest.skipped = skipped_;
  capture.value().manifest.skipped.resize(std::min(honored_skips_, skipped_.size()));
  return capture;
}

void Applier::AnswerFreeze(const Status& failure) {
  std::unique_lock lock(mutex_);
  if (!on_frozen_) return;
  Captured done = std::move(on_frozen_);
  const bool complete = freeze_complete_;
  lock.unlock();
  done(failure.ok() ? FreezeReplica(complete) : Result<Capture>(failure));
}

void Applier::AnswerDigests(const Status& failure) {
  if (digest_at_ == 0) return;
  std::unique_lock lock(mutex_);
  const InstanceId instance = digest_at_;
  // The loop may have just asked for a later instance instead.
  const InstanceId reached = executor_.apply_state().mark.instance;
  const bool stuck = !progress_.stopped.ok() || !progress_.retrying.ok();
  if (instance == 0 || (instance > reached && !stuck)) return;
  digest_at_ = 0;
  Digested done = std::move(on_digests_);
  lock.unlock();
  if (!failure.ok()) return done(failure);
  done(executor_.machines().TakeDigests(group_, instance));
}

// True if the loop has something to do about it.
bool Applier::Publish(const std::optional<Fault>& fault) {
  const std::lock_guard lock(mutex_);
  const ApplyState& apply_state = executor_.apply_state();
  bool wake = apply_state.term != progress_.term || fault || !progress_.ready;
  if (!fault || executor_.executed() != progress_.executed) {
    wake |= !std::exchange(progress_.retrying, {}).ok();
    backoff_ = {};
  }
  progress_.failing_command = fault ? fault->command : std::nullopt;
  fails_in_replay_ = fault && fault->command && executor_.machines().Holds(*fault->command);
  progress_.term_offset = apply_state.term_offset;
  time_.store(std::max(apply_state.time, time()), std::memory_order_relaxed);
  executor_.machines().ListUsed(used_smids_);
  progress_.executed = executor_.executed();
  progress_.reached = apply_state.mark.instance;
  progress_.term = apply_state.term;
  progress_.term_ballot = apply_state.term_ballot;
  progress_.consumed = apply_state.consumed;
  progress_.log_bytes = apply_state.log_bytes;
  progress_.ready = prepared_ && !to_restore_;
  mid_instance_ = !executor_.between_instances();
  if (fault) {
    last_error_.Set(fault->status, context_.services.clock);
    DropQueue();  // A group that is stuck must not hold memory that the others need.
    if (!fault->fatal) {
      // Rare: a state machine has failed, and is tried again.
      BackOff(fault->status);
    } else {
      SetStopped(StopReason(group_, *fault), fault->doubt);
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

// True if that is news.
bool Applier::PublishDamage() {
  Status damage = lost_checkpoint_.ok() ? executor_.machines().Damage() : lost_checkpoint_;
  if (damage.ok()) return false;
  const std::lock_guard lock(mutex_);
  return std::exchange(progress_.damage, std::move(damage)).ok();
}

void Applier::AnswerReads() {
  const Time until = context_.services.clock.Now() + kSliceTime;
  for (int count = 0; count < kSliceSteps; ++count) {
    std::optional<PendingRead> read = reads_.TakeReady(executor_.executed());
    if (!read) return;
    context_.services.notifier.Call(read->done, executor_.Answer(*read));
    if (context_.services.clock.Now() >= until) return;
  }
}

void Applier::BackOff(const Status& why) {
  if (progress_.retrying.ok()) {
    context_.services.reporter.Warning("group ", group_,
                                       ": a state machine failed and will be retried: ", why);
  }
  progress_.retrying = why;
  progress_.failed_restore = restore_begun_;
  backoff_ = std::clamp(backoff_ * 2, kFirstBackoff, kLastBackoff);
  backing_off_ = true;
  context_.services.workers.PostAfter(backoff_, [this, pin = context_.host.Pin(group_)] {
    {
      const std::lock_guard lock(mutex_);
      backing_off_ = false;
    }
    Schedule();
  });
}

}  // namespace synod
