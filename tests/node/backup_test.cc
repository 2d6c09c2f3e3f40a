// Backups of running nodes, and the clusters that are restored from them.
#include <atomic>
#include <fstream>
#include <future>
#include <iterator>
#include <thread>

#include "base/text.h"
#include "node/rescue.h"

namespace synod::test {
namespace {

namespace fs = std::filesystem;

std::map<std::string, std::string> FilesIn(const std::string& directory) {
  std::map<std::string, std::string> files;
  for (const auto& entry : fs::recursive_directory_iterator(directory)) {
    if (!entry.is_regular_file()) continue;
    std::ifstream in(entry.path(), std::ios::binary);
    files[entry.path()] = {std::istreambuf_iterator<char>(in), {}};
  }
  return files;
}

// Group 0 has snapshots, group 1 has none, and group 2 is on disk.
void UseThreeKinds(Options& options) {
  options.group_count = 3;
  options.checkpoints.retain_bytes = 0;
  options.RegisterStateMachine(kPlain, [](GroupId group) {
    return group == GroupId{1} ? std::make_unique<PlainJournal>() : nullptr;
  });
  options.RegisterStateMachine(kStored, [shelf = std::make_shared<Shelf>()](GroupId group) {
    return group == GroupId{2} ? std::make_unique<StoredJournal>(shelf, group) : nullptr;
  });
}

Smid KindOf(int group) { return Smid{group + 1}; }

TEST(BackupTest, ARestoredClusterHasAllThatSucceededBeforeABackupUnderLoad) {
  Cluster old(3);
  old.Configure(UseThreeKinds);
  old.StartAll();
  old.AwaitMaster();
  std::atomic<int> rounds = 0;
  std::jthread load([&](const std::stop_token& stop) {
    for (; !stop.stop_requested() && rounds < 100'000; ++rounds) {
      for (const int group : {0, 1, 2}) {
        const std::string letter(1, static_cast<char>('a' + rounds % 26));
        if (!old.node(2).Propose(GroupId{group}, KindOf(group), letter).ok()) return;
      }
    }
  });
  ASSERT_TRUE(Eventually([&] { return rounds > 20; }));
  Must(old.node(3).Checkpoint(GroupId{2}));
  const GroupId created = Must(old.node(3).CreateGroup({.voters = Nodes({2, 3})}));
  Must(old.node(3).Propose(created, kJournal, "made"));
  const GroupId destroyed = Must(old.node(3).CreateGroup({.voters = Nodes({3})}));
  Must(old.node(3).DestroyGroup(destroyed));

  const std::size_t before = rounds;
  const std::string backup = Beside(old, "backup");
  std::vector<std::uint64_t> told;
  const BackupProgress done = Must(old.node(3).Backup(
      backup,
      {.on_progress = [&](const BackupProgress& now) { told.push_back(now.groups_done); }}));
  EXPECT_THAT(done, testing::FieldsAre(4, 4, testing::Gt(3 * before)));
  EXPECT_THAT(told, testing::IsSupersetOf({0, 1, 2, 3, 4}));
  load = {};
  const auto written = FilesIn(backup);

  Cluster next(2);
  next.Configure(UseThreeKinds);
  const std::uint64_t cluster_id =
      Must(ForceNewClusterFromBackup(backup, next.options(1).data_dir, kOne));
  EXPECT_NE(cluster_id, Must(old.node(1).GetNodeStatus()).cluster_id);
  EXPECT_EQ(FilesIn(backup), written);
  next.Start(1);
  AddEmptyNode(next, 2);
  EXPECT_EQ(Must(next.node(2).GetNodeStatus()).cluster_id, cluster_id);
  for (const int number : {0, 1, 2}) {
    const GroupId group{number};
    const std::string restored = Must(next.node(1).Read(group, KindOf(number), ""));
    EXPECT_GE(restored.size(), before);
    EXPECT_THAT(Must(old.node(1).Read(group, KindOf(number), "")), testing::StartsWith(restored));
    Must(next.node(2).Propose(group, KindOf(number), "!"));
    EXPECT_EQ(Must(next.node(2).Read(group, KindOf(number), "")), restored + "!");
  }
  EXPECT_EQ(Must(next.node(2).Read(created, kJournal, "")), "made");
  EXPECT_EQ(next.node(1).ListGroups().size(), 4);
}

TEST(BackupTest, AGroupThatHasGivenUpSnapshotsKeepsItsLastCheckpointAndLaterLog) {
  Cluster cluster(1);
  cluster.options(1).checkpoints.retain_bytes = 0;
  Must(cluster.Start(1).Propose(kGroup, kJournal, "a"));
  Must(cluster.node(1).Checkpoint(kGroup));
  cluster.Stop(1);
  cluster.options(1).RegisterStateMachine(kPlain,
                                          [](GroupId) { return std::make_unique<PlainJournal>(); });
  const std::string large(15 << 20, 'x');  // Enough of them for a second segment.
  cluster.Start(1);
  for (int i = 0; i < 6; ++i) Must(cluster.node(1).Propose(kGroup, kPlain, large));
  Must(cluster.node(1).Backup(Beside(cluster, "backup")));

  cluster.Wipe(1);
  Must(ForceNewClusterFromBackup(Beside(cluster, "backup"), cluster.options(1).data_dir, kOne));
  EXPECT_EQ(Must(cluster.Start(1).Read(kGroup, kJournal, "")), "a");
  EXPECT_EQ(Must(cluster.node(1).Propose(kGroup, kPlain, "")).result,
            std::to_string(6 * large.size()));
}

TEST(BackupTest, DamageToAnyFileFailsTheRestoreAndLeavesNothing) {
  Cluster cluster(1);
  cluster.Configure(UseThreeKinds);
  cluster.Start(1);
  for (const int group : {0, 1, 2}) {
    Must(cluster.node(1).Propose(GroupId{group}, KindOf(group), "precious"));
  }
  const std::string backup = Beside(cluster, "backup");
  const std::string target = Beside(cluster, "target");
  Must(cluster.node(1).Backup(backup));
  int tried = 0;
  for (const auto& [path, bytes] : FilesIn(backup)) {
    if (bytes.empty()) continue;
    SCOPED_TRACE(path);
    const auto fails = [&] {
      return !ForceNewClusterFromBackup(backup, target, kOne).ok() &&
             (!fs::exists(target) || fs::is_empty(target));
    };
    std::string damaged = bytes;
    const std::size_t value = bytes.find("precious");
    damaged[value != std::string::npos ? value : 12] ^= 1;
    std::ofstream(path, std::ios::binary) << damaged;
    EXPECT_TRUE(fails());
    fs::remove(path);
    EXPECT_TRUE(fails());
    std::ofstream(path, std::ios::binary) << bytes;
    ++tried;
  }
  EXPECT_GE(tried, 7);
  Must(ForceNewClusterFromBackup(backup, target, kOne));
  EXPECT_THAT(ForceNewClusterFromBackup(backup, target, kOne),
              FailsWith(StatusCode::kForeignDirectory, "new or empty"));
}

// The log repeats its small records, so it can do without some of its bytes.
TEST(BackupTest, DamageToAnyWriteIsRefusedOrMadeUpFor) {
  Cluster cluster(1);
  cluster.Configure(UseThreeKinds);
  cluster.Start(1);
  for (const int group : {0, 1, 2}) {
    Must(cluster.node(1).Propose(GroupId{group}, KindOf(group), "precious"));
  }
  const std::string backup = Beside(cluster, "backup");
  Must(cluster.node(1).Backup(backup));
  cluster.Stop(1);
  EXPECT_FALSE(fs::exists(backup + "/synod.manifest.copy"));
  const std::string path = backup + "/0000000001.segment";
  const std::string whole = FilesIn(backup).at(path);
  std::map<bool, int> restores;
  for (std::size_t block = 0; block < whole.size(); block += kBlockBytes) {
    // The header alone, and then all of the write.
    for (const std::size_t size : {std::size_t{8}, kBlockBytes}) {
      SCOPED_TRACE(Text(size, " bytes at ", block));
      std::ofstream(path, std::ios::binary) << std::string(whole).replace(block, size, size, 'x');
      cluster.Wipe(1);
      const bool restored =
          ForceNewClusterFromBackup(backup, cluster.options(1).data_dir, kOne).ok();
      ++restores[restored];
      if (!restored) continue;
      cluster.Start(1);
      for (const int group : {0, 1, 2}) {
        EXPECT_EQ(Must(cluster.node(1).Read(GroupId{group}, KindOf(group), "")), "precious");
      }
    }
  }
  EXPECT_EQ(restores.size(), 2);
}

TEST(BackupTest, ItIsNoDataDirectoryAndOverwritesNone) {
  Cluster cluster(1);
  PNode& node = cluster.Start(1);
  Must(node.Propose(kGroup, kJournal, "a"));
  EXPECT_THAT(node.Backup(cluster.options(1).data_dir),
              FailsWith(StatusCode::kForeignDirectory, "new or empty"));
  EXPECT_THAT(node.Backup(""), FailsWith(StatusCode::kInvalidArgument, "empty"));
  EXPECT_THAT(InspectSurvivor(cluster.options(1).data_dir),
              FailsWith(StatusCode::kDirectoryLocked, ""));
  const std::string backup = Beside(cluster, "backup");
  Must(node.Backup(backup));
  cluster.Stop(1);

  const auto written = FilesIn(backup);
  Options options = cluster.options(1);
  options.data_dir = backup;
  EXPECT_THAT(PNode::Start(options), FailsWith(StatusCode::kForeignDirectory, "is a backup"));
  EXPECT_THAT(ForceNewClusterFromSurvivor(backup),
              FailsWith(StatusCode::kForeignDirectory, "is a backup"));
  EXPECT_EQ(FilesIn(backup), written);

  fs::remove(backup + "/synod.backup");
  EXPECT_THAT(PNode::Start(options), FailsWith(StatusCode::kForeignDirectory, "unfinished"));
  EXPECT_THAT(InspectBackup(backup), FailsWith(StatusCode::kNotFound, "unfinished"));
}

TEST(BackupTest, WithoutAMajorityItEndsByItsDeadlineOrWithTheNode) {
  Cluster cluster(2);
  cluster.StartAll();
  PNode& node = cluster.node(1);
  Must(node.Propose(kGroup, kJournal, "a"));
  cluster.Stop(2);
  EXPECT_THAT(node.Backup(Beside(cluster, "late"), {.timeout = std::chrono::milliseconds(300)}),
              FailsWith(StatusCode::kDeadlineExceeded, "failed"));

  std::promise<Status> ended;
  node.BackupAsync(Beside(cluster, "cut"),
                   [&](const Result<BackupProgress>& result) { ended.set_value(result.status()); });
  EXPECT_THAT(node.Backup(Beside(cluster, "second")),
              FailsWith(StatusCode::kTooManyWaiters, "under way"));
  cluster.Stop(1);
  EXPECT_THAT(ended.get_future().get(), FailsWith(StatusCode::kStopped, ""));
  EXPECT_FALSE(InspectBackup(Beside(cluster, "cut")).ok());
}

// Its snapshot is written only once `released` is true.
class SlowJournal final : public Journal {
 public:
  SlowJournal(std::atomic<bool>& writing, std::atomic<bool>& released)
      : writing_(writing), released_(released) {}

  Result<Snapshot> TakeSnapshot() override {
    return Snapshot([this](SnapshotWriter& out) {
      writing_ = true;
      released_.wait(false);
      Status status = out.Append("text", "");
      writing_ = false;
      return status;
    });
  }

 private:
  std::atomic<bool>& writing_;
  std::atomic<bool>& released_;
};

TEST(BackupTest, NothingWritesIntoItAfterItHasTimedOut) {
  std::atomic<bool> writing = false;
  std::atomic<bool> released = false;
  std::promise<bool> ended_while_writing;
  Cluster cluster(1);
  cluster.options(1).RegisterStateMachine(
      kPlain, [&](GroupId) { return std::make_unique<SlowJournal>(writing, released); });
  PNode& node = cluster.Start(1);
  const Position last = Must(node.Propose(kGroup, kJournal, "a")).position;
  const std::chrono::milliseconds timeout(500);
  node.BackupAsync(Beside(cluster, "late"),
                   [&](const Result<BackupProgress>&) { ended_while_writing.set_value(writing); },
                   {.timeout = timeout});
  EXPECT_FALSE(node.WaitFor(kGroup, {last.instance + 9, 0}, {.timeout = 2 * timeout}).ok());
  released = true;
  released.notify_all();
  EXPECT_FALSE(ended_while_writing.get_future().get());
}

struct OverBudgetCount final : Metrics {
  void Record(const Metric& metric, double /*value*/) override {
    if (metric.label_value == "over_budget") ++count;
  }
  std::atomic<int> count = 0;
};

TEST(BackupTest, ItOutlastsAnOverload) {
  Cluster cluster(2);
  cluster.options(1).memory_budget_bytes = 16 << 20;
  cluster.options(1).limits.max_value_bytes = 1 << 10;
  cluster.options(1).limits.max_in_flight_bytes = 1 << 20;
  const auto metrics = std::make_shared<OverBudgetCount>();
  cluster.options(1).metrics = metrics;
  cluster.StartAll();
  PNode& node = cluster.node(1);
  Must(node.Propose(kGroup, kJournal, "a"));
  cluster.Stop(2);
  for (int i = 0; i < 100'000 && metrics->count == 0; ++i) {
    node.ReadAsync(kGroup, kJournal, "", nullptr, {.timeout = std::chrono::minutes(1)});
  }
  const int refused = metrics->count;
  ASSERT_GT(refused, 0);
  std::promise<Status> ended;
  node.BackupAsync(Beside(cluster, "backup"),
                   [&](const Result<BackupProgress>& result) { ended.set_value(result.status()); });
  EXPECT_TRUE(Eventually([&] { return metrics->count > refused; }));
  cluster.Start(2);
  EXPECT_THAT(ended.get_future().get(), FailsWith(StatusCode::kOk, ""));
}

TEST(BackupTest, ItHoldsTheGroupsOfOtherNodesToo) {
  Cluster cluster(2);
  cluster.Configure([](Options& options) { options.group_count = 2; });
  cluster.StartAll();
  Must(cluster.node(1).ChangeMembers(kGroup, MemberChange::Remove(kTwo)));
  ASSERT_TRUE(Leaves(cluster.node(2)));
  const Position last = Must(cluster.node(1).Propose(GroupId{1}, kJournal, "a")).position;
  Must(cluster.node(2).Backup(Beside(cluster, "backup")));
  const Remains remains = Must(InspectBackup(Beside(cluster, "backup")));
  EXPECT_EQ(remains.node, kTwo);
  ASSERT_EQ(remains.groups.size(), 2);
  EXPECT_TRUE(remains.groups[0].held);
  EXPECT_THAT(remains.groups[0].members, HasMembers({1}));
  EXPECT_THAT(remains.groups[1], testing::FieldsAre(GroupId{1}, HasMembers({1, 2}), true,
                                                    testing::_, testing::Ge(last.instance)));
}

}  // namespace
}  // namespace synod::test
