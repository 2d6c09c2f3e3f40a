// Writes and syncs records at the end of the log.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/check.h"
#include "storage/log.h"
#include "storage/segments/directory.h"
#include "storage/segments/format.h"
#include "storage/segments/summary.h"
#include "storage/segments/write_buffer.h"
#include "storage/write_watch.h"

namespace synod::storage {

// Not thread-safe, except for busy_since. After a failure it must be started on a new segment.
//
// A write never spans segments. The one that fills a segment makes its file grow, and so do later
// ones until the next segment is there: no write waits for a segment, and none is too large.
class SegmentWriter {
 public:
  // How far the log is synced.
  struct Ends {
    std::vector<LogPosition> positions() const { return {previous, end}; }

    LogPosition end;
    LogPosition previous;  // The end of the segment before the one being written.
    Place last_write;      // No size if there has been none since the log was opened.
  };

  SegmentWriter(const LogOptions& options, const LogEnvironment& environment, std::uint64_t salt)
      : options_(options),
        environment_(environment),
        salt_(salt),
        watch_(options.slow_sync_warning) {}

  // Starts on `segment`, in a log that is synced through `end`.
  void Start(NewSegment segment, LogPosition end);
  void Stop();

  // Whether to get the next segment ready, and then to hand it over.
  bool wants_next_segment() const { return !next_.file && offset_ >= current_.size / 2; }
  void SetNextSegment(NewSegment segment) {
    SYNOD_CHECK(!next_.file && segment.sequence > current_.sequence);
    next_ = std::move(segment);
  }

  // The next write summarizes `write`, with which a start has found the log to end.
  void Follow(const Written& write) { summary_ = Summarize(write); }

  // The segment counts as full from now on.
  void Retire(std::uint64_t sequence) {
    if (current_.sequence == sequence) current_.size = std::min(current_.size, offset_);
  }

  // One write and one sync. Without records, it is a seal.
  Result<Written> Write(std::span<const Record> records);

  // Syncs even if LogOptions::unsafe_disable_sync is set.
  Status ForceSync();

  const Ends& ends() const { return ends_; }
  Time busy_since() const { return watch_.busy_since(); }

 private:
  std::size_t ZerosAfter(std::size_t size) const;
  Status WriteAndSync(std::string_view bytes);
  void WarnIfSlow(Time start, std::size_t bytes);

  const LogOptions& options_;
  const LogEnvironment& environment_;
  const std::uint64_t salt_;

  NewSegment current_;
  NewSegment next_;
  std::uint64_t offset_ = 0;   // Of the next write in `current_`.
  std::uint64_t written_ = 0;  // Its blocks up to here have been written, if only with zeros.
  Ends ends_;
  std::optional<Record> summary_;  // Of the write that ends at ends_.end.

  WriteBuffer buffer_;
  WriteWatch watch_;
};

}  // namespace synod::storage
