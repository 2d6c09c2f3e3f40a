// synod-kv's store on a healthy disk.

#include <gmock/gmock.h>

#include "cluster/store_harness.h"
#include "kv/record.h"

namespace synod::test {
namespace {

using kv::Kind;
using testing::HasSubstr;
using namespace std::string_literals;

TEST_F(StoreTest, TheStoredEncodingsAreFixed) {
  EXPECT_EQ(kv::Encode({Kind::kSet, {"k", "vv"}}), "\1\1\1\0\0\0k\2\0\0\0vv"s);
  Set("k", "v", 2);
  const std::string zeros(7, '\0');
  EXPECT_EQ(database_->Scan("", "\xff").value()->Next(1000).value(),
            (ldb::Rows{{"\0b"s + zeros + "\1", ""},
                       {"\0v"s, "1"},
                       {'g' + zeros + "\2dk", "v"},
                       {'g' + zeros + "\2p", zeros + "\1" + zeros + "\7"}}));
}

TEST_F(StoreTest, ARecordThatItCannotReadIsNotSkipped) {
  EXPECT_THAT(Execute("\2\1").status().message(), HasSubstr("version 2"));
  for (const std::string& bad : {""s, "\1\x63"s, "\1\1"s, "\1\3\1\0"s, "\1\3\2\0\0\0k"s}) {
    EXPECT_EQ(Execute(bad).status().code(), StatusCode::kGroupStopped);
  }
  ASSERT_TRUE(store().EndBatch().ok());
  EXPECT_EQ(StoredInstance(), 0);
}

TEST_F(StoreTest, ReadsSeeAnOpenBatchAndACrashLosesItWithItsPosition) {
  Set("a", "1");
  Set("b", "1");
  ASSERT_TRUE(Execute(kv::Encode({Kind::kIncr, {"a"}})).ok());
  EXPECT_EQ(Execute(kv::Encode({Kind::kIncr, {"a"}})).value(), ":3\r\n");
  EXPECT_EQ(Execute(kv::Encode({Kind::kDel, {"b", "b", "c"}})).value(), ":1\r\n");
  EXPECT_EQ(Get("a") + Get("b"), "3(nil)");
  ASSERT_TRUE(Reopen().ok());
  EXPECT_EQ(Get("a") + Get("b"), "11");
  EXPECT_EQ(store().StoredPosition().value(), (Position{2, 7}));
}

TEST_F(StoreTest, ALargeBatchIsWrittenEarlyWithItsPosition) {
  const std::string value(ldb::kBatchBytes / 2, 'x');
  for (const char* key : {"a", "b", "c"}) {
    ASSERT_TRUE(Execute(kv::Encode({Kind::kSet, {key, value}})).ok());
  }
  ASSERT_TRUE(Reopen().ok());
  EXPECT_EQ(StoredInstance(), 2);
  EXPECT_TRUE(Get("b") == value);
  EXPECT_EQ(Get("c"), "(nil)");
}

TEST_F(StoreTest, ALargeValueIsLoadedOnceForAllTheReadsThatHaveNoRoomForIt) {
  const auto try_read = [&] {
    return store().Inquire({.questions = {{kv::Probe::kValue, "k"}}, .limit = 100}).replies;
  };
  Set("k", std::string(1 << 20, 'x'));
  EXPECT_THAT(try_read(), testing::IsEmpty());
  ASSERT_TRUE(database_->Write({{'g' + kv::EncodeNumber(0) + "dk", {"unseen"}}}).ok());
  EXPECT_THAT(try_read(), testing::IsEmpty());
  Set("k", "v");
  EXPECT_THAT(try_read(), testing::ElementsAre("$1\r\nv\r\n"));
}

TEST_F(StoreTest, TenThousandGroupsKeepTheirOwnKeysAndPositions) {
  for (std::uint64_t group = 0; group < kGroupCount; ++group)
    Set("k", std::to_string(group), group);
  ASSERT_TRUE(Reopen().ok());
  for (std::uint64_t group = 0; group < kGroupCount; ++group) {
    ASSERT_EQ(Get("k", group), std::to_string(group));
    ASSERT_EQ(StoredInstance(group), group + 1);
  }
}

class StoreSnapshotTest : public StoreTest {
 protected:
  static constexpr int kKeys = 40;

  void SetUp() override {
    StoreTest::SetUp();
    for (int i = 0; i < kKeys; ++i) Set(std::to_string(i), value_, 1);
    Set("", "first", 1);
    Set("\xff", "last", 1);
    for (const std::uint64_t neighbour : {0, 2}) Set("other", "kept", neighbour);
    Result<Snapshot> snapshot = store(1).TakeSnapshot();
    Set("0", "changed", 1);
    Set("new", "added", 1);
    ASSERT_TRUE(snapshot.value().WriteTo(saved_).ok());
    saved_.at = {1000, 1};
  }

  void ExpectRestored() {
    for (int i = 0; i < kKeys; ++i) EXPECT_TRUE(Get(std::to_string(i), 1) == value_) << i;
    EXPECT_EQ(Get("", 1) + Get("\xff", 1) + Get("new", 1) + Get("other", 1), "firstlast(nil)(nil)");
    EXPECT_EQ(Get("other", 0) + Get("other", 2), "keptkept");
    EXPECT_EQ(store(1).StoredPosition().value(), saved_.at);
  }

  const std::string value_ = std::string(100'000, 'x');
  MemorySnapshot saved_;
};

TEST_F(StoreSnapshotTest, RestoreBringsBackTheStateAtTheSnapshotInPieces) {
  ASSERT_TRUE(Execute(kv::Encode({Kind::kSet, {"new", "unwritten"}}), 1).ok());
  ASSERT_TRUE(store(1).Restore(saved_).ok());
  ExpectRestored();
  ASSERT_TRUE(Reopen().ok());
  ExpectRestored();
  EXPECT_LT(saved_.largest_piece, saved_.bytes.size() / 3);
}

TEST_F(StoreSnapshotTest, AnInterruptedRestoreVouchesForNothingAndIsEmptyAfterARestart) {
  for (const std::size_t kept :
       {std::size_t{0}, saved_.bytes.size() / 2, saved_.bytes.size() - 1}) {
    MemorySnapshot cut;
    cut.bytes = saved_.bytes.substr(0, kept);
    EXPECT_EQ(store(1).Restore(cut).code(), StatusCode::kInvalidArgument);
    EXPECT_THAT(Get("0", 1), HasSubstr("partly restored"));
    EXPECT_FALSE(Execute(kv::Encode({Kind::kIncr, {"n"}}), 1).ok());
    EXPECT_FALSE(store(1).TakeSnapshot().ok());
    ASSERT_TRUE(Reopen().ok());
    EXPECT_EQ(StoredInstance(1), 0);
    EXPECT_EQ(Get("", 1) + Get("0", 1) + Get("other", 0), "(nil)(nil)kept");
    ASSERT_TRUE(store(1).Restore(saved_).ok());
    ExpectRestored();
  }
}

TEST_F(StoreSnapshotTest, ARestoreThatMeetsAFullDiskCanBeRepeated) {
  disk_->room = std::ssize(saved_.bytes) / 2;
  EXPECT_EQ(store(1).Restore(saved_).code(), StatusCode::kNoSpace);
  disk_->room = INT64_MAX;
  ASSERT_TRUE(Eventually([&] { return store(1).Restore(saved_).ok(); }));
  ExpectRestored();
}

TEST_F(StoreSnapshotTest, EachGroupKeepsItsClusterThroughARestoreAndSendsItToNobody) {
  ASSERT_TRUE(store(0).StoreCluster(70).ok());
  ASSERT_TRUE(store(1).StoreCluster(71).ok());
  ASSERT_TRUE(Reopen().ok());
  MemorySnapshot other;
  ASSERT_TRUE(store(0).TakeSnapshot().value().WriteTo(other).ok());
  for (const std::uint64_t group : {1, 2}) ASSERT_TRUE(store(group).Restore(other).ok());
  ASSERT_TRUE(Reopen().ok());
  EXPECT_EQ(store(0).StoredCluster().value(), 70);
  EXPECT_EQ(store(1).StoredCluster().value(), 71);
  EXPECT_EQ(store(2).StoredCluster().value(), 0);
  EXPECT_EQ(store().Location(), path());
}

TEST_F(StoreSnapshotTest, AnEmptyGroupsSnapshotEmptiesAnother) {
  MemorySnapshot empty;
  ASSERT_TRUE(store(9).TakeSnapshot().value().WriteTo(empty).ok());
  ASSERT_TRUE(store(1).Restore(empty).ok());
  EXPECT_EQ(Get("0", 1), "(nil)");
}

}  // namespace
}  // namespace synod::test
