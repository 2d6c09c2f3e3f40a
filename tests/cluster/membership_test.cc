// Processes of synod-kv that join, leave and lose their disks while clients write.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <csignal>
#include <map>

#include "cluster/client.h"
#include "cluster/kv_cluster.h"
#include "cluster/writer.h"

namespace synod::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::StartsWith;

constexpr int kGroups = 8;

class MembershipTest : public testing::Test {
 protected:
  void SetUp() override {
    cluster_.StartAll();
    for (const int id : {1, 2, 3}) Load(id);
    ASSERT_TRUE(WritesGoOn({1, 2, 3}));
  }

  std::string Call(int id, const Arguments& words) { return Client(cluster_.port(id)).Call(words); }

  void Load(int id) {
    for (int i = 0; i < 2; ++i) {
      writers_.emplace(id, std::make_unique<Writer>(cluster_.port(id), writers_.size()));
    }
  }

  int Join(int contact) {
    const int id = cluster_.AddJoiner(contact);
    cluster_.Start(id);
    return id;
  }

  // Waits until each writer on these nodes has had more writes acknowledged.
  bool WritesGoOn(const std::vector<int>& ids) {
    std::vector<std::pair<const Writer*, int>> goals;
    for (const auto& [id, writer] : writers_) {
      if (std::ranges::count(ids, id) > 0)
        goals.emplace_back(writer.get(), writer->acknowledged() + 10);
    }
    return Eventually([&] {
      return std::ranges::all_of(
          goals, [](const auto& goal) { return goal.first->acknowledged() >= goal.second; });
    });
  }

  // Waits until every group has these voters, and at least this version, as node `id` sees it.
  bool Shows(int id, const std::string& voters, int version) {
    const std::string start = "*[$voters][$" + voters + "][$observers][$][$version][$";
    return Eventually([&] {
      for (int group = 0; group < kGroups; ++group) {
        const std::string reply = Call(id, {"MEMBERS", std::to_string(group)});
        if (!reply.starts_with(start) || std::stoi(reply.substr(start.size())) < version)
          return false;
      }
      return true;
    });
  }

  // A node that does not hold a group serves it too, so only this shows that it is a member.
  bool ComesToHold(int id, int groups) {
    const std::string line = "groups_held:" + std::to_string(groups) + '\r';
    return Eventually([&] { return Call(id, {"INFO", "share"}).find(line) != std::string::npos; });
  }

  // Node 3 has come back without its log. With node 1 dead, no write succeeds unless it votes.
  void ExpectNode3Votes() {
    ASSERT_TRUE(ComesToHold(3, kGroups));
    ASSERT_TRUE(Shows(3, "1,2,3", 2));
    for (int group = 0; group < kGroups; ++group) {
      ASSERT_EQ(Call(3, {"SET", cluster_.KeyIn(group), "before"}), "+OK");
    }
    cluster_.Kill({1});
    for (int group = 0; group < kGroups; ++group) {
      ASSERT_EQ(Call(3, {"APPEND", cluster_.KeyIn(group), "+"}), ":7");
    }
    ASSERT_TRUE(WritesGoOn({2, 3}));
    Check({2, 3});
  }

  void Check(const std::vector<int>& ids) {
    for (auto& [id, writer] : writers_) writer->Stop();
    for (const int id : ids) {
      Client client(cluster_.port(id));
      for (const auto& [node, writer] : writers_) writer->Check(client);
    }
  }

  KvCluster cluster_{3, kGroups};
  std::multimap<int, std::unique_ptr<Writer>> writers_;  // By node.
};

TEST_F(MembershipTest, ThreeNodesGrowToFiveAndEveryFounderIsReplaced) {
  for (const int contact : {1, 4}) {
    const int id = Join(contact);
    Load(id);
    ASSERT_EQ(Call(2, {"MEMBERS", "ADD", std::to_string(id)}), "+OK");
    ASSERT_TRUE(WritesGoOn({1, 2, 3, id}));
  }
  ASSERT_TRUE(Shows(5, "1,2,3,4,5", 5));

  // Through the node that leaves, through a founder that stays for now, and through a joiner.
  for (const auto& [founder, through] : {std::pair{1, 1}, std::pair{2, 3}, std::pair{3, 6}}) {
    const int id = Join(founder);
    Load(id);
    ASSERT_EQ(Call(through, {"members", "replace", std::to_string(founder), std::to_string(id)}),
              "+OK");
    ASSERT_TRUE(ComesToHold(founder, 0));
    ASSERT_TRUE(WritesGoOn({founder}));
    for (auto& [node, writer] : writers_) {
      if (node == founder) writer->Stop();
    }
    cluster_.Kill({founder});
    ASSERT_TRUE(WritesGoOn({4, 5, id}));
  }
  ASSERT_TRUE(Shows(8, "4,5,6,7,8", 11));
  Check({4, 5, 6, 7, 8});

  // No write has failed, not even on a node that had yet to be added or was being removed.
  for (const auto& [id, writer] : writers_) {
    EXPECT_THAT(writer->failures(), testing::IsEmpty()) << "node " << id;
  }

  // The flags of the last three name only dead nodes, so they need the addresses that they learned.
  cluster_.Kill({4, 5, 6, 7, 8});
  for (const int id : {6, 7, 8}) cluster_.Start(id);
  Check({6, 7, 8});
}

TEST_F(MembershipTest, AWipedNodeIsReadmittedAndVotes) {
  cluster_.Kill({3});
  fs::remove_all(cluster_.directory() / "3");
  cluster_.Start(3);
  ExpectNode3Votes();
}

// Its database stays, and is far ahead of the new log.
TEST_F(MembershipTest, ADamagedLogIsSetAsideAndTheNodeComesBack) {
  cluster_.Stop(3, SIGTERM);
  // Either of these alone, or a value, would be repaired in place.
  for (const char* name : {"synod.manifest", "synod.manifest.copy"}) {
    FlipBit(cluster_.directory() / "3" / name, 10);
  }
  const fs::path aside = cluster_.directory() / "3" / "damaged-1";

  Arguments strict = cluster_.CommandLine(3);
  strict.emplace_back("--auto_readmit=false");
  Process refused(strict);
  EXPECT_EQ(refused.Wait(), 1);
  EXPECT_THAT(refused.errors(), HasSubstr("error: Corruption"));
  EXPECT_FALSE(fs::exists(aside));

  cluster_.Start(3);
  EXPECT_TRUE(cluster_.Prints(3, aside));
  EXPECT_TRUE(Eventually([&] { return fs::exists(aside / "synod.manifest"); }));
  EXPECT_FALSE(fs::exists(aside / "kv"));
  ExpectNode3Votes();
}

TEST(MembersCommandTest, EachChangeShowsInTheList) {
  KvCluster cluster(1, 2);
  cluster.StartAll();
  cluster.Start(cluster.AddJoiner(1));
  Client joiner(cluster.port(2));
  EXPECT_EQ(joiner.Call({"SET", "k", "v"}), "+OK");
  EXPECT_EQ(joiner.Call({"MEMBERS"}), "*[$voters][$1][$observers][$][$version][$1]");

  // Pipelined, so each list must wait for the change before it.
  const std::vector<std::pair<std::string, std::string>> script{
      {"Observe 2", "*[$voters][$1][$observers][$2][$version][$2]"},
      {"PROMOTE 2", "*[$voters][$1,2][$observers][$][$version][$3]"},
      {"add 2", "*[$voters][$1,2][$observers][$][$version][$3]"},
      {"readmit 2", "*[$voters][$1,2][$observers][$][$version][$3]"},
      {"demote 2", "*[$voters][$1][$observers][$2][$version][$4]"},
      {"remove 2", "*[$voters][$1][$observers][$][$version][$5]"}};
  Client client(cluster.port(1));
  for (const auto& [change, list] : script) client.Send("members " + change + "\r\nmembers 1\r\n");
  for (const auto& [change, list] : script) {
    EXPECT_EQ(client.Receive(), "+OK") << change;
    EXPECT_EQ(client.Receive(), list) << change;
  }
  EXPECT_EQ(client.Call({"GET", "k"}), "$v");
  ASSERT_TRUE(Eventually([&] { return joiner.Call({"MEMBERS", "1"}) == script.back().second; }));
  EXPECT_EQ(joiner.Call({"MEMBERS", "REMOVE", "2"}), "+OK");
}

TEST(MembersCommandTest, MistakesAreNamed) {
  KvCluster cluster(1, 2, {"--timeout_ms=500"});
  cluster.StartAll();
  Client client(cluster.port(1));
  const std::vector<std::pair<std::string, std::string>> cases{
      {"2", "the groups are 0 to 1"},
      {"-1", "'-1' is not a group, nor ADD, OBSERVE"},
      {"list", "'list' is not a group"},
      {"0 add 2", "a change applies to all"},
      {"add", "one node id"},
      {"add 2 3", "one node id"},
      {"replace 1", "the old node's id and the new one's"},
      {"add 0", "'0' is not a node id"},
      {"add 2@127.0.0.1:7002", "'2@127.0.0.1:7002' is not a node id"},
      {"replace 1 18446744073709551616", "'18446744073709551616' is not a node id"},
      {"replace 1 1", "nothing was changed"},
      {"remove 1", "nothing was changed"},
      {"promote 9", "is a member of no group"}};
  for (const auto& [words, cause] : cases) {
    client.Send("members " + words + "\r\n");
    EXPECT_THAT(client.Receive(), testing::AllOf(StartsWith("-ERR "), HasSubstr(cause))) << words;
  }
  EXPECT_THAT(client.Call({"MEMBERS", "ADD", "9"}),
              testing::AllOf(StartsWith("-UNKNOWN "), HasSubstr("node 9")));
  EXPECT_EQ(client.Call({"MEMBERS"}), "*[$voters][$1][$observers][$][$version][$1]");
}

}  // namespace
}  // namespace synod::test
