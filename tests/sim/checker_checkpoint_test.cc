// Bad histories of restores, on-disk machines, trimming and log reads.
#include <chrono>
#include <vector>

#include "sim/checker_fixture.h"

namespace synod::sim {
namespace {

using std::chrono::seconds;
using enum Call::Kind;

constexpr MachineId kOnB{kB, {}, Smid{1}};

// A has executed three values, in the instances 2, 4 and 6.
class CheckerOfCheckpoints : public CheckerTest {
 protected:
  struct Marks {
    std::uint64_t executed = 6;
    std::uint64_t checkpoint = 0;
    std::uint64_t trimmed = 0;
  };

  CheckerOfCheckpoints() { Report(kA, {}); }

  void Report(NodeId node, const Marks& marks, Duration now = {}) {
    GroupStatus status;
    status.executed_instance = marks.executed;
    status.checkpoint_instance = marks.checkpoint;
    status.trimmed_instance = marks.trimmed;
    checker_.OnStatus(node, {}, status, now);
  }
  void Restore(std::uint64_t instance, std::uint64_t count, const char* result = "result") {
    checker_.OnRestoreBegin(kOnB);
    checker_.OnRestored(kOnB, {instance, 0}, count, result);
  }
  void Open(std::uint64_t instance, std::uint64_t count) {
    checker_.OnCreatedOnDisk(kOnB);
    checker_.OnOpened(kOnB, {instance, 0}, count, "result");
  }
  Call& Begin(Call::Kind kind, Call call = {}) {
    if (call.node == NodeId{}) call.node = kA;
    return checker_.BeginLogCall(call, kind);
  }
  static LogPage Page(const std::vector<const Call*>& calls, std::uint64_t next) {
    LogPage page{{}, {next, 0}};
    for (const Call* call : calls) {
      page.commands.push_back({call->smid, call->Value(), call->receipt.position, Term{1}, {}, kA});
    }
    return page;
  }

  const Call& two_ = Commit(2);
  const Call& four_ = Commit(4);
  const Call& six_ = Commit(6);
  const Status trimmed_{StatusCode::kTrimmed, ""};
};

TEST_F(CheckerOfCheckpoints, AcceptsAGoodHistory) {
  Open(2, 1);
  Restore(5, 2);
  Execute(kB, six_, {6});
  checker_.OnEndBatch(kOnB);
  checker_.OnSave(kOnB);
  EXPECT_EQ(checker_.ExecutedOn(kB, {}), 3);
  checker_.EndCheckpoint(Begin(kCheckpoint), Position{6, 0});
  Report(kA, {.checkpoint = 6, .trimmed = 3});
  checker_.EndReadLog(Begin(kReadLog, {.position = {3, 0}}), trimmed_);
  checker_.EndReadLog(Begin(kReadLog, {.position = {4, 0}}), Page({&four_, &six_}, 7));
  checker_.EndReadLog(Begin(kReadLog, {.position = {7, 0}}), Page({}, 7));
  checker_.EndWait(Begin(kWait, {.position = {5, 0}}), Position{6, 0});
  checker_.EndProposal(Propose(), Status::OutcomeUnknown(StatusCode::kTrimmed, ""));
  EXPECT_EQ(checker_.violation(), "");
}

TEST_F(CheckerOfCheckpoints, RejectsARestoreToTheStateOfAnotherPosition) {
  ExpectRejected("not the history", [&] { Restore(4, 1); });
}

TEST_F(CheckerOfCheckpoints, RejectsARestoreToAStateThatNeverWas) {
  ExpectRejected("not the history", [&] { Restore(4, 2, "other"); });
}

TEST_F(CheckerOfCheckpoints, RejectsARestoreThatGoesBack) {
  Open(6, 3);
  ExpectRejected("earlier state", [&] { Restore(4, 2); });
}

TEST_F(CheckerOfCheckpoints, RejectsAStoredPositionThatDoesNotMatchItsData) {
  ExpectRejected("not the history", [&] { Open(6, 2); });
}

TEST_F(CheckerOfCheckpoints, RejectsACommandThatTheMachineHasStored) {
  Open(4, 2);
  ExpectRejected("again", [&] { Execute(kB, four_, {4}); });
}

TEST_F(CheckerOfCheckpoints, RejectsAGapAfterARestore) {
  Restore(2, 1);
  ExpectRejected("disagrees", [&] { Execute(kB, six_, {6}); });
}

TEST_F(CheckerOfCheckpoints, RejectsACommandWhileAnotherMachineLacksAnEarlierOne) {
  const Call& other = Commit(7, {.smid = Smid{2}});
  ExpectRejected("skipped", [&] { Execute(kB, other, {7}); });
}

TEST_F(CheckerOfCheckpoints, RejectsACommandAfterAFailedRestore) {
  checker_.OnRestoreBegin(kOnB);
  ExpectRejected("unfinished restore", [&] { Execute(kB, two_, {2}); });
}

TEST_F(CheckerOfCheckpoints, RejectsAReadAfterAFailedRestore) {
  checker_.OnRestoreBegin(kOnB);
  ExpectRejected("unfinished restore", [&] { checker_.OnQuery(kOnB); });
}

TEST_F(CheckerOfCheckpoints, RejectsACallBeforeStoredPosition) {
  checker_.OnCreatedOnDisk(kOnB);
  ExpectRejected("StoredPosition", [&] { checker_.OnSave(kOnB); });
}

TEST_F(CheckerOfCheckpoints, RejectsTwoCallsAtOnceOnAGroup) {
  checker_.OnEnter(kOnB);
  ExpectRejected("during another call", [&] { checker_.OnEnter({kB, {}, Smid{2}}); });
}

TEST_F(CheckerOfCheckpoints, RejectsAMissingEndOfABatch) {
  Open(0, 0);
  Execute(kB, two_, {2});
  ExpectRejected("not told of the end", [&] { Execute(kB, four_, {4}); });
}

TEST_F(CheckerOfCheckpoints, RejectsASaveInsideABatch) {
  Open(0, 0);
  Execute(kB, two_, {2});
  ExpectRejected("before the end", [&] { checker_.OnSave(kOnB); });
}

TEST_F(CheckerOfCheckpoints, RejectsASecondEndOfABatch) {
  Open(0, 0);
  Execute(kB, two_, {2});
  checker_.OnEndBatch(kOnB);
  ExpectRejected("has no command", [&] { checker_.OnEndBatch(kOnB); });
}

TEST_F(CheckerOfCheckpoints, RejectsASnapshotThatNoPeerHasNeededLately) {
  Report(kB, {.executed = 2});
  Report(kB, {.executed = 6}, seconds(5));
  Report(kA, {.checkpoint = 4, .trimmed = 4});
  checker_.OnSnapshotForPeer(kA, {}, seconds(4));
  ExpectRejected("no peer needs", [&] { checker_.OnSnapshotForPeer(kA, {}, seconds(6)); });
}

TEST_F(CheckerOfCheckpoints, RejectsATrimPastTheCheckpoint) {
  ExpectRejected("past its checkpoint", [&] { Report(kA, {.checkpoint = 2, .trimmed = 3}); });
}

TEST_F(CheckerOfCheckpoints, RejectsATrimUnderAMachineWithoutSnapshots) {
  checker_.NoteMachineWithoutSnapshots({});
  ExpectRejected("without snapshots", [&] { Report(kA, {.checkpoint = 2, .trimmed = 2}); });
}

TEST_F(CheckerOfCheckpoints, RejectsATrimDuringAPauseUnlessAPeersCheckpointCausedIt) {
  Report(kB, {.executed = 1});
  checker_.OnTrimmingPaused(kB, {}, true);
  Report(kB, {.executed = 1, .checkpoint = 4, .trimmed = 4});
  Report(kB, {.checkpoint = 6, .trimmed = 4});
  ExpectRejected("during a pause", [&] { Report(kB, {.checkpoint = 6, .trimmed = 5}); });
}

TEST_F(CheckerOfCheckpoints, RejectsAPageWithAGap) {
  ExpectRejected("not the history",
                 [&] { checker_.EndReadLog(Begin(kReadLog), Page({&two_, &six_}, 7)); });
}

TEST_F(CheckerOfCheckpoints, RejectsAPageThatTheNodeHasNotExecuted) {
  ExpectRejected("has not executed",
                 [&] { checker_.EndReadLog(Begin(kReadLog, {.node = kB}), Page({&two_}, 3)); });
}

TEST_F(CheckerOfCheckpoints, RejectsAPageThatDoesNotAdvance) {
  ExpectRejected("does not advance", [&] { checker_.EndReadLog(Begin(kReadLog), Page({}, 0)); });
}

TEST_F(CheckerOfCheckpoints, RejectsAPageThatIsTooLong) {
  ExpectRejected("max_bytes", [&] {
    checker_.EndReadLog(Begin(kReadLog, {.max_bytes = 8}), Page({&two_, &four_}, 5));
  });
}

TEST_F(CheckerOfCheckpoints, RejectsAPageThatPassesOverWhatComesLater) {
  checker_.EndReadLog(Begin(kReadLog, {.position = {6, 0}}), Page({&six_}, 9));
  ExpectRejected("is complete", [&] { Commit(8); });
}

TEST_F(CheckerOfCheckpoints, RejectsTrimmedForWhatIsThere) {
  Report(kA, {.checkpoint = 4, .trimmed = 3});
  ExpectRejected("which it is not",
                 [&] { checker_.EndReadLog(Begin(kReadLog, {.position = {4, 0}}), trimmed_); });
}

TEST_F(CheckerOfCheckpoints, RejectsAWaitThatEndsEarly) {
  Restore(2, 1);
  ExpectRejected("too soon", [&] {
    checker_.EndWait(Begin(kWait, {.node = kB, .position = {4, 0}}), Position{4, 0});
  });
}

TEST_F(CheckerOfCheckpoints, RejectsAStaleCheckpoint) {
  ExpectRejected("lacks", [&] { checker_.EndCheckpoint(Begin(kCheckpoint), Position{4, 0}); });
}

TEST_F(CheckerOfCheckpoints, RejectsACheckpointLostInACrash) {
  checker_.EndCheckpoint(Begin(kCheckpoint), Position{6, 0});
  checker_.OnExit(kA, /*crashed=*/true);
  ExpectRejected("called durable", [&] { Report(kA, {.executed = 4, .checkpoint = 4}); });
}

TEST_F(CheckerOfCheckpoints, RejectsTrimmedAsACertainFailure) {
  ExpectRejected("unexpectedly", [&] { Fail(Propose(), StatusCode::kTrimmed); });
}

TEST_F(CheckerOfCheckpoints, RejectsNoSpaceOnSoundDisks) {
  ExpectRejected("unexpectedly", [&] { Fail(Propose(), StatusCode::kNoSpace); });
}

}  // namespace
}  // namespace synod::sim
