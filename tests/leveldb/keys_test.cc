// A LevelDbStateMachine without a node: its keys, its timers and its space.

#include <gmock/gmock.h>

#include <chrono>
#include <filesystem>
#include <functional>
#include <future>
#include <map>
#include <random>
#include <set>
#include <stdexcept>
#include <thread>

#include "cluster/process.h"
#include "leveldb/compactor.h"
#include "leveldb/faulty_disk.h"
#include "leveldb/handle.h"
#include "leveldb/memory_snapshot.h"
#include "leveldb/replica.h"

namespace synod::test {
namespace {

using Instant = std::chrono::system_clock::time_point;
using Map = std::map<std::string, std::string>;
using ::testing::ElementsAre;
using namespace std::string_literals;

Instant At(int second) { return Instant(std::chrono::seconds(second)); }

// Runs the test's own code.
struct Puppet final : LevelDbStateMachine {
  Result<std::string> Apply(const Command& /*command*/, Keys& keys) override {
    const Status status = apply(keys);
    return status.ok() ? Result<std::string>("done") : status;
  }
  Status OnTimer(const Command& /*command*/, std::string_view name, Keys& keys) override {
    rung.emplace_back(name);
    return on_timer ? on_timer(name, keys) : Status::Ok();
  }
  void Load(const Keys& /*keys*/) override { ++loads; }

  std::function<Status(Keys&)> apply;
  std::function<Status(std::string_view, Keys&)> on_timer;
  std::vector<std::string> rung;
  int loads = 0;
};

Map ScanOf(const Keys& keys, std::string_view prefix = "", std::string_view from = "") {
  Map found;
  keys.Scan(prefix, from, [&](std::string_view key, std::string_view value) {
    EXPECT_TRUE(found.empty() || found.rbegin()->first < key);
    return found.emplace(key, value).second;
  });
  return found;
}

class KeysTest : public ::testing::Test {
 protected:
  void SetUp() override { Reopen(); }

  // As after SIGKILL.
  void Reopen() {
    compactor_.reset();
    machine_.reset();
    database_.reset();
    disk_ = std::make_shared<FaultyDisk>();
    database_ = std::make_shared<ldb::Database>(LevelDbOptions{.directory = path()}, disk_);
    compactor_.emplace(database_, /*piece_bytes=*/500'000);
    machine_ = std::make_unique<Puppet>();
    ldb::Replica::Bind(*machine_, database_, GroupId{1});
    ASSERT_TRUE(machine_->StoredPosition().ok());
  }

  void MoveThroughSnapshot() {
    MemorySnapshot saved;
    ASSERT_TRUE(machine_->TakeSnapshot().value().WriteTo(saved).ok());
    Do([](Keys& keys) {
      keys.Put("stale", "");
      keys.SetTimer("stale", At(0));
    });
    ASSERT_TRUE(machine_->Restore(saved).ok());
  }

  Command Next(int second = 0) {
    Command command{};
    command.position = {++instance_, 0};
    command.time = At(second);
    return command;
  }

  Status Try(std::function<Status(Keys&)> apply) {
    machine_->apply = std::move(apply);
    return machine_->Execute(Next()).status();
  }

  void Do(const std::function<void(Keys&)>& apply) {
    ASSERT_TRUE(Try([&](Keys& keys) { return apply(keys), Status::Ok(); }).ok());
  }

  Map All() {
    return machine_->ReadKeys([](const Keys& keys) { return ScanOf(keys); }).value();
  }

  std::uintmax_t FileBytes() const {
    std::uintmax_t bytes = 0;
    for (const auto& file : std::filesystem::directory_iterator(path())) {
      std::error_code vanished;
      const std::uintmax_t size = file.file_size(vanished);
      if (!vanished) bytes += size;
    }
    return bytes;
  }

  // Beyond LevelDB's compression.
  void Fill(int count, std::size_t bytes) {
    std::minstd_rand random(1);
    for (int i = 0; i < count; ++i) {
      std::string noise(bytes, '\0');
      for (char& byte : noise) byte = static_cast<char>(random());
      Do([&](Keys& keys) { keys.Put(std::to_string(i), noise); });
    }
    ASSERT_TRUE(machine_->EndBatch().ok());
  }

  void Remove(int count) {
    Do([&](Keys& keys) {
      for (int i = 0; i < count; ++i) keys.Delete(std::to_string(i));
    });
    ASSERT_TRUE(machine_->EndBatch().ok());
  }

  Status Reclaim() {
    for (pieces_ = 1; pieces_ < 100; ++pieces_) {
      const Result<bool> more = compactor_->Step();
      if (!more.ok() || !more.value()) return more.status();
    }
    return {StatusCode::kDeadlineExceeded, "the pass does not end"};
  }

  // Runs `meanwhile` while a compaction that was asked for is under way, and returns how that ends.
  Status DuringACompaction(const std::function<void()>& meanwhile) {
    Fill(4, 400'000);
    Reopen();
    Remove(3);
    std::promise<void> reached;
    std::promise<void> released;
    // The first table is that of the memtable.
    disk_->before_table = [&, tables = 0]() mutable {
      if (++tables != 2) return;
      reached.set_value();
      released.get_future().wait();
    };
    auto compacted = std::async(std::launch::async, [&] { return database_->Compact("", "h"); });
    reached.get_future().wait();
    meanwhile();
    released.set_value();
    return compacted.get();
  }

  std::filesystem::path path() const { return directory_.path() / "db"; }

  TemporaryDirectory directory_;
  std::shared_ptr<FaultyDisk> disk_;
  std::shared_ptr<ldb::Database> database_;
  std::optional<ldb::Compactor> compactor_;
  int pieces_ = 0;
  std::unique_ptr<Puppet> machine_;
  std::uint64_t instance_ = 0;
};

// The letters are those around the plugin's own rows.
TEST_F(KeysTest, KeysAndTimersOfAnyBytesBehaveLikeMaps) {
  std::mt19937 random(7);
  const auto any_key = [&] {
    std::string key;
    for (auto length = random() % 3; length > 0; --length) key += "\0mnopq\xff"s[random() % 7];
    return key;
  };
  struct Model {
    Map keys;
    std::map<std::string, Instant> timers;
  } model;
  const auto step = [&](Keys& keys, Model& next) {
    const std::string key = any_key();
    switch (random() % 8) {
      case 0:
      case 1:
        return keys.Put(key, next.keys[key] = any_key());
      case 2:
        next.keys.erase(key);
        return keys.Delete(key);
      case 3:
        return keys.SetTimer(key, next.timers[key] = At(static_cast<int>(random() % 50)));
      case 4:
        next.timers.erase(key);
        return keys.CancelTimer(key);
      case 5:
        EXPECT_EQ(keys.Get(key),
                  next.keys.contains(key) ? std::optional(next.keys[key]) : std::nullopt);
        return;
      default:
        const std::string from = any_key();
        Map expected = next.keys;
        std::erase_if(expected,
                      [&](auto& row) { return !row.first.starts_with(key) || row.first < from; });
        EXPECT_EQ(ScanOf(keys, key, from), expected);
    }
  };
  for (int round = 0; round < 2000 && !HasFailure(); ++round) {
    Model next = model;
    const bool fails = random() % 10 == 0;
    const Status status = Try([&](Keys& keys) {
      for (auto steps = random() % 6; steps > 0; --steps) {
        step(keys, next);
        if (random() % 30 != 0) continue;
        keys.RollBack();
        next = model;
      }
      return fails ? Status(StatusCode::kIoError, "no") : Status::Ok();
    });
    ASSERT_EQ(status.ok(), !fails);
    if (!fails) model = next;
    if (random() % 4 == 0) {
      ASSERT_TRUE(machine_->EndBatch().ok());
      if (random() % 50 == 0) Reopen();
    }
    if (random() % 200 == 0) MoveThroughSnapshot();
    std::set<std::pair<Instant, std::string>> queue;
    for (const auto& [name, time] : model.timers) queue.emplace(time, name);
    ASSERT_EQ(machine_->NextWakeUp(),
              queue.empty() ? std::nullopt : std::optional(queue.begin()->first));
    if (random() % 10 != 0) continue;
    const Command wake_up = Next(static_cast<int>(random() % 50));
    std::vector<std::string> due;
    for (const auto& [time, name] : queue) {
      if (time <= wake_up.time) model.timers.erase(due.emplace_back(name));
    }
    ASSERT_TRUE(machine_->WakeUp(wake_up).ok());
    ASSERT_EQ(std::exchange(machine_->rung, {}), due);
    ASSERT_EQ(All(), model.keys);
  }
}

TEST_F(KeysTest, AVisitorSeesWhatItHasChangedAhead) {
  Do([](Keys& keys) {
    for (const char* key : {"a", "c", "d"}) keys.Put(key, "old");
  });
  ASSERT_TRUE(machine_->EndBatch().ok());
  std::string seen;
  Do([&](Keys& keys) {
    keys.Scan("", "", [&](std::string_view key, std::string_view value) {
      keys.Put("b", "new");
      keys.Delete("c");
      keys.Delete(key);
      seen.append(key).append(value);
      return true;
    });
  });
  EXPECT_EQ(seen, "aoldbnewdold");
}

TEST_F(KeysTest, AFailedReadFailsTheCommandEvenIfItsExceptionIsCaught) {
  Do([](Keys& keys) { keys.Put("k", "v"); });
  ASSERT_TRUE(machine_->EndBatch().ok());
  disk_->syncs_fail = true;
  EXPECT_FALSE(machine_->MakeDurable().ok());
  EXPECT_FALSE(machine_->MakeDurable().ok());
  const Status status = Try([](Keys& keys) {
    keys.Put("half", "done");
    EXPECT_THROW(keys.Get("k"), std::exception);
    return Status::Ok();
  });
  EXPECT_EQ(status.code(), StatusCode::kIoError);
  EXPECT_FALSE(machine_->ReadKeys([](const Keys& keys) { return keys.Get("k"); }).ok());
  disk_->syncs_fail = false;
  ASSERT_TRUE(Eventually([&] { return machine_->MakeDurable().ok(); }));
  EXPECT_EQ(All(), (Map{{"k", "v"}}));
  EXPECT_EQ(machine_->StoredPosition().value().instance, 1U);
}

TEST_F(KeysTest, TheMachineLoadsAgainAfterAFailureOrARestoreOnly) {
  Do([](Keys& keys) { keys.Put("k", "v"); });
  EXPECT_EQ(All().size(), 1U);
  EXPECT_EQ(machine_->loads, 1);
  const auto throws = [](Keys& keys) -> Status {
    keys.Delete("k");
    throw std::runtime_error("a bug");
  };
  EXPECT_THROW(static_cast<void>(Try(throws)), std::runtime_error);
  EXPECT_EQ(All().size(), 1U);
  EXPECT_EQ(machine_->loads, 2);
  MoveThroughSnapshot();
  EXPECT_EQ(All().size(), 1U);
  EXPECT_EQ(machine_->loads, 3);
}

TEST_F(KeysTest, TimersShareACommandButRollBackAlone) {
  Do([](Keys& keys) {
    for (const char* name : {"a", "b", "c"}) keys.SetTimer(name, At(1));
  });
  bool fails = true;
  machine_->on_timer = [&](std::string_view name, Keys& keys) {
    keys.Put(name, "rung");
    if (name == "b") keys.RollBack();
    return name == "c" && fails ? Status(StatusCode::kIoError, "no") : Status::Ok();
  };
  EXPECT_FALSE(machine_->WakeUp(Next(1)).ok());
  EXPECT_EQ(All(), Map());
  fails = false;
  EXPECT_TRUE(machine_->WakeUp(Next(1)).ok());
  EXPECT_THAT(machine_->rung, ElementsAre("a", "b", "c", "a", "b", "c"));
  EXPECT_EQ(All(), (Map{{"a", "rung"}, {"c", "rung"}}));
  EXPECT_EQ(machine_->NextWakeUp(), std::nullopt);
}

TEST_F(KeysTest, ATimerThatKeepsSettingItselfLetsTheWakeUpEnd) {
  machine_->on_timer = [](std::string_view name, Keys& keys) {
    keys.SetTimer(name, Instant::min());
    return Status::Ok();
  };
  Do([](Keys& keys) { keys.SetTimer("again", At(0)); });
  EXPECT_TRUE(machine_->WakeUp(Next()).ok());
  EXPECT_EQ(machine_->rung.size(), 256U);
  EXPECT_EQ(machine_->NextWakeUp(), At(0));
}

TEST_F(KeysTest, TheStoredRowsAreFixed) {
  Do([](Keys& keys) {
    keys.Put("m", "1");
    keys.Put("p", "2");
    keys.SetTimer("t", At(1));
  });
  ASSERT_TRUE(machine_->EndBatch().ok());
  const std::string group = "g\0\0\0\0\0\0\0\1"s;
  const std::string time = "\0\0\0\0\x3b\x9a\xca\0"s;
  EXPECT_EQ(database_->Scan("g", "h").value()->Next(1000).value(),
            (ldb::Rows{{group + "m", "1"},
                       {group + "np", "2"},
                       {group + "odt", time},
                       {group + "oq" + time + "t", ""},
                       {group + "p", EncodeNumber(1) + EncodeNumber(0)}}));
}

TEST_F(KeysTest, TheSpaceOfRemovedKeysComesBackWithNoFurtherWrite) {
  for (const auto& [count, bytes] : {std::pair{3, 1'000'000}, std::pair{10'000, 300}}) {
    Fill(count, bytes);
    Reopen();
    Remove(count);
    Reopen();  // The garbage is not forgotten.
    EXPECT_GT(FileBytes(), 2'900'000U);
    ASSERT_TRUE(Reclaim().ok());
    EXPECT_LT(FileBytes(), 200'000U);
  }
}

TEST_F(KeysTest, ALittleGarbageIsLeftAlone) {
  Fill(6, 1'100'000);
  Reopen();
  Remove(1);
  disk_->room = 0;
  EXPECT_TRUE(Reclaim().ok());
  EXPECT_EQ(disk_->room, 0);
}

TEST_F(KeysTest, SpaceThatAFullDiskHasKeptComesBackLater) {
  Fill(4, 1'000'000);
  Reopen();
  Remove(3);
  disk_->room = 100'000;
  disk_->reuses_room = true;
  EXPECT_EQ(Reclaim().code(), StatusCode::kNoSpace);
  EXPECT_EQ(All().size(), 1U);
  disk_->room += 10'000'000;
  ASSERT_TRUE(Eventually([&] { return Reclaim().ok(); }));
  EXPECT_LT(FileBytes(), 1'200'000U);
}

TEST_F(KeysTest, SpaceThatAScanHasKeptComesBackLater) {
  Fill(4, 1'000'000);
  Reopen();
  Remove(3);
  {
    const Result<Digest> scanning = machine_->TakeDigest();
    ASSERT_TRUE(Reclaim().ok());
    EXPECT_GT(FileBytes(), 4'000'000U);
  }
  ASSERT_TRUE(Reclaim().ok());
  EXPECT_LT(FileBytes(), 1'200'000U);
  EXPECT_EQ(All().size(), 1U);
}

TEST_F(KeysTest, APieceWithoutRoomIsSkipped) {
  Fill(8, 500'000);
  Reopen();
  Do([](Keys& keys) {
    for (const char* key : {"2", "3", "4", "5", "6", "7"}) keys.Delete(key);
  });
  ASSERT_TRUE(machine_->EndBatch().ok());
  disk_->room = 300'000;
  disk_->reuses_room = true;
  const auto scan = database_->Scan("", "h");
  const Result<bool> more = compactor_->Step();
  ASSERT_TRUE(more.ok()) << more.status().ToString();
  EXPECT_TRUE(more.value());
  EXPECT_EQ(disk_->room, 300'000);
  EXPECT_TRUE(scan.value()->Next(1).ok()) << "the database has not been reopened";
}

TEST_F(KeysTest, ADiskThatIsNearlyFullIsFreedOfRemovedKeys) {
  Fill(4, 1'000'000);
  Reopen();
  Remove(4);
  disk_->room = 10'000;
  disk_->reuses_room = true;
  ASSERT_TRUE(Reclaim().ok());
  EXPECT_GT(disk_->room, 4'000'000);
}

TEST_F(KeysTest, ALargeDatabaseIsCompactedInPieces) {
  Fill(10'000, 400);
  Reopen();
  Remove(4000);
  ASSERT_TRUE(Reclaim().ok());
  EXPECT_GE(pieces_, 3);
  EXPECT_LT(FileBytes(), 2'800'000U);
  EXPECT_EQ(All().size(), 6000U);
}

TEST_F(KeysTest, ASyncMayFailDuringACompaction) {
  const Status compacted = DuringACompaction([&] {
    disk_->syncs_fail = true;
    EXPECT_EQ(machine_->MakeDurable().code(), StatusCode::kIoError);
    disk_->syncs_fail = false;
  });
  EXPECT_TRUE(compacted.ok()) << "the database has been opened anew";
  EXPECT_EQ(All().size(), 1U);
}

// If they filled the memtable, its flush would fail beside the compaction.
TEST_F(KeysTest, WritesWaitForACompactionBeforeTheyFillTheMemtable) {
  std::atomic<int> written = 0;
  std::jthread writer;
  const Status compacted = DuringACompaction([&] {
    writer = std::jthread([&] {
      const ldb::Changes row{{"x", {std::string(1 << 20, 'x')}}};
      while (written < 12 && database_->Write(row).ok()) ++written;
    });
    EXPECT_TRUE(Eventually([&] { return written >= 5; }));
    // Each of these reads takes the lock that the writer would use.
    for (int i = 0; i < 1000; ++i) EXPECT_TRUE(database_->Get("x").ok());
    EXPECT_EQ(written, 5);
    disk_->room = 0;
  });
  EXPECT_EQ(compacted.code(), StatusCode::kNoSpace);
  writer.join();
  disk_->room = INT64_MAX;
  ASSERT_TRUE(Eventually([&] { return database_->Open().ok(); }));
  EXPECT_EQ(All().size(), 1U);
}

TEST_F(KeysTest, ADirectoryOfOtherFilesIsRefusedAndLeftAsItIs) {
  const std::filesystem::path other = directory_.path() / "other";
  const auto open = [&] { return ldb::Database({.directory = other}).Open().code(); };
  std::filesystem::create_directories(other / "photos");
  EXPECT_EQ(open(), StatusCode::kForeignDirectory);
  EXPECT_TRUE(std::filesystem::remove(other / "photos"));
  ASSERT_TRUE(ldb::Database({.directory = other}).Write({{"theirs", {""}}}).ok());
  {
    ldb::Handle plain(*disk_, other);
    ASSERT_TRUE(plain.Open(/*create=*/false).ok());
    for (const std::string& ours : {"\0v"s, "\0b"s + EncodeNumber(1)}) plain.db().Delete({}, ours);
  }
  EXPECT_EQ(open(), StatusCode::kForeignDirectory);
}

}  // namespace
}  // namespace synod::test
