// How a running log finds damage, and notices that its directory is gone.
#include <gmock/gmock.h>

#include <map>
#include <tuple>

#include "storage/log_harness.h"
#include "synod/log_storage.h"

namespace synod::test {
namespace {

using std::chrono::seconds;

constexpr GroupId kLater{6};

using Rows = std::map<std::tuple<LogRecord::Kind, GroupId, std::uint64_t>, std::string>;

// A custom storage whose bytes the test can reach.
class RowStorage final : public LogStorage {
 public:
  explicit RowStorage(Rows& rows) : rows_(rows) {}

  Status Write(std::span<const LogRecord> records, const WriteRecordsOptions&) override {
    for (const LogRecord& one : records) rows_[{one.kind, one.group, one.key}] = one.value.view();
    return Status::Ok();
  }
  Result<std::vector<Bytes>> ReadEntries(const LogRange& range,
                                         const ReadEntriesOptions&) override {
    const auto row = rows_.find({LogRecord::Kind::kEntry, range.group, range.first});
    return row == rows_.end() ? std::vector<Bytes>() : std::vector{Bytes(row->second)};
  }
  Result<std::optional<Bytes>> ReadState(GroupId group, std::uint64_t key) override {
    const auto row = rows_.find({LogRecord::Kind::kState, group, key});
    return row == rows_.end() ? std::nullopt : std::optional(Bytes(row->second));
  }
  Status Trim(const LogRange& range) override {
    rows_.erase(rows_.lower_bound({LogRecord::Kind::kEntry, range.group, range.first}),
                rows_.upper_bound({LogRecord::Kind::kEntry, range.group, range.last}));
    return Status::Ok();
  }
  Result<std::uint64_t> Size(const LogRange&) override { return 0U; }

 private:
  Rows& rows_;
};

struct ScrubTest : testing::Test {
  void SetUp() override { ASSERT_STATUS_OK(h.Open()); }

  // Flips a bit of the first stored copy of `text`.
  void Damage(const std::string& text) {
    for (auto& [name, bytes] : rows) {
      if (bytes.ends_with(text)) bytes.back() ^= 1;
    }
    const Strings names = disk.List("data").value();
    for (const std::string& name : names) {
      if (!name.ends_with(".segment")) continue;
      const std::size_t at = disk.Contents("data/" + name).find(text);
      if (at != std::string::npos) return Flip(disk, "data/" + name, at);
    }
  }

  void Fail(SimFileSystem::Operation failing, const std::string& part) {
    disk.SetHook([=](SimFileSystem::Operation operation, const std::string& path) {
      const bool fail = operation == failing && path.find(part) != std::string::npos;
      return fail ? Status(StatusCode::kIoError, "injected") : Status::Ok();
    });
  }

  void ExpectSilence() {
    const std::uint64_t mutations = disk.mutations();
    h.Scrub();
    EXPECT_EQ(disk.mutations(), mutations);
  }

  Rows rows;
  SimFileSystem disk{1};
  LogHarness h{disk};
  const std::string big = std::string(kBigValueBytes, 'v');
};

// The parameter says whether the log is in a custom storage.
struct EitherLogTest : ScrubTest, testing::WithParamInterface<bool> {
  void SetUp() override {
    if (GetParam()) {
      h.storage = [this](const LogStorageOptions&) { return std::make_unique<RowStorage>(rows); };
    }
    ASSERT_STATUS_OK(h.Open());
  }

  // Appends go on until the log stops acknowledging them, which must be within 2 s.
  void ExpectToFailSaying(const std::string& why) {
    for (int tick = 0; tick < 20 && !h.failed; ++tick) {
      h.Commit({Entry(++last, "a")});
      h.Pass(std::chrono::milliseconds(100));
    }
    ASSERT_TRUE(h.failed);
    EXPECT_EQ(h.failures.back().code(), StatusCode::kIoError);
    EXPECT_THAT(h.failures.back().message(), testing::HasSubstr(why));
    const Ticket synced = h.synced;
    h.Commit({Entry(++last, "a")});
    h.Pass(seconds(5));
    EXPECT_EQ(h.synced, synced);
  }

  void ExpectToRecover() {
    h.Pass(seconds(3));
    EXPECT_FALSE(h.failed);
    EXPECT_EQ(h.synced, last);
    h.Scrub();
    EXPECT_EQ(h.repairs, Strings{});
    EXPECT_EQ(h.Reopen(), Strings(last, "a"));
  }

  // The segment outlasts these tests, so that only the check of the directory can fail.
  void UseOneSegment() {
    h.options.segment_bytes = 256 * kBlockBytes;
    ASSERT_STATUS_OK(h.Open());
    h.Commit({Entry(++last, "a")});
    h.Pass(seconds(2));
  }

  std::uint64_t last = 0;
};

TEST_P(EitherLogTest, ASoundLogIsReadOnceAndLeftAlone) {
  for (std::uint64_t key = 1; key <= 20; ++key) h.Commit({Entry(key, big)});
  h.Pass(seconds(3));
  std::uint64_t bytes = 0;
  for (ScrubStep step; !step.ended; bytes += step.bytes) {
    step = h.ScrubOnce(2 * kBlockBytes);
    ASSERT_LE(step.bytes, 3 * kBlockBytes);
    ASSERT_LE(bytes, 21 * kBlockBytes);
  }
  EXPECT_GE(bytes, 20 * big.size());
  ExpectSilence();
  EXPECT_EQ(h.damaged, EntryNames{});
  EXPECT_EQ(h.repairs, Strings{});
}

TEST_P(EitherLogTest, AReadEndsBeforeADamagedEntryAndTheScrubNamesIt) {
  h.Commit({Entry(1, "one"), Entry(2, "second"), Entry(3, "three"), Entry(1, "other", kLater)});
  h.Pass(seconds(1));
  Damage("second");
  Damage("other");
  h.Scrub();
  EXPECT_EQ(h.damaged, (EntryNames{{kGroup, 2}, {kLater, 1}}));
  EXPECT_EQ(h.Read(), Strings{"one"});
  EXPECT_EQ(h.Read({kGroup, 2, kAll, kAll}), Strings{"Corruption"});
  EXPECT_EQ(h.Read({kGroup, 3, kAll, kAll}), Strings{"three"});

  h.Commit({Entry(2, "second"), Trim(1, kLater)});
  h.Pass(seconds(2));
  h.damaged.clear();
  ExpectSilence();
  EXPECT_EQ(h.damaged, EntryNames{});
  EXPECT_TRUE(h.failures.empty());
  EXPECT_EQ(h.Reopen(), (Strings{"one", "second", "three"}));
}

TEST_P(EitherLogTest, OnlyTheBuiltInLogKeepsASecondCopyOfStatesAndMetas) {
  h.Commit({Entry(1, "vote"), State(1, "promise")});
  ASSERT_STATUS_OK(h.log->Close());
  Damage("vote");
  Damage("promise");
  ASSERT_EQ(h.Reopen(), Strings{"Corruption"});
  if (GetParam()) {
    EXPECT_EQ(h.log->LoadMeta(kGroup, 1).value(), std::nullopt);
    EXPECT_EQ(h.log->LoadState(kGroup, 1).status().code(), StatusCode::kCorruption);
  } else {
    EXPECT_EQ(h.log->LoadMeta(kGroup, 1).value(), "meta");
    EXPECT_EQ(h.log->LoadState(kGroup, 1).value(), "promise");
  }
}

TEST_P(EitherLogTest, APassEndsThoughAGroupKeepsWriting) {
  h.Commit({Entry(1, "other", kLater)});
  Damage("other");
  for (const int entries_per_step : {1, 8}) {  // Slower than the scrub, and faster.
    h.damaged.clear();
    for (int step = 0, ended = 0; ended == 0; ++step) {
      ASSERT_LT(step, 100) << entries_per_step;
      for (int i = 0; i < entries_per_step; ++i) h.Commit({Entry(++last, big)});
      if (last > 40) h.Commit({Trim(last - 40)});
      ended = h.ScrubOnce(4 * kBlockBytes).ended ? 1 : 0;
    }
    h.Pass(seconds(2));
    EXPECT_EQ(h.damaged, (EntryNames{{kLater, 1}}));
  }
}

TEST_P(EitherLogTest, ARemovedDirectoryFailsTheLog) {
  UseOneSegment();
  ASSERT_STATUS_OK(disk.Remove("data"));
  ExpectToFailSaying("has been removed or replaced");
  EXPECT_FALSE(disk.List("data").ok());
}

// The next start would refuse a directory with a reserve or a head, and no log.
TEST_P(EitherLogTest, ADirectoryThatIsEmptiedToMakeRoomStaysEmpty) {
  h.options.reserve_bytes = 4 * kSegmentBytes;
  UseOneSegment();
  disk.SetCapacity(disk.UsedBytes());
  h.Pass(seconds(2));
  ASSERT_FALSE(disk.Exists("data/reserve"));
  ASSERT_STATUS_OK(disk.Remove("data"));
  ASSERT_STATUS_OK(disk.CreateDirectories("data"));
  disk.SetCapacity(kAll);
  h.Pass(seconds(5));
  EXPECT_TRUE(h.failed);
  EXPECT_FALSE(h.log->Close().ok());
  EXPECT_EQ(disk.List("data").value(), Strings{});
}

TEST_P(EitherLogTest, ADirectoryThatWasMovedAwayMayReturn) {
  UseOneSegment();
  ASSERT_STATUS_OK(disk.Rename("data", "away"));
  for (int step = 0; step < 3; ++step) h.ScrubOnce(kAll);
  ExpectToFailSaying("has been removed or replaced");
  ASSERT_STATUS_OK(disk.Rename("away", "data"));
  ExpectToRecover();
}

TEST_P(EitherLogTest, AReadOnlyDirectoryFailsTheLogUntilItIsWritable) {
  UseOneSegment();
  Fail(SimFileSystem::Operation::kCheckWritable, "data");
  ExpectToFailSaying("read-only");
  disk.SetHook(nullptr);
  ExpectToRecover();
}

INSTANTIATE_TEST_SUITE_P(, EitherLogTest, testing::Bool(), [](const auto& info) {
  return std::string(info.param ? "Custom" : "BuiltIn");
});

TEST_F(ScrubTest, AnIdleWriterLeavesADamagedSegmentSoThatItCanBeReplaced) {
  h.options.segment_bytes = 256 * kBlockBytes;
  ASSERT_STATUS_OK(h.Open());
  h.Commit({Entry(1, "a"), State(1, "promise")});
  h.Pass(seconds(1));
  Damage("promise");
  h.Scrub();
  h.Pass(seconds(3));
  EXPECT_EQ(h.repairs, Strings{"data/0000000002.segment was damaged, and has been replaced"});
  EXPECT_THAT(disk.List("data").value(), testing::Each(testing::Not(testing::HasSubstr("02.seg"))));
  ExpectSilence();
  ASSERT_STATUS_OK(disk.Remove("data/index"));
  EXPECT_EQ(h.Reopen(), Strings{"a"});
  EXPECT_EQ(h.log->LoadState(kGroup, 1).value(), "promise");
}

TEST_F(ScrubTest, AFullDiskPostponesTheReplacement) {
  h.options.reserve_bytes = 4 * kSegmentBytes;
  ASSERT_STATUS_OK(h.Open());
  h.Commit({Entry(1, big), State(1, "promise")});
  disk.SetCapacity(disk.UsedBytes());
  h.Pass(seconds(3));
  Damage("promise");
  ExpectSilence();
  disk.SetCapacity(SimFileSystem::kUnlimited);
  h.Pass(seconds(6));
  EXPECT_EQ(h.repairs.size(), 1);
  EXPECT_TRUE(h.failures.empty());
}

TEST_F(ScrubTest, EitherFileOfTheManifestIsWrittenAgain) {
  h.Commit({Entry(1, "a")});
  h.Pass(seconds(2));
  for (const char* path : {kManifest, kManifestCopy}) {
    const std::string whole = disk.Contents(path);
    Flip(disk, path, 10);
    h.Scrub();
    EXPECT_EQ(disk.Contents(path), whole);
    ASSERT_STATUS_OK(disk.Remove(path));
    h.Scrub();
    EXPECT_TRUE(disk.Contents(path) == whole);
  }
  EXPECT_EQ(h.repairs.size(), 4);
  ExpectSilence();
}

TEST_F(ScrubTest, EntriesThatNobodyRepairsHoldUpNoOtherGroup) {
  h.Commit({Entry(1, std::string(kSegmentBytes, 'x') + "huge"),
            Entry(1, "other", kLater),
            {RecordKind::kState, kLater, 1, "promise"}});
  h.Pass(seconds(1));
  for (const char* text : {"huge", "other", "promise", "promise"}) Damage(text);
  h.Scrub();
  h.Pass(seconds(3));
  EXPECT_EQ(h.damaged, (EntryNames{{kGroup, 1}, {kLater, 1}}));
  h.damaged.clear();
  ExpectSilence();
  EXPECT_EQ(h.damaged.size(), 2);  // They are reported again.
  int copies = 0;
  const Strings names = disk.List("data").value();
  for (const std::string& name : names) {
    if (name.ends_with(".segment")) {
      copies += disk.Contents("data/" + name).find("promise") != std::string::npos ? 1 : 0;
    }
  }
  EXPECT_EQ(copies, 1);
}

TEST_F(ScrubTest, ASectorThatCannotBeReadIsDamage) {
  for (std::uint64_t key = 1; key <= 6; ++key) h.Commit({Entry(key, big)});
  ASSERT_STATUS_OK(h.log->Close());
  ASSERT_STATUS_OK(h.Open());
  Fail(SimFileSystem::Operation::kRead, kFirstSegment);
  EXPECT_EQ(h.LoadEach(1), Strings{"Corruption"});
  const Result<std::optional<std::string>> meta = h.log->LoadMeta(kGroup, 1);
  ASSERT_STATUS_OK(meta.status());
  EXPECT_EQ(meta.value(), std::nullopt);
  h.Scrub();
  EXPECT_EQ(h.damaged.size(), 4);
  for (const auto& [group, key] : EntryNames(h.damaged)) h.Commit({Entry(key, big)});
  h.Pass(seconds(2));
  EXPECT_EQ(h.repairs.size(), 1);
  EXPECT_EQ(h.Reopen(), Strings(6, big));
}

TEST_F(ScrubTest, AllOfAWriteThatIsLargerThanAStepIsReadFromTheDisk) {
  h.Commit({Entry(1, std::string(8 * kSegmentBytes, 'v'))});
  h.Pass(seconds(2));
  disk.ZeroBehindCache(kFirstSegment, 7 * kSegmentBytes);
  h.Scrub();
  EXPECT_EQ(h.damaged, (EntryNames{{kGroup, 1}}));
}

// As when the process is out of file descriptors.
TEST_F(ScrubTest, FilesThatCannotBeOpenedAreNoDamageAndNoFailure) {
  for (std::uint64_t key = 1; key <= 14; ++key) h.Commit({Entry(key, big)});
  h.Pass(seconds(2));
  disk.SetHook([](SimFileSystem::Operation operation, const std::string& path) {
    const bool fail = operation == SimFileSystem::Operation::kOpen && !path.ends_with("LOCK");
    return fail ? Status(StatusCode::kIoError, "too many open files") : Status::Ok();
  });
  h.Scrub();
  EXPECT_TRUE(h.failures.empty());
  disk.SetHook(nullptr);
  ExpectSilence();
  EXPECT_EQ(h.repairs, Strings{});
}

TEST_F(ScrubTest, NothingIsWrittenIntoADirectoryThatHasTakenTheLogsPlace) {
  h.Commit({Entry(1, "a")});
  h.Pass(seconds(2));
  ASSERT_STATUS_OK(disk.Rename("data", "away"));
  ASSERT_STATUS_OK(disk.CreateDirectories("data"));
  h.ScrubOnce(kAll);
  h.Pass(seconds(5));
  EXPECT_TRUE(h.failed);
  EXPECT_EQ(disk.List("data").value(), Strings{});
}

}  // namespace
}  // namespace synod::test
