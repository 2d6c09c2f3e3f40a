// One large value, busy group or slow part must not take the rest of a node down with it.
#include <algorithm>
#include <functional>
#include <vector>

#include "sim/scenario.h"

namespace synod::sim {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr std::size_t kMiB = 1024 * kKiB;

class Overload : public Scenario {
 protected:
  std::vector<GroupId> GroupsOfA() {
    std::vector<GroupId> groups = cluster().groups();
    std::erase_if(groups, [&](GroupId group) { return !A().IsMaster(group); });
    return groups;
  }
};

TEST_P(Overload, AValueThatTakesFiveLeasesToCrossALinkCommits) {
  ASSERT_NO_FATAL_FAILURE(Found({.groups = 6}));
  const std::vector<GroupId> groups = GroupsOfA();
  ASSERT_GE(groups.size(), 2);
  constexpr std::size_t kValueBytes = 2 * kMiB;
  const Duration crossing = 5 * lease();
  network().weather().bytes_per_second = kValueBytes * seconds(1) / crossing;
  const std::uint64_t sent_before = network().data_bytes();

  Host& proposer = GetParam() % 2 == 0 ? A() : B();
  const Call& large = proposer.Propose({.timeout = 5 * crossing, .value_bytes = kValueBytes});
  cluster().RunFor(lease());
  const Call& unrelated = C().Propose({.group = groups[1], .timeout = 5 * crossing});
  EXPECT_TRUE(cluster().Await(large)) << large.status.ToString();
  EXPECT_TRUE(cluster().Await(unrelated)) << unrelated.status.ToString();
  for (const GroupId group : cluster().groups()) {
    EXPECT_TRUE(cluster().Await(C().Propose({.group = group, .timeout = 2 * crossing}))) << group;
  }
  DemandConvergence(cluster());
  EXPECT_LT(network().data_bytes() - sent_before, 10 * kValueBytes);
}

TEST_P(Overload, ABacklogOfLargeValuesDoesNotStarveAnotherGroup) {
  ASSERT_NO_FATAL_FAILURE(Found({.groups = 6, .limits = {.max_in_flight_bytes = 32 * kMiB}}));
  const std::vector<GroupId> groups = GroupsOfA();
  ASSERT_GE(groups.size(), 2);
  const GroupId busy = groups[GetParam() % 2];
  const GroupId other = groups[1 - GetParam() % 2];
  // The master's own disk sets the pace, so that every round has more to propose than it may.
  A().hardware().disk.usual = milliseconds(20);
  constexpr int kBacklog = 24;
  int committed = 0;
  bool loading = true;
  std::function<void()> load = [&] {
    A().Propose({.group = busy, .value_bytes = kMiB}, [&](const Call& call) {
      committed += call.succeeded() ? 1 : 0;
      if (loading && call.succeeded()) load();
    });
  };
  for (int index = 0; index < kBacklog; ++index) load();
  cluster().RunUntil([&] { return committed > 0; }, seconds(5));

  const Call& small = A().Propose({.group = other, .value_bytes = 1});
  cluster().RunUntil([&] { return !small.pending() || committed > 2 * kBacklog; }, seconds(5));
  EXPECT_TRUE(small.succeeded()) << "after " << committed << " large values";
  loading = false;
  A().Crash();
}

TEST_P(Overload, CallersThatTimeOutAndRetryCannotFillAMasterWhoseFollowersStall) {
  constexpr std::size_t kBudget = kMiB;
  ASSERT_NO_FATAL_FAILURE(Found({.groups = 90,
                                 .lease = seconds(1),
                                 .limits = {.max_value_bytes = 16 * kKiB},
                                 .tuning = TuningFor(kBudget),
                                 .segment_bytes = 64 * kKiB,
                                 .memory_budget_bytes = kBudget}));
  const std::vector<GroupId> groups = GroupsOfA();
  const std::uint64_t stored_before = A().BytesUnder("data");
  B().SetDiskHangs(true);
  C().SetDiskHangs(true);
  for (int round = 0; round < 60; ++round) {
    for (int index = 0; index < 10; ++index) {
      const GroupId group = cluster().world().random().OneOf(groups);
      A().Propose({.group = group, .timeout = milliseconds(15), .value_bytes = 16 * kKiB});
    }
    ASSERT_FALSE(cluster().RunUntil([&] { return A().StatusOfNode().queued_bytes > kBudget; },
                                    milliseconds(40)));
  }
  EXPECT_LE(A().BytesUnder("data"), stored_before + kBudget);
  Recover();
}

TEST_P(Overload, ManySlowGroupsWithABacklogDoNotKeepAHealthyOneFromExecuting) {
  constexpr GroupId kHealthy{6};
  ASSERT_NO_FATAL_FAILURE(Found({.groups = 7,
                                 .limits = {.max_value_bytes = kKiB},
                                 .tuning = TuningFor(kMiB),
                                 .memory_budget_bytes = kMiB}));
  for (int round = 0; round < 30; ++round) {
    for (std::uint64_t slow = 0; slow < kHealthy.value(); ++slow) {
      for (int index = 0; index < 100; ++index) A().Propose({.group = GroupId{slow}});
    }
    cluster().RunFor(milliseconds(10));
  }
  DemandConvergence(cluster());

  // After a restart every group has to read its log again, and the slow ones ask first.
  C().Stop();
  C().temper() = {.execute_cost = milliseconds(2), .quick_group = kHealthy};
  C().Start();
  cluster().RunFor(milliseconds(1));
  for (int round = 0; round < 5; ++round) {
    const Call& call = C().Propose({.group = kHealthy, .timeout = seconds(3)});
    ASSERT_TRUE(cluster().Await(call)) << "round " << round << ": " << call.status.ToString();
    cluster().RunFor(seconds(1));
  }
  Checker& checker = cluster().checker();
  for (std::uint64_t slow = 0; slow < kHealthy.value(); ++slow) {
    EXPECT_LT(checker.ExecutedOn(c_, GroupId{slow}), checker.HistoryLength(GroupId{slow}));
  }
  Recover();
}

INSTANTIATE_TEST_SUITE_P(Seeds, Overload, ::testing::Range(0, 2));

}  // namespace
}  // namespace synod::sim
