#include "storage/file_names.h"

#include <algorithm>

#include "base/check.h"
#include "base/text.h"
#include "synod/internal/parse_number.h"

namespace synod::storage {
namespace {

constexpr std::string_view kLockName = "LOCK";
constexpr std::string_view kAsidePrefix = "damaged-";
constexpr std::size_t kSequenceDigits = 10;

// 0 if `text` starts with no number.
std::uint64_t LeadingNumber(std::string_view text) {
  return TakeNumber<std::uint64_t>(text).value_or(0);
}

Status CheckNotForeign(const std::string& path, const std::vector<std::string>& names) {
  const auto marks_a_log = [](const std::string& name) {
    return name == kManifestName || name == kCustomHeadName || name == kMarkName ||
           SequenceOf(name);
  };
  if (std::ranges::any_of(names, marks_a_log) || LastAside(names, AsideStage::kMoving) != 0 ||
      LastAside(names, AsideStage::kDone) != 0) {
    return Status::Ok();
  }
  for (const std::string& name : names) {
    if (name == kLockName || name == kManifestCopyName || name == kNewManifestName ||
        name == kNewMarkName || name == kNewCustomHeadName || name == "lost+found" ||
        name.starts_with(kAsidePrefix)) {
      continue;
    }
    return Error(StatusCode::kForeignDirectory, path, " holds \"", name,
                 "\" and no Synod log; give the node a new or empty directory");
  }
  return Status::Ok();
}

}  // namespace

std::string PathIn(const std::string& directory, std::string_view name) {
  return Text(directory, "/", name);
}

std::string SegmentName(std::uint64_t sequence) {
  const std::string digits = Text(sequence);
  const std::size_t zeros = kSequenceDigits - std::min(kSequenceDigits, digits.size());
  return Text(std::string(zeros, '0'), digits, ".segment");
}

std::optional<std::uint64_t> SequenceOf(const std::string& name) {
  const std::uint64_t sequence = LeadingNumber(name);
  return name == SegmentName(sequence) ? std::optional(sequence) : std::nullopt;
}

bool IsSpare(const std::string& name) {
  return name.ends_with(kSpareSuffix) && SequenceOf(name.substr(0, name.rfind(kSpareSuffix)));
}

std::string AsideName(std::uint64_t number, AsideStage stage) {
  const std::string name = Text(kAsidePrefix, number);
  if (stage == AsideStage::kDraft) return name + ".tmp";
  return stage == AsideStage::kMoving ? name + ".moving" : name;
}

std::uint64_t LastAside(const std::vector<std::string>& names, AsideStage stage) {
  std::uint64_t last = 0;
  for (const std::string_view name : names) {
    if (!name.starts_with(kAsidePrefix)) continue;
    const std::uint64_t number = LeadingNumber(name.substr(kAsidePrefix.size()));
    if (name == AsideName(number, stage)) last = std::max(last, number);
  }
  return last;
}

Status CheckNotBackup(const std::string& path, const std::vector<std::string>& names) {
  if (std::ranges::count(names, kBackupName) != 0) {
    return Error(StatusCode::kForeignDirectory, path,
                 " is a backup; `synodctl restore` makes a data directory from it");
  }
  if (std::ranges::count(names, kRestoringName) == 0) return Status::Ok();
  return Error(StatusCode::kForeignDirectory, "a restore into ", path,
               " has not finished; empty the directory and restore again");
}

Result<std::uint64_t> FingerprintOf(FileSystem& files, const std::string& path) {
  return files.Fingerprint(PathIn(path, kLockName));
}

Status CheckInPlace(FileSystem& files, const std::string& path, std::uint64_t fingerprint) {
  const Result<std::uint64_t> found = FingerprintOf(files, path);
  if (found.ok() ? found.value() != fingerprint : found.status().code() == StatusCode::kNotFound) {
    return Error(StatusCode::kIoError, "the data directory ", path, ", or its file ", kLockName,
                 ", has been removed or replaced");
  }
  const Status usable = found.ok() ? files.CheckWritable(path) : found.status();
  if (usable.ok()) return Status::Ok();
  return Error(StatusCode::kIoError,
               "the data directory is read-only or out of reach: ", usable.message());
}

Result<LockedDirectory> LockDirectory(FileSystem& files, const std::string& path) {
  LockedDirectory locked;
  SYNOD_ASSIGN_OR_RETURN(locked.names, files.List(path));
  SYNOD_RETURN_IF_ERROR(CheckNotForeign(path, locked.names));
  SYNOD_ASSIGN_OR_RETURN(locked.lock, files.Open(PathIn(path, kLockName), OpenMode::kLock));
  SYNOD_RETURN_IF_ERROR(files.MakePrivate(path));  // Only now is it known to be this node's.
  SYNOD_ASSIGN_OR_RETURN(locked.fingerprint, FingerprintOf(files, path));
  SYNOD_ASSIGN_OR_RETURN(locked.names, files.List(path));
  return locked;
}

Result<LockedDirectory> LockForLog(FileSystem& files, const std::string& path) {
  SYNOD_RETURN_IF_ERROR(files.CreateDirectories(path));
  SYNOD_ASSIGN_OR_RETURN(LockedDirectory locked, LockDirectory(files, path));
  if (LastAside(locked.names, AsideStage::kMoving) != 0) {
    return Error(StatusCode::kCorruption, path, " holds a damaged log that is partly set aside");
  }
  if (LastAside(locked.names, AsideStage::kDone) != 0) {
    // Or a power cut could reopen the move over a new log.
    SYNOD_RETURN_IF_ERROR(files.SyncDirectory(path));
  }
  return locked;
}

}  // namespace synod::storage
