// A tree that goes back in time: restored into a new cluster, or reloaded on one server.
#include "coordinator/fixture.h"

namespace coordinator::test {
namespace {

class RestoreTest : public TwoServers {
 protected:
  static constexpr std::int64_t kLeap = 1'900'000'000'000'000;

  void EnterCluster(std::uint64_t cluster, std::uint64_t instance) {
    ASSERT_TRUE(a.service.Execute(Encode(NewCluster{cluster}), {0, instance}).ok());
  }
};

TEST_F(RestoreTest, ANewClusterEndsEverySessionAndLeapsOnce) {
  User old(a);
  old.Send({Create("/lock", "", kEphemeral), Create("/kept")});
  a.Settle();
  EnterCluster(7, kLeap);
  EXPECT_TRUE(old.Ended());
  EXPECT_EQ(User(a, &old).session, 0);

  User fresh(a);
  fresh.Send({GetData("/kept"), Create("/lock", "", kEphemeral)});
  a.Settle();
  EXPECT_THAT(fresh.Replies(), ElementsAre("1: ok", "2: ok /lock"));
  EXPECT_GT(fresh.zxid, kLeap);
  EXPECT_GT(fresh.session, kLeap / 1000 << 16);

  EnterCluster(7, kLeap + 1000);
  EXPECT_FALSE(fresh.Ended());
  EnterCluster(8, kLeap + 1000);
  EXPECT_TRUE(fresh.Ended());
}

TEST_F(RestoreTest, OnlyAStateThatNamesAClusterHasTheSecondFormat) {
  EXPECT_EQ(Parts(a.service.TakeSnapshot()).bytes["sessions"][3], 1);
  EXPECT_EQ(Encode(NewCluster{7}), std::string("ZK\2\5\0\0\0\0\0\0\0\7", 12));

  // Release 1.0 passes over this one, so every replica must.
  ASSERT_TRUE(a.service.Execute(std::string("ZK\1\5\0\0\0\0\0\0\0\7", 12), {0, kLeap}).ok());
  EXPECT_EQ(a.service.RecordedCluster(), 0);

  EnterCluster(7, kLeap);
  Parts snapshot(a.service.TakeSnapshot());
  EXPECT_EQ(snapshot.bytes["sessions"][3], 2);
  ASSERT_TRUE(b.service.Restore(snapshot).ok());
  EXPECT_EQ(b.service.RecordedCluster(), 7);
}

TEST_F(RestoreTest, AHeldHandshakeGoesOnOnceItIsReleasedOrEndsWithoutAMaster) {
  a.service.HoldHandshakes(true);
  Socket socket(a);
  socket.Write(Hello(4000, 5, "0123456789abcdef", /*zxid=*/200));
  EXPECT_THAT(a.pending, IsEmpty());
  EnterCluster(7, kLeap);
  a.service.HoldHandshakes(false);
  socket.Pump();
  a.Settle();
  EXPECT_TRUE(socket.Ended());
  EXPECT_EQ(socket.received.substr(4, 16), std::string(16, '\0')) << "the session has expired";

  b.service.HoldHandshakes(true);
  b.serving = false;
  Socket waiting(b);
  waiting.Write(Hello(4000));
  Pass(2 * kTick);
  EXPECT_TRUE(waiting.Ended());
}

TEST_F(RestoreTest, AReplayGivesTheSameStateAndNoEventOrReplyASecondTime) {
  User user(b);
  user.Send({Create("/x", "1"), SetData("/x", "2"), GetData("/x", true)});
  Settle();
  EXPECT_THAT(user.Replies(), ElementsAre("1: ok /x", "2: ok", "3: ok 2"));

  b.service.Reset();
  b.executed = 0;
  b.ExecuteAll();
  EXPECT_THAT(user.Replies(), IsEmpty());
  EXPECT_TRUE(user.Ended());
  EXPECT_EQ(Items(b.service.TakeDigest()).items, Items(a.service.TakeDigest()).items);
  EXPECT_EQ(User(b, &user).session, user.session);
}

}  // namespace
}  // namespace coordinator::test
