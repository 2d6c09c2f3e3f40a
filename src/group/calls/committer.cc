#include "group/calls/committer.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace synod {
namespace {

constexpr std::size_t kUsualRunHeaderBytes = 32;

}  // namespace

void Committer::Submit(const Entry& entry, ProposeCallback done, const ProposeOptions& options) {
  const std::size_t reserved = sizeof(Proposal) + entry.value.size();
  if (!context_.budgets.calls.TryTake(reserved)) {
    return context_.services.notifier.Refuse(std::move(done), CallsOverBudget());
  }
  std::string encoded = EncodeEntry(entry);
  const Time now = context_.services.clock.Now();
  const Time deadline = After(now, options.timeout);

  std::unique_lock lock(mutex_);
  if (Status refusal = Admit(now, options.timeout); !refusal.ok()) {
    lock.unlock();
    context_.budgets.calls.Return(reserved);
    return context_.services.notifier.Refuse(std::move(done), std::move(refusal));
  }
  waiting_.push_back({std::move(encoded), std::move(done), now, deadline, options.context,
                      entry.smid, options.least_version});
  context_.budgets.calls.Take(waiting_.back().cost() - reserved);
  if (options.context != nullptr) ++contexts_;
  first_deadline_ = std::min(first_deadline_, deadline);
  const bool woke = std::exchange(woke_, true);
  lock.unlock();
  if (!woke) context_.host.WakeToPropose(group_);
}

// Time spent without a master is not held against the queue: it says nothing about load.
Status Committer::Admit(Time now, Duration timeout) const {
  if (!closed_.ok()) return closed_;
  const LiveSettings& limits = context_.settings.live;
  if (waiting_.size() >= limits.max_waiters) {
    return Error(StatusCode::kTooManyWaiters, waiting_.size(), " proposals wait in group ", group_);
  }
  const auto waited = [&](const std::deque<Proposal>& queue) {
    if (queue.empty() || master_since_ == kNever) return Duration::zero();
    return std::max(now - std::max(queue.front().submitted, master_since_), Duration::zero());
  };
  if (const Duration longest = std::max(waited(sent_), waited(waiting_));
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
    const std::lock_guard lock(mutex_);
    if (std::pair(start_count, last_sequence) <
        std::pair(context_.settings.start_count, end_sequence())) {
      return true;
    }
  }
  ChangeSession(DirectoryId{});
  context_.host.ReportOldCopy(
      Text("group ", group_, " holds proposals that this node has forgotten making"));
  return false;
}

void Committer::ChangeSession(DirectoryId directory) {
  std::unique_lock lock(mutex_);
  session_ = directory;
  landed_ = executed_ = end_sequence() - 1;  // So none is sent again, under the new id.
  resend_at_ = kNever;
  std::vector<Failure> failures = Expire(kNever);
  lock.unlock();
  if (failures.empty()) return;
  ReportLater(std::move(failures),
              {StatusCode::kNotMember, "this node's data directory is an old copy"});
}

bool Committer::Poll() {
  const std::lock_guard lock(mutex_);
  woke_ = false;
  return CanSend();
}

bool Committer::empty() const {
  const std::lock_guard lock(mutex_);
  return waiting_.empty() && sent_.empty();
}

bool Committer::CanSend() const {
  if (session() == DirectoryId{}) return false;
  return next_to_send_ < end_sequence() ||
         (!waiting_.empty() && sent_bytes_ < context_.settings.live.max_in_flight_bytes);
}

// Refuses proposals until the first that waits may be sent. False if none may be sent yet.
bool Committer::ScreenWaiting(const Membership& membership, Time now) {
  for (; !waiting_.empty(); waiting_.pop_front()) {
    Proposal& first = waiting_.front();
    const Status why = context_.software.CheckProposal(membership, first.smid, first.least_version);
    if (why.ok()) return true;
    // Nodes that were upgraded together may all be starting, and are given a lease to report.
    const Time patient_until = After(master_since_, 10 * context_.settings.retry);
    if (why.code() == StatusCode::kNotReady && now < patient_until) return false;
    // Rare: a proposal is refused, since a member has not been upgraded for it.
    context_.budgets.calls.Return(first.cost());
    refused_.emplace_back(End(first), Status(StatusCode::kNotUpgraded, why.message()));
  }
  return false;
}

std::size_t Committer::AppendRun(std::string& out, const Membership& membership, Time now) {
  const std::size_t count = AppendSendable(out, membership, now);
  for (auto& [done, why] : refused_) {
    std::vector<Failure> failure;
    failure.push_back({std::move(done), /*sent=*/false});
    ReportLater(std::move(failure), std::move(why));
  }
  refused_.clear();
  return count;
}

std::size_t Committer::AppendSendable(std::string& out, const Membership& membership, Time now) {
  const std::lock_guard lock(mutex_);
  const std::uint64_t first = next_to_send_;
  if (first == end_sequence() && CanSend()) {
    context_.services.meter.Record(Series::kWaitStage,
                                   std::max(now - waiting_.front().submitted, {}));
  }
  std::size_t bytes = 0;
  for (; bytes < context_.settings.batch_bytes && CanSend(); ++next_to_send_) {
    if (next_to_send_ == end_sequence()) {
      if (!ScreenWaiting(membership, now)) break;
      sent_bytes_ += waiting_.front().cost();
      sent_.push_back(std::move(waiting_.front()));
      waiting_.pop_front();
    }
    bytes += Find(next_to_send_)->entry.size();
  }
  if (next_to_send_ == first) return 0;
  const ProtocolSettings& settings = context_.settings;
  out.reserve(out.size() + kUsualRunHeaderBytes + bytes);
  PutRunHeader(out,
               {settings.self, session(), settings.start_count, first_sequence_, first,
                next_to_send_ - first},
               bytes);
  for (std::uint64_t sequence = first; sequence < next_to_send_; ++sequence) {
    out += Find(sequence)->entry;
  }
  if (resend_at_ == kNever) resend_at_ = now + ResendDelay();
  return next_to_send_ - first;
}

// Applies the rule that execution will apply later, so that a slow state machine causes no resends.
void Committer::OnChosen(const Run& run, Time now) {
  const std::lock_guard lock(mutex_);
  const std::uint64_t expected = std::max(landed_ + 1, run.floor);
  if (run.first > expected) {
    // An earlier run was lost. Those still on their way will be skipped too: one rewind covers all.
    if (!std::exchange(rewound_, true)) {
      // Rare: proposals are sent again because one was skipped.
      Rewind();
    }
  } else if (run.first + run.count > expected) {
    landed_ = run.first + run.count - 1;
    next_to_send_ = std::max(next_to_send_, landed_ + 1);
    rewound_ = false;
    resends_ = 0;
    resend_at_ = next_to_send_ > landed_ + 1 ? now + ResendDelay() : kNever;
  }
}

void Committer::OnMasterChanged(bool known, Time now) {
  const std::lock_guard lock(mutex_);
  master_since_ = known ? now : kNever;
  resends_ = 0;
  Rewind();
}

Duration Committer::ResendDelay() {
  const ProtocolSettings& settings = context_.settings;
  const Proposal* oldest = Find(std::max(first_sequence_, landed_ + 1));
  const Duration slack = oldest != nullptr ? settings.Slack(oldest->entry.size()) : Duration{};
  return (5 * settings.retry + slack) * (1 << resends_);
}

void Committer::Rewind() {
  next_to_send_ = std::max(first_sequence_, landed_ + 1);
  resend_at_ = kNever;
}

void Committer::Tick(Time now, bool under_way, const Status& damage) {
  std::unique_lock lock(mutex_);
  // The wait for an answer begins when the values have left.
  if (under_way && resend_at_ != kNever) resend_at_ = now + ResendDelay();
  if (now >= resend_at_) {
    // Rare: proposals are sent again after a timeout.
    resends_ = std::min(resends_ + 1, 2);
    Rewind();
  }
  if (now < first_deadline_) return;
  std::vector<Failure> failures = Expire(now);
  lock.unlock();
  if (failures.empty()) return;
  ReportLater(std::move(failures),
              Error(StatusCode::kDeadlineExceeded, "the proposal to group ", group_, " timed out",
                    master_since_ == kNever ? " while no master is known" : "",
                    context_.peers.WhyNotFounded(), damage.ok() ? "" : ": ", damage.message()));
}

void Committer::Abandon(const Status& why) {
  std::unique_lock lock(mutex_);
  std::vector<Failure> failures = Expire(kNever);
  lock.unlock();
  if (!failures.empty()) ReportLater(std::move(failures), why);
}

void Committer::ReportLater(std::vector<Failure> failures, Status why) {
  context_.services.notifier.Post([this, pin = context_.host.Pin(group_),
                                   failures = std::move(failures),
                                   why = std::move(why)]() mutable { Report(failures, why); });
}

std::vector<Committer::Failure> Committer::Expire(Time now) {
  std::vector<Failure> failures;
  first_deadline_ = kNever;
  for (std::deque<Proposal>* queue : {&sent_, &waiting_}) {
    for (Proposal& proposal : *queue) {
      if (proposal.ended) continue;
      if (proposal.deadline > now || proposal.pinned) {
        first_deadline_ = std::min(first_deadline_, proposal.deadline);
        continue;
      }
      failures.push_back({End(proposal), /*sent=*/queue == &sent_});
      if (queue == &waiting_) context_.budgets.calls.Return(proposal.cost());
    }
  }
  std::erase_if(waiting_, [](const Proposal& proposal) { return proposal.ended; });
  DropEnded();
  return failures;
}

void* Committer::PinContext(std::uint64_t sequence) {
  if (contexts_ == 0) return nullptr;
  const std::lock_guard lock(mutex_);
  Proposal* proposal = Find(sequence);
  if (proposal == nullptr || proposal->ended) return nullptr;
  proposal->pinned = proposal->context != nullptr;
  return proposal->context;
}

void Committer::UnpinContext(std::uint64_t sequence) {
  const std::lock_guard lock(mutex_);
  if (Proposal* proposal = Find(sequence)) proposal->pinned = false;
}

void Committer::Complete(std::vector<Outcome>& outcomes) {
  if (outcomes.empty()) return;
  const Meter& meter = context_.services.meter;
  const Time now = meter.on() ? context_.services.clock.Now() : Time{};
  std::unique_lock lock(mutex_);
  const bool could_send = CanSend();
  for (Outcome& outcome : outcomes) {
    Proposal* proposal = Find(outcome.sequence);
    if (proposal == nullptr || proposal->ended) continue;
    outcome.done = End(*proposal);
    if (outcome.result.status().outcome_unknown()) meter.Record(Series::kUnknownOutcomes);
    meter.Record(Series::kProposalSeconds, std::max(now - proposal->submitted, {}));
  }
  executed_ = std::max(executed_, outcomes.back().sequence);
  landed_ = std::max(landed_, executed_);  // The loop does not see what a checkpoint passes over.
  DropEnded();
  const bool unblocked = !could_send && CanSend();
  lock.unlock();
  if (unblocked) context_.host.WakeToPropose(group_);
  for (Outcome& outcome : outcomes)
    context_.services.notifier.Call(outcome.done, std::move(outcome.result));
}

Status Committer::ResultLost() {
  return Status::OutcomeUnknown(StatusCode::kTrimmed,
                                "this node caught up by a checkpoint, which holds no results");
}

void Committer::Skip(std::uint64_t sequence) {
  std::vector<Outcome> outcomes;
  {
    const std::lock_guard lock(mutex_);
    for (std::uint64_t next = std::min(first_sequence_, sequence); next <= sequence; ++next) {
      // Rare: a checkpoint passes over this node's own proposal.
      outcomes.push_back({next, ResultLost()});
    }
  }
  Complete(outcomes);
}

void Committer::Close(const Status& why) {
  std::unique_lock lock(mutex_);
  // A stopped group may learn of a graver cause. Any other end is final.
  if (closed_.ok() || closed_.code() == StatusCode::kGroupStopped) closed_ = why;
  for (Proposal& proposal : sent_) proposal.pinned = false;
  landed_ = executed_ = end_sequence() - 1;
  resend_at_ = kNever;
  std::vector<Failure> failures = Expire(kNever);
  lock.unlock();
  Report(failures, why);
}

void Committer::Reopen() {
  const std::lock_guard lock(mutex_);
  closed_ = Status::Ok();
}

Committer::Proposal* Committer::Find(std::uint64_t sequence) {
  if (sequence < first_sequence_ || sequence >= end_sequence()) return nullptr;
  return &sent_[sequence - first_sequence_];
}

ProposeCallback Committer::End(Proposal& proposal) {
  proposal.ended = true;
  if (proposal.context != nullptr) --contexts_;
  return std::move(proposal.done);
}

// One that is chosen keeps its place until it is executed, even if its caller has given up.
// Otherwise callers with short deadlines could run ever further ahead of a slow state machine.
void Committer::DropEnded() {
  std::size_t freed = 0;
  while (!sent_.empty() && sent_.front().ended &&
         (first_sequence_ <= executed_ || first_sequence_ > landed_)) {
    freed += sent_.front().cost();
    sent_.pop_front();
    ++first_sequence_;
  }
  sent_bytes_ -= freed;
  context_.budgets.calls.Return(freed);
  next_to_send_ = std::max({next_to_send_, first_sequence_, landed_ + 1});
}

void Committer::Report(std::vector<Failure>& failures, const Status& why) const {
  const Status unknown = Status::OutcomeUnknown(why.code(), why.message());
  const Meter& meter = context_.services.meter;
  for (Failure& failure : failures) {
    failure.sent ? meter.Record(Series::kUnknownOutcomes) : meter.CountRefusal(why.code());
    context_.services.notifier.Call(failure.done, failure.sent ? unknown : why);
  }
}

}  // namespace synod
