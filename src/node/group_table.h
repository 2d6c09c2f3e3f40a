#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <utility>
#include <vector>

#include "group/group.h"

namespace synod {

// A node's groups. None is freed before the node is, so a pointer stays valid. Thread-safe, once
// the fixed ones have been added in order.
class GroupTable {
 public:
  Group& Add(std::unique_ptr<Group> group) {
    const GroupId id = group->id();
    if (id < kFirstCreatedGroup) return *fixed_.emplace_back(std::move(group));
    const std::lock_guard lock(mutex_);
    return *created_.emplace(id, std::move(group)).first->second;
  }

  // Null for an unknown one.
  Group* Find(GroupId id) const {
    if (id.value() < fixed_.size()) return fixed_[id.value()].get();
    const std::shared_lock lock(mutex_);
    const auto found = created_.find(id);
    return found == created_.end() ? nullptr : found->second.get();
  }

  // In order.
  std::vector<Group*> All() const {
    const std::shared_lock lock(mutex_);
    std::vector<Group*> all;
    all.reserve(fixed_.size() + created_.size());
    for (const std::unique_ptr<Group>& group : fixed_) all.push_back(group.get());
    for (const auto& [id, group] : created_) all.push_back(group.get());
    return all;
  }

 private:
  std::vector<std::unique_ptr<Group>> fixed_;
  mutable std::shared_mutex mutex_;
  std::map<GroupId, std::unique_ptr<Group>> created_;
};

}  // namespace synod
