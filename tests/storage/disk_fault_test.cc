// What a log does on a disk that fills up or fails.
#include "storage/log_harness.h"

namespace synod::test {
namespace {

using Dropped = SimFileSystem::DroppedPages;
using Operation = SimFileSystem::Operation;
using std::chrono::seconds;

constexpr std::uint64_t kReserveBytes = 4 * kSegmentBytes;

struct DiskFaultTest : testing::Test {
  void SetUp() override { ASSERT_STATUS_OK(h.Open()); }

  void Fail(Operation failing, StatusCode code, const std::string& part = "") {
    disk.SetHook([=](Operation operation, const std::string& path) {
      const bool fail = operation == failing && path.find(part) != std::string::npos;
      return fail ? Status(code, "injected") : Status::Ok();
    });
  }

  void Fill(int count) {
    for (int i = 0; i < count; ++i) h.Commit({Entry(++last, big)});
  }

  bool HasReserve() { return disk.Open("data/reserve", OpenMode::kRead).ok(); }
  void LeaveFree(std::uint64_t bytes) { disk.SetCapacity(disk.UsedBytes() + bytes); }

  SimFileSystem disk{1};
  LogHarness h{disk};
  const std::string big = std::string(kBigValueBytes, 'v');
  std::uint64_t last = 0;
};

TEST_F(DiskFaultTest, GivesUpTheReserveAndTakesItBackWithHysteresis) {
  EXPECT_FALSE(HasReserve());
  h.options.reserve_bytes = kReserveBytes;
  ASSERT_STATUS_OK(h.Open());
  EXPECT_EQ(disk.Contents("data/reserve").size(), kReserveBytes);
  LeaveFree(kReserveBytes + kSegmentBytes);
  h.Pass(seconds(2));
  EXPECT_FALSE(h.usages.back().disk_full);
  LeaveFree(kReserveBytes + kSegmentBytes - 1);
  h.Pass(seconds(2));
  EXPECT_TRUE(h.usages.back().disk_full);
  EXPECT_FALSE(HasReserve());
  LeaveFree(2 * kReserveBytes + 2 * kSegmentBytes - 1);
  h.Pass(seconds(2));
  EXPECT_TRUE(h.usages.back().disk_full);
  LeaveFree(2 * kReserveBytes + 2 * kSegmentBytes);
  h.Pass(seconds(2));
  EXPECT_FALSE(h.usages.back().disk_full);
  EXPECT_TRUE(HasReserve());
  h.options.reserve_bytes = 0;
  ASSERT_STATUS_OK(h.Open());
  EXPECT_FALSE(HasReserve());
}

TEST_F(DiskFaultTest, TrimsItsWayOutOfAFullDisk) {
  h.options.reserve_bytes = kReserveBytes;
  ASSERT_STATUS_OK(h.Open());
  Fill(64);
  LeaveFree(0);
  h.Pass(seconds(2));
  ASSERT_TRUE(h.usages.back().disk_full);
  ASSERT_EQ(h.usages.back().pins.size(), 1);
  EXPECT_GE(h.usages.back().pins[0].through, 60);
  h.Commit({Trim(60)});
  h.Pass(seconds(3));
  EXPECT_FALSE(h.usages.back().disk_full);
  EXPECT_TRUE(h.failures.empty());
}

TEST_F(DiskFaultTest, FreesSegmentsOnAFullDiskThatRefusesToAllocateWhatAFileHasAlready) {
  disk.ActLikeXfs();
  Fill(21);
  LeaveFree(0);
  h.Commit({Trim(20)});
  h.Pass(seconds(3));
  EXPECT_FALSE(disk.Exists(kFirstSegment));
  EXPECT_TRUE(h.failures.empty());
}

TEST_F(DiskFaultTest, NoRoomForTheNextSegmentIsNoFailureUntilAWriteNeedsIt) {
  LeaveFree(0);
  Fill(4);
  EXPECT_EQ(h.synced, 4);
  EXPECT_TRUE(h.failures.empty());
  Fill(2);
  h.Pass(seconds(5));
  EXPECT_EQ(h.synced, 4);
  ASSERT_EQ(h.failures.size(), 1);
  EXPECT_EQ(h.failures[0].code(), StatusCode::kNoSpace);
  EXPECT_TRUE(h.usages.back().disk_full);
  LeaveFree(1 << 20);
  h.Pass(seconds(5));
  EXPECT_EQ(h.synced, 6);
  EXPECT_FALSE(h.failed || h.usages.back().disk_full);
  EXPECT_EQ(h.Reopen(), Strings(6, big));
}

TEST_F(DiskFaultTest, StartsOnANearlyFullDisk) {
  Fill(3);
  ASSERT_STATUS_OK(h.log->Close());
  LeaveFree(kBlockBytes + 100);
  EXPECT_EQ(h.Reopen(), Strings(3, big));
  ASSERT_STATUS_OK(h.log->Store({State(1, "started")}));
}

TEST_F(DiskFaultTest, StartsOnAFullDiskThanksToTheReserve) {
  h.options.reserve_bytes = kReserveBytes;
  ASSERT_STATUS_OK(h.Open());
  Fill(3);
  ASSERT_STATUS_OK(h.log->Close());
  LeaveFree(0);
  EXPECT_EQ(h.Reopen(), Strings(3, big));
  h.Pass(seconds(1));
  EXPECT_TRUE(h.usages.back().disk_full);
}

TEST_F(DiskFaultTest, AnIndexWithoutRoomStaysInMemoryAndIsNotRebuilt) {
  Fail(Operation::kWrite, StatusCode::kNoSpace, "index");
  Fill(20);
  h.Pass(seconds(60));
  EXPECT_EQ(h.Read(), Strings(20, big));
  EXPECT_TRUE(h.failures.empty());
  EXPECT_LT(h.warnings->lines.size(), 16);
  for (const std::string& line : h.warnings->lines) EXPECT_FALSE(line.starts_with("rebuilding"));
  disk.SetHook(nullptr);
  h.Pass(seconds(70));
  EXPECT_NE(disk.Contents("data/index/journal"), "");
}

// The next start would refuse a directory with an index and no log.
TEST_F(DiskFaultTest, AnIndexThatGetsRoomDoesNotMakeARemovedDirectoryAgain) {
  Fail(Operation::kWrite, StatusCode::kNoSpace, "index");
  Fill(20);
  h.Pass(seconds(5));
  disk.SetHook(nullptr);
  ASSERT_STATUS_OK(disk.Remove("data"));
  h.Pass(seconds(70));
  EXPECT_FALSE(disk.Exists("data"));
}

TEST_F(DiskFaultTest, AnIndexThatGetsRoomLeavesThatOfAReplacementDirectoryAlone) {
  Fail(Operation::kWrite, StatusCode::kNoSpace, "index");
  Fill(20);
  h.Pass(seconds(5));
  disk.SetHook(nullptr);
  ASSERT_STATUS_OK(disk.Rename("data", "away"));
  ASSERT_STATUS_OK(disk.CreateDirectories("data/index"));
  disk.SetContents("data/index/journal", "another node's");
  h.Pass(seconds(70));
  EXPECT_TRUE(disk.Exists("data/index/journal"));
}

TEST_F(DiskFaultTest, StartsWithAnIndexThatCannotBeOpenedForLackOfRoom) {
  Fill(8);
  Fail(Operation::kCreateDirectories, StatusCode::kNoSpace, "index");
  EXPECT_EQ(h.Reopen(), Strings(8, big));
  Fill(8);
  h.Pass(seconds(5));
  disk.SetHook(nullptr);
  h.Pass(seconds(20));
  EXPECT_EQ(h.Read(), Strings(16, big));
}

TEST_F(DiskFaultTest, AnIndexThatTurnsOutDamagedOnceItHasRoomIsRebuilt) {
  Fill(8);
  bool has_room = false;
  disk.SetContents("data/index/damage", "");
  h.open_index = [&](const std::string& path) -> Result<std::unique_ptr<IndexStore>> {
    if (!has_room) return Status(StatusCode::kNoSpace, "injected");
    if (disk.Exists("data/index/damage")) return Status(StatusCode::kCorruption, "injected");
    return MapIndexOpener(disk)(path);
  };
  ASSERT_STATUS_OK(h.Open());
  h.Pass(seconds(5));
  EXPECT_TRUE(disk.Exists("data/index/damage"));
  has_room = true;
  h.Pass(seconds(20));
  EXPECT_FALSE(disk.Exists("data/index/damage"));
  EXPECT_FALSE(h.usages.back().disk_full);
  EXPECT_TRUE(h.failures.empty());
  EXPECT_EQ(h.Read(), Strings(8, big));
}

TEST_F(DiskFaultTest, ReopensAfterADroppedSyncAndWritesAgain) {
  h.Commit({Entry(1, "a")});
  disk.DropNextSync();
  h.Commit({Entry(2, "b")});
  h.Commit({Entry(2, "newer"), Entry(3, "c")});
  EXPECT_TRUE(h.failed);
  EXPECT_EQ(h.synced, 1);
  EXPECT_GT(h.log->backlog_bytes(), 0);
  EXPECT_EQ(h.Read({kGroup, 1, 1, kAll}), Strings{"a"});
  EXPECT_EQ(h.Read(), Strings{"IoError"});
  h.Pass(seconds(1));
  EXPECT_FALSE(h.failed);
  EXPECT_EQ(h.synced, 3);
  EXPECT_EQ(h.log->backlog_bytes(), 0);
  disk.PowerCut();
  ASSERT_STATUS_OK(disk.Remove("data/index"));
  EXPECT_EQ(h.Reopen(), (Strings{"a", "newer", "c"}));
}

TEST_F(DiskFaultTest, WhatARestartFindsInTheCacheAfterADroppedSyncIsMadeDurable) {
  h.Commit({Entry(1, "a")});
  disk.DropNextSync("", Dropped::kStayCached);
  h.Commit({Entry(2, "b")});
  EXPECT_EQ(h.Reopen(), (Strings{"a", "b"}));
  disk.PowerCut();
  EXPECT_EQ(h.Reopen(), (Strings{"a", "b"}));
}

TEST_F(DiskFaultTest, BacksOffWhileTheDiskKeepsFailing) {
  Fail(Operation::kSync, StatusCode::kIoError);
  Fill(1);
  const std::uint64_t mutations = disk.mutations();
  h.Pass(seconds(20));
  EXPECT_LT(disk.mutations() - mutations, 50);
  EXPECT_EQ(h.failures.size(), 1);
  disk.SetHook(nullptr);
  h.Pass(seconds(3));
  EXPECT_EQ(h.synced, 1);
}

TEST_F(DiskFaultTest, ReopensAfterAFailedManifestUpdate) {
  for (const Operation operation : {Operation::kRename, Operation::kSyncDirectory}) {
    Fail(operation, StatusCode::kIoError);
    Fill(6);
    EXPECT_TRUE(h.failed);
    disk.SetHook(nullptr);
    h.Pass(seconds(3));
    EXPECT_EQ(h.synced, last);
  }
  disk.PowerCut();
  EXPECT_EQ(h.Reopen(), Strings(12, big));
}

TEST_F(DiskFaultTest, StaysFailedIfSyncedDataIsLost) {
  h.Commit({Entry(1, "a")});
  disk.DropNextSync();
  h.Commit({Entry(2, "b")});
  const std::string whole = disk.Contents(kFirstSegment);
  disk.SetContents(kFirstSegment, std::string(whole.size(), '\0'));
  h.Pass(seconds(1));
  disk.SetContents(kFirstSegment, whole);
  h.Pass(seconds(10));
  ASSERT_EQ(h.failures.size(), 2);
  EXPECT_EQ(h.failures[1].code(), StatusCode::kCorruption);
  EXPECT_EQ(h.synced, 1);
  EXPECT_EQ(h.log->Close().code(), StatusCode::kCorruption);
}

}  // namespace
}  // namespace synod::test
