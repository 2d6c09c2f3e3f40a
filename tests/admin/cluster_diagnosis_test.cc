// The causes of states that a real cluster is slow to reach.

#include "admin/cluster_diagnosis.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

namespace synod::admin {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::MatchesRegex;

// Six nodes, and six groups of which group G has the voters from node G + 1 on, in a ring.
class ClusterDiagnosisTest : public ::testing::Test {
 protected:
  ClusterDiagnosisTest() {
    own_.cluster_id = 1;
    cluster_.placement = {
        .replicas = 3, .replace_after = std::chrono::minutes(10), .coordinator = NodeId{1}};
    for (int i = 0; i < 6; ++i) {
      cluster_.nodes.push_back({.id = NodeId{i + 1},
                                .state = NodeState::kActive,
                                .release = "1.1",
                                .up = true,
                                .groups = 3,
                                .answered = true,
                                .master_priority = 1,
                                .replicas_option = 3});
      std::vector<NodeId> voters{NodeId{i + 1}, NodeId{(i + 1) % 6 + 1}, NodeId{(i + 2) % 6 + 1}};
      std::ranges::sort(voters);
      cluster_.groups.push_back({GroupId{i}, {voters, {}, 1}, NodeId{i + 1}});
    }
  }

  ClusterNode& node(int id) { return cluster_.nodes.at(id - 1); }

  // Its group passes to the next node.
  void TakeDown(int id, std::chrono::seconds time) {
    node(id).up = node(id).answered = false;
    node(id).down_for = time;
    cluster_.groups.at(id - 1).master = NodeId{id % 6 + 1};
  }

  std::vector<Cause> Causes() const { return DiagnoseCluster(cluster_, NodeId{1}, own_); }

  // Each as "severity kind: message [command]".
  std::vector<std::string> Lines() const {
    std::vector<std::string> lines;
    for (const Cause& cause : Causes()) {
      lines.push_back(std::string(kSeverityNames.at(static_cast<std::size_t>(cause.severity))) +
                      " " + std::string(cause.kind) + ": " + cause.message + " [" + cause.command +
                      "]");
    }
    return lines;
  }

  ClusterStatus cluster_;
  NodeStatus own_;
};

TEST_F(ClusterDiagnosisTest, ANodeThatIsDownIsOneCause) {
  EXPECT_THAT(Lines(), IsEmpty());
  TakeDown(3, std::chrono::seconds(250));
  EXPECT_THAT(Lines(), ElementsAre("warning node_down: Node 3 has been down for 4 minutes "
                                   "[synodctl cluster --wait=healthy]"));
  EXPECT_THAT(Causes().at(0).advice, HasSubstr("'synodctl decommission 3' retires its id"));
  EXPECT_EQ(Causes().at(0).groups, 3U);
  EXPECT_THAT(Causes().at(0).advice, HasSubstr("elsewhere after 10 minutes"));
  node(3).state = NodeState::kDead;
  EXPECT_THAT(Causes().at(0).advice, HasSubstr("are being made elsewhere"));
  EXPECT_EQ(Causes().at(0).command, "synodctl decommission 3");
  for (const int id : {4, 5, 6}) node(id).state = NodeState::kLeaving;
  EXPECT_THAT(Causes().at(0).advice, HasSubstr("start a new node with --join"));
  node(3).groups = 0;
  node(3).down_for.reset();
  EXPECT_THAT(Lines().at(0),
              MatchesRegex("notice idle_node_down: Node 3 is down, and holds no .*"));
}

TEST_F(ClusterDiagnosisTest, ALostMajorityNamesItsNodesAndZoneAndHidesWhatFollows) {
  TakeDown(3, std::chrono::hours(5));
  TakeDown(4, std::chrono::hours(3));
  node(3).zone = node(4).zone = "b";
  cluster_.groups[1].master = cluster_.groups[2].master = {};
  node(2).ready = {StatusCode::kNotReady, "group 1 has no master"};
  cluster_.placement.obstacle = {StatusCode::kNotReady, "a zone is down"};
  EXPECT_THAT(Lines(), ElementsAre("critical node_down: Nodes 3 and 4 have been down for 3 hours "
                                   "or more [synodctl recover --help]"));
  EXPECT_THAT(Causes().at(0).detail,
              MatchesRegex("That is all of zone 'b'. 2 groups have no majority.* 2 groups have a "
                           "majority.*a zone is down."));
}

TEST_F(ClusterDiagnosisTest, AVoterThatAwaitsReadmissionIsNoPartOfAMajority) {
  cluster_.groups[2].awaiting_readmission = {NodeId{5}};
  EXPECT_THAT(Lines(), ElementsAre("warning directory_lost: Node 5 has lost its data directory "
                                   "[synodctl members readmit 5]"));
  EXPECT_EQ(WhyNotServing(cluster_, Causes()), "");
  TakeDown(4, std::chrono::seconds(9));
  cluster_.groups[2].master = {};
  EXPECT_THAT(Lines(),
              ElementsAre("critical node_down: Node 4 has been down for 9 seconds, and node 5 has "
                          "lost its data directory [synodctl cluster --wait=serving]",
                          MatchesRegex("warning directory_lost: .*")));
  EXPECT_THAT(Causes().at(0).advice, HasSubstr("Start node 4"));
  cluster_.groups[2].awaiting_readmission = {NodeId{3}, NodeId{5}};
  EXPECT_THAT(Lines().at(1), MatchesRegex("critical directory_lost: Nodes 3 and 5 .*recover.*"));
}

TEST_F(ClusterDiagnosisTest, AGroupServesOnlyWithAMajorityThatAnswers) {
  TakeDown(4, std::chrono::seconds(9));
  EXPECT_EQ(WhyNotServing(cluster_, Causes()), "");
  node(5).answered = false;  // It has just died, and the master's lease still runs.
  EXPECT_THAT(WhyNotServing(cluster_, Causes()), HasSubstr("Group 2 has no"));
  node(5).release = "1.0";
  EXPECT_EQ(WhyNotServing(cluster_, Causes()), "");
  cluster_.complete = {StatusCode::kNotReady, "node 4 may be alone"};
  EXPECT_EQ(WhyNotServing(cluster_, Causes()), "node 4 may be alone");
}

TEST_F(ClusterDiagnosisTest, ANodeThatHearsNobodyDoubtsItself) {
  for (const int id : {2, 3, 4, 5, 6}) TakeDown(id, std::chrono::seconds(9));
  for (ClusterGroup& group : cluster_.groups) group.master = {};
  EXPECT_THAT(Causes().at(0).advice, HasSubstr("may be the one that is cut off"));
}

TEST_F(ClusterDiagnosisTest, WhatOnlyTheFirstReleaseKnowsIsNoTrouble) {
  node(2).answered = false;
  cluster_.groups[1].master = {};
  cluster_.groups.push_back({GroupId{6}});
  EXPECT_THAT(Lines(),
              ElementsAre(MatchesRegex("warning no_answer: Node 2 is up, but has not .*")));
  node(2).release = "1.0";
  EXPECT_THAT(Lines(), ElementsAre("notice old_release: Node 2 runs release 1.0 []"));
  node(2).answered = true;
  cluster_.groups[1].master = NodeId{2};
  EXPECT_THAT(Lines(),
              ElementsAre(MatchesRegex("critical groups_lost: 1 group has no replica .*")));
}

TEST_F(ClusterDiagnosisTest, AFailingReplicaComesBeforeANodeThatIsDown) {
  TakeDown(6, std::chrono::seconds(5));
  cluster_.groups[0].trouble = {StatusCode::kCorruption, "instance 9"};
  cluster_.groups[0].troubled_node = NodeId{2};
  EXPECT_THAT(Lines().at(1), MatchesRegex("warning replica_failing: .*"));
  cluster_.groups[1].trouble = {StatusCode::kGroupStopped, "thrown"};
  cluster_.groups[1].troubled_node = NodeId{4};
  EXPECT_THAT(Lines(), ElementsAre("critical replica_failing: 2 groups have a failing replica on "
                                   "nodes 2 and 4 [synodctl groups 1]",
                                   MatchesRegex("warning node_down: .*")));
  EXPECT_EQ(Causes().at(0).command_node, NodeId{4});
}

TEST_F(ClusterDiagnosisTest, AnElectionIsNoAlarmWhileGroupsMove) {
  cluster_.groups[0].master = {};
  EXPECT_THAT(Lines(),
              ElementsAre("critical no_master: 1 group has no master [synodctl groups 0]"));
  cluster_.placement.moves = {{GroupId{3}, NodeId{4}, NodeId{1}}};
  cluster_.placement.moves_left = 5;
  EXPECT_THAT(Lines(), ElementsAre(MatchesRegex("notice no_master: .*"),
                                   MatchesRegex("notice moving: .* 5 moves left .*")));
  for (const int id : {1, 2, 3}) node(id).master_priority = 0;
  EXPECT_EQ(Lines().at(0), "critical no_master: 1 group has no master [synodctl undrain 1]");
}

TEST_F(ClusterDiagnosisTest, DisksAreCausesAndTheirNodesNotAlsoUnready) {
  node(1).ready = node(1).disk = {StatusCode::kNoSpace, "full"};
  node(2).disk = {StatusCode::kIoError, "sync failed"};
  node(4).disk = {StatusCode::kDeadlineExceeded, "slow"};
  node(5).ready = {StatusCode::kNotReady, "behind"};
  EXPECT_THAT(Lines(), ElementsAre(MatchesRegex("warning disk_failed: Node 2 .*"),
                                   MatchesRegex("warning disk_full: Node 1 .*synodctl checkpoint."),
                                   MatchesRegex("warning disk_slow: Node 4 .*"),
                                   MatchesRegex("warning not_ready: Node 5 .*")));
}

TEST_F(ClusterDiagnosisTest, SaysWhatHoldsPlacementUp) {
  cluster_.placement.paused = true;
  EXPECT_THAT(Lines(), ElementsAre(MatchesRegex("notice placement_paused: .*placement resume.")));
  cluster_.placement.moves_left = 1;
  cluster_.placement.obstacle = {StatusCode::kNotReady, "no room"};
  cluster_.complete = {StatusCode::kNotReady, "node 9"};
  node(6).replicas_option = 5;
  EXPECT_THAT(Lines(), ElementsAre(MatchesRegex("warning incomplete: .*"),
                                   MatchesRegex("warning placement_paused: .*"),
                                   MatchesRegex("warning placement_blocked: .*"),
                                   MatchesRegex("notice replicas_differ: Node 6 .*")));
  cluster_.placement.replicas = 7;
  EXPECT_THAT(Lines().at(0), MatchesRegex("warning too_few_voters: 6 groups have fewer than 7 .*"));
  EXPECT_THAT(Causes().at(0).advice, HasSubstr("Start more nodes"));
}

TEST_F(ClusterDiagnosisTest, ItIsNotSettledBeforeANewNodeHasItsShare) {
  EXPECT_EQ(PlacementBacklog(cluster_), "");
  cluster_.groups[3].members.voters = {NodeId{1}, NodeId{4}, NodeId{5}};
  EXPECT_EQ(PlacementBacklog(cluster_), "groups have yet to come to node 6");
  node(6).zone = "its own";
  EXPECT_EQ(PlacementBacklog(cluster_), "");
  node(6).state = NodeState::kUnlisted;
  node(6).groups = 0;
  EXPECT_EQ(PlacementBacklog(cluster_), "groups have yet to come to node 6");
  cluster_.placement.replicas = 0;
  EXPECT_EQ(PlacementBacklog(cluster_), "placement has yet to begin");
  EXPECT_THAT(Lines(),
              ElementsAre("notice idle_node: Node 6 holds no group [synodctl members add 6]"));
  node(6).state = NodeState::kLeaving;
  EXPECT_EQ(PlacementBacklog(cluster_), "node 6 still leaving");
}

TEST_F(ClusterDiagnosisTest, ANodeThatCannotTellWhoIsUpBlamesNobody) {
  TakeDown(2, std::chrono::seconds(1));
  own_.cluster_id = 0;
  EXPECT_THAT(Lines(), ElementsAre(MatchesRegex("critical not_founded: .*")));
  own_.directory = {StatusCode::kNotReady, "a copy"};
  EXPECT_THAT(Lines(), ElementsAre(MatchesRegex("critical directory: .*synodctl trust --help.")));
}

}  // namespace
}  // namespace synod::admin
