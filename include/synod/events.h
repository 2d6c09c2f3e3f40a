// What a node tells its subscribers.
#pragma once

#include <cstdint>

#include "synod/function.h"
#include "synod/members.h"
#include "synod/status.h"
#include "synod/types.h"

namespace synod {

// Later releases may add kinds, so give a switch a default case.
enum class EventKind : std::uint8_t {
  kMasterChanged,  // `group` is led by `node` in `term`. Both are zero while no master is known.
  kMembershipChanged,  // `group` has `members`. `status` is NotMember if this node is not one.
  kPeerUp,             // `node` answers heartbeats and can vote.
  kPeerDown,           // `node` does not.
  kGroupStopped,       // `group` has stopped on this node, because of `status`.
  kStateRestored,      // The state machines of `group` were restored to the end of `instance`.
  kGroupDestroyed,     // `group` is gone for good, so its state machines' files may go too.
  kGroupResumed,       // `group` had stopped on this node, and executes again.
  kGroupLeft,          // This node is no member of `group`, and has dropped its replica.
};

// Events describe the recent past. Ask PNode::IsMaster before acting as a master.
struct Event {
  EventKind kind = EventKind::kMasterChanged;
  GroupId group{};
  NodeId node{};
  Term term{};
  GroupMembers members{};
  Status status{};
  std::uint64_t instance = 0;
};

using EventListener = Function<void(const Event&)>;
using SubscriptionId = Id<struct SubscriptionIdTag>;

}  // namespace synod
