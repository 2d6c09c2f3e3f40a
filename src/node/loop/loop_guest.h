#pragma once

#include "base/time.h"
#include "group/format/messages.h"

namespace synod {

// What runs in a loop's rounds beside its groups: the routing of calls. Loop only.
class LoopGuest {
 public:
  virtual ~LoopGuest() = default;

  // `start` is the sender's, as in Envelope.
  virtual void OnMessage(NodeId from, StartId start, GroupId group, const RoutingMessage& message,
                         Time now) = 0;

  // As Scheduler::WakeToRoute and WakeWatchers.
  virtual void OnProposals(GroupId group) = 0;
  virtual void OnReplicaNews(GroupId group) = 0;

  // In each round, before the groups' turns. Returns when it next needs one.
  virtual Time Advance(Time now, bool peers_changed) = 0;
};

}  // namespace synod
