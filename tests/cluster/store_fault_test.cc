// synod-kv's store on a disk that fails, and on files that were damaged.

#include <gmock/gmock.h>

#include <fstream>

#include "cluster/store_harness.h"

namespace synod::test {
namespace {

using kv::Kind;
using testing::HasSubstr;
using namespace std::string_literals;

void Overwrite(const std::filesystem::path& file, std::streamoff offset, const std::string& bytes) {
  std::fstream(file, std::ios::in | std::ios::out).seekp(offset) << bytes;
}

TEST_F(StoreTest, MakeDurableCoversEveryWriteAheadFile) {
  disk_->holds_compaction = true;
  const std::string value(500'000, 'x');
  int keys = 0;
  while (Files(".log").size() < 2 && keys < 100) Set(std::to_string(keys++), value);
  EXPECT_EQ(Files(".log").size(), 2);
  EXPECT_TRUE(store().MakeDurable().ok());
  Set("unsynced", "v");
  disk_->CutPower();
  Close();
  disk_->DropUnsynced();

  ASSERT_TRUE(Reopen().ok());
  EXPECT_EQ(StoredInstance(), keys);
  for (int i = 0; i < keys; ++i) EXPECT_TRUE(Get(std::to_string(i)) == value) << i;
  EXPECT_EQ(Get("unsynced"), "(nil)");
}

TEST_F(StoreTest, AFullDiskLosesNothingAndRepeatsNothing) {
  const std::string suffix(20'000, 'x');
  std::string expected;
  for (const std::int64_t room : {0, 3, 7, 10'000, 19'999, 32'768, 50'000}) {
    Set("before", std::to_string(room), 1);
    ASSERT_TRUE(Execute(kv::Encode({Kind::kAppend, {"list", suffix}})).ok());
    expected += suffix;
    disk_->room = room;
    EXPECT_EQ(store().EndBatch().code(), StatusCode::kNoSpace) << room;
    EXPECT_EQ(store().EndBatch().code(), StatusCode::kNoSpace) << "reopening needs room too";
    EXPECT_FALSE(store().MakeDurable().ok());
    EXPECT_FALSE(Execute(kv::Encode({Kind::kDel, {"list", "needs a read"}})).ok());

    disk_->room = INT64_MAX;
    ASSERT_TRUE(Eventually([&] { return store().EndBatch().ok(); }));
    Set("after", std::to_string(room), 1);
    ASSERT_TRUE(Reopen().ok());
    EXPECT_TRUE(Get("list") == expected) << room;
    EXPECT_EQ(StoredInstance(), instance_ - 2);
    EXPECT_EQ(Get("before", 1), std::to_string(room));
    EXPECT_EQ(Get("after", 1), std::to_string(room));
  }
}

TEST_F(StoreTest, UnwrittenChangesStopGrowingWhileWritesFail) {
  disk_->room = 0;
  const std::string value(kv::Shard::kBatchBytes, 'x');
  ASSERT_TRUE(Execute(kv::Encode({Kind::kSet, {"a", value}})).ok());
  EXPECT_EQ(Execute(kv::Encode({Kind::kSet, {"b", value}})).status().code(), StatusCode::kNoSpace);
  disk_->room = INT64_MAX;
  ASSERT_TRUE(Eventually([&] { return store().EndBatch().ok(); }));
  EXPECT_EQ(StoredInstance(), 1);
  EXPECT_EQ(Get("b"), "(nil)");
}

TEST_F(StoreTest, AFailedSyncIsReportedAndThenOvercome) {
  Set("a", "1");
  Result<Snapshot> snapshot = store().TakeSnapshot();
  disk_->syncs_fail = true;
  EXPECT_FALSE(store().MakeDurable().ok());
  EXPECT_FALSE(store().MakeDurable().ok());
  disk_->syncs_fail = false;
  ASSERT_TRUE(Eventually([&] { return store().MakeDurable().ok(); }));
  MemorySnapshot saved;
  EXPECT_THAT(std::move(snapshot).value().WriteTo(saved).message(), HasSubstr("reopened"));
  disk_->CutPower();
  Close();
  disk_->DropUnsynced();
  ASSERT_TRUE(Reopen().ok());
  EXPECT_EQ(Get("a"), "1");
}

TEST_F(StoreTest, BatchesThatAFailedSyncLostAreNotBuiltUpon) {
  Set("a", "1");
  disk_->syncs_fail = true;
  EXPECT_FALSE(store().MakeDurable().ok());
  disk_->syncs_fail = false;
  std::filesystem::resize_file(Files(".log").at(0), 0);
  ASSERT_TRUE(Execute(kv::Encode({Kind::kSet, {"b", "1"}})).ok());
  EXPECT_THAT(store().EndBatch().message(), HasSubstr("restart the node"));
  ASSERT_TRUE(Reopen().ok());
  EXPECT_EQ(StoredInstance(), 0);
}

// LevelDB takes a zeroed header for padding, and goes on at the next block of 32 KiB.
TEST_F(StoreTest, BatchesLostFromTheMiddleAreRefusedAtEveryStart) {
  constexpr std::uintmax_t kBlock = 32768;
  const std::filesystem::path log = Files(".log").at(0);
  Set("a", "1");
  const auto second = std::filesystem::file_size(log);
  Set("b", std::string(1000, 'x'));
  const auto third = std::filesystem::file_size(log);
  const auto overhead = third - second - 1000;
  Set("c", std::string(kBlock - third - overhead - 1, 'x'));  // Its length takes a byte more.
  ASSERT_EQ(std::filesystem::file_size(log), kBlock);
  Set("d", "1");
  Close();
  Overwrite(log, static_cast<std::streamoff>(second), std::string(7, '\0'));
  for (int start = 0; start < 2; ++start) {
    const Status opened = Reopen();
    EXPECT_EQ(opened.code(), StatusCode::kCorruption);
    EXPECT_THAT(opened.message(), HasSubstr(path().string() + ": it has lost batch 2 but kept"));
  }
}

TEST_F(StoreTest, ACutTailLeavesAnEarlierPositionWithItsData) {
  Set("a", "1");
  Set("a", "2");
  Close();
  const std::filesystem::path log = Files(".log").at(0);
  std::filesystem::resize_file(log, std::filesystem::file_size(log) - 1);
  ASSERT_TRUE(Reopen().ok());
  EXPECT_EQ(StoredInstance(), 1);
  EXPECT_EQ(Get("a"), "1");
}

TEST_F(StoreTest, AMissingCurrentIsRefusedAndTheTablesAreKept) {
  Set("a", "1");
  ASSERT_TRUE(Reopen().ok());
  Close();
  std::filesystem::rename(path() / "CURRENT", directory_.path() / "aside");
  EXPECT_THAT(Reopen().message(), HasSubstr("CURRENT is missing"));
  std::filesystem::rename(directory_.path() / "aside", path() / "CURRENT");
  ASSERT_TRUE(Reopen().ok());
  EXPECT_EQ(Get("a"), "1");
}

TEST_F(StoreTest, ADamagedTableFailsReadsAndSnapshots) {
  const std::string mark = "the bytes to damage";
  Set("a", std::string(10'000, 'a'));
  Set("b", mark + std::string(10'000, 'b'));
  Set("c", std::string(10'000, 'c'));
  ASSERT_TRUE(Reopen().ok());
  Close();
  int damaged = 0;
  for (const std::filesystem::path& table : Files(".ldb")) {
    const std::size_t at = ReadFile(table).find(mark);
    if (at == std::string::npos) continue;
    Overwrite(table, static_cast<std::streamoff>(at), "T");
    ++damaged;
  }
  ASSERT_EQ(damaged, 1);
  ASSERT_TRUE(Reopen().ok());
  EXPECT_THAT(Get("b"), HasSubstr("checksum mismatch"));
  EXPECT_EQ(Execute(kv::Encode({Kind::kIncr, {"b"}})).status().code(), StatusCode::kCorruption);
  MemorySnapshot saved;
  EXPECT_EQ(store().TakeSnapshot().value().WriteTo(saved).code(), StatusCode::kCorruption);
}

TEST_F(StoreTest, AnotherFormatIsRefused) {
  ASSERT_TRUE(database_->Write({{"\0v"s, "3"}}).ok());
  EXPECT_THAT(Reopen().message(), HasSubstr("format version 3"));
}

TEST_F(StoreTest, ACreationThatFailedIsBegunAgain) {
  Close();
  for (const std::int64_t room : {0, 50, 100}) {
    std::filesystem::remove_all(path());
    disk_->room = room;
    EXPECT_EQ(std::make_shared<kv::Database>(path(), disk_)->Open().code(), StatusCode::kNoSpace);
    ASSERT_TRUE(Reopen().ok());
    Set("a", "1");
    Close();
  }
}

}  // namespace
}  // namespace synod::test
