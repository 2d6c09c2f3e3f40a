#pragma once

#include <cstddef>
#include <deque>
#include <vector>

#include "synod/types.h"

namespace synod {

// Groups in the order added, each at most once.
class GroupList {
 public:
  explicit GroupList(std::size_t group_count) : listed_(group_count) {}

  bool empty() const { return groups_.empty(); }

  void Add(GroupId group) {
    if (listed_[group.value()]) return;
    listed_[group.value()] = true;
    groups_.push_back(group);
  }

  // Removes each in turn and calls `visit`, which may add more.
  void Drain(const auto& visit) {
    while (!groups_.empty()) {
      const GroupId group = groups_.front();
      groups_.pop_front();
      listed_[group.value()] = false;
      visit(group);
    }
  }

 private:
  std::deque<GroupId> groups_;
  std::vector<bool> listed_;
};

}  // namespace synod
