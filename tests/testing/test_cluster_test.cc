// TestCluster, with sound state machines and with faulty ones.
#include <atomic>
#include <filesystem>
#include <fstream>
#include <thread>

#include "cluster/process.h"
#include "testing/shared.h"
// After the state machines that it tests.
#include "test_cluster_page.h"

namespace synod::test {
namespace {

using ::synod::testing::TestClusterOptions;

constexpr Smid kLetters{1};
constexpr std::chrono::milliseconds kBriefly{200};

enum class Flaw : std::uint8_t {
  kNone,
  kUsesItsNode,
  kSnapshotForgets,
  kRestoreForgets,
  kRestoreAdds,
  kThrows,
  kNoSnapshots,
  kDigestUsesItsNode,
  kDigestVersionsDiffer,
};

// Appends each value to a text.
class Letters final : public StateMachine {
 public:
  Letters(Flaw flaw, NodeId node) : flaw_(flaw), node_(node) {}

  Result<std::string> Execute(const Command& command) override {
    if (flaw_ == Flaw::kThrows) throw std::runtime_error("a bad letter");
    text_ += command.value;
    if (flaw_ == Flaw::kUsesItsNode) text_ += std::to_string(node_.value());
    return std::string();
  }

  Result<std::string> Query(std::string_view /*query*/) const override { return text_; }

  Result<Snapshot> TakeSnapshot() override {
    if (flaw_ == Flaw::kNoSnapshots) return StateMachine::TakeSnapshot();
    return Snapshot([text = flaw_ == Flaw::kSnapshotForgets ? text_.substr(0, 1) : text_](
                        SnapshotWriter& out) { return out.Append("state", text); });
  }

  Result<Digest> TakeDigest() override {
    if (flaw_ < Flaw::kDigestUsesItsNode) return StateMachine::TakeDigest();
    return Digest(flaw_ == Flaw::kDigestVersionsDiffer ? node_.value() : 0,
                  [text = text_ + std::to_string(node_.value())](DigestWriter& out) {
                    return out.Add("text", text);
                  });
  }

  Status Restore(SnapshotReader& in) override {
    if (flaw_ != Flaw::kRestoreAdds) text_.clear();
    if (flaw_ != Flaw::kRestoreForgets) text_ += Must(in.ReadAll("state"));
    return Status::Ok();
  }

 private:
  const Flaw flaw_;
  const NodeId node_;
  std::string text_;
};

TestClusterOptions WithLetters(Flaw flaw) {
  return {.configure = [flaw](Options& options, const std::string&) {
    options.RegisterStateMachine(kLetters, [flaw, node = options.node_id](GroupId) {
      return std::make_unique<Letters>(flaw, node);
    });
  }};
}

// Proposes "<0>", "<1>" and so on through whichever nodes are up, and notes how each ended.
class Load {
 public:
  explicit Load(const TestCluster& cluster)
      : thread_([this, &cluster](const std::stop_token& stop) {
          for (int i = 0; !stop.stop_requested(); ++i) {
            const std::shared_ptr<PNode> node = cluster.node(NodeId{i % 3 + 1});
            if (!node) continue;
            const std::string value = '<' + std::to_string(i) + '>';
            const Status status = node->Propose(kGroup, kLetters, value, {kTimeout}).status();
            outcomes_.emplace_back(value, status);
            successes_ += status.ok() ? 1 : 0;
          }
        }) {}

  [[nodiscard]] bool Progresses() const {
    const int goal = successes_ + 3;
    return Eventually([&] { return successes_ >= goal; });
  }

  std::vector<std::pair<std::string, Status>> Finish() {
    thread_ = {};
    return std::move(outcomes_);
  }

 private:
  static constexpr std::chrono::milliseconds kTimeout{500};

  std::vector<std::pair<std::string, Status>> outcomes_;
  std::atomic<int> successes_ = 0;
  std::jthread thread_;
};

TEST(TestClusterTest, ASoundMachineComesThroughFaultsUnderLoad) {
  const auto cluster = Must(TestCluster::Start(WithLetters(Flaw::kNone)));
  const auto master = [&] { return Must(cluster->WaitForMaster(kGroup)); };
  Load load(*cluster);
  ASSERT_TRUE(load.Progresses());

  const NodeId crashed = master();
  Must(cluster->Crash(crashed));
  EXPECT_EQ(cluster->node(crashed), nullptr);
  EXPECT_NE(master(), crashed);
  ASSERT_TRUE(load.Progresses());
  Must(cluster->Restart(crashed));

  const NodeId isolated = master();
  Must(cluster->Isolate(isolated));
  EXPECT_NE(master(), isolated);
  ASSERT_TRUE(load.Progresses());
  cluster->Heal();

  Must(cluster->SetLoss(0.05));
  ASSERT_TRUE(load.Progresses());
  cluster->Heal();

  for (const NodeId id : cluster->ids()) Must(cluster->Crash(id));
  for (const NodeId id : cluster->ids()) Must(cluster->Restart(id));
  ASSERT_TRUE(load.Progresses());

  const NodeId wiped = master();
  Must(cluster->Wipe(wiped));
  Must(cluster->TrimLogs());
  Must(cluster->Restart(wiped));
  ASSERT_TRUE(load.Progresses());

  const auto outcomes = load.Finish();
  Must(cluster->CheckAgreement());
  const std::string text = Read(*cluster, wiped, kLetters, "");
  for (const auto& [value, status] : outcomes) {
    const std::size_t at = text.find(value);
    EXPECT_EQ(at, text.rfind(value)) << value << " was executed twice";
    if (status.outcome_unknown()) continue;
    EXPECT_EQ(at != std::string::npos, status.ok()) << value << ": " << status.ToString();
  }
}

TEST(TestClusterTest, AnOnDiskMachineKeepsItsFilesUntilAWipe) {
  std::string files;
  const auto configure = [&](Options& options, const std::string& directory) {
    if (options.node_id == kThree) files = directory;
    options.RegisterStateMachine(kJournal, [directory](GroupId group) {
      return std::make_unique<Journal>(directory + '/' + std::to_string(group.value()));
    });
  };
  auto cluster = Must(
      TestCluster::Start({.group_count = 2, .configure = configure, .describe = DescribeByQuery}));
  Propose(*cluster, kOne, kJournal, "a");
  Propose(*cluster, kTwo, kJournal, "b", GroupId{1});
  Must(cluster->CheckRestore(kThree));
  Must(cluster->Crash(kThree));
  EXPECT_TRUE(std::filesystem::exists(files + "/1/mark.v1"));
  Must(cluster->Wipe(kThree));
  EXPECT_FALSE(std::filesystem::exists(files));
  Propose(*cluster, kOne, kJournal, "c");
  Must(cluster->TrimLogs());
  Must(cluster->Restart(kThree));
  Must(cluster->CheckAgreement());
  EXPECT_EQ(Read(*cluster, kThree, kJournal, ""), "a\nc\n");
  cluster.reset();
  EXPECT_FALSE(std::filesystem::exists(files));
}

TEST(TestClusterTest, AnAddedNodeIsComparedOnceItIsAMember) {
  const auto cluster = Must(TestCluster::Start([] {
    TestClusterOptions options = WithLetters(Flaw::kUsesItsNode);
    options.nodes = 1;
    return options;
  }()));
  Propose(*cluster, kOne, kLetters, "a");
  EXPECT_EQ(Must(cluster->AddNode()), kTwo);
  Must(cluster->CheckAgreement());
  Must(cluster->node(kOne)->ChangeMembers(kGroup, MemberChange::AddObserver(kTwo)));
  EXPECT_FAILS(cluster->CheckAgreement(), kStateMachineError, "nodes 1 and 2 differ");
}

TEST(TestClusterTest, CatchesAMachineThatIsNotDeterministic) {
  const auto cluster = Must(TestCluster::Start(WithLetters(Flaw::kUsesItsNode)));
  Propose(*cluster, kOne, kLetters, "a");
  EXPECT_FAILS(cluster->CheckAgreement(), kStateMachineError,
               R"(in group 0, SMID 1: "state[2]=a1" (11 bytes) against "state[2]=a2" (11 bytes))");
}

TEST(TestClusterTest, ComparesDigestsOfOneVersionBesideWhatIsDescribed) {
  TestClusterOptions options = WithLetters(Flaw::kDigestUsesItsNode);
  options.describe = DescribeByQuery;
  const auto cluster = Must(TestCluster::Start(options));
  Propose(*cluster, kOne, kLetters, "a");
  EXPECT_FAILS(cluster->CheckAgreement(), kStateMachineError, R"(the digests: "text[2]=a1 ")");
  Must(Must(TestCluster::Start(WithLetters(Flaw::kDigestVersionsDiffer)))->CheckAgreement());
}

TEST(TestClusterTest, CatchesASnapshotOrARestoreThatLosesState) {
  for (const Flaw flaw : {Flaw::kSnapshotForgets, Flaw::kRestoreForgets}) {
    TestClusterOptions options = WithLetters(flaw);
    if (flaw == Flaw::kSnapshotForgets) options.describe = DescribeByQuery;
    const auto cluster = Must(TestCluster::Start(options));
    Propose(*cluster, kOne, kLetters, "ab");
    Must(cluster->CheckAgreement());
    EXPECT_FAILS(cluster->CheckRestore(kTwo), kStateMachineError,
                 "a checkpoint and a restart of node 2 have changed group 0, SMID 1");
  }
}

TEST(TestClusterTest, CatchesARestoreThatKeepsTheOldState) {
  const auto cluster = Must(TestCluster::Start(WithLetters(Flaw::kRestoreAdds)));
  Propose(*cluster, kOne, kLetters, "a");
  Must(cluster->CheckRestore(kThree));
  Must(cluster->Isolate(kThree));
  Propose(*cluster, kOne, kLetters, "b");
  Read(*cluster, kTwo, kLetters, "");
  Must(cluster->TrimLogs());
  cluster->Heal();
  EXPECT_FAILS(cluster->CheckAgreement(), kStateMachineError, "state[3]=aab");
}

// Keeps its lines, and forgets how far they go.
class Amnesiac final : public OnDiskStateMachine {
 public:
  explicit Amnesiac(std::string path) : path_(std::move(path)) {}

  Result<Position> StoredPosition() override { return Position{}; }
  Result<std::string> Execute(const Command& command) override {
    std::ofstream(path_, std::ios::app) << command.value;
    return std::string();
  }
  Result<std::string> Query(std::string_view /*query*/) const override { return ReadFile(path_); }
  Status MakeDurable() override { return Status::Ok(); }
  Result<Snapshot> TakeSnapshot() override { return {StatusCode::kUnsupported, "no snapshots"}; }
  Status Restore(SnapshotReader& /*in*/) override {
    return {StatusCode::kUnsupported, "no snapshots"};
  }

 private:
  const std::string path_;
};

TEST(TestClusterTest, CatchesAWrongStoredPosition) {
  const auto configure = [](Options& options, const std::string& directory) {
    options.RegisterStateMachine(
        kLetters, [directory](GroupId) { return std::make_unique<Amnesiac>(directory + "/text"); });
  };
  const auto cluster =
      Must(TestCluster::Start({.configure = configure, .describe = DescribeByQuery}));
  Propose(*cluster, kTwo, kLetters, "a");
  Must(cluster->CheckAgreement());
  Must(cluster->Crash(kTwo));
  Must(cluster->Restart(kTwo));
  EXPECT_FAILS(cluster->CheckAgreement(), kStateMachineError, R"("a" (1 bytes) against "aa")");
}

TEST(TestClusterTest, SaysWhyAMachineCannotBeChecked) {
  const auto thrower = Must(TestCluster::Start(WithLetters(Flaw::kThrows)));
  thrower->node(kOne)->ProposeAsync(kGroup, kLetters, "a", nullptr, {kPatience});
  ASSERT_TRUE(Eventually([&] { return !thrower->WaitUntilConverged().ok(); }));
  EXPECT_FAILS(thrower->CheckAgreement(), kGroupStopped, "a bad letter");

  const auto plain = Must(TestCluster::Start(WithLetters(Flaw::kNoSnapshots)));
  EXPECT_FAILS(plain->CheckAgreement(), kUnsupported, "set TestClusterOptions::describe");
}

TEST(TestClusterTest, CutsAndLossStopACluster) {
  const auto cluster = Must(TestCluster::Start(WithLetters(Flaw::kNone)));
  const auto expect_stuck = [&] {
    EXPECT_FAILS(cluster->WaitForMaster(kGroup, {kBriefly}).status(), kDeadlineExceeded,
                 "timed out waiting for a master of group 0");
    cluster->Heal();
    Propose(*cluster, kThree, kLetters, "a");
  };
  Must(cluster->Partition({kOne, kTwo}));
  EXPECT_FAILS(cluster->WaitUntilConverged({kBriefly}), kDeadlineExceeded, "replicas to converge");
  Must(cluster->Partition({kOne}));
  expect_stuck();
  Must(cluster->SetLoss(1));
  expect_stuck();
  Must(cluster->Stop(kOne));
  Must(cluster->Cut(kTwo, kThree));
  expect_stuck();
  EXPECT_EQ(Read(*cluster, kTwo, kLetters, ""), "aaa");
}

TEST(TestClusterTest, RefusesBadArguments) {
  EXPECT_FAILS(TestCluster::Start({.nodes = 0}).status(), kInvalidArgument, "nodes is 0");
  EXPECT_FAILS(TestCluster::Start({.nodes = 65}).status(), kInvalidArgument, "from 1 to 64");
  EXPECT_FAILS(TestCluster::Start({.group_count = 0}).status(), kInvalidArgument, "group_count");
  const auto cluster = Must(TestCluster::Start({.nodes = 1}));
  for (const NodeId id : {NodeId{}, kTwo}) {
    EXPECT_EQ(cluster->node(id), nullptr);
    for (const Status& status :
         {cluster->Crash(id), cluster->Stop(id), cluster->Restart(id), cluster->Wipe(id),
          cluster->Isolate(id), cluster->Cut(kOne, id), cluster->CheckRestore(id)}) {
      EXPECT_FAILS(status, kInvalidArgument, "the cluster has no node");
    }
  }
  EXPECT_FAILS(cluster->SetLoss(1.5), kInvalidArgument, "the loss is 1.5");
  EXPECT_FAILS(cluster->WaitForMaster(GroupId{1}).status(), kUnknownGroup, "group 1");
  Must(cluster->Crash(kOne));
  EXPECT_FAILS(cluster->CheckRestore(kOne), kStopped, "node 1 is down");
  EXPECT_FAILS(cluster->CheckAgreement(), kStopped, "no node is running");
}

}  // namespace
}  // namespace synod::test
