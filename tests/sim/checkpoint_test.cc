// When a node saves its state and trims its log, and what it executes again after a restart.
#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "sim/checkpoint_scenario.h"

namespace synod::sim {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;
using enum MachineKind;

class Checkpointing : public CheckpointScenario {
 protected:
  static std::string FileOf(int smid) { return Text(kMachineDirectory, "/0-", smid); }

  // How many commands each machine is given from a start until it has caught up.
  Counts ExecutedByAStart(Host& host) {
    std::map<Smid, std::uint64_t> before = host.deeds().executed;
    host.Start();
    DemandConvergence(cluster());
    std::map<Smid, std::uint64_t> after = host.deeds().executed;
    Counts counts{};
    for (std::uint64_t smid = 1; smid <= kSmids; ++smid) {
      counts.at(smid - 1) = after[Smid{smid}] - before[Smid{smid}];
    }
    return counts;
  }
};

TEST_P(Checkpointing, EachOfThreeMachinesResumesFromItsOwnPosition) {
  Config config = OnDemand();
  config.machines = {kWritesEachCommand, kWritesEachBatch, kNoSnapshots};
  config.checkpoints.every_commands = 5;
  config.checkpoints.log_budget_bytes = 2 * config.segment_bytes;
  ASSERT_NO_FATAL_FAILURE(Found(config));
  ASSERT_NO_FATAL_FAILURE(Write(C(), 30, kGroup, 10 * kKiB));
  const std::string first = C().files().Contents(FileOf(1));
  ASSERT_NO_FATAL_FAILURE(Write(C(), 30));
  cluster().RunFor(lease());
  const std::string second = C().files().Contents(FileOf(2));
  ASSERT_NO_FATAL_FAILURE(Write(C(), 30));

  const Call& refused = C().Checkpoint({});
  cluster().Await(refused);
  EXPECT_EQ(refused.status.code(), StatusCode::kUnsupported);
  EXPECT_EQ(C().StatusOf(kGroup).pin, LogPin::kNoSnapshots);
  EXPECT_NE(C().StatusOf(kGroup).pin_detail.find('3'), std::string::npos);
  EXPECT_TRUE(Soon([&] { return C().StatusOfNode().pinning_groups == std::vector{kGroup}; }));

  C().CutPower();
  C().files().SetContents(FileOf(1), first);
  C().files().SetContents(FileOf(2), second);
  EXPECT_EQ(ExecutedByAStart(C()), (Counts{20, 10, 30}));
  EXPECT_EQ(C().StatusOf(kGroup).trimmed_instance, 0);
}

TEST_P(Checkpointing, TenIncrementsInABatchCountTenAfterACrashBehindEach) {
  Config config = OnDemand();
  config.tuning.inline_rounds = 0;  // So that the ten share an instance.
  for (int stored = 0; stored <= 10; ++stored) {
    SCOPED_TRACE(Text("after ", stored, " increments"));
    ASSERT_NO_FATAL_FAILURE(Found(config));
    Host& victim = GetParam() % 2 == 0 ? A() : C();
    const auto crash = [&] {
      victim.files().WriteBack(FileOf(2));
      victim.files().CutPowerAfter(0);
    };
    victim.SetTrap([&, left = stored](Host::Operation operation, const std::string& path) mutable {
      if (operation == Host::Operation::kWrite && path == FileOf(2) && left-- == 0) crash();
      return Status::Ok();
    });
    std::vector<const Call*> calls(10);
    for (const Call*& call : calls) call = &B().Propose({.smid = Smid{2}});
    ASSERT_TRUE(Soon([&] { return !victim.up() || (CaughtUp(victim) && calls.back()->executed); }));
    if (stored == 10) crash();
    ASSERT_TRUE(cluster().Await(*calls.back()));
    ASSERT_EQ(calls.front()->receipt.position.instance, calls.back()->receipt.position.instance);
    victim.SetTrap(nullptr);
    victim.CutPower();
    EXPECT_EQ(ExecutedByAStart(victim)[1], 10 - stored);
    EXPECT_EQ(CountsOn(victim)[1], 10);
    ASSERT_EQ(cluster().checker().violation(), "");
  }
}

TEST_P(Checkpointing, AnOnDiskMachineIsNeverCopiedAndExecutesOnlyWhatItLacks) {
  Config config = OnDemand();
  config.machines = {kWritesEachCommand, kWritesEachCommand, kWritesEachBatch};
  ASSERT_NO_FATAL_FAILURE(Found(config));
  ASSERT_NO_FATAL_FAILURE(Write(C(), 30));
  for (Host* host : {&A(), &B(), &C()}) ASSERT_NO_FATAL_FAILURE(Trim(*host));
  EXPECT_EQ(C().deeds().made_durable, kSmids);
  const std::string durable = C().files().Contents(FileOf(2));
  ASSERT_NO_FATAL_FAILURE(Write(C(), 12));
  DemandConvergence(cluster());

  C().Crash();
  EXPECT_EQ(ExecutedByAStart(C()), (Counts{0, 0, 0}));
  C().Crash();
  C().files().SetContents(FileOf(2), durable);
  EXPECT_EQ(ExecutedByAStart(C()), (Counts{0, 4, 0}));
  for (Host* host : {&A(), &B(), &C()}) {
    EXPECT_EQ(host->deeds().snapshots, 0);
    EXPECT_EQ(host->deeds().restores_begun, 0);
  }
}

TEST_P(Checkpointing, APowerCutAfterEachOperationOfACheckpointAndItsTrimLosesNothing) {
  Config config = OnDemand();
  config.nodes = 1;
  config.segment_bytes = 16 * kKiB;
  for (int operations = 0;; ++operations) {
    SCOPED_TRACE(Text("after ", operations, " operations"));
    ASSERT_LT(operations, 1000);
    ASSERT_NO_FATAL_FAILURE(Found(config));
    ASSERT_NO_FATAL_FAILURE(Write(A(), 3));
    ASSERT_NO_FATAL_FAILURE(Trim(A()));
    ASSERT_NO_FATAL_FAILURE(Write(A(), 9));
    const Counts counts = CountsOn(A());
    A().files().CutPowerAfter(operations);
    const Call& call = A().Checkpoint({});
    cluster().RunFor(seconds(1));
    if (A().up()) {
      EXPECT_TRUE(call.succeeded());
      EXPECT_GT(operations, 5);
      break;
    }
    A().Start();
    EXPECT_EQ(CountsOn(A()), counts);
    DemandTidiness(cluster());
    ASSERT_EQ(cluster().checker().violation(), "");
  }
}

TEST_P(Checkpointing, LargeStateIsNotSavedAgainForASmallAmountOfLog) {
  Config config = OnDemand();
  config.nodes = 1;
  config.machines.fill(kInMemory);
  config.state_bytes = 100 * kKiB;
  config.checkpoints.every_commands = 10;
  ASSERT_NO_FATAL_FAILURE(Found(config));
  ASSERT_NO_FATAL_FAILURE(Write(A(), 150));
  EXPECT_EQ(A().deeds().snapshots, kSmids);
  A().Stop();
  A().Start();
  ASSERT_NO_FATAL_FAILURE(Write(A(), 150));
  EXPECT_EQ(A().deeds().snapshots, kSmids);
  ASSERT_NO_FATAL_FAILURE(Write(A(), 20, kGroup, 10 * kKiB));
  cluster().RunFor(lease());
  EXPECT_EQ(A().deeds().snapshots, 2 * kSmids);
}

TEST_P(Checkpointing, NoMoreThanMaxConcurrentAreWrittenAtOnceAndExecutionGoesOn) {
  Config config = OnDemand();
  config.groups = 8;
  config.checkpoints.max_concurrent = 2 + GetParam();
  ASSERT_NO_FATAL_FAILURE(Found(config));
  A().hardware().snapshots.usual = lease();
  StartLoad(milliseconds(5), 8);
  int ended = 0;
  for (const GroupId group : cluster().groups()) {
    A().Checkpoint({.group = group}, [&](const Call& call) { ended += call.succeeded() ? 1 : 0; });
  }
  std::size_t most = 0;
  std::size_t most_pending = 0;
  EXPECT_TRUE(Soon([&] {
    most = std::max(most, A().deeds().unwritten_snapshots.size());
    most_pending = std::max(most_pending, cluster().checker().pending_calls() - (8 - ended));
    return ended == 8;
  }));
  EXPECT_EQ(most, config.checkpoints.max_concurrent);
  EXPECT_LE(most_pending, 3);
  A().Crash();
}

TEST_P(Checkpointing, AnIdleGroupDoesNotPinTheLog) {
  Config config = OnDemand();
  config.groups = 3;
  config.checkpoints.retain_bytes = Checkpoints().retain_bytes;
  config.checkpoints.log_budget_bytes = 4 * config.segment_bytes;
  ASSERT_NO_FATAL_FAILURE(Found(config));
  for (int round = 0; round < 40; ++round) {
    ASSERT_NO_FATAL_FAILURE(Write(A(), 6, GroupId{1}, 10 * kKiB));
    cluster().RunFor(lease() / 2);
    for (Host* host : {&A(), &B(), &C()}) {
      ASSERT_LE(host->StatusOfNode().log_bytes, 9 * config.segment_bytes);
    }
  }
  const Counts idle = CountsOn(A());
  for (Host* host : {&A(), &B(), &C()}) host->CutPower();
  cluster().StartAll();
  EXPECT_EQ(CountsOn(A()), idle);
  Recover();
  DemandTidiness(cluster());
}

TEST_P(Checkpointing, APauseKeepsTheWholeLogReadableUntilItEnds) {
  Config config = OnDemand();
  config.checkpoints.every_commands = 10;
  config.checkpoints.log_budget_bytes = 2 * config.segment_bytes;
  ASSERT_NO_FATAL_FAILURE(Found(config));
  A().PauseTrimming(true);
  ASSERT_NO_FATAL_FAILURE(Write(A(), 90, kGroup, kKiB));
  EXPECT_GT(A().StatusOf(kGroup).checkpoint_instance, 50);
  EXPECT_EQ(A().StatusOf(kGroup).pin, LogPin::kPaused);
  EXPECT_TRUE(A().StatusOfNode().trimming_paused);
  std::size_t commands = 0;
  for (Position from; commands < cluster().checker().HistoryLength(kGroup);) {
    const Call& page = A().ReadLog({.position = from, .max_bytes = 3 * kKiB});
    ASSERT_TRUE(cluster().Await(page)) << page.status.ToString();
    ASSERT_GT(page.reached, from);
    commands += page.count;
    from = page.reached;
  }
  A().PauseTrimming(false);
  ASSERT_TRUE(Soon([&] { return A().StatusOf(kGroup).trimmed_instance > 50; }));
  const Call& gone = A().ReadLog({});
  cluster().Await(gone);
  EXPECT_EQ(gone.status.code(), StatusCode::kTrimmed);
}

INSTANTIATE_TEST_SUITE_P(Seeds, Checkpointing, ::testing::Range(0, 2));

}  // namespace
}  // namespace synod::sim
