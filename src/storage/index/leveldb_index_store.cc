#include <leveldb/db.h>
#include <leveldb/write_batch.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "base/check.h"
#include "base/file_system.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "storage/index/contained_env.h"
#include "storage/index_store.h"

namespace synod {
namespace {

Status FromLevelDb(const leveldb::Status& status) {
  if (status.ok()) return Status::Ok();
  const std::string text = status.ToString();
  StatusCode code = status.IsCorruption() ? StatusCode::kCorruption : StatusCode::kIoError;
  for (const int error : {ENOSPC, EDQUOT}) {  // LevelDB keeps only the error's text.
    if (text.ends_with(std::generic_category().message(error))) code = StatusCode::kNoSpace;
  }
  return Error(code, "LevelDB: ", text);
}

class LevelDbIndexStore final : public IndexStore {
 public:
  explicit LevelDbIndexStore(std::shared_ptr<ThreadPool> compactor)
      : compactor_(std::move(compactor)) {}

  Status Open(const std::string& path) {
    // LevelDB would ignore why it cannot make the directory, and report a missing file.
    SYNOD_RETURN_IF_ERROR(files_->CreateDirectories(path));
    leveldb::Options options;
    options.env = env_.get();
    options.create_if_missing = true;
    options.paranoid_checks = true;
    options.write_buffer_size = std::size_t{2} << 20;
    options.max_file_size = std::size_t{16} << 20;
    options.max_open_files = 74;  // The least that LevelDB takes: 64 tables.
    leveldb::DB* database = nullptr;
    const leveldb::Status status = leveldb::DB::Open(options, path, &database);
    database_.reset(database);
    return FromLevelDb(status);
  }

  Status Write(const Batch& batch) override {
    leveldb::WriteBatch changes;
    for (const auto& [key, value] : batch) {
      if (value) {
        changes.Put(key, *value);
      } else {
        changes.Delete(key);
      }
    }
    return FromLevelDb(database_->Write({}, &changes));
  }

  Result<std::optional<std::string>> Get(const std::string& key) override {
    std::string value;
    const leveldb::Status status = database_->Get(Verified(), key, &value);
    if (status.IsNotFound()) return std::nullopt;
    SYNOD_RETURN_IF_ERROR(FromLevelDb(status));
    return value;
  }

  Result<Rows> Scan(const std::string& first, const std::string& end, std::size_t limit) override {
    Rows rows;
    const std::unique_ptr<leveldb::Iterator> row(database_->NewIterator(Verified()));
    for (row->Seek(first); row->Valid() && row->key().compare(end) < 0; row->Next()) {
      rows.emplace(row->key().ToString(), row->value().ToString());
      if (rows.size() == limit) break;
    }
    SYNOD_RETURN_IF_ERROR(FromLevelDb(row->status()));
    return rows;
  }

 private:
  static leveldb::ReadOptions Verified() {
    leveldb::ReadOptions options;
    options.verify_checksums = true;
    return options;
  }

  const std::unique_ptr<FileSystem> files_ = NewPosixFileSystem();
  const std::shared_ptr<ThreadPool> compactor_;
  // Outlives the database, which waits for its compaction.
  const storage::ContainedEnv env_{*files_, *compactor_};
  std::unique_ptr<leveldb::DB> database_;
};

}  // namespace

IndexStoreOpener LevelDbOpener() {
  std::shared_ptr<ThreadPool> compactor;
  Status started;
  try {
    compactor = std::make_shared<ThreadPool>("synod-compact", 1, nullptr);
  } catch (const std::system_error& error) {
    started =
        Error(StatusCode::kIoError, "the system refused a thread for the index: ", error.what());
  }
  return [compactor, started](const std::string& path) -> Result<std::unique_ptr<IndexStore>> {
    SYNOD_RETURN_IF_ERROR(started);
    auto store = std::make_unique<LevelDbIndexStore>(compactor);
    SYNOD_RETURN_IF_ERROR(store->Open(path));
    return store;
  };
}

}  // namespace synod
