// Transactions across the nodes and groups of synod-kv. kv_redis_test.cc compares their replies.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <future>
#include <optional>

#include "cluster/client.h"
#include "cluster/kv_bare_node.h"

namespace synod::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

// The reply to EXEC.
std::string Transact(Client& client, const std::vector<Arguments>& commands) {
  EXPECT_EQ(client.Call({"MULTI"}), "+OK");
  for (const Arguments& command : commands) EXPECT_EQ(client.Call(command), "+QUEUED");
  return client.Call({"EXEC"});
}

TEST(KvTransactionTest, AcrossGroupsNothingRuns) {
  KvCluster cluster(1, 2);
  cluster.StartAll();
  Client client(cluster.port(1));
  const std::string a = cluster.KeyIn(0);
  const std::string b = cluster.KeyIn(1);
  const auto across = testing::AllOf(StartsWith("-CROSSSLOT"), HasSubstr("same {tag}"));
  EXPECT_THAT(Transact(client, {{"INCR", a}, {"INCR", b}}), across);
  EXPECT_THAT(Transact(client, {{"INCR", a}, {"MGET", a, b}}), across);
  ASSERT_EQ(client.Call({"WATCH", b}), "+OK");
  EXPECT_THAT(Transact(client, {{"INCR", a}}), across);
  EXPECT_THAT(client.Call({"WATCH", a, b}), across);
  EXPECT_THAT(Transact(client, {{"INCR", a}}), HasSubstr("an earlier WATCH"));
  EXPECT_EQ(client.Call({"EXISTS", a, b}), ":0");
  EXPECT_EQ(Transact(client, {{"INCR", a}, {"INCR", '{' + a + "}x"}, {"INFO", "synod"}}),
            "*[:1][:1][$# Synod\r\nnode_id:1\r\ngroups:2\r\n]");
}

TEST(KvTransactionTest, ALargeReplyRunsOnceAndOnePastALimitNotAtAll) {
  KvCluster cluster(1, 1);
  cluster.StartAll();
  Client client(cluster.port(1));
  const std::string big(2 << 20, 'x');
  ASSERT_EQ(client.Call({"SET", "big", big}), "+OK");
  EXPECT_TRUE(Transact(client, {{"INCR", "n"}, {"GET", "big"}}) == "*[:1][$" + big + ']');

  std::vector<Arguments> reads(17, {"GET", "big"});
  reads[0] = {"INCR", "n"};
  EXPECT_THAT(Transact(client, reads), HasSubstr("a reply may have 32 MiB"));

  ASSERT_EQ(client.Call({"MULTI"}), "+OK");
  for (int i = 0; i < 7; ++i) ASSERT_EQ(client.Call({"SET", "n", big}), "+QUEUED");
  EXPECT_EQ(client.Call({"SET", "n", big}), "-ERR a transaction may have 16 MiB");
  EXPECT_THAT(client.Call({"EXEC"}), StartsWith("-EXECABORT"));
  EXPECT_EQ(client.Call({"GET", "n"}), "$1");
}

TEST(KvTransactionTest, WatchersOnAllNodesLoseNoUpdate) {
  constexpr int kEach = 25;
  KvCluster cluster(3, 2);
  cluster.StartAll();
  const auto count = [&](int id) {
    Client client(cluster.port(id));
    for (int done = 0; done < kEach;) {
      ASSERT_EQ(client.Call({"WATCH", "n"}), "+OK");
      const std::string next = std::to_string(std::stoi(client.Call({"GET", "n"}).substr(1)) + 1);
      const std::string reply = Transact(client, {{"SET", "n", next}});
      ASSERT_THAT(reply, testing::AnyOf("*[+OK]", "(nil)"));
      done += reply == "(nil)" ? 0 : 1;
    }
  };
  Client client(cluster.port(1));
  ASSERT_EQ(client.Call({"SET", "n", "0"}), "+OK");
  std::vector<std::future<void>> counters;
  for (int id = 1; id <= 3; ++id) counters.push_back(std::async(std::launch::async, count, id));
  counters.clear();
  EXPECT_EQ(client.Call({"GET", "n"}), '$' + std::to_string(3 * kEach));

  // A write through another node counts even if it is undone, and a restart there changes nothing.
  Client calm(cluster.port(1));
  ASSERT_EQ(calm.Call({"WATCH", "{n}other"}), "+OK");
  ASSERT_EQ(client.Call({"WATCH", "n"}), "+OK");
  ASSERT_EQ(Client(cluster.port(2)).Call({"INCR", "n"}), ":76");
  ASSERT_EQ(Client(cluster.port(3)).Call({"DECR", "n"}), ":75");
  cluster.Stop(2, SIGTERM);
  cluster.Start(2);
  EXPECT_EQ(Transact(client, {{"SET", "n", "lost"}}), "(nil)");
  EXPECT_EQ(Transact(calm, {{"INCR", "n"}}), "*[:76]");
  EXPECT_EQ(Client(cluster.port(2)).Call({"GET", "n"}), "$76");
}

TEST(KvTransactionTest, IsRefusedUntilEveryMemberIsUpgraded) {
  KvCluster cluster(2, 1);
  std::optional<BareNode> old(std::in_place, cluster, 2);
  cluster.Start(1);
  cluster.AwaitMasters(1);
  Client client(cluster.port(1));
  EXPECT_THAT(Transact(client, {{"INCR", "n"}}),
              StartsWith("-ERR the command was not executed, because it needs every member up"));
  EXPECT_THAT(client.Call({"WATCH", "n"}), HasSubstr("needs every member upgraded"));
  EXPECT_EQ(client.Call({"UNWATCH"}), "+OK");
  EXPECT_EQ(client.Call({"INCR", "n"}), ":1");

  old.reset();
  cluster.Start(2);
  ASSERT_TRUE(Eventually([&] { return Transact(client, {{"INCR", "n"}}) == "*[:2]"; }));
}

}  // namespace
}  // namespace synod::test
