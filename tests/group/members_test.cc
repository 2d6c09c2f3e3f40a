#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <variant>

#include "group/batch_format.h"
#include "group/fakes.h"
#include "group/members/change_plan.h"
#include "group/members/membership_gossip.h"
#include "group/members/skip_planner.h"
#include "group/members/software_check.h"

namespace synod::test {
namespace {

TEST(ChangePlan, AMembershipShowsWhichGoalsAreReached) {
  using enum MemberChange::Kind;
  const auto reached = [](MemberChange::Kind kind, std::uint64_t node) {
    return IsReached({.change = MemberChange{kind, NodeId{node}}}, Voters(3));
  };
  EXPECT_TRUE(reached(kAddObserver, 3));
  EXPECT_FALSE(reached(kAddVoter, 4));
  EXPECT_FALSE(reached(kDemote, 3));
  EXPECT_TRUE(reached(kRemove, 4));
  EXPECT_FALSE(reached(kReadmit, 3));
  EXPECT_FALSE(IsReached({}, Voters(3)));
}

TEST(SoftwareCheck, ANodeNeedsTheSmidsThatAreInUse) {
  const Software software{kRelease, 0, {Smid{1}}};
  EXPECT_TRUE(
      CheckCanExecute(NodeId{2}, software, {.smids = {Smid{1}}, .needs = {.past_1_0 = true}}).ok());
  EXPECT_EQ(CheckCanExecute(NodeId{2}, software, {.smids = {Smid{2}}}).code(),
            StatusCode::kNotUpgraded);
  EXPECT_EQ(CheckCanExecute(NodeId{2}, software, {.smids = {Smid{2}}, .replayed = false}).code(),
            StatusCode::kDeadlineExceeded);
}

TEST(SoftwareCheck, Release10NeedsALogThatHoldsNothingNewer) {
  EXPECT_TRUE(CheckCanExecute(NodeId{2}, {}, {}).ok());
  EXPECT_EQ(CheckCanExecute(NodeId{2}, {}, {.needs = {.past_1_0 = true}}).code(),
            StatusCode::kNotUpgraded);
}

TEST(SoftwareCheck, AGroupPasses10OnceItsLogHasOrAllItsMembersHave) {
  SoftwareTable table(NodeId{1}, {kRelease}, {});
  Membership members = Voters(3);
  EXPECT_EQ(table.CheckMayPass10(members, {}).code(), StatusCode::kNotReady);
  EXPECT_TRUE(table.CheckMayPass10(members, {.past_1_0 = true}).ok());
  table.Set(NodeId{2}, {});
  EXPECT_EQ(table.CheckMayPass10(members, {}).code(), StatusCode::kNotUpgraded);
  table.Set(NodeId{2}, {kRelease});
  members.skipped = {{1, 0}};
  EXPECT_TRUE(table.CheckMayPass10(members, {}).ok());
  table.Set(NodeId{3}, {kRelease});
  EXPECT_TRUE(table.CheckMayPass10(Voters(3), {}).ok());
}

// Node 1 is the only voter, and the master once its term record is chosen at instance 1.
struct SoleMasterTest : testing::Test, FakeNode {
  SoleMasterTest() {
    instance.Stand(clock.now);
    for (int i = 0; i < 4; ++i) instance.OnSynced(output.sync, clock.now);
  }
  ChangeStep PlanSkipOf(Position command) {
    return PlanSkip({.skip = command}, instance, software, {}, settings, clock.now);
  }
  void Report(const Execution& execution) {
    instance.set_execution(execution);
    instance.Probe(kSelf, clock.now);
    instance.Tick(clock.now, 0);
  }

  PeerClocks peer_clocks{kSelf, clock, settings.patience};
  GroupClock group_clock{peer_clocks, clock, /*has_stamps=*/false};
  BatchFormat format{kGroup, group_clock};
  Output output;
  Instance instance{kGroup, settings, Voters(1), peers, {}, format, output};
};

TEST_F(SoleMasterTest, ACommandIsSkippedOnlyWhileEveryMemberFailsAtIt) {
  ASSERT_TRUE(instance.CanChange());
  EXPECT_EQ(PlanSkipOf({2, 0}).status.code(), StatusCode::kInvalidArgument);
  EXPECT_EQ(PlanSkipOf({1, 0}).status.code(), StatusCode::kDeadlineExceeded);
  Report({{1, 0}, /*failing=*/true});
  const ChangeStep step = PlanSkipOf({1, 0});
  ASSERT_TRUE(step.next);
  EXPECT_EQ(step.next->version, 2U);
  EXPECT_TRUE(IsReached({.skip = Position{1, 0}}, *step.next));
  EXPECT_EQ(PlanSkipOf({1, 1}).status.code(), StatusCode::kInvalidArgument);
  clock.now += 2 * settings.retry;
  EXPECT_EQ(PlanSkipOf({1, 0}).status.code(), StatusCode::kDeadlineExceeded);
}

TEST_F(SoleMasterTest, GossipScreensOutOtherVersionsAndAnswersOlderOnes) {
  const Messenger messenger(kGroup, instance.membership(), network);
  MembershipGossip gossip(kGroup, settings, peers, messenger, instance);
  EXPECT_TRUE(gossip.Screen(NodeId{2}, 1, ReadRequest{}));
  EXPECT_FALSE(gossip.Screen(NodeId{2}, 2, ReadRequest{}));
  EXPECT_FALSE(gossip.Screen(NodeId{3}, 0, ReadRequest{}));
  gossip.Advance(clock.now, /*tick=*/false, /*curious=*/false);
  ASSERT_EQ(network.sent.size(), 1U);
  EXPECT_EQ(network.sent[0].to, NodeId{3});
  EXPECT_TRUE(std::holds_alternative<MembersNotice>(network.sent[0].message));
}

}  // namespace
}  // namespace synod::test
