// Files behind an interface, so that the simulator can cut the power.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "synod/status.h"

namespace synod {

inline constexpr std::size_t kBlockBytes = 4096;

// Nothing written survives a power cut for certain until Sync has succeeded.
class File {
 public:
  virtual ~File() = default;

  // Shorter than `size` only at the end of the file.
  virtual Result<std::string> ReadAt(std::uint64_t offset, std::size_t size) = 0;
  virtual Status WriteAt(std::uint64_t offset, std::string_view bytes) = 0;

  // Grows the file to at least `size` and asks for its space. Some file systems, such as ZFS, grant
  // that and hold nothing back: StoredBytes tells.
  virtual Status Allocate(std::uint64_t size) = 0;
  virtual Status Truncate(std::uint64_t size) = 0;
  virtual Status Sync() = 0;
  virtual Result<std::uint64_t> Size() = 0;

  // The space that the file takes up, without holes and after compression. It may lag behind
  // writes.
  virtual Result<std::uint64_t> StoredBytes() { return Size(); }

  // A hint that the next read of this range should come from the disk, not from a cache.
  virtual void DropCache(std::uint64_t /*offset*/, std::uint64_t /*size*/) {}
};

enum class OpenMode : std::uint8_t {
  kRead,
  kWrite,  // Creates the file if it is missing, and keeps its contents if not.

  // The same, past the page cache. Offsets, sizes and buffers must be multiples of kBlockBytes.
  kWriteBlocks,

  // Like kWrite, with an exclusive lock until the file is closed, or else DirectoryLocked.
  kLock,
};

// Thread-safe. A missing file is NotFound and a full disk is NoSpace. A new, renamed or removed
// name survives a power cut for certain only once its directory has been synced.
class FileSystem {
 public:
  virtual ~FileSystem() = default;

  virtual Result<std::unique_ptr<File>> Open(const std::string& path, OpenMode mode) = 0;

  // The names in a directory, sorted.
  virtual Result<std::vector<std::string>> List(const std::string& directory) = 0;

  // Creates whatever part of the path is missing, durably. Only its owner can enter the last part.
  virtual Status CreateDirectories(const std::string& path) = 0;

  // Keeps other users from what is in `directory`, by closing it to them. If it belongs to someone
  // else, as a mount point may, it stays as it is and this user's entries in it are closed instead.
  virtual Status MakePrivate(const std::string& /*directory*/) { return Status::Ok(); }

  virtual Status Rename(const std::string& from, const std::string& to) = 0;

  // Gives the file `from` the new name `to` as well. Fails with Unsupported across file systems and
  // where links are not allowed.
  virtual Status Link(const std::string& from, const std::string& to) = 0;

  // Removes a file or a whole directory. It is no error if there is none.
  virtual Status Remove(const std::string& path) = 0;
  virtual Status SyncDirectory(const std::string& directory) = 0;

  // The space that is left for an ordinary user on the file system that holds `directory`.
  virtual Result<std::uint64_t> FreeBytes(const std::string& directory) = 0;

  // Not zero. It stays with a file through renames and restarts, and differs for a copy of it.
  virtual Result<std::uint64_t> Fingerprint(const std::string& path) = 0;

  // Fails unless names can be added to `directory`. Changes nothing.
  virtual Status CheckWritable(const std::string& directory) = 0;
};

std::unique_ptr<FileSystem> NewPosixFileSystem();

}  // namespace synod
