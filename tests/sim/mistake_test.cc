// An operator's mistakes: old copies, twins, a wiped founder, and another cluster's files.
#include "node/wire/wire.h"
#include "sim/member_scenario.h"

namespace synod::sim {
namespace {

class Mistake : public MemberScenario {
 protected:
  using Copy = std::unique_ptr<test::SimFileSystem>;

  static Host::CopyKind EitherKind() {
    return GetParam() % 4 < 2 ? Host::CopyKind::kFiles : Host::CopyKind::kImage;
  }

  static Status DirectoryOf(Host& host) { return host.StatusOfNode().directory; }

  // Only A and B hold the last value. Then A is down, and B has forgotten it.
  void ForgetAValue(Copy copy) {
    C().Stop();
    ASSERT_TRUE(Succeeds(A().Propose({})));
    count_ = CountOn(A());
    A().Crash();
    B().Crash();
    cluster().RunFor(lease() / 10);  // The last frames of A would tell.
    B().PutBack(std::move(copy));
    Heal(cluster(), {b_, c_});
  }

  void ExpectBToHealOnlyWithA() {
    EXPECT_FALSE(Commits(C()));
    EXPECT_EQ(cluster().MasterOf(kGroup), NodeId{});
    A().Start();
    EXPECT_EQ(CountOn(C()), count_);
    Settle();
    EXPECT_THAT(B().SetAside(), IsEmpty());
    A().CutPower();
    EXPECT_TRUE(Commits(B()));
  }

  // B starts on `copy`, and the peers that are down come back.
  void ExpectToBeToldOld(Copy copy) {
    B().Crash();
    cluster().RunFor(lease() / 10);
    B().PutBack(std::move(copy));
    Heal(cluster(), cluster().nodes());
    cluster().RunUntil([&] { return DirectoryOf(B()).code() != StatusCode::kNotReady; },
                       3 * lease());
    EXPECT_THAT(DirectoryOf(B()).message(), HasSubstr("old copy"));
  }

  // A founds the cluster alone, and adds B and C. Returns the cluster's id.
  std::uint64_t Grow() {
    Found({.joiners = 2});
    b_ = NodeId{2};
    c_ = NodeId{3};
    for (const NodeId id : {b_, c_}) EXPECT_TRUE(Succeeds(Ask(A(), MemberChange::AddVoter(id))));
    Recover();
    return A().StatusOfNode().cluster_id;
  }

  std::uint64_t count_ = 0;
};

TEST_P(Mistake, AnOldCopyFromAnEarlierStartSaysSoAndHeals) {
  ASSERT_NO_FATAL_FAILURE(Found());
  B().Stop();
  Copy copy = B().CopyDisk(EitherKind());
  Recover();
  ASSERT_NO_FATAL_FAILURE(ForgetAValue(std::move(copy)));
  cluster().RunFor(3 * lease());
  EXPECT_THAT(DirectoryOf(B()).message(), HasSubstr("old copy"));
  B().CutPower();  // It remembers what it is.
  B().Start();
  EXPECT_THAT(DirectoryOf(B()).message(), HasSubstr("old copy"));
  ExpectBToHealOnlyWithA();
}

TEST_P(Mistake, AnImageOfARunningNodeIsToldByTheVotesSince) {
  ASSERT_NO_FATAL_FAILURE(Found());
  Copy copy = B().CopyDisk(Host::CopyKind::kImage);
  for (int round = 0; round < 3; ++round) {
    ASSERT_NO_FATAL_FAILURE(Write(A(), 2));
    cluster().RunFor(lease() / 2);
  }
  ASSERT_NO_FATAL_FAILURE(ForgetAValue(std::move(copy)));
  ExpectBToHealOnlyWithA();
}

TEST_P(Mistake, ACopyOfTheFilesWaitsForTheOnlyPeerThatCanTell) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 2}));
  B().Stop();
  Copy copy = B().CopyDisk(Host::CopyKind::kFiles);
  Recover();
  A().Stop();
  cluster().RunFor(lease());
  B().PutBack(std::move(copy));
  B().Start();
  cluster().RunFor(10 * lease());
  EXPECT_THAT(DirectoryOf(B()).message(), HasSubstr("copied or moved"));
  A().Start();
  EXPECT_TRUE(Soon([&] { return DirectoryOf(B()).code() == StatusCode::kNotMember; }));
}

TEST_P(Mistake, ACopyOfTheFilesDoesNotVoteWithAPeerThatKnowsNoBetter) {
  ASSERT_NO_FATAL_FAILURE(Found());
  C().Stop();
  B().Stop();
  Copy copy = B().CopyDisk(Host::CopyKind::kFiles);
  B().Start();
  ASSERT_NO_FATAL_FAILURE(ForgetAValue(std::move(copy)));
  ExpectBToHealOnlyWithA();
}

TEST_P(Mistake, AStartGetsNothingChosenWithAPeerThatHasNotRecordedIt) {
  ASSERT_NO_FATAL_FAILURE(Found());
  C().Stop();  // So B is unconfirmed for a lease, in which A comes to believe it.
  B().Stop();
  Copy copy = B().CopyDisk(EitherKind());
  network().SetFilter([&](NodeId from, NodeId /*to*/, const Bytes& frame) {
    const std::optional<HeartbeatReply> reply = DecodeFrame(frame).value().heartbeat_reply;
    return from == b_ && reply && reply->progress;
  });
  B().Start();
  const Call& call = B().Propose({.timeout = 30 * lease()});
  cluster().RunUntil([&] { return !call.pending(); }, 10 * lease());
  network().SetFilter({});
  ASSERT_TRUE(Succeeds(call));
  A().Crash();
  ExpectToBeToldOld(std::move(copy));
}

TEST_P(Mistake, AMasterCountsAVoteOnlyOnceItHasSyncedTheVotersStart) {
  ASSERT_NO_FATAL_FAILURE(Found());
  B().Stop();
  Copy copy = B().CopyDisk(EitherKind());
  network().CutLane(a_, c_, Lane::kData);  // C only keeps A in office, and never records B.
  network().SetFilter([&](NodeId from, NodeId to, const Bytes& frame) {
    return from == b_ && to == c_ && DecodeFrame(frame).value().heartbeat_reply;
  });
  const Call& call = A().Propose({});
  cluster().RunFor(lease() / 10);  // The vote of A is synced.
  const Pace usual = std::exchange(A().hardware().disk, {.usual = lease()});
  B().Start();
  ASSERT_TRUE(Succeeds(call));
  A().CutPower();
  A().hardware().disk = usual;
  network().SetFilter({});
  ExpectToBeToldOld(std::move(copy));
}

TEST_P(Mistake, ACrashLoopDoesNotHideAnOldCopy) {
  ASSERT_NO_FATAL_FAILURE(Found());
  B().Stop();
  Copy copy = B().CopyDisk(EitherKind());
  Recover();
  B().PutBack(std::move(copy));
  cluster().Isolate(b_);
  for (int start = 0; start < 260; ++start) {
    B().Start();
    B().Crash();
  }
  ExpectToBeToldOld(B().CopyDisk(Host::CopyKind::kImage));  // The same disk, as the loop left it.
}

TEST_P(Mistake, ACopyFromBeforeTheFoundingDoesNotVote) {
  Create({});
  a_ = NodeId{1};
  b_ = NodeId{2};
  c_ = NodeId{3};
  B().Start();
  Copy copy = B().CopyDisk(EitherKind());
  Recover();
  ASSERT_NO_FATAL_FAILURE(Lead(A()));
  for (int round = 0; round < 3; ++round) {
    ASSERT_NO_FATAL_FAILURE(Write(A(), 2));
    cluster().RunFor(lease() / 2);
  }
  ASSERT_NO_FATAL_FAILURE(ForgetAValue(std::move(copy)));
  ExpectBToHealOnlyWithA();
}

TEST_P(Mistake, APowerCutUnderLoadNeverMakesAnOldCopy) {
  ASSERT_NO_FATAL_FAILURE(Found());
  B().hardware().disk.usual = lease() / 4;  // So that much is written and not yet synced.
  StartLoad(std::chrono::milliseconds(5), 8);
  for (int cut = 0; cut < 12; ++cut) {
    cluster().RunFor(lease() + cluster().world().random().UpTo(lease()));
    B().CutPower();
    B().Start();
  }
  StopLoad();
  Settle();
  EXPECT_EQ(MembersOn(A()).version, 1);
}

TEST_P(Mistake, MovingOneDirectoryOrAllNeedsNoCommand) {
  ASSERT_NO_FATAL_FAILURE(Found());
  const std::vector<NodeId> moved = GetParam() % 4 < 2 ? std::vector{b_} : cluster().nodes();
  for (const NodeId id : moved) {
    cluster()[id].Stop();
    cluster()[id].MoveToNewDisk();
    network().Move(id);
  }
  Heal(cluster(), cluster().nodes());  // It gives each node the new addresses.
  ASSERT_TRUE(Commits(B()));
  A().CutPower();
  EXPECT_TRUE(Commits(B()));
  EXPECT_EQ(MembersOn(B()).version, 1);
}

TEST_P(Mistake, AnOperatorCanVouchForAMovedDirectoryWhosePeersAreTooFew) {
  ASSERT_NO_FATAL_FAILURE(Found());
  for (Host* host : {&A(), &B(), &C()}) host->Stop();
  B().MoveToNewDisk();
  Heal(cluster(), {b_, c_});
  ASSERT_FALSE(Commits(C()));
  ASSERT_TRUE(B().TrustDirectory().ok());
  EXPECT_TRUE(Commits(C()));
}

TEST_P(Mistake, ATwinDisturbsNobodyAndIsNamedInTheLogs) {
  ASSERT_NO_FATAL_FAILURE(Found());
  A().setup().keeps_log_lines = true;
  A().Stop();
  Recover();
  ASSERT_NO_FATAL_FAILURE(Lead(A()));
  C().Stop();  // So that each write needs B.
  cluster().RunFor(2 * lease());
  const Term term = A().StatusOf(kGroup).term;
  B().StartTwin(/*clone=*/GetParam() % 4 < 2);
  KeepWriting(A());
  cluster().RunFor(10 * lease());
  EXPECT_THAT(refusals_, IsEmpty());
  EXPECT_EQ(A().StatusOf(kGroup).term, term);
  EXPECT_TRUE(A().HasLogged("has a twin"));
  B().StopTwin();
  Settle();
  EXPECT_EQ(MembersOn(A()).version, 1);
}

TEST_P(Mistake, ATwinOfAJoinedNodeDoesNotTakeItsPlaceWhenAPeerRestarts) {
  Grow();
  const std::uint64_t version = MembersOn(A()).version;
  B().StartTwin(/*clone=*/false);
  for (int restart = 0; restart < 6; ++restart) {
    cluster().RunFor(2 * lease());
    A().Crash();
    A().Start();
  }
  C().Stop();
  EXPECT_TRUE(Commits(A()));
  EXPECT_EQ(MembersOn(A()).version, version);
  B().StopTwin();
}

TEST_P(Mistake, AWipedFirstNodeRejoinsItsCluster) {
  const std::uint64_t cluster_id = Grow();
  const std::uint64_t before = CountOn(A());
  A().WipeAndStartAlone(cluster_id);
  ASSERT_TRUE(Soon([&] { return A().up() && A().Lists(kGroup); }));
  EXPECT_EQ(CountOn(A()), before);
  Settle();
}

TEST_P(Mistake, ASecondClusterStopsOnceTheFirstReachesIt) {
  const std::uint64_t cluster_id = Grow();
  B().Stop();
  C().Stop();
  cluster().RunFor(lease());
  A().WipeAndStartAlone(cluster_id);
  ASSERT_TRUE(Soon([&] { return A().stray() != nullptr && A().stray()->IsMaster(kGroup); }));
  B().Start();
  const auto directory = [&] { return A().stray()->GetNodeStatus().value().directory; };
  ASSERT_TRUE(cluster().RunUntil([&] { return !directory().ok(); }, 3 * lease()));
  EXPECT_THAT(directory().message(), HasSubstr("second cluster"));
  cluster().RunFor(lease());
  EXPECT_FALSE(A().stray()->IsMaster(kGroup));
  C().Start();
  EXPECT_TRUE(Commits(B()));
}

TEST_P(Mistake, AnotherClustersFilesAreRefusedAndNamed) {
  ASSERT_NO_FATAL_FAILURE(Found(OnDemand()));
  ASSERT_NO_FATAL_FAILURE(Write(C(), 6));
  C().Stop();
  ASSERT_TRUE(C().SwapInForeignFiles());
  C().Start();
  ASSERT_TRUE(Soon([&] { return C().StatusOf(kGroup).error.code() == StatusCode::kGroupStopped; }));
  EXPECT_THAT(C().StatusOf(kGroup).error.message(),
              ::testing::AllOf(HasSubstr("another cluster"), HasSubstr(kMachineDirectory)));
  EXPECT_TRUE(Commits(A()));
  Settle();
}

INSTANTIATE_TEST_SUITE_P(Seeds, Mistake, ::testing::Range(0, 4));

}  // namespace
}  // namespace synod::sim
