#include "node/backup/backup_copy.h"

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/check.h"
#include "base/text.h"
#include "node/datadir/recovery.h"
#include "storage/file_names.h"

namespace synod {
namespace {

constexpr std::size_t kRestoredPieceBytes = std::size_t{4} << 20;

// The log's files and the checkpoints', as paths within the backup.
Result<std::vector<std::string>> ListBackup(FileSystem& files, const std::string& backup) {
  SYNOD_ASSIGN_OR_RETURN(std::vector<std::string> paths, files.List(backup));
  std::erase_if(paths, [](const std::string& name) {
    return name != storage::kManifestName && !storage::SequenceOf(name);
  });
  // Some tools drop an empty directory.
  const auto checkpoints = files.List(CheckpointDirectory(backup));
  if (checkpoints.status().code() == StatusCode::kNotFound) return paths;
  SYNOD_RETURN_IF_ERROR(checkpoints.status());
  for (const std::string& checkpoint : checkpoints.value()) {
    const std::string directory = Text(kCheckpointsName, "/", checkpoint);
    SYNOD_ASSIGN_OR_RETURN(const auto names, files.List(Text(backup, "/", directory)));
    for (const std::string& name : names) paths.push_back(Text(directory, "/", name));
  }
  return paths;
}

}  // namespace

Status CopyBackup(FileSystem& files, const std::string& backup, const std::string& to,
                  const ForceNewClusterOptions& options) {
  SYNOD_ASSIGN_OR_RETURN(const std::vector<std::string> paths, ListBackup(files, backup));
  std::uint64_t done = 0;
  for (const std::string& path : paths) {
    const std::string target = Text(to, "/", path);
    SYNOD_RETURN_IF_ERROR(files.CreateDirectories(ParentOf(target)));
    SYNOD_ASSIGN_OR_RETURN(const auto in, files.Open(Text(backup, "/", path), OpenMode::kRead));
    SYNOD_ASSIGN_OR_RETURN(const auto out, files.Open(target, OpenMode::kWrite));
    for (std::uint64_t offset = 0;; offset += kRestoredPieceBytes) {
      SYNOD_ASSIGN_OR_RETURN(const std::string piece, in->ReadAt(offset, kRestoredPieceBytes));
      SYNOD_RETURN_IF_ERROR(out->WriteAt(offset, piece));
      if (piece.size() < kRestoredPieceBytes) break;
    }
    SYNOD_RETURN_IF_ERROR(out->Sync());
    SYNOD_RETURN_IF_ERROR(files.SyncDirectory(ParentOf(target)));
    if (options.on_progress) options.on_progress("copying", ++done, paths.size());
  }
  return Status::Ok();
}

Status RemoveCopy(FileSystem& files, const std::string& directory) {
  SYNOD_ASSIGN_OR_RETURN(const std::vector<std::string> names, files.List(directory));
  for (const std::string& name : names) {
    if (name == storage::kRestoringName || name == "lost+found") continue;
    SYNOD_RETURN_IF_ERROR(files.Remove(Text(directory, "/", name)));
  }
  return files.SyncDirectory(directory);
}

}  // namespace synod
