// Changes of members, message by message.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "instance/script.h"

namespace synod::test {
namespace {

using ::testing::ElementsAre;

// A is master of A, B and C, and has got a change chosen with B's vote alone. Only A knows it.
void ChooseChangeWithB(Script& s, const std::vector<NodeId>& voters) {
  s.Elect(kA);
  s.Cut(kA, kC);
  s.Propose(kA, "x");
  s.Change(kA, voters);
  s.Run();
  ASSERT_EQ(s[kA].membership().version, 2);
  ASSERT_EQ(s[kB].membership().version, 1);
}

TEST(MembershipTest, AMasterProposesNothingAfterAChangeAndResignsWhenItIsChosen) {
  Script s({.spares = 1});
  s.Elect(kA);
  const Ballot ballot = s[kA].proposer()->ballot();
  s.Change(kA, {kA, kB, kC, kD});
  EXPECT_FALSE(s[kA].CanPropose());
  EXPECT_FALSE(s[kA].CanChange());
  EXPECT_EQ(s[kA].membership().version, 1);
  s.Run();
  EXPECT_EQ(s[kA].membership().version, 2);
  EXPECT_FALSE(s.Leads(kA));
  EXPECT_EQ(s.replica(kA).releases.back(), ballot);
}

TEST(MembershipTest, AChangeWaitsForTheRecordOfItsTerm) {
  Script s;
  s.BeginPrepare(kA, kB);
  s.Deliver<Prepare>(kA, kB);
  s.Sync(kA);
  s.Sync(kB);
  s.Deliver<Promise>(kB, kA);
  ASSERT_TRUE(s.Leads(kA));
  EXPECT_FALSE(s[kA].CanChange());
  s.Settle();
  EXPECT_TRUE(s[kA].CanChange());
}

TEST(MembershipTest, ANewMasterStopsAtAChangeThatItRecovers) {
  Script s({.spares = 2});
  ChooseChangeWithB(s, {kC, kD, kE});
  s.Isolate(kA);
  s.Stand(kB);
  s.Settle();
  EXPECT_FALSE(s.Leads(kB));
  EXPECT_THAT(s.Chosen(kB), ElementsAre("term of 1", "x", "version 2: 3, 4, 5 / "));
  EXPECT_EQ(s[kB].membership().since, 3);
}

TEST(MembershipTest, ANewVoterPromisesNothingBeforeItHasLearnedTheChange) {
  Script s({.spares = 1});
  ChooseChangeWithB(s, {kA, kD});
  s.Notify(kA, kD);
  const Prepare prepare{{2, 9, kA, 1}, 4};
  s.Receive(kA, kD, prepare);
  s.Sync(kD);
  EXPECT_EQ(s.InFlight<Promise>(kD, kA).size(), 0);
  s.Run();
  s.Receive(kA, kD, prepare);
  s.Sync(kD);
  EXPECT_EQ(s.InFlight<Promise>(kD, kA).size(), 1);
  EXPECT_EQ(s.replica(kD).synced.mark.instance, 3);
}

TEST(MembershipTest, TheNewsAloneLetsTheOthersGoOnWithoutTheMaster) {
  Script s({.spares = 1});
  ChooseChangeWithB(s, {kC, kD});
  s.Notify(kA, kD);
  s.Isolate(kA);
  for (const NodeId id : {kB, kC, kD}) s.replica(id).sees_down.insert(kA);
  s.NotifyAll();
  s.Settle();
  s.Elect(kD);
  EXPECT_THAT(s.Chosen(kD), ElementsAre("term of 1", "x", "version 2: 3, 4 / ", "term of 4"));
}

// A group that has stopped stores the news of a change, but not the mark that follows from it.
TEST(MembershipTest, TheStoredNewsIsEnoughAfterARestart) {
  Script s;
  ChooseChangeWithB(s, {kB});
  s.replica(kB).synced.membership = s[kA].membership();
  s.Isolate(kB);
  s.replica(kB).sees_down = {kA, kC};
  s.PowerCycle(kB);
  s.Settle();
  ASSERT_TRUE(s[kB].WantsToStand(s.now()));
  s.Elect(kB);
  EXPECT_THAT(s.Chosen(kB), ElementsAre("term of 1", "x", "version 2: 2 / ", "term of 2"));
}

TEST(MembershipTest, ABallotOfAnEarlierVersionGetsNoVote) {
  Script s;
  ChooseChangeWithB(s, {kA, kB, kC});
  s.Notify(kA, kB);
  s.Receive(kC, kB, Prepare{{1, 99, kC, 1}, 1});
  s.Receive(kC, kB, Accept{{1, 99, kC, 1}, 4, Value(std::string("late")), {}});
  s.Sync(kB);
  EXPECT_TRUE(s.network().empty());
  EXPECT_EQ(s.replica(kB).synced.votes.count(4), 0);
}

TEST(MembershipTest, VotesOfAnEarlierVersionBeyondTheChangeAreNotRecovered) {
  Script s;
  s.Elect(kC);
  s.Isolate(kC);
  for (const char* value : {"p", "q", "stale"}) s.Propose(kC, value);
  s.Sync(kC);
  s.Elect(kA);
  s.Change(kA, {kB, kC});
  s.Run();
  s.Heal();
  s.NotifyAll();
  s.Settle();
  s.Elect(kB);
  EXPECT_THAT(s.Chosen(kC),
              ElementsAre("term of 3", "term of 1", "version 2: 2, 3 / ", "term of 2"));
}

TEST(MembershipTest, AnObserverLearnsAndCountsForNothing) {
  Script s;
  s.Elect(kA);
  s.Change(kA, {kA, kB}, {kC});
  s.Run();
  s.NotifyAll();
  s.Elect(kA);
  s.Cut(kA, kB);
  s.Propose(kA, "x");
  s.Settle();
  EXPECT_EQ(s.Chosen(kA).back(), "term of 1");
  s.Heal();
  s.Settle();
  EXPECT_EQ(s.Chosen(kC).back(), "x");
  s.Advance(kPatience);
  s.Advance(kPatience);
  EXPECT_FALSE(s[kC].WantsToStand(s.now()));
}

}  // namespace
}  // namespace synod::test
