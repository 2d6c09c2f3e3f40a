// The small parts around a group's Instance.
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "group/calls/early_accepts.h"
#include "group/calls/forwarded_runs.h"
#include "group/env/concurrency_limiter.h"
#include "group/fakes.h"
#include "group/fork_detector.h"
#include "group/format/batch.h"
#include "group/output_flusher.h"
#include "support/encode_entry.h"

namespace synod::test {
namespace {

Accept AcceptAt(InstanceId instance) { return {{}, instance, Value(std::string("v")), {}}; }

Value RunOf(std::uint64_t origin, std::uint64_t first, const std::string& value) {
  const std::string entry = EncodeEntry({Smid{1}, {}, value});
  std::string run;
  PutRunHeader(run, {NodeId{origin}, DirectoryId{origin}, 1, 1, first, 1}, entry.size());
  return Value(run + entry);
}

std::vector<std::string> ValuesIn(const std::string& runs) {
  std::vector<std::string> values;
  for (Decoder in(runs); !in.empty();) {
    Decoder entries(TakeRun(in).entries);
    values.emplace_back(TakeEntry(entries).value);
  }
  return values;
}

TEST(EarlyAcceptsTest, GivesEachOnceItsGapHasClosed) {
  const ProtocolSettings settings{};
  Budget budget(1 << 20);
  EarlyAccepts early(settings, budget);
  for (const InstanceId instance : {5, 3, 5}) early.Add(AcceptAt(instance));
  EXPECT_FALSE(early.Take(2));
  EXPECT_EQ(early.Take(9)->instance, 3U);
  EXPECT_FALSE(early.Take(4));
  EXPECT_EQ(early.Take(5)->instance, 5U);
  EXPECT_FALSE(early.Take(9));
  EXPECT_EQ(budget.used(), 0U);
}

TEST(EarlyAcceptsTest, KeepsTheNewestFourWindows) {
  const ProtocolSettings settings{.self = {}, .window_instances = 1};
  Budget budget(1 << 20);
  EarlyAccepts early(settings, budget);
  for (InstanceId instance = 1; instance <= 10; ++instance) early.Add(AcceptAt(instance));
  EXPECT_EQ(early.Take(10)->instance, 7U);
  early.Clear();
  EXPECT_EQ(budget.used(), 0U);
}

TEST(ForwardedRunsTest, OriginsTakeTurnsAndAResendReplacesItsCopy) {
  Budget budget(1 << 20);
  ForwardedRuns runs(budget);
  for (const Value& run :
       {RunOf(2, 2, "2b"), RunOf(2, 1, "old"), RunOf(2, 1, "2a"), RunOf(3, 1, "3a")}) {
    runs.Add(run);
  }
  std::string batch;
  runs.MoveTo(batch, /*limit=*/1);
  EXPECT_EQ(ValuesIn(batch), std::vector<std::string>{"2a"});
  runs.MoveTo(batch, /*limit=*/1000);
  EXPECT_EQ(ValuesIn(batch), (std::vector<std::string>{"2a", "3a", "2b"}));
  EXPECT_EQ(budget.used(), 0U);
}

TEST(ForwardedRunsTest, DropsWhatIsMalformedOrOverBudget) {
  Budget budget(1);
  ForwardedRuns runs(budget);
  runs.Add(Value(std::string("garbage")));
  EXPECT_TRUE(runs.empty());
  runs.Add(RunOf(2, 1, "kept"));
  runs.Add(RunOf(3, 1, "dropped"));
  std::string batch;
  runs.MoveTo(batch, /*limit=*/1000);
  EXPECT_EQ(ValuesIn(batch), std::vector<std::string>{"kept"});
}

TEST(ConcurrencyLimiterTest, CallsTheGroupsInLineInOrder) {
  std::vector<GroupId> called;
  ConcurrencyLimiter limiter(1, [&](GroupId group) { called.push_back(group); });
  ConcurrencyLimiter::Permit first(limiter, GroupId{1});
  ConcurrencyLimiter::Permit second(limiter, GroupId{2});
  ConcurrencyLimiter::Permit third(limiter, GroupId{3});
  EXPECT_TRUE(first.Renew(true));
  EXPECT_FALSE(second.Renew(true));
  EXPECT_FALSE(third.Renew(true));
  EXPECT_FALSE(first.Renew(true));    // It goes to the back.
  EXPECT_FALSE(second.Renew(false));  // Its permit passes on.
  EXPECT_EQ(called, (std::vector{GroupId{2}, GroupId{3}}));
  EXPECT_TRUE(third.Renew(true));
}

TEST(ForkDetectorTest, FindsAMasterWhoseTermRecordThisReplicaNeverMet) {
  const Ballot met{1, 4, NodeId{2}, 1};
  const Ballot unmet{1, 5, NodeId{3}, 1};
  Applier::Progress progress{.reached = 4, .term = Term{3}, .term_ballot = met};
  ForkDetector detector;
  detector.OnAnnounce({.ballot = unmet, .chosen = {6}, .proposed = 6, .term = 5}, /*chosen=*/9);
  EXPECT_FALSE(detector.FindsFork(progress));
  EXPECT_TRUE(detector.pending());
  progress.reached = 5;
  EXPECT_TRUE(detector.FindsFork(progress));

  progress.term = Term{5};
  progress.term_ballot = unmet;
  EXPECT_FALSE(detector.FindsFork(progress));
  EXPECT_FALSE(detector.pending());
}

struct OutputFlusherTest : testing::Test, FakeNode {
  OutputFlusherTest() {
    output.votes.push_back({1, {}, Value(std::string("v"))});
    output.sync = 3;
    output.withdrawals.emplace_back(2);
    output.release = Ballot{1, 1, kSelf, 1};
    output.messages.push_back({NodeId{3}, Fetch{1}});
  }

  const Membership membership = Voters(3);
  const Messenger messenger{kGroup, membership, network};
  Output output;
  OutputFlusher flusher{kGroup, output, log, heartbeats, messenger};
};

TEST_F(OutputFlusherTest, CarriesOutEveryEffect) {
  flusher.Flush(/*stored=*/1);
  EXPECT_EQ(log.votes.size(), 1U);
  EXPECT_EQ(log.output_syncs.size(), 1U);
  EXPECT_EQ(heartbeats.withdrawals, std::vector{NodeId{2}});
  EXPECT_EQ(heartbeats.releases.size(), 1U);
  ASSERT_EQ(network.sent.size(), 1U);
  EXPECT_EQ(network.sent[0].version, membership.version);
  EXPECT_TRUE(output.messages.empty());
}

TEST_F(OutputFlusherTest, AStoppedGroupOnlyReleasesItsBallot) {
  flusher.FlushWhileStopped();
  EXPECT_EQ(heartbeats.releases.size(), 1U);
  EXPECT_TRUE(log.votes.empty());
  EXPECT_TRUE(log.output_syncs.empty());
  EXPECT_TRUE(network.sent.empty());
  EXPECT_TRUE(output.votes.empty());
}

}  // namespace
}  // namespace synod::test
