#include <gtest/gtest.h>

#include <cstdint>
#include <limits>
#include <string>
#include <utility>

#include "base/text.h"
#include "group/fakes.h"
#include "group/format/apply_state.h"
#include "group/format/batch.h"
#include "group/format/exactly_once.h"
#include "group/format/unwrap.h"
#include "support/encode_entry.h"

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

std::string EncodedRun(std::uint64_t origin, std::uint64_t count, const std::string& entries) {
  std::string run;
  PutRunHeader(run, {NodeId{origin}, DirectoryId{origin}, 1, 1, 10 * origin, count},
               entries.size());
  return run + entries;
}

TEST(ApplyStateTest, ReadsTheProposalsOfAllRunsInOrder) {
  const Value value(
      StartBatch({}) + EncodedRun(1, 0, "") +
      EncodedRun(2, 2, EncodeEntry({Smid{1}, Term{4}, "a"}) + EncodeEntry({Smid{1}, {}, ""})) +
      EncodedRun(3, 0, "") + EncodedRun(4, 1, EncodeEntry({Smid{2}, {}, "c"})));
  std::string read;
  for (auto proposals = ApplyState().Open(value).value_or(ApplyState::Proposals());
       !proposals.empty(); proposals.Pop()) {
    const ApplyState::Proposal& proposal = proposals.front();
    read += Text(proposal.origin, "/", proposal.sequence, proposal.entry.if_term ? "?" : "=",
                 proposal.entry.value, " ");
  }
  EXPECT_EQ(read, "2/20?a 2/21= 4/40=c ");
}

TEST(ApplyStateTest, AMalformedValueGivesNoProposalButCountsAsAnInstance) {
  const std::string entry = EncodeEntry({Smid{1}, {}, "a"});
  const std::string sound = StartBatch({}) + EncodedRun(1, 1, entry);
  ApplyState state;
  for (const std::string& bytes :
       {std::string("\x7f"), sound + EncodedRun(2, 2, entry), sound + EncodedRun(2, 0, entry)}) {
    EXPECT_FALSE(state.Open(Value(bytes)));
  }
  EXPECT_EQ(state.mark.instance, 3U);
}

std::string ShowUnwrapped(Smid smid, const std::string& value) {
  const UnwrappedEntry entry = Unwrap({smid, {}, value});
  return Text(entry.smid, "=", entry.value, entry.request ? Text(" id ", entry.request->id) : "",
              entry.min_application_version != 0 ? Text(" v", entry.min_application_version) : "",
              entry.wake_up ? " wake-up" : "", entry.malformed ? " malformed" : "");
}

TEST(UnwrapTest, FindsTheStateMachineInsideTheLibrarysOwnEntries) {
  EXPECT_EQ(ShowUnwrapped(Smid{7}, "a"), "7=a");
  EXPECT_EQ(ShowUnwrapped(kResultsSmid, EncodeRequest({.smid = Smid{7}, .id = "x", .value = "a"})),
            "7=a id x");
  EXPECT_EQ(ShowUnwrapped(kWakeUpSmid, EncodeWakeUp(Smid{7})), "7= wake-up");
  EXPECT_EQ(ShowUnwrapped(kVersionedSmid, EncodeVersioned({2, Smid{7}, "a"})), "7=a v2");
  const std::string request = EncodeRequest({.smid = Smid{7}, .id = "x", .value = "a"});
  EXPECT_EQ(ShowUnwrapped(kVersionedSmid, EncodeVersioned({2, kResultsSmid, request})),
            "7=a id x v2");
}

TEST(UnwrapTest, LeavesAMalformedWrapperAsItIs) {
  EXPECT_EQ(ShowUnwrapped(kResultsSmid, "ab"), Text(kResultsSmid, "=ab malformed"));
  EXPECT_EQ(ShowUnwrapped(kWakeUpSmid, "ab"), Text(kWakeUpSmid, "=ab malformed"));
  EXPECT_EQ(ShowUnwrapped(kVersionedSmid, "a"), Text(kVersionedSmid, "=a malformed"));
}

TEST(ApplyStateTest, ALogStaysPast10WhenPlacementHasEnded) {
  ApplyState state;
  Membership members = Voters(3);
  state.Open(Value(EncodeChangeRecord({}, members)));
  EXPECT_FALSE(state.past_1_0);
  members.preferred = NodeId{1};
  state.Open(Value(EncodeChangeRecord({}, members)));
  state.Open(Value(EncodeChangeRecord({}, Voters(3))));
  EXPECT_TRUE(state.past_1_0);
}

TEST(ChangeRecord, IsToldByItsKind) {
  EXPECT_TRUE(IsChangeRecord(EncodeChangeRecord({}, Voters(3))));
  EXPECT_FALSE(IsChangeRecord(EncodeTermRecord({}, {})));
  EXPECT_FALSE(IsChangeRecord(StartBatch({})));
  EXPECT_FALSE(IsChangeRecord(""));
}

}  // namespace
}  // namespace synod::test
