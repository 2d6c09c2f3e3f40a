// The calls on a whole cluster, and the census that they go by.
#include <algorithm>
#include <cstddef>

#include "sim/release_scenario.h"

namespace synod::sim {
namespace {

class WholeCluster : public ReleaseScenario {
 protected:
  void Replace(Host& host, GroupId group, NodeId node, NodeId by) {
    ASSERT_TRUE(
        Succeeds(host.ChangeMembers({.group = group, .change = MemberChange::Replace(node, by)})));
  }
};

TEST_P(WholeCluster, OneNodeThatKnowsOfASilentHolderIsEnoughToFailABackup) {
  ASSERT_NO_FATAL_FAILURE(Found(OnDemand()));
  Host& stale = cluster()[NodeId{1}];
  Host& holder = cluster()[NodeId{3}];
  Make(holder, {cluster().nodes()});
  cluster().RunFor(3 * lease());
  stale.Stop();
  Make(holder, {{holder.id()}});
  cluster().RunFor(3 * lease());
  holder.Stop();
  stale.Start();
  cluster().RunFor(5 * lease());
  EXPECT_THAT(Await(stale.Backup(20 * lease())).status().message(), HasSubstr("may be alone"));
}

TEST_P(WholeCluster, AGroupThatMovesBetweenTwoAnswersIsCounted) {
  ASSERT_NO_FATAL_FAILURE(Found(OnDemand()));
  const GroupId group = Make(A(), {{a_}});
  network().SetFilter([&](NodeId from, NodeId to, const Bytes&) { return from == c_ && to == a_; });
  const auto status = C().GetClusterStatus();
  cluster().RunFor(lease() / 50);
  ASSERT_NO_FATAL_FAILURE(Replace(A(), group, a_, b_));
  ASSERT_TRUE(Await(A().DropLeftGroups(a_, lease())).ok());
  ASSERT_FALSE(status->has_value());
  network().SetFilter(nullptr);
  const ClusterStatus counted = Await(status).value();
  ASSERT_TRUE(std::ranges::all_of(counted.nodes, &ClusterNode::answered));
  ASSERT_EQ(counted.groups.size(), 2);
  EXPECT_THAT(counted.groups.back().members.voters, ElementsAre(b_));

  ASSERT_TRUE(Succeeds(B().DestroyGroup({.group = group})));
  cluster().RunFor(lease());
  EXPECT_EQ(Await(C().GetClusterStatus()).value().groups.size(), 1);
}

TEST_P(WholeCluster, ADestroyedGroupThatAFormerMemberKeepsHoldsUpNoDrain) {
  ASSERT_NO_FATAL_FAILURE(Found(OnDemand()));
  const GroupId group = Make(A(), {{a_, c_}});
  ASSERT_NO_FATAL_FAILURE(Replace(A(), group, c_, b_));
  cluster().RunFor(5 * lease());
  ASSERT_TRUE(Succeeds(A().DestroyGroup({.group = group})));
  cluster().RunFor(5 * lease());
  const Status drained = Await(B().Drain(a_, 50 * lease())).status();
  EXPECT_TRUE(drained.ok()) << drained.ToString();
  EXPECT_FALSE(C().Holds(group));
}

// A roster would end the way back to release 1.0.
TEST_P(WholeCluster, ResumingPlacementThatWasNeverPausedMakesNoRoster) {
  ASSERT_NO_FATAL_FAILURE(Found());
  ASSERT_TRUE(Await(B().SetPlacementPaused(false, 20 * lease())).ok());
  cluster().RunFor(lease());
  EXPECT_EQ(A().Roster()->version, 0);
}

TEST_P(WholeCluster, MovesThatTakeLongKeepToTheirLimit) {
  Config config = OnDemand();
  config.nodes = 4;
  config.joiners = 1;
  config.groups = 12;
  config.replicas = 3;
  config.max_moves = 2;
  config.state_bytes = 20 * kKiB;
  config.checkpoints.transfer_bytes_per_second = 20 * kKiB;  // A move takes over 10 leases.
  Create(config);
  for (const int id : {1, 2, 3}) cluster()[NodeId{id}].Start();
  for (const GroupId group : cluster().groups()) {
    ASSERT_NO_FATAL_FAILURE(Write(cluster()[NodeId{1}], 3, group));
    for (const int id : {1, 2, 3}) ASSERT_NO_FATAL_FAILURE(Trim(cluster()[NodeId{id}], group));
  }
  D().Start();
  std::ptrdiff_t most = 0;
  const auto arrives = [&](GroupId group) { return D().Holds(group) && !D().Serves(group); };
  for (int step = 0; step < 200; ++step) {
    cluster().RunFor(lease() / 4);
    most = std::max(most, std::ranges::count_if(cluster().groups(), arrives));
  }
  EXPECT_EQ(most, config.max_moves);
}

INSTANTIATE_TEST_SUITE_P(Seeds, WholeCluster, ::testing::Range(0, 2));

}  // namespace
}  // namespace synod::sim
