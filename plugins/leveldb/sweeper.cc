#include "sweeper.h"

#include "shard.h"

namespace synod::ldb {

void Sweeper::Add(GroupId group) {
  const std::lock_guard lock(mutex_);
  groups_.push_back(group);
}

void Sweeper::Sweep() {
  std::unique_lock lock(mutex_);
  const std::vector<GroupId> due = std::exchange(groups_, {});
  lock.unlock();
  bool failed = false;
  for (const GroupId group : due) {
    failed = failed || !Delete(group).ok();
    if (failed) Add(group);
  }
}

// Damaged files are given up only for a group that a peer can restore, so this waits for that.
Status Sweeper::Delete(GroupId group) {
  if (Status damage = database_->damage().found(); !damage.ok()) return damage;
  Shard shard(database_, group);
  const Result<bool> empty = shard.IsEmpty();
  return empty.ok() && !empty.value() ? shard.RemoveDurably() : empty.status();
}

}  // namespace synod::ldb
