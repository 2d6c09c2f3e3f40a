// What the log believes of a summary, and what it makes of those that release 1.0 has handled.
#include "storage/segments/summary.h"

#include "base/coding.h"
#include "storage/index/index.h"
#include "storage/log_harness.h"

namespace synod::test {
namespace {

struct SummaryTest : testing::Test {
  void SetUp() override { ASSERT_STATUS_OK(h.Open()); }

  static storage::Written FirstWrite() {
    const std::vector<Record> records{Entry(1, "a"), State(1, "promise")};
    return storage::DescribeWrite({1, 0}, {}, 0, records);
  }

  // Opens a log whose first write is gone, and whose second has `summary` under a good checksum.
  Status OpenWith(const storage::Written& summary) {
    SimFileSystem other(1);
    LogHarness forged(other);
    EXPECT_TRUE(forged.Open().ok());
    const Record record = storage::Summarize(summary);
    std::string write(storage::WriteSize(storage::EncodedSize({&record, 1})), '\0');
    storage::EncodeWrite(h.options.random, {1, kBlockBytes}, {1, kBlockBytes}, {}, write, &record);
    other.SetContents(kFirstSegment,
                      other.Contents(kFirstSegment).replace(kBlockBytes, write.size(), write));
    return forged.Open();
  }

  SimFileSystem disk{1};
  LogHarness h{disk};
};

TEST_F(SummaryTest, OneThatCannotBeTrueIsNotBelieved) {
  ASSERT_STATUS_OK(OpenWith(FirstWrite()));
  const std::vector<void (*)(storage::Written&)> lies{
      [](storage::Written& write) { write = storage::DescribeWrite({9, 0}, {}, 0, {}); },
      [](storage::Written& write) { write.last_write.size = std::uint64_t{1} << 40; },
      [](storage::Written& write) { write.items[0].place.start.offset = kAll - 7; },
      [](storage::Written& write) { write.items[0].place.size = 1; },
      [](storage::Written& write) { write.items[1].meta.resize(70'000); }};
  for (std::size_t lie = 0; lie < lies.size(); ++lie) {
    storage::Written write = FirstWrite();
    lies[lie](write);
    EXPECT_EQ(OpenWith(write).code(), StatusCode::kCorruption) << lie;
  }
}

TEST_F(SummaryTest, ValuesThatLookLikeSummariesCostAStartNoReads) {
  std::string value;
  while (value.size() < 200 * kBlockBytes) value += RawBytes(storage::kSummaryGroup.value());
  h.log->Append({{RecordKind::kEntry, kGroup, 1, "", Value(std::move(value))}}, true);
  ASSERT_TRUE(h.writer.RunOne());
  Flip(disk, kFirstSegment, 0);
  int reads = 0;
  disk.SetHook([&](SimFileSystem::Operation operation, const std::string& path) {
    reads += operation == SimFileSystem::Operation::kRead && path == kFirstSegment ? 1 : 0;
    return Status::Ok();
  });
  EXPECT_EQ(h.Reopen(), Strings{});
  EXPECT_LT(reads, 30);
}

TEST_F(SummaryTest, TheWriteThatACrashLeftLastGetsItsSummary) {
  h.Commit({State(1, "promise")});
  ASSERT_STATUS_OK(h.Open());
  h.Idle();
  h.Crash();
  Flip(disk, kFirstSegment, disk.Contents(kFirstSegment).find("promise"));
  ASSERT_STATUS_OK(disk.Remove("data/index"));
  ASSERT_STATUS_OK(h.Open());
  EXPECT_EQ(h.log->LoadState(kGroup, 1).value(), "promise");
}

// Release 1.0 takes a summary for a live state. It may have freed the segment of the one in its
// index, in favour of a later one that the index has lost in a power cut.
TEST_F(SummaryTest, OneThatRelease10HasIndexedIsForgotten) {
  const std::string big(kBigValueBytes, 'v');
  for (int i = 0; i < 12; ++i) h.Commit({Entry(1, big)});
  h.Pass(std::chrono::seconds(2));
  ASSERT_STATUS_OK(h.log->Close());
  ASSERT_FALSE(disk.Open(kFirstSegment, OpenMode::kRead).ok());
  const auto open_index = [&] {
    return storage::Index::Open(h.open_index("data/index").value(), h.options.random).value();
  };
  {
    const auto store = h.open_index("data/index").value();
    IndexStore::Batch rows;
    storage::StateRow{{{1, 32}, 50}, ""}.Encode(
        rows[storage::RowKey('s', {storage::kSummaryGroup.value(), 0})].emplace());
    storage::ShareRow{.other_bytes = 50}.Encode(
        rows[storage::RowKey('u', {1, storage::kSummaryGroup.value()})].emplace());
    storage::LiveRow{50}.Encode(rows[storage::RowKey('l', {0, 1})].emplace());
    ASSERT_STATUS_OK(store->Write(rows));
  }
  EXPECT_EQ(h.Reopen(), Strings{big});
  EXPECT_EQ(h.warnings->lines, Strings{});
  h.Crash();
  EXPECT_FALSE(open_index().live_bytes().contains(1));
}

// It copies that state forward like any other, so a write may hold a summary anywhere.
TEST_F(SummaryTest, OneThatRelease10HasCopiedIsNotIndexed) {
  h.Commit({Entry(1, "a"), storage::Summarize(FirstWrite())});
  EXPECT_EQ(h.Reopen(), Strings{"a"});
  EXPECT_EQ(h.log->LoadState(storage::kSummaryGroup, 0).value(), std::nullopt);
}

}  // namespace
}  // namespace synod::test
