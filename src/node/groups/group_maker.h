#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "group/env/host.h"
#include "synod/pnode.h"

namespace synod {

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
    bool started = false;
  };

  explicit GroupMaker(GroupContext& context) : context_(context) {}

  // A refusal goes to `done` too. A round must follow.
  void Add(GroupMembers members, GroupCallback done, Duration timeout);

  // From the loop. Fails the orders that are overdue, and returns the groups whose members are all
  // up by now, each once.
  std::vector<std::pair<GroupId, Membership>> TakeReady(Time now);

  // Null if the group was not ordered here.
  std::optional<Order> Take(GroupId group);
  void Fail(Order& order, Status why);

  void Close(const Status& why);

 private:
  GroupContext& context_;
  std::atomic<bool> any_ = false;
  std::mutex mutex_;
  std::map<GroupId, Order> orders_;
  std::uint64_t count_ = 0;
  Status closed_;
};

}  // namespace synod
