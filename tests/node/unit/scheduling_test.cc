// When groups get their turns, and when rounds take new values.
#include <gmock/gmock.h>

#include <map>
#include <utility>
#include <vector>

#include "node/loop/pacer.h"
#include "node/loop/run_queue.h"

namespace synod {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;
using testing::ElementsAre;
using testing::Pair;

TEST(PacerTest, HoldsOnlyFromACrowdedRoundUntilItsValuesAreThrough) {
  Pacer pacer(5ms);
  EXPECT_FALSE(pacer.Hold(Time(1ms), /*crowded=*/false, /*under_way=*/true));
  EXPECT_FALSE(pacer.Hold(Time(2ms), /*crowded=*/true, /*under_way=*/false));
  EXPECT_TRUE(pacer.Hold(Time(3ms), /*crowded=*/true, /*under_way=*/true));
  EXPECT_TRUE(pacer.Hold(Time(4ms), /*crowded=*/false, /*under_way=*/true));
  EXPECT_EQ(pacer.until(), Time(8ms));
  EXPECT_FALSE(pacer.Hold(Time(5ms), /*crowded=*/false, /*under_way=*/false));
  EXPECT_EQ(pacer.until(), kNever);
}

TEST(PacerTest, SeldomHoldsWhereValuesAreSlowAndRecoversOnceTheyAreQuick) {
  Pacer pacer(5ms);
  Time now{};
  int held = 0;
  for (; now < Time(60s); now += 1ms) held += pacer.Hold(now, true, true) ? 1 : 0;
  EXPECT_LT(held, 100);

  now += 10s;
  for (int round = 0; round < 3; ++round) {
    EXPECT_TRUE(pacer.Hold(now += 1ms, /*crowded=*/true, /*under_way=*/true));
    EXPECT_FALSE(pacer.Hold(now += 1ms, /*crowded=*/false, /*under_way=*/false));
  }
}

TEST(RunQueueTest, AGroupGetsOneTurnOfTheWidestKindAskedFor) {
  RunQueue queue(3);
  for (const Turn turn : {Turn::kFull, Turn::kTick, Turn::kFast}) queue.Add(GroupId{2}, turn);
  for (const Turn turn : {Turn::kFull, Turn::kFast}) queue.Add(GroupId{0}, turn);
  queue.Add(GroupId{1}, Turn::kFast);
  std::vector<std::pair<std::uint64_t, Turn>> turns;
  queue.Drain([&](GroupId group, Turn turn) {
    turns.emplace_back(group.value(), turn);
    return TickNeed::kNone;
  });
  EXPECT_THAT(turns, ElementsAre(Pair(2, Turn::kTick), Pair(0, Turn::kFull), Pair(1, Turn::kFast)));
  EXPECT_FALSE(queue.needs_ticks());
}

TEST(RunQueueTest, ThousandsOfBusyGroupsShareTheTicksAndNoneStarves) {
  constexpr std::uint64_t kGroups = 5000;
  RunQueue queue(kGroups);
  for (std::uint64_t group = 0; group < kGroups; ++group) queue.Add(GroupId{group}, Turn::kFast);
  std::map<GroupId, int> ticks;
  const auto run = [&](GroupId group, Turn turn) {
    if (turn == Turn::kTick) ++ticks[group];
    if (group == GroupId{0}) return TickNeed::kNext;
    return turn == Turn::kTick ? TickNeed::kNone : TickNeed::kSoon;
  };
  queue.Drain(run);
  for (int tick = 1; tick <= 26; ++tick) {
    const std::size_t before = ticks.size();
    queue.Tick();
    queue.Drain(run);
    EXPECT_EQ(ticks[GroupId{0}], tick);
    EXPECT_LE(ticks.size() - before, kGroups / 20);
  }
  EXPECT_EQ(ticks.size(), kGroups);
}

}  // namespace
}  // namespace synod
