#include "storage/segments/segment_reader.h"

#include <algorithm>

#include "base/check.h"
#include "base/synced_read.h"
#include "base/text.h"
#include "storage/segments/summary.h"

namespace synod::storage {
namespace {

constexpr std::size_t kMaxOpenFiles = 4;
constexpr std::size_t kSearchBytes = 16 * kBlockBytes;
constexpr std::size_t kTrustedBytes = std::size_t{1} << 20;

// Each failed read may take the disk seconds.
constexpr std::size_t kMaxBadBlocks = 64;

bool IsBadSector(const Result<std::string>& read) {
  return read.status().code() == StatusCode::kCorruption;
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
  if (file == nullptr) return std::string();
  // A read allocates all that it asks for, and `size` comes from the disk.
  if (size > kTrustedBytes) {
    SYNOD_ASSIGN_OR_RETURN(const std::uint64_t end, file->Size());
    size = std::min(size, end - std::min(at.offset, end));
  }
  return ReadSynced(directory_.files(), directory_.path(), *file,
                    directory_.SegmentPath(at.segment), at.offset, size);
}

Result<std::string> SegmentReader::ReadOrNothing(LogPosition at, std::size_t size) {
  Result<std::string> bytes = ReadBytes(at, size);
  if (!IsBadSector(bytes)) return bytes;
  ++bad_reads_;
  last_bad_read_ = bytes.status();
  return std::string();
}

Status SegmentReader::DropCache(const Place& place) {
  SYNOD_ASSIGN_OR_RETURN(File* const file, OpenSegment(place.start.segment));
  if (file != nullptr) file->DropCache(place.start.offset, place.size);
  return Status::Ok();
}

Result<Record> SegmentReader::ReadRecord(const Place& place) {
  Result<std::string> bytes = ReadBytes(place.start, place.size);
  if (IsBadSector(bytes)) damaged_.insert(place.start.segment);
  SYNOD_RETURN_IF_ERROR(bytes.status());
  std::optional<Record> record = DecodeRecord(salt(), place.start, Bytes(std::move(bytes).value()));
  if (record) return *std::move(record);
  damaged_.insert(place.start.segment);
  return Damaged(place.start);
}

Result<std::optional<WriteHeader>> SegmentReader::ReadHeader(LogPosition at) {
  SYNOD_ASSIGN_OR_RETURN(const std::string bytes, ReadOrNothing(at, sizeof(WriteHeader)));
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
  SYNOD_ASSIGN_OR_RETURN(std::string bytes, ReadOrNothing(at, WriteSize(header->length)));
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
  SYNOD_ASSIGN_OR_RETURN(std::string bytes, ReadOrNothing(at, *size));
  const std::optional<Record> record = DecodeRecord(salt(), at, Bytes(std::move(bytes)));
  return record ? ParseSummary(*record) : std::nullopt;
}

// The next blocks of a search, with zeros for those that are bad.
Result<std::string> SegmentReader::ReadAroundBadBlocks(LogPosition at) {
  Result<std::string> all = ReadBytes(at, kSearchBytes);
  if (!IsBadSector(all)) return all;
  std::string bytes;
  for (; bytes.size() < kSearchBytes; at.offset += kBlockBytes) {
    const std::uint64_t bad_before = bad_reads_;
    SYNOD_ASSIGN_OR_RETURN(std::string block, ReadOrNothing(at, kBlockBytes));
    if (bad_reads_ != bad_before) block.resize(kBlockBytes);
    bytes += block;
    if (block.size() < kBlockBytes) break;
  }
  return bytes;
}

// The first write from `from` on that says that the log was synced past `beyond`. Its header and
// its summary both say so, and either will do.
Result<std::optional<SegmentReader::Witness>> SegmentReader::FindWitness(LogPosition from,
                                                                         LogPosition beyond) {
  const std::uint64_t bad_before = bad_reads_;
  for (auto segment = FirstSegmentFrom(from.segment); segment != segments().end(); ++segment) {
    LogPosition at = std::max(from, LogPosition{segment->sequence, 0});
    const auto inside = [&] { return !segment->closed || at.offset < segment->size; };
    for (bool more = true; more && inside();) {
      if (bad_reads_ - bad_before >= kMaxBadBlocks) return last_bad_read_;
      SYNOD_ASSIGN_OR_RETURN(const std::string bytes, ReadAroundBadBlocks(at));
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
  if (bad_reads_ != bad_before) return last_bad_read_;  // The witness may be what is unreadable.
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
  const std::uint64_t bad_before = bad_reads_;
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
  SYNOD_ASSIGN_OR_RETURN(std::optional<Written> salvaged, Salvage(end, *expected));
  if (salvaged || bad_reads_ == bad_before) return salvaged;
  // The search has read what was unreadable just before, so the write may be whole after all.
  return Status(StatusCode::kIoError, last_bad_read_.message());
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
  SYNOD_ASSIGN_OR_RETURN(std::string read, ReadOrNothing(write.start, write.size));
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
    const Result<std::string> present = ReadBytes(last_byte, 1);
    if (present.ok() && present.value().empty()) return Damaged(last_byte);
    // A bad sector still shows that the file reaches that far.
    if (present.status().code() != StatusCode::kCorruption) SYNOD_RETURN_IF_ERROR(present.status());
    ends.push_back(header->synced);
  }
  return ends;
}

}  // namespace synod::storage
