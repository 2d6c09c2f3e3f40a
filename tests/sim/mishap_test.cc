// Changes of members and groups that meet damage, slow replicas or each other.
#include <map>
#include <string>

#include "sim/member_scenario.h"

namespace synod::sim {
namespace {

using enum StatusCode;

class Mishap : public MemberScenario {
 protected:
  // Has `host` find a flipped bit in a chosen value.
  void FindDamage(Host& host, GroupId group = kGroup) {
    const Call& marked = A().Propose({.group = group, .value_bytes = 3000});
    ASSERT_TRUE(Succeeds(marked));
    ASSERT_NO_FATAL_FAILURE(Write(A(), 3, group));
    cluster().RunFor(10 * lease());
    ASSERT_TRUE(host.DamageValue(marked.Value()));
    cluster().Await(host.ReadLog({.group = group}));
  }

  // The group must have an on-disk state machine.
  void StopGroupOn(Host& host, GroupId group = kGroup) {
    ASSERT_NO_FATAL_FAILURE(Write(host, 3, group));
    host.Stop();
    ASSERT_TRUE(host.SwapInForeignFiles(group));
    host.Start();
    ASSERT_TRUE(Soon([&] { return host.StatusOf(group).error.code() == kGroupStopped; }));
    cluster().RunFor(2 * lease());
  }
};

TEST_P(Mishap, AGroupDestroyedDuringItsRestoreIsNoDamage) {
  Config config = OnDemand();
  config.state_bytes = 40 * kKiB;
  config.machines.fill(MachineKind::kInMemory);
  ASSERT_NO_FATAL_FAILURE(Found(config));
  const GroupId group = Make(A(), {{a_, b_, c_}});
  ASSERT_NO_FATAL_FAILURE(Write(A(), 3, group));
  ASSERT_NO_FATAL_FAILURE(Trim(C(), group));
  C().Stop();
  ASSERT_TRUE(Succeeds(A().DestroyGroup({.group = group})));
  C().temper().restore_cost = 2 * lease();
  C().Start();
  cluster().RunFor(20 * lease());
  EXPECT_EQ(C().BytesUnder("data/checkpoints"), 0);
  C().Stop();
  C().Start();
  EXPECT_THAT(C().SetAside(), IsEmpty());
}

TEST_P(Mishap, DamageNeverSetsAsideTheOnlyCopyOfAnotherGroup) {
  ASSERT_NO_FATAL_FAILURE(Found());
  const GroupId own = Make(C(), {{c_}});
  ASSERT_NO_FATAL_FAILURE(FindDamage(C()));
  C().Stop();
  C().Start();
  EXPECT_THAT(C().SetAside(), IsEmpty());
  EXPECT_TRUE(Commits(C(), own));
}

TEST_P(Mishap, TwoNodesDamagedInDifferentGroupsKeepTheirData) {
  ASSERT_NO_FATAL_FAILURE(Found({.groups = 2}));
  ASSERT_NO_FATAL_FAILURE(FindDamage(B(), GroupId{0}));
  ASSERT_NO_FATAL_FAILURE(FindDamage(C(), GroupId{1}));
  for (Host* host : {&B(), &C()}) host->Stop();
  cluster().StartAll();
  EXPECT_TRUE(Commits(A(), GroupId{0}));
  EXPECT_TRUE(Commits(A(), GroupId{1}));
}

TEST_P(Mishap, AVoterWhoseReplicaHasStoppedIsNotCountedOn) {
  ASSERT_NO_FATAL_FAILURE(Found(OnDemand()));
  ASSERT_NO_FATAL_FAILURE(StopGroupOn(B()));
  const Call& removal = Ask(A(), MemberChange::Remove(c_), /*leases=*/5);
  EXPECT_EQ(Outcome(removal), kDeadlineExceeded);
  EXPECT_THAT(removal.status.message(), HasSubstr(Text("node ", b_)));
  EXPECT_TRUE(Commits(A()));
}

TEST_P(Mishap, AVoterWhoseReplicaHasStoppedStillLetsADeadOneBeRemoved) {
  ASSERT_NO_FATAL_FAILURE(Found(OnDemand()));
  ASSERT_NO_FATAL_FAILURE(StopGroupOn(B()));
  C().CutPower();
  EXPECT_TRUE(Succeeds(Ask(A(), MemberChange::Remove(c_))));
  EXPECT_TRUE(Commits(A()));
}

TEST_P(Mishap, AStoppedReplicaStillHearsOfItsRemovalAndOfTheEnd) {
  ASSERT_NO_FATAL_FAILURE(Found(OnDemand()));
  const GroupId group = Make(A(), {{a_, b_, c_}});
  ASSERT_NO_FATAL_FAILURE(StopGroupOn(C(), group));
  if (GetParam() % 4 < 2) {
    ASSERT_TRUE(Succeeds(A().ChangeMembers({.group = group, .change = MemberChange::Remove(c_)})));
  } else {
    ASSERT_TRUE(Succeeds(A().DestroyGroup({.group = group})));
  }
  EXPECT_TRUE(Soon([&] { return !C().Lists(group); }));
  DemandSilence(cluster(), 3 * lease());
}

TEST_P(Mishap, ANodeThatLeavesIsNotDoneUntilTheOthersHaveTakenOver) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 2, .joiners = 1}));
  Host& successor = cluster()[NodeId{2}];
  ASSERT_TRUE(Succeeds(Ask(A(), MemberChange::AddObserver(successor.id()))));
  successor.Pause();
  const Call leave{
      .timeout = 5 * lease(), .change = MemberChange::Replace(a_, successor.id()), .force = true};
  EXPECT_EQ(Outcome(A().ChangeAllGroups(leave)), kDeadlineExceeded);
  ASSERT_FALSE(A().Lists(kGroup));
  EXPECT_EQ(Outcome(A().ChangeAllGroups(leave)), kDeadlineExceeded);
  successor.Resume();
  EXPECT_TRUE(Succeeds(A().ChangeAllGroups(leave)));
  A().CutPower();
  EXPECT_TRUE(Commits(successor));
}

TEST_P(Mishap, AnObserverThatMissedItsRemovalAndTheNextChangeIsTold) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 5, .joiners = 2}));
  ASSERT_TRUE(Succeeds(Ask(A(), MemberChange::AddObserver(kD))));
  Recover();
  cluster().Isolate(kD);
  cluster().RunFor(3 * lease());
  ASSERT_TRUE(Succeeds(Ask(A(), MemberChange::Remove(kD))));
  ASSERT_TRUE(Succeeds(Ask(A(), MemberChange::AddObserver(kE))));
  network().MendAll();
  EXPECT_TRUE(Soon([&] { return !D().Lists(kGroup); }));
}

TEST_P(Mishap, AVoterThatNeverStandsIsToldToo) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 4, .joiners = 1}));
  C().SetPriority(0);
  cluster().Isolate(c_);
  cluster().RunFor(3 * lease());
  ASSERT_TRUE(Succeeds(Ask(A(), MemberChange::Remove(c_))));
  ASSERT_TRUE(Succeeds(Ask(A(), MemberChange::AddObserver(kD))));
  network().MendAll();
  EXPECT_TRUE(Soon([&] { return !C().Lists(kGroup); }));
}

TEST_P(Mishap, AConditionalChangeDoesNotUndoOneMadeBetweenItsSteps) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 4, .joiners = 1}));
  D().temper().error_chance = 1;  // So it never catches up.
  const Call& addition = B().ChangeMembers(
      {.timeout = 50 * lease(), .change = MemberChange::AddVoter(kD), .if_version = 1});
  ASSERT_TRUE(Soon([&] { return D().Lists(kGroup); }));
  cluster().RunFor(lease());
  ASSERT_TRUE(Succeeds(Ask(C(), MemberChange::Remove(kD))));
  EXPECT_EQ(Outcome(addition), kVersionChanged);
  EXPECT_TRUE(addition.status.outcome_unknown());
  EXPECT_EQ(MembersOn(A()).version, 3);
}

TEST_P(Mishap, AVoterCannotReplaceAnother) {
  ASSERT_NO_FATAL_FAILURE(Found());
  EXPECT_EQ(Outcome(Ask(A(), MemberChange::Replace(b_, c_))), kInvalidArgument);
  EXPECT_EQ(MembersOn(A()).voters.size(), 3);
}

TEST_P(Mishap, VotersThatWereNeverUpTogetherFindEachOther) {
  Create({.nodes = 3, .joiners = 2});
  const auto node = [&](int id) -> Host& { return cluster()[NodeId{id}]; };
  for (const int id : {2, 3}) node(id).setup().members = {NodeId{1}, NodeId{id}};
  node(1).Start();
  node(2).Start();
  ASSERT_TRUE(Succeeds(Ask(node(1), MemberChange::AddObserver(NodeId{2}))));
  cluster().RunFor(lease());
  node(2).Stop();
  cluster().RunFor(2 * lease());
  node(3).Start();
  ASSERT_TRUE(Succeeds(Ask(node(1), MemberChange::AddVoter(NodeId{3}))));
  ASSERT_TRUE(
      Succeeds(node(1).ChangeMembers({.change = MemberChange::Promote(NodeId{2}), .force = true})));
  node(1).CutPower();
  node(3).CutPower();
  node(2).Start();
  node(3).Start();
  EXPECT_TRUE(Commits(node(3)));
}

TEST_P(Mishap, AnInterruptedRestoreLeavesNoSpoiltDataThoughItsCheckpointIsLost) {
  Config config = OnDemand();
  config.machines.fill(MachineKind::kWritesEachCommand);
  ASSERT_NO_FATAL_FAILURE(Found(config));
  C().Stop();
  ASSERT_NO_FATAL_FAILURE(Write(A(), 6));
  ASSERT_NO_FATAL_FAILURE(Trim(A()));
  B().Stop();  // It keeps the whole log.
  C().temper().snapshot_error_chance = 1;
  C().Start();
  ASSERT_TRUE(Soon([&] { return C().deeds().restores_begun > 0; }));
  C().Stop();
  C().RuinLog();
  Settle();
}

TEST_P(Mishap, ManyGroupsCatchUpPromptlyFromSourcesWithRoomForOnePage) {
  Config config = OnDemand();
  config.groups = 24;
  config.limits.max_value_bytes = 4 * kKiB;
  config.memory_budget_bytes = 64 * kKiB;
  config.checkpoints.max_concurrent = 8;
  config.state_bytes = 12 * kKiB;
  ASSERT_NO_FATAL_FAILURE(Found(config));
  if (GetParam() % 4 >= 2) {
    ASSERT_NO_FATAL_FAILURE(LeaveCBehind(3));
  }
  C().Wipe();
  C().Start();
  ASSERT_TRUE(Soon([&] { return C().ListGroups().size() == config.groups; }));
  cluster().RunFor(8 * lease());
  for (const GroupId group : cluster().groups()) EXPECT_TRUE(CaughtUp(C(), group)) << group;
}

TEST_P(Mishap, ANodeThatHasLostItsPlaceIsNoCoverForDamage) {
  ASSERT_NO_FATAL_FAILURE(Found());
  const GroupId group = Make(A(), {{a_, b_, c_}});
  ASSERT_NO_FATAL_FAILURE(Write(A(), 3, group));
  B().Wipe();
  B().setup().auto_readmit = false;
  B().Start();
  cluster().RunFor(10 * lease());
  EXPECT_EQ(B().StatusOf(kGroup).error.code(), kNotMember);
  ASSERT_TRUE(Succeeds(Ask(A(), MemberChange::Readmit(b_))));  // In the fixed group only.
  C().Stop();
  C().RuinLog();
  C().Start();
  cluster().RunFor(10 * lease());
  EXPECT_EQ(C().StatusOfNode().directory.code(), kCorruption);
  EXPECT_THAT(C().SetAside(), IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Seeds, Mishap, ::testing::Range(0, 4));

}  // namespace
}  // namespace synod::sim
