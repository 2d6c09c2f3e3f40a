#include "group/calls/committer_table.h"

#include <algorithm>
#include <utility>

namespace synod {

CommitterTable::~CommitterTable() {
  for (const std::atomic<Committer*>& committer : fixed_) delete committer.load();
}

std::shared_ptr<Committer> CommitterTable::Make(GroupId group) {
  const bool fixed = group.value() < fixed_.size();
  if (!fixed) {
    const ReaderLock lock(mutex_);
    if (const auto found = created_.find(group); found != created_.end()) return found->second;
  }
  const WriterLock lock(mutex_);
  const auto make = [&](std::uint64_t first) SYNOD_REQUIRES(mutex_) {
    auto committer = std::make_unique<Committer>(group, env_, session_, first);
    if (!closed_.ok()) committer->Close(closed_);
    return committer;
  };
  if (fixed) {
    std::atomic<Committer*>& slot = fixed_[group.value()];
    if (slot == nullptr) slot = make(/*first=*/1).release();
    return {std::shared_ptr<void>(), slot.load()};
  }
  std::shared_ptr<Committer>& slot = created_[group];
  if (slot == nullptr) slot = make(first_unused_);
  return slot;
}

// The table's pointer is copied only under the mutex, so a use count of one cannot rise meanwhile.
bool CommitterTable::Release(GroupId group) {
  const WriterLock lock(mutex_);
  const auto found = created_.find(group);
  if (found == created_.end()) return true;
  if (found->second.use_count() > 1 || !found->second->empty()) return false;
  first_unused_ = std::max(first_unused_, found->second->end());
  created_.erase(found);
  return true;
}

const std::vector<Smid>& CommitterTable::Share(std::vector<Smid> smids) {
  const WriterLock lock(mutex_);
  return *smids_.insert(std::move(smids)).first;
}

std::vector<std::shared_ptr<Committer>> CommitterTable::All() {
  std::vector<std::shared_ptr<Committer>> all;
  for (const std::atomic<Committer*>& committer : fixed_) {
    if (committer != nullptr) all.emplace_back(std::shared_ptr<void>(), committer.load());
  }
  for (const auto& [group, committer] : created_) all.push_back(committer);
  return all;
}

void CommitterTable::ChangeSession(DirectoryId directory) {
  std::vector<std::shared_ptr<Committer>> all;
  {
    const WriterLock lock(mutex_);
    session_ = directory;
    all = All();
  }
  for (const std::shared_ptr<Committer>& committer : all) committer->ChangeSession(directory);
}

void CommitterTable::Close(const Status& why) {
  std::vector<std::shared_ptr<Committer>> all;
  {
    const WriterLock lock(mutex_);
    closed_ = why;
    all = All();
  }
  for (const std::shared_ptr<Committer>& committer : all) committer->Close(why);
}

}  // namespace synod
