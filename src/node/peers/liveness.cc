#include "node/peers/liveness.h"

#include <algorithm>
#include <utility>

namespace synod {
namespace {

// A master counts on this much of a grant, which allows for clock rates that differ by 5%.
constexpr int kTrustedPercent = 94;

constexpr int kProbationLeases = 3;

std::vector<NodeId> Relays(const Route& route) {
  return {route.begin(), route.empty() ? route.end() : route.end() - 1};
}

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
      lease_(options.lease),
      auto_readmit_(options.auto_readmit),
      old_grants_end_(now + identity.longest_grant),
      post_(around.post),
      grants_(around.grants),
      quorums_(around.quorums),
      events_(around.events),
      guard_(around.guard),
      memory_(around.memory),
      software_(around.software),
      clocks_(around.clocks),
      clock_(around.clock),
      reporter_(reporter),
      founding_(identity, WouldBeFounders(options), now + LoneFoundersWait(lease_), reporter),
      addresses_(options.members, identity, around.transport),
      last_epoch_(identity.start_count << 32) {
  for (const NodeId node : addresses_.Peers()) Meet(node, now);
  Hurry(now);
}

void Liveness::SetPriority(std::uint32_t priority) {
  if (std::exchange(priority_, priority) == priority) return;
  changed_ = true;
  HurryHeartbeat(next_heartbeat());
}

// The roster is stored before any vote, since votes come later in the same log.
void Liveness::OnFounded(Time now) {
  identity_changed_ |= founding_.founded();
  HurryHeartbeat(next_heartbeat());
  Hurry(now);
}

bool Liveness::Receive(const Envelope& envelope, Time now) {
  if (envelope.from == identity_.node || envelope.from == NodeId{}) return false;
  if (founding_.OnEnvelope(envelope)) OnFounded(now);
  if (envelope.heartbeat) LearnAddresses(envelope, now);
  const auto found = peers_.find(envelope.from);
  if (found == peers_.end()) return false;
  Peer& peer = found->second;
  const bool recognized = founding_.Recognizes(envelope);
  if (recognized && !IsFrom(envelope, peer) && Believe(envelope, peer, now)) {
    OnNewStart(peer, envelope, now);
  }
  if (!recognized || !IsFrom(envelope, peer)) {
    if (!envelope.heartbeat || (!recognized && envelope.cluster != 0)) return false;
    NoteRival(envelope, peer, now);
    if (recognized && envelope.start != StartId{}) Answer(envelope, {});
    return false;
  }
  if (peer.stopped) return false;
  if (envelope.heartbeat) OnHeartbeat(envelope, *envelope.heartbeat, now);
  if (IsReplyTo(identity_, envelope)) OnReply(envelope, *envelope.heartbeat_reply, now);
  return true;
}

// An answer vouches that this directory is no older than the heartbeat's sender has seen it.
void Liveness::Answer(const Envelope& envelope, HeartbeatReply reply) {
  if (!guard_.may_answer()) return;
  memory_.Prefer(envelope.from, envelope.directory);
  const bool from_1_0 = envelope.start == StartId{};
  reply.start = from_1_0 ? StartIdOf(envelope.directory, envelope.start_count) : envelope.start;
  reply.number = envelope.heartbeat->number;
  reply.sent_at = envelope.heartbeat->sent_at;
  reply.checked = envelope.seen;
  reply.progress = guard_.progress();
  reply.wall_time = clock_.WallTime();
  post_.Send(envelope.from, {envelope.relays.rbegin(), envelope.relays.rend()}, reply);
}

void Liveness::OnNewStart(Peer& peer, const Envelope& envelope, Time now) {
  peer.start_count = envelope.start_count;
  peer.start = StartIdOf(peer.directory, envelope.start_count);
  peer.start_token = envelope.start;
  peer.met_at = last_heartbeat_;
  peer.stopped = false;
  peer.auto_readmit = false;  // A reply may show it to be up before a heartbeat says otherwise.
  peer.behind = true;
  peer.last_heartbeat = 0;
  peer.up_until = {};
  peer.releases_acknowledged = 0;
  changed_ = true;
  HurryHeartbeat(next_heartbeat());
  Hurry(now);
}

void Liveness::OnHeartbeat(const Envelope& envelope, const Heartbeat& heartbeat, Time now) {
  Peer& peer = peers_.at(envelope.from);
  if (heartbeat.stopping) {
    peer.stopped = true;
    peer.supported_until = peer.up_until = peer.direct_until = peer.heard_until = Time{};
    return;
  }
  if (heartbeat.number > peer.last_heartbeat) {
    peer.last_heartbeat = heartbeat.number;
    peer.heard_until = now + lease_;
    changed_ |= std::exchange(peer.priority, heartbeat.priority) != heartbeat.priority;
    changed_ |= std::exchange(peer.auto_readmit, heartbeat.auto_readmit) != heartbeat.auto_readmit;
    changed_ |= std::exchange(peer.disk_slow, heartbeat.disk_slow) != heartbeat.disk_slow;
    if (software_.Set(envelope.from, heartbeat.software)) OnSoftwareChanged();
    peer.fit = heartbeat.fit;
    peer.whole = heartbeat.whole;
    peer.behind = heartbeat.behind;
    peer.disk_full = heartbeat.disk_full;
    peer.routes = heartbeat.routes;
  }
  const bool pledging = heartbeat.fit && fit();
  if (pledging) peer.supported_until = std::max(peer.supported_until, now + lease_);
  Answer(envelope, {.start = {},
                    .released = heartbeat.released,
                    .epoch = peer.epoch_given,
                    .grant = pledging ? lease_ : Duration{}});
}

void Liveness::OnSoftwareChanged() {
  identity_.software = software_.peers();
  identity_changed_ = true;
}

void Liveness::OnReply(const Envelope& envelope, const HeartbeatReply& reply, Time now) {
  clocks_.Set(envelope.from, reply.wall_time, reply.sent_at, now);
  if (memory_.Accepts(envelope, reply)) memory_.OnReply(envelope, reply);
  Peer& peer = peers_.at(envelope.from);
  if (envelope.relays.empty())
    peer.direct_until = std::max(peer.direct_until, reply.sent_at + lease_ / 2);
  if (reply.released.after <= peer.releases_acknowledged &&
      reply.released.through > peer.releases_acknowledged) {
    peer.releases_acknowledged = reply.released.through;
    if (reply.released.through < releases_.last()) HurryHeartbeat(next_heartbeat());
  }
  if (reply.grant <= Duration::zero() || reply.epoch < peer.grant.epoch) return;
  if (reply.epoch > peer.grant.epoch) {
    peer.grant = {.directory = peer.directory, .epoch = reply.epoch};
    changed_ = true;
  }
  // Counted from when the heartbeat was sent: the reply may have been on its way for any time.
  const Time until = reply.sent_at + reply.grant / 100 * kTrustedPercent;
  peer.grant.heartbeat = std::max(peer.grant.heartbeat, reply.number);
  peer.grant.until = std::max(peer.grant.until, until);
  peer.up_until = std::max(peer.up_until, until);
  peer.lease = reply.grant;
  grants_.Set(envelope.from, peer.grant);
}

bool Liveness::Refresh(Time now) {
  if (founding_.Tick(now)) OnFounded(now);
  ForgetSilentPeers(now);
  for (auto& [node, peer] : peers_) {
    if (now >= peer.heard_until) peer.fit = peer.disk_full = false;
  }
  others_have_room_ =
      disk_full_ && quorums_.EveryMajority([this](NodeId voter, DirectoryId directory) {
        return HasRoom(voter, directory) && IsSound(voter, directory);
      });
  if (old_grants_run_ && now >= old_grants_end_) {
    old_grants_run_ = false;
    changed_ = true;
  }
  if (std::exchange(was_fit_, fit()) != fit()) {
    changed_ = true;
    if (was_fit_) HurryHeartbeat(next_heartbeat());
  }
  for (auto& [node, peer] : peers_) {
    const bool supported = now < peer.supported_until;
    if (std::exchange(peer.supported, supported) != supported) changed_ = true;
    const bool up = now < peer.up_until;
    if (std::exchange(peer.up, up) != up) OnUpOrDown(node, peer, now);
    const bool steady = up && now >= peer.steady_at;
    if (std::exchange(peer.steady, steady) != steady) changed_ = true;
    FindRoute(node, now);
  }
  if (identity_.longest_grant > lease_ && now >= old_grants_end_) {
    identity_.longest_grant = lease_;
    identity_changed_ = true;
  }
  return std::exchange(changed_, false);
}

bool Liveness::TakeIdentityChange() {
  const bool learned = addresses_.TakeChange();
  return std::exchange(identity_changed_, false) || learned;
}

void Liveness::OnUpOrDown(NodeId node, Peer& peer, Time now) {
  changed_ = true;
  reporter_.Info("node ", node, peer.up ? " is up" : " is down");
  events_.Publish({.kind = peer.up ? EventKind::kPeerUp : EventKind::kPeerDown, .node = node});
  const Duration shortest = lease_ * kProbationLeases;
  if (peer.up) {
    peer.probation = std::max(peer.probation, shortest);
    peer.steady_at = now + peer.probation;
  } else {
    const bool had_settled = now >= peer.steady_at + 2 * peer.probation;
    peer.probation = had_settled ? shortest : std::min(2 * peer.probation, 8 * shortest);
  }
}

// The shortest that a neighbour offers. Offers are whole routes, so a stale one cannot form a loop.
void Liveness::FindRoute(NodeId to, Time now) {
  Peer& target = peers_.at(to);
  const bool direct = now < target.direct_until;
  if (direct && target.route.size() == 1) return;
  target.route = direct ? Route{to} : Route{};
  for (const auto& [neighbour, peer] : peers_) {
    if (now >= peer.direct_until) continue;
    for (const Route& offer : peer.routes) {
      if (offer.back() != to || std::ranges::count(offer, identity_.node) != 0) continue;
      if (!target.route.empty() && target.route.size() <= offer.size() + 1) continue;
      target.route = offer;
      target.route.insert(target.route.begin(), neighbour);
    }
  }
  post_.SetRelays(to, Relays(target.route));
}

void Liveness::Withdraw(NodeId master) {
  const auto peer = peers_.find(master);
  if (peer != peers_.end()) peer->second.epoch_given = NextEpoch();
}

void Liveness::AddRelease(const Release& release) {
  releases_.Add(release);
  HurryHeartbeat(next_heartbeat());
}

// An extra heartbeat waits for the answer to the last, so that many reads share one.
Time Liveness::SendHeartbeats(Time now) {
  if (now >= last_sent_at_ + Interval(now) || last_heartbeat_ == 0 ||
      (wanted_ > last_heartbeat_ && LastHeartbeatAnswered())) {
    Broadcast(now, /*stopping=*/false);
  }
  return std::min(last_sent_at_ + Interval(now), founding_.next_tick());
}

bool Liveness::LastHeartbeatAnswered() const {
  return quorums_.SomeMajority([&](NodeId voter, DirectoryId) {
    const Peer* peer = Find(voter);
    return peer != nullptr ? peer->grant.heartbeat >= last_heartbeat_ : voter == identity_.node;
  });
}

Duration Liveness::Interval(Time now) const {
  Duration lease = lease_;
  for (const auto& [node, peer] : peers_) lease = std::min(lease, peer.lease);
  return lease / (now < hurry_until_ || wanted_ > last_heartbeat_ ? 50 : 10);
}

void Liveness::SayGoodbye(Time now) { Broadcast(now, /*stopping=*/true); }

void Liveness::Broadcast(Time now, bool stopping) {
  last_sent_at_ = now;
  Heartbeat common{.number = ++last_heartbeat_,
                   .sent_at = now,
                   .fit = fit(),
                   .stopping = stopping,
                   .disk_full = disk_full_,
                   .priority = priority_,
                   .auto_readmit = auto_readmit_,
                   .whole = whole_,
                   .behind = behind_};
  common.software = software_.own();
  common.disk_slow = disk_slow_;
  common.founded_at = guard_.founded_at();
  founding_.Describe(common);
  for (const auto& [node, peer] : peers_) {
    if (!peer.route.empty()) common.routes.push_back(peer.route);
  }
  for (const auto& [node, peer] : peers_) {
    Heartbeat heartbeat = common;
    heartbeat.need = NeedFor(node);
    TellAddresses(node, now, heartbeat);
    if (peer.start_count != 0) releases_.Describe(peer.releases_acknowledged, heartbeat);
    // The direct way is always tried too, to find out when it works again.
    if (peer.route.size() > 1) post_.Send(node, Relays(peer.route), heartbeat);
    post_.Send(node, {}, std::move(heartbeat));
  }
}

}  // namespace synod
