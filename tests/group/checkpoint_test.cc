#include <gtest/gtest.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/trim.h"
#include "group/checkpoint/checkpoint_exporter.h"
#include "group/checkpoint/checkpoint_store.h"
#include "group/checkpoint/checkpoint_taker.h"
#include "group/checkpoint/instance_jumper.h"
#include "group/checkpoint/log_trimmer.h"
#include "group/checkpoint/state_writer.h"
#include "group/fakes.h"

namespace synod::test {
namespace {

// In these tests each instance has one command, and 100 bytes of log.
ApplyState ReplayPointAt(InstanceId instance) {
  ApplyState point;
  point.mark.instance = point.consumed = instance;
  point.log_bytes = 100 * instance;
  return point;
}

// One state machine, whose snapshot has `bytes` bytes. There is a replay point every ten instances.
struct FakeCheckpointedState final : CheckpointedState {
  static constexpr Smid kSmid{1};

  Applier::Progress progress() const override { return status; }
  bool any_on_disk() const override { return on_disk; }
  std::vector<Smid> smids() const override { return registered; }
  bool CanReload() const override { return true; }
  void Freeze(bool complete, Applier::Captured done) override {
    done(failure.ok() ? Result<Capture>(Frozen(complete)) : failure);
  }
  void FreezeReloaded(std::shared_ptr<const Checkpoint> /*base*/, Applier::Captured done) override {
    ++reloads;
    Freeze(/*complete=*/true, std::move(done));
  }
  void Restore(std::shared_ptr<const Checkpoint> checkpoint) override {
    restored = checkpoint->instance();
  }
  void Stop(const Status& why) override { status.stopped = why; }

  void ExecuteThrough(InstanceId instance) {
    status.executed = EndOf(instance);
    status.reached = status.consumed = instance;
    status.log_bytes = 100 * instance;
  }

  Capture Frozen(bool complete) const {
    Capture capture;
    capture.manifest.group = FakeNode::kGroup;
    capture.manifest.block_bytes = 64;
    for (InstanceId point = 0; point < status.reached; point += 10) {
      capture.manifest.apply_states.push_back(ReplayPointAt(point));
    }
    capture.manifest.apply_states.push_back(ReplayPointAt(status.reached));
    const bool saved = complete || !on_disk;
    capture.manifest.machines[kSmid] = {status.executed, on_disk, saved};
    if (!saved) return capture;
    capture.snapshots.emplace(kSmid, Snapshot([size = bytes](SnapshotWriter& out) {
                                return out.Append("state", std::string(size, 'x'));
                              }));
    return capture;
  }

  Applier::Progress status;
  std::vector<Smid> registered{kSmid};
  bool on_disk = false;
  std::size_t bytes = 100;
  Status failure;
  int reloads = 0;
  InstanceId restored = 0;
};

struct CheckpointParts : testing::Test, FakeNode {
  CheckpointParts() { EXPECT_TRUE(files.CreateDirectories("checkpoints").ok()); }

  // As from a peer: it is not written by the parts under test.
  std::shared_ptr<const Checkpoint> WriteAt(InstanceId instance, const std::string& name) {
    FakeCheckpointedState other;
    other.ExecuteThrough(instance);
    return WriteCheckpoint(files, "checkpoints", name, other.Frozen(true), halted).value();
  }

  void Settle() {
    RunTasks();
    log.syncs.RunAll();
    RunTasks();
  }

  void TakeAt(InstanceId instance, FreezeMode mode = FreezeMode::kLocal) {
    state.ExecuteThrough(instance);
    taker.Take(mode);
    Settle();
  }

  bool Exists(const std::string& name) { return files.List("checkpoints/" + name).ok(); }

  FakeCheckpointedState state;
  ReplayPoints points{{ReplayPointAt(0)}, /*spacing=*/1};
  LastError last_error;
  CheckpointStore store{kGroup, settings, services, log, repairs, disk, points, {}};
  LogTrimmer trimmer{settings, disk, points, store};
  StateWriter writer{kGroup, settings, services, scheduler, state, store};
  CheckpointTaker taker{kGroup, settings, services, queue_env, state, store, writer, last_error};
};

using CheckpointStoreTest = CheckpointParts;

TEST_F(CheckpointStoreTest, ACheckpointIsCurrentOnlyOnceItsRecordIsSynced) {
  bool durable = false;
  store.Commit(WriteAt(20, "a"), [&] { durable = true; });
  EXPECT_EQ(log.checkpoints.back().name, "a");
  EXPECT_EQ(store.recorded(), 20U);
  EXPECT_TRUE(store.Holds({15, 0}));
  EXPECT_FALSE(store.Holds({21, 0}));
  EXPECT_EQ(store.instance(), 0U);
  EXPECT_FALSE(durable);
  Settle();
  EXPECT_TRUE(durable);
  EXPECT_EQ(store.instance(), 20U);
  EXPECT_EQ(disk.checkpoint_sizes.count(100), 1U);
}

TEST_F(CheckpointStoreTest, AReplacedCheckpointKeepsItsFilesWhileItIsHeld) {
  std::shared_ptr<const Checkpoint> held = WriteAt(10, "a");
  store.Commit(held, [] {});
  store.Commit(WriteAt(20, "b"), [] {});
  Settle();
  store.RemoveRetired();
  RunTasks();
  EXPECT_TRUE(Exists("a"));
  held.reset();
  store.RemoveRetired();
  RunTasks();
  EXPECT_FALSE(Exists("a"));
  EXPECT_TRUE(Exists("b"));
  EXPECT_EQ(disk.checkpoint_sizes.size(), 1U);
}

TEST_F(CheckpointStoreTest, AdoptionSavesTheMarkAndTheTrimWithTheRecord) {
  TakeAt(10);
  store.Adopt(WriteAt(50, store.incoming_name()), [] {});
  EXPECT_TRUE(store.adopting());
  EXPECT_EQ(log.bases.at(0).instance, 50U);
  EXPECT_EQ(log.trims, std::vector<InstanceId>{50});
  EXPECT_FALSE(store.SelfContained());  // The log after the current one is gone.
  EXPECT_EQ(store.incoming_name(), "7-received-2");
  Settle();
  EXPECT_FALSE(store.adopting());
  EXPECT_TRUE(store.SelfContained());
}

TEST_F(CheckpointStoreTest, ALostCheckpointIsDamageUntilItIsReplaced) {
  WriteAt(10, "lost");
  CheckpointStore damaged(
      kGroup, settings, services, log, repairs, disk, points,
      {{"lost"}, nullptr, /*trimmed=*/10, false, {StatusCode::kCorruption, "bad manifest"}});
  EXPECT_FALSE(damaged.knows_trim_point());
  EXPECT_EQ(damaged.recorded(), 10U);
  EXPECT_FALSE(damaged.damage().ok());
  damaged.Adopt(WriteAt(20, "new"), [] {});
  Settle();
  EXPECT_TRUE(damaged.damage().ok());
  EXPECT_EQ(repairs.repairs().checkpoints, 1U);
  EXPECT_FALSE(Exists("lost"));
}

TEST_F(CheckpointStoreTest, ErasureRemovesFilesOnlyAfterTheSync) {
  TakeAt(10);
  store.Erase();
  store.Erase();
  store.RemoveRetired();
  RunTasks();
  EXPECT_EQ(log.trims, std::vector<InstanceId>{kFinalTrim});
  EXPECT_FALSE(store.erasure_synced());
  EXPECT_TRUE(Exists("7-1-1"));
  Settle();
  store.RemoveRetired();
  RunTasks();
  EXPECT_TRUE(store.erasure_synced());
  EXPECT_FALSE(Exists("7-1-1"));
  EXPECT_TRUE(disk.checkpoint_sizes.empty());
}

using LogTrimmerTest = CheckpointParts;

TEST_F(LogTrimmerTest, RetentionYieldsToPressureAndPressureToAPause) {
  live.retain_bytes = 2500;
  TakeAt(50);
  trimmer.Trim();
  EXPECT_EQ(store.trimmed(), 20U);
  EXPECT_EQ(trimmer.reason(), LogPin::kRetention);
  trimmer.OnPressure(45);
  live.trimming_paused = true;
  trimmer.Trim();
  EXPECT_EQ(store.trimmed(), 20U);
  EXPECT_EQ(trimmer.reason(), LogPin::kPaused);
  live.trimming_paused = false;
  trimmer.Trim();
  EXPECT_EQ(store.trimmed(), 50U);
  EXPECT_EQ(trimmer.reason(), LogPin::kCheckpoint);
}

TEST_F(LogTrimmerTest, APeerPinsTheLogWithinTheBudgetAndItsAllowance) {
  settings.checkpoints.max_pinned_bytes = 1000;
  TakeAt(50);
  trimmer.RenewPeerPin(state.status, {.peer = NodeId{2}, .keep_after = 25, .allowance = 4500});
  trimmer.Trim();
  EXPECT_EQ(store.trimmed(), 20U);
  EXPECT_EQ(trimmer.reason(), LogPin::kPeer);
  EXPECT_EQ(trimmer.pinning_peer(), NodeId{2});
  EXPECT_EQ(disk.pinned_bytes, 500U);
  trimmer.RenewPeerPin(state.status, {.peer = NodeId{2}, .keep_after = 25});
  trimmer.Trim();
  EXPECT_EQ(store.trimmed(), 50U);
  EXPECT_EQ(disk.pinned_bytes, 0U);
}

TEST_F(LogTrimmerTest, OnlyAFullDiskBuysALittleLogWithALargeCheckpoint) {
  state.bytes = 8000;
  TakeAt(10);
  trimmer.OnPressure(12);
  state.ExecuteThrough(12);
  EXPECT_TRUE(trimmer.under_pressure());
  EXPECT_FALSE(trimmer.CheckpointWouldRelievePressure(state.status));
  disk.full = true;
  EXPECT_TRUE(trimmer.CheckpointWouldRelievePressure(state.status));
}

using StateWriterTest = CheckpointParts;

TEST_F(StateWriterTest, IsAvailableAgainWhenItReports) {
  StatusCode code = StatusCode::kOk;
  writer.Write({"checkpoints", "a", FreezeMode::kLocal, std::numeric_limits<std::uint64_t>::max()},
               [&](const StateWriter::Written& written) {
                 EXPECT_TRUE(writer.available());
                 code = written.status().code();
               });
  EXPECT_FALSE(writer.available());
  RunTasks();
  EXPECT_EQ(code, StatusCode::kNoSpace);
  EXPECT_FALSE(Exists("a"));
}

TEST_F(StateWriterTest, AStreamHoldsItOnlyUntilTheStateIsFrozen) {
  state.ExecuteThrough(10);
  const auto stream = std::make_shared<CheckpointStream>(1, clock, [] {});
  writer.Stream(stream, FreezeMode::kComplete);
  EXPECT_FALSE(writer.available());
  scheduler.loop.RunAll();
  EXPECT_TRUE(writer.available());
  EXPECT_TRUE(writer.streaming());
  RunTasks();
  EXPECT_FALSE(writer.streaming());
  EXPECT_EQ(stream->state().blocks, 2U);
  EXPECT_EQ(stream->state().end->value()->instance(), 10U);
}

using CheckpointTakerTest = CheckpointParts;

TEST_F(CheckpointTakerTest, OneIsDueForGrowthDamageOrAPeer) {
  settings.checkpoints.every_commands = 100;
  state.ExecuteThrough(74);
  EXPECT_FALSE(taker.IsDue(state.status, {}));
  EXPECT_TRUE(taker.IsDue(state.status, {.peer = NodeId{2}, .checkpoint = true}));
  state.ExecuteThrough(125);
  EXPECT_TRUE(taker.IsDue(state.status, {}));
  TakeAt(125);
  EXPECT_FALSE(taker.IsDue(state.status, {.peer = NodeId{2}, .checkpoint = true}));
  store.OnDamaged(*store.current(), {StatusCode::kCorruption, "bad block"});
  EXPECT_TRUE(taker.IsDue(state.status, {}));
}

TEST_F(CheckpointTakerTest, AFailureEndsTheCallsAndDoublesTheWait) {
  StatusCode answer = StatusCode::kOk;
  taker.calls().Add(
      10, [&](const Result<Position>& result) { answer = result.status().code(); },
      std::chrono::seconds(1));
  state.failure = {StatusCode::kIoError, "broken"};
  TakeAt(10);
  taker.AnswerCalls();
  RunTasks();
  EXPECT_EQ(answer, StatusCode::kIoError);
  EXPECT_FALSE(taker.backing_off(clock.now + settings.retry));
  TakeAt(10);
  EXPECT_TRUE(taker.backing_off(clock.now + settings.retry));
  EXPECT_FALSE(taker.backing_off(clock.now + 2 * settings.retry));
  state.failure = {};
  TakeAt(10);
  EXPECT_TRUE(taker.failure().ok());
  EXPECT_EQ(store.instance(), 10U);
}

TEST_F(CheckpointTakerTest, NothingIsRecordedAfterAnAdoptionOrAStop) {
  state.ExecuteThrough(10);
  taker.Take(FreezeMode::kLocal);
  store.Adopt(WriteAt(10, "peer"), [] {});
  Settle();
  EXPECT_TRUE(store.has_retired());
  taker.Take(FreezeMode::kLocal);
  taker.Stop({StatusCode::kStopped, "stopped"});
  Settle();
  EXPECT_EQ(log.checkpoints.size(), 1U);
  EXPECT_FALSE(Exists("7-1-2"));
}

TEST_F(CheckpointTakerTest, ACopyWithoutRoomIsNoFailure) {
  state.on_disk = true;
  settings.max_copy_bytes = 64;
  TakeAt(10, FreezeMode::kComplete);
  EXPECT_TRUE(taker.copy_too_large());
  EXPECT_TRUE(taker.failure().ok());
  EXPECT_FALSE(store.current());
}

TEST_F(CheckpointTakerTest, APeerThatRebuildsIsOfferedOnlyACheckpointOfEveryMachine) {
  TakeAt(10);
  EXPECT_TRUE(taker.Offerable(10));
  EXPECT_FALSE(taker.Offerable(11));
  state.registered.emplace_back(2);
  EXPECT_FALSE(taker.Offerable(10));
  EXPECT_TRUE(taker.Offerable(0));
}

struct CheckpointExporterTest : CheckpointParts {
  CheckpointExporter::Calls::Waiting Ask() {
    EXPECT_TRUE(files.CreateDirectories("backup").ok());
    exporter.calls().Add(
        {"backup"}, [this](Result<Export> result) { answer = std::move(result); },
        std::chrono::seconds(1));
    return *exporter.calls().Front();
  }

  CheckpointExporter exporter{kGroup, queue_env, state, store, writer};
  Result<Export> answer = Status(StatusCode::kDeadlineExceeded, "no answer");
  const Status halt{StatusCode::kGroupStopped, "it threw"};
};

TEST_F(CheckpointExporterTest, WritesIntoTheBackupAndRecordsNothing) {
  state.ExecuteThrough(10);
  exporter.Start(Ask());
  RunTasks();
  ASSERT_TRUE(answer.ok());
  EXPECT_TRUE(answer.value().in_place);
  EXPECT_EQ(answer.value().checkpoint->directory(), "backup/7-backup");
  EXPECT_EQ(answer.value().through, 10U);
  EXPECT_TRUE(log.checkpoints.empty());
}

TEST_F(CheckpointExporterTest, WithoutSnapshotsTheLogIsTheBackup) {
  state.ExecuteThrough(10);
  state.failure = {StatusCode::kUnsupported, "no snapshots"};
  exporter.Start(Ask());
  RunTasks();
  ASSERT_TRUE(answer.ok());
  EXPECT_TRUE(answer.value().failure.ok());
  EXPECT_FALSE(answer.value().checkpoint);
  EXPECT_EQ(answer.value().through, 10U);
}

TEST_F(CheckpointExporterTest, AHaltedReplicaReloadsOnDiskMachinesUnlessItIsSuspect) {
  state.on_disk = true;
  TakeAt(10);
  trimmer.Trim();
  exporter.OnHalted(30);
  EXPECT_FALSE(exporter.CanStart(state.status));
  exporter.StartHalted(Ask(), halt, /*suspect=*/true, /*can_reload=*/true);
  RunTasks();
  EXPECT_EQ(answer.status().code(), StatusCode::kGroupStopped);
  const auto call = Ask();
  exporter.StartHalted(call, halt, /*suspect=*/false, /*can_reload=*/false);
  EXPECT_EQ(state.reloads, 0);
  exporter.StartHalted(call, halt, /*suspect=*/false, /*can_reload=*/true);
  RunTasks();
  EXPECT_EQ(state.reloads, 1);
  ASSERT_TRUE(answer.ok());
  EXPECT_EQ(answer.value().through, 30U);
}

struct InstanceJumperTest : CheckpointParts {
  static constexpr InstanceId kClockMicroseconds = 3'600'000'000;

  InstanceJumperTest() {
    jumper.Require(/*from=*/20, /*certain=*/15, [this](const Mark& to, bool terms_only) {
      (terms_only ? terms_at : mark_at) = to.instance;
    });
    EXPECT_FALSE(jumper.CanJump(state.status));
    state.ExecuteThrough(20);
  }

  void Jump() {
    jumper.JumpInstance(state.status);
    Settle();
  }

  InstanceJumper jumper{kGroup, services, cluster, state, store, taker};
  InstanceId mark_at = 0;
  InstanceId terms_at = 0;
};

TEST_F(InstanceJumperTest, TheMarkMovesToTheClockOnceTheCheckpointIsDurable) {
  jumper.JumpInstance(state.status);
  RunTasks();
  EXPECT_TRUE(jumper.pending());
  EXPECT_EQ(mark_at, 0U);
  Settle();
  EXPECT_FALSE(jumper.pending());
  EXPECT_EQ(mark_at, kClockMicroseconds);
  EXPECT_EQ(state.restored, mark_at);
  EXPECT_EQ(store.trimmed(), mark_at);
}

TEST_F(InstanceJumperTest, PassesAnEarlierTermWhateverTheClockSays) {
  state.status.term = Term{2 * kClockMicroseconds};
  Jump();
  EXPECT_EQ(mark_at, 2 * kClockMicroseconds + (InstanceId{1} << 40));
}

TEST_F(InstanceJumperTest, StaysPendingAfterAFailureAndRaisesOnlyTermsWithoutSnapshots) {
  state.failure = {StatusCode::kIoError, "broken"};
  Jump();
  EXPECT_TRUE(jumper.pending());
  state.failure = {StatusCode::kUnsupported, "no snapshots"};
  Jump();
  EXPECT_EQ(terms_at, kClockMicroseconds);
  EXPECT_EQ(mark_at, 0U);
}

TEST_F(InstanceJumperTest, StopsAGroupWhoseFilesAreNewerThanTheBackup) {
  state.status.opened_at = 21;
  Jump();
  EXPECT_EQ(state.status.stopped.code(), StatusCode::kGroupStopped);
  EXPECT_TRUE(log.checkpoints.empty());
}

}  // namespace
}  // namespace synod::test
