#include "base/synced_read.h"

#include "base/text.h"

namespace synod {
namespace {

// Reads the small, synced files that mark a data directory, other than `suspect`. All must come,
// since a cache may still hold one of them. Other files may be a user's, and even closing one would
// release that user's locks.
bool DiskAnswers(FileSystem& files, const std::string& data_dir, const std::string& suspect) {
  bool answered = false;
  for (const char* name : {"synod.manifest", "synod.manifest.copy", "synod.storage"}) {
    const std::string path = Text(data_dir, "/", name);
    if (path == suspect) continue;
    const auto file = files.Open(path, OpenMode::kRead);
    if (file.status().code() == StatusCode::kNotFound) continue;
    if (!file.ok()) return false;
    file.value()->DropCache(0, kBlockBytes);
    const Result<std::string> first = file.value()->ReadAt(0, 1);
    if (!first.ok()) return false;
    answered |= !first.value().empty();
  }
  return answered;
}

}  // namespace

Result<std::string> ReadSynced(FileSystem& files, const std::string& data_dir, File& file,
                               const std::string& path, std::uint64_t offset, std::size_t size) {
  Result<std::string> bytes = file.ReadAt(offset, size);
  if (bytes.ok() || !DiskAnswers(files, data_dir, path)) return bytes;
  bytes = file.ReadAt(offset, size);
  if (bytes.ok() || !DiskAnswers(files, data_dir, path)) return bytes;
  return Error(StatusCode::kCorruption, path, " is damaged at or after offset ", offset, ": ",
               bytes.status().message());
}

}  // namespace synod
