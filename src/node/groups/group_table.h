#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/shared_mutex.h"
#include "group/group.h"

namespace synod {

// A loop's groups, and a tombstone for each that has been destroyed. Thread-safe, once the fixed
// ones have been added in order.
//
// Only the loop frees a group, between turns. So it can use plain pointers, and others need a pin.
class GroupTable {
 public:
  Group& Add(std::unique_ptr<Group> group);

  // For the loop, or once that has halted. Null for a group that is unknown or has been freed.
  Group* Find(GroupId id) const { return IsFixed(id) ? fixed_[id.value()].get() : FindCreated(id); }
  std::vector<Group*> All() const;  // In order.

  // Likewise, for any thread.
  GroupPin Pin(GroupId id) const;

  // These leave out a group that has a tombstone, so that callers cannot keep it pinned for ever.
  GroupPin PinLiving(GroupId id) const;
  std::vector<GroupPin> PinAllLiving() const;

  // A tombstone is the group's last membership, encoded, which tells a late peer of the group's
  // end.
  void AddTombstone(GroupId id, const Membership& last);
  std::optional<std::string> Tombstone(GroupId id) const;

  // Frees a group that has a tombstone, unless it is pinned. True if it has.
  bool Free(GroupId id);

 private:
  struct Created {
    GroupPin Pin() const { return {pins, &group->api()}; }

    std::unique_ptr<Group> group;

    // Pins share this and not the group itself: a task that never ran can outlive the node.
    std::shared_ptr<const void> pins = std::make_shared<char>();
  };

  bool IsFixed(GroupId id) const { return id.value() < fixed_.size(); }
  Group* FindCreated(GroupId id) const;

  std::vector<std::unique_ptr<Group>> fixed_;
  mutable SharedMutex mutex_;
  std::map<GroupId, Created> created_ SYNOD_GUARDED_BY(mutex_);
  std::map<GroupId, std::string> tombstones_ SYNOD_GUARDED_BY(mutex_);
};

}  // namespace synod
