// Where masters go, and how they get there.
#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <vector>

#include "sim/scenario.h"

namespace synod::sim {
namespace {

using testing::ElementsAre;

class Masters : public Scenario {
 protected:
  Result<Term> Move(Host& through, NodeId to, int leases = 20) {
    const auto answer = through.MoveMaster(kGroup, to, leases * lease());
    EXPECT_TRUE(cluster().RunUntil([&] { return answer->has_value(); }, (leases + 1) * lease()));
    return answer->value_or(Status(StatusCode::kNotFound, "no answer"));
  }

  // How many groups each node leads.
  std::vector<int> Shares() {
    std::vector<int> shares(cluster().nodes().size());
    for (const GroupId group : cluster().groups()) {
      if (const NodeId master = cluster().MasterOf(group); master != NodeId{})
        ++shares[master.value() - 1];
    }
    return shares;
  }

  std::vector<Term> Terms(NodeId seen_by) {
    std::vector<Term> terms;
    for (const GroupId group : cluster().groups())
      terms.push_back(cluster()[seen_by].StatusOf(group).term);
    return terms;
  }

  // Proposes one value after another until the test ends, and notes the longest that one took.
  void KeepWriting(Host& host, GroupId group) {
    host.Propose({.group = group},
                 [this, &host, group, began = cluster().world().now()](const Call& call) {
                   EXPECT_TRUE(call.succeeded()) << call.status.ToString();
                   longest_ = std::max(longest_, cluster().world().now() - began);
                   KeepWriting(host, group);
                 });
  }

  Duration longest_{};
};

TEST_P(Masters, GoWhereACallerSaysUnderLoadAndStayThere) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = GetParam() % 2 == 0 ? 3U : 5U}));
  for (Host* host : {&A(), &B(), &C()}) KeepWriting(*host, kGroup);
  for (const NodeId to : {b_, c_, b_}) {
    const Result<Term> term = Move(C(), to);
    cluster().RunFor(lease() / 10);
    EXPECT_EQ(cluster().MasterOf(kGroup), to);
    EXPECT_EQ(cluster()[to].StatusOf(kGroup).term, term.value());
  }
  EXPECT_LT(longest_, lease() / 10);
  cluster().RunFor(8 * lease());
  EXPECT_EQ(cluster().MasterOf(kGroup), b_);
}

TEST_P(Masters, ResignOnlyIfAnotherMayLead) {
  ASSERT_NO_FATAL_FAILURE(Found());
  const Term first = A().StatusOf(kGroup).term;
  EXPECT_EQ(Move(B(), NodeId{}).value(), first);
  EXPECT_GT(Move(A(), NodeId{}).value(), first);
  cluster().RunFor(20 * lease());
  const NodeId master = cluster().MasterOf(kGroup);
  ASSERT_TRUE(master == b_ || master == c_);

  for (const NodeId id : cluster().nodes()) cluster()[id].SetPriority(id == master ? 1 : 0);
  cluster().RunFor(lease());
  EXPECT_EQ(Move(cluster()[master], NodeId{}).status().code(), StatusCode::kInvalidArgument);
  EXPECT_EQ(Move(B(), a_).status().code(), StatusCode::kInvalidArgument);
  EXPECT_EQ(Move(B(), NodeId{9}).status().code(), StatusCode::kInvalidArgument);
}

TEST_P(Masters, StayIfTheSuccessorIsDownOrCannotCatchUp) {
  ASSERT_NO_FATAL_FAILURE(Found());
  const Term term = A().StatusOf(kGroup).term;
  KeepWriting(A(), kGroup);
  network().CutLane(a_, b_, Lane::kData);
  cluster().RunFor(lease() / 10);
  EXPECT_EQ(Move(A(), b_, 3).status().code(), StatusCode::kDeadlineExceeded);
  B().Crash();
  EXPECT_EQ(Move(C(), b_, 3).status().code(), StatusCode::kDeadlineExceeded);
  EXPECT_EQ(A().StatusOf(kGroup).term, term);
  EXPECT_LT(longest_, lease() / 4);
}

TEST_P(Masters, FollowThePriorities) {
  ASSERT_NO_FATAL_FAILURE(Found({.groups = 12}));
  const auto settle = [&](std::uint32_t first, std::uint32_t second, std::uint32_t third) {
    cluster()[NodeId{1}].SetPriority(first);
    cluster()[NodeId{2}].SetPriority(second);
    cluster()[NodeId{3}].SetPriority(third);
    cluster().RunFor(30 * lease());
    return Shares();
  };
  EXPECT_THAT(settle(0, 1, 1), ElementsAre(0, 6, 6));
  EXPECT_THAT(settle(0, 1, 5), ElementsAre(0, 0, 12));
  cluster()[NodeId{3}].Crash();
  cluster().RunFor(2 * lease());
  EXPECT_THAT(Shares(), ElementsAre(0, 12, 0));
  cluster()[NodeId{3}].Start();
  EXPECT_THAT(settle(0, 0, 0), ElementsAre(0, 0, 0));
  EXPECT_THAT(settle(2, 2, 2), ElementsAre(4, 4, 4));
}

TEST_P(Masters, SpreadAgainOnceANodeIsBackForGood) {
  ASSERT_NO_FATAL_FAILURE(Found({.groups = 12}));
  cluster().RunFor(5 * lease());
  EXPECT_THAT(Shares(), ElementsAre(4, 4, 4));
  Host& flaky = cluster()[NodeId{3}];
  flaky.Crash();
  cluster().RunFor(2 * lease());
  EXPECT_THAT(Shares(), ElementsAre(6, 6, 0));

  const std::vector<Term> without = Terms(NodeId{1});
  for (int i = 0; i < 5; ++i) {
    flaky.Start();
    cluster().RunFor(4 * lease());
    flaky.Crash();
    cluster().RunFor(2 * lease());
  }
  EXPECT_EQ(Terms(NodeId{1}), without);

  flaky.Start();
  cluster().RunFor(26 * lease());
  EXPECT_THAT(Shares(), ElementsAre(4, 4, 4));
  const std::vector<Term> with = Terms(NodeId{1});
  cluster().RunFor(50 * lease());
  EXPECT_EQ(Terms(NodeId{1}), with);
}

TEST_P(Masters, StayWhereTheyAreWithoutBalancing) {
  ASSERT_NO_FATAL_FAILURE(Found({.groups = 12, .balance_masters = false}));
  cluster()[NodeId{3}].Crash();
  cluster().RunFor(2 * lease());
  cluster()[NodeId{3}].Start();
  cluster().RunFor(30 * lease());
  EXPECT_THAT(Shares(), ElementsAre(6, 6, 0));
}

TEST_P(Masters, AreHandedOverBeforeACleanStop) {
  ASSERT_NO_FATAL_FAILURE(Found({.groups = 6}));
  for (const GroupId group : cluster().groups()) KeepWriting(B(), group);
  cluster().RunFor(lease() / 2);
  std::map<GroupId, Term> uninvolved;
  for (const GroupId group : cluster().groups()) {
    if (cluster().MasterOf(group) != a_) uninvolved[group] = B().StatusOf(group).term;
  }
  cluster().RunFor(4 * lease());
  A().HandOverAll();
  ASSERT_TRUE(cluster().RunUntil([&] { return A().handed_over(); }, lease() / 20));
  A().Stop();
  cluster().RunFor(lease());
  EXPECT_LT(longest_, lease() / 10);
  for (const auto& [group, term] : uninvolved) EXPECT_EQ(B().StatusOf(group).term, term);
}

TEST_P(Masters, SettleThoughNodesDisagreeOnAnAbsentOnesPriority) {
  ASSERT_NO_FATAL_FAILURE(Found({.groups = 12}));
  A().HandOverAll();
  cluster().RunFor(lease());
  A().Stop();
  B().Crash();
  B().Start();
  cluster().RunFor(30 * lease());
  const std::vector<Term> terms = Terms(c_);
  cluster().RunFor(60 * lease());
  EXPECT_EQ(Terms(c_), terms);
  EXPECT_EQ(Move(C(), a_, 1).status().code(), StatusCode::kDeadlineExceeded);
}

TEST_P(Masters, StayWhereTheyAlreadyAreIfACallerSaysSo) {
  ASSERT_NO_FATAL_FAILURE(Found());
  A().Crash();
  cluster().RunFor(3 * lease());
  const NodeId master = cluster().MasterOf(kGroup);
  EXPECT_TRUE(Move(B(), master).ok());
  A().Start();
  cluster().RunFor(30 * lease());
  EXPECT_EQ(cluster().MasterOf(kGroup), master);
}

TEST_P(Masters, DoNotGoToAReplicaThatHasSinceFailedToExecute) {
  ASSERT_NO_FATAL_FAILURE(Found());
  B().temper().error_chance = 1;
  ASSERT_TRUE(cluster().Await(A().Propose({})));
  cluster().RunFor(lease());
  EXPECT_EQ(Move(A(), b_, 3).status().code(), StatusCode::kDeadlineExceeded);
  EXPECT_EQ(cluster().MasterOf(kGroup), a_);
}

TEST_P(Masters, LeaveAStalledDisk) {
  ASSERT_NO_FATAL_FAILURE(Found());
  A().SetDiskHangs(true);
  const Call& stuck = A().Propose({.timeout = 100 * lease()});
  cluster().RunFor(lease());
  EXPECT_TRUE(cluster().Await(B().Propose({.timeout = 9 * lease()})));
  cluster().RunFor(6 * lease());
  EXPECT_THAT(cluster().MasterOf(kGroup), testing::AnyOf(b_, c_));
  EXPECT_NE(A().StatusOf(kGroup).master, a_);
  A().SetDiskHangs(false);
  EXPECT_TRUE(cluster().Await(stuck));
}

TEST_P(Masters, ANodeThatRelaysBetweenTheOthersIsNotSafeToStop) {
  ASSERT_NO_FATAL_FAILURE(Found());
  cluster().RunFor(5 * lease());
  EXPECT_TRUE(cluster()[c_].StatusOfNode().safe_to_stop.ok());
  network().Cut(a_, b_);
  cluster().RunFor(15 * lease());
  EXPECT_THAT(cluster()[c_].StatusOfNode().safe_to_stop.message(),
              testing::HasSubstr("needs this node to reach"));
  EXPECT_TRUE(cluster()[b_].StatusOfNode().safe_to_stop.ok());
}

TEST_P(Masters, SettleWhereTheyCanCommitInAPartialPartition) {
  const auto settles = [&](const std::vector<NodeId>& writers) {
    cluster().RunFor(15 * lease());
    const std::vector<Term> terms = Terms(writers.front());
    for (int i = 0; i < 10; ++i) {
      for (const NodeId id : writers) EXPECT_TRUE(cluster().Await(cluster()[id].Propose({})));
      cluster().RunFor(3 * lease());
    }
    EXPECT_EQ(Terms(writers.front()), terms);
    EXPECT_EQ(cluster().checker().violation(), "");
  };
  // A reaches only B; B, C and D are connected; E is gone.
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 5}));
  std::vector<NodeId> rest = cluster().nodes();
  std::erase_if(rest, [&](NodeId id) { return id == a_ || id == b_; });
  for (const NodeId id : rest) network().Cut(a_, id);
  cluster()[rest.back()].Crash();
  settles({b_, rest[0], rest[1]});

  ASSERT_NO_FATAL_FAILURE(Found());
  network().Cut(a_, b_);
  settles({c_, a_, b_});

  // A sends but cannot receive.
  ASSERT_NO_FATAL_FAILURE(Found());
  for (const NodeId id : {b_, c_}) network().CutOneWay(id, a_);
  settles({b_, c_});
}

TEST_P(Masters, CannotActInATermThatHasEnded) {
  ASSERT_NO_FATAL_FAILURE(Found());
  const std::uint64_t before = CountOn(A());
  cluster().Isolate(a_);
  const Call& fenced = A().Propose({.timeout = 50 * lease(), .if_term = A().StatusOf(kGroup).term});
  EXPECT_TRUE(cluster().Await(B().Propose({})));
  network().MendAll();
  cluster().Await(fenced);
  EXPECT_EQ(fenced.status.code(), StatusCode::kTermChanged);
  C().Crash();
  C().Start();
  for (Host* host : {&A(), &B(), &C()}) EXPECT_EQ(CountOn(*host), before + 1);
}

INSTANTIATE_TEST_SUITE_P(Seeds, Masters, testing::Range(1, 3));

}  // namespace
}  // namespace synod::sim
