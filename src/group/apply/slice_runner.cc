#include "group/apply/slice_runner.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

#include "base/check.h"
#include "base/prefetch.h"

namespace synod {
namespace {

// A slice stops executing at either limit, and likewise stops answering reads.
constexpr Duration kSliceTime = std::chrono::milliseconds(1);
constexpr int kSliceSteps = 1024;

// Reading the clock costs more than a quick command does. So it is read after each step only while
// steps are slow, and ever more seldom while they are quick.
class SliceTimer {
 public:
  explicit SliceTimer(const Clock& clock) : clock_(clock), began_(clock.Now()) {}

  // After each step.
  bool Expired() {
    if (++steps_ < next_reading_) return false;
    const Duration elapsed = clock_.Now() - began_;
    next_reading_ =
        steps_ + (elapsed < steps_ * kQuickStep ? std::min(3 * steps_, kLongestStride) : 1);
    return elapsed >= kSliceTime;
  }

 private:
  static constexpr Duration kQuickStep = std::chrono::microseconds(2);
  static constexpr int kLongestStride = 32;

  const Clock& clock_;
  const Time began_;
  int steps_ = 0;
  int next_reading_ = 1;
};

}  // namespace

SliceRunner::SliceRunner(GroupId group, const Services& services, Scheduler& scheduler,
                         ApplyMonitor& monitor, CommandExecutor& executor, Committer& committer,
                         ReadQueue& reads, const ApplyStart& start)
    : group_(group),
      services_(services),
      scheduler_(scheduler),
      monitor_(monitor),
      executor_(executor),
      committer_(committer),
      reads_(reads),
      may_reject_(start.whole_log),
      lost_checkpoint_(start.damage()) {}

void SliceRunner::Schedule() {
  if (Task slice = Claim()) services_.workers.Post(std::move(slice));
}

Task SliceRunner::Claim() {
  const ApplyMonitor::Claim claim = monitor_.ClaimSlice();
  if (claim == ApplyMonitor::Claim::kNone) return nullptr;
  Task slice = [this, claim, pin = scheduler_.Pin(group_)] { Run(claim); };
  if (claim == ApplyMonitor::Claim::kShortSlice) return slice;
  // A restore is the one long slice, so it keeps off the workers.
  services_.snapshots.Post(std::move(slice));
  return nullptr;
}

void SliceRunner::Run(ApplyMonitor::Claim claim) {
  using Job = ApplyMonitor::Slice::Job;
  Prefetch(*this);
  Prefetch(monitor_);
  Prefetch(executor_);
  Prefetch(committer_);
  Prefetch(reads_);
  if (services_.halted) return;
  const ApplyMonitor::Slice slice = monitor_.BeginSlice(claim);
  if (slice.job == Job::kCloseCalls) return CloseCalls(slice.stopped, slice.halted);
  const std::optional<Fault> fault = slice.job == Job::kNone ? std::nullopt : DoJob(slice.job);
  // After a fatal fault a state machine may be half changed, so no read may see it.
  if (slice.ready && !(fault && fault->fatal)) AnswerReads();
  if (PublishDamage()) scheduler_.Wake(group_);
  monitor_.EndSlice();
  Schedule();
}

// The progress is published before any caller is answered, so that a caller who has its answer
// finds the command executed in the group's status.
std::optional<Fault> SliceRunner::DoJob(ApplyMonitor::Slice::Job job) {
  using Job = ApplyMonitor::Slice::Job;
  Completions completions;
  std::optional<Fault> fault = job == Job::kExecute   ? ExecuteMeasured(completions)
                               : job == Job::kPrepare ? Prepare()
                                                      : CheckSkips();
  if (!fault && job == Job::kExecute) fault = executor_.machines().ListWakeUps(wake_ups_);
  if (fault) wake_ups_.clear();
  const bool wake = Publish(fault) || job == Job::kCheckSkips;
  committer_.Complete(completions);
  const ResultTable* const results = executor_.results().Find();
  if (results != nullptr && results->watched()) scheduler_.WakeWatchers(group_);
  if (fault) AnswerFreeze(fault->status);
  if (fault || executor_.apply_state().mark.instance >= monitor_.digest_at()) {
    AnswerDigests({StatusCode::kNotReady, "the state has not stood at that instance"});
  }
  if (wake) scheduler_.Wake(group_);
  return fault;
}

// Calls end in a slice and not on the loop, so that none ends while a state machine has its
// ProposeOptions::context.
void SliceRunner::CloseCalls(const Status& why, bool halted) {
  SYNOD_CHECK(!why.ok());
  committer_.Close(why);
  halted ? reads_.Suspend(why) : reads_.Close(why);
  AnswerFreeze(why);
  AnswerDigests(why);
  monitor_.EndSlice();
  Schedule();
  scheduler_.Wake(group_);
}

std::optional<Fault> SliceRunner::CheckSkips() {
  const SkipList skips = monitor_.skips();
  if (std::optional<Fault> fault = executor_.machines().Open(monitor_.provenance())) return fault;
  if (std::optional<Fault> fault = executor_.Skip(skips.skipped(), skips.honored())) return fault;
  monitor_.OnSkipsChecked(skips.skipped().size());
  return std::nullopt;
}

std::optional<Fault> SliceRunner::Prepare() {
  RestorePlan::Attempt attempt = monitor_.BeginRestore();
  MachineSet& machines = executor_.machines();
  if (attempt.files == OwnFiles::kReplace) machines.Distrust();
  if (attempt.checkpoint) lost_checkpoint_ = Status::Ok();
  if (!lost_checkpoint_.ok()) return Fault{lost_checkpoint_, /*fatal=*/false};
  if (std::optional<Fault> fault = machines.Open(attempt.provenance)) return fault;
  if (attempt.files == OwnFiles::kRefuse && !attempt.checkpoint && machines.LastInstance() != 0) {
    return Fault{{StatusCode::kUnsupported,
                  "no member gives a snapshot to replace its wrong state. Stop the node, move the "
                  "files of the group's on-disk state machines away, start it and rebuild again"},
                 /*fatal=*/true};
  }
  if (std::exchange(may_reject_, false) && attempt.checkpoint && attempt.order == 0) {
    if (const Status why = machines.CheckUsable(*attempt.checkpoint); !why.ok()) {
      // Rare: the log is whole, so it stands in for a damaged checkpoint or for lost data.
      services_.reporter.Warning("group ", group_, ": executing the whole log again: ", why);
      if (!monitor_.RejectCheckpoint()) return std::nullopt;
      attempt.checkpoint = nullptr;
    }
  }
  if (std::optional<Fault> fault = executor_.Prepare(attempt.checkpoint.get())) return fault;
  monitor_.OnRestored(attempt, machines);
  return machines.ListWakeUps(wake_ups_);
}

std::optional<Fault> SliceRunner::ExecuteMeasured(Completions& completions) {
  const Meter& meter = services_.meter;
  if (!meter.on()) return Execute(completions);
  const Time began = services_.clock.Now();
  const std::uint64_t before = executor_.apply_state().consumed;
  std::optional<Fault> fault = Execute(completions);
  if (const std::uint64_t commands = executor_.apply_state().consumed - before; commands > 0) {
    meter.Record(Series::kExecuteStage, services_.clock.Now() - began);
    meter.Record(Series::kCommands, commands);
  }
  return fault;
}

std::optional<Fault> SliceRunner::Execute(Completions& completions) {
  SliceTimer timer(services_.clock);
  for (int steps = 0; steps < kSliceSteps; ++steps) {
    if (executor_.between_instances()) {
      // Freezing may take a while, so it waits for the next slice if callers are to be answered.
      if (completions.empty()) AnswerFreeze(Status::Ok());
      const std::optional<Value> value = monitor_.TakeValue();
      if (!value) break;
      if (votes_void_) executor_.ExpectValues({});
      if (std::optional<Fault> fault = executor_.Open(*value)) return fault;
      // The instance that asks for digests has no commands, so it ends as soon as it is opened.
      if (executor_.executed() == EndOf(monitor_.digest_at())) AnswerDigests(Status::Ok());
    } else {
      if (std::optional<Fault> fault = executor_.Step(completions)) return fault;
      if (timer.Expired()) break;
    }
  }
  return std::nullopt;
}

// True if the loop has something to do about the result.
bool SliceRunner::Publish(const std::optional<Fault>& fault) {
  time_.store(std::max(executor_.apply_state().time, time()), std::memory_order_relaxed);
  const ApplyMonitor::FollowUp follow_up = monitor_.Publish(executor_, wake_ups_, fault);
  if (follow_up.retry_after) {
    services_.workers.PostAfter(*follow_up.retry_after, [this, pin = scheduler_.Pin(group_)] {
      monitor_.EndBackoff();
      Schedule();
    });
  }
  return follow_up.wake;
}

// True if damage has been found, and none was known.
bool SliceRunner::PublishDamage() {
  Status damage = lost_checkpoint_.ok() ? executor_.machines().Damage() : lost_checkpoint_;
  return !damage.ok() && monitor_.PublishDamage(std::move(damage));
}

Result<Capture> SliceRunner::Freeze(bool complete) {
  Result<Capture> capture = executor_.Freeze(complete);
  if (capture.ok()) capture.value().manifest.skipped = monitor_.skips().HonoredSkips();
  return capture;
}

// Answers the request for a freeze, if there is one: with `failure`, unless that is OK.
void SliceRunner::AnswerFreeze(const Status& failure) {
  ApplyMonitor::FreezeRequest request = monitor_.TakeFreezeRequest();
  if (!request.done) return;
  request.done(failure.ok() ? Freeze(request.complete) : Result<Capture>(failure));
}

// Likewise for digests.
void SliceRunner::AnswerDigests(const Status& failure) {
  ApplyMonitor::DigestRequest request =
      monitor_.TakeDigestRequest(executor_.apply_state().mark.instance);
  if (!request.done) return;
  if (!failure.ok()) return request.done(failure);
  request.done(executor_.machines().TakeDigests(group_, request.instance));
}

void SliceRunner::AnswerReads() {
  std::optional<SliceTimer> timer;
  for (int count = 0; count < kSliceSteps; ++count) {
    std::optional<PendingRead> read = reads_.TakeReady(executor_.executed());
    if (!read) return;
    if (!timer) timer.emplace(services_.clock);
    services_.notifier.Call(read->done, executor_.Answer(*read));
    if (timer->Expired()) return;
  }
}

}  // namespace synod
