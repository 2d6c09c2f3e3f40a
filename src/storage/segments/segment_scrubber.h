#pragma once

#include <cstddef>

#include "storage/log.h"
#include "storage/segments/damaged_segments.h"
#include "storage/segments/directory.h"
#include "storage/segments/segment_reader.h"
#include "storage/segments/segment_writer.h"

namespace synod::storage {

// Reads every write of the log in turn, and marks the segments that have a damaged one. Not
// thread-safe.
class SegmentScrubber {
 public:
  SegmentScrubber(const Directory& directory, SegmentReader& reader, DamagedSegments& damaged)
      : directory_(directory), reader_(reader), damaged_(damaged) {}

  // A pass ends where the log was `synced` when that pass began.
  ScrubStep Step(std::size_t bytes, const SegmentWriter::Ends& synced);

 private:
  const Directory& directory_;
  SegmentReader& reader_;
  DamagedSegments& damaged_;
  LogPosition next_;
  LogPosition end_;  // Not above `next_` between passes.
};

}  // namespace synod::storage
