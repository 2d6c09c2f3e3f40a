#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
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

  // Removes what an unfinished copy of the group's checkpoint has left.
  Status DropCheckpoint(GroupId group);

  // For each group in turn: Begin, AddBlock while there is a next_block(), EndCheckpoint, AddValues
  // for as far as wanted, and End. Until EndCheckpoint, the group can be begun again. `manifest` is
  // empty if there is no checkpoint, and one that is `in_place` has all its blocks already.
  Status Begin(GroupId group, const Value& manifest, bool in_place);
  std::optional<std::uint64_t> next_block() const;
  Status AddBlock(const Value& data);
  Status EndCheckpoint();
  const Mark& mark() const { return mark_; }
  Status AddValues(const Value& page);  // Each value follows its size, as a varint.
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
  std::unique_ptr<const Checkpoint> checkpoint_;  // Null if the group has none.
  bool in_place_ = false;
  std::uint64_t blocks_ = 0;    // How many of its blocks have been written,
  std::unique_ptr<File> file_;  // and the file of the last.
  std::vector<Record> unstored_;
  std::size_t unstored_bytes_ = 0;
  std::uint64_t arrivals_ = 0;
  std::uint64_t bytes_ = 0;
};

}  // namespace synod
