// Changes of members that meet a partition, a stall or a crash.
#include "node/wire/wire.h"
#include "sim/member_scenario.h"

namespace synod::sim {
namespace {

using enum StatusCode;

class TornChange : public MemberScenario {
 protected:
  bool Knows(Host& host, std::uint64_t version) { return MembersOn(host).version >= version; }

  // Runs until A knows that its change is chosen. What it then sends is still on its way.
  void ChooseOnA(const MemberChange& change) {
    const std::uint64_t version = MembersOn(A()).version;
    network().weather().latency = lease() / 50;
    Ask(A(), change);
    ASSERT_TRUE(Soon([&] { return Knows(A(), version + 1); }));
  }
};

TEST_P(TornChange, AnIsolatedMasterCannotRemoveTheOthers) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 5}));
  cluster().Isolate(a_);
  for (const NodeId id : cluster().nodes()) {
    if (id == a_) continue;
    const Call& removal = A().ChangeMembers(
        {.timeout = lease() / 5, .change = MemberChange::Remove(id), .force = GetParam() % 4 >= 2});
    const Call& write = A().Propose({.timeout = lease() / 5});
    EXPECT_NE(Outcome(removal), kOk);
    EXPECT_NE(Outcome(write), kOk);
    B().Propose({});
  }
  EXPECT_TRUE(Commits(C()));
  EXPECT_FALSE(Commits(A()));
  EXPECT_EQ(MembersOn(A()).version, 1);
  Settle();
  EXPECT_EQ(MembersOn(A()).version, 1);
}

TEST_P(TornChange, ARemovedNodeIsNotSafeToStopUntilTheNewMembersHaveTakenOver) {
  ASSERT_NO_FATAL_FAILURE(Found());
  ASSERT_NO_FATAL_FAILURE(ChooseOnA(MemberChange::Remove(a_)));
  cluster().Isolate(a_);
  cluster().RunFor(lease() / 2);
  EXPECT_THAT(A().StatusOfNode().safe_to_stop.message(), testing::HasSubstr("yet to take over"));
  network().MendAll();
  EXPECT_TRUE(Soon([&] { return A().StatusOfNode().safe_to_stop.ok(); }));
  Settle();
}

TEST_P(TornChange, TwoChangesWhileExecutionStallsGiveNoInstanceTwoValues) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 5, .joiners = 2}));
  for (const NodeId id : {kD, kE}) ASSERT_TRUE(Succeeds(Ask(A(), MemberChange::AddObserver(id))));
  Recover();
  ASSERT_NO_FATAL_FAILURE(Lead(A()));
  const std::uint64_t executed = B().StatusOf(kGroup).executed_instance;
  for (Host* host : {&B(), &C()}) host->temper().error_chance = 1;
  for (Host* host : {&A(), &D()}) KeepWriting(*host);
  cluster().RunFor(lease() / 10);
  ASSERT_TRUE(Succeeds(Ask(A(), MemberChange::Promote(kD))));
  ASSERT_TRUE(Succeeds(Ask(A(), MemberChange::Promote(kE))));
  ASSERT_LE(B().StatusOf(kGroup).executed_instance, executed + 1);

  // B and C are a majority of the members that they have executed.
  SplitOff({b_, c_});
  for (Host* host : {&B(), &C()}) {
    host->temper() = {};
    if (GetParam() % 4 < 2) continue;
    host->CutPower();
    host->Start();
  }
  writing_ = false;
  EXPECT_FALSE(Commits(B()));
  EXPECT_TRUE(Commits(E()));
  Settle();
}

TEST_P(TornChange, OneThatOnlyAnIsolatedMasterAcceptedLeavesNoTrace) {
  Config config = OnDemand();
  config.nodes = 4;
  config.joiners = 1;
  ASSERT_NO_FATAL_FAILURE(Found(config));
  cluster().RunFor(2 * lease());
  SplitOff({a_, kD});
  const std::uint64_t syncs = A().files().syncs();
  // Unforced, it would wait to hear from a majority.
  const Call addition{.timeout = lease(), .change = MemberChange::AddObserver(kD), .force = true};
  EXPECT_EQ(Outcome(A().ChangeMembers(addition)), kDeadlineExceeded);
  ASSERT_GT(A().files().syncs(), syncs);
  ASSERT_TRUE(Succeeds(A().Checkpoint({})));
  A().Stop();
  A().Start();
  ASSERT_NO_FATAL_FAILURE(Write(B(), 3));
  if (GetParam() % 4 >= 2) {
    for (Host* host : {&B(), &C()}) ASSERT_NO_FATAL_FAILURE(Trim(*host));
  }
  Settle();
  ASSERT_NO_FATAL_FAILURE(Lead(A()));
  EXPECT_TRUE(Commits(A()));
  for (const NodeId id : cluster().nodes()) EXPECT_EQ(MembersOn(cluster()[id]).version, 1);
  EXPECT_THAT(D().ListGroups(), IsEmpty());
}

TEST_P(TornChange, TheMasterDiesWithAChosenChangeThatOneOtherNodeHolds) {
  for (const bool told : {false, true}) {
    ASSERT_NO_FATAL_FAILURE(Found({.nodes = 4, .joiners = 1}));
    const std::uint64_t before = CountOn(A());
    cluster().RunFor(2 * lease());
    for (const NodeId id : {a_, b_}) {
      for (const NodeId deaf : {c_, kD}) network().CutLane(id, deaf, Lane::kData);
    }
    ASSERT_TRUE(Succeeds(A().Propose({})));
    ASSERT_NO_FATAL_FAILURE(ChooseOnA(MemberChange::AddObserver(kD)));
    if (told) {
      ASSERT_TRUE(Soon([&] { return Knows(B(), 2); }));
    }
    cluster().Isolate(a_);
    A().CutPower();
    ASSERT_EQ(Knows(B(), 2), told);
    ASSERT_FALSE(Knows(C(), 2));
    if (GetParam() % 4 >= 2) B().CutPower();
    Heal(cluster(), {b_, c_, kD});
    EXPECT_EQ(CountOn(C()), before + 1);
    DemandService(cluster(), {b_, c_, kD});
    EXPECT_THAT(MembersOn(C()).observers, ElementsAre(kD));
    Settle();
    ASSERT_EQ(cluster().checker().violation(), "");
  }
}

TEST_P(TornChange, OnlyTheRemovedMasterKnowsThatItsRemovalIsChosen) {
  ASSERT_NO_FATAL_FAILURE(Found());
  const std::uint64_t before = CountOn(A());
  network().CutLane(a_, c_, Lane::kData);
  ASSERT_TRUE(Succeeds(A().Propose({})));
  ASSERT_NO_FATAL_FAILURE(ChooseOnA(MemberChange::Remove(a_)));
  for (const NodeId id : cluster().nodes()) cluster().Isolate(id);
  cluster().RunFor(3 * lease());
  ASSERT_FALSE(Knows(B(), 2) || Knows(C(), 2));
  if (GetParam() % 4 >= 2) A().CutPower();

  // A and C are a majority of the old voters, and not of the new.
  Heal(cluster(), {a_, c_});
  EXPECT_FALSE(Commits(C()));
  EXPECT_TRUE(Knows(C(), 2));
  A().CutPower();
  Heal(cluster(), {b_, c_});
  EXPECT_EQ(CountOn(C()), before + 1);
  Settle();
}

TEST_P(TornChange, TheOnlyVoterIsReplacedAndStillHandsOverItsLog) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 2, .joiners = 1}));
  Host& successor = cluster()[NodeId{2}];
  ASSERT_TRUE(Succeeds(Ask(A(), MemberChange::AddObserver(successor.id()))));
  Recover();
  const std::uint64_t before = CountOn(A());
  network().CutLane(a_, successor.id(), Lane::kData);
  ASSERT_TRUE(Succeeds(A().Propose({})));
  A().ChangeMembers({.change = MemberChange::Replace(a_, successor.id()), .force = true});
  ASSERT_TRUE(Soon([&] { return Knows(A(), 3); }));
  cluster().RunFor(3 * lease());
  if (GetParam() % 2 == 1) A().CutPower();
  Heal(cluster(), cluster().nodes());
  EXPECT_EQ(CountOn(successor), before + 1);
  Settle();
  A().Stop();
  EXPECT_TRUE(Commits(successor));
}

TEST_P(TornChange, AFrozenMasterDoesNotReadByALeaseOfMembersThatAreGone) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 4, .joiners = 1}));
  A().Pause();
  ASSERT_TRUE(Succeeds(Ask(B(), MemberChange::Replace(a_, kD))));
  ASSERT_TRUE(Succeeds(D().Propose({})));
  A().Resume();
  const Call& read = A().Read({.consistency = Consistency::kLease});
  const Call& stale = Ask(A(), MemberChange::Remove(kD));
  // Both go to the present members. The checker would find a stale answer.
  EXPECT_TRUE(Succeeds(read));
  EXPECT_EQ(read.count, CountOn(B()));
  ASSERT_TRUE(Succeeds(stale));
  EXPECT_THAT(stale.members.voters, UnorderedElementsAre(b_, c_));
  Settle();
}

TEST_P(TornChange, OneWhoseAnswerIsLateIsNotMadeAgainAfterItWasUndone) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 4, .joiners = 1}));
  const Call& call = B().ChangeMembers({.change = MemberChange::AddObserver(kD), .if_version = 1});
  ASSERT_TRUE(Soon([&] { return Knows(B(), 2); }));
  for (const NodeId id : {a_, c_, kD}) network().CutLane(b_, id, Lane::kData);
  ASSERT_TRUE(Succeeds(Ask(A(), MemberChange::Remove(kD))));
  network().MendAll();
  EXPECT_TRUE(Succeeds(call));
  EXPECT_EQ(call.members.version, 2);
  Settle();
  EXPECT_EQ(MembersOn(A()).version, 3);
}

TEST_P(TornChange, ANodeThatIsRemovedDuringATransferDropsWhatItHasReceived) {
  Config config = OnDemand();
  config.state_bytes = 100 * kKiB;
  config.checkpoints.transfer_bytes_per_second = 100 * kKiB;
  ASSERT_NO_FATAL_FAILURE(Found(config));
  ASSERT_NO_FATAL_FAILURE(LeaveCBehind());
  C().Start();
  ASSERT_TRUE(Soon([&] { return C().BytesUnder("data/checkpoints") > 20 * kKiB; }));
  ASSERT_TRUE(Succeeds(Ask(A(), MemberChange::Remove(c_))));
  cluster().RunFor(20 * lease());
  EXPECT_EQ(C().BytesUnder("data/checkpoints"), 0);
}

// It could otherwise go on to lead the old members in instances that belong to the new ones.
TEST_P(TornChange, AReplicaLearnsNothingBeyondAChangeThatItHasNotHeardOf) {
  ASSERT_NO_FATAL_FAILURE(Found({.nodes = 4, .joiners = 1}));
  C().Stop();
  ASSERT_NO_FATAL_FAILURE(Write(A(), 3));
  bool changed = false;
  bool fetching = false;
  network().SetFilter([&](NodeId from, NodeId to, const Bytes& frame) {
    return std::ranges::any_of(DecodeFrame(frame)->items, [&](const Envelope::Item& item) {
      const auto* message = std::get_if<Message>(&item.message);
      const bool fetch =
          from == c_ && message != nullptr && std::holds_alternative<Fetch>(*message);
      fetching |= fetch;
      return (fetch && !changed) ||
             (to == c_ && std::holds_alternative<MembersNotice>(item.message));
    });
  });
  C().Start();
  EXPECT_TRUE(Soon([&] { return fetching; }));
  const std::uint64_t before_change = A().StatusOf(kGroup).chosen_instance;
  EXPECT_TRUE(Succeeds(Ask(A(), MemberChange::AddObserver(kD))));
  changed = true;
  cluster().RunFor(10 * lease());
  EXPECT_EQ(MembersOn(C()).version, 1);
  EXPECT_LE(C().StatusOf(kGroup).chosen_instance, before_change);
  network().SetFilter(nullptr);
  Settle();
}

INSTANTIATE_TEST_SUITE_P(Seeds, TornChange, ::testing::Range(0, 4));

}  // namespace
}  // namespace synod::sim
