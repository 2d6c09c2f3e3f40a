// Expiry, tags and commands of many keys, in running nodes of synod-kv.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <future>

#include "cluster/client.h"
#include "cluster/kv_bare_node.h"
#include "kv/commands.h"
#include "kv/placement.h"
#include "kv/reader.h"
#include "kv/store.h"

namespace synod::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

constexpr std::uint64_t kKvGroups = 4;
constexpr const char* kCrossSlot = "-CROSSSLOT Keys in request don't hash to the same slot";

std::uint64_t ChosenInAll(const KvCluster& cluster) {
  std::uint64_t sum = 0;
  for (std::uint64_t group = 0; group < kKvGroups; ++group) sum += cluster.Info(1, group, "chosen");
  return sum;
}

class KvKeysTest : public testing::Test {
 protected:
  int Start() {
    cluster_.StartAll();
    return cluster_.port(1);
  }

  KvCluster cluster_{1, kKvGroups};
  Client client_{Start()};
  const std::string a_ = cluster_.KeyIn(0);
  const std::string b_ = cluster_.KeyIn(1);
};

TEST_F(KvKeysTest, OnlyReadsAndDelCrossGroups) {
  ASSERT_EQ(client_.Call({"EXISTS", a_, b_, cluster_.KeyIn(2), cluster_.KeyIn(3)}), ":0");
  const std::uint64_t before = ChosenInAll(cluster_);
  EXPECT_EQ(client_.Call({"MSET", a_, "1", b_, "2"}), kCrossSlot);
  EXPECT_EQ(client_.Call({"MSETNX", a_, "1", a_, "1", b_, "2"}), kCrossSlot);
  EXPECT_EQ(client_.Call({"MGET", a_, b_}), "*[(nil)][(nil)]");
  EXPECT_EQ(ChosenInAll(cluster_), before);

  EXPECT_EQ(client_.Call({"MSET", a_, "1", '{' + a_ + "}x", "2"}), "+OK");
  EXPECT_EQ(client_.Call({"MSET", '{' + a_ + "}x", "9", '{' + b_ + "}x", "9"}), kCrossSlot);
  EXPECT_EQ(client_.Call({"SET", b_, "3"}), "+OK");
  EXPECT_EQ(client_.Call({"MGET", b_, '{' + a_ + "}x", a_, b_}), "*[$3][$2][$1][$3]");
  EXPECT_EQ(client_.Call({"DEL", a_, b_, '{' + a_ + "}x", '{' + b_ + "}x"}), ":3");
}

TEST_F(KvKeysTest, NobodySeesHalfAnMset) {
  constexpr int kRounds = 500;
  std::string pipeline;
  for (int i = 1; i <= kRounds; ++i) {
    pipeline += Client::Encode({"MSET", "{t}a", std::to_string(i), "{t}b", std::to_string(i)});
    if (i % 5 == 0) pipeline += Client::Encode({"GET", "{t}a"});  // Ends a batch.
  }
  client_.Send(pipeline);
  Client reader(cluster_.port(1));
  EXPECT_TRUE(Eventually([&] {
    const std::string both = reader.Call({"MGET", "{t}a", "{t}b"}).substr(1);
    EXPECT_EQ(both.substr(0, both.size() / 2), both.substr(both.size() / 2));
    return both.starts_with("[$" + std::to_string(kRounds));
  }));
}

TEST_F(KvKeysTest, RepliesAndArgumentsStopAtTheirLimits) {
  const std::string big(9 << 20, 'x');
  const Arguments keys{a_, b_, '{' + a_ + "}1", '{' + a_ + "}2"};
  for (const std::string& key : keys) ASSERT_EQ(client_.Call({"SET", key, big}), "+OK");
  // One group needs more than its even share.
  EXPECT_EQ(client_.Call({"MGET", keys[0], keys[1], keys[2]}).size(), 3 * (big.size() + 3) + 1);
  EXPECT_THAT(client_.Call({"MGET", keys[0], keys[1], keys[2], keys[3]}),
              StartsWith("-ERR the read failed: a reply may have 32 MiB"));

  Arguments most(kv::kMaxRequestWords, a_);
  most[0] = "MGET";
  EXPECT_THAT(client_.Call(most), HasSubstr("a reply may have 32 MiB"));
  most[0] = "EXISTS";
  EXPECT_EQ(client_.Call(most), ":65535");
  client_.Send("*65537\r\n");
  EXPECT_THAT(client_.Receive(), HasSubstr("may have 65536 words"));
}

TEST_F(KvKeysTest, WritesThatReturnValuesWaitForAClientThatDoesNotRead) {
  constexpr int kWrites = 100;
  const std::string value(1 << 20, 'x');
  ASSERT_EQ(client_.Call({"SET", "big", value}), "+OK");
  std::string pipeline;
  for (int i = 0; i < kWrites; ++i) pipeline += "SET big v NX GET\r\n";
  client_.Send(pipeline + "DEL big\r\n");
  Client other(cluster_.port(1));
  for (int i = 0; i < 2 * kWrites; ++i) ASSERT_EQ(other.Call({"SETNX", "big", "v"}), ":0");
  for (int i = 0; i < kWrites; ++i) ASSERT_TRUE(client_.Receive() == '$' + value) << i;
  EXPECT_EQ(client_.Receive(), ":1");
}

TEST_F(KvKeysTest, ABrowserRunsNoCommand) {
  for (const std::string method : {"POST", "GET", "PUT", "OPTIONS"}) {
    Client browser(cluster_.port(1));
    browser.Send(method + " / HTTP/1.1\r\nhOST: localhost\r\n\r\nSET a 1\r\n");
    std::string reply;
    while ((reply = browser.Receive()).starts_with("-ERR")) continue;
    EXPECT_EQ(reply, kClosed) << method;
  }
  EXPECT_EQ(client_.Call({"EXISTS", "a"}), ":0");
}

TEST_F(KvKeysTest, InfoGivesTheSectionsAskedFor) {
  EXPECT_EQ(client_.Call({"INFO", "SYNOD"}), "$# Synod\r\nnode_id:1\r\ngroups:4\r\n");
  EXPECT_EQ(client_.Call({"INFO", "nosuch"}), "$");
  EXPECT_THAT(client_.Call({"INFO", "all"}), HasSubstr("redis_version:"));
  EXPECT_TRUE(Eventually([&] {
    return client_.Call({"INFO", "clients"}) ==
           "$# Clients\r\nconnected_clients:1\r\nmaxclients:700\r\n";
  }));
}

TEST_F(KvKeysTest, UntouchedKeysLeaveTheDiskAndNothingElseIsWritten) {
  ASSERT_EQ(client_.Call({"SET", cluster_.KeyIn(2), "v"}), "+OK");
  const std::uint64_t quiet = cluster_.Info(1, 2, "chosen");
  ASSERT_EQ(client_.Call({"SET", b_, "v", "EX", "100000"}), "+OK");
  const std::uint64_t waiting = cluster_.Info(1, 1, "chosen");
  ASSERT_EQ(client_.Call({"SET", a_, "v"}), "+OK");
  const std::uint64_t first = cluster_.Info(1, 0, "chosen");
  ASSERT_EQ(client_.Call({"SET", a_, "v", "PX", "500"}), "+OK");

  ASSERT_TRUE(Eventually([&] { return cluster_.Info(1, 0, "executed") >= first + 2; }));
  EXPECT_EQ(cluster_.Info(1, 1, "chosen"), waiting);
  EXPECT_EQ(cluster_.Info(1, 2, "chosen"), quiet);
  cluster_.Stop(1, SIGTERM);
  const auto database =
      std::make_shared<ldb::Database>(kv::DatabaseOptions(cluster_.directory() / "1/kv"));
  EXPECT_EQ(ldb::Shard(database, GroupId{0}).Get(kv::Row(kv::Space::kValue, a_)).value(),
            std::nullopt);
  EXPECT_EQ(ldb::Shard(database, GroupId{1}).Get(kv::Row(kv::Space::kValue, b_)).value(), "v");
}

TEST(KvExpiryTest, AReadNeitherExpiresAKeyByItsOwnClockNorMissesOneThatIsDue) {
  KvCluster cluster(1, kKvGroups);
  const BareNode bare(cluster, 1);
  samples::Holdings holdings(*bare.node);
  const kv::Reader reader(*bare.node, holdings, kv::Now() + std::chrono::minutes(1));
  const GroupId group = bare.node->GroupOf("k");
  const auto exists = [&](const std::string& key, kv::Millis now) {
    const auto reply = std::make_shared<std::promise<std::string>>();
    reader.Ask(group, {{{kv::Probe::kExists, key}}, now}, [reply](auto got) {
      reply->set_value(got.ok() ? got.value().at(0) : got.status().ToString());
    });
    return reply->get_future().get();
  };
  ASSERT_TRUE(bare.Write({"SET", "k", "v", "EX", "100000"}).ok());
  EXPECT_EQ(exists("k", INT64_MAX), ":1\r\n");

  ASSERT_TRUE(bare.Write({"SET", "k", "v", "PX", "20"}).ok());
  const kv::Millis written = reader.TimeOf(group);
  ASSERT_TRUE(Eventually([&] { return reader.TimeOf(group) > written + 20; }));
  EXPECT_EQ(exists("k", 1), ":1\r\n") << "nobody has seen it expire";
  EXPECT_EQ(exists("k", reader.TimeOf(group)), ":0\r\n");
  EXPECT_EQ(exists("k", 1), ":0\r\n");
}

TEST(KvExpiryTest, DeadlinesOutliveTheirMasterAndARestart) {
  KvCluster cluster(3, 1);
  cluster.StartAll();
  const int master = cluster.AwaitMasters(1);
  const int other = master % 3 + 1;
  Client client(cluster.port(other));
  ASSERT_EQ(client.Call({"SET", "long", "v", "EX", "100000"}), "+OK");
  ASSERT_EQ(client.Call({"SET", "short", "v", "PX", "300"}), "+OK");
  cluster.Kill({master});
  EXPECT_TRUE(Eventually([&] { return client.Call({"TTL", "short"}) == ":-2"; }));
  cluster.Start(master);
  for (int id = 1; id <= 3; ++id) {
    Client each(cluster.port(id));
    EXPECT_EQ(each.Call({"MGET", "short", "long"}), "*[(nil)][$v]");
    EXPECT_NEAR(std::stoi(each.Call({"TTL", "long"}).substr(1)), 99700, 300);
  }
}

// Before a 1.0 node uses a key with a tag, it has the group of the whole key sealed. It then sends
// the command to the group of the tag, provided that the sealed group does not hold the key.
TEST(KvUpgradeTest, SharesKeysWithTagsWithANodeThatSealsAsRelease10Does) {
  KvCluster cluster(2, kKvGroups);
  std::string key = "{t}";
  while (GroupOf(key, kKvGroups) == kv::GroupOfTag(key, kKvGroups)) key += 'x';
  const GroupId whole = GroupOf(key, kKvGroups);
  const BareNode old(cluster, 2);
  const auto old_has = [&](GroupId group, kv::Space space, const std::string& name) {
    // The read waits until the replica has executed all that has succeeded.
    const auto nothing = [](const kv::Store&) { return true; };
    EXPECT_TRUE(old.node->ReadWith<kv::Store>(group, kv::kStoreSmid, nothing).ok());
    const std::string row = 'g' + kv::EncodeNumber(group.value()) + static_cast<char>(space) + name;
    return old.database->Get(row).value().has_value();
  };
  cluster.Start(1);
  cluster.AwaitMasters(1);
  Client client(cluster.port(1));
  EXPECT_EQ(client.Call({"INCR", key}), ":1");
  EXPECT_FALSE(old_has(whole, kv::Space::kGroup, "sealed"));

  ASSERT_TRUE(old.node->Propose(whole, kv::kStoreSmid, "\1\x11").ok());
  ASSERT_TRUE(old.Write({"INCR", key}).ok());
  EXPECT_EQ(client.Call({"INCR", key}), ":3");
  EXPECT_EQ(client.Call({"MGET", key, cluster.KeyIn(whole.value())}).substr(0, 5), "*[$3]");
  EXPECT_TRUE(old_has(whole, kv::Space::kGroup, "sealed"));
  EXPECT_FALSE(old_has(whole, kv::Space::kValue, key));
  EXPECT_TRUE(old_has(kv::GroupOfTag(key, kKvGroups), kv::Space::kValue, key));
}

}  // namespace
}  // namespace synod::test
