// The parts of src/base that use real threads and files.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <future>
#include <latch>

#include "base/file_system.h"
#include "base/thread_pool.h"

namespace synod {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

TEST(ThreadPoolTest, StopRunsPostedTasksInOrderAndDropsDelayedOnes) {
  std::vector<int> ran;
  ThreadPool pool("test", 1, nullptr);
  pool.PostAfter(1h, [&] { ran.push_back(-1); });
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(pool.Post([&, i] { ran.push_back(i); }));
  pool.Stop();
  EXPECT_THAT(ran, ElementsAre(0, 1, 2));

  Task late = [] {};
  EXPECT_FALSE(pool.Post(std::move(late)));
  EXPECT_TRUE(late);  // NOLINT(bugprone-use-after-move): a refused task is left as it was.
}

TEST(ThreadPoolTest, ADelayedTaskRunsWhenDueWhileAnotherThreadIsBusy) {
  std::promise<void> ran;
  const std::shared_future<void> done = ran.get_future();
  ThreadPool pool("test", 2, nullptr);
  const auto began = std::chrono::steady_clock::now();
  pool.PostAfter(1h, [] {});
  pool.PostAfter(20ms, [&] { ran.set_value(); });
  pool.Post([done] { done.wait_for(60s); });
  ASSERT_EQ(done.wait_for(30s), std::future_status::ready);
  EXPECT_GE(std::chrono::steady_clock::now() - began, 20ms);
}

// Each task blocks its thread until all have begun.
TEST(ThreadPoolTest, TasksThatBlockKeepNoOtherWaitingWhileAThreadIsFree) {
  constexpr int kThreads = 4;
  ThreadPool pool("test", kThreads, nullptr);
  for (int round = 0; round < 60; ++round) {
    const auto begun = std::make_shared<std::latch>(kThreads + 1);
    std::vector<Task> tasks;
    tasks.reserve(kThreads);
    for (int i = 0; i < kThreads; ++i) tasks.emplace_back([begun] { begun->arrive_and_wait(); });
    if (round % 3 == 0) {
      pool.PostAll(tasks);
    } else {
      for (Task& task : tasks) {
        round % 3 == 1 ? void(pool.Post(std::move(task))) : pool.PostAfter(1us, std::move(task));
      }
    }
    begun->arrive_and_wait();
  }
  std::atomic<bool> ran = false;
  pool.Post([&] { ran = true; });
  pool.Stop();
  EXPECT_TRUE(ran);
}

TEST(ThreadPoolTest, OnlyItsThreadsKnowItsOwner) {
  const void* seen = nullptr;
  const int owner = 0;
  ThreadPool pool("test", 1, &owner);
  pool.Post([&] { seen = ThreadPool::CurrentOwner(); });
  pool.Stop();
  EXPECT_EQ(seen, &owner);
  EXPECT_EQ(ThreadPool::CurrentOwner(), nullptr);
}

class PosixFileSystemTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(root_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(root_); }

  std::string root_ = testing::TempDir() + "synod-files-XXXXXX";
  const std::unique_ptr<FileSystem> files_ = NewPosixFileSystem();
};

TEST_F(PosixFileSystemTest, KeepsWhatWasWritten) {
  const std::string path = root_ + "/file";
  ASSERT_TRUE(files_->Open(path, OpenMode::kWrite).value()->WriteAt(2, "abc").ok());
  const std::unique_ptr<File> file = files_->Open(path, OpenMode::kWrite).value();
  EXPECT_EQ(file->ReadAt(1, 100).value(), std::string("\0abc", 4));
  ASSERT_TRUE(file->Allocate(100).ok());
  ASSERT_TRUE(file->Allocate(10).ok());
  EXPECT_EQ(file->Size().value(), 100);
  ASSERT_TRUE(file->Truncate(3).ok());
  ASSERT_TRUE(file->Sync().ok());
  EXPECT_EQ(file->ReadAt(2, 100).value(), "a");
  EXPECT_FALSE(files_->Open(path, OpenMode::kRead).value()->WriteAt(0, "x").ok());
}

TEST_F(PosixFileSystemTest, DropsFromTheCacheAPageThatIsOnlyPartlyInTheRange) {
  const std::string path = root_ + "/file";
  const auto file = files_->Open(path, OpenMode::kWrite).value();
  constexpr std::size_t kSize = 64 * kBlockBytes;
  const auto is_cached_after_dropping = [&](std::size_t offset, std::size_t size) {
    EXPECT_TRUE(file->WriteAt(0, std::string(kSize, 'x')).ok() && file->Sync().ok());
    const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    void* const map = mmap(nullptr, 1, PROT_READ, MAP_SHARED, descriptor, 0);
    unsigned char cached = 1;
    // The kernel may hold on to a page for a moment.
    for (int tries = 0; tries < 1000 && (cached & 1) != 0; ++tries) {
      file->DropCache(offset, size);
      EXPECT_EQ(mincore(map, 1, &cached), 0);
    }
    munmap(map, 1);
    close(descriptor);
    return (cached & 1) != 0;
  };
  if (is_cached_after_dropping(0, kSize)) GTEST_SKIP() << "this file system lives in its cache";
  EXPECT_FALSE(is_cached_after_dropping(1, 1));
}

TEST_F(PosixFileSystemTest, WritesAlignedBlocks) {
  alignas(kBlockBytes) std::array<char, kBlockBytes> block;
  block.fill('x');
  const std::string_view bytes(block.data(), block.size());
  const std::string path = root_ + "/file";
  ASSERT_TRUE(files_->Open(path, OpenMode::kWriteBlocks).value()->WriteAt(kBlockBytes, bytes).ok());
  EXPECT_EQ(files_->Open(path, OpenMode::kRead).value()->ReadAt(kBlockBytes, 9999).value(), bytes);
}

TEST_F(PosixFileSystemTest, AllocatingTakesUpSpaceAndKeepsTheContents) {
  constexpr std::size_t kSize = 64 * kBlockBytes;
  const std::string path = root_ + "/file";
  ASSERT_TRUE(files_->Open(path, OpenMode::kWrite).value()->WriteAt(kBlockBytes - 2, "abc").ok());
  ASSERT_TRUE(files_->Open(path, OpenMode::kWriteBlocks).value()->Allocate(kSize).ok());
  struct stat info{};
  ASSERT_EQ(stat(path.c_str(), &info), 0);
  EXPECT_GE(info.st_blocks * 512, kSize);
  const std::unique_ptr<File> file = files_->Open(path, OpenMode::kWrite).value();
  ASSERT_TRUE(file->Truncate(100 * kSize).ok());
  EXPECT_GE(file->StoredBytes().value(), kSize);
  EXPECT_LT(file->StoredBytes().value(), 2 * kSize);
  EXPECT_EQ(files_->Open(path, OpenMode::kRead).value()->ReadAt(kBlockBytes - 2, 3).value(), "abc");
  EXPECT_GT(files_->FreeBytes(root_).value(), 0);
}

// The kernel stores what lies below the limit, and refuses the next call.
Status WriteWithSizeLimit(File& file, std::string_view bytes, rlim_t limit) {
  rlimit usual{};
  EXPECT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit low{limit, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  EXPECT_EQ(setrlimit(RLIMIT_FSIZE, &low), 0);
  Status status = file.WriteAt(0, bytes);
  EXPECT_EQ(setrlimit(RLIMIT_FSIZE, &usual), 0);
  std::signal(SIGXFSZ, handler);
  return status;
}

TEST_F(PosixFileSystemTest, AShortWriteIsAnErrorAndCanBeRepeated) {
  alignas(kBlockBytes) std::array<char, 3 * kBlockBytes> blocks;
  for (std::size_t i = 0; i < blocks.size(); ++i) blocks[i] = static_cast<char>(i % 101);
  const std::string_view bytes(blocks.data(), blocks.size());
  for (const OpenMode mode : {OpenMode::kWrite, OpenMode::kWriteBlocks}) {
    const std::string path = root_ + (mode == OpenMode::kWrite ? "/cached" : "/direct");
    const std::unique_ptr<File> file = files_->Open(path, mode).value();
    const std::unique_ptr<File> reader = files_->Open(path, OpenMode::kRead).value();
    const Status status = WriteWithSizeLimit(*file, bytes, kBlockBytes);
    EXPECT_EQ(status.code(), StatusCode::kIoError);
    EXPECT_THAT(status.message(), testing::HasSubstr(path));
    EXPECT_EQ(reader->ReadAt(0, bytes.size()).value(), bytes.substr(0, kBlockBytes));
    ASSERT_TRUE(file->WriteAt(0, bytes).ok());
    EXPECT_EQ(reader->ReadAt(0, bytes.size()).value(), bytes);
  }
}

TEST_F(PosixFileSystemTest, CreatesRenamesListsAndRemoves) {
  ASSERT_TRUE(files_->CreateDirectories(root_ + "/b/deep/").ok());
  ASSERT_TRUE(files_->CreateDirectories(root_ + "/c").ok());
  ASSERT_TRUE(files_->Rename(root_ + "/c", root_ + "/a").ok());
  EXPECT_THAT(files_->List(root_).value(), ElementsAre("a", "b"));
  EXPECT_TRUE(files_->Remove(root_ + "/b").ok());
  EXPECT_TRUE(files_->Remove(root_ + "/b").ok());
  EXPECT_TRUE(files_->SyncDirectory(root_).ok());
  EXPECT_THAT(files_->List(root_).value(), ElementsAre("a"));
}

TEST_F(PosixFileSystemTest, NamesWhatIsMissing) {
  const std::string path = root_ + "/missing";
  for (const Status& status : {files_->Open(path, OpenMode::kRead).status(),
                               files_->List(path).status(), files_->SyncDirectory(path)}) {
    EXPECT_EQ(status.code(), StatusCode::kNotFound);
    EXPECT_THAT(status.message(), testing::HasSubstr(path));
  }
}

TEST_F(PosixFileSystemTest, AFingerprintFollowsAFileButNotItsCopy) {
  const std::string path = root_ + "/file";
  EXPECT_EQ(files_->Fingerprint(path).status().code(), StatusCode::kNotFound);
  const std::unique_ptr<File> file = files_->Open(path, OpenMode::kWrite).value();
  const std::uint64_t fingerprint = files_->Fingerprint(path).value();
  ASSERT_TRUE(file->WriteAt(0, "changed").ok());
  ASSERT_TRUE(files_->Rename(path, root_ + "/moved").ok());
  std::filesystem::copy_file(root_ + "/moved", path);
  EXPECT_EQ(files_->Fingerprint(root_ + "/moved").value(), fingerprint);
  EXPECT_NE(files_->Fingerprint(path).value(), fingerprint);
}

TEST_F(PosixFileSystemTest, CheckingADirectoryChangesNothing) {
  EXPECT_TRUE(files_->CheckWritable(root_).ok());
  EXPECT_EQ(files_->CheckWritable(root_ + "/missing").code(), StatusCode::kNotFound);
  EXPECT_TRUE(files_->List(root_).value().empty());
}

TEST_F(PosixFileSystemTest, ALockHoldsUntilItsFileCloses) {
  const std::string path = root_ + "/LOCK";
  std::unique_ptr<File> lock = files_->Open(path, OpenMode::kLock).value();
  EXPECT_EQ(files_->Open(path, OpenMode::kLock).status().code(), StatusCode::kDirectoryLocked);
  lock.reset();
  EXPECT_TRUE(files_->Open(path, OpenMode::kLock).ok());
}

// Until it calls exec, a child shares every open file, and the locks on them.
TEST_F(PosixFileSystemTest, AChildProcessDoesNotKeepALock) {
  const std::string path = root_ + "/LOCK";
  std::unique_ptr<File> lock = files_->Open(path, OpenMode::kLock).value();
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) _exit(poll(nullptr, 0, 60'000));
  lock.reset();
  EXPECT_TRUE(files_->Open(path, OpenMode::kLock).ok());
  kill(child, SIGKILL);
  EXPECT_EQ(waitpid(child, nullptr, 0), child);
}

TEST_F(PosixFileSystemTest, AChildProcessCannotGiveUpItsParentsLock) {
  const std::string path = root_ + "/LOCK";
  std::unique_ptr<File> lock = files_->Open(path, OpenMode::kLock).value();
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    lock.reset();
    _exit(0);
  }
  ASSERT_EQ(waitpid(child, nullptr, 0), child);
  EXPECT_EQ(files_->Open(path, OpenMode::kLock).status().code(), StatusCode::kDirectoryLocked);
}

}  // namespace
}  // namespace synod
