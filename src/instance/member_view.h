#pragma once

#include <cstdint>

#include "instance/context.h"

namespace synod {

// The peers as one group sees them: a member that is back with another directory is still down.
class MemberView {
 public:
  MemberView(const PeerView& peers, const Membership& membership)
      : peers_(peers), membership_(membership) {}

  bool IsUp(NodeId node) const { return peers_.IsUp(node) && !HasOtherDirectory(node); }
  bool IsSteady(NodeId node) const { return peers_.IsSteady(node) && !HasOtherDirectory(node); }

  // Only a ballot of the present version can hold a lease: whoever first knew the change to be
  // chosen was the last master, and gave up its lease before it told anyone.
  bool Supports(const Ballot& ballot) const {
    const auto seat = membership_.seats.find(ballot.member);
    return ballot.membership_version == membership_.version && seat != membership_.seats.end() &&
           peers_.Supports(ballot, seat->second);
  }

  bool IsSlow(NodeId node) const { return peers_.IsSlow(node); }
  std::uint32_t Priority(NodeId node) const { return peers_.Priority(node); }
  bool IsCongested(NodeId node) const { return peers_.IsCongested(node); }
  Epoch EpochGivenTo(NodeId master) const { return peers_.EpochGivenTo(master); }
  Epoch EpochGivenBy(NodeId follower) const { return peers_.EpochGivenBy(follower); }

 private:
  bool HasOtherDirectory(NodeId node) const {
    const auto seat = membership_.seats.find(node);
    return seat != membership_.seats.end() && seat->second != peers_.DirectoryOf(node);
  }

  const PeerView& peers_;
  const Membership& membership_;
};

}  // namespace synod
