// A custom storage that is damaged, set aside or restored.
#include "testing/custom_storage.h"

namespace synod::test {
namespace {

// The third node finds, while it runs, that its storage has lost writes.
class RestartAdviceTest : public CustomStorageTest {
 protected:
  ~RestartAdviceTest() override { cluster_.reset(); }

  void FindDamage(bool in_directory, bool auto_readmit) {
    change_ = [this, in_directory, auto_readmit](Options& options) {
      options.auto_readmit = auto_readmit;
      options.logger = advice_;
      options.log_storage =
          [this,
           in_directory](const LogStorageOptions& place) -> Result<std::unique_ptr<LogStorage>> {
        if (!reachable_) return Status(StatusCode::kIoError, "out of reach");
        if (in_directory) std::ofstream(place.directory + "/file") << "data";
        return disks_.at(place.node_id.value() - 1).Open();
      };
    };
    Start(3);
    const LogRecord early = HeadOf(disks_[2]);
    Vote();
    Must(cluster_->Restart(kThree));
    reachable_ = false;
    disks_[2].Crash();
    ASSERT_TRUE(
        Eventually([&] { return !Must(cluster_->node(kThree)->GetNodeStatus()).disk.ok(); }));
    Put(disks_[2], early);
    reachable_ = true;
    ASSERT_TRUE(Eventually([&] { return !advice_->text().empty(); }));
  }

  bool RestartHeals() { return Must(cluster_->node(kThree)->GetNodeStatus()).restart_heals; }

  class Advice final : public Logger {
   public:
    void Log(LogLevel /*level*/, std::string_view line) override {
      const std::lock_guard lock(mutex_);
      if (line.find("node 3: the log is damaged beyond") != std::string_view::npos) text_ = line;
    }

    std::string text() {
      const std::lock_guard lock(mutex_);
      return text_;
    }

   private:
    std::mutex mutex_;
    std::string text_;
  };

  const std::vector<MemoryLog> disks_{3};
  std::atomic<bool> reachable_ = true;
  const std::shared_ptr<Advice> advice_ = std::make_shared<Advice>();
};

TEST_F(RestartAdviceTest, ARestartHealsAStorageInTheDirectory) {
  FindDamage(/*in_directory=*/true, /*auto_readmit=*/true);
  EXPECT_THAT(advice_->text(), ::testing::HasSubstr("Restart this node"));
  EXPECT_TRUE(Eventually([&] { return RestartHeals(); }));
}

TEST_F(RestartAdviceTest, NoneIsPromisedForAStorageElsewhere) {
  FindDamage(/*in_directory=*/false, /*auto_readmit=*/true);
  EXPECT_THAT(advice_->text(), ::testing::HasSubstr("so it cannot be set aside"));
  EXPECT_FALSE(RestartHeals());
  EXPECT_FAILS(cluster_->Stop(kThree), kCorruption, "has lost writes");
  EXPECT_FAILS(cluster_->Restart(kThree), kCorruption, "so it cannot be set aside");
}

TEST_F(RestartAdviceTest, NoneIsPromisedWithoutAutoReadmit) {
  FindDamage(/*in_directory=*/true, /*auto_readmit=*/false);
  EXPECT_THAT(advice_->text(), ::testing::HasSubstr("auto_readmit is off"));
  EXPECT_FALSE(RestartHeals());
  EXPECT_FAILS(cluster_->Stop(kThree), kCorruption, "has lost writes");
  EXPECT_FAILS(cluster_->Restart(kThree), kCorruption, "auto_readmit is off");
}

TEST_F(CustomStorageTest, ADamagedStorageIsSetAsideAndItsNodeReadmitted) {
  Start(3);
  Vote();
  Must(cluster_->WaitUntilConverged());
  Must(cluster_->Stop(kThree));
  const LogRecord damaged{LogRecord::Kind::kState, kGroup, 1, Bytes("not a promise")};
  Must(Must(LevelDbLog::Open({kThree, data_dirs_[kThree] + "/log-storage"}))
           ->Write({&damaged, 1}, {}));
  Must(cluster_->Restart(kThree));
  ASSERT_TRUE(Eventually(
      [&] { return fs::exists(data_dirs_[kThree] + "/damaged-1/log-storage/CURRENT"); }));
  Must(cluster_->CheckAgreement());
  Must(cluster_->Stop(kOne));
  EXPECT_EQ(Vote(kThree), "2");
}

TEST_F(CustomStorageTest, ADamagedStorageOutsideTheDirectoryFailsTheStart) {
  const std::vector<MemoryLog> disks(3);
  UseStorage([disks](const LogStorageOptions& place) {
    return disks.at(place.node_id.value() - 1).Open();
  });
  Start(3);
  Must(cluster_->Stop(kThree));
  const LogRecord damaged{LogRecord::Kind::kState, kGroup, 1, Bytes("not a promise")};
  Must(disks[2].Open()->Write({&damaged, 1}, {}));
  EXPECT_FAILS(cluster_->Restart(kThree), kCorruption, "so it cannot be set aside");
}

TEST_F(CustomStorageTest, AnEntryUnderTheWrongKeyIsNeverExecuted) {
  const MemoryLog disk;
  UseDisk(disk);
  Start(1);
  const auto vote = [&] {
    return Must(cluster_->node(kOne)->Propose(kGroup, kPoll, "ada", {kPatience})).position.instance;
  };
  const std::uint64_t first = vote();
  const std::uint64_t second = vote();
  Must(cluster_->Stop(kOne));
  const LogRecord moved{LogRecord::Kind::kEntry, kGroup, first,
                        Must(disk.Open()->ReadEntries({kGroup, second, second}, {})).at(0)};
  Must(disk.Open()->Write({&moved, 1}, {}));
  Must(cluster_->Restart(kOne));
  const auto status = [&] { return Must(cluster_->node(kOne)->GetGroupStatus(kGroup)); };
  ASSERT_TRUE(
      Eventually([&] { return status().damage.message().find("no other") != std::string::npos; }));
  EXPECT_FAILS(status().damage, kCorruption, "instance " + std::to_string(first) + " is damaged");
  EXPECT_LT(status().executed_instance, first);
  const ReadOptions briefly{std::chrono::milliseconds(200)};
  EXPECT_FALSE(cluster_->node(kOne)->Read(kGroup, kPoll, "ada", briefly).ok());
}

TEST_F(CustomStorageTest, OfflineRecoveryRefusesItsDirectoryAndChangesNothing) {
  Start(1);
  Vote();
  Must(cluster_->Stop(kOne));
  const std::string directory = data_dirs_[kOne];
  const auto before = FilesUnder(directory);
  const std::string why = directory + " keeps its log in a custom storage";
  EXPECT_FAILS(InspectSurvivor(directory).status(), kUnsupported, why);
  EXPECT_FAILS(ForceNewClusterFromSurvivor(directory).status(), kUnsupported, why);
  EXPECT_EQ(FilesUnder(directory), before);
  Must(cluster_->Restart(kOne));
  EXPECT_EQ(Votes(), "1");
}

TEST_F(CustomStorageTest, ABackupRestoresAndTheNewClusterMovesBackToTheStorage) {
  Start(3);
  Vote();
  Must(cluster_->TrimLogs());
  Vote(kTwo);
  const TemporaryDirectory backup;
  Must(cluster_->node(kThree)->Backup(backup.path().native()));

  Start(1);
  Must(cluster_->Stop(kOne));
  const std::string directory = data_dirs_[kOne];
  const auto before = FilesUnder(directory);
  EXPECT_FAILS(ForceNewClusterFromBackup(backup.path(), directory, kOne).status(),
               kForeignDirectory, "give a new or empty directory");
  EXPECT_EQ(FilesUnder(directory), before);

  Must(cluster_->Wipe(kOne));
  Must(ForceNewClusterFromBackup(backup.path(), directory, kOne));
  EXPECT_FAILS(cluster_->Restart(kOne), kForeignDirectory, "holds a built-in log");
  UseStorage(nullptr);
  Must(cluster_->Restart(kOne));
  EXPECT_EQ(Votes(), "2");

  change_ = nullptr;
  for (const NodeId id : {kTwo, kThree}) {
    Must(cluster_->AddNode());
    Must(cluster_->node(kOne)->ChangeMembers(kGroup, MemberChange::AddVoter(id)));
  }
  Must(cluster_->WaitUntilConverged());
  Must(cluster_->Wipe(kOne));
  change_ = [](Options& options) {
    options.join = true;
    options.members.push_back({kTwo, "node-2"});
  };
  Must(cluster_->Restart(kOne));
  Must(cluster_->CheckAgreement());
  EXPECT_EQ(Vote(), "3");
  EXPECT_TRUE(fs::exists(directory + "/log-storage/CURRENT"));
}

}  // namespace
}  // namespace synod::test
