// Who may connect, and who may see a node and its changes.
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "coordinator/fixture.h"

namespace coordinator::test {
namespace {

class ReadRightTest : public TwoServers {
 protected:
  const Acl owners_{{kMayDoAll, "auth", ""}, {kMayDoAll & ~kMayRead, "world", "anyone"}};
  const Ask owner_ = Auth("ann:secret");
};

TEST_F(ReadRightTest, ExistsNeedsItAndSetsNoWatchWithoutIt) {
  Do({owner_, Create("/own", "", 0, owners_)});
  User user(b);
  user.Send({Look(OpCode::kExists, "/own", true), Look(OpCode::kExists, "/own/absent")});
  EXPECT_THAT(user.Replies(), ElementsAre("1: -102", "2: -101"));
  EXPECT_THAT(Word(b, "mntr"), HasSubstr("zk_watch_count\t0\n"));
  user.Send({owner_, Look(OpCode::kExists, "/own")});
  EXPECT_THAT(user.Replies(), ElementsAre("3: ok", "4: ok"));
}

TEST_F(ReadRightTest, AnEventNeedsItOnItsOwnNodeAtTheTimeOfTheChange) {
  Do({Create("/data"), Create("/gone"), Create("/parent"), Create("/open")});
  User stranger(b);
  User ann(b);
  for (User* user : {&stranger, &ann}) {
    user->Send(
        {Look(OpCode::kExists, "/new", true), GetData("/data", true), GetData("/gone", true),
         Look(OpCode::kGetChildren, "/gone", true), Look(OpCode::kGetChildren, "/parent", true),
         Look(OpCode::kGetChildren, "/open", true), Auth(user == &ann ? "ann:secret" : "x:y")});
    user->Replies();
  }
  Do({owner_, SetAcl("/data", owners_), SetAcl("/gone", owners_), SetAcl("/parent", owners_),
      Create("/new", "", 0, owners_), SetData("/data", "x"), Delete("/gone"),
      Create("/parent/open"), Create("/open/own", "", 0, owners_)});
  EXPECT_THAT(stranger.Replies(), ElementsAre("event 4 /open"));
  EXPECT_THAT(ann.Replies(), ElementsAre("event 1 /new", "event 3 /data", "event 2 /gone",
                                         "event 4 /parent", "event 4 /open"));
  EXPECT_THAT(Word(b, "mntr"), HasSubstr("zk_watch_count\t0\n"));
}

TEST_F(ReadRightTest, WatchesThatAreSetAgainNeedIt) {
  Do({owner_, Create("/own", "", 0, owners_)});
  const Ask missed = SetWatches(0, {{"/own"}, {"/own"}, {"/own"}});
  const Ask current = SetWatches(INT64_MAX, {{"/own"}, {}, {"/own"}});
  User stranger(b);
  User ann(b);
  stranger.Send({missed, current});
  ann.Send({owner_, missed, current});
  EXPECT_THAT(stranger.Replies(), ElementsAre("1: ok", "2: ok"));
  EXPECT_THAT(ann.Replies(), ElementsAre("1: ok", "event 3 /own", "event 1 /own", "event 4 /own",
                                         "2: ok", "3: ok"));
  Do({SetData("/own", "x"), Create("/own/child")});
  EXPECT_THAT(stranger.Replies(), IsEmpty());
  EXPECT_THAT(ann.Replies(), ElementsAre("event 3 /own", "event 4 /own"));
}

class PasswordTest : public TwoServers {
 protected:
  static ClientPolicy Guarded() {
    const std::string file = ::testing::TempDir() + "synod-password-" + std::to_string(getpid());
    std::ofstream(file) << "open:sesame\n";
    const samples::Password password = samples::Password::FromFile(file).value();
    std::filesystem::remove(file);
    return {.password = password, .listed_words = {"srvr"}};
  }

  Site guarded_{world, Guarded()};
};

TEST_F(PasswordTest, NothingIsServedBeforeIt) {
  User user(guarded_);
  user.Send({Create("/x"), GetData("/", true), Look(OpCode::kExists, "/"), Multi({Create("/x")}),
             SetWatches(0, {{"/absent"}, {}, {}}), Auth("ann:wrong"), Auth("open:sesame"),
             GetData("/")});
  EXPECT_THAT(guarded_.pending, IsEmpty());
  EXPECT_THAT(user.Replies(), ElementsAre("1: -102", "2: -102", "3: -102", "4: -102", "5: -102",
                                          "6: ok", "7: ok", "8: -102"));
  user.Send({Auth("synod:open:sesame"), Create("/x")});
  guarded_.Settle();
  EXPECT_THAT(user.Replies(), ElementsAre("9: ok", "10: ok /x"));
  EXPECT_EQ(guarded_.logged,
            "refusing the requests of 127.0.0.1 until it sends `addauth digest synod:PASSWORD`\n");

  User back(guarded_, &user);
  back.Send({GetData("/x"), Auth("synod:wrong")});
  EXPECT_THAT(back.Replies(), ElementsAre("1: -102", "2: -115"));
  EXPECT_TRUE(back.Ended());
}

TEST_F(PasswordTest, TheUserSynodIsNoIdentityAndAnyOtherIsOne) {
  const Acl creator{{kMayDoAll, "auth", ""}};
  User ann(guarded_);
  User other(guarded_);
  ann.Send({Auth("synod:open:sesame"), Auth("ann:own"), Create("/ann", "", 0, creator)});
  guarded_.Settle();
  other.Send({Auth("synod:open:sesame"), GetData("/ann")});
  EXPECT_THAT(other.Replies(), ElementsAre("1: ok", "2: -102"));

  User bob(guarded_);
  bob.Send({Auth("bob:open:sesame"), Create("/bob", "his", 0, creator), GetData("/bob")});
  guarded_.Settle();
  EXPECT_THAT(bob.Replies(), ElementsAre("1: ok", "2: ok /bob", "3: ok his"));
}

TEST_F(PasswordTest, AStrangerKeepsNeitherASessionNorALargeRequest) {
  User large(guarded_);
  large.Write(Framed(std::string(10'000, 'x')).substr(0, 4));
  EXPECT_TRUE(large.Ended());

  User pinger(guarded_);
  for (int i = 0; i < 25; ++i) {
    pinger.Ping();
    Pass(a.service.period(), {&guarded_, &a});
    guarded_.service.Tick();
  }
  EXPECT_TRUE(pinger.Ended());
  EXPECT_THAT(Word(a, "mntr"), HasSubstr("zk_global_sessions\t0\n"));
}

TEST_F(PasswordTest, OtherMachinesGetOnlyHealthChecksAndListedWords) {
  EXPECT_EQ(Word(guarded_, "ruok", "192.0.2.1"), "imok");
  EXPECT_EQ(Word(guarded_, "isro", "192.0.2.1"), "rw");
  EXPECT_THAT(Word(guarded_, "srvr", "192.0.2.1"), HasSubstr("Node count"));
  EXPECT_THAT(Word(guarded_, "mntr", "192.0.2.1"), HasSubstr("only on loopback"));
  EXPECT_THAT(Word(guarded_, "conf", "192.0.2.1"), HasSubstr("not in the whitelist"));
  EXPECT_THAT(Word(guarded_, "conf", "::1"), HasSubstr("clientPort"));
  EXPECT_THAT(Word(guarded_, "mntr", "::1"), HasSubstr("zk_znode_count"));
  EXPECT_THAT(Word(a, "mntr", "192.0.2.1"), HasSubstr("zk_znode_count"));
}

}  // namespace
}  // namespace coordinator::test
