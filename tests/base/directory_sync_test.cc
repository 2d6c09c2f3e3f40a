// Which directories the real file system syncs. This program's fsync notes them.
#include <gmock/gmock.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "base/file_system.h"

namespace synod {
namespace {

struct DirectorySyncTest : testing::Test {
  void SetUp() override {
    ASSERT_NE(mkdtemp(root.data()), nullptr);
    root = std::filesystem::canonical(root);
    running = this;
  }
  void TearDown() override {
    running = nullptr;
    std::filesystem::remove_all(root);
  }

  static inline DirectorySyncTest* running = nullptr;
  std::string root = testing::TempDir() + "synod-syncs-XXXXXX";
  const std::unique_ptr<FileSystem> files = NewPosixFileSystem();
  std::vector<std::string> synced;
  int failure = 0;
};

// Its maker may have been killed before the sync, or be another thread that has not reached it.
TEST_F(DirectorySyncTest, ADirectoryThatExistsIsMadeDurableToo) {
  std::filesystem::create_directory(root + "/a");
  for (const char* path : {"/a", "/a/", "/a/."}) {
    synced.clear();
    ASSERT_TRUE(files->CreateDirectories(root + path).ok());
    EXPECT_THAT(synced, testing::ElementsAre(root)) << path;
  }
  synced.clear();
  ASSERT_TRUE(files->CreateDirectories(root + "/a/b/c").ok());
  EXPECT_THAT(synced, testing::ElementsAre(root, root + "/a", root + "/a/b"));
}

TEST_F(DirectorySyncTest, AFailedSyncIsReportedEveryTime) {
  failure = EIO;
  for (int i = 0; i < 2; ++i) {
    EXPECT_EQ(files->CreateDirectories(root + "/a").code(), StatusCode::kIoError);
  }
}

TEST_F(DirectorySyncTest, ADirectoryMayBeMountedOnAFileSystemThatCannotSync) {
  for (const int error : {EINVAL, EROFS}) {
    failure = error;
    EXPECT_TRUE(files->CreateDirectories(root).ok());
  }
  EXPECT_FALSE(files->CreateDirectories(root + "/a").ok());
}

}  // namespace
}  // namespace synod

// NOLINTNEXTLINE(readability-*)
extern "C" int fsync(int descriptor) {
  if (auto* const test = synod::DirectorySyncTest::running) {
    test->synced.push_back(
        std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor)));
    errno = test->failure;
    if (test->failure != 0) return -1;
  }
  return static_cast<int>(syscall(SYS_fsync, descriptor));
}
