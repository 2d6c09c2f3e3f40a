#include "ctl/stored_log.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "base/check.h"
#include "ctl/failure.h"
#include "storage/file_names.h"

namespace synod::ctl {

using storage::LogPosition;
using storage::Segment;
using storage::WriteHeader;

SharedLock::SharedLock(const std::string& directory)
    : descriptor_(open((directory + "/LOCK").c_str(), O_RDONLY | O_CLOEXEC)) {
  if (descriptor_ < 0 && (errno == ENOENT || errno == ENOTDIR)) return;  // No node has run here.
  if (descriptor_ >= 0 && flock(descriptor_, LOCK_SH | LOCK_NB) == 0) return;
  const int error = errno;
  if (descriptor_ >= 0) close(descriptor_);
  if (error != EWOULDBLOCK) {
    Fail(Exit::kFailed, "cannot lock ", directory, ": ", std::generic_category().message(error));
  }
  Require(Error(StatusCode::kDirectoryLocked, directory,
                " is in use by a running node; stop it first, or read a backup"));
}

SharedLock::~SharedLock() {
  if (descriptor_ >= 0) close(descriptor_);
}

// Applies the recovery rules of docs/log-format.md to every block. Where no valid write lies is a
// hole. That is damage in a closed segment, or once a later header says that it was synced.
class StoredLog::Scanner {
 public:
  Scanner(const StoredLog& log, const Visitor& visit, Console& console)
      : log_(log), manifest_(log.manifest()), visit_(visit), console_(console) {}

  std::vector<Finding> Run() {
    for (const Segment& segment : manifest_.segments) total_bytes_ += segment.size;
    for (const Segment& segment : manifest_.segments) {
      if (const Status read = ScanSegment(segment); !read.ok()) {
        Damage({segment.sequence, 0}, read.message());
      }
      done_bytes_ += segment.size;
    }
    for (const Hole& hole : holes_) {
      if (!hole.has_header) continue;  // Space that was never written.
      findings_.push_back({Finding::Kind::kTornTail,
                           "the last write is incomplete, and nothing says that it was synced; "
                           "a start drops it",
                           storage::SegmentName(hole.start.segment), hole.start.offset});
    }
    CheckUnlisted();
    return std::move(findings_);
  }

 private:
  struct Hole {
    LogPosition start;
    bool has_header = false;
  };

  Status ScanSegment(const Segment& segment) {
    SYNOD_ASSIGN_OR_RETURN(const auto file, log_.OpenSegment(segment.sequence));
    SYNOD_ASSIGN_OR_RETURN(const std::uint64_t size, file->Size());
    const std::uint64_t limit = segment.closed ? std::min(size, segment.size) : size;
    bool in_hole = false;
    for (LogPosition at{segment.sequence, 0}; at.offset < limit;) {
      const Result<Step> step = ScanWrite(*file, at, limit);
      if (!step.ok()) Damage(at, step.status().message());
      const Step found = step.ok() ? step.value() : Step{};
      if (step.ok() && !found.valid && (found.has_header || !in_hole)) {
        holes_.push_back({at, found.has_header});
        if (segment.closed) Condemn({segment.sequence, limit});
      }
      in_hole = !found.valid;
      at.offset += found.bytes;
      ShowProgress(std::min(at.offset, segment.size));
    }
    if (size < segment.size) {
      Damage({segment.sequence, size},
             Text("the file ends here, and should have ", segment.size, " bytes"));
    }
    return Status::Ok();
  }

  struct Step {
    std::uint64_t bytes = kBlockBytes;
    bool has_header = false;
    bool valid = false;
  };

  Result<Step> ScanWrite(File& file, LogPosition at, std::uint64_t limit) {
    SYNOD_ASSIGN_OR_RETURN(const std::optional<WriteHeader> header, ReadHeader(file, at));
    if (!header) return Step{};
    Condemn(header->synced);
    if (!excused_ && !Follows(*header, at)) {
      Damage(at, "this write does not follow the one before it, so synced data is missing");
    }
    const std::uint64_t room = limit - at.offset;
    if (header->length > room) return Step{room, true, false};
    const std::uint64_t size = std::min(storage::WriteSize(header->length), room);
    SYNOD_ASSIGN_OR_RETURN(std::string bytes, file.ReadAt(at.offset, size));
    const auto records = storage::DecodeWrite(manifest_.salt, at, Bytes(std::move(bytes)));
    if (!records) return Step{size, true, false};
    storage::Written written;
    storage::DescribeWrite(at, *records, written);
    for (std::size_t i = 0; i < records->size(); ++i) visit_((*records)[i], written.items[i].place);
    end_ = written.last_write.end();
    excused_ = false;
    return Step{size, true, true};
  }

  Result<std::optional<WriteHeader>> ReadHeader(File& file, LogPosition at) const {
    SYNOD_ASSIGN_OR_RETURN(const std::string bytes, file.ReadAt(at.offset, sizeof(WriteHeader)));
    return storage::DecodeWriteHeader(manifest_.salt, at, bytes);
  }

  bool Follows(const WriteHeader& header, LogPosition at) const {
    const std::uint64_t before = header.synced.segment;
    const bool freed =
        before < manifest_.next_sequence &&
        !std::ranges::binary_search(manifest_.segments, before, {}, &Segment::sequence);
    return header.synced == end_ || (at.offset == 0 && header.synced > end_ && freed);
  }

  // The segment of `synced` was synced up to there.
  void Condemn(LogPosition synced) {
    std::erase_if(holes_, [&](const Hole& hole) {
      if (hole.start.segment != synced.segment || hole.start >= synced) return false;
      Damage(hole.start, hole.has_header ? "a record of a synced write fails its checksum"
                                         : "a synced write is missing, or its header is damaged");
      return true;
    });
  }

  // A segment is listed before it is written, so one that was never listed must be empty.
  void CheckUnlisted() {
    for (const std::string& name : log_.names_) {
      const std::uint64_t sequence = storage::SequenceOf(name).value_or(0);
      if (sequence < manifest_.next_sequence) continue;
      if (Require(ReadHeader(*Require(log_.OpenSegment(sequence)), {sequence, 0}))) {
        Damage({sequence, 0}, "this segment is newer than the manifest");
      }
    }
  }

  void Damage(LogPosition at, std::string message) {
    findings_.push_back(
        {Finding::Kind::kDamage, std::move(message), storage::SegmentName(at.segment), at.offset});
    excused_ = true;
  }

  void ShowProgress(std::uint64_t offset) {
    const std::uint64_t done = done_bytes_ + offset;
    if (std::exchange(shown_mib_, done >> 20) == done >> 20) return;
    console_.Progress(Text("Reading the log: ", ShowBytes(done), " of ", ShowBytes(total_bytes_)));
  }

  const StoredLog& log_;
  const storage::Manifest& manifest_;
  const Visitor& visit_;
  Console& console_;
  std::vector<Finding> findings_;
  std::vector<Hole> holes_;  // Not known to be damage, so far.
  LogPosition end_;          // Of the last valid write.
  bool excused_ = false;     // Damage has been reported since then.
  std::uint64_t total_bytes_ = 0;
  std::uint64_t done_bytes_ = 0;
  std::uint64_t shown_mib_ = 0;
};

StoredLog::StoredLog(std::string directory)
    : directory_(std::move(directory)), names_(Require(files_->List(directory_))) {
  const std::string path = Text(directory_, "/", storage::kManifestName);
  if (!Holds(storage::kManifestName)) {
    if (Holds(storage::kCustomHeadName)) {
      Require(Error(StatusCode::kUnsupported, "the log of ", directory_,
                    " is in a custom LogStorage, and only the built-in one can be read"));
    }
    const auto is_segment = [](const std::string& name) {
      return storage::SequenceOf(name).has_value();
    };
    Require(std::ranges::any_of(names_, is_segment)
                ? Error(StatusCode::kCorruption, path, " is missing, but there are segments")
                : Error(StatusCode::kNotFound, directory_, " holds no Synod log: it has no ",
                        storage::kManifestName));
  }
  constexpr std::uint64_t kMaxManifestBytes = std::uint64_t{64} << 20;  // Millions of segments.
  const auto file = Require(files_->Open(path, OpenMode::kRead));
  const std::uint64_t size = std::min(Require(file->Size()), kMaxManifestBytes);
  manifest_ = Require(storage::DecodeManifest(Require(file->ReadAt(0, size)), path));
}

bool StoredLog::Holds(std::string_view name) const {
  return std::ranges::binary_search(names_, name);
}

std::vector<Finding> StoredLog::Scan(const Visitor& visit, Console& console) {
  return Scanner(*this, visit, console).Run();
}

Record StoredLog::Read(const storage::Place& place) {
  if (std::exchange(open_sequence_, place.start.segment) != place.start.segment) {
    open_segment_ = Require(OpenSegment(open_sequence_));
  }
  std::string bytes = Require(open_segment_->ReadAt(place.start.offset, place.size));
  auto record = storage::DecodeRecord(manifest_.salt, place.start, Bytes(std::move(bytes)));
  if (!record) {
    Fail(Exit::kFailed, storage::SegmentName(open_sequence_), " changed while it was read");
  }
  return *std::move(record);
}

Result<std::unique_ptr<File>> StoredLog::OpenSegment(std::uint64_t sequence) const {
  auto file = files_->Open(Text(directory_, "/", storage::SegmentName(sequence)), OpenMode::kRead);
  if (file.status().code() == StatusCode::kNotFound) {
    return Error(StatusCode::kCorruption, "the file is missing");
  }
  Require(file.status());  // Lacking permission, say, is no damage.
  return file;
}

}  // namespace synod::ctl
