// What a running log does.
#include <atomic>
#include <future>
#include <thread>

#include "base/thread_pool.h"
#include "storage/log_harness.h"

namespace synod::test {
namespace {

using Operation = SimFileSystem::Operation;
using std::chrono::seconds;

struct LogTest : testing::Test {
  void SetUp() override { ASSERT_STATUS_OK(h.Open()); }

  void Fail(Operation failing, StatusCode code) {
    disk.SetHook([=](Operation operation, const std::string&) {
      return operation == failing ? Status(code, "injected") : Status::Ok();
    });
  }

  SimFileSystem disk{1};
  LogHarness h{disk};
};

TEST_F(LogTest, ManyGroupsShareOneWriteAndOneSync) {
  const std::uint64_t syncs = disk.syncs();
  const std::uint64_t mutations = disk.mutations();
  for (int group = 0; group < 50; ++group) h.log->Append({Entry(1, "v", GroupId(group))}, true);
  EXPECT_EQ(h.synced, 0);
  EXPECT_GT(h.log->backlog_bytes(), 0);
  ASSERT_TRUE(h.writer.RunOne());
  EXPECT_EQ(h.synced, 50);
  EXPECT_EQ(h.log->backlog_bytes(), 0);
  EXPECT_EQ(disk.syncs() - syncs, 1);
  EXPECT_EQ(disk.mutations() - mutations, 2);
  EXPECT_TRUE(h.writer.tasks.empty() && h.background.tasks.empty());
}

TEST_F(LogTest, TheLastRecordWins) {
  ASSERT_STATUS_OK(h.log->Store({Entry(1, "old"), Entry(2, "b"), State(1, "old")}));
  h.Idle();
  h.Commit({Entry(1, "newer"), State(1, "newer"), Entry(1, "a"), State(1, "new")});
  EXPECT_EQ(h.Read(), (Strings{"a", "b"}));
  EXPECT_EQ(h.Reopen(), (Strings{"a", "b"}));
  EXPECT_EQ(h.log->LoadState(kGroup, 1).value(), "new");
  EXPECT_EQ(h.log->LoadState(kGroup, 2).value(), std::nullopt);
}

TEST_F(LogTest, AReadEndsAtAGapAtItsLastInstanceOrAtItsSize) {
  h.Commit({Entry(63, "a"), Entry(64, ""), Entry(65, "c"), Entry(67, "d"), Entry(kAll, "z")});
  EXPECT_EQ(h.Read({kGroup, 63, kAll, kAll}), (Strings{"a", "", "c"}));
  EXPECT_EQ(h.Read({kGroup, 63, 64, kAll}), (Strings{"a", ""}));
  EXPECT_EQ(h.Read({kGroup, 63, kAll, 1}), Strings{"a"});
  EXPECT_EQ(h.Read({kGroup, kAll, kAll, kAll}), Strings{"z"});
  EXPECT_EQ(h.Read({GroupId(4), 63, kAll, kAll}), Strings{});
}

TEST_F(LogTest, AReadWaitsForEarlierAppends) {
  h.log->Append({Entry(1, "a")}, true);
  Strings values;
  h.log->Read({kGroup, 1, 1, kAll}, [&](const auto& read) { values = ValuesOf(read); });
  EXPECT_FALSE(h.background.RunOne());
  h.Run();
  EXPECT_EQ(values, Strings{"a"});
}

TEST_F(LogTest, LazyAppendsGoWithTheNextWriteOrWhenIdleOrAtClose) {
  h.log->Append({Entry(1, "a")}, false);
  EXPECT_TRUE(h.writer.tasks.empty());
  h.Commit({});
  EXPECT_EQ(h.synced, 2);
  h.log->Append({Entry(2, "b")}, false);
  h.Idle();
  EXPECT_EQ(h.synced, 3);
  h.log->Append({Entry(3, "c")}, false);
  ASSERT_STATUS_OK(h.log->Close());
  EXPECT_EQ(h.synced, 3);
  disk.PowerCut();
  EXPECT_EQ(h.Reopen(), (Strings{"a", "b", "c"}));
}

TEST_F(LogTest, AnIdleLogWritesNothingMore) {
  h.Commit({Entry(1, "a")});
  h.Idle();
  const std::uint64_t mutations = disk.mutations();
  h.Idle();
  EXPECT_EQ(disk.mutations(), mutations);
}

TEST_F(LogTest, TakesAppendsLargerThanASegment) {
  const Strings values{std::string(100'000, 'x'), std::string(50'000, 'y'), "z"};
  for (std::size_t i = 0; i < values.size(); ++i) h.Commit({Entry(i + 1, values[i])});
  ASSERT_STATUS_OK(disk.Remove("data/index"));
  EXPECT_EQ(h.Reopen(), values);
}

TEST_F(LogTest, NothingIsAcknowledgedAfterAFailedSync) {
  h.Commit({Entry(1, "a")});
  Fail(Operation::kSync, StatusCode::kIoError);
  h.log->Append({Entry(2, "b")}, true);
  EXPECT_EQ(h.Read(), Strings{"IoError"});
  disk.SetHook(nullptr);
  const std::uint64_t mutations = disk.mutations();
  h.Commit({Entry(3, "c")});
  h.Idle();
  EXPECT_EQ(h.synced, 1);
  EXPECT_EQ(h.failures.size(), 1);
  EXPECT_EQ(h.log->Close().code(), StatusCode::kIoError);
  EXPECT_EQ(disk.mutations(), mutations);
}

TEST_F(LogTest, RebuildsAnIndexThatFailsWhileRunning) {
  int injected = 0;
  disk.SetHook([&](Operation operation, const std::string& path) {
    const bool fail = operation == Operation::kWrite && path.starts_with("data/index") &&
                      h.synced >= 10 && injected++ == 0;
    return fail ? Status(StatusCode::kIoError, "injected") : Status::Ok();
  });
  for (int key = 1; key <= 20; ++key) h.Commit({Entry(key, "a")});
  EXPECT_EQ(h.warnings->lines.size(), 1);
  EXPECT_TRUE(h.failures.empty());
  EXPECT_EQ(h.Read(), Strings(20, "a"));
}

TEST_F(LogTest, WarnsOfSlowSyncsNowAndThen) {
  h.Commit({Entry(1, "fast")});
  EXPECT_EQ(h.warnings->lines, Strings{});
  disk.SetHook([&](Operation operation, const std::string&) {
    if (operation == Operation::kSync && h.log->busy_since() == h.clock.now) {
      h.clock.now += seconds(1);
    }
    return Status::Ok();
  });
  for (int i = 0; i < 11; ++i) h.Commit({Entry(1, "slow")});
  EXPECT_EQ(h.warnings->lines,
            Strings(2, "slow disk: writing and syncing 4096 bytes in data took 1000 ms"));
  EXPECT_EQ(h.log->busy_since(), kNever);
}

TEST_F(LogTest, WithoutSyncsACloseIsStillDurable) {
  h.options.unsafe_disable_sync = true;
  ASSERT_STATUS_OK(h.Open());
  const std::uint64_t syncs = disk.syncs();
  h.Commit({Entry(1, "a")});
  EXPECT_EQ(disk.syncs(), syncs);
  for (int key = 2; key <= 30; ++key) h.Commit({Entry(key, "a")});
  ASSERT_STATUS_OK(h.log->Close());
  disk.PowerCut();
  EXPECT_EQ(h.Reopen(), Strings(30, "a"));
}

TEST_F(LogTest, ThreadsAppendAndReadAtOnce) {
  h.Crash();
  h.options.budget_bytes = 0;  // So that records are copied and segments freed meanwhile.
  ThreadPool writer("writer", 1, nullptr);
  ThreadPool background("background", 1, nullptr);
  const std::unique_ptr<Log> log =
      Log::Open(h.options, {disk, h.clock, writer, background, h.open_index,
                            Reporter(nullptr, LogLevel::kWarning, ""), [](Ticket) {},
                            [](const Status& status) { FAIL() << status.ToString(); }})
          .value();
  const auto use = [&](GroupId group) {
    for (std::uint64_t key = 1; key <= 100; ++key) {
      log->Append({Entry(key, Text(key), group)}, true);
      std::promise<Strings> read;
      std::future<Strings> values = read.get_future();
      log->Read({group, key, key, kAll}, [read = std::move(read)](const auto& records) mutable {
        read.set_value(ValuesOf(records));
      });
      EXPECT_EQ(values.get(), Strings{Text(key)});
      log->Tick();
    }
  };
  std::thread other(use, GroupId(9));
  use(kGroup);
  other.join();
  writer.Stop();
  background.Stop();
  ASSERT_STATUS_OK(log->Close());
  EXPECT_EQ(h.Reopen().size(), 100);
}

TEST_F(LogTest, ThreadsReopenALogThatKeepsFailing) {
  struct RacingClock final : Clock {
    Time Now() const override { return Time(seconds(readings++)); }
    std::chrono::system_clock::time_point WallTime() const override { return {}; }
    mutable std::atomic<int> readings = 0;
  } clock;
  h.Crash();
  h.options.slow_sync_warning = Duration::max();
  ThreadPool writer("writer", 1, nullptr);
  ThreadPool background("background", 1, nullptr);
  std::atomic<Ticket> synced = 0;
  std::atomic<int> recoveries = 0;
  const std::unique_ptr<Log> log =
      Log::Open(h.options,
                {disk, clock, writer, background, h.open_index,
                 Reporter(nullptr, LogLevel::kError, ""), [&](Ticket at) { synced = at; },
                 [](const Status&) {}, [&] { ++recoveries; }, [](const LogUsage&) {}})
          .value();
  const auto deadline = std::chrono::steady_clock::now() + seconds(60);
  for (std::uint64_t key = 1; key <= 200; ++key) {
    if (key % 10 == 0) disk.DropNextSync(".segment");
    log->Append({Entry(key, "a"), State(1, Text(key))}, true);
    while (synced < key && std::chrono::steady_clock::now() < deadline) {
      log->Tick();
      std::this_thread::yield();
    }
  }
  writer.Stop();
  background.Stop();
  EXPECT_GT(recoveries, 0);
  disk.PowerCut();
  disk.DropNextSync("no such file");
  EXPECT_EQ(h.Reopen(), Strings(200, "a"));
}

}  // namespace
}  // namespace synod::test
