#include "storage/directory.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

#include "base/check.h"
#include "base/text.h"

namespace synod::storage {
namespace {

constexpr std::string_view kLockName = "LOCK";
constexpr std::string_view kManifestName = "synod.manifest";
constexpr std::string_view kNewManifestName = "synod.manifest.tmp";
constexpr std::size_t kSequenceDigits = 10;

std::string SegmentName(std::uint64_t sequence) {
  const std::string digits = Text(sequence);
  const std::size_t zeros = kSequenceDigits - std::min(kSequenceDigits, digits.size());
  return Text(std::string(zeros, '0'), digits, ".segment");
}

std::optional<std::uint64_t> SequenceOf(const std::string& name) {
  std::uint64_t sequence = 0;
  std::from_chars(name.data(), name.data() + name.size(), sequence);
  return name == SegmentName(sequence) ? std::optional(sequence) : std::nullopt;
}

Status CheckNotForeign(const std::string& path, const std::vector<std::string>& names) {
  const auto marks_a_log = [](const std::string& name) {
    return name == kManifestName || SequenceOf(name);
  };
  if (std::ranges::any_of(names, marks_a_log)) return Status::Ok();
  for (const std::string& name : names) {
    if (name == kLockName || name == kNewManifestName || name == "lost+found") continue;
    return Error(StatusCode::kForeignDirectory, path, " holds \"", name,
                 "\" and no Synod log; give the node a new or empty directory");
  }
  return Status::Ok();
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

std::string Directory::IndexPath() const { return path_ + "/index"; }

std::string Directory::SegmentPath(std::uint64_t sequence) const {
  return Text(path_, "/", SegmentName(sequence));
}

Status Directory::Lock() {
  SYNOD_RETURN_IF_ERROR(files_.CreateDirectories(path_));
  SYNOD_ASSIGN_OR_RETURN(const auto names, files_.List(path_));
  SYNOD_RETURN_IF_ERROR(CheckNotForeign(path_, names));
  SYNOD_ASSIGN_OR_RETURN(lock_, files_.Open(Text(path_, "/", kLockName), OpenMode::kLock));
  return Status::Ok();
}

Status Directory::LoadManifest(std::uint64_t salt) {
  const std::string path = Text(path_, "/", kManifestName);
  auto file = files_.Open(path, OpenMode::kRead);
  if (file.status().code() == StatusCode::kNotFound) {
    // The first manifest is durable before the first segment exists.
    SYNOD_ASSIGN_OR_RETURN(const auto segments, UnlistedSegments());
    if (!segments.empty()) {
      return Error(StatusCode::kCorruption, path, " is missing, but there are segments");
    }
    manifest_.salt = salt;
    return StoreManifest();
  }
  SYNOD_RETURN_IF_ERROR(file.status());
  SYNOD_ASSIGN_OR_RETURN(const std::uint64_t size, file.value()->Size());
  SYNOD_ASSIGN_OR_RETURN(const std::string bytes, file.value()->ReadAt(0, size));
  SYNOD_ASSIGN_OR_RETURN(manifest_, DecodeManifest(bytes, path));
  return files_.SyncDirectory(path_);  // Its writer may have died just after the rename.
}

Status Directory::StoreManifest() {
  const std::string bytes = EncodeManifest(manifest_);
  const std::string path = Text(path_, "/", kNewManifestName);
  SYNOD_ASSIGN_OR_RETURN(const auto file, files_.Open(path, OpenMode::kWrite));
  SYNOD_RETURN_IF_ERROR(file->WriteAt(0, bytes));
  SYNOD_RETURN_IF_ERROR(file->Truncate(bytes.size()));
  SYNOD_RETURN_IF_ERROR(file->Sync());
  SYNOD_RETURN_IF_ERROR(files_.Rename(path, Text(path_, "/", kManifestName)));
  return files_.SyncDirectory(path_);
}

Result<std::vector<std::uint64_t>> Directory::UnlistedSegments() const {
  SYNOD_ASSIGN_OR_RETURN(const auto names, files_.List(path_));
  std::vector<std::uint64_t> unlisted;
  for (const std::string& name : names) {
    const std::optional<std::uint64_t> sequence = SequenceOf(name);
    if (sequence &&
        !std::ranges::binary_search(manifest_.segments, *sequence, {}, &Segment::sequence)) {
      unlisted.push_back(*sequence);
    }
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

Status Directory::CheckSegments() {
  for (const Segment& segment : manifest_.segments) {
    SYNOD_RETURN_IF_ERROR(SizeOnDisk(segment).status());
  }
  // A segment is listed before it is written, so one that was never listed must be empty.
  SYNOD_ASSIGN_OR_RETURN(const auto unlisted, UnlistedSegments());
  for (const std::uint64_t sequence : unlisted) {
    if (sequence < manifest_.next_sequence) continue;
    SYNOD_ASSIGN_OR_RETURN(const auto file, files_.Open(SegmentPath(sequence), OpenMode::kRead));
    SYNOD_ASSIGN_OR_RETURN(const std::string bytes, file->ReadAt(0, sizeof(WriteHeader)));
    if (DecodeWriteHeader(manifest_.salt, {sequence, 0}, bytes)) {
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

void Directory::CloseAt(LogPosition end) {
  for (Segment& segment : manifest_.segments) {
    if (segment.sequence == end.segment) segment = {end.segment, end.offset, true};
  }
}

Result<NewSegment> Directory::AddSegment(std::uint64_t size, LogPosition ended) {
  const std::uint64_t sequence = manifest_.next_sequence;
  SYNOD_ASSIGN_OR_RETURN(auto file, files_.Open(SegmentPath(sequence), OpenMode::kWriteBlocks));
  SYNOD_RETURN_IF_ERROR(file->Allocate(size));
  SYNOD_RETURN_IF_ERROR(file->Sync());
  SYNOD_RETURN_IF_ERROR(files_.SyncDirectory(path_));
  CloseAt(ended);
  manifest_.segments.push_back({sequence, size, false});
  manifest_.next_sequence = sequence + 1;
  manifest_.clean = false;
  SYNOD_RETURN_IF_ERROR(StoreManifest());
  return NewSegment{sequence, size, std::move(file)};
}

Status Directory::CloseSegments(const std::vector<LogPosition>& ends, bool clean) {
  if (!std::ranges::all_of(manifest_.segments, &Segment::closed)) {
    for (const LogPosition end : ends) CloseAt(end);
    std::erase_if(manifest_.segments, [](const Segment& segment) { return !segment.closed; });
    manifest_.clean = clean;
    SYNOD_RETURN_IF_ERROR(StoreManifest());
  }
  return GiveBackSpace();
}

// Syncs nothing: what a crash undoes, the next start does again.
Status Directory::GiveBackSpace() {
  SYNOD_ASSIGN_OR_RETURN(const auto unlisted, UnlistedSegments());
  for (const std::uint64_t sequence : unlisted) {
    SYNOD_RETURN_IF_ERROR(files_.Remove(SegmentPath(sequence)));
  }
  for (const Segment& segment : manifest_.segments) {
    SYNOD_ASSIGN_OR_RETURN(const std::uint64_t size, SizeOnDisk(segment));
    if (size == segment.size) continue;
    const std::string path = SegmentPath(segment.sequence);
    SYNOD_ASSIGN_OR_RETURN(const auto file, files_.Open(path, OpenMode::kWrite));
    SYNOD_RETURN_IF_ERROR(file->Truncate(segment.size));
  }
  return Status::Ok();
}

}  // namespace synod::storage
