#include "group/repair/replica_comparer.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "group/repair/digests.h"

namespace synod {
namespace {

// A member that is up gets this many times the patience, and this node's own hashing time, to
// report.
constexpr int kReportAllowance = 10;

}  // namespace

ReplicaComparer::ReplicaComparer(GroupId group, const GroupSettings& settings,
                                 const Services& services, Scheduler& scheduler,
                                 const Messenger& messenger, const CallQueueEnv& queue_env,
                                 SerialExecutor& digests, const SoftwareTable& software,
                                 const Output& output, Instance& instance, Applier& applier,
                                 ExecutionSupervisor& supervisor, GroupClock& clock)
    : group_(group),
      settings_(settings),
      meter_(services.meter),
      messenger_(messenger),
      software_(software),
      output_(output),
      instance_(instance),
      applier_(applier),
      supervisor_(supervisor),
      clock_(clock),
      calls_(group, queue_env),
      hasher_(group, services, scheduler, digests),
      markers_(group, settings, services.workers, scheduler) {}

void ReplicaComparer::OnMarker(InstanceId instance) {
  markers_.OnMarker();
  tally_ = std::make_unique<Tally>(Tally{instance});
  // A restore that is under way comes before the digests.
  tally_->restores = applier_.next_restore() - 1;
  if (applier_.CancelDigests()) hashing_ = false;
  const auto hash = [this, instance](Result<std::map<Smid, Digest>> digests) {
    hasher_.Hash(std::move(digests), [this, instance](std::vector<MachineDigest> hashes) {
      OnHashed(instance, std::move(hashes));
    });
  };
  if (!hashing_ && applier_.TakeDigests(instance, hash)) {
    hashing_ = true;
    return;
  }
  // Rare: a replica has no digests to give, since it has stopped or is still busy with the last.
  tally_->reports[settings_.self] = {instance, {}, supervisor_.quarantined()};
}

void ReplicaComparer::OnHashed(InstanceId instance, std::vector<MachineDigest> digests) {
  hashing_ = false;
  if (last_marker() != instance) return;
  if (!digests.empty()) meter_.Record(Series::kComparisons);
  const bool quarantined = digests.empty() && supervisor_.quarantined();
  tally_->reports[settings_.self] = {instance, std::move(digests), quarantined};
}

void ReplicaComparer::OnRequest(const CompareRequest& request) {
  if (instance_.proposer() == nullptr) return;
  markers_.OnRequest(request.after);
}

void ReplicaComparer::OnReport(NodeId from, const DigestReport& report) {
  if (!instance_.membership().seats.contains(from)) return;
  if (report.instance != last_marker() || !tally_) {
    // This replica has passed that marker unawares, or has gone on to a later one. The chosen
    // values of this turn have yet to be looked at, so a marker among them does not count as
    // passed.
    const bool passed = report.instance < last_marker() ||
                        (report.instance <= instance_.chosen().instance && output_.chosen.empty());
    if (passed && report.wants_answer) {
      messenger_.Send(from, DigestReport{report.instance, {}, supervisor_.quarantined()});
    }
    return;
  }
  tally_->has_new_report |= tally_->reports.try_emplace(from, report).second;
  const auto own = tally_->reports.find(settings_.self);
  if (report.wants_answer && own != tally_->reports.end()) {
    messenger_.Send(from, own->second);
  }
}

bool ReplicaComparer::Advance(const Applier::Progress& progress, Time now) {
  if (!instance_.seated()) tally_.reset();  // Nobody would answer.
  const bool has_own = tally_ && tally_->reports.contains(settings_.self);
  if (has_own && (!tally_->result || tally_->has_new_report)) Collect(*tally_, progress, now);
  const bool requesting = RequestMarker(progress, now);
  return ProposeMarker(now) || requesting || (has_own && under_way());
}

// Exchanges reports once this node's own is ready, and judges them. A report that comes after the
// end is still judged.
void ReplicaComparer::Collect(Tally& tally, const Applier::Progress& progress, Time now) {
  const NodeId self = settings_.self;
  SYNOD_CHECK(tally.reports.contains(self));
  const Membership& membership = instance_.membership();
  const bool first = tally.ends_at == kNever;
  if (first)
    tally.ends_at = now + kReportAllowance * (settings_.patience + hasher_.last_duration());
  const bool ask = !tally.result && now >= tally.ask_at;
  if (ask) tally.ask_at = now + 2 * settings_.retry;
  bool waits = false;
  for (const auto& [node, directory] : membership.seats) {
    if (node == self || !instance_.peers().IsUp(node) || !software_.RunsAtLeast(node, kRelease11))
      continue;
    DigestReport own = tally.reports.at(self);
    own.wants_answer = !tally.reports.contains(node);
    waits |= own.wants_answer;
    if (first || (ask && own.wants_answer)) messenger_.Send(node, std::move(own));
  }
  const bool ends = tally.result || !waits || now >= tally.ends_at;
  if (!std::exchange(tally.has_new_report, false) && !first && !ends) return;

  Comparison comparison = CompareDigests(membership, tally.instance, tally.reports);
  const bool same_state = progress.restores == tally.restores && progress.ready;
  if (std::ranges::count(comparison.diverged, self) != 0 && same_state &&
      !supervisor_.quarantined()) {
    // Rare: a majority of the voters contradicts this replica.
    supervisor_.Quarantine(Text("at instance ", tally.instance,
                                " its digest differs from that of a majority of the voters"));
  }
  if (!ends || tally.result == comparison) return;
  tally.result = std::move(comparison);
  has_news_ = !hasher_.unsupported();
}

std::optional<Comparison> ReplicaComparer::TakeNews() {
  return std::exchange(has_news_, false) && tally_ ? tally_->result : std::nullopt;
}

// Asks the master for a marker, for a caller or after a rebuild. True if that needs ticks.
bool ReplicaComparer::RequestMarker(const Applier::Progress& progress, Time now) {
  if (std::exchange(was_quarantined_, supervisor_.quarantined()) && !was_quarantined_) {
    recheck_after_ = instance_.chosen().instance;
  }
  if (hasher_.unsupported() || !instance_.seated() || recheck_after_ < last_marker())
    recheck_after_.reset();
  const std::optional<Calls::Waiting> call = calls_.Front();
  const std::optional<InstanceId> after = call ? call->request : recheck_after_;
  const std::optional<Ballot> master = instance_.master();
  if (!after) return false;
  if (*after < last_marker() || hasher_.unsupported() || !master || now < request_at_) return true;
  request_at_ = now + settings_.retry;
  if (master->member == settings_.self) {
    OnRequest({*after});
  } else if (software_.RunsAtLeast(master->member, kRelease11)) {
    messenger_.Send(master->member, CompareRequest{std::max(*after, progress.whole_instances())});
  } else if (software_.Find(master->member) != nullptr) {
    recheck_after_.reset();
    calls_.Abandon(Error(StatusCode::kNotUpgraded, "the master of group ", group_, ", node ",
                         master->member, ", runs release 1.0"));
  }
  return true;
}

// At a master: proposes a marker when one is due or asked for. True if that needs ticks.
bool ReplicaComparer::ProposeMarker(Time now) {
  if (instance_.proposer() == nullptr) {
    markers_.OnNotMaster();
    return false;
  }
  if (!hasher_.unsupported()) markers_.SetTimer(last_marker(), hasher_.last_duration(), now);
  if (!markers_.WantsMarker(instance_.chosen().instance, last_marker(), now)) return false;
  if (under_way() || !instance_.CanPropose()) return true;
  markers_.OnProposed(instance_.proposer()->proposed() + 1);
  instance_.Propose(Value(StartBatch(clock_.Stamp())), now);
  return true;
}

void ReplicaComparer::AnswerCalls() {
  while (const std::optional<Calls::Waiting> call = calls_.Front()) {
    if (hasher_.unsupported()) {
      calls_.Finish(call->id, Error(StatusCode::kUnsupported, "no state machine of group ", group_,
                                    " implements TakeDigest"));
    } else if (call->request < last_marker() && tally_->result) {
      calls_.Finish(call->id, *tally_->result);
    } else {
      return;
    }
  }
}

void ReplicaComparer::Stop(const Status& why) {
  calls_.Close(why);
  tally_.reset();
}

}  // namespace synod
