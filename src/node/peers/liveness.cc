#include "node/peers/liveness.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <optional>
#include <utility>

namespace synod {
namespace {

constexpr std::size_t kCongestedBytes = std::size_t{256} << 10;

// Longer than a peer takes to dial again and to send its next heartbeat.
Duration LoneFoundersWait(Duration lease) {
  return std::chrono::milliseconds(400) + std::min<Duration>(lease / 5, std::chrono::seconds(2));
}

std::vector<NodeId> WouldBeFounders(const Options& options) {
  std::vector<NodeId> founders;
  if (options.join) return founders;
  for (const Member& member : options.members) founders.push_back(member.id);
  return founders;
}

}  // namespace

Liveness::Liveness(Identity& identity, const Options& options, Time now, const Surroundings& around,
                   const Reporter& reporter)
    : identity_(identity),
      around_(around),
      reporter_(reporter),
      founding_(identity, WouldBeFounders(options), now + LoneFoundersWait(options.lease),
                reporter),
      own_(founding_, around.guard, options.auto_readmit),
      addresses_(options.members, identity, around.transport),
      starts_(identity, around.memory),
      held_(options.lease),
      twins_(options.lease),
      detector_(options.lease),
      leases_(identity, options.lease, around.grants, now),
      router_(identity.node, options.lease, around.post),
      health_(detector_),
      discovery_(identity.node, addresses_, around.quorums, around.memory, starts_, detector_,
                 leases_, now),
      quorum_health_(identity.node, around.quorums, own_, health_, starts_, detector_, router_),
      seats_(identity, around.quorums, starts_, detector_, reporter, options.lease, now),
      timer_(options.lease) {
  for (const NodeId node : addresses_.Peers()) Meet(node, now);
  timer_.SpeedUp(now);
}

void Liveness::Meet(NodeId node, Time now) {
  starts_.Meet(node);
  detector_.Meet(node);
  leases_.Meet(node);
  router_.Meet(node);
  around_.events.Publish({.kind = EventKind::kPeerDown, .node = node});
  timer_.SpeedUp(now);
}

void Liveness::Forget(NodeId node, Time now) {
  reporter_.Info("node ", node, " is forgotten: it is silent and shares no group with this one");
  starts_.Forget(node);
  twins_.Forget(node);
  detector_.Forget(node);
  leases_.Forget(node, now);
  router_.Forget(node);
  health_.Forget(node);
  seats_.Forget(node);
  releases_.ForgetPeer(node);
  invited_.erase(node);
  around_.clocks.Forget(node);
  around_.roster.Forget(node);
  if (around_.software.Forget(node)) OnSoftwareChanged();
}

std::vector<NodeId> Liveness::Peers() const {
  std::vector<NodeId> peers;
  peers.reserve(starts_.all().size());
  for (const auto& [node, start] : starts_.all()) peers.push_back(node);
  return peers;
}

void Liveness::SetGroups(const GroupCounts& counts) {
  own_.SetBehind(counts.behind > 0);
  changes_ = identity_.start.value() + counts.changes;
  const auto& sizes = counts.created_by_size;
  fewest_members_ = sizes.empty() ? 0 : static_cast<std::uint32_t>(sizes.begin()->first);
}

StartId Liveness::StartOf(NodeId node) const {
  if (IsSelf(node)) return StartIdOf(identity_.directory, identity_.start_count);
  const PeerStarts::Start* start = starts_.Find(node);
  return start != nullptr ? start->id : StartId{};
}

// A grant binds this node to no ballot of a start that is known to have ended.
bool Liveness::Supports(const Ballot& ballot, DirectoryId directory) const {
  const PeerStarts::Start* start = starts_.Find(ballot.member);
  if (start == nullptr || start->directory != directory) return leases_.old_grants_run();
  return leases_.IsGranted(ballot.member) && ballot.start_count >= start->count;
}

bool Liveness::IsCongested(NodeId node) const {
  return !IsSelf(node) && around_.post.Backlog(node) >= kCongestedBytes;
}

void Liveness::SetPriority(std::uint32_t priority) {
  if (!own_.SetPriority(priority)) return;
  view_changed_ = true;
  timer_.WantNext();
}

// Only the believed start of a peer in this node's cluster gives or gets a grant, or reaches a
// group. So the sender is settled first: its cluster, then its node, then its start.
bool Liveness::Receive(Envelope& envelope, Time now) {
  using Sender = PeerStarts::Sender;
  if (IsSelf(envelope.from) || envelope.from == NodeId{}) return false;

  if (founding_.OnEnvelope(envelope)) OnFoundingNews(now);
  const bool same_cluster = founding_.Recognizes(envelope);
  // A node that knows no cluster yet is met too, since heartbeats are how it comes to know this
  // one.
  if (!same_cluster && envelope.cluster != 0) return false;

  if (envelope.heartbeat) {
    if (same_cluster) around_.roster.OnHeartbeat(envelope.from, *envelope.heartbeat);
    for (const NodeId node : discovery_.Learn(envelope, now)) Meet(node, now);
  }
  Sender sender = starts_.Identify(envelope);
  if (sender == Sender::kNoPeer) return false;

  if (same_cluster && sender == Sender::kOtherStart && BelieveNewStart(envelope, now)) {
    sender = Sender::kBelieved;
  }
  if (!same_cluster || sender == Sender::kOtherStart) {
    if (!envelope.heartbeat) return false;
    OnRival(envelope, now);
    // The answer grants nothing. It lets the sender come to believe this node's start.
    if (same_cluster && !IsFromRelease10(envelope)) Answer(envelope, {});
    return false;
  }
  if (sender == Sender::kStopped) return false;

  if (envelope.heartbeat) OnHeartbeat(envelope, *envelope.heartbeat, now);
  if (IsReplyTo(identity_, envelope)) OnReply(envelope, *envelope.heartbeat_reply, now);
  if (!starts_.IsStored(envelope)) {
    held_.HoldFrom(envelope, now);
    // A start that is fit gives its progress in its next reply.
    const bool fit = envelope.heartbeat && envelope.heartbeat->fit;
    if (fit && around_.memory.Of(envelope.from).start != envelope.start) timer_.WantNext();
  }
  return true;
}

// Lets the sender take over its node's id, if it may. Directories have no order. So another one
// takes over only once the last has fallen silent, and the grants both ways have run out.
bool Liveness::BelieveNewStart(const Envelope& envelope, Time now) {
  const NodeId node = envelope.from;
  if (!starts_.HasProvedItself(envelope)) return false;
  if (const DirectoryId last = starts_.DirectoryOf(node); envelope.directory != last) {
    if (last != DirectoryId{}) {
      if (!detector_.IsSilent(node, now) || now < leases_.GrantedUntil(node)) return false;
      // Rare: a peer is believed to have a new data directory.
      reporter_.Warning("node ", node, " is back with another data directory, so it may ",
                        "have forgotten its votes, and casts none until it is readmitted");
    }
    leases_.OnNewDirectory(node);
  }
  starts_.Believe(envelope, timer_.last());
  detector_.OnNewStart(node);
  health_.OnNewStart(node);
  releases_.ForgetPeer(node);
  view_changed_ = true;
  timer_.WantNext();
  timer_.SpeedUp(now);
  return true;
}

void Liveness::OnRival(const Envelope& envelope, Time now) {
  const NodeId node = envelope.from;
  const TwinDetector::News news =
      twins_.OnRival(node, SendersStart(envelope), detector_.HeardUntil(node), now);
  if (news == TwinDetector::News::kNewRival) {
    timer_.WantNext();
    timer_.SpeedUp(now);
  } else if (news == TwinDetector::News::kTwin) {
    const auto address = envelope.heartbeat->addresses.find(node);
    // Rare: two processes run under one node id.
    reporter_.Warning(
        "node ", node, " has a twin, which is ignored: the node runs at ", addresses_.Of(node),
        " with the data directory ", starts_.DirectoryOf(node), ", and another process at ",
        address != envelope.heartbeat->addresses.end() ? address->second : "some address",
        " with the data directory ", envelope.directory);
  }
}

void Liveness::OnHeartbeat(const Envelope& envelope, const Heartbeat& heartbeat, Time now) {
  const NodeId node = envelope.from;
  if (heartbeat.stopping) {
    starts_.OnGoodbye(node);
    detector_.OnGoodbye(node);
    leases_.OnGoodbye(node);
    router_.OnGoodbye(node);
    return;
  }
  if (starts_.OnHeartbeat(node, heartbeat.number)) {
    detector_.OnHeartbeat(node, now);
    view_changed_ |= health_.OnHeartbeat(node, heartbeat);
    router_.OnHeartbeat(node, heartbeat);
    seats_.OnHeartbeat(node, heartbeat, now);
    if (around_.software.Set(node, heartbeat.software)) OnSoftwareChanged();
  }
  const Duration grant = heartbeat.fit && own_.IsFit() ? leases_.Grant(node, now) : Duration{};
  Answer(envelope, {.start = {},
                    .released = heartbeat.released,
                    .epoch = leases_.EpochGivenTo(node),
                    .grant = grant});
}

// An answer vouches that this directory is no older than the heartbeat's sender has seen it.
void Liveness::Answer(const Envelope& envelope, HeartbeatReply reply) {
  if (!around_.guard.may_answer()) return;
  around_.memory.Prefer(envelope.from, envelope.directory);
  reply.start = SendersStart(envelope);
  reply.number = envelope.heartbeat->number;
  reply.sent_at = envelope.heartbeat->sent_at;
  reply.checked = envelope.seen;
  around_.stamper.OnAsked();
  reply.progress = Progress();
  reply.wall_time = around_.clock.WallTime();
  around_.post.Send(envelope.from, {envelope.relays.rbegin(), envelope.relays.rend()}, reply);
}

void Liveness::OnReply(const Envelope& envelope, const HeartbeatReply& reply, Time now) {
  const NodeId node = envelope.from;
  around_.clocks.Set(node, reply.wall_time, reply.sent_at, now);
  if (around_.memory.Accepts(envelope, reply)) around_.memory.OnReply(envelope, reply);
  if (envelope.relays.empty()) router_.OnDirectReply(node, reply.sent_at);
  if (releases_.OnAcknowledged(node, reply.released)) {
    const std::vector<NodeId> lagging{node};
    timer_.WantNext(&lagging);
  }
  if (const std::optional<Time> until = leases_.OnReply(node, envelope.directory, reply)) {
    detector_.OnGrant(node, *until);
  }
}

std::optional<std::uint64_t> Liveness::Progress() const {
  return around_.guard.trusted() ? around_.stamper.synced() : std::nullopt;
}

// The roster is stored before any vote, since votes come later in the same log.
void Liveness::OnFoundingNews(Time now) {
  identity_changed_ |= founding_.founded();
  timer_.WantNext();
  timer_.SpeedUp(now);
}

void Liveness::OnSoftwareChanged() {
  identity_.software = around_.software.peers();
  identity_changed_ = true;
}

bool Liveness::Refresh(Time now) {
  if (founding_.Tick(now)) OnFoundingNews(now);
  // One that holds created groups may be all that tells of those.
  const auto is_expected = [this](NodeId node) {
    const Software* const last = around_.software.Find(node);
    return around_.roster.Expects(node) ||
           (last != nullptr && last->fewest_members != 0 && !around_.roster.IsRetired(node));
  };
  for (const NodeId node : discovery_.ForgetSilent(now, is_expected)) Forget(node, now);

  // Whether this node is fit depends on the peers' health, so that comes first.
  health_.Refresh(now);
  own_.SetOthersHaveRoom(own_.disk_full() && quorum_health_.OthersHaveRoom());
  if (own_.Refresh()) {
    view_changed_ = true;
    if (own_.up()) timer_.WantNext();
  }
  if (Progress() && !std::exchange(told_progress_, true)) timer_.WantNext();

  view_changed_ |= leases_.Refresh(now);
  // An earlier start had a longer lease. Once its grants have ended, no later start must wait as
  // long.
  if (identity_.longest_grant > leases_.lease() && !leases_.old_grants_run()) {
    identity_.longest_grant = leases_.lease();
    identity_changed_ = true;
  }

  const FailureDetector::Changes changes = detector_.Refresh(now);
  view_changed_ |= changes.any;
  for (const NodeId node : changes.up_or_down) {
    const bool up = detector_.IsUp(node);
    around_.history.AddOfPeer("node ", node, up ? " is up" : " is down");
    around_.events.Publish({.kind = up ? EventKind::kPeerUp : EventKind::kPeerDown, .node = node});
  }
  router_.Refresh(now);
  seats_.Refresh(now);
  return std::exchange(view_changed_, false);
}

bool Liveness::TakeIdentityChange() {
  const bool learned = addresses_.TakeChange();
  return std::exchange(identity_changed_, false) || learned;
}

void Liveness::AddRelease(const Release& release) {
  releases_.Add(release);
  timer_.WantNext(around_.quorums.NodesOf(release.group));
}

// An extra heartbeat waits for the answer to the last, so that many reads share one.
Time Liveness::SendHeartbeats(Time now) {
  const Duration shortest_lease = leases_.ShortestLease();
  if (timer_.IsDue(shortest_lease, now) || (timer_.wanted() && LastHeartbeatAnswered())) {
    Broadcast(now, /*stopping=*/false);
  }
  return std::min(timer_.DueAt(shortest_lease, now), founding_.next_tick());
}

bool Liveness::LastHeartbeatAnswered() const {
  return around_.quorums.SomeMajority([&](NodeId voter, DirectoryId) {
    return IsSelf(voter) || leases_.HasAnswered(voter, timer_.last());
  });
}

void Liveness::Broadcast(Time now, bool stopping) {
  Heartbeat common{.number = timer_.next(),
                   .sent_at = now,
                   .stopping = stopping,
                   .software = around_.software.own(),
                   .founded_at = around_.guard.founded_at(),
                   .changes = changes_};
  common.software.fewest_members = fewest_members_;
  own_.Describe(common);
  common.fit &= Progress().has_value();  // Until then no peer would count its votes.
  founding_.Describe(common);
  router_.Describe(common);
  const QuorumHealth::Needs needs = quorum_health_.FindNeeds();
  const Duration shortest_lease = leases_.ShortestLease();
  bool to_all = true;
  for (const auto& [node, start] : starts_.all()) {
    if (!timer_.IsFor(node, shortest_lease, now)) {
      to_all = false;
      continue;
    }
    Heartbeat heartbeat = common;
    if (!around_.software.RunsAtLeast(node, kRelease11)) {
      for (const NodeId reached : std::exchange(heartbeat.direct, {}))
        heartbeat.routes.push_back({reached});
    }
    heartbeat.need = needs.For(node);
    // Only a node of this cluster is heard. One of another would stop if it were called a member.
    if (invited_.erase(node) != 0 && (detector_.IsHeard(node, now) || twins_.IsHeard(node, now))) {
      heartbeat.need = std::max(heartbeat.need, Need::kSpare);
    }
    heartbeat.seats = static_cast<std::uint64_t>(around_.quorums.ShareOf(node).seats);
    discovery_.Tell(node, router_.ReachedBy(node), now, heartbeat);
    around_.roster.Describe(node, starts_.all().size(), heartbeat);
    if (start.count != 0) releases_.Describe(node, heartbeat);
    // The direct way is always tried too, to find out when it works again.
    if (router_.RouteTo(node).size() > 1)
      around_.post.Send(node, router_.RelaysTo(node), heartbeat);
    around_.post.Send(node, {}, std::move(heartbeat));
  }
  timer_.OnSent(now, to_all);
}

NodeStatusSnapshot Liveness::Describe(Time now) const {
  NodeStatusSnapshot snapshot{.at = now,
                              .cluster_id = ClusterIdOf(identity_.roster),
                              .why_not_founded = WhyNotFounded(),
                              .address = addresses_.Of(identity_.node)};
  for (const auto& [node, start] : starts_.all()) {
    const PeerHealth::Report report = health_.Of(node);
    const bool reachable = IsReachable(node, now);
    NodeStatusSnapshot::Standing standing{detector_.IsSteady(node), report.changes};
    PeerStatus status{node,
                      addresses_.Of(node),
                      reachable,
                      report.fit,
                      report.disk_full,
                      report.priority,
                      report.disk_slow};
    if (const Software* software = around_.software.Find(node)) {
      status.release = ReleaseName(software->release);
      status.application_version = software->application_version;
      if (software->release != 0) status.smids = software->smids;
      standing.fewest_members = software->fewest_members;
    }
    if (const std::optional<Time> heard = detector_.LastHeard(node); heard && !reachable) {
      status.silent_for = std::chrono::floor<std::chrono::milliseconds>(now - *heard);
    }
    snapshot.standings.push_back(standing);
    if (const std::optional<Duration> offset = around_.clocks.OffsetOf(node)) {
      status.clock_offset = std::chrono::round<std::chrono::milliseconds>(*offset);
    }
    snapshot.peers.push_back(std::move(status));
  }
  snapshot.changes = changes_;
  snapshot.seats = seats_.status();
  snapshot.clock = around_.clocks.Check();
  snapshot.safe_to_stop = quorum_health_.CheckSafeToStop();
  return snapshot;
}

}  // namespace synod
