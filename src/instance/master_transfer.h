#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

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

  // As in Instance.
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
  bool active() const { return plan_.has_value(); }

  // Whether to propose nothing, so that the successor has everything when it stands.
  bool paused() const { return pause_ends_ != kNever; }

  // Not null once the master should resign, in favour of this successor.
  std::optional<Successor> Advance(Proposer& proposer, InstanceId chosen, Time now);

 private:
  struct Plan {
    Successor successor;
    bool forced = false;  // The master goes, whether or not the successor is ready.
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
  NodeId requested_;
  Time request_ends_{};
  std::optional<Plan> plan_;
  std::uint64_t stale_replies_ = 0;
  Time pause_ends_ = kNever;
  Time probe_at_{};
  Time pause_again_at_{};

  // These outlast a reign, so that a group whose successor cannot keep it moves less and less
  // often.
  Duration backoff_{};
  Time balance_at_{};
};

}  // namespace synod
