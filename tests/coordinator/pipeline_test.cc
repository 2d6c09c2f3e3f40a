// The order of one connection's requests, replies and events, and its limits.
#include "coordinator/fixture.h"

namespace coordinator::test {
namespace {

using ChainTest = TwoServers;

TEST_F(ChainTest, AReadSeesTheWritesBeforeItAndNoneAfter) {
  User user(a);
  user.Send({GetData("/x"), Create("/x", "1"), GetData("/x"), SetData("/x", "2"), GetData("/x")});
  EXPECT_THAT(user.Replies(), ElementsAre("1: -101"));
  a.Settle();
  EXPECT_THAT(user.Replies(), ElementsAre("2: ok /x", "3: ok 1", "4: ok", "5: ok 2"));
}

TEST_F(ChainTest, OnlyItsOwnConnectionWaitsForAWriteAndNoPingDoes) {
  User writer(a);
  User reader(a);
  writer.Send({Create("/x"), Create("bad"), GetData("/")});
  writer.Ping();
  reader.Send({GetData("/x")});
  EXPECT_THAT(writer.Replies(), ElementsAre("pong"));
  EXPECT_THAT(reader.Replies(), ElementsAre("1: -101"));
  a.Settle();
  EXPECT_THAT(writer.Replies(), ElementsAre("1: ok /x", "2: -8", "3: ok"));
}

TEST_F(ChainTest, AReadWaitsForARoundOfCatchingUpThatBeganAfterIt) {
  User first(b);
  User second(b);
  User third(b);
  b.holds_reads = true;
  first.Send({GetData("/x")});
  second.Send({GetData("/x")});
  third.Send({GetData("/x")});
  third.Ping();
  EXPECT_THAT(third.Replies(), ElementsAre("pong"));
  ASSERT_EQ(b.held_reads.size(), 1);
  b.held_reads[0]();
  EXPECT_THAT(first.Replies(), ElementsAre("1: -101"));
  EXPECT_THAT(second.Replies(), IsEmpty());
  EXPECT_THAT(third.Replies(), IsEmpty());

  Do({Create("/x", "new")});
  ASSERT_EQ(b.held_reads.size(), 2);
  b.held_reads[1]();
  EXPECT_THAT(second.Replies(), ElementsAre("1: ok new"));
  EXPECT_THAT(third.Replies(), ElementsAre("1: ok new"));
}

TEST_F(ChainTest, WritesThatComeTogetherShareAProposal) {
  User user(a);
  user.Send(std::vector(100, Create("/n-", "", kSequential)));
  EXPECT_EQ(a.pending.size(), 1);
}

TEST_F(ChainTest, NoWriteTakesEffectAfterALostOne) {
  User user(b);
  user.Send({Create("/first")});
  user.Send({Create("/lost")});
  user.Send({Create("/later")});
  b.Choose();
  b.Lose();
  Settle();
  EXPECT_THAT(user.Replies(), ElementsAre("1: ok /first"));
  EXPECT_TRUE(user.Ended());
  EXPECT_FALSE(Exists("/later"));
}

TEST_F(ChainTest, AGapEndsTheConnectionEvenBeforeTheLossIsReported) {
  User user(b);
  user.Send({Create("/lost")});
  user.Send({Create("/later")});
  b.TakeOldest();
  Settle();
  EXPECT_THAT(user.Replies(), IsEmpty());
  EXPECT_TRUE(user.Ended());
  EXPECT_FALSE(Exists("/later"));
}

TEST_F(ChainTest, ARefusalInsideTheCallEndsTheConnection) {
  User user(a);
  a.refuses = true;
  user.Send({Create("/x")});
  EXPECT_TRUE(user.Ended());
}

TEST_F(ChainTest, CredentialsCountFromTheirPlaceInThePipeline) {
  Do({Auth("ann:secret"), Create("/own", "x", 0, {{kMayDoAll, "auth", ""}})});
  User user(a);
  user.Send({SetData("/own", "early"), GetData("/own"), Auth("ann:secret"), SetData("/own", "late"),
             GetData("/own")});
  a.Settle();
  EXPECT_THAT(user.Replies(), ElementsAre("1: -102", "2: -102", "3: ok", "4: ok", "5: ok late"));
}

TEST_F(ChainTest, NothingIsReadAfterCloseSession) {
  User user(a);
  user.Send({{OpCode::kCloseSession}, Create("/x")});
  a.Settle();
  EXPECT_THAT(user.Replies(), ElementsAre("1: ok"));
  EXPECT_TRUE(user.Ended());
  EXPECT_FALSE(Exists("/x"));
}

TEST_F(ChainTest, AnEventFollowsTheReplyThatSetItsWatchAndPrecedesTheChange) {
  User user(a);
  user.Send({Create("/x", "1"), GetData("/x", true), SetData("/x", "2"), SetData("/x", "3")});
  a.Settle();
  EXPECT_THAT(user.Replies(), ElementsAre("1: ok /x", "2: ok 1", "event 3 /x", "3: ok", "4: ok"));
}

TEST_F(ChainTest, ADeleteGivesOneEventForTheNodeAndOneForItsParent) {
  Do({Create("/x")});
  User user(b);
  user.Send({GetData("/x", true), Look(OpCode::kGetChildren, "/x", true),
             Look(OpCode::kGetChildren, "/", true), GetData("/absent", true)});
  user.Replies();
  EXPECT_THAT(Word(b, "mntr"), HasSubstr("zk_watch_count\t3\n"));
  Do({Delete("/x"), Create("/absent")});
  EXPECT_THAT(user.Replies(), ElementsAre("event 2 /x", "event 4 /"));
  EXPECT_THAT(Word(b, "mntr"), HasSubstr("zk_watch_count\t0\n"));
}

TEST_F(ChainTest, AFailedMultiChangesNothingAndFiresNoWatch) {
  Do({Create("/x", "old")});
  User user(a);
  user.Send({GetData("/x", true)});
  user.Replies();
  const Parts before(a.service.TakeSnapshot());
  user.Send(
      {Multi({SetData("/x", "new"), Create("/x/n-", "", kSequential | kEphemeral), Delete("/x")})});
  a.Settle();
  EXPECT_THAT(user.Replies(), ElementsAre("2: ok"));
  EXPECT_EQ(Parts(a.service.TakeSnapshot()).bytes["nodes"], before.bytes.at("nodes"));
  EXPECT_THAT(Word(a, "mntr"), HasSubstr("zk_ephemerals_count\t0\n"));
}

TEST_F(ChainTest, SetWatchesReportsWhatWasMissedAndSetsTheRest) {
  Do({Create("/same"), Create("/changed"), Create("/gone"), Create("/parent")});
  User user(b);
  user.Ping();
  user.Replies();
  Do({SetData("/changed", ""), Delete("/gone"), Create("/new"), Create("/parent/child")});
  user.Send({SetWatches(user.zxid, {{"/same", "/changed", "/gone", "no path"},
                                    {"/new", "/absent", ""},
                                    {"/same", "/parent", "/gone"}})});
  EXPECT_THAT(user.Replies(), ElementsAre("event 3 /changed", "event 2 /gone", "event 1 /new",
                                          "event 4 /parent", "event 2 /gone", "1: ok"));
  Do({SetData("/changed", ""), SetData("/same", ""), Create("/absent"), Create("/same/child")});
  EXPECT_THAT(user.Replies(), ElementsAre("event 3 /same", "event 1 /absent", "event 4 /same"));
}

TEST_F(ChainTest, AConnectionThatEndsLeavesNothingBehind) {
  {
    User user(a);
    user.Send({GetData("/", true), Create("/x"), GetData("/")});
    EXPECT_THAT(Word(a, "mntr"), HasSubstr("zk_outstanding_requests\t2\n"));
  }
  a.Settle();
  EXPECT_THAT(Word(a, "mntr"), HasSubstr("zk_outstanding_requests\t0\n"));
  EXPECT_THAT(Word(a, "mntr"), HasSubstr("zk_watch_count\t0\n"));
}

TEST_F(ChainTest, StalledWritesStopTheReadingAndThenAllGoThrough) {
  Do({Create("/x")});
  User user(a);
  user.Send(std::vector(40, SetData("/x", std::string(256 << 10, 'x'))));
  EXPECT_GT(user.unread.size(), 5 << 20);
  std::size_t replies = 0;
  while (!a.pending.empty()) {
    a.Choose();
    replies += user.Replies().size();
  }
  EXPECT_EQ(replies, 40);
}

TEST_F(ChainTest, OnceTheServerIsFullEachConnectionKeepsAnAllowance) {
  Do({Create("/x")});
  User small(a);
  std::deque<User> users;
  for (int i = 0; i < 6; ++i) users.emplace_back(a);
  for (User& user : users) user.Send(std::vector(8, SetData("/x", std::string(512 << 10, 'x'))));
  EXPECT_EQ(a.pending.size(), 4 * 8 + 2);
  small.Send(std::vector(200, SetData("/x", "")));
  small.Ping();
  EXPECT_THAT(small.Replies(), ElementsAre("pong"));
  for (std::size_t replies = 0; replies < 6 * 8;) {
    a.Choose();
    for (User& user : users) replies += user.Replies().size();
  }
}

TEST_F(ChainTest, AClientThatDoesNotReadCannotMakeRepliesPileUp) {
  Do({Create("/big", std::string(100'000, 'x'))});
  User user(a);
  user.Block(true);
  user.Send({Create("/first")});
  user.Send(std::vector(200, GetData("/big")));
  user.Send({Create("/second")});
  a.Settle();
  user.Pump();
  EXPECT_THAT(a.pending, IsEmpty());
  EXPECT_THAT(Word(a, "mntr"), HasSubstr("zk_outstanding_requests\t190\n"));

  user.Block(false);
  a.Settle();
  const std::vector<std::string> replies = user.Replies();
  ASSERT_EQ(replies.size(), 202);
  EXPECT_EQ(replies.back(), "202: ok /second");
}

TEST_F(ChainTest, OneRequestCannotSwellIntoMoreThanAMebibyteOfAcls) {
  User user(a);
  for (char name = 'a'; name < 'a' + 16; ++name) user.Send({Auth(std::string(250, name) + ":x")});
  const Ask create = Create("/n-", "", kSequential, Acl(200, {kMayDoAll, "auth", ""}));
  user.Send({Multi(std::vector(250, create))});
  a.Settle();
  EXPECT_THAT(Word(a, "mntr"), HasSubstr("zk_znode_count\t4\n"));
  user.Send({Multi(std::vector(200, create)), Auth("one:more")});
  a.Settle();
  EXPECT_THAT(Word(a, "mntr"), HasSubstr("zk_znode_count\t204\n"));
  EXPECT_EQ(user.Replies().back(), "19: -115");
}

TEST_F(ChainTest, AMultiWithTooManyPartsEndsTheConnection) {
  User user(a);
  user.Send({Multi(std::vector(kMaxMultiParts, Delete("/x")))});
  a.Settle();
  user.Send({Multi(std::vector(kMaxMultiParts + 1, Delete("/x")))});
  EXPECT_THAT(user.Replies(), ElementsAre("1: ok"));
  EXPECT_TRUE(user.Ended());
}

TEST_F(ChainTest, TooManyWatchesEndTheConnection) {
  User user(a);
  for (int i = 0; i < 64 && !user.Ended(); ++i) {
    user.Send({Look(OpCode::kExists, '/' + std::to_string(i) + std::string(1'000'000, 'x'), true)});
  }
  EXPECT_EQ(user.Replies().size(), 33);
  EXPECT_THAT(a.logged, HasSubstr("watches take more than 32 MiB"));
}

TEST_F(ChainTest, AnUnsupportedFeatureIsNamedOnceAndKeepsTheConnection) {
  User user(a);
  user.Send({{OpCode::kReconfig}, {OpCode::kReconfig}, GetData("/")});
  EXPECT_THAT(user.Replies(), ElementsAre("1: -6", "2: -6", "3: ok"));
  EXPECT_EQ(a.logged, "127.0.0.1 asked for reconfig, which is not supported\n");
  EXPECT_THAT(Word(a, "stat"), HasSubstr("stat is not supported"));
  EXPECT_EQ(Word(a, "RUOK\r\n"), "imok");
}

}  // namespace
}  // namespace coordinator::test
