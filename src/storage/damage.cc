// A power cut can keep one half of a rename between two directories. So a log is first linked into
// a draft, one rename within the directory commits to the move, and only then do the old names go.
#include "storage/damage.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "storage/file_names.h"

namespace synod {
namespace {

using storage::AsideStage;
using storage::LastAside;
using storage::PathIn;
using Names = std::vector<std::string>;

constexpr std::string_view kReasonName = "reason.txt";
constexpr std::size_t kMaxReasonBytes = std::size_t{64} << 10;

std::string AsidePath(const std::string& directory, std::uint64_t number, AsideStage stage) {
  return PathIn(directory, storage::AsideName(number, stage));
}

bool Contains(const Names& names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

bool MovesWithLog(const std::string& name, const Names& companions) {
  return name == storage::kManifestName || name == storage::kManifestCopyName ||
         name == storage::kIndexName || name == storage::kCustomHeadName ||
         name == storage::kCustomDirectoryName || name == storage::kMarkName ||
         storage::SequenceOf(name) || Contains(companions, name);
}

bool HoldsNoData(const std::string& name) {
  return name == storage::kReserveName || name == storage::kNewManifestName ||
         name == storage::kNewMarkName || name == storage::kNewCustomHeadName ||
         storage::IsSpare(name);
}

// A full disk leaves the file empty: that it exists matters more than its words.
Status WriteReason(FileSystem& files, const std::string& path, std::string_view why) {
  const std::string line = Text(why.substr(0, kMaxReasonBytes - 1), "\n");
  SYNOD_ASSIGN_OR_RETURN(const auto file, files.Open(path, OpenMode::kWrite));
  const Status written = file->WriteAt(0, line);
  if (written.code() != StatusCode::kNoSpace) SYNOD_RETURN_IF_ERROR(written);
  SYNOD_RETURN_IF_ERROR(file->Truncate(written.ok() ? line.size() : 0));
  return file->Sync();
}

Result<std::string> ReadReason(FileSystem& files, const std::string& path) {
  SYNOD_ASSIGN_OR_RETURN(const auto file, files.Open(path, OpenMode::kRead));
  Result<std::string> read = file->ReadAt(0, kMaxReasonBytes);
  if (!read.ok()) return read.status().message();  // That the file exists matters more.
  std::string line = std::move(read).value();
  if (line.ends_with('\n')) line.pop_back();
  return line;
}

// Links a file, or every file below a directory. The caller syncs the parent of `to`.
Status LinkTree(FileSystem& files, const std::string& from, const std::string& to) {
  Status linked = files.Link(from, to);
  if (linked.code() != StatusCode::kUnsupported) return linked;
  const Result<Names> names = files.List(from);
  if (!names.ok()) return linked;
  SYNOD_RETURN_IF_ERROR(files.CreateDirectories(to));
  for (const std::string& name : names.value()) {
    SYNOD_RETURN_IF_ERROR(LinkTree(files, PathIn(from, name), PathIn(to, name)));
  }
  return files.SyncDirectory(to);
}

// Afterwards `draft` durably holds the reason, and each of the log's names wholly or not at all.
Status MakeDraft(FileSystem& files, const std::string& directory, const Names& names,
                 const Names& companions, const std::string& draft, std::string_view why) {
  for (const std::string& name : names) {
    if (HoldsNoData(name)) SYNOD_RETURN_IF_ERROR(files.Remove(PathIn(directory, name)));
  }
  SYNOD_RETURN_IF_ERROR(files.Remove(draft));
  SYNOD_RETURN_IF_ERROR(files.CreateDirectories(draft));
  SYNOD_RETURN_IF_ERROR(WriteReason(files, PathIn(draft, kReasonName), why));
  for (const std::string& name : names) {
    if (!MovesWithLog(name, companions)) continue;
    Status status = LinkTree(files, PathIn(directory, name), PathIn(draft, name));
    if (status.code() == StatusCode::kUnsupported || status.code() == StatusCode::kNoSpace) {
      status = files.Remove(PathIn(draft, name));  // FinishMove renames it instead.
    }
    SYNOD_RETURN_IF_ERROR(status);
  }
  return files.SyncDirectory(draft);
}

// The caller holds the directory's lock. Returns where the log now is.
Result<std::string> FinishMove(FileSystem& files, const std::string& directory, const Names& names,
                               const Names& companions, std::uint64_t number) {
  const std::string moving = AsidePath(directory, number, AsideStage::kMoving);
  SYNOD_RETURN_IF_ERROR(files.SyncDirectory(directory));  // Before any old name is removed.
  SYNOD_ASSIGN_OR_RETURN(const Names linked, files.List(moving));
  for (const std::string& name : names) {
    if (!MovesWithLog(name, companions)) continue;
    const std::string path = PathIn(directory, name);
    SYNOD_RETURN_IF_ERROR(std::ranges::binary_search(linked, name)
                              ? files.Remove(path)
                              : files.Rename(path, PathIn(moving, name)));
  }
  SYNOD_RETURN_IF_ERROR(files.SyncDirectory(moving));
  SYNOD_RETURN_IF_ERROR(files.SyncDirectory(directory));
  std::string done = AsidePath(directory, number, AsideStage::kDone);
  SYNOD_RETURN_IF_ERROR(files.Rename(moving, done));
  SYNOD_RETURN_IF_ERROR(files.SyncDirectory(directory));
  return done;
}

}  // namespace

Result<DamageReport> InspectDamage(FileSystem& files, const std::string& directory,
                                   const Names& companions) {
  Result<Names> listed = files.List(directory);
  if (listed.status().code() == StatusCode::kNotFound) return DamageReport();
  SYNOD_ASSIGN_OR_RETURN(Names names, std::move(listed));
  SYNOD_RETURN_IF_ERROR(storage::CheckNotBackup(directory, names));
  if (LastAside(names, AsideStage::kMoving) != 0) {
    SYNOD_ASSIGN_OR_RETURN(const auto locked, storage::LockDirectory(files, directory));
    if (const std::uint64_t number = LastAside(locked.names, AsideStage::kMoving); number != 0) {
      // Rare: a start finishes setting aside a log, which a crash had interrupted.
      SYNOD_RETURN_IF_ERROR(
          FinishMove(files, directory, locked.names, companions, number).status());
    }
    SYNOD_ASSIGN_OR_RETURN(names, files.List(directory));
  }
  DamageReport report;
  report.set_aside_before = LastAside(names, AsideStage::kDone) != 0;
  if (Contains(names, storage::kMarkName)) {
    SYNOD_ASSIGN_OR_RETURN(report.marked, ReadReason(files, PathIn(directory, storage::kMarkName)));
  }
  return report;
}

Status MarkDamaged(FileSystem& files, const std::string& directory, std::string_view why) {
  SYNOD_ASSIGN_OR_RETURN(const Names names, files.List(directory));
  if (!Contains(names, storage::kMarkName)) {
    const std::string draft = PathIn(directory, storage::kNewMarkName);
    SYNOD_RETURN_IF_ERROR(WriteReason(files, draft, why));
    SYNOD_RETURN_IF_ERROR(files.Rename(draft, PathIn(directory, storage::kMarkName)));
  }
  return files.SyncDirectory(directory);  // An earlier call may have failed just before this.
}

Status UnmarkDamaged(FileSystem& files, const std::string& directory) {
  SYNOD_RETURN_IF_ERROR(files.Remove(PathIn(directory, storage::kMarkName)));
  return files.SyncDirectory(directory);
}

Result<std::string> SetAside(FileSystem& files, const std::string& directory,
                             const Names& companions, std::string_view why) {
  SYNOD_ASSIGN_OR_RETURN(const auto locked, storage::LockDirectory(files, directory));
  std::uint64_t number = LastAside(locked.names, AsideStage::kMoving);
  if (number == 0) {
    number = LastAside(locked.names, AsideStage::kDone) + 1;
    const std::string draft = AsidePath(directory, number, AsideStage::kDraft);
    SYNOD_RETURN_IF_ERROR(MakeDraft(files, directory, locked.names, companions, draft, why));
    SYNOD_RETURN_IF_ERROR(files.Rename(draft, AsidePath(directory, number, AsideStage::kMoving)));
  }
  return FinishMove(files, directory, locked.names, companions, number);
}

}  // namespace synod
