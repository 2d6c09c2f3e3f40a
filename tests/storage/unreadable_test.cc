// A sector that cannot be read is damage, and a disk that is away is not.
#include <gmock/gmock.h>

#include "storage/damage.h"
#include "storage/log_harness.h"

namespace synod::test {
namespace {

// Three writes and a seal, a block each. The second write replaces the first.
struct UnreadableTest : testing::Test {
  void SetUp() override {
    h.options.segment_bytes = 32 * kBlockBytes;
    ASSERT_STATUS_OK(h.Open());
    h.Commit({Entry(1, "dead"), State(1, "promise")});
    h.Commit({Entry(1, "a")});
    h.Commit({Entry(2, "b")});
    h.Idle();
  }

  void Spoil(std::uint64_t block) { disk.MakeUnreadable(kFirstSegment, block * kBlockBytes); }

  // The next `count` reads of the files that have `part` in their paths fail.
  void FailReads(int count, const std::string& part = "") {
    failures_left = count;
    disk.SetHook([this, part](SimFileSystem::Operation operation, const std::string& path) {
      const bool fail = operation == SimFileSystem::Operation::kRead &&
                        path.find(part) != std::string::npos && failures_left-- > 0;
      return fail ? Status(StatusCode::kIoError, "injected") : Status::Ok();
    });
  }

  // From the first read of a segment on, every read fails.
  void LoseTheDiskAtTheFirstSegment() {
    disk.SetHook([away = std::make_shared<bool>()](SimFileSystem::Operation operation,
                                                   const std::string& path) {
      *away |= operation == SimFileSystem::Operation::kRead && path == kFirstSegment;
      const bool fail = *away && operation == SimFileSystem::Operation::kRead;
      return fail ? Status(StatusCode::kIoError, "injected") : Status::Ok();
    });
  }

  void CloseAndLoseTheIndex() {
    ASSERT_STATUS_OK(h.log->Close());
    disk.Erase("data/index");
  }

  SimFileSystem disk{1};
  LogHarness h{disk};
  const Strings both{"a", "b"};
  int failures_left = 0;
};

TEST_F(UnreadableTest, ARebuildTakesTheWriteFromItsSummaryAndTheSegmentIsReplaced) {
  CloseAndLoseTheIndex();
  Spoil(0);
  ASSERT_EQ(h.Reopen(), both);
  EXPECT_EQ(h.log->LoadState(kGroup, 1).value(), "promise");
  h.Scrub();
  EXPECT_FALSE(disk.Exists(kFirstSegment));
  EXPECT_EQ(h.Reopen(), both);
}

TEST_F(UnreadableTest, AStartAfterACrashLosesOnlyTheValuesInTheSector) {
  h.Crash();
  disk.Erase("data/index");
  Spoil(1);
  ASSERT_STATUS_OK(h.Open());
  EXPECT_EQ(h.LoadEach(2), (Strings{"Corruption", "b"}));
  EXPECT_EQ(h.log->LoadMeta(kGroup, 1).value(), "meta");
}

TEST_F(UnreadableTest, TheLastWriteThatTheIndexKnowsDoesNotFailAStart) {
  ASSERT_STATUS_OK(h.log->Close());
  Spoil(2);
  ASSERT_STATUS_OK(h.Open());
  EXPECT_EQ(h.LoadEach(2), (Strings{"a", "Corruption"}));
}

TEST_F(UnreadableTest, AWriteTogetherWithItsSummaryIsDamageBeyondRepair) {
  CloseAndLoseTheIndex();
  Spoil(0);
  Spoil(1);
  EXPECT_EQ(h.Open().code(), StatusCode::kCorruption);
}

TEST_F(UnreadableTest, TheEndOfTheLogIsNeverTakenForATornTail) {
  h.log->Append({Entry(3, "c")}, true);
  ASSERT_TRUE(h.writer.RunOne());
  h.Crash();
  // A sector may also fail for a while, at any point of a start.
  for (int first = 0; first < 30; ++first) {
    const auto copy = disk.Copy(SimFileSystem::CopyKind::kImage, 1);
    LogHarness other(*copy);
    int reads = 0;
    copy->SetHook([&](SimFileSystem::Operation operation, const std::string& path) {
      if (operation != SimFileSystem::Operation::kRead || path != kFirstSegment)
        return Status::Ok();
      const int read = reads++ - first;
      return read == 0 || read == 1 ? Status(StatusCode::kIoError, "injected") : Status::Ok();
    });
    static_cast<void>(other.Open());
    copy->SetHook(nullptr);
    EXPECT_EQ(other.Reopen(), (Strings{"a", "b", "c"})) << first;
  }
  Spoil(4);
  EXPECT_EQ(h.Open().code(), StatusCode::kCorruption);
}

TEST_F(UnreadableTest, EitherFileOfTheManifestIsWrittenAgain) {
  for (const char* path : {kManifest, kManifestCopy}) {
    ASSERT_STATUS_OK(h.log->Close());
    disk.MakeUnreadable(path, 0);
    ASSERT_EQ(h.Reopen(), both);
    ASSERT_STATUS_OK(disk.Open(path, OpenMode::kRead).value()->ReadAt(0, 1).status());
  }
}

TEST_F(UnreadableTest, OneFileOfTheManifestWhenTheOtherIsDamagedIsDamageBeyondRepair) {
  ASSERT_STATUS_OK(h.log->Close());
  Flip(disk, kManifest, 10);
  disk.MakeUnreadable(kManifestCopy, 0);
  EXPECT_EQ(h.Open().code(), StatusCode::kCorruption);
}

TEST_F(UnreadableTest, TheMarkOfADamagedLogCountsWithoutItsReason) {
  ASSERT_STATUS_OK(MarkDamaged(disk, "data", "why"));
  disk.MakeUnreadable("data/synod.damaged", 0);
  const Result<DamageReport> report = InspectDamage(disk, "data", {});
  ASSERT_STATUS_OK(report.status());
  EXPECT_TRUE(report.value().marked);
}

TEST_F(UnreadableTest, AReadThatFailsOnceIsNoDamage) {
  ASSERT_EQ(h.Reopen(), both);
  FailReads(1, kFirstSegment);
  EXPECT_EQ(h.LoadEach(2), both);
}

TEST_F(UnreadableTest, ADiskThatIsAwayDuringAStartIsNoDamage) {
  CloseAndLoseTheIndex();
  LoseTheDiskAtTheFirstSegment();
  EXPECT_EQ(h.Open().code(), StatusCode::kIoError);
  disk.SetHook(nullptr);
  EXPECT_EQ(h.Reopen(), both);
}

TEST_F(UnreadableTest, ADiskThatIsAwayWhileTheLogRunsIsNoDamage) {
  FailReads(1'000'000);
  EXPECT_EQ(h.Read(), Strings{"IoError"});
  h.Scrub();
  disk.SetHook(nullptr);
  h.Pass(std::chrono::seconds(5));
  EXPECT_EQ(h.damaged, EntryNames{});
  EXPECT_THAT(h.repairs, testing::Each(testing::Not(testing::HasSubstr(".segment"))));
  EXPECT_EQ(h.Read(), both);
}

}  // namespace
}  // namespace synod::test
