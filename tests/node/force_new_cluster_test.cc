// A new cluster on the nodes that are left of an old one.
#include <fstream>
#include <iterator>

#include "node/rescue.h"
#include "support/map_index_store.h"

namespace synod::test {
namespace {

namespace fs = std::filesystem;

TEST(ForceNewClusterTest, TheSurvivorKeepsWhatItAcceptedAndIgnoresTheOldNodes) {
  Cluster cluster(3);
  cluster.options(2).master_priority = cluster.options(3).master_priority = 0;
  cluster.StartAll();
  cluster.AwaitPeers();
  Must(cluster.node(1).Propose(kGroup, kJournal, "chosen"));
  Must(cluster.node(1).ChangeMembers(kGroup, MemberChange::Demote(kThree)));
  const Receipt last = Must(cluster.node(1).Propose(kGroup, kJournal, ","));
  cluster.Stop(2);
  cluster.Stop(3);
  cluster.node(1).ProposeAsync(kGroup, kJournal, "accepted", nullptr);
  ASSERT_TRUE(Eventually([&] {
    return Must(cluster.node(1).GetGroupStatus(kGroup)).durable_instance > last.position.instance;
  }));
  cluster.Stop(1);

  const std::string directory = cluster.options(1).data_dir;
  EXPECT_THAT(Must(InspectSurvivor(directory)).groups,
              testing::ElementsAre(testing::FieldsAre(kGroup, HasMembers({1, 2}, {3}), true,
                                                      last.position.instance,
                                                      testing::Gt(last.position.instance))));
  Must(ForceNewClusterFromSurvivor(directory));
  cluster.StartAll();
  EXPECT_GT(Must(cluster.node(1).Propose(kGroup, kJournal, "!")).term, last.term);
  ASSERT_TRUE(Eventually([&] {
    return cluster.log().Said("node 1: node 2 is ignored") &&
           cluster.log().Said("node 2: node 1 is ignored");
  }));
  EXPECT_FALSE(cluster.node(2)
                   .Propose(kGroup, kJournal, "?", {.timeout = std::chrono::milliseconds(200)})
                   .ok());
  EXPECT_THAT(Must(cluster.node(1).GetGroupStatus(kGroup)).members, HasMembers({1}));

  cluster.Stop(3);
  AddEmptyNode(cluster, 2);
  EXPECT_EQ(Must(cluster.node(2).Read(kGroup, kJournal, "")), "chosen,accepted!");
}

TEST(ForceNewClusterTest, ALaggingSurvivorTakesWhatAnotherHolds) {
  Cluster cluster(3);
  cluster.Configure([](Options& options) {
    options.group_count = 2;
    options.checkpoints.retain_bytes = 0;
    options.RegisterStateMachine(kStored, [shelf = std::make_shared<Shelf>()](GroupId group) {
      return group == kGroup ? nullptr : std::make_unique<StoredJournal>(shelf, group);
    });
  });
  cluster.options(1).master_priority = 0;
  const GroupId on_disk{1};
  cluster.StartAll();
  cluster.AwaitPeers();
  Must(cluster.node(1).Propose(kGroup, kJournal, "a"));
  Must(cluster.node(1).Propose(on_disk, kStored, "a"));
  cluster.Stop(1);
  PNode& other = cluster.node(2);
  Must(other.Propose(kGroup, kJournal, "b"));
  Must(other.Checkpoint(kGroup));
  Must(other.Propose(kGroup, kJournal, "c"));
  Must(other.Propose(on_disk, kStored, "b"));
  const GroupId created = Must(other.CreateGroup({.voters = Nodes({2})}));
  Must(other.Propose(created, kJournal, "made"));
  ASSERT_TRUE(Eventually([&] { return Must(other.GetGroupStatus(kGroup)).trimmed_instance > 2; }));
  cluster.Stop(2);
  cluster.Stop(3);

  Must(ForceNewClusterFromSurvivor(cluster.options(1).data_dir,
                                   {.other_survivors = {cluster.options(2).data_dir}}));
  cluster.options(1).master_priority = 1;
  EXPECT_EQ(Must(cluster.Start(1).Propose(on_disk, kStored, "c")).result, "abc");
  AddEmptyNode(cluster, 3);
  EXPECT_EQ(Must(cluster.node(3).Read(kGroup, kJournal, "")), "abc");
  EXPECT_EQ(Must(cluster.node(3).Read(on_disk, kStored, "")), "abc");
  EXPECT_EQ(Must(cluster.node(3).Read(created, kJournal, "")), "made");
}

// The machine has executed two commands that never reached its node's log.
void PutAheadOfTheLog(Cluster& cluster, Shelf& shelf) {
  const Position last = Must(cluster.Start(1).Propose(kGroup, kStored, "a")).position;
  cluster.Stop(1);
  shelf.journals[kGroup] = {{last.instance + 5, 0}, "abc"};
  Must(ForceNewClusterFromSurvivor(cluster.options(1).data_dir));
}

TEST(ForceNewClusterTest, AMachineAheadOfTheLogSkipsNoCommandAndNewMembersGetItsState) {
  Cluster cluster(1);
  const int joiner = cluster.AddJoiner(1);
  const auto shelf = AddStoredJournal(cluster.options(1));
  AddStoredJournal(cluster.options(joiner));
  PutAheadOfTheLog(cluster, *shelf);
  EXPECT_EQ(Must(cluster.Start(1).Propose(kGroup, kStored, "d")).result, "abcd");
  AddEmptyNode(cluster, joiner);
  EXPECT_EQ(Must(cluster.node(joiner).Propose(kGroup, kStored, "e")).result, "abcde");
  cluster.Stop(1);
  EXPECT_EQ(Must(cluster.Start(1).Propose(kGroup, kStored, "f")).result, "abcdef");
}

TEST(ForceNewClusterTest, NeitherTheFilesNorTheTermsOfTheOldClusterOutliveARestore) {
  Cluster cluster(2);
  AddStoredJournal(cluster.options(1));
  AddStoredJournal(cluster.options(2));
  cluster.StartAll();
  Must(cluster.node(1).Propose(kGroup, kStored, "a"));
  Must(cluster.node(1).Backup(Beside(cluster, "backup")));
  for (int i = 0; i < 20; ++i) Must(cluster.node(2).Propose(kGroup, kStored, "x"));
  Term term = Must(cluster.node(1).Resign(kGroup));

  for (int restores = 0; restores < 2; ++restores) {
    cluster.Stop(2);
    cluster.Wipe(1);
    Must(ForceNewClusterFromBackup(Beside(cluster, "backup"), cluster.options(1).data_dir, kOne));
    const Receipt first = Must(cluster.Start(1).Propose(kGroup, kStored, "b"));
    EXPECT_EQ(first.result, "ab");
    EXPECT_GT(first.term, term);
    AddEmptyNode(cluster, 2);
    const Receipt last = Must(cluster.node(2).Propose(kGroup, kStored, "c"));
    EXPECT_EQ(last.result, "abc");
    term = last.term;
  }
}

TEST(ForceNewClusterTest, AJoinerDropsOldFilesEvenIfTheNewClusterHasHadNoCommand) {
  Cluster cluster(1);
  const int joiner = cluster.AddJoiner(1);
  AddStoredJournal(cluster.options(1));
  const auto stale = AddStoredJournal(cluster.options(joiner));
  stale->journals[kGroup] = {{1000, 0}, "lost"};
  Must(cluster.Start(1).Propose(kGroup, kStored, "a"));
  cluster.Stop(1);
  Must(ForceNewClusterFromSurvivor(cluster.options(1).data_dir));
  cluster.Start(1);
  AddEmptyNode(cluster, joiner);
  EXPECT_EQ(Must(cluster.node(joiner).Read(kGroup, kStored, "")), "a");
}

TEST(ForceNewClusterTest, FilesFromALaterClusterAreReplacedOrStopTheGroup) {
  const std::pair<Position, std::string> drill{{std::uint64_t{1} << 50, 0}, "drill"};
  Cluster cluster(1);
  const int joiner = cluster.AddJoiner(1);
  cluster.options(1).checkpoints.retain_bytes = 0;
  AddStoredJournal(cluster.options(1));
  AddStoredJournal(cluster.options(joiner))->journals[kGroup] = drill;
  Must(cluster.Start(1).Propose(kGroup, kStored, "a"));
  Must(cluster.node(1).Checkpoint(kGroup));
  AddEmptyNode(cluster, joiner);
  EXPECT_EQ(Must(cluster.node(joiner).Read(kGroup, kStored, "")), "a");

  Cluster alone(1);
  AddStoredJournal(alone.options(1))->journals[kGroup] = drill;
  EXPECT_THAT(alone.Start(1).Read(kGroup, kStored, ""),
              FailsWith(StatusCode::kGroupStopped, "of another cluster"));
}

TEST(ForceNewClusterTest, ARecoveryKeepsTheFilesOfItsOwnPastAndNoStrangers) {
  Cluster cluster(1);
  const auto shelf = AddStoredJournal(cluster.options(1));
  shelf->names_cluster = true;
  const Position last = Must(cluster.Start(1).Propose(kGroup, kStored, "a")).position;
  cluster.Stop(1);
  const std::uint64_t own = shelf->cluster;
  Must(ForceNewClusterFromSurvivor(cluster.options(1).data_dir));
  const std::uint64_t latest = Must(ForceNewClusterFromSurvivor(cluster.options(1).data_dir));

  shelf->cluster = own + 2;
  shelf->journals[kGroup] = {last, "stranger"};
  PNode& node = cluster.Start(1);
  ASSERT_TRUE(Eventually([&] { return !Must(node.GetGroupStatus(kGroup)).damage.ok(); }));
  EXPECT_THAT(Must(node.GetGroupStatus(kGroup)).damage.message(),
              testing::HasSubstr("another cluster"));
  cluster.Stop(1);
  EXPECT_EQ(shelf->cluster, own + 2);

  shelf->cluster = own;
  shelf->journals[kGroup] = {last, "a"};
  EXPECT_EQ(Must(cluster.Start(1).Propose(kGroup, kStored, "b")).result, "ab");
  cluster.Stop(1);
  EXPECT_EQ(shelf->cluster, latest);
}

TEST(ForceNewClusterTest, ARestoreReplacesFilesThatNameAnotherCluster) {
  Cluster cluster(1);
  const auto shelf = AddStoredJournal(cluster.options(1));
  shelf->names_cluster = true;
  Must(cluster.Start(1).Propose(kGroup, kStored, "a"));
  Must(cluster.node(1).Backup(Beside(cluster, "backup")));
  Must(cluster.node(1).Propose(kGroup, kStored, "x"));
  cluster.Wipe(1);
  Must(ForceNewClusterFromBackup(Beside(cluster, "backup"), cluster.options(1).data_dir, kOne));
  EXPECT_EQ(Must(cluster.Start(1).Propose(kGroup, kStored, "b")).result, "ab");
}

TEST(ForceNewClusterTest, AMachineThatTheBackupLacksMustBeEmpty) {
  Cluster cluster(1);
  Must(cluster.Start(1).Propose(kGroup, kJournal, "a"));
  Must(cluster.node(1).Backup(Beside(cluster, "backup")));
  cluster.Wipe(1);
  AddStoredJournal(cluster.options(1))->journals[kGroup] = {{9, 0}, "later"};
  Must(ForceNewClusterFromBackup(Beside(cluster, "backup"), cluster.options(1).data_dir, kOne));
  EXPECT_THAT(cluster.Start(1).Read(kGroup, kStored, ""),
              FailsWith(StatusCode::kGroupStopped, "of another cluster"));
}

TEST(ForceNewClusterTest, AGroupThatHasGivenUpSnapshotsKeepsTheLogThatNewMembersNeed) {
  Cluster cluster(1);
  const int joiner = cluster.AddJoiner(1);
  for (const int id : {1, joiner}) AddStoredJournal(cluster.options(id));
  Must(cluster.Start(1).Propose(kGroup, kStored, "a"));
  Must(cluster.node(1).Checkpoint(kGroup));
  cluster.Stop(1);
  cluster.Configure([](Options& options) {
    options.RegisterStateMachine(kPlain, [](GroupId) { return std::make_unique<PlainJournal>(); });
  });
  Must(ForceNewClusterFromSurvivor(cluster.options(1).data_dir));
  cluster.Start(1);
  AddEmptyNode(cluster, joiner);
  EXPECT_EQ(Must(cluster.node(joiner).Read(kGroup, kStored, "")), "a");
}

TEST(ForceNewClusterTest, WithoutSnapshotsAMachineThatMayHoldAnotherValueThanTheVoteStops) {
  Cluster cluster(2);
  cluster.options(2).master_priority = 0;
  const auto shelf = AddStoredJournal(cluster.options(1));
  AddStoredJournal(cluster.options(2));
  cluster.Configure([](Options& options) {
    options.RegisterStateMachine(kPlain, [](GroupId) { return std::make_unique<PlainJournal>(); });
  });
  cluster.StartAll();
  const Position last = Must(cluster.node(1).Propose(kGroup, kStored, "a")).position;
  cluster.Stop(2);
  cluster.node(1).ProposeAsync(kGroup, kStored, "b", nullptr);
  ASSERT_TRUE(Eventually([&] {
    return Must(cluster.node(1).GetGroupStatus(kGroup)).durable_instance > last.instance;
  }));
  cluster.Stop(1);
  shelf->journals[kGroup] = {{last.instance + 1, 0}, "aX"};
  for (int twice = 0; twice < 2; ++twice)
    Must(ForceNewClusterFromSurvivor(cluster.options(1).data_dir));
  EXPECT_THAT(cluster.Start(1).Propose(kGroup, kStored, "c"),
              FailsWith(StatusCode::kGroupStopped, "ahead of the recovered log"));
}

TEST(ForceNewClusterTest, DamageBehindTheCheckpointDoesNotMatter) {
  Cluster cluster(1);
  const std::string directory = cluster.options(1).data_dir;
  Must(cluster.Start(1).Propose(kGroup, kJournal, "covered"));
  Must(cluster.node(1).Checkpoint(kGroup));
  Must(cluster.node(1).Propose(kGroup, kJournal, "!"));
  cluster.Stop(1);
  std::fstream segment(directory + "/0000000001.segment", std::ios::in | std::ios::out);
  const std::size_t at = std::string(std::istreambuf_iterator<char>(segment), {}).find("covered");
  ASSERT_TRUE(segment.seekp(static_cast<std::streamoff>(at)).put('C').flush());
  Must(ForceNewClusterFromSurvivor(directory));
  EXPECT_EQ(Must(cluster.Start(1).Read(kGroup, kJournal, "")), "covered!");
}

TEST(ForceNewClusterTest, AMachineAheadBesideOneWithoutSnapshotsStopsItsGroupUntilItIsRemoved) {
  Cluster cluster(1);
  const auto shelf = AddStoredJournal(cluster.options(1));
  cluster.options(1).RegisterStateMachine(kPlain,
                                          [](GroupId) { return std::make_unique<PlainJournal>(); });
  PutAheadOfTheLog(cluster, *shelf);
  EXPECT_THAT(cluster.Start(1).Propose(kGroup, kStored, "d"),
              FailsWith(StatusCode::kGroupStopped, "ahead of the recovered log"));
  cluster.Stop(1);
  shelf->journals.clear();
  EXPECT_EQ(Must(cluster.Start(1).Propose(kGroup, kStored, "d")).result, "ad");
}

TEST(ForceNewClusterTest, ItRefusesADirectoryThatHasNothingAndCanRenameTheCluster) {
  Cluster cluster(1);
  const int joiner = cluster.AddJoiner(1);
  cluster.Start(joiner);
  cluster.Stop(joiner);
  EXPECT_THAT(ForceNewClusterFromSurvivor(cluster.options(joiner).data_dir),
              FailsWith(StatusCode::kNotMember, "no group"));
  fs::create_directories(Beside(cluster, "empty"));
  EXPECT_THAT(ForceNewClusterFromSurvivor(Beside(cluster, "empty")),
              FailsWith(StatusCode::kNotFound, "no log"));
  EXPECT_TRUE(fs::is_empty(Beside(cluster, "empty")));

  Must(cluster.Start(1).Propose(kGroup, kJournal, "a"));
  cluster.Stop(1);
  Must(ForceNewClusterFromSurvivor(cluster.options(1).data_dir, {.cluster_name = "second"}));
  EXPECT_THAT(PNode::Start(cluster.options(1)), FailsWith(StatusCode::kForeignDirectory, "second"));
  cluster.options(1).cluster_name = "second";
  EXPECT_EQ(Must(cluster.Start(1).Read(kGroup, kJournal, "")), "a");
}

// Copies a real directory, but for its index, to the same path on `disk`.
void LoadOnto(SimFileSystem& disk, const std::string& directory) {
  for (const auto& entry : fs::recursive_directory_iterator(directory)) {
    const fs::path& path = entry.path();
    if (!entry.is_regular_file() || path.parent_path().filename() == "index") continue;
    ASSERT_TRUE(disk.CreateDirectories(path.parent_path()).ok());
    std::ifstream in(path, std::ios::binary);
    disk.SetContents(path, std::string(std::istreambuf_iterator<char>(in), {}));
  }
}

class ForceNewClusterPowerTest : public testing::Test {
 protected:
  ForceNewClusterPowerTest() {
    cluster_.Configure([](Options& options) {
      options.group_count = 2;
      options.segment_bytes = 64 << 10;
      options.disk_reserve_bytes = 0;
    });
    cluster_.StartAll();
    for (const int group : {0, 1}) Must(cluster_.node(1).Propose(GroupId{group}, kJournal, "a"));
    Must(cluster_.node(1).Checkpoint(kGroup));
    Must(cluster_.node(1).Backup(backup_));
    cluster_.Stop(2);
    cluster_.Stop(1);
  }

  // Cuts the power at each step of `force` in turn, and then once it has succeeded.
  void CutAtEachStep(const std::string& source, const auto& force, const auto& check) {
    int step = 0;
    for (bool done = false; !done; ++step) {
      ASSERT_LT(step, 1000);
      SCOPED_TRACE(step);
      SimFileSystem disk(step);
      LoadOnto(disk, source);
      const ForceNewClusterOptions options{.files = &disk, .open_index = MapIndexOpener(disk)};
      disk.CutPowerAfter(step);
      done = force(options).ok();
      disk.PowerCut();
      const Result<Remains> found = InspectSurvivor(directory_, options);
      check(found, done);
      if (found.ok())
        Must(ForceNewClusterFromSurvivor(directory_, options));  // That opens the log.
    }
    EXPECT_GT(step, 10);
  }

  static auto AllHave(const std::vector<int>& voters) {
    using Group = Remains::Group;
    return testing::AllOf(
        testing::SizeIs(2),
        testing::Each(testing::AllOf(testing::Field(&Group::members, HasMembers(voters)),
                                     testing::Field(&Group::held, true),
                                     testing::Field(&Group::kept_instance, testing::Ge(2)))));
  }

  Cluster cluster_{2};
  const std::string directory_ = cluster_.options(1).data_dir;
  const std::string backup_ = Beside(cluster_, "backup");
};

TEST_F(ForceNewClusterPowerTest, ASurvivorIsWhollyInOneClusterOrTheOther) {
  CutAtEachStep(
      directory_,
      [&](const auto& options) { return ForceNewClusterFromSurvivor(directory_, options); },
      [](const Result<Remains>& found, bool done) {
        EXPECT_THAT(Must(found).groups, testing::AnyOf(AllHave({1}), AllHave({1, done ? 0 : 2})));
      });
}

TEST_F(ForceNewClusterPowerTest, ARestoreIsWholeOrRefused) {
  CutAtEachStep(
      backup_,
      [&](const auto& options) {
        return ForceNewClusterFromBackup(backup_, directory_, kThree, options);
      },
      [](const Result<Remains>& found, bool done) {
        if (done || found.ok()) {
          EXPECT_THAT(Must(found).groups, AllHave({3}));
        } else {
          EXPECT_THAT(found, testing::AnyOf(FailsWith(StatusCode::kNotFound, ""),
                                            FailsWith(StatusCode::kForeignDirectory, "restore")));
        }
      });
}

}  // namespace
}  // namespace synod::test
