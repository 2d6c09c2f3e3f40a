#include "storage/segments/segment_reader.h"

#include <algorithm>

#include "base/check.h"
#include "base/text.h"
#include "storage/segments/summary.h"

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

// Null if the file is missing.
Result<File*> SegmentReader::OpenSegment(std::uint64_t sequence) {
  for (const auto& [open, file] : open_files_) {
    if (open == sequence) return file.get();
  }
  if (open_files_.size() == kMaxOpenFiles) open_files_.erase(open_files_.begin());
  auto file = directory_.files().Open(directory_.SegmentPath(sequence), OpenMode::kRead);
  if (file.status().code() == StatusCode::kNotFound) return nullptr;
  SYNOD_RETURN_IF_ERROR(file.status());
  return open_files_.emplace_back(sequence, std::move(file).value()).second.get();
}

Result<std::string> SegmentReader::ReadBytes(LogPosition at, std::size_t size) {
  SYNOD_ASSIGN_OR_RETURN(File* const file, OpenSegment(at.segment));
  return file != nullptr ? ReadWithin(*file, at.offset, size) : std::string();
}

Status SegmentReader::DropCache(const Place& place) {
  SYNOD_ASSIGN_OR_RETURN(File* const file, OpenSegment(place.start.segment));
  if (file != nullptr) file->DropCache(place.start.offset, place.size);
  return Status::Ok();
}

// A sector that cannot be read is damage too.
Result<Record> SegmentReader::ReadRecord(const Place& place) {
  SYNOD_RETURN_IF_ERROR(OpenSegment(place.start.segment).status());
  Result<std::string> bytes = ReadBytes(place.start, place.size);
  std::optional<Record> record;
  if (bytes.ok()) record = DecodeRecord(salt(), place.start, Bytes(std::move(bytes.value())));
  if (record) return std::move(*record);
  damaged_.insert(place.start.segment);
  if (bytes.ok()) return Damaged(place.start);
  return Error(StatusCode::kCorruption, Damaged(place.start).message(), ": ", bytes.status());
}

Result<std::optional<WriteHeader>> SegmentReader::ReadHeader(LogPosition at) {
  SYNOD_ASSIGN_OR_RETURN(const std::string bytes, ReadBytes(at, sizeof(WriteHeader)));
  return DecodeWriteHeader(salt(), at, bytes);
}

bool SegmentReader::Follows(const Written& write, LogPosition previous_end) const {
  if (write.synced == previous_end) return true;
  return write.last_write.start.offset == 0 && write.synced > previous_end &&
         directory_.WasFreed(write.synced.segment);
}

Result<std::optional<Written>> SegmentReader::ReadWrite(LogPosition at) {
  SYNOD_ASSIGN_OR_RETURN(const std::optional<WriteHeader> header, ReadHeader(at));
  if (!header) return std::nullopt;
  SYNOD_ASSIGN_OR_RETURN(std::string bytes, ReadBytes(at, WriteSize(header->length)));
  const auto records = DecodeWrite(salt(), at, Bytes(std::move(bytes)));
  if (!records) {
    // Rare: a write has its header but not all the rest: it is torn or damaged.
    return std::nullopt;
  }
  const std::span all(*records);
  const std::size_t summaries = !all.empty() && IsSummary(all.front()) ? 1 : 0;
  return DescribeWrite(at, header->synced, EncodedSize(all.first(summaries)),
                       all.subspan(summaries));
}

// `block` is what has been read from the start of `write`.
Result<std::optional<Written>> SegmentReader::ReadSummary(LogPosition write,
                                                          std::string_view block) {
  const std::optional<std::uint64_t> size = SummarySize(write, block);
  if (!size) return std::nullopt;
  const LogPosition at{write.segment, write.offset + sizeof(WriteHeader)};
  SYNOD_ASSIGN_OR_RETURN(std::string bytes, ReadBytes(at, *size));
  const std::optional<Record> record = DecodeRecord(salt(), at, Bytes(std::move(bytes)));
  return record ? ParseSummary(*record) : std::nullopt;
}

// The first write from `from` on that says that the log was synced past `beyond`. Its header and
// its summary both say so, and either will do.
Result<std::optional<SegmentReader::Witness>> SegmentReader::FindWitness(LogPosition from,
                                                                         LogPosition beyond) {
  for (auto segment = FirstSegmentFrom(from.segment); segment != segments().end(); ++segment) {
    LogPosition at = std::max(from, LogPosition{segment->sequence, 0});
    const auto inside = [&] { return !segment->closed || at.offset < segment->size; };
    for (bool more = true; more && inside();) {
      SYNOD_ASSIGN_OR_RETURN(const std::string bytes, ReadBytes(at, kSearchBytes));
      for (std::size_t skip = 0; skip < bytes.size() && inside(); skip += kBlockBytes) {
        const std::string_view block = std::string_view(bytes).substr(skip);
        SYNOD_ASSIGN_OR_RETURN(std::optional<Written> summary, ReadSummary(at, block));
        if (summary && summary->last_write.end() > beyond) return Witness{std::move(summary)};
        const auto header = DecodeWriteHeader(salt(), at, block);
        if (header && header->synced > beyond) return Witness{};
        at.offset += kBlockBytes;
      }
      more = bytes.size() == kSearchBytes;
    }
  }
  return std::nullopt;
}

Result<std::optional<Written>> SegmentReader::SummaryOf(LogPosition inside) {
  const LogPosition next_block{inside.segment, RoundUpToBlocks(inside.offset + 1)};
  SYNOD_ASSIGN_OR_RETURN(std::optional<Witness> witness, FindWitness(next_block, inside));
  if (!witness || !witness->summary || witness->summary->last_write.start > inside) {
    return std::nullopt;
  }
  return std::move(witness->summary);
}

// Whether `write` can be the one after `end`: at `at`, or at the start of the next open segment.
bool SegmentReader::IsNext(const Written& write, LogPosition end, LogPosition at) const {
  const auto segment = FirstSegmentFrom(at.segment);
  const Place& place = write.last_write;
  if (place.start == at) {
    return Follows(write, end) && (!segment->closed || place.end().offset <= segment->size);
  }
  return !segment->closed && write.synced == end && segment + 1 != segments().end() &&
         place.start == LogPosition{(segment + 1)->sequence, 0};
}

// No whole write follows `end`. One should be at `at`, or else at the start of a later open
// segment.
Result<std::optional<Written>> SegmentReader::Salvage(LogPosition end, LogPosition at) {
  const Segment& segment = *FirstSegmentFrom(at.segment);
  if (segment.closed && segment.seal == at.offset) {
    damaged_.insert(at.segment);
    return Written{{}, {at, segment.size - at.offset}, segment.size - at.offset, end};
  }
  SYNOD_ASSIGN_OR_RETURN(std::optional<Witness> witness, FindWitness(at, at));
  if (!witness) return segment.closed ? Damaged(at) : Result<std::optional<Written>>(std::nullopt);
  // Rare: what looks like a torn tail was synced, as a later write shows.
  std::optional<Written>& write = witness->summary;
  if (!write || !IsNext(*write, end, at)) return Damaged(at);
  // Rare: a damaged write is taken from its summary.
  damaged_.insert(write->last_write.start.segment);
  return std::move(write);
}

Result<std::optional<Written>> SegmentReader::WriteAfter(LogPosition end) {
  std::optional<LogPosition> expected;
  // The next write is in the segment of the last one, or at the start of the next segment.
  for (auto segment = FirstSegmentFrom(end.segment); segment != segments().end(); ++segment) {
    const LogPosition at = std::max(end, LogPosition{segment->sequence, 0});
    if (segment->closed && at.offset == segment->size) continue;
    if (!expected) expected = at;
    SYNOD_ASSIGN_OR_RETURN(std::optional<Written> written, ReadWrite(at));
    if (written && Follows(*written, end)) return written;
    if (written && at == *expected) return Damaged(end);
    if (written || segment->closed) break;
  }
  if (!expected) return std::nullopt;
  return Salvage(end, *expected);
}

Status SegmentReader::CheckWrite(const Place& write) {
  const auto segment = FirstSegmentFrom(write.start.segment);
  if (segment == segments().end() || segment->sequence != write.start.segment ||
      (segment->closed && segment->size < write.end().offset)) {
    return Damaged(write.start);
  }
  SYNOD_ASSIGN_OR_RETURN(const auto written, ReadWrite(write.start));
  if (written) return written->bytes == write.size ? Status::Ok() : Damaged(write.start);
  if (!segment->closed) {
    SYNOD_ASSIGN_OR_RETURN(const auto witness, FindWitness(write.end(), write.start));
    if (!witness) return Damaged(write.start);  // Later writes may have gone with it.
  }
  damaged_.insert(write.start.segment);
  return Status::Ok();
}

Status SegmentReader::WriteAgain(const Place& write) {
  if (FirstSegmentFrom(write.start.segment)->closed) return Status::Ok();
  SYNOD_ASSIGN_OR_RETURN(std::string read, ReadBytes(write.start, write.size));
  const Bytes bytes(std::move(read));
  if (!DecodeWrite(salt(), write.start, bytes)) return CheckWrite(write);
  const std::string path = directory_.SegmentPath(write.start.segment);
  SYNOD_ASSIGN_OR_RETURN(const auto file, directory_.files().Open(path, OpenMode::kWrite));
  SYNOD_RETURN_IF_ERROR(file->WriteAt(write.start.offset, bytes.view()));
  return file->Sync();
}

Result<std::vector<LogPosition>> SegmentReader::EndsOfOpenSegments(LogPosition end) {
  std::vector<LogPosition> ends{end};
  // The first write of each segment says where the segment before it ends.
  for (auto segment = FirstSegmentFrom(end.segment);
       segment != segments().begin() && !(segment - 1)->closed; --segment) {
    const LogPosition at{segment->sequence, 0};
    SYNOD_ASSIGN_OR_RETURN(std::optional<WriteHeader> header, ReadHeader(at));
    if (!header) {
      SYNOD_ASSIGN_OR_RETURN(const std::optional<Written> first, SummaryOf(at));
      if (first) header = WriteHeader{.synced = first->synced};
    }
    if (!header || header->synced.segment != (segment - 1)->sequence) return Damaged(at);
    const LogPosition last_byte{header->synced.segment, header->synced.offset - 1};
    SYNOD_ASSIGN_OR_RETURN(const std::string present, ReadBytes(last_byte, 1));
    if (present.empty()) return Damaged(last_byte);
    ends.push_back(header->synced);
  }
  return ends;
}

}  // namespace synod::storage
