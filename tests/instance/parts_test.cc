// The small parts of an Instance, one at a time.
#include <gtest/gtest.h>

#include "instance/election_timer.h"
#include "instance/eligibility.h"
#include "instance/master_tracker.h"
#include "instance/script.h"

namespace synod::test {
namespace {

constexpr ProtocolSettings kSettingsOfA{
    .self = kA, .directory = DirectoryId{1}, .stagger = kStagger, .patience = kPatience};

// How many staggers the second in rank of three voters waits.
int StaggersUntilDue(ElectionTimer& timer) {
  timer.Schedule(/*rank=*/1, /*voters=*/3, Time{}, /*random=*/0);
  int staggers = 0;
  while (!timer.IsDue(Time(staggers * kStagger))) ++staggers;
  timer.Cancel();
  return staggers;
}

TEST(ElectionTimerTest, ASuccessorStandsFirstAndALoserLast) {
  ElectionTimer timer(kSettingsOfA);
  EXPECT_EQ(StaggersUntilDue(timer), 1);
  timer.set_lost_last_attempt(true);
  EXPECT_EQ(StaggersUntilDue(timer), 4);
  timer.Restart({kA});
  EXPECT_EQ(StaggersUntilDue(timer), 0);
  timer.Restart({kB});
  EXPECT_EQ(StaggersUntilDue(timer), 6);
  timer.OnNewPromise();
  EXPECT_EQ(StaggersUntilDue(timer), 1);
}

TEST(ElectionTimerTest, OnlyASuccessorPassesOnTheRelease) {
  ElectionTimer timer(kSettingsOfA);
  const Ballot promised{1, 4, kB, 1};
  EXPECT_EQ(timer.BeginAttempt(promised).released, Ballot{});
  timer.Restart({kA, /*placed=*/true});
  const PreVote second = timer.BeginAttempt(promised);
  EXPECT_EQ(second.attempt, 2U);
  EXPECT_EQ(second.released, promised);
  EXPECT_TRUE(timer.placed());
}

TEST(ElectionTimerTest, PatienceDoublesUntilSomethingIsChosen) {
  ElectionTimer timer(kSettingsOfA);
  EXPECT_EQ(timer.Patience(0), kPatience);
  for (const int factor : {2, 4, 8, 16, 32, 64, 64}) {
    timer.OnTimeout(7);
    EXPECT_EQ(timer.Patience(7), factor * kPatience);
  }
  EXPECT_EQ(timer.Patience(8), kPatience);
  timer.OnTimeout(8);
  EXPECT_EQ(timer.Patience(8), 2 * kPatience);
}

TEST(MasterTrackerTest, AMarkCountsOnlyForTheBallotThatSentIt) {
  MasterTracker masters;
  const Ballot first{1, 1, kA, 1};
  const Ballot second{1, 2, kB, 1};
  EXPECT_TRUE(masters.OnMaster(first, 9));
  EXPECT_FALSE(masters.OnMaster(first, 8));
  EXPECT_EQ(masters.AnnouncedBy(first), 9U);
  EXPECT_EQ(masters.AnnouncedBy(second), 0U);
  EXPECT_TRUE(masters.OnMaster(second, 5));
  EXPECT_EQ(masters.AnnouncedBy(second), 5U);
}

TEST(MasterTrackerTest, AReleaseCoversEarlierBallotsAndStartsOfItsOwner) {
  MasterTracker masters;
  EXPECT_TRUE(masters.OnRelease({2, 5, kA, 3}));
  EXPECT_FALSE(masters.OnRelease({2, 4, kA, 3}));
  EXPECT_TRUE(masters.IsReleased({2, 9, kA, 2}));
  EXPECT_TRUE(masters.IsReleased({1, 9, kA, 4}));
  EXPECT_FALSE(masters.IsReleased({2, 6, kA, 3}));
  EXPECT_FALSE(masters.IsReleased({2, 1, kA, 4}));
  EXPECT_FALSE(masters.IsReleased({2, 1, kB, 1}));
}

TEST(EligibilityTest, AVoterNeedsItsSeatAndTheLogThroughTheLastChange) {
  Membership members{.version = 2,
                     .voters = {kA, kB},
                     .seats = {{kA, DirectoryId{1}}, {kB, DirectoryId{2}}},
                     .since = 10};
  EXPECT_FALSE(MayVote(kSettingsOfA, members, 9));
  EXPECT_TRUE(MayVote(kSettingsOfA, members, 10));
  EXPECT_TRUE(MayHandle(kSettingsOfA, members, 10, kB, Prepare{{2, 1, kB, 1}}));
  EXPECT_FALSE(MayHandle(kSettingsOfA, members, 10, kB, Prepare{{1, 1, kB, 1}}));
  EXPECT_FALSE(MayHandle(kSettingsOfA, members, 10, kB, Prepare{{2, 1, kA, 1}}));
  members.seats[kA] = DirectoryId{11};
  EXPECT_FALSE(MayVote(kSettingsOfA, members, 10));
  EXPECT_TRUE(MayHandle(kSettingsOfA, members, 10, kC, Fetch{}));
}

}  // namespace
}  // namespace synod::test
