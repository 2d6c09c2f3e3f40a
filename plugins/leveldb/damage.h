#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "synod/status.h"
#include "synod/types.h"

namespace synod::ldb {

// The group on whose behalf the database is used, if any.
using Owner = std::optional<GroupId>;

// Whether the database's files are damaged, and which groups have lost their rows with earlier
// files that were. Thread-safe.
class Damage {
 public:
  // The groups that keep rows in the database.
  void AddGroup(GroupId group);
  void RemoveGroup(GroupId group);

  // `finder` has met damage in the present files. True if it is the first to do so.
  bool Note(const Status& damage, Owner finder);
  Status found() const;

  // `leaver` cannot be rebuilt, so it stops being a finder. False if there is no other group to
  // stand in for it: see GroupsToRebuild.
  bool PassOn(GroupId leaver);

  // The present files have given way to an empty database, so every group has lost its rows.
  void OnSetAside();

  // Corruption from then on, until the group's restore begins.
  Status CheckNotLost(Owner owner) const;
  void OnRestore(GroupId group);

  // The groups that have met damage or lost their rows. If none has met the damage that is known,
  // any one stands in, since only a restore has the files replaced.
  std::vector<GroupId> GroupsToRebuild() const;

 private:
  mutable std::mutex mutex_;
  Status found_;
  std::set<GroupId> groups_;
  std::set<GroupId> finders_;
  std::set<GroupId> lost_;
  std::atomic<bool> any_lost_ = false;  // Spares a healthy node's commands the mutex.
};

}  // namespace synod::ldb
