// synod-kv's store without a node, on a disk that can fill up and lose power.
#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <cerrno>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "cluster/process.h"
#include "kv/commands.h"
#include "kv/disk.h"
#include "kv/record.h"
#include "kv/store.h"

namespace synod::test {

class MemorySnapshot final : public SnapshotWriter, public SnapshotReader {
 public:
  Status Append(std::string_view /*name*/, std::string_view more) override {
    bytes += more;
    largest_piece = std::max(largest_piece, more.size());
    return Status::Ok();
  }
  Result<std::string> Read(std::string_view /*name*/, std::uint64_t offset,
                           std::size_t size) override {
    largest_piece = std::max(largest_piece, size);
    return bytes.substr(offset, size);
  }
  Position position() const override { return at; }

  std::vector<std::string> Names() const override { return {"entries"}; }
  Status AddFile(std::string_view, const std::string&) override { return NotStreaming(); }
  Result<std::string> ReadAll(std::string_view) override { return NotStreaming(); }
  Status SaveAs(std::string_view, const std::string&) override { return NotStreaming(); }

  std::string bytes;
  Position at;
  std::size_t largest_piece = 0;

 private:
  static Status NotStreaming() { return {StatusCode::kUnsupported, "the store must stream"}; }
};

class FaultyDisk final : public kv::Disk {
 public:
  // The append that meets the end of the room is cut there.
  std::atomic<std::int64_t> room = INT64_MAX;
  std::atomic<bool> syncs_fail = false;

  // Keeps full write-ahead files from becoming tables, until the power is cut.
  std::atomic<bool> holds_compaction = false;

  // From now on nothing reaches the disk.
  void CutPower() {
    off_ = true;
    if (held_.first != nullptr) Disk::Schedule(held_.first, held_.second);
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
      Disk::Schedule(function, argument);
    }
  }

  leveldb::Status NewWritableFile(const std::string& path, leveldb::WritableFile** file) override {
    leveldb::Status status = Disk::NewWritableFile(path, file);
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

class StoreLogger final : public Logger {
 public:
  void Log(LogLevel /*level*/, std::string_view message) override { text.append(message) += '\n'; }

  std::string text;
};

class StoreTest : public testing::Test {
 protected:
  static constexpr std::uint64_t kGroupCount = 10000;

  void SetUp() override { ASSERT_EQ(Reopen().ToString(), Status::Ok().ToString()); }

  void Close() {
    stores_.clear();
    database_.reset();
  }

  // As after SIGKILL: what the stores have not written is gone.
  Status Reopen() {
    Close();
    disk_ = std::make_shared<FaultyDisk>();
    agenda_ = std::make_shared<kv::Agenda>();
    database_ = std::make_shared<kv::Database>(path(), disk_, logger_);
    return database_->Open();
  }

  kv::Store& store(std::uint64_t group = 0) {
    const auto [entry, added] = stores_.try_emplace(group, database_, agenda_, GroupId{group});
    if (added) {
      EXPECT_TRUE(entry->second.StoredPosition().ok());
    }
    return entry->second;
  }

  // Each command has an instance of its own. An exception becomes GroupStopped, as in a node.
  Result<std::string> Execute(const std::string& bytes, std::uint64_t group = 0) {
    Command command{};
    command.value = bytes;
    command.position = {++instance_, 7};
    command.time += std::chrono::milliseconds(time_);
    try {
      return store(group).Execute(command);
    } catch (const std::runtime_error& error) {
      return {StatusCode::kGroupStopped, error.what()};
    }
  }

  void Set(const std::string& key, const std::string& value, std::uint64_t group = 0) {
    ASSERT_TRUE(Execute(kv::Encode({kv::Kind::kSet, {key, value}}), group).ok());
    ASSERT_TRUE(store(group).EndBatch().ok());
  }

  // The value, "(nil)" or "(failed) why".
  std::string Get(const std::string& key, std::uint64_t group = 0) {
    const kv::Findings found = store(group).Inquire({{{kv::Probe::kValue, key}}});
    if (!found.status.ok()) return "(failed) " + found.status.ToString();
    const std::string& reply = found.replies.at(0);
    if (reply == "$-1\r\n") return "(nil)";
    const std::size_t start = reply.find('\n') + 1;
    return reply.substr(start, reply.size() - start - 2);
  }

  std::uint64_t StoredInstance(std::uint64_t group = 0) {
    return store(group).StoredPosition().value().instance;
  }

  std::filesystem::path path() const { return directory_.path() / "kv"; }

  std::vector<std::filesystem::path> Files(const std::string& extension) const {
    std::vector<std::filesystem::path> files;
    for (const auto& file : std::filesystem::directory_iterator(path())) {
      if (file.path().extension() == extension) files.push_back(file);
    }
    return files;
  }

  TemporaryDirectory directory_;
  std::shared_ptr<StoreLogger> logger_ = std::make_shared<StoreLogger>();
  std::shared_ptr<FaultyDisk> disk_;
  std::shared_ptr<kv::Database> database_;
  std::shared_ptr<kv::Agenda> agenda_;
  std::map<std::uint64_t, kv::Store> stores_;
  std::uint64_t instance_ = 0;
  kv::Millis time_ = 1000;  // Of the next commands.
};

class StoreCommandTest : public StoreTest {
 protected:
  std::string Run(const kv::Request& request) {
    return RunRecord(std::get<kv::Write>(kv::Interpret(request)).record);
  }

  std::string RunRecord(const std::string& record) {
    const std::string reply = Execute(record).value();
    EXPECT_TRUE(store().EndBatch().ok());
    return reply.substr(0, reply.size() - 2);
  }

  void Sweep() { ASSERT_EQ(RunRecord(kv::Encode({kv::Kind::kSweep, {}})), "+OK"); }
  void Seal() { ASSERT_EQ(RunRecord(kv::Encode({kv::Kind::kSeal, {}})), "+OK"); }

  // As a node whose clock shows `now`.
  std::string Ask(kv::Probe probe, const std::string& key, kv::Millis now = 0) {
    const kv::Findings found = store().Inquire({{{probe, key}}, now});
    if (found.needs_sweep) return "needs sweep";
    return found.replies.at(0).substr(0, found.replies[0].size() - 2);
  }

  // Group 0's rows, without its position.
  kv::Rows Rows() {
    const std::string prefix = 'g' + kv::EncodeNumber(0);
    kv::Rows rows = database_->Scan(prefix, prefix + 'p').value()->Next(SIZE_MAX).value();
    for (auto& row : rows) row.first.erase(0, prefix.size());
    return rows;
  }

  // As a new replica gets its state.
  void MoveThroughSnapshot() {
    MemorySnapshot saved;
    ASSERT_TRUE(store().TakeSnapshot().value().WriteTo(saved).ok());
    Close();
    std::filesystem::remove_all(path());
    ASSERT_TRUE(Reopen().ok());
    ASSERT_TRUE(store().Restore(saved).ok());
  }

  std::vector<GroupId> DueAt(kv::Millis now) const {
    std::vector<GroupId> due;
    for (const auto& [group, time] : agenda_->times()) {
      if (time < now) due.push_back(group);
    }
    return due;
  }

  std::string Format() { return database_->Get({'\0', 'v'}).value().value(); }
};

}  // namespace synod::test
