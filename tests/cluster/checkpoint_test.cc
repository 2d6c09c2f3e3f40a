// Processes of synod-kv that checkpoint, trim, restart and send each other their state.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <map>
#include <random>

#include "cluster/client.h"
#include "cluster/kv_cluster.h"
#include "kv/rows.h"
#include "leveldb/database.h"

namespace synod::test {
namespace {

using testing::HasSubstr;

constexpr std::uint64_t kTrimmedGroups = 2;

class CheckpointTest : public testing::Test {
 protected:
  void Set(const std::string& key, std::size_t bytes) {
    std::string& value = model_[key] = std::string(bytes, '\0');
    for (std::size_t i = 0; i < bytes; i += 4) value[i] = static_cast<char>(random_());
    ASSERT_EQ(Client(cluster_.port(1)).Call({"SET", key, value}), "+OK");
  }

  // Writes through node 1. INCR and APPEND would show a command executed twice.
  void WriteRound() {
    for (int i = 0; i < 20; ++i) Set("big" + std::to_string(i), 20'000);
    Client client(cluster_.port(1));
    const std::string round = std::to_string(++rounds_);
    ASSERT_EQ(client.Call({"INCR", cluster_.KeyIn(0)}), ':' + round);
    model_[cluster_.KeyIn(0)] = round;
    std::string& list = model_[cluster_.KeyIn(1)] += round;
    ASSERT_EQ(client.Call({"APPEND", cluster_.KeyIn(1), round}), ':' + std::to_string(list.size()));
  }

  // Writes until these nodes have trimmed all that node 1 has chosen so far.
  bool WriteUntilTrimmed(const std::vector<int>& ids) {
    std::vector<std::uint64_t> chosen(kTrimmedGroups);
    for (std::uint64_t i = 0; i < kTrimmedGroups; ++i) chosen[i] = cluster_.Info(1, i, "chosen");
    return Eventually([&] {
      WriteRound();
      for (const int id : ids) {
        for (std::uint64_t group = 0; group < kTrimmedGroups; ++group) {
          if (cluster_.Info(id, group, "trimmed") <= chosen[group] + 1) return false;
        }
      }
      return true;
    });
  }

  void ExpectModel(int id) {
    Client client(cluster_.port(id));
    for (const auto& [key, value] : model_) {
      const std::string reply = client.Call({"GET", key});
      ASSERT_TRUE(reply == '$' + value)
          << "node " << id << ", " << key << ": " << testing::PrintToString(reply.substr(0, 100));
    }
  }

  void LeaveNode3Behind() {
    cluster_.StartAll();
    WriteRound();
    ASSERT_EQ(Client(cluster_.port(3)).Call({"SET", "removed", "v"}), "+OK");
    ExpectModel(3);
    cluster_.Kill({3});
    ASSERT_EQ(Client(cluster_.port(1)).Call({"DEL", "removed"}), ":1");
    ASSERT_TRUE(WriteUntilTrimmed({1, 2}));
  }

  void ExpectNode3Current() {
    ExpectModel(3);
    EXPECT_EQ(Client(cluster_.port(3)).Call({"GET", "removed"}), "(nil)");
  }

  KvCluster cluster_{3,
                     kTrimmedGroups,
                     {"--segment_size=256KiB", "--checkpoint_bytes=128KiB", "--retain_bytes=0",
                      "--log_budget=2MiB", "--transfer_timeout_ms=2000"}};
  std::mt19937 random_{1};
  std::map<std::string, std::string> model_;
  int rounds_ = 0;
};

TEST_F(CheckpointTest, ARestartKeepsTheDataAndExecutesNothingTwice) {
  cluster_.StartAll();
  for (const int signal : {SIGTERM, SIGKILL}) {
    ASSERT_TRUE(WriteUntilTrimmed({1, 2, 3}));
    WriteRound();
    for (int id = 1; id <= 3; ++id) cluster_.Stop(id, signal);
    cluster_.StartAll();
    for (int id = 1; id <= 3; ++id) ExpectModel(id);
  }
}

TEST_F(CheckpointTest, ANodeBehindTheTrimPointCatchesUpWhileItRuns) {
  ASSERT_NO_FATAL_FAILURE(LeaveNode3Behind());
  cluster_.Start(3);
  WriteRound();
  ExpectNode3Current();

  cluster_.Kill({2, 3});  // What it received must outlast it, and it must vote again.
  cluster_.Start(3);
  WriteRound();
  ExpectNode3Current();
}

TEST_F(CheckpointTest, ANodeKilledDuringATransferCatchesUpAfterwards) {
  ASSERT_NO_FATAL_FAILURE(LeaveNode3Behind());
  // The limit on the rate does not delay a transfer's first piece, so each state needs several.
  for (int i = 0; i < 16; ++i) Set("ballast" + std::to_string(i), 1 << 20);
  ASSERT_TRUE(WriteUntilTrimmed({1, 2}));
  cluster_.Start(3, {}, {"--transfer_rate=1KiB"});
  ASSERT_TRUE(cluster_.Prints(3, "receiving a checkpoint"));
  WriteRound();
  for (std::uint64_t group = 0; group < kTrimmedGroups; ++group) {
    EXPECT_LT(cluster_.Info(3, group, "executed"), cluster_.Info(1, group, "trimmed"));
  }
  cluster_.Kill({3});

  cluster_.Start(3);
  ExpectNode3Current();
}

// strace kills it at a write to its database, and so in the middle of a Restore.
TEST_F(CheckpointTest, ANodeKilledDuringARestoreCatchesUpAfterwards) {
  ASSERT_NO_FATAL_FAILURE(LeaveNode3Behind());
  const std::filesystem::path path = cluster_.directory() / "3" / "kv";
  Arguments arguments{"strace", "-D", "-f", "-o", cluster_.directory() / "trace"};
  for (int number = 1; number < 30; ++number) {
    const std::string digits = std::to_string(1'000'000 + number).substr(1);
    arguments.insert(arguments.end(), {"-P", path / (digits + ".log")});
  }
  arguments.insert(arguments.end(), {"-e", "trace=write", "-e", "inject=write:signal=KILL:when=5"});
  for (const std::string& argument : cluster_.CommandLine(3)) arguments.push_back(argument);
  Process doomed(arguments);
  ASSERT_EQ(doomed.Wait(), 128 + SIGKILL) << doomed.errors();
  const auto half_restored = [&](std::uint64_t group) {
    // A Shard would drop the evidence: the empty position that marks a restore under way.
    const auto position =
        ldb::Database(kv::DatabaseOptions(path)).Get('g' + kv::EncodeNumber(group) + 'p');
    return position.ok() && position.value() == "";
  };
  EXPECT_TRUE(half_restored(0) || half_restored(1));

  cluster_.Start(3);
  ExpectNode3Current();
}

TEST(KvDirectoryTest, ADatabaseOfALaterFormatEndsTheStart) {
  KvCluster cluster(1, 4);
  cluster.StartAll();
  cluster.Stop(1, SIGTERM);
  const std::filesystem::path kv = cluster.directory() / "1" / "kv";
  ASSERT_TRUE(ldb::Database(kv::DatabaseOptions(kv)).Write({{std::string("\0v", 2), {"4"}}}).ok());
  Process node(cluster.CommandLine(1));
  EXPECT_EQ(node.Wait(), 1);
  EXPECT_THAT(node.errors(), HasSubstr("error: Unsupported: cannot open " + kv.string()));
}

TEST(KvDirectoryTest, TenThousandGroupsRestart) {
  KvCluster cluster(1, 10000);
  for (int start = 1; start <= 2; ++start) {
    cluster.Start(1);
    Client client(cluster.port(1));
    for (int key = 0; key < 20; ++key) {
      ASSERT_EQ(client.Call({"INCR", std::to_string(key)}), ':' + std::to_string(start));
    }
    cluster.Kill({1});
  }
}

}  // namespace
}  // namespace synod::test
