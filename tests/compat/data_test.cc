// What each release has stored opens whole, and takes new writes.
#include <vector>

#include "compat/fixture.h"
#include "log_storage_page.h"
#include "node/backup/force_new_cluster.h"

namespace synod::compat {
namespace {

std::vector<std::string> Releases() {
  std::vector<std::string> releases;
  for (const auto& entry : std::filesystem::directory_iterator(COMPAT_FIXTURES)) {
    releases.push_back(entry.path().filename());
  }
  return releases;
}

// The new writes must survive a restart too, and one group's a checkpoint.
void ExpectNewWrites(std::unique_ptr<PNode> node, const Options& options) {
  for (const GroupId group : node->ListGroups()) {
    for (const Smid smid : {kInMemory, kOnDisk}) {
      const std::string before = Must(node->Read(group, smid, ""));
      const Receipt receipt = Must(node->Propose(group, smid, "new"));
      EXPECT_EQ(Must(node->Read(group, smid, "")), before + receipt.result);
    }
  }
  Must(node->Checkpoint(GroupId{0}));
  const std::string states = DescribeStates(*node);
  Must(node->Stop());
  node = Must(PNode::Start(options));
  EXPECT_EQ(DescribeStates(*node), states);
}

void ExpectWhole(const std::string& release, const std::string& name, bool keep_index) {
  const Fixture fixture(release, name);
  if (!keep_index) {
    ASSERT_GT(std::filesystem::remove_all(fixture.options.data_dir + "/index"), 1);
  }
  std::unique_ptr<PNode> node = Must(PNode::Start(fixture.options));
  EXPECT_EQ(DescribeStates(*node), ReadFile(fixture.home + "/states.txt"));
  EXPECT_EQ(DescribeLogs(*node), ReadFile(fixture.home + "/logs.txt"));
  const std::string said = fixture.transcript->text();
  EXPECT_EQ(said.find("was not closed") != std::string::npos, name == "killed") << said;
  EXPECT_THAT(said, ::testing::Not(::testing::ContainsRegex("rebuilding|damage")));
  ExpectNewWrites(std::move(node), fixture.options);
}

void ExpectWholeInCustomStorage(const std::string& release, const std::string& name) {
  Fixture fixture(release, name);
  UseLevelDbLog(fixture.options);
  std::unique_ptr<PNode> node = Must(PNode::Start(fixture.options));
  EXPECT_EQ(DescribeStates(*node), ReadFile(fixture.home + "/states.txt"));
  EXPECT_EQ(DescribeLogs(*node), ReadFile(fixture.home + "/logs.txt"));
  ExpectNewWrites(std::move(node), fixture.options);
  EXPECT_THAT(fixture.transcript->text(), ::testing::Not(::testing::HasSubstr("damage")));
}

using StoredData = ::testing::TestWithParam<std::string>;

TEST_P(StoredData, ClosedOpensWithItsIndex) { ExpectWhole(GetParam(), "closed", true); }
TEST_P(StoredData, ClosedOpensWithoutIt) { ExpectWhole(GetParam(), "closed", false); }
TEST_P(StoredData, KilledOpensWithItsIndex) { ExpectWhole(GetParam(), "killed", true); }
TEST_P(StoredData, KilledOpensWithoutIt) { ExpectWhole(GetParam(), "killed", false); }

TEST_P(StoredData, AClosedCustomStorageOpens) {
  ExpectWholeInCustomStorage(GetParam(), "custom-closed");
}

TEST_P(StoredData, AKilledCustomStorageOpens) {
  ExpectWholeInCustomStorage(GetParam(), "custom-killed");
}

TEST_P(StoredData, ABackupIsRestored) {
  const Fixture fixture(GetParam(), "backup");
  Must(ForceNewClusterFromBackup(fixture.home + "/backup", fixture.options.data_dir, NodeId{1}));
  std::unique_ptr<PNode> node = Must(PNode::Start(fixture.options));
  EXPECT_EQ(DescribeStates(*node), ReadFile(fixture.home + "/states.txt"));
  ExpectNewWrites(std::move(node), fixture.options);
}

INSTANTIATE_TEST_SUITE_P(Compat, StoredData, ::testing::ValuesIn(Releases()));

}  // namespace
}  // namespace synod::compat
