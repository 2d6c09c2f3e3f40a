// The parts of a loop that need no group.
#include <gtest/gtest.h>

#include <chrono>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/strand.h"
#include "base/wake_batch.h"
#include "group/fakes.h"
#include "node/control/disk_monitor.h"
#include "node/loop/loop_inbox.h"
#include "node/loop/round_admission.h"
#include "node/loop/write_batcher.h"

namespace synod::test {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;

struct RecordingLog final : Log {
  Result<std::optional<std::string>> LoadState(GroupId, std::uint64_t) override {
    return std::nullopt;
  }
  Result<std::uint64_t> LoadTrim(GroupId) override { return 0; }
  Result<std::vector<Record>> LoadEntries(const EntryRange&) override {
    return std::vector<Record>();
  }
  Status Store(std::vector<Record>) override { return Status::Ok(); }
  Ticket Append(std::vector<Record> records, bool sync) override {
    appends.emplace_back(records.size(), sync);
    return appends.size();
  }
  void Read(const EntryRange&, ReadDone done) override { reads.push_back(std::move(done)); }
  void Scrub(std::size_t, Function<void(ScrubStep)>) override {}
  void Tick() override {}
  void SetHeadroom(std::uint64_t) override {}
  std::size_t backlog_bytes() const override { return 0; }
  Time busy_since() const override { return kNever; }
  Status Close() override { return Status::Ok(); }

  std::vector<std::pair<std::size_t, bool>> appends;  // Records, and whether to sync.
  std::vector<ReadDone> reads;
};

struct WriteBatcherTest : testing::Test, FakeNode {
  std::vector<GroupId> TakeSynced(Ticket synced) {
    std::vector<GroupId> groups;
    writer.TakeSynced(synced, clock.now,
                      [&](WriteBatcher::Waiter& waiter) { groups.push_back(waiter.group); });
    return groups;
  }

  RecordingLog disk_log;
  std::vector<InstanceId> damaged;
  WriteBatcher writer{
      disk_log, scheduler, services, /*page_bytes=*/1024,
      [this](GroupId, InstanceId instance, const Status&) { damaged.push_back(instance); }};
};

TEST_F(WriteBatcherTest, ARoundIsOneAppendAndItsGroupsWaitForThatSync) {
  writer.SaveStateRecord(GroupId{1}, {}, [] {});
  writer.SaveTrim(GroupId{2}, 5);
  writer.SaveStateRecord(GroupId{3}, {}, [] {});
  EXPECT_EQ(writer.Append(), 1U);
  writer.SaveStateRecord(GroupId{4}, {}, [] {});
  EXPECT_EQ(writer.Append(), 2U);
  EXPECT_EQ(disk_log.appends[0], std::pair(std::size_t{3}, true));

  EXPECT_TRUE(writer.WaitsBeyond(0));
  EXPECT_TRUE(TakeSynced(0).empty());
  EXPECT_EQ(TakeSynced(1), (std::vector{GroupId{1}, GroupId{3}}));
  EXPECT_EQ(TakeSynced(2), std::vector{GroupId{4}});
  EXPECT_FALSE(writer.has_waiters());
}

TEST_F(WriteBatcherTest, WritesThatNobodyWaitsForAskForNoSync) {
  EXPECT_FALSE(writer.Append());
  EXPECT_TRUE(disk_log.appends.empty());
  writer.SaveTrim(kGroup, 5);
  EXPECT_FALSE(writer.Append());
  EXPECT_EQ(disk_log.appends.at(0), std::pair(std::size_t{1}, false));
}

TEST_F(WriteBatcherTest, AMissingValueIsReportedAsDamage) {
  Status read;
  writer.ReadPage(kGroup, 4, 9,
                  [&](const Result<std::vector<Value>>& page) { read = page.status(); });
  EXPECT_TRUE(disk_log.reads.empty());
  writer.StartReads();
  disk_log.reads.at(0)(std::vector<Record>());
  EXPECT_TRUE(damaged.empty());  // That waits for the group's turn.
  RunTasks();
  EXPECT_EQ(damaged, std::vector<InstanceId>{4});
  EXPECT_EQ(read.code(), StatusCode::kCorruption);
}

struct RoundAdmissionTest : testing::Test {
  std::vector<GroupId> Scheduled() {
    std::vector<GroupId> groups;
    queue.Drain([&](GroupId group, Turn) {
      groups.push_back(group);
      return TickNeed::kNone;
    });
    return groups;
  }

  // A round in which group 0 proposes a small value as master. Its append has ticket 1.
  bool ProposeAsMaster() {
    admission.BeginRound(/*open=*/true);
    admission.CountProposed(GroupId{0}, 100);
    unchosen.Take(100);
    admission.OnAppend(1);
    return admission.EndRound({.synced = 0, .slow = false, .has_room = true});
  }

  ProposalHold hold;
  Budget unchosen{1 << 20};
  RunQueue queue{4, 256};
  RoundAdmission admission{4, hold, unchosen, queue};
};

TEST_F(RoundAdmissionTest, TheGroupThatUsesUpARoundGoesBehindTheOthers) {
  admission.BeginRound(/*open=*/true);
  ASSERT_TRUE(admission.MayPropose(GroupId{0}));
  admission.CountProposed(GroupId{0}, std::size_t{4} << 20);
  EXPECT_FALSE(admission.MayPropose(GroupId{0}));
  EXPECT_FALSE(admission.MayPropose(GroupId{1}));
  admission.OnAppend(1);
  admission.BeginRound(/*open=*/false);
  EXPECT_TRUE(Scheduled().empty());
  admission.BeginRound(/*open=*/true);
  EXPECT_EQ(Scheduled(), (std::vector{GroupId{1}, GroupId{0}}));
}

TEST_F(RoundAdmissionTest, NewValuesWaitForTheSyncUnlessAMajorityOvertakesIt) {
  EXPECT_FALSE(ProposeAsMaster());
  EXPECT_FALSE(hold.Lifted(0));
  EXPECT_TRUE(hold.Lifted(1));
  unchosen.Return(100);
  EXPECT_FALSE(admission.EndRound({.synced = 0, .slow = false, .has_room = false}));
  EXPECT_TRUE(admission.EndRound({.synced = 0, .slow = false, .has_room = true}));
  EXPECT_TRUE(hold.Lifted(0));
}

struct LoopInboxTest : testing::Test {
  void ProposeWithin(WakeBatch& batch) {
    const WakeBatch::Scope scope(&batch);
    inbox.WakeToPropose(GroupId{0});
    inbox.WakeToPropose(GroupId{1});
  }

  ManualExecutor loop;
  WakeBatch workers;
  const GroupTable groups{/*fixed_groups=*/2, /*lease=*/std::chrono::seconds(1)};
  const ProposalHold hold;
  std::vector<std::size_t> rounds;  // How many groups proposed in each.
  LoopInbox inbox{loop,
                  &workers,
                  /*inline_rounds=*/2,
                  groups,
                  hold,
                  /*max_bytes=*/1000,
                  [this](LoopInbox::Work& work) {
                    rounds.push_back(work.proposing.size());
                    work.Clear();
                  }};
};

TEST_F(LoopInboxTest, WhatCallbacksProposeSharesARoundThatATimerWouldStartToo) {
  ProposeWithin(workers);
  EXPECT_TRUE(rounds.empty());
  workers.Send();
  EXPECT_EQ(rounds, std::vector<std::size_t>{2});

  ProposeWithin(workers);
  inbox.SetTimer(Time{}, Time{} + 10ms);
  loop.FireTimers();
  loop.RunAll();
  EXPECT_TRUE(workers.empty());
  EXPECT_EQ(rounds, (std::vector<std::size_t>{2, 2, 0}));
}

TEST_F(LoopInboxTest, AnotherNodesWorkerKeepsNothingOfIt) {
  WakeBatch foreign;
  ProposeWithin(foreign);
  EXPECT_TRUE(foreign.empty());
  EXPECT_EQ(rounds, (std::vector<std::size_t>{1, 1}));
}

TEST(StrandTest, TheExecutorTakesOverWhenWorkKeepsComing) {
  ManualExecutor executor;
  int rounds = 0;
  const auto add = [](int& work) { return ++work > 0; };
  Strand<int> strand(executor, /*inline_rounds=*/2, [&](int& work) {
    work = 0;
    if (++rounds < 5) strand.Add(add);
  });
  strand.Add([](int&) { return false; });
  EXPECT_EQ(rounds, 0);
  strand.Add(add);
  EXPECT_EQ(rounds, 2);
  executor.RunAll();
  EXPECT_EQ(rounds, 5);
  strand.Halt();
  strand.Add(add);
  EXPECT_EQ(rounds, 5);
}

TEST(DiskMonitorTest, ADiskStallsAfterItsPatienceAndRecoversWithASync) {
  DiskMonitor disk({nullptr, LogLevel::kError, ""}, /*lease=*/1s, /*patience=*/3s);
  const DiskMonitor::Reading stuck{0, /*progressed=*/false, /*has_log=*/true, kNever};
  disk.OnWaiting(Time{});
  disk.OnWaiting(Time{} + 2s);
  disk.Check(stuck, Time{} + 2s);
  EXPECT_FALSE(disk.stalled());
  disk.Check(stuck, Time{} + 3s);
  EXPECT_TRUE(disk.stalled());
  EXPECT_FALSE(disk.DescribeSpeed().ok());
  disk.Check({1, /*progressed=*/true, /*has_log=*/true, kNever}, Time{} + 4s);
  EXPECT_FALSE(disk.stalled());
}

TEST(DiskMonitorTest, OnlyAChangeOfFullnessIsNews) {
  DiskMonitor disk({nullptr, LogLevel::kError, ""}, /*lease=*/1s, /*patience=*/3s);
  LogUsage usage;
  usage.disk_full = true;
  EXPECT_TRUE(disk.OnUsage(usage));
  EXPECT_FALSE(disk.OnUsage(usage));
  EXPECT_TRUE(disk.usage().full);
  disk.usage().checkpoint_sizes = {3, 9, 5};
  EXPECT_EQ(disk.headroom(), 9U);
}

}  // namespace
}  // namespace synod::test
