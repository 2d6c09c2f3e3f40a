#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "synod/status.h"
#include "synod/types.h"

namespace kv {

// The group on whose behalf the database is used, if any.
using Owner = std::optional<synod::GroupId>;

// Whether the database's files are damaged, and which groups have lost their rows with earlier
// files that were. Thread-safe.
class Damage {
 public:
  // The groups that keep rows in the database.
  void AddGroup(synod::GroupId group);
  void RemoveGroup(synod::GroupId group);

  // `finder` has met damage in the present files. True if it is the first to do so.
  bool Note(const synod::Status& damage, Owner finder);
  synod::Status found() const;

  // `leaver` cannot be rebuilt, so another group takes its place as a finder. False if there is
  // none.
  bool PassOn(synod::GroupId leaver);

  // The present files have given way to an empty database, so every group has lost its rows.
  void OnSetAside();

  // Corruption from then on, until the group's restore begins.
  synod::Status CheckNotLost(Owner owner) const;
  void OnRestore(synod::GroupId group);

  // The groups that have met damage or lost their rows.
  std::vector<synod::GroupId> GroupsToRebuild() const;

 private:
  mutable std::mutex mutex_;
  synod::Status found_;
  std::set<synod::GroupId> groups_;
  std::set<synod::GroupId> finders_;
  std::set<synod::GroupId> lost_;
  std::atomic<bool> any_lost_ = false;  // Spares a healthy node's commands the mutex.
};

}  // namespace kv
