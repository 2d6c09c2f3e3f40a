// How nodes find their cluster and each other.
#include "sim/member_scenario.h"

namespace synod::sim {
namespace {

using enum StatusCode;

class Joining : public MemberScenario {};

TEST_P(Joining, NodesThatJoinNeverFoundACluster) {
  Create({.nodes = 3, .joiners = 2});
  const NodeId founder{1}, one{2}, other{3};
  for (const NodeId id : {one, other}) {
    cluster()[id].setup().members = {one, other};
    cluster()[id].Start();
  }
  EXPECT_FALSE(Commits(cluster()[one]));
  EXPECT_EQ(MembersOn(cluster()[other]).version, 0);

  // The second hears of the cluster only through the first.
  cluster()[founder].Start();
  cluster()[one].Stop();
  cluster()[one].setup().members = {founder, one};
  cluster()[one].Start();
  ASSERT_TRUE(Succeeds(Ask(cluster()[founder], MemberChange::AddVoter(other))));
  EXPECT_TRUE(Commits(cluster()[other]));
  EXPECT_EQ(Outcome(cluster()[one].Propose({.with_context = true})), kNotMember);
}

TEST_P(Joining, ANodeThatHasYetToMeetItsClusterHoldsCallsThatItCanRoute) {
  Create({.nodes = 2, .joiners = 1});
  Host& joiner = cluster()[NodeId{2}];
  joiner.Start();
  EXPECT_EQ(Outcome(joiner.Propose({.timeout = 2 * lease()})), kDeadlineExceeded);

  const Call& proposal = joiner.Propose({.timeout = 50 * lease()});
  const Call& read = joiner.Read({.timeout = 50 * lease()});
  cluster().RunFor(2 * lease());
  cluster()[NodeId{1}].Start();
  EXPECT_TRUE(Succeeds(proposal));
  EXPECT_TRUE(Succeeds(read));
}

TEST_P(Joining, ANodeThatJoinsHasNoReplicaToAnswerFrom) {
  Create({.nodes = 2, .joiners = 1});
  Host& joiner = cluster()[NodeId{2}];
  joiner.Start();
  for (int met = 0; met < 2; ++met) {
    EXPECT_EQ(Outcome(joiner.Read({.consistency = Consistency::kLocal})), kNotMember);
    EXPECT_EQ(Outcome(joiner.ReadLog({})), kNotMember);
    EXPECT_EQ(Outcome(joiner.Checkpoint({})), kNotMember);
    cluster()[NodeId{1}].Start();
    ASSERT_TRUE(Succeeds(joiner.Propose({.timeout = 50 * lease()})));
  }
}

TEST_P(Joining, AddingANodeWaitsUntilItIsUp) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 4, .joiners = 1}));
  D().Stop();
  cluster().RunFor(2 * lease());
  const Call& early = Ask(B(), MemberChange::AddVoter(kD), 5);
  EXPECT_EQ(Outcome(early), kDeadlineExceeded);
  EXPECT_THAT(early.status.message(), HasSubstr("node 4"));
  EXPECT_EQ(MembersOn(A()).version, 1);
  const Call& call = Ask(B(), MemberChange::AddVoter(kD));
  cluster().RunFor(2 * lease());
  D().Start();
  EXPECT_TRUE(Succeeds(call));
}

TEST_P(Joining, ANodeOfAnotherClusterWithTheSameNameIsIgnored) {
  ASSERT_NO_FATAL_FAILURE(Found());
  const std::uint64_t before = CountOn(A());
  C().Stop();
  A().setup().keeps_log_lines = true;
  A().Stop();
  A().Start();

  // It has C's id and address, and a history of its own.
  Checker its_checker;
  its_checker.NoteFixedGroup(kGroup, {c_});
  Host stranger(c_, cluster().config(), cluster().world(), network(), its_checker, [](Host&) {});
  stranger.setup().members = {c_};
  for (const NodeId id : {a_, b_}) network().Cut(id, c_);
  stranger.Start();
  ASSERT_TRUE(Succeeds(stranger.Propose({.value_bytes = 100})));
  stranger.Stop();
  if (GetParam() % 4 < 2) stranger.setup().members = cluster().nodes();
  network().MendAll();
  stranger.Start();

  cluster().RunFor(30 * lease());
  EXPECT_EQ(CountOn(A()), before);
  EXPECT_EQ(MembersOn(A()).version, 1);
  EXPECT_THAT(stranger.StatusOfNode().directory.message(), HasSubstr("second cluster"));
  EXPECT_FALSE(stranger.IsMaster(kGroup));
  if (GetParam() % 4 < 2) {
    EXPECT_TRUE(A().HasLogged("another cluster"));
  }
  B().Stop();
  EXPECT_FALSE(Commits(A()));
  stranger.Stop();
  EXPECT_EQ(its_checker.violation(), "");
  Settle();
}

TEST_P(Joining, NodesFindEachOtherAfterAFullRestartWithEveryFounderGone) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 6, .joiners = 3, .groups = 2}));
  const std::uint64_t before = CountOn(A());
  const std::vector<NodeId> heirs{kD, kE, kF};
  ASSERT_TRUE(Succeeds(B().ChangeAllGroups({.change = MemberChange::Replace(a_, kD)})));
  ASSERT_TRUE(Succeeds(B().ChangeAllGroups({.change = MemberChange::Replace(b_, kE)})));
  ASSERT_TRUE(Succeeds(C().ChangeAllGroups({.change = MemberChange::Replace(c_, kF)})));
  for (Host* host : {&A(), &B(), &C()}) host->CutPower();
  cluster().RunFor((GetParam() % 4 < 2 ? 1 : 40) * lease());
  for (const NodeId id : heirs) cluster()[id].CutPower();
  // Nobody is configured with its address, old or new.
  if (GetParam() % 2 == 1) network().Move(kE);
  Heal(cluster(), heirs);
  EXPECT_EQ(CountOn(E()), before);
  DemandService(cluster(), heirs);
}

TEST_P(Joining, NodesKeepTheirDataWhenEveryAddressChanges) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 5, .joiners = 2}));
  for (const NodeId id : {kD, kE}) ASSERT_TRUE(Succeeds(Ask(A(), MemberChange::AddVoter(id))));
  const std::uint64_t before = CountOn(A());
  for (const NodeId id : cluster().nodes()) {
    cluster()[id].Stop();
    network().Move(id);
  }
  cluster().StartAll();
  EXPECT_EQ(CountOn(E()), before);
  Recover();
  // D and E must have learned of each other.
  A().CutPower();
  B().CutPower();
  ASSERT_NO_FATAL_FAILURE(Lead(D()));
  EXPECT_TRUE(Commits(E()));
  EXPECT_EQ(MembersOn(E()).version, 5);
}

TEST_P(Joining, ANewNodeReplaysTheVerdictsOnIfTerm) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 4, .joiners = 1}));
  const std::uint64_t before = CountOn(A());
  const Call request{.timeout = 50 * lease(), .if_term = A().StatusOf(kGroup).term};
  ASSERT_TRUE(Succeeds(A().Propose(request)));
  cluster().Isolate(a_);
  const Call& fenced = A().Propose(request);
  ASSERT_TRUE(Commits(B()));
  network().MendAll();
  EXPECT_EQ(Outcome(fenced), kTermChanged);

  // A change starts a term too.
  const Term term = B().StatusOf(kGroup).term;
  ASSERT_TRUE(Succeeds(Ask(B(), MemberChange::AddVoter(kD))));
  EXPECT_EQ(Outcome(B().Propose({.if_term = term})), kTermChanged);
  EXPECT_EQ(CountOn(D()), before + 1);
  EXPECT_EQ(D().deeds().executed.at(Smid{1}), before + 1);
}

INSTANTIATE_TEST_SUITE_P(Seeds, Joining, ::testing::Range(0, 4));

}  // namespace
}  // namespace synod::sim
