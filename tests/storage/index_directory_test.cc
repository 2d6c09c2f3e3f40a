// A disk without room for the index's directory. This program's mkdir plays it.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <cerrno>
#include <string_view>

#include "storage/index_store.h"

namespace synod::test {
namespace {

constexpr std::string_view kNameWithoutRoom = "synod-index-without-room";

// Only NoSpace makes the log go on with an index in memory.
TEST(IndexDirectoryTest, NoRoomForItIsNoSpace) {
  const Status status = LevelDbOpener()(testing::TempDir().append(kNameWithoutRoom)).status();
  EXPECT_EQ(status.code(), StatusCode::kNoSpace) << status.ToString();
}

}  // namespace
}  // namespace synod::test

// NOLINTNEXTLINE(readability-*)
extern "C" int mkdir(const char* path, mode_t mode) noexcept {
  if (!std::string_view(path).ends_with(synod::test::kNameWithoutRoom)) {
    return mkdirat(AT_FDCWD, path, mode);
  }
  errno = ENOSPC;
  return -1;
}
