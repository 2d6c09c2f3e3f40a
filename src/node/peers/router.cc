#include "node/peers/router.h"

#include <algorithm>

#include "base/check.h"

namespace synod {

void Router::Meet(NodeId node) {
  const bool is_new = peers_.try_emplace(node).second;
  SYNOD_CHECK(is_new);
}

void Router::Forget(NodeId node) {
  peers_.erase(node);
  frames_.Forget(node);
}

// Half a lease, so that a detour is found before the peer counts as down.
void Router::OnDirectReply(NodeId node, Time sent_at) {
  Peer& peer = peers_.at(node);
  peer.direct_until = std::max(peer.direct_until, sent_at + lease_ / 2);
}

void Router::Refresh(Time now) {
  for (auto& [node, peer] : peers_) {
    const bool direct = now < peer.direct_until;
    if (direct && peer.route.size() == 1) continue;
    peer.route = direct ? Route{node} : ShortestDetour(node, now);
    SYNOD_CHECK(peer.route.empty() || peer.route.back() == node);
    frames_.SetRelays(node, RelaysTo(node));
  }
}

// Offers are whole routes, so a stale one cannot form a loop.
Route Router::ShortestDetour(NodeId to, Time now) const {
  Route best;
  for (const auto& [neighbour, peer] : peers_) {
    if (now >= peer.direct_until) continue;
    for (const Route& offer : peer.offers) {
      if (offer.back() != to || std::ranges::count(offer, self_) != 0) continue;
      if (!best.empty() && best.size() <= offer.size() + 1) continue;
      best = offer;
      best.insert(best.begin(), neighbour);
    }
  }
  return best;
}

std::vector<NodeId> Router::RelaysTo(NodeId node) const {
  const Route& route = RouteTo(node);
  return {route.begin(), route.empty() ? route.end() : route.end() - 1};
}

std::vector<Route> Router::OwnOffers() const {
  std::vector<Route> offers;
  for (const auto& [node, peer] : peers_) {
    if (!peer.route.empty()) offers.push_back(peer.route);
  }
  return offers;
}

}  // namespace synod
