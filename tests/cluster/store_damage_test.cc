// synod-kv's store on files that were damaged.

#include <gmock/gmock.h>

#include <set>

#include "cluster/store_harness.h"
#include "kv/record.h"

namespace synod::test {
namespace {

namespace fs = std::filesystem;
using kv::Kind;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class StoreDamageTest : public StoreTest {
 protected:
  fs::path Aside(int number) const {
    return path().string() + ".damaged-" + std::to_string(number);
  }

  // Group 0 gets "a", "b" and "c", each in a block of its own, and groups 1 and 2 get "k". All is
  // in a table, and nothing in LevelDB's cache.
  void FillTable() {
    Set("a", std::string(10'000, 'a'));
    Set("b", mark_ + std::string(10'000, 'b'));
    Set("c", std::string(10'000, 'c'));
    for (const std::uint64_t group : {1, 2}) Set("k", "v", group);
    for (const std::uint64_t group : {0, 1}) {
      ASSERT_TRUE(store(group).TakeSnapshot().value().WriteTo(saved_[group]).ok());
      saved_[group].at = {instance_, 7};
    }
    ASSERT_TRUE(Reopen().ok());
    for (const std::uint64_t group : {0, 1, 2}) store(group);
  }

  void DamageTable() { ASSERT_EQ(FlipBitOf(mark_, path(), ".ldb"), 1); }
  std::vector<GroupId> ToRebuild() const { return database_->damage().GroupsToRebuild(); }

  void ExpectNoAnswerFrom(std::uint64_t group) {
    EXPECT_THAT(Get("k", group), HasSubstr("(failed) Corruption"));
    for (const Status& status :
         {Execute(kv::Encode({Kind::kSet, {"k", "new"}}), group).status(), store(group).EndBatch(),
          store(group).MakeDurable(), store(group).TakeSnapshot().status(),
          store(group).StoredPosition().status(), store(group).StoredCluster().status()}) {
      EXPECT_EQ(status.code(), StatusCode::kCorruption) << status.ToString();
    }
  }

  const std::string mark_ = "the bytes to damage";
  std::map<std::uint64_t, MemorySnapshot> saved_;
};

// LevelDB goes on to the next write-ahead file, however early one ends.
TEST_F(StoreDamageTest, BatchesLostFromTheMiddleHaveTheFilesSetAside) {
  disk_->holds_compaction = true;
  const fs::path log = Files(".log").at(0);
  Set("a", "1");
  const auto second = fs::file_size(log);
  for (int i = 0; i < 100 && Files(".log").size() < 2; ++i) Set("b", std::string(500'000, 'x'));
  disk_->CutPower();
  Close();
  fs::resize_file(log, second);
  ASSERT_TRUE(Reopen().ok());
  EXPECT_EQ(StoredInstance(), 0);
  EXPECT_THAT(logger_->text, HasSubstr("it has lost batch 2 but kept"));
  EXPECT_THAT(logger_->text, HasSubstr(Aside(1)));
}

TEST_F(StoreDamageTest, FilesThatCannotBeOpenedAreKeptWhole) {
  FillTable();
  Close();
  fs::rename(path() / "CURRENT", directory_.path() / "CURRENT");
  ASSERT_TRUE(Reopen().ok());
  EXPECT_THAT(logger_->text, HasSubstr("CURRENT is missing"));
  EXPECT_EQ(StoredInstance(1), 0);
  Close();

  fs::remove_all(path());
  fs::rename(Aside(1), path());
  fs::rename(directory_.path() / "CURRENT", path() / "CURRENT");
  ASSERT_TRUE(Reopen().ok());
  EXPECT_EQ(Get("k", 1), "v");
}

TEST_F(StoreDamageTest, TheLatestAndTheLargestEarlierFilesAreKept) {
  fs::create_directory(path().string() + ".damaged-1-mine");
  for (int round = 1; round <= 5; ++round) {
    if (round == 2) Set("k", std::string(10'000, 'x'));
    Close();
    fs::remove(path() / "CURRENT");
    ASSERT_TRUE(Reopen().ok());
  }
  std::set<std::string> names;
  for (const auto& entry : fs::directory_iterator(directory_.path())) {
    names.insert(entry.path().filename());
  }
  EXPECT_THAT(names, ElementsAre("kv", "kv.damaged-1-mine", "kv.damaged-2", "kv.damaged-5"));
}

TEST_F(StoreDamageTest, ADamagedTableStaysAndServesTheRestWhileNoSnapshotComes) {
  FillTable();
  DamageTable();
  EXPECT_THAT(Get("b"), HasSubstr("checksum mismatch"));
  EXPECT_EQ(Execute(kv::Encode({Kind::kIncr, {"b"}})).status().code(), StatusCode::kCorruption);
  EXPECT_THAT(ToRebuild(), ElementsAre(GroupId{0}));
  EXPECT_THAT(logger_->text, HasSubstr(path().string() + " is damaged"));

  EXPECT_EQ(Get("a"), std::string(10'000, 'a'));
  Set("k", "later", 1);
  EXPECT_EQ(store(1).TakeSnapshot().status().code(), StatusCode::kStateMachineError);
  ASSERT_TRUE(Reopen().ok());
  EXPECT_EQ(Get("k", 1), "later");
  EXPECT_FALSE(fs::exists(Aside(1)));
}

TEST_F(StoreDamageTest, AfterOneGroupsRestoreTheOthersAnswerNothingUntilTheirOwn) {
  FillTable();
  ASSERT_TRUE(store(1).StoreCluster(9).ok());
  ASSERT_TRUE(Execute(kv::Encode({Kind::kSet, {"k", "unwritten"}}), 2).ok());
  DamageTable();
  MemorySnapshot cut;
  EXPECT_EQ(store().TakeSnapshot().value().WriteTo(cut).code(), StatusCode::kCorruption);

  ASSERT_TRUE(store().Restore(saved_[0]).ok());
  EXPECT_THAT(logger_->text, HasSubstr(Aside(1)));
  EXPECT_THAT(Get("b"), testing::StartsWith(mark_));
  EXPECT_THAT(ToRebuild(), ElementsAre(GroupId{1}, GroupId{2}));
  ExpectNoAnswerFrom(1);
  ASSERT_TRUE(store(1).Restore(saved_[1]).ok());
  EXPECT_THAT(ToRebuild(), ElementsAre(GroupId{2}));
  ExpectNoAnswerFrom(2);

  ASSERT_TRUE(Reopen().ok());
  EXPECT_EQ(Get("k", 1), "v");
  EXPECT_EQ(store(1).StoredCluster().value(), 9);
  EXPECT_EQ(StoredInstance(2), 0);
  EXPECT_FALSE(fs::exists(Aside(2)));
}

TEST_F(StoreDamageTest, ARestoreThatMeetsTheDamageSucceedsWhenItIsRepeated) {
  FillTable();
  DamageTable();
  EXPECT_EQ(store().Restore(saved_[0]).code(), StatusCode::kCorruption);
  ASSERT_TRUE(store().Restore(saved_[0]).ok());
  EXPECT_THAT(Get("b"), testing::StartsWith(mark_));
}

TEST_F(StoreDamageTest, DamageThatOnlyACompactionMeetsIsNoticed) {
  FillTable();
  DamageTable();
  // Each opening adds a table. The fourth starts a compaction, after which any write may fail.
  for (std::size_t tables = Files(".ldb").size(); tables < 4; ++tables) {
    Set("c", "again");
    ASSERT_TRUE(Reopen().ok());
  }
  Status written;
  ASSERT_TRUE(Eventually([&] { return !(written = store(1).StoreCluster(9)).ok(); }));
  EXPECT_EQ(written.code(), StatusCode::kCorruption);
  EXPECT_THAT(ToRebuild(), ElementsAre(GroupId{1}));
  ASSERT_TRUE(store(1).Restore(saved_[1]).ok());
  EXPECT_EQ(Get("k", 1), "v");
  EXPECT_TRUE(fs::exists(Aside(1)));
}

TEST_F(StoreDamageTest, BatchesLostWhileItRunsAreRestored) {
  FillTable();
  Set("k", "lost", 1);
  disk_->syncs_fail = true;
  EXPECT_EQ(store(1).MakeDurable().code(), StatusCode::kIoError);
  EXPECT_THAT(ToRebuild(), IsEmpty());
  disk_->syncs_fail = false;
  fs::resize_file(Files(".log").at(0), 0);
  EXPECT_EQ(store(1).MakeDurable().code(), StatusCode::kCorruption);
  EXPECT_THAT(Get("k", 1), HasSubstr("(failed) Corruption"));
  ASSERT_TRUE(store().Restore(saved_[0]).ok());
  EXPECT_THAT(Get("b"), testing::StartsWith(mark_));
  ExpectNoAnswerFrom(1);
}

// A flip may do no harm, or lose the last batches with their positions, which the node notices.
TEST_F(StoreDamageTest, AFlipInAnyFileGivesNoWrongAnswerAndCanBeRestored) {
  Set("k", "1");
  ASSERT_TRUE(Reopen().ok());
  Set("k", "2");
  ASSERT_TRUE(store().TakeSnapshot().value().WriteTo(saved_[0]).ok());
  Close();
  const fs::path original = directory_.path() / "original";
  fs::rename(path(), original);
  for (const auto& file : fs::directory_iterator(original)) {
    for (std::size_t offset = 0; offset < file.file_size(); offset += 3) {
      SCOPED_TRACE(file.path().filename().string() + " at " + std::to_string(offset));
      fs::copy(original, path());
      FlipBit(path() / file.path().filename(), offset, static_cast<int>(offset % 8));
      ASSERT_EQ(Reopen().ToString(), Status::Ok().ToString());
      kv::Store store;
      ldb::Replica::Bind(store, database_, GroupId{0});
      const Result<Position> position = store.StoredPosition();
      const kv::Findings found = store.Inquire({{{kv::Probe::kValue, "k"}}});
      if (position.ok() && found.status.ok()) {
        const std::vector<std::string> replies{"$-1\r\n", "$1\r\n1\r\n", "$1\r\n2\r\n"};
        EXPECT_EQ(found.replies.at(0), replies.at(position.value().instance));
      } else {
        EXPECT_THAT(ToRebuild(), ElementsAre(GroupId{0}));
        EXPECT_TRUE(store.Restore(saved_[0]).ok());
      }
      fs::remove_all(path());
    }
  }
}

}  // namespace
}  // namespace synod::test
