#include "group/repair/replica_comparer.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "group/repair/digests.h"

namespace synod {
namespace {

// In the background, a group's digests take no more than one part in so many of a thread.
constexpr int kHashingShare = 20;

// A member that is up gets this many times the patience, and this node's own hashing time, to
// report.
constexpr int kReportAllowance = 10;

}  // namespace

ReplicaComparer::ReplicaComparer(GroupId group, GroupContext& context, Instance& instance,
                                 Applier& applier, ExecutionSupervisor& supervisor,
                                 GroupClock& clock)
    : group_(group),
      context_(context),
      instance_(instance),
      applier_(applier),
      supervisor_(supervisor),
      clock_(clock),
      calls_(group, context.queue_env) {}

void ReplicaComparer::OnMarker(InstanceId instance) {
  has_new_commands_ = false;
  due_at_ = kNever;
  round_ = std::make_unique<Round>(Round{instance});
  round_->restores = applier_.next_restore() - 1;  // One under way comes before the digests.
  if (applier_.CancelDigests()) hashing_ = false;
  const auto hash = [this, instance](Result<std::map<Smid, Digest>> digests) {
    Hash(instance, std::move(digests));
  };
  if (!hashing_ && applier_.TakeDigests(instance, hash)) {
    hashing_ = true;
    return;
  }
  // Rare: a replica has no digests to give, since it has stopped or is still busy with the last.
  round_->reports[context_.settings.self] = {instance, {}, supervisor_.quarantined()};
}

// Off the loop, as the applier calls it.
void ReplicaComparer::Hash(InstanceId instance, Result<std::map<Smid, Digest>> digests) {
  context_.digests.Post(
      [this, pin = context_.host.Pin(group_), instance, digests = std::move(digests)]() mutable {
        const Time began = context_.services.clock.Now();
        const bool unsupported = digests.status().code() == StatusCode::kUnsupported;
        std::vector<MachineDigest> hashes;
        while (digests.ok() && !digests.value().empty() && !context_.services.halted) {
          auto next = digests.value().extract(digests.value().begin());
          const Result<std::uint64_t> hash = HashDigest(next.mapped(), context_.services.halted);
          if (hash.ok()) {
            hashes.push_back({next.key(), next.mapped().version(), hash.value()});
          } else if (!context_.services.halted) {
            context_.services.reporter.Warning("group ", group_, ": the digest of SMID ",
                                               next.key(), " failed: ", hash.status());
          }
        }
        context_.host.Post(group_, [this, instance, unsupported, hashes = std::move(hashes),
                                    took = context_.services.clock.Now() - began]() mutable {
          unsupported_ |= unsupported;
          OnHashed(instance, std::move(hashes), took);
        });
      });
}

void ReplicaComparer::OnHashed(InstanceId instance, std::vector<MachineDigest> digests,
                               Duration took) {
  hashing_ = false;
  hashing_time_ = took;
  if (last_marker() != instance) return;
  if (!digests.empty()) context_.services.meter.Record(Series::kComparisons);
  const bool quarantined = digests.empty() && supervisor_.quarantined();
  round_->reports[context_.settings.self] = {instance, std::move(digests), quarantined};
}

void ReplicaComparer::OnRequest(const CompareRequest& request) {
  if (instance_.proposer() == nullptr) return;
  requested_after_ = std::max(requested_after_.value_or(0), request.after);
}

void ReplicaComparer::OnReport(NodeId from, const DigestReport& report) {
  if (!instance_.membership().seats.contains(from)) return;
  if (report.instance != last_marker() || !round_) {
    // This replica has passed that marker unawares, or has gone on to a later one. The chosen
    // values of this turn have yet to be looked at, so a marker among them does not count as
    // passed.
    const bool passed =
        report.instance < last_marker() ||
        (report.instance <= instance_.chosen().instance && context_.output.chosen.empty());
    if (passed && report.wants_answer) {
      context_.host.Send(group_, from,
                         DigestReport{report.instance, {}, supervisor_.quarantined()});
    }
    return;
  }
  round_->changed |= round_->reports.try_emplace(from, report).second;
  const auto own = round_->reports.find(context_.settings.self);
  if (report.wants_answer && own != round_->reports.end()) {
    context_.host.Send(group_, from, own->second);
  }
}

bool ReplicaComparer::Advance(const Applier::Progress& progress, Time now) {
  if (!instance_.seated()) round_.reset();  // Nobody would answer.
  const bool has_own = round_ && round_->reports.contains(context_.settings.self);
  if (has_own && (!round_->result || round_->changed)) Collect(*round_, progress, now);
  const bool requesting = Request(progress, now);
  return Lead(now) || requesting || (has_own && under_way());
}

// A report that comes after the end is still judged.
void ReplicaComparer::Collect(Round& round, const Applier::Progress& progress, Time now) {
  const NodeId self = context_.settings.self;
  const Membership& membership = instance_.membership();
  const bool first = round.ends_at == kNever;
  if (first) round.ends_at = now + kReportAllowance * (context_.settings.patience + hashing_time_);
  const bool ask = !round.result && now >= round.ask_at;
  if (ask) round.ask_at = now + 2 * context_.settings.retry;
  bool waits = false;
  for (const auto& [node, directory] : membership.seats) {
    if (node == self || !instance_.peers().IsUp(node) || !context_.software.IsPast10(node))
      continue;
    DigestReport own = round.reports.at(self);
    own.wants_answer = !round.reports.contains(node);
    waits |= own.wants_answer;
    if (first || (ask && own.wants_answer)) context_.host.Send(group_, node, std::move(own));
  }
  const bool ends = round.result || !waits || now >= round.ends_at;
  if (!std::exchange(round.changed, false) && !first && !ends) return;

  Comparison comparison = CompareDigests(membership, round.instance, round.reports);
  const bool same_state = progress.restores == round.restores && progress.ready;
  if (std::ranges::count(comparison.diverged, self) != 0 && same_state &&
      !supervisor_.quarantined()) {
    // Rare: a majority of the voters contradicts this replica.
    supervisor_.Quarantine(Text("at instance ", round.instance,
                                " its digest differs from that of a majority of the voters"));
  }
  if (!ends || round.result == comparison) return;
  round.result = std::move(comparison);
  has_news_ = !unsupported_;
}

std::optional<Comparison> ReplicaComparer::TakeNews() {
  return std::exchange(has_news_, false) && round_ ? round_->result : std::nullopt;
}

// Asks the master for a marker, for a caller or after a rebuild. True if that needs ticks.
bool ReplicaComparer::Request(const Applier::Progress& progress, Time now) {
  if (std::exchange(was_quarantined_, supervisor_.quarantined()) && !was_quarantined_) {
    recheck_after_ = instance_.chosen().instance;
  }
  if (unsupported_ || !instance_.seated() || recheck_after_ < last_marker()) recheck_after_.reset();
  const std::optional<Calls::Waiting> call = calls_.Front();
  const std::optional<InstanceId> after = call ? call->request : recheck_after_;
  const std::optional<Ballot> master = instance_.master();
  if (!after) return false;
  if (*after < last_marker() || unsupported_ || !master || now < request_at_) return true;
  request_at_ = now + context_.settings.retry;
  if (master->member == context_.settings.self) {
    OnRequest({*after});
  } else if (context_.software.IsPast10(master->member)) {
    context_.host.Send(group_, master->member,
                       CompareRequest{std::max(*after, progress.whole_instances())});
  } else if (context_.software.Find(master->member) != nullptr) {
    recheck_after_.reset();
    calls_.Abandon(Error(StatusCode::kNotUpgraded, "the master of group ", group_, ", node ",
                         master->member, ", runs release 1.0"));
  }
  return true;
}

Duration ReplicaComparer::Interval() const {
  // From 75% to 100% of the setting, so that groups that are written together do not go together.
  const std::uint64_t draw =
      HashNumber(group_.value(), HashNumber(last_marker(), context_.settings.seed));
  const Duration interval = context_.settings.digest_interval;
  return std::max<Duration>(interval - interval / 1024 * static_cast<int>(draw % 256),
                            kHashingShare * hashing_time_);
}

// At a master: proposes a marker when one is due or asked for. True if that needs ticks.
bool ReplicaComparer::Lead(Time now) {
  if (instance_.proposer() == nullptr) {
    requested_after_.reset();
    proposed_ = 0;
    return false;
  }
  if (has_new_commands_ && due_at_ == kNever && !unsupported_ &&
      context_.settings.digest_interval > Duration::zero()) {
    const Duration delay = Interval();
    due_at_ = now + delay;
    context_.services.workers.PostAfter(
        delay, [&host = context_.host, group = group_] { host.Wake(group); });
  }
  if (proposed_ > instance_.chosen().instance) return false;
  // The timer's clock may run a little ahead of this one.
  const bool due = now + context_.settings.retry >= due_at_;
  if (!due && !requested_after_) return false;
  if (!due && *requested_after_ < last_marker()) {
    requested_after_.reset();
    return false;
  }
  if (under_way() || !instance_.CanPropose()) return true;
  requested_after_.reset();
  proposed_ = instance_.proposer()->proposed() + 1;
  instance_.Propose(Value(StartBatch(clock_.Stamp())), now);
  return true;
}

void ReplicaComparer::AnswerCalls() {
  while (const std::optional<Calls::Waiting> call = calls_.Front()) {
    if (unsupported_) {
      calls_.Finish(call->id, Error(StatusCode::kUnsupported, "no state machine of group ", group_,
                                    " implements TakeDigest"));
    } else if (call->request < last_marker() && round_->result) {
      calls_.Finish(call->id, *round_->result);
    } else {
      return;
    }
  }
}

void ReplicaComparer::Stop(const Status& why) {
  calls_.Close(why);
  round_.reset();
}

}  // namespace synod
