// multiRead, getEphemerals, getAllChildrenNumber, whoAmI and the word conf.
#include "coordinator/fixture.h"
#include "coordinator/overview.h"

namespace coordinator::test {
namespace {

class LookupTest : public TwoServers {
 protected:
  // The body of the reply, which must be a success.
  static std::string Answer(User& user, const Ask& ask) {
    user.Replies();
    user.Send({ask});
    const std::string frame = std::exchange(user.received, {});
    EXPECT_EQ(Reader(frame.substr(16)).Int(), 0);
    return frame.substr(20);
  }

  static std::vector<std::string> Strings(const std::string& body) {
    std::vector<std::string> strings;
    for (Reader in(std::string_view(body).substr(4)); !in.rest().empty();) {
      strings.emplace_back(in.String());
    }
    return strings;
  }

  static Ask MultiRead(const std::vector<Ask>& parts) {
    return {OpCode::kMultiRead, Multi(parts).body};
  }
};

TEST_F(LookupTest, EachPartOfAMultiReadSucceedsOrFailsAloneAndSetsNoWatch) {
  Do({Create("/x", "data"), Create("/x/y"), Create("/own", "", 0, {{kMayRead, "ip", "::1"}})});
  User user(b);
  const Ask children = Look(OpCode::kGetChildren, "/x", true);
  const std::string body = Answer(user, MultiRead({GetData("/absent"), GetData("/x", true),
                                                   GetData("/own"), GetData("bad"), children}));
  EXPECT_THAT(Word(b, "mntr"), HasSubstr("zk_watch_count\t0\n"));

  std::string expected;
  Writer out(expected);
  const auto failure = [&](Error error) { out.Int(-1).Bool(false).Int(error).Int(error); };
  failure(Error::kNoNode);
  out.Int(OpCode::kGetData).Bool(false).Int(0).Raw(Answer(user, GetData("/x")));
  failure(Error::kNoAuth);
  failure(Error::kBadArguments);
  out.Int(OpCode::kGetChildren).Bool(false).Int(0).Int(1).String("y");
  out.Int(-1).Bool(true).Int(-1);
  EXPECT_EQ(body, expected);
}

TEST_F(LookupTest, AMultiReadHasABoundedReplyAndHoldsNoWrites) {
  Do({Create("/big", std::string(1'000'000, 'x'))});
  User user(a);
  user.Send({MultiRead(std::vector(kMaxMultiParts, GetData("/big"))), GetData("/")});
  EXPECT_THAT(user.Replies(), ElementsAre("1: -8", "2: ok"));
  EXPECT_THAT(a.logged, HasSubstr("its reply is above 16 MiB"));
  user.Send({MultiRead({Delete("/big")})});
  EXPECT_TRUE(user.Ended());
  EXPECT_TRUE(Exists("/big"));
}

TEST_F(LookupTest, GetEphemeralsListsTheSessionsOwnByPrefix) {
  User before(a);
  User user(a);
  User after(a);
  before.Send({Create("/a-before", "", kEphemeral)});
  after.Send({Create("/a-after", "", kEphemeral)});
  user.Send({Create("/a"), Create("/a/1", "", kEphemeral), Create("/ab", "", kEphemeral),
             Create("/b", "", kEphemeral), CreateContainer("/a/c")});
  a.Settle();
  const auto list = [&](std::string_view prefix) {
    return Strings(Answer(user, OnPath(OpCode::kGetEphemerals, prefix)));
  };
  for (const char* all : {"/", "", " "}) EXPECT_THAT(list(all), ElementsAre("/a/1", "/ab", "/b"));
  EXPECT_THAT(list("/a"), ElementsAre("/a/1", "/ab"));
  EXPECT_THAT(list("/a/"), ElementsAre("/a/1"));
  EXPECT_THAT(list("/c"), IsEmpty());
}

TEST_F(LookupTest, GetAllChildrenNumberCountsAllLevelsAndNeedsTheRightToRead) {
  Do({Create("/a"), Create("/a/b"), Create("/a/b/c"), Create("/a0"), Create("/a0/b"),
      Create("/own", "", 0, {{kMayRead, "ip", "::1"}})});
  User user(b);
  const auto count = [](std::string_view path) {
    return OnPath(OpCode::kGetAllChildrenNumber, path);
  };
  user.Send({count("/own"), count("/absent"), count("a")});
  EXPECT_THAT(user.Replies(), ElementsAre("1: -102", "2: -101", "3: -8"));
  EXPECT_EQ(Reader(Answer(user, count("/a"))).Int(), 2);
  EXPECT_EQ(Reader(Answer(user, count("/"))).Int(), 9);
}

TEST_F(LookupTest, WhoAmINamesTheAddressAndTheUsersWithoutTheirHashes) {
  User user(a);
  user.Send({Auth("ann:secret")});
  EXPECT_THAT(Strings(Answer(user, {OpCode::kWhoAmI})),
              ElementsAre("ip", "127.0.0.1", "digest", "ann"));
}

TEST(OverviewTest, ItShowsTheClustersMembersAndCountsThoseThatAreUp) {
  Config config = ParseConfig(
                      "dataDir=/d\nserver.0=a:1:2;h:3\nserver.2=b:1:2:observer;4\n"
                      "server.3=[::1]:1:2\nserver.4=removed:1:2")
                      .value();
  ASSERT_TRUE(ApplyMyId("2", config).ok());
  using synod::NodeId;
  const NodeId zero{UINT64_MAX};
  const Overview overview = MakeOverview(config, {{NodeId{2}, NodeId{3}, zero}, {NodeId{9}}, 26},
                                         {{NodeId{3}, "", false},
                                          {NodeId{4}, "", true},
                                          {NodeId{9}, "new:7", true},
                                          {zero, "", true}});
  EXPECT_THAT((std::vector{overview.voters, overview.followers, overview.observers}),
              ElementsAre(3, 1, 1));
  EXPECT_EQ(overview.conf,
            "clientPort=4\nsecureClientPort=-1\ndataDir=/d/synod\ndataLogDir=/d/synod\n"
            "tickTime=3000\nmaxClientCnxns=60\nminSessionTimeout=6000\nmaxSessionTimeout=60000\n"
            "serverId=2\nelectionPort=2\nquorumPort=1\npeerType=0\nmembership: \n"
            "server.2=b:1:2:participant;4\nserver.3=[::1]:1:2:participant\n"
            "server.0=a:1:2:participant;h:3\nserver.9=new:7:0:observer\nversion=1a\n");
}

}  // namespace
}  // namespace coordinator::test
