// Follows the chain of a log's writes, and tells a damaged write from a torn tail.
#pragma once

#include <optional>

#include "storage/segments/damaged_segments.h"
#include "storage/segments/directory.h"
#include "storage/segments/segment_reader.h"

namespace synod::storage {

// Not thread-safe. Damage that it can get past is added to `damaged`, and any other is Corruption.
class LogWalker {
 public:
  LogWalker(const Directory& directory, SegmentReader& reader, DamagedSegments& damaged)
      : directory_(directory), reader_(reader), damaged_(damaged) {}

  // The write that follows the one that ends at `end`, or nothing if the log ends there. A damaged
  // write is taken from its summary.
  Result<std::optional<Written>> WriteAfter(LogPosition end);

  // Checks that `write` is within the log, and is whole or known not to be the log's torn end.
  Status CheckWrite(const Place& write);

 private:
  Result<std::optional<Written>> Salvage(LogPosition end, LogPosition at);
  bool IsNext(const Written& write, LogPosition end, LogPosition at) const;
  bool Follows(const Written& write, LogPosition previous_end) const;

  const Directory& directory_;
  SegmentReader& reader_;
  DamagedSegments& damaged_;
};

}  // namespace synod::storage
