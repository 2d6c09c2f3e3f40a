#pragma once

#include <cstdint>
#include <optional>

#include "base/flat_map.h"
#include "base/time.h"
#include "group/env/lease_grants.h"
#include "node/datadir/identity.h"
#include "node/wire/envelope.h"

namespace synod {

// The lease grants that this node gives and receives, for all its groups at once. Loop only.
//
// A grant travels in the reply to a heartbeat. While it runs, the giver promises no rival in any
// group in which it follows the receiver. Each grant names an epoch, which the giver raises before
// it does promise a rival, so that its later grants cannot prop up the master that it has left.
class Leases {
 public:
  // The grants that are received go to `received`, which must outlive it.
  Leases(const Identity& self, Duration lease, LeaseGrants& received, Time now);

  Duration lease() const { return lease_; }  // How long this node's grants last.
  Duration ShortestLease() const;            // Of this node and its peers.

  void Meet(NodeId node);
  void Forget(NodeId node, Time now);  // No grant to `node` may be running.

  // True if an epoch that was received, IsGranted or old_grants_run has changed since the last
  // call.
  bool Refresh(Time now);

  // Grants given. Grant returns the length to put in the reply.
  Duration Grant(NodeId node, Time now);
  void OnGoodbye(NodeId node) { peers_.at(node).given_until = {}; }  // It claims no lease any more.
  void Withdraw(NodeId master);                                      // Raises its epoch.
  Epoch EpochGivenTo(NodeId master) const;
  Time GrantedUntil(NodeId node) const { return peers_.at(node).given_until; }

  // As of the last Refresh: whether a grant to the peer runs, and whether those of this node's
  // earlier starts may. Grants are not stored, so the old ones may have gone to anyone.
  bool IsGranted(NodeId node) const { return peers_.at(node).granted; }
  bool old_grants_run() const { return old_grants_run_; }

  // Grants received. Returns until when the reply's grant can be trusted, if it has one that
  // counts.
  std::optional<Time> OnReply(NodeId node, DirectoryId directory, const HeartbeatReply& reply);
  void OnNewDirectory(NodeId node);  // Its epochs begin anew.
  Epoch EpochGivenBy(NodeId follower) const;

  // Whether `node` is a peer that has answered `heartbeat`, or a later one, with a grant.
  bool HasAnswered(NodeId node, std::uint64_t heartbeat) const;

 private:
  struct Peer {
    Epoch epoch_given{};
    Time given_until{};
    bool granted = true;  // Whether `given_until` was still to come at the last Refresh.

    LeaseGrants::Grant received{};
    Duration lease{};  // The length of its last grant.
  };

  const Peer* Find(NodeId node) const;
  Epoch NextEpoch() { return Epoch{++last_epoch_}; }

  const Duration lease_;
  LeaseGrants& received_;
  const Time old_grants_end_;
  bool old_grants_run_ = true;
  bool changed_ = false;

  // One counter for all peers, so that a peer that is forgotten and met again gets a higher epoch.
  // It begins above the epochs of all earlier starts.
  std::uint64_t last_epoch_;
  FlatMap<NodeId, Peer> peers_;
};

}  // namespace synod
