// Disks that are gone, slow or nearly full.
#include "sim/member_scenario.h"

namespace synod::sim {
namespace {

class PoorDisk : public MemberScenario {
 protected:
  // How long a write through `host` takes, in simulated time.
  Duration TimeAWrite(Host& host) {
    const Duration began = cluster().world().now();
    EXPECT_TRUE(Commits(host));
    return cluster().world().now() - began;
  }

  static Config LargeState() {
    Config config = OnDemand();
    config.machines.fill(MachineKind::kWritesEachBatch);
    config.state_bytes = 100 * kKiB;
    return config;
  }

  int Restores() { return static_cast<int>(C().deeds().peer_restores / kSmids); }
};

TEST_P(PoorDisk, ANodeWhoseDirectoryIsRemovedSoonAcknowledgesNothing) {
  ASSERT_NO_FATAL_FAILURE(Found(OnDemand()));
  B().Stop();
  C().RemoveDataDirectory();
  cluster().RunFor(std::chrono::seconds(2));
  EXPECT_THAT(C().StatusOfNode().disk.message(), HasSubstr("removed"));
  EXPECT_FALSE(Commits(A()));
}

TEST_P(PoorDisk, AValueIsChosenWithoutTheSyncOfTheMaster) {
  ASSERT_NO_FATAL_FAILURE(Found());
  A().SetDiskHangs(true);
  for (int write = 0; write < 5; ++write) EXPECT_LT(TimeAWrite(B()), lease() / 10);
  EXPECT_TRUE(A().IsMaster(kGroup));
}

TEST_P(PoorDisk, AMasterWhoseDiskStaysSlowHandsOverAndSaysWhy) {
  ASSERT_NO_FATAL_FAILURE(Found({.lease = std::chrono::seconds(1)}));
  A().hardware().disk.usual = std::chrono::milliseconds(GetParam() % 4 < 2 ? 600 : 4000);
  const Duration end = cluster().world().now() + std::chrono::seconds(5);
  bool named = false;
  while (cluster().world().now() < end && cluster().checker().violation().empty()) {
    TimeAWrite(B());
    cluster().RunFor(lease() / 50);
    named |= A().StatusOfNode().disk.message().find("slow") != std::string::npos;
  }
  EXPECT_FALSE(A().IsMaster(kGroup));
  EXPECT_TRUE(named);
  EXPECT_LT(TimeAWrite(B()), lease() / 100);
  Settle();
}

// The transfer takes four seconds, in which the log grows by several times the limit on pins.
TEST_P(PoorDisk, OneTransferEndsWheneverTheLinkOutrunsTheWrites) {
  Config config = LargeState();
  config.checkpoints.every_bytes = 8 * kKiB;
  config.checkpoints.max_pinned_bytes = 32 * kKiB;
  config.checkpoints.transfer_bytes_per_second = 75 * kKiB;
  ASSERT_NO_FATAL_FAILURE(Found(config));
  ASSERT_NO_FATAL_FAILURE(LeaveCBehind());
  C().Wipe();
  StartLoad(std::chrono::milliseconds(30), 1000);
  C().Start();
  ASSERT_TRUE(Soon([&] { return Restores() > 0 && CaughtUp(C()); }));
  StopLoad();
  EXPECT_EQ(Restores(), 1);
  EXPECT_LT(network().data_bytes_to(c_), 3 * kSmids * config.state_bytes);
  EXPECT_EQ(load_failures_, 0);
}

TEST_P(PoorDisk, ASourceWithoutRoomForACopyStreamsItAndGoesOnTakingWrites) {
  Config config = LargeState();
  config.state_bytes = 600 * kKiB;
  config.machines_use_scratch = false;  // Their own copies would fill the disk.
  ASSERT_NO_FATAL_FAILURE(Found(config));
  ASSERT_NO_FATAL_FAILURE(LeaveCBehind());
  C().Wipe();
  for (Host* host : {&A(), &B()}) host->FillDisk(2 * config.state_bytes);
  StartLoad(std::chrono::milliseconds(30), 8);
  C().Start();
  ASSERT_TRUE(Soon([&] { return Restores() > 0 && CaughtUp(C()); }));
  StopLoad();
  EXPECT_EQ(Restores(), 1);
  EXPECT_EQ(load_failures_, 0);
  for (Host* host : {&A(), &B()}) EXPECT_TRUE(host->StatusOfNode().disk.ok());
  Settle();
}

INSTANTIATE_TEST_SUITE_P(Seeds, PoorDisk, ::testing::Range(0, 4));

}  // namespace
}  // namespace synod::sim
