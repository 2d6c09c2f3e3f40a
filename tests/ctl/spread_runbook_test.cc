// The runbooks and commands on clusters in which a node holds only some of the groups.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>

#include "cluster/client.h"
#include "ctl/runbook.h"

namespace synod::test {
namespace {

// Three founders, with a value in each group.
class SpreadRunbook : public testing::Test {
 protected:
  static constexpr int kGroups = 6;

  void Found(const std::string& replicas) {
    replicas_ = replicas;
    for (const int id : {1, 2, 3}) Launch(id);
    for (int group = 0; group < kGroups; ++group) {
      ASSERT_EQ(Call(1, {"SET", cluster_.KeyIn(group), "early"}), "+OK");
    }
  }

  void Launch(int id, Arguments flags = {}) {
    for (const std::string& flag : admins_.NodeFlags(id)) flags.push_back(flag);
    flags.push_back("--replicas=" + replicas_);
    cluster_.Start(id, {}, flags);
  }

  // To six nodes, each with half of the groups.
  void Grow() {
    Runbook book("Growing the cluster", admins_);
    for (int id = 4; id <= 6; ++id) Launch(cluster_.AddJoiner(1));
    for (int id = 4; id <= 6; ++id) {
      book.SetNode(id, "NEW_");
      ASSERT_TRUE(book.Step(1).Is(0));
    }
    const Outcome settled = book.Step(2);
    ASSERT_TRUE(settled.Is(0, "The cluster is healthy."));
    EXPECT_THAT(settled.out, testing::ContainsRegex("( (up|this node) +3 .*){6}"));
  }

  std::string Call(int id, const Arguments& words) const {
    return Client(cluster_.port(id)).Call(words);
  }

  // Reads each on a voter that node `id` names: the one with the highest id, which came last.
  void ExpectAllValues(int id) const {
    for (int group = 0; group < kGroups; ++group) {
      const Json location = admins_.Ask(id, {"locate", std::to_string(group), "--json"}).json();
      const int voter = std::stoi(location["members"]["voters"].back().get<std::string>());
      EXPECT_EQ(Call(voter, {"GET", cluster_.KeyIn(group)}), "$early") << group;
    }
  }

  // The groups that list `member`, as node `id` says.
  int CountGroupsOf(int member, int id) const {
    const Json groups = admins_.Ask(id, {"members", "--json"}).json()["groups"];
    EXPECT_EQ(groups.size(), kGroups);
    const std::string name = '"' + std::to_string(member) + '"';
    int count = 0;
    for (const Json& group : groups) {
      if (group["members"].dump().find(name) != std::string::npos) ++count;
    }
    return count;
  }

  std::string data_dir(int id) const { return cluster_.directory() / std::to_string(id); }

  const Admins admins_;
  KvCluster cluster_{3, kGroups, {"--lease_ms=500"}};
  std::string replicas_;
};

TEST_F(SpreadRunbook, GrowingAndDecommissioning) {
  ASSERT_NO_FATAL_FAILURE(Found("3"));
  ASSERT_NO_FATAL_FAILURE(Grow());
  const auto ask = [&](const Arguments& arguments) { return admins_.Ask(4, arguments); };
  const Json listed = ask({"groups", "--json"}).json();
  ASSERT_EQ(listed["elsewhere"]["groups"].size(), 3U);
  const std::string foreign = listed["elsewhere"]["groups"][0]["group"];
  const Json members = listed["elsewhere"]["groups"][0]["members"];
  EXPECT_TRUE(ask({"groups"}).Is(0, "Only on other nodes: 3 groups."));
  EXPECT_EQ(ask({"groups", "--local", "--json"}).json()["elsewhere"], nullptr);
  EXPECT_TRUE(ask({"groups", foreign}).Is(0, "This node holds no replica of it."));
  EXPECT_EQ(ask({"members", foreign, "--json"}).json()["voters"], members["voters"]);
  EXPECT_EQ(ask({"locate", foreign, "--json"}).json()["members"]["voters"], members["voters"]);
  EXPECT_EQ(ask({"compare", "--json"}).json()["groups"].size(), kGroups);

  cluster_.Kill({3});
  ASSERT_TRUE(Eventually(
      [&] { return ask({"status"}).out.starts_with("WARNING: Node 3 has been down for "); }));
  const Outcome report = ask({"cluster"});
  EXPECT_TRUE(report.Is(6, "\n    synodctl cluster --wait=healthy\n"));
  EXPECT_TRUE(Eventually(
      [&] { return static_cast<bool>(ask({"status"}).Is(0, "Cannot connect to node 3: ")); }));
  EXPECT_TRUE(report.Is(6, "node 3 is down\n"));

  ASSERT_TRUE(ask({"placement", "pause"}).Is(0));
  EXPECT_TRUE(ask({"decommission", "3", "--timeout=500ms"}).Is(5, "placement is paused"));
  EXPECT_TRUE(ask({"recommission", "3"}).Is(0));
  EXPECT_EQ(CountGroupsOf(3, 4), 3);
  ASSERT_TRUE(ask({"placement", "resume"}).Is(0));

  Runbook book("Decommissioning a node", admins_);
  book.SetNode(3);
  book.Set("OTHER", admins_.address(4));
  ASSERT_TRUE(book.Step(1).Is(0, "retired for good"));
  EXPECT_EQ(CountGroupsOf(3, 4), 0);
  const Outcome rest = book.Step(2);
  EXPECT_TRUE(rest.Is(0, "6: 6 healthy"));
  EXPECT_THAT(rest.out, testing::Not(testing::HasSubstr("\n3 ")));
  EXPECT_TRUE(ask({"jobs"}).Is(0, "decommission 3"));
  for (const Arguments& change : {Arguments{"members", "add", "3", "--timeout=20s"},
                                  {"members", "replace", "4", "3", "--group=0", "--timeout=20s"}}) {
    EXPECT_TRUE(ask(change).Is(1, "node 3 is retired for good"));
  }
  ExpectAllValues(5);
}

TEST_F(SpreadRunbook, AWipedVoterIsNeitherReadyNorPartOfAMajority) {
  ASSERT_NO_FATAL_FAILURE(Found("0"));
  for (int id = 4; id <= 5; ++id) Launch(cluster_.AddJoiner(1));
  // Group 0 has the voters 1, 4 and 5, and group 1 has 1, 2 and 5. Node 3 holds neither.
  for (const Arguments& change : {Arguments{"members", "replace", "2", "4", "--group=0"},
                                  {"members", "replace", "3", "5", "--group=0"},
                                  {"members", "replace", "3", "5", "--group=1"}}) {
    ASSERT_TRUE(admins_.Ask(1, change).Is(0));
  }
  Runbook book("A lost disk", admins_);
  for (const int step : {2, 4}) book.Skip(step);
  book.Set("OTHER", admins_.address(3));
  cluster_.Stop(5, SIGTERM);
  ASSERT_TRUE(book.Step(1).Is(0));
  cluster_.Stop(4, SIGTERM);
  EXPECT_TRUE(admins_.Ask(3, {"status", "--wait=ready"}).Is(0));
  EXPECT_TRUE(
      admins_.Ask(3, {"cluster", "--wait=serving", "--timeout=500ms"}).Is(6, "not serving"));

  std::filesystem::remove_all(data_dir(5));
  Launch(5);
  Outcome status;
  ASSERT_TRUE(Eventually([&] {
    status = admins_.Ask(1, {"status"});
    return status.out.find("up, NO VOTE in 1 ") != std::string::npos &&
           status.out.starts_with("CRITICAL: Node 4 ");
  })) << status.out;
  EXPECT_THAT(status.out,
              testing::ContainsRegex("node 5 has lost its data directory.*Start node 4"));
  EXPECT_TRUE(admins_.Ask(5, {"status"}).Is(6, "NO: this node has lost its data directory"));

  Launch(4);
  EXPECT_TRUE(admins_.Ask(5, {"status", "--wait=ready"}).Is(0, "Its groups    2: "));
  EXPECT_TRUE(cluster_.Prints(5, "this node has been readmitted"));
  EXPECT_TRUE(admins_.Ask(3, {"cluster", "--wait=serving"}).Is(0));
}

TEST_F(SpreadRunbook, ANodeWithAnotherKeyIsNotCalledDown) {
  const auto key = [&](char digit) {
    const std::filesystem::path path = cluster_.directory() / (std::string("key") + digit);
    WriteFile(path, std::string(64, digit));
    std::filesystem::permissions(
        path, std::filesystem::perms::owner_read | std::filesystem::perms::owner_write);
    return "--cluster_key_file=" + path.string();
  };
  const auto comes_to_say = [&](int id, const std::string& pattern) {
    std::string out;
    const bool said = Eventually([&] {
      out = admins_.Ask(id, {"status"}).out;
      return testing::Value(out, testing::ContainsRegex(pattern));
    });
    return testing::AssertionResult(said) << out;
  };
  replicas_ = "3";
  for (const int id : {1, 2, 3}) Launch(id, {key('a')});
  for (const int id : {1, 2, 3}) cluster_.AwaitMasters(id);
  for (const Arguments& flags : {Arguments{key('b')}, Arguments{}}) {
    cluster_.Stop(3, SIGTERM);
    Launch(3, flags);
    EXPECT_TRUE(
        comes_to_say(3, "^CRITICAL: Nodes 1 and 2 run, but share no cluster key.*Restart node 3"));
    EXPECT_TRUE(
        comes_to_say(1, "^WARNING: Node 3 runs, but shares no cluster key.*Restart node 3"));
  }
  Launch(cluster_.AddJoiner(1));
  EXPECT_TRUE(comes_to_say(4, "cannot connect to node 1: .*give each node the cluster key"));
}

TEST_F(SpreadRunbook, BackupAndRestoreCoverAllGroupsAndOneSurvivorDoesNot) {
  ASSERT_NO_FATAL_FAILURE(Found("3"));
  ASSERT_NO_FATAL_FAILURE(Grow());
  for (int group = 0; group < kGroups; ++group) {
    ASSERT_EQ(Call(4, {"APPEND", cluster_.KeyIn(group), ""}), ":5");
  }
  Runbook book("Backup and restore", admins_);
  book.SetNode(4);
  book.Set("BACKUP", cluster_.directory() / "backup");
  ASSERT_TRUE(book.Step(1).Is(0, "a backup of 6 groups"));
  ASSERT_TRUE(Eventually([&] {
    return admins_.Ask(2, {"cluster", "--json"}).json()["nodes"][1]["left_groups"] == 0;
  }));
  for (int id = 1; id <= 6; ++id) cluster_.Stop(id, SIGTERM);

  // What the moves have left in the directories.
  EXPECT_THAT(Ctl({"verify", data_dir(2)}).out, testing::ContainsRegex("( left\n.*){3}No damage"));
  EXPECT_TRUE(
      Ctl({"verify", data_dir(2)}).Is(0, "Not checked: the files of on-disk state machines"));
  const std::string dumps = Shell("for id in 1 2 3 4 5 6; do synodctl dump $ALL/$id; done",
                                  {{"ALL", cluster_.directory()}})
                                .out;
  for (const char* part :
       {"left: this node has dropped its replica", ", arriving 4", ", preferred master ",
        "(3 replicas; nodes 1 active, ", "from node 4 (routed)"}) {
    EXPECT_THAT(dumps, testing::HasSubstr(part));
  }
  EXPECT_THAT(dumps, testing::Not(testing::HasSubstr("unreadable")));
  const Outcome part = Ctl({"recover", data_dir(2), "--yes"});
  EXPECT_TRUE(part.Is(6, "Done IN PART."));
  EXPECT_TRUE(part.Is(6, "INCOMPLETE: the data of 3 of 6 groups is missing"));

  for (int id = 1; id <= 6; ++id) std::filesystem::remove_all(data_dir(id));
  book.SetNode(1);
  book.Set("DIR", data_dir(1));
  ASSERT_TRUE(book.Step(2, "restore\n").Is(0, "the cluster grows by itself"));
  Launch(1);
  const Outcome restored = book.Step(3);
  ASSERT_TRUE(restored.Is(0));
  EXPECT_THAT(restored.out, testing::Not(testing::ContainsRegex("Placement +off")));
  for (const int id : {4, 5}) Launch(id);
  book.Skip(4);
  ASSERT_TRUE(book.Step(5).Is(0, "6: 6 healthy"));
  EXPECT_EQ(CountGroupsOf(5, 4), kGroups);
  cluster_.Kill({1});
  ExpectAllValues(5);
}

TEST_F(SpreadRunbook, WithoutPlacementAReplacementReachesTheGroupsThatTheAskedNodeLacks) {
  ASSERT_NO_FATAL_FAILURE(Found("0"));
  for (int id = 4; id <= 5; ++id) Launch(cluster_.AddJoiner(1));
  for (const std::string group : {"0", "1", "2"}) {
    ASSERT_TRUE(admins_.Ask(1, {"members", "replace", "1", "4", "--group=" + group}).Is(0));
  }
  cluster_.Kill({3});
  ASSERT_TRUE(admins_.Ask(1, {"members", "replace", "3", "5"}).Is(0, "Done in 6 groups"));
  EXPECT_EQ(CountGroupsOf(3, 1), 0);
  EXPECT_EQ(CountGroupsOf(5, 1), kGroups);

  ASSERT_TRUE(admins_.Ask(1, {"decommission", "4"}).Is(0, "retired for good"));
  EXPECT_EQ(CountGroupsOf(1, 2), kGroups);
  ExpectAllValues(5);
}

}  // namespace
}  // namespace synod::test
