// Power cuts for LevelDB, as LogStorageConformanceOptions::crash needs them.
#pragma once

#include <leveldb/env.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <string>
#include <utility>

namespace synod::test {

// Real files, whose syncs it only notes. Creating, renaming and removing count as durable at once.
class LevelDbPower final : public leveldb::EnvWrapper {
 public:
  explicit LevelDbPower(bool syncs_work = true)
      : EnvWrapper(leveldb::Env::Default()), syncs_work_(syncs_work) {}

  // Each file keeps what is synced, and some of the rest. Nothing changes from then on.
  void Cut() {
    const std::lock_guard lock(mutex_);
    on_ = false;
    for (const auto& [path, synced] : std::exchange(synced_, {})) {
      if (!std::filesystem::exists(path)) continue;
      const std::uint64_t unsynced = std::filesystem::file_size(path) - synced;
      std::filesystem::resize_file(path, synced + random_() % (unsynced + 1));
    }
  }

  // While no database is open.
  void TurnOn() {
    const std::lock_guard lock(mutex_);
    on_ = true;
  }

  leveldb::Status NewWritableFile(const std::string& path, leveldb::WritableFile** file) override {
    return IfOn([&] {
      leveldb::Status status = target()->NewWritableFile(path, file);
      if (status.ok()) *file = new File(*this, path, *file);
      synced_[path] = 0;
      return status;
    });
  }

  leveldb::Status RenameFile(const std::string& from, const std::string& to) override {
    return IfOn([&] { return target()->RenameFile(from, to); });
  }

  leveldb::Status RemoveFile(const std::string& path) override {
    return IfOn([&] { return target()->RemoveFile(path); });
  }

 private:
  class File final : public leveldb::WritableFile {
   public:
    File(LevelDbPower& power, std::string path, leveldb::WritableFile* real)
        : power_(power), path_(std::move(path)), real_(real) {}

    leveldb::Status Append(const leveldb::Slice& bytes) override {
      return power_.IfOn([&] {
        size_ += bytes.size();
        const leveldb::Status status = real_->Append(bytes);
        return status.ok() ? real_->Flush() : status;
      });
    }

    leveldb::Status Sync() override {
      return power_.IfOn([&] {
        // Without its tables and manifest, LevelDB would not even open.
        if (power_.syncs_work_ || !path_.ends_with(".log")) power_.synced_[path_] = size_;
        return leveldb::Status::OK();
      });
    }

    leveldb::Status Flush() override { return leveldb::Status::OK(); }
    leveldb::Status Close() override { return real_->Close(); }

   private:
    LevelDbPower& power_;
    const std::string path_;
    const std::unique_ptr<leveldb::WritableFile> real_;
    std::uint64_t size_ = 0;
  };

  template <typename Work>
  leveldb::Status IfOn(const Work& work) {
    const std::lock_guard lock(mutex_);
    return on_ ? work() : leveldb::Status::IOError("the power is cut");
  }

  const bool syncs_work_;
  std::mutex mutex_;
  bool on_ = true;
  std::map<std::string, std::uint64_t> synced_;
  std::mt19937_64 random_;
};

}  // namespace synod::test
