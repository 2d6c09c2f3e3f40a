// Reads and verifies the writes and records of a log's segments.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "storage/segments/directory.h"
#include "storage/segments/format.h"

namespace synod::storage {

// Not thread-safe. Damage is Corruption, and a bad sector is damage.
class SegmentReader {
 public:
  explicit SegmentReader(const Directory& directory) : directory_(directory) {}

  Result<Record> ReadRecord(const Place& place);

  // The write that follows the one that ends at `end`, or nothing if the log ends there. A damaged
  // write is taken from its summary.
  Result<std::optional<Written>> WriteAfter(LogPosition end);

  // Nothing if the write at `at` is not whole.
  Result<std::optional<Written>> ReadWrite(LogPosition at);

  // Checks that `write` is within the log, and is whole or known not to be the log's torn end.
  Status CheckWrite(const Place& write);

  // The write that holds the position `inside`, as the next write summarizes it, if that is
  // readable.
  Result<std::optional<Written>> SummaryOf(LogPosition inside);

  // Writes the same bytes over `write` and syncs them, unless its segment is closed.
  Status WriteAgain(const Place& write);

  // The ends of the open segments that hold writes, in a log that ends at `end`.
  Result<std::vector<LogPosition>> EndsOfOpenSegments(LogPosition end);

  Status Damaged(LogPosition at) const;
  void CloseFiles() { open_files_.clear(); }
  Status DropCache(const Place& place);  // Fails if the file is there and cannot be opened.

  // The segments in which damage has been found.
  std::set<std::uint64_t>& damaged() { return damaged_; }

 private:
  using SegmentIterator = std::vector<Segment>::const_iterator;

  const std::vector<Segment>& segments() const { return directory_.manifest().segments; }
  std::uint64_t salt() const { return directory_.manifest().salt; }
  SegmentIterator FirstSegmentFrom(std::uint64_t sequence) const;

  Result<std::string> ReadBytes(LogPosition at, std::size_t size);
  Result<std::string> ReadOrNothing(LogPosition at, std::size_t size);  // If a sector is bad.
  Result<std::string> ReadAroundBadBlocks(LogPosition at);
  Result<std::optional<WriteHeader>> ReadHeader(LogPosition at);

  // What shows that the log was synced beyond some position.
  struct Witness {
    std::optional<Written> summary;  // Null if only the write's header is readable.
  };

  Result<File*> OpenSegment(std::uint64_t sequence);
  Result<std::optional<Written>> ReadSummary(LogPosition write, std::string_view block);
  Result<std::optional<Witness>> FindWitness(LogPosition from, LogPosition beyond);
  Result<std::optional<Written>> Salvage(LogPosition end, LogPosition at);
  bool IsNext(const Written& write, LogPosition end, LogPosition at) const;
  bool Follows(const Written& write, LogPosition previous_end) const;

  const Directory& directory_;
  std::vector<std::pair<std::uint64_t, std::unique_ptr<File>>> open_files_;  // Oldest first.
  std::set<std::uint64_t> damaged_;
  std::uint64_t bad_reads_ = 0;  // How often a bad sector has been taken for invalid bytes.
  Status last_bad_read_;
};

}  // namespace synod::storage
