#include "storage/segment_reader.h"

#include <algorithm>

#include "base/check.h"
#include "base/text.h"

namespace synod::storage {
namespace {

constexpr std::size_t kMaxOpenFiles = 4;
constexpr std::size_t kSearchBytes = 16 * kBlockBytes;
constexpr std::size_t kTrustedBytes = std::size_t{1} << 20;

// A read allocates all that it asks for, and `size` comes from the disk.
Result<std::string> ReadWithin(File& file, std::uint64_t offset, std::size_t size) {
  if (size <= kTrustedBytes) return file.ReadAt(offset, size);
  SYNOD_ASSIGN_OR_RETURN(const std::uint64_t end, file.Size());
  return file.ReadAt(offset, std::min(size, end - std::min(offset, end)));
}

}  // namespace

Status SegmentReader::Damaged(LogPosition at) const {
  return Error(StatusCode::kCorruption, "synced data in ", directory_.SegmentPath(at.segment),
               " is damaged or missing at offset ", at.offset);
}

SegmentReader::SegmentIterator SegmentReader::FirstSegmentFrom(std::uint64_t sequence) const {
  return std::ranges::lower_bound(segments(), sequence, {}, &Segment::sequence);
}

Result<std::string> SegmentReader::ReadBytes(LogPosition at, std::size_t size) {
  for (const auto& [sequence, file] : open_files_) {
    if (sequence == at.segment) return ReadWithin(*file, at.offset, size);
  }
  if (open_files_.size() == kMaxOpenFiles) open_files_.erase(open_files_.begin());
  auto file = directory_.files().Open(directory_.SegmentPath(at.segment), OpenMode::kRead);
  if (!file.ok())
    return file.status().code() == StatusCode::kNotFound ? Damaged(at) : file.status();
  open_files_.emplace_back(at.segment, std::move(file).value());
  return ReadWithin(*open_files_.back().second, at.offset, size);
}

Result<Record> SegmentReader::ReadRecord(const Place& place) {
  SYNOD_ASSIGN_OR_RETURN(std::string bytes, ReadBytes(place.start, place.size));
  std::optional<Record> record = DecodeRecord(salt(), place.start, Bytes(std::move(bytes)));
  if (!record) return Damaged(place.start);
  return std::move(*record);
}

Result<std::optional<WriteHeader>> SegmentReader::ReadHeader(LogPosition at) {
  SYNOD_ASSIGN_OR_RETURN(const std::string bytes, ReadBytes(at, sizeof(WriteHeader)));
  return DecodeWriteHeader(salt(), at, bytes);
}

bool SegmentReader::Follows(const WriteHeader& header, LogPosition at,
                            LogPosition previous_end) const {
  if (header.synced == previous_end) return true;
  return at.offset == 0 && header.synced > previous_end &&
         directory_.WasFreed(header.synced.segment);
}

Result<std::optional<Written>> SegmentReader::ReadWrite(LogPosition at,
                                                        std::optional<LogPosition> previous_end) {
  SYNOD_ASSIGN_OR_RETURN(const std::optional<WriteHeader> header, ReadHeader(at));
  if (!header) return std::nullopt;
  if (previous_end && !Follows(*header, at, *previous_end)) return Damaged(*previous_end);
  SYNOD_ASSIGN_OR_RETURN(std::string bytes, ReadBytes(at, WriteSize(header->length)));
  const auto records = DecodeWrite(salt(), at, Bytes(std::move(bytes)));
  if (!records) {
    // Rare: a write has its header but not all the rest: it is torn or damaged.
    return std::nullopt;
  }
  Written written;
  DescribeWrite(at, *records, written);
  return written;
}

Result<std::optional<Written>> SegmentReader::WriteAfter(LogPosition end) {
  auto segment = FirstSegmentFrom(end.segment);
  // The next write is in the segment of the last one, or at the start of the next segment.
  for (; segment != segments().end(); ++segment) {
    const LogPosition at = std::max(end, LogPosition{segment->sequence, 0});
    if (segment->closed && at.offset == segment->size) continue;
    SYNOD_ASSIGN_OR_RETURN(std::optional<Written> written, ReadWrite(at, end));
    if (written) return written;
    if (segment->closed) return Damaged(at);
  }
  return std::nullopt;
}

Status SegmentReader::CheckWrite(const Place& write) {
  const auto segment = FirstSegmentFrom(write.start.segment);
  if (segment == segments().end() || segment->sequence != write.start.segment ||
      (segment->closed && segment->size < write.end().offset)) {
    return Damaged(write.start);
  }
  SYNOD_ASSIGN_OR_RETURN(const auto written, ReadWrite(write.start, std::nullopt));
  return written && written->bytes == write.size ? Status::Ok() : Damaged(write.start);
}

Status SegmentReader::WriteAgain(const Place& write) {
  if (FirstSegmentFrom(write.start.segment)->closed) return Status::Ok();
  SYNOD_ASSIGN_OR_RETURN(std::string read, ReadBytes(write.start, write.size));
  const Bytes bytes(std::move(read));
  if (!DecodeWrite(salt(), write.start, bytes)) return Damaged(write.start);
  const std::string path = directory_.SegmentPath(write.start.segment);
  SYNOD_ASSIGN_OR_RETURN(const auto file, directory_.files().Open(path, OpenMode::kWrite));
  SYNOD_RETURN_IF_ERROR(file->WriteAt(write.start.offset, bytes.view()));
  return file->Sync();
}

Status SegmentReader::CheckNothingSyncedAfter(LogPosition end) {
  for (auto segment = FirstSegmentFrom(end.segment); segment != segments().end(); ++segment) {
    if (segment->closed) continue;
    for (LogPosition at = std::max(end, LogPosition{segment->sequence, 0});;) {
      SYNOD_ASSIGN_OR_RETURN(const std::string bytes, ReadBytes(at, kSearchBytes));
      for (std::size_t skip = 0; skip < bytes.size(); skip += kBlockBytes) {
        const auto header = DecodeWriteHeader(salt(), at, std::string_view(bytes).substr(skip));
        if (header && header->synced > end) {
          // Rare: what looks like a torn tail was synced, as a later write shows.
          return Damaged(end);
        }
        at.offset += kBlockBytes;
      }
      if (bytes.size() < kSearchBytes) break;
    }
  }
  return Status::Ok();
}

Result<std::vector<LogPosition>> SegmentReader::EndsOfOpenSegments(LogPosition end) {
  std::vector<LogPosition> ends{end};
  // The first write of each segment says where the segment before it ends.
  for (auto segment = FirstSegmentFrom(end.segment);
       segment != segments().begin() && !(segment - 1)->closed; --segment) {
    const LogPosition at{segment->sequence, 0};
    SYNOD_ASSIGN_OR_RETURN(const std::optional<WriteHeader> header, ReadHeader(at));
    if (!header || header->synced.segment != (segment - 1)->sequence) return Damaged(at);
    const LogPosition last_byte{header->synced.segment, header->synced.offset - 1};
    SYNOD_ASSIGN_OR_RETURN(const std::string present, ReadBytes(last_byte, 1));
    if (present.empty()) return Damaged(last_byte);
    ends.push_back(header->synced);
  }
  return ends;
}

}  // namespace synod::storage
