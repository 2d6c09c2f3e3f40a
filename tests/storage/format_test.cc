// Pins the format. These bytes were computed from docs/log-format.md, not by the log.
#include "storage/segments/format.h"

#include "base/coding.h"
#include "storage/log_harness.h"
#include "storage/segments/log_walker.h"
#include "storage/segments/manifest.h"

namespace synod::test {
namespace {

std::string FromHex(const std::string& hex) {
  std::string bytes;
  for (std::size_t i = 0; i < hex.size(); i += 2) {
    bytes.push_back(static_cast<char>(std::stoi(hex.substr(i, 2), nullptr, 16)));
  }
  return bytes;
}

// An entry and a state. The first write of a log has no summary.
std::string GoldenFirstWrite() {
  std::string write = FromHex("087dbc9c104432e54e0000000000000000000000000000000000000000000000");
  write +=
      FromHex("84d0e5694af013360300000000000000070000000000000005000000040001006d65746176616c7565");
  write += FromHex("8665393282bd3b800300000000000000090000000000000000000000050002007374617465");
  write.resize(4096);
  return write;
}

TEST(FormatTest, GoldenBytes) {
  SimFileSystem disk(1);
  LogHarness h(disk);
  ASSERT_STATUS_OK(h.Open());
  h.Commit({Entry(7, "value"), State(9, "state")});
  ASSERT_STATUS_OK(h.log->Close());

  std::string segment = GoldenFirstWrite();
  segment += FromHex("1febb497fbce21923a0000000000000001000000000000000010000000000000");
  segment += FromHex("774096af19b3927efdffffffffffffff00000000000000001a00000000000200");
  segment += FromHex("0000010080202001030729046d65746102030925057374617465");
  segment.resize(8192);
  EXPECT_EQ(disk.Contents(kFirstSegment), segment);
  const std::string manifest =
      "SYNODLOG" +
      FromHex("f8b66173930416be01000000092a0000000000000010021a0a080110804018012080202001");
  EXPECT_EQ(disk.Contents(kManifest), manifest);
  std::string copy = FromHex("2d000000") + manifest;
  copy.resize(4096);
  EXPECT_EQ(disk.Contents(kManifestCopy), copy);
}

// It has no summaries, no copy of its manifest, and no word there of its seal.
struct Release10LogTest : testing::Test {
  Release10LogTest() {
    std::string segment = GoldenFirstWrite();
    segment += FromHex("25bdb861cb7396bf000000000000000001000000000000000010000000000000");
    segment.resize(8192);
    EXPECT_TRUE(disk.CreateDirectories("data").ok());
    disk.SetContents(kFirstSegment, segment);
    disk.SetContents(kManifest, "SYNODLOG" + FromHex("d9af92f95312c08301000000092a00000000000000"
                                                     "10021a07080110804018012001"));
  }

  SimFileSystem disk{1};
  LogHarness h{disk};
};

TEST_F(Release10LogTest, OpensWithNothingToRepairAndGainsACopyOfItsManifest) {
  ASSERT_STATUS_OK(h.Open());
  h.Commit({Entry(8, "newer")});
  h.Scrub();
  EXPECT_EQ(h.repairs, Strings{});
  ASSERT_STATUS_OK(disk.Remove(kManifest));
  ASSERT_STATUS_OK(disk.Remove("data/index"));
  ASSERT_STATUS_OK(h.Open());
  EXPECT_EQ(h.log->LoadState(kGroup, 9).value(), "state");
  EXPECT_EQ(h.Read({kGroup, 7, kAll, kAll}), (Strings{"value", "newer"}));
}

TEST_F(Release10LogTest, OnlyTheIndexHasASecondCopyOfItsStates) {
  const std::size_t state = disk.Contents(kFirstSegment).find("state");
  Flip(disk, kFirstSegment, state);
  EXPECT_EQ(h.Open().code(), StatusCode::kCorruption);
  Flip(disk, kFirstSegment, state);
  ASSERT_STATUS_OK(h.Open());
  Flip(disk, kFirstSegment, state);
  ASSERT_STATUS_OK(h.Open());
  h.Scrub();
  EXPECT_EQ(h.repairs.size(), 1);
  ASSERT_STATUS_OK(disk.Remove("data/index"));
  ASSERT_STATUS_OK(h.Open());
  EXPECT_EQ(h.log->LoadState(kGroup, 9).value(), "state");
}

// The header of a write at the start of segment 1, with the right checksum for the salt 42.
std::string HeaderOfLength(std::uint64_t length) {
  const std::string covered = Text(RawBytes(length), RawBytes(storage::LogPosition{}));
  return Text(RawBytes(Hash(covered, Hash(RawBytes(storage::LogPosition{1, 0}), 42))), covered);
}

TEST(FormatTest, ALengthThatWrapsAroundIsNoWrite) {
  for (const std::uint64_t length : {std::uint64_t{0}, kAll, kAll - 31}) {
    const Bytes block(HeaderOfLength(length).append(kBlockBytes, '\0'));
    EXPECT_EQ(storage::DecodeWrite(42, {1, 0}, block).has_value(), length == 0) << length;
  }
}

// On the real file system, whose reads allocate what they ask for.
TEST(FormatTest, ALengthBeyondTheFileIsATornTail) {
  const auto files = NewPosixFileSystem();
  std::string path = testing::TempDir() + "synod-format-XXXXXX";
  ASSERT_NE(mkdtemp(path.data()), nullptr);
  storage::Directory directory = storage::Directory::Open(*files, path, 42).value();
  ASSERT_STATUS_OK(directory.AddSegment(kBlockBytes, {}).status());
  const auto file = files->Open(directory.SegmentPath(1), OpenMode::kWrite).value();
  for (const std::uint64_t length : {std::uint64_t{0}, std::uint64_t{1} << 60}) {
    ASSERT_STATUS_OK(file->WriteAt(0, HeaderOfLength(length)));
    storage::SegmentReader reader(directory);
    storage::DamagedSegments damaged;
    EXPECT_EQ(storage::LogWalker(directory, reader, damaged).WriteAfter({}).value().has_value(),
              length == 0);
  }
  ASSERT_STATUS_OK(files->Remove(path));
}

TEST(FormatTest, AManifestListsRisingSegmentsBelowTheNext) {
  const auto decode = [](std::uint64_t next, std::vector<storage::Segment> segments) {
    const std::string bytes = storage::EncodeManifest({42, next, std::move(segments)});
    return storage::DecodeManifest(bytes, "").status().code();
  };
  EXPECT_EQ(decode(4, {{1}, {3}}), StatusCode::kOk);
  EXPECT_EQ(decode(0, {}), StatusCode::kCorruption);
  EXPECT_EQ(decode(3, {{1}, {3}}), StatusCode::kCorruption);
  EXPECT_EQ(decode(4, {{3}, {1}}), StatusCode::kCorruption);
  EXPECT_EQ(decode(4, {{3}, {3}}), StatusCode::kCorruption);
  EXPECT_EQ(decode(4, {{0}}), StatusCode::kCorruption);
}

}  // namespace
}  // namespace synod::test
