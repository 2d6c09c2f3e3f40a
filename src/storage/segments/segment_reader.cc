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
  SYNOD_ASSIGN_OR_RETURN(std::string bytes, ReadBytes(place.start, place.size));
  std::optional<Record> record = DecodeRecord(salt(), place.start, Bytes(std::move(bytes)));
  if (record) return *std::move(record);
  return Damaged(place.start);
}

Result<std::optional<WriteHeader>> SegmentReader::ReadHeader(LogPosition at) {
  SYNOD_ASSIGN_OR_RETURN(const std::string bytes, ReadOrNothing(at, sizeof(WriteHeader)));
  return DecodeWriteHeader(salt(), at, bytes);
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

Result<std::optional<SegmentReader::Witness>> SegmentReader::FindWitness(LogPosition from,
                                                                         LogPosition beyond) {
  const std::uint64_t bad_before = bad_reads_;
  for (const Segment& segment : directory_.SegmentsFrom(from.segment)) {
    LogPosition at = std::max(from, LogPosition{segment.sequence, 0});
    const auto inside = [&] { return !segment.closed || at.offset < segment.size; };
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

}  // namespace synod::storage
