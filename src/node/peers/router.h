#pragma once

#include <map>
#include <vector>

#include "base/time.h"
#include "node/peers/frame_batcher.h"
#include "node/wire/envelope.h"

namespace synod {

// Finds the way to each peer: the direct one while that works, and else the shortest through other
// peers. Each heartbeat offers the routes that work from its sender. Loop only.
class Router {
 public:
  // `frames` is told the relays of each route, and must outlive it.
  Router(NodeId self, Duration lease, FrameBatcher& frames)
      : self_(self), lease_(lease), frames_(frames) {}

  void Meet(NodeId node);
  void Forget(NodeId node);

  void OnOffers(NodeId node, const std::vector<Route>& offers) { peers_.at(node).offers = offers; }

  // `node` has answered, through no relay, a heartbeat that was sent at `sent_at`.
  void OnDirectReply(NodeId node, Time sent_at);
  void OnGoodbye(NodeId node) { peers_.at(node).direct_until = {}; }

  void Refresh(Time now);

  // For peers only. As of the last Refresh, and empty if no route is known to work.
  const Route& RouteTo(NodeId node) const { return peers_.at(node).route; }
  std::vector<NodeId> RelaysTo(NodeId node) const;

  const std::vector<Route>& OffersOf(NodeId node) const { return peers_.at(node).offers; }
  std::vector<Route> OwnOffers() const;

 private:
  struct Peer {
    Time direct_until{};
    std::vector<Route> offers{};  // The routes that work from the peer.
    Route route{};                // From this node.
  };

  Route ShortestDetour(NodeId to, Time now) const;

  const NodeId self_;
  const Duration lease_;
  FrameBatcher& frames_;
  std::map<NodeId, Peer> peers_;
};

}  // namespace synod
