#include "disk.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace synod::ldb {

leveldb::Status Disk::SyncDirectory(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return LastError(path);
  leveldb::Status synced = fsync(descriptor) == 0 ? leveldb::Status::OK() : LastError(path);
  close(descriptor);
  return synced;
}

leveldb::Status LastError(const std::string& path) {
  return leveldb::Status::IOError(path, std::generic_category().message(errno));
}

}  // namespace synod::ldb
