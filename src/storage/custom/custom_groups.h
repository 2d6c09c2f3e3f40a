// What a log on a user's storage knows of each group: its trim, its size, and whether it is a pin.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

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

  // A bounded number: the groups that have changed, and some others in turn, since a storage's
  // estimates change by themselves.
  std::vector<Chore> TakeChores();
  void OnDone(const Chore& chore, std::uint64_t bytes);
  bool has_changes() const;

  LogUsage Usage(std::uint64_t budget_bytes, bool disk_full, Time now);

 private:
  struct Group {
    std::uint64_t trim = 0;
    std::uint64_t removed = 0;  // Through here, since the start.
    std::uint64_t bytes = 0;
    std::uint64_t last = 0;  // The highest instance written since the start.
    bool changed = false;    // It is in `changed_`.
  };

  // It stays as it is until it has been met, so that a busy group can reach it.
  struct Demand {
    std::uint64_t through = 0;
    Time since;
  };

  void MarkChanged(GroupId id, Group& group);
  Demand DemandOn(GroupId id, Time now) const;

  mutable std::mutex mutex_;
  std::map<GroupId, Group> groups_;
  std::deque<GroupId> changed_;
  GroupId next_in_turn_;
  std::uint64_t bytes_ = 0;
  std::map<GroupId, Demand> demands_;
};

}  // namespace synod::storage
