// One whole replica: its turns, its IOLoop and dispatcher, its status and its lifecycle.
#include <gtest/gtest.h>

#include <chrono>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "group/fakes.h"
#include "group/format/membership_format.h"
#include "group/format/state_records.h"
#include "group/group.h"

namespace synod::test {
namespace {

using std::chrono_literals::operator""ms;

class Appender final : public StateMachine {
 public:
  explicit Appender(std::string& state) : state_(state) {}

  Result<std::string> Execute(const Command& command) override {
    if (command.value == "!") throw std::runtime_error("poison");
    if (command.value == "soon") due_ = command.time + 500ms;
    if (command.value == "tomorrow") due_ = command.time + std::chrono::days(1);
    return state_ += command.value;
  }
  std::optional<WallTime> NextWakeUp() const override {
    if (state_.ends_with('?')) throw std::runtime_error("no idea");
    return due_;
  }
  Status WakeUp(const Command& command) override {
    state_ += due_ && *due_ <= command.time ? " woken" : " early";
    due_.reset();
    return Status::Ok();
  }
  Result<Snapshot> TakeSnapshot() override {
    return Snapshot([state = state_](SnapshotWriter& out) { return out.Append("state", state); });
  }
  Status Restore(SnapshotReader& in) override {
    state_ = in.ReadAll("state").value();
    return Status::Ok();
  }
  void OnNote(const Note& note) override { state_ += Text("(", note.value, ")"); }

 private:
  std::string& state_;
  std::optional<WallTime> due_;
};

struct FakeAdmission final : ProposalAdmission {
  bool MayPropose(GroupId /*group*/) override { return open; }
  void CountProposed(GroupId /*group*/, std::size_t /*bytes*/) override { ++batches; }

  bool open = true;
  std::size_t batches = 0;
};

// Node 1's replica. The test plays the loop and the other nodes.
struct GroupTest : testing::Test, FakeNode {
  static constexpr Ballot kOtherMaster{1, 1, NodeId{2}, 1};

  void Start(std::uint64_t voters, const Recovered& recovered = {}) {
    Start(Voters(voters), recovered);
  }

  void Start(const Membership& members, const Recovered& recovered = {}) {
    StateMachines machines;
    machines[Smid{1}] = std::make_unique<Appender>(state);
    group.emplace(id, env, members, recovered, StoredCheckpoint{}, Vetting::kNotBegun,
                  StateRecord{}, std::move(machines));
    group->PublishMembers();
  }

  TickNeed Round(Turn turn = Turn::kTick) {
    for (Task& task : std::exchange(scheduler.loop.tasks, {})) group->OnTask(std::move(task));
    const TickNeed need = group->Run(clock.now, turn, /*random=*/0);
    std::vector<Task> slices;
    group->StartExecuting(slices);
    threads.PostAll(slices);
    threads.RunAll();
    return need;
  }

  void Sync() {
    for (const auto& [sync, stored] : std::exchange(log.output_syncs, {}))
      group->OnSynced(sync, stored);
    for (Task& task : std::exchange(log.syncs.tasks, {})) group->OnTask(std::move(task));
  }

  // Runs rounds, with their syncs, until the condition holds.
  bool Until(const auto& holds) {
    for (int round = 0; round < 100 && !holds(); ++round) {
      clock.now += 10ms;
      Sync();
      Round();
    }
    return holds();
  }

  void Lead() {
    Start(1);
    ASSERT_TRUE(Until([&] { return group->api().MasterTerm().has_value(); }));
  }

  void Receive(GroupMessage message, std::uint64_t version = 1) {
    group->OnMessage({NodeId{2}, version, std::move(message)});
  }

  void Follow() {
    Start(3);
    Receive(Accept{kOtherMaster, 1, Value(EncodeTermRecord({}, kOtherMaster)), {}});
    Round();
  }

  void Propose(std::string_view value) {
    committers.Get(id)->Submit(Smid{1}, value,
                               [this](Result<Receipt> end) { ends.push_back(end.status()); }, {});
  }

  template <typename Kind>
  int CountSent() const {
    int count = 0;
    for (const FakeNetwork::Sent& sent : network.sent)
      count += std::holds_alternative<Kind>(sent.message);
    return count;
  }

  const std::vector<StateMachineEntry> entries{
      {Smid{1}, [this](GroupId) { return std::make_unique<Appender>(state); }}};
  const MachineFactory factory{entries};
  SerialExecutor digests{threads};
  const LeaseGrants grants{kSelf};
  const PeerClocks peer_clocks{kSelf, clock, settings.patience};
  GroupCounts counts;
  FakeAdmission admission;
  Output output;
  const GroupEnv env{services, budgets, factory,     digests,   repairs,   events,
                     alarm,    grants,  peer_clocks, peers,     software,  cluster,
                     disk,     counts,  settings,    scheduler, queue_env, committers,
                     log,      network, heartbeats,  admission, limiters,  output};

  GroupId id = kGroup;  // A fixed group, unless a test sets another before Start.
  std::string state;
  std::vector<Status> ends;
  std::optional<Group> group;
};

TEST_F(GroupTest, ASoleVoterBecomesMasterAndSaysSo) {
  Lead();
  EXPECT_EQ(group->api().status().master, kSelf);
  EXPECT_EQ(group->api().WhyNotReady(clock.now), "");
  EXPECT_EQ(counts.led, 1);
  EXPECT_EQ(counts.behind, 0);
  EXPECT_EQ(events.published.back().kind, EventKind::kMasterChanged);
  group->Abdicate();
  EXPECT_FALSE(group->api().MasterTerm());
}

TEST_F(GroupTest, ValuesShareABatchAndAreAnsweredOnlyAfterItsSync) {
  Lead();
  const std::size_t votes = log.votes.size();
  Propose("a");
  Propose("b");
  EXPECT_EQ(scheduler.proposal_wakes, 1);
  Round(Turn::kFast);
  Round(Turn::kFast);
  EXPECT_EQ(log.votes.size(), votes + 1);
  EXPECT_GT(budgets.unchosen.used(), 0U);
  EXPECT_EQ(state, "");
  EXPECT_TRUE(ends.empty());

  Sync();
  EXPECT_EQ(Round(Turn::kFast), TickNeed::kSoon);  // It has stayed steady.
  EXPECT_EQ(state, "ab");
  EXPECT_EQ(ends.size(), 2U);
  EXPECT_EQ(group->api().status().durable_instance, group->api().status().chosen_instance);
  EXPECT_EQ(budgets.unchosen.used() + budgets.calls.used() + budgets.chosen.used(), 0U);
}

TEST_F(GroupTest, ValuesWaitForARoundThatTakesThem) {
  Lead();
  admission.open = false;
  Propose("a");
  Round();
  EXPECT_EQ(admission.batches, 0U);
  admission.open = true;
  Round();
  EXPECT_EQ(admission.batches, 1U);
}

TEST_F(GroupTest, AFollowerForwardsItsValuesAndNotesToTheMaster) {
  Follow();
  Propose("a");
  ASSERT_TRUE(group->api().TellMaster(Smid{1}, "n").ok());
  Round();
  EXPECT_EQ(CountSent<Forward>(), 1);
  EXPECT_EQ(CountSent<NoteMessage>(), 1);
  EXPECT_EQ(log.votes.size(), 1U);
}

TEST_F(GroupTest, AMasterHandsNotesToItsStateMachine) {
  Lead();
  ASSERT_TRUE(group->api().TellMaster(Smid{1}, "n").ok());
  Round();
  EXPECT_EQ(state, "(n)");
}

TEST_F(GroupTest, AnEarlyAcceptIsVotedForOnceItsGapCloses) {
  Follow();
  Receive(Accept{kOtherMaster, 3, Value(), {}});
  Round();
  EXPECT_EQ(log.votes.size(), 1U);
  Receive(Accept{kOtherMaster, 2, Value(), {}});
  Round();
  EXPECT_EQ(log.votes.size(), 3U);
  EXPECT_EQ(budgets.deferred.used(), 0U);
}

TEST_F(GroupTest, AfterAStartItReadsItsChosenValuesBackFromTheLog) {
  const Value term(EncodeTermRecord({}, kOtherMaster));
  Start(3, {kOtherMaster, Mark{}.Next(term), {}});
  Round();
  ASSERT_EQ(log.reads.size(), 1U);
  log.reads[0].done(Status(StatusCode::kCorruption, "damaged"));
  Round();
  EXPECT_EQ(log.reads.size(), 1U);  // It waits before it tries again.
  ASSERT_TRUE(Until([&] { return log.reads.size() == 2; }));
  log.reads[1].done(std::vector{term});
  EXPECT_TRUE(Until([&] { return group->api().status().executed_instance == 1; }));
}

TEST_F(GroupTest, APeersFetchIsAnsweredWithAPageOfTheLog) {
  Follow();
  const Value term = log.votes[0].value;
  Receive(Announce{kOtherMaster, Mark{}.Next(term), 1});
  Round();
  Receive(Fetch{1});
  Round();
  ASSERT_EQ(log.reads.size(), 1U);
  EXPECT_GT(budgets.pages.used(), 0U);
  log.reads[0].done(std::vector{term});
  const auto& page = std::get<Fetched>(std::get<Message>(network.sent.back().message));
  ASSERT_EQ(page.values.size(), 1U);
  EXPECT_EQ(page.values[0].view(), term.view());
  EXPECT_EQ(budgets.pages.used(), 0U);
}

TEST_F(GroupTest, ARemovedNodeRoutesItsProposalsAndRefusesCalls) {
  Follow();
  Propose("a");
  Round();
  Membership next = Voters(3);
  next.version = 2;
  next.voters.erase(next.voters.begin());
  next.seats.erase(kSelf);
  next.former = {kSelf};
  next.since = 2;
  next.decided = kOtherMaster;
  Receive(MembersNotice{Value(EncodeMembership(next))}, next.version);
  Round();
  // What was chosen before the removal is executed first.
  EXPECT_FALSE(committers.Get(id)->routed());
  Round();
  EXPECT_TRUE(committers.Get(id)->routed());
  EXPECT_GT(scheduler.route_wakes, 0);
  EXPECT_TRUE(ends.empty());
  EXPECT_EQ(group->api().Refusal().code(), StatusCode::kNotMember);
  EXPECT_FALSE(group->api().listed());
  EXPECT_TRUE(group->api().leaving());
  EXPECT_EQ(counts.leaving, 1);
  EXPECT_TRUE(heartbeats.quorum.empty());
}

TEST_F(GroupTest, AReplicaStopsVotingOnceAChosenValueIsUnreadable) {
  Follow();
  const Value garbage(std::string(20, '\xff'));
  Receive(Accept{kOtherMaster, 2, garbage, {}});
  Receive(Announce{kOtherMaster, Mark{}.Next(log.votes[0].value).Next(garbage), 2});
  ASSERT_TRUE(Until([&] { return events.published.back().kind == EventKind::kGroupStopped; }));
  Receive(Accept{kOtherMaster, 3, Value(), {}});
  Round();
  EXPECT_EQ(log.votes.size(), 2U);
  EXPECT_EQ(group->api().WhyNotReady(clock.now), "has stopped");
  EXPECT_EQ(counts.recovering, 1);
}

TEST_F(GroupTest, ABackupWaitsForAReloadThatEndsInTheMiddleOfATurn) {
  ASSERT_TRUE(files.CreateDirectories("checkpoints").ok());
  Lead();
  GroupApi& api = group->api();
  Propose("a");
  ASSERT_TRUE(Until([&] { return state == "a"; }));
  api.TakeCheckpoint([](const Result<Position>&) {}, {});
  ASSERT_TRUE(Until([&] { return api.status().trimmed_instance > 0; }));
  Propose("!");
  ASSERT_TRUE(Until([&] { return api.failing(); }));

  events.on_publish = [&] { threads.RunAll(); };
  api.Change({.skip = api.status().failing_command}, [](const Result<GroupMembers>&) {}, 10'000ms);
  std::vector<Result<Export>> backups;
  std::size_t asked = 0;
  ASSERT_TRUE(Until([&] {
    if (group->membership().skipped.empty() && backups.size() == asked) {
      ++asked;
      api.ExportTo(
          {"checkpoints"}, [&](Result<Export> end) { backups.push_back(std::move(end)); }, 9000ms);
    }
    for (FakeLog::Read& read : std::exchange(log.reads, {})) {
      read.done(std::vector{log.votes.at(read.from - 1).value});
    }
    return !group->membership().skipped.empty() && backups.size() == asked;
  }));
  for (const Result<Export>& backup : backups) EXPECT_EQ(backup.status().message(), "");
}

TEST_F(GroupTest, APeersRequestCannotDestroyAFixedGroup) {
  Lead();
  Receive(ChangeRequest{log.votes[0].ballot, /*call=*/5, {}});
  ASSERT_TRUE(Until([&] { return CountSent<ChangeReply>() + CountSent<MembersNotice>() > 0; }));
  ASSERT_FALSE(group->membership().destroyed());
  EXPECT_EQ(std::get<ChangeReply>(network.sent.back().message).status.code(),
            StatusCode::kInvalidArgument);
}

TEST_F(GroupTest, APeersNoticeCannotDestroyAFixedGroup) {
  Follow();
  Receive(MembersNotice{Value(EncodeMembership({.version = 2, .former = {kSelf}}))}, 2);
  Round();
  EXPECT_EQ(group->membership().version, 1U);
}

TEST_F(GroupTest, ARecoveredVoteCannotDestroyAFixedGroup) {
  const Value change(EncodeChangeRecord({}, {.version = 2, .former = {kSelf}}));
  Start(1, {kOtherMaster, {}, {{1, kOtherMaster, change}}});
  ASSERT_TRUE(Until([&] { return group->api().status().chosen_instance >= 1; }));
  EXPECT_EQ(group->membership().version, 1U);
}

TEST_F(GroupTest, ADestroyedGroupIsFinishedOnlyOnceItsErasureIsSynced) {
  id = kFirstCreatedGroup;
  Lead();
  group->api().Change(
      {}, [this](Result<GroupMembers> end) { ends.push_back(end.status()); },
      std::chrono::seconds(9));
  ASSERT_TRUE(Until([&] { return group->membership().destroyed(); }));
  for (int round = 0; round < 5; ++round) Round();
  EXPECT_TRUE(ends.empty());
  EXPECT_FALSE(group->finished());

  ASSERT_TRUE(Until([&] { return group->finished(); }));
  ASSERT_EQ(ends.size(), 1U);
  EXPECT_TRUE(ends[0].ok());
  EXPECT_EQ(events.published.back().kind, EventKind::kGroupDestroyed);
  EXPECT_EQ(counts.led + counts.behind + counts.recovering + counts.leaving, 0);
}

struct Release10Test : GroupTest {
  StatusCode AddANodeThatRunsIt() {
    software.Set(NodeId{2}, {});
    group->api().Change(
        {.change = MemberChange::AddObserver(NodeId{2})},
        [this](const Result<GroupMembers>& end) { added = end.status(); }, 10000ms);
    Round();  // Before the sync of whatever has been proposed.
    Until([&] { return !added.ok() || group->membership().version > 1; });
    return added.code();
  }

  Status added;
};

TEST_F(Release10Test, ARequestIdThatIsOnlyProposedKeepsItOut) {
  Lead();
  committers.Get(id)->Submit(Smid{1}, "a", nullptr, {.request_id = "id"});
  EXPECT_EQ(AddANodeThatRunsIt(), StatusCode::kNotUpgraded);
  EXPECT_EQ(group->membership().version, 1U);
}

TEST_F(Release10Test, AWakeUpOfAnotherTermDoesNotKeepItOut) {
  Lead();
  committers.Get(id)->SubmitWakeUp(Smid{1}, Term{99},
                                   [this](Result<Receipt> end) { ends.push_back(end.status()); });
  ASSERT_TRUE(Until([&] { return !ends.empty(); }));
  Propose("a");
  EXPECT_EQ(AddANodeThatRunsIt(), StatusCode::kOk);
  EXPECT_EQ(group->membership().version, 2U);
}

struct WakeUpTest : GroupTest {
  void Execute(const std::string& value) {
    Propose(value);
    ASSERT_TRUE(Until([&] { return state.ends_with(value); }));
    Round();
  }

  // Returns how long the only timer was.
  Duration Ring(bool time_passes = true) {
    EXPECT_EQ(threads.timers.size(), 1U);
    const Duration delay = threads.timers.at(0).first;
    if (time_passes) clock.now += delay;
    const int wakes = scheduler.wakes;
    threads.FireTimers();
    threads.RunAll();
    EXPECT_EQ(scheduler.wakes, wakes + 1);
    Round();
    return delay;
  }

  bool IsWoken() {
    return Until([&] { return state.ends_with(" woken"); });
  }
};

TEST_F(WakeUpTest, OneTimerAndNoTickOrWriteLeadUpToIt) {
  Lead();
  EXPECT_TRUE(threads.timers.empty());
  Execute("soon");
  EXPECT_TRUE(Until([&] { return Round() == TickNeed::kNone; }));
  const std::size_t votes = log.votes.size();
  EXPECT_GT(Ring(), 400ms);
  EXPECT_TRUE(IsWoken());
  EXPECT_TRUE(Until([&] { return Round() == TickNeed::kNone; }));
  EXPECT_EQ(log.votes.size(), votes + 1);
  EXPECT_TRUE(threads.timers.empty());
}

TEST_F(WakeUpTest, AnEarlierTimeWakesTheLoopAndGetsItsOwnTimer) {
  Lead();
  Execute("tomorrow");
  EXPECT_EQ(Ring(), std::chrono::minutes(1));
  Propose("soon");
  Round(Turn::kFast);
  Sync();
  const int wakes = scheduler.wakes;
  Round(Turn::kFast);
  ASSERT_EQ(state, "tomorrowsoon");
  EXPECT_GT(scheduler.wakes, wakes);
  Round();
  EXPECT_EQ(threads.timers.back().first, 500ms);
}

TEST_F(WakeUpTest, ATimeThatStandsStillIsLookedAtEverMoreSeldom) {
  Lead();
  Execute("soon");
  clock.now += 480ms;
  Duration waited{};
  for (int i = 0; i < 20; ++i) waited += Ring(/*time_passes=*/false);
  EXPECT_GT(waited, std::chrono::seconds(10));
  EXPECT_EQ(state, "soon");
}

TEST_F(WakeUpTest, WaitsWhileTheDiskIsFullOrAMemberRunsRelease10) {
  Membership members = Voters(1);
  members.seats[NodeId{2}] = DirectoryId{2};
  Start(members);
  ASSERT_TRUE(Until([&] { return group->api().MasterTerm().has_value(); }));
  software.Set(NodeId{2}, {});
  Execute("soon");
  for (int i = 0; i < 3; ++i) Ring();
  EXPECT_FALSE(IsWoken());
  software.Set(NodeId{2}, software.own());
  disk.full = true;
  EXPECT_FALSE(IsWoken());
  disk.full = false;
  EXPECT_TRUE(IsWoken());

  // From then on the log shows that no member runs 1.0, even one that has never reported.
  software.Forget(NodeId{2});
  Execute("soon");
  EXPECT_TRUE(IsWoken());
}

TEST_F(WakeUpTest, AnExceptionFromNextWakeUpStopsTheReplica) {
  Lead();
  Execute("?");
  EXPECT_NE(group->api().status().error.message().find("NextWakeUp of SMID 1 threw: no idea"),
            std::string::npos);
}

}  // namespace
}  // namespace synod::test
