#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/shared_mutex.h"
#include "group/group.h"

namespace synod {

// The replicas that a loop holds, and a tombstone for each that has been destroyed or dropped.
// Thread-safe.
//
// Only the loop frees a group, between turns. So it can use plain pointers, and others need a pin.
class GroupTable {
 public:
  // A replica of a created group that this node has dropped.
  struct Drop {
    GroupId group;
    GroupMembers members;
    Time time;
  };

  GroupTable(std::uint64_t fixed_groups, Duration lease) : fixed_(fixed_groups), lease_(lease) {}

  // For the loop, or before it starts. It takes the place of the group's tombstone.
  Group& Add(std::unique_ptr<Group> group);

  // For the loop, or once that has halted. Null for a group that is unknown or has been freed.
  Group* Find(GroupId id) const {
    return IsFixed(id) ? fixed_[id.value()].group.get() : FindCreated(id);
  }
  std::vector<Group*> All() const;  // In order.

  // For the loop. Starts loading what the group's turn will need into the cache.
  void WarmUp(GroupId id) const;

  // For the loop, or for a thread that has a pin of the group already.
  GroupPin Pin(GroupId id) const;

  // For any thread. These leave out a group that has a tombstone, so that callers cannot keep it
  // pinned for ever.
  GroupPin PinLiving(GroupId id) const;
  std::vector<GroupPin> PinAllLiving() const;

  // A tombstone is the group's last membership here, encoded. It tells a late peer of the group's
  // end or of its new members, and keeps an old invitation from bringing the replica back.
  void AddTombstone(GroupId id, const Membership& last);
  std::optional<std::string> Tombstone(GroupId id) const;
  bool IsDestroyed(GroupId id) const;

  // Before such a group's tombstone is added. A census needs these: see Census::AddDropped.
  void NoteDrop(Drop drop);
  std::vector<Drop> RecentDrops(Time now) const;

  // Frees a group that has a tombstone, unless it is pinned. True if it has.
  bool Free(GroupId id);

 private:
  struct Slot {
    GroupPin Pin() const { return group ? GroupPin(pins, &group->api()) : nullptr; }

    std::unique_ptr<Group> group;

    // Pins share this and not the group itself: a task that never ran can outlive the node.
    std::shared_ptr<const void> pins;
  };

  bool IsFixed(GroupId id) const { return id.value() < fixed_.size(); }
  Group* FindCreated(GroupId id) const;
  const Slot* FindSlot(GroupId id) const SYNOD_LOCK_ANNOTATION(requires_shared_capability(mutex_));

  mutable SharedMutex mutex_;
  std::vector<Slot> fixed_;  // They change under the mutex, and not while they are pinned.
  std::map<GroupId, Slot> created_ SYNOD_GUARDED_BY(mutex_);
  std::map<GroupId, std::string> tombstones_ SYNOD_GUARDED_BY(mutex_);
  std::deque<Drop> drops_ SYNOD_GUARDED_BY(mutex_);  // Oldest first.
  const Duration lease_;
};

}  // namespace synod
