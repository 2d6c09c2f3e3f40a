// Calls through a node that is no member of their group, and request ids.
#include <atomic>
#include <chrono>
#include <string>
#include <thread>
#include <vector>

#include "node/harness.h"
#include "node/rescue.h"

namespace synod::test {
namespace {

using enum StatusCode;

// Nodes 1 to 3 hold kGroup, and node 4 does not.
struct RoutingTest : testing::Test {
  void StartAll() {
    cluster.AddJoiner(1);
    cluster.StartAll();
    cluster.AwaitPeers();
  }
  PNode& outsider() { return cluster.node(4); }

  Cluster cluster{3};
};

TEST_F(RoutingTest, AnOutsiderProposesReadsAndManages) {
  StartAll();
  EXPECT_EQ(Must(outsider().Propose(kGroup, kJournal, "ab")).result, "2");
  EXPECT_EQ(Must(outsider().Read(kGroup, kJournal, "")), "ab");
  EXPECT_EQ(outsider().Propose(kGroup, Smid{77}, "x").status().code(), kUnknownStateMachine);
  Must(outsider().TransferMaster(kGroup, kTwo));
  const GroupLocation location = Must(outsider().LocateGroup(kGroup));
  EXPECT_THAT(location.members, HasMembers({1, 2, 3}));
  EXPECT_EQ(location.master, kTwo);
  EXPECT_THAT(Must(outsider().ChangeMembers(kGroup, MemberChange::Demote(kThree))),
              HasMembers({1, 2}, {3}));
  EXPECT_THAT(outsider().ListGroups(), testing::IsEmpty());
}

TEST_F(RoutingTest, WhatNeedsAReplicaNamesTheMembers) {
  StartAll();
  int context = 0;
  const auto names_members = FailsWith(kNotMember, "1, 2, 3");
  EXPECT_THAT(outsider().Propose(kGroup, kJournal, "x", {.context = &context}), names_members);
  EXPECT_THAT(outsider().Read(kGroup, kJournal, "", {.consistency = Consistency::kLocal}),
              names_members);
  EXPECT_THAT(
      outsider().ReadWith<Journal>(kGroup, kJournal, [](const Journal& in) { return in.text(); }),
      names_members);
}

TEST_F(RoutingTest, ACreatedGroupIsFoundAndDestroyedFromAnywhere) {
  StartAll();
  const GroupId group = Must(cluster.node(1).CreateGroup({.voters = Nodes({2, 3})}));
  EXPECT_EQ(Must(outsider().Propose(group, kJournal, "a")).result, "1");
  EXPECT_EQ(Must(cluster.node(1).Read(group, kJournal, "")), "a");
  EXPECT_EQ(outsider().Propose(GroupId{group.value() ^ 1}, kJournal, "a").status().code(),
            kUnknownGroup);
  ASSERT_TRUE(outsider().DestroyGroup(group).ok());
  EXPECT_EQ(cluster.node(1).Propose(group, kJournal, "b").status().code(), kUnknownGroup);
}

// The group comes to the proposer's node and leaves it, twice, and other threads read meanwhile.
TEST_F(RoutingTest, PipelinedValuesExecuteOnceAndInOrderThroughMoves) {
  StartAll();
  std::atomic<bool> moving = true;
  std::atomic<std::size_t> answered = 0;
  std::string expected;
  std::jthread writer([&] {
    for (int i = 0; moving && i < 1'000'000; ++i) {
      ASSERT_TRUE(Eventually([&] { return expected.size() < answered + 64; }));
      expected += static_cast<char>('a' + i % 26);
      outsider().ProposeAsync(kGroup, kJournal, expected.substr(expected.size() - 1),
                              [&](const Result<Receipt>& end) {
                                const std::string length = std::to_string(answered + 1);
                                EXPECT_EQ(end.ok() ? end.value().result : end.status().ToString(),
                                          length);
                                ++answered;
                              },
                              {.timeout = std::chrono::minutes(1)});
    }
  });
  std::jthread reader([&] {
    while (moving) {
      const std::size_t before = answered;
      const Result<std::string> text = outsider().Read(kGroup, kJournal, "");
      ASSERT_TRUE(text.ok()) << text.status().ToString();
      EXPECT_GE(text.value().size(), before);
    }
  });
  for (int round = 0; round < 2 && !HasFailure(); ++round) {
    for (const auto& change :
         {MemberChange::Replace(kOne, kFour), MemberChange::Replace(kFour, kOne)}) {
      const std::size_t before = answered;
      EXPECT_TRUE(Eventually([&] { return answered > before + 100; }));
      EXPECT_TRUE(cluster.node(2).ChangeMembers(kGroup, change).ok());
    }
    EXPECT_TRUE(Leaves(outsider()));
    EXPECT_TRUE(cluster.node(2).DropLeftGroups(kFour).ok());
  }
  moving = false;
  writer.join();
  reader.join();
  ASSERT_TRUE(Eventually([&] { return answered == expected.size(); }));
  EXPECT_EQ(Must(cluster.node(3).Read(kGroup, kJournal, "")), expected);
}

TEST_F(RoutingTest, ARequestIdExecutesOnceThroughAnyNodeAndAfterRestarts) {
  for (const int id : {1, 2, 3}) AddStoredJournal(cluster.options(id));
  cluster.StartAll();
  const Receipt first = Must(cluster.node(1).Propose(kGroup, kStored, "a", {.request_id = "r"}));
  EXPECT_FALSE(first.repeated);
  const auto expect_repeat = [&](PNode& node) {
    const Receipt again = Must(node.Propose(kGroup, kStored, "a", {.request_id = "r"}));
    EXPECT_TRUE(again.repeated);
    EXPECT_EQ(again.result, "a");
    EXPECT_EQ(again.position, first.position);
    EXPECT_EQ(Must(node.Read(kGroup, kStored, "")), "a");
  };
  // The machines execute nothing again, so the result is from the journal, and then a checkpoint.
  for (const bool checkpoint : {false, true}) {
    for (const int id : {1, 2, 3}) expect_repeat(cluster.node(id));
    for (const int id : {1, 2, 3}) {
      if (checkpoint) Must(cluster.node(id).Checkpoint(kGroup));
    }
    for (const int id : {1, 2, 3}) cluster.Stop(id);
    cluster.StartAll();
  }
  expect_repeat(cluster.Start(cluster.AddJoiner(1)));
}

TEST_F(RoutingTest, TheLimitsOfRequestIdsRefuseAndExecuteNothing) {
  cluster.Configure([](Options& options) { options.request_ids.max_bytes = 1000; });
  cluster.StartAll();
  PNode& node = cluster.node(1);
  const auto long_ago = std::chrono::system_clock::now() - std::chrono::hours(1);
  const Status late =
      node.Propose(kGroup, kJournal, "x", {.request_id = "r", .first_tried = long_ago}).status();
  EXPECT_EQ(late.code(), kTooLate);
  EXPECT_TRUE(late.outcome_unknown());
  const std::string too_long(kMaxRequestIdBytes + 1, 'r');
  EXPECT_EQ(node.Propose(kGroup, kJournal, "x", {.request_id = too_long}).status().code(),
            kInvalidArgument);
  for (const char* id : {"1", "2", "3", "4"})
    Must(node.Propose(kGroup, kJournal, id, {.request_id = id}));
  const Status full = node.Propose(kGroup, kJournal, "x", {.request_id = "5"}).status();
  EXPECT_EQ(full.code(), kTooManyRequestIds);
  EXPECT_FALSE(full.outcome_unknown());
  EXPECT_EQ(Must(node.Propose(kGroup, kJournal, "x", {.request_id = "1"})).result, "1");
  EXPECT_EQ(Must(node.Read(kGroup, kJournal, "")), "1234");
}

}  // namespace
}  // namespace synod::test
