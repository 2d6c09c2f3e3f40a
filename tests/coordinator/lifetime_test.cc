// Containers and TTL nodes.
#include "coordinator/fixture.h"

namespace coordinator::test {
namespace {

using ::testing::Optional;

class LifetimeTest : public TwoServers {
 protected:
  static constexpr std::int64_t kGrace = 60'000;

  // As Synod would, on both servers at the same place in the log.
  void WakeUp(std::int64_t time_ms) {
    Settle();
    for (Site* site : {&a, &b}) site->service.WakeUp(time_ms);
  }

  // The scripted log's commands are a millisecond apart, from the end of its first second. So
  // this is the wake-up of a deadline `ms` after one of its first hundred.
  static std::int64_t After(std::int64_t ms) { return 1100 + ms; }
};

TEST_F(LifetimeTest, AContainerGoesOnceItHasBeenEmptyForTheGracePeriod) {
  Do({CreateContainer("/c")});
  EXPECT_EQ(a.service.NextWakeUp(), std::nullopt) << "it has never had a child";
  Do({Create("/c/kept"), Create("/c/mine", "", kEphemeral)});
  EXPECT_EQ(a.service.NextWakeUp(), std::nullopt);
  Do({Delete("/c/kept")});
  EXPECT_THAT(b.service.NextWakeUp(), Optional(After(kGrace)));

  User watcher(b);
  watcher.Send({GetData("/c", true), Look(OpCode::kGetChildren, "/", true)});
  watcher.Replies();
  WakeUp(kGrace);
  EXPECT_THAT(watcher.Replies(), IsEmpty());
  WakeUp(After(kGrace));
  EXPECT_THAT(watcher.Replies(), ElementsAre("event 2 /c", "event 4 /"));
  EXPECT_EQ(a.service.NextWakeUp(), std::nullopt);
  EXPECT_EQ(Items(a.service.TakeDigest()).items, Items(b.service.TakeDigest()).items);
}

TEST_F(LifetimeTest, ANewChildSavesAContainerAndNestedOnesGoOneAfterTheOther) {
  Do({CreateContainer("/c"), CreateContainer("/c/d"), Create("/c/d/x"), Delete("/c/d/x"),
      Create("/c/d/y")});
  WakeUp(10 * kGrace);
  Do({Delete("/c/d/y")});
  WakeUp(20 * kGrace);
  EXPECT_FALSE(Exists("/c/d"));
  EXPECT_TRUE(Exists("/c"));
  EXPECT_THAT(a.service.NextWakeUp(), Optional(21 * kGrace));
  WakeUp(21 * kGrace);
  EXPECT_FALSE(Exists("/c"));
}

TEST_F(LifetimeTest, TheGracePeriodIsThatOfTheCreatingServer) {
  Site hasty(world, {.container_grace_ms = 500});
  User user(hasty);
  user.Send({CreateContainer("/c"), Create("/c/x"), Delete("/c/x")});
  hasty.Settle();
  Settle();
  EXPECT_THAT(a.service.NextWakeUp(), Optional(After(500)));
}

TEST_F(LifetimeTest, ATtlCountsFromTheLastWriteAndWaitsForTheChildren) {
  Do({CreateTtl("/t", 5000), CreateTtl("/n-", 9000, CreateMode::kTtlSequential)});
  EXPECT_THAT(a.service.NextWakeUp(), Optional(After(5000)));
  world.start_ms += 2000;
  Do({SetData("/t", "touched")});
  EXPECT_THAT(a.service.NextWakeUp(), Optional(After(7000)));
  Do({Create("/t/child")});
  WakeUp(After(8000));
  EXPECT_TRUE(Exists("/t"));
  Do({Delete("/t/child")});
  WakeUp(After(8000));
  EXPECT_FALSE(Exists("/t"));
  EXPECT_TRUE(Exists("/n-0000000001"));
  Do({Delete("/n-0000000001"), Create("/n-0000000001")});
  EXPECT_EQ(a.service.NextWakeUp(), std::nullopt);
}

TEST_F(LifetimeTest, ManyGoInSeveralWakeUpsEachWithItsOwnZxid) {
  Do({Multi(std::vector(1500, CreateTtl("/n-", 100, CreateMode::kTtlSequential)))});
  User user(a);
  user.Ping();
  user.Replies();
  const Zxid before = user.zxid;
  WakeUp(After(100));
  EXPECT_THAT(a.service.NextWakeUp(), Optional(After(100)));
  WakeUp(After(100));
  user.Ping();
  user.Replies();
  EXPECT_EQ(user.zxid, before + 1500);
}

TEST_F(LifetimeTest, AFailedMultiLeavesTheDeadlinesAsTheyWere) {
  Do({CreateContainer("/c"), Create("/c/x"), CreateTtl("/t", 5000)});
  const Parts before(a.service.TakeSnapshot());
  Do({Multi({Delete("/c/x"), Delete("/t"), CreateTtl("/soon", 1), Delete("/absent")})});
  EXPECT_EQ(Parts(a.service.TakeSnapshot()).bytes["nodes"], before.bytes.at("nodes"));
  EXPECT_THAT(a.service.NextWakeUp(), Optional(After(5000)));
}

TEST_F(LifetimeTest, ABadModeOrTtlIsRefused) {
  User user(a);
  user.Send({CreateTtl("/x", 0), CreateTtl("/x", -1), CreateTtl("/x", kMaxTtlMs + 1),
             CreateTtl("/x", 1, CreateMode::kEphemeral), CreateTtl("/x", 1, CreateMode::kContainer),
             Create("/x", "", 5), Create("/x", "", 7), CreateTtl("/x", kMaxTtlMs)});
  a.Settle();
  EXPECT_THAT(user.Replies(), ElementsAre("1: -8", "2: -8", "3: -8", "4: -8", "5: -8", "6: -8",
                                          "7: -8", "8: ok /x"));
}

TEST_F(LifetimeTest, ASnapshotKeepsTheDeadlinesAndHasTheThirdFormatOnlyThen) {
  Do({Create("/plain")});
  EXPECT_EQ(Parts(a.service.TakeSnapshot()).bytes["sessions"][3], 1);
  Do({CreateContainer("/c"), Create("/c/x"), Delete("/c/x"), CreateContainer("/unused"),
      CreateTtl("/t", 5000)});
  Parts snapshot(a.service.TakeSnapshot());
  EXPECT_EQ(snapshot.bytes["sessions"][3], 3);
  b.service.Reset();
  ASSERT_TRUE(b.service.Restore(snapshot).ok());
  for (const std::int64_t due : {After(5000), After(kGrace)}) {
    EXPECT_THAT(b.service.NextWakeUp(), Optional(due));
    WakeUp(due);
    EXPECT_EQ(Items(b.service.TakeDigest()).items, Items(a.service.TakeDigest()).items);
  }
  EXPECT_EQ(b.service.NextWakeUp(), std::nullopt);
}

TEST_F(LifetimeTest, WhileAMemberIsOldTheyFailAsInItsReleaseAndItCanReadTheLog) {
  a.old_member = synod::NodeId{3};
  User user(a);
  user.Send({CreateContainer("/c"), CreateTtl("/t", 1), Create("/c", "", 4),
             Multi({Create("/m"), CreateContainer("/m/c")}), Create("/plain")});
  a.Settle();
  EXPECT_THAT(user.Replies(), ElementsAre("1: -6", "2: -6", "3: -6", "4: ok", "5: ok /plain"));
  EXPECT_FALSE(Exists("/m"));
  EXPECT_THAT(a.logged, HasSubstr("until all servers are upgraded. Node 3 is not."));
  for (const std::string& command : world.log) EXPECT_EQ(command[2], 1);
  EXPECT_EQ(Parts(a.service.TakeSnapshot()).bytes["sessions"][3], 1);

  // A replay does the same, though all are upgraded by then.
  b.ExecuteAll();
  EXPECT_EQ(Items(b.service.TakeDigest()).items, Items(a.service.TakeDigest()).items);
}

TEST_F(LifetimeTest, SynodChecksTheMembersUntilTheFirstHasBeenCreated) {
  User user(a);
  user.Send({Create("/plain")});
  user.Send({CreateContainer("/first")});
  EXPECT_EQ(a.pending.at(0).min_application_version, 0);
  EXPECT_EQ(a.pending.at(1).min_application_version, kVersionWithExpiringNodes);
  a.Settle();
  user.Send({CreateContainer("/second")});
  user.Send({Create("/other")});
  EXPECT_EQ(a.pending.at(0).min_application_version, 0);
  EXPECT_EQ(a.pending.at(0).value[2], 3);
  EXPECT_EQ(a.pending.at(1).value[2], 1);
}

}  // namespace
}  // namespace coordinator::test
