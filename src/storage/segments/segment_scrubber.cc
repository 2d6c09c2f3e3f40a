#include "storage/segments/segment_scrubber.h"

#include <algorithm>

namespace synod::storage {

ScrubStep SegmentScrubber::Step(std::size_t bytes, const SegmentWriter::Ends& synced) {
  if (next_ >= end_) {
    next_ = {};
    end_ = synced.end;
    reader_.CloseFiles();  // An open file would hide that its name is gone.
  }
  ScrubStep step;
  for (const Segment& segment : directory_.manifest().segments) {
    if (segment.sequence < next_.segment) continue;
    next_ = std::max(next_, LogPosition{segment.sequence, 0});
    LogPosition end = segment.sequence == synced.end.segment ? synced.end : synced.previous;
    if (segment.closed) end = {segment.sequence, segment.size};
    // All at once, since a write may be larger than a step, and reading it reads ahead.
    if (next_.offset == 0 && !reader_.DropCache({next_, end.offset}).ok()) continue;
    while (next_ < std::min(end, end_) && !damaged_.contains(segment.sequence)) {
      if (step.bytes >= bytes) return step;
      const Result<std::optional<Written>> write = reader_.ReadWrite(next_);
      if (!write.ok()) break;  // The file is out of reach, which says nothing of its bytes.
      if (!write.value()) {
        // Rare: the scrub finds a damaged write.
        damaged_.insert(segment.sequence);
        break;
      }
      step.bytes += write.value()->bytes;
      next_ = write.value()->last_write.end();
    }
  }
  next_ = end_;
  step.ended = true;
  return step;
}

}  // namespace synod::storage
