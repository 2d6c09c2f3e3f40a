#include "group/format/checkpoint.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/synced_read.h"
#include "base/text.h"

namespace synod {
namespace {

std::string ManifestPath(const std::string& directory) { return directory + "/manifest"; }

// A file that a checkpoint lists is damage if it is missing.
Result<std::unique_ptr<File>> OpenListed(FileSystem& files, const std::string& path) {
  auto file = files.Open(path, OpenMode::kRead);
  if (file.status().code() != StatusCode::kNotFound) return file;
  return Error(StatusCode::kCorruption, path, " is missing");
}

// So is a bad sector in it. The file is at DATA_DIR/checkpoints/NAME/FILE.
Result<std::string> ReadListed(FileSystem& files, File& file, const std::string& path,
                               std::uint64_t offset, std::size_t size) {
  return ReadSynced(files, ParentOf(ParentOf(ParentOf(path))), file, path, offset, size);
}

}  // namespace

std::string JournalName(GroupId group) { return Text(group, "-results"); }

std::string IncomingName(GroupId group, const CheckpointRecord& record) {
  return Text(group, "-received-", record.received + 1);
}

std::string CheckpointFilePath(const std::string& directory, std::uint64_t file) {
  return Text(directory, "/", file, ".data");
}

std::string ParentOf(const std::string& path) { return path.substr(0, path.rfind('/')); }

Status CheckRoom(FileSystem& files, const std::string& directory, std::uint64_t bytes) {
  SYNOD_ASSIGN_OR_RETURN(const std::uint64_t free, files.FreeBytes(directory));
  if (free >= bytes) return Status::Ok();
  return Error(StatusCode::kNoSpace, "a checkpoint needs ", bytes, " bytes, and ", directory,
               " has ", free, " free");
}

Status CreateCheckpointDirectory(FileSystem& files, const std::string& directory,
                                 std::uint64_t bytes) {
  SYNOD_RETURN_IF_ERROR(CheckRoom(files, ParentOf(directory), bytes));
  return files.CreateDirectories(directory);
}

Checkpoint::Checkpoint(const std::string& parent, std::string name, CheckpointManifest manifest,
                       Value encoded)
    : name_(std::move(name)),
      directory_(Text(parent, "/", name_)),
      manifest_(std::move(manifest)),
      encoded_(std::move(encoded)) {
  for (const CheckpointManifest::File& file : manifest_.files) {
    first_blocks_.push_back(first_blocks_.back() + file.hashes.size());
    bytes_ += file.size;
  }
}

Result<std::shared_ptr<const Checkpoint>> Checkpoint::Load(FileSystem& files,
                                                           const std::string& parent,
                                                           const CheckpointRecord& record) {
  const std::string path = ManifestPath(Text(parent, "/", record.name));
  SYNOD_ASSIGN_OR_RETURN(const auto file, OpenListed(files, path));
  SYNOD_ASSIGN_OR_RETURN(const std::uint64_t size, file->Size());
  SYNOD_ASSIGN_OR_RETURN(std::string bytes, ReadListed(files, *file, path, 0, size));
  Value encoded(std::move(bytes));
  if (encoded.digest() != record.digest) return Error(StatusCode::kCorruption, path, " is damaged");
  Result<CheckpointManifest> manifest = DecodeManifest(encoded.view());
  if (!manifest.ok())
    return Error(manifest.status().code(), path, ": ", manifest.status().message());
  return std::make_shared<const Checkpoint>(parent, record.name, std::move(manifest).value(),
                                            std::move(encoded));
}

Position Checkpoint::reach() const {
  Position last = EndOf(instance());
  for (const auto& [smid, machine] : manifest_.machines) last = std::max(last, machine.position);
  return last;
}

bool Checkpoint::complete() const {
  return std::ranges::all_of(manifest_.machines,
                             [](const auto& entry) { return entry.second.saved; });
}

bool Checkpoint::copies_disk() const {
  return std::ranges::any_of(manifest_.machines, [](const auto& entry) {
    return entry.second.on_disk && entry.second.saved;
  });
}

std::uint64_t Checkpoint::BlockAt(std::uint64_t file, std::uint64_t offset) const {
  return first_blocks_[file] + offset / manifest_.block_bytes;
}

Checkpoint::Block Checkpoint::Locate(std::uint64_t block) const {
  SYNOD_CHECK(block < block_count());
  const std::uint64_t number =
      std::ranges::upper_bound(first_blocks_, block) - first_blocks_.begin() - 1;
  const CheckpointManifest::File& file = manifest_.files[number];
  const std::uint64_t index = block - first_blocks_[number];
  const std::uint64_t offset = index * manifest_.block_bytes;
  return {number, offset, std::min(manifest_.block_bytes, file.size - offset), file.hashes[index]};
}

Result<Value> Checkpoint::ReadBlock(FileSystem& files, std::uint64_t block, bool uncached) const {
  const Block place = Locate(block);
  const std::string path = CheckpointFilePath(directory_, place.file);
  SYNOD_ASSIGN_OR_RETURN(const auto file, OpenListed(files, path));
  if (uncached) file->DropCache(place.offset, place.size);
  SYNOD_ASSIGN_OR_RETURN(std::string bytes,
                         ReadListed(files, *file, path, place.offset, place.size));
  Value value(std::move(bytes));
  if (value.digest() == place.hash && value.size() == place.size) return value;
  return Error(StatusCode::kCorruption, path, " is damaged at offset ", place.offset);
}

Status Checkpoint::CheckManifest(FileSystem& files) const {
  const std::string path = ManifestPath(directory_);
  SYNOD_ASSIGN_OR_RETURN(const auto file, OpenListed(files, path));
  file->DropCache(0, encoded_.size());
  SYNOD_ASSIGN_OR_RETURN(const std::string bytes,
                         ReadListed(files, *file, path, 0, encoded_.size() + 1));
  return bytes == encoded_.view() ? Status::Ok()
                                  : Error(StatusCode::kCorruption, path, " is damaged");
}

Status Checkpoint::Seal(FileSystem& files) const {
  SYNOD_ASSIGN_OR_RETURN(const auto file, files.Open(ManifestPath(directory_), OpenMode::kWrite));
  SYNOD_RETURN_IF_ERROR(file->WriteAt(0, encoded_.view()));
  SYNOD_RETURN_IF_ERROR(file->Truncate(encoded_.size()));
  SYNOD_RETURN_IF_ERROR(file->Sync());
  SYNOD_RETURN_IF_ERROR(files.SyncDirectory(directory_));
  // An earlier attempt may have made the directory and failed to sync its name.
  return files.SyncDirectory(ParentOf(directory_));
}

}  // namespace synod
