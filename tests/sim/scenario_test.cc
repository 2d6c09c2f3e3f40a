// Situations in which well-known consensus libraries have gone wrong. The checker watches each.
#include "sim/scenario.h"

#include <map>

#include "group/format/batch.h"
#include "node/wire/wire.h"

namespace synod::sim {
namespace {

using std::chrono::milliseconds;

TEST_P(Scenario, OneMemberKeepsEachValueThroughAPowerCut) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 1}));
  for (std::uint64_t count = CountOn(A()), round = 0; round < 5; ++round) {
    ASSERT_TRUE(cluster().Await(A().Propose({.value_bytes = 3000 * round})));
    A().CutPower();
    A().Start();
    EXPECT_EQ(CountOn(A()), ++count);
  }
}

TEST_P(Scenario, AValueOnAAndBSurvivesBsPowerCutAndAsIsolation) {
  ASSERT_NO_FATAL_FAILURE(Found());
  const std::uint64_t before = CountOn(A());
  cluster().Isolate(c_);
  ASSERT_TRUE(cluster().Await(A().Propose({})));
  B().CutPower();
  if (GetParam() % 4 < 2) A().CutPower();
  cluster().Isolate(a_);
  Heal(cluster(), {b_, c_});
  EXPECT_EQ(CountOn(C()), before + 1);
  Recover();
}

TEST_P(Scenario, AValueWhoseRepliesAreDroppedExecutesOnceAndIsNeverDenied) {
  for (const int leases : {1, 50}) {
    ASSERT_NO_FATAL_FAILURE(Found());
    const std::uint64_t before = CountOn(A());
    network().CutLane(b_, a_, Lane::kData);
    network().CutLane(c_, a_, Lane::kData);
    const Call& call = A().Propose({.timeout = leases * lease()});
    cluster().RunFor(lease() / 10);
    cluster().Isolate(a_);
    EXPECT_EQ(CountOn(B()), before + 1);
    cluster().RunFor(2 * lease());
    network().MendAll();
    cluster().Await(call);
    EXPECT_EQ(call.state, leases == 1 ? Call::State::kUnknown : Call::State::kSucceeded);
    EXPECT_EQ(CountOn(A()), before + 1);
    Recover();
    ASSERT_EQ(cluster().checker().violation(), "");
  }
}

TEST_P(Scenario, AForwardedValueExecutesOnceThoughItsMasterDies) {
  ASSERT_NO_FATAL_FAILURE(Found());
  const std::uint64_t before = CountOn(B());
  network().CutLane(a_, b_, Lane::kData);
  const Call& call = B().Propose({});
  ASSERT_TRUE(cluster().RunUntil([&] { return call.executed; }, lease()));
  A().CutPower();
  EXPECT_TRUE(cluster().Await(call));
  EXPECT_EQ(CountOn(B()), before + 1);
}

// Once chosen, it would stop the group on every replica.
TEST_P(Scenario, AForwardedRunThatMiscountsItsEntriesIsNeverProposed) {
  ASSERT_NO_FATAL_FAILURE(Found());
  const std::uint64_t before = CountOn(B());
  bool garbled = false;
  network().SetFilter([&](NodeId from, NodeId to, const Bytes& frame) {
    Envelope envelope = DecodeFrame(frame).value();
    for (Envelope::Item& item : envelope.items) {
      auto* forward = std::get_if<Forward>(&item.message);
      if (forward == nullptr || std::exchange(garbled, true)) continue;
      synod::Run run = ParseRun(forward->run.view()).value();
      run.count = GetParam() % 2 == 0 ? run.count + 1 : ~std::uint64_t{0};
      std::string bytes;
      PutRunHeader(bytes, run, run.entries.size());
      forward->run = Value(bytes.append(run.entries));
      bytes.clear();
      for (const Bytes& piece : EncodeFrame(envelope)) bytes += piece.view();
      network().Carry(from, to, Lane::kData, Bytes(std::move(bytes)));
      return true;
    }
    return false;
  });
  EXPECT_TRUE(cluster().Await(B().Propose({})));
  network().SetFilter(nullptr);
  EXPECT_TRUE(garbled);
  EXPECT_EQ(CountOn(A()), before + 1);
}

TEST_P(Scenario, AThawedMasterRefusesOrReadsTheNewValue) {
  ASSERT_NO_FATAL_FAILURE(Found());
  const std::uint64_t before = CountOn(A());
  // Freeze it with the answers to a read's confirmation, and to heartbeats, on their way.
  network().weather().latency = lease() / 5;
  A().Read({});
  cluster().RunFor(lease() / 10);
  A().Pause();
  ASSERT_TRUE(cluster().Await(B().Propose({})));
  EXPECT_FALSE(A().IsMaster(kGroup));
  const bool stays_isolated = GetParam() % 4 < 2;
  if (stays_isolated) cluster().Isolate(a_);
  A().Resume();
  const Call& by_lease = A().Read({.timeout = 20 * lease(), .consistency = Consistency::kLease});
  const Call& linearizable = A().Read({.timeout = 20 * lease()});
  for (const Call* read : {&by_lease, &linearizable}) {
    EXPECT_EQ(cluster().Await(*read), !stays_isolated);
    EXPECT_TRUE(!read->succeeded() || read->count == before + 1);
  }
}

TEST_P(Scenario, WithOnlyItsLinkToTheMasterCutANodeWorksThroughAnother) {
  ASSERT_NO_FATAL_FAILURE(Found());
  const Term term = A().StatusOf(kGroup).term;
  network().Cut(a_, b_);
  for (std::uint64_t count = CountOn(A()), round = 0; round < 5; ++round) {
    EXPECT_TRUE(cluster().Await(B().Propose({})));
    EXPECT_TRUE(cluster().Await(A().Propose({})));
    EXPECT_EQ(CountOn(B()), count += 2);
    cluster().RunFor(2 * lease());
  }
  EXPECT_TRUE(A().IsMaster(kGroup));
  EXPECT_EQ(A().StatusOf(kGroup).term, term);
}

TEST_P(Scenario, FoundingWaitsForEveryMember) {
  Create({});
  const NodeId late{1 + GetParam() % 3};
  const NodeId early{1 + late.value() % 3};
  for (const NodeId id : cluster().nodes()) {
    if (id != late) cluster()[id].Start();
  }
  const Call& call = cluster()[early].Propose({.timeout = 60 * lease()});
  EXPECT_FALSE(cluster().RunUntil(
      [&] { return !call.pending() || cluster().MasterOf(kGroup) != NodeId{}; }, 20 * lease()));
  cluster()[late].Start();
  EXPECT_TRUE(cluster().Await(call));
}

TEST_P(Scenario, AnIdleClusterStaysSilentAndReadsWriteNothing) {
  ASSERT_NO_FATAL_FAILURE(Found({.groups = 4}));
  DemandSilence(cluster(), 50 * lease());
  const auto writes = [&] {
    return A().files().mutations() + B().files().mutations() + C().files().mutations();
  };
  const std::uint64_t before = writes();
  EXPECT_EQ(CountOn(A()), CountOn(B()));
  cluster().RunFor(5 * lease());
  EXPECT_EQ(writes(), before);
}

INSTANTIATE_TEST_SUITE_P(Seeds, Scenario, ::testing::Range(0, 4));

// Too long to run with several seeds.
class LoadScenario : public Scenario {};

TEST_P(LoadScenario, EachOfManyShortProposalsIsAnsweredOnceAcrossMastersAndAStop) {
  ASSERT_NO_FATAL_FAILURE(Found({.groups = 2}));
  Random& random = cluster().world().random();
  std::map<Call::State, int> outcomes;
  std::map<Term, int> terms;
  int answered = 0;
  const auto tally = [&](const Call& call) {
    ++answered;
    ++outcomes[call.state];
    if (call.succeeded() && call.group == kGroup) ++terms[call.receipt.term];
  };
  for (int burst = 0; burst < 1000; ++burst) {
    if (burst % 250 == 50) cluster().Isolate(cluster().MasterOf(kGroup));
    if (burst % 250 == 175) network().MendAll();
    if (burst == 700) B().Stop();
    if (burst == 720) B().Start();
    for (int index = 0; index < 100; ++index) {
      Host& host = cluster()[random.OneOf(cluster().nodes())];
      (host.up() ? host : C())
          .Propose({.group = GroupId{index % 2}, .timeout = random.UpTo(lease() / 10)}, tally);
    }
    cluster().RunFor(lease() / 25);
  }
  for (const NodeId id : cluster().nodes()) cluster()[id].Stop();
  EXPECT_EQ(answered, 100'000);
  EXPECT_GT(outcomes[Call::State::kSucceeded], 0);
  EXPECT_GT(outcomes[Call::State::kFailed], 0);
  EXPECT_GT(outcomes[Call::State::kUnknown], 0);
  EXPECT_GT(terms.size(), 2);
  Recover();
}

TEST_P(LoadScenario, SaturationWithASlowStateMachineSlowsCallersAndKeepsTheMaster) {
  ASSERT_NO_FATAL_FAILURE(
      Found({.limits = {
                 .max_in_flight_bytes = 4096, .max_waiters = 200, .max_wait = milliseconds(500)}}));
  const Term term = A().StatusOf(kGroup).term;
  for (const NodeId id : cluster().nodes()) cluster()[id].temper().execute_cost = milliseconds(5);
  std::map<Call::State, int> outcomes;
  const auto tally = [&](const Call& call) { ++outcomes[call.state]; };
  // Nine times what the state machines can take, for 20 leases.
  for (int burst = 0; burst < 400; ++burst) {
    for (int index = 0; index < 18; ++index) {
      cluster()[NodeId{1 + index % 3}].Propose({.timeout = 10 * lease(), .value_bytes = 100},
                                               tally);
    }
    ASSERT_FALSE(cluster().RunUntil([&] { return !A().IsMaster(kGroup); }, lease() / 20));
  }
  Recover();
  EXPECT_EQ(A().StatusOf(kGroup).term, term);
  EXPECT_GT(outcomes[Call::State::kSucceeded], 400);
  EXPECT_GT(outcomes[Call::State::kFailed], 3600);
}

INSTANTIATE_TEST_SUITE_P(Seeds, LoadScenario, ::testing::Values(0));

}  // namespace
}  // namespace synod::sim
