// What synod-kv's store does for nodes that are no members, and when its group leaves.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "cluster/store_harness.h"

namespace synod::test {
namespace {

class StoreMoveTest : public StoreTest {
 protected:
  // As the node does it: on a new object, which then ends.
  Status Leave(std::uint64_t group) {
    stores_.erase(group);
    kv::Store fresh;
    ldb::Replica::Bind(fresh, database_, GroupId{group});
    static_cast<void>(fresh.StoredPosition());
    return fresh.DeleteFiles();
  }

  std::size_t CountRows(std::uint64_t group) {
    const auto cursor =
        database_->Scan('g' + kv::EncodeNumber(group), 'g' + kv::EncodeNumber(group + 1));
    return cursor.value()->Next(SIZE_MAX).value().size();
  }

  // In tables, and beyond LevelDB's compression.
  void FillWithNoise(std::uint64_t group, int values, std::size_t bytes) {
    std::minstd_rand random(1);
    std::string noise(bytes, '\0');
    for (char& byte : noise) byte = static_cast<char>(random());
    for (int i = 0; i < values; ++i) Set("noise" + std::to_string(i), noise, group);
    ASSERT_TRUE(Reopen().ok());
  }

  void DamageGroup0() {
    const std::string mark = "the bytes to damage";
    Set("k", mark + std::string(10'000, 'v'));
    ASSERT_TRUE(Reopen().ok());
    ASSERT_EQ(FlipBitOf(mark, path(), ".ldb"), 1);
  }

  kv::Findings AskAsOutsider(const kv::Inquiry& inquiry) {
    return kv::DecodeFindings(store().Query(kv::EncodeInquiry(inquiry)));
  }
};

TEST_F(StoreMoveTest, AQueryFindsWhatAnInquiryDoes) {
  const std::string odd("\0\r\n", 3);
  Set(odd, odd);
  const std::string lasting = std::get<kv::Write>(kv::Interpret({"PSETEX", "t", "500", ""})).record;
  ASSERT_TRUE(Execute(lasting).ok());
  const std::vector<kv::Question> questions{{kv::Probe::kValue, odd},
                                            {kv::Probe::kExists, ""},
                                            {kv::Probe::kLength, odd},
                                            {kv::Probe::kPttl, "t"}};
  EXPECT_THAT(AskAsOutsider({questions, time_ + 100}).replies,
              testing::ElementsAre("$3\r\n" + odd + "\r\n", ":0\r\n", ":3\r\n", ":400\r\n"));
  EXPECT_EQ(AskAsOutsider({questions, 0, /*limit=*/14}).replies.size(), 2);
  EXPECT_EQ(AskAsOutsider({questions, 0, /*limit=*/14, /*all_or_none=*/true}).replies.size(), 0);
  EXPECT_TRUE(AskAsOutsider({questions, time_ + 501}).needs_sweep);
}

TEST_F(StoreMoveTest, AMalformedQueryOrAnswerFails) {
  using kv::Kind;
  for (const std::string& bytes :
       {std::string(), kv::Encode({Kind::kSet, {"0", "9", "0", ""}}),
        kv::Encode({Kind::kInquiry, {"0"}}), kv::Encode({Kind::kInquiry, {"soon", "9", "0", ""}}),
        kv::Encode({Kind::kInquiry, {"0", "9", "0", "", "key"}}),
        kv::Encode({Kind::kInquiry, {"0", "9", "0", "\x05", "key"}})}) {
    EXPECT_EQ(store().Query(bytes).status().code(), StatusCode::kInvalidArgument);
    EXPECT_EQ(kv::DecodeFindings(bytes).status.code(), StatusCode::kInvalidArgument);
  }
}

TEST_F(StoreMoveTest, AGroupThatHasLeftIsGoneAfterAPowerCut) {
  for (const std::uint64_t group : {0, 1, 2}) {
    ASSERT_TRUE(store(group).StoreCluster(7).ok());
    Set("k", "v", group);
    ASSERT_TRUE(store(group).MakeDurable().ok());
  }
  ASSERT_TRUE(Leave(1).ok());
  disk_->CutPower();
  Close();
  disk_->DropUnsynced();
  ASSERT_TRUE(Reopen().ok());
  EXPECT_EQ(CountRows(1), 0);
  EXPECT_EQ(StoredInstance(1), 0);
  EXPECT_EQ(store(1).StoredCluster().value(), 0);
  for (const std::uint64_t group : {0, 2}) EXPECT_EQ(Get("k", group), "v");
  EXPECT_TRUE(Leave(1).ok());
}

TEST_F(StoreMoveTest, ItsSpaceIsFreed) {
  Set("k", "v", 1);
  FillWithNoise(0, 20, 100'000);
  ASSERT_TRUE(Leave(0).ok());
  std::uintmax_t bytes = 0;
  for (const auto& file : std::filesystem::directory_iterator(path())) bytes += file.file_size();
  EXPECT_LT(bytes, 100'000);
  EXPECT_EQ(Get("k", 1), "v");
}

TEST_F(StoreMoveTest, AnInterruptedDeletionLeavesNoPositionWithoutItsKeys) {
  FillWithNoise(0, 3, 600'000);
  disk_->room = 150;  // For the first batches only.
  ASSERT_EQ(Leave(0).code(), StatusCode::kNoSpace);
  ASSERT_TRUE(Reopen().ok());
  EXPECT_EQ(StoredInstance(), 0);
  EXPECT_EQ(Get("noise2"), "(nil)");
  ASSERT_TRUE(Leave(0).ok());
  EXPECT_EQ(CountRows(0), 0);
}

TEST_F(StoreMoveTest, DamageThatItMeetsHasAnotherGroupRebuilt) {
  Set("pad", std::string(10'000, 'p'), 1);
  MemorySnapshot saved;
  ASSERT_TRUE(store(1).TakeSnapshot().value().WriteTo(saved).ok());
  DamageGroup0();
  store(1);
  EXPECT_EQ(Leave(0).code(), StatusCode::kCorruption);
  EXPECT_THAT(database_->damage().GroupsToRebuild(), testing::ElementsAre(GroupId{1}));
  ASSERT_TRUE(store(1).Restore(saved).ok());
  EXPECT_TRUE(Leave(0).ok());
  EXPECT_EQ(CountRows(0), 0);
}

TEST_F(StoreMoveTest, TheLastGroupSetsDamagedFilesAside) {
  DamageGroup0();
  EXPECT_TRUE(Leave(0).ok());
  EXPECT_TRUE(std::filesystem::exists(path().string() + ".damaged-1"));
  EXPECT_EQ(CountRows(0), 0);
}

}  // namespace
}  // namespace synod::test
