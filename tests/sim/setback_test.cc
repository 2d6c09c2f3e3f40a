// Things that go wrong on the way: none may stall a replica for good, or waste its disk or memory.
#include <string>
#include <vector>

#include "sim/checkpoint_scenario.h"

namespace synod::sim {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

class Setback : public CheckpointScenario {
 protected:
  // C prefers a source that is not master.
  Host& Source() { return B(); }
};

TEST_P(Setback, ASourceThatCannotTakeACheckpointIsPassedOver) {
  ASSERT_NO_FATAL_FAILURE(Found(OnDemand()));
  ASSERT_NO_FATAL_FAILURE(LeaveCBehind());
  Source().temper().error_chance = 1;
  ASSERT_NO_FATAL_FAILURE(Write(A(), 1));
  C().Start();
  EXPECT_TRUE(cluster().RunUntil([&] { return CaughtUp(C()); }, 10 * lease()));
}

TEST_P(Setback, GroupsInLineDoNotEachWaitForADeadSource) {
  Config config = OnDemand();
  config.groups = 60;
  config.checkpoints.max_concurrent = 1;
  ASSERT_NO_FATAL_FAILURE(Found(config));
  ASSERT_NO_FATAL_FAILURE(LeaveCBehind(3));
  C().Start();
  ASSERT_TRUE(Soon([&] { return C().deeds().peer_restores >= 4 * kSmids; }));
  B().Crash();
  EXPECT_TRUE(
      cluster().RunUntil([&] { return C().deeds().peer_restores >= 60 * kSmids; }, 30 * lease()));
}

TEST_P(Setback, AFailedReadOfTheLogIsTriedAgain) {
  ASSERT_NO_FATAL_FAILURE(Found(OnDemand()));
  ASSERT_NO_FATAL_FAILURE(Write(C(), 6));
  C().Stop();
  C().Start();
  int failures = 0;
  C().SetTrap([&](Host::Operation operation, const std::string& path) {
    if (operation != Host::Operation::kRead || !path.ends_with(".segment") || failures == 3)
      return Status::Ok();
    ++failures;
    return Status(StatusCode::kIoError, "a passing fault");
  });
  EXPECT_EQ(CountsOn(C()), CountsOn(A()));
  EXPECT_EQ(failures, 3);
  C().SetTrap(nullptr);
}

TEST_P(Setback, AGroupWithoutSnapshotsDoesNotEndTheOthersTransfers) {
  Config config = OnDemand();
  config.groups = 2;
  config.machines[0] = MachineKind::kNoSnapshots;
  config.state_bytes = 20 * kKiB;
  config.checkpoints.every_commands = 5;
  config.checkpoints.log_budget_bytes = 128 * kKiB;
  config.checkpoints.max_pinned_bytes = 256 * kKiB;
  config.checkpoints.transfer_bytes_per_second = 10 * kKiB;
  ASSERT_NO_FATAL_FAILURE(Found(config));
  ASSERT_NO_FATAL_FAILURE(Write(A(), 60, kGroup, 15 * kKiB));
  const GroupId other{1};
  C().Stop();
  ASSERT_NO_FATAL_FAILURE(Write(A(), 6, other));
  for (Host* host : {&A(), &B()}) ASSERT_NO_FATAL_FAILURE(Trim(*host, other));
  C().Start();
  StartLoad(milliseconds(20), 500);
  EXPECT_TRUE(Soon([&] { return C().deeds().peer_restores >= kSmids; }));
  StopLoad();
}

TEST_P(Setback, NoCheckpointIsTakenForATrimThatIsPaused) {
  Config config = OnDemand();
  config.checkpoints.log_budget_bytes = 128 * kKiB;
  ASSERT_NO_FATAL_FAILURE(Found(config));
  A().PauseTrimming(true);
  ASSERT_NO_FATAL_FAILURE(Write(A(), 60, kGroup, 15 * kKiB));
  cluster().RunFor(seconds(2));
  EXPECT_EQ(A().deeds().snapshots, 0);
  A().PauseTrimming(false);
  EXPECT_TRUE(Soon([&] { return A().StatusOf(kGroup).trimmed_instance > 0; }));
}

TEST_P(Setback, ADiskIsFullWhileTheLargestCheckpointStillFits) {
  Config config = OnDemand();
  config.state_bytes = 1024 * kKiB;
  config.nodes = 1;
  ASSERT_NO_FATAL_FAILURE(Found(config));
  ASSERT_NO_FATAL_FAILURE(Write(A(), 3));
  ASSERT_NO_FATAL_FAILURE(Trim(A()));
  cluster().RunFor(lease());
  A().FillDisk(1100 * kKiB);
  ASSERT_TRUE(Soon([&] { return A().StatusOfNode().disk.code() == StatusCode::kNoSpace; }));
}

TEST_P(Setback, AReceiverWithoutRoomWaitsForItAndHoldsNone) {
  Config config = OnDemand();
  config.state_bytes = 300 * kKiB;
  ASSERT_NO_FATAL_FAILURE(Found(config));
  ASSERT_NO_FATAL_FAILURE(LeaveCBehind());
  C().Start();
  C().FillDisk(600 * kKiB);
  const std::uint64_t before = network().data_bytes_to(c_);
  cluster().RunFor(20 * lease());
  EXPECT_LT(network().data_bytes_to(c_) - before, 300 * kKiB);
  EXPECT_EQ(C().BytesUnder("data/checkpoints"), 0);
  C().FreeDisk();
  EXPECT_TRUE(Soon([&] { return CaughtUp(C()); }));
}

TEST_P(Setback, AWriteThatNeverStartsCountsAsAStalledDisk) {
  ASSERT_NO_FATAL_FAILURE(Found(OnDemand()));
  A().SetDiskHangs(true);
  A().Propose({});
  cluster().RunFor(lease());
  EXPECT_TRUE(cluster().Await(B().Propose({.timeout = 9 * lease()})));
}

TEST_P(Setback, AMajorityServesAllItsMembersThoughTheMasterIsFarOff) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 5}));
  // A reaches only B. B reaches two of the other three, which all reach each other.
  std::vector<NodeId> majority = cluster().nodes();
  std::erase_if(majority, [&](NodeId id) { return id == a_ || id == b_; });
  for (const NodeId id : majority) network().Cut(a_, id);
  network().Cut(b_, majority.back());
  cluster().RunFor(5 * lease());
  DemandService(cluster(), majority);
}

TEST_P(Setback, ACheckpointCallThatOverlapsATransferEndsOnlyOnceTheStatusShowsIt) {
  for (int delay = 0; delay < 60; ++delay) {
    Config config = OnDemand();
    config.machines.fill(MachineKind::kInMemory);
    config.state_bytes = 8 * kKiB;
    ASSERT_NO_FATAL_FAILURE(Found(config));
    ASSERT_NO_FATAL_FAILURE(LeaveCBehind());
    C().hardware().disk.usual = milliseconds(5);
    C().hardware().syncs_block = true;
    C().hardware().snapshots.usual = milliseconds(delay);
    const std::uint64_t bytes = C().BytesUnder("data/checkpoints");
    C().Start();
    ASSERT_TRUE(Soon([&] { return C().BytesUnder("data/checkpoints") > bytes; }));
    const Call& call = C().Checkpoint({});
    ASSERT_TRUE(cluster().Await(call));
    ASSERT_GE(C().StatusOf(kGroup).checkpoint_instance, call.reached.instance);
    ASSERT_EQ(cluster().checker().violation(), "");
  }
}

TEST_P(Setback, AFailedCheckpointIsRemovedThoughTheFirstAttemptAtThatFailsToo) {
  ASSERT_NO_FATAL_FAILURE(Found(OnDemand()));
  A().SetTrap([](Host::Operation operation, const std::string& path) {
    const bool fails = path.starts_with("data/checkpoints/") &&
                       (operation == Host::Operation::kRemove || path.ends_with("manifest"));
    return fails ? Status(StatusCode::kIoError, "a simulated fault") : Status::Ok();
  });
  EXPECT_FALSE(cluster().Await(A().Checkpoint({})));
  Recover();
  DemandTidiness(cluster());
}

INSTANTIATE_TEST_SUITE_P(Seeds, Setback, ::testing::Range(1, 3));

}  // namespace
}  // namespace synod::sim
