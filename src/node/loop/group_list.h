#pragma once

#include <cstddef>
#include <deque>
#include <limits>
#include <optional>
#include <set>
#include <vector>

#include "synod/types.h"

namespace synod {

// A set of groups that is quickest for the fixed ones.
class GroupSet {
 public:
  explicit GroupSet(std::size_t fixed_count) : fixed_(fixed_count) {}

  // Both say whether that has changed anything.
  bool Add(GroupId group) {
    return IsFixed(group) ? Put(group, true) : others_.insert(group).second;
  }
  bool Remove(GroupId group) {
    return IsFixed(group) ? Put(group, false) : others_.erase(group) != 0;
  }

 private:
  bool IsFixed(GroupId group) const { return group.value() < fixed_.size(); }

  bool Put(GroupId group, bool present) {
    if (fixed_[group.value()] == present) return false;
    fixed_[group.value()] = present;
    return true;
  }

  std::vector<bool> fixed_;
  std::set<GroupId> others_;
};

// Groups in the order added, each at most once.
class GroupList {
 public:
  explicit GroupList(std::size_t fixed_count) : listed_(fixed_count) {}

  bool empty() const { return groups_.empty(); }
  std::size_t size() const { return groups_.size(); }

  std::optional<GroupId> front() const {
    return empty() ? std::nullopt : std::optional(groups_.front());
  }

  void Add(GroupId group) {
    if (listed_.Add(group)) groups_.push_back(group);
  }

  // Removes each in turn, or the first `most`, and calls `visit`, which may add more.
  void Drain(const auto& visit, std::size_t most = std::numeric_limits<std::size_t>::max()) {
    for (; !groups_.empty() && most > 0; --most) {
      const GroupId group = groups_.front();
      groups_.pop_front();
      listed_.Remove(group);
      visit(group);
    }
  }

 private:
  std::deque<GroupId> groups_;
  GroupSet listed_;
};

}  // namespace synod
