#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "group/env/host.h"
#include "instance/instance.h"

namespace synod {

// Spreads a group's membership. Whoever knows it, even a node that it has removed, offers it to
// each member and former member until that one has it, and again after each restart of either. So
// no change depends on the master that made it, and none is lost with an unsynced record. Loop
// only.
class MembershipGossip {
 public:
  MembershipGossip(GroupId group, GroupContext& context, Instance& instance)
      : group_(group), context_(context), instance_(instance) {}

  // For every message. False if it is not for anyone else: a notice, or one of another version.
  bool Screen(NodeId from, std::uint64_t version, const GroupMessage& message);

  // Whether a majority of the present voters is known to have taken over.
  bool settled() const;

  // Whether every other member and former member has been heard to have the present membership.
  bool InformedAll() const;

  // The group has stopped here, so its mark must not draw fetches or be compared.
  void WithholdMark() { gives_mark_ = false; }

  // `curious` keeps it asking until settled(). True if it needs ticks.
  bool Advance(Time now, bool tick, bool curious);
  bool owes_answers() const { return !to_answer_.empty(); }

 private:
  bool IsNews() const;
  void CatchUp();
  void Tell(NodeId to, bool wants_answer);

  const GroupId group_;
  GroupContext& context_;
  Instance& instance_;

  std::uint64_t version_ = 0;  // To which the next four belong.
  std::map<NodeId, StartId> informed_;
  InstanceId highest_mark_ = 0;
  Time offer_at_{};
  bool offering_ = false;

  std::vector<NodeId> to_answer_;
  bool gives_mark_ = true;
};

}  // namespace synod
