#include "group/calls/committer.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "group/format/request.h"
#include "group/format/wake_up.h"

namespace synod {
namespace {

constexpr std::size_t kUsualRunHeaderBytes = 32;
constexpr Duration kLongTimeout = std::chrono::seconds(1);

// Whether a Committer that is closed for `why` can still route.
bool IsAboutTheReplica(const Status& why) {
  return why.code() == StatusCode::kGroupStopped || why.code() == StatusCode::kNotMember;
}

}  // namespace

Committer::Committer(GroupId group, const CommitterEnv& env, DirectoryId session,
                     std::uint64_t first)
    : group_(group), env_(env), session_(session), window_(env.settings, first) {}

void Committer::Submit(Smid smid, std::string_view value, ProposeCallback&& done,
                       const ProposeOptions& options) {
  if (options.request_id.empty()) {
    return Enqueue(smid, {smid, options.if_term, value}, std::move(done), options);
  }
  const RequestIds& limits = env_.settings.request_ids;
  const std::string request = EncodeRequest(
      {smid, options.request_id, limits.keep, limits.max_bytes, options.first_tried, value});
  Enqueue(smid, {kResultsSmid, options.if_term, request}, std::move(done), options);
}

void Committer::SubmitWakeUp(Smid smid, Term term, ProposeCallback&& done) {
  Enqueue(smid, {kWakeUpSmid, term, EncodeWakeUp(smid)}, std::move(done), {});
}

// `entry` is for the state machine `smid`, though it may have one of the library's SMIDs.
void Committer::Enqueue(Smid smid, const Entry& entry, ProposeCallback&& done,
                        const ProposeOptions& options) {
  const EntryHeader header(entry);
  const std::size_t size = header.view().size() + entry.value.size();
  if (!env_.queue.calls.TryTake(sizeof(PendingProposal) + size)) {
    return Refuse(std::move(done), CallsOverBudget());
  }
  // A large value is copied without the lock, for which the loop may be waiting.
  const bool packed = size <= EntryPacker::kMaxBufferBytes;
  Bytes encoded = packed ? Bytes() : EntryPacker().Pack(header.view(), entry.value);

  MutexLock lock(mutex_);
  // The proposals of a burst share the loop's next reading of the clock, which is a tick late at
  // worst. That would show only in a short timeout or in the metrics.
  const bool timed = !woke_ || options.timeout < kLongTimeout || env_.queue.services.meter.on();
  if (timed) ReadClock();
  if (Status refusal = Admit(smid, clock_read_at_, options.timeout); !refusal.ok()) {
    lock.Unlock();
    env_.queue.calls.Return(sizeof(PendingProposal) + size);
    return Refuse(std::move(done), std::move(refusal));
  }
  Fifo<PendingProposal>& proposals = window_.proposals();
  proposals.Push({.entry = packed ? packer_.Pack(header.view(), entry.value) : std::move(encoded),
                  .done = std::move(done),
                  .submitted = timed ? clock_read_at_ : kNever,
                  .timeout = options.timeout,
                  .context = options.context,
                  .smid = smid,
                  .least_version = options.least_version,
                  .has_id = entry.smid == kResultsSmid,
                  .packed = packed});
  if (options.context != nullptr) ++contexts_;
  if (timed) first_deadline_ = std::min(first_deadline_, proposals.back().deadline());
  const bool woke = std::exchange(woke_, true);
  lock.Unlock();
  if (!woke) Wake();
}

void Committer::Refuse(ProposeCallback done, Status why) {
  if (routed() && empty()) Wake();  // So that one which was made just for this call is freed again.
  env_.queue.services.notifier.Refuse(std::move(done), std::move(why));
}

// Whoever takes over the sending looks for proposals first, so a wake-up of the other is no loss.
void Committer::Wake() const {
  Scheduler& scheduler = env_.queue.scheduler;
  routed() ? scheduler.WakeToRoute(group_) : scheduler.WakeToPropose(group_);
}

void Committer::Route(const Status& why) {
  {
    const MutexLock lock(mutex_);
    routed_ = true;
    master_since_ = kNever;
    window_.Restart(/*replays=*/false);
  }
  EndContexts(why);
  if (!empty()) Wake();
}

void Committer::EndContexts(const Status& why) {
  MutexLock lock(mutex_);
  if (!routed()) return;
  std::vector<Failure> failures;
  for (std::size_t i = 0; i < window_.proposals().size() && contexts_ > 0; ++i) {
    PendingProposal& proposal = window_.proposals()[i];
    if (proposal.ended || proposal.context == nullptr || proposal.pinned) continue;
    failures.push_back({End(proposal), /*sent=*/i < window_.numbered()});
  }
  DropEndedWaiting();
  env_.queue.calls.Return(window_.DropEnded());
  woke_ = false;
  const bool unblocked = !failures.empty() && CanSend();
  lock.Unlock();
  if (!failures.empty()) ReportLater(std::move(failures), why);
  if (unblocked) Wake();
}

void Committer::StopRouting() {
  MutexLock lock(mutex_);
  routed_ = false;
  woke_ = false;
  window_.Restart(/*replays=*/true);
  if (!closed()) return;
  window_.GiveUp();
  std::vector<Failure> failures = Expire(kNever);
  Status why = closed_;
  lock.Unlock();
  if (!failures.empty()) ReportLater(std::move(failures), std::move(why));
}

void Committer::SetSmids(const std::vector<Smid>& smids) {
  const MutexLock lock(mutex_);
  smids_ = &smids;
}

bool Committer::closed() const {
  return !closed_.ok() && !(routed() && IsAboutTheReplica(closed_));
}

Status Committer::CheckSmid(Smid smid) const {
  if (smids_ == nullptr || std::ranges::find(*smids_, smid) != smids_->end()) return Status::Ok();
  return Error(StatusCode::kUnknownStateMachine, "group ", group_,
               " has no state machine with SMID ", smid);
}

// The proposals without a time are always the last that wait.
void Committer::ReadClock() {
  clock_read_at_ = env_.queue.services.clock.Now();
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
Status Committer::Admit(Smid smid, Time now, Duration timeout) const {
  if (closed()) return closed_;
  if (!routed()) SYNOD_RETURN_IF_ERROR(CheckSmid(smid));
  const LiveSettings& limits = env_.settings.live;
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
    if (std::pair(start_count, last_sequence) <
        std::pair(env_.settings.start_count, window_.end())) {
      return true;
    }
  }
  ChangeSession(DirectoryId{});
  env_.alarm.ReportOldCopy(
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

bool Committer::awaits_outcomes() const {
  const MutexLock lock(mutex_);
  for (std::size_t i = 0; i < window_.numbered(); ++i) {
    if (!window_.proposals()[i].ended) return true;
  }
  return false;
}

std::uint64_t Committer::floor() const {
  const MutexLock lock(mutex_);
  return window_.first_unexecuted();
}

std::uint64_t Committer::end() const {
  const MutexLock lock(mutex_);
  return window_.end();
}

bool Committer::CanSend() const {
  if (session() == DirectoryId{}) return false;
  if (window_.has_unsent()) return true;
  return window_.waiting() > 0 && window_.bytes() < env_.settings.live.max_in_flight_bytes &&
         !(routed() && window_.proposals()[window_.numbered()].context != nullptr);
}

// Fails with NotReady if the proposal may be fit once some node has reported its software.
Status Committer::Screen(const PendingProposal& proposal, const Membership& membership) const {
  SYNOD_CHECK(smids_ != nullptr);
  if (routed() && proposal.context != nullptr) return Status::Ok();  // Its replica will screen it.
  SYNOD_RETURN_IF_ERROR(CheckSmid(proposal.smid));
  if (proposal.has_id && !routed()) {
    SYNOD_RETURN_IF_ERROR(env_.software.CheckAllRun11(membership));
  }
  return env_.software.CheckProposal(membership, proposal.smid, proposal.least_version);
}

// Refuses proposals until the first that waits may be sent. False if none may be sent yet.
bool Committer::ScreenWaiting(const Membership& membership, Time now, Refusals& refusals) {
  const auto first_may_go = [&]() SYNOD_REQUIRES(mutex_) {
    return Screen(window_.proposals()[window_.numbered()], membership).ok();
  };
  if (first_may_go()) return true;
  RefuseWaiting(membership, now, refusals);
  return CanSend() && first_may_go();
}

void Committer::RefuseWaiting(const Membership& membership, Time now, Refusals& refusals) {
  // Nodes that were upgraded together may all be starting, and are given a lease to report.
  const bool patient = now < After(master_since_, 10 * env_.settings.retry);
  const std::size_t earlier = refusals.size();
  for (std::size_t i = window_.numbered(); i < window_.proposals().size(); ++i) {
    PendingProposal& proposal = window_.proposals()[i];
    const Status why = Screen(proposal, membership);
    if (why.ok()) continue;
    if (why.code() == StatusCode::kNotReady && patient) break;
    // Rare: a proposal is refused, since a member has not been upgraded for it.
    refusals.emplace_back(End(proposal), why.code() == StatusCode::kNotReady
                                             ? Status(StatusCode::kNotUpgraded, why.message())
                                             : why);
  }
  if (refusals.size() > earlier) DropEndedWaiting();
}

// The budget stops counting the entries that go, so those that stay may not keep them in memory.
void Committer::DropEndedWaiting() {
  const std::size_t freed = window_.DropEndedWaiting();
  if (freed == 0) return;
  env_.queue.calls.Return(freed);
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
    env_.queue.services.meter.Record(
        Series::kWaitStage, std::max(now - window_.proposals()[window_.numbered()].submitted, {}));
  }
  std::size_t bytes = 0;
  while (bytes < env_.settings.batch_bytes && CanSend()) {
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
               {env_.settings.self,
                session(),
                env_.settings.start_count,
                window_.floor(),
                first,
                count,
                {},
                routed() ? env_.settings.start : StartId{}},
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
                    has_master ? "" : " while no master is known", env_.peers.WhyNotFounded(),
                    trouble.ok() ? "" : ": ", trouble.message()));
}

void Committer::Abandon(const Status& why) {
  MutexLock lock(mutex_);
  std::vector<Failure> failures = Expire(kNever);
  lock.Unlock();
  if (!failures.empty()) ReportLater(std::move(failures), why);
}

void Committer::ReportLater(std::vector<Failure> failures, Status why) const {
  const Services& services = env_.queue.services;
  services.notifier.Post([&services, failures = std::move(failures),
                          why = std::move(why)]() mutable { Report(services, failures, why); });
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
  env_.queue.calls.Return(window_.DropEnded());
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

void Committer::Complete(std::vector<Completion>& completions) {
  if (completions.empty()) return;
  MutexLock lock(mutex_);
  const bool unblocked = Settle(completions);
  const bool delivers = line_.Join(completions);
  lock.Unlock();
  if (unblocked) Wake();
  if (delivers) Deliver(completions);
}

void Committer::CompleteRouted(std::vector<Completion>& completions, Time now,
                               std::shared_ptr<Committer> self) {
  SYNOD_CHECK(self.get() == this && !completions.empty());
  // No window holds back a caller who outruns these callbacks, so the budget must.
  std::size_t& charged = completions.back().charged;
  for (const Completion& completion : completions) {
    charged +=
        sizeof(Completion) + (completion.result.ok() ? completion.result.value().result.size() : 0);
  }
  env_.queue.calls.Take(charged);
  MutexLock lock(mutex_);
  const std::uint64_t first = completions.front().sequence;
  const GroupSettings& settings = env_.settings;
  window_.OnChosen(
      {settings.self, session(), settings.start_count, first, first, completions.size()}, now);
  Settle(completions);
  if (!line_.Join(completions)) return;
  lock.Unlock();
  env_.queue.services.workers.Post(
      [self = std::move(self), completions = std::move(completions)]() mutable {
        self->Deliver(completions);
      });
}

// Ends the proposals, and takes their callbacks. True if that lets more be sent.
bool Committer::Settle(std::vector<Completion>& completions) {
  const Meter& meter = env_.queue.services.meter;
  const Time now = meter.on() ? env_.queue.services.clock.Now() : Time{};
  const bool could_send = CanSend();
  for (Completion& completion : completions) {
    PendingProposal* proposal = window_.Find(completion.sequence);
    if (proposal == nullptr || proposal->ended) continue;
    completion.done = End(*proposal);
    if (!meter.on()) continue;
    if (completion.result.status().outcome_unknown()) meter.Record(Series::kUnknownOutcomes);
    meter.Record(Series::kProposalSeconds, std::max(now - proposal->submitted, {}));
  }
  window_.OnExecuted(completions.back().sequence);
  env_.queue.calls.Return(window_.DropEnded());
  if (window_.proposals().empty()) first_deadline_ = kNever;
  return !could_send && CanSend();
}

void Committer::Deliver(std::vector<Completion>& completions) {
  do {
    for (Completion& completion : completions) {
      env_.queue.services.notifier.Call(completion.done, std::move(completion.result));
      if (completion.charged != 0) env_.queue.calls.Return(completion.charged);
    }
    completions.clear();
    const MutexLock lock(mutex_);
    line_.Next(completions);
  } while (!completions.empty());
}

void Committer::Close(const Status& why) {
  MutexLock lock(mutex_);
  // A stopped replica may learn of a graver cause. Any other end is final.
  if (closed_.ok() || IsAboutTheReplica(closed_)) closed_ = why;
  if (!closed()) return;
  for (std::size_t i = 0; i < window_.proposals().size(); ++i)
    window_.proposals()[i].pinned = false;
  window_.GiveUp();
  std::vector<Failure> failures = Expire(kNever);
  lock.Unlock();
  Report(env_.queue.services, failures, why);
}

void Committer::Reopen() {
  const MutexLock lock(mutex_);
  if (IsAboutTheReplica(closed_)) closed_ = Status::Ok();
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

void Committer::Report(const Services& services, std::vector<Failure>& failures,
                       const Status& why) {
  const Status unknown = Status::OutcomeUnknown(why.code(), why.message());
  const Meter& meter = services.meter;
  for (Failure& failure : failures) {
    failure.sent ? meter.Record(Series::kUnknownOutcomes) : meter.CountRefusal(why.code());
    services.notifier.Call(failure.done, failure.sent ? unknown : why);
  }
}

}  // namespace synod
