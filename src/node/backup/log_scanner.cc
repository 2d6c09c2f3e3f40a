#include "node/backup/log_scanner.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "storage/file_names.h"
#include "storage/segments/summary.h"

namespace synod::offline {
namespace {

using storage::LogPosition;
using storage::Segment;
using storage::WriteHeader;

constexpr std::size_t kRecordHeaderBytes = 32;

// Spares most offsets of a damaged write the hashing: a record's header ends with its kind and a
// zero.
bool MayStartRecord(std::string_view bytes) {
  if (bytes.size() < kRecordHeaderBytes || bytes[kRecordHeaderBytes - 1] != 0) return false;
  const auto kind = static_cast<RecordKind>(bytes[kRecordHeaderBytes - 2]);
  return kind >= RecordKind::kEntry && kind <= RecordKind::kTrim;
}

// Where no valid write lies is a hole. That is damage in a closed segment, or once a later header
// or summary says that it was synced.
class LogScanner {
 public:
  LogScanner(const StoredLog& log, const RecordVisitor& visit, const ScanProgress& progress,
             std::vector<Finding>& findings)
      : log_(log),
        manifest_(log.manifest()),
        visit_(visit),
        progress_(progress),
        findings_(findings) {}

  Status Run() {
    for (const Segment& segment : manifest_.segments) total_bytes_ += segment.size;
    for (const Segment& segment : manifest_.segments) {
      const auto file = log_.OpenSegment(segment.sequence);
      // Lacking permission, say, is no damage.
      if (file.status().code() != StatusCode::kCorruption) SYNOD_RETURN_IF_ERROR(file.status());
      const Status read = file.ok() ? ScanSegment(*file.value(), segment) : file.status();
      if (!read.ok()) Damage({segment.sequence, 0}, read.message());
      done_bytes_ += segment.size;
    }
    for (const Hole& hole : holes_) {
      if (!hole.has_header) continue;  // Space that was never written.
      findings_.push_back({Finding::Kind::kTornTail,
                           "the last write is incomplete, and nothing says that it was synced; "
                           "a start drops it",
                           storage::SegmentName(hole.start.segment), hole.start.offset});
    }
    return Status::Ok();
  }

 private:
  struct Hole {
    LogPosition start;
    std::uint64_t size = 0;
    bool has_header = false;
  };

  struct Step {
    std::uint64_t bytes = kBlockBytes;
    bool has_header = false;
    bool valid = false;
  };

  Status ScanSegment(File& file, const Segment& segment) {
    SYNOD_ASSIGN_OR_RETURN(const std::uint64_t size, file.Size());
    const std::uint64_t limit = segment.closed ? std::min(size, segment.size) : size;
    for (LogPosition at{segment.sequence, 0}; at.offset < limit;) {
      const Result<Step> step = ScanWrite(file, at, limit);
      if (!step.ok()) {
        Damage(at, step.status().message());
      } else if (!step.value().valid) {
        AddHole(at, step.value());
      }
      at.offset += step.ok() ? step.value().bytes : kBlockBytes;
      ShowProgress(std::min(at.offset, segment.size));
    }
    if (segment.closed) ReportHolesBefore({segment.sequence, limit});
    if (size < segment.size) {
      Damage({segment.sequence, size},
             Text("the file ends here, and should have ", segment.size, " bytes"));
    }
    return Status::Ok();
  }

  void AddHole(LogPosition at, const Step& step) {
    const bool continues = !step.has_header && !holes_.empty() &&
                           storage::Place{holes_.back().start, holes_.back().size}.end() == at;
    if (!continues) holes_.push_back({at, 0, step.has_header});
    holes_.back().size += step.bytes;
  }

  Result<Step> ScanWrite(File& file, LogPosition at, std::uint64_t limit) {
    SYNOD_ASSIGN_OR_RETURN(const std::string head,
                           file.ReadAt(at.offset, sizeof(WriteHeader) + kRecordHeaderBytes));
    const auto header = storage::DecodeWriteHeader(manifest_.salt, at, head);
    if (header) ReportHolesBefore(header->synced);
    if (!header || header->synced != end_) {
      SYNOD_RETURN_IF_ERROR(TakeSummary(file, at, head, limit));
    }
    if (!header) return Step{};
    if (!damage_reported_ && !Follows(*header, at)) {
      Damage(at, "this write does not follow the one before it, so synced data is missing");
    }
    const std::uint64_t room = limit - at.offset;
    if (header->length > room) return Step{room, true, false};
    const std::uint64_t size = std::min(storage::WriteSize(header->length), room);
    SYNOD_ASSIGN_OR_RETURN(std::string bytes, file.ReadAt(at.offset, size));
    const auto records = storage::DecodeWrite(manifest_.salt, at, Bytes(std::move(bytes)));
    if (!records) return Step{size, true, false};
    LogPosition next{at.segment, at.offset + sizeof(WriteHeader)};
    for (const Record& record : *records) next.offset += Visit(record, next);
    end_ = {at.segment, at.offset + size};
    damage_reported_ = false;
    return Step{size, true, true};
  }

  // Returns the record's size.
  std::uint64_t Visit(const Record& record, LogPosition at) {
    const storage::Place place{at, storage::EncodedSize({&record, 1})};
    if (!storage::IsSummary(record)) visit_(record, place, /*from_summary=*/false);
    return place.size;
  }

  // Uses the summary of the write at `at`, which starts with `head`, if the write that it repeats
  // could not be read.
  Status TakeSummary(File& file, LogPosition at, std::string_view head, std::uint64_t limit) {
    head.remove_prefix(std::min(head.size(), sizeof(WriteHeader)));
    at.offset += sizeof(WriteHeader);
    const auto size = storage::ClaimedSize(storage::kSummaryGroup, head);
    if (!size || at.offset + *size > limit) return Status::Ok();
    SYNOD_ASSIGN_OR_RETURN(std::string bytes, file.ReadAt(at.offset, *size));
    const auto record = storage::DecodeRecord(manifest_.salt, at, Bytes(std::move(bytes)));
    const auto write = record ? storage::ParseSummary(*record) : std::nullopt;
    if (!write || write->last_write.end() <= end_ || WasFreed(write->last_write.start.segment)) {
      return Status::Ok();
    }
    ReportHolesBefore(write->last_write.end());
    for (const storage::IndexItem& item : write->items) {
      visit_({item.kind, item.group, item.key, item.meta}, item.place, /*from_summary=*/true);
    }
    return Status::Ok();
  }

  bool WasFreed(std::uint64_t sequence) const {
    return sequence < manifest_.next_sequence &&
           !std::ranges::binary_search(manifest_.segments, sequence, {}, &Segment::sequence);
  }

  bool Follows(const WriteHeader& header, LogPosition at) const {
    return header.synced == end_ ||
           (at.offset == 0 && header.synced > end_ && WasFreed(header.synced.segment));
  }

  // The segment of `synced` was synced up to there, so its earlier holes are damage.
  void ReportHolesBefore(LogPosition synced) {
    std::erase_if(holes_, [&](const Hole& hole) {
      if (hole.start.segment != synced.segment || hole.start >= synced) return false;
      Damage(hole.start, hole.has_header ? "a record of a synced write fails its checksum"
                                         : "a synced write is missing, or its header is damaged");
      const Status read =
          Salvage(hole.start, std::min(hole.size, synced.offset - hole.start.offset));
      if (!read.ok()) Damage(hole.start, read.message());
      return true;
    });
  }

  // A checksum is tied to its place, so whatever passes one was written there as a record.
  Status Salvage(LogPosition from, std::uint64_t size) {
    SYNOD_ASSIGN_OR_RETURN(const auto file, log_.OpenSegment(from.segment));
    SYNOD_ASSIGN_OR_RETURN(std::string read, file->ReadAt(from.offset, size));
    const Bytes bytes(std::move(read));
    for (std::uint64_t skip = 0; skip < bytes.size();) {
      const std::string_view rest = bytes.view().substr(skip);
      const LogPosition at{from.segment, from.offset + skip};
      const auto record = MayStartRecord(rest)
                              ? storage::DecodeRecord(manifest_.salt, at, bytes.Slice(rest))
                              : std::nullopt;
      skip += record ? Visit(*record, at) : 1;
    }
    return Status::Ok();
  }

  void Damage(LogPosition at, std::string message) {
    findings_.push_back(
        {Finding::Kind::kDamage, std::move(message), storage::SegmentName(at.segment), at.offset});
    damage_reported_ = true;
  }

  void ShowProgress(std::uint64_t offset) {
    const std::uint64_t done = done_bytes_ + offset;
    if (progress_ && std::exchange(shown_mib_, done >> 20) != done >> 20) {
      progress_(done, total_bytes_);
    }
  }

  const StoredLog& log_;
  const storage::Manifest& manifest_;
  const RecordVisitor& visit_;
  const ScanProgress& progress_;
  std::vector<Finding>& findings_;
  std::vector<Hole> holes_;       // Not known to be damage, so far.
  LogPosition end_;               // Of the last valid write.
  bool damage_reported_ = false;  // Since that write, which explains a gap after it.
  std::uint64_t total_bytes_ = 0;
  std::uint64_t done_bytes_ = 0;
  std::uint64_t shown_mib_ = 0;
};

}  // namespace

Result<std::vector<Finding>> ScanLog(const StoredLog& log, const RecordVisitor& visit,
                                     const ScanProgress& progress) {
  std::vector<Finding> findings = log.manifest_findings();
  SYNOD_RETURN_IF_ERROR(LogScanner(log, visit, progress, findings).Run());
  return findings;
}

}  // namespace synod::offline
