// What release 1.1 has added to the stored data still does its job.
#include <atomic>

#include "base/text.h"
#include "compat/cluster.h"
#include "compat/fixture.h"
#include "group/apply/result_table.h"
#include "group/format/checkpoint_reader.h"
#include "node/backup/offline_log.h"
#include "node/datadir/recovery.h"

namespace synod::compat {
namespace {

using ::testing::HasSubstr;

constexpr Habits kTimersWait{.timers_run = false};

// A copy of one of 1.1's clusters, none of whose nodes runs yet.
struct StoredCluster {
  explicit StoredCluster(const std::string& name)
      : fixture("1.1", name), cluster(fixture.home, [this, name](Options& options) {
          options.logger = fixture.transcript;
          if (name.starts_with("custom")) UseLevelDbLog(options);
        }) {}

  std::string Recorded(const std::string& file) const {
    std::string text = ReadFile(fixture.home + "/" + file);
    if (text.empty()) throw std::runtime_error("the fixture lacks " + file);
    return text;
  }

  void ExpectStates() const {
    for (const auto& [number, node] : cluster.nodes()) {
      EXPECT_EQ(DescribeReplicas(*node), Recorded(Text(number, "/states.txt"))) << number;
    }
  }

  // `node` must hold every group.
  void ExpectRepeatsGetTheirReceipts(PNode& node) const {
    const std::string before = DescribeReplicas(node);
    std::string receipts;
    for (const std::string round : {"saved", "logged"}) {
      for (const GroupId group : node.ListGroups()) {
        for (const Smid smid : kAllSmids) {
          const Receipt receipt = Must(node.Propose(group, smid, "again", Request(round, smid)));
          EXPECT_TRUE(receipt.repeated);
          receipts += DescribeReceipt(receipt);
        }
      }
    }
    EXPECT_EQ(receipts, Recorded("receipts.txt"));
    EXPECT_EQ(DescribeReplicas(node), before);
  }

  Fixture fixture;
  Cluster cluster;
};

// The timers that came due after the fixture was written run, and no others.
void ExpectPendingTimersRun(PNode& node) {
  const auto next = [](Notebook& notebook) { return notebook.NextWakeUp(); };
  for (const GroupId group : node.ListGroups()) {
    Eventually("timers", [&] {
      return Must(node.ReadWith<Notebook>(group, kNotebook, next, {kPatience})) == kFarOff;
    });
    EXPECT_EQ(Must(node.Read(group, kNotebook, "rang", {kPatience})),
              "rang now logged = once\nrang now saved = once\n"
              "rang tomorrow logged = once\nrang tomorrow saved = once\n");
  }
}

Status DirectoryOf(const PNode& node) { return Must(node.GetNodeStatus()).directory; }

void Trust(PNode& node) {
  Eventually("doubt",
             [&] { return DirectoryOf(node).message().find("copied") != std::string::npos; });
  Must(node.TrustDirectory());
  Eventually("trust", [&] { return DirectoryOf(node).ok(); });
}

void ExpectRoster(PNode& node) {
  const ClusterStatus status = Must(node.GetClusterStatus());
  EXPECT_EQ(status.placement.replicas, 3);
  EXPECT_EQ(status.placement.replace_after, std::chrono::hours(1));
  EXPECT_TRUE(status.placement.paused);
  std::string roster;
  for (const ClusterNode& listed : status.nodes) {
    roster += Text(listed.id, " ", ToString(listed.state), " ", listed.zone, "\n");
    EXPECT_EQ(listed.application_version, 7);
    EXPECT_TRUE(listed.id == node.id() || listed.release == "1.1") << listed.release;
  }
  EXPECT_EQ(roster, "1 active north\n2 active east\n3 active south\n4 active south\n");
}

class PlacedData : public ::testing::TestWithParam<std::string> {
 protected:
  StoredCluster stored_{GetParam()};
  Cluster& cluster_ = stored_.cluster;
};

TEST_P(PlacedData, HasItsStatesLogsRequestIdsAndTimers) {
  cluster_.Start({1, 2, 3, 4}, kTimersWait);
  stored_.ExpectStates();
  for (const auto& [number, node] : cluster_.nodes()) {
    EXPECT_EQ(DescribeLogs(*node), stored_.Recorded(Text(number, "/logs.txt"))) << number;
  }
  for (const int number : {1, 2}) stored_.ExpectRepeatsGetTheirReceipts(cluster_[number]);

  // The group has forgotten an id since then, so it cannot tell whether this try is the first.
  const ProposeOptions late{.timeout = kPatience,
                            .request_id = "forgotten",
                            .first_tried = std::chrono::sys_days{std::chrono::year{2024} / 1 / 1}};
  EXPECT_EQ(cluster_[2].Propose(GroupId{0}, kInMemory, "again", late).status().code(),
            StatusCode::kTooLate);
  EXPECT_THAT(cluster_[2].Recommission(NodeId{5}, {kPatience}).status().message(),
              HasSubstr("node 5 is retired"));

  cluster_.Stop();
  cluster_.Start({1, 2, 3, 4});
  for (const auto& entry : cluster_.nodes()) ExpectPendingTimersRun(*entry.second);
  EXPECT_THAT(stored_.fixture.transcript->text(),
              ::testing::Not(::testing::ContainsRegex("rebuil|damage|repaired|old copy")));
}

// Alone, and with other options, a node can have all this from nowhere but its own directory. One
// of nodes 3 and 4 does not hold group 0, and so has the roster only in a record of its own.
TEST_P(PlacedData, ANodeKnowsThatItIsACopyAndTheRosterAndTheGroupsThatLeft) {
  for (const int number : {4, 3}) {
    cluster_.Stop();
    Options options = cluster_.OptionsOf(number);
    options.replicas = 0;
    options.replace_after = std::chrono::minutes(1);
    Trust(cluster_.Start(std::move(options)));
    ExpectRoster(cluster_[number]);
  }
  PNode& node = cluster_[3];
  const auto left = std::make_shared<std::atomic<int>>(0);
  node.Subscribe([left](const Event& event) { *left += event.kind == EventKind::kGroupLeft; });
  Eventually("groups that left", [&] { return *left == 2; });
  EXPECT_EQ(node.ListGroups().size(), 2);
}

TEST_P(PlacedData, AnEarlierProgramStopsEveryGroup) {
  cluster_.Start({1, 3, 4}, kTimersWait);
  Options options = cluster_.OptionsOf(2, kTimersWait);
  options.application_version = 6;
  PNode& node = cluster_.Start(std::move(options));
  ASSERT_EQ(node.ListGroups().size(), 4);
  for (const GroupId group : node.ListGroups()) {
    const auto error = [&] { return Must(node.GetGroupStatus(group)).error; };
    Eventually("stopped group", [&] { return error().code() == StatusCode::kGroupStopped; });
    EXPECT_THAT(error().message(), HasSubstr("version 7"));
  }
}

TEST_P(PlacedData, APeerTellsAnOldCopy) {
  std::filesystem::remove_all(cluster_.home(2));
  std::filesystem::rename(stored_.fixture.home + "/old-2", cluster_.home(2));
  cluster_.Start({1, 2});
  Eventually("old copy", [&] { return DirectoryOf(cluster_[2]).code() == StatusCode::kNotMember; });
  EXPECT_THAT(DirectoryOf(cluster_[2]).message(), HasSubstr("node 1 has seen it go further"));
}

INSTANTIATE_TEST_SUITE_P(Compat, PlacedData,
                         ::testing::Values("placed-closed", "placed-killed",
                                           "custom-placed-killed"));

TEST(CompatPlaced, GroupsReturnToTheNodeThatTheyLeft) {
  StoredCluster stored("placed-killed");
  Cluster& cluster = stored.cluster;
  for (const int number : {1, 2, 3, 4}) {
    ASSERT_GT(std::filesystem::remove_all(cluster.home(number) + "/data/index"), 1);
  }
  cluster.Start({1, 2, 3, 4}, kTimersWait);
  stored.ExpectStates();
  Must(cluster[1].ResumePlacement({kPatience}));
  Must(cluster[1].Decommission(NodeId{4}, {.timeout = kPatience}));
  cluster.Stop();
  cluster.Start({1, 2, 3}, kTimersWait);
  Eventually("groups", [&] { return cluster[3].ListGroups() == cluster[2].ListGroups(); });
  EXPECT_EQ(DescribeReplicas(cluster[3]), stored.Recorded("2/states.txt"));
  stored.ExpectRepeatsGetTheirReceipts(cluster[3]);
}

// Only the process that made a routed proposal can ask for its result, so this reads what a master
// would send to it: that of the last proposal before the checkpoint.
TEST(CompatPlaced, CheckpointsHaveTheResultsOfRoutedProposals) {
  const StoredCluster stored("placed-closed");
  const std::unique_ptr<FileSystem> files = NewPosixFileSystem();
  const auto open = [&](int number) {
    auto log = std::make_unique<OfflineLog>(stored.cluster.home(number) + "/data", *files,
                                            LevelDbOpener());
    Must(log->Open());
    return log;
  };
  std::vector<DirectoryId> outsiders;
  for (const int number : {3, 4}) {
    const Identity identity = Must(LoadIdentity(open(number)->log(), "")).value_or(Identity{});
    EXPECT_EQ(identity.has_departures, number == 3);
    outsiders.push_back(identity.directory);
  }
  const std::vector<StoredGroup> groups = Must(RecoverGroups(
      open(2)->log(), 3, *files, CheckpointDirectory(stored.cluster.home(2) + "/data")));
  ASSERT_EQ(groups.size(), 4);
  for (const StoredGroup& group : groups) {
    const Checkpoint& checkpoint = *group.checkpoint.checkpoint;
    const std::atomic<bool> halted = false;
    CheckpointReader in(*files, checkpoint, checkpoint.manifest().machines.at(kResultsSmid),
                        halted);
    ResultTable table;
    ASSERT_TRUE(table.Decode(Must(in.ReadAll("results")), checkpoint.instance()));
    std::string last;
    for (const DirectoryId outsider : outsiders) {
      const RoutedOutcomes::Page page =
          table.routed().ReadPage(outsider, 0).value_or(RoutedOutcomes::Page{});
      Decoder outcomes(page.outcomes);
      for (std::uint64_t i = 0; i < page.count; ++i) last = TakeOutcome(outcomes).result;
    }
    EXPECT_THAT(last, ::testing::EndsWith(": wake me\n"));
    EXPECT_THAT(stored.Recorded("2/states.txt"), HasSubstr("\n" + last));
  }
}

TEST(CompatPlaced, ABackupIsRestored) {
  StoredCluster stored("placed-backup");
  Must(ForceNewClusterFromBackup(stored.fixture.home + "/backup", stored.cluster.home(1) + "/data",
                                 NodeId{1}));
  PNode& node = stored.cluster.StartSurvivor(kTimersWait);
  EXPECT_EQ(DescribeReplicas(node), stored.Recorded("states.txt"));
  stored.ExpectRepeatsGetTheirReceipts(node);
  stored.cluster.Stop();
  ExpectPendingTimersRun(stored.cluster.StartSurvivor({}));
}

TEST(CompatPlaced, ARecoveredNodeOpens) {
  StoredCluster stored("recovered");
  PNode& node =
      stored.cluster.StartSurvivor({.timers_run = false, .without_snapshots = GroupId{1}});
  EXPECT_EQ(DescribeReplicas(node), stored.Recorded("states.txt"));
  stored.ExpectRepeatsGetTheirReceipts(node);
}

TEST(CompatPlaced, AQuarantinedReplicaStaysSo) {
  StoredCluster stored("outcasts");
  stored.cluster.Start({1});
  const PNode& node = stored.cluster[1];
  Eventually("quarantine", [&] { return Must(node.GetGroupStatus(GroupId{0})).quarantined; });
  EXPECT_FALSE(Must(node.GetGroupStatus(GroupId{1})).quarantined);
}

TEST(CompatPlaced, AnOldCopyRemembersThatItIsOne) {
  StoredCluster stored("outcasts");
  stored.cluster.Start({2});
  const PNode& node = stored.cluster[2];
  Eventually("old copy", [&] { return DirectoryOf(node).code() == StatusCode::kNotMember; });
  EXPECT_THAT(DirectoryOf(node).message(), HasSubstr("node 3 has seen it go further"));
}

}  // namespace
}  // namespace synod::compat
