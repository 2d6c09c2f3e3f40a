// What a replica keeps of request ids, and of the outcomes of routed proposals.
#include <gtest/gtest.h>

#include <chrono>
#include <optional>
#include <string>

#include "group/apply/result_journal.h"
#include "group/apply/result_table.h"
#include "support/sim_file_system.h"

namespace synod {
namespace {

struct ResultTableTest : testing::Test {
  using Kind = Outcome::Kind;
  static constexpr std::chrono::seconds kKeep{10};
  static constexpr std::uint64_t kMaxBytes = 500;  // Room for two ids.

  static WallTime At(int second) { return WallTime(std::chrono::seconds(1000 + second)); }

  static Outcome Executed(InstanceId instance, std::string result) {
    Outcome outcome{Kind::kExecuted};
    outcome.position = {instance, 0};
    outcome.result = std::move(result);
    return outcome;
  }

  // As the executor does. The result of a new request is its id.
  Kind Try(std::string_view id, int second, std::optional<WallTime> first_tried = {}) {
    const ClientRequest request{Smid{1}, id, kKeep, kMaxBytes, first_tried};
    table.Expire(At(second));
    if (const auto known =
            table.ids().Judge(request, At(second), table.ids().ResultBytes(At(second)))) {
      if (known->kind == Kind::kRepeated) {
        EXPECT_EQ(known->result, id);
      }
      return known->kind;
    }
    table.ids().Remember(request, At(second), Executed(++instance, std::string(id)));
    return Kind::kExecuted;
  }

  ResultTable table;
  InstanceId instance = 0;
};

TEST_F(ResultTableTest, AnIdIsKeptForItsTimeAndNoLonger) {
  EXPECT_EQ(Try("a", 0), Kind::kExecuted);
  EXPECT_EQ(Try("a", 10), Kind::kRepeated);
  EXPECT_EQ(Try("a", 11), Kind::kExecuted);
}

TEST_F(ResultTableTest, AFullTableRefusesNewIdsAndForgetsNone) {
  EXPECT_EQ(Try("a", 0), Kind::kExecuted);
  EXPECT_EQ(Try("b", 5), Kind::kExecuted);
  EXPECT_EQ(Try("c", 6), Kind::kTableFull);
  EXPECT_EQ(Try("a", 6), Kind::kRepeated);
  EXPECT_EQ(Try("c", 11), Kind::kExecuted);
}

TEST_F(ResultTableTest, OnlyTheMastersCountOfResultBytesDecides) {
  const ClientRequest request{Smid{1}, "a", kKeep, kMaxBytes};
  EXPECT_FALSE(table.ids().Judge(request, At(0), 299).has_value());
  EXPECT_EQ(table.ids().Judge(request, At(0), 300).value_or(Outcome{}).kind, Kind::kTableFull);
}

TEST_F(ResultTableTest, ATryThatMayHaveBeenForgottenIsTooLate) {
  EXPECT_EQ(Try("a", 0, At(0)), Kind::kExecuted);
  EXPECT_EQ(Try("a", 11, At(0)), Kind::kTooLate);
  // A caller whose clock is ahead has its id kept longer.
  EXPECT_EQ(Try("b", 11, At(20)), Kind::kExecuted);
  EXPECT_EQ(Try("b", 30, At(20)), Kind::kRepeated);
  EXPECT_EQ(Try("b", 31, At(20)), Kind::kTooLate);
  EXPECT_EQ(Try("c", 31, At(42)), Kind::kTooEarly);
}

TEST_F(ResultTableTest, ACheckpointHoldsIdsResultsAndWhatIsForgotten) {
  EXPECT_EQ(Try("a", 0), Kind::kExecuted);
  EXPECT_EQ(Try("b", 11), Kind::kExecuted);
  const std::string saved = table.Encode(0);
  EXPECT_FALSE(table.Decode(saved.substr(0, saved.size() - 1), 0));
  ASSERT_TRUE(table.Decode(saved, 0));
  EXPECT_EQ(table.Encode(0), saved);
  EXPECT_EQ(Try("b", 12), Kind::kRepeated);
  const ClientRequest patient{Smid{1}, "a", 100 * kKeep, kMaxBytes, At(0)};
  EXPECT_EQ(table.ids().Judge(patient, At(12), 0).value_or(Outcome{}).kind, Kind::kTooLate);
}

TEST_F(ResultTableTest, ACheckpointSaysWhatWasPassedOverUpToItsInstance) {
  ResultTable peers;
  peers.ids().NotePassedOver({3, 0});
  table.ids().NotePassedOver({4, 0});
  table.ids().NotePassedOver({6, 0});
  ASSERT_TRUE(table.Decode(peers.Encode(0), 5));
  EXPECT_TRUE(table.ids().WasPassedOver({3, 0}));
  EXPECT_FALSE(table.ids().WasPassedOver({4, 0}));
  EXPECT_TRUE(table.ids().WasPassedOver({6, 0}));
}

TEST_F(ResultTableTest, WhatACallerHasYetToAcknowledgeIsBounded) {
  const Outcome large = Executed(1, std::string(std::size_t{40} << 20, 'r'));
  const auto keep = [&](std::uint64_t sequence, std::uint64_t floor) {
    ApplyState::Proposal proposal{};
    proposal.directory = DirectoryId{1};
    proposal.sequence = sequence;
    proposal.floor = floor;
    table.routed().Keep(proposal, {1, sequence}, At(0), &large);
    const std::string outcomes = table.routed().ReadPage(DirectoryId{1}, sequence).value().outcomes;
    Decoder in(outcomes);
    return TakeOutcome(in).kind;
  };
  EXPECT_EQ(keep(1, 1), Kind::kExecuted);
  EXPECT_EQ(keep(2, 1), Kind::kLost);
  EXPECT_EQ(keep(3, 3), Kind::kExecuted);
}

TEST_F(ResultTableTest, TheJournalGivesBackAResultOnlyForItsOwnPosition) {
  test::SimFileSystem files(1);
  ASSERT_TRUE(files.CreateDirectories("checkpoints").ok());
  EXPECT_EQ(Try("a", 0), Kind::kExecuted);
  {
    ResultJournal journal(files, "checkpoints/0-results");
    journal.Add("a", Executed(1, "a"));
    ASSERT_TRUE(journal.Flush(table.ids(), {1, 0}).ok());
  }
  const ResultJournal journal(files, "checkpoints/0-results");
  EXPECT_EQ(journal.Recall("a", {1, 0}).result, "a");
  EXPECT_EQ(journal.Recall("a", {2, 0}).kind, Kind::kLost);
  EXPECT_EQ(journal.Recall("b", {1, 0}).kind, Kind::kLost);
  ResultJournal::Remove(files, "checkpoints/0-results");
  EXPECT_TRUE(files.List("checkpoints").value().empty());
}

}  // namespace
}  // namespace synod
