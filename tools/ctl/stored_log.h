// Reads a data directory's log without changing a byte. Log::Open would recover it, and stops at
// the first damage.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/file_system.h"
#include "ctl/console.h"
#include "storage/format.h"
#include "storage/manifest.h"

namespace synod::ctl {

struct Finding {
  enum class Kind : std::uint8_t { kDamage, kTornTail };

  Kind kind = Kind::kDamage;
  std::string message;
  std::string file{};  // Within the directory. Empty if no one file is at fault.
  std::optional<std::uint64_t> offset{};
};

// Keeps nodes out of a directory. Fails if one is in it, and creates no file.
class SharedLock {
 public:
  explicit SharedLock(const std::string& directory);
  SharedLock(const SharedLock&) = delete;
  SharedLock& operator=(const SharedLock&) = delete;
  ~SharedLock();

 private:
  int descriptor_;
};

class StoredLog {
 public:
  using Visitor = std::function<void(const Record&, const storage::Place&)>;

  // Fails unless `directory` holds a log whose manifest can be read.
  explicit StoredLog(std::string directory);

  const std::string& directory() const { return directory_; }
  const storage::Manifest& manifest() const { return manifest_; }
  FileSystem& files() const { return *files_; }
  bool Holds(std::string_view name) const;

  // Visits the records of all valid writes, in order, and returns what is wrong with the rest.
  std::vector<Finding> Scan(const Visitor& visit, Console& console);

  Record Read(const storage::Place& place);

 private:
  class Scanner;

  Result<std::unique_ptr<File>> OpenSegment(std::uint64_t sequence) const;

  const std::string directory_;
  const std::unique_ptr<FileSystem> files_ = NewPosixFileSystem();
  std::vector<std::string> names_;
  storage::Manifest manifest_;
  std::uint64_t open_sequence_ = 0;
  std::unique_ptr<File> open_segment_;
};

}  // namespace synod::ctl
