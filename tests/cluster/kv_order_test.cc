// synod-kv with --order_per_group.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <random>

#include "cluster/client.h"
#include "cluster/kv_cluster.h"

namespace synod::test {
namespace {

TEST(KvOrderTest, ARandomPipelineGetsTheRepliesOfOneSentOneByOne) {
  KvCluster cluster(3, 4, {"--order_per_group"});
  cluster.StartAll();
  std::mt19937 random(1);
  std::map<std::string, std::string> model;
  std::string pipeline;
  Arguments replies;
  const auto add = [&](const Arguments& words, std::string reply) {
    pipeline += Client::Encode(words);
    replies.push_back(std::move(reply));
  };
  const auto value = [&](const std::string& key) {
    return model.contains(key) ? '$' + model[key] : "(nil)";
  };
  const auto append = [&](const std::string& key, const std::string& suffix) {
    return ':' + std::to_string((model[key] += suffix).size());
  };
  for (int i = 0; i < 2000; ++i) {
    const std::string key = "k" + std::to_string(random() % 8);
    const std::string other = "k" + std::to_string(random() % 8);
    const std::string word = std::to_string(i);
    const auto choice = random() % 100;
    if (choice < 50) {
      add({"APPEND", key, word}, append(key, word));
    } else if (choice < 85) {
      add({"GET", key}, value(key));
    } else if (choice < 90) {
      add({"GETSET", key, word}, value(key));
      model[key] = word;
    } else if (choice < 93) {
      add({"ECHO", word}, '$' + word);
    } else if (choice < 96) {
      add({"MGET", key, other}, "*[" + value(key) + "][" + value(other) + ']');
    } else if (choice < 98) {
      const std::size_t first = model.erase(key);
      add({"DEL", key, other}, ':' + std::to_string(first + model.erase(other)));
    } else if (choice == 98) {
      add({"DBSIZE"}, ':' + std::to_string(model.size()));
    } else {
      add({"WATCH", key}, "+OK");
      add({"MULTI"}, "+OK");
      add({"APPEND", key, word}, "+QUEUED");
      add({"EXEC"}, "*[" + append(key, word) + ']');
    }
  }
  Client client(cluster.port(2));
  client.Send(pipeline);
  for (const std::string& reply : replies) ASSERT_EQ(client.Receive(), reply);
}

// Nothing is executed before the second node starts, so by then the writes have arrived.
TEST(KvOrderTest, WritesThatAlternateBetweenGroupsShareInstances) {
  constexpr int kRounds = 200;
  KvCluster cluster(2, 2, {"--order_per_group"});
  cluster.Start(1);
  std::string pipeline;
  for (int i = 0; i < kRounds; ++i) {
    pipeline += "INCR " + cluster.KeyIn(0) + "\r\nINCR " + cluster.KeyIn(1) + "\r\n";
  }
  Client client(cluster.port(1));
  client.Send(pipeline);
  cluster.Start(2);
  for (int i = 0; i < 2 * kRounds; ++i)
    ASSERT_EQ(client.Receive(), ':' + std::to_string(i / 2 + 1));
  for (const int group : {0, 1}) EXPECT_LT(cluster.Info(1, group, "chosen"), kRounds / 4);
}

TEST(KvOrderTest, LargeRepliesOfSeveralGroupsFitASmallBudget) {
  constexpr int kGroups = 4;
  KvCluster cluster(1, kGroups, {"--order_per_group", "--client_memory=2MiB"});
  cluster.StartAll();
  Client client(cluster.port(1));
  const auto value = [](int group) {
    return std::string(std::size_t{48} << (10 + 2 * group), 'v');
  };
  for (int group = 0; group < kGroups; ++group) {
    ASSERT_EQ(client.Call({"SET", cluster.KeyIn(group), value(group)}), "+OK");
  }
  std::string pipeline;
  for (int i = 0; i < 40; ++i) {
    const std::string key = cluster.KeyIn(i % kGroups);
    pipeline += i % 5 == 0 ? "SET " + key + " v NX GET\r\n" : "GET " + key + "\r\n";
  }
  client.Send(pipeline);
  for (int i = 0; i < 40; ++i) ASSERT_TRUE(client.Receive() == '$' + value(i % kGroups)) << i;
}

}  // namespace
}  // namespace synod::test
