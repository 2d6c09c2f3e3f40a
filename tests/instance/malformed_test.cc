// Messages that decode, but that no replica of this release would send.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <limits>

#include "instance/script.h"

namespace synod::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

// B answers A's first Prepare with votes at `instances`. A must wait for a proper answer.
void ExpectPageIgnored(const std::vector<InstanceId>& instances, bool more) {
  Script s;
  s.Isolate(kC);
  s.BeginPrepare(kA, kB);
  s.Sync(kA);
  const Prepare prepare = s.Take<Prepare>(kA, kB).at(0);
  Promise promise{prepare.ballot, prepare.from, {}, {}, more};
  for (const InstanceId instance : instances) {
    promise.votes.push_back({instance, {1, 0, kB, 1}, Value("bogus")});
  }
  s.Receive(kB, kA, promise);
  EXPECT_FALSE(s.Leads(kA));
  EXPECT_THAT(s.InFlight<Prepare>(kA, kB), IsEmpty());
  s.Settle();
  EXPECT_THAT(s.Chosen(kA), ElementsAre("term of 1"));
}

TEST(MalformedTest, AVoteFarAheadIsNotReachedWithNoOps) {
  ExpectPageIgnored({std::numeric_limits<InstanceId>::max() - 1}, /*more=*/false);
}

TEST(MalformedTest, APageOfVotesWithAGapOrARepeatCountsForNothing) {
  ExpectPageIgnored({1, 3}, /*more=*/false);
  ExpectPageIgnored({1, 1}, /*more=*/false);
  ExpectPageIgnored({0}, /*more=*/true);
}

TEST(MalformedTest, AnEmptyPageDoesNotAskForAnother) { ExpectPageIgnored({}, /*more=*/true); }

TEST(MalformedTest, ABallotCountsOnlyFromItsOwner) {
  Script s;
  s.Elect(kA);
  const Ballot ballot = s[kA].proposer()->ballot();
  s.Propose(kA, "x");
  s.Receive(kB, kA, Announce{ballot, s[kA].chosen().Next(Value("x")), 2, false});
  EXPECT_THAT(s.Chosen(kA), ElementsAre("term of 1"));
  s.Receive(kB, kC, Accept{ballot, 2, Value("bogus"), {}});
  EXPECT_EQ(s.replica(kC).written.votes.count(2), 0);
  s.Receive(kB, kC, Prepare{{1, 9, kE, 1}, 1});
  EXPECT_EQ(s.replica(kC).written.promised, ballot);
}

// The vote is on disk, so whatever it does to a candidate it does again after each restart.
TEST(MalformedTest, AChangeToAnotherVersionThanTheNextChangesNothing) {
  Script s;
  s.Elect(kA);
  s.Change(kA, {kA, kB, kC});
  s.Run();
  s.NotifyAll();
  s.Elect(kA);
  const std::string change = s.Chosen(kA).at(1);
  s.Propose(kA, change);
  s.Deliver<Accept>(kA, kB);
  s.Isolate(kA);
  s.Elect(kB);
  EXPECT_EQ(s[kB].membership().version, 2);
  EXPECT_THAT(s.Chosen(kC), ElementsAre("term of 1", change, "term of 1", change, "term of 2"));
}

}  // namespace
}  // namespace synod::test
