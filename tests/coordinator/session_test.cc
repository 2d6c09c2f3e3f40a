// Sessions that move, expire and lose their majority, in scripted time.
#include "coordinator/fixture.h"

namespace coordinator::test {
namespace {

class SessionTest : public TwoServers {
 protected:
  void Own(User& user) {
    user.Send({Create("/mine", "", kEphemeral)});
    Settle();
    ASSERT_THAT(user.Replies(), ElementsAre("1: ok /mine"));
  }
};

TEST_F(SessionTest, ASilentOneEndsAfterItsTimeoutAndWithinTwoTicks) {
  User user(b);
  Own(user);
  Pass(kTimeout);
  EXPECT_TRUE(Exists("/mine"));
  Pass(2 * kTick);
  EXPECT_FALSE(Exists("/mine"));
  EXPECT_TRUE(user.Ended());
  EXPECT_EQ(User(a, &user).session, 0);
}

TEST_F(SessionTest, PingsAtTheLastMomentKeepItAlive) {
  User user(b);
  Own(user);
  for (int i = 0; i < 5; ++i) {
    Pass(kTimeout);
    user.Ping();
    EXPECT_THAT(user.Replies(), ElementsAre("pong"));
  }
  EXPECT_TRUE(Exists("/mine"));
}

TEST_F(SessionTest, AServerWithoutClientsWritesNothing) {
  Pass(20 * kTick);
  EXPECT_THAT(world.log, IsEmpty());
}

TEST_F(SessionTest, ANewMasterStartsTheTimerAgain) {
  User user(b);
  Own(user);
  Pass(kTimeout);
  a.leads = world.term = synod::Term{7};
  Pass(kTimeout);
  EXPECT_TRUE(Exists("/mine"));
  Pass(2 * kTick);
  EXPECT_FALSE(Exists("/mine"));
}

TEST_F(SessionTest, AFormerMastersVerdictDoesNotCount) {
  User user(b);
  Own(user);
  Pass(kTimeout + 2 * kTick, {&b});
  ASSERT_EQ(a.pending.size(), 1);
  a.leads.reset();
  world.term = synod::Term{7};
  EXPECT_TRUE(Exists("/mine"));
}

TEST_F(SessionTest, ARenewalThatOvertakesTheVerdictVoidsIt) {
  User user(b);
  Own(user);
  Pass(kTimeout + 2 * kTick, {&b});
  ASSERT_EQ(a.pending.size(), 1);
  const User back(b, &user);
  EXPECT_EQ(back.session, user.session);
  EXPECT_TRUE(Exists("/mine"));
}

TEST_F(SessionTest, AServerThatIsCutOffHangsUpBeforeTheSessionCanExpire) {
  for (const bool proposals_fail : {false, true}) {
    User user(b);
    Own(user);
    Pass(kTick);
    milliseconds silence = kTick;
    for (; !user.Ended() && silence < 2 * kTimeout; silence += a.service.period()) {
      if (silence % (kTimeout / 3) == milliseconds(0)) user.Ping();
      Pass(a.service.period(), {&a});
      if (proposals_fail && !b.pending.empty()) b.Lose();
    }
    EXPECT_LT(silence, kTimeout);
    EXPECT_TRUE(Exists("/mine"));
    EXPECT_THAT(b.logged, HasSubstr("cannot be renewed"));
    Pass(kTimeout + 2 * kTick);
    EXPECT_FALSE(Exists("/mine"));
  }
}

TEST_F(SessionTest, AServerThatHasLongHadNoMasterSendsClientsAwayAtOnce) {
  User user(b);
  b.serving = false;
  Pass(kTick);
  EXPECT_FALSE(user.Ended());
  Pass(kTick);
  EXPECT_TRUE(user.Ended());
  Socket late(b);
  late.Write(Hello(4000));
  EXPECT_TRUE(late.Ended());
  EXPECT_THAT(b.pending, IsEmpty());
  EXPECT_EQ(Word(b, "isro"), "null");
  b.serving = true;
  EXPECT_EQ(User(b, &user).session, user.session);
}

TEST_F(SessionTest, TheServersOwnDelayIsNotItsClientsSilence) {
  User user(b);
  world.now += 2 * kTimeout;
  b.service.Tick();
  user.Ping();
  EXPECT_THAT(user.Replies(), ElementsAre("pong"));
}

TEST_F(SessionTest, ALostRenewalIsRepeated) {
  User user(b);
  Own(user);
  Pass(kTimeout);
  user.Ping();
  Pass(a.service.period(), {&a});
  b.Lose();
  Pass(kTimeout - kTick);
  EXPECT_FALSE(user.Ended());
  EXPECT_TRUE(Exists("/mine"));
}

TEST_F(SessionTest, AWriteThatAMoveOvertakesHasNoEffect) {
  User former(b);
  former.Send({Create("/late")});
  const User present(a, &former);
  Settle();
  EXPECT_THAT(former.Replies(), ElementsAre("1: -118"));
  EXPECT_TRUE(former.Ended());
  EXPECT_FALSE(Exists("/late"));
}

TEST_F(SessionTest, AFormerConnectionThatKnowsOfTheMoveServesNothing) {
  User reader(b);
  User pinger(b, &reader);
  const User present(b, &reader);
  reader.Send({GetData("/")});
  pinger.Ping();
  EXPECT_THAT(reader.Replies(), ElementsAre("1: -118"));
  EXPECT_THAT(pinger.Replies(), IsEmpty());
  EXPECT_TRUE(reader.Ended() && pinger.Ended());
}

TEST_F(SessionTest, AServerThatLagsCatchesUpBeforeItTakesASession) {
  User former(a);
  former.Send({Create("/x", "seen")});
  a.Settle();
  User present(b, &former);
  present.Send({GetData("/x")});
  EXPECT_THAT(present.Replies(), ElementsAre("1: ok seen"));
}

TEST_F(SessionTest, AFailedOrAbandonedHandshakeGetsNoAnswer) {
  Socket failed(a);
  failed.Write(Hello(4000));
  a.Lose();
  EXPECT_TRUE(failed.Ended());
  EXPECT_EQ(failed.received, "");

  Socket(a).Write(Hello(4000));
  Socket mute(a);
  Pass(20 * kTick);
  EXPECT_FALSE(mute.Ended());
  Pass(kTick);
  EXPECT_TRUE(mute.Ended());
  EXPECT_THAT(Word(a, "mntr"), HasSubstr("zk_global_sessions\t0\n"));
}

TEST_F(SessionTest, ASnapshotFromAPeerEndsConnectionsAndKeepsSessions) {
  User user(b);
  Own(user);
  User other(a);
  other.Send({Create("/skipped")});
  a.Settle();
  Parts snapshot(a.service.TakeSnapshot());
  ASSERT_TRUE(b.service.Restore(snapshot).ok());
  b.executed = a.executed;
  EXPECT_TRUE(user.Ended());

  User back(b, &user);
  back.Send({GetData("/skipped"), {OpCode::kCloseSession}});
  Settle();
  EXPECT_THAT(back.Replies(), ElementsAre("1: ok", "2: ok"));
  EXPECT_FALSE(Exists("/mine"));
  Settle();
  EXPECT_EQ(Parts(a.service.TakeSnapshot()).bytes, Parts(b.service.TakeSnapshot()).bytes);
}

}  // namespace
}  // namespace coordinator::test
