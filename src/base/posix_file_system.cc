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

#include "base/bytes.h"
#include "base/check.h"
#include "base/file_system.h"
#include "base/text.h"

namespace synod {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kUnlimitedBytes = std::uint64_t{1} << 62;  // Leaves room to add to it.

Status FromErrno(int error, std::string_view action, const std::string& path) {
  if (error == 0) return Status::Ok();
  StatusCode code = StatusCode::kIoError;
  if (error == ENOENT) code = StatusCode::kNotFound;
  if (error == ENOSPC || error == EDQUOT) code = StatusCode::kNoSpace;
  return Error(code, "cannot ", action, " ", path, ": ", std::generic_category().message(error));
}

// Returns errno, or 0.
int SyncNames(const fs::path& directory) {
  const int descriptor = open(directory.c_str(), O_CLOEXEC | O_RDONLY | O_DIRECTORY);
  if (descriptor < 0) return errno;
  const int error = fsync(descriptor) == 0 ? 0 : errno;
  close(descriptor);
  return error;
}

// Whoever made `directory` may not have synced its name yet, or may have died first. A parent that
// this user cannot read, or that is on a read-only file system, is not Synod's to sync.
Status SyncNameOfExisting(const fs::path& directory) {
  const fs::path parent = directory / "..";
  const int error = SyncNames(parent);
  if (error == EACCES || error == EINVAL || error == EROFS) return Status::Ok();
  return FromErrno(error, "sync", parent);
}

// Takes away the rights of the group and of others. False if that is not for this user to do, or if
// the file system has no modes.
Result<bool> CloseToOthers(const fs::path& path) {
  struct stat info{};
  if (lstat(path.c_str(), &info) != 0) {
    if (errno == ENOENT) return false;
    return FromErrno(errno, "find", path);
  }
  if (S_ISLNK(info.st_mode) || info.st_uid != geteuid()) return false;
  constexpr mode_t kOthers = S_IRWXG | S_IRWXO;
  if ((info.st_mode & kOthers) == 0) return true;
  if (chmod(path.c_str(), info.st_mode & ALLPERMS & ~kOthers) == 0) return true;
  if (errno == EPERM || errno == EOPNOTSUPP || errno == ENOSYS || errno == EROFS) return false;
  return FromErrno(errno, "change the mode of", path);
}

class PosixFile final : public File {
 public:
  PosixFile(int descriptor, std::string path) : descriptor_(descriptor), path_(std::move(path)) {}
  ~PosixFile() override {
    // A forked child shares the lock: closing would leave it to the child, and a child that
    // unlocked would take it from this process.
    if (locker_ != 0 && locker_ == getpid()) flock(descriptor_, LOCK_UN);
    close(descriptor_);
  }

  // Unlike fcntl's locks, flock also keeps out a second node in the same process.
  Status Lock() {
    if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0) {
      if (errno != EWOULDBLOCK) return FromErrno(errno, "lock", path_);
      return Error(StatusCode::kDirectoryLocked, path_, " is locked by a running node");
    }
    locker_ = getpid();
    return Status::Ok();
  }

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
      if (count < 0) {
        const int error = errno;
        if (error == EINVAL && StopDirectIo()) continue;
        return FromErrno(error, "write", path_);
      }
      bytes.remove_prefix(static_cast<std::size_t>(count));
      offset += static_cast<std::uint64_t>(count);
    }
    return Status::Ok();
  }

  // Without fallocate, the C library writes a byte to each block, which O_DIRECT would refuse.
  Status Allocate(std::uint64_t size) override {
    const int flags = fcntl(descriptor_, F_GETFL);
    fcntl(descriptor_, F_SETFL, flags & ~O_DIRECT);
    int error = EINTR;
    while (error == EINTR) error = posix_fallocate(descriptor_, 0, static_cast<off_t>(size));
    fcntl(descriptor_, F_SETFL, flags);
    return FromErrno(error, "allocate", path_);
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

  Result<std::uint64_t> StoredBytes() override {
    struct stat info{};
    SYNOD_RETURN_IF_ERROR(Check(fstat(descriptor_, &info), "stat"));
    return static_cast<std::uint64_t>(info.st_blocks) * S_BLKSIZE;
  }

  // Linux keeps a page, or a large folio of them, that lies only partly within the range.
  void DropCache(std::uint64_t offset, std::uint64_t size) override {
    constexpr std::uint64_t kFolioBytes = std::uint64_t{2} << 20;
    if (size == 0) return;  // To fadvise, that means the rest of the file.
    const std::uint64_t first = offset / kFolioBytes * kFolioBytes;
    const std::uint64_t end = (offset + size + kFolioBytes - 1) / kFolioBytes * kFolioBytes;
    posix_fadvise(descriptor_, static_cast<off_t>(first), static_cast<off_t>(end - first),
                  POSIX_FADV_DONTNEED);
  }

 private:
  // Some file systems accept O_DIRECT and then refuse the write, as ZFS does if it wants a larger
  // alignment. Through the cache is as safe, since Sync covers both. False if nothing has changed.
  bool StopDirectIo() const {
    const int flags = fcntl(descriptor_, F_GETFL);
    return flags >= 0 && (flags & O_DIRECT) != 0 &&
           fcntl(descriptor_, F_SETFL, flags & ~O_DIRECT) == 0;
  }

  Status Check(std::int64_t result, std::string_view action) const {
    return FromErrno(result == 0 ? 0 : errno, action, path_);
  }

  const int descriptor_;
  const std::string path_;
  pid_t locker_ = 0;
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
    if (mode == OpenMode::kLock) SYNOD_RETURN_IF_ERROR(file->Lock());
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
    bool durable = false;  // Whether the name of `parent` is known to be.
    const fs::path whole = (fs::path(".") / path / "").lexically_normal();
    for (const fs::path& name : fs::path(path)) {
      const fs::path child = parent / name;
      std::error_code unknown;  // Then mkdir says why.
      if (!fs::is_directory(child, unknown)) {
        // First, so that only the deepest directory of a path can ever lack its sync.
        if (!std::exchange(durable, true)) SYNOD_RETURN_IF_ERROR(SyncNameOfExisting(parent));
        const bool last = (child / "").lexically_normal() == whole;
        if (mkdir(child.c_str(), last ? 0700 : 0755) != 0 && errno != EEXIST) {
          return FromErrno(errno, "create the directory", path);
        }
        SYNOD_RETURN_IF_ERROR(SyncDirectory(parent));
      }
      parent = child;
    }
    return durable ? Status::Ok() : SyncNameOfExisting(parent);
  }

  Status MakePrivate(const std::string& directory) override {
    SYNOD_ASSIGN_OR_RETURN(const bool closed, CloseToOthers(fs::path(directory) / "."));
    if (closed) return Status::Ok();
    SYNOD_ASSIGN_OR_RETURN(const std::vector<std::string> names, List(directory));
    for (const std::string& name : names) {
      SYNOD_RETURN_IF_ERROR(CloseToOthers(fs::path(directory) / name).status());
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
    return FromErrno(SyncNames(directory), "sync", directory);
  }

  Result<std::uint64_t> FreeBytes(const std::string& directory) override {
    struct statvfs info{};
    if (TEMP_FAILURE_RETRY(statvfs(directory.c_str(), &info)) != 0) {
      return FromErrno(errno, "measure the free space of", directory);
    }
    if (info.f_blocks == 0) return kUnlimitedBytes;  // As on ramfs, and on tmpfs without a size.
    return std::uint64_t{info.f_bavail} * info.f_frsize;
  }

  // The device is left out, since its number may change with each boot.
  Result<std::uint64_t> Fingerprint(const std::string& path) override {
    struct statx info{};
    if (statx(AT_FDCWD, path.c_str(), 0, STATX_INO | STATX_BTIME, &info) != 0) {
      return FromErrno(errno, "find", path);
    }
    if ((info.stx_mask & STATX_BTIME) == 0) info.stx_btime = {};
    const auto born = static_cast<std::uint64_t>(info.stx_btime.tv_sec);
    return HashNumber(info.stx_ino, HashNumber(born, info.stx_btime.tv_nsec)) | 1;
  }

  Status CheckWritable(const std::string& directory) override {
    const bool writable = faccessat(AT_FDCWD, directory.c_str(), W_OK, AT_EACCESS) == 0;
    return FromErrno(writable ? 0 : errno, "write to", directory);
  }
};

}  // namespace

std::unique_ptr<FileSystem> NewPosixFileSystem() { return std::make_unique<PosixFileSystem>(); }

}  // namespace synod
