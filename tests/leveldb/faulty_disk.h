#pragma once

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <random>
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

  // Reads fail: all of them, or those of the file that this is a link to. Set that while it is
  // idle.
  std::atomic<bool> away = false;
  std::filesystem::path bad_sector_in;

  // A removed file adds to the room. Set it only while that is limited.
  std::atomic<bool> reuses_room = false;

  // Keeps full write-ahead files from becoming tables, until the power is cut.
  std::atomic<bool> holds_compaction = false;

  // Runs on LevelDB's thread, before it makes a table. Set it while that thread is idle.
  std::function<void()> before_table;
  std::function<void(const std::string& path)> before_sync;  // Likewise, on the thread that syncs.

  // From now on nothing reaches the disk.
  void CutPower() {
    off_ = true;
    if (held_.first != nullptr) target()->Schedule(held_.first, held_.second);
  }

  // Tears what was not synced, once the database is closed. Of that, each file keeps its first
  // `kept` bytes and loses the rest of that page. Later pages stay or go by chance, and the file
  // may end early. A lost page holds zeros, noise, or stale records.
  void DropUnsynced(std::size_t kept = 0, std::uint32_t seed = 0) {
    constexpr std::size_t kPage = 4096;
    constexpr std::size_t kBlock = 32768;  // LevelDB begins a record at each multiple.
    std::mt19937 random(seed);
    for (const auto& [path, state] : files_) {
      if (!state.named) std::filesystem::remove(path);
      std::string written;
      if (!leveldb::ReadFileToString(target(), path, &written).ok()) continue;
      const std::size_t first = state.synced_bytes + kept;
      if (first >= written.size()) continue;
      std::string torn = written;
      for (std::size_t at = first; at < torn.size();) {
        const std::size_t end = std::min(torn.size(), (at / kPage + 1) * kPage);
        const auto fate = at == first ? seed % 3 : random() % 6;
        for (; at < end; ++at) {
          if (fate == 0) torn[at] = '\0';
          if (fate == 1) torn[at] = static_cast<char>(random());
          if (fate == 2) torn[at] = at < kBlock ? '\xff' : written[at - kBlock];
        }
      }
      if (seed % 4 == 3) torn.resize(first + random() % (torn.size() - first));
      std::ofstream(path, std::ios::binary) << torn;
    }
  }

  std::uint64_t FreeBytes(const std::string& /*path*/) override {
    return std::max<std::int64_t>(room, 0);
  }

  ssize_t Read(int descriptor, char* to, std::size_t size, std::uint64_t offset) override {
    const auto path = std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor));
    if (!IsUnreadable(path)) return Disk::Read(descriptor, to, size, offset);
    errno = EIO;
    return -1;
  }

  leveldb::Status NewSequentialFile(const std::string& path,
                                    leveldb::SequentialFile** file) override {
    return IsUnreadable(path) ? Failure(EIO) : target()->NewSequentialFile(path, file);
  }

  leveldb::Status RemoveFile(const std::string& path) override {
    std::uint64_t bytes = 0;
    if (reuses_room && GetFileSize(path, &bytes).ok()) room += static_cast<std::int64_t>(bytes);
    return target()->RemoveFile(path);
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
      if (disk_.reuses_room) disk_.room += size - fits;
      bytes_ += fits;
      const leveldb::Status status = file_->Append({bytes.data(), static_cast<std::size_t>(fits)});
      return fits == size ? status : Failure(ENOSPC);
    }
    leveldb::Status Sync() override {
      if (disk_.before_sync) disk_.before_sync(path_);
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

  bool IsUnreadable(const std::string& path) const {
    std::error_code absent;
    return away || std::filesystem::equivalent(path, bad_sector_in, absent);
  }

  static leveldb::Status Failure(int error) {
    return leveldb::Status::IOError("injected", std::generic_category().message(error));
  }

  std::atomic<bool> off_ = false;
  std::pair<void (*)(void*), void*> held_{};
  std::mutex mutex_;
  std::map<std::string, State> files_;
};

}  // namespace synod::test
