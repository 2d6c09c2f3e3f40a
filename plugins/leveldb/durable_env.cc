#include "durable_env.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <filesystem>
#include <memory>
#include <mutex>
#include <system_error>
#include <utility>

#include "recovery.h"

namespace synod::ldb {
namespace {

// A file with a bad sector is as lost as one that fails its checksum. A disk that is away for a
// moment gives the same error, so it counts only twice in a row, and while the disk answers.
template <typename Read>
leveldb::Status ReadOrFindDamage(Disk& disk, const std::string& path, Read read) {
  constexpr int kTries = 2;
  for (int tries = 0; tries < kTries; ++tries) {
    leveldb::Status status = read();
    if (!status.IsIOError() || !status.ToString().ends_with(std::generic_category().message(EIO)) ||
        !disk.Answers(std::filesystem::path(path).replace_filename("CURRENT"))) {
      return status;
    }
  }
  return leveldb::Status::Corruption(path, std::generic_category().message(EIO));
}

class TableFile final : public leveldb::RandomAccessFile {
 public:
  TableFile(Disk& disk, std::string path, int descriptor)
      : disk_(disk), path_(std::move(path)), descriptor_(descriptor) {}
  ~TableFile() override { close(descriptor_); }

  leveldb::Status Read(std::uint64_t offset, std::size_t size, leveldb::Slice* result,
                       char* scratch) const override {
    return ReadOrFindDamage(disk_, path_, [&] {
      const ssize_t count = disk_.Read(descriptor_, scratch, size, offset);
      if (count < 0) return LastError(path_);
      *result = {scratch, static_cast<std::size_t>(count)};
      return leveldb::Status::OK();
    });
  }

 private:
  Disk& disk_;
  const std::string path_;
  const int descriptor_;
};

// The first `bytes` of a file.
class FileStart final : public leveldb::SequentialFile {
 public:
  FileStart(leveldb::SequentialFile* file, std::uint64_t bytes) : file_(file), left_(bytes) {}

  leveldb::Status Read(std::size_t size, leveldb::Slice* result, char* scratch) override {
    leveldb::Status read = file_->Read(std::min<std::uint64_t>(size, left_), result, scratch);
    if (read.ok()) left_ -= result->size();
    return read;
  }
  leveldb::Status Skip(std::uint64_t size) override {
    left_ -= std::min(size, left_);
    return file_->Skip(size);
  }

 private:
  const std::unique_ptr<leveldb::SequentialFile> file_;
  std::uint64_t left_;
};

// Keeps the first failure. What followed a failed step could not be read back.
class FailureLatch {
 public:
  // Runs `step` unless one has failed before.
  template <typename Step>
  leveldb::Status UnlessFailed(Step step) {
    const std::lock_guard lock(mutex_);
    if (failure_.ok()) failure_ = step();
    return failure_;
  }

  leveldb::Status failure() { return UnlessFailed(leveldb::Status::OK); }

 private:
  std::mutex mutex_;
  leveldb::Status failure_;
};

class WriteAheadFile final : public leveldb::WritableFile {
 public:
  WriteAheadFile(FailureLatch& latch, leveldb::WritableFile* file) : latch_(latch), file_(file) {}

  // LevelDB 1.23 drops a full file without closing it. A failure here fails the next append.
  ~WriteAheadFile() override { Close(); }

  leveldb::Status Append(const leveldb::Slice& bytes) override {
    return latch_.UnlessFailed([&] { return file_->Append(bytes); });
  }
  leveldb::Status Flush() override {
    return latch_.UnlessFailed([&] { return file_->Flush(); });
  }
  leveldb::Status Sync() override {
    latch_.UnlessFailed([&] { return file_->Sync(); });
    return leveldb::Status::OK();  // Handle says why.
  }
  leveldb::Status Close() override {
    if (std::exchange(closed_, true)) return leveldb::Status::OK();
    return latch_.UnlessFailed([&] {
      const leveldb::Status synced = file_->Sync();
      return synced.ok() ? file_->Close() : synced;
    });
  }

 private:
  FailureLatch& latch_;
  const std::unique_ptr<leveldb::WritableFile> file_;
  bool closed_ = false;
};

}  // namespace

class DurableEnv::Env final : public leveldb::EnvWrapper {
 public:
  Env(Disk& disk, std::string directory)
      : EnvWrapper(&disk.env()), disk_(disk), directory_(std::move(directory)) {}

  leveldb::Status failure() { return latch_.failure(); }
  std::uint64_t write_ahead_files() const { return write_ahead_files_; }
  void RefuseTables() { refuses_tables_ = true; }

  // An opening begins with this.
  leveldb::Status LockFile(const std::string& path, leveldb::FileLock** lock) override {
    leveldb::Status locked = target()->LockFile(path, lock);
    if (locked.ok()) Recovery(*target(), directory_).RemoveLeftovers();
    return locked;
  }

  // Only an opening reads files in sequence.
  leveldb::Status NewSequentialFile(const std::string& path,
                                    leveldb::SequentialFile** result) override {
    *result = nullptr;
    std::uint64_t bytes = 0;
    leveldb::Status status = ReadOrFindDamage(
        disk_, path, [&] { return Recovery(*target(), directory_).UsableBytes(path, bytes); });
    if (status.ok()) status = target()->NewSequentialFile(path, result);
    if (status.ok()) *result = new FileStart(*result, bytes);
    return status;
  }

  // Mapped tables would count as resident memory, and a disk error in one would end the process.
  leveldb::Status NewRandomAccessFile(const std::string& path,
                                      leveldb::RandomAccessFile** result) override {
    *result = nullptr;
    const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0 && errno == ENOENT)
      return leveldb::Status::Corruption(path, std::generic_category().message(ENOENT));
    if (descriptor < 0) return LastError(path);
    *result = new TableFile(disk_, path, descriptor);
    return leveldb::Status::OK();
  }

  // The text log would grow for as long as the node runs.
  leveldb::Status NewLogger(const std::string& path, leveldb::Logger** /*result*/) override {
    return leveldb::Status::NotSupported(path);
  }

  leveldb::Status NewWritableFile(const std::string& path,
                                  leveldb::WritableFile** result) override {
    if (refuses_tables_ && path.ends_with(".ldb")) {
      return leveldb::Status::IOError(path, "the database is closing");
    }
    leveldb::Status status = target()->NewWritableFile(path, result);
    if (!status.ok() || !path.ends_with(".log")) return status;
    auto file = std::make_unique<WriteAheadFile>(latch_, std::exchange(*result, nullptr));
    status = SyncDirectory();
    if (!status.ok()) return status;
    *result = file.release();
    ++write_ahead_files_;
    return status;
  }

  // Only CURRENT is ever renamed. LevelDB answers a failure by removing the manifest that the new
  // CURRENT names, and a success by removing the old one, so a failed sync is not reported here: it
  // shows in failure(), and RemoveFile keeps both.
  leveldb::Status RenameFile(const std::string& from, const std::string& to) override {
    leveldb::Status renamed = target()->RenameFile(from, to);
    if (renamed.ok()) SyncDirectory();
    return renamed;
  }

  leveldb::Status RemoveFile(const std::string& path) override {
    const leveldb::Status failed = failure();
    return failed.ok() ? target()->RemoveFile(path) : failed;
  }

 private:
  leveldb::Status SyncDirectory() {
    return latch_.UnlessFailed([&] { return disk_.SyncDirectory(directory_); });
  }

  Disk& disk_;
  const std::string directory_;
  FailureLatch latch_;
  std::atomic<std::uint64_t> write_ahead_files_ = 0;
  std::atomic<bool> refuses_tables_ = false;
};

DurableEnv::DurableEnv(Disk& disk, const std::string& directory) : env_(new Env(disk, directory)) {}
DurableEnv::~DurableEnv() { delete env_; }

leveldb::Env* DurableEnv::get() const { return env_; }
leveldb::Status DurableEnv::failure() const { return env_->failure(); }
std::uint64_t DurableEnv::write_ahead_files() const { return env_->write_ahead_files(); }
void DurableEnv::RefuseTables() { env_->RefuseTables(); }

}  // namespace synod::ldb
