// One group's part of the database:
//
//   'g' group (8 bytes) Space name   a row
//   'g' group (8 bytes) 'p'          instance (8 bytes), index (8 bytes); empty during a restore
//
// The position sorts last, so that a scan stops there and walks no other group's tombstones.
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
#include "synod/snapshot.h"
#include "synod/types.h"

namespace kv {

// The kinds of row. Times are milliseconds since 1970, in 8 bytes. Format 1 has only the first.
enum class Space : char {
  kValue = 'd',     // key: its value
  kDeadline = 'e',  // key: its deadline
  kQueue = 'f',     // deadline, key: nothing
  kHome = 'h',      // key: nothing. It has been removed, and still belongs here. See placement.h.
  kGroup = 'm',     // "clock": a time. "sealed": nothing.
};

// Collects changes, which reads see at once, and writes them together with their position.
class Shard {
 public:
  // The size of a batch or of a snapshot's chunk, but for its last entry.
  static constexpr std::size_t kBatchBytes = std::size_t{1} << 20;

  Shard(std::shared_ptr<Database> database, synod::GroupId group);

  // The default position if there is none. Drops what an interrupted restore has left.
  synod::Result<synod::Position> LoadPosition();

  // Fails from the start of a restore until one has finished, across restarts.
  synod::Status CheckWhole() const;

  synod::Result<std::optional<std::string>> Get(Space space, std::string_view name) const;

  // The rows of `space` from the name `first` on. Their keys start with kNameOffset other bytes.
  static constexpr std::size_t kNameOffset = 2 + kNumberBytes;
  synod::Result<std::unique_ptr<Database::Cursor>> Scan(Space space, std::string_view first);

  // These change only memory, and cannot fail.
  void Set(Space space, std::string_view name, std::optional<std::string> value);
  void SetPosition(synod::Position position);

  bool full() const { return unwritten_bytes_ >= kBatchBytes; }

  // After a failure the changes are still held.
  synod::Status Flush();
  synod::Status Sync();

  synod::Result<synod::Snapshot> TakeSnapshot();
  synod::Status Restore(synod::SnapshotReader& in);

 private:
  std::string RowKey(Space space, std::string_view name = "") const;
  synod::Status RemoveAll();
  synod::Status Load(synod::SnapshotReader& in);

  const std::shared_ptr<Database> database_;
  const std::string prefix_;
  const std::string position_key_;
  Changes unwritten_;
  std::size_t unwritten_bytes_ = 0;
  std::uint64_t last_batch_ = 0;
  bool restoring_ = false;
};

}  // namespace kv
