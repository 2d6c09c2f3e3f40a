// A file system that accepts O_DIRECT and then refuses the write, as some releases of ZFS do.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>

#include "base/file_system.h"

namespace synod::test {
namespace {

// The errno of this thread's writes with and without O_DIRECT, or 0 to let them through.
struct WriteRefusals {
  int direct = 0;
  int cached = 0;
  int count = 0;
};
thread_local WriteRefusals write_refusals;

struct DirectWriteTest : testing::Test {
  void SetUp() override {
    const int descriptor = mkstemp(path.data());
    ASSERT_GE(descriptor, 0);
    const bool supported = fcntl(descriptor, F_SETFL, O_DIRECT) == 0;
    close(descriptor);
    if (!supported) GTEST_SKIP() << "the temporary directory has no O_DIRECT";
    file = files->Open(path, OpenMode::kWriteBlocks).value();
  }

  void TearDown() override {
    write_refusals = {};
    unlink(path.c_str());
  }

  Status WriteBlock(std::uint64_t index, char filling) const {
    alignas(kBlockBytes) std::array<char, kBlockBytes> block;
    block.fill(filling);
    return file->WriteAt(index * kBlockBytes, {block.data(), block.size()});
  }

  std::string path = testing::TempDir() + "synod-direct-XXXXXX";
  std::unique_ptr<FileSystem> files = NewPosixFileSystem();
  std::unique_ptr<File> file;
};

TEST_F(DirectWriteTest, ARefusedWriteAndAllLaterOnesGoThroughTheCache) {
  ASSERT_TRUE(WriteBlock(0, 'a').ok());
  write_refusals.direct = EINVAL;
  ASSERT_EQ(WriteBlock(1, 'b').ToString(), Status::Ok().ToString());
  ASSERT_TRUE(file->Allocate(3 * kBlockBytes).ok());
  ASSERT_TRUE(WriteBlock(2, 'c').ok());
  ASSERT_TRUE(file->Sync().ok());
  EXPECT_EQ(write_refusals.count, 1);
  EXPECT_EQ(files->Open(path, OpenMode::kRead).value()->ReadAt(0, 4 * kBlockBytes).value(),
            std::string(kBlockBytes, 'a') + std::string(kBlockBytes, 'b') +
                std::string(kBlockBytes, 'c'));
}

TEST_F(DirectWriteTest, AWriteThatIsRefusedBothWaysFails) {
  write_refusals = {.direct = EINVAL, .cached = EINVAL};
  const Status status = WriteBlock(0, 'a');
  EXPECT_EQ(status.code(), StatusCode::kIoError);
  EXPECT_TRUE(status.message().ends_with("Invalid argument")) << status.message();
  EXPECT_EQ(write_refusals.count, 2);
}

TEST_F(DirectWriteTest, AFailingDiskIsNotTriedAgain) {
  write_refusals.direct = EIO;
  EXPECT_EQ(WriteBlock(0, 'a').code(), StatusCode::kIoError);
}

}  // namespace
}  // namespace synod::test

// The linker's --wrap gives these their names.
// NOLINTBEGIN(*-reserved-identifier,*-identifier-naming,cert-dcl*)
extern "C" ssize_t __real_pwrite(int descriptor, const void* bytes, size_t size, off_t offset);
extern "C" ssize_t __wrap_pwrite(int descriptor, const void* bytes, size_t size, off_t offset) {
  auto& refusals = synod::test::write_refusals;
  const bool direct = (fcntl(descriptor, F_GETFL) & O_DIRECT) != 0;
  const int error = direct ? refusals.direct : refusals.cached;
  if (error == 0) return __real_pwrite(descriptor, bytes, size, offset);
  ++refusals.count;
  errno = error;
  return -1;
}
// NOLINTEND(*-reserved-identifier,*-identifier-naming,cert-dcl*)
