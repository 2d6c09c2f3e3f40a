// Disks that fill up or fail.
#include <optional>
#include <string>

#include "sim/checkpoint_scenario.h"

namespace synod::sim {
namespace {

using std::chrono::seconds;
using Operation = Host::Operation;
using DroppedPages = test::SimFileSystem::DroppedPages;

class FailingDisk : public CheckpointScenario {
 protected:
  bool SoonReports(Host& host, StatusCode code) {
    return Soon([&] { return host.StatusOfNode().disk.code() == code; });
  }

  void ExpectRefusalButReads(Host& host) {
    const Call& call = host.Propose({});
    cluster().Await(call);
    EXPECT_EQ(call.status.code(), StatusCode::kNoSpace) << call.status.ToString();
    EXPECT_EQ(call.state, Call::State::kFailed);
    EXPECT_TRUE(cluster().Await(host.Read({})));
  }

  // The log's next sync fails. Returns once A has had this many more successes.
  void DropASyncAndWrite(Host& host, int successes) {
    bool dropped = false;
    host.SetTrap([&](Operation operation, const std::string& path) {
      if (operation == Operation::kSync && path.ends_with(".segment") && !dropped) {
        host.DropSync(path,
                      GetParam() % 2 == 0 ? DroppedPages::kStayCached : DroppedPages::kVanish);
        dropped = true;
      }
      return Status::Ok();
    });
    for (int tries = 0; successes > 0 && tries < 200; ++tries) {
      if (cluster().Await(A().Propose({}))) {
        --successes;
      } else {
        cluster().RunFor(lease());
      }
    }
    host.SetTrap(nullptr);
    ASSERT_TRUE(dropped);
    ASSERT_EQ(successes, 0);
  }
};

TEST_P(FailingDisk, NoSpaceAtEachOperationOfACheckpointIsReportedAndLeavesTheOlderOne) {
  Config config = OnDemand();
  config.nodes = 1;
  int reported_failures = 0;
  for (int operations = 0;; ++operations) {
    SCOPED_TRACE(Text("after ", operations, " operations"));
    ASSERT_LT(operations, 1000);
    ASSERT_NO_FATAL_FAILURE(Found(config));
    ASSERT_NO_FATAL_FAILURE(Write(A(), 3));
    ASSERT_NO_FATAL_FAILURE(Trim(A()));
    const std::uint64_t older = A().StatusOf(kGroup).checkpoint_instance;
    ASSERT_NO_FATAL_FAILURE(Write(A(), 6));
    const Counts counts = CountsOn(A());
    cluster().RunFor(seconds(1));

    std::optional<std::string> failed;
    bool essential = false;  // Tidying up and indexing may fail without harm to the checkpoint.
    A().SetTrap([&, left = operations](Operation operation, const std::string& path) mutable {
      if (operation < Operation::kCreate || left-- != 0) return Status::Ok();
      failed = path;
      essential = operation != Operation::kRemove && !path.starts_with("data/index");
      return Error(StatusCode::kNoSpace, path, ": the disk is full");
    });
    const Call& call = A().Checkpoint({});
    bool reported = false;
    ASSERT_TRUE(Soon([&] {
      reported |= A().StatusOf(kGroup).pin == LogPin::kCheckpointFailed ||
                  !A().StatusOfNode().disk.ok() || call.status.code() == StatusCode::kNoSpace;
      return !call.pending();
    }));
    A().SetTrap(nullptr);
    if (!failed) break;
    EXPECT_TRUE(reported || !essential) << *failed;
    reported_failures += reported ? 1 : 0;

    if (GetParam() % 2 == 0) A().Stop();
    A().CutPower();
    A().Start();
    EXPECT_EQ(CountsOn(A()), counts);
    const std::uint64_t kept = A().StatusOf(kGroup).checkpoint_instance;
    EXPECT_GE(kept, older);
    const Call& log = A().ReadLog({.position = {kept + 1, 0}});
    EXPECT_TRUE(cluster().Await(log));
    EXPECT_EQ(log.count, kept == older ? 6 : 0);
    ASSERT_NO_FATAL_FAILURE(Trim(A()));
    DemandTidiness(cluster());
    ASSERT_EQ(cluster().checker().violation(), "");
  }
  EXPECT_GT(reported_failures, 5);
}

TEST_P(FailingDisk, FullDisksRefuseProposalsSayWhyAndResumeByThemselves) {
  ASSERT_NO_FATAL_FAILURE(Found(OnDemand()));
  ASSERT_NO_FATAL_FAILURE(Write(A(), 3));
  DemandConvergence(cluster());
  Host& first = GetParam() % 2 == 0 ? C() : A();
  first.FillDisk(0);
  ASSERT_TRUE(SoonReports(first, StatusCode::kNoSpace));
  const Call& proposal = first.Propose({});
  cluster().Await(proposal);
  EXPECT_EQ(proposal.state, Call::State::kFailed);
  EXPECT_EQ(proposal.status.code(), StatusCode::kNoSpace);
  // It can store nothing that the others go on to choose, so it cannot know itself to be current.
  const Call& read = first.Read({});
  cluster().Await(read);
  EXPECT_EQ(read.status.code(), StatusCode::kNoSpace);
  EXPECT_TRUE(cluster().Await(first.Read({.consistency = Consistency::kLocal})));
  ASSERT_NO_FATAL_FAILURE(Write(B(), 3));

  A().FillDisk(0);
  C().FillDisk(0);
  for (Host* host : {&A(), &C()}) ASSERT_TRUE(SoonReports(*host, StatusCode::kNoSpace));
  cluster().RunFor(lease());
  ExpectRefusalButReads(B());

  B().FillDisk(0);
  ASSERT_TRUE(SoonReports(B(), StatusCode::kNoSpace));
  for (Host* host : {&A(), &B(), &C()}) ExpectRefusalButReads(*host);

  for (Host* host : {&A(), &B(), &C()}) host->FreeDisk();
  for (Host* host : {&A(), &B(), &C()}) ASSERT_TRUE(SoonReports(*host, StatusCode::kOk));
  DemandService(cluster(), cluster().nodes());
  DemandConvergence(cluster());
}

TEST_P(FailingDisk, DisksThatFillUpUnderLoadLoseNoSuccess) {
  ASSERT_NO_FATAL_FAILURE(Found(OnDemand()));
  StartLoad(lease() / 20, 2 * kKiB);
  cluster().RunFor(lease());
  for (Host* host : {&C(), &B(), &A()}) {
    host->FillDisk(0);
    cluster().RunFor(GetParam() * 5 * lease());
  }
  cluster().RunFor(seconds(3));
  StopLoad();
  for (Host* host : {&A(), &B(), &C()}) host->CutPower();
  Recover();
  EXPECT_GT(load_successes_, 10);
  DemandTidiness(cluster());
}

TEST_P(FailingDisk, ADiskThatItsOwnLogHasFilledHasRoomToCheckpointAndTrim) {
  Config config = OnDemand();
  config.nodes = 1;
  config.state_bytes = 10 * kKiB;
  ASSERT_NO_FATAL_FAILURE(Found(config));
  ASSERT_NO_FATAL_FAILURE(Write(A(), 60, kGroup, 10 * kKiB));
  A().PauseTrimming(true);
  A().FillDisk(0);
  ASSERT_TRUE(SoonReports(A(), StatusCode::kNoSpace));
  if (GetParam() % 2 == 0) {
    A().Stop();
    A().Start();
    ASSERT_TRUE(A().up());
  }
  A().PauseTrimming(false);
  ASSERT_NO_FATAL_FAILURE(Trim(A()));
  ASSERT_TRUE(SoonReports(A(), StatusCode::kOk));
  DemandService(cluster(), cluster().nodes());
}

TEST_P(FailingDisk, OneMemberKeepsWhatItAcknowledgesAfterASyncDroppedItsPages) {
  for (int successes = 1; successes <= 4; ++successes) {
    ASSERT_NO_FATAL_FAILURE(Found({.nodes = 1}));
    ASSERT_NO_FATAL_FAILURE(DropASyncAndWrite(A(), successes));
    const std::uint64_t executed = cluster().checker().HistoryLength(kGroup);
    A().CutPower();
    A().Start();
    ASSERT_TRUE(A().up());
    EXPECT_GE(CountOn(A()), executed);
    ASSERT_EQ(cluster().checker().violation(), "");
  }
}

TEST_P(FailingDisk, AFollowerKeepsWhatItAcknowledgesAfterASyncDroppedItsPages) {
  for (int successes = 1; successes <= 4; ++successes) {
    ASSERT_NO_FATAL_FAILURE(Found());
    cluster().Isolate(c_);
    ASSERT_NO_FATAL_FAILURE(DropASyncAndWrite(B(), successes));
    const std::uint64_t executed = cluster().checker().HistoryLength(kGroup);
    B().CutPower();
    cluster().Isolate(a_);
    Heal(cluster(), {b_, c_});
    EXPECT_GE(CountOn(C()), executed);
    Recover();
    ASSERT_EQ(cluster().checker().violation(), "");
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, FailingDisk, ::testing::Range(0, 2));

}  // namespace
}  // namespace synod::sim
