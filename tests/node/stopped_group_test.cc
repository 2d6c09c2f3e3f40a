// Backups and restores of a group that a command has stopped, and terms in a forced new cluster.
#include <atomic>
#include <future>
#include <stdexcept>

#include "node/rescue.h"

namespace synod::test {
namespace {

constexpr Smid kBrittle{4};

// An on-disk journal that throws at "!", and is then of no more use.
class BrittleJournal final : public OnDiskStateMachine {
 public:
  BrittleJournal(std::shared_ptr<Shelf> shelf, GroupId group) : stored_(std::move(shelf), group) {}

  Result<std::string> Execute(const Command& command) override {
    half_changed_ |= command.value == "!";
    if (half_changed_) throw std::runtime_error("it broke");
    return stored_.Execute(command);
  }
  Result<std::string> Query(std::string_view query) const override { return stored_.Query(query); }
  Result<Position> StoredPosition() override { return stored_.StoredPosition(); }
  Status MakeDurable() override { return Status::Ok(); }
  Result<Snapshot> TakeSnapshot() override {
    EXPECT_FALSE(half_changed_);
    return stored_.TakeSnapshot();
  }
  Status Restore(SnapshotReader& in) override { return stored_.Restore(in); }

 private:
  StoredJournal stored_;
  bool half_changed_ = false;
};

void AddBrittleJournal(Options& options) {
  options.checkpoints.retain_bytes = 0;
  options.RegisterStateMachine(kBrittle, [shelf = std::make_shared<Shelf>()](GroupId group) {
    return std::make_unique<BrittleJournal>(shelf, group);
  });
}

Position AwaitFailingCommand(PNode& node) {
  std::optional<Position> failing;
  EXPECT_TRUE(Eventually([&] {
    failing = Must(node.GetGroupStatus(kGroup)).failing_command;
    return failing.has_value();
  }));
  return failing.value_or(Position{});
}

// Makes node 1 a new cluster from `backup`, with new state machines.
PNode& RestoreAlone(Cluster& cluster, const std::string& backup) {
  cluster.Wipe(1);
  Options& options = cluster.options(1);
  Must(ForceNewClusterFromBackup(backup, options.data_dir, kOne));
  std::erase_if(options.state_machines,
                [](const StateMachineEntry& entry) { return entry.smid == kBrittle; });
  AddBrittleJournal(options);
  return cluster.Start(1);
}

class StoppedGroupTest : public testing::TestWithParam<bool> {};

// With a trimmed log, only the on-disk machine has the early commands.
TEST_P(StoppedGroupTest, ItIsBackedUpAndTheRestoredClusterCanSkipTheCommand) {
  Cluster cluster(2);
  cluster.Configure([](Options& options) {
    options.group_count = 2;
    AddBrittleJournal(options);
  });
  cluster.StartAll();
  PNode& node = cluster.node(1);
  const Receipt first = Must(node.Propose(kGroup, kBrittle, "a"));
  if (GetParam()) {
    Must(node.Checkpoint(kGroup));
    ASSERT_TRUE(Eventually([&] { return Must(node.GetGroupStatus(kGroup)).trimmed_instance > 0; }));
  }
  Must(node.Propose(kGroup, kBrittle, "b"));
  Must(node.Propose(kGroup, kJournal, "in memory"));
  EXPECT_THAT(node.Propose(kGroup, kBrittle, "!"),
              FailsWith(StatusCode::kGroupStopped, "it broke"));
  const Position poison = AwaitFailingCommand(cluster.node(2));
  Must(node.Propose(GroupId{1}, kJournal, "other"));
  EXPECT_TRUE(Eventually([&] { return Must(node.GetNodeStatus()).ready.ok(); }));

  Must(node.Backup(Beside(cluster, "stopped")));
  EXPECT_THAT(node.Read(kGroup, kJournal, ""), FailsWith(StatusCode::kGroupStopped, "it broke"));
  const Events events(node);
  EXPECT_EQ(Must(cluster.node(2).SkipCommand(kGroup, poison)), poison);
  events.Await(EventKind::kGroupResumed, kGroup);
  EXPECT_EQ(Must(node.Propose(kGroup, kBrittle, "c")).result, "abc");
  Must(node.Backup(Beside(cluster, "skipped")));
  cluster.Stop(2);

  EXPECT_EQ(
      Must(RestoreAlone(cluster, Beside(cluster, "skipped")).Propose(kGroup, kBrittle, "d")).result,
      "abcd");
  const Receipt later = Must(cluster.node(1).Propose(kGroup, kBrittle, "e"));

  PNode& restored = RestoreAlone(cluster, Beside(cluster, "stopped"));
  EXPECT_EQ(AwaitFailingCommand(restored), poison);
  EXPECT_EQ(Must(restored.Read(GroupId{1}, kJournal, "")), "other");
  EXPECT_THAT(restored.SkipCommand(kGroup, first.position),
              FailsWith(StatusCode::kInvalidArgument, "it fails at command"));
  Must(restored.SkipCommand(kGroup, poison));
  const Receipt last = Must(restored.Propose(kGroup, kBrittle, "z"));
  EXPECT_EQ(last.result, "abz");
  EXPECT_GT(last.term, later.term);
  EXPECT_GT(last.position, later.position);
  EXPECT_EQ(Must(restored.Read(kGroup, kJournal, "")), "in memory");
}

INSTANTIATE_TEST_SUITE_P(Trimmed, StoppedGroupTest, testing::Bool());

TEST(SkipTest, ACommandThatFailsOnlyInAReplayIsNotSkippedBehindAnOnDiskMachine) {
  struct Fickle : Journal {
    Result<std::string> Execute(const Command& /*command*/) override {
      throw std::runtime_error("a new bug");
    }
  };
  Cluster cluster(1);
  cluster.Configure(AddBrittleJournal);
  const Receipt done = Must(cluster.Start(1).Propose(kGroup, kJournal, "a"));
  Must(cluster.node(1).Propose(kGroup, kBrittle, "b"));
  cluster.Stop(1);
  std::ranges::find(cluster.options(1).state_machines, kJournal, &StateMachineEntry::smid)
      ->factory = [](GroupId) { return std::make_unique<Fickle>(); };
  PNode& node = cluster.Start(1);
  EXPECT_EQ(AwaitFailingCommand(node), done.position);
  EXPECT_THAT(node.SkipCommand(kGroup, done.position),
              FailsWith(StatusCode::kInvalidArgument, "has executed"));
}

TEST(StoppedGroupBackupTest, OneThatMeetsAReloadHasAllThatHadSucceeded) {
  Cluster cluster(3);
  std::promise<void> go_on;
  std::atomic<int> made = 0;
  cluster.Configure([](Options& options) {
    options.group_count = 2;
    AddBrittleJournal(options);
  });
  cluster.options(1).RegisterStateMachine(
      Smid{5}, [&made, allowed = go_on.get_future().share()](GroupId group) {
        if (group == kGroup && ++made == 2) allowed.wait_for(std::chrono::minutes(1));
        return std::make_unique<Journal>();
      });
  cluster.StartAll();
  cluster.AwaitPeers();  // A majority can get as far as the skip, but that needs all members.
  PNode& node = cluster.node(1);
  Must(node.Propose(kGroup, kBrittle, "a"));
  Must(node.Checkpoint(kGroup));
  ASSERT_TRUE(Eventually([&] { return Must(node.GetGroupStatus(kGroup)).trimmed_instance > 0; }));
  EXPECT_FALSE(node.Propose(kGroup, kBrittle, "!").ok());
  Must(node.SkipCommand(kGroup, AwaitFailingCommand(node)));
  ASSERT_TRUE(Eventually([&] { return made == 2; }));
  ASSERT_TRUE(Eventually([&] { return Must(cluster.node(2).GetGroupStatus(kGroup)).error.ok(); }));
  Must(cluster.node(2).Propose(kGroup, kBrittle, "b"));

  std::promise<Status> backed_up;
  node.BackupAsync(Beside(cluster, "backup"),
                   [&](const Result<BackupProgress>& done) { backed_up.set_value(done.status()); });
  // Meanwhile the backup gets as far as it can.
  for (int i = 0; i < 50; ++i) Must(node.Propose(GroupId{1}, kJournal, "x"));
  go_on.set_value();
  Must(backed_up.get_future().get());
  cluster.Stop(2);
  cluster.Stop(3);
  EXPECT_EQ(Must(RestoreAlone(cluster, Beside(cluster, "backup")).Read(kGroup, kBrittle, "")),
            "ab");
}

TEST(StoppedGroupBackupTest, FilesThatAreNewerThanOneWithoutSnapshotsAreNotMixedIn) {
  Cluster cluster(1);
  cluster.Configure(AddBrittleJournal);
  PNode& node = cluster.Start(1);
  Must(node.Propose(kGroup, kBrittle, "a"));
  EXPECT_FALSE(node.Propose(kGroup, kBrittle, "!").ok());
  const Position poison = AwaitFailingCommand(node);
  Must(node.Backup(Beside(cluster, "backup")));
  Must(node.SkipCommand(kGroup, poison));
  ASSERT_TRUE(Eventually([&] { return Must(node.GetGroupStatus(kGroup)).error.ok(); }));
  Must(node.Propose(kGroup, kBrittle, "b"));

  cluster.Wipe(1);
  Must(ForceNewClusterFromBackup(Beside(cluster, "backup"), cluster.options(1).data_dir, kOne));
  EXPECT_THAT(cluster.Start(1).Read(kGroup, kBrittle, ""),
              FailsWith(StatusCode::kGroupStopped, "newer than the backup"));
}

TEST(FencingTest, TheTermsOfAGroupWithoutSnapshotsRiseThroughRestoresAndRecoveries) {
  Cluster cluster(1);
  const int joiner = cluster.AddJoiner(1);
  cluster.Configure([](Options& options) {
    options.RegisterStateMachine(kPlain, [](GroupId) { return std::make_unique<PlainJournal>(); });
  });
  Must(cluster.Start(1).Propose(kGroup, kPlain, "a"));
  Must(cluster.node(1).Backup(Beside(cluster, "backup")));
  Term last;
  const auto expect_a_rise = [&](PNode& node) {
    const Term term = Must(node.Propose(kGroup, kPlain, "b")).term;
    EXPECT_GT(term, std::exchange(last, term));
    EXPECT_TRUE(Eventually([&] { return node.MasterTerm(kGroup) == term; }));
    Must(node.Propose(kGroup, kPlain, "c", {.if_term = term}));
  };
  for (int restart = 0; restart < 3; ++restart) {
    cluster.Stop(1);
    expect_a_rise(cluster.Start(1));
  }
  for (int restore = 0; restore < 2; ++restore) {
    expect_a_rise(RestoreAlone(cluster, Beside(cluster, "backup")));
    cluster.Stop(1);
    expect_a_rise(cluster.Start(1));
  }
  cluster.Stop(1);
  Must(ForceNewClusterFromSurvivor(cluster.options(1).data_dir));
  expect_a_rise(cluster.Start(1));

  // A new member works out the same terms from the log.
  AddEmptyNode(cluster, joiner);
  const Receipt receipt = Must(cluster.node(joiner).Propose(kGroup, kPlain, "d"));
  EXPECT_GT(receipt.term, last);
  Must(cluster.node(1).WaitFor(kGroup, receipt.position));
  EXPECT_EQ(Must(cluster.node(1).ReadLog(kGroup, receipt.position)).commands.at(0).term,
            receipt.term);
}

}  // namespace
}  // namespace synod::test
