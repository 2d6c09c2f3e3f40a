// The two files that each hold a log's manifest.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "base/file_system.h"
#include "storage/segments/manifest.h"

namespace synod::storage {

// The main file is replaced first, and the copy is then overwritten in place. Nothing acts on a
// manifest before both have it. So a copy that is one step behind is as good as a crash before that
// step. Not thread-safe.
class ManifestFiles {
 public:
  struct Found {
    std::optional<Manifest> manifest;  // Null if there is none.
    bool in_both = false;
    std::string damage{};  // What is wrong with one of the files, unless a crash explains it.
  };

  ManifestFiles(FileSystem& files, std::string directory)
      : files_(files), directory_(std::move(directory)) {}

  // Fails if neither file can be read, or the main one has a newer format.
  Result<Found> Load() const;

  // A failure of Prepare has no effect. After a failure of Commit either manifest may count.
  Status Prepare(const Manifest& manifest);
  Status Commit(const Manifest& manifest);

 private:
  Result<std::string> ReadFile(std::string_view name) const;

  FileSystem& files_;
  std::string directory_;
};

}  // namespace synod::storage
