#pragma once

#include <cstdint>

#include "base/flat_map.h"
#include "base/reporter.h"
#include "node/datadir/identity.h"
#include "node/peers/failure_detector.h"
#include "node/peers/peer_starts.h"
#include "node/peers/quorum_index.h"
#include "node/wire/envelope.h"

namespace synod {

// Finds out after a start whether groups count on this node that it does not hold. A node that has
// lost its directory knows nothing of those, so each peer says how many there should be. Once the
// numbers have agreed, a peer is asked no more, since they differ for a moment in every move.
// Nothing but the node's status depends on this. Loop only.
class SeatCheck {
 public:
  // The references must outlive it.
  SeatCheck(const Identity& identity, const QuorumIndex& quorums, const PeerStarts& starts,
            const FailureDetector& detector, Reporter reporter, Duration lease, Time now);

  void OnHeartbeat(NodeId node, const Heartbeat& heartbeat, Time now);
  void Forget(NodeId node) { claims_.erase(node); }
  void Refresh(Time now);

  // As NodeStatusSnapshot::seats, and as of the last Refresh.
  const Status& status() const { return status_; }

 private:
  Status Judge(Time now) const;

  const Identity& identity_;
  const QuorumIndex& quorums_;
  const PeerStarts& starts_;
  const FailureDetector& detector_;
  const Reporter reporter_;
  const Duration lease_;
  const bool new_directory_;  // No group can have come to know it before this start.

  // The seats that each peer has last claimed for this node. Zero for good once it has held them.
  FlatMap<NodeId, std::uint64_t> claims_;
  Time listen_until_;  // By then every peer that runs has been heard.
  Status status_;
  bool warned_ = false;  // That it awaits readmission.
};

}  // namespace synod
