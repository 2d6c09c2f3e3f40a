// Reads a data directory's log without changing a byte. Log::Open would recover it, and fails where
// damage has cost more than values.
#pragma once

#include <cstdint>
#include <functional>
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

using ScanProgress = std::function<void(std::uint64_t done_bytes, std::uint64_t total_bytes)>;

class StoredLog {
 public:
  // A record that is `from_summary` is known only by the next write's summary, and has no value.
  using Visitor = std::function<void(const Record&, const storage::Place&, bool from_summary)>;

  // Fails unless `directory` holds a log, and enough of its manifest to check the records. `files`
  // must outlive it.
  static Result<StoredLog> Open(FileSystem& files, std::string directory);

  const std::string& directory() const { return directory_; }
  const storage::Manifest& manifest() const { return manifest_; }
  const std::vector<std::string>& names() const { return names_; }
  FileSystem& files() const { return *files_; }
  bool Holds(std::string_view name) const;

  // Visits the records in order, and returns what is wrong. Of a damaged write it visits those that
  // pass their checksums, and then all that its summary lists. It leaves out a torn tail.
  Result<std::vector<Finding>> Scan(const Visitor& visit, const ScanProgress& progress) const;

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
