// What a log on a user's storage knows of each group: its trim, its size, and whether it is a pin.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "base/mutex.h"
#include "storage/log.h"

namespace synod::storage {

// Thread-safe.
class CustomGroups {
 public:
  // The background work on one group: remove the entries after `removed` through `trim`, and
  // measure the rest.
  struct Chore {
    GroupId group;
    std::uint64_t removed = 0;
    std::uint64_t trim = 0;
  };

  // Null unless the group has been added or written to. A destroyed one is forgotten once its
  // entries have been removed.
  std::optional<std::uint64_t> TrimOf(GroupId group) const;
  void Add(GroupId group, std::uint64_t trim);

  // The first group from `group` on, if there is one.
  std::optional<GroupId> FirstFrom(GroupId group) const;

  // Before a write. Leaves out the entries and trims that an earlier trim covers.
  void DropTrimmed(std::vector<Record>& records) const;
  void OnWritten(std::span<const Record> records);

  // A bounded number of chores: for the groups that have changed, and for some others in rotation,
  // since a storage's estimates of size change by themselves.
  std::vector<Chore> TakeChores();
  void OnDone(const Chore& chore, std::uint64_t bytes);
  bool has_changes() const;

  LogUsage Usage(std::uint64_t budget_bytes, bool disk_full, Time now);

 private:
  struct Group {
    std::uint64_t trim = 0;
    std::uint64_t removed = 0;  // The last instance removed from the storage since the start.
    std::uint64_t bytes = 0;
    std::uint64_t last = 0;  // The highest instance written since the start.
    bool changed = false;    // The group is in `changed_`.
  };

  // A request that a group trim. It stays fixed until it is met, so that a busy group can reach it.
  struct Demand {
    std::uint64_t through = 0;
    Time since;
  };

  void MarkChanged(GroupId id, Group& group) SYNOD_REQUIRES(mutex_);
  Demand DemandOn(GroupId id, Time now) const SYNOD_REQUIRES(mutex_);

  mutable Mutex mutex_;
  std::map<GroupId, Group> groups_ SYNOD_GUARDED_BY(mutex_);
  std::deque<GroupId> changed_ SYNOD_GUARDED_BY(mutex_);
  GroupId next_in_rotation_ SYNOD_GUARDED_BY(mutex_);
  std::uint64_t bytes_ SYNOD_GUARDED_BY(mutex_) = 0;
  std::map<GroupId, Demand> demands_ SYNOD_GUARDED_BY(mutex_);
};

}  // namespace synod::storage
