// The files under LevelDB.
#pragma once

#include <leveldb/env.h>

#include <mutex>
#include <string>

namespace kv {

// LevelDB's own Env, but it can sync a directory, maps nothing into memory and keeps no text log.
class Disk : public leveldb::EnvWrapper {
 public:
  Disk() : EnvWrapper(leveldb::Env::Default()) {}

  virtual leveldb::Status SyncDirectory(const std::string& path);

  // Mapped tables would count as resident memory, and a disk error in one would end the process.
  leveldb::Status NewRandomAccessFile(const std::string& path,
                                      leveldb::RandomAccessFile** result) override;

  // The text log would grow for as long as the node runs.
  leveldb::Status NewLogger(const std::string& path, leveldb::Logger** result) override;
};

// LevelDB would start its one thread at the first compaction, and throw if it cannot. This starts
// it now, or throws std::system_error.
void StartCompactionThread();

// Makes a synced write cover all earlier ones. LevelDB alone syncs only the newest write-ahead
// file, and not its name. Serves one opening of one database.
class DurableEnv final : public leveldb::EnvWrapper {
 public:
  DurableEnv(Disk& disk, std::string directory);

  leveldb::Status NewWritableFile(const std::string& path, leveldb::WritableFile** result) override;
  leveldb::Status RenameFile(const std::string& from, const std::string& to) override;
  leveldb::Status RemoveFile(const std::string& path) override;

  // The first failed append or sync. The database must then be opened anew.
  leveldb::Status failure();

 private:
  class WriteAheadFile;

  // Runs `step` unless one has failed before. What followed a failed step could not be read back.
  template <typename Step>
  leveldb::Status UnlessFailed(Step step);

  Disk& disk_;
  const std::string directory_;
  std::mutex mutex_;
  leveldb::Status failure_;
};

}  // namespace kv
