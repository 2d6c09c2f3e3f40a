#include "node/groups/group_table.h"

#include <utility>

#include "base/check.h"
#include "group/format/membership_format.h"

namespace synod {
namespace {

// A fixed group is never freed, so its pins count nothing and cost nothing.
GroupPin PinFixed(const std::unique_ptr<Group>& group) { return {GroupPin(), &group->api()}; }

}  // namespace

Group& GroupTable::Add(std::unique_ptr<Group> group) {
  const GroupId id = group->id();
  if (id < kFirstCreatedGroup) {
    SYNOD_CHECK(id.value() == fixed_.size());
    return *fixed_.emplace_back(std::move(group));
  }
  const WriterLock lock(mutex_);
  SYNOD_CHECK(!created_.contains(id));
  return *created_.emplace(id, Created{std::move(group)}).first->second.group;
}

Group* GroupTable::FindCreated(GroupId id) const {
  const ReaderLock lock(mutex_);
  const auto found = created_.find(id);
  return found == created_.end() ? nullptr : found->second.group.get();
}

std::vector<Group*> GroupTable::All() const {
  const ReaderLock lock(mutex_);
  std::vector<Group*> all;
  all.reserve(fixed_.size() + created_.size());
  for (const std::unique_ptr<Group>& group : fixed_) all.push_back(group.get());
  for (const auto& [id, created] : created_) all.push_back(created.group.get());
  return all;
}

GroupPin GroupTable::Pin(GroupId id) const {
  if (IsFixed(id)) return PinFixed(fixed_[id.value()]);
  const ReaderLock lock(mutex_);
  const auto found = created_.find(id);
  return found == created_.end() ? nullptr : found->second.Pin();
}

GroupPin GroupTable::PinLiving(GroupId id) const {
  if (IsFixed(id)) return PinFixed(fixed_[id.value()]);
  const ReaderLock lock(mutex_);
  const auto found = created_.find(id);
  return found == created_.end() || tombstones_.contains(id) ? nullptr : found->second.Pin();
}

std::vector<GroupPin> GroupTable::PinAllLiving() const {
  const ReaderLock lock(mutex_);
  std::vector<GroupPin> all;
  all.reserve(fixed_.size() + created_.size());
  for (const std::unique_ptr<Group>& group : fixed_) all.push_back(PinFixed(group));
  for (const auto& [id, created] : created_) {
    if (!tombstones_.contains(id)) all.push_back(created.Pin());
  }
  return all;
}

void GroupTable::AddTombstone(GroupId id, const Membership& last) {
  std::string encoded = EncodeMembership(last);
  encoded.shrink_to_fit();
  const WriterLock lock(mutex_);
  tombstones_.try_emplace(id, std::move(encoded));
}

std::optional<std::string> GroupTable::Tombstone(GroupId id) const {
  const ReaderLock lock(mutex_);
  const auto found = tombstones_.find(id);
  return found == tombstones_.end() ? std::nullopt : std::optional(found->second);
}

// A first pin is only made under the mutex, so a count of one stays so. Dropping that last count,
// before the group, orders the other threads' use of the group before its destruction.
bool GroupTable::Free(GroupId id) {
  decltype(created_)::node_type freed;  // Destroyed after the mutex is released.
  const WriterLock lock(mutex_);
  SYNOD_CHECK(tombstones_.contains(id));
  const auto found = created_.find(id);
  SYNOD_CHECK(found != created_.end());
  if (found->second.pins.use_count() > 1) return false;
  found->second.pins.reset();
  freed = created_.extract(found);
  return true;
}

}  // namespace synod
