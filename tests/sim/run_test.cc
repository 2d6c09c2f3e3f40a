// The simulator itself: seeds replay, faults really happen, and real breaches are caught.
#include "sim/run.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "sim/idleness.h"
#include "sim/operator.h"
#include "sim/progress.h"

namespace synod::sim {
namespace {

using ::testing::HasSubstr;

TEST(RunTest, ASeedReplaysExactlyAndNoTwoAreAlike) {
  std::set<std::uint64_t> hashes;
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    const Report first = RunSeed(seed);
    const Report again = RunSeed(seed);
    EXPECT_EQ(first.trace_hash, again.trace_hash) << "seed " << seed;
    EXPECT_EQ(first.totals, again.totals) << "seed " << seed;
    EXPECT_TRUE(hashes.insert(first.trace_hash).second) << "seed " << seed;
  }
}

TEST(RunTest, PrintingTheTraceDoesNotChangeTheRun) {
  ::testing::internal::CaptureStdout();
  const Report traced = RunSeed(3, /*print_trace=*/true);
  EXPECT_THAT(::testing::internal::GetCapturedStdout(), HasSubstr("node 1 starts"));
  EXPECT_EQ(traced.trace_hash, RunSeed(3).trace_hash);
}

TEST(RunTest, TheSeedsReachEveryFaultAndOutcome) {
  std::set<std::string> missing{"call from a callback",
                                "change: NoMajority",
                                "change: NotMember",
                                "change: VersionChanged",
                                "change of all groups: Ok",
                                "changed: add observer",
                                "changed: add voter",
                                "changed: demote",
                                "changed: promote",
                                "changed: remove",
                                "changed: replace",
                                "creation: Ok",
                                "damaged log set aside",
                                "destruction: Ok",
                                "event: group destroyed",
                                "fault in the middle of a change",
                                "fault: all directories moved",
                                "fault: another cluster's files",
                                "fault: checkpoint damaged",
                                "fault: directory read-only",
                                "fault: directory removed",
                                "fault: disk stays slow",
                                "fault: frame held back",
                                "fault: index damaged",
                                "fault: log wrecked",
                                "fault: lone founder wiped",
                                "fault: manifest damaged",
                                "fault: old copy put back",
                                "fault: on-disk machine harmed",
                                "fault: only copy of a value damaged",
                                "fault: twin started",
                                "fault: value damaged",
                                "rebuild: Ok",
                                "repaired: checkpoints",
                                "repaired: records",
                                "repaired: replicas",
                                "repaired: values",
                                "second cluster stopped",
                                "wiped founder rejoins",

                                "backup: Ok",
                                "call routed",
                                "drain: Ok",
                                "drop: Ok",
                                "event: group left",
                                "fault: node dies for good",
                                "fault: placement paused",
                                "fault: zone loses power",
                                "machine's files deleted",
                                "node retired",
                                "proposal: TooLate, unknown",
                                "proposal: TooManyRequestIds",
                                "request repeated",
                                "wake-up",

                                "comparison: Ok",
                                "event: group resumed",
                                "fault: clock a year off",
                                "fault: old release",
                                "fault: state diverged",
                                "proposal: GroupStopped",
                                "proposal: NotUpgraded",
                                "skip: InvalidArgument",
                                "skip: Ok",

                                "fault: disk wiped",
                                "fault: node moved",
                                "frame for an old address",
                                "minority lost after the changes",
                                "proposal: NotMember",
                                "proposal: UnknownGroup",
                                "checkpoint",
                                "checkpoint call: Ok",
                                "checkpoint call: Unsupported",
                                "event: state restored",
                                "fault: all disks filled",
                                "fault: clean stop",
                                "fault: crash",
                                "fault: crash everywhere",
                                "fault: disk filled",
                                "fault: disk stall",
                                "fault: frame late",
                                "fault: frame lost",
                                "fault: frame repeated",
                                "fault: hand-over and stop",
                                "fault: master moved",
                                "fault: priority changed",
                                "move: Ok",
                                "fault: network split",
                                "fault: node isolated",
                                "fault: one link cut",
                                "fault: one-way cut",
                                "fault: pause",
                                "fault: power cut",
                                "fault: power cut between file operations",
                                "fault: power cut during a start",
                                "fault: power cut everywhere",
                                "fault: disk hangs",
                                "fault: master deposed",
                                "fault: send queue full",
                                "fault: short write to a checkpoint",
                                "fault: short write to the manifest",
                                "fault: short write to the index",
                                "fault: short write to the log",
                                "fault: state machines stall",
                                "fault: snapshot or restore error",
                                "fault: state machine error",
                                "fault: sync dropped its pages",
                                "fault: thread stall",
                                "fault: wall clock step",
                                "fault: write failed",
                                "log read: Ok",
                                "log read: Trimmed",
                                "majority healed first",
                                "on-disk machine made durable",
                                "proposal: DeadlineExceeded",
                                "proposal: DeadlineExceeded, unknown",
                                "proposal: NoSpace",
                                "proposal: Ok",
                                "proposal: OverBudget",
                                "proposal: Stopped, unknown",
                                "proposal: TermChanged",
                                "proposal: TooManyWaiters",
                                "proposal: Trimmed, unknown",
                                "proposal: WaitTooLong",
                                "read: DeadlineExceeded",
                                "read: Ok",
                                "restore of a peer's snapshot",
                                "restore of an own snapshot",
                                "snapshot of an on-disk machine",
                                "snapshot with a file",
                                "start from a stored position",
                                "sync beside other threads",
                                "trim",
                                "trimming paused",
                                "wait: Ok"};
  for (std::uint64_t seed = 1; seed <= 400 && !missing.empty(); ++seed) {
    for (const auto& [what, count] : RunSeed(seed).totals) missing.erase(what);
  }
  EXPECT_THAT(missing, ::testing::IsEmpty());
}

// As `synod-sim --large`, at a size that takes seconds.
TEST(RunTest, ManyNodesConvergeAndSurviveTheLossOfAZone) {
  Report report = RunLargeCluster(/*nodes=*/13, /*groups=*/200);
  EXPECT_EQ(report.violation, "");
  EXPECT_GE(report.totals["replicas moved"], report.totals["replicas that had to move"]);
  EXPECT_GT(report.totals["replicas moved for it"], 0);
}

TEST(RunTest, AClockThatAllButStopsShowsAsTwoMasters) {
  Cluster cluster({}, 1);
  cluster.StartAll();
  DemandService(cluster, cluster.nodes());
  DemandConvergence(cluster);
  const NodeId master = cluster.MasterOf(GroupId{0});
  ASSERT_NE(master, NodeId{});
  cluster.Isolate(master);
  cluster[master].Pause();
  cluster[master].hardware().drift_ppm = -990'000;
  cluster.RunFor(10 * cluster.lease());
  EXPECT_THAT(cluster.checker().violation(), HasSubstr("both master"));
}

TEST(RunTest, ALostDiskShowsAsLostValues) {
  Cluster cluster({.nodes = 1}, 1);
  cluster.StartAll();
  DemandService(cluster, cluster.nodes());
  ASSERT_EQ(cluster.checker().violation(), "");
  cluster[NodeId{1}].Wipe();
  cluster.StartAll();
  DemandService(cluster, cluster.nodes());
  EXPECT_THAT(cluster.checker().violation(), HasSubstr("disagrees"));
}

TEST(RunTest, AMinorityShowsAsNoProgress) {
  Cluster cluster({}, 1);
  cluster.StartAll();
  cluster.Isolate(NodeId{1});
  DemandService(cluster, {NodeId{1}});
  EXPECT_THAT(cluster.checker().violation(), HasSubstr("no progress"));
}

}  // namespace
}  // namespace synod::sim
