#pragma once

#include <vector>

#include "base/flat_map.h"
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

  void OnHeartbeat(NodeId node, const Heartbeat& heartbeat);

  // `node` has answered, through no relay, a heartbeat that was sent at `sent_at`.
  void OnDirectReply(NodeId node, Time sent_at);
  void OnGoodbye(NodeId node) { peers_.at(node).direct_until = {}; }

  void Refresh(Time now);

  // For peers only. As of the last Refresh, and empty if no route is known to work.
  const Route& RouteTo(NodeId node) const { return peers_.at(node).route; }
  std::vector<NodeId> RelaysTo(NodeId node) const;

  // What a peer has offered: the nodes that it has a route to, sorted, and whether one of its
  // routes leads to `to` and not through this node.
  const std::vector<NodeId>& ReachedBy(NodeId node) const { return peers_.at(node).reached; }
  bool ReachesUnaided(NodeId node, NodeId to) const;

  void Describe(Heartbeat& heartbeat) const;  // This node's offers.

 private:
  struct Peer {
    Time direct_until{};
    bool direct = false;  // As of the last Refresh.
    Route route{};        // From this node.

    // The peer's offers. It reaches directly each node for which it has no detour.
    std::vector<NodeId> reached{};
    std::vector<Route> detours{};
  };

  Route OfferOf(const Peer& peer, NodeId to) const;
  Route ShortestDetour(NodeId to) const;

  const NodeId self_;
  const Duration lease_;
  FrameBatcher& frames_;
  FlatMap<NodeId, Peer> peers_;
  bool stale_ = false;  // Some offer has changed since the last Refresh.
};

}  // namespace synod
