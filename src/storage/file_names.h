// The names in a log's directory, and whether a directory is a log's at all.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/file_system.h"

namespace synod::storage {

inline constexpr std::string_view kManifestName = "synod.manifest";
inline constexpr std::string_view kNewManifestName = "synod.manifest.tmp";
inline constexpr std::string_view kManifestCopyName = "synod.manifest.copy";
inline constexpr std::string_view kIndexName = "index";
inline constexpr std::string_view kReserveName = "reserve";
inline constexpr std::string_view kSpareSuffix = ".spare";
inline constexpr std::string_view kMarkName = "synod.damaged";
inline constexpr std::string_view kNewMarkName = "synod.damaged.tmp";

// These take the place of the manifest and the segments when the log is in a user's LogStorage.
inline constexpr std::string_view kCustomHeadName = "synod.storage";
inline constexpr std::string_view kNewCustomHeadName = "synod.storage.tmp";
inline constexpr std::string_view kCustomDirectoryName = "log-storage";

// No node starts in a directory that holds one of these.
inline constexpr std::string_view kBackupName = "synod.backup";
inline constexpr std::string_view kRestoringName = "synod.restoring";

std::string PathIn(const std::string& directory, std::string_view name);

std::string SegmentName(std::uint64_t sequence);
std::optional<std::uint64_t> SequenceOf(const std::string& name);
bool IsSpare(const std::string& name);

// The name of the subdirectory that takes a damaged log shows how far the move has come.
enum class AsideStage : std::uint8_t {
  kDraft,   // It holds only links and the reason. The log is whole in its place.
  kMoving,  // The log is leaving, and must not be opened.
  kDone,
};

std::string AsideName(std::uint64_t number, AsideStage stage);

// The highest number among the `names` in that stage, or 0.
std::uint64_t LastAside(const std::vector<std::string>& names, AsideStage stage);

// ForeignDirectory if `names` show a backup, or a restore that has not finished.
Status CheckNotBackup(const std::string& path, const std::vector<std::string>& names);

// Of a directory that has been locked. A copy of the directory has another.
Result<std::uint64_t> FingerprintOf(FileSystem& files, const std::string& path);

// Open files take writes long after their names are gone. So this fails, with IoError, if `path` is
// no longer the directory that had `fingerprint`, or has become read-only.
Status CheckInPlace(FileSystem& files, const std::string& path, std::uint64_t fingerprint);

struct LockedDirectory {
  std::unique_ptr<File> lock;
  std::uint64_t fingerprint = 0;
  std::vector<std::string> names;  // Sorted, and listed under the lock.
};

// Fails with DirectoryLocked, or with ForeignDirectory and then creates nothing.
Result<LockedDirectory> LockDirectory(FileSystem& files, const std::string& path);

// The same for a log that is to be opened. Creates `path`, and refuses a log partly set aside.
Result<LockedDirectory> LockForLog(FileSystem& files, const std::string& path);

}  // namespace synod::storage
