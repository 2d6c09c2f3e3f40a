// Clocks that step and drift. The checker watches for two masters and for time that goes back.
#include <chrono>

#include "sim/member_scenario.h"

namespace synod::sim {
namespace {

using std::chrono::hours;

class Clocks : public MemberScenario {
 protected:
  // B alone upholds A's lease. It restarts with `new_lease`, cut off from A and beside C, which
  // wants to lead. Returns while A's lease still runs.
  void RestartTheOnlyGrantor(std::chrono::milliseconds new_lease) {
    cluster().Isolate(c_);
    cluster().RunFor(3 * lease());
    cluster().Isolate(a_);
    B().Crash();
    B().setup().lease = new_lease;
    B().Start();
    network().Mend(b_, c_);
    cluster().RunFor(lease() * 3 / 4);
  }
};

TEST_P(Clocks, WallClockStepsMoveNoMasterAndNeverTurnCommandTimeBack) {
  ASSERT_NO_FATAL_FAILURE(Found());
  const Term term = A().StatusOf(kGroup).term;
  for (Host* host : {&A(), &B()}) {
    for (const int step : {1, -1, -1, 1}) {
      host->hardware().wall_offset += hours(step);
      EXPECT_TRUE(Commits(C()));
      cluster().RunFor(2 * lease());
    }
  }
  EXPECT_EQ(A().StatusOf(kGroup).term, term);

  // The next master's clock is two hours behind the last command.
  A().hardware().wall_offset = hours(1);
  for (Host* host : {&B(), &C()}) host->hardware().wall_offset = hours(-1);
  EXPECT_TRUE(Commits(A()));
  A().CutPower();
  EXPECT_TRUE(Commits(C()));
  Settle();
}

class WrongClocks : public MemberScenario {
 protected:
  static constexpr std::chrono::days kYear{365};

  // How far the time of a new command is from the truth.
  Duration Error(Host& host) {
    EXPECT_TRUE(Commits(host));
    return abs(cluster().checker().LastTime(kGroup) - TrueTime());
  }
  WallTime TrueTime() { return kWallClockAtStart + cluster().world().now(); }
};

TEST_P(WrongClocks, AMasterWhoseClockIsFarOffSaysSoAndStampsTheMajoritysTime) {
  Create({});
  for (const NodeId id : cluster().nodes()) cluster()[id].setup().keeps_log_lines = true;
  Recover();
  Host& master = cluster()[cluster().MasterOf(kGroup)];
  for (const int sign : {1, -1}) {
    master.hardware().wall_offset = sign * kYear;
    EXPECT_LT(Error(master), lease());
    EXPECT_LT(abs(master.TimeOf(kGroup) - TrueTime()), lease());
    cluster().RunFor(12 * lease());
    const char* words =
        sign > 0 ? "365 days ahead of the majority" : "365 days behind the majority";
    EXPECT_THAT(master.StatusOfNode().clock.message(), HasSubstr(words));
    for (const NodeId id : cluster().nodes()) {
      EXPECT_EQ(cluster()[id].StatusOfNode().clock.ok(), id != master.id());
    }
    EXPECT_LT(Error(master), lease());
  }
  EXPECT_TRUE(master.HasLogged("wall clock is 365 days ahead"));
  master.hardware().wall_offset = {};
  EXPECT_TRUE(Soon([&] { return master.StatusOfNode().clock.ok(); }));
  EXPECT_TRUE(master.IsMaster(kGroup));
}

TEST_P(WrongClocks, WithoutAMajorityTimeGoesOnFromTheLastStampThroughAChangeOfMaster) {
  ASSERT_NO_FATAL_FAILURE(Found());
  A().hardware().wall_offset = kYear;
  B().hardware().wall_offset = 2 * kYear;
  cluster().RunFor(std::chrono::seconds(30));
  EXPECT_LT(Error(A()), lease());
  EXPECT_THAT(C().StatusOfNode().clock.message(), HasSubstr("no majority"));
  C().Stop();
  A().Crash();
  A().Start();
  ASSERT_NO_FATAL_FAILURE(Lead(B()));
  cluster().RunFor(std::chrono::seconds(30));
  EXPECT_LT(Error(A()), 10 * lease());

  // A majority is followed wherever it goes.
  A().hardware().wall_offset = B().hardware().wall_offset = hours(1);
  cluster().RunFor(lease());
  EXPECT_GT(Error(A()), std::chrono::minutes(59));
}

TEST_P(WrongClocks, ANewGroupWhoseClocksDisagreeTakesTheEarliest) {
  Create({.nodes = 2});
  cluster()[NodeId{1 + GetParam()}].hardware().wall_offset = kYear;
  Recover();
  EXPECT_LT(Error(cluster()[NodeId{1}]), lease());
}

TEST_P(Clocks, ASlowMasterGivesWayBeforeFastVotersChooseAnother) {
  Create({});
  Host& slow = cluster()[NodeId{1}];
  Host& fast = cluster()[NodeId{2}];
  for (const NodeId id : cluster().nodes()) {
    cluster()[id].hardware().drift_ppm = id == slow.id() ? -24'300 : 24'300;  // 4.98% apart.
  }
  for (int round = 0; round < 20; ++round) {
    Recover();
    ASSERT_NO_FATAL_FAILURE(Lead(slow));
    cluster().RunFor(lease() + cluster().world().random().UpTo(lease()));
    cluster().Isolate(slow.id());
    const Call& write = fast.Propose({});
    // The checker holds each of these to whatever has succeeded by then.
    while (write.pending() && cluster().checker().violation().empty()) {
      slow.Read({.timeout = lease() / 10, .consistency = Consistency::kLease});
      cluster().RunFor(lease() / 50);
    }
    ASSERT_TRUE(write.succeeded());
    EXPECT_FALSE(slow.IsMaster(kGroup));
  }
}

TEST_P(Clocks, ARestartedNodeWaitsOutTheLeaseThatItHadUpheld) {
  ASSERT_NO_FATAL_FAILURE(Found());
  RestartTheOnlyGrantor(cluster().config().lease);
  EXPECT_TRUE(A().IsMaster(kGroup));
  EXPECT_TRUE(Commits(C()));
}

// A start waits one of its own leases for a silent peer anyway. Here that ends long before the
// grant.
TEST_P(Clocks, ANodeThatRestartsWithAShorterLeaseWaitsOutTheLongerGrant) {
  ASSERT_NO_FATAL_FAILURE(Found());
  RestartTheOnlyGrantor(cluster().config().lease / 5);
  EXPECT_TRUE(B().StatusOfNode().directory.ok());
  EXPECT_TRUE(A().IsMaster(kGroup));
  EXPECT_TRUE(Commits(C()));
}

INSTANTIATE_TEST_SUITE_P(Seeds, Clocks, ::testing::Range(0, 2));
INSTANTIATE_TEST_SUITE_P(Seeds, WrongClocks, ::testing::Range(0, 2));

}  // namespace
}  // namespace synod::sim
