#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "group/apply/applier.h"
#include "group/apply/chosen_queue.h"
#include "group/apply/restore_plan.h"
#include "group/apply/skip_list.h"
#include "group/fakes.h"
#include "support/encode_entry.h"

namespace synod::test {
namespace {

// A batch with node 2's proposal number `sequence`.
Value BatchOf(std::uint64_t sequence, std::string_view command) {
  const std::string entry = EncodeEntry({Smid{1}, std::nullopt, command});
  std::string bytes = StartBatch({});
  PutRunHeader(bytes, {NodeId{2}, DirectoryId{2}, 1, 1, sequence, 1}, entry.size());
  return Value(bytes + entry);
}

std::shared_ptr<const Checkpoint> EmptyCheckpointAt(InstanceId instance) {
  CheckpointManifest manifest;
  manifest.apply_states.emplace_back().mark.instance = instance;
  return std::make_shared<const Checkpoint>("checkpoints", "empty", std::move(manifest), Value());
}

struct ChosenQueueTest : testing::Test {
  bool Offer(InstanceId instance, std::size_t bytes = 1) {
    queue.set_chosen(instance);
    return queue.Offer(instance, BatchOf(instance, std::string(bytes, 'x')));
  }

  const ProtocolSettings settings{.self = NodeId{1}, .page_bytes = 100};
  Budget budget{10'000};
  ChosenQueue queue{settings, budget};
};

TEST_F(ChosenQueueTest, ABacklogGetsHalfTheBudgetAndLeavesNoGap) {
  EXPECT_TRUE(Offer(1, 6000));
  EXPECT_FALSE(Offer(2));
  EXPECT_FALSE(queue.starved());
  queue.Take();
  EXPECT_EQ(budget.used(), 0U);
  EXPECT_FALSE(Offer(3));
  EXPECT_TRUE(queue.starved());
  EXPECT_EQ(queue.next(), 2U);
}

TEST_F(ChosenQueueTest, NothingBeyondTheLimitIsTakenAndADropRefundsTheRest) {
  EXPECT_TRUE(Offer(1) && Offer(2) && Offer(3));
  queue.set_limit(1);
  queue.Take();
  EXPECT_FALSE(queue.CanTake());
  queue.Drop();
  EXPECT_EQ(budget.used(), 0U);
  EXPECT_EQ(queue.next(), 2U);
}

TEST_F(ChosenQueueTest, APageEndsWithItsLastValue) {
  queue.AddPage(2, {BatchOf(2, "stale")});
  EXPECT_FALSE(queue.holds_page());
  queue.AddPage(1, {BatchOf(1, "a"), BatchOf(2, "b")});
  EXPECT_EQ(queue.Take().view(), BatchOf(1, "a").view());
  EXPECT_FALSE(queue.CountSlice());
  queue.Take();
  EXPECT_TRUE(queue.CountSlice());
  EXPECT_FALSE(queue.holds_page());
}

TEST_F(ChosenQueueTest, ASlowPageIsDropped) {
  queue.AddPage(1, {BatchOf(1, "a")});
  for (int slice = 1; slice < ChosenQueue::kPageSlices; ++slice) ASSERT_FALSE(queue.CountSlice());
  EXPECT_TRUE(queue.CountSlice());
  EXPECT_EQ(queue.next(), 1U);
  EXPECT_EQ(budget.used(), 0U);
}

TEST_F(ChosenQueueTest, OnlyAnOversizedPageWaitsForTheBudget) {
  budget.Take(budget.limit());
  EXPECT_TRUE(queue.HasRoomFor({BatchOf(1, "a")}));
  EXPECT_FALSE(queue.HasRoomFor({BatchOf(1, std::string(300, 'x'))}));
}

TEST(RestorePlan, AnOrderThatOvertakesAnAttemptIsStillCarriedOut) {
  RestorePlan plan(EmptyCheckpointAt(5), /*prepared=*/false);
  plan.SetProvenance({});
  EXPECT_EQ(plan.Begin().order, 0U);
  EXPECT_EQ(plan.OrderRestore(EmptyCheckpointAt(9), /*distrust=*/true), 1U);
  plan.Finish();
  EXPECT_FALSE(plan.ready());
  const RestorePlan::Attempt second = plan.Begin();
  EXPECT_EQ(second.checkpoint->instance(), 9U);
  EXPECT_EQ(second.files, OwnFiles::kReplace);
  EXPECT_EQ(plan.Begin().files, OwnFiles::kKeep);
  plan.Finish();
  EXPECT_TRUE(plan.ready());
}

TEST(RestorePlan, FilesAreSuspectUntilAnAttemptSucceeds) {
  RestorePlan plan(nullptr, /*prepared=*/true);
  plan.SetProvenance({.unnamed = Provenance::Unnamed::kRefuse});
  plan.SetProvenance({});
  plan.OrderReload(nullptr, OwnFiles::kRefuse);
  EXPECT_FALSE(plan.ready());
  plan.Begin();
  const RestorePlan::Attempt retry = plan.Begin();
  EXPECT_EQ(retry.files, OwnFiles::kRefuse);
  EXPECT_EQ(retry.provenance.unnamed, Provenance::Unnamed::kRefuse);
  plan.Finish();
  EXPECT_EQ(plan.provenance().unnamed, Provenance::Unnamed::kTrust);
}

TEST(SkipList, ASkipIsCheckedAndThenHonored) {
  SkipList skips;
  skips.Set({{3, 0}, {8, 1}}, 1);
  EXPECT_TRUE(skips.NeedsCheck());
  EXPECT_FALSE(skips.AwaitsHonor());
  skips.set_checked(2);
  EXPECT_TRUE(skips.AwaitsHonor());
  EXPECT_EQ(skips.HonoredSkips().size(), 1U);
  skips.Set({{3, 0}, {8, 1}}, 2);
  EXPECT_FALSE(skips.NeedsCheck() || skips.AwaitsHonor());
}

// Writes its commands down. It throws at "!", and fails while there are failures left.
struct Scribe final : StateMachine {
  Scribe(std::string& written, int& failures) : written(written), failures(failures) {
    written.clear();
  }

  Result<std::string> Execute(const Command& command) override {
    if (command.value == "!") throw std::runtime_error("poison");
    if (failures > 0) {
      --failures;
      return Status(StatusCode::kNotReady, "busy");
    }
    return written += command.value;
  }
  Result<Snapshot> TakeSnapshot() override { return Status(StatusCode::kUnsupported, written); }

  std::string& written;
  int& failures;
};

struct ApplierTest : testing::Test, FakeNode {
  bool Offer(InstanceId instance, std::string_view command) {
    return applier.Offer(instance, BatchOf(instance, command));
  }
  void RunSlices() {
    applier.Schedule();
    RunTasks();
  }

  std::string written;
  int failures = 0;
  const std::vector<StateMachineEntry> entries{
      {Smid{1}, [this](GroupId) { return std::make_unique<Scribe>(written, failures); }}};
  const MachineFactory factory{entries};
  Committer& committer = MembersCommitter();
  ReadQueue reads{kGroup, queue_env, peers};
  ReplayPoints replay_points{{ApplyState()}, 1 << 20};
  LastError last_error;
  Applier applier{kGroup,
                  settings,
                  services,
                  scheduler,
                  budgets.chosen,
                  factory,
                  alarm,
                  factory.Make(kGroup).value(),
                  committer,
                  reads,
                  replay_points,
                  last_error,
                  {}};
};

TEST_F(ApplierTest, OneSliceAtATimeExecutesEachProposalOnce) {
  EXPECT_TRUE(Offer(1, "a"));
  applier.Schedule();
  EXPECT_TRUE(applier.Offer(2, BatchOf(1, "a")));
  EXPECT_TRUE(applier.Offer(3, BatchOf(2, "b")));
  applier.Schedule();
  EXPECT_EQ(threads.RunAll(), 1);
  EXPECT_EQ(written, "ab");
  EXPECT_EQ(applier.progress().executed, EndOf(3));
  EXPECT_EQ(budgets.chosen.used(), 0U);
}

TEST_F(ApplierTest, AFailingMachineHoldsNoMemoryAndIsRetriedWithBackoff) {
  failures = 2;
  Offer(1, "a");
  Offer(2, "b");
  RunSlices();
  EXPECT_FALSE(Offer(3, "c"));
  EXPECT_EQ(budgets.chosen.used(), 0U);
  EXPECT_TRUE(applier.execution().failing);
  for (const int wait : {5, 10}) {
    ASSERT_EQ(threads.timers.size(), 1U);
    EXPECT_EQ(threads.timers.front().first, std::chrono::milliseconds(wait));
    threads.FireTimers();
    RunTasks();
  }
  EXPECT_EQ(applier.Missing(3), 2U);
  EXPECT_TRUE(applier.AddPage(2, {BatchOf(2, "b"), BatchOf(3, "c")}));
  RunSlices();
  EXPECT_EQ(written, "abc");
  EXPECT_TRUE(applier.KeepsUp());
}

TEST_F(ApplierTest, AHaltedReplicaIsReloadedAndPassesASkipOnlyOnceThatIsHonored) {
  Offer(1, "a");
  Offer(2, "!");
  RunSlices();
  ASSERT_TRUE(applier.CanReload());
  EXPECT_EQ(applier.progress().failing_command, (Position{2, 0}));
  applier.SetSkips({{2, 0}}, 0);
  EXPECT_EQ(applier.Reload(nullptr, OwnFiles::kKeep), 1U);
  EXPECT_TRUE(applier.progress().reloading);
  RunTasks();
  EXPECT_EQ(applier.progress().skips_checked, 1U);
  EXPECT_FALSE(applier.progress().ready);
  applier.SetSkips({{2, 0}}, 1);
  RunSlices();
  EXPECT_EQ(applier.progress().restores, 1U);
  EXPECT_EQ(applier.progress().once_executed(), 1U);
  applier.AddPage(1, {BatchOf(1, "a"), BatchOf(2, "!"), BatchOf(3, "c")});
  RunSlices();
  EXPECT_EQ(written, "ac");
}

TEST_F(ApplierTest, AStopDuringAReloadIsFinal) {
  applier.Halt(GroupStopped(kGroup, "halted"));
  EXPECT_FALSE(applier.CanReload());
  RunSlices();
  applier.Reload(nullptr, OwnFiles::kKeep);
  applier.Stop(GroupStopped(kGroup, "for good"));
  applier.Halt(GroupStopped(kGroup, "a lesser cause"));
  RunTasks();
  EXPECT_TRUE(applier.closed());
  EXPECT_FALSE(applier.CanReload());
  EXPECT_TRUE(applier.progress().stopped.message().ends_with("for good"));
}

TEST_F(ApplierTest, ARestoreReplacesWhatWaits) {
  Offer(1, "a");
  EXPECT_EQ(applier.Restore(EmptyCheckpointAt(5)), 1U);
  EXPECT_TRUE(applier.Offer(6, BatchOf(1, "f")));
  RunSlices();
  EXPECT_EQ(written, "f");
  EXPECT_EQ(applier.progress().restored, 5U);
}

TEST_F(ApplierTest, AFreezeComesBeforeTheValuesThatWaitAndFailsOnceStopped) {
  Offer(1, "a");
  RunSlices();
  Offer(2, "b");
  std::vector<Status> answers;
  const auto note = [&](Result<Capture> capture) { answers.push_back(capture.status()); };
  applier.Freeze(/*complete=*/false, note);
  RunSlices();
  applier.Stop(GroupStopped(kGroup, "stopped"));
  RunSlices();
  applier.Freeze(/*complete=*/false, note);
  RunTasks();
  ASSERT_EQ(answers.size(), 2U);
  EXPECT_TRUE(answers[0].message().ends_with(": a"));
  EXPECT_EQ(answers[1].code(), StatusCode::kGroupStopped);
}

TEST_F(ApplierTest, DigestsFailIfTheirInstanceIsPassedOver) {
  StatusCode answer = StatusCode::kOk;
  EXPECT_TRUE(
      applier.TakeDigests(3, [&](const auto& digests) { answer = digests.status().code(); }));
  Offer(1, "a");
  RunSlices();
  EXPECT_EQ(answer, StatusCode::kOk);
  applier.Restore(EmptyCheckpointAt(5));
  RunSlices();
  EXPECT_EQ(answer, StatusCode::kNotReady);
  EXPECT_FALSE(applier.CancelDigests());
}

}  // namespace
}  // namespace synod::test
