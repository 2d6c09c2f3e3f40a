// How a log stays small: trims, freed and reused segments, copying forward and pins.
#include <algorithm>
#include <map>

#include "storage/log_harness.h"

namespace synod::test {
namespace {

using Operation = SimFileSystem::Operation;
using Pins = std::vector<LogUsage::Pin>;
using std::chrono::seconds;

constexpr GroupId kOther{4};

// The index stores its rows once for a segment, however many entries that holds.
TEST(IndexCostTest, RowsAreStoredPerGroupAndSegment) {
  struct Counting final : IndexStore {
    Counting(std::unique_ptr<IndexStore> inner, std::size_t& count)
        : store(std::move(inner)), rows(count) {}
    Status Write(const Batch& batch) override {
      rows += batch.size();
      return store->Write(batch);
    }
    Result<std::optional<std::string>> Get(const std::string& key) override {
      ++rows;
      return store->Get(key);
    }
    Result<Rows> Scan(const std::string& first, const std::string& end,
                      std::size_t limit) override {
      return store->Scan(first, end, limit);
    }
    std::unique_ptr<IndexStore> store;
    std::size_t& rows;
  };
  constexpr std::uint64_t kGroups = 1000;
  std::size_t rows = 0;
  SimFileSystem disk(1);
  LogHarness h(disk, [&](const std::string& path) -> Result<std::unique_ptr<IndexStore>> {
    return std::make_unique<Counting>(MapIndexOpener(disk)(path).value(), rows);
  });
  h.options.segment_bytes = 4 << 20;
  ASSERT_STATUS_OK(h.Open());
  for (std::uint64_t instance = 1; instance <= 30; ++instance) {
    std::vector<Record> records;
    for (std::uint64_t group = 0; group < kGroups; ++group) {
      records.push_back(Entry(instance, "v", GroupId{group}));
      records.push_back({RecordKind::kState, GroupId{group}, 2, Text(instance)});
    }
    h.Commit(std::move(records));
  }
  EXPECT_EQ(h.Read(), Strings(30, "v"));
  h.Idle();
  EXPECT_LT(rows, 10 * kGroups);
  EXPECT_EQ(h.Reopen(), Strings(30, "v"));
  EXPECT_EQ(h.log->LoadState(GroupId{kGroups - 1}, 2).value(), "30");
}

struct TrimTest : testing::Test {
  void SetUp() override { ASSERT_STATUS_OK(h.Open()); }

  // Each entry nearly fills a block, and four fill a segment.
  void Fill(int count, GroupId group = kGroup) {
    for (int i = 0; i < count; ++i) h.Commit({Entry(++last[group], big, group)});
  }

  // Writes four segments of an entry that keeps replacing itself.
  void Churn() {
    for (int i = 0; i < 16; ++i) h.Commit({Entry(1, big, GroupId(77))});
  }

  bool Exists(const std::string& path) { return disk.Open(path, OpenMode::kRead).ok(); }

  std::size_t Count(const std::string& suffix) {
    return std::ranges::count_if(disk.List("data").value(),
                                 [&](const std::string& name) { return name.ends_with(suffix); });
  }

  Strings Rebuilt() {
    h.Crash();
    EXPECT_TRUE(disk.Remove("data/index").ok());
    return h.Reopen();
  }

  SimFileSystem disk{1};
  LogHarness h{disk};
  const std::string big = std::string(kBigValueBytes, 'v');
  std::map<GroupId, std::uint64_t> last;
};

TEST_F(TrimTest, ATrimOnlyRisesAndEntriesBelowItStayDead) {
  h.Commit({Entry(1, "a"), Entry(2, "b"), Entry(3, "c"), Entry(1, "x", kOther), Trim(2)});
  h.Commit({Trim(1), Entry(2, "late")});
  EXPECT_EQ(h.Read(), Strings{});
  EXPECT_EQ(h.Read({kGroup, 2, kAll, kAll}), Strings{});
  EXPECT_EQ(h.Read({kGroup, 3, kAll, kAll}), Strings{"c"});
  EXPECT_EQ(h.Read({kOther, 1, kAll, kAll}), Strings{"x"});
  EXPECT_EQ(Rebuilt(), Strings{});
  EXPECT_EQ(h.log->LoadTrim(kGroup).value(), 2);
  EXPECT_EQ(h.log->LoadTrim(kOther).value(), 0);
}

TEST_F(TrimTest, AFarTrimDropsTheRowsThatExist) {
  std::vector<Record> records;
  for (std::uint64_t key = 1; key <= 200; ++key) records.push_back(Entry(key << 50, "a"));
  h.Commit(std::move(records));
  h.Commit({Entry(1, "unflushed"), Entry(kAll, "z"), Trim(kAll - 1)});
  EXPECT_EQ(h.Read({kGroup, kAll, kAll, kAll}), Strings{"z"});
  ASSERT_STATUS_OK(h.log->Close());
  EXPECT_EQ(h.open_index("data/index").value()->Scan("p", "q", 1000).value().size(), 1);
}

// It would never end if it took a step for each instance or page.
TEST_F(TrimTest, ATrimFarBeyondTheEndErasesAGroupForGood) {
  constexpr std::uint64_t kFar = std::uint64_t{1} << 62;
  const auto expect_erased = [&] {
    EXPECT_EQ(h.log->LoadTrim(kOther).value(), kFar);
    EXPECT_EQ(h.log->LoadState(kOther, 4).value(), "tombstone");
    for (const std::uint64_t key : {std::uint64_t{1}, std::uint64_t{40}, std::uint64_t{41}, kFar}) {
      EXPECT_EQ(h.Read({kOther, key, kAll, kAll}), Strings{});
    }
  };
  Fill(4);
  Fill(40, kOther);
  EXPECT_GE(Count(".segment"), 11);
  h.Commit({Trim(kFar, kOther), {RecordKind::kState, kOther, 4, "tombstone"}});
  h.Commit({Entry(41, "late", kOther), Entry(kFar, "late", kOther), Trim(40, kOther)});
  h.Pass(seconds(1));
  EXPECT_LE(Count(".segment"), 3);
  EXPECT_EQ(h.Reopen(), Strings(4, big));
  expect_erased();
  Churn();  // Copies the trim forward.
  Churn();
  EXPECT_FALSE(Exists("data/0000000012.segment"));
  EXPECT_EQ(Rebuilt(), Strings(4, big));
  expect_erased();
}

TEST_F(TrimTest, FreesDeadSegmentsBehindOneThatIsPinned) {
  Fill(4);
  Fill(40, kOther);
  EXPECT_GE(Count(".segment"), 11);
  h.Commit({Trim(40, kOther)});
  h.Pass(seconds(1));
  EXPECT_EQ(Count(".segment"), 3);  // The pinned one, the present one and the next.
  EXPECT_GE(Count(".spare"), 1);
  EXPECT_LE(Count(".spare"), 2);
  EXPECT_EQ(h.usages.back().bytes, 3 * kSegmentBytes);
  EXPECT_EQ(Rebuilt(), Strings(4, big));
  EXPECT_EQ(h.Read({kOther, 40, kAll, kAll}), Strings{});
  EXPECT_EQ(Count(".spare"), 0);
}

TEST_F(TrimTest, KeepsNoMoreOfAnOvergrownSegmentThanItCanReuse) {
  for (std::uint64_t key = 1; key <= 6; ++key) {
    h.Commit({Entry(key, std::string(kSegmentBytes * 5 / 4, 'v'), kOther)});
  }
  h.Commit({Trim(6, kOther)});
  h.Pass(seconds(1));
  ASSERT_GE(Count(".spare"), 1);
  for (const std::string& name : disk.List("data").value()) {
    if (!name.ends_with(".spare")) continue;
    EXPECT_EQ(disk.Contents("data/" + name).size(), kSegmentBytes) << name;
  }
}

TEST_F(TrimTest, ReusesFilesAndNeverBelievesWhatTheyHeld) {
  Churn();
  int created = 0;
  disk.SetHook([&](Operation operation, const std::string& path) {
    created += operation == Operation::kCreate && path.ends_with(".segment") ? 1 : 0;
    return Status::Ok();
  });
  Churn();
  h.Commit({Entry(1, "newest", GroupId(77))});
  EXPECT_EQ(created, 0);
  disk.SetHook(nullptr);
  EXPECT_EQ(Rebuilt(), Strings{});
  EXPECT_EQ(h.Read({GroupId(77), 1, 1, kAll}), Strings{"newest"});
}

TEST_F(TrimTest, CopiesEveryKindOfRecordForward) {
  h.Commit({Entry(1, "dead"), Entry(2, "b"), State(5, "state"), Trim(1)});
  Churn();
  Churn();
  EXPECT_FALSE(Exists(kFirstSegment));
  EXPECT_EQ(h.synced, 33);
  EXPECT_EQ(h.log->backlog_bytes(), 0);
  EXPECT_EQ(Rebuilt(), Strings{});
  EXPECT_EQ(h.log->LoadState(kGroup, 5).value(), "state");
  EXPECT_EQ(h.log->LoadTrim(kGroup).value(), 1);
  EXPECT_EQ(h.Read({kGroup, 2, kAll, kAll}), Strings{"b"});
}

TEST_F(TrimTest, ACopyNeverFollowsANewerRecord) {
  for (const bool written : {false, true}) {
    h.options.directory = Text("data", written ? 1 : 0);
    ASSERT_STATUS_OK(h.Open());
    h.Commit({Entry(1, "old"), State(1, "old")});
    bool raced = false;
    disk.SetHook([&](Operation operation, const std::string& path) {
      if (operation == Operation::kRead && path.ends_with("01.segment") && !raced) {
        raced = true;
        h.log->Append({Entry(1, "new"), State(1, "new")}, true);
        if (written) h.writer.RunOne();
      }
      return Status::Ok();
    });
    Churn();
    disk.SetHook(nullptr);
    EXPECT_TRUE(raced);
    EXPECT_EQ(h.Reopen(), Strings{"new"});
    EXPECT_EQ(h.log->LoadState(kGroup, 1).value(), "new");
  }
}

TEST_F(TrimTest, ADamagedRecordIsNotCopiedAndItsSegmentStays) {
  h.Commit({Entry(1, "a")});
  disk.SetContents(kFirstSegment, disk.Contents(kFirstSegment).replace(68, 1, "b"));
  Churn();
  Churn();
  EXPECT_EQ(h.damaged, (EntryNames{{kGroup, 1}}));
  EXPECT_TRUE(Exists(kFirstSegment));
  EXPECT_EQ(h.Read(), Strings{"Corruption"});
}

TEST_F(TrimTest, ASegmentThatCannotBeReadHoldsUpNoOtherAndIsTriedAgain) {
  disk.SetHook([](Operation operation, const std::string& path) {
    const bool fail = operation == Operation::kRead && path == kFirstSegment;
    return fail ? Status(StatusCode::kIoError, "injected") : Status::Ok();
  });
  for (std::uint64_t key = 1; key <= 8; ++key) h.Commit({Entry(key, "a")});
  Churn();
  Churn();
  EXPECT_FALSE(Exists("data/0000000002.segment"));
  disk.SetHook(nullptr);
  h.Pass(seconds(62));
  EXPECT_FALSE(Exists(kFirstSegment));
  EXPECT_EQ(h.Read(), Strings(8, "a"));
}

TEST_F(TrimTest, CopiesAFullerSegmentOnlyOverBudget) {
  Fill(1);
  Churn();
  Churn();
  EXPECT_TRUE(Exists(kFirstSegment));
  h.options.budget_bytes = kSegmentBytes;
  ASSERT_STATUS_OK(h.Open());
  h.Pass(seconds(1));
  EXPECT_FALSE(Exists(kFirstSegment));
  EXPECT_EQ(h.Read(), Strings{big});
}

TEST_F(TrimTest, ReportsThePinsOfTheOldestSegmentsAndThenLooksPastThem) {
  h.options.budget_bytes = 8 * kSegmentBytes;
  ASSERT_STATUS_OK(h.Open());
  Fill(8);
  Fill(20, kOther);
  h.Pass(seconds(1));
  EXPECT_EQ(h.usages.back(), (LogUsage{8 * kSegmentBytes, false, {}}));
  Fill(3, kOther);
  h.Pass(seconds(2));
  EXPECT_EQ(h.usages.back(), (LogUsage{9 * kSegmentBytes, false, {{kGroup, 8}}}));
  const std::size_t reports = h.usages.size();
  h.Pass(seconds(2));
  EXPECT_EQ(h.usages.size(), reports);
  h.Pass(seconds(3));
  EXPECT_EQ(h.usages.back().pins, (Pins{{kGroup, 8}, {kOther, 8}}));
  h.Commit({Trim(8, kOther)});
  h.Pass(seconds(1));
  EXPECT_EQ(h.usages.back().pins, Pins{});
}

TEST_F(TrimTest, ReportsUsageAtABoundedRate) {
  Fill(100);
  EXPECT_EQ(h.usages.size(), 1);
  h.Pass(seconds(1));
  EXPECT_EQ(h.usages.size(), 2);
}

TEST_F(TrimTest, TheLogStaysBoundedWhileGroupsAnswerTheirPins) {
  for (const std::uint64_t budget : {std::uint64_t{0}, 8 * kSegmentBytes}) {
    h.options.budget_bytes = budget;
    ASSERT_STATUS_OK(h.Open());
    h.Commit({State(1, "idle")});
    for (std::uint64_t step = 0; step < 1000; ++step) {
      Fill(1, GroupId(step % 5));
      h.clock.now += std::chrono::milliseconds(100);
      h.log->Tick();
      h.Run();
      for (const auto& [group, through] : h.usages.back().pins) {
        h.log->Append({Trim(through, group)}, false);
      }
      if (step < 20) continue;  // What the last budget left goes first.
      ASSERT_LE(disk.UsedBytes(), budget + 8 * kSegmentBytes) << step;
    }
    ASSERT_STATUS_OK(h.Open());
    EXPECT_EQ(h.log->LoadState(kGroup, 1).value(), "idle");
  }
}

}  // namespace
}  // namespace synod::test
