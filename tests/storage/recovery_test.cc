// What a start makes of a crash, of damage and of the wrong directory.
#include "base/coding.h"
#include "storage/log_harness.h"
#include "storage/segments/manifest.h"

namespace synod::test {
namespace {

const Strings kCorruption{"Corruption"};

// The files of a log that crashed, without its index, to be damaged in many ways.
struct Image {
  explicit Image(const SimFileSystem& disk)
      : manifest(disk.Contents(kManifest)), segment(disk.Contents(kFirstSegment)) {}

  void PutOn(SimFileSystem& disk) const {
    EXPECT_TRUE(disk.CreateDirectories("data").ok());
    disk.SetContents(kManifest, manifest);
    disk.SetContents(kFirstSegment, segment);
  }

  Strings Recover() const {
    SimFileSystem disk(1);
    PutOn(disk);
    return LogHarness(disk).Reopen();
  }

  Strings RecoverEach(std::uint64_t last) const {
    SimFileSystem disk(1);
    PutOn(disk);
    LogHarness h(disk);
    const Status opened = h.Open();
    return opened.ok() ? h.LoadEach(last) : Strings{opened.ToString()};
  }

  std::string manifest;
  std::string segment;
};

struct RecoveryTest : testing::Test {
  void SetUp() override { ASSERT_STATUS_OK(h.Open()); }

  // Leaves the background work undone, so that the log stays in one segment.
  void Write(std::vector<Record> records) {
    h.log->Append(std::move(records), true);
    ASSERT_TRUE(h.writer.RunOne());
  }

  void Overwrite(const std::string& path, std::size_t offset, const std::string& bytes) {
    disk.SetContents(path, disk.Contents(path).replace(offset, bytes.size(), bytes));
  }

  SimFileSystem disk{1};
  LogHarness h{disk};
};

TEST_F(RecoveryTest, DropsATailThatIsCutAtAnyByte) {
  const Strings synced{std::string(10'000, 'a')};
  Write({Entry(1, synced[0])});
  Write({Entry(2, std::string(4000, 'b')), Entry(3, std::string(300, 'c'))});
  const Image whole(disk);
  ASSERT_EQ(whole.Recover().size(), 3);
  const std::size_t end = whole.segment.find_last_not_of('\0') + 1;
  for (std::size_t cut = 3 * kBlockBytes; cut < end; ++cut) {
    Image torn = whole;
    torn.segment.resize(cut);
    // Only where the write made the file grow can a crash leave it short.
    if (cut >= h.options.segment_bytes) {
      ASSERT_EQ(torn.Recover(), synced) << "cut at " << cut;
    }
    torn.segment.resize(whole.segment.size());
    ASSERT_EQ(torn.Recover(), synced) << "zeros from " << cut;
  }
}

TEST_F(RecoveryTest, DropsATailThatKeptLaterBlocksAndLostAnEarlierOne) {
  Write({Entry(1, "a")});
  Write({Entry(2, "b"), Entry(3, std::string(9000, 'c')), Entry(4, "d")});
  for (std::size_t sector = 4096; sector < 4096 + 9000; sector += 512) {
    Image torn(disk);
    torn.segment.replace(sector, 512, 512, '\0');
    ASSERT_EQ(torn.Recover(), Strings{"a"}) << sector;
  }
}

TEST_F(RecoveryTest, ABitFlipInSyncedDataIsNoTornTail) {
  Write({Entry(1, "a")});
  Write({Entry(2, "b")});
  h.log->Tick();
  h.log->Tick();
  ASSERT_TRUE(h.writer.RunOne());  // The seal.
  const Image whole(disk);
  ASSERT_EQ(whole.Recover(), (Strings{"a", "b"}));
  for (const auto& [write, record] :
       {std::pair<std::size_t, std::string>(0, "metaa"), {4096, "metab"}}) {
    const std::size_t end = whole.segment.rfind(record, write + 4095) + record.size();
    for (std::size_t byte = write; byte < end; ++byte) {
      Image damaged = whole;
      damaged.segment[byte] = static_cast<char>(damaged.segment[byte] ^ (1 << byte % 8));
      Strings expected{"a", "b"};
      if (byte >= end - 32 - record.size()) expected[write / 4096] = "Corruption";
      ASSERT_EQ(damaged.RecoverEach(2), expected) << byte;
    }
  }
}

TEST_F(RecoveryTest, DamageAroundAChangeOfSegmentCostsOnlyItsOwnEntry) {
  for (int key = 1; key <= 4; ++key) h.Commit({Entry(key, "a")});
  Write({Entry(5, "a")});
  Write({Entry(6, "a")});
  h.Crash();
  ASSERT_STATUS_OK(disk.Remove("data/index"));
  for (const int key : {4, 5}) {
    const auto copy = disk.Copy(SimFileSystem::CopyKind::kImage, 1);
    const std::string path = key == 4 ? kFirstSegment : "data/0000000002.segment";
    copy->SetContents(path, disk.Contents(path).replace(key == 4 ? 12288 : 0, 4096, 4096, '\0'));
    LogHarness damaged(*copy);
    Strings expected(6, "a");
    expected[key - 1] = "Corruption";
    ASSERT_STATUS_OK(damaged.Open());
    EXPECT_EQ(damaged.LoadEach(6), expected);
  }
}

TEST_F(RecoveryTest, ALogShorterThanItsIndexIsCorruption) {
  Write({Entry(1, "a")});
  h.Idle();
  Overwrite(kFirstSegment, 0, std::string(16384, '\0'));
  EXPECT_EQ(h.Reopen(), kCorruption);
  EXPECT_EQ(h.Reopen(), kCorruption);
}

TEST_F(RecoveryTest, AStartReadsOnlyTheTailAndAReadFindsOlderDamage) {
  const std::string value(4000, 'a');  // Enough that no segment is worth copying forward.
  for (int key = 1; key <= 20; ++key) h.Commit({Entry(key, value)});
  Overwrite(kFirstSegment, 68, "b");
  ASSERT_STATUS_OK(h.Open());
  EXPECT_EQ(h.Read(), kCorruption);
  EXPECT_EQ(h.Read({kGroup, 2, kAll, kAll}), Strings(19, value));
}

TEST_F(RecoveryTest, AShortOrMissingOpenSegmentIsCorruptionAndDestroysNothing) {
  for (int key = 1; key <= 6; ++key) h.Commit({Entry(key, "a")});
  h.Crash();
  const std::string path = "data/0000000002.segment";
  const std::string whole = disk.Contents(path);
  disk.SetContents(path, whole.substr(0, whole.size() - 1));
  EXPECT_EQ(h.Open().code(), StatusCode::kCorruption);
  ASSERT_STATUS_OK(disk.Remove(path));
  EXPECT_EQ(h.Open().code(), StatusCode::kCorruption);
  disk.SetContents(path, whole);
  EXPECT_EQ(h.Reopen(), Strings(6, "a"));
}

TEST_F(RecoveryTest, AManifestThatIsOutdatedOrDamagedAndHasNoCopyIsCorruption) {
  const Image whole(disk);
  for (std::size_t byte = 0; byte < whole.manifest.size(); ++byte) {
    Image damaged = whole;
    damaged.manifest[byte] ^= 2;
    ASSERT_EQ(damaged.Recover(), kCorruption) << byte;
  }
  for (int key = 1; key <= 6; ++key) h.Commit({Entry(key, "a")});
  disk.SetContents(kManifest, whole.manifest);
  EXPECT_EQ(h.Reopen(), kCorruption);
}

// A start would not look for the end of such a segment, and would delete it as empty.
TEST_F(RecoveryTest, AnOpenSegmentBeforeAClosedOneIsCorruptionAndDestroysNothing) {
  const std::string value(4000, 'a');  // Enough that no segment is worth copying forward.
  for (int key = 1; key <= 14; ++key) h.Commit({Entry(key, value)});
  ASSERT_STATUS_OK(h.log->Close());
  const std::string whole = disk.Contents(kManifest);
  ASSERT_STATUS_OK(disk.Remove(kManifestCopy));
  for (const std::size_t open : {0, 1, 2}) {
    storage::Manifest manifest = storage::DecodeManifest(whole, kManifest).value();
    ASSERT_LT(open + 1, manifest.segments.size());
    manifest.segments[open].closed = false;
    disk.SetContents(kManifest, EncodeManifest(manifest));
    ASSERT_EQ(h.Open().code(), StatusCode::kCorruption) << open;
  }
  disk.SetContents(kManifest, whole);
  EXPECT_EQ(h.Reopen(), Strings(14, value));
}

TEST_F(RecoveryTest, ANewerFormatIsUnsupported) {
  const std::string covered = Text(RawBytes(std::uint32_t{2}), "anything");
  disk.SetContents(kManifest, Text("SYNODLOG", RawBytes(Hash(covered)), covered));
  EXPECT_EQ(h.Reopen(), Strings{"Unsupported"});
}

TEST_F(RecoveryTest, TheDirectoryIsLockedUntilClose) {
  LogHarness second(disk);
  EXPECT_EQ(second.Open().code(), StatusCode::kDirectoryLocked);
  ASSERT_STATUS_OK(h.log->Close());
  ASSERT_STATUS_OK(second.Open());
}

TEST_F(RecoveryTest, AForeignDirectoryIsLeftUntouched) {
  h.options.directory = "home";
  ASSERT_STATUS_OK(disk.CreateDirectories("home/lost+found"));
  disk.SetContents("home/notes.txt", "mine");
  EXPECT_EQ(h.Open().code(), StatusCode::kForeignDirectory);
  EXPECT_EQ(disk.List("home").value(), (Strings{"lost+found", "notes.txt"}));
  ASSERT_STATUS_OK(disk.Remove("home/notes.txt"));
  ASSERT_STATUS_OK(h.Open());
  disk.SetContents("home/notes.txt", "mine");
  ASSERT_STATUS_OK(h.Open());
}

TEST_F(RecoveryTest, RestartsGiveBackUnusedSpace) {
  for (int key = 1; key <= 5; ++key) {
    Write({Entry(key, "a")});
    ASSERT_STATUS_OK(h.Open());
    ASSERT_STATUS_OK(h.Open());
  }
  std::size_t bytes = 0;
  const Strings names = disk.List("data").value();
  for (const std::string& name : names) {
    if (name.ends_with(".segment")) bytes += disk.Contents("data/" + name).size();
  }
  EXPECT_EQ(bytes, 5 * 4096 + 16384);
}

TEST_F(RecoveryTest, RebuildsTheIndexOfAnotherLog) {
  LogHarness other(disk);
  other.options = {.directory = "other", .segment_bytes = 16384, .random = 43};
  ASSERT_STATUS_OK(other.Open());
  other.Commit({Entry(1, "theirs"), Entry(2, "theirs")});
  other.Idle();
  Write({Entry(1, "a")});
  disk.SetContents("data/index/journal", disk.Contents("other/index/journal"));
  EXPECT_EQ(h.Reopen(), Strings{"a"});
}

std::string ValueAt(std::uint64_t key) { return Text(key, std::string(key % 5 * 2500, 'v')); }

// Opens the log, checks it, and appends pairs of entries for as long as the power lasts. `known`
// is how many entries were acknowledged or seen at a start.
void Live(LogHarness& h, const SimFileSystem& disk, int appends, std::uint64_t& known) {
  const Strings found = h.Reopen();
  if (!h.log) {
    ASSERT_FALSE(disk.powered()) << found[0];
    return;
  }
  if (!disk.powered()) return;
  ASSERT_GE(found.size(), known);
  ASSERT_EQ(found.size() % 2, 0);
  for (std::size_t i = 0; i < found.size(); ++i) ASSERT_EQ(found[i], ValueAt(i + 1));
  ASSERT_EQ(h.log->LoadState(kGroup, 1).value().value_or("0"), Text(found.size()));
  for (int i = 1; i <= appends; ++i) {
    const std::uint64_t key = found.size() + 2 * static_cast<std::uint64_t>(i);
    h.Commit({Entry(key - 1, ValueAt(key - 1)), Entry(key, ValueAt(key)), State(1, Text(key))});
    if (i % 4 == 0) h.Idle();
  }
  known = found.size() + 2 * h.synced;
  if (appends % 2 == 0) return;
  EXPECT_TRUE(h.log->Close().ok() || !disk.powered());
}

TEST(PowerCutTest, AfterAnyOperationKeepsWhatWasAcknowledged) {
  for (int cut = 0, finished = 0; finished == 0; ++cut) {
    for (int seed = 0; seed < 4; ++seed) {
      SCOPED_TRACE(Text("cut ", cut, ", seed ", seed));
      SimFileSystem disk(cut * 4 + seed);
      LogHarness h(disk);
      std::uint64_t known = 0;
      disk.CutPowerAfter(cut);
      ASSERT_NO_FATAL_FAILURE(Live(h, disk, 6, known));
      ASSERT_NO_FATAL_FAILURE(Live(h, disk, 3, known));  // Recovers, and closes.
      finished += disk.powered() ? 1 : 0;
      disk.PowerCut();
      disk.CutPowerAfter((cut * 4 + seed) % 23);  // Within the next recovery.
      ASSERT_NO_FATAL_FAILURE(Live(h, disk, 2, known));
      disk.PowerCut();
      ASSERT_NO_FATAL_FAILURE(Live(h, disk, 0, known));
    }
  }
}

TEST(PowerCutTest, KeepsWhatAStartFoundAfterAProcessCrash) {
  for (int cut = 0; cut < 160; ++cut) {
    SCOPED_TRACE(cut);
    SimFileSystem disk(cut);
    LogHarness h(disk);
    const std::uint64_t last = cut / 4;
    disk.SetHook([&](SimFileSystem::Operation, const std::string&) {
      return disk.mutations() < last ? Status::Ok() : Status(StatusCode::kIoError, "killed");
    });
    for (int key = 1; key <= 6 && (key > 1 || h.Open().ok()); ++key) h.Commit({Entry(key, "a")});
    disk.SetHook(nullptr);
    disk.ProcessCrash();
    const Ticket acknowledged = h.synced;
    const Strings found = h.Reopen();
    ASSERT_EQ(found, Strings(std::max(found.size(), acknowledged), "a"));
    disk.PowerCut();
    ASSERT_EQ(h.Reopen(), found);
  }
}

}  // namespace
}  // namespace synod::test
