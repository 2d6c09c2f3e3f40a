#include "node/backup/stored_log.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/coding.h"
#include "base/text.h"
#include "storage/file_names.h"
#include "storage/segments/manifest_files.h"

namespace synod::offline {
namespace {

// The salt is the first field of a manifest's body. The copy has its size before that.
constexpr std::uint64_t kSaltOffset = 21;
constexpr std::uint64_t kCopiedSaltOffset = kSaltOffset + sizeof(std::uint32_t);

// Empty if it cannot be read.
std::string ReadPart(FileSystem& files, const std::string& path, std::uint64_t offset,
                     std::size_t size) {
  const auto file = files.Open(path, OpenMode::kRead);
  Result<std::string> bytes = file.ok() ? file.value()->ReadAt(offset, size) : file.status();
  return bytes.ok() ? std::move(bytes).value() : std::string();
}

}  // namespace

Result<StoredLog> StoredLog::Open(FileSystem& files, std::string directory) {
  StoredLog log(files, std::move(directory));
  SYNOD_ASSIGN_OR_RETURN(log.names_, files.List(log.directory_));
  if (log.Holds(storage::kCustomHeadName)) {
    return Error(StatusCode::kUnsupported, "the log of ", log.directory_,
                 " is in a custom LogStorage, and only the built-in one can be read");
  }
  SYNOD_RETURN_IF_ERROR(log.LoadManifest());
  return log;
}

Status StoredLog::LoadManifest() {
  const Result<storage::ManifestFiles::Found> found =
      storage::ManifestFiles(*files_, directory_).Load();
  if (found.status().code() != StatusCode::kCorruption) SYNOD_RETURN_IF_ERROR(found.status());
  std::string damage = found.ok() ? found.value().damage : found.status().message();
  if (!Holds(storage::kManifestName)) {
    damage = Text(directory_, "/", storage::kManifestName, " is missing");
  }
  const bool readable = found.ok() && found.value().manifest;
  if (readable) {
    manifest_ = *found.value().manifest;
  } else if (const std::optional<std::uint64_t> salt = GuessSalt()) {
    manifest_.salt = *salt;
  } else if (found.ok() && std::ranges::none_of(names_, [](const std::string& name) {
               return storage::SequenceOf(name).has_value();
             })) {
    return Error(StatusCode::kNotFound, directory_, " holds no Synod log: it has no ",
                 storage::kManifestName);
  } else {
    return Error(StatusCode::kCorruption, damage, ", and no record can be checked without it");
  }
  if (!damage.empty()) manifest_findings_.push_back({Finding::Kind::kDamage, std::move(damage)});
  AddUnlistedSegments(/*guessed=*/!readable);
  return Status::Ok();
}

// A damaged manifest mostly still has its salt, or all but one bit of it. Only the right salt makes
// a write's header pass its checksum.
std::optional<std::uint64_t> StoredLog::GuessSalt() const {
  std::vector<std::uint64_t> guesses;
  for (const auto& [name, offset] : {std::pair(storage::kManifestName, kSaltOffset),
                                     std::pair(storage::kManifestCopyName, kCopiedSaltOffset)}) {
    const std::string bytes =
        ReadPart(*files_, Text(directory_, "/", name), offset, sizeof(std::uint64_t));
    if (bytes.size() != sizeof(std::uint64_t)) continue;
    const auto salt = Decoder(bytes).Fixed<std::uint64_t>();
    guesses.push_back(salt);
    for (std::uint64_t bit = 1; bit != 0; bit <<= 1) guesses.push_back(salt ^ bit);
  }
  for (const std::string& name : names_) {
    const std::optional<std::uint64_t> sequence = storage::SequenceOf(name);
    for (const std::uint64_t salt : guesses) {
      if (sequence && StartsAWrite(salt, *sequence)) return salt;
    }
  }
  return std::nullopt;
}

bool StoredLog::StartsAWrite(std::uint64_t salt, std::uint64_t sequence) const {
  const std::string path = Text(directory_, "/", storage::SegmentName(sequence));
  const std::string bytes = ReadPart(*files_, path, 0, sizeof(storage::WriteHeader));
  return storage::DecodeWriteHeader(salt, {sequence, 0}, bytes).has_value();
}

// A segment is listed before it is written, so one that was never listed must be empty.
void StoredLog::AddUnlistedSegments(bool guessed) {
  for (const std::string& name : names_) {
    const std::uint64_t sequence = storage::SequenceOf(name).value_or(0);
    if (sequence < manifest_.next_sequence) continue;
    if (!guessed) {
      if (!StartsAWrite(manifest_.salt, sequence)) continue;
      manifest_findings_.push_back(
          {Finding::Kind::kDamage, "this segment is newer than the manifest", name, 0});
    }
    manifest_.segments.push_back({.sequence = sequence});
    manifest_.next_sequence = sequence + 1;
  }
}

bool StoredLog::Holds(std::string_view name) const {
  return std::ranges::binary_search(names_, name);
}

Result<Record> StoredLog::Read(const storage::Place& place) {
  if (open_sequence_ != place.start.segment) {
    SYNOD_ASSIGN_OR_RETURN(open_segment_, OpenSegment(place.start.segment));
    open_sequence_ = place.start.segment;
  }
  SYNOD_ASSIGN_OR_RETURN(std::string bytes, open_segment_->ReadAt(place.start.offset, place.size));
  auto record = storage::DecodeRecord(manifest_.salt, place.start, Bytes(std::move(bytes)));
  if (record) return *std::move(record);
  return Error(StatusCode::kIoError, directory_, "/", storage::SegmentName(open_sequence_),
               " changed while it was read");
}

Result<std::unique_ptr<File>> StoredLog::OpenSegment(std::uint64_t sequence) const {
  auto file = files_->Open(Text(directory_, "/", storage::SegmentName(sequence)), OpenMode::kRead);
  if (file.status().code() != StatusCode::kNotFound) return file;
  return Error(StatusCode::kCorruption, "the file is missing");
}

}  // namespace synod::offline
