// The log on the real file system, with LevelDB's files damaged in the ways that it does not
// notice.
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "storage/damage.h"
#include "storage/log_harness.h"

namespace synod::test {
namespace {

namespace fs = std::filesystem;

constexpr int kBatches = 60;
constexpr int kEntriesPerBatch = 512;

struct LevelDbTest : testing::Test {
  // Leaves the batches in a write-ahead file of several 32 KiB blocks.
  void SetUp() override {
    std::string path = testing::TempDir() + "synod-log-XXXXXX";
    ASSERT_NE(mkdtemp(path.data()), nullptr);
    h.options.directory = path;
    h.options.segment_bytes = 1 << 20;
    h.options.unsafe_disable_sync = true;  // No power is cut here.
    index = fs::path(path) / "index";
    ASSERT_STATUS_OK(h.Open());
    for (int batch = 0; batch < kBatches; ++batch) {
      std::vector<Record> records{State(batch, Text(batch))};
      for (int i = 0; i < kEntriesPerBatch; ++i) {
        values.push_back(Text(values.size()));
        records.push_back(Entry(values.size(), values.back()));
      }
      h.Commit(std::move(records));
      h.Idle();
    }
    ASSERT_STATUS_OK(h.log->Close());
  }

  void TearDown() override {
    h.Crash();
    fs::remove_all(h.options.directory);
  }

  fs::path IndexFile(const std::string& extension) const {
    for (const fs::directory_entry& file : fs::directory_iterator(index)) {
      if (file.path().extension() == extension) return file.path();
    }
    return {};
  }

  static void Zero(const fs::path& path, std::streamoff offset, std::size_t size) {
    ASSERT_GT(fs::file_size(path), offset + size);
    std::fstream(path, std::ios::in | std::ios::out).seekp(offset) << std::string(size, '\0');
  }

  void ExpectEverything() {
    ASSERT_TRUE(h.Reopen() == values);
    for (int key = 0; key < kBatches; ++key) {
      EXPECT_EQ(h.log->LoadState(kGroup, key).value(), Text(key));
    }
  }

  std::unique_ptr<FileSystem> files = NewPosixFileSystem();
  LogHarness h{*files, LevelDbOpener()};
  fs::path index;
  Strings values;
};

TEST_F(LevelDbTest, AnIntactIndexIsNotRebuilt) {
  ExpectEverything();
  ExpectEverything();
  EXPECT_EQ(h.warnings->lines, Strings{});
}

TEST_F(LevelDbTest, DeletedIndex) {
  ASSERT_GT(fs::remove_all(index), 0);
  ExpectEverything();
}

TEST_F(LevelDbTest, CutWriteAheadFile) {
  fs::resize_file(IndexFile(".log"), fs::file_size(IndexFile(".log")) / 2);
  ExpectEverything();
}

TEST_F(LevelDbTest, DeletedWriteAheadFile) {
  ASSERT_TRUE(fs::remove(IndexFile(".log")));
  ExpectEverything();
}

TEST_F(LevelDbTest, ZeroedRecordHeaderAtTheStart) {
  Zero(IndexFile(".log"), 0, 7);
  ExpectEverything();
  EXPECT_EQ(h.warnings->lines.size(), 1);
}

TEST_F(LevelDbTest, ZeroedRecordHeaderInTheMiddle) {
  Zero(IndexFile(".log"), 32768, 7);
  ExpectEverything();
  EXPECT_EQ(h.warnings->lines.size(), 1);
}

TEST_F(LevelDbTest, MissingCurrent) {
  ASSERT_STATUS_OK(h.Open());  // Moves the batches to a table.
  values.emplace_back("after the table");
  h.Commit({Entry(values.size(), values.back())});
  ASSERT_STATUS_OK(h.log->Close());
  ASSERT_TRUE(fs::remove(index / "CURRENT"));
  ExpectEverything();
}

TEST_F(LevelDbTest, DamagedTable) {
  ASSERT_STATUS_OK(h.Open());
  ASSERT_STATUS_OK(h.log->Close());
  Zero(IndexFile(".ldb"), static_cast<std::streamoff>(fs::file_size(IndexFile(".ldb")) / 2), 64);
  ExpectEverything();
  EXPECT_EQ(h.warnings->lines.size(), 1);
}

TEST_F(LevelDbTest, TrimmedSegmentsGoAndTheirFilesAreReused) {
  ASSERT_STATUS_OK(h.Open());
  const std::string value(100'000, 'v');
  std::uint64_t last = values.size();
  for (int i = 0; i < 120; ++i, ++last) h.Commit({Trim(last - 1), Entry(last + 1, value)});
  h.Pass(std::chrono::seconds(1));
  EXPECT_LE(h.usages.back().bytes, 4 * h.options.segment_bytes);
  for (const bool rebuild : {false, true}) {
    h.Crash();
    if (rebuild) fs::remove_all(index);
    EXPECT_EQ(h.Reopen(), Strings{});
    EXPECT_TRUE(h.Read({kGroup, last - 1, kAll, kAll}) == Strings(2, value));
    EXPECT_EQ(h.log->LoadState(kGroup, 7).value(), "7");
  }
  EXPECT_EQ(h.warnings->lines, Strings{});
}

// LevelDB itself notices some lost batches and not others, so here they are dropped on the way in.
TEST(LostBatchTest, AnyLostBatchIsMadeGood) {
  struct Lossy final : IndexStore {
    Status Write(const Batch& batch) override {
      return until_loss-- == 0 ? Status() : store->Write(batch);
    }
    Result<std::optional<std::string>> Get(const std::string& key) override {
      return store->Get(key);
    }
    Result<Rows> Scan(const std::string& first, const std::string& end,
                      std::size_t limit) override {
      return store->Scan(first, end, limit);
    }
    std::unique_ptr<IndexStore> store;
    int until_loss = 0;
  };
  for (int lost = 0; lost < 4; ++lost) {
    SimFileSystem disk(1);
    LogHarness h(disk, [&](const std::string& path) -> Result<std::unique_ptr<IndexStore>> {
      auto lossy = std::make_unique<Lossy>();
      lossy->store = MapIndexOpener(disk)(path).value();
      lossy->until_loss = lost;
      return lossy;
    });
    ASSERT_STATUS_OK(h.Open());
    for (int key = 1; key <= 4; ++key) {
      h.Commit({Entry(key, "a")});
      h.Idle();
    }
    h.open_index = MapIndexOpener(disk);
    EXPECT_EQ(h.Reopen(), Strings(4, "a")) << lost;
  }
}

TEST_F(LevelDbTest, ALogThatIsSetAsideOpensWhereItNowIs) {
  const std::string aside = SetAside(h.files, h.options.directory, {}, "why").value();
  EXPECT_EQ(h.Reopen(), Strings{});
  LogHarness moved(h.files, LevelDbOpener());
  moved.options.directory = aside;
  EXPECT_TRUE(moved.Reopen() == values);
  EXPECT_EQ(moved.warnings->lines, Strings{});  // So the index came along.
}

TEST_F(LevelDbTest, ATrimFarBeyondTheEndDropsEveryPage) {
  ASSERT_STATUS_OK(h.Open());
  h.Commit({Trim(std::uint64_t{1} << 62)});
  ASSERT_STATUS_OK(h.log->Close());
  EXPECT_TRUE(h.open_index(index).value()->Scan("p", "q", 1).value().empty());
  EXPECT_EQ(h.Reopen(), Strings{});
  EXPECT_EQ(h.log->LoadTrim(kGroup).value(), std::uint64_t{1} << 62);
}

}  // namespace
}  // namespace synod::test
