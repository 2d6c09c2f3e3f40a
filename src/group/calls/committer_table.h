#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "base/shared_mutex.h"
#include "group/calls/committer.h"

namespace synod {

// A node's Committers: one for each group that it holds or has proposed to. They are not part of
// the replicas, which come and go while proposals are under way. Thread-safe.
class CommitterTable {
 public:
  // `env` must outlive it.
  CommitterTable(std::uint64_t fixed_groups, const CommitterEnv& env)
      : env_(env), fixed_(fixed_groups), session_(env.settings.directory) {}
  CommitterTable(const CommitterTable&) = delete;
  CommitterTable& operator=(const CommitterTable&) = delete;
  ~CommitterTable();

  // Makes it if need be. That of a fixed group is never freed, so its pointer counts nothing.
  std::shared_ptr<Committer> Get(GroupId group) {
    Committer* const made = group.value() < fixed_.size()
                                ? fixed_[group.value()].load(std::memory_order_acquire)
                                : nullptr;
    return made != nullptr ? std::shared_ptr<Committer>(std::shared_ptr<void>(), made)
                           : Make(group);
  }

  // Frees that of a created group, unless it has proposals or somebody holds it. True if there is
  // nothing left to free.
  bool Release(GroupId group);

  // A copy of `smids` that lasts as long as the table. Most groups share one.
  const std::vector<Smid>& Share(std::vector<Smid> smids);

  // As in Committer, for those there are and those to come.
  void ChangeSession(DirectoryId directory);
  void Close(const Status& why);

 private:
  std::shared_ptr<Committer> Make(GroupId group);
  std::vector<std::shared_ptr<Committer>> All() SYNOD_REQUIRES(mutex_);

  const CommitterEnv& env_;
  std::vector<std::atomic<Committer*>> fixed_;  // Owned. They are set under the mutex.

  SharedMutex mutex_;
  std::map<GroupId, std::shared_ptr<Committer>> created_ SYNOD_GUARDED_BY(mutex_);
  std::uint64_t first_unused_ SYNOD_GUARDED_BY(mutex_) = 1;  // By any that has been freed.
  std::set<std::vector<Smid>> smids_ SYNOD_GUARDED_BY(mutex_);
  DirectoryId session_ SYNOD_GUARDED_BY(mutex_);
  Status closed_ SYNOD_GUARDED_BY(mutex_);
};

}  // namespace synod
