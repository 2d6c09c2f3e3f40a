// Nodes that run different releases of the program, and commands that make Execute throw.
#include "sim/placement.h"
#include "sim/release_scenario.h"

namespace synod::sim {
namespace {

using ::testing::AllOf;
using ::testing::Not;

class MixedReleases : public ReleaseScenario {
 protected:
  void Run(Host& host, bool old_release) {
    host.setup().old_release = old_release;
    Restart(host);
    cluster().RunFor(3 * lease());
  }

  // With the SMID that only the new release has.
  const Call& ProposeNew(Host& host) {
    const Call& call = host.Propose({.smid = Smid{kSmids}, .timeout = 20 * lease()});
    cluster().Await(call);
    return call;
  }
};

TEST_P(MixedReleases, ANewSmidIsRefusedUnsentUntilEveryVoterHasIt) {
  ASSERT_NO_FATAL_FAILURE(Found());
  for (Host* host : {&A(), &B()}) Run(*host, /*old_release=*/true);
  for (const PeerStatus& peer : C().StatusOfNode().peers) {
    EXPECT_EQ(peer.smids, (std::vector{Smid{1}, Smid{2}}));
    EXPECT_EQ(peer.application_version, kApplicationVersion - 1);
  }
  const Call& early = ProposeNew(C());
  EXPECT_EQ(early.state, Call::State::kFailed);
  EXPECT_EQ(early.status.code(), StatusCode::kNotUpgraded);
  EXPECT_THAT(early.status.message(), AllOf(HasSubstr(Text("node ", a_, " lacks SMID 3")),
                                            HasSubstr(Text("node ", b_, " lacks SMID 3"))));
  EXPECT_TRUE(Commits(C()));

  Run(A(), /*old_release=*/false);
  EXPECT_THAT(ProposeNew(A()).status.message(),
              AllOf(HasSubstr(Text("node ", b_)), Not(HasSubstr(Text("node ", a_)))));
  Run(B(), /*old_release=*/false);
  EXPECT_TRUE(ProposeNew(C()).succeeded());
  Settle();
}

TEST_P(MixedReleases, TheLastReportOfANodeThatIsDownOutlastsARestart) {
  ASSERT_NO_FATAL_FAILURE(Found());
  Run(B(), /*old_release=*/true);
  B().Stop();
  C().CutPower();
  C().Start();
  EXPECT_EQ(ProposeNew(C()).status.code(), StatusCode::kNotUpgraded);

  Run(B(), /*old_release=*/false);
  B().Stop();
  C().CutPower();
  C().Start();
  EXPECT_TRUE(Succeeds(
      C().Propose({.smid = Smid{kSmids}, .min_application_version = kApplicationVersion})));
}

TEST_P(MixedReleases, NodesThatAreUpgradedTogetherRefuseNothingOnOldReports) {
  ASSERT_NO_FATAL_FAILURE(Found());
  for (Host* host : {&A(), &B(), &C()}) Run(*host, /*old_release=*/true);
  for (Host* host : {&A(), &B(), &C()}) {
    host->Stop();
    host->setup().old_release = false;
  }
  A().Start();
  const Call& first = A().Propose({.smid = Smid{kSmids}});
  cluster().RunFor(5 * lease());
  B().Start();
  C().Start();
  EXPECT_TRUE(Succeeds(first));
}

TEST_P(MixedReleases, ALeastVersionIsAskedOfObserversToo) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 4, .joiners = 1}));
  Run(D(), /*old_release=*/true);
  ASSERT_TRUE(Succeeds(Ask(A(), MemberChange::AddObserver(kD))));
  const Call& refused = A().Propose({.min_application_version = kApplicationVersion});
  const Call& behind = A().Propose({.min_application_version = kApplicationVersion - 1});
  EXPECT_EQ(Outcome(refused), StatusCode::kNotUpgraded);
  EXPECT_THAT(refused.status.message(), HasSubstr("node 4 has application version 1, not 2"));
  EXPECT_TRUE(Succeeds(behind));
}

TEST_P(MixedReleases, ANodeThatLacksAnSmidInUseIsNeitherAddedNorPromoted) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 5, .joiners = 2}));
  for (Host* host : {&D(), &E()}) Run(*host, /*old_release=*/true);
  ASSERT_TRUE(Succeeds(Ask(A(), MemberChange::AddObserver(kD))));
  ASSERT_TRUE(ProposeNew(A()).succeeded());
  for (const MemberChange& change : {MemberChange::AddObserver(kE), MemberChange::Promote(kD)}) {
    const Call& call = A().ChangeMembers({.change = change, .force = true});
    EXPECT_EQ(Outcome(call), StatusCode::kNotUpgraded);
    EXPECT_THAT(call.status.message(), HasSubstr("lacks SMID 3, which is in use"));
  }
  Run(E(), /*old_release=*/false);
  EXPECT_TRUE(Succeeds(Ask(A(), MemberChange::AddVoter(kE))));
  Settle();
}

TEST_P(MixedReleases, ANodeThatCannotExecuteVotesAndServesTheLogAndLeadsOnlyWhileItMust) {
  ASSERT_NO_FATAL_FAILURE(Found());
  ASSERT_TRUE(ProposeNew(A()).succeeded());
  Run(C(), /*old_release=*/true);
  ASSERT_TRUE(HasStopped(C()));
  B().Stop();
  ASSERT_TRUE(Commits(A()));

  A().Stop();
  B().Start();
  EXPECT_TRUE(Commits(B()));
  EXPECT_TRUE(CaughtUp(B()));
  EXPECT_TRUE(Soon([&] { return B().IsMaster(kGroup); }));
  Settle();
}

// The outsider has never heard from the master that C names, so it does not know its release.
TEST_P(MixedReleases, ANodeThatCannotExecuteDoesNotSpeakForItsMaster) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 4, .joiners = 1}));
  ASSERT_TRUE(ProposeNew(A()).succeeded());
  Run(C(), /*old_release=*/true);
  ASSERT_TRUE(HasStopped(C()));
  D().Stop();
  D().Wipe();
  cluster().RunFor(3 * lease());
  A().Crash();
  network().Cut(b_, kD);
  network().SetFilter([&](NodeId from, NodeId, const Bytes&) { return from == b_; });
  D().Start();
  const Call& proposal = D().Propose({.timeout = 50 * lease()});
  cluster().RunFor(lease() / 2);
  network().SetFilter(nullptr);
  network().MendAll();
  A().Start();
  EXPECT_TRUE(Succeeds(proposal));
}

TEST_P(MixedReleases, ADamagedNewMachineIsNotRebuiltFromACheckpointThatPredatesIt) {
  Config config = OnDemand();
  config.machines = {MachineKind::kInMemory, MachineKind::kInMemory,
                     MachineKind::kWritesEachCommand};
  ASSERT_NO_FATAL_FAILURE(Found(config));
  for (Host* host : {&A(), &B()}) Run(*host, /*old_release=*/true);
  ASSERT_TRUE(Commits(A()));
  for (Host* host : {&A(), &B()}) ASSERT_TRUE(Succeeds(host->Checkpoint({})));
  for (Host* host : {&A(), &B()}) Run(*host, /*old_release=*/false);
  C().Stop();
  ASSERT_TRUE(C().HarmMachine(Host::Harm::kDamaged));
  C().Start();
  ASSERT_TRUE(Soon([&] { return C().StatusOfNode().repairs.replicas == 1; }));
  EXPECT_TRUE(Commits(C()));
}

class Poison : public ReleaseScenario {
 protected:
  // Returns the command's position, once `failing` show it.
  Position Swallow(const std::vector<Host*>& failing, Smid smid = Smid{2}) {
    A().Propose({.smid = smid, .poison = true});
    for (Host* host : failing) EXPECT_TRUE(Soon([&] { return HasStopped(*host); }));
    return failing.front()->StatusOf(kGroup).failing_command.value_or(Position{});
  }

  Status Skip(Host& host, Position position, bool force = false) {
    return Await(host.Skip(kGroup, position, {20 * lease(), force})).status();
  }

  static Config SmallLog() {
    Config config = OnDemand();
    config.checkpoints.log_budget_bytes = 4 * config.segment_bytes;
    config.tuning.window_instances = 8;
    return config;
  }

  void StopCForAnSmid() {
    C().setup().old_release = true;
    Restart(C());
    ASSERT_TRUE(Soon([&] { return HasStopped(C()); }));
  }

  void SkipWithoutC(Position poison) {
    cluster().Isolate(c_);
    cluster().RunFor(3 * lease());
    ASSERT_TRUE(Skip(B(), poison, /*force=*/true).ok());
    ASSERT_TRUE(Soon([&] { return !HasStopped(A()) && !HasStopped(B()); }) && Commits(B()));
  }

  void TellCOfTheSkip() {
    network().MendAll();
    ASSERT_TRUE(Soon([&] { return !C().StatusOf(kGroup).skipped_commands.empty(); }));
  }

  // The group moves from a node whose files are past a skipped command, and then has to move back.
  // With its log, that node has lost the knowledge that it has passed the command over.
  void ExpectAReturnToOldFiles(Config config) {
    config.nodes = 4;
    config.joiners = 1;
    config.replicas = 3;
    config.replace_after = 5 * config.lease;
    ASSERT_NO_FATAL_FAILURE(Found(config));
    DemandRoster(cluster());
    ASSERT_TRUE(Skip(A(), Swallow({&A(), &B(), &C()})).ok());
    Recover();
    ASSERT_TRUE(Commits(C()));
    C().Stop();
    C().RemoveDataDirectory();
    ASSERT_TRUE(Soon([&] { return D().Serves(kGroup); }));
    C().setup().join = true;
    C().Start();
    cluster().RunFor(20 * lease());
    ASSERT_FALSE(C().Holds(kGroup));
    const Status moved = Await(A().Decommission(kD, 300 * lease())).status();
    ASSERT_TRUE(moved.ok()) << moved.ToString();
    EXPECT_EQ(CountsOn(C()), CountsOn(A()));
  }

  // C executes the poison, and is away while the others skip it.
  void ExpectAnAbsentExecutorToStop(Smid smid, bool restarts, bool checkpoints) {
    ASSERT_NO_FATAL_FAILURE(Found(OnDemand()));
    ASSERT_NO_FATAL_FAILURE(Write(A(), 3));
    C().temper().executes_poison = true;
    const Position poison = Swallow({&A(), &B()}, smid);
    ASSERT_TRUE(Succeeds(C().Read({})));
    ASSERT_TRUE(!checkpoints || Succeeds(C().Checkpoint({})));
    const Status refusal = Skip(B(), poison, /*force=*/true);
    EXPECT_EQ(refusal.code(), StatusCode::kInvalidArgument);
    EXPECT_THAT(refusal.message(), HasSubstr(Text("node ", c_, " has executed")));

    restarts ? C().Stop() : cluster().Isolate(c_);
    cluster().RunFor(3 * lease());
    EXPECT_EQ(Skip(B(), poison).code(), StatusCode::kNotReady);
    ASSERT_TRUE(Skip(B(), poison, /*force=*/true).ok());
    EXPECT_TRUE(Soon([&] { return !HasStopped(B()); }) && Commits(B()));

    network().MendAll();
    C().Start();
    for (int start = 0; start < 2; ++start) {
      ASSERT_TRUE(Soon([&] { return HasStopped(C()); }));
      cluster().RunFor(5 * lease());
      EXPECT_THAT(C().StatusOf(kGroup).error.message(), HasSubstr("have skipped"));
      EXPECT_EQ(Outcome(C().Read({.consistency = Consistency::kLocal})), StatusCode::kGroupStopped);
      Restart(C());
    }
    EXPECT_TRUE(Rebuild(C()).ok());
    Restart(C());
    EXPECT_TRUE(Commits(C()));
    EXPECT_EQ(Await(C().Compare(kGroup, 20 * lease())).value().matching, cluster().nodes());
    Settle();
  }
};

TEST_P(Poison, CallersHearTheCauseAndEveryReplicaAndReplaySkipsTheSameCommand) {
  Config config = OnDemand();
  config.groups = 2;
  ASSERT_NO_FATAL_FAILURE(Found(config));
  ASSERT_NO_FATAL_FAILURE(Write(A(), 4));
  // They share an instance, so the machine that writes in batches is in the middle of one.
  A().Propose({});
  A().Propose({.smid = Smid{3}});
  const Call& poison = A().Propose({.smid = Smid{3}, .poison = true});
  A().Propose({.smid = Smid{2}});
  EXPECT_EQ(Outcome(poison), StatusCode::kGroupStopped);
  EXPECT_THAT(poison.status.message(), HasSubstr("threw: a simulated bug"));
  cluster().RunFor(3 * lease());
  const Position position = A().StatusOf(kGroup).failing_command.value_or(Position{});
  for (Host* host : {&A(), &B(), &C()}) {
    EXPECT_EQ(host->StatusOf(kGroup).failing_command, position);
    EXPECT_EQ(Outcome(host->Propose({.timeout = lease() / 10})), StatusCode::kGroupStopped);
    EXPECT_TRUE(host->StatusOfNode().ready.ok());
    EXPECT_TRUE(Commits(*host, GroupId{1}));
  }

  EXPECT_EQ(Skip(B(), {position.instance, position.index + 1}).code(),
            StatusCode::kInvalidArgument);
  EXPECT_EQ(Skip(B(), {position.instance + 1000, 0}).code(), StatusCode::kInvalidArgument);
  ASSERT_TRUE(Skip(B(), position).ok());
  EXPECT_TRUE(Skip(C(), position).ok());
  Recover();
  const Counts counts = CountsOn(A());
  EXPECT_TRUE(Succeeds(C().ReadLog({})));  // The checker holds it to the history.

  // Now the program has a fix, which must not bring the command back.
  C().Wipe();
  for (Host* host : {&A(), &B(), &C()}) {
    host->temper().executes_poison = true;
    Restart(*host);
  }
  ASSERT_TRUE(Soon([&] { return C().StatusOfNode().ready.ok(); }));
  for (Host* host : {&A(), &B(), &C()}) {
    EXPECT_EQ(CountsOn(*host), counts);
    EXPECT_THAT(host->StatusOf(kGroup).skipped_commands, ElementsAre(position));
  }
  EXPECT_EQ(Await(A().Compare(kGroup, 20 * lease())).value().matching, cluster().nodes());
  Settle();
}

TEST_P(Poison, AnAbsentReplicaThatFailsOrNeverSawTheCommandSkipsItByItself) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 5, .machines = OnDemand().machines}));
  std::vector<NodeId> others = cluster().nodes();
  std::erase(others, a_);
  Host& unaware = cluster()[others[0]];
  Host& failed = cluster()[others[1]];
  unaware.Stop();
  unaware.temper().executes_poison = true;
  const Position poison = Swallow({&A(), &failed});
  failed.Stop();
  ASSERT_TRUE(Skip(A(), poison, /*force=*/true).ok());
  // One at a time, or the second could get the command from the first before either has the skip.
  failed.Start();
  ASSERT_TRUE(Soon([&] { return !failed.StatusOf(kGroup).skipped_commands.empty(); }));
  unaware.Start();
  cluster().RunFor(10 * lease());
  EXPECT_EQ(Await(A().Compare(kGroup, 20 * lease())).value().matching, cluster().nodes());
}

TEST_P(Poison, AMasterThatNeverMetAnAbsentMemberSkipsOnTheWordOfOneThatHas) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 5, .machines = OnDemand().machines}));
  std::vector<NodeId> others = cluster().nodes();
  std::erase(others, a_);
  cluster()[others[0]].Stop();
  Host& wiped = cluster()[others[1]];
  wiped.Stop();
  wiped.Wipe();
  wiped.Start();
  std::vector<Host*> up{&A(), &cluster()[others[2]], &cluster()[others[3]]};
  ASSERT_TRUE(Soon([&] { return wiped.StatusOf(kGroup).master != NodeId{}; }));
  for (Host* host : up) host->SetPriority(0);
  ASSERT_TRUE(Soon([&] { return wiped.IsMaster(kGroup); }));
  up.push_back(&wiped);
  EXPECT_TRUE(Skip(A(), Swallow(up), /*force=*/true).ok());
}

TEST_P(Poison, AnAbsentReplicaThatHasExecutedItInMemoryStopsUntilItIsRebuilt) {
  ExpectAnAbsentExecutorToStop(Smid{1}, /*restarts=*/false, /*checkpoints=*/false);
}

TEST_P(Poison, AnAbsentReplicaThatHasExecutedItOnDiskStopsUntilItIsRebuilt) {
  ExpectAnAbsentExecutorToStop(Smid{2}, /*restarts=*/true, /*checkpoints=*/false);
}

TEST_P(Poison, AnAbsentReplicaThatHasItInACheckpointStopsUntilItIsRebuilt) {
  ExpectAnAbsentExecutorToStop(Smid{1}, /*restarts=*/true, /*checkpoints=*/true);
}

TEST_P(Poison, FilesThatMayHoldItAreReplacedWhenTheirGroupArrives) {
  Config config = OnDemand();
  config.machines_delete_files = false;
  ExpectAReturnToOldFiles(config);
}

TEST_P(Poison, WithoutSnapshotsSuchFilesAreDeletedAndTheGroupArrivesAgain) {
  using enum MachineKind;
  ExpectAReturnToOldFiles({.machines = {kNoSnapshots, kWritesEachCommand, kInMemory}});
}

TEST_P(Poison, AMemberBehindTheTrimmedLogGetsACheckpointFromOneThatHasStopped) {
  Config config = OnDemand();
  if (GetParam() == 1) config.tuning.max_copy_bytes = 0;  // It is streamed.
  ASSERT_NO_FATAL_FAILURE(Found(config));
  ASSERT_NO_FATAL_FAILURE(LeaveCBehind());
  const Position poison = Swallow({&A(), &B()});
  B().Stop();
  C().Start();
  ASSERT_TRUE(Soon([&] { return HasStopped(C()); }));
  EXPECT_TRUE(Skip(C(), poison, /*force=*/true).ok());
  Settle();
}

TEST_P(Poison, ARebuildFromItsOwnLogDoesNotHideThatAReplicaHasExecutedIt) {
  using enum MachineKind;
  ASSERT_NO_FATAL_FAILURE(Found({.machines = {kWritesEachCommand, kNoSnapshots, kInMemory}}));
  ASSERT_NO_FATAL_FAILURE(Write(A(), 3));
  C().temper().executes_poison = true;
  const Position poison = Swallow({&A(), &B()}, Smid{1});
  ASSERT_TRUE(Succeeds(C().Read({})));
  ASSERT_NO_FATAL_FAILURE(StopCForAnSmid());
  ASSERT_NO_FATAL_FAILURE(SkipWithoutC(poison));
  ASSERT_NO_FATAL_FAILURE(TellCOfTheSkip());

  EXPECT_THAT(Rebuild(C()).message(), HasSubstr("have skipped"));
  C().setup().old_release = false;
  Restart(C());
  EXPECT_TRUE(Soon([&] { return C().StatusOf(kGroup).quarantined; }));
}

TEST_P(Poison, AMemberThatFailsAtAnEarlierCommandIsLeftOutByForce) {
  ASSERT_NO_FATAL_FAILURE(Found(OnDemand()));
  ASSERT_NO_FATAL_FAILURE(Write(A(), 3));
  ASSERT_NO_FATAL_FAILURE(StopCForAnSmid());
  const Position poison = Swallow({&A(), &B()});
  EXPECT_EQ(Skip(B(), poison).code(), StatusCode::kInvalidArgument);
  // Force does not skip a command at which nobody fails.
  EXPECT_FALSE(Skip(B(), {poison.instance, poison.index + 1}, /*force=*/true).ok());
  ASSERT_TRUE(Skip(B(), poison, /*force=*/true).ok());

  C().setup().old_release = false;
  Restart(C());
  EXPECT_TRUE(Commits(C()));
  Settle();
}

TEST_P(Poison, AReplicaThatStoppedBeforeItMayTakeACheckpointFromAfterTheSkip) {
  ASSERT_NO_FATAL_FAILURE(Found(OnDemand()));
  ASSERT_NO_FATAL_FAILURE(Write(A(), 3));
  ASSERT_NO_FATAL_FAILURE(StopCForAnSmid());
  cluster().Isolate(c_);
  const Position poison = Swallow({&A(), &B()});
  ASSERT_NO_FATAL_FAILURE(SkipWithoutC(poison));
  ASSERT_NO_FATAL_FAILURE(Trim(A()));
  ASSERT_NO_FATAL_FAILURE(Trim(B()));
  ASSERT_NO_FATAL_FAILURE(TellCOfTheSkip());
  ASSERT_TRUE(Soon([&] { return C().StatusOf(kGroup).checkpoint_instance > poison.instance; }));

  C().setup().old_release = false;
  Restart(C());
  EXPECT_TRUE(Commits(C()));
  Settle();
}

TEST_P(Poison, ItIsNotSkippedOnceTheReplicasThatFailHaveACheckpointThatHoldsIt) {
  ASSERT_NO_FATAL_FAILURE(Found(SmallLog()));
  C().temper().executes_poison = true;
  const Position poison = Swallow({&A(), &B()});
  for (int i = 0; i < 200; ++i) ASSERT_TRUE(Succeeds(C().Propose({.value_bytes = 4 * kKiB})));
  for (Host* host : {&A(), &B()}) {
    ASSERT_TRUE(Soon([&] { return host->StatusOf(kGroup).checkpoint_instance > poison.instance; }));
  }
  C().Stop();
  cluster().RunFor(3 * lease());
  EXPECT_THAT(Skip(B(), poison, /*force=*/true).message(), HasSubstr("has executed"));
  for (Host* host : {&A(), &B()}) Restart(*host);
  EXPECT_TRUE(Commits(A()));
}

TEST_P(Poison, TheLogDoesNotSeemToEndEarlyWhileAReloadedReplicaReplaysIt) {
  ASSERT_NO_FATAL_FAILURE(Found(OnDemand()));
  ASSERT_NO_FATAL_FAILURE(Write(A(), 6));
  const Position poison = Swallow({&A(), &B(), &C()});
  C().temper().execute_cost = lease();
  A().Skip(kGroup, poison, {20 * lease()});
  ASSERT_TRUE(Soon([&] { return !HasStopped(C()); }));
  const Call& read = C().ReadLog({.position = {poison.instance - 1, 0}});
  ASSERT_TRUE(Succeeds(read));
  EXPECT_EQ(read.count, 1U);
}

TEST_P(Poison, AReplicaThatFailsAndHasDivergedSaysThatItNeedsARebuild) {
  ASSERT_NO_FATAL_FAILURE(Found(OnDemand()));
  C().temper().buggy_group = kGroup;
  ASSERT_TRUE(Succeeds(C().Propose({})));
  B().temper().execute_cost = lease();  // So the verdict comes after C has stopped.
  ASSERT_TRUE(Succeeds(A().Propose({})));
  A().Compare(kGroup, 50 * lease());
  cluster().RunFor(lease() / 4);
  const Position poison = Swallow({&C()});
  ASSERT_FALSE(C().StatusOf(kGroup).quarantined);
  ASSERT_TRUE(Soon([&] { return C().StatusOf(kGroup).quarantined && HasStopped(B()); }));
  ASSERT_TRUE(Skip(A(), poison).ok());
  TellCOfTheSkip();
  EXPECT_EQ(C().StatusOf(kGroup).failing_command, std::nullopt);
  const Call& refused = C().Propose({});
  cluster().Await(refused);
  EXPECT_THAT(refused.status.message(), HasSubstr("until the replica is rebuilt"));
  ASSERT_TRUE(Rebuild(C()).ok());
  EXPECT_TRUE(Commits(C()));
}

TEST_P(Poison, TheLogOfAReplicaThatCannotExecuteStaysWithinItsBudget) {
  const Config config = SmallLog();
  ASSERT_NO_FATAL_FAILURE(Found(config));
  ASSERT_NO_FATAL_FAILURE(Write(A(), 3));
  ASSERT_NO_FATAL_FAILURE(StopCForAnSmid());
  for (int i = 0; i < 500; ++i) ASSERT_TRUE(Succeeds(A().Propose({.value_bytes = 4 * kKiB})));
  EXPECT_TRUE(Soon([&] { return C().StatusOfNode().log_bytes < 10 * config.segment_bytes; }));
  EXPECT_TRUE(HasStopped(C()));
  Settle();
}

INSTANTIATE_TEST_SUITE_P(Seeds, MixedReleases, ::testing::Range(0, 2));
INSTANTIATE_TEST_SUITE_P(Seeds, Poison, ::testing::Range(0, 2));

}  // namespace
}  // namespace synod::sim
