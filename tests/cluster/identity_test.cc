// Processes of synod-kv that are started by mistake: on an old copy, on a wiped directory, on
// another cluster's files, or twice.

#include <gmock/gmock.h>

#include <set>
#include <sstream>

#include "cluster/mishap.h"
#include "cluster/writer.h"
#include "support/free_port.h"

namespace synod::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

void RemoveAllBut(const fs::path& directory, const std::string& name) {
  for (const auto& entry : fs::directory_iterator(directory)) {
    if (entry.path().filename() != name) fs::remove_all(entry);
  }
}

// Waits until the last that node 3 has logged about node 2 is that it is `state`.
bool Node3SeesNode2(const MishapCluster& cluster, const std::string& state) {
  return Eventually([&] {
    const std::string log = cluster.Log(3);
    const std::size_t last = log.rfind("node 2 is ");
    return last != std::string::npos && log.substr(last).starts_with("node 2 is " + state);
  });
}

// The parameter says whether the file LOCK keeps its inode, as when a volume's snapshot is put
// back. Then only a peer can tell that the directory is a copy.
class OldCopyTest : public testing::TestWithParam<bool> {};

INSTANTIATE_TEST_SUITE_P(, OldCopyTest, testing::Bool(),
                         [](const auto& test) { return test.param ? "InPlace" : "Copied"; });

TEST_P(OldCopyTest, NoNodeAnswersWithTheOldValueAndTheCopyHeals) {
  MishapCluster cluster(3);
  cluster.StartAll();
  ASSERT_EQ(cluster.Insist(2, {"SET", "k", "old"}), "+OK");
  ASSERT_TRUE(Node3SeesNode2(cluster, "up"));
  cluster.StopAll({2});
  ASSERT_TRUE(Node3SeesNode2(cluster, "down"));
  const fs::path copy = cluster.directory() / "copy";
  fs::copy(cluster.DataOf(2), copy, fs::copy_options::recursive);
  cluster.Start(2);
  // Node 3 is the only witness below. It is sure to have stored this start only once the two have
  // chosen a value by themselves.
  ASSERT_NO_FATAL_FAILURE(cluster.ExpectVotes(2, /*other=*/1));
  cluster.Start(1);
  for (const int id : {1, 2, 3}) ASSERT_EQ(cluster.Insist(id, {"SET", "other", "v"}), "+OK");
  cluster.StopAll({3});
  ASSERT_EQ(cluster.Insist(1, {"SET", "k", "new"}), "+OK");
  cluster.Kill({1, 2});

  RemoveAllBut(cluster.DataOf(2), GetParam() ? "LOCK" : "");
  fs::copy(copy, cluster.DataOf(2),
           fs::copy_options::recursive | fs::copy_options::overwrite_existing);
  for (const int id : {2, 3}) cluster.Start(id);
  // Each refusal by node 3 takes half a second, so the two have time enough for an election.
  for (int round = 0; round < 6; ++round) {
    for (const int id : {2, 3}) ASSERT_THAT(cluster.Call(id, {"GET", "k"}), StartsWith("-"));
  }
  ASSERT_TRUE(cluster.Prints(2, "old copy"));
  EXPECT_TRUE(Eventually([&] { return cluster.Shows(2, "directory:NotMember"); }));

  cluster.Start(1);
  for (const int id : {3, 2, 1}) ASSERT_EQ(cluster.Insist(id, {"GET", "k"}), "$new");
  ASSERT_TRUE(cluster.BecomesMember(2));
  EXPECT_EQ(cluster.Insist(2, {"GET", "k"}), "$new");
  EXPECT_TRUE(cluster.Shows(2, "directory:ok"));
  cluster.ExpectVotes(2, /*other=*/1);
}

// Node 1 founds the cluster alone, so its flags name no other node.
class WipedFounderTest : public testing::Test {
 protected:
  void SetUp() override {
    cluster_.StartAll();
    for (const int id : {2, 3}) {
      cluster_.Start(cluster_.AddJoiner(1));
      ASSERT_EQ(cluster_.Insist(1, {"MEMBERS", "ADD", std::to_string(id)}), "+OK");
    }
    for (const int id : {2, 3}) ASSERT_TRUE(cluster_.BecomesMember(id));
    for (const int id : {1, 2, 3}) ASSERT_EQ(cluster_.Insist(id, {"SET", "k", "first"}), "+OK");
    cluster_.Kill({1});
    fs::remove_all(cluster_.DataOf(1));
  }

  MishapCluster cluster_{1};
};

TEST_F(WipedFounderTest, ItRejoins) {
  cluster_.Start(1);
  ASSERT_EQ(cluster_.Insist(1, {"GET", "k"}), "$first");
  ASSERT_NO_FATAL_FAILURE(cluster_.ExpectVotes(1, /*other=*/2));
  EXPECT_EQ(cluster_.Insist(3, {"GET", "votes"}), "$yes");
}

TEST_F(WipedFounderTest, ItStopsServingWhenPeersThatWereDownReachIt) {
  cluster_.Kill({2, 3});
  cluster_.Start(1);
  ASSERT_EQ(cluster_.Insist(1, {"SET", "k", "second"}), "+OK");
  for (const int id : {2, 3}) cluster_.Start(id);
  ASSERT_TRUE(Eventually([&] { return cluster_.Call(1, {"SET", "k", "second"}) != "+OK"; }));
  ASSERT_TRUE(cluster_.Prints(1, "second cluster"));
  EXPECT_TRUE(Eventually([&] { return cluster_.Shows(1, "directory:ForeignDirectory"); }));
  for (const Arguments& command : {Arguments{"GET", "k"}, Arguments{"SET", "k", "third"}}) {
    EXPECT_THAT(cluster_.Call(1, command),
                testing::AllOf(StartsWith("-"), HasSubstr("second cluster")));
  }
  for (const int id : {2, 3}) EXPECT_EQ(cluster_.Insist(id, {"GET", "k"}), "$first");
}

TEST(ForeignFilesTest, TheDatabasesOfAnotherClusterAreRefusedByName) {
  MishapCluster cluster(3);
  cluster.StartAll();
  ASSERT_NO_FATAL_FAILURE(cluster.WriteKeys(1, 200));
  ASSERT_NO_FATAL_FAILURE(cluster.ExpectKeys(2, 200));
  cluster.StopAll({1, 2, 3});
  fs::remove_all(cluster.DataOf(3));
  // A node takes no directory that has `kv` and no log. Alone, it makes a log and founds nothing.
  for (const int id : {1, 2}) {
    const fs::path old = cluster.directory() / "old";
    fs::rename(cluster.DataOf(id) / "kv", old);
    fs::remove_all(cluster.DataOf(id));
    cluster.Start(id);
    cluster.StopAll({id});
    fs::remove_all(cluster.DataOf(id) / "kv");
    fs::rename(old, cluster.DataOf(id) / "kv");
  }
  for (const int id : {1, 2, 3}) cluster.Start(id);
  for (const int id : {1, 2}) {
    ASSERT_TRUE(Eventually([&] {
      return cluster.Logged(id, "another cluster") || cluster.Call(3, {"SET", "k", "v"}) == "+OK";
    }));
    for (const char* key : {"k", "key0"}) {
      ASSERT_THAT(cluster.Call(id, {"GET", key}), StartsWith("-ERR "));
    }
    ASSERT_TRUE(cluster.Prints(id, "another cluster"));
    EXPECT_THAT(cluster.Log(id), HasSubstr(cluster.DataOf(id) / "kv"));
  }

  // The files are still there, and moving them away is all that it takes.
  cluster.StopAll({1, 2});
  for (const int id : {1, 2}) {
    fs::rename(cluster.DataOf(id) / "kv", cluster.directory() / ("old" + std::to_string(id)));
    cluster.Start(id);
  }
  ASSERT_EQ(cluster.Insist(3, {"SET", "k", "v"}), "+OK");
  EXPECT_EQ(cluster.Insist(1, {"GET", "k"}), "$v");
  EXPECT_EQ(cluster.Insist(1, {"GET", "key0"}), "(nil)");
}

// The long numbers in the first line of `log` that has the word "twin", after glog's prefix.
std::set<std::string> DirectoriesOfTwins(const std::string& log) {
  std::set<std::string> ids;
  const std::size_t start = log.rfind("] ", log.find("twin"));
  std::istringstream words(log.substr(start, log.find('\n', start) - start));
  for (std::string word; words >> word;) {
    word.erase(word.find_last_not_of(",.:;)") + 1);
    if (word.size() > 10 && word.find_first_not_of("0123456789abcdef") == std::string::npos) {
      ids.insert(word);
    }
  }
  return ids;
}

TEST(TwinTest, TheLiveNodeIsUndisturbedAndTheLogsNameBothDirectories) {
  KvCluster cluster(3, 1);
  cluster.StartAll();
  for (const int id : {1, 2, 3}) ASSERT_EQ(Client(cluster.port(id)).Call({"SET", "k", "v"}), "+OK");
  Writer writer(cluster.port(2), 0);

  const std::vector<int> ports = FreePorts(2);
  Arguments arguments = cluster.CommandLine(2);
  arguments.insert(arguments.end(),
                   {MembersFlag({cluster.peer_port(1), ports[0], cluster.peer_port(3)}),
                    "--data_dir=" + (cluster.directory() / "twin").string(),
                    "--listen=127.0.0.1:" + std::to_string(ports[1]), "--timeout_ms=500"});
  Process twin(arguments);
  ASSERT_TRUE(twin.Prints("serving clients")) << twin.errors();
  const auto evicted = [&] {
    return cluster.Log(2).find("lost the connection") != std::string::npos;
  };
  for (const int id : {1, 3}) {
    ASSERT_TRUE(
        Eventually([&] { return evicted() || cluster.Log(id).find("twin") != std::string::npos; }));
    ASSERT_FALSE(evicted());
    EXPECT_THAT(DirectoriesOfTwins(cluster.Log(id)), testing::SizeIs(2));
  }
  EXPECT_THAT(Client(ports[1]).Call({"SET", "k", "twin"}), StartsWith("-"));

  // With node 1 dead, the live node 2 has to vote, with the seat that it always had.
  cluster.Kill({1});
  const int goal = writer.acknowledged() + 100;
  ASSERT_TRUE(Eventually([&] { return writer.acknowledged() >= goal; }));
  writer.Stop();
  EXPECT_THAT(writer.failures(), testing::IsEmpty());
  Client client(cluster.port(2));
  writer.Check(client);
  EXPECT_EQ(client.Call({"MEMBERS"}), "*[$voters][$1,2,3][$observers][$][$version][$1]");
  EXPECT_THAT(cluster.Log(2), Not(HasSubstr("lost the connection to node 3")));
}

}  // namespace
}  // namespace synod::test
