// The reserve on a file system where allocating holds no space, such as ZFS.
#include "storage/log_harness.h"

namespace synod::test {
namespace {

struct CopyOnWriteTest : testing::Test {
  static constexpr std::uint64_t kReserve = 4 * kSegmentBytes;

  CopyOnWriteTest() {
    disk.ActLikeZfs();
    h.options.reserve_bytes = kReserve;
  }

  void Fill(int count) {
    for (int i = 0; i < count; ++i) h.Commit({Entry(++last, big)});
  }

  std::uint64_t Held() {
    return disk.Open("data/reserve", OpenMode::kRead).value()->StoredBytes().value();
  }

  SimFileSystem disk{1};
  LogHarness h{disk};
  const std::string big = std::string(kBigValueBytes, 'v');
  std::uint64_t last = 0;
};

TEST_F(CopyOnWriteTest, TrimsItsWayOutOfADiskThatOthersHaveFilled) {
  ASSERT_STATUS_OK(h.Open());
  Fill(64);
  disk.SetCapacity(disk.UsedBytes());
  h.Commit({Trim(60)});
  h.Pass(std::chrono::seconds(10));
  EXPECT_EQ(h.synced, 65);
  EXPECT_FALSE(h.failed || h.usages.back().disk_full);
  ASSERT_TRUE(disk.Exists("data/reserve"));
  EXPECT_EQ(Held(), kReserve);
}

TEST_F(CopyOnWriteTest, StartsOnAFullDisk) {
  ASSERT_STATUS_OK(h.Open());
  Fill(3);
  ASSERT_STATUS_OK(h.log->Close());
  disk.SetCapacity(disk.UsedBytes());
  EXPECT_EQ(h.Reopen(), Strings(3, big));
}

TEST_F(CopyOnWriteTest, ReplacesAnEmptyReserveAndKeepsAWholeOne) {
  ASSERT_STATUS_OK(h.Open());
  disk.SetContents("data/reserve", std::string(kReserve, '\0'));  // As release 1.0 left it.
  ASSERT_EQ(Held(), 0);
  ASSERT_STATUS_OK(h.Open());
  EXPECT_EQ(Held(), kReserve);
  const std::uint64_t whole = disk.Fingerprint("data/reserve").value();
  ASSERT_STATUS_OK(h.Open());
  EXPECT_EQ(disk.Fingerprint("data/reserve").value(), whole);
}

TEST_F(CopyOnWriteTest, NoWordRepeatsWithinAReserveOrBetweenTwo) {
  std::set<std::string> words;
  for (int round = 0; round < 2; ++round) {
    disk.Erase("data/reserve");
    ASSERT_STATUS_OK(h.Open());
    const std::string bytes = disk.Contents("data/reserve");
    for (std::size_t at = 0; at < bytes.size(); at += 8) words.insert(bytes.substr(at, 8));
  }
  EXPECT_EQ(words.size(), 2 * kReserve / 8);
}

TEST_F(CopyOnWriteTest, ALargeReserveIsFilledInSteps) {
  h.options.reserve_bytes = (9 << 20) + 1;
  ASSERT_STATUS_OK(h.Open());
  EXPECT_LT(Held(), h.options.reserve_bytes);
  h.Pass(std::chrono::seconds(2));
  EXPECT_GE(Held(), h.options.reserve_bytes);
  EXPECT_EQ(disk.Contents("data/reserve").size(), h.options.reserve_bytes);
}

TEST(ReserveTest, IsNotWrittenWhereAllocatingHoldsItsSpace) {
  SimFileSystem disk(1);
  LogHarness h(disk);
  h.options.reserve_bytes = kSegmentBytes;
  ASSERT_STATUS_OK(h.Open());
  EXPECT_EQ(disk.Contents("data/reserve"), std::string(kSegmentBytes, '\0'));
}

}  // namespace
}  // namespace synod::test
