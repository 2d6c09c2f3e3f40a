// Reads and verifies the writes and records of a log's segments.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "storage/directory.h"
#include "storage/format.h"

namespace synod::storage {

// Not thread-safe. Damage is Corruption.
class SegmentReader {
 public:
  explicit SegmentReader(const Directory& directory) : directory_(directory) {}

  Result<Record> ReadRecord(const Place& place);

  // The write that follows the one that ends at `end`, or nothing if that may be the log's end.
  Result<std::optional<Written>> WriteAfter(LogPosition end);

  // Checks that `write` is whole and within the log.
  Status CheckWrite(const Place& write);

  // Writes the same bytes over `write` and syncs them, unless its segment is closed.
  Status WriteAgain(const Place& write);

  // Checks that no write says that anything beyond `end` was synced.
  Status CheckNothingSyncedAfter(LogPosition end);

  // The ends of the open segments that hold writes, in a log that ends at `end`.
  Result<std::vector<LogPosition>> EndsOfOpenSegments(LogPosition end);

  Status Damaged(LogPosition at) const;
  void CloseFiles() { open_files_.clear(); }

 private:
  using SegmentIterator = std::vector<Segment>::const_iterator;

  const std::vector<Segment>& segments() const { return directory_.manifest().segments; }
  std::uint64_t salt() const { return directory_.manifest().salt; }
  SegmentIterator FirstSegmentFrom(std::uint64_t sequence) const;

  Result<std::string> ReadBytes(LogPosition at, std::size_t size);
  Result<std::optional<WriteHeader>> ReadHeader(LogPosition at);

  // Nothing if the write is not whole. Else it must follow `previous_end`, if that is given.
  Result<std::optional<Written>> ReadWrite(LogPosition at, std::optional<LogPosition> previous_end);
  bool Follows(const WriteHeader& header, LogPosition at, LogPosition previous_end) const;

  const Directory& directory_;
  std::vector<std::pair<std::uint64_t, std::unique_ptr<File>>> open_files_;  // Oldest first.
};

}  // namespace synod::storage
