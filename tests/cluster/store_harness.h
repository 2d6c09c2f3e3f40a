// synod-kv's store without a node, on a disk that can fill up and lose power.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "cluster/process.h"
#include "kv/commands.h"
#include "kv/record.h"
#include "kv/store.h"
#include "leveldb/faulty_disk.h"
#include "leveldb/memory_snapshot.h"
#include "leveldb/replica.h"

namespace synod::test {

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
    database_ = std::make_shared<ldb::Database>(kv::DatabaseOptions(path()), disk_, logger_);
    return database_->Open();
  }

  kv::Store& store(std::uint64_t group = 0) {
    const auto [entry, added] = stores_.try_emplace(group);
    if (added) {
      ldb::Replica::Bind(entry->second, database_, GroupId{group});
      EXPECT_TRUE(entry->second.StoredPosition().ok());
    }
    return entry->second;
  }

  // Each command has an instance of its own.
  Command NextCommand() {
    Command command{};
    command.position = {++instance_, 7};
    command.time += std::chrono::milliseconds(time_);
    return command;
  }

  // An exception becomes GroupStopped, as in a node.
  Result<std::string> Execute(const std::string& bytes, std::uint64_t group = 0) {
    Command command = NextCommand();
    command.value = bytes;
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
  std::shared_ptr<ldb::Database> database_;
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

  void Sweep() {
    ASSERT_TRUE(store().WakeUp(NextCommand()).ok());
    ASSERT_TRUE(store().EndBatch().ok());
  }
  void Seal() { ASSERT_EQ(RunRecord(kv::Encode({kv::Kind::kSeal, {}})), "+OK"); }

  // As a node whose clock shows `now`.
  std::string Ask(kv::Probe probe, const std::string& key, kv::Millis now = 0) {
    const kv::Findings found = store().Inquire({{{probe, key}}, now});
    if (found.needs_sweep) return "needs sweep";
    return found.replies.at(0).substr(0, found.replies[0].size() - 2);
  }

  // Group 0's rows, without its position.
  ldb::Rows Rows() {
    const std::string prefix = 'g' + kv::EncodeNumber(0);
    ldb::Rows rows = database_->Scan(prefix, prefix + 'p').value()->Next(SIZE_MAX).value();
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

  // Whether group 0 asks to be woken at or before `now`.
  bool WakesBy(kv::Millis now) {
    const auto time = store().NextWakeUp();
    return time && kv::SinceEpoch(*time) <= now;
  }

  std::string Format() { return database_->Get({'\0', 'v'}).value().value(); }
};

}  // namespace synod::test
