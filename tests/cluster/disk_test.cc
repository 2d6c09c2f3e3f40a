// Processes of synod-kv whose disks are full, gone or read-only.

#include <gmock/gmock.h>
#include <unistd.h>

#include <chrono>

#include "cluster/mishap.h"

namespace synod::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::StartsWith;

TEST(FullDiskTest, ANodeDoesNotStandAsideForAPeerThatCannotVote) {
  MishapCluster cluster(3);
  if (fs::space(cluster.directory()).available >> 40 != 0) GTEST_SKIP() << "1 TiB is free";
  cluster.StartAll();
  ASSERT_EQ(cluster.Insist(3, {"SET", "k", "before"}), "+OK");
  cluster.StopAll({3});
  fs::remove_all(cluster.DataOf(3));
  cluster.StopAll({1});
  cluster.Start(1, {}, {"--disk_reserve=1TiB"});
  ASSERT_TRUE(Eventually([&] { return cluster.Shows(1, "disk:NoSpace"); }));
  cluster.Start(3);
  ASSERT_TRUE(cluster.BecomesMember(3));
  ASSERT_EQ(cluster.Insist(3, {"GET", "k"}), "$before");
  for (const int id : {2, 3}) ASSERT_EQ(cluster.Insist(id, {"SET", "k", "after"}), "+OK");
}

// To be called as soon as the nodes' directories have failed.
void ExpectWritesToEnd(const MishapCluster& cluster, const std::vector<int>& ids) {
  const auto limit = std::chrono::steady_clock::now() + std::chrono::seconds(2);
  for (const int id : ids) {
    bool acknowledged_late = false;
    ASSERT_TRUE(Eventually([&] {
      const bool late = std::chrono::steady_clock::now() > limit;
      const bool acknowledged = cluster.Call(id, {"SET", "k", "v"}) == "+OK";
      acknowledged_late = late && acknowledged;
      return acknowledged_late || (!acknowledged && !cluster.Shows(id, "disk:ok"));
    }));
    ASSERT_FALSE(acknowledged_late) << "node " << id;
    EXPECT_THAT(cluster.Call(id, {"SET", "k", "v"}),
                testing::AllOf(StartsWith("-ERR "), HasSubstr(cluster.DataOf(id))));
  }
}

TEST(LostDiskTest, NodesWhoseDirectoriesAreRemovedStopAcknowledging) {
  MishapCluster cluster(3);
  cluster.StartAll();
  for (const int id : {1, 2, 3}) ASSERT_EQ(cluster.Insist(id, {"SET", "k", "v"}), "+OK");
  for (const int id : {1, 2, 3}) {
    ASSERT_TRUE(Eventually([&] {
      std::error_code error;  // The node may add a file meanwhile.
      fs::remove_all(cluster.DataOf(id), error);
      return !error;
    }));
  }
  ExpectWritesToEnd(cluster, {1, 2, 3});
  cluster.Kill({1, 2, 3});
}

TEST(LostDiskTest, ANodeWhoseDirectoryTurnsReadOnlyStopsAcknowledgingUntilThatEnds) {
  MishapCluster cluster(3);
  // Without its capabilities, root is bound by a directory's mode like any owner.
  const Arguments unprivileged{"setpriv", "--bounding-set=-all", "--inh-caps=-all"};
  cluster.Start(2, geteuid() == 0 ? unprivileged : Arguments());
  for (const int id : {1, 3}) cluster.Start(id);
  ASSERT_EQ(cluster.Insist(2, {"SET", "k", "v"}), "+OK");

  fs::permissions(cluster.DataOf(2), fs::perms::owner_read | fs::perms::owner_exec);
  ExpectWritesToEnd(cluster, {2});
  EXPECT_EQ(cluster.Insist(1, {"SET", "k", "meanwhile"}), "+OK");

  fs::permissions(cluster.DataOf(2), fs::perms::owner_all);
  EXPECT_EQ(cluster.Insist(2, {"GET", "k"}), "$meanwhile");
  cluster.ExpectVotes(2, /*other=*/1);
}

}  // namespace
}  // namespace synod::test
