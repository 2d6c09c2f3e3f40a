// One group's part of the database:
//
//   'g' group (8 bytes) Space name   a row
//   'g' group (8 bytes) 'p'          instance (8 bytes), index (8 bytes); empty during a restore
//   'g' group (8 bytes) 'q'          the id of the cluster (8 bytes), if it has been stored
//
// The position sorts after the rows, so that a scan stops there and walks no other group's
// tombstones. So the cluster's id is in no snapshot, and outlasts a restore.
//
// A snapshot has one part, "entries", of chunks: a length (8 bytes) and a record of that length,
// kEntries if it has only values and else kRows. A record without fields ends it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "kv/database.h"
#include "synod/digest.h"
#include "synod/snapshot.h"
#include "synod/types.h"

namespace kv {

// The kinds of row. Times are milliseconds since 1970, in 8 bytes. Format 1 has only the first.
enum class Space : char {
  kValue = 'd',     // key: its value
  kDeadline = 'e',  // key: its deadline
  kQueue = 'f',     // deadline, key: nothing
  kHome = 'h',      // key: nothing. Only release 1.0 writes it, and nothing here reads it.
  kWatch = 'i',     // when it lapses, key: the position that made it. "": a time, a name.
  kGroup = 'm',     // "clock": a time. "sealed": nothing. See Keyspace::Seal.
};

// Collects changes, which reads see at once, and writes them together with their position. The
// changes of the running command are staged apart, so that only whole commands reach the disk.
class Shard {
 public:
  // The size of a batch or of a snapshot's chunk, but for its last entry.
  static constexpr std::size_t kBatchBytes = std::size_t{1} << 20;

  Shard(std::shared_ptr<Database> database, synod::GroupId group);
  Shard(const Shard&) = delete;
  Shard& operator=(const Shard&) = delete;
  ~Shard();

  const std::string& path() const { return database_->path(); }

  // The default position if there is none. Drops what an interrupted restore has left.
  synod::Result<synod::Position> LoadPosition();

  // Zero if none has been stored.
  synod::Result<std::uint64_t> LoadCluster();
  synod::Status StoreCluster(std::uint64_t cluster);

  // Fails from the start of a restore until one has finished, across restarts. It also fails, with
  // Corruption, once the rows have been set aside with a damaged database.
  synod::Status CheckWhole() const;

  synod::Result<std::optional<std::string>> Get(Space space, std::string_view name) const;

  // The rows of `space` from the name `first` on. Their keys start with kNameOffset other bytes.
  // It does not see staged changes.
  static constexpr std::size_t kNameOffset = 2 + kNumberBytes;
  synod::Result<std::unique_ptr<Database::Cursor>> Scan(Space space, std::string_view first);

  // These change only memory, and cannot fail.
  void Set(Space space, std::string_view name, std::optional<std::string> value);
  void Commit(synod::Position position);
  void RollBack();

  // The sizes of the staged values together, which is the same on every replica.
  std::size_t staged_value_bytes() const { return staged_value_bytes_; }

  bool full() const { return unwritten_bytes_ >= kBatchBytes; }

  // After a failure the changes are still held.
  synod::Status Flush();
  synod::Status Sync();

  synod::Result<synod::Snapshot> TakeSnapshot();
  synod::Result<synod::Digest> TakeDigest();
  synod::Status Restore(synod::SnapshotReader& in);

  // Removes all that the group has in the database, durably, and frees its space. A crash leaves
  // the group whole or without a position. The object is of no use afterwards.
  synod::Status Delete();

 private:
  std::string RowKey(Space space, std::string_view name = "") const;
  std::string ClusterKey() const { return prefix_ + 'q'; }
  synod::Status WrongLength(const std::string& what) const;
  void KeepStaged();

  // All the rows, as they are now.
  synod::Result<std::unique_ptr<Database::Cursor>> Freeze();

  synod::Status RemoveAll();
  synod::Status RemoveDurably();
  synod::Status Load(synod::SnapshotReader& in);

  const std::shared_ptr<Database> database_;
  const synod::GroupId group_;
  const std::string prefix_;
  const std::string position_key_;
  std::uint64_t cluster_ = 0;
  Changes staged_;
  std::size_t staged_value_bytes_ = 0;
  Changes unwritten_;
  std::size_t unwritten_bytes_ = 0;
  Format format_ = Format::kValues;  // What the rows set through this object need.
  std::uint64_t last_batch_ = 0;
  bool restoring_ = false;
};

}  // namespace kv
