// The parts of Liveness, one at a time.
#include <gtest/gtest.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "node/peers/heartbeat_timer.h"
#include "node/peers/peer_discovery.h"
#include "node/peers/quorum_health.h"
#include "node/peers/release_log.h"
#include "node/peers/seat_check.h"
#include "node/peers/twin_detector.h"
#include "node/wire/wire.h"
#include "support/manual_runtime.h"

namespace synod::peers_test {
namespace {

using std::chrono_literals::operator""ms;
using Nodes = std::vector<NodeId>;
using Sender = PeerStarts::Sender;

constexpr NodeId kSelf{1}, kB{2}, kC{3}, kD{4};
constexpr Duration kLease = 1000ms;
constexpr Time kStart{std::chrono::hours(1)};

// A node's directory is its id, and a start's token is its count.
Envelope From(NodeId node, std::uint64_t start_count = 1) {
  return {.from = node,
          .to = kSelf,
          .directory = DirectoryId{node.value()},
          .start_count = start_count,
          .start = StartId{start_count}};
}

struct FakeTransport final : Transport {
  void Start(Receiver /*receiver*/) override {}
  void SetAddress(NodeId peer, std::string address) override { told[peer] = std::move(address); }
  bool Send(NodeId to, Lane /*lane*/, std::vector<Bytes> pieces) override {
    sent_to.push_back(to);
    last_frame.clear();
    for (const Bytes& piece : pieces) last_frame += piece.view();
    return true;
  }
  std::size_t Backlog(NodeId /*to*/) const override { return 0; }
  void Stop() override {}

  std::map<NodeId, std::string> told;
  Nodes sent_to;
  std::string last_frame;
};

// Node 1 of a founded cluster of three, at the start of its second run.
struct PeersTest : ::testing::Test {
  PeersTest() {
    guard.Trust();
    const Membership members{.version = 1, .voters = {kSelf, kB, kC}, .seats = identity.roster};
    quorums.Set(GroupId{0}, &members, /*with_former=*/false);
    Meet(kB);
    Meet(kC);
  }

  void Meet(NodeId node) {
    starts.Meet(node);
    detector.Meet(node);
    leases.Meet(node);
    router.Meet(node);
  }

  // Makes `node` up and directly reachable, with this heartbeat as its last.
  void Hear(NodeId node, const Heartbeat& heartbeat) {
    if (starts.Identify(From(node)) == Sender::kOtherStart) starts.Believe(From(node), 0);
    health.OnHeartbeat(node, heartbeat);
    detector.OnHeartbeat(node, kStart);
    detector.OnGrant(node, kStart + kLease);
    detector.Refresh(kStart);
    router.OnHeartbeat(node, heartbeat);
    router.OnDirectReply(node, kStart);
    router.Refresh(kStart);
  }

  static Heartbeat Healthy(NodeId reaches) {
    return {.fit = true, .routes = {Route{reaches}}, .priority = 1, .whole = true};
  }

  Identity identity{.cluster_name = "test",
                    .node = kSelf,
                    .directory = DirectoryId{1},
                    .start_count = 2,
                    .longest_grant = 3 * kLease,
                    .roster = {{kSelf, DirectoryId{1}}, {kB, DirectoryId{2}}, {kC, DirectoryId{3}}},
                    .start = StartId{77}};
  const Options options{};
  const Reporter reporter{nullptr, LogLevel::kError, ""};
  FakeTransport transport;
  QuorumIndex quorums;
  PeerMemory memory{{}, kLease};
  SoftwareTable software{kSelf, {}, {}};
  test::ManualExecutor executor;
  FrameSender sender{transport, executor, /*inline_bytes=*/1000, /*max_bytes=*/10'000};
  FrameBatcher frames{sender, identity, memory, software};
  LeaseGrants received{kSelf};
  DirectoryGuard guard{{}, identity, options, quorums, reporter, kStart};
  Founding founding{identity, {}, kStart, reporter};
  AddressBook addresses{{{kSelf, "a:1"}, {kB, "b:1"}, {kC, "c:1"}}, identity, transport};

  OwnHealth own{founding, guard, /*auto_readmit=*/false};
  PeerStarts starts{identity, memory};
  FailureDetector detector{kLease};
  Leases leases{identity, kLease, received, kStart};
  Router router{kSelf, kLease, frames};
  PeerHealth health{detector};
  PeerDiscovery discovery{kSelf, addresses, quorums, memory, starts, detector, leases, kStart};
  QuorumHealth quorum_health{kSelf, quorums, own, health, starts, detector, router};
};

using PeerStartsTest = PeersTest;
using FailureDetectorTest = PeersTest;
using LeasesTest = PeersTest;
using RouterTest = PeersTest;
using HealthTest = PeersTest;
using PeerDiscoveryTest = PeersTest;

TEST_F(PeerStartsTest, AStartMustAnswerAHeartbeatSentAfterTheLastStartWasBelieved) {
  EXPECT_EQ(starts.Identify(From(kD)), Sender::kNoPeer);
  starts.Believe(From(kB), /*own_heartbeat=*/5);
  Envelope next = From(kB, 2);
  EXPECT_EQ(starts.Identify(next), Sender::kOtherStart);
  EXPECT_FALSE(starts.HasProvedItself(next));
  next.heartbeat_reply = HeartbeatReply{.start = identity.start, .number = 5};
  EXPECT_FALSE(starts.HasProvedItself(next));
  next.heartbeat_reply->number = 6;
  EXPECT_TRUE(starts.HasProvedItself(next));
  next.heartbeat_reply->start = StartId{76};  // It answers an earlier start of this node.
  EXPECT_FALSE(starts.HasProvedItself(next));
}

TEST_F(PeerStartsTest, StartsOfRelease10GoByTheirCount) {
  starts.Believe(From(kB, 4), 0);
  Envelope old_release = From(kB, 3);
  old_release.start = {};
  EXPECT_FALSE(starts.HasProvedItself(old_release));
  old_release.start_count = 5;
  EXPECT_TRUE(starts.HasProvedItself(old_release));
}

TEST_F(PeerStartsTest, AGoodbyeAndHeartbeatNumbersBelongToOneStart) {
  starts.Believe(From(kB), 0);
  EXPECT_TRUE(starts.OnHeartbeat(kB, 9));
  EXPECT_FALSE(starts.OnHeartbeat(kB, 9));
  starts.OnGoodbye(kB);
  EXPECT_EQ(starts.Identify(From(kB)), Sender::kStopped);
  starts.Believe(From(kB, 2), 1);
  EXPECT_EQ(starts.Identify(From(kB, 2)), Sender::kBelieved);
  EXPECT_TRUE(starts.OnHeartbeat(kB, 1));
}

TEST(TwinDetectorTest, ARivalIsATwinOnlyIfTheBelievedStartGoesOnSpeaking) {
  using News = TwinDetector::News;
  TwinDetector twins(kLease);
  const StartId rival{9};
  for (const NodeId node : {kB, kC}) {
    EXPECT_EQ(twins.OnRival(node, rival, kStart + kLease, kStart), News::kNewRival);
  }
  const Time later = kStart + kLease;
  EXPECT_EQ(twins.OnRival(kB, rival, later, later), News::kNone);  // A restart.
  EXPECT_EQ(twins.OnRival(kC, StartId{10}, later + kLease, later), News::kNone);
  EXPECT_EQ(twins.OnRival(kC, rival, later + kLease, later), News::kTwin);
  EXPECT_EQ(twins.OnRival(kC, rival, later + kLease, later), News::kNone);
}

TEST_F(FailureDetectorTest, APeerIsUpFromTheRefreshAfterItsGrantUntilItsGoodbye) {
  detector.OnHeartbeat(kB, kStart);
  EXPECT_FALSE(detector.Refresh(kStart).any);
  EXPECT_FALSE(detector.IsSilent(kB, kStart));
  detector.OnGrant(kB, kStart + kLease);
  EXPECT_FALSE(detector.IsUp(kB));
  EXPECT_EQ(detector.Refresh(kStart).up_or_down, Nodes{kB});
  EXPECT_TRUE(detector.IsUp(kB));
  detector.OnGoodbye(kB);
  EXPECT_EQ(detector.Refresh(kStart).up_or_down, Nodes{kB});
  EXPECT_FALSE(detector.AnyIsUp());
  EXPECT_TRUE(detector.IsSilent(kB, kStart));
}

TEST_F(FailureDetectorTest, ProbationDoublesWhileAPeerKeepsGoingDown) {
  Time now = kStart;
  // Returns how many leases the peer takes to become steady. It goes down `stays` after that.
  const auto probation = [&](Duration stays) {
    detector.OnGrant(kB, kNever);
    int passed = 0;
    for (detector.Refresh(now); !detector.IsSteady(kB); ++passed) detector.Refresh(now += kLease);
    detector.OnNewStart(kB);
    detector.Refresh(now += stays);
    return passed;
  };
  for (const int expected : {3, 6, 12, 24, 24}) EXPECT_EQ(probation(kLease), expected);
  EXPECT_EQ(probation(48 * kLease), 24);
  EXPECT_EQ(probation(kLease), 3);
}

TEST_F(LeasesTest, AStartWaitsOutTheGrantsOfTheLastOne) {
  leases.Grant(kB, kStart);  // A shorter grant does not end the old one.
  EXPECT_FALSE(leases.Refresh(kStart + 3 * kLease - 1ms));
  EXPECT_TRUE(leases.old_grants_run());
  EXPECT_TRUE(leases.IsGranted(kB));
  EXPECT_TRUE(leases.Refresh(kStart + 3 * kLease));
  EXPECT_FALSE(leases.old_grants_run());
  EXPECT_FALSE(leases.IsGranted(kB));
}

TEST_F(LeasesTest, TheEpochGivenRisesThroughWithdrawalsForgettingAndRestarts) {
  const Epoch first = leases.EpochGivenTo(kB);
  leases.Withdraw(kB);
  const Epoch second = leases.EpochGivenTo(kB);
  EXPECT_GT(second, first);
  leases.Forget(kB, kStart + 3 * kLease);
  leases.Meet(kB);
  EXPECT_GT(leases.EpochGivenTo(kB), second);
  ++identity.start_count;
  Leases restarted(identity, kLease, received, kStart);
  restarted.Meet(kB);
  EXPECT_GT(restarted.EpochGivenTo(kB), leases.EpochGivenTo(kB));
}

TEST_F(LeasesTest, AGrantCountsFromTheHeartbeatLessDriftAndOnlyInTheLatestEpoch) {
  const DirectoryId directory{2};
  const std::vector<Following> voters{{kSelf, DirectoryId{1}, Epoch{}}, {kB, directory, Epoch{5}}};
  HeartbeatReply reply{
      .start = {}, .number = 3, .sent_at = kStart, .epoch = Epoch{5}, .grant = 500ms};
  EXPECT_EQ(leases.OnReply(kB, directory, reply), kStart + 470ms);
  EXPECT_TRUE(received.HoldsLease(voters, kStart + 469ms));
  EXPECT_FALSE(received.HoldsLease(voters, kStart + 470ms));
  EXPECT_TRUE(leases.HasAnswered(kB, 3));
  EXPECT_EQ(leases.ShortestLease(), 500ms);

  reply.epoch = Epoch{4};
  EXPECT_FALSE(leases.OnReply(kB, directory, reply));
  leases.OnNewDirectory(kB);
  EXPECT_FALSE(received.HoldsLease(voters, kStart));
  EXPECT_TRUE(leases.OnReply(kB, DirectoryId{22}, reply));
}

TEST_F(RouterTest, OnlyADirectFrameToAnUpgradedPeerIsPacked) {
  const auto is_packed = [&](NodeId to) {
    frames.Send(to, GroupId{0}, 1, Message(Accepted{}));
    frames.Flush();
    return DecodeFrame(Bytes(transport.last_frame)).value_or(Envelope{}).packed;
  };
  EXPECT_FALSE(is_packed(kC));
  software.Set(kC, {kRelease});
  EXPECT_TRUE(is_packed(kC));
  frames.SetRelays(kC, {kB});
  EXPECT_FALSE(is_packed(kC));
  frames.SetRelays(kC, {});
  software.Set(kC, {});
  EXPECT_FALSE(is_packed(kC));
}

TEST_F(RouterTest, LargeFramesLeaveOffTheLoopAndOnlyHeartbeatsPassThem) {
  frames.Send(kB, GroupId{0}, 1, Forward{Value(std::string(2000, 'v'))});
  frames.Flush();
  frames.Send(kC, GroupId{0}, 1, Message(Fetch{}));
  frames.Send(kD, {}, Heartbeat{});
  frames.Flush();
  EXPECT_EQ(transport.sent_to, Nodes{kD});
  executor.RunAll();
  frames.Send(kB, GroupId{0}, 1, Message(Fetch{}));
  frames.Flush();
  EXPECT_EQ(transport.sent_to, (Nodes{kD, kB, kC, kB}));
}

TEST_F(RouterTest, ASenderThatLagsShowsABacklogAndThenDropsFrames) {
  for (int round = 0; round < 20; ++round) {
    EXPECT_EQ(frames.Backlog(kB) > 0, round >= 2);
    frames.Send(kB, GroupId{0}, 1, Forward{Value(std::string(2000, 'v'))});
    frames.Flush();
  }
  executor.RunAll();
  EXPECT_EQ(transport.sent_to.size(), 5U);
  EXPECT_EQ(frames.Backlog(kB), 0U);
}

TEST_F(RouterTest, ItTakesTheShortestDetourUntilTheDirectWayWorks) {
  router.OnHeartbeat(kB, {.routes = {Route{kD, kC}}});
  router.Refresh(kStart);
  EXPECT_EQ(router.RouteTo(kC), Route{});  // Node 2 itself is not reached.
  router.OnDirectReply(kB, kStart);
  router.Refresh(kStart);
  EXPECT_EQ(router.RouteTo(kC), (Route{kB, kD, kC}));
  router.OnHeartbeat(kB, {.routes = {Route{kSelf, kC}}});
  router.Refresh(kStart);
  EXPECT_EQ(router.RouteTo(kC), Route{});
  router.OnHeartbeat(kB, {.direct = {kC}});
  router.Refresh(kStart);
  EXPECT_EQ(router.RelaysTo(kC), Nodes{kB});

  frames.Send(kC, GroupId{0}, 1, Message(Fetch{}));
  frames.Flush();
  EXPECT_EQ(transport.sent_to, Nodes{kB});

  router.OnDirectReply(kC, kStart + 1ms);
  router.Refresh(kStart + kLease / 2);
  Heartbeat offers;
  router.Describe(offers);
  EXPECT_EQ(offers.Reached(), std::vector{kC});
}

TEST_F(HealthTest, AReportLapsesWithSilenceAndANewStartIsNotReadmittedUnasked) {
  const Heartbeat heartbeat{.fit = true, .disk_full = true, .priority = 4, .auto_readmit = true};
  Hear(kB, heartbeat);
  EXPECT_FALSE(health.OnHeartbeat(kB, heartbeat));
  health.Refresh(kStart + kLease - 1ms);
  EXPECT_TRUE(health.Of(kB).fit);
  health.Refresh(kStart + kLease);
  EXPECT_FALSE(health.Of(kB).fit);
  EXPECT_FALSE(health.Of(kB).disk_full);
  EXPECT_EQ(health.Of(kB).priority, 4U);
  health.OnNewStart(kB);
  EXPECT_FALSE(health.Of(kB).auto_readmit);
  EXPECT_TRUE(health.OnHeartbeat(kB, heartbeat));
}

TEST_F(HealthTest, AFullNodeStaysFitUnlessTheOthersHaveRoom) {
  own.SetDisk(/*works=*/true, /*full=*/true, /*whole=*/true);
  EXPECT_TRUE(own.Refresh());
  own.SetOthersHaveRoom(true);
  EXPECT_FALSE(own.IsFit());
  EXPECT_TRUE(own.up());
  EXPECT_TRUE(own.Refresh());
  EXPECT_FALSE(own.up());
}

TEST_F(HealthTest, OnlyTheDirectoryThatHoldsASeatCountsForAMajority) {
  Hear(kB, Healthy(kC));
  EXPECT_EQ(quorum_health.FindNeeds().For(kB), Need::kNeeded);
  EXPECT_EQ(quorum_health.FindNeeds().For(kC), Need::kSpare);
  EXPECT_EQ(quorum_health.FindNeeds().For(kD), Need::kUnshared);
  EXPECT_FALSE(quorum_health.OthersHaveRoom());
  Hear(kC, Healthy(kB));
  EXPECT_TRUE(quorum_health.OthersHaveRoom());
  EXPECT_TRUE(quorum_health.CheckSafeToStop().ok());

  Envelope wiped = From(kC);
  wiped.directory = DirectoryId{33};
  starts.Believe(wiped, 0);
  EXPECT_FALSE(quorum_health.OthersHaveRoom());
  EXPECT_EQ(quorum_health.CheckSafeToStop().message(),
            "a group has no majority without this node: node 3 has lost its data directory");
}

TEST_F(HealthTest, EachGroupWithoutAMajorityGivesItsReasons) {
  const Membership members{.version = 1,
                           .voters = {kSelf, kD},
                           .seats = {{kSelf, DirectoryId{1}}, {kD, DirectoryId{44}}}};
  quorums.Set(GroupId{1}, &members, /*with_former=*/false);
  Meet(kD);
  Hear(kB, Healthy(kD));
  Hear(kD, Healthy(kB));
  EXPECT_TRUE(quorum_health.CheckSafeToStop().message().ends_with(
      "node 3 is down or cannot vote, node 4 has lost its data directory"));
}

TEST_F(HealthTest, APeerThatLagsIsBlamedOnlyIfNothingElseIs) {
  Heartbeat lagging = Healthy(kC);
  lagging.behind = true;
  Hear(kB, lagging);
  EXPECT_EQ(quorum_health.CheckSafeToStop().message(),
            "a group has no majority without this node: node 3 is down or cannot vote");
  Hear(kC, Healthy(kB));
  EXPECT_TRUE(quorum_health.CheckSafeToStop().message().ends_with(
      ": node 2 has a group that lags or has no master, here or elsewhere"));
}

TEST_F(PeersTest, ANodeMustHoldAsManyGroupsAsItsPeersGiveItSeatsIn) {
  const Roster founders = std::exchange(identity.roster, {});
  identity.directory = DirectoryId{11};
  SeatCheck check(identity, quorums, starts, detector, reporter, kLease, kStart - 5 * kLease);
  check.Refresh(kStart);
  identity.roster = founders;
  const auto after_claim = [&](NodeId node, std::uint64_t seats) {
    Hear(node, {});
    check.OnHeartbeat(node, {.fit = true, .seats = seats}, kStart);
    check.Refresh(kStart);
    return check.status().code();
  };
  EXPECT_EQ(after_claim(kB, 1), StatusCode::kNotReady);
  EXPECT_EQ(after_claim(kC, 2), StatusCode::kNotMember);
  const Membership members{.version = 2, .voters = {kSelf, kB, kC}, .seats = founders};
  quorums.Set(GroupId{1}, &members, /*with_former=*/false);
  EXPECT_EQ(after_claim(kC, 2), StatusCode::kOk);
  EXPECT_EQ(after_claim(kC, 3), StatusCode::kOk);  // A later move is no loss.
}

TEST_F(PeersTest, APeerThatReturnsWithOldMembersMakesNoNodeThinkThatItHasLostItsDirectory) {
  identity.directory = DirectoryId{11};  // That of a node which has joined.
  SeatCheck check(identity, quorums, starts, detector, reporter, kLease, kStart - 5 * kLease);
  Hear(kC, {});
  check.OnHeartbeat(kC, {.fit = true, .seats = 5}, kStart);
  check.Refresh(kStart);
  EXPECT_TRUE(check.status().ok());
}

TEST_F(PeersTest, ASilentPeerHoldsUpOnlyANodeThatMayHaveBeenWipedAndOnlyForALease) {
  SeatCheck check(identity, quorums, starts, detector, reporter, kLease, kStart);
  check.Refresh(kStart);
  EXPECT_TRUE(check.status().ok());
  identity.directory = DirectoryId{11};
  check.Refresh(kStart);
  EXPECT_EQ(check.status().code(), StatusCode::kNotReady);
  check.Refresh(kStart + kLease);
  EXPECT_TRUE(check.status().ok());
}

TEST_F(HealthTest, FullPeersBlockOnlyIfNoMajorityHasRoom) {
  Hear(kB, {.fit = true, .disk_full = true});
  EXPECT_EQ(quorum_health.BlockingFullPeers(), Nodes{kB});
  Hear(kC, Healthy(kB));
  EXPECT_EQ(quorum_health.BlockingFullPeers(), Nodes{});
}

TEST_F(PeerDiscoveryTest, WhileAPeerIsHeardOnlyItsBelievedStartCanMoveIt) {
  Envelope hearsay = From(kB);
  hearsay.heartbeat = Heartbeat{.addresses = {{kD, "d:1"}}};
  EXPECT_EQ(discovery.Learn(hearsay, kStart), Nodes{kD});
  Meet(kD);
  Hear(kD, {});

  hearsay.heartbeat->addresses[kD] = "d:2";
  Envelope twin = From(kD, 2);
  twin.heartbeat = hearsay.heartbeat;
  EXPECT_EQ(discovery.Learn(hearsay, kStart), Nodes{});
  discovery.Learn(twin, kStart);
  EXPECT_EQ(transport.told[kD], "d:1");

  Envelope itself = From(kD);
  itself.heartbeat = hearsay.heartbeat;
  discovery.Learn(itself, kStart);
  EXPECT_EQ(transport.told[kD], "d:2");
}

TEST_F(PeerDiscoveryTest, ItTellsOfThePeersThatTheReceiverDoesNotReach) {
  Heartbeat heartbeat;
  discovery.Tell(kB, {kC}, kStart, heartbeat);
  EXPECT_EQ(heartbeat.addresses.size(), 1U);
  EXPECT_TRUE(heartbeat.old_addresses.empty());
  discovery.Tell(kB, {}, kStart, heartbeat);
  EXPECT_EQ(heartbeat.old_addresses[kC], "c:1");
}

TEST_F(PeerDiscoveryTest, ANodeThatIsCutOffForgetsNobody) {
  Envelope hearsay = From(kB);
  hearsay.heartbeat = Heartbeat{.old_addresses = {{kD, "d:1"}}};
  discovery.Learn(hearsay, kStart);
  Meet(kD);
  EXPECT_EQ(discovery.ForgetSilent(kStart + 30 * kLease), Nodes{});
  detector.OnGrant(kB, kNever);
  detector.Refresh(kStart + 30 * kLease);
  EXPECT_EQ(discovery.ForgetSilent(kStart + 59 * kLease), Nodes{});
  EXPECT_EQ(discovery.ForgetSilent(kStart + 60 * kLease), Nodes{kD});
  EXPECT_EQ(transport.told[kD], "");
}

TEST_F(PeersTest, AnUnreadableLogIsSetAsideThoughAPeerCallsItAnOldCopy) {
  DirectoryGuard unreadable({.unreadable = Status(StatusCode::kCorruption, "damaged")}, identity,
                            options, quorums, reporter, kStart);
  unreadable.MarkOldCopy("a peer says so");
  EXPECT_EQ(unreadable.standing(), DirectoryGuard::Standing::kUnreadable);
  unreadable.OnSetAside();
  EXPECT_TRUE(unreadable.trusted());
}

TEST(HeartbeatTimerTest, AnExtraHeartbeatGoesToFewAndPutsOffNoRegularOne) {
  HeartbeatTimer timer(kLease);
  timer.OnSent(kStart, /*to_all=*/true);
  const Nodes members{kB};
  timer.WantNext(&members);
  EXPECT_TRUE(timer.IsFor(kB, kLease, kStart + 90ms));
  EXPECT_FALSE(timer.IsFor(kC, kLease, kStart + 90ms));
  timer.OnSent(kStart + 90ms, /*to_all=*/false);
  EXPECT_EQ(timer.DueAt(kLease, kStart + 90ms), kStart + 100ms);
  EXPECT_TRUE(timer.IsFor(kC, kLease, kStart + 100ms));
}

TEST(ReleaseLogTest, APeerIsHurriedWhileReleasesDoNotFit) {
  ReleaseLog log;
  for (std::uint64_t id = 0; id < 5000; ++id) log.Add({GroupId{id}, {}, {}});
  for (const bool more : {true, false}) {
    Heartbeat heartbeat;
    log.Describe(kB, heartbeat);
    EXPECT_EQ(log.OnAcknowledged(kB, heartbeat.released), more);
  }
}

TEST(HeartbeatTimerTest, HeartbeatsComeFasterWhileOneIsWantedOrAfterNews) {
  HeartbeatTimer timer(kLease);
  EXPECT_TRUE(timer.IsDue(kLease, Time{}));
  timer.OnSent(kStart, /*to_all=*/true);
  EXPECT_EQ(timer.last(), 1U);
  EXPECT_EQ(timer.DueAt(kLease, kStart), kStart + 100ms);
  timer.Want(1);
  EXPECT_FALSE(timer.wanted());
  timer.WantNext();
  EXPECT_EQ(timer.DueAt(kLease, kStart), kStart + 20ms);
  timer.OnSent(kStart, /*to_all=*/true);
  timer.SpeedUp(kStart);
  EXPECT_EQ(timer.DueAt(kLease, kStart + 249ms), kStart + 20ms);
  EXPECT_EQ(timer.DueAt(kLease, kStart + 250ms), kStart + 100ms);
}

TEST(ReleaseLogTest, APeerIsToldEachGroupsLastReleaseUntilItAcknowledgesAndAgainAfterItsRestart) {
  ReleaseLog log;
  const auto pending = [&] {
    Heartbeat heartbeat;
    log.Describe(kB, heartbeat);
    return heartbeat.releases.size();
  };
  for (const int group : {0, 1, 0}) log.Add({GroupId{group}, Ballot{}});
  EXPECT_EQ(pending(), 2U);
  EXPECT_FALSE(log.OnAcknowledged(kB, {2, 3}));  // That would leave a gap.
  EXPECT_FALSE(log.OnAcknowledged(kB, {0, 2}));  // The rest is newer than that heartbeat.
  EXPECT_EQ(pending(), 1U);
  EXPECT_FALSE(log.OnAcknowledged(kB, {2, 3}));
  EXPECT_EQ(pending(), 0U);
  log.ForgetPeer(kB);
  EXPECT_EQ(pending(), 2U);
}

}  // namespace
}  // namespace synod::peers_test
