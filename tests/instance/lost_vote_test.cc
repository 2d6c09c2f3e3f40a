// Votes whose values the disk has lost, and votes that no master has seen.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "instance/script.h"

namespace synod::test {
namespace {

// A and B have voted for "x" at instance 2, and B has not heard that it is chosen. B's disk then
// loses the value.
void LoseAVote(Script& s) {
  s.Elect(kA);
  s.Settle();
  s.Isolate(kC);
  s.Propose(kA, "x");
  s.Sync(kA);
  s.Deliver<Accept>(kA, kB);
  s.Sync(kB);
  s.Isolate(kA);
  Vote& vote = s.replica(kB).synced.votes.at(2);
  vote = {2, vote.ballot, Value(), /*lost=*/true};
  for (const NodeId id : {kA, kB, kC}) s.PowerCycle(id);
  s.Heal();
}

TEST(LostVoteTest, IsNotTakenForNoVote) {
  for (const NodeId candidate : {kB, kC}) {
    Script s;
    LoseAVote(s);
    s.Isolate(kA);
    s.Stand(candidate);
    s.Run();
    EXPECT_FALSE(s.Leads(candidate));
    EXPECT_EQ(s[kB].lost_vote(), 2);
  }
}

TEST(LostVoteTest, DoesNoHarmBesideAReadableVoteOfItsBallot) {
  Script s;
  LoseAVote(s);
  s.Isolate(kC);
  s.Elect(kB);
  s.Settle();
  EXPECT_THAT(s.Chosen(kB), ::testing::Contains("x"));
  EXPECT_EQ(s[kB].lost_vote(), 0);
}

// The source knows "x" to be chosen, and can no longer read it.
TEST(LostVoteTest, APeersMarkProvesAVoteOfAnEarlierBallotOnlyByItsChecksum) {
  Script s;
  s.Elect(kA);
  s.Settle();
  s.Propose(kA, "x");
  s.Sync(kA);
  s.Deliver<Accept>(kA, kB);
  s.Sync(kB);
  s.Isolate(kA);
  const Mark before = s[kB].chosen();
  for (const bool same_value : {false, true}) {
    s.PowerCycle(kB);
    const Mark mark = before.Next(Value(std::string(same_value ? "x" : "y")));
    s.Receive(kC, kB, Prepare{{1, same_value ? 9U : 8U, kC, 1}, mark.instance, true});
    s.Receive(kC, kB, Fetched{mark.instance, {}, mark});
    EXPECT_EQ(s[kB].chosen(), same_value ? mark : before);
  }
}

TEST(LostVoteTest, IsNeverShownToACandidateOfTheFirstRelease) {
  Script s;
  LoseAVote(s);
  s.Receive(kC, kB, Prepare{{1, 9, kC, 9}, 2, /*knows_lost_votes=*/false});
  s.Sync(kB);
  EXPECT_THAT(s.InFlight<Promise>(kB, kC), ::testing::IsEmpty());
  s.Receive(kC, kB, Prepare{{1, 9, kC, 9}, 2, /*knows_lost_votes=*/true});
  s.Sync(kB);
  EXPECT_THAT(s.InFlight<Promise>(kB, kC), ::testing::SizeIs(1));
}

TEST(LeftoverVoteTest, AnIdleMasterDecidesTheInstancesThatAFollowerHasVotedIn) {
  Script s;
  s.Elect(kA);
  s.Settle();
  s.Isolate(kA);
  for (const char* value : {"p", "q", "r", "s"}) s.Propose(kA, value);
  s.Sync(kA);
  s.PowerCycle(kA);
  s.Elect(kB);
  s.Heal();
  s.Settle();
  EXPECT_GE(s[kA].chosen().instance, s.replica(kA).written.votes.rbegin()->first);
  EXPECT_THAT(s.Chosen(kA), ::testing::Not(::testing::Contains("s")));
}

}  // namespace
}  // namespace synod::test
