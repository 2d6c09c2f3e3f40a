// Ballots, the pre-vote, the prepare, terms, and who may promise whom.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "instance/script.h"

namespace synod::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;

TEST(BallotTest, ComparesVersionThenRoundThenMemberThenStartCount) {
  EXPECT_LT((Ballot{1, 9, kC, 9}), (Ballot{2, 1, kA, 1}));
  EXPECT_LT((Ballot{1, 1, kC, 9}), (Ballot{1, 2, kA, 1}));
  EXPECT_LT((Ballot{1, 1, kA, 9}), (Ballot{1, 1, kB, 1}));
  EXPECT_LT((Ballot{1, 1, kA, 1}), (Ballot{1, 1, kA, 2}));
  EXPECT_LT(Ballot{}, (Ballot{1, 1, kA, 1}));
}

TEST(BallotTest, IsNotReusedAfterItsUnsyncedPromiseIsLost) {
  Script s;
  s.BeginPrepare(kA, kB);
  const Ballot before = s.Take<Prepare>(kA, kB).at(0).ballot;
  s.PowerCycle(kA);
  s.BeginPrepare(kA, kB);
  EXPECT_GT(s.Take<Prepare>(kA, kB).at(0).ballot, before);
}

TEST(PreVoteTest, ChangesNoStateWhileTheVotersSupportTheirMaster) {
  Script s;
  s.Elect(kA);
  const Ballot ballot = s[kA].proposer()->ballot();
  s.replica(kC).supports = {kA};
  s.Stand(kB);
  s.Settle();
  EXPECT_TRUE(s.Leads(kA));
  for (const NodeId id : {kA, kB, kC}) EXPECT_EQ(s.replica(id).written.promised, ballot);
  s.Advance(kPatience);
  EXPECT_FALSE(s[kB].standing());
  EXPECT_THAT(s.replica(kB).releases, IsEmpty());
}

TEST(PreVoteTest, IgnoresRepliesToAnEarlierAttemptAndFromStrangers) {
  Script s;
  s.Stand(kA);
  s.Deliver<PreVote>(kA, kB);
  s[kA].Resign();
  s.Stand(kA);
  s.Deliver<PreVoteReply>(kB, kA);
  s.Receive(kE, kA, PreVoteReply{2, true, {}, {}});
  EXPECT_THAT(s.InFlight<Prepare>(kA, kB), IsEmpty());
  s.Receive(kC, kA, PreVoteReply{2, true, {}, {}});
  EXPECT_THAT(s.InFlight<Prepare>(kA, kB), SizeIs(1));
}

TEST(PreVoteTest, ACandidateCatchesUpBeforeItAsksForPromises) {
  Script s;
  s.Isolate(kC);
  s.Elect(kA);
  s.Propose(kA, "x");
  s.Settle();
  s.Heal();
  s.Isolate(kA);
  s.Stand(kC);
  s.Deliver<PreVote>(kC, kB);
  s.Deliver<PreVoteReply>(kB, kC);
  EXPECT_THAT(s.InFlight<Prepare>(kC, kB), IsEmpty());
  s.Run();
  EXPECT_THAT(s.Chosen(kC), ElementsAre("term of 1", "x", "term of 3"));
}

TEST(PrepareTest, LostRequestsAreRepeated) {
  Script s;
  s.Isolate(kC);
  s.Stand(kA);
  s.Take<PreVote>(kA, kB);
  s.Advance(kRetry);
  s.Deliver<PreVote>(kA, kB);
  s.Deliver<PreVoteReply>(kB, kA);
  ASSERT_THAT(s.Take<Prepare>(kA, kB), SizeIs(1));
  s.Settle();
  EXPECT_TRUE(s.Leads(kA));
}

TEST(PrepareTest, NoPromiseCountsBeforeItsSyncNotEvenTheCandidatesOwn) {
  Script s;
  s.BeginPrepare(kA, kB);
  s.Deliver<Prepare>(kA, kB);
  EXPECT_THAT(s.InFlight<Promise>(kB, kA), IsEmpty());
  s.Sync(kB);
  EXPECT_EQ(s.Deliver<Promise>(kB, kA), 1);
  EXPECT_FALSE(s.Leads(kA));
  s.Sync(kA);
  EXPECT_TRUE(s.Leads(kA));
}

TEST(PrepareTest, APromiseOutlivesAPowerCut) {
  Script s;
  s.Elect(kA);
  s.Isolate(kA);
  s.Elect(kC);
  s.PowerCycle(kB);
  s.Heal();
  s.Propose(kA, "stale");
  s.Deliver<Accept>(kA, kB);
  EXPECT_EQ(s.Deliver<Reject>(kB, kA), 1);
  EXPECT_FALSE(s.Leads(kA));
}

TEST(PrepareTest, VotesComeInPagesAndAllMustBeIn) {
  Script s({.page_bytes = 1});
  s.Elect(kA);
  for (const char* value : {"x", "y", "z"}) s.Propose(kA, value);
  s.Deliver<Accept>(kA, kB);
  s.Isolate(kA);
  s.BeginPrepare(kC, kB);
  s.Sync(kC);
  for (int page = 0; page < 3; ++page) {
    EXPECT_FALSE(s.Leads(kC));
    ASSERT_EQ(s.Deliver<Prepare>(kC, kB), 1);
    s.Sync(kB);
    const Promise promise = s.Take<Promise>(kB, kC).at(0);
    EXPECT_THAT(promise.votes, SizeIs(1));
    s.Receive(kB, kC, promise);
    s.Receive(kB, kC, promise);
  }
  s.Run();
  EXPECT_THAT(s.Chosen(kC), ElementsAre("term of 1", "x", "y", "z", "term of 3"));
  EXPECT_EQ(s[kC].proposer()->term_instance(), 5);
}

TEST(PrepareTest, RecoversTheVoteWithTheHighestBallot) {
  for (const auto& [candidate, voter] : {std::pair{kA, kC}, std::pair{kC, kA}}) {
    Script s;
    s.Elect(kA);
    s.Isolate(kA);
    s.Propose(kA, "old");
    s.Sync(kA);
    s.PowerCycle(kA);
    s.Stand(kB);
    s.Run();  // B has its term record chosen, and C does not know that yet.
    ASSERT_THAT(s.Chosen(kC), ElementsAre("term of 1"));
    s.Heal();
    s.Isolate(kB);
    s.Elect(candidate);
    EXPECT_EQ(s.Chosen(voter).at(1), "term of 2");
  }
}

TEST(PrepareTest, WhatAVoterLearnedAfterThePreVoteIsFetchedNotProposedOver) {
  Script s;
  s.Elect(kA);
  s.Cut(kA, kC);
  s.Propose(kA, "x");
  s.Run();
  s.BeginPrepare(kC, kB);
  s[kA].AnnounceTo(kB);
  s.Collect(kA);
  s.Deliver<Announce>(kA, kB);
  s.Deliver<Prepare>(kC, kB);
  s.Sync(kB);
  s.Sync(kC);
  EXPECT_THAT(s.InFlight<Promise>(kB, kC).at(0).votes, IsEmpty());
  s.Deliver<Promise>(kB, kC);
  EXPECT_FALSE(s.Leads(kC));
  s.Run();
  EXPECT_THAT(s.Chosen(kC), ElementsAre("term of 1", "x", "term of 3"));
}

TEST(PrepareTest, AnOverwriteLeavesLaterVotesInPlace) {
  Script s;
  s.Elect(kA);
  s.Cut(kA, kC);
  s.Propose(kA, "x");
  s.Propose(kA, "y");
  s.Run();  // Both are chosen, and only A knows.
  s.Isolate(kA);
  s.BeginPrepare(kC, kB);
  s.Deliver<Prepare>(kC, kB);
  s.Sync(kB);
  s.Sync(kC);
  s.Deliver<Promise>(kB, kC);
  s.Receive(kC, kB, s.Take<Accept>(kC, kB).at(0));
  s.Sync(kB);
  s.PowerCycle(kC);
  s.Elect(kC);
  EXPECT_THAT(s.Chosen(kB), ElementsAre("term of 1", "x", "y", "term of 3"));
}

TEST(SupportTest, ASupporterRefusesRivalsAndWithdrawsBeforeItPromisesOne) {
  Script s;
  s.Elect(kA);
  s.Isolate(kA);
  s.BeginPrepare(kC, kB);
  s.replica(kB).supports = {kA};
  s.Settle();
  EXPECT_FALSE(s.Leads(kC));
  EXPECT_EQ(s.replica(kB).withdrawals[kA], 0);
  s.replica(kB).supports.clear();
  s.Settle();
  EXPECT_TRUE(s.Leads(kC));
  EXPECT_EQ(s.replica(kB).withdrawals[kA], 1);
  EXPECT_EQ(s.replica(kC).withdrawals[kA], 1);
}

TEST(SupportTest, AReleaseFreesTheFollowersWithoutAWithdrawal) {
  Script s;
  s.Elect(kA);
  s.SupportEverywhere(kA);
  const Ballot ballot = s[kA].proposer()->ballot();
  EXPECT_EQ(s[kB].master(), ballot);
  s[kA].Resign();
  s.Collect(kA);
  ASSERT_THAT(s.replica(kA).releases, ElementsAre(ballot));
  for (const NodeId id : {kB, kC}) s[id].OnRelease(ballot);
  EXPECT_EQ(s[kB].master(), std::nullopt);
  s.Elect(kB);
  EXPECT_EQ(s.replica(kC).withdrawals[kA], 0);
}

TEST(SupportTest, ALateReleaseDoesNotFreeALaterBallot) {
  Script s;
  s.SupportEverywhere(kA);
  s.Elect(kA);
  const Ballot first = s[kA].proposer()->ballot();
  s.Elect(kA);
  s[kB].OnRelease(first);
  EXPECT_EQ(s[kB].master(), s[kA].proposer()->ballot());
}

TEST(SupportTest, AMasterCollectsAFollowerAgainAfterItsEpochRises) {
  Script s;
  s.Elect(kA);
  ASSERT_FALSE(s[kA].NeedsTicks());
  ++s.replica(kB).withdrawals[kA];  // As another group would.
  EXPECT_TRUE(s[kA].NeedsTicks());
  s.Settle();
  EXPECT_FALSE(s[kA].NeedsTicks());
  EXPECT_EQ(s[kA].proposer()->followers().at(1).epoch, Epoch{2});
}

TEST(SupportTest, AMasterWinsBackAFollowerThatPromisedALoser) {
  Script s;
  s.Elect(kA);
  s.BeginPrepare(kC, kB);
  s[kC].Resign();
  s.network().clear();
  s.replica(kB).supports = {kA};
  s.Settle();
  ASSERT_TRUE(s[kA].WantsToStand(s.now()));
  s.Elect(kA);
  EXPECT_THAT(s.Chosen(kC), ElementsAre("term of 1", "term of 1"));
}

TEST(SupportTest, AMasterWithoutAMajorityGivesUpAndReleases) {
  for (const bool busy : {false, true}) {
    Script s;
    s.Elect(kA);
    s.Isolate(kA);
    if (busy) s.Propose(kA, "x");
    if (!busy) s.replica(kA).sees_down = {kB, kC};
    s.Advance({});
    s.Advance(kPatience - kRetry);
    EXPECT_TRUE(s.Leads(kA));
    s.Advance(kRetry);
    EXPECT_FALSE(s.Leads(kA));
    EXPECT_THAT(s.replica(kA).releases, SizeIs(1));
  }
}

// The one that wants to stand first, once the others in `down` are gone.
NodeId FirstToStand(Script& s, const std::set<NodeId>& down) {
  for (const NodeId id : {kA, kB, kC}) s.replica(id).sees_down = down;
  for (int turn = 0; turn < 3; ++turn) {
    s.Advance(turn == 0 ? Duration{} : kStagger);
    for (const NodeId id : {kA, kB, kC}) {
      if (s[id].WantsToStand(s.now())) return id;
    }
  }
  return {};
}

TEST(RankTest, SpreadsMastersAndTheirHeirsEvenly) {
  std::map<std::pair<NodeId, NodeId>, int> successions;
  for (int group = 0; group < 12; ++group) {
    Script s({.group = GroupId{group}});
    const NodeId first = FirstToStand(s, {});
    s.SupportEverywhere(first);
    s.Elect(first);
    for (const NodeId id : {kA, kB, kC}) s.replica(id).supports.clear();
    ++successions[{first, FirstToStand(s, {first})}];
  }
  EXPECT_THAT(successions, SizeIs(6));
  for (const auto& [nodes, groups] : successions) EXPECT_EQ(groups, 2);
}

TEST(RankTest, NobodyStandsWithoutAMajorityUp) {
  Script s;
  EXPECT_EQ(FirstToStand(s, {kB, kC}), NodeId{});
  EXPECT_FALSE(s[kA].NeedsTicks());
}

}  // namespace
}  // namespace synod::test
