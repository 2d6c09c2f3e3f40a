// One group's part of the database:
//
//   'g' group (8 bytes) name   a row. Its name is one of those below, and sorts before "p".
//   'g' group (8 bytes) 'p'    instance (8 bytes), index (8 bytes); empty during a restore
//   'g' group (8 bytes) 'q'    the id of the cluster (8 bytes), if it has been stored
//
//   key        one of the user's keys that sorts before "n"
//   'n' key    any other, so that the names sort as the keys do
//   'o' ...    a timer: see timers.h
//
// The position sorts after the rows, so that a scan stops there and walks no other group's
// tombstones. So the cluster's id is in no snapshot, and outlasts a restore.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "database.h"
#include "row_buffer.h"
#include "snapshot_format.h"
#include "synod/digest.h"
#include "synod/snapshot.h"
#include "synod/types.h"

namespace synod::ldb {

inline constexpr char kEscapedKeys = 'n';
inline constexpr char kTimerRows = 'o';

inline std::string NameOfKey(std::string_view key) {
  const bool escaped = key >= std::string_view(&kEscapedKeys, 1);
  return std::string(escaped ? 1 : 0, kEscapedKeys).append(key);
}

inline std::string_view KeyOfName(std::string_view name) {
  return name.substr(name.starts_with(kEscapedKeys) ? 1 : 0);
}

// Collects changes of rows, which reads see at once, and writes them together with their position.
class Shard {
 public:
  // Returns whether to go on. It may change rows.
  using Visitor = std::function<bool(std::string_view name, std::string_view value)>;

  Shard(std::shared_ptr<Database> database, GroupId group);
  Shard(const Shard&) = delete;
  Shard& operator=(const Shard&) = delete;
  ~Shard();

  const std::string& path() const { return database_->path(); }

  // The default position if there is none. Drops what an interrupted restore has left.
  Result<Position> LoadPosition();

  // Zero if none has been stored.
  Result<std::uint64_t> LoadCluster();
  Status StoreCluster(std::uint64_t cluster);

  // Fails from the start of a restore until one has finished, across restarts. It also fails, with
  // Corruption, once the rows have been set aside with a damaged database.
  Status CheckWhole() const;

  Result<std::optional<std::string>> Get(std::string_view name) const;

  // Visits the rows from the name `first` on, up to but without `end`.
  Status Scan(std::string_view first, std::string_view end, const Visitor& visit) const;

  // These change only memory. A command's changes end in Commit or Abort.
  void Set(std::string_view name, std::optional<std::string> value);
  void SetSavepoint() { buffer_.SetSavepoint(); }
  void RollBack() { buffer_.RollBack(); }
  void Commit(Position position);
  void Abort() { buffer_.DropStaged(); }

  bool full() const { return buffer_.kept_bytes() >= kBatchBytes; }

  // After a failure the changes are still held.
  Status Flush();
  Status Sync();

  Result<Snapshot> TakeSnapshot();
  Result<Digest> TakeDigest();
  Status Restore(SnapshotReader& in);

  // Removes all that the group has in the database, durably, and frees its space. A crash leaves
  // the group whole or without a position. The object is of no use afterwards.
  Status Delete();
  Status RemoveDurably();  // The same, but it fails on damaged files and does not set them aside.

  // Whether the group has nothing at all in the database.
  Result<bool> IsEmpty() const;

 private:
  std::string RowKey(std::string_view name) const { return std::string(prefix_).append(name); }
  std::string PositionKey() const { return RowKey("p"); }
  std::string ClusterKey() const { return RowKey("q"); }
  std::uint32_t VersionOf(std::string_view name) const;
  Status WrongLength(const std::string& what) const;
  Status FlushStaged();

  // All the rows, as they are now.
  Result<std::unique_ptr<Database::Cursor>> Freeze();

  Status BeginReplacing();
  Status RemoveAll();
  Status Load(SnapshotReader& in);

  const std::shared_ptr<Database> database_;
  const GroupId group_;
  const std::string prefix_;
  std::uint64_t cluster_ = 0;
  RowBuffer buffer_;
  std::uint64_t last_batch_ = 0;
  bool restoring_ = false;
};

}  // namespace synod::ldb
