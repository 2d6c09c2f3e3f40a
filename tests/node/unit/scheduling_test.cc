// When groups get their turns.
#include <gmock/gmock.h>

#include <map>
#include <utility>
#include <vector>

#include "node/loop/run_queue.h"

namespace synod {
namespace {

using testing::ElementsAre;
using testing::Pair;

TEST(RunQueueTest, AGroupGetsOneTurnOfTheWidestKindAskedFor) {
  RunQueue queue(3, 256);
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

TEST(RunQueueTest, TicksForAllGroupsAreSpreadOverRoundsAndHoldUpNoOtherTurn) {
  RunQueue queue(10, /*round_ticks=*/4);
  for (std::uint64_t group = 0; group < 10; ++group) queue.AddDueTick(GroupId{group});
  queue.BeginSweep();
  queue.Add(GroupId{9}, Turn::kFast);
  std::vector<std::vector<std::uint64_t>> rounds;
  while (queue.has_due_ticks() && rounds.size() < 10) {
    EXPECT_TRUE(queue.sweeping());
    rounds.emplace_back();
    queue.Drain([&](GroupId group, Turn) {
      rounds.back().push_back(group.value());
      return TickNeed::kNone;
    });
  }
  EXPECT_FALSE(queue.sweeping());
  EXPECT_THAT(rounds,
              ElementsAre(ElementsAre(9, 0, 1, 2, 3), ElementsAre(4, 5, 6, 7), ElementsAre(8, 9)));
}

TEST(RunQueueTest, ThousandsOfBusyGroupsShareTheTicksAndNoneStarves) {
  constexpr std::uint64_t kGroups = 5000;
  RunQueue queue(kGroups, 256);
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
