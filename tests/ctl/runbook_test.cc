// Carries out docs/runbooks.md on real processes.

#include "ctl/runbook.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <csignal>
#include <deque>

#include "cluster/writer.h"

namespace synod::test {
namespace {

// Three nodes that checkpoint and trim often, so that a new one needs more than the log.
class RunbookTest : public testing::Test {
 protected:
  void SetUp() override { cluster_.LaunchAll(); }

  void Load(const std::vector<int>& ids) {
    for (const int id : ids) writers_.emplace_back(cluster_.port(id), writers_.size());
    for (int group = 0; group < AdminCluster::kGroups; ++group) {
      ASSERT_EQ(cluster_.Call(ids[0], {"SET", cluster_.KeyIn(group), "early"}), "+OK");
    }
    ASSERT_TRUE(WritesGoOn());
  }

  bool WritesGoOn() {
    return std::ranges::all_of(writers_, [](const Writer& writer) {
      const int goal = writer.acknowledged() + 20;
      return Eventually([&] { return writer.acknowledged() >= goal; });
    });
  }

  void StopWrites() {
    for (Writer& writer : writers_) writer.Stop();
  }

  void ExpectAllWritesOn(const std::vector<int>& ids) {
    StopWrites();
    for (const int id : ids) {
      Client client(cluster_.port(id));
      for (const Writer& writer : writers_) writer.Check(client);
      for (int group = 0; group < AdminCluster::kGroups; ++group) {
        EXPECT_EQ(client.Call({"GET", cluster_.KeyIn(group)}), "$early");
      }
    }
  }

  // With `victim` dead, no group has a majority unless both of `rest` vote.
  void ExpectToSurviveWithout(int victim, const std::vector<int>& rest) {
    cluster_.Kill({victim});
    for (int group = 0; group < AdminCluster::kGroups; ++group) {
      ASSERT_EQ(cluster_.Call(rest[0], {"APPEND", cluster_.KeyIn(group), ""}), ":5");
    }
    ExpectAllWritesOn(rest);
  }

  // Starts node `id` on a new directory, knowing only `contact`.
  void JoinEmpty(int id, const std::string& name = "synod", int contact = 1) {
    const auto entry = [&](int node) {
      return std::to_string(node) + "@127.0.0.1:" + std::to_string(cluster_.peer_port(node));
    };
    cluster_.Launch(
        id, {"--join", "--cluster_name=" + name, "--members=" + entry(contact) + ',' + entry(id),
             "--data_dir=" + cluster_.data_dir(id) + "-new"});
  }

  Json Status(int id) const { return cluster_.Ask(id, {"status", "--json"}).json(); }

  AdminCluster cluster_{3, {"--checkpoint_commands=30", "--retain_bytes=0"}};
  std::deque<Writer> writers_;
};

TEST_F(RunbookTest, FindingTheCauseOfAStuckGroup) {
  Runbook book("Finding the cause of a stuck group", cluster_);
  book.SetNode(1);
  book.Set("GROUP", "2");
  book.Set("SYNOD_ADMIN", cluster_.address(1));
  ASSERT_TRUE(cluster_.Ask(1, {"status", "--wait=ready"}).Is(0));
  int commands = 0;
  for (std::size_t at = 0; (at = book.text().find("`synodctl ", at)) != std::string::npos;) {
    const std::size_t end = book.text().find('`', ++at);
    const std::string command = book.text().substr(at, end - at);
    if (command == "synodctl status") continue;  // It fails while the others move masters.
    EXPECT_TRUE(book.Run(command + " --timeout=1m").Is(0)) << command;
    ++commands;
  }
  EXPECT_GT(commands, 8);

  cluster_.Kill({2, 3});
  ASSERT_TRUE(Eventually([&] { return Status(1)["groups"]["no_master"] == 4; }));
  const Outcome status = book.Step(1);
  EXPECT_THAT(status.out, testing::StartsWith("CRITICAL: Nodes 2 and 3 have been down for "));
  EXPECT_TRUE(status.Is(6, "DOWN"));
  EXPECT_TRUE(status.Is(6, "no_master"));
  EXPECT_TRUE(book.Step(2).Is(0, "sees 1 of 3 voters"));
  book.SetNode(2);
  EXPECT_TRUE(book.Step(1).Is(3));
}

TEST_F(RunbookTest, RollingRestart) {
  Runbook book("Rolling restart", cluster_);
  Load({1, 2, 3});
  for (const int id : {1, 2, 3}) {
    book.SetNode(id);
    ASSERT_TRUE(book.Step(1).Is(0, "safe to stop"));
    cluster_.Stop(id, SIGTERM);
    cluster_.Launch(id);
    ASSERT_TRUE(book.Step(3).Is(0));
    EXPECT_EQ(Status(id)["drained"], false);
  }
  ASSERT_TRUE(WritesGoOn());
  ExpectAllWritesOn({1, 2, 3});
}

TEST_F(RunbookTest, ReplacingANode) {
  Runbook book("Replacing a node", cluster_);
  Load({1, 2});
  cluster_.Launch(cluster_.AddJoiner(1));
  book.SetNode(3);
  book.SetNode(4, "NEW_");
  book.Set("OTHER", cluster_.address(1));
  ASSERT_TRUE(book.Step(2).Is(0, "Done in 4 groups"));
  ASSERT_TRUE(Eventually(
      [&] { return static_cast<bool>(book.Step(3).Is(0, "1,2,4   -          all 4")); }));
  cluster_.Stop(3, SIGTERM);
  ASSERT_TRUE(WritesGoOn());
  ExpectToSurviveWithout(1, {4, 2});
}

TEST_F(RunbookTest, ALostDisk) {
  Runbook book("A lost disk", cluster_);
  Load({1, 2});
  cluster_.Kill({3});
  WriteFile(cluster_.data_dir(3) + "/synod.manifest", "noise");
  book.SetNode(3);
  book.Set("DIR", cluster_.data_dir(3));
  for (const int other : {1, 2}) {
    book.Set("OTHER", cluster_.address(other));
    ASSERT_TRUE(book.Step(1).Is(0));
  }
  ASSERT_TRUE(book.Step(2).Is(6, "damaged"));
  std::filesystem::rename(cluster_.data_dir(3), cluster_.directory() / "damaged");
  cluster_.Launch(3, {"--join", "--auto_readmit=false"});
  ASSERT_TRUE(book.Step(4).Is(0));
  ASSERT_TRUE(WritesGoOn());
  ExpectToSurviveWithout(1, {3, 2});
}

TEST_F(RunbookTest, Damage) {
  Runbook book("Damage", cluster_);
  ASSERT_EQ(cluster_.Call(3, {"SET", cluster_.KeyIn(0), "precious"}), "+OK");
  cluster_.Stop(3, SIGTERM);
  const std::string segment = cluster_.data_dir(3) + "/0000000001.segment";
  std::string bytes = ReadFile(segment);
  bytes.at(bytes.rfind("precious")) ^= 1;
  WriteFile(segment, bytes);
  cluster_.Launch(3);
  book.SetNode(3);
  book.Set("GROUP", "0");
  ASSERT_TRUE(Eventually([&] { return Status(3)["repairs"]["values"] == 1; }));
  EXPECT_TRUE(book.Step(1).Is(0, "1 value, "));
  EXPECT_TRUE(book.Step(2).Is(0));
  EXPECT_EQ(cluster_.Call(3, {"GET", cluster_.KeyIn(0)}), "$precious");
}

TEST_F(RunbookTest, RebuildingAReplica) {
  Runbook book("Rebuilding a replica", cluster_);
  Load({1, 2});
  book.SetNode(3);
  book.Set("GROUP", "1");
  ASSERT_TRUE(book.Step(1).Is(0, "replica of group 1 is rebuilt"));
  ASSERT_TRUE(book.Step(2).Is(0, "1 replica; the last: "));
  ExpectToSurviveWithout(1, {3, 2});
}

TEST_F(RunbookTest, AnOldCopyOrAMovedDirectory) {
  Runbook book("An old copy or a moved directory", cluster_);
  const auto copy = [&](const std::string& name) {
    const std::string to = cluster_.directory() / name;
    std::filesystem::copy(cluster_.data_dir(3), to, std::filesystem::copy_options::recursive);
    return "--data_dir=" + to;
  };
  const auto shows = [&](const std::string& text) {
    return Eventually([&] { return static_cast<bool>(book.Step(1).Is(6, text)); });
  };
  book.SetNode(3);
  cluster_.Stop(3, SIGTERM);
  const std::string old = copy("old");
  cluster_.Launch(3);
  Load({1, 3});
  StopWrites();
  for (const int id : {1, 2, 3}) cluster_.Stop(id, SIGTERM);

  // With one peer it is found out, and cannot heal yet.
  cluster_.Launch(1);
  cluster_.Launch(3, {old});
  ASSERT_TRUE(shows("old copy"));
  EXPECT_TRUE(book.Step(2, "trust\n").Is(1, "old copy"));
  for (const int id : {3, 1}) cluster_.Stop(id, SIGTERM);

  cluster_.Launch(3, {copy("moved")});
  ASSERT_TRUE(shows("synodctl trust --help"));
  EXPECT_TRUE(cluster_.Ask(3, {"trust"}).Is(7, "no terminal"));
  EXPECT_TRUE(book.Step(2, "yes\n").Is(7, "can be LOST"));
  ASSERT_EQ(Status(3)["directory"]["code"], "NotReady");
  ASSERT_TRUE(book.Step(2, "trust\n").Is(0, "trusts its data directory"));
  ASSERT_TRUE(Eventually([&] { return Status(3)["directory"]["ok"] == true; }));
  cluster_.Launch(1);
  ASSERT_TRUE(book.Step(3).Is(0));
  ExpectAllWritesOn({3});
}

TEST(SecondClusterRunbook, TheWipedFounderReturnsToTheFirst) {
  AdminCluster cluster(1);
  Runbook book("A second cluster", cluster);
  cluster.LaunchAll();
  for (const int id : {cluster.AddJoiner(1), cluster.AddJoiner(1)}) {
    cluster.Launch(id);
    ASSERT_TRUE(cluster.Ask(1, {"members", "add", std::to_string(id)}).Is(0));
  }
  ASSERT_EQ(cluster.Call(1, {"SET", "first", "x"}), "+OK");
  cluster.Kill({1, 2, 3});
  std::filesystem::remove_all(cluster.data_dir(1));
  cluster.LaunchAll();
  ASSERT_EQ(cluster.Call(1, {"SET", "second", "stray"}), "+OK");
  for (const int id : {2, 3}) cluster.Launch(id);

  book.SetNode(1);
  book.Set("DIR", cluster.data_dir(1));
  book.Set("OTHER", cluster.address(2));
  ASSERT_TRUE(Eventually([&] { return static_cast<bool>(book.Step(1).Is(6, "second cluster")); }));
  cluster.Stop(1, SIGTERM);
  ASSERT_TRUE(book.Step(2).Is(0, "stray"));
  cluster.Launch(1, {"--join", MembersFlag({cluster.peer_port(1), cluster.peer_port(2)})});
  ASSERT_TRUE(book.Step(3).Is(0));
  EXPECT_EQ(cluster.Call(1, {"GET", "first"}), "$x");
}

TEST_F(RunbookTest, ALostMajorityWithSeveralSurvivors) {
  Runbook book("A lost majority", cluster_);
  Load({2, 2});
  cluster_.Kill({1});
  StopWrites();
  ASSERT_EQ(cluster_.Call(2, {"SET", "without node 1", "x"}), "+OK");
  ASSERT_TRUE(cluster_.Ask(2, {"checkpoint"}).Is(0));
  cluster_.Kill({2, 3});

  // The keys are in node 2's own files, which node 1 cannot use.
  const auto recover = [&](int first, int other) {
    book.SetNode(first);
    book.Set("DIR", cluster_.data_dir(first));
    book.Set("OTHER_DIRS", cluster_.data_dir(other));
    EXPECT_TRUE(book.Step(2).Is(0));
    return book.Step(3, "recover\n");
  };
  ASSERT_TRUE(recover(1, 2).Is(1, "Name " + cluster_.data_dir(2) + " first"));
  ASSERT_TRUE(recover(2, 1).Is(0, "any of the nodes 1,2"));
  cluster_.Launch(2);
  ASSERT_TRUE(book.Step(4).Is(0));
  JoinEmpty(3, "synod", 2);
  book.SetNode(3, "NEW_");
  ASSERT_TRUE(book.Step(5).Is(0));
  EXPECT_EQ(cluster_.Call(3, {"GET", "without node 1"}), "$x");
  ExpectAllWritesOn({2, 3});
}

TEST_F(RunbookTest, ALostMajority) {
  Runbook book("A lost majority", cluster_);
  Load({1, 1});  // What the survivor has acknowledged, it has.
  cluster_.Kill({2, 3});
  cluster_.Stop(1, SIGTERM);
  book.SetNode(1);
  book.Set("OTHER_DIRS", "");
  book.Set("DIR", cluster_.data_dir(1) + '/');
  ASSERT_TRUE(book.Step(2).Is(0, "ACCEPTED"));
  ASSERT_TRUE(book.Step(3, "recover\n").Is(0, "What may be lost"));
  cluster_.Launch(1);
  ASSERT_TRUE(book.Step(4).Is(0));
  ASSERT_TRUE(WritesGoOn());

  // The old majority comes back, at its old addresses, and goes its own way.
  const auto terms = [&] {
    Json groups = cluster_.Ask(1, {"groups", "--json"}).json()["groups"];
    for (Json& group : groups) group = {group["term"], group["master"], group["members"]};
    return groups;
  };
  const Json before = terms();
  for (const int id : {2, 3}) cluster_.Launch(id);
  for (int group = 0; group < AdminCluster::kGroups; ++group) {
    ASSERT_EQ(cluster_.Call(2, {"SET", cluster_.KeyIn(group), "of the old cluster"}), "+OK");
  }
  EXPECT_TRUE(cluster_.Prints(1, "another cluster"));
  EXPECT_NE(Status(1)["cluster_id"], Status(2)["cluster_id"]);
  EXPECT_NE(cluster_.Ask(1, {"members", "add", "2", "--timeout=500ms"}).exit, 0);
  ASSERT_TRUE(WritesGoOn());
  EXPECT_EQ(terms(), before);

  // Both at once: one that still ran could reach the other, now empty, before node 1 does.
  cluster_.Kill({2, 3});
  for (const int id : {2, 3}) {
    JoinEmpty(id);
    book.SetNode(id, "NEW_");
    ASSERT_TRUE(book.Step(5).Is(0));
  }
  ASSERT_TRUE(WritesGoOn());
  ExpectToSurviveWithout(1, {2, 3});
}

TEST_F(RunbookTest, UnderANewNameNoOldNodeDrawsAnEmptyOneAway) {
  cluster_.Kill({2});
  cluster_.Stop(1, SIGTERM);
  ASSERT_TRUE(Ctl({"recover", cluster_.data_dir(1), "--yes", "--cluster_name=second"}).Is(0));
  JoinEmpty(2, "second");
  ASSERT_TRUE(cluster_.Prints(2, "\"synod\""));  // Old node 3 has found it first.
  cluster_.Launch(1, {"--cluster_name=second"});
  ASSERT_TRUE(cluster_.Ask(1, {"members", "add", "2"}).Is(0));
  EXPECT_EQ(Status(2)["cluster_id"], Status(1)["cluster_id"]);
}

TEST_F(RunbookTest, BackupAndRestore) {
  Runbook book("Backup and restore", cluster_);
  Load({1, 3});
  StopWrites();
  Writer during(cluster_.port(3), 99);
  ASSERT_TRUE(Eventually([&] { return during.acknowledged() > 0; }));
  const int acknowledged = during.acknowledged();
  book.SetNode(2);
  book.Set("BACKUP", cluster_.directory() / "a backup");
  ASSERT_TRUE(book.Step(1).Is(0, "No damage."));
  during.Stop();
  ASSERT_EQ(cluster_.Call(1, {"SET", "after the backup", "x"}), "+OK");

  cluster_.Kill({1, 2, 3});
  for (const int id : {1, 2, 3}) std::filesystem::remove_all(cluster_.data_dir(id));
  book.SetNode(1);
  book.Set("DIR", cluster_.data_dir(1));
  ASSERT_TRUE(book.Step(2, "restore\n").Is(0, "Writes made after"));
  cluster_.Launch(1);
  ASSERT_TRUE(book.Step(3).Is(0));
  for (const int id : {2, 3}) {
    JoinEmpty(id);
    book.SetNode(id, "NEW_");
    ASSERT_TRUE(book.Step(4).Is(0));
  }
  ASSERT_TRUE(book.Step(5).Is(0, "4: 4 healthy"));
  ExpectToSurviveWithout(1, {2, 3});
  EXPECT_GE(std::stoi(cluster_.Call(2, {"GET", "counter99"}).substr(1)), acknowledged);
  EXPECT_EQ(cluster_.Call(2, {"GET", "after the backup"}), "(nil)");
}

}  // namespace
}  // namespace synod::test
