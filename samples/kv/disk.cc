#include "kv/disk.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <memory>
#include <system_error>
#include <utility>

namespace kv {
namespace {

leveldb::Status LastError(const std::string& path) {
  return leveldb::Status::IOError(path, std::generic_category().message(errno));
}

// A table that has gone or has a bad sector is as lost as one that fails its checksum.
leveldb::Status LastTableError(const std::string& path) {
  if (errno != ENOENT && errno != EIO) return LastError(path);
  return leveldb::Status::Corruption(path, std::generic_category().message(errno));
}

class TableFile final : public leveldb::RandomAccessFile {
 public:
  TableFile(std::string path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}
  ~TableFile() override { close(descriptor_); }

  leveldb::Status Read(std::uint64_t offset, std::size_t size, leveldb::Slice* result,
                       char* scratch) const override {
    const ssize_t count = pread(descriptor_, scratch, size, static_cast<off_t>(offset));
    if (count < 0) return LastTableError(path_);
    *result = {scratch, static_cast<std::size_t>(count)};
    return leveldb::Status::OK();
  }

 private:
  const std::string path_;
  const int descriptor_;
};

}  // namespace

leveldb::Status Disk::SyncDirectory(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return LastError(path);
  leveldb::Status synced = fsync(descriptor) == 0 ? leveldb::Status::OK() : LastError(path);
  close(descriptor);
  return synced;
}

leveldb::Status Disk::NewRandomAccessFile(const std::string& path,
                                          leveldb::RandomAccessFile** result) {
  *result = nullptr;
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return LastTableError(path);
  *result = new TableFile(path, descriptor);
  return leveldb::Status::OK();
}

leveldb::Status Disk::NewLogger(const std::string& path, leveldb::Logger** /*result*/) {
  return leveldb::Status::NotSupported(path);
}

void StartCompactionThread() {
  leveldb::Env::Default()->Schedule([](void*) {}, nullptr);
}

template <typename Step>
leveldb::Status DurableEnv::UnlessFailed(Step step) {
  const std::lock_guard lock(mutex_);
  if (failure_.ok()) failure_ = step();
  return failure_;
}

class DurableEnv::WriteAheadFile final : public leveldb::WritableFile {
 public:
  WriteAheadFile(DurableEnv& env, leveldb::WritableFile* file) : env_(env), file_(file) {}

  // LevelDB 1.23 drops a full file without closing it. A failure here fails the next append.
  ~WriteAheadFile() override { Close(); }

  leveldb::Status Append(const leveldb::Slice& bytes) override {
    return env_.UnlessFailed([&] { return file_->Append(bytes); });
  }
  leveldb::Status Flush() override {
    return env_.UnlessFailed([&] { return file_->Flush(); });
  }
  leveldb::Status Sync() override {
    return env_.UnlessFailed([&] { return file_->Sync(); });
  }
  leveldb::Status Close() override {
    if (std::exchange(closed_, true)) return leveldb::Status::OK();
    return env_.UnlessFailed([&] {
      const leveldb::Status synced = file_->Sync();
      return synced.ok() ? file_->Close() : synced;
    });
  }

 private:
  DurableEnv& env_;
  const std::unique_ptr<leveldb::WritableFile> file_;
  bool closed_ = false;
};

DurableEnv::DurableEnv(Disk& disk, std::string directory)
    : EnvWrapper(&disk), disk_(disk), directory_(std::move(directory)) {}

leveldb::Status DurableEnv::NewWritableFile(const std::string& path,
                                            leveldb::WritableFile** result) {
  leveldb::Status status = disk_.NewWritableFile(path, result);
  if (!status.ok() || !path.ends_with(".log")) return status;
  auto file = std::make_unique<WriteAheadFile>(*this, std::exchange(*result, nullptr));
  status = UnlessFailed([&] { return disk_.SyncDirectory(directory_); });
  if (status.ok()) *result = file.release();
  return status;
}

// Only CURRENT is ever renamed. LevelDB answers a failure by removing the manifest that the new
// CURRENT names, and a success by removing the old one, so a failed sync is not reported here: it
// shows in failure(), and RemoveFile keeps both.
leveldb::Status DurableEnv::RenameFile(const std::string& from, const std::string& to) {
  leveldb::Status renamed = disk_.RenameFile(from, to);
  if (renamed.ok()) UnlessFailed([&] { return disk_.SyncDirectory(directory_); });
  return renamed;
}

leveldb::Status DurableEnv::RemoveFile(const std::string& path) {
  const leveldb::Status failed = failure();
  return failed.ok() ? disk_.RemoveFile(path) : failed;
}

leveldb::Status DurableEnv::failure() {
  const std::lock_guard lock(mutex_);
  return failure_;
}

}  // namespace kv
