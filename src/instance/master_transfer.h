#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/backoff.h"
#include "base/sparse.h"
#include "instance/context.h"
#include "instance/proposer.h"

namespace synod {

// Who should lead a group: the order in which voters stand, and when a master hands over.
// It affects only who tries. Whoever does must win an ordinary election.
class MasterTransfer {
 public:
  MasterTransfer(GroupId group, const ProtocolSettings& settings, const Membership& membership,
                 const MemberView& peers)
      : group_(group), settings_(settings), membership_(membership), peers_(peers) {}

  // As Instance::set_halted.
  void set_halted(bool halted) { halted_ = halted; }

  // How many voters stand before this one. The last master keeps no place while it is down.
  std::size_t Rank(NodeId last_master) const;

  // The rest is for a master. One that a caller has placed is not moved for the sake of balance.
  void BeginReign(bool placed);
  bool placed() const { return placed_; }

  // A caller wants the group on `to`, or if that is zero on any other node. Lapses unless repeated.
  void Request(NodeId to, Time now);

  // After any change in the PeerView, and every few milliseconds while active().
  void Reconsider(const Proposer& proposer, Time now);
  bool active() const { return hand_over_->plan.has_value(); }

  // Whether to propose nothing, so that the successor has everything when it stands.
  bool paused() const { return hand_over_->pause_ends != kNever; }

  // Returns a successor once the master should resign. That may name no node.
  std::optional<Successor> Advance(Proposer& proposer, InstanceId chosen, Time now);

 private:
  struct Plan {
    Successor successor;
    bool forced = false;  // The master goes, whether or not the successor is ready.
  };

  struct HandOver {
    NodeId requested;
    Time request_ends{};
    std::optional<Plan> plan;
    std::uint64_t stale_replies = 0;  // How many replies of the successor came before the plan.
    Time pause_ends = kNever;
    Time probe_at{};
    Time pause_again_at{};
    // These two outlast a reign, so that a group that keeps coming back is moved ever less often.
    std::optional<Backoff> balance_backoff;
    Time balance_at{};
  };

  std::vector<NodeId> Order() const;
  NodeId BestOther(const Proposer& proposer) const;
  std::optional<Plan> Choose(const Proposer& proposer, Time now) const;
  bool IsReady(const Proposer::Follower& follower) const;
  void BackOff(Time now);

  const GroupId group_;
  const ProtocolSettings& settings_;
  const Membership& membership_;
  const MemberView& peers_;

  bool halted_ = false;
  bool placed_ = false;
  Sparse<HandOver> hand_over_;
};

}  // namespace synod
