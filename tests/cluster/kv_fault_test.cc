// synod-kv with a wrong clock, too few threads, a poison command and a replica that differs.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <deque>
#include <fstream>

#include "cluster/client.h"
#include "cluster/kv_bare_node.h"
#include "kv/record.h"

namespace synod::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Goes before a command line. `setting` is one of those in host_shim.cc.
Arguments OnFaultyHost(const std::string& setting) {
  return {"sh",
          "-c",
          "ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 exec env \"$@\"",
          "sh",
          std::string("LD_PRELOAD=") + SYNOD_HOST_SHIM,
          setting};
}

TEST(KvFaultTest, AWallClockThatIsAYearAheadChangesNoExpiry) {
  constexpr std::uint64_t kGroups = 6;
  KvCluster cluster(3, kGroups);
  const std::filesystem::path ahead = cluster.directory() / "ahead";
  const Arguments wrapper = OnFaultyHost("SYNOD_CLOCK_FILE=" + ahead.string());
  cluster.Start(1);
  cluster.Start(2);
  cluster.Start(3, wrapper);
  const auto check = [&](bool wrong) {
    Client third(cluster.port(3));
    ASSERT_TRUE(Eventually([&] {
      return third.Call({"INFO", "clock"}).ends_with("clock:ok\r\n") != wrong &&
             third.Call({"INFO", "groups"}).find("master=3") != std::string::npos;
    })) << third.Call({"INFO"});
    for (std::uint64_t group = 0; group < kGroups; ++group) {
      const std::string key = cluster.KeyIn(group);
      ASSERT_THAT(third.Call({"SET", key, "v", "EX", "3600", "NX"}),
                  testing::AnyOf("+OK", "(nil)"));
      ASSERT_EQ(third.Call({"SET", '{' + key + "}short", "v", "PX", "100"}), "+OK");
    }
    for (int id = 1; id <= 3; ++id) {
      Client client(cluster.port(id));
      for (std::uint64_t group = 0; group < kGroups; ++group) {
        const std::string key = cluster.KeyIn(group);
        EXPECT_NEAR(std::stoi(client.Call({"TTL", key}).substr(1)), 3450, 151) << id << key;
        ASSERT_TRUE(
            Eventually([&] { return client.Call({"GET", '{' + key + "}short"}) == "(nil)"; }));
        EXPECT_EQ(client.Call({"INCR", '{' + key + "}n"}).front(), ':');
      }
    }
    ASSERT_TRUE(Eventually([&] {
      const std::uint64_t chosen = cluster.Info(3, 0, "chosen");
      return third.Call({"GET", cluster.KeyIn(0)}) == "$v" &&
             cluster.Info(3, 0, "chosen") == chosen;
    })) << "a read takes the key to be due, and writes to find out";
  };
  ASSERT_NO_FATAL_FAILURE(check(false));
  std::ofstream(ahead).flush();
  ASSERT_NO_FATAL_FAILURE(check(true));
  cluster.Stop(3, SIGTERM);
  cluster.Start(3, wrapper);
  ASSERT_NO_FATAL_FAILURE(check(true));
  remove(ahead);
  check(false);
}

TEST(KvFaultTest, TooFewThreadsRefuseTheStartAndEnoughLast) {
  const KvCluster cluster(1, 1, {"--worker_threads=1"});
  for (int threads = 0; threads < 100; ++threads) {
    Arguments command = OnFaultyHost("SYNOD_MAX_THREADS=" + std::to_string(threads));
    for (const std::string& word : cluster.CommandLine(1)) command.push_back(word);
    Process node(command);
    if (!node.Prints("serving clients")) {
      ASSERT_EQ(node.Wait(), 1) << threads << ' ' << node.errors();
      ASSERT_THAT(node.errors(), testing::ContainsRegex("error: .*thread")) << threads;
      continue;
    }
    EXPECT_GT(threads, 3);
    Client client(cluster.port(1));
    // Enough for LevelDB to compact.
    for (int i = 0; i < 4; ++i)
      ASSERT_EQ(client.Call({"SET", "k", std::string(5 << 20, 'x')}), "+OK");
    node.Signal(SIGTERM);
    EXPECT_EQ(node.Wait(), 0);
    return;
  }
  FAIL() << "it never started";
}

TEST(KvFaultTest, ClientsHearOfAPoisonCommandAndASkipLeavesNoPartOfIt) {
  KvCluster cluster(1, 2);
  const GroupId group{0};
  const std::string key = cluster.KeyIn(0);
  const std::string incr = kv::Encode({kv::Kind::kIncr, {key}});
  const std::string poison = kv::Encode({kv::Kind::kExec, {"99", incr, "\1\x63"}});
  const auto await_failure = [&](const BareNode& bare) {
    EXPECT_TRUE(Eventually(
        [&] { return bare.node->GetGroupStatus(group).value().failing_command.has_value(); }));
    return bare.node->GetGroupStatus(group).value().failing_command.value();
  };
  {
    const BareNode bare(cluster, 1);
    ASSERT_TRUE(bare.Write({"INCR", key}).ok());
    bare.node->ProposeAsync(group, kv::kStoreSmid, poison, nullptr);
    await_failure(bare);
  }
  cluster.Start(1);
  Client client(cluster.port(1));
  EXPECT_THAT(client.Call({"GET", key}), HasSubstr("unexpected record of kind 99"));
  EXPECT_THAT(client.Call({"INCR", key}),
              testing::MatchesRegex("-ERR .*unexpected record of kind 99.*"));
  EXPECT_EQ(client.Call({"INCR", cluster.KeyIn(1)}), ":1");
  cluster.Stop(1, SIGTERM);
  {
    const BareNode bare(cluster, 1);
    ASSERT_EQ(bare.node->SkipCommand(group, await_failure(bare)).status().message(), "");
    ASSERT_TRUE(Eventually([&] { return bare.Write({"INCR", key}).ok(); }));
  }
  cluster.Start(1);
  EXPECT_EQ(Client(cluster.port(1)).Call({"GET", key}), "$2");
}

TEST(KvFaultTest, AChangedValueIsFoundAndItsReplicaRebuilt) {
  const KvCluster cluster(3, 1);
  const GroupId group{0};
  std::deque<BareNode> nodes;
  for (int id = 1; id <= 3; ++id) nodes.emplace_back(cluster, id);
  const auto all_match = [&] {
    const Result<Comparison> compared = nodes[0].node->CompareReplicas(group);
    return compared.ok() && compared.value().matching.size() == 3;
  };
  ASSERT_TRUE(nodes[0].Write({"SET", "k", "right", "EX", "9999"}).ok());
  ASSERT_TRUE(Eventually(all_match));

  const std::string row = 'g' + kv::EncodeNumber(0) + "dk";
  ASSERT_TRUE(nodes[2].database->Write({{row, {"wrong"}}}).ok());
  EXPECT_THAT(nodes[0].node->CompareReplicas(group).value().diverged, ElementsAre(NodeId{3}));
  ASSERT_TRUE(Eventually([&] { return !nodes[2].node->GetGroupStatus(group).value().error.ok(); }));
  ASSERT_EQ(nodes[2].node->RebuildReplica(group).status().message(), "");
  EXPECT_EQ(nodes[2].database->Get(row).value(), "right");
  EXPECT_TRUE(Eventually(all_match));
}

}  // namespace
}  // namespace synod::test
