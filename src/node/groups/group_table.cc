#include "node/groups/group_table.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "group/format/membership_format.h"

namespace synod {
namespace {

constexpr int kDropLeases = 10;  // Longer than the census of any call that must reach every group.

}  // namespace

Group& GroupTable::Add(std::unique_ptr<Group> group) {
  const GroupId id = group->id();
  SYNOD_CHECK(IsFixed(id) || id >= kFirstCreatedGroup);
  const WriterLock lock(mutex_);
  Slot& slot = IsFixed(id) ? fixed_[id.value()] : created_[id];
  SYNOD_CHECK(slot.group == nullptr);
  slot = {std::move(group), std::make_shared<char>()};
  tombstones_.erase(id);
  return *slot.group;
}

const GroupTable::Slot* GroupTable::FindSlot(GroupId id) const {
  if (IsFixed(id)) return &fixed_[id.value()];
  const auto found = created_.find(id);
  return found == created_.end() ? nullptr : &found->second;
}

Group* GroupTable::FindCreated(GroupId id) const {
  const ReaderLock lock(mutex_);
  const Slot* const slot = FindSlot(id);
  return slot == nullptr ? nullptr : slot->group.get();
}

std::vector<Group*> GroupTable::All() const {
  const ReaderLock lock(mutex_);
  std::vector<Group*> all;
  for (const Slot& slot : fixed_) {
    if (slot.group) all.push_back(slot.group.get());
  }
  for (const auto& [id, slot] : created_) all.push_back(slot.group.get());
  return all;
}

void GroupTable::WarmUp(GroupId id) const {
  if (const Group* group = Find(id)) group->WarmUp();
  if (IsFixed(id)) __builtin_prefetch(fixed_[id.value()].pins.get());  // Its count lies beside it.
}

GroupPin GroupTable::Pin(GroupId id) const {
  if (IsFixed(id)) return fixed_[id.value()].Pin();
  const ReaderLock lock(mutex_);
  const Slot* const slot = FindSlot(id);
  return slot == nullptr ? nullptr : slot->Pin();
}

GroupPin GroupTable::PinLiving(GroupId id) const {
  const ReaderLock lock(mutex_);
  const Slot* const slot = FindSlot(id);
  return slot == nullptr || tombstones_.contains(id) ? nullptr : slot->Pin();
}

std::vector<GroupPin> GroupTable::PinAllLiving() const {
  const ReaderLock lock(mutex_);
  std::vector<GroupPin> all;
  for (std::uint64_t id = 0; id < fixed_.size(); ++id) {
    if (fixed_[id].group && !tombstones_.contains(GroupId{id})) all.push_back(fixed_[id].Pin());
  }
  for (const auto& [id, slot] : created_) {
    if (!tombstones_.contains(id)) all.push_back(slot.Pin());
  }
  return all;
}

void GroupTable::AddTombstone(GroupId id, const Membership& last) {
  std::string encoded = EncodeMembership(last);
  encoded.shrink_to_fit();
  const WriterLock lock(mutex_);
  tombstones_.insert_or_assign(id, std::move(encoded));
}

std::optional<std::string> GroupTable::Tombstone(GroupId id) const {
  const ReaderLock lock(mutex_);
  const auto found = tombstones_.find(id);
  return found == tombstones_.end() ? std::nullopt : std::optional(found->second);
}

bool GroupTable::IsDestroyed(GroupId id) const {
  const std::optional<std::string> tombstone = IsFixed(id) ? std::nullopt : Tombstone(id);
  return tombstone && DecodeMembership(*tombstone).value_or(Membership()).destroyed();
}

void GroupTable::NoteDrop(Drop drop) {
  const WriterLock lock(mutex_);
  while (!drops_.empty() && drops_.front().time < drop.time - kDropLeases * lease_)
    drops_.pop_front();
  drops_.push_back(std::move(drop));
}

std::vector<GroupTable::Drop> GroupTable::RecentDrops(Time now) const {
  const ReaderLock lock(mutex_);
  return {std::ranges::lower_bound(drops_, now - kDropLeases * lease_, {}, &Drop::time),
          drops_.end()};
}

// A first pin is only made under the mutex or by the loop, so a count of one stays so. Dropping
// that last count, before the group, orders the other threads' use of the group before its
// destruction.
bool GroupTable::Free(GroupId id) {
  std::unique_ptr<Group> freed;  // Destroyed after the mutex is released.
  const WriterLock lock(mutex_);
  SYNOD_CHECK(tombstones_.contains(id));
  Slot& slot = IsFixed(id) ? fixed_[id.value()] : created_.at(id);
  SYNOD_CHECK(slot.group != nullptr);
  if (slot.pins.use_count() > 1) return false;
  slot.pins.reset();
  freed = std::move(slot.group);
  created_.erase(id);
  return true;
}

}  // namespace synod
