#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "base/mutex.h"
#include "group/env/node_view.h"
#include "group/env/services.h"
#include "instance/context.h"
#include "synod/pnode.h"

namespace synod {

// Whether a group could have these members.
Status CheckFirstMembers(const GroupMembers& members);

// Holds each call of PNode::CreateGroup until its group exists on this node.
//
// No agreement is needed to create a group: its id is drawn here and never again, so it has only
// one first membership, which spreads like any other. Thread-safe.
class GroupMaker {
 public:
  struct Order {
    GroupMembers members;
    GroupCallback done;
    Time deadline;
    bool started = false;  // TakeReady has returned it.
  };

  // The references must outlive it.
  GroupMaker(const ProtocolSettings& settings, const Services& services, const NodeView& peers)
      : settings_(settings), services_(services), peers_(peers) {}

  // A refusal goes to `done` too. A round must follow.
  void Add(GroupMembers members, GroupCallback done, Duration timeout);

  // From the loop. Fails the orders that are overdue, and returns the groups whose members are all
  // up by now, each once.
  std::vector<std::pair<GroupId, Membership>> TakeReady(Time now);

  // From the loop. A node that is leaving could be retired before any census shows the new group.
  Status CheckStaying(const Membership& first) const;

  // Null if the group was not ordered here.
  std::optional<Order> Take(GroupId group);
  void Fail(Order& order, Status why);

  void Close(const Status& why);

 private:
  const ProtocolSettings& settings_;
  const Services& services_;
  const NodeView& peers_;

  std::atomic<bool> any_ = false;  // Spares each round the lock while there are no orders.
  Mutex mutex_;
  std::map<GroupId, Order> orders_ SYNOD_GUARDED_BY(mutex_);
  std::uint64_t count_ SYNOD_GUARDED_BY(mutex_) = 0;
  Status closed_ SYNOD_GUARDED_BY(mutex_);
};

}  // namespace synod
