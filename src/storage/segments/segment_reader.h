// Reads and verifies the writes and records of a log's segments.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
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
  // What shows that the log was synced beyond some position.
  struct Witness {
    std::optional<Written> summary;  // Null if only the write's header is readable.
  };

  explicit SegmentReader(const Directory& directory) : directory_(directory) {}

  // Shorter than `size` if the file is short or missing.
  Result<std::string> ReadBytes(LogPosition at, std::size_t size);
  Result<Record> ReadRecord(const Place& place);

  // These three yield nothing if a sector is bad, and the last two if what is there is not whole.
  Result<std::string> ReadOrNothing(LogPosition at, std::size_t size);
  Result<std::optional<WriteHeader>> ReadHeader(LogPosition at);
  Result<std::optional<Written>> ReadWrite(LogPosition at);

  // How often they have met a bad sector, and the latest error.
  std::uint64_t bad_reads() const { return bad_reads_; }
  const Status& last_bad_read() const { return last_bad_read_; }

  // The first write from `from` on that says that the log was synced past `beyond`. Its header and
  // its summary both say so, and either will do. Fails if a bad sector may hide the only one.
  Result<std::optional<Witness>> FindWitness(LogPosition from, LogPosition beyond);

  // The write that holds the position `inside`, as the next write summarizes it, if that is
  // readable.
  Result<std::optional<Written>> SummaryOf(LogPosition inside);

  Status Damaged(LogPosition at) const;
  void CloseFiles() { open_files_.clear(); }
  Status DropCache(const Place& place);  // Fails if the file is there and cannot be opened.

 private:
  std::uint64_t salt() const { return directory_.manifest().salt; }
  Result<File*> OpenSegment(std::uint64_t sequence);
  Result<std::string> ReadAroundBadBlocks(LogPosition at);
  Result<std::optional<Written>> ReadSummary(LogPosition write, std::string_view block);

  const Directory& directory_;
  std::vector<std::pair<std::uint64_t, std::unique_ptr<File>>> open_files_;  // Oldest first.
  std::uint64_t bad_reads_ = 0;
  Status last_bad_read_;
};

}  // namespace synod::storage
