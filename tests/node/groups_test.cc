// Groups that are created and destroyed while their nodes run.
#include <array>
#include <atomic>
#include <filesystem>
#include <future>
#include <thread>
#include <vector>

#include "node/harness.h"

namespace synod::test {
namespace {

using enum StatusCode;
using EventKind::kGroupDestroyed;
using EventKind::kMembershipChanged;
using std::chrono_literals::operator""ms;
using testing::ElementsAre;

// Counts the living machines of created groups. Its snapshot is whatever a test says.
class Counted final : public Journal {
 public:
  using Writer = std::function<Status(SnapshotWriter&)>;

  static void Use(Cluster& cluster, std::atomic<int>& living, const Writer& write = {}) {
    cluster.Configure([&](Options& options) {
      options.state_machines[0].factory = [&living,
                                           write](GroupId group) -> std::unique_ptr<Journal> {
        if (group == kGroup) return std::make_unique<Journal>();
        return std::make_unique<Counted>(living, write);
      };
    });
  }

  Counted(std::atomic<int>& living, Writer write) : living_(living), write_(std::move(write)) {
    ++living_;
  }
  ~Counted() override { --living_; }

  Result<Snapshot> TakeSnapshot() override {
    return write_ ? Snapshot(write_) : Journal::TakeSnapshot();
  }

 private:
  std::atomic<int>& living_;
  Writer write_;
};

bool HasNoCheckpoints(const Options& options) {
  return Eventually([&] { return std::filesystem::is_empty(options.data_dir + "/checkpoints"); });
}

TEST(CreateGroup, LivesOnItsOwnMembersAcrossARestart) {
  Cluster cluster(4);
  cluster.StartAll();
  const Events events(cluster.node(2));
  const GroupId group = Must(cluster.node(1).CreateGroup({Nodes({2, 1}), Nodes({3}), 77}));
  EXPECT_GE(group.value(), std::uint64_t{1} << 63);
  EXPECT_THAT(cluster.node(1).ListGroups(), ElementsAre(kGroup, group));
  EXPECT_EQ(events.Await(kMembershipChanged, group).members,
            (GroupMembers{Nodes({1, 2}), Nodes({3}), 1}));
  ASSERT_TRUE(Joins(cluster.node(3), group));
  EXPECT_EQ(Must(cluster.node(3).Propose(group, kJournal, "a")).result, "1");

  for (const int id : {1, 2, 3, 4}) cluster.Stop(id);
  cluster.StartAll();
  EXPECT_THAT(cluster.node(2).ListGroups(), ElementsAre(kGroup, group));
  EXPECT_EQ(Must(cluster.node(2).Read(group, kJournal, "")), "a");
  PNode& outsider = cluster.node(4);
  EXPECT_THAT(outsider.ListGroups(), ElementsAre(kGroup));
  EXPECT_EQ(Must(outsider.Read(group, kJournal, "")), "a");

  Must(cluster.node(3).ChangeMembers(group, MemberChange::Replace(NodeId{1}, NodeId{4})));
  ASSERT_TRUE(Joins(outsider, group));
  EXPECT_EQ(Must(outsider.Read(group, kJournal, "")), "a");
}

TEST(CreateGroup, AMistakeIsRefusedAndMakesNothing) {
  Cluster cluster(2);
  cluster.StartAll();
  PNode& node = cluster.node(1);
  GroupMembers crowd;
  for (int id = 1; id <= 65; ++id) crowd.voters.emplace_back(id);
  for (const GroupMembers& members :
       {GroupMembers{}, GroupMembers{{}, Nodes({1})}, GroupMembers{Nodes({0, 1})},
        GroupMembers{Nodes({1, 1})}, GroupMembers{Nodes({1, 2}), Nodes({2})}, crowd}) {
    EXPECT_EQ(node.CreateGroup(members).status().code(), kInvalidArgument)
        << testing::PrintToString(members.voters);
  }
  EXPECT_THAT(node.CreateGroup({.voters = Nodes({1, 2, 9})}, {.timeout = 500ms}),
              FailsWith(kDeadlineExceeded, "not up: 9"));
  EXPECT_THAT(node.DestroyGroup(kGroup), FailsWith(kInvalidArgument, "fixed"));
  EXPECT_THAT(node.ListGroups(), ElementsAre(kGroup));
}

TEST(CreateGroup, AFactoryThatThrowsHarmsOnlyThatGroupOnThatNode) {
  std::atomic<bool> failing = true;
  Cluster cluster(3);
  cluster.options(3).state_machines[0].factory = [&](GroupId group) {
    if (group != kGroup && failing) throw std::runtime_error("no database");
    return std::make_unique<Journal>();
  };
  cluster.StartAll();
  const Events events(cluster.node(3));
  EXPECT_THAT(cluster.node(3).CreateGroup({.voters = Nodes({3})}).status().message(),
              testing::HasSubstr("no database"));
  const GroupId group = Must(cluster.node(1).CreateGroup({.voters = Nodes({1, 2, 3})}));
  EXPECT_THAT(events.Await(EventKind::kGroupStopped, group).status.message(),
              testing::HasSubstr("no database"));
  EXPECT_THAT(cluster.node(3).Propose(group, kJournal, "x"),
              FailsWith(kGroupStopped, "no database"));
  EXPECT_TRUE(cluster.node(1).Propose(group, kJournal, "a").ok());
  EXPECT_TRUE(cluster.node(3).Propose(kGroup, kJournal, "b").ok());

  cluster.Stop(3);
  Events(cluster.Start(3)).Await(EventKind::kGroupStopped, group);
  cluster.Stop(3);
  failing = false;
  ASSERT_TRUE(Joins(cluster.Start(3), group));
  EXPECT_EQ(Must(cluster.node(3).Read(group, kJournal, "")), "a");
}

// Node 3 is a voter of a new group, and its factory has yet to return.
class LateMemberTest : public testing::Test {
 protected:
  LateMemberTest() {
    cluster_.options(3).state_machines[0].factory = [this](GroupId group) {
      if (group != kGroup) released_.wait(false);
      return std::make_unique<Journal>([this](const Command& command) {
        if (command.context != nullptr) context_seen_ = command.context;
        return Status::Ok();
      });
    };
    cluster_.StartAll();
    group_ = Must(cluster_.node(1).CreateGroup({.voters = Nodes({1, 2, 3})}));
  }
  ~LateMemberTest() override { Release(); }

  PNode& late() { return cluster_.node(3); }

  void Release() {
    released_ = true;
    released_.notify_all();
  }

  // Makes one of each call that needs the replica. Returns once the node has searched for the
  // group.
  void CallTheReplica() {
    const auto next = [this] {
      std::promise<Status> end;
      ends_.push_back(end.get_future());
      return [end = std::move(end)](const auto& result) mutable { end.set_value(result.status()); };
    };
    late().ReadLogAsync(group_, {}, next());
    late().WaitForAsync(group_, {}, next());
    late().CheckpointAsync(group_, next());
    late().ReadAsync(group_, kJournal, "", next(), {.consistency = Consistency::kLocal});
    late().ReadWithAsync<Journal>(
        group_, kJournal, [](const Journal& journal) { return journal.text(); }, next());
    late().ProposeAsync(group_, kJournal, "a", next(), {.context = this});
    late().ProposeAsync(group_, kJournal, "b", next());
    EXPECT_EQ(Must(late().Read(group_, kJournal, "")), "");
  }

  std::atomic<bool> released_ = false;
  std::atomic<void*> context_seen_ = nullptr;
  Cluster cluster_{3};
  GroupId group_;
  std::vector<std::future<Status>> ends_;
};

TEST_F(LateMemberTest, CallsWaitForTheReplicaAndProposalsKeepTheirOrder) {
  CallTheReplica();
  Release();
  for (std::future<Status>& end : ends_) EXPECT_THAT(end.get(), FailsWith(kOk, ""));
  EXPECT_EQ(context_seen_, this);
  EXPECT_EQ(Must(late().Read(group_, kJournal, "")), "ab");
}

// Its searches cast doubt on the master again and again.
TEST_F(LateMemberTest, AWaitingCallDoesNotKeepProposalsFromANewMaster) {
  cluster_.Stop(2);
  ASSERT_TRUE(Eventually([&] { return Must(late().LocateGroup(group_)).master == NodeId{}; }));
  late().WaitForAsync(group_, {}, nullptr, {.timeout = std::chrono::hours(1)});
  auto proposal = std::async(std::launch::async, [&] {
    return late().Propose(group_, kJournal, "a", {.timeout = std::chrono::minutes(1)});
  });
  EXPECT_FALSE(late().Propose(group_, kJournal, "b", {.timeout = 300ms}).ok());
  cluster_.Start(2);
  EXPECT_THAT(proposal.get(), FailsWith(kOk, ""));
}

TEST_F(LateMemberTest, CallsEndAtTheirDeadlines) {
  Must(late().LocateGroup(group_));
  EXPECT_THAT(late().Checkpoint(group_, {.timeout = 50ms}),
              FailsWith(kDeadlineExceeded, "has yet to make its replica"));
  const Result<Receipt> held =
      late().Propose(group_, kJournal, "a", {.timeout = 50ms, .context = this});
  EXPECT_THAT(held, FailsWith(kDeadlineExceeded, "timed out"));
  EXPECT_FALSE(held.status().outcome_unknown());
  EXPECT_EQ(Must(late().Propose(group_, kJournal, "b")).result, "1");
}

TEST_F(LateMemberTest, AQueryIsChargedUntilItsCallbackRuns) {
  const std::string query(1 << 20, 'q');
  std::promise<std::uint64_t> charged;
  std::promise<void> ended;
  // This callback holds the notifier, and so the read's callback, until the read has timed out.
  late().LocateGroupAsync(group_, [&](const Result<GroupLocation>&) {
    late().ReadAsync(group_, kJournal, query,
                     [&](const Result<std::string>&) { ended.set_value(); },
                     {.timeout = 0ms, .consistency = Consistency::kLocal});
    std::atomic<bool> routed = false;
    late().ProposeAsync(group_, kJournal, "", [&](const Result<Receipt>&) { routed = true; });
    EXPECT_TRUE(Eventually([&] { return routed.load(); }));  // It has taken several rounds.
    charged.set_value(Must(late().GetNodeStatus()).queued_bytes);
  });
  EXPECT_GE(charged.get_future().get(), query.size());
  ended.get_future().wait();
}

TEST_F(LateMemberTest, CallsEndWithTheGroup) {
  CallTheReplica();
  Must(cluster_.node(1).DestroyGroup(group_));
  for (std::future<Status>& end : ends_) {
    EXPECT_THAT(end.get(), FailsWith(kUnknownGroup, "destroyed"));
  }
  EXPECT_THAT(late().GetGroupStatus(group_), FailsWith(kUnknownGroup, "destroyed"));
}

TEST_F(LateMemberTest, CallsEndWhenTheNodeIsRemoved) {
  CallTheReplica();
  Must(cluster_.node(1).ChangeMembers(group_, MemberChange::Remove(kThree)));
  EXPECT_THAT(ends_.back().get(), FailsWith(kOk, ""));
  ends_.pop_back();
  for (std::future<Status>& end : ends_) {
    EXPECT_THAT(end.get(), FailsWith(kNotMember, "1, 2"));
  }
}

TEST_F(LateMemberTest, CallsEndWithTheNode) {
  CallTheReplica();
  auto stop = std::async(std::launch::async, [this] { return late().Stop(); });
  EXPECT_TRUE(Eventually([this] { return !late().GetNodeStatus().ok(); }));
  Release();
  stop.wait();
  for (std::future<Status>& end : ends_) EXPECT_EQ(end.get().code(), kStopped);
}

TEST(DestroyGroup, EndsItEverywhereAndForGood) {
  std::atomic<int> living = 0;
  Cluster cluster(3);
  Counted::Use(cluster, living);
  cluster.StartAll();
  const GroupId group = Must(cluster.node(3).CreateGroup({.voters = Nodes({1, 2, 3})}));
  ASSERT_TRUE(cluster.node(3).Propose(group, kJournal, "a").ok());
  ASSERT_TRUE(cluster.node(3).Checkpoint(group).ok());
  for (const int id : {1, 2}) ASSERT_TRUE(Joins(cluster.node(id), group));
  EXPECT_EQ(living, 3);
  cluster.Stop(3);

  std::promise<Status> pending;
  cluster.node(2).WaitForAsync(
      group, {1000}, [&](const Result<Position>& waited) { pending.set_value(waited.status()); });
  EXPECT_EQ(Must(cluster.node(1).DestroyGroup(group)), group);
  EXPECT_THAT(pending.get_future().get(), FailsWith(kUnknownGroup, "destroyed"));
  EXPECT_TRUE(Eventually([&] { return living == 0; }));

  // Node 3 has missed it, and learns of it from nodes that have restarted since.
  for (int start = 0; start < 2; ++start) {
    for (const int id : {1, 2, 3}) cluster.Stop(id);
    cluster.StartAll();
    for (const int id : {1, 2, 3}) {
      PNode& node = cluster.node(id);
      Events(node).Await(kGroupDestroyed, group);
      EXPECT_THAT(node.ListGroups(), ElementsAre(kGroup));
      EXPECT_THAT(node.Propose(group, kJournal, "x"), FailsWith(kUnknownGroup, "destroyed"));
      EXPECT_EQ(node.GetGroupStatus(group).status().code(), kUnknownGroup);
      EXPECT_EQ(Must(node.DestroyGroup(group)), group);
    }
    EXPECT_TRUE(Eventually([&] { return living == 0; }));
    EXPECT_TRUE(HasNoCheckpoints(cluster.options(3)));
  }
}

TEST(DestroyGroup, AMachineOutlivesItsSnapshotAndThenGoes) {
  std::atomic<int> living = 0;
  std::atomic<bool> writing = false;
  std::atomic<bool> released = false;
  Cluster cluster(1);
  Counted::Use(cluster, living, [&](SnapshotWriter& out) {
    writing = true;
    EXPECT_TRUE(Eventually([&] { return released.load(); }));
    EXPECT_EQ(living, 1);
    writing = false;
    return out.Append("part", "x");
  });
  cluster.options(1).checkpoints.max_concurrent = 1;  // So that a slot that is not freed shows.
  PNode& node = cluster.Start(1);
  const GroupId group = Must(node.CreateGroup({.voters = Nodes({1})}));
  ASSERT_TRUE(node.Propose(group, kJournal, "a").ok());
  auto call = std::async(std::launch::async, [&] { return node.Checkpoint(group); });
  ASSERT_TRUE(Eventually([&] { return writing.load(); }));
  EXPECT_TRUE(node.DestroyGroup(group).ok());
  EXPECT_EQ(call.get().status().code(), kUnknownGroup);
  EXPECT_TRUE(node.Propose(kGroup, kJournal, "others go on").ok());
  released = true;
  Events(node).Await(kGroupDestroyed, group);
  EXPECT_EQ(living, 0);
  EXPECT_FALSE(writing);
  EXPECT_TRUE(HasNoCheckpoints(cluster.options(1)));
  EXPECT_TRUE(node.Checkpoint(kGroup).ok());
}

TEST(DestroyGroup, EveryCallThatRacesWithItEndsOnce) {
  std::atomic<int> living = 0;
  std::atomic<int> open = 0;
  std::atomic<int> successes = 0;
  Cluster cluster(3);
  Counted::Use(cluster, living);
  cluster.StartAll();
  const auto ended = [&](const auto& result) {
    if (result.ok()) {
      ++successes;
    } else {
      EXPECT_THAT(result, FailsWith(kUnknownGroup, "group"));
    }
    --open;
  };
  std::atomic<GroupId> latest = kGroup;
  const auto call_everything = [&](const std::stop_token& stop, int id) {
    PNode& node = cluster.node(id);
    while (!stop.stop_requested()) {
      for (const GroupId group : {node.ListGroups().back(), latest.load()}) {
        open += 4;
        node.ProposeAsync(group, kJournal, "x", ended);
        node.ReadAsync(group, kJournal, "", ended);
        node.ReadLogAsync(group, {}, ended);
        node.CheckpointAsync(group, ended);
        node.IsMaster(group);
        node.Unsubscribe(node.Subscribe([](const Event&) {}));
        if (const auto status = node.GetGroupStatus(group); status.ok()) {
          EXPECT_THAT(status.value().members, HasMembers({1, 2, 3}));
        }
      }
      EXPECT_TRUE(Eventually([&] { return open < 50; }));
    }
  };
  Must(cluster.node(1).Propose(kGroup, kJournal, ""));
  for (const int id : {2, 3}) ASSERT_TRUE(Joins(cluster.node(id)));
  {
    const std::array callers{std::jthread(call_everything, 1), std::jthread(call_everything, 2)};
    for (int round = 0; round < 12; ++round) {
      PNode& destroyer = cluster.node((round + 1) % 3 + 1);
      latest = Must(cluster.node(round % 3 + 1).CreateGroup({.voters = Nodes({1, 2, 3})}));
      ASSERT_TRUE(Joins(destroyer, latest));
      const int goal = successes + 20;
      ASSERT_TRUE(Eventually([&] { return successes > goal; }));
      Must(destroyer.DestroyGroup(latest));
    }
  }
  EXPECT_TRUE(Eventually([&] { return open == 0 && living == 0; }));
  for (const int id : {1, 2, 3}) cluster.Stop(id);
  EXPECT_EQ(open, 0);
}

TEST(Stop, EndsCreationsAndDestructionsAtAnyStage) {
  std::atomic<int> living = 0;
  Cluster cluster(1);
  Counted::Use(cluster, living);
  for (int round = 0; round < 5; ++round) {
    PNode& node = cluster.Start(1);
    std::atomic<int> open = 20;
    const auto ended = [&](const Result<GroupId>& group) {
      EXPECT_THAT(group.status().code(), testing::AnyOf(kOk, kStopped));
      --open;
    };
    for (int i = 0; i < 20; ++i) {
      node.CreateGroupAsync({.voters = Nodes({1})}, [&](const Result<GroupId>& group) {
        group.ok() ? node.DestroyGroupAsync(group.value(), ended) : ended(group);
      });
    }
    EXPECT_TRUE(Eventually([&] { return open <= 20 - round; }));
    cluster.Stop(1);
    EXPECT_EQ(open, 0);
    EXPECT_EQ(living, 0);
  }
}

}  // namespace
}  // namespace synod::test
