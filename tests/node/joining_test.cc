// Nodes that are new, that have lost their directory or that have moved.
#include <filesystem>
#include <fstream>

#include "node/harness.h"

namespace synod::test {
namespace {

namespace fs = std::filesystem;
using enum StatusCode;
using std::chrono_literals::operator""ms;

void StartAndWrite(Cluster& cluster, const std::string& value) {
  cluster.StartAll();
  Must(cluster.node(3).Propose(kGroup, kJournal, value));
}

// With `without` stopped, a write needs the vote of `id`.
void ExpectVotes(Cluster& cluster, int id, int without, const std::string& text) {
  PNode& node = cluster.node(id);
  ASSERT_TRUE(Joins(node));
  EXPECT_EQ(Must(node.Read(kGroup, kJournal, "")), text);
  cluster.Stop(without);
  EXPECT_EQ(Must(node.Propose(kGroup, kJournal, "+")).result, std::to_string(text.size() + 1));
}

TEST(Join, OneKnownMemberIsEnoughAndMayThenGo) {
  Cluster cluster(3);
  cluster.Configure([](Options& options) { options.checkpoints.retain_bytes = 0; });
  StartAndWrite(cluster, "a");
  for (const int id : {1, 2, 3}) {
    PNode& node = cluster.node(id);
    ASSERT_TRUE(node.Read(kGroup, kJournal, "").ok());
    ASSERT_TRUE(node.Checkpoint(kGroup).ok());
    ASSERT_TRUE(Eventually([&] { return Must(node.GetGroupStatus(kGroup)).trimmed_instance > 0; }));
  }
  PNode& joiner = cluster.Start(cluster.AddJoiner(1));
  const Events events(joiner);
  EXPECT_EQ(joiner.Checkpoint(kGroup).status().code(), kNotMember);
  EXPECT_THAT(joiner.ListGroups(), testing::IsEmpty());

  EXPECT_THAT(
      Must(cluster.node(2).ChangeMembers(kGroup, MemberChange::Replace(NodeId{1}, NodeId{4}))),
      HasMembers({2, 3, 4}));
  events.Await(EventKind::kStateRestored, kGroup);
  ASSERT_TRUE(Joins(joiner));

  // Neither of these two has the other in its options.
  for (const int id : {1, 2, 3, 4}) cluster.Stop(id);
  cluster.Start(2);
  EXPECT_EQ(Must(cluster.Start(4).Read(kGroup, kJournal, "")), "a");
}

TEST(Join, NeverFounds) {
  Cluster cluster(2);
  cluster.Configure([](Options& options) { options.join = true; });
  cluster.StartAll();
  EXPECT_THAT(cluster.node(1).Propose(kGroup, kJournal, "x", {.timeout = 500ms}),
              FailsWith(kDeadlineExceeded, ""));
  EXPECT_EQ(Must(cluster.node(1).GetGroupStatus(kGroup)).members.version, 0);
  for (const int id : {1, 2}) cluster.Stop(id);
  cluster.Configure([](Options& options) { options.join = false; });
  cluster.StartAll();
  EXPECT_EQ(Must(cluster.node(1).Propose(kGroup, kJournal, "y")).result, "1");
}

TEST(Join, ListingANodeDoesNotMakeItAMember) {
  Cluster cluster(1);
  ASSERT_TRUE(cluster.Start(1).Propose(kGroup, kJournal, "a").ok());
  cluster.Stop(1);
  const int id = cluster.AddJoiner(1);
  cluster.options(id).join = false;
  cluster.options(1).members = cluster.options(id).members;
  cluster.StartAll();
  EXPECT_TRUE(Leaves(cluster.node(id)));
  EXPECT_EQ(Must(cluster.node(1).Read(kGroup, kJournal, "")), "a");
  EXPECT_THAT(Must(cluster.node(1).GetGroupStatus(kGroup)).members, HasMembers({1}));
  EXPECT_TRUE(
      cluster.log().Said("node 1: members lists nodes that are in none of this node's groups: 2."));
  EXPECT_FALSE(cluster.log().Said("node 2: members lists"));
}

TEST(Join, ANodeThatHasFoundedItsOwnClusterIsToldHowToJoin) {
  Cluster cluster(1);
  PNode& node = cluster.Start(1);
  Options& options = cluster.options(cluster.AddJoiner(1));
  const Options joining = options;
  options.join = false;
  options.members = {joining.members.back()};
  cluster.Start(2);
  cluster.Stop(2);
  options = joining;
  cluster.Start(2);
  EXPECT_TRUE(cluster.log().Said("node 2: join has no effect"));
  const MemberChange add = MemberChange::AddVoter(kTwo);
  const auto fails_with = [&](const MemberChange& change, const char* text) {
    return Eventually([&] {
      return testing::Value(node.ChangeMembers(kGroup, change, {.timeout = 100ms}),
                            FailsWith(kDeadlineExceeded, text));
    });
  };
  EXPECT_TRUE(fails_with(add, "node 1, which says: node 2 is ignored: it belongs to another"));
  EXPECT_TRUE(fails_with(MemberChange::AddVoter(kThree), "read the logs of both"));

  cluster.Wipe(2);
  cluster.Start(2);
  Must(node.ChangeMembers(kGroup, add));
  ASSERT_TRUE(Joins(cluster.node(2)));
  cluster.Stop(2);
  cluster.Start(2);
  EXPECT_FALSE(cluster.log().Said("members lists"));
}

TEST(Join, CallsAndStatusSayWhatTheFirstStartWaitsFor) {
  Cluster cluster(3);
  cluster.options(2).group_count = cluster.options(1).group_count + 1;
  PNode& node = cluster.Start(1);
  cluster.Start(2);
  const auto ready_says = [&](const std::string& end) {
    return Eventually([&] { return Must(node.GetNodeStatus()).ready.message().ends_with(end); });
  };
  EXPECT_TRUE(ready_says("missing: 2, 3; node 2 has group_count 2, and this node has 1"));
  const auto waits = FailsWith(kDeadlineExceeded, "waits to meet all members; missing: 2, 3");
  EXPECT_THAT(node.Propose(kGroup, kJournal, "x", {.timeout = 20ms}), waits);
  EXPECT_THAT(node.Read(kGroup, kJournal, "", {.timeout = 20ms}), waits);
  cluster.Stop(2);
  --cluster.options(2).group_count;
  cluster.Start(2);
  EXPECT_TRUE(ready_says("missing: 3"));
}

TEST(Join, AReplacementSaysWhatIsWrongWithIt) {
  Cluster cluster(1);
  PNode& node = cluster.Start(1);
  Must(node.Propose(kGroup, kJournal, "a"));
  Options& options = cluster.options(cluster.AddJoiner(1));
  options.state_machines.clear();
  options.RegisterStateMachine(Smid{2}, [](GroupId) { return std::make_unique<Journal>(); });
  cluster.Start(2);
  EXPECT_THAT(node.ChangeAllGroups(MemberChange::Replace(NodeId{11}, kTwo)),
              FailsWith(kInvalidArgument, "neither node 11 nor node 2 is a member"));
  EXPECT_THAT(node.ChangeAllGroups(MemberChange::Replace(kOne, kTwo)),
              FailsWith(kNotUpgraded, "node 2 lacks SMID"));

  struct Broken : Journal {
    Result<std::string> Execute(const Command& /*command*/) override {
      throw std::runtime_error("a bug");
    }
  };
  cluster.Stop(2);
  options.RegisterStateMachine(kJournal, [](GroupId) { return std::make_unique<Broken>(); });
  cluster.Start(2);
  EXPECT_TRUE(Eventually([&] {
    return testing::Value(
        node.ChangeAllGroups(MemberChange::Replace(kOne, kTwo), {.timeout = 200ms}),
        FailsWith(kDeadlineExceeded, "the group has stopped there"));
  }));
}

TEST(Join, ANodeOfAnotherClusterWithTheSameNameIsIgnored) {
  Cluster other(3);
  StartAndWrite(other, "theirs");
  for (const int id : {1, 2, 3}) other.Stop(id);
  Cluster cluster(3);
  StartAndWrite(cluster, "ours");
  cluster.Stop(3);
  const std::string own = std::exchange(cluster.options(3).data_dir, other.options(3).data_dir);
  PNode& stranger = cluster.Start(3);
  EXPECT_TRUE(Eventually([&] { return cluster.log().Said("another cluster"); }));

  // Long enough for a wiped node to be re-admitted.
  EXPECT_FALSE(stranger.Propose(kGroup, kJournal, "x", {.timeout = 1500ms}).ok());
  const ReadOptions local{.consistency = Consistency::kLocal};
  EXPECT_THAT("theirs", testing::StartsWith(Must(stranger.Read(kGroup, kJournal, "", local))));
  EXPECT_EQ(Must(cluster.node(1).GetGroupStatus(kGroup)).members.version, 1);
  cluster.Stop(3);
  cluster.options(3).data_dir = own;
  EXPECT_EQ(Must(cluster.Start(3).Read(kGroup, kJournal, "")), "ours");
}

TEST(Addresses, OneNodeMovesAndTellsTheOthers) {
  Cluster cluster(1);
  ASSERT_TRUE(cluster.Start(1).Propose(kGroup, kJournal, "a").ok());
  for (const int id : {2, 3}) {
    cluster.Start(cluster.AddJoiner(1));
    Must(cluster.node(1).ChangeMembers(kGroup, MemberChange::AddVoter(NodeId{id})));
  }
  cluster.Stop(3);
  Cluster elsewhere(1);
  cluster.options(3).members.back().address = elsewhere.options(1).members[0].address;
  cluster.Start(3);
  ExpectVotes(cluster, 3, /*without=*/1, "a");
}

TEST(Addresses, AllChangeAtOnce) {
  Cluster cluster(2);
  cluster.StartAll();
  cluster.Start(cluster.AddJoiner(1));
  Must(cluster.node(1).ChangeMembers(kGroup, MemberChange::AddVoter(kThree)));
  ASSERT_TRUE(cluster.node(1).Propose(kGroup, kJournal, "a").ok());
  for (const int id : {1, 2, 3}) cluster.Stop(id);
  Cluster elsewhere(3);
  cluster.Configure([&](Options& options) { options.members = elsewhere.options(1).members; });
  cluster.StartAll();
  ExpectVotes(cluster, 3, /*without=*/1, "a");
}

TEST(Readmit, AWipedNodeReturnsByItselfToFixedAndCreatedGroups) {
  Cluster cluster(3);
  StartAndWrite(cluster, "a");
  const GroupId created = Must(cluster.node(3).CreateGroup({.voters = Nodes({1, 2, 3})}));
  ASSERT_TRUE(cluster.node(3).Propose(created, kJournal, "b").ok());
  cluster.Wipe(3);
  PNode& node = cluster.Start(3);
  ASSERT_TRUE(Joins(node, created));
  EXPECT_EQ(Must(node.Read(created, kJournal, "")), "b");
  ExpectVotes(cluster, 3, /*without=*/1, "a");
  EXPECT_EQ(Must(node.Propose(created, kJournal, "c")).result, "2");
}

TEST(Readmit, WithoutTheOptionItTakesACall) {
  Cluster cluster(3);
  cluster.options(3).auto_readmit = false;
  StartAndWrite(cluster, "a");
  cluster.Wipe(3);
  PNode& node = cluster.Start(3);
  ASSERT_TRUE(Leaves(node));
  cluster.Stop(1);
  EXPECT_FALSE(cluster.node(2).Read(kGroup, kJournal, "", {.timeout = 1500ms}).ok());
  cluster.Start(1);
  ASSERT_TRUE(cluster.node(2).Propose(kGroup, kJournal, "b").ok());
  EXPECT_EQ(node.Checkpoint(kGroup).status().code(), kNotMember);

  EXPECT_EQ(Must(cluster.node(2).ChangeMembers(kGroup, MemberChange::Readmit(kThree))),
            (GroupMembers{Nodes({1, 2, 3}), {}, 2}));
  ExpectVotes(cluster, 3, /*without=*/1, "ab");
}

TEST(Readmit, ALogThatFailsForGoodIsSetAsideAfterTheNextStart) {
  Cluster cluster(3);
  StartAndWrite(cluster, "abc");
  ASSERT_TRUE(cluster.node(3).Checkpoint(kGroup).ok());
  const fs::path directory = cluster.options(3).data_dir;
  std::ofstream(directory / "mine") << "a state machine's file";
  ASSERT_TRUE(fs::remove(directory / "0000000001.segment"));
  ASSERT_TRUE(Eventually([&] { return Must(cluster.node(3).GetNodeStatus()).restart_heals; }));
  cluster.Stop(3);

  Options strict = cluster.options(3);
  strict.auto_readmit = false;
  EXPECT_THAT(PNode::Start(strict), FailsWith(kCorruption, "0000000001.segment is missing"));
  cluster.Start(3);
  ASSERT_TRUE(Eventually([&] { return fs::exists(directory / "damaged-1"); }));
  EXPECT_FALSE(fs::is_empty(directory / "damaged-1/checkpoints"));
  EXPECT_TRUE(fs::exists(directory / "mine"));
  ExpectVotes(cluster, 3, /*without=*/1, "abc");
}

TEST(Readmit, ADamagedCheckpointNeedsNone) {
  Cluster cluster(3);
  StartAndWrite(cluster, "abc");
  ASSERT_TRUE(cluster.node(3).Checkpoint(kGroup).ok());
  cluster.Stop(3);
  const fs::path directory = cluster.options(3).data_dir;
  const fs::path checkpoint = fs::directory_iterator(directory / "checkpoints")->path();
  std::ofstream(checkpoint / "0.data") << "abd";
  PNode& node = cluster.Start(3);
  ASSERT_TRUE(Eventually([&] { return Must(node.GetNodeStatus()).repairs.checkpoints == 1; }));
  EXPECT_FALSE(Must(node.GetNodeStatus()).restart_heals);
  cluster.Stop(3);

  cluster.options(3).auto_readmit = false;
  cluster.Start(3);
  ExpectVotes(cluster, 3, /*without=*/1, "abc");
  EXPECT_EQ(Must(cluster.node(3).GetGroupStatus(kGroup)).members.version, 1);
  EXPECT_EQ(Must(cluster.node(3).GetNodeStatus()).repairs.checkpoints, 0);
  EXPECT_FALSE(fs::exists(directory / "damaged-1"));
}

}  // namespace
}  // namespace synod::test
