#pragma once

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <system_error>
#include <utility>

#include "leveldb/disk.h"

namespace synod::test {

// A disk that can fill up and lose power.
class FaultyDisk final : public ldb::Disk, private leveldb::EnvWrapper {
 public:
  FaultyDisk() : EnvWrapper(leveldb::Env::Default()) {}

  leveldb::Env& env() override { return *this; }

  // The append that meets the end of the room is cut there.
  std::atomic<std::int64_t> room = INT64_MAX;
  std::atomic<bool> syncs_fail = false;

  // Keeps full write-ahead files from becoming tables, until the power is cut.
  std::atomic<bool> holds_compaction = false;

  // Runs on LevelDB's thread, before it makes a table. Set it while that thread is idle.
  std::function<void()> before_table;

  // From now on nothing reaches the disk.
  void CutPower() {
    off_ = true;
    if (held_.first != nullptr) target()->Schedule(held_.first, held_.second);
  }

  // Undoes all that was not synced, once the database is closed.
  void DropUnsynced() {
    for (const auto& [path, state] : files_) {
      if (!std::filesystem::exists(path)) continue;
      std::filesystem::resize_file(path, state.synced_bytes);
      if (!state.named) std::filesystem::remove(path);
    }
  }

  void Schedule(void (*function)(void*), void* argument) override {
    if (holds_compaction && !off_) {
      held_ = {function, argument};
    } else {
      target()->Schedule(function, argument);
    }
  }

  leveldb::Status NewWritableFile(const std::string& path, leveldb::WritableFile** file) override {
    if (before_table && path.ends_with(".ldb")) before_table();
    leveldb::Status status = target()->NewWritableFile(path, file);
    if (status.ok()) *file = new File(*this, path, *file);
    const std::lock_guard lock(mutex_);
    files_[path] = {};
    return status;
  }

  leveldb::Status SyncDirectory(const std::string& path) override {
    if (off_ || syncs_fail) return Failure(EIO);
    const std::lock_guard lock(mutex_);
    for (auto& [name, state] : files_) {
      if (std::filesystem::path(name).parent_path() == path) state.named = true;
    }
    return leveldb::Status::OK();
  }

 private:
  struct State {
    std::uintmax_t synced_bytes = 0;
    bool named = false;
  };

  class File final : public leveldb::WritableFile {
   public:
    File(FaultyDisk& disk, std::string path, leveldb::WritableFile* file)
        : disk_(disk), path_(std::move(path)), file_(file) {}

    leveldb::Status Append(const leveldb::Slice& bytes) override {
      if (disk_.off_) return Failure(EIO);
      const auto size = static_cast<std::int64_t>(bytes.size());
      const auto fits = std::clamp<std::int64_t>(disk_.room.fetch_sub(size), 0, size);
      bytes_ += fits;
      const leveldb::Status status = file_->Append({bytes.data(), static_cast<std::size_t>(fits)});
      return fits == size ? status : Failure(ENOSPC);
    }
    leveldb::Status Sync() override {
      if (disk_.off_ || disk_.syncs_fail) return Failure(EIO);
      const std::lock_guard lock(disk_.mutex_);
      disk_.files_[path_].synced_bytes = bytes_;
      // LevelDB syncs the directory with its manifest, for the sake of the new tables.
      if (path_.find("/MANIFEST-") != std::string::npos) {
        for (auto& [name, state] : disk_.files_) state.named |= name.ends_with(".ldb");
      }
      return file_->Flush();
    }
    leveldb::Status Flush() override { return file_->Flush(); }
    leveldb::Status Close() override { return file_->Close(); }

   private:
    FaultyDisk& disk_;
    const std::string path_;
    const std::unique_ptr<leveldb::WritableFile> file_;
    std::uintmax_t bytes_ = 0;
  };

  static leveldb::Status Failure(int error) {
    return leveldb::Status::IOError("injected", std::generic_category().message(error));
  }

  std::atomic<bool> off_ = false;
  std::pair<void (*)(void*), void*> held_{};
  std::mutex mutex_;
  std::map<std::string, State> files_;
};

}  // namespace synod::test
