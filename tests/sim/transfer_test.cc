// A replica that is behind the others' logs gets a checkpoint from one of them.
#include <algorithm>
#include <string>
#include <vector>

#include "group/catchup/checkpoint_sink.h"
#include "sim/checkpoint_scenario.h"

namespace synod::sim {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr std::uint64_t kStateBytes = 100 * kKiB;
constexpr std::uint64_t kCheckpointBytes = kSmids * kStateBytes;

class Transfer : public CheckpointScenario {
 protected:
  // A checkpoint takes a second to send.
  static Config Throttled() {
    Config config = OnDemand();
    config.state_bytes = kStateBytes;
    config.checkpoints.transfer_bytes_per_second = kCheckpointBytes;
    return config;
  }

  std::uint64_t SentToC() { return network().data_bytes_to(c_) - sent_before_; }

  void StartCAndReceive(std::uint64_t bytes) {
    sent_before_ = network().data_bytes_to(c_);
    C().Start();
    ASSERT_TRUE(Soon([&] { return SentToC() >= bytes; }));
    ASSERT_EQ(C().deeds().restores_begun, 0);
  }

  // Ends C at once after this many more changes to its disk, with or without its power.
  void DoomC(int operations, bool power) {
    if (power) return C().files().CutPowerAfter(operations);
    C().SetTrap([this, operations](Host::Operation operation, const std::string&) mutable {
      if (operation < Host::Operation::kCreate || operations-- > 0) return Status::Ok();
      if (operations == -1) cluster().world().ScheduleAlone({}, [this] { C().Crash(); });
      return Status(StatusCode::kIoError, "the process is gone");
    });
  }

  void FlipABitInEachLargeFile(Host& host, const std::string& path, int& flipped) {
    if (const auto names = host.files().List(path); names.ok()) {
      for (const std::string& name : names.value()) {
        FlipABitInEachLargeFile(host, Text(path, "/", name), flipped);
      }
    } else if (std::string bytes = host.files().Contents(path); bytes.size() >= kStateBytes) {
      bytes[bytes.size() / 2] ^= 1;
      host.files().SetContents(path, bytes);
      ++flipped;
    }
  }

  std::uint64_t sent_before_ = 0;
};

TEST_P(Transfer, EightGroupsCatchUpInOneProcessWhileTheOthersServe) {
  Config config = OnDemand();
  config.groups = 8;
  config.state_bytes = 10 * kKiB;
  config.checkpoints.transfer_bytes_per_second = 60 * kKiB;
  ASSERT_NO_FATAL_FAILURE(Found(config));
  ASSERT_NO_FATAL_FAILURE(LeaveCBehind());
  StartLoad(milliseconds(20), 8);
  C().Start();
  GroupId first;
  ASSERT_TRUE(Soon([&] {
    return std::ranges::any_of(cluster().groups(),
                               [&](GroupId group) { return CaughtUp(C(), first = group); });
  }));
  EXPECT_TRUE(cluster().Await(C().Propose({.group = first})));
  EXPECT_LT(C().deeds().peer_restores, 8 * kSmids);
  ASSERT_TRUE(Soon([&] { return C().deeds().peer_restores == 8 * kSmids; }));
  StopLoad();
  DemandConvergence(cluster());
  EXPECT_GT(load_successes_, 100);
  EXPECT_EQ(load_failures_, 0);
  EXPECT_EQ(cluster().world().totals().at("event: state restored"), 8);
  DemandTidiness(cluster());
}

TEST_P(Transfer, KilledAfterEachFileOperationAReceiverStartsWhollyOldOrWhollyNew) {
  Config config = OnDemand();
  config.state_bytes = 3 * kKiB;
  int old_starts = 0;
  int new_starts = 0;
  for (int operations = 0;; ++operations) {
    SCOPED_TRACE(Text("after ", operations, " operations"));
    ASSERT_LT(operations, 1000);
    ASSERT_NO_FATAL_FAILURE(Found(config));
    ASSERT_NO_FATAL_FAILURE(Write(C(), 3));
    ASSERT_NO_FATAL_FAILURE(Trim(C()));
    const Counts old = CountsOn(C());
    ASSERT_NO_FATAL_FAILURE(LeaveCBehind());
    Counts fresh = CountsOn(A());

    // This value needs the vote of C, which must keep it whenever it dies.
    cluster().Isolate(b_);
    C().Start();
    DoomC(operations, /*power=*/GetParam() % 2 == 0);
    const Call& vote = A().Propose({.timeout = seconds(5)});
    ASSERT_TRUE(Soon([&] { return !C().up() || (vote.succeeded() && CaughtUp(C())); }));
    cluster().RunFor(lease());
    if (C().up()) break;

    cluster().Isolate(a_);
    Heal(cluster(), {c_});
    cluster().RunFor(lease());
    const Counts found = CountsOn(C(), Consistency::kLocal);
    ++(found == old ? old_starts : new_starts);
    if (found[0] > fresh[0]) ++fresh[0];
    EXPECT_TRUE(found == old || found == fresh) << ::testing::PrintToString(found);
    Heal(cluster(), {b_, c_});
    DemandService(cluster(), {b_, c_});
    Recover();
    DemandTidiness(cluster());
    ASSERT_EQ(cluster().checker().violation(), "");
  }
  EXPECT_GT(old_starts, 3);
  EXPECT_GT(new_starts, 3);
}

TEST_P(Transfer, OneSufficesThoughTheRestoreOutlastsTheRetentionUnderConstantWrites) {
  Config config = OnDemand();
  config.checkpoints.every_commands = 20;
  ASSERT_NO_FATAL_FAILURE(Found(config));
  ASSERT_NO_FATAL_FAILURE(LeaveCBehind());
  const std::uint64_t trimmed = A().StatusOf(kGroup).trimmed_instance;
  C().temper().restore_cost = 2 * config.checkpoints.transfer_timeout;
  C().Start();
  StartLoad(milliseconds(20), 100);
  ASSERT_TRUE(Soon([&] { return C().deeds().peer_restores > 0 && CaughtUp(C()); }));
  EXPECT_GT(A().StatusOf(kGroup).trimmed_instance, trimmed + 100);
  StopLoad();
  DemandConvergence(cluster());
  EXPECT_EQ(C().deeds().restores_begun, kSmids);
  EXPECT_EQ(load_failures_, 0);
}

TEST_P(Transfer, OneSufficesThoughSendingItOutlastsTheRetentionUnderConstantWrites) {
  Config config = Throttled();
  config.checkpoints.every_commands = 20;
  config.checkpoints.transfer_bytes_per_second = kCheckpointBytes / 6;
  ASSERT_NO_FATAL_FAILURE(Found(config));
  ASSERT_NO_FATAL_FAILURE(LeaveCBehind());
  const std::uint64_t saved = A().StatusOf(kGroup).checkpoint_instance;
  C().Start();
  StartLoad(milliseconds(20), 2 * kKiB);
  ASSERT_TRUE(Soon([&] { return C().deeds().restores_begun > 0; }));
  EXPECT_GT(A().StatusOf(kGroup).checkpoint_instance, saved + 100);
  ASSERT_TRUE(Soon([&] { return CaughtUp(C()); }));
  StopLoad();
  DemandConvergence(cluster());
  EXPECT_EQ(C().deeds().restores_begun, kSmids);
}

TEST_P(Transfer, OneThatStallsForGoodIsDroppedAndTheLogStaysBounded) {
  Config config = Throttled();
  config.checkpoints.log_budget_bytes = 4 * config.segment_bytes;
  ASSERT_NO_FATAL_FAILURE(Found(config));
  ASSERT_NO_FATAL_FAILURE(LeaveCBehind());
  ASSERT_NO_FATAL_FAILURE(StartCAndReceive(kCheckpointBytes / 3));
  if (GetParam() % 2 == 0) {
    C().Pause();
  } else {  // Its heartbeats go on.
    for (const NodeId sender : {a_, b_}) network().CutLane(c_, sender, Lane::kData);
  }
  StartLoad(milliseconds(20), kKiB);
  cluster().RunFor(4 * config.checkpoints.transfer_timeout);
  StopLoad();
  for (Host* host : {&A(), &B()}) {
    EXPECT_NE(host->StatusOf(kGroup).pin, LogPin::kPeer);
    EXPECT_LE(host->StatusOfNode().log_bytes, 9 * config.segment_bytes);
  }
  EXPECT_EQ(load_failures_, 0);
  Recover();
  DemandTidiness(cluster());
}

TEST_P(Transfer, OneThatCrawlsPinsNoMoreThanTheCapAndTwiceItsCheckpoint) {
  Config config = Throttled();
  config.checkpoints.log_budget_bytes = 4 * config.segment_bytes;
  config.checkpoints.max_pinned_bytes = 8 * config.segment_bytes;
  config.checkpoints.transfer_bytes_per_second = 16 * kKiB;
  ASSERT_NO_FATAL_FAILURE(Found(config));
  ASSERT_NO_FATAL_FAILURE(LeaveCBehind());
  ASSERT_NO_FATAL_FAILURE(StartCAndReceive(8 * kKiB));
  StartLoad(milliseconds(10), kKiB);
  std::uint64_t largest = 0;
  cluster().RunUntil(
      [&] {
        largest = std::max({largest, A().StatusOfNode().log_bytes, B().StatusOfNode().log_bytes});
        return false;
      },
      seconds(16));
  // With its padding, a value takes half as much again on disk.
  const std::uint64_t pinned = (config.checkpoints.max_pinned_bytes + 2 * kCheckpointBytes) * 3 / 2;
  EXPECT_GE(largest, pinned);
  EXPECT_LE(largest, pinned + 5 * config.segment_bytes);
}

// The seeds put C before and after B in the order in which they stand.
TEST_P(Transfer, ACandidateBehindTheTrimPointCatchesUpFirst) {
  ASSERT_NO_FATAL_FAILURE(Found(OnDemand()));
  ASSERT_NO_FATAL_FAILURE(Write(C(), 20));
  ASSERT_NO_FATAL_FAILURE(LeaveCBehind(80));
  Counts counts = CountsOn(A());
  A().Stop();
  B().Crash();
  C().Start();
  cluster().RunFor(2 * lease());
  B().Start();
  ASSERT_NO_FATAL_FAILURE(Write(C(), 1));
  ++counts[0];
  EXPECT_EQ(CountsOn(C()), counts);
  EXPECT_EQ(C().deeds().peer_restores, kSmids);
  Recover();
}

TEST_P(Transfer, EverySourceIsTriedThoughOnlyTheMasterCanGiveACheckpoint) {
  Config config = OnDemand();
  config.nodes = 5;
  ASSERT_NO_FATAL_FAILURE(Found(config));
  C().Stop();
  ASSERT_NO_FATAL_FAILURE(Write(A(), 6));
  for (const NodeId id : cluster().nodes()) {
    if (id == c_) continue;
    ASSERT_NO_FATAL_FAILURE(Trim(cluster()[id]));
    if (id != a_) cluster()[id].temper().snapshot_error_chance = 1;
  }
  C().Start();
  EXPECT_TRUE(Soon([&] { return CaughtUp(C()); }));
}

TEST_P(Transfer, ResumesAfterACutLink) {
  ASSERT_NO_FATAL_FAILURE(Found(Throttled()));
  ASSERT_NO_FATAL_FAILURE(LeaveCBehind());
  ASSERT_NO_FATAL_FAILURE(StartCAndReceive(kCheckpointBytes * 2 / 3));
  cluster().Isolate(c_);
  cluster().RunFor(3 * lease());
  network().MendAll();
  DemandConvergence(cluster());
  EXPECT_LT(SentToC(), kCheckpointBytes * 4 / 3);
}

TEST_P(Transfer, ResumesAfterTheReceiversRestart) {
  ASSERT_NO_FATAL_FAILURE(Found(Throttled()));
  ASSERT_NO_FATAL_FAILURE(LeaveCBehind());
  ASSERT_NO_FATAL_FAILURE(StartCAndReceive(kCheckpointBytes * 2 / 3));
  if (GetParam() % 2 == 0) C().Stop();
  C().Crash();
  C().Start();
  DemandConvergence(cluster());
  EXPECT_LT(SentToC(), kCheckpointBytes * 4 / 3);
}

TEST_P(Transfer, BlocksThatAFailedSyncHasLeftInTheCacheAreNotResumedFrom) {
  ASSERT_NO_FATAL_FAILURE(Found(Throttled()));
  ASSERT_NO_FATAL_FAILURE(LeaveCBehind());
  ASSERT_NO_FATAL_FAILURE(StartCAndReceive(kCheckpointBytes / 3));
  C().Crash();
  // As if the sync had failed just before the crash.
  const std::string path = Text("data/checkpoints/", kGroup, "-received-1/0.data");
  C().files().SetHook(nullptr);
  C().files().DropNextSync(path);
  ASSERT_FALSE(C().files().Open(path, OpenMode::kRead).value()->Sync().ok());
  C().Start();
  ASSERT_TRUE(Soon([&] { return C().deeds().restores_begun > 0; }));
  const std::string installed = C().files().Contents(path);
  C().CutPower();
  EXPECT_TRUE(C().files().Contents(path) == installed);
}

// The kernel may forget that writing back has failed once nobody has the file open.
TEST(CheckpointSinkTest, SyncsAFileBeforeItTurnsToTheNext) {
  CheckpointManifest manifest;
  manifest.block_bytes = 1;
  manifest.files.resize(2);
  for (CheckpointManifest::File& file : manifest.files) {
    file.size = 1;
    file.hashes = {Value("x").digest()};
  }
  test::SimFileSystem disk(1);
  ASSERT_TRUE(disk.CreateDirectories("in").ok());
  CheckpointSink sink(disk, std::make_shared<const Checkpoint>("", "in", manifest, Value()));
  ASSERT_TRUE(sink.Write(0, Value("x")).ok());
  disk.DropNextSync("0.data");
  EXPECT_EQ(sink.Write(1, Value("x")).code(), StatusCode::kIoError);
}

TEST_P(Transfer, KeepsToTheRateAndTheNumberAtOnceForAllGroupsTogether) {
  Config config = Throttled();
  config.groups = 4;
  ASSERT_NO_FATAL_FAILURE(Found(config));
  ASSERT_NO_FATAL_FAILURE(LeaveCBehind());
  ASSERT_NO_FATAL_FAILURE(StartCAndReceive(kKiB));
  const Duration start = cluster().world().now();
  while (C().deeds().peer_restores < 4 * kSmids) {
    cluster().RunFor(milliseconds(20));
    const Duration elapsed = cluster().world().now() - start;
    ASSERT_LE(SentToC(), kCheckpointBytes * (elapsed * 11 / 10 + lease()) / seconds(1));
    ASSERT_LT(elapsed, seconds(8));
    const auto names = C().files().List("data/checkpoints");
    const auto installed = std::ranges::count_if(cluster().groups(), [&](GroupId group) {
      return C().StatusOf(group).checkpoint_instance > 0;
    });
    ASSERT_LE(names.ok() ? names.value().size() : 0, installed + config.checkpoints.max_concurrent);
    ASSERT_EQ(cluster().checker().violation(), "");
  }
}

TEST_P(Transfer, ABlockThatIsDamagedOnTheSenderIsNeverInstalled) {
  Config config = Throttled();
  config.machines.fill(MachineKind::kInMemory);  // So that what is sent is on disk beforehand.
  ASSERT_NO_FATAL_FAILURE(Found(config));
  ASSERT_NO_FATAL_FAILURE(LeaveCBehind());
  int flipped = 0;
  FlipABitInEachLargeFile(A(), "data/checkpoints", flipped);
  ASSERT_GT(flipped, 0);
  if (GetParam() % 2 == 0) network().Cut(b_, c_);
  C().Start();
  cluster().RunFor(seconds(3));
  network().MendAll();
  DemandConvergence(cluster());
  EXPECT_EQ(C().deeds().restores_begun, kSmids);
  EXPECT_EQ(C().deeds().peer_restores, kSmids);
}

TEST_P(Transfer, ABacklogOfTenBudgetsAndASlowMachineKeepBothEndsWithinTheirMemory) {
  constexpr std::size_t kBudget = 256 * kKiB;
  ASSERT_NO_FATAL_FAILURE(Found({.groups = 2,
                                 .limits = {.max_value_bytes = 8 * kKiB},
                                 .tuning = TuningFor(kBudget),
                                 .memory_budget_bytes = kBudget}));
  C().Stop();
  for (const GroupId group : cluster().groups()) {
    ASSERT_NO_FATAL_FAILURE(Write(A(), 160, group, 8 * kKiB));
  }
  C().temper().execute_cost = milliseconds(10);
  C().Start();
  StartLoad(milliseconds(40), 8 * kKiB);
  std::uint64_t most = 0;
  EXPECT_TRUE(Soon([&] {
    for (Host* host : {&A(), &B(), &C()}) most = std::max(most, host->StatusOfNode().queued_bytes);
    return CaughtUp(C(), GroupId{0}) && CaughtUp(C(), GroupId{1});
  }));
  EXPECT_GT(most, 0);
  EXPECT_LE(most, kBudget);
  EXPECT_EQ(load_failures_, 0);
}

INSTANTIATE_TEST_SUITE_P(Seeds, Transfer, ::testing::Range(0, 2));

}  // namespace
}  // namespace synod::sim
