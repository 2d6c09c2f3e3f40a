#include "storage/segments/tail_recovery.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "base/check.h"

namespace synod::storage {

Status WriteAgain(const Directory& directory, SegmentReader& reader, LogWalker& walker,
                  const Place& write) {
  if (directory.SegmentsFrom(write.start.segment).front().closed) return Status::Ok();
  SYNOD_ASSIGN_OR_RETURN(std::string read, reader.ReadOrNothing(write.start, write.size));
  const Bytes bytes(std::move(read));
  if (!DecodeWrite(directory.manifest().salt, write.start, bytes)) return walker.CheckWrite(write);
  const std::string path = directory.SegmentPath(write.start.segment);
  SYNOD_ASSIGN_OR_RETURN(const auto file, directory.files().Open(path, OpenMode::kWrite));
  SYNOD_RETURN_IF_ERROR(file->WriteAt(write.start.offset, bytes.view()));
  return file->Sync();
}

Result<std::vector<LogPosition>> EndsOfOpenSegments(const Directory& directory,
                                                    SegmentReader& reader, LogPosition end) {
  const std::vector<Segment>& segments = directory.manifest().segments;
  std::vector<LogPosition> ends{end};
  // The first write of each segment says where the segment before it ends.
  for (auto segment = std::ranges::lower_bound(segments, end.segment, {}, &Segment::sequence);
       segment != segments.begin() && !(segment - 1)->closed; --segment) {
    const LogPosition at{segment->sequence, 0};
    SYNOD_ASSIGN_OR_RETURN(std::optional<WriteHeader> header, reader.ReadHeader(at));
    if (!header) {
      SYNOD_ASSIGN_OR_RETURN(const std::optional<Written> first, reader.SummaryOf(at));
      if (first) header = WriteHeader{.synced = first->synced};
    }
    if (!header || header->synced.segment != (segment - 1)->sequence) return reader.Damaged(at);
    const LogPosition last_byte{header->synced.segment, header->synced.offset - 1};
    const Result<std::string> present = reader.ReadBytes(last_byte, 1);
    if (present.ok() && present.value().empty()) return reader.Damaged(last_byte);
    // A bad sector still shows that the file reaches that far.
    if (present.status().code() != StatusCode::kCorruption) SYNOD_RETURN_IF_ERROR(present.status());
    ends.push_back(header->synced);
  }
  return ends;
}

}  // namespace synod::storage
