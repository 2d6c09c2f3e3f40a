// What a start makes of a log with damaged files, and how the log then replaces them.
#include <gmock/gmock.h>

#include <map>
#include <tuple>

#include "base/coding.h"
#include "storage/log_harness.h"
#include "storage/segments/format.h"

namespace synod::test {
namespace {

enum class Ending : std::uint8_t { kCrash, kClose, kCrashAndRestart };

constexpr GroupId kTrimmed{8};

// Three writes and a seal, a block each, in the first segment. The parameter says how the log has
// ended, and whether it has kept its index.
struct RepairTest : testing::TestWithParam<std::tuple<Ending, bool>> {
  void SetUp() override {
    LogHarness first(original);
    first.options.segment_bytes = 16 * kBlockBytes;
    ASSERT_STATUS_OK(first.Open());
    for (const std::vector<Record>& write : writes) first.Commit(write);
    first.Idle();
    if (ending == Ending::kClose) {
      ASSERT_STATUS_OK(first.log->Close());
    } else if (ending == Ending::kCrashAndRestart) {
      ASSERT_STATUS_OK(first.Open());
      first.Commit({State(3, "restarted")});
    }
    first.Crash();
    if (!has_index) {
      ASSERT_STATUS_OK(original.Remove("data/index"));
    }
    Reset();
  }

  void Reset() {
    h.reset();
    disk = original.Copy(SimFileSystem::CopyKind::kImage, 1);
    h = std::make_unique<LogHarness>(*disk);
  }

  // Padding follows, which nothing reads.
  std::size_t EndOfWrite(std::size_t write) const {
    const std::string bytes = original.Contents(kFirstSegment).substr(write * kBlockBytes);
    return write * kBlockBytes + 32 + Decoder(bytes).Fixed<storage::WriteHeader>().length;
  }

  EntryNames EntryAt(std::size_t byte) const {
    const std::size_t write = byte / kBlockBytes;
    if (write == writes.size()) return {};
    std::size_t start = EndOfWrite(write) - storage::EncodedSize(writes[write]);
    for (const Record& record : writes[write]) {
      const std::size_t end = start + storage::EncodedSize({&record, 1});
      if (record.kind == RecordKind::kEntry && byte >= start && byte < end) {
        return {{record.group, record.key}};
      }
      start = end;
    }
    return {};
  }

  void Zero(std::size_t write) const {
    std::string bytes = disk->Contents(kFirstSegment);
    disk->SetContents(kFirstSegment,
                      bytes.replace(write * kBlockBytes, kBlockBytes, kBlockBytes, '\0'));
  }

  void ExpectToOpenWithAllBut(const EntryNames& lost) const {
    ASSERT_STATUS_OK(h->Open());
    EXPECT_EQ(h->log->LoadState(kGroup, 1).value(), "last promise");
    EXPECT_EQ(h->log->LoadState(kGroup, 2).value(), "identity");
    EXPECT_EQ(h->log->LoadTrim(kTrimmed).value(), 9);
    Strings expected = values;
    for (const auto& [group, key] : lost) expected[key - 1] = "Corruption";
    EXPECT_EQ(h->LoadEach(values.size()), expected);
  }

  // The log asks for exactly the `lost` entries, is whole once it has them, and falls silent.
  void ExpectToHeal(const EntryNames& lost, const Strings& repairs) const {
    h->Scrub();
    EXPECT_EQ(h->damaged, lost);
    if (!lost.empty()) {
      EXPECT_EQ(h->repairs, Strings{});
    }
    for (const auto& [group, key] : lost) h->Commit({Entry(key, values[key - 1])});
    h->Scrub();
    EXPECT_EQ(h->repairs, repairs);
    const std::uint64_t mutations = disk->mutations();
    h->Scrub();
    EXPECT_EQ(disk->mutations(), mutations);
    EXPECT_TRUE(h->failures.empty());
    h->Crash();
    disk->PowerCut();
    ASSERT_STATUS_OK(disk->Remove("data/index"));
    ExpectToOpenWithAllBut({});
  }

  std::map<std::string, std::string> LogFiles() const {
    std::map<std::string, std::string> files;
    const Strings names = disk->List("data").value();
    for (const std::string& name : names) {
      if (name != "index") files[name] = disk->Contents("data/" + name);
    }
    return files;
  }

  void ExpectRefusalThatChangesNothing() const {
    const auto before = LogFiles();
    EXPECT_EQ(h->Open().code(), StatusCode::kCorruption);
    EXPECT_EQ(h->Open().code(), StatusCode::kCorruption);
    EXPECT_TRUE(LogFiles() == before);
  }

  const Ending ending = std::get<0>(GetParam());
  const bool has_index = std::get<1>(GetParam());
  const Strings values{"first", "second", "third", "fourth"};
  const std::vector<std::vector<Record>> writes{
      {State(1, "old promise"), State(2, "identity"), Entry(1, values[0]), Entry(2, "old vote")},
      {Entry(2, values[1]), State(1, "promise"), Trim(9, kTrimmed), Entry(3, values[2])},
      {State(1, "last promise"), Entry(4, values[3])}};
  const Strings replaced{Text(kFirstSegment, " was damaged, and has been replaced")};
  SimFileSystem original{1};
  std::unique_ptr<SimFileSystem> disk;
  std::unique_ptr<LogHarness> h;
};

// Of write headers, summaries, record headers, states, trims, values and the seal.
TEST_P(RepairTest, AFlipAnywhereCostsAtMostOneValue) {
  for (std::size_t write = 1; write <= writes.size(); ++write) {
    for (std::size_t byte = write * kBlockBytes; byte < EndOfWrite(write); ++byte) {
      SCOPED_TRACE(byte);
      Reset();
      Flip(*disk, kFirstSegment, byte);
      const EntryNames lost = EntryAt(byte);
      ExpectToOpenWithAllBut(lost);
      ASSERT_FALSE(HasFailure());
      for (const auto& [group, key] : lost) EXPECT_EQ(h->log->LoadMeta(group, key).value(), "meta");
      if (byte % 7 != 0) continue;  // Healing takes far longer, and differs little.
      const bool torn = write == writes.size() && ending == Ending::kCrash;
      ExpectToHeal(lost, torn ? Strings{} : replaced);
      ASSERT_FALSE(HasFailure());
    }
  }
}

TEST_P(RepairTest, AWriteThatIsGoneLosesOnlyItsValues) {
  const std::vector<EntryNames> lost{{{kGroup, 1}}, {{kGroup, 2}, {kGroup, 3}}, {{kGroup, 4}}};
  for (std::size_t write = 0; write < writes.size(); ++write) {
    SCOPED_TRACE(write);
    Reset();
    Zero(write);
    ExpectToOpenWithAllBut(lost[write]);
    ExpectToHeal(lost[write], replaced);
  }
}

TEST_P(RepairTest, EveryWriteMayBeDamagedWhileTheSummariesAreWhole) {
  for (std::size_t write = 0; write <= writes.size(); ++write) {
    Flip(*disk, kFirstSegment, write * kBlockBytes + 8);
  }
  Flip(*disk, kFirstSegment, EndOfWrite(1) - 1);
  Flip(*disk, kFirstSegment, EndOfWrite(2) - 1);
  const EntryNames lost{{kGroup, 3}, {kGroup, 4}};
  ExpectToOpenWithAllBut(lost);
  ExpectToHeal(lost, replaced);
}

TEST_P(RepairTest, AWriteThatIsGoneWithItsSummaryNeedsTheIndex) {
  Zero(1);
  Zero(2);
  if (!has_index) return ExpectRefusalThatChangesNothing();
  const EntryNames lost{{kGroup, 2}, {kGroup, 3}, {kGroup, 4}};
  ExpectToOpenWithAllBut(lost);
  EXPECT_EQ(h->log->LoadMeta(kGroup, 2).value(), std::nullopt);
  EXPECT_EQ(h->log->LoadMeta(kGroup, 4).value(), "meta");
  EXPECT_EQ(h->log->LoadMeta(kGroup, 5).value(), std::nullopt);
  ExpectToHeal(lost, replaced);
}

TEST_P(RepairTest, TheLastPromiseNeverGivesWayToAnOlderOne) {
  Flip(*disk, kFirstSegment, disk->Contents(kFirstSegment).find("last promise"));
  Flip(*disk, kFirstSegment, disk->Contents(kFirstSegment).rfind("last promise"));
  if (!has_index) return ExpectRefusalThatChangesNothing();
  ExpectToOpenWithAllBut({});
  ExpectToHeal({}, replaced);
}

TEST_P(RepairTest, ASegmentMayBeLostOnlyIfItIsClosedAndIndexed) {
  for (const bool cut : {false, true}) {
    Reset();
    disk->SetContents(kFirstSegment, disk->Contents(kFirstSegment).substr(0, kBlockBytes));
    EntryNames lost{{kGroup, 2}, {kGroup, 3}, {kGroup, 4}};
    if (!cut) {
      ASSERT_STATUS_OK(disk->Remove(kFirstSegment));
      lost.emplace(kGroup, 1);
    }
    if (has_index && ending != Ending::kCrash) {
      ExpectToOpenWithAllBut(lost);
      ExpectToHeal(lost, replaced);
    } else {
      ExpectRefusalThatChangesNothing();
    }
  }
}

TEST_P(RepairTest, EitherFileOfTheManifestWillDo) {
  const std::size_t size = original.Contents(kManifest).size();
  for (const std::string path : {kManifest, kManifestCopy}) {
    for (std::size_t byte = 0; byte <= size + 1; ++byte) {
      SCOPED_TRACE(Text(path, " at ", byte));
      Reset();
      if (byte < size) Flip(*disk, path, byte);
      if (byte == size) disk->SetContents(path, "");
      if (byte > size) static_cast<void>(disk->Remove(path));
      ExpectToOpenWithAllBut({});
      ASSERT_FALSE(HasFailure());
      h->Idle();
      // A crash or an upgrade explains a copy that is torn or missing.
      const bool reported = path == kManifest || (ending == Ending::kClose && byte <= size);
      EXPECT_EQ(h->repairs.size(), reported ? 1 : 0);
      EXPECT_THAT(h->repairs, testing::Each(testing::HasSubstr(path)));
      ASSERT_STATUS_OK(disk->Remove(path == kManifest ? kManifestCopy : kManifest));
      ExpectToOpenWithAllBut({});
    }
  }
}

TEST_P(RepairTest, LosingBothFilesOfTheManifestIsCorruption) {
  for (const int missing : {0, 1, 2, 3}) {
    Reset();
    Flip(*disk, kManifest, 10);
    Flip(*disk, kManifestCopy, 14);
    if ((missing & 1) != 0) static_cast<void>(disk->Remove(kManifest));
    if ((missing & 2) != 0) static_cast<void>(disk->Remove(kManifestCopy));
    ExpectRefusalThatChangesNothing();
  }
}

// Release 1.0 leaves the copy as it finds it.
TEST_P(RepairTest, ACopyOfTheManifestThatLacksLaterWritesIsNeverUsed) {
  const std::string outdated = disk->Contents(kManifestCopy);
  ASSERT_STATUS_OK(h->Open());
  const auto listed = LogFiles();
  const std::string newest = "data/" + std::prev(listed.lower_bound("A"))->first;
  ASSERT_STATUS_OK(h->log->Store({State(1, "later promise")}));
  ASSERT_STATUS_OK(h->log->Close());
  ASSERT_STATUS_OK(disk->Remove("data/index"));
  disk->SetContents(kManifestCopy, outdated);
  Flip(*disk, kManifest, 10);
  ExpectRefusalThatChangesNothing();
  Flip(*disk, newest, 0);
  ExpectRefusalThatChangesNothing();
  ASSERT_FALSE(HasFailure());
  Flip(*disk, kManifest, 10);
  ASSERT_STATUS_OK(h->Open());
  EXPECT_EQ(h->log->LoadState(kGroup, 1).value(), "later promise");
}

std::string NameOfRepairCase(const testing::TestParamInfo<RepairTest::ParamType>& info) {
  const Strings endings{"Crashed", "Closed", "Restarted"};
  return endings[static_cast<std::size_t>(std::get<0>(info.param))] +
         (std::get<1>(info.param) ? "WithIndex" : "WithoutIndex");
}

INSTANTIATE_TEST_SUITE_P(, RepairTest,
                         testing::Combine(testing::Values(Ending::kCrash, Ending::kClose,
                                                          Ending::kCrashAndRestart),
                                          testing::Bool()),
                         NameOfRepairCase);

}  // namespace
}  // namespace synod::test
