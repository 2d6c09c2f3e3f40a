// State machines that ask to be woken. The checker refuses a wake-up that is early or unasked.
#include <chrono>

#include "sim/scenario.h"

namespace synod::sim {
namespace {

class WakeUps : public Scenario {
 protected:
  void SetUp() override {
    Config config;
    config.commands_per_wake_up = 4;
    config.balance_masters = false;
    Found(config);
  }

  bool Awaited() { return cluster().checker().AwaitedWakeUp(kGroup).has_value(); }

  void AskForOne() {
    for (int i = 0; i < 200 && !Awaited(); ++i) ASSERT_TRUE(cluster().Await(A().Propose({})));
    ASSERT_TRUE(Awaited());
  }

  bool Comes() {
    return Poll(cluster(), [&] { return !Awaited(); });
  }
};

TEST_P(WakeUps, ComeWithNoOtherCommandAndLeaveTheGroupSilent) {
  ASSERT_NO_FATAL_FAILURE(AskForOne());
  EXPECT_TRUE(Comes());
  DemandConvergence(cluster());
  DemandSilence(cluster(), 10 * lease());
}

TEST_P(WakeUps, OutliveTheMasterThatHeardOfThem) {
  ASSERT_NO_FATAL_FAILURE(AskForOne());
  A().CutPower();
  EXPECT_TRUE(Comes());
}

TEST_P(WakeUps, OutliveAPowerCutOfEveryNode) {
  ASSERT_NO_FATAL_FAILURE(AskForOne());
  for (Host* host : {&A(), &B(), &C()}) host->CutPower();
  Heal(cluster(), cluster().nodes());
  EXPECT_TRUE(Comes());
}

TEST_P(WakeUps, WaitForAMajority) {
  ASSERT_NO_FATAL_FAILURE(AskForOne());
  cluster().Isolate(b_);
  cluster().Isolate(c_);
  cluster().RunFor(100 * lease());
  Heal(cluster(), cluster().nodes());
  EXPECT_TRUE(Comes());
}

INSTANTIATE_TEST_SUITE_P(Seeds, WakeUps, ::testing::Range(1, 5));

}  // namespace
}  // namespace synod::sim
