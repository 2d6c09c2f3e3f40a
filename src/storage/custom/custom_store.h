// A user's LogStorage, tied to one data directory, with its bytes checked and its exceptions
// caught.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "storage/custom/custom_format.h"
#include "storage/log.h"

namespace synod::storage {

// The data directory holds a copy of the storage's head, from the last start, stop or failure. The
// two must agree before anything is believed, so a storage that is empty, foreign or behind is
// noticed.
//
// Threads are as for LogStorage. Lock, Open, Reopen, UpdateCopyOfHead and Close run beside no
// other call.
class CustomStore {
 public:
  CustomStore(FileSystem& files, std::string directory, LogStorageFactory factory, NodeId node);

  Status Lock();
  Status CheckDirectory() const;  // As CheckInPlace. It may run beside any call.

  // Founds a log with `log_id` if there is none. What it finds is durable by the time it returns.
  Status Open(std::uint64_t log_id);

  // After a failure. The write that failed may have been kept.
  Status Reopen();

  // Makes every later start demand the writes that are synced by now. Does not call the storage.
  Status UpdateCopyOfHead();

  // Updates the copy, and in any case destroys the storage and unlocks.
  Status Close();

  Status Write(std::span<const Record> records, bool sync);
  Result<std::optional<std::string>> State(GroupId group, std::uint64_t key);
  Result<std::uint64_t> TrimOf(GroupId group);
  Status Trim(const LogRange& range);
  Result<std::uint64_t> Size(const LogRange& range);

  // Sets `failure` if an error is the storage's own, and not a checksum's.
  Result<std::vector<Record>> Entries(EntryRange range, Status& failure);

 private:
  Result<std::optional<Head>> LoadCopyOfHead();
  Result<std::optional<Head>> Connect();
  Status CheckNothingLost(const Head& found) const;
  Result<std::optional<Bytes>> Packed(GroupId group, std::uint64_t key);

  FileSystem& files_;
  const std::string directory_;
  const LogStorageFactory factory_;
  const NodeId node_;
  std::unique_ptr<File> lock_;
  std::uint64_t fingerprint_ = 0;
  std::unique_ptr<LogStorage> storage_;
  Head head_;  // Of the last write that succeeded.

  // The numbers of the last write that was tried, that was synced, and that the copy of the head
  // in the directory names.
  std::uint64_t last_tried_ = 0;
  std::uint64_t last_synced_ = 0;
  std::optional<std::uint64_t> last_copied_;
};

// Whether a user's storage has put files into the data directory, and so can be set aside with it.
bool HoldsCustomStorage(FileSystem& files, const std::string& directory);

}  // namespace synod::storage
