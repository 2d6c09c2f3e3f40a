#include "node/peers/leases.h"

#include <algorithm>
#include <utility>

#include "base/check.h"

namespace synod {
namespace {

// A master counts on this much of a grant, which allows for clock rates that differ by 5%.
constexpr int kTrustedPercent = 94;

}  // namespace

Leases::Leases(const Identity& self, Duration lease, LeaseGrants& received, Time now)
    : lease_(lease),
      received_(received),
      old_grants_end_(now + self.longest_grant),
      last_epoch_(self.start_count << 32) {
  SYNOD_CHECK(lease > Duration::zero());
}

Duration Leases::ShortestLease() const {
  Duration shortest = lease_;
  for (const auto& [node, peer] : peers_) shortest = std::min(shortest, peer.lease);
  return shortest;
}

void Leases::Meet(NodeId node) {
  // The last start may have given `node` a grant, up to its very end.
  const Peer peer{.epoch_given = NextEpoch(), .given_until = old_grants_end_, .lease = lease_};
  const bool is_new = peers_.try_emplace(node, peer).second;
  SYNOD_CHECK(is_new);
}

void Leases::Forget(NodeId node, Time now) {
  SYNOD_CHECK(now >= GrantedUntil(node));
  received_.Forget(node);
  peers_.erase(node);
}

bool Leases::Refresh(Time now) {
  if (old_grants_run_ && now >= old_grants_end_) {
    old_grants_run_ = false;
    changed_ = true;
  }
  for (auto& [node, peer] : peers_) {
    const bool granted = now < peer.given_until;
    changed_ |= std::exchange(peer.granted, granted) != granted;
  }
  return std::exchange(changed_, false);
}

Duration Leases::Grant(NodeId node, Time now) {
  Peer& peer = peers_.at(node);
  peer.given_until = std::max(peer.given_until, now + lease_);
  return lease_;
}

void Leases::Withdraw(NodeId master) {
  const auto peer = peers_.find(master);
  if (peer != peers_.end()) peer->second.epoch_given = NextEpoch();
}

Epoch Leases::EpochGivenTo(NodeId master) const {
  const Peer* peer = Find(master);
  return peer != nullptr ? peer->epoch_given : Epoch{};
}

std::optional<Time> Leases::OnReply(NodeId node, DirectoryId directory,
                                    const HeartbeatReply& reply) {
  Peer& peer = peers_.at(node);
  LeaseGrants::Grant& grant = peer.received;
  if (reply.grant <= Duration::zero() || reply.epoch < grant.epoch) return std::nullopt;
  if (reply.epoch > grant.epoch) {
    grant = {.directory = directory, .epoch = reply.epoch};
    changed_ = true;
  }
  // Counted from when the heartbeat was sent: the reply may have been on its way for any time.
  const Time until = reply.sent_at + reply.grant / 100 * kTrustedPercent;
  grant.heartbeat = std::max(grant.heartbeat, reply.number);
  grant.until = std::max(grant.until, until);
  peer.lease = reply.grant;
  received_.Set(node, grant);
  return until;
}

void Leases::OnNewDirectory(NodeId node) {
  peers_.at(node).received = {};
  received_.Forget(node);
}

Epoch Leases::EpochGivenBy(NodeId follower) const {
  const Peer* peer = Find(follower);
  return peer != nullptr ? peer->received.epoch : Epoch{};
}

bool Leases::HasAnswered(NodeId node, std::uint64_t heartbeat) const {
  const Peer* peer = Find(node);
  return peer != nullptr && peer->received.heartbeat >= heartbeat;
}

const Leases::Peer* Leases::Find(NodeId node) const {
  const auto peer = peers_.find(node);
  return peer != peers_.end() ? &peer->second : nullptr;
}

}  // namespace synod
