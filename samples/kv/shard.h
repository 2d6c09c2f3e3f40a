// One group's part of the database:
//
//   'g' group (8 bytes) 'd' key    the value
//   'g' group (8 bytes) 'p'        instance (8 bytes), index (8 bytes); empty during a restore
//
// The position sorts last, so that a scan stops there and walks no other group's tombstones.
//
// A snapshot has one part, "entries", of chunks: a length (8 bytes) and a kEntries record of that
// length. A record without fields ends it.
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

  synod::Result<std::optional<std::string>> Get(std::string_view key) const;

  // These change only memory, and cannot fail.
  void Set(std::string_view key, std::optional<std::string> value);
  void SetPosition(synod::Position position);

  bool full() const { return unwritten_bytes_ >= kBatchBytes; }

  // After a failure the changes are still held.
  synod::Status Flush();
  synod::Status Sync();

  synod::Result<synod::Snapshot> TakeSnapshot();
  synod::Status Restore(synod::SnapshotReader& in);

 private:
  synod::Status RemoveAll();
  synod::Status Load(synod::SnapshotReader& in);

  const std::shared_ptr<Database> database_;
  const std::string data_prefix_;
  const std::string position_key_;
  Changes unwritten_;
  std::size_t unwritten_bytes_ = 0;
  std::uint64_t last_batch_ = 0;
  bool restoring_ = false;
};

}  // namespace kv
