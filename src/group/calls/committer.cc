#include "group/calls/committer.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "group/format/request.h"
#include "group/format/versioned.h"
#include "group/format/wake_up.h"

namespace synod {
namespace {

constexpr std::size_t kUsualRunHeaderBytes = 32;
constexpr Duration kLongTimeout = std::chrono::seconds(1);

}  // namespace

Committer::Committer(GroupId group, const CommitterEnv& env, DirectoryId session,
                     std::uint64_t first)
    : group_(group),
      env_(env),
      session_(session),
      checks_(group, env.settings, env.software),
      window_(env.settings, first),
      screen_(checks_, window_, env.queue.calls) {}

void Committer::Submit(Smid smid, std::string_view value, ProposeCallback&& done,
                       const ProposeOptions& options) {
  Entry entry{smid, options.if_term, value};
  if (options.request_id.empty() && options.min_application_version == 0) {
    return Enqueue(smid, entry, std::move(done), options);
  }
  std::string wrapped;
  if (!options.request_id.empty()) {
    const RequestIds& limits = env_.settings.request_ids;
    wrapped = EncodeRequest(
        {smid, options.request_id, limits.keep, limits.max_bytes, options.first_tried, value});
    entry = {kResultsSmid, options.if_term, wrapped};
  }
  if (options.min_application_version != 0) {
    wrapped = EncodeVersioned({options.min_application_version, entry.smid, entry.value});
    entry = {kVersionedSmid, options.if_term, wrapped};
  }
  Enqueue(smid, entry, std::move(done), options);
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
  if (Status refusal = checks_.Admit(smid, options.timeout, window_, routed(), clock_read_at_);
      !refusal.ok()) {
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
                  .min_application_version = options.min_application_version,
                  .has_id = !options.request_id.empty(),
                  .packed = packed});
  if (options.context != nullptr) ++contexts_;
  if (timed) first_deadline_ = std::min(first_deadline_, proposals.back().deadline());
  const bool woke = std::exchange(woke_, true);
  lock.Unlock();
  if (!woke) Wake();
}

void Committer::Refuse(ProposeCallback done, Status why) {
  // This Committer may have been made just for the refused call. The router then frees it.
  if (routed() && empty()) Wake();
  env_.queue.services.notifier.Refuse(std::move(done), std::move(why));
}

// `routed_` may change meanwhile. That loses no wake-up, since the router or replica that takes
// over the sending begins by looking for proposals.
void Committer::Wake() const {
  Scheduler& scheduler = env_.queue.scheduler;
  routed() ? scheduler.WakeToRoute(group_) : scheduler.WakeToPropose(group_);
}

void Committer::Route(const Status& why) {
  {
    const MutexLock lock(mutex_);
    routed_ = true;
    screen_.Forget();
    checks_.set_master_since(kNever);
    window_.Restart(/*replays=*/false);
  }
  EndContexts(why);
  if (!empty()) Wake();
}

void Committer::EndContexts(const Status& why) {
  MutexLock lock(mutex_);
  if (!routed()) return;
  FailedProposals failures;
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
  PostFailures(env_.queue.services, std::move(failures), why);
  if (unblocked) Wake();
}

void Committer::StopRouting() {
  MutexLock lock(mutex_);
  routed_ = false;
  screen_.Forget();
  woke_ = false;
  window_.Restart(/*replays=*/true);
  if (!checks_.IsClosed(routed())) return;
  window_.GiveUp();
  FailedProposals failures = Expire(kNever);
  Status why = checks_.why_closed();
  lock.Unlock();
  PostFailures(env_.queue.services, std::move(failures), std::move(why));
}

void Committer::SetSmids(const std::vector<Smid>& smids) {
  const MutexLock lock(mutex_);
  checks_.SetSmids(smids);
}

void Committer::SetLocation(const std::vector<Smid>& smids, const LogNeeds& needs, Time asked_at) {
  const MutexLock lock(mutex_);
  checks_.SetSmids(smids);
  checks_.RaiseNeeds(needs);
  checks_.set_located_at(asked_at);
  screen_.OnLocated();
}

bool Committer::needs_search() const {
  const MutexLock lock(mutex_);
  return screen_.needs_search();
}

void Committer::OnLogExecuted(const LogNeeds& needs, std::uint64_t version) {
  const MutexLock lock(mutex_);
  checks_.RaiseNeeds(needs);
  checks_.set_executed_version(version);
}

// Also stamps the proposals that Enqueue has left without a time, which are always the newest.
void Committer::ReadClock() {
  clock_read_at_ = env_.queue.services.clock.Now();
  Fifo<PendingProposal>& proposals = window_.proposals();
  for (std::size_t i = proposals.size(); i > 0 && proposals[i - 1].submitted == kNever; --i) {
    proposals[i - 1].submitted = clock_read_at_;
    first_deadline_ = std::min(first_deadline_, proposals[i - 1].deadline());
  }
}

// Reads the clock only if some proposal has no time yet.
void Committer::StampWaiting() {
  if (window_.waiting() > 0 && window_.proposals().back().submitted == kNever) ReadClock();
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
  FailedProposals failures = Expire(kNever);
  lock.Unlock();
  PostFailures(env_.queue.services, std::move(failures),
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

// Refuses proposals until the first that waits may be sent. False if none may be sent yet.
bool Committer::ScreenWaiting(const ProposalScreen::Sending& sending, Refusals& refusals) {
  if (screen_.PassFirstWaiting(sending)) return true;
  const std::size_t earlier = refusals.size();
  for (auto& [proposal, why] : screen_.FindRefused(sending)) {
    refusals.emplace_back(End(*proposal), std::move(why));
  }
  if (refusals.size() == earlier) return false;
  DropEndedWaiting();
  return CanSend() && screen_.PassFirstWaiting(sending);
}

// The budget stops counting the dropped entries. The remaining ones share buffers with them, and so
// are copied out to free that memory.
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
    FailedProposals failure;
    failure.push_back({std::move(done), /*sent=*/false});
    PostFailures(env_.queue.services, std::move(failure), std::move(why));
  }
}

void Committer::AppendSendable(std::string& out, const Membership& membership, Time now,
                               Refusals& refusals) {
  const MutexLock lock(mutex_);
  StampWaiting();
  const ProposalScreen::Sending sending{membership, routed(), now};
  if (!screen_.PassNumbered(sending)) return;
  const std::uint64_t first = window_.next_to_send();
  if (!window_.has_unsent() && CanSend()) {
    env_.queue.services.meter.Record(
        Series::kWaitStage, std::max(now - window_.proposals()[window_.numbered()].submitted, {}));
  }
  std::size_t bytes = 0;
  while (bytes < env_.settings.batch_bytes && CanSend()) {
    if (!window_.has_unsent()) {
      if (!ScreenWaiting(sending, refusals)) break;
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
  window_.AppendEntries(first, count, out);
  window_.OnSent(now);
}

void Committer::OnChosen(const Run& run, Time now) {
  const MutexLock lock(mutex_);
  window_.OnChosen(run, now);
}

void Committer::OnMasterChanged(bool known, Time now) {
  const MutexLock lock(mutex_);
  checks_.set_master_since(known ? now : kNever);
  window_.OnMasterChanged();
}

void Committer::Tick(Time now, bool under_way, const Status& trouble) {
  MutexLock lock(mutex_);
  StampWaiting();
  window_.Tick(now, under_way);
  if (now < first_deadline_) return;
  FailedProposals failures = Expire(now);
  const bool has_master = checks_.has_master();
  lock.Unlock();
  if (failures.empty()) return;
  PostFailures(env_.queue.services, std::move(failures),
               Error(StatusCode::kDeadlineExceeded, "the proposal to group ", group_, " timed out",
                     has_master ? "" : " while no master is known", env_.peers.WhyNotFounded(),
                     trouble.ok() ? "" : ": ", trouble.message()));
}

void Committer::Abandon(const Status& why) {
  MutexLock lock(mutex_);
  FailedProposals failures = Expire(kNever);
  lock.Unlock();
  PostFailures(env_.queue.services, std::move(failures), why);
}

// Ends the proposals that are due by `now`, unless they are pinned.
FailedProposals Committer::Expire(Time now) {
  StampWaiting();
  FailedProposals failures;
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
  // The proposals leave the window before their callbacks run. Charging the callbacks to the budget
  // keeps a caller from running ever further ahead of them.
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
  checks_.Close(why);
  if (!checks_.IsClosed(routed())) return;
  for (std::size_t i = 0; i < window_.proposals().size(); ++i)
    window_.proposals()[i].pinned = false;
  window_.GiveUp();
  FailedProposals failures = Expire(kNever);
  lock.Unlock();
  ReportFailures(env_.queue.services, failures, why);
}

void Committer::Reopen() {
  const MutexLock lock(mutex_);
  checks_.Reopen();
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

}  // namespace synod
