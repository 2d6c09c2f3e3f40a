#include "node/peers/router.h"

#include <algorithm>
#include <utility>

#include "base/check.h"

namespace synod {

void Router::Meet(NodeId node) {
  const bool is_new = peers_.try_emplace(node).second;
  SYNOD_CHECK(is_new);
  stale_ = true;
}

void Router::Forget(NodeId node) {
  peers_.erase(node);
  stale_ = true;
  frames_.Forget(node);
}

// Half a lease, so that a detour is found before the peer counts as down.
void Router::OnDirectReply(NodeId node, Time sent_at) {
  Peer& peer = peers_.at(node);
  peer.direct_until = std::max(peer.direct_until, sent_at + lease_ / 2);
}

void Router::OnHeartbeat(NodeId node, const Heartbeat& heartbeat) {
  Peer& peer = peers_.at(node);
  std::vector<NodeId> reached = heartbeat.Reached();
  std::vector<Route> detours = heartbeat.routes;
  std::erase_if(detours, [](const Route& route) { return route.size() == 1; });
  if (reached == peer.reached && detours == peer.detours) return;
  peer.reached = std::move(reached);
  peer.detours = std::move(detours);
  stale_ = true;
}

void Router::Refresh(Time now) {
  for (auto& [node, peer] : peers_) {
    stale_ |= peer.direct != (now < peer.direct_until);
    peer.direct = now < peer.direct_until;
  }
  if (!std::exchange(stale_, false)) return;
  for (auto& [node, peer] : peers_) {
    if (peer.direct && peer.route.size() == 1) continue;
    peer.route = peer.direct ? Route{node} : ShortestDetour(node);
    SYNOD_CHECK(peer.route.empty() || peer.route.back() == node);
    frames_.SetRelays(node, RelaysTo(node));
  }
}

// Empty if the peer has no route to `to`, or one through this node.
Route Router::OfferOf(const Peer& peer, NodeId to) const {
  if (!std::ranges::binary_search(peer.reached, to)) return {};
  const auto detour =
      std::ranges::find(peer.detours, to, [](const Route& route) { return route.back(); });
  Route offer = detour != peer.detours.end() ? *detour : Route{to};
  return std::ranges::count(offer, self_) == 0 ? offer : Route{};
}

bool Router::ReachesUnaided(NodeId node, NodeId to) const {
  return !OfferOf(peers_.at(node), to).empty();
}

// Offers are whole routes, so a stale one cannot form a loop.
Route Router::ShortestDetour(NodeId to) const {
  Route best;
  for (const auto& [neighbour, peer] : peers_) {
    Route offer = peer.direct ? OfferOf(peer, to) : Route{};
    if (offer.empty() || (!best.empty() && best.size() <= offer.size() + 1)) continue;
    best = std::move(offer);
    best.insert(best.begin(), neighbour);
    if (best.size() == 2) break;  // None is shorter.
  }
  return best;
}

std::vector<NodeId> Router::RelaysTo(NodeId node) const {
  const Route& route = RouteTo(node);
  return {route.begin(), route.empty() ? route.end() : route.end() - 1};
}

void Router::Describe(Heartbeat& heartbeat) const {
  for (const auto& [node, peer] : peers_) {
    if (peer.route.size() == 1) heartbeat.direct.push_back(node);
    if (peer.route.size() > 1) heartbeat.routes.push_back(peer.route);
  }
}

}  // namespace synod
