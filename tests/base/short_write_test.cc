// The simulated disk really leaves part of a write behind.
#include <gmock/gmock.h>

#include <set>

#include "support/sim_file_system.h"

namespace synod::test {
namespace {

TEST(ShortWriteTest, StoresAnyPrefixButNeverTheWhole) {
  SimFileSystem disk(1);
  std::set<std::string> outcomes;
  for (int i = 0; i < 50; ++i) {
    disk.SetContents("file", "old");
    disk.ShortenNextWrite("file", StatusCode::kIoError);
    ASSERT_TRUE(disk.Open("other", OpenMode::kWrite).value()->WriteAt(0, "NEW").ok());
    const auto file = disk.Open("file", OpenMode::kWrite).value();
    EXPECT_EQ(file->WriteAt(0, "NEW").code(), StatusCode::kIoError);
    outcomes.insert(disk.Contents("file"));
    ASSERT_TRUE(file->WriteAt(0, "NEW").ok());
  }
  EXPECT_THAT(outcomes, testing::UnorderedElementsAre("old", "Nld", "NEd"));
}

TEST(ShortWriteTest, AFullDiskTakesTheSectorsThatFit) {
  SimFileSystem disk(1);
  disk.SetCapacity(1100);
  const auto file = disk.Open("file", OpenMode::kWrite).value();
  EXPECT_EQ(file->WriteAt(0, std::string(2000, 'x')).code(), StatusCode::kNoSpace);
  EXPECT_EQ(disk.Contents("file"), std::string(1024, 'x'));
}

}  // namespace
}  // namespace synod::test
