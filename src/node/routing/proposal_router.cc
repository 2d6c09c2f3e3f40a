#include "node/routing/proposal_router.h"

#include <algorithm>
#include <string>
#include <utility>

#include "base/text.h"
#include "group/format/outcome.h"

namespace synod {
namespace {

// Later proposals gather while so many runs are under way, until an outcome or a tick comes.
constexpr std::size_t kRunsUnderWay = 2;

// For the proposals of a session from `first` on.
routing::Header ProposalsHeader(DirectoryId directory, std::uint64_t start_count,
                                std::uint64_t first) {
  routing::Header header;
  routing::Proposals& proposals = *header.mutable_proposals();
  proposals.set_directory(directory.value());
  proposals.set_start_count(start_count);
  proposals.set_first(first);
  return header;
}

}  // namespace

Time ProposalRouter::Advance(Time now, bool peers_changed) {
  const bool tick = !routes_.empty() && (peers_changed || now >= next_tick_);
  if (tick || routes_.empty()) next_tick_ = now + env_.settings().retry / 10;
  if (tick) {
    for (const auto& [group, route] : routes_) due_.push_back(group);
  }
  for (const GroupId group : std::exchange(due_, {})) Serve(group, tick, now);
  return routes_.empty() ? kNever : next_tick_;
}

void ProposalRouter::Serve(GroupId group, bool tick, Time now) {
  CommitterTable& committers = env_.loop.env().committers;
  auto place = routes_.find(group);
  if (place == routes_.end()) {
    const Duration retry = env_.settings().retry;
    place = routes_.emplace(group, Route{committers.Get(group), Backoff(retry / 50, retry)}).first;
    place->second.lost_at = now;
  }
  Route& route = place->second;
  Committer& committer = *route.committer;
  if (committer.routed() && tick) {
    committer.Tick(now, route.master != NodeId{} && env_.peers().IsCongested(route.master),
                   route.trouble);
  }
  // After Poll, the next proposal wakes the router again.
  if (!committer.routed() ||
      (tick && committer.empty() && !committer.Poll() && committer.empty())) {
    // A Committer that a caller still holds is freed at a later tick.
    const bool routed = committer.routed();
    route.committer.reset();
    if (committers.Release(group) || !routed || env_.loop.groups().Find(group) != nullptr) {
      routes_.erase(place);
    } else {
      route.committer = committers.Get(group);
    }
    return;
  }
  if (!route.awaits_replica && committer.needs_replica()) AwaitReplica(group, route, now);
  const Liveness& peers = env_.peers();
  if (route.master != NodeId{} &&
      (!peers.IsUp(route.master) || peers.StartOf(route.master) != route.start)) {
    LoseMaster(group, route, now);
  }
  if (route.searching) return;
  if (route.master != NodeId{} || FindMaster(group, route, now)) Send(group, route, tick, now);
}

// Fails the proposals with a context if no replica is expected here. A replica that does come takes
// them over by itself. If this wait times out, the next tick begins another, since each proposal
// has its own deadline.
void ProposalRouter::AwaitReplica(GroupId group, Route& route, Time now) {
  route.awaits_replica = true;
  waiter_.Wait(group, now + env_.node.options.lease, [this, group](const Status& end) {
    const auto place = routes_.find(group);
    if (place == routes_.end()) return;
    place->second.awaits_replica = false;
    if (end.ok() || end.code() == StatusCode::kDeadlineExceeded || env_.node.halted) return;
    place->second.committer->EndContexts(end);
  });
}

// False unless the Locator knows a master that takes proposals.
bool ProposalRouter::AdoptMaster(GroupId group, Route& route, Time now) {
  const Locator::Location* const location = locator_.Find(group);
  if (location == nullptr || !location->confirmed || !location->refusal.ok() ||
      location->master == env_.self() || !env_.peers().IsUp(location->master)) {
    return false;
  }
  route.master = location->master;
  route.start = env_.peers().StartOf(route.master);
  route.trouble = Status::Ok();
  route.refused_since = kNever;
  route.committer->SetLocation(*location->smids, location->needs, location->asked_at);
  route.committer->OnMasterChanged(/*known=*/true, now);
  return true;
}

bool ProposalRouter::FindMaster(GroupId group, Route& route, Time now) {
  if (route.committer->empty()) return false;
  if (AdoptMaster(group, route, now)) return true;
  route.searching = true;
  locator_.Search(group, /*thorough=*/now >= route.lost_at + env_.node.options.lease,
                  [this, group](const Status& found) { OnFound(group, found); });
  return false;
}

void ProposalRouter::OnFound(GroupId group, const Status& found) {
  const auto place = routes_.find(group);
  if (place == routes_.end() || !place->second.committer->routed()) return;
  Route& route = place->second;
  const Locator::Location* const location = found.ok() ? locator_.Find(group) : nullptr;
  const bool from_master = location != nullptr && location->from_master;
  route.trouble = location == nullptr ? found : location->refusal;
  const StatusCode code = route.trouble.code();
  // NotMember, which includes members that run release 1.0, holds whoever has said it. A stopped
  // replica or a full disk ends the proposals only if it is the master's, and no sound voter has
  // taken over within a lease.
  const Time now = env_.Now();
  const bool refuses = from_master && code != StatusCode::kOk && code != StatusCode::kNotReady;
  if (refuses) route.refused_since = std::min(route.refused_since, now);
  const bool final = code == StatusCode::kUnknownGroup || code == StatusCode::kNotMember ||
                     (refuses && now >= route.refused_since + env_.node.options.lease);
  // A proposal that needs the replica does not depend on the master's taking routed ones.
  if (final && !route.committer->needs_replica()) route.committer->Abandon(route.trouble);
  // Adopt the master now: during the pause below, another call's search may unconfirm the location.
  if (found.ok()) AdoptMaster(group, route, now);
  const auto resume = [this, group] {
    if (const auto still = routes_.find(group); still != routes_.end()) {
      still->second.searching = false;
      due_.push_back(group);
    }
  };
  // A master that refuses at once must not be asked again and again without a pause.
  const Duration pause = route.backoff.last();
  route.backoff.Next();
  if (from_master && route.trouble.ok() && pause == Duration{}) return resume();
  timers_.Add(now + route.backoff.last(), resume);
}

void ProposalRouter::LoseMaster(GroupId group, Route& route, Time now) {
  route.master = {};
  route.lost_at = now;
  route.ends.clear();
  route.committer->OnMasterChanged(/*known=*/false, now);
  locator_.Doubt(group);
}

void ProposalRouter::Send(GroupId group, Route& route, bool tick, Time now) {
  Committer& committer = *route.committer;
  const Locator::Location* const location = locator_.Find(group);
  if (location == nullptr) return LoseMaster(group, route, now);
  if (tick) route.ends.clear();
  for (bool full = false; (full || route.ends.size() < kRunsUnderWay) && committer.Poll();) {
    std::string bytes;
    committer.AppendRun(bytes, location->membership, now);
    if (bytes.empty()) {
      if (!committer.needs_search()) return;
      due_.push_back(group);
      return LoseMaster(group, route, now);
    }
    full = bytes.size() >= env_.settings().batch_bytes;
    Decoder in(bytes);
    const Run run = TakeRun(in);
    routing::Header header = ProposalsHeader(run.directory, run.start_count, run.first);
    header.mutable_proposals()->set_end(route.ends.emplace_back(run.first + run.count));
    header.mutable_proposals()->set_members_version(location->membership.version);
    env_.sink.Send(route.master, group, header, Value(std::move(bytes)));
  }
}

void ProposalRouter::OnOutcomes(NodeId from, GroupId group, const routing::Outcomes& outcomes,
                                const Value& body, Time now) {
  const auto place = routes_.find(group);
  if (place == routes_.end() || !place->second.committer->routed()) return;
  Route& route = place->second;
  Committer& committer = *route.committer;
  due_.push_back(group);
  if (outcomes.refused()) {
    if (from == route.master) LoseMaster(group, route, now);
    return;
  }
  const GroupSettings& settings = env_.settings();
  if (DirectoryId{outcomes.directory()} != committer.session() ||
      outcomes.start_count() < settings.start_count) {
    return;
  }
  // If another start had this one's start count, the directory has been copied. Raising the count
  // has Remembers report that.
  const bool other_start = outcomes.start() != 0 && StartId{outcomes.start()} != settings.start;
  if (!committer.Remembers(outcomes.start_count() + (other_start ? 1 : 0), outcomes.consumed())) {
    return;
  }
  std::uint64_t next = committer.floor();
  const std::uint64_t end = outcomes.consumed() + 1;  // Remembers has found it within the window.
  if (outcomes.from() > next) return;  // An earlier page is lost, and will be asked for again.
  std::vector<Committer::Completion> completions;
  if (next < std::min(outcomes.first(), end)) {
    if (!GiveUpOnOutcome(from, group, route, now)) return;
    // Rare: no member has the outcome of a routed proposal.
    for (; next < std::min(outcomes.first(), end); ++next)
      completions.emplace_back(next, ReceiptOf(group, {}));
  }
  completions.reserve(completions.size() + std::min<std::uint64_t>(outcomes.count(), body.size()));
  Decoder in(body.view());
  for (std::uint64_t sequence = outcomes.first(); !in.empty(); ++sequence) {
    Outcome outcome = TakeOutcome(in);
    if (sequence != next || next >= end || !in.ok()) continue;
    if (outcome.kind == Outcome::Kind::kLost && !GiveUpOnOutcome(from, group, route, now)) break;
    completions.emplace_back(next++, ReceiptOf(group, std::move(outcome)));
  }
  if (completions.empty()) return;
  if (completions.back().result.ok()) route.lacking.clear();
  route.backoff.Reset();
  while (!route.ends.empty() && route.ends.front() <= next) route.ends.pop_front();
  committer.CompleteRouted(completions, now, route.committer);
}

// `from` lacks the next outcome, as it may if its on-disk state machines have restarted since. Asks
// the other members for it. True once all that are up lack it too, or a lease has passed.
bool ProposalRouter::GiveUpOnOutcome(NodeId from, GroupId group, Route& route, Time now) {
  if (route.lacking.empty()) route.ask_until = now + env_.node.options.lease;
  const bool asks = route.lacking.empty() || from == route.master;
  route.lacking.insert(from);
  const Locator::Location* const location = locator_.Find(group);
  if (location == nullptr || now >= route.ask_until) return true;
  const routing::Header header = ProposalsHeader(
      route.committer->session(), env_.settings().start_count, route.committer->floor());
  bool any_left = false;
  for (const auto& [node, directory] : location->membership.seats) {
    if (node == env_.self() || route.lacking.contains(node) || !env_.peers().IsUp(node)) continue;
    any_left = true;
    if (asks) env_.sink.Send(node, group, header, {});
  }
  return !any_left;
}

}  // namespace synod
