#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "group/checkpoint/export.h"
#include "node/backup/force_new_cluster.h"
#include "node/backup/offline_log.h"
#include "node/runtime.h"

namespace synod {

// Makes the files of a backup: a data directory that belongs to no node, and then its summary. Its
// calls block. One thread at a time.
class BackupWriter {
 public:
  // `runtime` must outlive it.
  BackupWriter(std::string directory, const Options& options, const Runtime& runtime);

  Status Open();
  std::string checkpoint_directory() const;

  // For each group in turn: Begin, then AddValues until mark() reaches `from.through`, then End.
  Status Begin(GroupId group, const Export& from, const std::atomic<bool>& halted);
  const Mark& mark() const { return mark_; }
  Status AddValues(std::vector<Record> entries);
  Status End(const GroupMembers& members, const std::vector<Position>& skipped);

  Status Finish();
  std::uint64_t bytes() const { return bytes_; }

 private:
  Status StoreIfLarge();

  const std::string directory_;
  FileSystem& files_;
  OfflineLog log_;
  Remains summary_;
  GroupId group_;
  Mark mark_;
  std::vector<Record> unstored_;
  std::size_t unstored_bytes_ = 0;
  std::uint64_t arrivals_ = 0;
  std::uint64_t bytes_ = 0;
};

}  // namespace synod
