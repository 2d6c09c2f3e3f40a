// The classes that the two logs are made of, each without a whole log.
#include <gtest/gtest.h>

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "storage/custom/custom_reader.h"
#include "storage/custom/custom_upkeep.h"
#include "storage/custom/custom_writer.h"
#include "storage/log_harness.h"
#include "storage/log_health.h"
#include "storage/retry_timer.h"
#include "storage/shared/background_worker.h"
#include "storage/shared/housekeeping_schedule.h"
#include "storage/shared/idle_sealer.h"
#include "storage/shared/log_writer.h"
#include "storage/shared/segment_supply.h"
#include "storage/sync_progress.h"
#include "storage/write_watch.h"
#include "support/must.h"
#include "synod/log_storage.h"

namespace synod::test {
namespace log_parts {
namespace {

using storage::LogHealth;
using Health = LogHealth::State;

Time At(int milliseconds) { return Time(std::chrono::milliseconds(milliseconds)); }
Status DiskError() { return {StatusCode::kIoError, "disk error"}; }
Status Damage() { return {StatusCode::kCorruption, "damage"}; }
bool IsDamage(const Status& status) { return status.code() == StatusCode::kCorruption; }

TEST(RetryTimer, DoublesUpToItsLimitAndStartsAfreshAfterALongQuiet) {
  storage::RetryTimer timer(std::chrono::milliseconds(10), std::chrono::milliseconds(30));
  EXPECT_TRUE(timer.due(At(0)));
  for (const auto& [failed, due] : {std::pair(0, 10), {10, 30}, {30, 60}, {90, 120}, {151, 161}}) {
    timer.Fail(At(failed));
    EXPECT_FALSE(timer.due(At(due - 1))) << failed;
    EXPECT_TRUE(timer.due(At(due))) << failed;
  }
}

TEST(WriteWatch, ShowsTheWriteUnderWayAndRationsWarnings) {
  storage::WriteWatch watch(std::chrono::milliseconds(500));
  watch.Begin(At(7));
  EXPECT_EQ(watch.busy_since(), At(7));
  watch.End();
  EXPECT_EQ(watch.busy_since(), kNever);
  EXPECT_FALSE(watch.TakeWarning(At(0), At(500)));
  EXPECT_TRUE(watch.TakeWarning(At(0), At(1000)));
  EXPECT_FALSE(watch.TakeWarning(At(1000), At(10999)));
  EXPECT_TRUE(watch.TakeWarning(At(1000), At(11000)));
}

TEST(SyncProgress, AReadWaitsOnlyForEarlierAppendsThatAskedForASync) {
  storage::SyncProgress progress;
  EXPECT_EQ(progress.Append(/*sync=*/true), 1);
  EXPECT_EQ(progress.Append(/*sync=*/false), 2);
  progress.AddRead({}, nullptr);
  progress.Append(/*sync=*/true);
  progress.AddRead({}, nullptr);
  EXPECT_FALSE(progress.TakeRead(/*log_failed=*/false));

  EXPECT_TRUE(progress.MarkSynced(1));
  EXPECT_FALSE(progress.MarkSynced(1));
  EXPECT_TRUE(progress.sync_wanted());
  EXPECT_EQ(progress.TakeRead(/*log_failed=*/false).value().after, 1);
  EXPECT_FALSE(progress.TakeRead(/*log_failed=*/false));
  EXPECT_EQ(progress.TakeRead(/*log_failed=*/true).value().after, 3);
}

TEST(LogHealth, IsReopenedOnlyOnceTheWriterHasStoppedAndTheBackoffHasPassed) {
  LogHealth health(IsDamage);
  health.Fail(Status::Ok());
  EXPECT_FALSE(health.WriterHasWork(/*has_writes=*/false));
  health.Fail(DiskError());
  health.Fail(Damage());
  EXPECT_EQ(health.failure().code(), StatusCode::kIoError);
  EXPECT_TRUE(health.WriterHasWork(/*has_writes=*/false));
  EXPECT_FALSE(health.BeginReopening(At(1000)));

  health.OnWriterStopped(DiskError(), At(1000));
  EXPECT_FALSE(health.WriterHasWork(/*has_writes=*/true));
  EXPECT_FALSE(health.BeginReopening(At(1099)));
  EXPECT_TRUE(health.BeginReopening(At(1100)));
  EXPECT_FALSE(health.BeginReopening(At(1100)));
  health.EndReopening(Status::Ok());
  EXPECT_EQ(health.state(), Health::kWorking);
}

TEST(LogHealth, ReportsAnOutageOnceAndAFinalFailureAgain) {
  LogHealth health(IsDamage);
  health.Fail(DiskError());
  EXPECT_TRUE(health.TakeFailureReport());
  health.OnWriterStopped(DiskError(), At(0));
  ASSERT_TRUE(health.BeginReopening(At(100)));
  health.EndReopening(DiskError());
  EXPECT_FALSE(health.TakeFailureReport());

  health.Overrule(Damage());
  health.OnWriterStopped(DiskError(), At(100));
  EXPECT_EQ(health.state(), Health::kFailing);
  EXPECT_TRUE(health.TakeFailureReport());
  health.OnWriterStopped(Damage(), At(100));
  EXPECT_EQ(health.state(), Health::kStopped);
  EXPECT_FALSE(health.ReopeningDue(At(1000000)));
}

TEST(IdleSealer, SealsOnceAfterAWholeTickWithoutAWrite) {
  storage::IdleSealer sealer;
  sealer.OnWritten(/*had_records=*/true);
  sealer.Tick(/*writer_awake=*/false, /*has_unsynced_appends=*/false);
  sealer.Tick(/*writer_awake=*/true, /*has_unsynced_appends=*/false);
  EXPECT_FALSE(sealer.write_due());
  sealer.Tick(/*writer_awake=*/false, /*has_unsynced_appends=*/false);
  EXPECT_TRUE(sealer.TakeSeal(/*has_records=*/false));

  sealer.OnWritten(/*had_records=*/false);
  for (int tick = 0; tick < 3; ++tick) sealer.Tick(false, false);
  EXPECT_FALSE(sealer.write_due());
  sealer.Tick(/*writer_awake=*/false, /*has_unsynced_appends=*/true);
  EXPECT_TRUE(sealer.write_due());
  EXPECT_FALSE(sealer.TakeSeal(/*has_records=*/true));
  EXPECT_FALSE(sealer.write_due());
}

TEST(HousekeepingSchedule, QueuesOneRunAtATimeAndHurriesWhenSpaceRunsOut) {
  storage::HousekeepingSchedule schedule;
  EXPECT_TRUE(schedule.OrderIfDue(At(0)));
  EXPECT_FALSE(schedule.Order());
  EXPECT_FALSE(schedule.Begin(At(0)));
  schedule.DueBy(At(5000));
  EXPECT_FALSE(schedule.OrderIfDue(At(999)));
  EXPECT_TRUE(schedule.OrderIfDue(At(1000)));
  EXPECT_FALSE(schedule.Begin(At(1000)));
  schedule.OnNoSpace();
  EXPECT_TRUE(schedule.OrderIfDue(At(1000)));
  EXPECT_TRUE(schedule.Begin(At(1000)));
}

// A log's surroundings, which note each callback in `events`.
struct Surroundings : ::testing::Test {
  Strings TakeEvents() { return std::exchange(events, {}); }
  void RunAll() {
    while (writer_thread.RunOne() || background.RunOne()) {
    }
  }
  storage::NewSegment SegmentNumber(std::uint64_t sequence) {
    return {sequence, kSegmentBytes, Must(disk.Open(Text("data/", sequence), OpenMode::kWrite))};
  }

  SimFileSystem disk{1};
  LogHarness::ManualClock clock;
  LogHarness::Queue writer_thread;
  LogHarness::Queue background;
  Strings events;
  const LogOptions options{.directory = "data", .segment_bytes = kSegmentBytes, .random = 42};
  LogEnvironment environment{
      .files = disk,
      .clock = clock,
      .writer = writer_thread,
      .background = background,
      .open_index = MapIndexOpener(disk),
      .reporter = Reporter(std::make_shared<LogHarness::Warnings>(), LogLevel::kWarning, ""),
      .on_synced = [this](Ticket ticket) { events.push_back(Text("synced ", ticket)); },
      .on_failure = [this](const Status& why) { events.push_back(why.message()); },
      .on_recovery = [this] { events.emplace_back("recovered"); }};
};

struct SharedLogParts : Surroundings {
  SharedLogParts() {
    const storage::Catalog::Tail tail = Must(catalog.Recover());
    writer.Start(Must(housekeeper.StartAfter(tail.ends)), tail);
  }

  // Only the tests call the worker, except to answer a read.
  storage::BackgroundJobs Jobs() {
    return {[this](storage::LogPosition) { events.emplace_back("prepare"); },
            [this] { events.emplace_back("index"); }, [] {},
            [this] { events.emplace_back("reopen"); },
            [this](storage::WaitingRead read, const Status& refusal) {
              worker.Read(std::move(read), refusal);
            }};
  }

  Strings Read(std::uint64_t instance) {
    Strings values{"no answer"};
    writer.Read({kGroup, instance, instance, kAll},
                [&](const Result<std::vector<Record>>& read) { values = ValuesOf(read); });
    RunAll();
    return values;
  }

  storage::Directory directory = Must(storage::Directory::Open(disk, "data", 42));
  storage::Catalog catalog{options, environment, directory};
  storage::Housekeeper housekeeper{options, environment, directory, catalog};
  storage::LogWriter writer{options, environment, 42, Jobs()};
  storage::BackgroundWorker worker{options, environment, directory, catalog, housekeeper, writer};
};

TEST_F(SharedLogParts, TheSupplyOrdersOneSegmentAtATimeAndPausesAfterAFailure) {
  storage::SegmentSupply supply;
  EXPECT_TRUE(supply.OrderNext(clock));
  EXPECT_FALSE(supply.OrderNext(clock));
  supply.OnPreparingFailed(clock.now);
  EXPECT_FALSE(supply.OrderNext(clock));
  clock.now += storage::SegmentSupply::kRetry;
  EXPECT_TRUE(supply.OrderNext(clock));
  supply.OnPrepared(SegmentNumber(8));
  EXPECT_FALSE(supply.OrderNext(clock));
  EXPECT_EQ(supply.WithdrawNext().sequence, 8);
  EXPECT_TRUE(supply.OrderNext(clock));
}

TEST_F(SharedLogParts, TheSupplyMovesAWriterOffARetiredSegment) {
  storage::SegmentSupply supply;
  storage::SegmentWriter segments(options, environment, 42);
  supply.SetRestart(SegmentNumber(7));
  ASSERT_TRUE(supply.OrderNext(clock));
  supply.OnPrepared(SegmentNumber(8));
  supply.HandOver(segments);
  EXPECT_FALSE(supply.has_restart());
  EXPECT_EQ(Must(segments.Write({})).last_write.start.segment, 7);
  supply.Retire(7);
  supply.HandOver(segments);
  EXPECT_EQ(Must(segments.Write({})).last_write.start.segment, 8);
}

TEST_F(SharedLogParts, AppendsShareAWriteAndTheNextSegmentIsOrderedHalfWay) {
  writer.Append({Entry(1, "a")}, /*sync=*/false);
  EXPECT_TRUE(writer_thread.tasks.empty());
  writer.Append({Entry(2, "b")}, /*sync=*/true);
  writer.Append({Entry(3, "c")}, /*sync=*/true);
  EXPECT_EQ(writer_thread.tasks.size(), 1);
  RunAll();
  EXPECT_EQ(TakeEvents(), Strings{"synced 3"});
  EXPECT_EQ(writer.backlog_bytes(), 0);

  writer.Append({Entry(4, "d")}, /*sync=*/true);
  RunAll();
  EXPECT_EQ(TakeEvents(), (Strings{"synced 4", "prepare"}));
  worker.PrepareSegment({});
  EXPECT_EQ(directory.manifest().segments.size(), 2);
}

TEST_F(SharedLogParts, AfterAFailureNothingIsAcknowledgedUntilTheLogIsReopened) {
  writer.Append({Entry(1, "a")}, /*sync=*/true);
  RunAll();
  writer.FailOn(DiskError());
  writer.Append({Entry(2, "b")}, /*sync=*/true);
  EXPECT_EQ(Read(1), Strings{"a"});
  EXPECT_EQ(Read(2), ValuesOf(DiskError()));
  EXPECT_EQ(worker.Scrub(100).bytes, 100);
  EXPECT_EQ(TakeEvents(), (Strings{"synced 1", "disk error"}));

  clock.now += std::chrono::seconds(1);
  writer.Tick();
  writer.Tick();
  RunAll();
  EXPECT_EQ(TakeEvents(), Strings{"reopen"});
  worker.Reopen();
  EXPECT_EQ(Read(2), Strings{"b"});
  EXPECT_EQ(TakeEvents(), (Strings{"recovered", "synced 2"}));
  EXPECT_EQ(writer.progress().synced.end.segment, 2);
}

TEST_F(SharedLogParts, ALogThatIsFoundDamagedOnReopeningStaysStopped) {
  writer.FailOn(DiskError());
  RunAll();
  clock.now += std::chrono::seconds(1);
  writer.Tick();
  RunAll();
  writer.BeginReopening();
  writer.EndReopening(Damage());
  RunAll();
  clock.now += std::chrono::hours(1);
  writer.Tick();
  RunAll();
  EXPECT_EQ(TakeEvents(), (Strings{"disk error", "reopen", "damage"}));
  EXPECT_EQ(writer.Finish().status().code(), StatusCode::kCorruption);
}

// What a FakeStorage holds, which outlasts its reopening.
struct FakeRows {
  std::map<std::tuple<LogRecord::Kind, GroupId, std::uint64_t>, Bytes> values;
  Status error;  // Of each Write and ReadEntries.
  int openings = 0;
  std::uint64_t trimmed = 0;
};

class FakeStorage final : public LogStorage {
 public:
  explicit FakeStorage(FakeRows& rows) : rows_(rows) { ++rows.openings; }

  Status Write(std::span<const LogRecord> records, const WriteRecordsOptions&) override {
    if (!rows_.error.ok()) return rows_.error;
    for (const LogRecord& row : records) rows_.values[{row.kind, row.group, row.key}] = row.value;
    return Status::Ok();
  }
  Result<std::vector<Bytes>> ReadEntries(const LogRange& range,
                                         const ReadEntriesOptions&) override {
    if (!rows_.error.ok()) return rows_.error;
    const auto row = rows_.values.find({LogRecord::Kind::kEntry, range.group, range.first});
    return row == rows_.values.end() ? std::vector<Bytes>() : std::vector<Bytes>(1, row->second);
  }
  Result<std::optional<Bytes>> ReadState(GroupId group, std::uint64_t key) override {
    const auto row = rows_.values.find({LogRecord::Kind::kState, group, key});
    return row == rows_.values.end() ? std::nullopt : std::optional(row->second);
  }
  Status Trim(const LogRange& range) override {
    rows_.trimmed = range.last;
    return Status::Ok();
  }
  Result<std::uint64_t> Size(const LogRange&) override { return std::uint64_t{1}; }

 private:
  FakeRows& rows_;
};

struct CustomLogParts : Surroundings {
  CustomLogParts() {
    Must(store.Lock());
    Must(store.Open(42));
    writer.Append({Entry(1, "a"), Entry(2, "b")}, /*sync=*/true);
    RunAll();
    EXPECT_EQ(TakeEvents(), Strings{"synced 1"});
  }

  void TickLater() {
    clock.now += std::chrono::seconds(1);
    upkeep.Tick(clock.now, /*urgent=*/writer.Tick(clock.now));
    RunAll();
  }

  FakeRows rows;
  storage::CustomStore store{
      disk, "data",
      [this](const LogStorageOptions&) { return std::make_unique<FakeStorage>(rows); }, NodeId{1}};
  storage::CustomGroups groups;
  storage::DiskSpace space{options, environment, [this] { return store.CheckDirectory(); }, [] {}};
  storage::CustomWriter writer{options, environment, store, groups,
                               [this](const EntryRange& range) { return reader.Read(range); }};
  storage::CustomReader reader{environment, store, groups, writer};
  storage::CustomUpkeep upkeep{options, environment, store, groups, writer, space};
};

TEST_F(CustomLogParts, AFailedWriteIsMadeAgainOnTheReopenedStorage) {
  rows.error = DiskError();
  writer.Append({Entry(3, "c")}, /*sync=*/true);
  RunAll();
  EXPECT_EQ(TakeEvents().size(), 1);
  EXPECT_EQ(writer.TryBeginReopening(clock.now), Health::kStopped);
  EXPECT_NE(writer.backlog_bytes(), 0);

  rows.error = Status::Ok();
  TickLater();
  EXPECT_EQ(rows.openings, 2);
  EXPECT_EQ(TakeEvents(), (Strings{"recovered", "synced 2"}));
  EXPECT_EQ(ValuesOf(reader.Read({kGroup, 1, kAll, kAll})), (Strings{"a", "b", "c"}));
}

TEST_F(CustomLogParts, CorruptionOverrulesAMilderFailureAndIsNeverReopened) {
  writer.FailOn(DiskError());
  RunAll();
  writer.FailOn(Damage());
  writer.FailOn(DiskError());
  RunAll();
  TickLater();
  EXPECT_EQ(TakeEvents(), (Strings{"disk error", "damage"}));
  EXPECT_EQ(rows.openings, 1);
}

TEST_F(CustomLogParts, AWrongChecksumFailsOneReadAndAnErrorOfTheStorageFailsTheLog) {
  rows.values[{LogRecord::Kind::kEntry, kGroup, 2}] = Bytes(std::string("not what was written"));
  EXPECT_EQ(reader.Read({kGroup, 2, 2, kAll}).status().code(), StatusCode::kCorruption);
  EXPECT_TRUE(writer.failure().ok());
  rows.error = DiskError();
  EXPECT_FALSE(reader.Read({kGroup, 1, 1, kAll}).ok());
  EXPECT_FALSE(writer.failure().ok());
}

TEST_F(CustomLogParts, TrimmedEntriesAreHiddenAtOnceAndRemovedByOneRunOfTheUpkeep) {
  writer.Append({Trim(1)}, /*sync=*/true);
  RunAll();
  EXPECT_EQ(ValuesOf(reader.Read({kGroup, 1, 1, kAll})), Strings{});
  upkeep.Tick(clock.now, /*urgent=*/false);
  upkeep.Tick(clock.now, /*urgent=*/true);
  EXPECT_EQ(background.tasks.size(), 1);
  EXPECT_EQ(rows.trimmed, 0);
  RunAll();
  EXPECT_EQ(rows.trimmed, 1);
}

}  // namespace
}  // namespace log_parts
}  // namespace synod::test
