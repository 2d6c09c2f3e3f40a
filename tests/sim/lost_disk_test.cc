// Nodes whose data directory is wiped, or damaged beyond repair.
#include "sim/member_scenario.h"

namespace synod::sim {
namespace {

using enum StatusCode;

class LostDisk : public MemberScenario {
 protected:
  void SetAutoReadmit(Host& host, bool on) {
    host.setup().auto_readmit = on;
    host.Stop();
    host.Start();
  }

  void DamageLogOf(Host& host) {
    host.Stop();
    host.RuinLog();
  }

  void ExpectCToVoteAgain(const Counts& before) {
    Heal(cluster(), cluster().nodes());
    ASSERT_TRUE(Soon([&] { return C().Lists(kGroup); }));
    ASSERT_THAT(C().SetAside(), ::testing::Not(IsEmpty()));
    EXPECT_GT(C().BytesUnder(C().SetAside().back()), 0);
    EXPECT_EQ(CountsOn(C()), before);
    A().CutPower();
    EXPECT_TRUE(Commits(C()));
    Settle();
    for (Host* host : {&A(), &B()}) EXPECT_THAT(host->SetAside(), IsEmpty());
  }
};

TEST_P(LostDisk, AWipedNodeDoesNotVoteUntilAMajorityAdmitsItAgain) {
  ASSERT_NO_FATAL_FAILURE(Found());
  const std::uint64_t before = CountOn(A());
  cluster().Isolate(c_);
  ASSERT_TRUE(Succeeds(A().Propose({})));
  B().Wipe();
  B().setup().join = GetParam() % 4 >= 2;
  cluster().Isolate(a_);
  for (int start = 0; start < 2; ++start) {
    B().Crash();
    Heal(cluster(), {b_, c_});
    EXPECT_FALSE(Commits(C()));
    EXPECT_EQ(cluster().MasterOf(kGroup), NodeId{});
    const Status why = B().StatusOf(kGroup).error;
    EXPECT_EQ(why.code(), kNotMember);
    // A node that joins, or knows that it is no founder, makes no replica until it is invited.
    const bool has_replica = B().Holds(kGroup);
    EXPECT_THAT(why.message(), HasSubstr(has_replica ? "directory" : "does not hold"));
  }
  network().MendAll();
  EXPECT_EQ(CountOn(C()), before + 1);
  ASSERT_TRUE(Soon([&] { return B().Lists(kGroup); }));
  EXPECT_EQ(CountOn(B()), before + 1);
  EXPECT_EQ(MembersOn(B()).version, 2);
  A().CutPower();
  EXPECT_TRUE(Commits(C()));
}

TEST_P(LostDisk, AWipedNodeRegainsEveryGroupFromCheckpoints) {
  Config config = OnDemand();
  config.groups = 3;
  ASSERT_NO_FATAL_FAILURE(Found(config));
  const Call& created = C().CreateGroup({.members = {{a_, b_}, {c_}}});
  ASSERT_TRUE(Succeeds(created));
  ASSERT_NO_FATAL_FAILURE(LeaveCBehind());
  C().Wipe();
  Settle();
  EXPECT_EQ(C().ListGroups().size(), 4);
  EXPECT_EQ(C().deeds().peer_restores, 3 * kSmids);
  EXPECT_THAT(MembersOn(C(), created.group).observers, ElementsAre(c_));
}

TEST_P(LostDisk, AnUnreadableLogStaysInPlaceUntilThePeersSuffice) {
  ASSERT_NO_FATAL_FAILURE(Found(OnDemand()));
  B().Stop();  // It needs what only A and C hold.
  ASSERT_NO_FATAL_FAILURE(Write(A(), 9));
  const Counts before = CountsOn(A());
  DamageLogOf(C());
  A().Stop();
  Heal(cluster(), {b_, c_});
  cluster().RunFor(20 * lease());
  EXPECT_EQ(C().StatusOfNode().directory.code(), kCorruption);
  EXPECT_THAT(C().SetAside(), IsEmpty());
  EXPECT_EQ(cluster().MasterOf(kGroup), NodeId{});
  ExpectCToVoteAgain(before);
}

// Node E, which it knows of, is gone. So its peers cannot show that it is in no group.
TEST_P(LostDisk, ARemovedNodeWithAnOldCopyOrADamagedLogCanBeAddedAgain) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 5, .joiners = 2}));
  for (const NodeId id : {kD, kE}) ASSERT_TRUE(Succeeds(Ask(A(), MemberChange::AddVoter(id))));
  D().Stop();
  auto copy = D().CopyDisk(Host::CopyKind::kFiles);
  Recover();
  for (const NodeId id : {kD, kE}) ASSERT_TRUE(Succeeds(Ask(A(), MemberChange::Remove(id))));
  ASSERT_NO_FATAL_FAILURE(Write(A(), 3));
  cluster().RunFor(3 * lease());
  E().Stop();
  D().Stop();
  const bool damaged = GetParam() % 4 < 2;
  damaged ? D().RuinLog() : D().PutBack(std::move(copy));
  D().Start();
  cluster().RunFor(20 * lease());
  ASSERT_EQ(D().StatusOfNode().directory.code(), damaged ? kCorruption : kNotMember);
  ASSERT_TRUE(Succeeds(Ask(B(), MemberChange::AddVoter(kD))));
  EXPECT_EQ(CountsOn(D()), CountsOn(A()));
  Settle();
}

TEST_P(LostDisk, APowerCutAtEachStepOfSettingAsideLeavesNoFalseVote) {
  ASSERT_NO_FATAL_FAILURE(Found());
  ASSERT_NO_FATAL_FAILURE(Write(A(), 9));
  const Counts before = CountsOn(A());
  DamageLogOf(C());
  for (int operations = 0; !C().up() || !C().StatusOfNode().directory.ok(); ++operations) {
    ASSERT_LT(operations, 200);
    C().CutPower();
    C().files().CutPowerAfter(operations);
    C().Start();
    cluster().RunUntil([&] { return !C().up(); }, 3 * lease());
  }
  ExpectCToVoteAgain(before);
}

TEST_P(LostDisk, NoNodeStandsAsideForAPeerThatCannotVote) {
  ASSERT_NO_FATAL_FAILURE(Found());
  C().Wipe();
  A().FillDisk(cluster().config().disk_reserve_bytes / 2);
  ASSERT_TRUE(Soon([&] { return A().StatusOfNode().disk.code() == kNoSpace; }));
  C().Start();
  ASSERT_TRUE(Soon([&] { return C().Lists(kGroup); }));
  ASSERT_TRUE(Soon([&] { return B().IsMaster(kGroup) || C().IsMaster(kGroup); }));
  EXPECT_TRUE(Commits(B()));
  EXPECT_TRUE(Commits(C()));
}

TEST_P(LostDisk, NodesThatAreAllDamagedNeverFoundAnEmptyCluster) {
  ASSERT_NO_FATAL_FAILURE(Found());
  for (Host* host : {&A(), &B(), &C()}) DamageLogOf(*host);
  cluster().RunFor(lease());  // Their last frames would tell them of the cluster.
  for (int start = 0; start < 2; ++start) {
    cluster().StartAll();
    EXPECT_FALSE(Commits(A()));
    for (Host* host : {&A(), &B(), &C()}) {
      EXPECT_THAT(host->SetAside(), IsEmpty());
      EXPECT_EQ(host->StatusOfNode().directory.code(), kCorruption);
      EXPECT_EQ(MembersOn(*host).version, 0);
      host->CutPower();
    }
  }
}

TEST_P(LostDisk, ANodeThatHasSetALogAsideFoundsNoCluster) {
  Create({});
  Host& host = cluster()[NodeId{1 + GetParam() % 3}];
  cluster().checker().OnDamage(host.id());
  ASSERT_TRUE(host.files().CreateDirectories("data/damaged-1").ok());
  cluster().StartAll();
  cluster().RunFor(20 * lease());
  ASSERT_TRUE(host.up());
  EXPECT_EQ(host.StatusOfNode().cluster_id, 0);
}

TEST_P(LostDisk, ALoneNodeRefusesToStartOnDamage) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 1}));
  DamageLogOf(A());
  A().Start();
  EXPECT_EQ(A().start_error().code(), kCorruption);
  EXPECT_THAT(A().SetAside(), IsEmpty());
}

TEST_P(LostDisk, WithoutAutoReadmitANodeWaitsForTheCall) {
  ASSERT_NO_FATAL_FAILURE(Found());
  const bool on_master = GetParam() % 4 < 2;
  if (on_master) {
    for (Host* host : {&A(), &B()}) SetAutoReadmit(*host, false);
  } else {
    C().setup().auto_readmit = false;
    DamageLogOf(C());
    C().Start();
    EXPECT_EQ(C().start_error().code(), kCorruption);
    EXPECT_THAT(C().SetAside(), IsEmpty());
  }
  C().Wipe();
  C().Start();
  cluster().RunFor(30 * lease());
  EXPECT_TRUE(Commits(A()));
  EXPECT_EQ(MembersOn(A()).version, 1);
  EXPECT_EQ(Outcome(C().Propose({.with_context = true})), kNotMember);

  ASSERT_TRUE(Succeeds(Ask(B(), MemberChange::Readmit(c_))));
  Recover();
  A().CutPower();
  EXPECT_TRUE(Commits(C()));
}

TEST_P(LostDisk, AWipedNodeMakesNoSnapshotForAPeerThatAskedItsOldSelf) {
  ASSERT_NO_FATAL_FAILURE(Found(OnDemand()));
  ASSERT_NO_FATAL_FAILURE(LeaveCBehind());
  B().Stop();
  A().hardware().snapshots.usual = 100 * lease();
  const std::uint64_t before = A().deeds().snapshots;
  C().Start();
  ASSERT_TRUE(Soon([&] { return A().deeds().snapshots > before; }));
  A().Stop();
  A().Wipe();
  A().hardware().snapshots = Hardware().snapshots;
  const std::uint64_t wiped = A().deeds().snapshots;
  A().Start();
  cluster().RunFor(10 * lease());
  EXPECT_EQ(A().deeds().snapshots, wiped);
}

TEST_P(LostDisk, AMasterThatStillBelievesInALostDirectoryDoesNotAdmitItAgain) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 4, .joiners = 1}));
  B().SetPriority(9);
  cluster().RunFor(2 * lease());
  D().Stop();
  C().Wipe();
  cluster().RunFor(lease() / 50);
  C().Start();
  D().Start();  // It meets only the new C.
  const Call& created = D().CreateGroup({.members = {{a_, b_, c_}, {kD}}});
  ASSERT_TRUE(Succeeds(created));
  Settle();
  EXPECT_EQ(MembersOn(C(), created.group).version, 1);
}

// Thousands at once would make the rounds longer than a lease, and so unseat every master.
TEST_P(LostDisk, OnlyAFewGroupsReadmitANodeAtOnce) {
  ASSERT_NO_FATAL_FAILURE(
      Found({.groups = 18, .balance_masters = false, .tuning = {.max_elections = 8}}));
  const auto masterless = [&] {
    return std::ranges::count_if(
        cluster().groups(), [&](GroupId group) { return cluster().MasterOf(group) == NodeId{}; });
  };
  C().Wipe();
  cluster().RunFor(5 * lease());
  ASSERT_EQ(masterless(), 0);
  C().Start();
  std::ptrdiff_t most = 0;
  EXPECT_TRUE(Soon([&] {
    most = std::max(most, masterless());
    return C().ListGroups().size() == 18;
  }));
  EXPECT_LE(most, 4);  // For each master, one that is changing and one whose term is about to open.
}

TEST_P(LostDisk, AGroupThatAWipedNodeObservesMakesUpForNoneThatNeedsItsVote) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 4, .joiners = 1}));
  ASSERT_TRUE(Succeeds(A().CreateGroup({.members = {{a_, b_, kD}}})));
  ASSERT_TRUE(Succeeds(Ask(A(), MemberChange::AddObserver(kD))));
  Recover();
  B().Stop();
  D().Wipe();
  D().Start();
  ASSERT_TRUE(Soon([&] { return D().Serves(kGroup); }));
  cluster().RunFor(5 * lease());
  EXPECT_THAT(D().StatusOfNode().ready.message(), HasSubstr("waits to be readmitted"));
}

INSTANTIATE_TEST_SUITE_P(Seeds, LostDisk, ::testing::Range(0, 4));

}  // namespace
}  // namespace synod::sim
