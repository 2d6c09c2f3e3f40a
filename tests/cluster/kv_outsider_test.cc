// A node of synod-kv that is no member serves as a member does.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "cluster/client.h"
#include "cluster/kv_cluster.h"

namespace synod::test {
namespace {

// Node 1 holds both groups, and node 2 neither.
class KvOutsiderTest : public testing::Test {
 protected:
  static int StartBoth(KvCluster& cluster) {
    cluster.StartAll();
    cluster.Start(cluster.AddJoiner(1));
    return cluster.port(2);
  }

  KvCluster cluster_{1, 2};
  Client outsider_{StartBoth(cluster_)};
  Client member_{cluster_.port(1)};
  const std::string a_ = cluster_.KeyIn(0);
  const std::string b_ = cluster_.KeyIn(1);
};

TEST_F(KvOutsiderTest, PipelinedCommandsKeepTheirOrder) {
  const std::vector<std::pair<Arguments, std::string>> script{
      {{"SET", a_, "1"}, "+OK"},
      {{"INCR", a_}, ":2"},
      {{"GET", a_}, "$2"},
      {{"STRLEN", a_}, ":1"},
      {{"TTL", a_}, ":-1"},
      {{"GET", b_}, "(nil)"},
      {{"SET", b_, ""}, "+OK"},
      {{"MGET", a_, "", b_, a_}, "*[$2][(nil)][$][$2]"},
      {{"EXISTS", a_, b_, "none"}, ":2"},
      {{"TYPE", a_}, "+string"},
      {{"DBSIZE"}, ":2"},
      {{"SCAN", "0"}, "*[$0][*[$" + a_ + "][$" + b_ + "]]"},
      {{"GETSET", a_, "3"}, "$2"},
      {{"DEL", a_, b_}, ":2"},
      {{"PTTL", a_}, ":-2"},
      {{"MEMBERS", "1"}, "*[$voters][$1][$observers][$][$version][$1]"},
      {{"INFO", "share"}, "$# Share\r\ngroups_held:0\r\ngroups_led:0\r\n"}};
  for (const auto& [words, reply] : script) outsider_.Send(Client::Encode(words));
  for (const auto& [words, reply] : script) EXPECT_EQ(outsider_.Receive(), reply) << words[0];
  EXPECT_EQ(member_.Call({"INFO", "share"}), "$# Share\r\ngroups_held:2\r\ngroups_led:2\r\n");
}

TEST_F(KvOutsiderTest, AWatchSeesAWriteThroughAMember) {
  for (const bool disturbed : {true, false}) {
    ASSERT_EQ(outsider_.Call({"WATCH", a_}), "+OK");
    ASSERT_EQ(member_.Call({"SET", disturbed ? a_ : b_, "7"}), "+OK");
    for (const Arguments& words : {Arguments{"MULTI"}, {"INCR", a_}, {"GET", a_}}) {
      ASSERT_THAT(outsider_.Call(words), testing::StartsWith("+"));
    }
    EXPECT_EQ(outsider_.Call({"EXEC"}), disturbed ? "(nil)" : "*[:8][$8]");
  }
}

TEST_F(KvOutsiderTest, KeysExpireForAllNodesAtOnce) {
  ASSERT_EQ(outsider_.Call({"SET", b_, "v", "EX", "1000"}), "+OK");
  EXPECT_THAT(std::stoi(outsider_.Call({"TTL", b_}).substr(1)),
              testing::AllOf(testing::Gt(900), testing::Le(1000)));
  for (int round = 0; round < 5; ++round) {
    ASSERT_EQ(outsider_.Call({"SET", a_, "v", "PX", "5"}), "+OK");
    ASSERT_TRUE(Eventually([&] { return outsider_.Call({"GET", a_}) == "(nil)"; }));
    EXPECT_EQ(member_.Call({"GET", a_}), "(nil)");
  }
}

TEST_F(KvOutsiderTest, LargeRepliesComeWholeUpToTheirLimit) {
  const std::string value(std::size_t{11} << 20, 'v');
  ASSERT_EQ(outsider_.Call({"SET", a_, value}), "+OK");
  EXPECT_TRUE(outsider_.Call({"GET", a_}) == '$' + value);
  EXPECT_TRUE(outsider_.Call({"MGET", a_, b_}) == "*[$" + value + "][(nil)]");
  EXPECT_THAT(outsider_.Call({"MGET", a_, a_, a_}), testing::HasSubstr("may have 32 MiB"));
}

TEST_F(KvOutsiderTest, ReadsStayCurrentAsItJoinsAndLeaves) {
  for (int round = 1; round <= 4; ++round) {
    ASSERT_EQ(outsider_.Call({"MEMBERS", round % 2 == 1 ? "OBSERVE" : "REMOVE", "2"}), "+OK");
    ASSERT_EQ(member_.Call({"INCR", a_}), ':' + std::to_string(round));
    EXPECT_EQ(outsider_.Call({"GET", a_}), '$' + std::to_string(round));
  }
}

}  // namespace
}  // namespace synod::test
