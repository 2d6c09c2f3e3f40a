#include "storage/index/contained_env.h"

#include <memory>
#include <utility>

namespace synod::storage {
namespace {

class TableFile final : public leveldb::RandomAccessFile {
 public:
  explicit TableFile(std::unique_ptr<File> file) : file_(std::move(file)) {}

  leveldb::Status Read(std::uint64_t offset, std::size_t size, leveldb::Slice* result,
                       char* scratch) const override {
    const Result<std::string> bytes = file_->ReadAt(offset, size);
    if (!bytes.ok()) return leveldb::Status::IOError(bytes.status().message());
    *result = {scratch, bytes.value().copy(scratch, size)};
    return leveldb::Status::OK();
  }

 private:
  const std::unique_ptr<File> file_;
};

class ContainedEnvImpl final : public leveldb::EnvWrapper {
 public:
  ContainedEnvImpl(FileSystem& files, ThreadPool& compactor)
      : EnvWrapper(leveldb::Env::Default()), files_(files), compactor_(compactor) {}

  void Schedule(void (*function)(void*), void* argument) override {
    compactor_.Post([function, argument] { function(argument); });
  }

  leveldb::Status NewRandomAccessFile(const std::string& path,
                                      leveldb::RandomAccessFile** result) override {
    Result<std::unique_ptr<File>> file = files_.Open(path, OpenMode::kRead);
    if (!file.ok()) return leveldb::Status::IOError(file.status().message());
    *result = new TableFile(std::move(file).value());
    return leveldb::Status::OK();
  }

  // LevelDB then keeps no text log, which would grow for as long as the node runs.
  leveldb::Status NewLogger(const std::string& path, leveldb::Logger** /*result*/) override {
    return leveldb::Status::NotSupported(path);
  }

 private:
  FileSystem& files_;
  ThreadPool& compactor_;
};

}  // namespace

ContainedEnv::ContainedEnv(FileSystem& files, ThreadPool& compactor)
    : env_(new ContainedEnvImpl(files, compactor)) {}

ContainedEnv::~ContainedEnv() { delete env_; }

}  // namespace synod::storage
