// Reads a data directory's log without changing a byte. Log::Open would recover it, and fails where
// damage has cost more than values.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/file_system.h"
#include "storage/segments/format.h"
#include "storage/segments/manifest.h"

namespace synod::offline {

struct Finding {
  enum class Kind : std::uint8_t { kDamage, kTornTail };

  Kind kind = Kind::kDamage;
  std::string message;
  std::string file{};  // Within the directory. Empty if no one file is at fault.
  std::optional<std::uint64_t> offset{};
};

class StoredLog {
 public:
  // Fails unless `directory` holds a log, and enough of its manifest to check the records. `files`
  // must outlive it.
  static Result<StoredLog> Open(FileSystem& files, std::string directory);

  const std::string& directory() const { return directory_; }
  const storage::Manifest& manifest() const { return manifest_; }
  const std::vector<Finding>& manifest_findings() const { return manifest_findings_; }
  const std::vector<std::string>& names() const { return names_; }
  FileSystem& files() const { return *files_; }
  bool Holds(std::string_view name) const;

  Result<Record> Read(const storage::Place& place);

  // Corruption if the file is missing.
  Result<std::unique_ptr<File>> OpenSegment(std::uint64_t sequence) const;

 private:
  StoredLog(FileSystem& files, std::string directory)
      : files_(&files), directory_(std::move(directory)) {}

  Status LoadManifest();
  std::optional<std::uint64_t> GuessSalt() const;
  bool StartsAWrite(std::uint64_t salt, std::uint64_t sequence) const;
  void AddUnlistedSegments(bool guessed);

  FileSystem* files_;
  std::string directory_;
  std::vector<std::string> names_;
  storage::Manifest manifest_;
  std::vector<Finding> manifest_findings_;
  std::uint64_t open_sequence_ = 0;
  std::unique_ptr<File> open_segment_;
};

}  // namespace synod::offline
