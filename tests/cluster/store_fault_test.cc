// synod-kv's store on a disk that fails.

#include <gmock/gmock.h>

#include "cluster/store_harness.h"
#include "kv/record.h"

namespace synod::test {
namespace {

using kv::Kind;
using testing::HasSubstr;
using namespace std::string_literals;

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
  const std::string value(ldb::kBatchBytes, 'x');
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
  EXPECT_THAT(store().EndBatch().message(), HasSubstr("executes them again if restarted"));
  ASSERT_TRUE(Reopen().ok());
  EXPECT_EQ(StoredInstance(), 0);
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

TEST_F(StoreCommandTest, AFailedReadBringsNoSweepThatWouldFindNothingToDo) {
  Run({"SET", "k", "v", "PX", "5000"});
  Run({"DEL", "k"});
  disk_->syncs_fail = true;
  EXPECT_FALSE(store().MakeDurable().ok());
  EXPECT_FALSE(WakesBy(time_ + 5000));
  EXPECT_TRUE(WakesBy(time_ + 5100));
}

TEST_F(StoreTest, AnotherFormatIsRefused) {
  ASSERT_TRUE(database_->Write({{"\0v"s, {"4"}}}).ok());
  EXPECT_THAT(Reopen().message(), HasSubstr("format version 4"));
}

TEST_F(StoreTest, ACreationThatFailedIsBegunAgain) {
  Close();
  for (const std::int64_t room : {0, 50, 100}) {
    std::filesystem::remove_all(path());
    disk_->room = room;
    EXPECT_EQ(std::make_shared<ldb::Database>(kv::DatabaseOptions(path()), disk_)->Open().code(),
              StatusCode::kNoSpace);
    ASSERT_TRUE(Reopen().ok());
    Set("a", "1");
    Close();
  }
}

}  // namespace
}  // namespace synod::test
