// The diagnoses of states that a real cluster is slow to reach.

#include "admin/diagnosis.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace synod::admin {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::MatchesRegex;

class DiagnosisTest : public ::testing::Test {
 protected:
  DiagnosisTest() {
    group_.master = NodeId{1};
    group_.members = {{NodeId{1}, NodeId{2}, NodeId{3}}, {}, 1};
    node_.cluster_id = 1;
    node_.master_priority = 1;
    for (const int id : {2, 3}) node_.peers.push_back({NodeId{id}, "", true, true, false, 1});
  }

  // Each as "kind: message [command]".
  std::vector<std::string> Problems() const {
    std::vector<std::string> lines;
    for (const Problem& problem : Diagnose(GroupId{7}, group_, NodeId{1}, node_, stalled_)) {
      lines.push_back(std::string(kProblemNames.at(static_cast<std::size_t>(problem.kind))) + ": " +
                      problem.message + " " + problem.command);
    }
    return lines;
  }

  GroupStatus group_;
  NodeStatus node_;
  std::chrono::seconds stalled_{0};
};

TEST_F(DiagnosisTest, LagCountsFromAThousandInstances) {
  group_.chosen_instance = 999;
  group_.replicas = {{NodeId{2}, 0, 999}};
  EXPECT_THAT(Problems(), IsEmpty());
  group_.chosen_instance = group_.replicas[0].lag_instances = 1000;
  EXPECT_THAT(Problems(), ElementsAre(MatchesRegex("executing_behind: 1000 .* synodctl transfer 7"),
                                      MatchesRegex("replica_lagging: Node 2 is 1000 .*")));
  group_.executed_instance = 5000;  // An on-disk state machine may be ahead of the log.
  node_.peers[0].up = false;
  EXPECT_THAT(Problems(), ElementsAre("replica_down: Node 2 is down. synodctl members 7"));
}

TEST_F(DiagnosisTest, AStallCountsFromFiveSeconds) {
  group_.chosen_instance = 1;
  stalled_ = std::chrono::seconds(4);
  EXPECT_THAT(Problems(), IsEmpty());
  ++stalled_;
  EXPECT_THAT(Problems(), ElementsAre(MatchesRegex("stalled: Instance 1 .* synodctl transfer 7")));
  group_.error = {StatusCode::kIoError, "full"};
  EXPECT_THAT(Problems(), ElementsAre(MatchesRegex("retrying: .*full synodctl transfer 7")));
  group_.master = {};
  EXPECT_THAT(Problems(), ElementsAre(MatchesRegex("retrying: .*full synodctl groups 7"),
                                      MatchesRegex("no_master: .*by executing the start.*")));
}

TEST_F(DiagnosisTest, SuggestsADrainOnlyWhileTheOthersSuffice) {
  group_.error = {StatusCode::kGroupStopped, "thrown"};
  EXPECT_THAT(Problems(), ElementsAre("stopped: thrown synodctl drain"));
  node_.safe_to_stop = {StatusCode::kNoMajority, "node 2 has a stopped group"};
  EXPECT_THAT(Problems(), ElementsAre("stopped: thrown synodctl groups 7"));
}

TEST_F(DiagnosisTest, SuggestsASkipOnlyIfOthersFailTooAndARebuildForAWrongState) {
  group_.error = {StatusCode::kGroupStopped, "thrown"};
  group_.failing_command = Position{12, 3};
  EXPECT_THAT(Problems(), ElementsAre("stopped: thrown synodctl drain"));
  node_.safe_to_stop = {StatusCode::kNoMajority, "node 2 has a stopped group"};
  EXPECT_THAT(Problems(), ElementsAre("stopped: thrown synodctl skip 7 12.3"));
  group_.quarantined = true;
  group_.divergence = {StatusCode::kCorruption, "node 1"};
  EXPECT_THAT(Problems(), ElementsAre("stopped: thrown synodctl rebuild 7",
                                      "divergent: The replicas differ: node 1 synodctl compare 7"));
}

TEST_F(DiagnosisTest, SaysWhyThereIsNoMaster) {
  group_.master = {};
  EXPECT_THAT(Problems(), ElementsAre(MatchesRegex("no_master: .*majority of its voters is up.*")));
  node_.master_priority = node_.peers[0].master_priority = node_.peers[1].master_priority = 0;
  EXPECT_THAT(Problems(), ElementsAre(MatchesRegex("no_master: .*drained. synodctl undrain")));
  node_.disk = {StatusCode::kIoError, "sync failed"};
  node_.peers.pop_back();
  EXPECT_THAT(Problems(), ElementsAre(MatchesRegex("no_master: .* 1 of 3 voters .*takes 2.*"),
                                      MatchesRegex("replica_down: Node 1 cannot write.*"),
                                      MatchesRegex("replica_down: Node 3 is down.*")));
  group_.members = {};
  EXPECT_THAT(Problems(), ElementsAre(MatchesRegex("no_master: .*not founded or joined.*")));
  group_.error = {StatusCode::kNotMember, "removed"};
  EXPECT_THAT(Problems(), ElementsAre("not_member: removed synodctl members 7"));
}

TEST_F(DiagnosisTest, AVoterWithoutItsDirectoryDoesNotCount) {
  group_.master = {};
  node_.safe_to_stop = {StatusCode::kNoMajority,
                        "node 2 has lost its data directory, node 3 has lost its data directory"};
  EXPECT_THAT(Problems(),
              ElementsAre(MatchesRegex(".*majority is lost.* synodctl recover --help")));
  node_.safe_to_stop = {StatusCode::kNoMajority, "node 2 has lost its data directory"};
  node_.peers[1].up = false;
  EXPECT_THAT(Problems(), ElementsAre(MatchesRegex("no_master: .* 1 of 3 voters at work.*"),
                                      MatchesRegex("replica_down: Node 3 is down.*")));
}

TEST_F(DiagnosisTest, ASlowDiskStillVotes) {
  node_.disk = {StatusCode::kDeadlineExceeded, "300 ms a sync"};
  node_.peers[0].disk_slow = true;
  EXPECT_THAT(Problems(), ElementsAre(MatchesRegex("slow_disk: .* node 1 is slow: 300 ms.*"),
                                      MatchesRegex("slow_disk: .* node 2 is slow.*")));
}

TEST_F(DiagnosisTest, DamageIsShownAndMayBeWhyThereIsNoMaster) {
  group_.damage = {StatusCode::kCorruption, "instance 9"};
  EXPECT_THAT(Problems(), ElementsAre(MatchesRegex("damaged: .*instance 9 synodctl groups 7")));
  group_.master = {};
  EXPECT_THAT(Problems(),
              ElementsAre(MatchesRegex("no_master: .*damaged.*"), MatchesRegex("damaged: .*")));
}

TEST_F(DiagnosisTest, ADirectoryInDoubtHidesAllElseAndTrustIsAdvisedOnlyWhereItWorks) {
  group_.master = {};
  for (const StatusCode code : {StatusCode::kNotReady, StatusCode::kForeignDirectory}) {
    node_.directory = {code, "why"};
    EXPECT_THAT(Problems(), ElementsAre("directory: why synodctl trust --help"));
  }
  for (const StatusCode code : {StatusCode::kNotMember, StatusCode::kCorruption}) {
    node_.directory = {code, "why"};
    EXPECT_THAT(Problems(), ElementsAre("directory: why synodctl status"));
  }
}

TEST_F(DiagnosisTest, APinIsTroubleOnlyOverTheBudget) {
  group_.pin = LogPin::kPaused;
  EXPECT_THAT(Problems(), IsEmpty());
  node_.pinning_groups = {GroupId{7}};
  EXPECT_THAT(Problems(), ElementsAre(MatchesRegex("log_pinned: .* synodctl trimming resume")));
  group_.pin = LogPin::kNoSnapshots;
  group_.pin_detail = "SMID 4";
  node_.peers[1].disk_full = true;
  EXPECT_THAT(Problems(), ElementsAre(MatchesRegex("replica_down: The disk of node 3 is nearly.*"),
                                      MatchesRegex("log_pinned: .*no snapshots: SMID 4 .*")));
}

}  // namespace
}  // namespace synod::admin
