// What each release has stored opens whole, and takes new writes.
#include <set>
#include <vector>

#include "compat/fixture.h"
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

// From release 1.1 a log holds second copies. A lone node has nothing else to repair it from.
class SecondCopies : public ::testing::TestWithParam<std::string> {
 protected:
  void ExpectRepaired() {
    fixture_.options.members.resize(1);
    std::unique_ptr<PNode> node = Must(PNode::Start(fixture_.options));
    EXPECT_EQ(DescribeStates(*node), ReadFile(fixture_.home + "/states.txt"));
    EXPECT_EQ(DescribeLogs(*node), ReadFile(fixture_.home + "/logs.txt"));
    EXPECT_TRUE(fixture_.transcript->Await("repaired:")) << fixture_.transcript->text();
    ExpectNewWrites(std::move(node), fixture_.options);
  }

  Fixture fixture_{"1.1", GetParam()};
  const std::string data_ = fixture_.options.data_dir;
};

TEST_P(SecondCopies, TheManifestsCopyStandsIn) {
  WriteFile(data_ + "/synod.manifest", "damaged");
  ExpectRepaired();
}

// The oldest segment is full, so a second write follows its first.
TEST_P(SecondCopies, ASummaryStandsInForTheHeaderOfAWrite) {
  ASSERT_GT(std::filesystem::remove_all(data_ + "/index"), 1);
  std::set<std::string> segments;
  for (const auto& entry : std::filesystem::directory_iterator(data_)) {
    if (entry.path().extension() == ".segment") segments.insert(entry.path());
  }
  ASSERT_FALSE(segments.empty());
  WriteFile(*segments.begin(), ReadFile(*segments.begin()).replace(0, 32, 32, 'x'));
  ExpectRepaired();
}

INSTANTIATE_TEST_SUITE_P(Compat, SecondCopies, ::testing::Values("closed", "killed"));

}  // namespace
}  // namespace synod::compat
