#pragma once

#include "node/groups/group_table.h"
#include "node/loop/group_heartbeats.h"
#include "node/loop/group_registry.h"
#include "node/loop/loop_guest.h"
#include "node/loop/run_queue.h"
#include "node/wire/envelope.h"

namespace synod {

// Hands what a peer's envelope holds to the groups that it is for, and schedules their turns. Loop
// only.
class MessageDispatcher {
 public:
  // The references must outlive it.
  MessageDispatcher(const GroupTable& groups, RunQueue& run_queue, GroupHeartbeats& heartbeats,
                    GroupRegistry& registry)
      : groups_(groups), run_queue_(run_queue), heartbeats_(heartbeats), registry_(registry) {}

  // The ballots that the sender has given up. These count even while this node takes no part.
  void DeliverReleases(const Envelope& envelope);

  // Moves the messages out. Without `may_store`, those that bring values for the log are dropped,
  // and their senders try again.
  void DeliverMessages(Envelope& envelope, bool may_store, LoopGuest& guest, Time now);

  // For a message that has not come from a member. The group must be held.
  void Deliver(Group& group, NodeId from, std::uint64_t version, GroupMessage&& message);

 private:
  const GroupTable& groups_;
  RunQueue& run_queue_;
  GroupHeartbeats& heartbeats_;
  GroupRegistry& registry_;
};

}  // namespace synod
