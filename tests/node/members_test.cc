// Changes of members through the public API.
#include <algorithm>
#include <atomic>
#include <future>

#include "node/harness.h"

namespace synod::test {
namespace {

using enum StatusCode;
using EventKind::kMembershipChanged;
using std::chrono_literals::operator""ms;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr NodeId kAbsent{9};

GroupMembers MembersOf(const PNode& node, GroupId group = kGroup) {
  return Must(node.GetGroupStatus(group)).members;
}

TEST(ChangeMembers, AnObserverServesAndEachStepStartsATerm) {
  Cluster cluster(1);
  PNode& node = cluster.Start(1);
  const Events events(node);
  Term term = Must(node.Propose(kGroup, kJournal, "a")).term;
  const auto step = [&](const MemberChange& change) {
    GroupMembers members = Must(node.ChangeMembers(kGroup, change));
    EXPECT_EQ(MembersOf(node), members);
    events.Await(kMembershipChanged, kGroup, [&](const Event& e) { return e.members == members; });
    const Term earlier = std::exchange(term, Must(node.Propose(kGroup, kJournal, "")).term);
    EXPECT_GT(term, earlier);
    return members;
  };
  PNode& other = cluster.Start(cluster.AddJoiner(1));

  EXPECT_EQ(step(MemberChange::AddObserver(kTwo)), (GroupMembers{{kOne}, {kTwo}, 2}));
  ASSERT_TRUE(Joins(other));
  EXPECT_EQ(Must(other.Propose(kGroup, kJournal, "b")).result, "2");
  EXPECT_EQ(Must(other.Read(kGroup, kJournal, "")), "ab");
  EXPECT_THAT(node.TransferMaster(kGroup, kTwo), FailsWith(kInvalidArgument, "2"));

  EXPECT_EQ(step(MemberChange::Promote(kTwo)), (GroupMembers{{kOne, kTwo}, {}, 3}));
  EXPECT_EQ(step(MemberChange::Demote(kOne)), (GroupMembers{{kTwo}, {kOne}, 4}));
  EXPECT_EQ(cluster.AwaitMaster(), 2);
  EXPECT_EQ(step(MemberChange::Replace(kTwo, kOne)), (GroupMembers{{kOne}, {}, 5}));
  cluster.Stop(2);
  EXPECT_EQ(Must(node.Propose(kGroup, kJournal, "c")).result, "3");
}

TEST(ChangeMembers, AGoalThatIsReachedChangesNothing) {
  Cluster cluster(2);
  cluster.StartAll();
  PNode& node = cluster.node(cluster.AwaitMaster() % 2 + 1);
  for (const MemberChange& change :
       {MemberChange::AddVoter(kTwo), MemberChange::AddObserver(kTwo), MemberChange::Promote(kTwo),
        MemberChange::Readmit(kTwo), MemberChange::Remove(kAbsent),
        MemberChange::Replace(kAbsent, kTwo)}) {
    EXPECT_EQ(Must(node.ChangeMembers(kGroup, change)), (GroupMembers{{kOne, kTwo}, {}, 1}));
  }
  EXPECT_THAT(node.ChangeMembers(kGroup, MemberChange::Replace(kOne, kTwo)),
              FailsWith(kInvalidArgument, "votes already"));
}

TEST(ChangeMembers, AMistakeIsRefusedAndChangesNothing) {
  Cluster cluster(1);
  PNode& node = cluster.Start(1);
  for (const MemberChange& change :
       {MemberChange::Remove(kOne), MemberChange::Demote(kOne), MemberChange::Promote(kAbsent),
        MemberChange::Demote(kAbsent), MemberChange::Readmit(kAbsent), MemberChange::AddVoter({}),
        MemberChange::Replace(kOne, kOne), MemberChange::Replace(kOne, {}),
        MemberChange{MemberChange::Kind{99}, kOne}}) {
    const Status status = node.ChangeMembers(kGroup, change).status();
    EXPECT_EQ(status.code(), kInvalidArgument) << static_cast<int>(change.kind);
    EXPECT_FALSE(status.outcome_unknown()) << status.ToString();
  }
  EXPECT_THAT(node.ChangeMembers(GroupId{1}, MemberChange::AddVoter(kOne)),
              FailsWith(kUnknownGroup, "group 1"));
  const auto waited = node.ChangeMembers(kGroup, MemberChange::AddVoter(kAbsent), {300ms});
  EXPECT_THAT(waited, FailsWith(kDeadlineExceeded, "node 9"));
  EXPECT_TRUE(waited.status().outcome_unknown());
  EXPECT_EQ(MembersOf(node), (GroupMembers{{kOne}, {}, 1}));
}

TEST(ChangeMembers, OfTwoChangesFromOneVersionOneWins) {
  Cluster cluster(3);
  cluster.StartAll();
  cluster.AwaitPeers();
  const auto demote = [&](int id) {
    return cluster.node(id).ChangeMembers(kGroup, MemberChange::Demote(NodeId{id}),
                                          {.if_version = 1});
  };
  auto racing = std::async(std::launch::async, demote, 1);
  const Result<GroupMembers> second = demote(2);
  const Result<GroupMembers> first = racing.get();
  EXPECT_EQ(Must(first.ok() ? first : second).version, 2);
  const Status lost = (first.ok() ? second : first).status();
  EXPECT_THAT(lost, FailsWith(kVersionChanged, "version"));
  EXPECT_FALSE(lost.outcome_unknown());
}

TEST(ChangeMembers, LeavingNoReachableMajorityTakesForce) {
  Cluster cluster(3);
  cluster.StartAll();
  PNode& node = cluster.node(1);
  ASSERT_TRUE(cluster.node(3).Propose(kGroup, kJournal, "a").ok());
  cluster.Stop(3);
  ASSERT_TRUE(node.TransferMaster(kGroup, kOne).ok());
  const Events events(node);
  events.Await(EventKind::kPeerDown, {}, [](const Event& event) { return event.node == kThree; });

  const auto refused = node.ChangeMembers(kGroup, MemberChange::Remove(kTwo));
  EXPECT_EQ(refused.status().code(), kNoMajority);
  EXPECT_FALSE(refused.status().outcome_unknown());
  EXPECT_EQ(MembersOf(node).version, 1);

  auto forced = std::async(std::launch::async, [&] {
    return node.ChangeMembers(kGroup, MemberChange::Remove(kTwo), {.force = true});
  });
  ASSERT_TRUE(Leaves(cluster.node(2)));
  EXPECT_FALSE(node.Read(kGroup, kJournal, "", {.timeout = 100ms}).ok());
  cluster.Start(3);
  EXPECT_THAT(Must(forced.get()), HasMembers({1, 3}));
  EXPECT_EQ(Must(node.Propose(kGroup, kJournal, "b")).result, "2");
}

TEST(ChangeMembers, AMasterRemovesItselfSaysSoAndCanReturn) {
  Cluster cluster(3);
  cluster.StartAll();
  cluster.AwaitPeers();
  const int id = cluster.AwaitMaster();
  PNode& other = cluster.node(id % 3 + 1);
  const Events events(cluster.node(id));
  ASSERT_TRUE(cluster.node(id).Propose(kGroup, kJournal, "a").ok());
  std::promise<Status> pending;
  cluster.node(id).WaitForAsync(
      kGroup, {1000}, [&](const Result<Position>& waited) { pending.set_value(waited.status()); });
  const GroupMembers members =
      Must(cluster.node(id).ChangeMembers(kGroup, MemberChange::Remove(NodeId{id})));
  EXPECT_EQ(members.voters.size(), 2);
  EXPECT_EQ(pending.get_future().get().code(), kNotMember);
  const auto removal = [](const Event& event) { return event.status.code() == kNotMember; };
  EXPECT_EQ(events.Await(kMembershipChanged, kGroup, removal).members, members);
  ASSERT_TRUE(other.Propose(kGroup, kJournal, "b").ok());

  for (int start = 0; start < 2; ++start) {
    PNode& node = cluster.node(id);
    for (const Status& status :
         {node.Read(kGroup, kJournal, "", {.consistency = Consistency::kLocal}).status(),
          node.ReadLog(kGroup, {}).status(), node.Checkpoint(kGroup).status(),
          Must(node.GetGroupStatus(kGroup)).error}) {
      EXPECT_THAT(status, FailsWith(kNotMember, "voters")) << "start " << start;
      EXPECT_FALSE(status.outcome_unknown());
    }
    EXPECT_EQ(Must(node.Read(kGroup, kJournal, "")), "ab");
    EXPECT_FALSE(node.IsMaster(kGroup));
    EXPECT_THAT(node.ListGroups(), IsEmpty());
    cluster.Stop(id);
    cluster.Start(id);
  }

  EXPECT_THAT(Must(other.ChangeMembers(kGroup, MemberChange::AddVoter(NodeId{id}))),
              HasMembers({1, 2, 3}));
  ASSERT_TRUE(Joins(cluster.node(id)));
  ASSERT_TRUE(cluster.node(id).Propose(kGroup, kJournal, "c").ok());
  EXPECT_EQ(Must(cluster.node(id).Read(kGroup, kJournal, "")), "abc");
}

TEST(ChangeAllGroups, ReportsProgressAndGoesOnWhereItStopped) {
  constexpr std::uint64_t kGroups = 40;
  Cluster cluster(3);
  cluster.Configure([&](Options& options) { options.group_count = kGroups; });
  cluster.StartAll();
  PNode& joiner = cluster.Start(cluster.AddJoiner(1));
  PNode& node = cluster.node(2);
  const MemberChange change = MemberChange::Replace(kThree, kFour);
  const GroupMembers early = Must(node.ChangeMembers(GroupId{5}, change));
  const GroupId apart = Must(node.CreateGroup({.voters = Nodes({1, 2})}));

  std::vector<std::uint64_t> done;
  const auto note = [&](const ChangeProgress& progress) {
    EXPECT_EQ(node.ChangeAllGroups(change).status().code(), kWouldDeadlock);
    done.push_back(progress.groups_done);
  };
  const ChangeProgress end = Must(node.ChangeAllGroups(change, {.on_progress = note}));
  EXPECT_EQ(end.groups_done, end.groups);
  ASSERT_GE(done.size(), kGroups - 1);
  EXPECT_EQ(done.back(), end.groups);
  EXPECT_EQ(std::ranges::adjacent_find(done, std::greater_equal()), done.end());

  for (std::uint64_t group = 0; group < kGroups; ++group) {
    EXPECT_THAT(MembersOf(node, GroupId{group}), HasMembers({1, 2, 4})) << group;
  }
  EXPECT_EQ(MembersOf(node, GroupId{5}), early);
  EXPECT_THAT(MembersOf(node, apart), HasMembers({1, 2}));
  EXPECT_TRUE(Eventually([&] { return joiner.ListGroups().size() == kGroups; }));
  EXPECT_TRUE(Eventually([&] { return cluster.node(3).ListGroups().empty(); }));
  for (const int id : {2, 3}) EXPECT_TRUE(cluster.node(id).ChangeAllGroups(change).ok()) << id;
}

TEST(ChangeAllGroups, AFailureAfterAChangeIsNotCertain) {
  Cluster cluster(2);
  cluster.StartAll();
  PNode& node = cluster.node(2);
  const GroupId alone = Must(node.CreateGroup({.voters = {kTwo}}));
  const Status status = node.ChangeAllGroups(MemberChange::Demote(kTwo)).status();
  EXPECT_THAT(status, FailsWith(kInvalidArgument, std::to_string(alone.value())));
  if (!status.outcome_unknown()) {
    // This one follows any change that was under way.
    EXPECT_EQ(Must(node.ChangeMembers(kGroup, MemberChange::Promote(kTwo))).version, 1);
  }
}

TEST(Stop, EndsPendingChanges) {
  Cluster cluster(1);
  PNode& node = cluster.Start(1);
  cluster.AwaitMaster();
  std::atomic<int> ended = 0;
  const auto count = [&](const auto& result) {
    EXPECT_EQ(result.status().code(), kStopped);
    ++ended;
  };
  const auto call_each = [&] {
    constexpr auto kForEver = std::chrono::nanoseconds::max();
    node.ChangeMembersAsync(kGroup, MemberChange::AddVoter(kAbsent), count, {kForEver});
    node.ChangeAllGroupsAsync(MemberChange::AddVoter(kAbsent), count, {kForEver});
    node.CreateGroupAsync({.voters = {kOne, kAbsent}}, count, {kForEver});
  };
  call_each();
  call_each();
  node.ChangeMembersAsync(kGroup, MemberChange::AddVoter(kAbsent), nullptr);
  EXPECT_TRUE(node.Propose(kGroup, kJournal, "not held up").ok());
  EXPECT_EQ(ended, 0);
  EXPECT_TRUE(node.Stop().ok());
  EXPECT_EQ(ended, 6);
  call_each();
  node.DestroyGroupAsync(GroupId{7}, count);
  EXPECT_EQ(ended, 10);
  EXPECT_THAT(cluster.Start(1).ListGroups(), ElementsAre(kGroup));
}

}  // namespace
}  // namespace synod::test
