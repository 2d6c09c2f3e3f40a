#include "disk.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

namespace synod::ldb {

leveldb::Status Disk::SyncDirectory(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return LastError(path);
  leveldb::Status synced = fsync(descriptor) == 0 ? leveldb::Status::OK() : LastError(path);
  close(descriptor);
  return synced;
}

std::uint64_t Disk::FreeBytes(const std::string& path) {
  std::error_code error;
  const std::filesystem::space_info space = std::filesystem::space(path, error);
  return error || space.capacity == 0 ? UINT64_MAX : space.available;  // As ramfs has no capacity.
}

leveldb::Status LastError(const std::string& path) {
  return leveldb::Status::IOError(path, std::generic_category().message(errno));
}

}  // namespace synod::ldb
