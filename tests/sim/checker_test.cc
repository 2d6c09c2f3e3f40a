// The checker must reject each kind of bad history, or a passing seed would mean nothing.
#include "base/wall_time.h"
#include "sim/checker_fixture.h"

namespace synod::sim {
namespace {

TEST_F(CheckerTest, AcceptsAGoodHistory) {
  Call& first = Commit(2);
  Call& unknown = Propose();
  checker_.EndProposal(unknown, Status::OutcomeUnknown(StatusCode::kDeadlineExceeded, ""));
  Execute(kA, unknown, {3});
  Fail(Propose());
  Commit(4, {.value_bytes = 0});
  Execute(kB, first, {2});
  Read({.node = kB, .consistency = Consistency::kLocal}, 1);
  Read({.node = kA}, 3);
  checker_.OnExit(kA, /*crashed=*/false);
  Execute(kA, first, {2});
  EXPECT_EQ(checker_.violation(), "");
}

TEST_F(CheckerTest, RejectsAnotherValueOnAReplica) {
  Commit(2);
  ExpectRejected("disagrees", [&] { Execute(kB, Propose(), {2}); });
}

TEST_F(CheckerTest, RejectsAnotherTimeInAReplay) {
  const Call& call = Commit(2);
  checker_.OnExit(kA, /*crashed=*/true);
  ExpectRejected("disagrees", [&] { Execute(kA, call, {.instance = 2, .second = 1}); });
}

TEST_F(CheckerTest, RejectsASuccessLostInACrash) {
  Commit(2);
  checker_.OnExit(kA, /*crashed=*/true);
  ExpectRejected("disagrees", [&] { Execute(kA, Propose(), {3}); });
}

TEST_F(CheckerTest, RejectsTimeGoingBack) {
  Execute(kA, Propose(), {.instance = 2, .second = 5});
  ExpectRejected("time goes back", [&] { Execute(kA, Propose(), {.instance = 3, .second = 4}); });
}

TEST_F(CheckerTest, RejectsASecondExecution) {
  const Call& call = Commit(2);
  ExpectRejected("executed twice", [&] { Execute(kA, call, {3}); });
}

TEST_F(CheckerTest, RejectsASecondExecutionOfTheEmptyValue) {
  const Call& call = Commit(2, {.value_bytes = 0});
  ExpectRejected("more empty values", [&] { Execute(kA, call, {3}); });
}

TEST_F(CheckerTest, RejectsAnInventedValue) {
  ExpectRejected("nobody proposed", [&] { Execute(kA, {.id = 7}, {2}); });
}

TEST_F(CheckerTest, RejectsExecutionAfterADefiniteFailure) {
  Call& call = Propose();
  Fail(call);
  ExpectRejected("failed for certain", [&] { Execute(kB, call, {2}); });
}

TEST_F(CheckerTest, RejectsADefiniteFailureAfterExecution) {
  Call& call = Propose();
  Execute(kB, call, {2});
  ExpectRejected("failed for certain", [&] { Fail(call); });
}

TEST_F(CheckerTest, RejectsAFailureThatNothingExcuses) {
  ExpectRejected("unexpectedly", [&] { Fail(Propose(), StatusCode::kGroupStopped); });
}

TEST_F(CheckerTest, RejectsASecondCallback) {
  Call& call = Commit(2);
  ExpectRejected("answered twice", [&] { Succeed(call, 2); });
}

TEST_F(CheckerTest, RejectsACallThatOutlivesAStop) {
  Propose();
  ExpectRejected("never answered", [&] { checker_.OnExit(kA, /*crashed=*/false); });
}

TEST_F(CheckerTest, RejectsAMembersSuccessThatOnlyAnotherNodeExecuted) {
  checker_.NoteFixedGroup(GroupId{0}, {kA, kB});
  Call& call = Propose();
  Execute(kB, call, {2});
  ExpectRejected("before its node executed", [&] { Succeed(call, 2); });
}

TEST_F(CheckerTest, RejectsTheReceiptOfAnotherCall) {
  Commit(2);
  Call& call = Propose();
  Execute(kA, call, {3});
  ExpectRejected("receipt", [&] { Succeed(call, 2); });
}

TEST_F(CheckerTest, RejectsExecutionOutOfOrder) {
  const Call& first = Propose();
  Execute(kA, Propose(), {2});
  ExpectRejected("out of order", [&] { Execute(kA, first, {3}); });
}

TEST_F(CheckerTest, RejectsSuccessesReportedOutOfOrder) {
  Call& first = Propose();
  Execute(kA, first, {2});
  Commit(3);
  ExpectRejected("reported after", [&] { Succeed(first, 2); });
}

TEST_F(CheckerTest, RejectsAContextAfterItsCall) {
  Call& call = Propose({.with_context = true});
  checker_.EndProposal(call, Status::OutcomeUnknown(StatusCode::kDeadlineExceeded, ""));
  ExpectRejected("context", [&] { Execute(kA, call, {.instance = 2, .context = &call}); });
}

TEST_F(CheckerTest, RejectsAContextOnAnotherNode) {
  Call& call = Propose({.with_context = true});
  ExpectRejected("context", [&] { Execute(kB, call, {.instance = 2, .context = &call}); });
}

TEST_F(CheckerTest, RejectsAMissingContext) {
  ExpectRejected("lost its context", [&] { Commit(2, {.with_context = true}); });
}

TEST_F(CheckerTest, RejectsExecutionDespiteIfTerm) {
  ExpectRejected("if_term", [&] { Execute(kA, Propose({.if_term = Term{9}}), {2}); });
}

TEST_F(CheckerTest, RejectsAFalseTermChanged) {
  Commit(2);
  Fail(Propose({.if_term = Term{1}}), StatusCode::kTermChanged);
  ExpectRejected("had changed", [&] { Commit(3); });
}

TEST_F(CheckerTest, RejectsAReadThatMissesASuccess) {
  Commit(2);
  ExpectRejected("stale", [&] { Read({.node = kB, .consistency = Consistency::kLease}, 0); });
}

TEST_F(CheckerTest, RejectsAReadThatGoesBack) {
  Execute(kA, Propose(), {2});
  Read({.node = kB}, 0);
  Read({.node = kA}, 1);
  ExpectRejected("stale", [&] { Read({.node = kB}, 0); });
}

TEST_F(CheckerTest, RejectsALocalReadBelowAtLeast) {
  const Position position = Commit(2).receipt.position;
  ExpectRejected("stale", [&] {
    Read({.node = kB, .consistency = Consistency::kLocal, .at_least = position}, 0);
  });
}

TEST_F(CheckerTest, RejectsAMasterThatHasNotExecutedEarlierTerms) {
  Commit(2);
  ExpectRejected("before it has executed", [&] { checker_.OnMaster(kB, {}, Term{3}); });
}

TEST_F(CheckerTest, RejectsAnEarlierTermsValueAfterAMasterTookOver) {
  checker_.OnMaster(kB, {}, Term{3});
  ExpectRejected("later master", [&] { Execute(kA, Propose(), {2}); });
}

TEST_F(CheckerTest, RejectsTwoOwnersOfATerm) {
  checker_.OnMaster(kA, {}, Term{1});
  ExpectRejected("belongs to both", [&] { checker_.OnMaster(kB, {}, Term{1}); });
}

TEST_F(CheckerTest, RejectsTheReturnOfAnOldMaster) {
  checker_.OnMaster(kB, {}, Term{3});
  ExpectRejected("is over", [&] { checker_.OnMaster(kA, {}, Term{1}); });
}

TEST_F(CheckerTest, RejectsAWakeUpBeforeItsTime) {
  const auto at = [](int second) { return WallTime(std::chrono::seconds(second)); };
  const auto wake = [&](std::uint64_t instance, int second, int next) {
    checker_.OnExecute(kA, Smid{1}, {"", {}, {instance, 0}, Term{instance}, at(second), kA},
                       "result", {/*is_wake_up=*/true, at(next)});
  };
  const std::string value = Propose().Value();
  checker_.OnExecute(kA, Smid{1}, {value, {}, {1, 0}, Term{1}, at(1), kA}, "result",
                     {.due = at(5)});
  EXPECT_EQ(checker_.AwaitedWakeUp({}), at(5));
  wake(2, 5, 9);
  ExpectRejected("woken too early", [&] { wake(3, 8, 0); });
}

}  // namespace
}  // namespace synod::sim
