// Processes that are killed, and the syncs that make that safe.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <csignal>
#include <list>

#include "cluster/client.h"
#include "cluster/kv_cluster.h"
#include "cluster/writer.h"

namespace synod::test {
namespace {

class KillTest : public testing::Test {
 protected:
  static constexpr int kWritersPerNode = 3;

  void SetUp() override {
    cluster_.StartAll();
    for (int i = 0; i < 3 * kWritersPerNode; ++i)
      writers_.emplace_back(cluster_.port(i % 3 + 1), i);
  }

  // Waits until each writer on a live node has had more writes acknowledged.
  bool WritesGoOn(int dead_node = 0) {
    std::vector<std::pair<const Writer*, int>> goals;
    int index = 0;
    for (const Writer& writer : writers_) {
      if (index++ % 3 + 1 != dead_node) goals.emplace_back(&writer, writer.acknowledged() + 20);
    }
    return Eventually([&] {
      return std::ranges::all_of(
          goals, [](const auto& goal) { return goal.first->acknowledged() >= goal.second; });
    });
  }

  void CheckEveryNode() {
    for (Writer& writer : writers_) writer.Stop();
    for (int id = 1; id <= 3; ++id) {
      Client client(cluster_.port(id));
      for (const Writer& writer : writers_) writer.Check(client);
    }
  }

  KvCluster cluster_{3, 8};
  std::list<Writer> writers_;
};

TEST_F(KillTest, OneNodeAtATime) {
  ASSERT_TRUE(WritesGoOn());
  for (int round = 0; round < 2; ++round) {
    const int master = cluster_.AwaitMasters(1);
    cluster_.Kill({master});
    ASSERT_TRUE(WritesGoOn(master));
    cluster_.Start(master);
    ASSERT_TRUE(WritesGoOn());
  }
  CheckEveryNode();
}

TEST_F(KillTest, AllNodesAtOnce) {
  ASSERT_TRUE(WritesGoOn());
  for (int round = 0; round < 2; ++round) {
    cluster_.Kill({1, 2, 3});
    cluster_.StartAll();
    ASSERT_TRUE(WritesGoOn());
  }
  CheckEveryNode();
}

TEST(MinorityTest, AnswersNoReadAndErrsHonestly) {
  KvCluster cluster(3, 1, {"--timeout_ms=500"});
  cluster.StartAll();
  const int master = cluster.AwaitMasters(1);
  cluster.Kill({master % 3 + 1, (master + 1) % 3 + 1});
  Client client(cluster.port(master));
  const std::string first = client.Call({"SET", "first", "v"});
  EXPECT_THAT(client.Call({"GET", "first"}), testing::StartsWith("-ERR the read failed"));
  const std::string second = client.Call({"SET", "second", "v"});

  cluster.Start(master % 3 + 1);
  ASSERT_TRUE(Eventually([&] { return client.Call({"SET", "other", "v"}) == "+OK"; }));
  for (const auto& [key, reply] : {std::pair{"first", first}, std::pair{"second", second}}) {
    if (reply.starts_with("-UNKNOWN ")) continue;
    EXPECT_THAT(reply, testing::StartsWith("-ERR "));
    std::string value;
    ASSERT_TRUE(Eventually([&] { return !(value = client.Call({"GET", key})).starts_with('-'); }));
    EXPECT_EQ(value, "(nil)");
  }
}

// The "calls" of the last row of `strace -c -U calls`.
int TotalCalls(const std::filesystem::path& summary) {
  std::string text;
  EXPECT_TRUE(Eventually([&] { return (text = ReadFile(summary)).ends_with("total\n"); })) << text;
  return std::stoi(text.substr(text.rfind('\n', text.size() - 2)));
}

TEST(SyncTest, BusyGroupsShareTheirSyncs) {
  constexpr int kGroups = 100;
  constexpr int kRounds = 150;
  KvCluster cluster(3, kGroups);
  const auto summary = [&](int id) { return cluster.directory() / ("syncs" + std::to_string(id)); };
  for (int id = 1; id <= 3; ++id) {
    // LeakSanitizer cannot run under ptrace. The delay makes the result the same on any disk.
    cluster.Start(id, {"strace", "-D", "-f", "--seccomp-bpf", "-c", "-U", "calls", "-o",
                       summary(id), "-E", "LSAN_OPTIONS=detect_leaks=0", "-e",
                       "trace=fsync,fdatasync", "-e", "inject=fsync,fdatasync:delay_exit=5ms"});
  }
  cluster.AwaitMasters(1);

  std::vector<std::pair<Client, std::string>> clients;
  clients.reserve(kGroups);
  for (int group = 0; group < kGroups; ++group) {
    clients.emplace_back(Client(cluster.port(group % 3 + 1)),
                         Client::Encode({"INCR", cluster.KeyIn(group)}));
  }
  for (int round = 1; round <= kRounds; ++round) {
    for (auto& [client, command] : clients) client.Send(command);
    for (auto& [client, command] : clients)
      ASSERT_EQ(client.Receive(), ':' + std::to_string(round));
  }

  int all_syncs = 0;
  for (int id = 1; id <= 3; ++id) {
    cluster.Stop(id, SIGTERM);
    const int syncs = TotalCalls(summary(id));
    EXPECT_LT(syncs, kGroups * kRounds / 5) << "node " << id;
    all_syncs += syncs;
  }
  // A round begins after the last has ended, so each needs new syncs on two nodes.
  EXPECT_GE(all_syncs, 2 * kRounds);
  RecordProperty("syncs", all_syncs);
}

}  // namespace
}  // namespace synod::test
