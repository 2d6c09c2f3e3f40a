// Groups that are created and destroyed while the cluster runs.
#include "sim/member_scenario.h"

namespace synod::sim {
namespace {

using enum StatusCode;

class CreatedGroup : public MemberScenario {
 protected:
  void RestartAll() {
    for (const NodeId id : cluster().nodes()) cluster()[id].CutPower();
    cluster().StartAll();
  }
};

TEST_P(CreatedGroup, SurvivesPowerCutsWithItsValuesAndMembers) {
  ASSERT_NO_FATAL_FAILURE(Found(OnDemand()));
  const GroupId group = Make(B(), {{a_, b_}, {c_}});
  RestartAll();
  ASSERT_NO_FATAL_FAILURE(Write(B(), 6, group));
  if (GetParam() % 4 >= 2) {
    ASSERT_NO_FATAL_FAILURE(Trim(A(), group));
  }
  RestartAll();
  EXPECT_THAT(A().ListGroups(), ElementsAre(kGroup, group));
  const Call& read = A().Read({.group = group});
  EXPECT_TRUE(Succeeds(read));
  EXPECT_EQ(read.count, 2);
  Settle();
  EXPECT_THAT(MembersOn(C(), group).observers, ElementsAre(c_));
  EXPECT_NE(Make(B(), {{a_, b_}, {c_}}), group);
}

TEST_P(CreatedGroup, IsRefusedWithoutAVoter) {
  ASSERT_NO_FATAL_FAILURE(Found());
  EXPECT_EQ(Outcome(A().CreateGroup({.members = {{}, {a_}}})), kInvalidArgument);
  EXPECT_EQ(Outcome(A().DestroyGroup({.group = kGroup})), kInvalidArgument);
  EXPECT_EQ(Outcome(A().DestroyGroup({.group = GroupId{77}})), kUnknownGroup);
  Settle();
  EXPECT_THAT(B().ListGroups(), ElementsAre(kGroup));
}

TEST_P(CreatedGroup, LetsAClusterHaveMoreNodesThanReplicas) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 7, .joiners = 4}));
  const auto node = [](std::uint64_t index) { return NodeId{1 + index % 7}; };
  std::vector<GroupId> groups;
  groups.reserve(7);
  for (std::uint64_t first = 0; first < 7; ++first) {
    groups.push_back(
        Make(cluster()[node(first)], {{node(first), node(first + 1), node(first + 2)}}));
  }
  Settle();
  EXPECT_THAT(cluster()[kF].ListGroups(), UnorderedElementsAre(groups[3], groups[4], groups[5]));
  EXPECT_EQ(Outcome(cluster()[kF].Propose({.group = groups[0]})), kOk);

  // A group needs only its own members.
  for (std::uint64_t index = 0; index < 5; ++index) cluster()[node(index)].CutPower();
  EXPECT_TRUE(Commits(cluster()[kF], groups[5]));
  EXPECT_FALSE(Commits(cluster()[kF], groups[3]));
}

TEST_P(CreatedGroup, IsDroppedByAMemberThatWasDownAndNeverComesBack) {
  ASSERT_NO_FATAL_FAILURE(Found(OnDemand()));
  const GroupId group = Make(A(), {{a_, b_}, {c_}});
  const Call promotion{.group = group, .change = MemberChange::Promote(c_)};
  if (GetParam() % 4 >= 2) {
    ASSERT_TRUE(Succeeds(A().ChangeMembers(promotion)));
  }
  ASSERT_NO_FATAL_FAILURE(Write(A(), 6, group));
  Recover();
  ASSERT_NO_FATAL_FAILURE(Trim(C(), group));
  C().CutPower();
  ASSERT_TRUE(Succeeds(B().DestroyGroup({.group = group})));
  for (Host* host : {&A(), &B()}) host->CutPower();
  Heal(cluster(), {a_, b_});
  cluster().RunFor(40 * lease());

  C().Start();
  ASSERT_TRUE(C().Lists(group));
  EXPECT_NE(Outcome(C().Propose({.group = group})), kOk);
  Settle();
  RestartAll();
  for (Host* host : {&A(), &B(), &C()}) {
    EXPECT_THAT(host->ListGroups(), ElementsAre(kGroup));
    EXPECT_EQ(Outcome(host->Read({.group = group})), kUnknownGroup);
    EXPECT_TRUE(Succeeds(host->DestroyGroup({.group = group})));
  }
}

TEST_P(CreatedGroup, GivesBackItsDiskSpaceWhenDestroyed) {
  Config config = OnDemand();
  config.state_bytes = 200 * kKiB;
  ASSERT_NO_FATAL_FAILURE(Found(config));
  ASSERT_NO_FATAL_FAILURE(Trim(B()));
  const GroupId group = Make(A(), {{a_, b_, c_}});
  const std::uint64_t before = B().BytesUnder("data");
  ASSERT_NO_FATAL_FAILURE(Write(B(), 3, group));
  ASSERT_NO_FATAL_FAILURE(Trim(B(), group));
  ASSERT_NO_FATAL_FAILURE(Write(B(), 100, group, 20 * kKiB));
  ASSERT_GT(B().BytesUnder("data"), before + 2000 * kKiB);
  const Call& destruction = B().DestroyGroup({.group = group});
  ASSERT_TRUE(Succeeds(destruction));
  if (GetParam() % 4 >= 2) RestartAll();
  cluster().RunFor(25 * lease());
  EXPECT_LT(B().BytesUnder("data"), before + 6 * config.segment_bytes);
  Settle();
}

TEST_P(CreatedGroup, EndsTheCallsThatArePendingWhenItIsDestroyed) {
  ASSERT_NO_FATAL_FAILURE(Found());
  const GroupId group = Make(A(), {{a_, b_, c_}});
  Recover();
  const Call& wait = C().WaitFor({.group = group, .position = {1000, 0}});
  ASSERT_TRUE(Succeeds(B().DestroyGroup({.group = group})));
  cluster().RunFor(lease());
  EXPECT_EQ(wait.status.code(), kUnknownGroup);
}

TEST_P(CreatedGroup, KeepsTheDeadlineOfItsCreationOnAHangingDisk) {
  ASSERT_NO_FATAL_FAILURE(Found());
  A().SetDiskHangs(true);
  const Call& call = A().CreateGroup({.timeout = lease() / 2, .members = {{a_, b_, c_}}});
  EXPECT_EQ(Outcome(call), kDeadlineExceeded);
  EXPECT_TRUE(call.status.outcome_unknown());
  Settle();
}

TEST_P(CreatedGroup, KeepsDeadlinesWhenItIsDestroyedDuringARestore) {
  ASSERT_NO_FATAL_FAILURE(Found(OnDemand()));
  const GroupId group = Make(A(), {{a_, b_, c_}});
  ASSERT_NO_FATAL_FAILURE(Write(C(), 3, group));
  ASSERT_NO_FATAL_FAILURE(Trim(C(), group));
  C().Stop();
  C().hardware().snapshots = {.stall_chance = 1, .stall = 1000 * lease()};
  C().Start();
  const Call& write = C().Propose({.group = group, .timeout = 5 * lease()});
  const Call& read = C().Read({.group = group, .timeout = 5 * lease()});
  ASSERT_TRUE(Succeeds(A().DestroyGroup({.group = group})));
  EXPECT_FALSE(cluster().Await(write));
  EXPECT_FALSE(cluster().Await(read));
}

TEST_P(CreatedGroup, DoesNotDenyAHalfMadeChangeWhenItIsDestroyed) {
  ASSERT_NO_FATAL_FAILURE(Found());
  const GroupId group = Make(A(), {{a_, b_}});
  for (const NodeId id : {a_, b_}) network().CutLane(id, c_, Lane::kData);
  const Call& call = A().ChangeMembers({.group = group, .change = MemberChange::AddVoter(c_)});
  ASSERT_TRUE(Soon([&] { return MembersOn(A(), group).version == 2; }));
  ASSERT_TRUE(Succeeds(B().DestroyGroup({.group = group})));
  EXPECT_EQ(Outcome(call), kUnknownGroup);
  EXPECT_TRUE(call.status.outcome_unknown());
}

INSTANTIATE_TEST_SUITE_P(Seeds, CreatedGroup, ::testing::Range(0, 4));

}  // namespace
}  // namespace synod::sim
