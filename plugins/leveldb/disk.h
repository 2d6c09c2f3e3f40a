#pragma once

#include <leveldb/env.h>
#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <string>

namespace synod::ldb {

// The files under LevelDB. A test can put a faulty disk in its place.
class Disk {
 public:
  virtual ~Disk() = default;

  virtual leveldb::Env& env() { return *leveldb::Env::Default(); }
  virtual leveldb::Status SyncDirectory(const std::string& path);
  virtual std::uint64_t FreeBytes(const std::string& path);  // Unlimited if it is not known.
  virtual ssize_t Read(int descriptor, char* to, std::size_t size, std::uint64_t offset);  // pread.

  // Whether the synced file at `path` can be read from the disk itself, and not from the cache.
  bool Answers(const std::string& path);
};

leveldb::Status LastError(const std::string& path);  // That of errno.

}  // namespace synod::ldb
