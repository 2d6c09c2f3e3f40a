#include "storage/segments/log_walker.h"

#include <algorithm>
#include <span>
#include <utility>

#include "base/check.h"

namespace synod::storage {

bool LogWalker::Follows(const Written& write, LogPosition previous_end) const {
  if (write.synced == previous_end) return true;
  return write.last_write.start.offset == 0 && write.synced > previous_end &&
         directory_.WasFreed(write.synced.segment);
}

// Whether `write` can be the one after `end`: at `at`, or at the start of the next open segment.
bool LogWalker::IsNext(const Written& write, LogPosition end, LogPosition at) const {
  const std::span<const Segment> segments = directory_.SegmentsFrom(at.segment);
  const Segment& segment = segments.front();
  const Place& place = write.last_write;
  if (place.start == at) {
    return Follows(write, end) && (!segment.closed || place.end().offset <= segment.size);
  }
  return !segment.closed && write.synced == end && segments.size() > 1 &&
         place.start == LogPosition{segments[1].sequence, 0};
}

// No whole write follows `end`. One should be at `at`, or else at the start of a later open
// segment.
Result<std::optional<Written>> LogWalker::Salvage(LogPosition end, LogPosition at) {
  const Segment& segment = directory_.SegmentsFrom(at.segment).front();
  if (segment.closed && segment.seal == at.offset) {
    damaged_.insert(at.segment);
    return Written{{}, {at, segment.size - at.offset}, segment.size - at.offset, end};
  }
  SYNOD_ASSIGN_OR_RETURN(std::optional<SegmentReader::Witness> witness,
                         reader_.FindWitness(at, at));
  if (!witness)
    return segment.closed ? reader_.Damaged(at) : Result<std::optional<Written>>(std::nullopt);
  // Rare: what looks like a torn tail was synced, as a later write shows.
  std::optional<Written>& write = witness->summary;
  if (!write || !IsNext(*write, end, at)) return reader_.Damaged(at);
  // Rare: a damaged write is taken from its summary.
  damaged_.insert(write->last_write.start.segment);
  return std::move(write);
}

Result<std::optional<Written>> LogWalker::WriteAfter(LogPosition end) {
  const std::uint64_t bad_before = reader_.bad_reads();
  std::optional<LogPosition> expected;
  // The next write is in the segment of the last one, or at the start of the next segment.
  for (const Segment& segment : directory_.SegmentsFrom(end.segment)) {
    const LogPosition at = std::max(end, LogPosition{segment.sequence, 0});
    if (segment.closed && at.offset == segment.size) continue;
    if (!expected) expected = at;
    SYNOD_ASSIGN_OR_RETURN(std::optional<Written> written, reader_.ReadWrite(at));
    if (written && Follows(*written, end)) return written;
    if (written && at == *expected) return reader_.Damaged(end);
    if (written || segment.closed) break;
  }
  if (!expected) return std::nullopt;
  SYNOD_ASSIGN_OR_RETURN(std::optional<Written> salvaged, Salvage(end, *expected));
  if (salvaged || reader_.bad_reads() == bad_before) return salvaged;
  // The search has read what was unreadable just before, so the write may be whole after all.
  return Status(StatusCode::kIoError, reader_.last_bad_read().message());
}

Status LogWalker::CheckWrite(const Place& write) {
  const std::span<const Segment> segments = directory_.SegmentsFrom(write.start.segment);
  if (segments.empty()) return reader_.Damaged(write.start);
  const Segment& segment = segments.front();
  if (segment.sequence != write.start.segment ||
      (segment.closed && segment.size < write.end().offset)) {
    return reader_.Damaged(write.start);
  }
  SYNOD_ASSIGN_OR_RETURN(const auto written, reader_.ReadWrite(write.start));
  if (written) return written->bytes == write.size ? Status::Ok() : reader_.Damaged(write.start);
  if (!segment.closed) {
    SYNOD_ASSIGN_OR_RETURN(const auto witness, reader_.FindWitness(write.end(), write.start));
    if (!witness) return reader_.Damaged(write.start);  // Later writes may have gone with it.
  }
  damaged_.insert(write.start.segment);
  return Status::Ok();
}

}  // namespace synod::storage
