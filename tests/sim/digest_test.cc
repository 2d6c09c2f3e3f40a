// Replicas whose states differ, and the comparisons that find them.
#include "sim/release_scenario.h"

namespace synod::sim {
namespace {

class Digests : public ReleaseScenario {
 protected:
  // The first machine is on disk, so that a wrong state outlasts a restart.
  static Config OnDisk(std::chrono::milliseconds interval = {}) {
    Config config = OnDemand();
    config.machines[0] = MachineKind::kWritesEachCommand;
    config.digest_interval = interval;
    return config;
  }

  void Spoil(Host& host) {
    host.temper().buggy_group = kGroup;
    ASSERT_TRUE(Succeeds(host.Propose({})));
  }

  Comparison Compare(Host& host) { return Await(host.Compare(kGroup, 50 * lease())).value(); }
  std::uint64_t Count(const char* what) { return Totals(cluster().world().totals())[what]; }
};

TEST_P(Digests, AContradictedReplicaIsNamedStopsVotesAndKeepsItsStateUntilItIsRebuilt) {
  ASSERT_NO_FATAL_FAILURE(Found(OnDisk()));
  EXPECT_EQ(Compare(B()).matching, cluster().nodes());
  ASSERT_NO_FATAL_FAILURE(Spoil(A()));  // It is master, which earns it no trust.
  const Comparison found = Compare(B());
  EXPECT_THAT(found.diverged, ElementsAre(a_));
  EXPECT_THAT(found.matching, UnorderedElementsAre(b_, c_));
  ASSERT_TRUE(Soon([&] { return HasStopped(A()) && !C().StatusOf(kGroup).divergence.ok(); }));
  EXPECT_THAT(C().StatusOf(kGroup).divergence.message(), HasSubstr(Text("node ", a_, " differs")));
  EXPECT_EQ(Outcome(A().Read({.consistency = Consistency::kLocal})), StatusCode::kGroupStopped);

  const Deeds before = A().deeds();
  cluster().RunFor(lease());
  A().CutPower();
  A().Start();
  C().Stop();
  EXPECT_TRUE(Commits(B()));
  EXPECT_TRUE(Soon([&] { return B().IsMaster(kGroup); }));
  EXPECT_THAT(Compare(B()).diverged, ElementsAre(a_));
  EXPECT_TRUE(HasStopped(A()));
  EXPECT_EQ(A().deeds().executed, before.executed);
  EXPECT_EQ(A().deeds().restores_begun, before.restores_begun);

  C().Start();
  ASSERT_TRUE(Rebuild(A()).ok());
  EXPECT_TRUE(Commits(A()));
  EXPECT_TRUE(Soon([&] { return B().StatusOf(kGroup).divergence.ok(); }));
  A().CutPower();
  Recover();
  EXPECT_EQ(Compare(A()).matching, cluster().nodes());
  Settle();
}

TEST_P(Digests, AWrongStateIsGivenToNoPeer) {
  Config config = OnDemand();
  config.machines.fill(MachineKind::kInMemory);
  ASSERT_NO_FATAL_FAILURE(Found(config));
  ASSERT_NO_FATAL_FAILURE(Spoil(C()));
  ASSERT_NO_FATAL_FAILURE(Trim(C()));
  EXPECT_THAT(Compare(A()).diverged, ElementsAre(c_));
  ASSERT_TRUE(Soon([&] { return HasStopped(C()); }));
  // B starts again from before C's checkpoint, and only C is there to rebuild it.
  A().Stop();
  B().temper().execute_cost = std::chrono::seconds(1);
  Restart(B());
  EXPECT_EQ(Await(B().Rebuild(kGroup, 4 * lease())).status().code(), StatusCode::kDeadlineExceeded);
  EXPECT_EQ(B().StatusOf(kGroup).checkpoint_instance, 0U);
}

TEST_P(Digests, AReplicaStopsIfItIsContradictedWhileItsRestoreEnds) {
  Config config = OnDemand();
  config.machines.fill(MachineKind::kInMemory);
  ASSERT_NO_FATAL_FAILURE(Found(config));
  ASSERT_NO_FATAL_FAILURE(LeaveCBehind());
  C().temper().restore_cost = lease();
  ASSERT_TRUE(Succeeds(A().Propose({})));
  EXPECT_THAT(Compare(A()).unchecked, ElementsAre(c_));
  C().Start();  // It learns of that comparison while it restores.
  ASSERT_TRUE(Soon([&] { return C().deeds().restores_begun > 0; }));
  C().temper().buggy_group = kGroup;
  EXPECT_TRUE(Soon([&] { return HasStopped(C()); }));
}

TEST_P(Digests, WithoutAMajorityAllSaySoAndGoOnServing) {
  ASSERT_NO_FATAL_FAILURE(Found(OnDisk()));
  ASSERT_NO_FATAL_FAILURE(Spoil(C()));
  B().Stop();
  const Comparison two = Compare(A());
  EXPECT_THAT(two.disputed, UnorderedElementsAre(a_, c_));
  EXPECT_THAT(two.unchecked, ElementsAre(b_));

  B().Start();
  ASSERT_NO_FATAL_FAILURE(Spoil(B()));
  EXPECT_EQ(Compare(A()).disputed, cluster().nodes());
  for (Host* host : {&A(), &B(), &C()}) {
    EXPECT_TRUE(Commits(*host));
    EXPECT_TRUE(Soon([&] { return host->StatusOf(kGroup).comparison.disputed.size() == 3; }));
    EXPECT_THAT(host->StatusOf(kGroup).divergence.message(), HasSubstr("no majority"));
  }
}

TEST_P(Digests, OnlyDigestsOfOneVersionAreCompared) {
  ASSERT_NO_FATAL_FAILURE(Found(OnDisk()));
  C().setup().old_release = true;
  Restart(C());
  ASSERT_TRUE(Commits(C()));
  const Comparison mixed = Compare(C());
  EXPECT_THAT(mixed.matching, UnorderedElementsAre(a_, b_));
  EXPECT_THAT(mixed.unchecked, ElementsAre(c_));
  EXPECT_TRUE(Commits(C()));
}

TEST_P(Digests, TheBackgroundFindsADifferenceAndLeavesIdleGroupsAlone) {
  ASSERT_NO_FATAL_FAILURE(Found(OnDisk(std::chrono::seconds(2))));
  ASSERT_TRUE(Soon([&] { return A().StatusOf(kGroup).comparison.matching.size() == 3; }));
  const std::uint64_t digests = Count("digest");
  cluster().RunFor(std::chrono::seconds(20));
  EXPECT_EQ(Count("digest"), digests);

  ASSERT_NO_FATAL_FAILURE(Spoil(C()));
  EXPECT_TRUE(Soon([&] { return HasStopped(C()); }));
  Settle();
}

TEST_P(Digests, AStateWithoutSnapshotsIsRebuiltFromTheLog) {
  ASSERT_NO_FATAL_FAILURE(Found({.machines = {MachineKind::kNoSnapshots}}));
  ASSERT_NO_FATAL_FAILURE(Spoil(C()));
  EXPECT_THAT(Compare(C()).diverged, ElementsAre(c_));
  EXPECT_TRUE(HasStopped(C()));
  ASSERT_TRUE(Rebuild(C()).ok());
  EXPECT_EQ(Compare(C()).matching, cluster().nodes());
  Settle();
}

TEST_P(Digests, WithoutSnapshotsWrongFilesMustBeMovedAwayFirst) {
  using enum MachineKind;
  ASSERT_NO_FATAL_FAILURE(Found({.machines = {kWritesEachCommand, kNoSnapshots, kInMemory}}));
  ASSERT_NO_FATAL_FAILURE(Spoil(C()));
  EXPECT_THAT(Compare(C()).diverged, ElementsAre(c_));
  EXPECT_THAT(Rebuild(C()).message(), HasSubstr("move the files"));
  C().Stop();
  C().files().Erase(Text(kMachineDirectory, "/0-1"));
  C().Start();
  cluster().RunFor(3 * lease());
  EXPECT_TRUE(C().StatusOf(kGroup).quarantined);
  ASSERT_TRUE(Rebuild(C()).ok());
  EXPECT_FALSE(C().StatusOf(kGroup).quarantined);
  EXPECT_EQ(Compare(C()).matching, cluster().nodes());
}

INSTANTIATE_TEST_SUITE_P(Seeds, Digests, ::testing::Range(0, 2));

}  // namespace
}  // namespace synod::sim
