// Application versions, routed calls and request ids while members and their software change.
#include "sim/release_scenario.h"

namespace synod::sim {
namespace {

class Rollout : public ReleaseScenario {
 protected:
  enum class Release : std::uint8_t { kNew, kOldVersion, kOldSmids };

  void Run(Host& host, Release release) {
    host.setup().old_release = release != Release::kNew;
    host.setup().old_release_has_smids = release == Release::kOldVersion;
    Restart(host);
    cluster().RunFor(3 * lease());
  }

  const Call& ProposeVersioned(Host& host) {
    return host.Propose({.timeout = 50 * lease(), .min_application_version = kApplicationVersion});
  }

  void ExpectNotUpgraded(const Call& call, const std::string& words) {
    EXPECT_EQ(Outcome(call), StatusCode::kNotUpgraded);
    EXPECT_EQ(call.state, Call::State::kFailed);
    EXPECT_THAT(call.status.message(), HasSubstr(words));
  }

  // The group has had a request id and a version. Then C dies, and D and E have never heard of it.
  void LoseCBeforeTheJoinersCome() {
    ASSERT_NO_FATAL_FAILURE(Found({.nodes = 5, .joiners = 2}));
    ASSERT_NO_FATAL_FAILURE(Write(A(), 6));
    ASSERT_TRUE(Succeeds(A().Propose({.request_id = "first"})));
    ASSERT_TRUE(Succeeds(ProposeVersioned(A())));
    C().Crash();
    for (Host* host : {&D(), &E()}) {
      host->Stop();
      host->Wipe();
      host->Start();
    }
    cluster().RunFor(3 * lease());
  }
};

TEST_P(Rollout, AnEarlierVersionStopsAtACommandThatNeedsALaterOneAndStillVotes) {
  ASSERT_NO_FATAL_FAILURE(Found());
  const Call& call = A().Propose(
      {.min_application_version = kApplicationVersion, .request_id = GetParam() == 0 ? "" : "id"});
  ASSERT_TRUE(Succeeds(call));
  ASSERT_TRUE(Succeeds(C().Read({})));
  Run(C(), Release::kOldVersion);
  ASSERT_TRUE(HasStopped(C()));
  EXPECT_THAT(C().StatusOf(kGroup).error.message(),
              HasSubstr("needs application version 2, and this node has 1"));
  EXPECT_EQ(C().StatusOf(kGroup).failing_command, call.receipt.position);
  EXPECT_TRUE(Succeeds(A().ReadLog({})));  // The checker holds it to the history.
  B().Stop();
  EXPECT_TRUE(Commits(A()));
  Settle();
}

TEST_P(Rollout, AnEarlierVersionStopsAtACheckpointThatNeedsALaterOne) {
  ASSERT_NO_FATAL_FAILURE(Found(OnDemand()));
  ASSERT_TRUE(Succeeds(ProposeVersioned(A())));
  ASSERT_NO_FATAL_FAILURE(Trim(C()));
  Run(C(), Release::kOldVersion);
  EXPECT_THAT(C().StatusOf(kGroup).error.message(),
              HasSubstr("the checkpoint needs application version 2"));
  Settle();
}

TEST_P(Rollout, AnEarlierVersionThanTheOneInUseIsNeitherAddedNorPromoted) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 5, .joiners = 2}));
  ASSERT_TRUE(Succeeds(Ask(A(), MemberChange::AddObserver(kD))));
  ASSERT_TRUE(Succeeds(ProposeVersioned(A())));
  for (Host* host : {&D(), &E()}) Run(*host, Release::kOldVersion);
  for (const MemberChange& change : {MemberChange::AddObserver(kE), MemberChange::Promote(kD)}) {
    ExpectNotUpgraded(A().ChangeMembers({.change = change, .force = true}),
                      "has application version 1, and version 2 is in use");
  }
  Run(E(), Release::kNew);
  EXPECT_TRUE(Succeeds(Ask(A(), MemberChange::AddVoter(kE))));
  Settle();
}

TEST_P(Rollout, ACommandThatTheMasterHasYetToExecuteKeepsAnEarlierVersionOut) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 4, .joiners = 1}));
  Run(D(), Release::kOldVersion);
  A().temper().execute_cost = lease();
  ASSERT_TRUE(Succeeds(B().Propose({})));
  ASSERT_TRUE(Succeeds(ProposeVersioned(B())));
  ExpectNotUpgraded(Ask(B(), MemberChange::AddObserver(kD)), "version 2 is in use");
}

TEST_P(Rollout, AMasterWhoseMachineBlocksHoldsNoProposalsBackForAnEarlierVersion) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 4, .joiners = 1}));
  Run(D(), Release::kOldVersion);
  A().temper().execute_cost = 30 * lease();
  // The script itself stands still while a machine blocks.
  const Call* change = nullptr;
  const Call* proposal = nullptr;
  cluster().world().Schedule(lease(), [&] {
    A().temper().execute_cost = {};
    change = &Ask(B(), MemberChange::AddObserver(kD), /*leases=*/100);
  });
  cluster().world().Schedule(lease() * 3 / 2,
                             [&] { proposal = &B().Propose({.timeout = 3 * lease()}); });
  B().Propose({});
  cluster().RunFor(2 * lease());
  EXPECT_TRUE(Succeeds(*proposal));
  EXPECT_TRUE(Succeeds(*change));
}

TEST_P(Rollout, AnEarlierVersionJoinsAGroupThatIsNeverIdle) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 4, .joiners = 1}));
  Run(D(), Release::kOldVersion);
  A().temper().execute_cost = lease() / 200;
  StartLoad(lease() / 190, 8);
  cluster().RunFor(lease() / 4);
  EXPECT_TRUE(Succeeds(Ask(B(), MemberChange::AddObserver(kD), /*leases=*/5)));
  StopLoad();
  EXPECT_EQ(load_failures_, 0);
}

TEST_P(Rollout, ARoutedProposalIsScreenedForAMemberThatHasJoinedSinceTheSearch) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 5, .joiners = 2}));
  Run(D(), Release::kOldVersion);
  ASSERT_TRUE(Commits(E()));
  ASSERT_TRUE(Succeeds(Ask(A(), MemberChange::AddObserver(kD))));
  ASSERT_NO_FATAL_FAILURE(Lead(A()));
  const Call& before = E().Propose({});
  const Call& refused = ProposeVersioned(E());
  const Call& after = E().Propose({});
  ExpectNotUpgraded(refused, "node 4 has application version 1");
  EXPECT_TRUE(Succeeds(before) && Succeeds(after));
  Settle();
}

TEST_P(Rollout, AProposalIsScreenedAgainBeforeItIsSentToNewMembers) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 4, .joiners = 1}));
  Run(D(), Release::kOldVersion);
  network().SetFilter([&](NodeId from, NodeId, const Bytes&) { return from == b_; });
  const Call& refused = ProposeVersioned(B());
  const Call& after = B().Propose({});
  ASSERT_TRUE(Succeeds(Ask(A(), MemberChange::AddObserver(kD))));
  network().SetFilter(nullptr);
  ExpectNotUpgraded(refused, "node 4 has application version 1");
  EXPECT_TRUE(Succeeds(after));
  Settle();
}

TEST_P(Rollout, AnOutsiderIsToldWhoLacksItsSmidAndOnlyUntilTheyHaveIt) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 4, .joiners = 1}));
  for (Host* host : {&A(), &B(), &C()}) Run(*host, Release::kOldSmids);
  ASSERT_NO_FATAL_FAILURE(Lead(A()));
  Run(D(), Release::kNew);  // It forgets where the group is.
  const std::string lacks = Text("node ", a_, " lacks SMID 3");
  ExpectNotUpgraded(D().Propose({.smid = Smid{kSmids}}), lacks);
  ExpectNotUpgraded(D().Read({.smid = Smid{kSmids}}), lacks);
  cluster().RunFor(lease());  // D has no call under way, so the restarts cast no doubt on anything.
  for (Host* host : {&A(), &B(), &C()}) Run(*host, Release::kNew);
  ASSERT_NO_FATAL_FAILURE(Lead(A()));
  EXPECT_TRUE(Succeeds(D().Propose({.smid = Smid{kSmids}})));
}

TEST_P(Rollout, AnOutsiderRefusesNothingForAMemberThatHasBeenRemoved) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 5, .joiners = 2}));
  Run(D(), Release::kOldVersion);
  ASSERT_TRUE(Succeeds(Ask(A(), MemberChange::AddObserver(kD))));
  ExpectNotUpgraded(ProposeVersioned(E()), "node 4 has application version 1");
  ASSERT_TRUE(Succeeds(Ask(A(), MemberChange::Remove(kD))));
  EXPECT_TRUE(Succeeds(ProposeVersioned(E())));
}

TEST_P(Rollout, TheLogVouchesForADeadMemberToANewOneEvenWhileThatCatchesUp) {
  ASSERT_NO_FATAL_FAILURE(LoseCBeforeTheJoinersCome());
  D().temper().execute_cost = lease();
  ASSERT_TRUE(Succeeds(Ask(A(), MemberChange::AddObserver(kD))));
  ASSERT_TRUE(Soon([&] { return D().Serves(kGroup); }));
  EXPECT_TRUE(Succeeds(D().Propose({.request_id = "second"})));
  EXPECT_TRUE(Succeeds(ProposeVersioned(D())));
}

TEST_P(Rollout, AMasterThatNeverMetADeadMemberTakesRoutedProposals) {
  ASSERT_NO_FATAL_FAILURE(LoseCBeforeTheJoinersCome());
  ASSERT_TRUE(Succeeds(Ask(A(), MemberChange::AddVoter(kD))));
  ASSERT_NO_FATAL_FAILURE(Lead(D()));
  EXPECT_TRUE(Commits(E()));
  EXPECT_TRUE(Succeeds(ProposeVersioned(E())));
  EXPECT_TRUE(D().IsMaster(kGroup));
}

TEST_P(Rollout, RoutedProposalsOutlastAMasterThatHalts) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 4, .joiners = 1}));
  A().temper().buggy_group = kGroup;
  ASSERT_TRUE(Succeeds(A().Propose({})));
  KeepWriting(D());
  B().Compare(kGroup, 50 * lease());
  ASSERT_TRUE(Soon([&] { return HasStopped(A()); }));
  const int before = writes_;
  EXPECT_TRUE(Soon([&] { return writes_ > before + 3 || !refusals_.empty(); }));
  EXPECT_THAT(refusals_, IsEmpty());
  writing_ = false;
}

TEST_P(Rollout, RoutedProposalsFailOnceNoVoterCanTakeOver) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 4, .joiners = 1}));
  A().Propose({.poison = true});
  ASSERT_TRUE(Soon([&] { return HasStopped(A()) && HasStopped(B()) && HasStopped(C()); }));
  EXPECT_EQ(Outcome(D().Propose({.timeout = 20 * lease()})), StatusCode::kGroupStopped);
}

// C executes a request and passes over its repeat. The others skip the first and execute the
// second.
TEST_P(Rollout, TheLogOfARebuiltReplicaShowsARepeatWhoseFirstTryWasSkipped) {
  using enum MachineKind;
  ASSERT_NO_FATAL_FAILURE(Found({.machines = {kInMemory, kNoSnapshots, kInMemory}}));
  C().temper().executes_poison = true;
  A().Propose({.poison = true, .request_id = "id"});
  A().Propose({.request_id = "id"});
  ASSERT_TRUE(Soon([&] { return HasStopped(A()) && HasStopped(B()); }));
  const Position poison = A().StatusOf(kGroup).failing_command.value_or(Position{});
  ASSERT_TRUE(Succeeds(C().Read({.smid = Smid{2}})));
  cluster().Isolate(c_);
  cluster().RunFor(3 * lease());
  ASSERT_TRUE(Await(B().Skip(kGroup, poison, {20 * lease(), /*force=*/true})).ok());
  network().MendAll();
  ASSERT_TRUE(Soon([&] { return HasStopped(C()); }));
  ASSERT_TRUE(Rebuild(C()).ok());
  ASSERT_TRUE(Succeeds(C().Read({})));
  const Call& read = C().ReadLog({.position = poison});
  ASSERT_TRUE(Succeeds(read));
  EXPECT_EQ(read.count, 1U);
}

INSTANTIATE_TEST_SUITE_P(Seeds, Rollout, ::testing::Range(0, 2));

}  // namespace
}  // namespace synod::sim
