// A custom storage that works, fails or loses writes.
#include "testing/custom_storage.h"

namespace synod::test {
namespace {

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

}  // namespace
}  // namespace synod::test
