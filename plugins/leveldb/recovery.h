#pragma once

#include <leveldb/env.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "manifest.h"

namespace synod::ldb {

// What LevelDB's own opening lacks after a power cut or on a full disk. Use it only while holding
// the directory's lock, before the database is open.
class Recovery {
 public:
  Recovery(leveldb::Env& env, std::string directory)
      : env_(env), directory_(std::move(directory)) {}

  // Removes the tables and the empty write-ahead files that no manifest names, which failed
  // compactions and openings leave. LevelDB does so only after it has written new files, for which
  // these may leave no room. It removes nothing if a file that holds data seems to be missing.
  void RemoveLeftovers();

  // How much of a file LevelDB is to read. A power cut can leave any bytes in place of those that
  // were not synced, and LevelDB would take them for damage, or skip them and go on. Corruption if
  // the bad bytes are known to have been synced.
  leveldb::Status UsableBytes(const std::string& path, std::uint64_t& bytes);

 private:
  using NumberedFiles = std::map<std::uint64_t, std::string>;

  // The paths of those of `names_` that are `prefix`, a number and `suffix`, by that number.
  NumberedFiles Files(std::string_view prefix, std::string_view suffix) const;

  leveldb::Status ReadCurrentManifest(std::optional<Manifest>& manifest);
  leveldb::Status UsableBytesOfManifest(const std::string& path, std::uint64_t& bytes);
  leveldb::Status UsableBytesOfWriteAheadFile(const std::string& path, std::uint64_t& bytes);
  bool HasFilesOf(const Manifest& manifest) const;
  bool IsEmpty(const std::string& path);

  leveldb::Env& env_;
  const std::string directory_;
  std::vector<std::string> names_;  // In the directory. Each public method lists them anew.
};

}  // namespace synod::ldb
