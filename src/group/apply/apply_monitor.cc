#include "group/apply/apply_monitor.h"

#include <chrono>
#include <utility>

#include "base/check.h"

namespace synod {
namespace {

Status StopReason(GroupId group, const Fault& fault) {
  if (fault.doubt == Fault::Doubt::kState) return Quarantined(group, fault.status.message());
  if (fault.command) return GroupStopped(group, "at command ", *fault.command, ", ", fault.status);
  return GroupStopped(group, fault.status);
}

}  // namespace

ApplyMonitor::ApplyMonitor(GroupId group, const ProtocolSettings& settings,
                           const Services& services, Budget& budget, Committer& committer,
                           ReadQueue& reads, LastError& last_error, const ApplyStart& start,
                           bool any_on_disk)
    : group_(group),
      settings_(settings),
      services_(services),
      committer_(committer),
      reads_(reads),
      last_error_(last_error),
      queue_(settings, budget),
      restores_(start.checkpoint,
                /*prepared=*/!any_on_disk && !start.checkpoint && start.damage().ok()),
      backoff_(std::chrono::milliseconds(5), std::chrono::seconds(1)) {
  progress_.ready = restores_.ready();
  progress_.rejected = start.whole_log && !start.lost.ok();
  queue_.RestartAfter(restores_.checkpoint_instance());
  if (!any_on_disk) restores_.SetProvenance({});
}

ApplyProgress ApplyMonitor::progress() const {
  const MutexLock lock(mutex_);
  ApplyProgress progress = progress_;
  progress.reloading = holder_ == Holder::kResuming || holder_ == Holder::kReload;
  progress.skips_checked = skips_->checked();
  return progress;
}

Execution ApplyMonitor::execution() const {
  const MutexLock lock(mutex_);
  const bool keeps_up = progress_.ready && TakesValues() && progress_.damage.ok() &&
                        progress_.executed.instance + settings_.window_instances >= queue_.chosen();
  return {progress_.failing_command.value_or(progress_.executed),
          progress_.failing_command && !fails_in_replay_, /*stuck=*/!keeps_up};
}

std::vector<Smid> ApplyMonitor::used_smids() const {
  const MutexLock lock(mutex_);
  return used_smids_;
}

WantedWakeUps ApplyMonitor::WatchWakeUps() {
  const MutexLock lock(mutex_);
  known_wake_up_ = Earliest(*wake_ups_);
  return *wake_ups_;
}

void ApplyMonitor::Open(const Provenance& provenance) {
  const MutexLock lock(mutex_);
  restores_.SetProvenance(provenance);
}

void ApplyMonitor::SetLimit(InstanceId limit) {
  const MutexLock lock(mutex_);
  queue_.set_limit(limit);
}

void ApplyMonitor::SetSkips(const std::vector<Position>& skipped, std::size_t honored) {
  const MutexLock lock(mutex_);
  if (skips_.edited() || !skipped.empty()) skips_.Edit().Set(skipped, honored);
}

// A group that is stuck must not hold memory that the others need.
bool ApplyMonitor::TakesValues() const {
  return phase_ == Phase::kRunning && progress_.retrying.ok();
}

bool ApplyMonitor::Offer(InstanceId instance, Value&& value) {
  const MutexLock lock(mutex_);
  queue_.set_chosen(instance);
  return TakesValues() && queue_.Offer(instance, std::move(value));
}

std::optional<InstanceId> ApplyMonitor::Missing(InstanceId chosen) {
  const MutexLock lock(mutex_);
  queue_.set_chosen(chosen);
  const bool idle = progress_.ready && !progress_.mid_instance() && TakesValues();
  return idle && queue_.starved() ? std::optional(queue_.next()) : std::nullopt;
}

bool ApplyMonitor::AddPage(InstanceId from, const std::vector<Value>& values) {
  const MutexLock lock(mutex_);
  if (!queue_.HasRoomFor(values)) return false;
  if (TakesValues()) queue_.AddPage(from, values);
  return true;
}

bool ApplyMonitor::holds_page() const {
  const MutexLock lock(mutex_);
  return queue_.holds_page();
}

std::uint64_t ApplyMonitor::Restore(std::shared_ptr<const Checkpoint> checkpoint, bool distrust) {
  const MutexLock lock(mutex_);
  if (holder_ == Holder::kResuming) {
    // Rare: a checkpoint from a peer overtakes a reload, which then starts from that.
    return restores_.OrderRestore(std::move(checkpoint), distrust);
  }
  if (phase_ != Phase::kRunning) return restores_.next_order();  // A reload will have this number.
  queue_.RestartAfter(checkpoint->instance());
  progress_.ready = false;
  return restores_.OrderRestore(std::move(checkpoint), distrust);
}

std::uint64_t ApplyMonitor::next_restore() const {
  const MutexLock lock(mutex_);
  return restores_.next_order();
}

Status ApplyMonitor::RequestFreeze(bool complete, Captured& done) {
  const MutexLock lock(mutex_);
  if (phase_ == Phase::kClosed) return progress_.stopped;
  SYNOD_CHECK(!freeze_->done);
  freeze_.Edit() = {std::move(done), complete};
  return Status::Ok();
}

bool ApplyMonitor::RequestDigests(InstanceId instance, Digested done) {
  const MutexLock lock(mutex_);
  if (!TakesValues()) return false;
  SYNOD_CHECK(!*on_digests_);
  on_digests_.Edit() = std::move(done);
  digest_at_ = instance;
  return true;
}

bool ApplyMonitor::CancelDigests() {
  const MutexLock lock(mutex_);
  on_digests_.Reset();
  return digest_at_.exchange(0) != 0;
}

void ApplyMonitor::Stop(const Status& why, Fault::Doubt doubt) {
  const MutexLock lock(mutex_);
  queue_.Drop();
  if (Outranks(doubt)) SetStopped(why, doubt);
}

// Only a graver cause replaces the one for which the group has stopped.
bool ApplyMonitor::Outranks(Fault::Doubt doubt) const {
  return phase_ == Phase::kRunning || doubt > progress_.doubt;
}

void ApplyMonitor::SetStopped(const Status& why, Fault::Doubt doubt) {
  SYNOD_CHECK(!why.ok());
  last_error_.Set(why, services_.clock);
  progress_.stopped = why;
  progress_.doubt = doubt;
  phase_ = Phase::kClosing;
}

bool ApplyMonitor::closed() const {
  const MutexLock lock(mutex_);
  return phase_ == Phase::kClosed;
}

void ApplyMonitor::HandOver(Holder from, Holder to) {
  SYNOD_CHECK(holder_ == from);
  holder_ = to;
}

bool ApplyMonitor::MayStep() const {
  return !backing_off_ && restores_.has_provenance() && !skips_->AwaitsHonor();
}

ApplyMonitor::Claim ApplyMonitor::ClaimSlice() {
  const MutexLock lock(mutex_);
  if (holder_ != Holder::kNobody || phase_ == Phase::kClosed) return Claim::kNone;
  const bool has_step = skips_->NeedsCheck() || !progress_.ready || progress_.mid_instance() ||
                        queue_.CanTake() || freeze_->done;
  const bool has_work = phase_ == Phase::kClosing || (has_step && MayStep()) ||
                        (progress_.ready && reads_.HasReady(progress_.executed));
  if (!has_work) return Claim::kNone;
  HandOver(Holder::kNobody, Holder::kSlice);
  const bool restores = phase_ == Phase::kRunning && restores_.has_checkpoint();
  return restores ? Claim::kRestore : Claim::kShortSlice;
}

ApplyMonitor::Slice ApplyMonitor::BeginSlice(Claim claim) {
  using Job = Slice::Job;
  const MutexLock lock(mutex_);
  SYNOD_CHECK(holder_ == Holder::kSlice && phase_ != Phase::kClosed);
  if (phase_ == Phase::kClosing) {
    phase_ = Phase::kClosed;
    restores_.DropCheckpoint();
    return {.job = Job::kCloseCalls, .stopped = progress_.stopped, .halted = progress_.halted()};
  }
  // A checkpoint that has come since the claim is left to the next slice.
  if (!MayStep() || (restores_.has_checkpoint() && claim != Claim::kRestore)) {
    return {Job::kNone, progress_.ready};
  }
  if (skips_->NeedsCheck()) return {Job::kCheckSkips, progress_.ready};
  return {progress_.ready ? Job::kExecute : Job::kPrepare, progress_.ready};
}

void ApplyMonitor::EndSlice() {
  const MutexLock lock(mutex_);
  HandOver(Holder::kSlice, Holder::kNobody);
}

void ApplyMonitor::EndBackoff() {
  const MutexLock lock(mutex_);
  SYNOD_CHECK(backing_off_);
  backing_off_ = false;
}

Provenance ApplyMonitor::provenance() const {
  const MutexLock lock(mutex_);
  return restores_.provenance();
}

SkipList ApplyMonitor::skips() const {
  const MutexLock lock(mutex_);
  return *skips_;
}

void ApplyMonitor::OnSkipsChecked(std::size_t count) {
  const MutexLock lock(mutex_);
  skips_.Edit().set_checked(count);
}

RestorePlan::Attempt ApplyMonitor::BeginRestore() {
  const MutexLock lock(mutex_);
  return restores_.Begin();
}

bool ApplyMonitor::RejectCheckpoint() {
  const MutexLock lock(mutex_);
  if (restores_.overtaken()) return false;
  restores_.DropCheckpoint();
  queue_.RestartAfter(0);
  progress_.rejected = true;
  return true;
}

void ApplyMonitor::OnRestored(const RestorePlan::Attempt& attempt, const MachineSet& machines) {
  const MutexLock lock(mutex_);
  SYNOD_CHECK(attempt.order == restores_.last_begun());
  restores_.Finish();
  if (attempt.checkpoint) progress_.restored = attempt.checkpoint->instance();
  progress_.restores = attempt.order;
  progress_.damage = machines.Damage();
  progress_.opened_at = machines.LastInstance();
}

std::optional<Value> ApplyMonitor::TakeValue() {
  const MutexLock lock(mutex_);
  if (!queue_.CanTake() || restores_.has_checkpoint() || freeze_->done || skips_->NeedsCheck()) {
    return std::nullopt;
  }
  return queue_.Take();
}

ApplyMonitor::FreezeRequest ApplyMonitor::TakeFreezeRequest() {
  const MutexLock lock(mutex_);
  return freeze_->done ? std::exchange(freeze_.Edit(), {}) : FreezeRequest{};
}

ApplyMonitor::DigestRequest ApplyMonitor::TakeDigestRequest(InstanceId reached) {
  if (digest_at_ == 0) return {};
  const MutexLock lock(mutex_);
  // The loop may have just asked for a later instance instead.
  if (digest_at_ == 0 || (digest_at_ > reached && TakesValues())) return {};
  return {std::move(on_digests_.Edit()), digest_at_.exchange(0)};
}

ApplyMonitor::FollowUp ApplyMonitor::Publish(const CommandExecutor& executor,
                                             const WantedWakeUps& wake_ups,
                                             const std::optional<Fault>& fault) {
  const ApplyState& state = executor.apply_state();
  const MutexLock lock(mutex_);
  SYNOD_CHECK(holder_ == Holder::kSlice);
  FollowUp follow_up{.wake = state.term != progress_.term || fault || !progress_.ready};
  if (!fault || executor.executed() != progress_.executed) {
    follow_up.wake |= !std::exchange(progress_.retrying, {}).ok();
    backoff_.Reset();
  }
  progress_.failing_command = fault ? fault->command : std::nullopt;
  fails_in_replay_ = fault && fault->command && executor.machines().Holds(*fault->command);
  executor.machines().ListUsed(used_smids_);
  const LogNeeds needed = progress_.needs;
  progress_.needs.Raise({state.past_1_0, state.min_application_version});
  if (progress_.needs != needed || state.term != progress_.term) {
    committer_.OnLogExecuted(progress_.needs, state.term_ballot.membership_version);
  }
  progress_.executed = executor.executed();
  progress_.reached = state.mark.instance;
  progress_.term = state.term;
  progress_.term_ballot = state.term_ballot;
  progress_.term_offset = state.term_offset;
  progress_.consumed = state.consumed;
  progress_.log_bytes = state.log_bytes;
  progress_.ready = restores_.ready();
  progress_.awaited = executor.machines().awaited();
  if (!wake_ups.empty() || wake_ups_.edited()) {
    wake_ups_.Edit() = wake_ups;
    follow_up.wake |= Earliest(wake_ups) < known_wake_up_;
    known_wake_up_ = std::min(known_wake_up_, Earliest(wake_ups));
  }
  if (fault) follow_up.retry_after = OnFault(*fault);
  follow_up.wake |= queue_.CountSlice();
  follow_up.wake |= queue_.starved() && !progress_.mid_instance();
  return follow_up;
}

// Returns how long to wait before the next try, if there is to be one.
std::optional<Duration> ApplyMonitor::OnFault(const Fault& fault) {
  last_error_.Set(fault.status, services_.clock);
  queue_.Drop();
  if (fault.fatal) {
    if (Outranks(fault.doubt)) SetStopped(StopReason(group_, fault), fault.doubt);
    return std::nullopt;
  }
  // Rare: a state machine has failed, and is tried again.
  if (progress_.retrying.ok()) {
    services_.reporter.Warning("group ", group_,
                               ": a state machine failed and will be retried: ", fault.status);
  }
  progress_.retrying = fault.status;
  progress_.failed_restore = restores_.last_begun();
  SYNOD_CHECK(!backing_off_);
  backing_off_ = true;
  return backoff_.Next();
}

bool ApplyMonitor::PublishDamage(Status damage) {
  const MutexLock lock(mutex_);
  return std::exchange(progress_.damage, std::move(damage)).ok();
}

bool ApplyMonitor::IsReloadable() const {
  return phase_ == Phase::kClosed && progress_.halted() && holder_ == Holder::kNobody &&
         restores_.has_provenance();
}

bool ApplyMonitor::CanReload() const {
  const MutexLock lock(mutex_);
  return IsReloadable();
}

std::uint64_t ApplyMonitor::BeginResume(std::shared_ptr<const Checkpoint> checkpoint,
                                        OwnFiles files) {
  const MutexLock lock(mutex_);
  SYNOD_CHECK(IsReloadable());
  HandOver(Holder::kNobody, Holder::kResuming);
  progress_.failing_command.reset();
  progress_.doubt = Fault::Doubt::kNothing;  // So that Resume can tell a new doubt from the old.
  return restores_.OrderReload(std::move(checkpoint), files);
}

void ApplyMonitor::Resume(const Status& reloaded) {
  const MutexLock lock(mutex_);
  HandOver(Holder::kResuming, Holder::kReload);
  if (progress_.doubt != Fault::Doubt::kNothing || services_.halted) return;
  if (!reloaded.ok()) return SetStopped(GroupStopped(group_, reloaded), Fault::Doubt::kNothing);
  // Rare: a replica that had stopped executes again.
  SYNOD_CHECK(phase_ == Phase::kClosed);
  phase_ = Phase::kRunning;
  committer_.Reopen();
  reads_.Resume(progress_.executed);
  progress_ = {.needs = progress_.needs,
               .ready = false,
               .restores = progress_.restores,
               .before_reload = progress_.once_executed()};
  skips_.Edit().set_checked(0);
  queue_.RestartAfter(restores_.checkpoint_instance());
}

void ApplyMonitor::BeginReload() {
  const MutexLock lock(mutex_);
  SYNOD_CHECK(IsReloadable());
  HandOver(Holder::kNobody, Holder::kReload);
}

void ApplyMonitor::EndReload() {
  const MutexLock lock(mutex_);
  HandOver(Holder::kReload, Holder::kNobody);
}

}  // namespace synod
