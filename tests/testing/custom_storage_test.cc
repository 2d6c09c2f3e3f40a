// Nodes whose log is in a LogStorage.
#include <atomic>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>

#include "cluster/process.h"
#include "node/refound.h"
#include "support/free_port.h"
#include "synod/transport.h"
#include "testing/leveldb_power.h"
#include "testing/shared.h"

namespace synod::test {
namespace {

namespace fs = std::filesystem;

constexpr LogRange kEveryEntry{kGroup, 1, ~std::uint64_t{0}};

LogRecord HeadOf(const MemoryLog& disk) {
  const GroupId group{kEveryEntry.last};
  const std::uint64_t key = kEveryEntry.last - 1;
  return {LogRecord::Kind::kState, group, key, Must(disk.Open()->ReadState(group, key)).value()};
}

void Put(const MemoryLog& disk, const LogRecord& record) {
  Must(disk.Open()->Write({&record, 1}, {}));
}

std::map<std::string, std::string> FilesUnder(const std::string& directory) {
  std::map<std::string, std::string> files;
  for (const auto& entry : fs::recursive_directory_iterator(directory)) {
    files[entry.path()] = entry.is_regular_file() ? ReadFile(entry.path()) : "";
  }
  return files;
}

#ifdef __SANITIZE_THREAD__
// ThreadSanitizer cannot see the atomics by which LevelDB orders reads beside writes.
class OneCallAtATime final : public StorageProxy {
 public:
  using StorageProxy::StorageProxy;

  Status Write(std::span<const LogRecord> records, const WriteRecordsOptions& options) override {
    const std::lock_guard lock(mutex_);
    return StorageProxy::Write(records, options);
  }
  Result<std::vector<Bytes>> ReadEntries(const LogRange& range,
                                         const ReadEntriesOptions& options) override {
    const std::lock_guard lock(mutex_);
    return StorageProxy::ReadEntries(range, options);
  }
  Result<std::optional<Bytes>> ReadState(GroupId group, std::uint64_t key) override {
    const std::lock_guard lock(mutex_);
    return StorageProxy::ReadState(group, key);
  }
  Status Trim(const LogRange& range) override {
    const std::lock_guard lock(mutex_);
    return StorageProxy::Trim(range);
  }

 private:
  std::mutex mutex_;
};
#endif

// Polls on the LevelDB example, unless `change_` says otherwise.
class CustomStorageTest : public ::testing::Test {
 protected:
  void Start(int nodes) {
    const auto configure = [this](Options& options, const std::string&) {
      RegisterPoll(options);
      UseLevelDbLog(options);
#ifdef __SANITIZE_THREAD__
      options.log_storage = [open = options.log_storage](const LogStorageOptions& place) {
        return std::make_unique<OneCallAtATime>(Must(open(place)));
      };
#endif
      if (change_) change_(options);
      data_dirs_[options.node_id] = options.data_dir;
    };
    cluster_ = Must(TestCluster::Start({.nodes = nodes, .configure = configure}));
  }

  void UseStorage(LogStorageFactory factory) {
    change_ = [factory = std::move(factory)](Options& options) { options.log_storage = factory; };
  }

  void UseDisk(const MemoryLog& disk) {
    UseStorage([disk](const LogStorageOptions&) { return disk.Open(); });
  }

  std::string Vote(NodeId via = kOne) { return Propose(*cluster_, via, kPoll, "ada"); }
  std::string Votes(NodeId via = kOne) { return Read(*cluster_, via, kPoll, "ada"); }
  Status Disk() { return Must(cluster_->node(kOne)->GetNodeStatus()).disk; }

  std::function<void(Options&)> change_;
  std::map<NodeId, std::string> data_dirs_;
  std::unique_ptr<TestCluster> cluster_;
};

TEST_F(CustomStorageTest, AClusterRunsAndRestartsOnLevelDbOverTcp) {
  change_ = [ports = FreePorts(3)](Options& options) {
    options.transport = NewTcpTransport;
    for (Member& member : options.members) {
      member.address = "127.0.0.1:" + std::to_string(ports.at(member.id.value() - 1));
    }
  };
  Start(3);
  EXPECT_EQ(Vote(), "1");
  Must(cluster_->Crash(kThree));
  EXPECT_EQ(Vote(kTwo), "2");
  for (const NodeId id : cluster_->ids()) Must(cluster_->Stop(id));
  for (const NodeId id : cluster_->ids()) Must(cluster_->Restart(id));
  EXPECT_EQ(Votes(kThree), "2");

  Must(cluster_->Wipe(kThree));
  Must(cluster_->TrimLogs());
  EXPECT_EQ(Vote(), "3");
  Must(cluster_->Restart(kThree));
  Must(cluster_->CheckAgreement());
  for (const NodeId id : cluster_->ids()) Must(cluster_->Crash(id));
  for (const NodeId id : {kTwo, kThree}) Must(cluster_->Restart(id));
  EXPECT_EQ(Vote(kThree), "4");
  EXPECT_TRUE(fs::exists(data_dirs_[kOne] + "/log-storage/CURRENT"));
  EXPECT_FALSE(fs::exists(data_dirs_[kOne] + "/synod.manifest"));
}

TEST_F(CustomStorageTest, TheLogIsTrimmedToItsBudget) {
  const MemoryLog disk;
  constexpr std::uint64_t kBudget = 4 << 20;
  change_ = [&](Options& options) {
    options.log_storage = [disk](const LogStorageOptions&) { return disk.Open(); };
    options.checkpoints.log_budget_bytes = kBudget;
  };
  Start(1);
  const std::string name(512 << 10, 'x');
  for (int i = 0; i < 16; ++i) Propose(*cluster_, kOne, kPoll, name);
  EXPECT_TRUE(Eventually([&] { return Must(disk.Open()->Size(kEveryEntry)) <= kBudget; }));
  Must(cluster_->Restart(kOne));
  EXPECT_EQ(Read(*cluster_, kOne, kPoll, name), "16");
}

class FlakyStorage final : public StorageProxy {
 public:
  FlakyStorage(const MemoryLog& disk, std::shared_ptr<std::atomic<StatusCode>> failure)
      : StorageProxy(disk.Open()), failure_(std::move(failure)) {}

  Status Write(std::span<const LogRecord> records, const WriteRecordsOptions& options) override {
    EXPECT_FALSE(failed_) << "a Write has followed one that failed";
    const StatusCode code = *failure_;
    failed_ = code != StatusCode::kOk;
    if (code == StatusCode::kIoError) throw std::runtime_error("planted");
    return failed_ ? Status(code, "planted") : StorageProxy::Write(records, options);
  }

 private:
  const std::shared_ptr<std::atomic<StatusCode>> failure_;
  bool failed_ = false;
};

TEST_F(CustomStorageTest, ANodeReopensAStorageThatHasFailed) {
  const auto failure = std::make_shared<std::atomic<StatusCode>>(StatusCode::kOk);
  UseStorage([disk = MemoryLog(), failure](const LogStorageOptions&) {
    return std::make_unique<FlakyStorage>(disk, failure);
  });
  Start(1);
  for (const StatusCode code : {StatusCode::kIoError, StatusCode::kNoSpace}) {
    *failure = code;
    const auto timeout = std::chrono::milliseconds(50);
    ASSERT_TRUE(Eventually([&] {
      EXPECT_FALSE(cluster_->node(kOne)->Propose(kGroup, kPoll, "bob", {timeout}).ok());
      return !Disk().ok();
    }));
    EXPECT_THAT(Disk().ToString(), Says(code, "planted"));
    *failure = StatusCode::kOk;
    ASSERT_TRUE(Eventually([&] { return Disk().ok(); }));
    Vote();
  }
  Must(cluster_->Crash(kOne));
  Must(cluster_->Restart(kOne));
  EXPECT_EQ(Votes(), "2");
}

TEST_F(CustomStorageTest, ANodeStartsOnlyOnItsOwnStorageWithAllItsWrites) {
  const MemoryLog other;
  UseDisk(other);
  Start(1);
  cluster_.reset();
  const MemoryLog disk;
  UseDisk(disk);
  Start(1);
  const LogRecord early = HeadOf(disk);
  Vote();
  Must(cluster_->Stop(kOne));
  const LogRecord late = HeadOf(disk);

  UseStorage(nullptr);
  EXPECT_FAILS(cluster_->Restart(kOne), kForeignDirectory, "takes Options::log_storage");
  UseDisk(MemoryLog());
  EXPECT_FAILS(cluster_->Restart(kOne), kForeignDirectory, "the log storage is empty");
  UseDisk(other);
  EXPECT_FAILS(cluster_->Restart(kOne), kForeignDirectory, "the log of another data directory");
  UseDisk(disk);
  Put(disk, early);
  EXPECT_FAILS(cluster_->Restart(kOne), kCorruption, "has lost writes");
  Put(disk, late);
  Must(cluster_->Restart(kOne));
  EXPECT_EQ(Votes(), "1");
}

// One node, whose storage can be out of reach and come back older.
class LostWritesTest : public CustomStorageTest {
 protected:
  ~LostWritesTest() override { cluster_.reset(); }

  void StartOne(bool sync = true) {
    change_ = [this, sync](Options& options) {
      options.unsafe_disable_sync = !sync;
      options.log_storage = [this](const LogStorageOptions&) { return Open(); };
    };
    Start(1);
  }

  Result<std::unique_ptr<LogStorage>> Open() const {
    if (!reachable_) return Status(StatusCode::kIoError, "out of reach");
    return disk_.Open();
  }

  void CutOff() {
    reachable_ = false;
    disk_.Crash();
    ASSERT_TRUE(Eventually([&] { return !Disk().ok(); }));
  }

  const MemoryLog disk_;
  std::atomic<bool> reachable_ = true;
};

TEST_F(LostWritesTest, ALossThatANodeHasSeenOutlastsItsCrash) {
  StartOne();
  const LogRecord early = HeadOf(disk_);
  Vote();
  CutOff();
  Put(disk_, early);
  reachable_ = true;
  ASSERT_TRUE(Eventually([&] { return Disk().code() == StatusCode::kCorruption; }));
  const std::string path = data_dirs_[kOne] + "/synod.storage";
  const std::string before_the_stop = ReadFile(path);
  Must(cluster_->Crash(kOne));
  std::ofstream(path, std::ios::binary) << before_the_stop;
  EXPECT_FAILS(cluster_->Restart(kOne), kCorruption, "has lost writes");
}

TEST_F(LostWritesTest, ALossAfterAStopWithoutTheStorageIsNoticed) {
  StartOne();
  const LogRecord early = HeadOf(disk_);
  Vote();
  reachable_ = false;
  disk_.Crash();
  static_cast<void>(cluster_->Stop(kOne));  // It may report the storage's failure.
  Put(disk_, early);
  reachable_ = true;
  EXPECT_FAILS(cluster_->Restart(kOne), kCorruption, "has lost writes");
}

TEST_F(LostWritesTest, WritesThatWereNeverSyncedAreNotMissed) {
  StartOne(/*sync=*/false);
  Vote();
  CutOff();
  static_cast<void>(cluster_->Stop(kOne));
  reachable_ = true;
  Must(cluster_->Restart(kOne));
  EXPECT_EQ(Votes(), "0");
}

// Once `armed`, it keeps one write and says that it has failed.
class DoubtfulStorage final : public StorageProxy {
 public:
  DoubtfulStorage(const MemoryLog& disk, std::atomic<bool>& armed, LogRecord& head)
      : StorageProxy(disk.Open()), armed_(armed), head_(head) {}

  Status Write(std::span<const LogRecord> records, const WriteRecordsOptions& options) override {
    Must(StorageProxy::Write(records, options));
    EXPECT_NE(records.back().value.view(), head_.value.view()) << "two writes have one head";
    if (!armed_.exchange(false)) return Status::Ok();
    head_ = records.back();
    return {StatusCode::kIoError, "planted"};
  }

 private:
  std::atomic<bool>& armed_;
  LogRecord& head_;
};

TEST_F(CustomStorageTest, AFailedWriteCannotPassForTheOneThatRepeatsIt) {
  const auto armed = std::make_shared<std::atomic<bool>>(false);
  UseStorage(
      [disk = MemoryLog(), armed, head = std::make_shared<LogRecord>()](const LogStorageOptions&) {
        return std::make_unique<DoubtfulStorage>(disk, *armed, *head);
      });
  Start(1);
  *armed = true;
  EXPECT_TRUE(Eventually([&] { return cluster_->node(kOne)->Propose(kGroup, kPoll, "bob").ok(); }));
  EXPECT_FALSE(*armed);
}

TEST_F(CustomStorageTest, ARecordOfAnotherLogIsNeverBelieved) {
  const MemoryLog other;
  UseDisk(other);
  Start(1);
  Vote();
  cluster_.reset();
  const MemoryLog disk;
  UseDisk(disk);
  Start(1);
  Must(cluster_->Stop(kOne));
  Put(disk, {LogRecord::Kind::kState, kGroup, 1, Must(other.Open()->ReadState(kGroup, 1)).value()});
  EXPECT_FAILS(cluster_->Restart(kOne), kCorruption, "damaged bytes for state 1");
}

TEST(LevelDbExampleTest, AMissingDatabaseIsCorruption) {
  const TemporaryDirectory directory;
  EXPECT_FAILS(LevelDbLog::Open({kOne, directory.path()}).status(), kCorruption, "does not exist");
}

TEST(LevelDbExampleTest, NoWriteFollowsAFailedTrim) {
  const TemporaryDirectory directory;
  LevelDbPower power;
  leveldb::Options options;
  options.env = &power;
  const auto log = Must(LevelDbLog::Open({kOne, directory.path(), /*is_new=*/true}, options));
  const LogRecord entry{LogRecord::Kind::kEntry, kGroup, 2, Bytes("value")};
  power.Cut();
  EXPECT_FAILS(log->Trim({kGroup, 1, 1}), kIoError, "the power is cut");
  power.TurnOn();
  EXPECT_FAILS(log->Write({&entry, 1}, {}), kIoError, "the power is cut");
}

// The third node finds a damaged entry while it runs.
class RestartAdviceTest : public CustomStorageTest {
 protected:
  ~RestartAdviceTest() override { cluster_.reset(); }

  void FindDamage(bool in_directory, bool auto_readmit) {
    change_ = [this, in_directory, auto_readmit](Options& options) {
      options.auto_readmit = auto_readmit;
      options.logger = advice_;
      options.log_storage = [this, in_directory](const LogStorageOptions& place) {
        if (in_directory) std::ofstream(place.directory + "/file") << "data";
        return disks_.at(place.node_id.value() - 1).Open();
      };
    };
    Start(3);
    const Receipt first = Must(cluster_->node(kOne)->Propose(kGroup, kPoll, "ada", {kPatience}));
    Vote();
    Must(cluster_->WaitUntilConverged());
    Must(cluster_->Stop(kThree));
    Put(disks_[2], {LogRecord::Kind::kEntry, kGroup, first.position.instance, Bytes("damage")});
    Must(cluster_->Restart(kThree));
    ASSERT_TRUE(Eventually([&] { return !advice_->text().empty(); }));
  }

  bool RestartHeals() { return Must(cluster_->node(kThree)->GetNodeStatus()).restart_heals; }

  class Advice final : public Logger {
   public:
    void Log(LogLevel /*level*/, std::string_view line) override {
      const std::lock_guard lock(mutex_);
      if (line.find("synced data is damaged") == std::string_view::npos) return;
      if (line.find("cannot do without") == std::string_view::npos) text_ = line;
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
  EXPECT_FAILS(cluster_->Restart(kThree), kCorruption, "so it cannot be set aside");
}

TEST_F(RestartAdviceTest, NoneIsPromisedWithoutAutoReadmit) {
  FindDamage(/*in_directory=*/true, /*auto_readmit=*/false);
  EXPECT_THAT(advice_->text(), ::testing::HasSubstr("auto_readmit is off"));
  EXPECT_FALSE(RestartHeals());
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
  EXPECT_TRUE(fs::exists(data_dirs_[kThree] + "/damaged-1/log-storage/CURRENT"));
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
  EXPECT_FAILS(cluster_->WaitUntilConverged(), kGroupStopped,
               "damaged bytes for entry " + std::to_string(first));
}

TEST_F(CustomStorageTest, OfflineRecoveryRefusesItsDirectoryAndChangesNothing) {
  Start(1);
  Vote();
  Must(cluster_->Stop(kOne));
  const std::string directory = data_dirs_[kOne];
  const auto before = FilesUnder(directory);
  const std::string why = directory + " keeps its log in a custom storage";
  EXPECT_FAILS(InspectSurvivor(directory).status(), kUnsupported, why);
  EXPECT_FAILS(RefoundOnSurvivor(directory).status(), kUnsupported, why);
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
  EXPECT_FAILS(RefoundOnBackup(backup.path(), directory, kOne).status(), kForeignDirectory,
               "give a new or empty directory");
  EXPECT_EQ(FilesUnder(directory), before);

  Must(cluster_->Wipe(kOne));
  Must(RefoundOnBackup(backup.path(), directory, kOne));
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
