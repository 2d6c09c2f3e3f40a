#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "group/calls/committer.h"
#include "group/calls/read_queue.h"
#include "group/calls/send_window.h"
#include "group/fakes.h"
#include "support/encode_entry.h"

namespace synod::test {
namespace {

// Proposals 1 to 3 have been sent.
struct SendWindowTest : testing::Test, FakeNode {
  SendWindowTest() {
    for (int i = 0; i < 3; ++i) Add("entry");
    SendAll();
  }
  void Add(std::string_view entry) {
    window.proposals().Push({Bytes::CopyOf(entry), nullptr, clock.now, Duration::max()});
    window.NumberNext();
  }
  void SendAll() {
    while (window.has_unsent()) window.TakeUnsent();
    window.OnSent(clock.now);
  }
  void Choose(std::uint64_t sequence) {
    window.OnChosen({kSelf, DirectoryId{1}, 1, window.floor(), sequence, 1}, clock.now);
  }

  SendWindow window{settings};
};

TEST_F(SendWindowTest, AGapRewindsOnce) {
  Choose(2);
  EXPECT_EQ(window.next_to_send(), 1U);
  SendAll();
  Choose(3);
  EXPECT_FALSE(window.has_unsent());
}

TEST_F(SendWindowTest, WhatIsNotChosenInTimeIsSentAgainEverLater) {
  Choose(1);
  window.Tick(clock.now += 5 * settings.retry, /*under_way=*/true);
  EXPECT_FALSE(window.has_unsent());
  window.Tick(clock.now += 5 * settings.retry, /*under_way=*/false);
  EXPECT_EQ(window.next_to_send(), 2U);
  SendAll();
  window.Tick(clock.now += 5 * settings.retry, /*under_way=*/false);
  EXPECT_FALSE(window.has_unsent());
  window.Tick(clock.now += 5 * settings.retry, /*under_way=*/false);
  EXPECT_TRUE(window.has_unsent());
}

TEST_F(SendWindowTest, AChosenProposalKeepsItsPlaceUntilItIsExecuted) {
  Choose(1);
  window.Find(1)->ended = window.Find(2)->ended = true;
  EXPECT_EQ(window.DropEnded(), 0U);
  window.OnExecuted(1);
  EXPECT_EQ(window.DropEnded(), 2 * window.Find(3)->cost());
  EXPECT_EQ(window.floor(), 3U);
}

TEST_F(SendWindowTest, ANumberThatWasNeverGivenDoesNotStopLaterProposals) {
  window.OnExecuted(std::numeric_limits<std::uint64_t>::max() - 1);
  window.DropEnded();
  Add("later");
  ASSERT_TRUE(window.has_unsent());
  EXPECT_EQ(window.TakeUnsent().entry.view(), "later");
}

struct CommitterTest : testing::Test, FakeNode {
  void Submit(std::string_view value = "value", const ProposeOptions& options = {}) {
    committer.Submit(
        Smid{1}, value, [this](const Result<Receipt>& end) { ends.push_back(end.status()); },
        options);
  }
  std::string NextRun() {
    std::string run;
    committer.AppendRun(run, Voters(1), clock.now);
    return run;
  }
  std::size_t Send() { return ParseRun(NextRun()).value_or(synod::Run{}).count; }

  Committer& committer = MembersCommitter();
  std::vector<Status> ends;
};

TEST_F(CommitterTest, OnlyAProposalThatWasSentTimesOutWithAnUnknownOutcome) {
  Submit();
  EXPECT_EQ(Send(), 1U);
  Submit();
  EXPECT_EQ(scheduler.proposal_wakes, 1);
  committer.Tick(clock.now + std::chrono::hours(1), /*under_way=*/false, Status::Ok());
  RunTasks();
  ASSERT_EQ(ends.size(), 2U);
  EXPECT_TRUE(ends[0].outcome_unknown());
  EXPECT_FALSE(ends[1].outcome_unknown());
  EXPECT_EQ(budgets.calls.used(), 0U);
}

TEST_F(CommitterTest, AProposalInABurstNeverTimesOutEarly) {
  const Duration timeout = ProposeOptions().timeout;
  Submit();
  clock.now += std::chrono::milliseconds(5);
  Submit();
  const Time second_deadline = clock.now + timeout;
  committer.Poll();
  committer.Tick(second_deadline - Duration(1), /*under_way=*/false, Status::Ok());
  RunTasks();
  EXPECT_EQ(ends.size(), 1U);
  committer.Tick(second_deadline, /*under_way=*/false, Status::Ok());
  RunTasks();
  EXPECT_EQ(ends.size(), 2U);
}

TEST_F(CommitterTest, AShortTimeoutCountsFromItsCallEvenInABurst) {
  Submit();
  Submit("short", {.timeout = std::chrono::milliseconds(5)});
  committer.Tick(clock.now += std::chrono::milliseconds(5), /*under_way=*/false, Status::Ok());
  RunTasks();
  EXPECT_EQ(ends.size(), 1U);
}

TEST_F(CommitterTest, ARunHoldsWhatHasNotExpiredWhateverBuffersItShared) {
  std::string expected;
  for (std::size_t i = 0; i < 300; ++i) {
    const std::string value(i % 50 == 7 ? 20'000 : i, static_cast<char>(i));
    const bool expires = i < 200 && i % 3 == 0;
    Submit(value, {.timeout = std::chrono::seconds(expires ? 1 : 10)});
    if (!expires) expected += EncodeEntry({Smid{1}, std::nullopt, value});
    if (i != 199) continue;
    committer.Poll();
    committer.Tick(clock.now += std::chrono::seconds(1), /*under_way=*/false, Status::Ok());
  }
  std::string sent;
  for (std::string run = NextRun(); !run.empty(); run = NextRun()) {
    sent += ParseRun(run).value_or(synod::Run{}).entries;
  }
  EXPECT_TRUE(sent == expected);
  committer.Abandon({StatusCode::kStopped, "the end"});
  RunTasks();
  EXPECT_EQ(ends.size(), 300U);
  EXPECT_EQ(budgets.calls.used(), 0U);
}

// The replica replays a run that came after a gap, which the master's outcomes have since filled.
TEST_F(CommitterTest, WhatWasRoutedIsSentAgainUntilItIsExecuted) {
  committer.Route({StatusCode::kNotMember, "gone"});
  Submit();
  EXPECT_GT(scheduler.route_wakes, 0);
  const std::string routed = NextRun();
  ASSERT_TRUE(IsRouted(routed));
  committer.StopRouting();
  committer.OnChosen(ParseRun(routed).value(), clock.now);
  const std::string again = NextRun();
  EXPECT_FALSE(IsRouted(again));
  EXPECT_EQ(ParseRun(again).value_or(synod::Run{}).first, 1);
}

TEST_F(CommitterTest, ARoutedResultCountsAgainstTheBudgetUntilItsCallbackHasRun) {
  committer.Route({StatusCode::kNotMember, "gone"});
  Submit();
  ASSERT_EQ(Send(), 1);
  std::vector<Committer::Completion> completions;
  Receipt receipt;
  receipt.result = std::string(5000, 'r');
  completions.emplace_back(1, std::move(receipt));
  committer.CompleteRouted(completions, clock.now, committers.Get(kGroup));
  EXPECT_GT(budgets.calls.used(), 5000);
  RunTasks();
  EXPECT_EQ(ends.size(), 1);
  EXPECT_EQ(budgets.calls.used(), 0);
}

TEST_F(CommitterTest, AProposalThatItNeverMadeShowsAnOldCopy) {
  Submit();
  Send();
  EXPECT_TRUE(committer.Remembers(settings.start_count, 1));
  EXPECT_FALSE(committer.Remembers(settings.start_count, 2));
  EXPECT_FALSE(alarm.old_copy.empty());
  Submit();
  EXPECT_EQ(Send(), 0U);
}

struct ReadQueueTest : testing::Test, FakeNode {
  void Add(bool confirmed, bool log_suffices = false) {
    reads.Add(
        {.smid = Smid{1},
         .visitor = nullptr,
         .done = [this](const Result<std::string>& end) { ends.push_back(end.status().code()); },
         .deadline = kNever,
         .log_suffices = log_suffices},
        confirmed);
  }

  ReadQueue reads{kGroup, queue_env, peers};
  std::vector<StatusCode> ends;
};

TEST_F(ReadQueueTest, AConfirmationCoversOnlyTheReadsBeforeItsRequest) {
  Add(/*confirmed=*/false);
  const std::uint64_t generation = *reads.Seal(/*again=*/false);
  Add(/*confirmed=*/false);
  reads.Confirm(generation, 4);
  EXPECT_FALSE(reads.HasReady(EndOf(3)));
  EXPECT_TRUE(reads.TakeReady(EndOf(4)));
  EXPECT_FALSE(reads.HasReady(EndOf(9)));
}

TEST_F(ReadQueueTest, ASuspensionSparesReadsOfTheLogAndNoReadGoesBackAfterIt) {
  reads.Suspend({StatusCode::kGroupStopped, "halted"});
  Add(/*confirmed=*/true);
  Add(/*confirmed=*/true, /*log_suffices=*/true);
  reads.AnswerFromLog(1);
  RunTasks();
  EXPECT_EQ(ends, (std::vector{StatusCode::kGroupStopped, StatusCode::kOk}));
  reads.Resume(EndOf(5));
  Add(/*confirmed=*/true);
  EXPECT_FALSE(reads.HasReady(EndOf(4)));
  EXPECT_TRUE(reads.HasReady(EndOf(5)));
}

}  // namespace
}  // namespace synod::test
