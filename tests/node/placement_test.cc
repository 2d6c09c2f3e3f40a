// Groups that move between nodes, and the calls on a whole cluster.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <stdexcept>
#include <string>

#include "node/harness.h"
#include "node/rescue.h"

namespace synod::test {
namespace {

using enum StatusCode;

struct PlacementTest : testing::Test {
  static constexpr std::uint64_t kGroups = 4;

  void Found(std::uint32_t replicas) {
    cluster.Configure([&](Options& options) {
      options.group_count = kGroups;
      options.replicas = replicas;
    });
    cluster.StartAll();
    cluster.AwaitPeers();  // A change of members counts only on voters that have answered.
    for (std::uint64_t id = 0; id < kGroups; ++id) {
      Must(cluster.node(1).Propose(GroupId{id}, kJournal, std::to_string(id)));
    }
  }

  static void ExpectWhole(PNode& node) {
    for (std::uint64_t id = 0; id < kGroups; ++id) {
      EXPECT_EQ(Must(node.Read(GroupId{id}, kJournal, "")), std::to_string(id));
    }
  }

  // Waits until nodes 1 to `nodes` each hold `share` groups, and keep no others.
  bool Settles(std::size_t nodes, std::uint64_t share) {
    return Eventually([&] {
      const ClusterStatus status = Must(cluster.node(1).GetClusterStatus());
      return status.nodes.size() == nodes &&
             std::ranges::all_of(status.nodes, [&](const ClusterNode& node) {
               return node.answered && node.groups == share && node.left_groups == 0;
             });
    });
  }

  Cluster cluster{3};
};

TEST_F(PlacementTest, ANodeGetsItsShareAndGivesItBack) {
  Found(3);
  cluster.Start(cluster.AddJoiner(1));
  ASSERT_TRUE(Settles(4, 3));
  for (const int id : {1, 2, 3, 4}) cluster.Stop(id);
  cluster.StartAll();
  for (const int id : {1, 2, 3, 4}) ExpectWhole(cluster.node(id));

  // The founders get back groups that they have dropped.
  const ChangeProgress done = Must(cluster.node(2).Decommission(kFour));
  EXPECT_EQ(done.groups_done, done.groups);
  ASSERT_TRUE(Settles(3, 4));
  EXPECT_TRUE(Eventually([&] { return !Must(cluster.node(4).GetNodeStatus()).ready.ok(); }));
  EXPECT_EQ(cluster.node(1).Recommission(kFour).status().code(), kInvalidArgument);
  for (const int id : {1, 2, 3, 4}) cluster.Stop(id);
  for (const int id : {1, 2}) cluster.Start(id);
  ExpectWhole(cluster.node(1));
}

TEST_F(PlacementTest, APauseHoldsADecommissionWhichReportsNoProgress) {
  Found(3);
  Must(cluster.node(1).PausePlacement());
  cluster.Start(cluster.AddJoiner(1));
  ASSERT_TRUE(Eventually([&] {
    const ClusterStatus status = Must(cluster.node(4).GetClusterStatus());
    return status.placement.replicas == 3 && status.nodes.back().state == NodeState::kActive;
  }));
  std::atomic<std::uint64_t> most_done = 0;
  const auto note = [&](const ChangeProgress& progress) { most_done += progress.groups_done; };
  EXPECT_THAT(cluster.node(4).Decommission(kThree, {std::chrono::seconds(2), note}),
              FailsWith(kDeadlineExceeded, ""));
  EXPECT_EQ(most_done, 0);
  Must(cluster.node(4).ResumePlacement());
  Must(cluster.node(4).Decommission(kThree));
  ASSERT_TRUE(Settles(3, 4));
}

// It could be retired at any moment, and its groups would then lack a voter for good.
TEST_F(PlacementTest, ANodeThatIsLeavingGetsNoNewSeatOrVote) {
  Found(0);
  cluster.Start(cluster.AddJoiner(1));
  cluster.AwaitPeers();
  PNode& node = cluster.node(1);
  const GroupId other{1};
  Must(node.ChangeMembers(kGroup, MemberChange::AddObserver(kFour)));
  Must(node.PausePlacement());
  node.DecommissionAsync(kFour, nullptr);
  for (const int id : {1, 2, 3}) {
    ASSERT_TRUE(Eventually([&] {
      return Must(cluster.node(id).GetClusterStatus()).nodes.back().state == NodeState::kLeaving;
    }));
  }
  const auto refused = FailsWith(kInvalidArgument, "node 4 is being decommissioned");
  EXPECT_THAT(node.ChangeMembers(kGroup, MemberChange::Promote(kFour), {.force = true}), refused);
  EXPECT_THAT(node.ChangeMembers(other, MemberChange::AddObserver(kFour)), refused);
  EXPECT_THAT(node.CreateGroup({.voters = {kOne, kFour}}), refused);

  Must(node.Recommission(kFour));
  EXPECT_TRUE(
      Eventually([&] { return node.ChangeMembers(other, MemberChange::AddVoter(kFour)).ok(); }));
}

TEST_F(PlacementTest, NoGroupIsCreatedOnANodeThatWasRetiredDuringTheFactory) {
  std::atomic<bool> making = false;
  std::atomic<bool> retired = false;
  cluster.options(1).state_machines[0].factory = [&](GroupId group) {
    if (group.value() >= kGroups) {
      making = true;
      EXPECT_TRUE(Eventually([&] { return retired.load(); }));
    }
    return std::make_unique<Journal>();
  };
  Found(0);
  cluster.Start(cluster.AddJoiner(2));
  cluster.AwaitPeers();
  auto creation = std::async(std::launch::async, [&] {
    return cluster.node(1).CreateGroup({.voters = {kOne, kFour}}, {std::chrono::minutes(1)});
  });
  EXPECT_TRUE(Eventually([&] { return making.load(); }));
  EXPECT_TRUE(cluster.node(2).Decommission(kFour).ok());
  retired = true;
  EXPECT_THAT(creation.get(), FailsWith(kInvalidArgument, "node 4 is being decommissioned"));
  EXPECT_EQ(cluster.node(1).ListGroups().size(), kGroups);
  cluster.Stop(1);  // Its factory uses this test's variables.
}

TEST_F(PlacementTest, TheFilesOfAGroupWhoseFactoryHadThrownAreDeletedWhenItLeaves) {
  struct Files : OnDiskStateMachine {
    explicit Files(std::atomic<int>& count) : deletions(count) {}
    Result<std::string> Execute(const Command&) override { return ""; }
    Result<Position> StoredPosition() override { return Position{}; }
    Status MakeDurable() override { return Status::Ok(); }
    Result<Snapshot> TakeSnapshot() override { return Status(kUnsupported, ""); }
    Status Restore(SnapshotReader&) override { return {kUnsupported, ""}; }
    Status DeleteFiles() override {
      ++deletions;
      return Status::Ok();
    }
    std::atomic<int>& deletions;
  };
  std::atomic<int> deletions = 0;
  std::atomic<bool> throws = false;
  cluster.Configure([&](Options& options) {
    options.RegisterStateMachine(Smid{2}, [&](GroupId group) -> std::unique_ptr<StateMachine> {
      if (group.value() < kGroups) return nullptr;
      if (throws.exchange(false)) throw std::runtime_error("out of files");
      return std::make_unique<Files>(deletions);
    });
  });
  Found(0);
  const GroupId group = Must(cluster.node(3).CreateGroup({.voters = {kOne, kTwo, kThree}}));
  cluster.Stop(3);
  throws = true;
  cluster.Start(3);
  Must(cluster.node(1).ChangeMembers(group, MemberChange::Remove(kThree)));
  ASSERT_TRUE(Eventually([&] { return cluster.node(3).ListGroups().size() == kGroups; }));
  Must(cluster.node(3).DropLeftGroups(kThree));
  EXPECT_EQ(deletions, 1);
  for (const int id : {1, 2, 3}) cluster.Stop(id);  // Their factories use this test's variables.
}

// Node 4 alone holds a created group, and is down.
TEST_F(PlacementTest, AGroupThatNobodyElseKnowsIsNotPassedOver) {
  cluster.Configure([](Options& options) { options.lease = std::chrono::milliseconds(100); });
  Found(0);
  const GroupId group = Must(cluster.Start(cluster.AddJoiner(1)).CreateGroup({.voters = {kFour}}));
  Must(cluster.node(1).Propose(group, kJournal, "a"));
  ASSERT_TRUE(Eventually([&] {
    cluster.Stop(4);
    const bool missed = !Must(cluster.node(1).GetClusterStatus()).complete.ok();
    if (!missed) Must(cluster.Start(4).Read(group, kJournal, ""));
    return missed;
  }));
  // For longer than a silent node is otherwise remembered.
  EXPECT_THAT(cluster.node(1).Decommission(kFour, {std::chrono::seconds(7)}),
              FailsWith(kDeadlineExceeded, ""));
  EXPECT_THAT(cluster.node(1).Backup(Beside(cluster, "backup")), FailsWith(kNotReady, "alone"));
  cluster.Start(4);
  Must(cluster.node(1).Decommission(kFour));
  EXPECT_EQ(Must(cluster.node(1).Read(group, kJournal, "")), "a");
}

TEST_F(PlacementTest, TheLastVoterThatMayLeadIsNotDrained) {
  Found(0);
  PNode& outsider = cluster.Start(cluster.AddJoiner(1));
  cluster.AwaitPeers();
  for (const NodeId id : {kTwo, kThree}) Must(outsider.Drain(id));
  EXPECT_THAT(outsider.Drain(kOne), FailsWith(kNoMajority, "only voter that may lead"));
  Must(outsider.Drain(kTwo, {.undo = true}));
  Must(outsider.Drain(kOne));
  for (const ClusterGroup& group : Must(outsider.GetClusterStatus()).groups) {
    EXPECT_EQ(group.master, kTwo);
  }
}

TEST_F(PlacementTest, WithoutReplicasARemovedNodeKeepsItsDataUntilItIsTold) {
  Found(0);
  const Events events(cluster.node(3));
  Must(cluster.node(1).ChangeAllGroups(MemberChange::Remove(kThree)));
  const auto kept = [&] {
    return Must(cluster.node(1).GetClusterStatus()).nodes.at(2).left_groups;
  };
  ASSERT_TRUE(Eventually([&] { return kept() == kGroups; }));
  EXPECT_THAT(events.Of(EventKind::kGroupLeft, kGroup), testing::IsEmpty());
  EXPECT_EQ(Must(cluster.node(1).DropLeftGroups(kThree)).groups_done, kGroups);
  events.Await(EventKind::kGroupLeft, kGroup);
  EXPECT_EQ(kept(), 0);
  ExpectWhole(cluster.node(3));
}

}  // namespace
}  // namespace synod::test
