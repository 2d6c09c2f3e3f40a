#include "node/liveness.h"

#include <algorithm>
#include <utility>

namespace synod {
namespace {

// A master counts on this much of a pledge, which allows for clock rates that differ by 5%.
constexpr int kTrustedPercent = 94;

constexpr int kProbationLeases = 3;
constexpr std::size_t kCongestedBytes = std::size_t{256} << 10;

std::vector<NodeId> Relays(const Route& route) {
  return {route.begin(), route.empty() ? route.end() : route.end() - 1};
}

}  // namespace

Liveness::Liveness(Identity& identity, const std::vector<NodeId>& members, Duration lease, Time now,
                   PostOffice& post, Support& support, EventHub& events, const Reporter& reporter)
    : identity_(identity),
      lease_(lease),
      old_pledges_end_(now + identity.longest_pledge),
      post_(post),
      support_(support),
      events_(events),
      reporter_(reporter),
      founding_(identity, members, reporter) {
  for (const NodeId member : members) {
    if (member == identity.node) continue;
    // The last start may have pledged support to anyone, up to its very end.
    peers_[member] = {.epoch_given = Epoch{identity.start_count << 32},
                      .supported_until = old_pledges_end_,
                      .lease = lease};
    events_.Publish({.kind = EventKind::kPeerDown, .node = member});
  }
  Hurry(now);
}

bool Liveness::IsUp(NodeId node) const {
  if (node == identity_.node) return was_fit_;
  const auto peer = peers_.find(node);
  return peer != peers_.end() && peer->second.up;
}

bool Liveness::IsSteady(NodeId node) const {
  const auto peer = peers_.find(node);
  return peer != peers_.end() && peer->second.steady;
}

std::uint32_t Liveness::Priority(NodeId node) const {
  const auto peer = peers_.find(node);
  return peer == peers_.end() ? priority_ : peer->second.priority;
}

void Liveness::SetPriority(std::uint32_t priority) {
  if (std::exchange(priority_, priority) == priority) return;
  changed_ = true;
  HurryHeartbeat(next_heartbeat());
}

bool Liveness::Supports(const Ballot& ballot) const {
  const auto peer = peers_.find(ballot.member);
  return peer != peers_.end() && peer->second.supported &&
         ballot.start_count >= peer->second.start_count;
}

bool Liveness::IsCongested(NodeId node) const {
  return node != identity_.node && post_.Backlog(node) >= kCongestedBytes;
}

Epoch Liveness::EpochGivenTo(NodeId master) const {
  const auto peer = peers_.find(master);
  return peer == peers_.end() ? Epoch{} : peer->second.epoch_given;
}

Epoch Liveness::EpochGivenBy(NodeId follower) const {
  const auto peer = peers_.find(follower);
  return peer == peers_.end() ? Epoch{} : peer->second.pledge.epoch;
}

bool Liveness::Receive(const Envelope& envelope, Time now) {
  const auto found = peers_.find(envelope.from);
  if (found == peers_.end()) return false;
  if (founding_.OnEnvelope(envelope)) {
    // Stored before any vote, since votes come later in the same log.
    identity_changed_ |= founding_.founded();
    HurryHeartbeat(next_heartbeat());
    Hurry(now);
  }
  Peer& peer = found->second;
  if (!founding_.Recognizes(envelope) || envelope.start_count < peer.start_count) return false;
  if (envelope.start_count > peer.start_count) OnNewStart(peer, envelope.start_count, now);
  if (peer.stopped) return false;
  if (envelope.heartbeat) OnHeartbeat(envelope, *envelope.heartbeat, now);
  if (envelope.heartbeat_reply) OnReply(envelope, *envelope.heartbeat_reply);
  return true;
}

void Liveness::OnNewStart(Peer& peer, std::uint64_t start_count, Time now) {
  peer.start_count = start_count;
  peer.stopped = false;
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
    peer.fit = heartbeat.fit;
    peer.disk_full = heartbeat.disk_full;
    peer.routes = heartbeat.routes;
  }
  const bool pledging = heartbeat.fit && fit();
  if (pledging) peer.supported_until = std::max(peer.supported_until, now + lease_);
  post_.Send(envelope.from, {envelope.relays.rbegin(), envelope.relays.rend()},
             HeartbeatReply{peer.start_count, heartbeat.number, heartbeat.sent_at,
                            heartbeat.released, peer.epoch_given, pledging ? lease_ : Duration{}});
}

void Liveness::OnReply(const Envelope& envelope, const HeartbeatReply& reply) {
  if (reply.start_count != identity_.start_count) return;
  Peer& peer = peers_.at(envelope.from);
  if (envelope.relays.empty())
    peer.direct_until = std::max(peer.direct_until, reply.sent_at + lease_ / 2);
  if (reply.released.after <= peer.releases_acknowledged &&
      reply.released.through > peer.releases_acknowledged) {
    peer.releases_acknowledged = reply.released.through;
    if (reply.released.through < releases_.last()) HurryHeartbeat(next_heartbeat());
  }
  if (reply.pledge <= Duration::zero() || reply.epoch < peer.pledge.epoch) return;
  if (reply.epoch > peer.pledge.epoch) {
    peer.pledge = {.epoch = reply.epoch};
    changed_ = true;
  }
  // Counted from when the heartbeat was sent: the reply may have been on its way for any time.
  const Time until = reply.sent_at + reply.pledge / 100 * kTrustedPercent;
  peer.pledge.heartbeat = std::max(peer.pledge.heartbeat, reply.number);
  peer.pledge.until = std::max(peer.pledge.until, until);
  peer.up_until = std::max(peer.up_until, until);
  peer.lease = reply.pledge;
  support_.Set(envelope.from, peer.pledge);
}

bool Liveness::Refresh(Time now) {
  founding_.Tick(now);
  peers_with_room_ = 0;
  for (auto& [node, peer] : peers_) {
    if (now >= peer.heard_until) peer.fit = peer.disk_full = false;
    if (peer.fit && !peer.disk_full) ++peers_with_room_;
  }
  if (std::exchange(was_fit_, fit()) != fit()) changed_ = true;
  for (auto& [node, peer] : peers_) {
    const bool supported = now < peer.supported_until;
    if (std::exchange(peer.supported, supported) != supported) changed_ = true;
    const bool up = now < peer.up_until;
    if (std::exchange(peer.up, up) != up) OnUpOrDown(node, peer, now);
    const bool steady = up && now >= peer.steady_at;
    if (std::exchange(peer.steady, steady) != steady) changed_ = true;
    FindRoute(node, now);
  }
  if (identity_.longest_pledge > lease_ && now >= old_pledges_end_) {
    identity_.longest_pledge = lease_;
    identity_changed_ = true;
  }
  return std::exchange(changed_, false);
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

std::vector<NodeId> Liveness::BlockingFullPeers() const {
  std::vector<NodeId> full;
  if (peers_with_room_ + 1 >= majority()) return full;
  for (const auto& [node, peer] : peers_) {
    if (peer.disk_full) full.push_back(node);
  }
  return full;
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
  if (peer != peers_.end()) peer->second.epoch_given = Epoch{peer->second.epoch_given.value() + 1};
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
  return last_sent_at_ + Interval(now);
}

bool Liveness::LastHeartbeatAnswered() const {
  const auto answers = std::ranges::count_if(
      peers_, [&](const auto& peer) { return peer.second.pledge.heartbeat >= last_heartbeat_; });
  return static_cast<std::size_t>(answers) + 1 >= majority();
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
                   .priority = priority_};
  founding_.Describe(common);
  for (const auto& [node, peer] : peers_) {
    if (!peer.route.empty()) common.routes.push_back(peer.route);
  }
  for (const auto& [node, peer] : peers_) {
    Heartbeat heartbeat = common;
    if (peer.start_count != 0) releases_.Describe(peer.releases_acknowledged, heartbeat);
    // The direct way is always tried too, to find out when it works again.
    if (peer.route.size() > 1) post_.Send(node, Relays(peer.route), heartbeat);
    post_.Send(node, {}, std::move(heartbeat));
  }
}

}  // namespace synod
