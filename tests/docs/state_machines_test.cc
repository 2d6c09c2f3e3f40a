// The examples of docs/state-machines.md, on real nodes.

#include <gtest/gtest.h>

#include <array>

#include "cluster/process.h"
#include "state_machines_page.h"
#include "support/free_port.h"
#include "support/must.h"
#include "synod/testing/test_cluster.h"

namespace synod::test {
namespace {

constexpr GroupId kGroup{0};
constexpr std::chrono::minutes kPatience{1};

struct Machines {
  const char* name;
  bool poll;
  bool journal;
};

void PrintTo(const Machines& machines, std::ostream* out) { *out << machines.name; }

class StateMachinesPageTest : public ::testing::TestWithParam<Machines> {
 protected:
  void SetUp() override {
    for (int i = 0; i < 3; ++i) Start(i);
  }

  void Start(int i) {
    Options options;
    options.node_id = NodeId{i + 1};
    for (const int port : ports_) {
      options.members.push_back(
          {NodeId{options.members.size() + 1}, "127.0.0.1:" + std::to_string(port)});
    }
    options.data_dir = directory_.path() / std::to_string(i);
    options.segment_bytes = 1 << 20;
    options.disk_reserve_bytes = 1 << 20;
    options.checkpoints.retain_bytes = 0;
    options.checkpoints.transfer_timeout = std::chrono::seconds(2);
    if (GetParam().poll) RegisterPoll(options);
    if (GetParam().journal) RegisterJournal(options);
    nodes_.at(i) = ValueOrThrow(PNode::Start(std::move(options)));
  }

  void Write(int rounds) {
    for (int i = 0; i < rounds; ++i) {
      const std::string line = "line " + std::to_string(++votes_);
      lines_ += line + '\n';
      if (GetParam().poll) {
        EXPECT_EQ(Propose(kPoll, kName), std::to_string(votes_));
        EXPECT_EQ(Propose(kPoll, "other"), std::to_string(votes_));
        EXPECT_EQ(Propose(kPoll, ""), "refused: no name");
      }
      if (GetParam().journal) Propose(kJournal, line);
    }
  }

  void ExpectState(int i) {
    const auto read = [&](Smid smid, std::string_view query) {
      return ValueOrThrow(nodes_.at(i)->Read(kGroup, smid, query, {.timeout = kPatience}));
    };
    if (GetParam().poll) {
      EXPECT_EQ(read(kPoll, kName), std::to_string(votes_)) << "node " << i;
      EXPECT_EQ(read(kPoll, "other"), std::to_string(votes_)) << "node " << i;
    }
    if (GetParam().journal) {
      EXPECT_EQ(read(kJournal, ""), lines_) << "node " << i;
    }
  }

  void CheckpointAndTrim(int i) {
    ExpectState(i);
    const Position covered = ValueOrThrow(nodes_.at(i)->Checkpoint(kGroup, {kPatience}));
    const auto status = [&] { return ValueOrThrow(nodes_.at(i)->GetGroupStatus(kGroup)); };
    EXPECT_TRUE(Eventually([&] { return status().trimmed_instance >= covered.instance; }))
        << status().pin_detail;
  }

  void Restart() {
    for (std::unique_ptr<PNode>& node : nodes_) node.reset();
    for (int i = 0; i < 3; ++i) Start(i);
  }

  const std::vector<int> ports_ = FreePorts(3);
  const TemporaryDirectory directory_;
  std::array<std::unique_ptr<PNode>, 3> nodes_;

 private:
  static constexpr const char* kName = "an \"odd\" name\n";

  template <typename T>
  static T ValueOrThrow(Result<T> result) {
    if (!result.ok()) throw std::runtime_error(result.status().ToString());
    return std::move(result).value();
  }

  std::string Propose(Smid smid, std::string_view value) {
    return ValueOrThrow(nodes_[0]->Propose(kGroup, smid, value, {.timeout = kPatience})).result;
  }

  int votes_ = 0;
  std::string lines_;
};

TEST_P(StateMachinesPageTest, SurviveACheckpointAndARestart) {
  Write(5);
  for (int i = 0; i < 3; ++i) CheckpointAndTrim(i);
  Write(5);
  Restart();
  Write(1);
  for (int i = 0; i < 3; ++i) ExpectState(i);
}

TEST_P(StateMachinesPageTest, ReachAReplicaThatIsBehindTheTrimmedLog) {
  Write(2);
  ExpectState(2);
  nodes_[2].reset();
  Write(5);
  for (int i = 0; i < 2; ++i) CheckpointAndTrim(i);
  Write(2);
  Start(2);
  ExpectState(2);
  Restart();
  Write(1);
  for (int i = 0; i < 3; ++i) ExpectState(i);
}

TEST(LeasePageTest, IsFreedOnEveryReplicaByAWakeUpThatTheLogShows) {
  constexpr Smid kLease{3};
  const auto configure = [&](Options& options, const std::string& /*directory*/) {
    options.RegisterStateMachine(
        kLease, [](GroupId) { return std::make_unique<Lease>(std::chrono::milliseconds(50)); });
  };
  const auto cluster = Must(synod::testing::TestCluster::Start({.configure = configure}));
  const auto first = cluster->node(NodeId{1});
  EXPECT_EQ(Must(first->Propose(kGroup, kLease, "ann", {.timeout = kPatience})).result, "ann");
  for (const NodeId id : cluster->ids()) {
    const auto node = cluster->node(id);
    ASSERT_TRUE(Eventually([&] { return Must(node->Read(kGroup, kLease, "")).empty(); }));
    const auto log = Must(node->ReadLog(kGroup, {})).commands;
    ASSERT_GE(log.size(), 2U);
    EXPECT_FALSE(log[0].wake_up);
    EXPECT_TRUE(log[1].wake_up && log[1].smid == kLease && log[1].value.empty());
    EXPECT_GE(log[1].time - log[0].time, std::chrono::milliseconds(50));
  }
}

INSTANTIATE_TEST_SUITE_P(Examples, StateMachinesPageTest,
                         ::testing::Values(Machines{"Poll", true, false},
                                           Machines{"Journal", false, true},
                                           Machines{"Both", true, true}));

}  // namespace
}  // namespace synod::test
