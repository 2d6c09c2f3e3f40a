// What each change of members does, and when it is refused.
#include "sim/member_scenario.h"

namespace synod::sim {
namespace {

using enum StatusCode;

class Members : public MemberScenario {};

TEST_P(Members, AnObserverReadsAndForwardsButNeverCountsOrLeads) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 5, .joiners = 2}));
  const std::uint64_t before = CountOn(A());
  EXPECT_EQ(Outcome(D().Propose({.with_context = true})), kNotMember);
  for (const NodeId id : {kD, kE}) ASSERT_TRUE(Succeeds(Ask(B(), MemberChange::AddObserver(id))));
  EXPECT_EQ(MembersOn(B()), (GroupMembers{{NodeId{1}, NodeId{2}, NodeId{3}}, {kD, kE}, 3}));
  Recover();
  EXPECT_TRUE(Succeeds(D().Propose({})));
  EXPECT_EQ(CountOn(E()), before + 6);

  D().SetPriority(9);
  cluster().RunFor(30 * lease());
  EXPECT_NE(cluster().MasterOf(kGroup), kD);

  // Three of five nodes, and one of three voters.
  B().Crash();
  C().Crash();
  EXPECT_FALSE(Commits(A()));
  EXPECT_FALSE(cluster().Await(D().Read({.timeout = 5 * lease()})));
  EXPECT_TRUE(Succeeds(D().Read({.consistency = Consistency::kLocal})));
  EXPECT_EQ(cluster().MasterOf(kGroup), NodeId{});

  // Two of five nodes, and two of three voters.
  D().Crash();
  E().Crash();
  B().Start();
  EXPECT_TRUE(Commits(A()));
  Settle();
}

TEST_P(Members, APromotionWaitsUntilTheObserverHasCaughtUp) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 4, .joiners = 1}));
  ASSERT_TRUE(Succeeds(Ask(A(), MemberChange::AddObserver(kD))));
  Recover();
  for (const NodeId id : {a_, b_, c_}) network().CutLane(id, kD, Lane::kData);
  ASSERT_NO_FATAL_FAILURE(Write(A(), 600));
  const Call& hasty = Ask(B(), MemberChange::Promote(kD), 5);
  EXPECT_EQ(Outcome(hasty), kDeadlineExceeded);
  EXPECT_TRUE(hasty.status.outcome_unknown());

  const Call& patient = Ask(B(), MemberChange::Promote(kD));
  cluster().RunFor(5 * lease());
  EXPECT_THAT(MembersOn(A()).observers, ElementsAre(kD));
  network().MendAll();
  ASSERT_TRUE(Succeeds(patient));
  EXPECT_THAT(patient.members.voters, UnorderedElementsAre(a_, b_, c_, kD));
  A().CutPower();
  EXPECT_TRUE(Commits(D()));
  Settle();
}

TEST_P(Members, AChangeThatLeavesNoMajorityNeedsForce) {
  ASSERT_NO_FATAL_FAILURE(Found());
  C().Crash();
  cluster().RunFor(2 * lease());
  EXPECT_EQ(Outcome(Ask(B(), MemberChange::Remove(b_))), kNoMajority);
  EXPECT_EQ(Outcome(Ask(A(), MemberChange::Demote(b_))), kNoMajority);
  EXPECT_EQ(MembersOn(A()).version, 1);
  EXPECT_TRUE(Commits(B()));

  const Call& forced = A().ChangeMembers(
      {.timeout = 100 * lease(), .change = MemberChange::Remove(b_), .force = true});
  ASSERT_TRUE(Soon([&] { return MembersOn(A()).version == 2; }));
  EXPECT_FALSE(Commits(A()));
  EXPECT_TRUE(forced.pending());
  C().Start();
  ASSERT_TRUE(Succeeds(forced));
  EXPECT_THAT(forced.members.voters, UnorderedElementsAre(a_, c_));
  Settle();
}

TEST_P(Members, OfTwoChangesFromOneVersionOnlyOneHappens) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 5, .joiners = 2}));
  const Call& one = B().ChangeMembers({.change = MemberChange::AddVoter(kD), .if_version = 1});
  const Call& other = C().ChangeMembers({.change = MemberChange::AddVoter(kE), .if_version = 1});
  EXPECT_THAT((std::vector{Outcome(one), Outcome(other)}),
              UnorderedElementsAre(kOk, kVersionChanged));
  Settle();
  EXPECT_THAT(MembersOn(A()).voters, UnorderedElementsAre(a_, b_, c_, one.succeeded() ? kD : kE));
  EXPECT_THAT(MembersOn(A()).observers, IsEmpty());
}

TEST_P(Members, AGoalThatIsReachedChangesNothingAndAnImpossibleOneIsRefused) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 4, .joiners = 1}));
  for (const MemberChange& change :
       {MemberChange::AddObserver(c_), MemberChange::AddVoter(c_), MemberChange::Promote(c_),
        MemberChange::Remove(kD), MemberChange::Replace(kD, c_), MemberChange::Readmit(c_)}) {
    const Call& call = Ask(B(), change);
    EXPECT_TRUE(Succeeds(call));
    EXPECT_EQ(call.members.version, 1);
  }
  for (const MemberChange& change :
       {MemberChange::Promote(kD), MemberChange::Demote(kD), MemberChange::Readmit(kD),
        MemberChange::AddVoter(NodeId{}), MemberChange::Replace(c_, c_)}) {
    EXPECT_EQ(Outcome(Ask(B(), change)), kInvalidArgument);
  }
  EXPECT_EQ(Outcome(Ask(D(), MemberChange::Promote(kD))), kInvalidArgument);
  for (const NodeId id : {a_, c_}) ASSERT_TRUE(Succeeds(Ask(B(), MemberChange::Demote(id))));
  EXPECT_EQ(Outcome(Ask(A(), MemberChange::Demote(b_))), kInvalidArgument);
  EXPECT_EQ(Outcome(Ask(B(), MemberChange::Remove(b_))), kInvalidArgument);
  Settle();
}

TEST_P(Members, AMasterRemovesItselfUnderLoadAndKeepsRunning) {
  ASSERT_NO_FATAL_FAILURE(Found());
  for (Host* host : {&A(), &B(), &C()}) KeepWriting(*host);
  cluster().RunFor(lease() / 4);
  const Call& call = Ask(A(), MemberChange::Remove(a_), 2);
  ASSERT_TRUE(Succeeds(call));
  EXPECT_THAT(call.members.voters, UnorderedElementsAre(b_, c_));
  const int before = writes_;
  cluster().RunFor(lease() / 2);
  EXPECT_GT(writes_, before + 10);
  EXPECT_THAT(cluster().MasterOf(kGroup), ::testing::AnyOf(b_, c_));
  EXPECT_THAT(refusals_, IsEmpty());
  EXPECT_THAT(A().ListGroups(), IsEmpty());
  Settle();

  ASSERT_TRUE(Succeeds(Ask(B(), MemberChange::AddVoter(a_))));
  C().CutPower();
  EXPECT_TRUE(Commits(A()));
}

TEST_P(Members, ARemovedNodeRoutesThoughItCannotExecuteWhatItLastProposed) {
  ASSERT_NO_FATAL_FAILURE(Found());
  C().temper().error_chance = 1;
  EXPECT_EQ(Outcome(C().Propose({.timeout = 2 * lease()})), kDeadlineExceeded);
  ASSERT_TRUE(Succeeds(Ask(A(), MemberChange::Remove(c_))));
  ASSERT_TRUE(Soon([&] { return MembersOn(C()).version == 2; }));
  EXPECT_TRUE(Commits(C()));
  C().temper().error_chance = 0;
  EXPECT_TRUE(Commits(C()));
  Settle();
}

TEST_P(Members, ARemovedNodeThatWasDownIsToldLaterAndGoesQuiet) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 4, .joiners = 1}));
  if (GetParam() % 4 >= 2) {
    ASSERT_TRUE(Succeeds(Ask(A(), MemberChange::Demote(c_))));
  }
  Recover();
  C().Crash();
  ASSERT_TRUE(Succeeds(Ask(A(), MemberChange::Remove(c_))));
  // After another change, the members no longer remember it.
  if (GetParam() % 2 == 1) {
    ASSERT_TRUE(Succeeds(Ask(A(), MemberChange::AddVoter(kD))));
  }
  A().CutPower();
  B().CutPower();
  Heal(cluster(), {a_, b_});
  cluster().RunFor(40 * lease());
  const Term term = A().StatusOf(kGroup).term;

  C().Start();
  EXPECT_TRUE(cluster().RunUntil([&] { return !C().Lists(kGroup); }, 10 * lease()));
  EXPECT_EQ(C().StatusOf(kGroup).error.code(), kNotMember);
  cluster().RunFor(3 * lease());
  const auto traffic = [&] { return network().data_bytes_from(c_) + network().data_bytes_to(c_); };
  const std::uint64_t before = traffic();
  ASSERT_NO_FATAL_FAILURE(Write(B(), 10));
  cluster().RunFor(10 * lease());
  EXPECT_EQ(traffic(), before);
  EXPECT_EQ(A().StatusOf(kGroup).term, term);

  cluster().Isolate(c_);
  C().CutPower();
  C().Start();
  EXPECT_EQ(Outcome(C().Propose({.with_context = true})), kNotMember);
}

TEST_P(Members, AChangeOfAllGroupsGoesOnWhereItStopped) {
  constexpr std::uint64_t kGroups = 24;
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 4, .joiners = 1, .groups = kGroups}));
  const Call request{.timeout = 100 * lease(), .change = MemberChange::Replace(c_, kD)};
  const Call& first = B().ChangeAllGroups(request);
  ASSERT_TRUE(Soon([&] { return first.progress.groups_done > 0; }));
  EXPECT_EQ(first.progress.groups, kGroups);
  ASSERT_LT(first.progress.groups_done, kGroups);
  for (const NodeId id : cluster().nodes()) cluster()[id].CutPower();
  cluster().StartAll();

  const Call& second = (GetParam() % 2 == 0 ? A() : B()).ChangeAllGroups(request);
  ASSERT_TRUE(Succeeds(second));
  EXPECT_EQ(second.progress.groups_done, kGroups);
  Settle();
  for (const GroupId group : cluster().groups()) {
    EXPECT_THAT(MembersOn(D(), group).voters, UnorderedElementsAre(a_, b_, kD));
    EXPECT_EQ(MembersOn(D(), group).version, 3);
  }
  EXPECT_THAT(C().ListGroups(), IsEmpty());
}

TEST_P(Members, AChangeOfAllGroupsSkipsOneThatTheNodeHasJustLeft) {
  ASSERT_NO_FATAL_FAILURE(Found({.groups = 2}));
  const Call& removal = Ask(B(), MemberChange::Remove(c_));
  EXPECT_TRUE(Succeeds(B().ChangeAllGroups({.change = MemberChange::Demote(c_)})));
  EXPECT_TRUE(removal.succeeded());
  EXPECT_THAT(MembersOn(B(), kGroup).observers, IsEmpty());
  EXPECT_THAT(MembersOn(B(), GroupId{1}).observers, ElementsAre(c_));
}

// The node hears of both changes before the reads that the first has ended are answered.
TEST_P(Members, AReadOutlastsTheRemovalAndReturnOfItsNode) {
  ASSERT_NO_FATAL_FAILURE(Found());
  C().hardware().threads.usual = lease() / 50;
  for (int round = 0; round < 20; ++round) {
    const Call& read = C().Read({.timeout = 50 * lease(), .at_least = {1'000'000, 0}});
    ASSERT_TRUE(Succeeds(Ask(A(), MemberChange::Remove(c_))));
    ASSERT_TRUE(Succeeds(Ask(A(), MemberChange::AddObserver(c_))));
    EXPECT_EQ(Outcome(read), StatusCode::kDeadlineExceeded);
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, Members, ::testing::Range(0, 4));

}  // namespace
}  // namespace synod::sim
