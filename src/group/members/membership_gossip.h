#pragma once

#include <cstdint>
#include <vector>

#include "base/flat_map.h"
#include "group/env/messenger.h"
#include "group/env/node_view.h"
#include "instance/instance.h"

namespace synod {

// Spreads a group's membership. Every node that knows the membership, even a removed node, offers
// it to each member and former member until that node has it, and again after each restart of
// either. So no change depends on the master that made it, and none is lost with an unsynced
// record. Loop only.
class MembershipGossip {
 public:
  MembershipGossip(GroupId group, const ProtocolSettings& settings, const NodeView& peers,
                   const Messenger& messenger, Instance& instance)
      : group_(group),
        settings_(settings),
        peers_(peers),
        messenger_(messenger),
        instance_(instance) {}

  // For every message that the group receives. False if the group must not handle the message: it
  // is a MembersNotice, or was sent under another version of the membership.
  bool Screen(NodeId from, std::uint64_t version, const GroupMessage& message);

  // Whether a majority of the present voters is known to have taken over, and so to hold the whole
  // history durably.
  bool settled() const;

  // Whether every other member and former member has been heard to have the present membership.
  bool InformedAll() const;

  // The group has stopped here, so its mark must not draw fetches or be compared.
  void WithholdMark() { gives_mark_ = false; }

  // Sends the offers and answers that are due. With `curious`, every node is asked again and again
  // until settled(). True if that needs ticks.
  bool Advance(Time now, bool tick, bool curious);
  bool owes_answers() const { return !to_answer_.empty(); }

 private:
  bool IsNews() const;
  void TrackVersion();
  void Tell(NodeId to, bool wants_answer);

  const GroupId group_;
  const ProtocolSettings& settings_;
  const NodeView& peers_;
  const Messenger& messenger_;
  Instance& instance_;

  std::uint64_t version_ = 0;          // Of the membership to which the next four belong.
  FlatMap<NodeId, StartId> informed_;  // The start in which each node was heard to have it.
  Time offer_at_{};
  bool heard_settled_ = false;  // A notice has shown that the voters have taken over.
  bool offering_ = false;       // Some node that is up may not have it.

  std::vector<NodeId> to_answer_;  // They have an older version, or have asked.
  bool gives_mark_ = true;
};

}  // namespace synod
