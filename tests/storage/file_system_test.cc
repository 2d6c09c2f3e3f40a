// Links and free space, on the real file system and the simulated one.
#include <cstdlib>

#include "storage/log_harness.h"

namespace synod::test {
namespace {

void ExpectLinksToShareAFile(FileSystem& files, const std::string& directory) {
  const std::string first = directory + "/first";
  const std::string second = directory + "/second";
  EXPECT_EQ(files.Link(first, second).code(), StatusCode::kNotFound);
  const auto file = files.Open(first, OpenMode::kWrite).value();
  ASSERT_STATUS_OK(files.Link(first, second));
  EXPECT_EQ(files.Link(first, second).code(), StatusCode::kIoError);
  EXPECT_EQ(files.Link(directory, directory + "/third").code(), StatusCode::kUnsupported);
  ASSERT_STATUS_OK(file->WriteAt(0, "shared"));
  ASSERT_STATUS_OK(files.Remove(first));
  EXPECT_EQ(files.Open(second, OpenMode::kRead).value()->ReadAt(0, 10).value(), "shared");
  EXPECT_GT(files.FreeBytes(directory).value(), 0);
  EXPECT_EQ(files.FreeBytes(first).status().code(), StatusCode::kNotFound);
}

TEST(FileSystemTest, RealLinks) {
  std::string directory = testing::TempDir() + "synod-files-XXXXXX";
  ASSERT_NE(mkdtemp(directory.data()), nullptr);
  const std::unique_ptr<FileSystem> files = NewPosixFileSystem();
  ExpectLinksToShareAFile(*files, directory);
  ASSERT_STATUS_OK(files->Remove(directory));
}

TEST(FileSystemTest, SimulatedLinksAndCapacity) {
  SimFileSystem disk(1);
  disk.SetCapacity(10);
  ASSERT_STATUS_OK(disk.CreateDirectories("data"));
  ExpectLinksToShareAFile(disk, "data");
  ASSERT_STATUS_OK(disk.Link("data/second", "data/third"));
  EXPECT_EQ(disk.FreeBytes("data").value(), 4);
  const auto file = disk.Open("data/other", OpenMode::kWrite).value();
  EXPECT_EQ(file->Allocate(5).code(), StatusCode::kNoSpace);
  ASSERT_STATUS_OK(file->Allocate(4));
  ASSERT_STATUS_OK(file->WriteAt(0, "fits"));
  EXPECT_EQ(file->WriteAt(1, "over").code(), StatusCode::kNoSpace);
}

TEST(FileSystemTest, ADroppedSyncLosesItsPagesThoughTheNextSucceeds) {
  SimFileSystem disk(1);
  disk.SetContents("file", "old");
  const auto file = disk.Open("file", OpenMode::kWrite).value();
  ASSERT_STATUS_OK(file->WriteAt(0, "new"));
  disk.DropNextSync();
  EXPECT_EQ(file->Sync().code(), StatusCode::kIoError);
  ASSERT_STATUS_OK(file->Sync());
  EXPECT_EQ(disk.Contents("file"), "new");
  disk.PowerCut();
  EXPECT_EQ(disk.Contents("file"), "old");
}

}  // namespace
}  // namespace synod::test
