#include "storage/segments/directory.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "storage/file_names.h"
#include "storage/segments/allocation.h"

namespace synod::storage {
namespace {

constexpr std::size_t kMaxSpares = 2;

void CloseAt(LogPosition end, Manifest& manifest) {
  for (Segment& segment : manifest.segments) {
    if (segment.sequence == end.segment) segment = {end.segment, end.offset, true, segment.seal};
  }
}

}  // namespace

Result<Directory> Directory::Open(FileSystem& files, std::string path, std::uint64_t salt) {
  Directory directory(files, std::move(path));
  SYNOD_RETURN_IF_ERROR(directory.Lock());
  SYNOD_RETURN_IF_ERROR(directory.LoadManifest(salt));
  SYNOD_RETURN_IF_ERROR(directory.CheckSegments());
  SYNOD_RETURN_IF_ERROR(directory.SyncOpenSegments());
  return directory;
}

std::span<const Segment> Directory::SegmentsFrom(std::uint64_t sequence) const {
  const std::vector<Segment>& all = manifest_.segments;
  return {std::ranges::lower_bound(all, sequence, {}, &Segment::sequence), all.end()};
}

std::string Directory::IndexPath() const { return PathIn(path_, kIndexName); }

std::string Directory::SegmentPath(std::uint64_t sequence) const {
  return PathIn(path_, SegmentName(sequence));
}

std::string Directory::SparePath(std::uint64_t sequence) const {
  return Text(SegmentPath(sequence), kSpareSuffix);
}

bool Directory::IsListed(std::uint64_t sequence) const {
  return std::ranges::binary_search(manifest_.segments, sequence, {}, &Segment::sequence);
}

bool Directory::WasFreed(std::uint64_t sequence) const {
  return sequence < manifest_.next_sequence && !IsListed(sequence);
}

Status Directory::Lock() {
  SYNOD_ASSIGN_OR_RETURN(LockedDirectory locked, LockForLog(files_, path_));
  if (std::ranges::binary_search(locked.names, kCustomHeadName)) {
    return Error(StatusCode::kForeignDirectory, path_,
                 " keeps its log in a custom storage, which takes Options::log_storage to open");
  }
  lock_ = std::move(locked.lock);
  fingerprint_ = locked.fingerprint;
  return Status::Ok();
}

Status Directory::LoadManifest(std::uint64_t salt) {
  SYNOD_ASSIGN_OR_RETURN(ManifestFiles::Found found, stored_.Load());
  if (!found.manifest) {
    // The first manifest is durable before the first segment exists.
    SYNOD_ASSIGN_OR_RETURN(const auto segments, UnlistedSegments());
    if (segments.empty()) return StoreManifest({.salt = salt});
    return Error(StatusCode::kCorruption, path_, "/", kManifestName,
                 " is missing, but there are segments");
  }
  manifest_ = *std::move(found.manifest);
  in_doubt_ = !found.in_both;
  repaired_ = std::move(found.damage);
  return files_.SyncDirectory(path_);  // Its writer may have died just after the rename.
}

Status Directory::StoreManifest(Manifest manifest) {
  SYNOD_RETURN_IF_ERROR(stored_.Prepare(manifest));
  manifest_ = std::move(manifest);
  in_doubt_ = true;
  SYNOD_RETURN_IF_ERROR(stored_.Commit(manifest_));
  in_doubt_ = false;
  return Status::Ok();
}

Status Directory::ScrubManifest() {
  const Result<ManifestFiles::Found> found = stored_.Load();
  if (in_doubt_ || (found.ok() && found.value().in_both)) return Status::Ok();
  SYNOD_RETURN_IF_ERROR(StoreManifest(manifest_));
  repaired_ = Text("a file of the manifest in ", path_, " was damaged");
  return Status::Ok();
}

Result<std::vector<std::uint64_t>> Directory::UnlistedSegments() const {
  SYNOD_ASSIGN_OR_RETURN(const auto names, files_.List(path_));
  std::vector<std::uint64_t> unlisted;
  for (const std::string& name : names) {
    const std::optional<std::uint64_t> sequence = SequenceOf(name);
    if (sequence && !IsListed(*sequence)) unlisted.push_back(*sequence);
  }
  return unlisted;
}

Result<std::uint64_t> Directory::SizeOnDisk(const Segment& segment) const {
  const std::string path = SegmentPath(segment.sequence);
  auto file = files_.Open(path, OpenMode::kRead);
  if (file.status().code() == StatusCode::kNotFound) {
    return Error(StatusCode::kCorruption, path, " is missing");
  }
  SYNOD_RETURN_IF_ERROR(file.status());
  SYNOD_ASSIGN_OR_RETURN(const std::uint64_t size, file.value()->Size());
  if (size >= segment.size) return size;
  return Error(StatusCode::kCorruption, path, " has ", size, " bytes and should have ",
               segment.size);
}

Status Directory::CheckOpenSegments() const {
  for (const Segment& segment : manifest_.segments) {
    if (!segment.closed) SYNOD_RETURN_IF_ERROR(SizeOnDisk(segment).status());
  }
  return Status::Ok();
}

Status Directory::CheckPresent() const { return CheckInPlace(files_, path_, fingerprint_); }

Status Directory::CheckPlace() const {
  const Status segments = CheckOpenSegments();
  // Checked second, so that segments which have just left with the directory do not count as lost.
  SYNOD_RETURN_IF_ERROR(CheckPresent());
  return segments.code() == StatusCode::kCorruption ? segments : Status::Ok();
}

// Looks at every block, since the first write may be damaged.
Result<bool> Directory::HoldsWrite(std::uint64_t sequence) const {
  constexpr std::size_t kStepBytes = 64 * kBlockBytes;
  SYNOD_ASSIGN_OR_RETURN(const auto file, files_.Open(SegmentPath(sequence), OpenMode::kRead));
  for (std::uint64_t offset = 0;; offset += kStepBytes) {
    SYNOD_ASSIGN_OR_RETURN(const std::string bytes, file->ReadAt(offset, kStepBytes));
    for (std::size_t skip = 0; skip < bytes.size(); skip += kBlockBytes) {
      const std::string_view block = std::string_view(bytes).substr(skip);
      if (DecodeWriteHeader(manifest_.salt, {sequence, offset + skip}, block)) return true;
    }
    if (bytes.size() < kStepBytes) return false;
  }
}

Status Directory::CheckSegments() {
  SYNOD_RETURN_IF_ERROR(CheckPresent());
  SYNOD_RETURN_IF_ERROR(CheckOpenSegments());
  // A segment is listed before it is written, so one that was never listed must be empty.
  SYNOD_ASSIGN_OR_RETURN(const auto unlisted, UnlistedSegments());
  for (const std::uint64_t sequence : unlisted) {
    if (sequence < manifest_.next_sequence) continue;
    SYNOD_ASSIGN_OR_RETURN(const bool written, HoldsWrite(sequence));
    if (written) {
      return Error(StatusCode::kCorruption, SegmentPath(sequence), " is newer than the manifest");
    }
  }
  return Status::Ok();
}

Status Directory::SyncOpenSegments() {
  for (const Segment& segment : manifest_.segments) {
    if (segment.closed) continue;
    const std::string path = SegmentPath(segment.sequence);
    SYNOD_ASSIGN_OR_RETURN(const auto file, files_.Open(path, OpenMode::kWrite));
    SYNOD_RETURN_IF_ERROR(file->Sync());
  }
  return Status::Ok();
}

// What a spare still holds is never believed: its checksums are tied to its old sequence number.
Result<NewSegment> Directory::MakeSegment(std::uint64_t sequence, std::uint64_t size) {
  NewSegment segment{sequence, size, nullptr};
  if (!spares_.empty()) {
    // Rare: a freed segment is used again, with its old writes still in it.
    const Segment spare = spares_.back();
    spares_.pop_back();
    SYNOD_RETURN_IF_ERROR(files_.Rename(SparePath(spare.sequence), SegmentPath(sequence)));
    segment.written = std::min(spare.size, size);
  }
  SYNOD_ASSIGN_OR_RETURN(segment.file, files_.Open(SegmentPath(sequence), OpenMode::kWriteBlocks));
  SYNOD_ASSIGN_OR_RETURN(const std::uint64_t present, segment.file->Size());
  if (present > size) SYNOD_RETURN_IF_ERROR(segment.file->Truncate(size));
  SYNOD_RETURN_IF_ERROR(EnsureAllocated(*segment.file, size));
  SYNOD_RETURN_IF_ERROR(segment.file->Sync());
  SYNOD_RETURN_IF_ERROR(files_.SyncDirectory(path_));
  return segment;
}

Result<NewSegment> Directory::AddSegment(std::uint64_t size, LogPosition ended) {
  Manifest next = manifest_;
  const std::uint64_t sequence = next.next_sequence++;
  CloseAt(ended, next);
  next.segments.push_back({sequence, size, false});
  next.clean = false;
  Result<NewSegment> segment = MakeSegment(sequence, size);
  Status status = segment.ok() ? StoreManifest(std::move(next)) : segment.status();
  if (status.ok()) return segment;
  if (!IsListed(sequence)) static_cast<void>(files_.Remove(SegmentPath(sequence)));
  return status;
}

Status Directory::CloseSegments(const std::vector<LogPosition>& ends, bool clean,
                                std::optional<LogPosition> seal) {
  if (in_doubt_ || !std::ranges::all_of(manifest_.segments, &Segment::closed)) {
    Manifest next = manifest_;
    for (const LogPosition end : ends) CloseAt(end, next);
    std::erase_if(next.segments, [](const Segment& segment) { return !segment.closed; });
    if (seal && !next.segments.empty() && next.segments.back().sequence == seal->segment) {
      next.segments.back().seal = seal->offset;
    }
    next.clean = clean;
    SYNOD_RETURN_IF_ERROR(StoreManifest(std::move(next)));
  }
  return GiveBackSpace();
}

Status Directory::Free(const std::vector<std::uint64_t>& sequences,
                       std::optional<std::uint64_t> spare_size) {
  Manifest next = manifest_;
  std::vector<Segment> freed;
  next.segments.clear();
  for (const Segment& segment : manifest_.segments) {
    const bool free = std::ranges::binary_search(sequences, segment.sequence);
    (free ? freed : next.segments).push_back(segment);
  }
  if (!freed.empty()) SYNOD_RETURN_IF_ERROR(StoreManifest(std::move(next)));
  for (const Segment& segment : freed) {
    const std::string path = SegmentPath(segment.sequence);
    const bool wanted = spare_size && segment.size >= *spare_size && spares_.size() < kMaxSpares;
    if (!wanted || !KeepAsSpare(segment, *spare_size).ok())
      SYNOD_RETURN_IF_ERROR(files_.Remove(path));
  }
  return Status::Ok();
}

Status Directory::KeepAsSpare(Segment segment, std::uint64_t size) {
  const std::string path = SegmentPath(segment.sequence);
  if (std::exchange(segment.size, size) > size) {
    SYNOD_ASSIGN_OR_RETURN(const auto file, files_.Open(path, OpenMode::kWrite));
    SYNOD_RETURN_IF_ERROR(file->Truncate(size));
  }
  SYNOD_RETURN_IF_ERROR(files_.Rename(path, SparePath(segment.sequence)));
  spares_.push_back(segment);
  return Status::Ok();
}

void Directory::DropSpares() {
  std::erase_if(spares_, [this](const Segment& spare) {
    return files_.Remove(SparePath(spare.sequence)).ok();
  });
}

// Syncs nothing: what a crash undoes, the next start does again.
Status Directory::GiveBackSpace() {
  spares_.clear();
  SYNOD_ASSIGN_OR_RETURN(const auto names, files_.List(path_));
  for (const std::string& name : names) {
    if (IsSpare(name)) SYNOD_RETURN_IF_ERROR(files_.Remove(PathIn(path_, name)));
  }
  SYNOD_ASSIGN_OR_RETURN(const auto unlisted, UnlistedSegments());
  for (const std::uint64_t sequence : unlisted) {
    SYNOD_RETURN_IF_ERROR(files_.Remove(SegmentPath(sequence)));
  }
  for (const Segment& segment : manifest_.segments) {
    const Result<std::uint64_t> size = SizeOnDisk(segment);
    if (size.status().code() == StatusCode::kCorruption) continue;
    SYNOD_RETURN_IF_ERROR(size.status());
    if (size.value() == segment.size) continue;
    const std::string path = SegmentPath(segment.sequence);
    SYNOD_ASSIGN_OR_RETURN(const auto file, files_.Open(path, OpenMode::kWrite));
    SYNOD_RETURN_IF_ERROR(file->Truncate(segment.size));
  }
  return Status::Ok();
}

}  // namespace synod::storage
