#include <gtest/gtest.h>

#include <cstdint>
#include <limits>
#include <string>
#include <utility>

#include "group/fakes.h"
#include "group/format/apply_state.h"
#include "group/format/batch.h"
#include "group/format/exactly_once.h"

namespace synod::test {
namespace {

TEST(ExactlyOnce, OnlyARunWithTheProposalThatIsDueIsConsumed) {
  EXPECT_EQ(JudgeSequence(4, 1, 3, 4), Sequencing::kRepeat);
  EXPECT_EQ(JudgeSequence(4, 1, 3, 5), Sequencing::kNext);
  EXPECT_EQ(JudgeSequence(4, 1, 5, 5), Sequencing::kNext);
  EXPECT_EQ(JudgeSequence(4, 1, 6, 9), Sequencing::kAfterGap);
}

TEST(ExactlyOnce, TheFloorPassesOverWhatTheOriginHasGivenUp) {
  EXPECT_EQ(JudgeSequence(4, 8, 8, 8), Sequencing::kNext);
  EXPECT_EQ(JudgeSequence(4, 8, 5, 7), Sequencing::kRepeat);
  constexpr std::uint64_t kLast = std::numeric_limits<std::uint64_t>::max();
  EXPECT_EQ(JudgeSequence(4, kLast, kLast, kLast), Sequencing::kNext);
}

TEST(ChosenValue, ItsViewsSurviveAMoveThoughTheValueIsShort) {
  ChosenValue first = ParseChosen(Value(std::string("\3") + std::string(8, '\0') + "abc"));
  const ChosenValue moved = std::exchange(first, {});
  ASSERT_TRUE(moved.batch);
  EXPECT_EQ(moved.batch->membership, "abc");
  EXPECT_EQ(moved.batch->membership.data(), moved.value.view().data() + 9);
}

TEST(ChosenValue, AMalformedValueHasNoBatchButCountsAsAnInstance) {
  const ChosenValue chosen = ParseChosen(Value(std::string("\x7f")));
  EXPECT_FALSE(chosen.batch);
  ApplyState state;
  EXPECT_FALSE(state.Open(chosen));
  EXPECT_EQ(state.mark.instance, 1U);
}

TEST(ChangeRecord, IsToldByItsKind) {
  EXPECT_TRUE(IsChangeRecord(EncodeChangeRecord({}, Voters(3))));
  EXPECT_FALSE(IsChangeRecord(EncodeTermRecord({}, {})));
  EXPECT_FALSE(IsChangeRecord(StartBatch({})));
  EXPECT_FALSE(IsChangeRecord(""));
}

}  // namespace
}  // namespace synod::test
