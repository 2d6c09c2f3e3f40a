#include "kv/damage.h"

#include <algorithm>
#include <iterator>

namespace kv {

void Damage::AddGroup(synod::GroupId group) {
  const std::lock_guard lock(mutex_);
  groups_.insert(group);
}

void Damage::RemoveGroup(synod::GroupId group) {
  OnRestore(group);
  const std::lock_guard lock(mutex_);
  groups_.erase(group);
}

bool Damage::Note(const synod::Status& damage, Owner finder) {
  const std::lock_guard lock(mutex_);
  if (finder) finders_.insert(*finder);
  if (!found_.ok()) return false;
  found_ = damage;
  return true;
}

synod::Status Damage::found() const {
  const std::lock_guard lock(mutex_);
  return found_;
}

bool Damage::PassOn(synod::GroupId leaver) {
  const std::lock_guard lock(mutex_);
  finders_.erase(leaver);
  const auto heir = std::ranges::find_if(groups_, [&](auto group) { return group != leaver; });
  if (heir == groups_.end()) return false;
  if (!found_.ok() && finders_.empty()) finders_.insert(*heir);
  return true;
}

void Damage::OnSetAside() {
  const std::lock_guard lock(mutex_);
  found_ = synod::Status::Ok();
  finders_.clear();
  lost_ = groups_;
  any_lost_ = !lost_.empty();
}

synod::Status Damage::CheckNotLost(Owner owner) const {
  if (!owner || !any_lost_) return synod::Status::Ok();
  const std::lock_guard lock(mutex_);
  if (!lost_.contains(*owner)) return synod::Status::Ok();
  return {synod::StatusCode::kCorruption,
          "this group's keys were set aside with a damaged database, and are not restored yet"};
}

void Damage::OnRestore(synod::GroupId group) {
  const std::lock_guard lock(mutex_);
  finders_.erase(group);
  lost_.erase(group);
  any_lost_ = !lost_.empty();
}

std::vector<synod::GroupId> Damage::GroupsToRebuild() const {
  const std::lock_guard lock(mutex_);
  std::vector<synod::GroupId> groups;
  std::ranges::set_union(finders_, lost_, std::back_inserter(groups));
  return groups;
}

}  // namespace kv
