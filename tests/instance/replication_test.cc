// The window, chosen marks, catching up and the running checksum.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/text.h"
#include "instance/script.h"

namespace synod::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;

// Leaves C `count` values behind A and B, and aware of it.
void LeaveBehind(Script& s, int count) {
  s.Elect(kA);
  s.Isolate(kC);
  for (int value = 0; value < count; ++value) s.Propose(kA, Text("v", value));
  s.Settle();
  s.Heal();
  s.Advance(kRetry);
  s.Deliver<Announce>(kA, kC);
}

TEST(AcceptTest, OneMemberChoosesAtItsOwnSync) {
  Script s({.voters = 1});
  s.Elect(kA);
  s.Propose(kA, "x");
  EXPECT_THAT(s.Chosen(kA), ElementsAre("term of 1"));
  s.Sync(kA);
  EXPECT_THAT(s.Chosen(kA), ElementsAre("term of 1", "x"));
  s.PowerCycle(kA);
  s.Elect(kA);
  EXPECT_THAT(s.Chosen(kA), ElementsAre("term of 1", "x", "term of 1"));
}

TEST(AcceptTest, TheMasterSendsWhileItWritesAndCountsOnlySyncedVotes) {
  Script s;
  s.Elect(kA);
  s.Propose(kA, "x");
  EXPECT_EQ(s.Deliver<Accept>(kA, kB), 1);
  EXPECT_THAT(s.InFlight<Accepted>(kB, kA), IsEmpty());
  s.Sync(kB);
  EXPECT_EQ(s.Deliver<Accepted>(kB, kA), 1);
  EXPECT_THAT(s.Chosen(kA), SizeIs(1));
  s.Sync(kA);
  EXPECT_THAT(s.Chosen(kA), ElementsAre("term of 1", "x"));
}

TEST(AcceptTest, TwoFollowersChooseWithoutTheMastersDisk) {
  Script s;
  s.Elect(kA);
  s.replica(kA).disk_stalled = true;
  s.Propose(kA, "x");
  s.Run();
  EXPECT_THAT(s.Chosen(kA), ElementsAre("term of 1", "x"));
}

TEST(AcceptTest, ARepeatOrAProbeIsNotAnsweredBeforeTheSyncEither) {
  Script s;
  s.Elect(kA);
  s.Propose(kA, "x");
  const Accept accept = s.Take<Accept>(kA, kB).at(0);
  s.Receive(kA, kB, accept);
  s.Receive(kA, kB, accept);
  s.Advance(kRetry);
  ASSERT_EQ(s.Deliver<Announce>(kA, kB), 1);
  EXPECT_THAT(s.InFlight<Accepted>(kB, kA), IsEmpty());
}

TEST(AcceptTest, AnEarlyAcceptWaitsAndOneReplyCoversAll) {
  Script s;
  s.Elect(kA);
  s.Propose(kA, "x");
  s.Propose(kA, "y");
  const std::vector<Accept> accepts = s.Take<Accept>(kA, kB);
  s.Receive(kA, kB, accepts.at(1));
  EXPECT_THAT(s.replica(kB).early, SizeIs(1));
  EXPECT_EQ(s.replica(kB).pending_sync, 0);
  s.Receive(kA, kB, accepts.at(0));
  s.Sync(kB);
  ASSERT_THAT(s.InFlight<Accepted>(kB, kA), SizeIs(1));
  EXPECT_EQ(s.InFlight<Accepted>(kB, kA)[0].through, 3);
}

TEST(AcceptTest, AProbeFindsLostAccepts) {
  Script s;
  s.Elect(kA);
  s.Propose(kA, "x");
  s.network().clear();
  s.Propose(kA, "y");
  s.Settle();
  EXPECT_THAT(s.Chosen(kC), ElementsAre("term of 1", "x", "y"));
}

TEST(AcceptTest, AReplyToAnEarlierBallotCountsForNothing) {
  Script s;
  s.Elect(kA);
  const Ballot earlier = s[kA].proposer()->ballot();
  s.Elect(kA);
  s.Propose(kA, "x");
  s.Sync(kA);
  s.Receive(kB, kA, Accepted{earlier, 3, 0, Epoch{1}, false});
  EXPECT_THAT(s.Chosen(kA), SizeIs(2));
}

TEST(WindowTest, IsBoundedInCountAndInBytes) {
  for (const test::Setup& setup : {test::Setup{.window_instances = 2}, {.window_bytes = 6}}) {
    Script s(setup);
    s.Elect(kA);
    s.Propose(kA, "one");
    s.Propose(kA, "two");
    EXPECT_FALSE(s[kA].CanPropose());
    s.Run();
    EXPECT_TRUE(s[kA].CanPropose());
  }
}

TEST(WindowTest, RecoveredValuesGoThroughItBeforeAnyNewOne) {
  Script s;
  s.Elect(kA);
  for (const char* value : {"x", "y", "z"}) s.Propose(kA, value);
  s.Deliver<Accept>(kA, kB);
  s.Isolate(kA);
  s.replica(kB).settings.window_instances = 1;
  s.BeginPrepare(kB, kC);
  s.Deliver<Prepare>(kB, kC);
  s.Sync(kB);
  s.Sync(kC);
  s.Deliver<Promise>(kC, kB);
  EXPECT_THAT(s.InFlight<Accept>(kB, kC), SizeIs(1));
  EXPECT_FALSE(s[kB].CanPropose());
  s.Run();
  EXPECT_THAT(s.Chosen(kB), ElementsAre("term of 1", "x", "y", "z", "term of 2"));
}

TEST(MarkTest, RidesOnTheNextAcceptOrFollowsAloneWithoutASync) {
  Script s;
  s.Elect(kA);
  s.Propose(kA, "x");
  s.Run();
  s.Propose(kA, "y");
  s.Run();
  EXPECT_THAT(s.Chosen(kB), ElementsAre("term of 1", "x"));
  s.Advance(kMarkDelay);
  s.Deliver<Announce>(kA, kB);
  EXPECT_THAT(s.Chosen(kB), ElementsAre("term of 1", "x", "y"));
  EXPECT_EQ(s.replica(kB).pending_sync, 0);
}

TEST(MarkTest, DoesNotCoverAVoteOfAnotherBallot) {
  Script s({.voters = 5});
  s.Elect(kA);
  s.Propose(kA, "lost");
  s.Deliver<Accept>(kA, kB);
  s.Isolate(kA);
  s.Isolate(kB);
  s.Elect(kC);
  s.Heal();
  s.Advance(kRetry);
  ASSERT_EQ(s.Deliver<Announce>(kC, kB), 1);
  EXPECT_THAT(s.Chosen(kB), ElementsAre("term of 1"));
  s.Run();
  EXPECT_THAT(s.Chosen(kB), ElementsAre("term of 1", "term of 3"));
}

TEST(MarkTest, IsToldAgainToAFollowerThatLostIt) {
  Script s;
  s.Elect(kA);
  s.PowerCycle(kB);
  ASSERT_THAT(s.Chosen(kB), IsEmpty());
  s.Settle();
  EXPECT_THAT(s.Chosen(kB), ElementsAre("term of 1"));
}

TEST(MarkTest, AnIdleGroupNeedsNoTicksAndSendsNothing) {
  Script s;
  s.SupportEverywhere(kA);
  s.Elect(kA);
  for (const NodeId id : {kA, kB, kC}) EXPECT_FALSE(s[id].NeedsTicks());
  s.Advance(10 * kPatience);
  EXPECT_THAT(s.network(), IsEmpty());
  EXPECT_TRUE(s.Leads(kA));
}

TEST(FetchTest, StreamsOnePageAtATimeAndThenVotesAgain) {
  Script s({.page_bytes = 1});
  LeaveBehind(s, 3);
  for (std::size_t known = 2; known <= 4; ++known) {
    s.FetchPage(kC);
    EXPECT_FALSE(s[kC].WantsToFetch());
    s.Deliver<Fetch>(kC, kA);
    s.Deliver<Fetched>(kA, kC);
    EXPECT_THAT(s.Chosen(kC), SizeIs(known));
  }
  EXPECT_FALSE(s[kC].WantsToFetch());
  s.Isolate(kB);
  s.Propose(kA, "x");
  s.Run();
  EXPECT_EQ(s.Chosen(kA).back(), "x");
}

// Otherwise each repeat would add a second stream for the rest of the catch-up.
TEST(FetchTest, ARepeatedPageDoesNotAnswerTheNextRequest) {
  Script s({.page_bytes = 1});
  LeaveBehind(s, 3);
  s.FetchPage(kC);
  s.Deliver<Fetch>(kC, kA);
  const Fetched page = s.Take<Fetched>(kA, kC).at(0);
  s.Receive(kA, kC, page);
  s.FetchPage(kC);
  s.Receive(kA, kC, page);
  EXPECT_FALSE(s[kC].WantsToFetch());
}

TEST(FetchTest, APageThatOwnVotesOvertookEndsTheRequest) {
  Script s;
  s.Elect(kA);
  s.Propose(kA, "x");
  const Accept late = s.Take<Accept>(kA, kC).at(0);
  s.Run();
  s.Advance(kMarkDelay);
  s.Deliver<Announce>(kA, kC);
  s.FetchPage(kC);
  s.Receive(kA, kC, late);
  s.Run();
  EXPECT_THAT(s.Chosen(kC), ElementsAre("term of 1", "x"));
  EXPECT_FALSE(s[kC].fetching());
}

TEST(FetchTest, TurnsToAnotherReplicaWhenTheSourceIsSilent) {
  Script s;
  LeaveBehind(s, 3);
  s.Isolate(kA);
  s.Settle();
  s.Settle();
  EXPECT_EQ(s.Chosen(kC), s.Chosen(kB));
}

TEST(FetchTest, GivesUpOnAMarkThatNobodyHas) {
  Script s;
  s.Elect(kA);
  s.Receive(kB, kC, PreVoteReply{0, false, {}, Mark{9, 0}});
  s.Run();
  EXPECT_FALSE(s[kC].WantsToFetch());
  EXPECT_FALSE(s[kC].fetching());
}

TEST(FetchTest, AFetchedValueOutranksALateAcceptAndSurvives) {
  Script s;
  s.Elect(kA);
  s.Propose(kA, "lost");
  const Accept late = s.Take<Accept>(kA, kB).at(0);
  s.Receive(kC, kB, Fetched{2, {Value("fetched")}, s[kB].chosen().Next(Value("fetched"))});
  s.Receive(kA, kB, late);
  s.Sync(kB);
  s.PowerCycle(kB);
  EXPECT_EQ(s[kB].chosen().instance, 2);
  EXPECT_EQ(s.replica(kB).synced.votes.at(2).value.view(), "fetched");
}

TEST(FetchTest, AMasterTakesNoValuesFromOthers) {
  Script s;
  s.Elect(kA);
  s.Propose(kA, "x");
  s.Receive(kB, kA, Fetched{2, {Value("other")}, s[kA].chosen().Next(Value("other"))});
  EXPECT_THAT(s.Chosen(kA), ElementsAre("term of 1"));
}

TEST(ChecksumTest, AReplicaWhoseVoteWasAlteredNoticesAndStopsLearning) {
  Script s;
  s.AllowDisagreement();
  s.Elect(kA);
  s.Propose(kA, "x");
  Accept altered = s.Take<Accept>(kA, kC).at(0);
  altered.value = Value("X");
  s.Receive(kA, kC, altered);
  s.Settle();
  EXPECT_TRUE(s[kC].diverged());
  EXPECT_FALSE(s[kA].diverged());
  EXPECT_FALSE(s[kB].diverged());
  s.Propose(kA, "y");
  s.Run();
  s.Advance(kRetry);
  s.Deliver<Announce>(kA, kC);
  EXPECT_THAT(s.Chosen(kC), SizeIs(2));
}

TEST(ChecksumTest, TheLastMarkIsComparedEvenIfAnEarlierOneWasAwaited) {
  Script s;
  s.AllowDisagreement();
  s.Elect(kA);
  const Ballot ballot = s[kA].proposer()->ballot();
  const Mark first = s[kA].chosen();
  const Mark second = first.Next(Value("x"));
  s.Receive(kA, kC, Accept{ballot, 2, Value("x"), first});
  s.Receive(kA, kC, Accept{ballot, 3, Value("altered"), first});
  s.Receive(kB, kC, PreVoteReply{0, false, ballot, second});
  s.Receive(kA, kC, Announce{ballot, second.Next(Value("y")), 3, false});
  EXPECT_TRUE(s[kC].diverged());
}

TEST(ChecksumTest, AnAlteredPageIsNoticedAtTheMarkItCameWith) {
  for (const bool source_moved_on : {false, true}) {
    Script s;
    s.AllowDisagreement();
    LeaveBehind(s, 2);
    s.FetchPage(kC);
    const Fetch request = s.Take<Fetch>(kC, kA).at(0);
    if (source_moved_on) {
      s.Isolate(kC);
      s.Propose(kA, "x");
      s.Run();
      s.Heal();
    }
    s.Receive(kC, kA, request);
    Fetched page = s.Take<Fetched>(kA, kC).at(0);
    page.values.back() = Value("altered");
    s.Receive(kA, kC, page);
    EXPECT_TRUE(s[kC].diverged()) << source_moved_on;
  }
}

}  // namespace
}  // namespace synod::test
