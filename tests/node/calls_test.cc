// Proposals, reads and events through the public API.
#include <algorithm>
#include <atomic>
#include <future>

#include "node/harness.h"

namespace synod::test {
namespace {

using enum StatusCode;
using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;

// The hashes are XXH64's published answers for these inputs.
TEST(GroupOf, IsFixed) {
  constexpr std::uint64_t kAll = ~std::uint64_t{0};
  EXPECT_EQ(GroupOf("", kAll), GroupId{0xef46db3751d8e999});
  EXPECT_EQ(GroupOf("a", kAll), GroupId{0xd24ec4f1a98c6e5b});
  EXPECT_EQ(GroupOf("abc", kAll), GroupId{0x44bc2cf5ad770999});
  EXPECT_EQ(GroupOf("", 16), GroupId{9});
  EXPECT_EQ(GroupOf("a", 16), GroupId{11});
  EXPECT_EQ(GroupOf("abc", 1000), GroupId{0x44bc2cf5ad770999 % 1000});
}

TEST(Propose, WorksOnEveryNodeAndSurvivesARestartOfAll) {
  Cluster cluster(3);
  cluster.StartAll();
  std::string expected;
  for (const int id : {1, 2, 3}) {
    expected += std::to_string(id);
    EXPECT_EQ(cluster.node(id).Propose(kGroup, kJournal, std::to_string(id)).value().result,
              std::to_string(id));
    EXPECT_EQ(cluster.node(id % 3 + 1).Read(kGroup, kJournal, "").value(), expected);
  }
  for (const int id : {1, 2, 3}) cluster.Stop(id);
  cluster.Start(2);
  EXPECT_EQ(cluster.Start(3).Read(kGroup, kJournal, "").value(), "123");
}

TEST(Propose, TakesEmptyAndLargestValuesAndRefusesTheRest) {
  Cluster cluster(3);
  cluster.Configure([](Options& options) {
    options.RegisterStateMachine(Smid{2}, [](GroupId) { return nullptr; });
  });
  cluster.StartAll();
  PNode& node = cluster.node(cluster.AwaitMaster() % 3 + 1);
  const std::string largest(16 << 20, 'x');
  EXPECT_EQ(node.Propose(kGroup, kJournal, "").value().result, "0");
  EXPECT_EQ(node.Propose(kGroup, kJournal, largest, {.timeout = 60s}).value().result, "16777216");
  EXPECT_THAT(node.Propose(kGroup, kJournal, largest + "x"), FailsWith(kValueTooLarge, "16777216"));
  EXPECT_THAT(node.Read(kGroup, kJournal, largest + "x"), FailsWith(kValueTooLarge, "16777216"));
  EXPECT_THAT(node.Propose(GroupId{1}, kJournal, "x"), FailsWith(kUnknownGroup, "no group 1"));
  EXPECT_THAT(node.Propose(kGroup, Smid{2}, "x"), FailsWith(kUnknownStateMachine, "SMID 2"));
  EXPECT_THAT(node.Read(kGroup, Smid{3}, ""), FailsWith(kUnknownStateMachine, "SMID 3"));
  EXPECT_FALSE(node.IsMaster(GroupId{1}));
}

Status Refusal(PNode& node, const std::string& value, const ProposeOptions& options = {}) {
  Status status = node.Propose(kGroup, kJournal, value, options).status();
  EXPECT_FALSE(status.outcome_unknown()) << status.ToString();
  return status;
}

TEST(Propose, EachLimitHasItsOwnRefusal) {
  Cluster cluster(3);
  cluster.options(1).limits = {.max_value_bytes = 1 << 20, .max_waiters = 2};
  cluster.options(1).memory_budget_bytes = 4 << 20;
  PNode& node = cluster.Start(1);
  EXPECT_EQ(Refusal(node, "x", {.timeout = 0s}).code(), kDeadlineUnreachable);
  EXPECT_THAT(Refusal(node, "x", {.timeout = 5ms}), FailsWith(kDeadlineExceeded, "no master"));
  node.ProposeAsync(kGroup, kJournal, "x", nullptr, {.timeout = 600s});
  EXPECT_EQ(Refusal(node, std::string(1 << 20, 'x')).code(), kOverBudget);
  node.ProposeAsync(kGroup, kJournal, "x", nullptr, {.timeout = 600s});
  EXPECT_EQ(Refusal(node, "x").code(), kTooManyWaiters);
}

TEST(Execute, AnErrorIsRetriedWhileCallersAreTurnedAway) {
  std::atomic<bool> failing = true;
  Cluster cluster(
      1, [&](const Command&) { return failing ? Status(kNoSpace, "disk full") : Status::Ok(); });
  cluster.options(1).limits.max_wait = 1ms;
  PNode& node = cluster.Start(1);
  cluster.AwaitMaster();
  std::promise<Result<Receipt>> first;
  node.ProposeAsync(kGroup, kJournal, "a",
                    [&](Result<Receipt> receipt) { first.set_value(std::move(receipt)); },
                    {.timeout = 600s});
  EXPECT_TRUE(
      Eventually([&] { return node.GetGroupStatus(kGroup).value().error.code() == kNoSpace; }));
  EXPECT_TRUE(Eventually([&] {
    return node.Propose(kGroup, kJournal, "", {.timeout = 1ms}).status().code() == kWaitTooLong;
  }));
  failing = false;
  EXPECT_EQ(first.get_future().get().value().result, "1");
  EXPECT_TRUE(node.GetGroupStatus(kGroup).value().error.ok());
}

TEST(Execute, AnExceptionStopsThatGroupOnThatNode) {
  Cluster cluster(3, [](const Command& command) {
    if (command.context != nullptr) throw std::runtime_error("boom");
    return Status::Ok();
  });
  cluster.Configure([](Options& options) { options.group_count = 2; });
  cluster.StartAll();
  const int id = cluster.AwaitMaster();
  PNode& node = cluster.node(id);
  const Result<Receipt> receipt = node.Propose(kGroup, kJournal, "a", {.context = &cluster});
  EXPECT_THAT(receipt, FailsWith(kGroupStopped, "boom"));
  EXPECT_TRUE(receipt.status().outcome_unknown());
  EXPECT_THAT(Refusal(node, "b"), FailsWith(kGroupStopped, "boom"));
  EXPECT_FALSE(node.IsMaster(kGroup));
  EXPECT_EQ(node.GetGroupStatus(kGroup).value().pin, LogPin::kStopped);
  EXPECT_TRUE(node.Propose(GroupId{1}, kJournal, "other").ok());
  EXPECT_EQ(cluster.node(id % 3 + 1).Propose(kGroup, kJournal, "c").value().result, "2");
}

TEST(Execute, AnUnknownSmidInTheLogStopsTheGroupAndIsNotSkipped) {
  Cluster cluster(1);
  ASSERT_TRUE(cluster.Start(1).Propose(kGroup, kJournal, "kept").ok());
  cluster.Stop(1);
  cluster.options(1).state_machines[0].smid = Smid{2};
  EXPECT_THAT(cluster.Start(1).Read(kGroup, Smid{2}, ""), FailsWith(kGroupStopped, "SMID 1"));
  cluster.Stop(1);
  cluster.options(1).state_machines[0].smid = kJournal;
  EXPECT_EQ(cluster.Start(1).Read(kGroup, kJournal, "").value(), "kept");
}

TEST(Read, RunsATypedFunction) {
  struct Other : Journal {};
  Cluster cluster(1);
  PNode& node = cluster.Start(1);
  ASSERT_TRUE(node.Propose(kGroup, kJournal, "abc").ok());
  const auto size = [](Journal& journal) { return journal.text().size(); };
  EXPECT_EQ(node.ReadWith<Journal>(kGroup, kJournal, size).value(), 3);
  EXPECT_THAT(node.ReadWith<Other>(kGroup, kJournal, size), FailsWith(kInvalidArgument, "type"));
  EXPECT_THAT(node.ReadWith<Journal>(kGroup, kJournal, [](Journal& j) { return j.text().at(9); }),
              FailsWith(kStateMachineError, "threw"));
  std::promise<std::size_t> answer;
  node.ReadWithAsync<Journal>(kGroup, kJournal, size, [&](const Result<std::size_t>& read) {
    answer.set_value(read.value());
  });
  EXPECT_EQ(answer.get_future().get(), 3);
}

TEST(Callbacks, EveryCallFromEveryKindWorksOrFailsAtOnce) {
  std::atomic<int> answered = 0;
  std::atomic<PNode*> running = nullptr;
  const auto call_everything = [&] {
    PNode& node = *running;
    EXPECT_EQ(node.Propose(kGroup, kJournal, "").status().code(), kWouldDeadlock);
    EXPECT_EQ(node.Read(kGroup, kJournal, "").status().code(), kWouldDeadlock);
    EXPECT_EQ(node.Stop().code(), kWouldDeadlock);
    EXPECT_EQ(node.Checkpoint(kGroup).status().code(), kWouldDeadlock);
    EXPECT_EQ(node.ReadLog(kGroup, {}).status().code(), kWouldDeadlock);
    EXPECT_EQ(node.WaitFor(kGroup, {}).status().code(), kWouldDeadlock);
    const MemberChange change = MemberChange::AddVoter(NodeId{1});
    EXPECT_EQ(node.ChangeMembers(kGroup, change).status().code(), kWouldDeadlock);
    EXPECT_EQ(node.ChangeAllGroups(change).status().code(), kWouldDeadlock);
    EXPECT_EQ(node.CreateGroup({.voters = Nodes({1})}).status().code(), kWouldDeadlock);
    EXPECT_EQ(node.DestroyGroup(kGroup).status().code(), kWouldDeadlock);
    EXPECT_THAT(node.ListGroups(), testing::Contains(kGroup));
    EXPECT_TRUE(node.GetGroupStatus(kGroup).ok());
    EXPECT_FALSE(node.IsMaster(GroupId{7}));
    node.Unsubscribe(node.Subscribe([](const Event&) {}));
    const auto count = [&](const auto& result) { answered += result.ok() ? 1 : 0; };
    node.ProposeAsync(kGroup, kJournal, "", count);
    node.ReadAsync(kGroup, kJournal, "", count);
  };
  Cluster cluster(1, [&](const Command& command) {
    if (command.value == "call") call_everything();
    return Status::Ok();
  });
  PNode& node = cluster.Start(1);
  running = &node;
  const auto callback = [&](const auto&) { call_everything(); };
  node.ProposeAsync(kGroup, kJournal, "call", callback);
  node.ProposeAsync(GroupId{7}, kJournal, "refused", callback);
  node.ReadAsync(kGroup, kJournal, "", callback);
  node.ReadAsync(kGroup, kJournal, "expires", callback, {.timeout = 1ms, .at_least = {1000}});
  node.Subscribe([&](const Event& event) {
    if (event.kind == EventKind::kMembershipChanged && event.group == kGroup) call_everything();
  });
  node.ChangeMembersAsync(kGroup, MemberChange::AddVoter(NodeId{1}), callback);
  node.ChangeAllGroupsAsync(MemberChange::AddVoter(NodeId{1}), callback);
  node.CreateGroupAsync({.voters = Nodes({1})}, [&](const Result<GroupId>& group) {
    call_everything();
    node.DestroyGroupAsync(group.value(), callback);
  });
  EXPECT_TRUE(Eventually([&] { return answered == 2 * 10; }));

  bool ended = false;
  const auto during_stop = [&](const Result<std::string>&) {
    EXPECT_EQ(node.Propose(kGroup, kJournal, "").status().code(), kStopped);
    EXPECT_EQ(node.Stop().code(), kWouldDeadlock);
    ended = true;
  };
  node.ReadAsync(kGroup, kJournal, "", during_stop, {.timeout = 600s, .at_least = {1000}});
  EXPECT_TRUE(node.Stop().ok());
  EXPECT_TRUE(ended);
}

TEST(Callbacks, OneThatThrowsIsLoggedAndHarmsNothing) {
  Cluster cluster(1);
  PNode& node = cluster.Start(1);
  node.ProposeAsync(kGroup, kJournal, "a",
                    [owned = std::make_unique<int>()](const Result<Receipt>&) {
                      throw std::runtime_error("oops");
                    });
  EXPECT_EQ(node.Propose(kGroup, kJournal, "b").value().result, "2");
  EXPECT_TRUE(Eventually([&] { return cluster.log().Said("a callback threw: oops"); }));
}

TEST(Masters, MoveOnRequestAndAtAStop) {
  Cluster cluster(3);
  cluster.Configure([](Options& options) { options.lease = 10s; });  // Waiting one out would fail.
  cluster.options(3).master_priority = 0;
  cluster.StartAll();
  PNode& node = cluster.node(3);
  const Term term = node.TransferMaster(kGroup, NodeId{2}).value();
  EXPECT_EQ(cluster.AwaitMaster(), 2);
  EXPECT_EQ(node.Propose(kGroup, kJournal, "a", {.if_term = term}).value().term, term);
  EXPECT_THAT(node.TransferMaster(kGroup, NodeId{3}), FailsWith(kInvalidArgument, "priority 0"));
  EXPECT_THAT(node.TransferMaster(kGroup, NodeId{}), FailsWith(kInvalidArgument, "node 0"));
  EXPECT_GT(cluster.node(2).Resign(kGroup).value(), term);
  EXPECT_EQ(cluster.AwaitMaster(), 1);
  cluster.Stop(1);
  EXPECT_EQ(node.Propose(kGroup, kJournal, "b", {.timeout = 8s}).value().result, "2");
  node.SetMasterPriority(1);
  cluster.node(2).SetMasterPriority(0);
  EXPECT_TRUE(Eventually([&] { return node.IsMaster(kGroup); }));
}

TEST(Events, StartWithThePresentAndFollowTheMaster) {
  std::mutex mutex;
  std::vector<Event> events;
  const auto saw = [&](EventKind kind, int node) {
    return Eventually([&] {
      const std::lock_guard lock(mutex);
      return std::ranges::any_of(events, [&](const Event& event) {
        return event.kind == kind && event.node == NodeId{node};
      });
    });
  };
  Cluster cluster(3);
  cluster.StartAll();
  const int first = cluster.AwaitMaster();
  cluster.node(first % 3 + 1).Subscribe([&](const Event& event) {
    const std::lock_guard lock(mutex);
    events.push_back(event);
  });
  EXPECT_TRUE(saw(EventKind::kMembershipChanged, 0));
  EXPECT_TRUE(saw(EventKind::kMasterChanged, first));
  EXPECT_TRUE(saw(EventKind::kPeerUp, first));
  cluster.Stop(first);
  EXPECT_TRUE(saw(EventKind::kPeerDown, first));
  EXPECT_TRUE(saw(EventKind::kMasterChanged, cluster.AwaitMaster()));

  const std::lock_guard lock(mutex);
  Term last;
  for (const Event& event : events) {
    if (event.term == Term{}) continue;
    EXPECT_GE(event.term, last);
    last = event.term;
  }
}

TEST(Calls, OnlyTheMasterHasATermToFenceWith) {
  Cluster cluster(3);
  cluster.StartAll();
  const Term term = Must(cluster.node(1).TransferMaster(kGroup, kTwo));
  EXPECT_TRUE(Eventually([&] { return cluster.node(2).MasterTerm(kGroup) >= term; }));
  EXPECT_EQ(cluster.node(1).MasterTerm(kGroup), std::nullopt);
  EXPECT_EQ(cluster.node(2).MasterTerm(GroupId{9}), std::nullopt);
}

TEST(Calls, AWaitCanBringANodeUpToDateWithoutAPosition) {
  Cluster cluster(3);
  cluster.StartAll();
  WaitOptions current{.consistency = Consistency::kLinearizable};
  for (int i = 0; i < 30; ++i) {
    const Position written = Must(cluster.node(1 + i % 2).Propose(kGroup, kJournal, "x")).position;
    EXPECT_GE(Must(cluster.node(3).WaitFor(kGroup, {}, current)), written);
  }
  cluster.Stop(1);
  cluster.Stop(2);
  current.timeout = std::chrono::milliseconds(50);
  const Status alone = cluster.node(3).WaitFor(kGroup, {}, current).status();
  EXPECT_THAT(alone, FailsWith(StatusCode::kDeadlineExceeded, ""));
  EXPECT_FALSE(alone.overloaded());
  EXPECT_TRUE(Status(StatusCode::kOverBudget, "").overloaded());
}

}  // namespace
}  // namespace synod::test
