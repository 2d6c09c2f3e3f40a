// Whether a read should try this node's own replica.
#pragma once

#include <atomic>
#include <vector>

#include "synod/pnode.h"

namespace samples {

// PNode::ReadWith is the cheapest read on a member. Elsewhere it takes a round trip to fail, and
// the read must be a query. This remembers such failures, so a member pays for one atomic load. It
// is a hint: a group may come or go at any moment. For fixed groups only. Thread-safe.
class Holdings {
 public:
  explicit Holdings(const synod::PNode& node) : node_(node), absent_(node.group_count()) {}

  bool MayHold(synod::GroupId group) {
    std::atomic<bool>& absent = absent_[group.value()];
    if (!absent.load(std::memory_order_relaxed)) return true;
    if (IsOutside(node_, group)) return false;
    absent.store(false, std::memory_order_relaxed);
    return true;
  }

  // Takes the outcome of a call on the own replica. True if it must be made as a query instead.
  bool NoteIfAbsent(synod::GroupId group, const synod::Status& outcome) {
    if (outcome.code() != synod::StatusCode::kNotMember) return false;
    absent_[group.value()].store(true, std::memory_order_relaxed);
    return true;
  }

  // By the node's own knowledge.
  static bool IsOutside(const synod::PNode& node, synod::GroupId group) {
    const synod::Result<synod::GroupStatus> status = node.GetGroupStatus(group);
    return status.ok() && status.value().error.code() == synod::StatusCode::kNotMember;
  }

 private:
  const synod::PNode& node_;
  std::vector<std::atomic<bool>> absent_;
};

}  // namespace samples
