#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include "base/check.h"
#include "base/file_system.h"
#include "base/text.h"

namespace synod {
namespace {

namespace fs = std::filesystem;

Status FromErrno(int error, std::string_view action, const std::string& path) {
  if (error == 0) return Status::Ok();
  StatusCode code = StatusCode::kIoError;
  if (error == ENOENT) code = StatusCode::kNotFound;
  if (error == ENOSPC || error == EDQUOT) code = StatusCode::kNoSpace;
  return Error(code, "cannot ", action, " ", path, ": ", std::generic_category().message(error));
}

class PosixFile final : public File {
 public:
  PosixFile(int descriptor, std::string path) : descriptor_(descriptor), path_(std::move(path)) {}
  ~PosixFile() override { close(descriptor_); }

  Result<std::string> ReadAt(std::uint64_t offset, std::size_t size) override {
    std::string bytes(size, '\0');
    std::size_t done = 0;
    while (done < size) {
      const ssize_t count = TEMP_FAILURE_RETRY(
          pread(descriptor_, bytes.data() + done, size - done, static_cast<off_t>(offset + done)));
      if (count < 0) return FromErrno(errno, "read", path_);
      if (count == 0) break;
      done += static_cast<std::size_t>(count);
    }
    bytes.resize(done);
    return bytes;
  }

  Status WriteAt(std::uint64_t offset, std::string_view bytes) override {
    while (!bytes.empty()) {
      const ssize_t count = TEMP_FAILURE_RETRY(
          pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset)));
      if (count < 0) return FromErrno(errno, "write", path_);
      bytes.remove_prefix(static_cast<std::size_t>(count));
      offset += static_cast<std::uint64_t>(count);
    }
    return Status::Ok();
  }

  Status Allocate(std::uint64_t size) override {
    const auto length = static_cast<off_t>(size);
    if (TEMP_FAILURE_RETRY(fallocate(descriptor_, 0, 0, length)) == 0) return Status::Ok();
    if (errno != EOPNOTSUPP) return FromErrno(errno, "allocate", path_);
    SYNOD_ASSIGN_OR_RETURN(const std::uint64_t present, Size());
    return Truncate(std::max(present, size));  // This file system cannot reserve space.
  }

  Status Truncate(std::uint64_t size) override {
    return Check(TEMP_FAILURE_RETRY(ftruncate(descriptor_, static_cast<off_t>(size))), "truncate");
  }

  Status Sync() override { return Check(fdatasync(descriptor_), "sync"); }

  Result<std::uint64_t> Size() override {
    struct stat info{};
    SYNOD_RETURN_IF_ERROR(Check(fstat(descriptor_, &info), "stat"));
    return static_cast<std::uint64_t>(info.st_size);
  }

 private:
  Status Check(std::int64_t result, std::string_view action) const {
    return FromErrno(result == 0 ? 0 : errno, action, path_);
  }

  const int descriptor_;
  const std::string path_;
};

class PosixFileSystem final : public FileSystem {
 public:
  Result<std::unique_ptr<File>> Open(const std::string& path, OpenMode mode) override {
    const int flags = O_CLOEXEC | (mode == OpenMode::kRead ? O_RDONLY : O_RDWR | O_CREAT);
    const int descriptor = open(path.c_str(), flags, 0600);
    if (descriptor < 0) return FromErrno(errno, "open", path);
    auto file = std::make_unique<PosixFile>(descriptor, path);
    // A file system that refuses O_DIRECT is slower, and as safe: every write is still synced.
    if (mode == OpenMode::kWriteBlocks) fcntl(descriptor, F_SETFL, O_DIRECT);
    // Unlike fcntl's locks, flock also keeps out a second node in the same process.
    if (mode == OpenMode::kLock && flock(descriptor, LOCK_EX | LOCK_NB) != 0) {
      if (errno != EWOULDBLOCK) return FromErrno(errno, "lock", path);
      return Error(StatusCode::kDirectoryLocked, path, " is locked by a running node");
    }
    return file;
  }

  Result<std::vector<std::string>> List(const std::string& directory) override {
    std::vector<std::string> names;
    std::error_code error;
    for (fs::directory_iterator entry(directory, error), end; !error && entry != end;
         entry.increment(error)) {
      names.push_back(entry->path().filename());
    }
    SYNOD_RETURN_IF_ERROR(FromErrno(error.value(), "list", directory));
    std::ranges::sort(names);
    return names;
  }

  Status CreateDirectories(const std::string& path) override {
    fs::path parent = ".";
    for (const fs::path& name : fs::path(path)) {
      const fs::path child = parent / name;
      if (mkdir(child.c_str(), 0755) == 0) {
        SYNOD_RETURN_IF_ERROR(SyncDirectory(parent));
      } else if (errno != EEXIST) {
        return FromErrno(errno, "create the directory", path);
      }
      parent = child;
    }
    return Status::Ok();
  }

  Status Rename(const std::string& from, const std::string& to) override {
    return FromErrno(rename(from.c_str(), to.c_str()) == 0 ? 0 : errno, "rename", from);
  }

  Status Link(const std::string& from, const std::string& to) override {
    const int error = link(from.c_str(), to.c_str()) == 0 ? 0 : errno;
    Status status = FromErrno(error, Text("link ", from, " to"), to);
    if (error == EXDEV || error == EPERM || error == EMLINK || error == EOPNOTSUPP) {
      return {StatusCode::kUnsupported, status.message()};
    }
    return status;
  }

  Status Remove(const std::string& path) override {
    std::error_code error;
    fs::remove_all(path, error);
    return FromErrno(error.value(), "remove", path);
  }

  Status SyncDirectory(const std::string& directory) override {
    const int descriptor = open(directory.c_str(), O_CLOEXEC | O_RDONLY | O_DIRECTORY);
    if (descriptor < 0) return FromErrno(errno, "open", directory);
    const int error = fsync(descriptor) == 0 ? 0 : errno;
    close(descriptor);
    return FromErrno(error, "sync", directory);
  }

  Result<std::uint64_t> FreeBytes(const std::string& directory) override {
    struct statvfs info{};
    if (TEMP_FAILURE_RETRY(statvfs(directory.c_str(), &info)) != 0) {
      return FromErrno(errno, "measure the free space of", directory);
    }
    return std::uint64_t{info.f_bavail} * info.f_frsize;
  }
};

}  // namespace

std::unique_ptr<FileSystem> NewPosixFileSystem() { return std::make_unique<PosixFileSystem>(); }

}  // namespace synod
