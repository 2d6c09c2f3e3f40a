#include "damage.h"

#include <algorithm>
#include <iterator>

namespace synod::ldb {

void Damage::AddGroup(GroupId group) {
  const std::lock_guard lock(mutex_);
  groups_.insert(group);
}

void Damage::RemoveGroup(GroupId group) {
  OnRestore(group);
  const std::lock_guard lock(mutex_);
  groups_.erase(group);
}

bool Damage::Note(const Status& damage, Owner finder) {
  const std::lock_guard lock(mutex_);
  if (finder) finders_.insert(*finder);
  if (!found_.ok()) return false;
  found_ = damage;
  return true;
}

Status Damage::found() const {
  const std::lock_guard lock(mutex_);
  return found_;
}

bool Damage::PassOn(GroupId leaver) {
  const std::lock_guard lock(mutex_);
  finders_.erase(leaver);
  return groups_.size() > groups_.count(leaver);
}

void Damage::OnSetAside() {
  const std::lock_guard lock(mutex_);
  found_ = Status::Ok();
  finders_.clear();
  lost_ = groups_;
  any_lost_ = !lost_.empty();
}

Status Damage::CheckNotLost(Owner owner) const {
  if (!owner || !any_lost_) return Status::Ok();
  const std::lock_guard lock(mutex_);
  if (!lost_.contains(*owner)) return Status::Ok();
  return {StatusCode::kCorruption,
          "this group's keys were set aside with a damaged database, and are not restored yet"};
}

void Damage::OnRestore(GroupId group) {
  const std::lock_guard lock(mutex_);
  finders_.erase(group);
  lost_.erase(group);
  any_lost_ = !lost_.empty();
}

std::vector<GroupId> Damage::GroupsToRebuild() const {
  const std::lock_guard lock(mutex_);
  std::vector<GroupId> groups;
  std::ranges::set_union(finders_, lost_, std::back_inserter(groups));
  if (!found_.ok() && groups.empty() && !groups_.empty()) groups.push_back(*groups_.begin());
  return groups;
}

}  // namespace synod::ldb
