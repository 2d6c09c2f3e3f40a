#include "group/calls/committer.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/text.h"

namespace synod {
namespace {

constexpr std::size_t kUsualRunHeaderBytes = 32;
constexpr Duration kLongTimeout = std::chrono::seconds(1);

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
      window_(settings) {}

void Committer::Submit(const Entry& entry, ProposeCallback&& done, const ProposeOptions& options) {
  const EntryHeader header(entry);
  const std::size_t size = header.view().size() + entry.value.size();
  if (!env_.calls.TryTake(sizeof(PendingProposal) + size)) {
    return env_.services.notifier.Refuse(std::move(done), CallsOverBudget());
  }
  // A large value is copied without the lock, for which the loop may be waiting.
  const bool packed = size <= EntryPacker::kMaxBufferBytes;
  Bytes encoded = packed ? Bytes() : EntryPacker().Pack(header.view(), entry.value);

  MutexLock lock(mutex_);
  // The proposals of a burst share the loop's next reading of the clock, which is a tick late at
  // worst. That would show only in a short timeout or in the metrics.
  const bool timed = !woke_ || options.timeout < kLongTimeout || env_.services.meter.on();
  if (timed) ReadClock();
  if (Status refusal = Admit(clock_read_at_, options.timeout); !refusal.ok()) {
    lock.Unlock();
    env_.calls.Return(sizeof(PendingProposal) + size);
    return env_.services.notifier.Refuse(std::move(done), std::move(refusal));
  }
  Fifo<PendingProposal>& proposals = window_.proposals();
  proposals.Push({.entry = packed ? packer_.Pack(header.view(), entry.value) : std::move(encoded),
                  .done = std::move(done),
                  .submitted = timed ? clock_read_at_ : kNever,
                  .timeout = options.timeout,
                  .context = options.context,
                  .smid = entry.smid,
                  .least_version = options.least_version,
                  .packed = packed});
  if (options.context != nullptr) ++contexts_;
  if (timed) first_deadline_ = std::min(first_deadline_, proposals.back().deadline());
  const bool woke = std::exchange(woke_, true);
  lock.Unlock();
  if (!woke) env_.scheduler.WakeToPropose(group_);
}

// The proposals without a time are always the last that wait.
void Committer::ReadClock() {
  clock_read_at_ = env_.services.clock.Now();
  Fifo<PendingProposal>& proposals = window_.proposals();
  for (std::size_t i = proposals.size(); i > 0 && proposals[i - 1].submitted == kNever; --i) {
    proposals[i - 1].submitted = clock_read_at_;
    first_deadline_ = std::min(first_deadline_, proposals[i - 1].deadline());
  }
}

// Gives each proposal its time.
void Committer::StampWaiting() {
  if (window_.waiting() > 0 && window_.proposals().back().submitted == kNever) ReadClock();
}

// Time spent without a master is not held against the queue: it says nothing about load.
Status Committer::Admit(Time now, Duration timeout) const {
  if (!closed_.ok()) return closed_;
  const LiveSettings& limits = settings_.live;
  if (window_.waiting() >= limits.max_waiters) {
    return Error(StatusCode::kTooManyWaiters, window_.waiting(), " proposals wait in group ",
                 group_);
  }
  const Fifo<PendingProposal>& proposals = window_.proposals();
  const auto waited = [&, since = master_since_](std::size_t index) {
    if (index == proposals.size()) return Duration::zero();
    return std::max(now - std::max(proposals[index].submitted, since), Duration::zero());
  };
  if (const Duration longest = waited(0); longest > limits.max_wait.load()) {
    return Error(StatusCode::kWaitTooLong, "an earlier proposal to group ", group_, " has waited ",
                 Milliseconds(longest), " ms");
  }
  if (const Duration line = waited(window_.numbered()); timeout <= line) {
    return Error(StatusCode::kDeadlineUnreachable, "the timeout is ", Milliseconds(timeout),
                 " ms, and the line for group ", group_, " takes ", Milliseconds(line));
  }
  return Status::Ok();
}

bool Committer::Remembers(std::uint64_t start_count, std::uint64_t last_sequence) {
  {
    const MutexLock lock(mutex_);
    if (std::pair(start_count, last_sequence) < std::pair(settings_.start_count, window_.end())) {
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
  window_.GiveUp();  // So that no proposal is sent again under the new id.
  std::vector<Failure> failures = Expire(kNever);
  lock.Unlock();
  if (failures.empty()) return;
  ReportLater(std::move(failures),
              {StatusCode::kNotMember, "this node's data directory is an old copy"});
}

bool Committer::Poll() {
  const MutexLock lock(mutex_);
  woke_ = false;
  StampWaiting();
  return CanSend();
}

bool Committer::has_unsent() const {
  const MutexLock lock(mutex_);
  return CanSend();
}

bool Committer::empty() const {
  const MutexLock lock(mutex_);
  return window_.proposals().empty();
}

bool Committer::CanSend() const {
  if (session() == DirectoryId{}) return false;
  return window_.has_unsent() ||
         (window_.waiting() > 0 && window_.bytes() < settings_.live.max_in_flight_bytes);
}

// Refuses proposals until the first that waits may be sent. False if none may be sent yet.
bool Committer::ScreenWaiting(const Membership& membership, Time now, Refusals& refusals) {
  const auto first_may_go = [&]() SYNOD_REQUIRES(mutex_) {
    const PendingProposal& first = window_.proposals()[window_.numbered()];
    return software_.CheckProposal(membership, first.smid, first.least_version).ok();
  };
  if (first_may_go()) return true;
  RefuseWaiting(membership, now, refusals);
  return window_.waiting() > 0 && first_may_go();
}

void Committer::RefuseWaiting(const Membership& membership, Time now, Refusals& refusals) {
  // Nodes that were upgraded together may all be starting, and are given a lease to report.
  const bool patient = now < After(master_since_, 10 * settings_.retry);
  const std::size_t earlier = refusals.size();
  for (std::size_t i = window_.numbered(); i < window_.proposals().size(); ++i) {
    PendingProposal& proposal = window_.proposals()[i];
    const Status why = software_.CheckProposal(membership, proposal.smid, proposal.least_version);
    if (why.ok()) continue;
    if (why.code() == StatusCode::kNotReady && patient) break;
    // Rare: a proposal is refused, since a member has not been upgraded for it.
    refusals.emplace_back(End(proposal), Status(StatusCode::kNotUpgraded, why.message()));
  }
  if (refusals.size() > earlier) DropEndedWaiting();
}

// The budget stops counting the entries that go, so those that stay may not keep them in memory.
void Committer::DropEndedWaiting() {
  const std::size_t freed = window_.DropEndedWaiting();
  if (freed == 0) return;
  env_.calls.Return(freed);
  packer_.Flush();
  for (std::size_t i = 0; i < window_.proposals().size(); ++i) {
    PendingProposal& proposal = window_.proposals()[i];
    if (std::exchange(proposal.packed, false))
      proposal.entry = Bytes::CopyOf(proposal.entry.view());
  }
}

void Committer::AppendRun(std::string& out, const Membership& membership, Time now) {
  Refusals refusals;
  AppendSendable(out, membership, now, refusals);
  for (auto& [done, why] : refusals) {
    std::vector<Failure> failure;
    failure.push_back({std::move(done), /*sent=*/false});
    ReportLater(std::move(failure), std::move(why));
  }
}

void Committer::AppendSendable(std::string& out, const Membership& membership, Time now,
                               Refusals& refusals) {
  const MutexLock lock(mutex_);
  StampWaiting();
  const std::uint64_t first = window_.next_to_send();
  if (!window_.has_unsent() && CanSend()) {
    env_.services.meter.Record(
        Series::kWaitStage, std::max(now - window_.proposals()[window_.numbered()].submitted, {}));
  }
  std::size_t bytes = 0;
  while (bytes < settings_.batch_bytes && CanSend()) {
    if (!window_.has_unsent()) {
      if (!ScreenWaiting(membership, now, refusals)) break;
      window_.NumberNext();
    }
    bytes += window_.TakeUnsent().entry.size();
  }
  if (window_.waiting() == 0) packer_.Flush();
  const std::uint64_t count = window_.next_to_send() - first;
  if (count == 0) return;
  out.reserve(out.size() + kUsualRunHeaderBytes + bytes);
  PutRunHeader(out,
               {settings_.self, session(), settings_.start_count, window_.floor(), first, count},
               bytes);
  std::string_view piece;  // Entries that lie back to back.
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::string_view entry = window_.Find(first + i)->entry.view();
    if (entry.data() == piece.data() + piece.size()) {
      piece = {piece.data(), piece.size() + entry.size()};
    } else {
      out += std::exchange(piece, entry);
    }
  }
  out += piece;
  window_.OnSent(now);
}

void Committer::OnChosen(const Run& run, Time now) {
  const MutexLock lock(mutex_);
  window_.OnChosen(run, now);
}

void Committer::OnMasterChanged(bool known, Time now) {
  const MutexLock lock(mutex_);
  master_since_ = known ? now : kNever;
  window_.OnMasterChanged();
}

void Committer::Tick(Time now, bool under_way, const Status& trouble) {
  MutexLock lock(mutex_);
  StampWaiting();
  window_.Tick(now, under_way);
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
  StampWaiting();
  std::vector<Failure> failures;
  first_deadline_ = kNever;
  for (std::size_t i = 0; i < window_.proposals().size(); ++i) {
    PendingProposal& proposal = window_.proposals()[i];
    if (proposal.ended) continue;
    if (proposal.deadline() > now || proposal.pinned) {
      first_deadline_ = std::min(first_deadline_, proposal.deadline());
    } else {
      failures.push_back({End(proposal), /*sent=*/i < window_.numbered()});
    }
  }
  DropEndedWaiting();
  env_.calls.Return(window_.DropEnded());
  return failures;
}

void* Committer::PinContext(std::uint64_t sequence) {
  if (contexts_ == 0) return nullptr;
  const MutexLock lock(mutex_);
  PendingProposal* proposal = window_.Find(sequence);
  if (proposal == nullptr || proposal->ended) return nullptr;
  proposal->pinned = proposal->context != nullptr;
  return proposal->context;
}

void Committer::UnpinContext(std::uint64_t sequence) {
  const MutexLock lock(mutex_);
  if (PendingProposal* proposal = window_.Find(sequence)) proposal->pinned = false;
}

void Committer::Complete(std::vector<Outcome>& outcomes) {
  if (outcomes.empty()) return;
  const Meter& meter = env_.services.meter;
  const Time now = meter.on() ? env_.services.clock.Now() : Time{};
  MutexLock lock(mutex_);
  const bool could_send = CanSend();
  for (Outcome& outcome : outcomes) {
    PendingProposal* proposal = window_.Find(outcome.sequence);
    if (proposal == nullptr || proposal->ended) continue;
    outcome.done = End(*proposal);
    if (!meter.on()) continue;
    if (outcome.result.status().outcome_unknown()) meter.Record(Series::kUnknownOutcomes);
    meter.Record(Series::kProposalSeconds, std::max(now - proposal->submitted, {}));
  }
  window_.OnExecuted(outcomes.back().sequence);
  env_.calls.Return(window_.DropEnded());
  if (window_.proposals().empty()) first_deadline_ = kNever;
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
    for (std::uint64_t next = std::min(window_.floor(), sequence); next <= sequence; ++next) {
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
  for (std::size_t i = 0; i < window_.proposals().size(); ++i)
    window_.proposals()[i].pinned = false;
  window_.GiveUp();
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
