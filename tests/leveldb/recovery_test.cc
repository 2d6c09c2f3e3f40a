// What the database makes of the files that a power cut or a full disk has left.

#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "cluster/process.h"
#include "leveldb/database.h"
#include "leveldb/faulty_disk.h"

namespace synod::test {
namespace {

class RecoveryTest : public ::testing::Test {
 protected:
  void SetUp() override { Reopen(); }

  void Reopen() {
    database_.reset();
    disk_ = std::make_shared<FaultyDisk>();
    ASSERT_EQ(Open().message(), "");
  }

  Status Open() {
    database_ = std::make_shared<ldb::Database>(LevelDbOptions{.directory = path()}, disk_);
    return database_->Open();
  }

  void StartAfresh() {
    database_.reset();
    std::filesystem::remove_all(path());
    std::filesystem::remove_all(aside());
    rows_.clear();
    Reopen();
  }

  // Each batch adds one row, of up to `bytes` that do not compress.
  void Write(int batches, std::size_t bytes = 1000) {
    for (int i = 0; i < batches; ++i) {
      std::string value(bytes - random_() % (bytes / 2), '\0');
      for (char& byte : value) byte = static_cast<char>(random_());
      const auto& [key, kept] = rows_.emplace_back('g' + EncodeNumber(rows_.size()), value);
      ASSERT_TRUE(database_->Write({{key, {kept}}}).ok());
    }
  }

  Status Sync() { return database_->Sync(rows_.size()); }

  void CutPower(std::size_t kept = 0, std::uint32_t seed = 0) {
    disk_->CutPower();
    database_.reset();
    disk_->DropUnsynced(kept, seed);
  }

  void CutPowerAtSyncOf(const std::string& name) {
    disk_->before_sync = [disk = disk_.get(), name](const std::string& file) {
      if (file.find(name) != std::string::npos) disk->CutPower();
    };
  }

  // It opens with exactly the rows of its first batches, of which there are at least `least`.
  void ExpectPrefix(std::size_t least) {
    Reopen();
    ASSERT_FALSE(std::filesystem::exists(aside()));
    ASSERT_GE(database_->last_batch(), least);
    ASSERT_LE(database_->last_batch(), rows_.size());
    rows_.resize(database_->last_batch());
    EXPECT_TRUE(database_->Scan("g", "h").value()->Next(SIZE_MAX).value() == rows_);
  }

  // The files are set aside as they are.
  void ExpectSetAside() {
    const std::vector<std::filesystem::path> files = Files("0");
    Reopen();
    EXPECT_EQ(database_->last_batch(), 0U);
    for (const auto& file : files) EXPECT_TRUE(exists(aside() / file.filename())) << file;
  }

  std::vector<std::filesystem::path> Files(const std::string& part) const {
    std::vector<std::filesystem::path> files;
    for (const auto& file : std::filesystem::directory_iterator(path())) {
      if (file.path().filename().string().find(part) != std::string::npos) files.push_back(file);
    }
    std::ranges::sort(files);
    return files;
  }

  static void Overwrite(const std::filesystem::path& file, std::uintmax_t at,
                        const std::string& bytes) {
    std::fstream(file, std::ios::in | std::ios::out).seekp(static_cast<std::streamoff>(at))
        << bytes;
  }

  // Fills a first write-ahead file, which is kept from becoming a table, and goes on in a second.
  void WriteIntoSecondFile() {
    disk_->holds_compaction = true;
    while (Files(".log").size() < 2 && rows_.size() < 100) {
      const auto& [key, value] =
          rows_.emplace_back('g' + EncodeNumber(rows_.size()), std::string(1 << 20, 'x'));
      ASSERT_TRUE(database_->Write({{key, {value}}}).ok());
    }
  }

  std::filesystem::path path() const { return directory_.path() / "db"; }
  std::filesystem::path aside() const { return directory_.path() / "db.damaged-1"; }

  TemporaryDirectory directory_;
  std::shared_ptr<FaultyDisk> disk_;
  std::shared_ptr<ldb::Database> database_;
  ldb::Rows rows_;
  std::minstd_rand random_{1};
};

TEST_F(RecoveryTest, ATornWriteAheadFileKeepsAllThatWasSynced) {
  for (std::uint32_t seed = 0; seed < 24 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    StartAfresh();
    Write(20);
    ASSERT_TRUE(Sync().ok());
    Write(4, 20'000);
    Write(60);
    if (seed % 2 == 1) {  // The record of this sync may outlast those before it.
      CutPowerAtSyncOf(".log");
      ASSERT_FALSE(Sync().ok());
    }
    CutPower(std::size_t{seed} * 3000, seed);
    ExpectPrefix(20);
  }
}

TEST_F(RecoveryTest, StaleRecordsWithSoundChecksumsAreNotReplayed) {
  for (const std::ios::openmode where : {std::ios::app, std::ios::trunc}) {
    StartAfresh();
    Write(1);
    ASSERT_TRUE(Sync().ok());
    Write(1);
    std::string stale;
    ASSERT_TRUE(leveldb::ReadFileToString(&disk_->env(), Files(".log").at(0), &stale).ok());
    ASSERT_TRUE(database_->Write({{rows_[0].first, {"newer"}}}).ok());
    ASSERT_TRUE(database_->Compact("", "h").ok());
    database_.reset();
    std::ofstream(Files(".log").at(0), where) << stale;
    Reopen();
    EXPECT_FALSE(std::filesystem::exists(aside()));
    EXPECT_EQ(database_->Get(rows_[0].first).value(), "newer");
  }
}

// The earlier file has become a table, at an opening or in a compaction before one.
TEST_F(RecoveryTest, ANewFileThatShowsTheEndOfAnEarlierOneIsIgnored) {
  for (const bool compacts : {false, true}) {
    for (const std::string& lead : {std::string(), std::string(100, '\0')}) {
      StartAfresh();
      Write(20);
      const std::uintmax_t middle = file_size(Files(".log").at(0));
      ASSERT_TRUE(database_->Write({{rows_[0].first, {"older"}}}).ok());
      ASSERT_TRUE(Sync().ok());
      std::string stale;
      ASSERT_TRUE(leveldb::ReadFileToString(&disk_->env(), Files(".log").at(0), &stale).ok());
      ASSERT_TRUE(database_->Write({{rows_[0].first, {"newer"}}}).ok());
      for (int i = 0; compacts && i < 2; ++i) ASSERT_TRUE(database_->Compact("", "h").ok());
      Reopen();
      database_.reset();
      std::ofstream(Files(".log").at(0)) << lead << stale.substr(middle);
      Reopen();
      EXPECT_FALSE(std::filesystem::exists(aside()));
      EXPECT_EQ(database_->Get(rows_[0].first).value(), "newer");
    }
  }
}

TEST_F(RecoveryTest, ALengthThatLeadsPastTheEndOfASyncedFileIsNoTear) {
  Write(2);
  const std::uintmax_t at = file_size(Files(".log").at(0));
  Write(2);
  ASSERT_TRUE(Sync().ok());
  database_.reset();
  Overwrite(Files(".log").at(0), at + 5, "\x40");
  ExpectSetAside();
}

TEST_F(RecoveryTest, ADiskThatIsAwayIsNoDamage) {
  Write(20);
  Reopen();
  disk_->away = true;
  EXPECT_EQ(database_->Get(rows_[0].first).status().code(), StatusCode::kIoError);
  EXPECT_TRUE(database_->damage().found().ok());
  database_.reset();
  EXPECT_EQ(Open().code(), StatusCode::kIoError);
  ExpectPrefix(20);
}

TEST_F(RecoveryTest, ABadSectorIsDamage) {
  for (const std::string kind : {".ldb", ".log", "MANIFEST"}) {
    SCOPED_TRACE(kind);
    StartAfresh();
    Write(20);
    Reopen();
    Write(1);
    database_.reset();
    disk_->bad_sector_in = directory_.path() / ("bad" + kind);
    create_hard_link(Files(kind).at(0), disk_->bad_sector_in);
    EXPECT_EQ(Open().message(), "");
    EXPECT_TRUE(std::filesystem::exists(aside()));
  }
}

TEST_F(RecoveryTest, ATearInTheSecondFileKeepsTheFirst) {
  WriteIntoSecondFile();
  CutPower(5000);
  ExpectPrefix(rows_.size() - 1);
}

TEST_F(RecoveryTest, TheFirstFileMayTearWhileTheSecondIsEmpty) {
  Write(20);
  ASSERT_TRUE(Sync().ok());
  Write(20);
  CutPowerAtSyncOf(".log");
  ASSERT_FALSE(database_->Compact("", "h").ok());
  CutPower(2000);
  ASSERT_EQ(Files(".log").size(), 2U);
  ExpectPrefix(21);
}

TEST_F(RecoveryTest, DamageBeforeASecondFileIsNoTear) {
  WriteIntoSecondFile();
  CutPower();
  Overwrite(Files(".log").at(0), 5'000'000, "?");
  ExpectSetAside();
}

TEST_F(RecoveryTest, DamageBeforeASyncIsNoTear) {
  for (const std::string& damage : {std::string("????"), std::string(4096, '\0')}) {
    for (const std::uintmax_t at : {0, 5000, 32'768, 36'000}) {
      SCOPED_TRACE(at);
      StartAfresh();
      Write(60);
      ASSERT_TRUE(Sync().ok());
      database_.reset();
      Overwrite(Files(".log").at(0), at, damage);
      ExpectSetAside();
    }
  }
}

TEST_F(RecoveryTest, ATornManifestLosesNothing) {
  for (std::uint32_t seed = 0; seed < 6; ++seed) {
    SCOPED_TRACE(seed);
    StartAfresh();
    Write(20);
    CutPowerAtSyncOf("MANIFEST");
    ASSERT_FALSE(database_->Compact("", "h").ok());
    CutPower(std::size_t{seed} * 5, seed);
    ExpectPrefix(20);
  }
}

// Without that record, LevelDB would remove the only table that has the rows.
TEST_F(RecoveryTest, DamageToALastRecordOfTheManifestThatWasActedOnIsNoTear) {
  for (const bool cut : {false, true}) {
    StartAfresh();
    Write(20);
    ASSERT_TRUE(database_->Compact("x", "y").ok());
    database_.reset();
    std::filesystem::resize_file(Files(".log").at(0), 0);
    const std::filesystem::path manifest = Files("MANIFEST").at(0);
    const std::uintmax_t near_end = file_size(manifest) - 4;
    cut ? resize_file(manifest, near_end) : Overwrite(manifest, near_end, "????");
    ExpectSetAside();
  }
}

TEST_F(RecoveryTest, ACompactionThatRunsOutOfSpaceGivesItBack) {
  Write(40, 20'000);
  Reopen();
  disk_->room = 100'000;
  disk_->reuses_room = true;
  EXPECT_EQ(database_->Compact("", "h").code(), StatusCode::kNoSpace);
  EXPECT_GT(disk_->room, 90'000);
  Write(1);
  ExpectPrefix(41);
}

TEST_F(RecoveryTest, AStartOnAFullDiskRemovesWhatACompactionHasLeft) {
  Write(20);
  database_.reset();
  std::ofstream(path() / "000099.ldb") << std::string(100'000, 'x');
  disk_->room = 0;
  disk_->reuses_room = true;
  EXPECT_EQ(Open().message(), "");
  ExpectPrefix(20);
}

// The record that replaces the compaction's inputs can be read, but may yet be lost.
TEST_F(RecoveryTest, TablesStayWhileTheManifestMayNeedThem) {
  for (const bool record_is_lost : {false, true}) {
    StartAfresh();
    Write(20);
    Reopen();
    disk_->before_sync = [disk = disk_.get(), syncs = 0](const std::string& file) mutable {
      // The first is for the memtable.
      if (file.find("MANIFEST") != std::string::npos && ++syncs == 2) disk->syncs_fail = true;
    };
    ASSERT_FALSE(database_->Compact("", "h").ok());
    disk_->syncs_fail = false;
    disk_->room = 0;  // The opening gets as far as removing files, but writes no new manifest.
    ASSERT_EQ(database_->Open().code(), StatusCode::kNoSpace);
    if (record_is_lost) CutPower();
    ExpectPrefix(20);
  }
}

// The node's directory may have been emptied, and no start takes one that has only a database.
TEST_F(RecoveryTest, ARemovedDatabaseIsMadeAgainOnlyForARestore) {
  Write(20);
  disk_->syncs_fail = true;
  ASSERT_FALSE(Sync().ok());
  std::filesystem::remove_all(path());
  disk_->syncs_fail = false;
  EXPECT_EQ(Sync().code(), StatusCode::kCorruption);
  EXPECT_FALSE(std::filesystem::exists(path()));

  ASSERT_EQ(database_->BeginRestore(GroupId{0}).message(), "");
  rows_.clear();
  Write(1);
  ExpectPrefix(1);
}

TEST_F(RecoveryTest, FailedOpeningsDoNotPileUpFiles) {
  Write(20);
  Reopen();
  disk_->room = 0;
  for (int i = 0; i < 5; ++i) {
    database_.reset();
    EXPECT_EQ(Open().code(), StatusCode::kNoSpace);
  }
  EXPECT_EQ(Files(".log").size(), 2U);
  ExpectPrefix(20);
}

}  // namespace
}  // namespace synod::test
