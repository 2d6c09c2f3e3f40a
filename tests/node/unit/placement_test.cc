// The plan for where groups go, and the timers that take a node for dead.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <random>
#include <ranges>
#include <set>
#include <string>
#include <vector>

#include "node/cluster/planner.h"
#include "node/cluster/roster_review.h"

namespace synod {
namespace {

struct PlannerTest : testing::Test {
  // Nodes 1 to 3 hold every group. The nodes take the zones in turn.
  void Found(std::uint64_t nodes, std::uint64_t zones, std::uint64_t groups) {
    layout = {.replicas = 3};
    for (std::uint64_t id = 1; id <= nodes; ++id) {
      layout.nodes[NodeId{id}].zone = zones == 0 ? "" : std::to_string((id - 1) % zones);
    }
    for (std::uint64_t id = 0; id < groups; ++id) {
      layout.groups[GroupId{id}].members = {{NodeId{1}, NodeId{2}, NodeId{3}}, {}, 1};
    }
  }

  std::size_t CountUp(const Layout::Group& group) const {
    return std::ranges::count_if(group.members.voters,
                                 [&](NodeId voter) { return layout.NodeOf(voter).up; });
  }

  std::size_t CountZones(const Layout::Group& group) const {
    std::set<std::string> zones;
    for (const NodeId voter : group.members.voters) zones.insert(layout.NodeOf(voter).zone);
    return zones.size();
  }

  // Takes every step of one plan, each of which must do no harm. Returns the replicas made.
  std::size_t CarryOut() {
    std::size_t made = 0;
    for (const auto& [id, target] : MakePlan(layout).targets) {
      Layout::Group& group = layout.groups.at(id);
      std::vector<NodeId>& voters = group.members.voters;
      for (int steps = 0; const auto step = NextStep(layout, id, group, target); ++steps) {
        if (steps == 8) return ADD_FAILURE() << "the moves of a group do not end", made;
        const std::size_t up = CountUp(group);
        const std::size_t zones = CountZones(group);
        std::erase(voters, step->placing.remove);
        if (step->placing.add != NodeId{}) voters.push_back(step->placing.add);
        made += step->placing.add != NodeId{} ? 1 : 0;
        std::ranges::sort(voters);
        if (step->placing.preferred != NodeId{}) group.preferred = step->placing.preferred;
        EXPECT_GE(CountUp(group), std::min<std::size_t>(up, layout.replicas));
        EXPECT_GE(CountZones(group), zones);
      }
    }
    return made;
  }

  std::map<NodeId, std::size_t> Shares() const {
    std::map<NodeId, std::size_t> shares;
    for (const auto& [id, group] : layout.groups) {
      for (const NodeId voter : group.members.voters) ++shares[voter];
    }
    return shares;
  }

  Layout layout;
};

TEST_F(PlannerTest, NewNodesGetEvenSharesWithNoMoveToSpare) {
  for (const std::uint64_t zones : {0, 3}) {
    Found(6, zones, 64);
    EXPECT_EQ(CarryOut(), 96);
    EXPECT_THAT(Shares(),
                testing::AllOf(testing::SizeIs(6), testing::Each(testing::Pair(testing::_, 32))));
    EXPECT_THAT(MakePlan(layout).targets, testing::IsEmpty());
  }
}

TEST_F(PlannerTest, WithoutReplicasOnlyALeavingNodeIsEmptied) {
  Found(4, 0, 8);
  layout.replicas = 0;
  layout.nodes[NodeId{2}] = {.state = NodeState::kActive, .up = false};
  EXPECT_THAT(MakePlan(layout).targets, testing::IsEmpty());
  layout.nodes[NodeId{2}] = {.state = NodeState::kLeaving};
  EXPECT_EQ(CarryOut(), 8);
  EXPECT_FALSE(Shares().contains(NodeId{2}));
}

TEST_F(PlannerTest, AGroupWithAVoterDownDoesNotMoveForBalance) {
  Found(6, 0, 8);
  layout.nodes[NodeId{3}].up = false;
  EXPECT_EQ(CarryOut(), 0);
}

TEST_F(PlannerTest, ADeadVoterWaitsForItsZoneRatherThanCrowdAnother) {
  Found(6, 3, 8);
  layout.nodes[NodeId{3}] = {.zone = "2", .state = NodeState::kDead, .up = false};
  layout.nodes[NodeId{6}].accepts = false;
  EXPECT_EQ(MakePlan(layout).stranded, 8);
  EXPECT_EQ(CarryOut(), 0);
  layout.nodes[NodeId{6}].accepts = true;
  CarryOut();
  EXPECT_EQ(Shares()[NodeId{6}], 8);
}

TEST_F(PlannerTest, AfterAnyDeathOnePlanIsEnough) {
  for (unsigned seed = 1; seed <= 100; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const std::uint64_t nodes = 6 + random() % 20;
    Found(nodes, random() % 4, 1 + random() % 100);
    CarryOut();
    const NodeId dead{1 + random() % nodes};
    const std::size_t held = Shares()[dead];
    layout.nodes[dead].state = NodeState::kDead;
    layout.nodes[dead].up = false;
    EXPECT_LE(CarryOut(), held + held / 2 + 1);
    EXPECT_FALSE(Shares().contains(dead));
    EXPECT_EQ(CarryOut(), 0);
  }
}

struct DeathTimersTest : testing::Test {
  DeathTimersTest() {
    for (std::uint64_t id = 1; id <= 9; ++id)
      roster.nodes[NodeId{id}].zone = std::to_string(id % 3);
  }

  // Returns the nodes that are taken for dead.
  std::vector<NodeId> Pass(int seconds, const std::set<std::uint64_t>& down) {
    std::set<NodeId> up;
    for (const auto& [id, node] : roster.nodes) {
      if (!down.contains(id.value())) up.insert(id);
    }
    for (int i = 0; i <= seconds; ++i)
      outage = timers.Advance(roster, up, std::chrono::seconds(i == 0 ? 0 : 1));
    return timers.Expired(roster);
  }

  ClusterRoster roster{.replicas = 3, .replace_after = std::chrono::seconds(10)};
  DeathTimers timers;
  Status outage;
};

TEST_F(DeathTimersTest, ANodeThatNobodyHasHeardIsDead) {
  EXPECT_THAT(Pass(9, {1, 2}), testing::IsEmpty());
  timers.Limit(NodeId{2}, std::chrono::seconds(3));
  EXPECT_THAT(Pass(1, {1, 2}), testing::ElementsAre(NodeId{1}));
}

TEST_F(DeathTimersTest, AnOutageStopsTheTimersAndTheyStartAfresh) {
  for (const std::set<std::uint64_t>& many : {std::set<std::uint64_t>{1, 4, 7}, {1, 2, 3, 4}}) {
    EXPECT_THAT(Pass(100, many), testing::IsEmpty());
    EXPECT_FALSE(outage.ok());
    EXPECT_THAT(Pass(9, {1}), testing::IsEmpty());
    EXPECT_TRUE(outage.ok());
  }
  EXPECT_THAT(Pass(1, {1}), testing::ElementsAre(NodeId{1}));
}

// A master that does not know that a node is leaving may be giving it a vote.
TEST(RosterReviewTest, ANodeIsRetiredOnlyOnceAllKnowThatItIsLeaving) {
  ClusterRoster roster;
  roster.version = 5;
  roster.nodes[NodeId{1}] = {};
  roster.nodes[NodeId{2}].state = NodeState::kLeaving;
  const auto state_if_node_1_has = [&](std::uint64_t version) {
    Census census;
    routing::Inventory inventory;
    inventory.set_roster_version(roster.version);
    census.Add(NodeId{2}, inventory);
    inventory.set_roster_version(version);
    census.Add(NodeId{1}, inventory);
    return ReviewRoster(roster, census, /*dead=*/{}).roster.StateOf(NodeId{2});
  };
  EXPECT_EQ(state_if_node_1_has(4), NodeState::kLeaving);
  EXPECT_EQ(state_if_node_1_has(5), NodeState::kRetired);
}

TEST(CensusTest, ANodeThatRunsRelease10MayHoldCreatedGroupsWhileItIsDownToo) {
  Census census;
  census.view.peers = {{.id = NodeId{2}, .address = "", .up = false, .release = "1.0"}};
  census.view.standings.resize(1);
  EXPECT_TRUE(census.CheckComplete().ok());
  census.groups[kFirstCreatedGroup] = {};
  EXPECT_EQ(census.CheckComplete().code(), StatusCode::kNotReady);
}

}  // namespace
}  // namespace synod
