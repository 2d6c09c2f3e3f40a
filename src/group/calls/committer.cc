#include "group/calls/committer.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/text.h"

namespace synod {
namespace {

constexpr std::size_t kUsualRunHeaderBytes = 32;

}  // namespace

Committer::Committer(GroupId group, const GroupSettings& settings, const CallQueueEnv& env,
                     const SoftwareTable& software, const NodeView& peers, DirectoryAlarm& alarm)
    : group_(group),
      settings_(settings),
      env_(env),
      software_(software),
      peers_(peers),
      alarm_(alarm),
      session_(settings.directory),
      sent_(settings) {}

void Committer::Submit(const Entry& entry, ProposeCallback done, const ProposeOptions& options) {
  const std::size_t reserved = sizeof(PendingProposal) + entry.value.size();
  if (!env_.calls.TryTake(reserved)) {
    return env_.services.notifier.Refuse(std::move(done), CallsOverBudget());
  }
  std::string encoded = EncodeEntry(entry);
  const Time now = env_.services.clock.Now();
  const Time deadline = After(now, options.timeout);

  MutexLock lock(mutex_);
  if (Status refusal = Admit(now, options.timeout); !refusal.ok()) {
    lock.Unlock();
    env_.calls.Return(reserved);
    return env_.services.notifier.Refuse(std::move(done), std::move(refusal));
  }
  waiting_.push_back({std::move(encoded), std::move(done), now, deadline, options.context,
                      entry.smid, options.least_version});
  env_.calls.Take(waiting_.back().cost() - reserved);
  if (options.context != nullptr) ++contexts_;
  first_deadline_ = std::min(first_deadline_, deadline);
  const bool woke = std::exchange(woke_, true);
  lock.Unlock();
  if (!woke) env_.scheduler.WakeToPropose(group_);
}

// Time spent without a master is not held against the queue: it says nothing about load.
Status Committer::Admit(Time now, Duration timeout) const {
  if (!closed_.ok()) return closed_;
  const LiveSettings& limits = settings_.live;
  if (waiting_.size() >= limits.max_waiters) {
    return Error(StatusCode::kTooManyWaiters, waiting_.size(), " proposals wait in group ", group_);
  }
  const auto waited = [now, since = master_since_](const std::deque<PendingProposal>& queue) {
    if (queue.empty() || since == kNever) return Duration::zero();
    return std::max(now - std::max(queue.front().submitted, since), Duration::zero());
  };
  if (const Duration longest = std::max(waited(sent_.proposals()), waited(waiting_));
      longest > limits.max_wait.load()) {
    return Error(StatusCode::kWaitTooLong, "an earlier proposal to group ", group_, " has waited ",
                 Milliseconds(longest), " ms");
  }
  if (timeout <= waited(waiting_)) {
    return Error(StatusCode::kDeadlineUnreachable, "the timeout is ", Milliseconds(timeout),
                 " ms, and the line for group ", group_, " takes ", Milliseconds(waited(waiting_)));
  }
  return Status::Ok();
}

bool Committer::Remembers(std::uint64_t start_count, std::uint64_t last_sequence) {
  {
    const MutexLock lock(mutex_);
    if (std::pair(start_count, last_sequence) < std::pair(settings_.start_count, sent_.end())) {
      return true;
    }
  }
  ChangeSession(DirectoryId{});
  alarm_.ReportOldCopy(
      Text("group ", group_, " holds proposals that this node has forgotten making"));
  return false;
}

void Committer::ChangeSession(DirectoryId directory) {
  MutexLock lock(mutex_);
  session_ = directory;
  sent_.GiveUp();  // So that no proposal is sent again under the new id.
  std::vector<Failure> failures = Expire(kNever);
  lock.Unlock();
  if (failures.empty()) return;
  ReportLater(std::move(failures),
              {StatusCode::kNotMember, "this node's data directory is an old copy"});
}

bool Committer::Poll() {
  const MutexLock lock(mutex_);
  woke_ = false;
  return CanSend();
}

bool Committer::empty() const {
  const MutexLock lock(mutex_);
  return waiting_.empty() && sent_.proposals().empty();
}

bool Committer::CanSend() const {
  if (session() == DirectoryId{}) return false;
  return sent_.has_unsent() ||
         (!waiting_.empty() && sent_.bytes() < settings_.live.max_in_flight_bytes);
}

// Refuses proposals until the first that waits may be sent. False if none may be sent yet.
bool Committer::ScreenWaiting(const Membership& membership, Time now, Refusals& refusals) {
  for (; !waiting_.empty(); waiting_.pop_front()) {
    PendingProposal& first = waiting_.front();
    const Status why = software_.CheckProposal(membership, first.smid, first.least_version);
    if (why.ok()) return true;
    // Nodes that were upgraded together may all be starting, and are given a lease to report.
    const Time patient_until = After(master_since_, 10 * settings_.retry);
    if (why.code() == StatusCode::kNotReady && now < patient_until) return false;
    // Rare: a proposal is refused, since a member has not been upgraded for it.
    env_.calls.Return(first.cost());
    refusals.emplace_back(End(first), Status(StatusCode::kNotUpgraded, why.message()));
  }
  return false;
}

std::size_t Committer::AppendRun(std::string& out, const Membership& membership, Time now) {
  Refusals refusals;
  const std::size_t count = AppendSendable(out, membership, now, refusals);
  for (auto& [done, why] : refusals) {
    std::vector<Failure> failure;
    failure.push_back({std::move(done), /*sent=*/false});
    ReportLater(std::move(failure), std::move(why));
  }
  return count;
}

std::size_t Committer::AppendSendable(std::string& out, const Membership& membership, Time now,
                                      Refusals& refusals) {
  const MutexLock lock(mutex_);
  const std::uint64_t first = sent_.next_to_send();
  if (!sent_.has_unsent() && CanSend()) {
    env_.services.meter.Record(Series::kWaitStage, std::max(now - waiting_.front().submitted, {}));
  }
  std::size_t bytes = 0;
  while (bytes < settings_.batch_bytes && CanSend()) {
    if (!sent_.has_unsent()) {
      if (!ScreenWaiting(membership, now, refusals)) break;
      sent_.Add(std::move(waiting_.front()));
      waiting_.pop_front();
    }
    bytes += sent_.TakeUnsent().entry.size();
  }
  const std::uint64_t count = sent_.next_to_send() - first;
  if (count == 0) return 0;
  out.reserve(out.size() + kUsualRunHeaderBytes + bytes);
  PutRunHeader(out, {settings_.self, session(), settings_.start_count, sent_.floor(), first, count},
               bytes);
  for (std::uint64_t i = 0; i < count; ++i) out += sent_.Find(first + i)->entry;
  sent_.OnSent(now);
  return count;
}

void Committer::OnChosen(const Run& run, Time now) {
  const MutexLock lock(mutex_);
  sent_.OnChosen(run, now);
}

void Committer::OnMasterChanged(bool known, Time now) {
  const MutexLock lock(mutex_);
  master_since_ = known ? now : kNever;
  sent_.OnMasterChanged();
}

void Committer::Tick(Time now, bool under_way, const Status& trouble) {
  MutexLock lock(mutex_);
  sent_.Tick(now, under_way);
  if (now < first_deadline_) return;
  std::vector<Failure> failures = Expire(now);
  const bool has_master = master_since_ != kNever;
  lock.Unlock();
  if (failures.empty()) return;
  ReportLater(std::move(failures),
              Error(StatusCode::kDeadlineExceeded, "the proposal to group ", group_, " timed out",
                    has_master ? "" : " while no master is known", peers_.WhyNotFounded(),
                    trouble.ok() ? "" : ": ", trouble.message()));
}

void Committer::Abandon(const Status& why) {
  MutexLock lock(mutex_);
  std::vector<Failure> failures = Expire(kNever);
  lock.Unlock();
  if (!failures.empty()) ReportLater(std::move(failures), why);
}

void Committer::ReportLater(std::vector<Failure> failures, Status why) {
  env_.services.notifier.Post([this, pin = env_.scheduler.Pin(group_),
                               failures = std::move(failures),
                               why = std::move(why)]() mutable { Report(failures, why); });
}

// Ends the proposals that are due by `now`, unless they are pinned.
std::vector<Committer::Failure> Committer::Expire(Time now) {
  std::vector<Failure> failures;
  first_deadline_ = kNever;
  for (std::deque<PendingProposal>* queue : {&sent_.proposals(), &waiting_}) {
    for (PendingProposal& proposal : *queue) {
      if (proposal.ended) continue;
      if (proposal.deadline > now || proposal.pinned) {
        first_deadline_ = std::min(first_deadline_, proposal.deadline);
        continue;
      }
      failures.push_back({End(proposal), /*sent=*/queue != &waiting_});
      if (queue == &waiting_) env_.calls.Return(proposal.cost());
    }
  }
  std::erase_if(waiting_, [](const PendingProposal& proposal) { return proposal.ended; });
  env_.calls.Return(sent_.DropEnded());
  return failures;
}

void* Committer::PinContext(std::uint64_t sequence) {
  if (contexts_ == 0) return nullptr;
  const MutexLock lock(mutex_);
  PendingProposal* proposal = sent_.Find(sequence);
  if (proposal == nullptr || proposal->ended) return nullptr;
  proposal->pinned = proposal->context != nullptr;
  return proposal->context;
}

void Committer::UnpinContext(std::uint64_t sequence) {
  const MutexLock lock(mutex_);
  if (PendingProposal* proposal = sent_.Find(sequence)) proposal->pinned = false;
}

void Committer::Complete(std::vector<Outcome>& outcomes) {
  if (outcomes.empty()) return;
  const Meter& meter = env_.services.meter;
  const Time now = meter.on() ? env_.services.clock.Now() : Time{};
  MutexLock lock(mutex_);
  const bool could_send = CanSend();
  for (Outcome& outcome : outcomes) {
    PendingProposal* proposal = sent_.Find(outcome.sequence);
    if (proposal == nullptr || proposal->ended) continue;
    outcome.done = End(*proposal);
    if (outcome.result.status().outcome_unknown()) meter.Record(Series::kUnknownOutcomes);
    meter.Record(Series::kProposalSeconds, std::max(now - proposal->submitted, {}));
  }
  sent_.OnExecuted(outcomes.back().sequence);
  env_.calls.Return(sent_.DropEnded());
  const bool unblocked = !could_send && CanSend();
  lock.Unlock();
  if (unblocked) env_.scheduler.WakeToPropose(group_);
  for (Outcome& outcome : outcomes)
    env_.services.notifier.Call(outcome.done, std::move(outcome.result));
}

Status Committer::ResultLost() {
  return Status::OutcomeUnknown(StatusCode::kTrimmed,
                                "this node caught up by a checkpoint, which holds no results");
}

void Committer::Skip(std::uint64_t sequence) {
  std::vector<Outcome> outcomes;
  {
    const MutexLock lock(mutex_);
    for (std::uint64_t next = std::min(sent_.floor(), sequence); next <= sequence; ++next) {
      // Rare: a checkpoint passes over this node's own proposal.
      outcomes.push_back({next, ResultLost()});
    }
  }
  Complete(outcomes);
}

void Committer::Close(const Status& why) {
  MutexLock lock(mutex_);
  // A stopped group may learn of a graver cause. Any other end is final.
  if (closed_.ok() || closed_.code() == StatusCode::kGroupStopped) closed_ = why;
  for (PendingProposal& proposal : sent_.proposals()) proposal.pinned = false;
  sent_.GiveUp();
  std::vector<Failure> failures = Expire(kNever);
  lock.Unlock();
  Report(failures, why);
}

void Committer::Reopen() {
  const MutexLock lock(mutex_);
  closed_ = Status::Ok();
}

// Returns the callback, which the caller must run once it has let go of the mutex.
ProposeCallback Committer::End(PendingProposal& proposal) {
  SYNOD_CHECK(!proposal.ended);
  proposal.ended = true;
  if (proposal.context != nullptr) {
    SYNOD_CHECK(contexts_ > 0);
    --contexts_;
  }
  return std::move(proposal.done);
}

void Committer::Report(std::vector<Failure>& failures, const Status& why) const {
  const Status unknown = Status::OutcomeUnknown(why.code(), why.message());
  const Meter& meter = env_.services.meter;
  for (Failure& failure : failures) {
    failure.sent ? meter.Record(Series::kUnknownOutcomes) : meter.CountRefusal(why.code());
    env_.services.notifier.Call(failure.done, failure.sent ? unknown : why);
  }
}

}  // namespace synod
