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

ssize_t Disk::Read(int descriptor, char* to, std::size_t size, std::uint64_t offset) {
  return pread(descriptor, to, size, static_cast<off_t>(offset));
}

bool Disk::Answers(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED);
  char byte = 0;
  const bool answers = Read(descriptor, &byte, 1, 0) == 1;
  close(descriptor);
  return answers;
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
