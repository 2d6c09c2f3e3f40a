#pragma once

#include <functional>
#include <vector>

#include "base/flat_map.h"
#include "base/time.h"
#include "node/peers/address_book.h"
#include "node/peers/failure_detector.h"
#include "node/peers/leases.h"
#include "node/peers/peer_memory.h"
#include "node/peers/peer_starts.h"
#include "node/peers/quorum_index.h"
#include "node/wire/envelope.h"

namespace synod {

// Decides which nodes are peers at all. It learns of nodes from the addresses in heartbeats, passes
// addresses on, and picks the peers to forget. The caller has the other classes meet and forget the
// same nodes. Loop only.
class PeerDiscovery {
 public:
  // The references must outlive it. The first peers are those in `addresses`.
  PeerDiscovery(NodeId self, AddressBook& addresses, const QuorumIndex& quorums,
                const PeerMemory& memory, const PeerStarts& starts, const FailureDetector& detector,
                const Leases& leases, Time now);

  // Takes the addresses in the envelope's heartbeat. Returns the nodes that have become peers.
  std::vector<NodeId> Learn(const Envelope& envelope, Time now);

  // Adds this node's address to a heartbeat for `to`, and those of the peers to which `to` has
  // offered no route. Every heartbeat has them, so a node has stored where all the others are by
  // the time that it is up.
  void Tell(NodeId to, const std::vector<NodeId>& reached, Time now, Heartbeat& heartbeat) const;

  // Removes and returns the peers that have long been silent and are not needed.
  // Nor is one for which `is_expected` holds.
  std::vector<NodeId> ForgetSilent(Time now,
                                   const std::function<bool(NodeId)>& is_expected = nullptr);

 private:
  bool IsPeer(NodeId node) const { return review_at_.contains(node); }
  bool MayMove(NodeId peer, const Envelope& envelope, Time now) const;
  bool IsNeeded(NodeId peer, Time now) const;
  Time NextReview(Time now) const;

  const NodeId self_;
  AddressBook& addresses_;
  const QuorumIndex& quorums_;
  const PeerMemory& memory_;
  const PeerStarts& starts_;
  const FailureDetector& detector_;
  const Leases& leases_;

  // Each peer, and when to ask whether it is still needed. Hearing its address puts that off.
  FlatMap<NodeId, Time> review_at_;
};

}  // namespace synod
