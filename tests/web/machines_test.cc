// The overseer's and the registry's state machines, for what no request can provoke.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "overseer/machine.h"
#include "registry/health_checker.h"
#include "registry/processors.h"
#include "support/items.h"
#include "support/parts.h"

namespace {

using std::chrono::milliseconds;
using synod::test::Parts;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using web::Json;
using WallTime = std::chrono::system_clock::time_point;

// The result, as text.
std::string Execute(synod::StateMachine& machine, const std::string& value, WallTime time = {}) {
  synod::Command command;
  command.value = value;
  command.time = time;
  return machine.Execute(command).value();
}

std::string Do(synod::StateMachine& machine, const Json& request, WallTime time = {}) {
  return Execute(machine, web::EncodeCommand(request), time);
}

std::string Saved(synod::StateMachine& machine) {
  return Parts(machine.TakeSnapshot().value()).bytes["lines"];
}

synod::Status Load(synod::StateMachine& machine, const std::string& lines) {
  Parts parts;
  parts.bytes["lines"] = lines;
  return machine.Restore(parts);
}

auto DigestOf(synod::StateMachine& machine) {
  return synod::test::Items(machine.TakeDigest().value()).items;
}

class OverseerMachineTest : public ::testing::Test {
 public:
  std::string Enqueue(const std::string& id) {
    const Json message = {{"operation", "quit"}, {"async", id}};
    return Do(machine, {{"do", "enqueue"}, {"messages", Json::array({message})}});
  }
  std::string Commit(int head, const std::string& value) {
    return Do(machine, {{"do", "commit"},
                        {"head", head},
                        {"outcomes", Json::parse(R"([{"micros":5,"response":{}}])")},
                        {"changes", {{"node/n", value}}}});
  }
  std::string StateOf(const std::string& id) { return machine.DescribeTask(id)["state"]; }

  web::EventCount events;
  overseer::Machine machine{events, events};
};

TEST_F(OverseerMachineTest, ACommitThatIsRepeatedTakesEffectOnce) {
  Enqueue("a");
  Enqueue("b");
  Commit(1, "first");
  EXPECT_THAT(Commit(1, "again"), HasSubstr("moved on"));
  EXPECT_EQ(*machine.records().at("node/n"), "first");
  EXPECT_EQ(machine.queue().size(), 1);
}

TEST_F(OverseerMachineTest, ACommandThatRepeatsARequestIdQueuesNothing) {
  const Json twice(2, Json{{"operation", "quit"}, {"async", "a"}});
  EXPECT_THAT(Do(machine, {{"do", "enqueue"}, {"messages", twice}}), HasSubstr("repeated"));
  EXPECT_THAT(machine.queue(), IsEmpty());
}

TEST_F(OverseerMachineTest, AFullQueueRefuses) {
  const Json many(overseer::Machine::kMaxQueueMessages, Json::object());
  EXPECT_THAT(Do(machine, {{"do", "enqueue"}, {"messages", many}}), HasSubstr("queued"));
  EXPECT_THAT(Enqueue("one more"), HasSubstr("is full"));
}

TEST_F(OverseerMachineTest, TasksInEveryStateKeepTheirFormat) {
  for (const char* id : {"a", "b", "c"}) Enqueue(id);
  Do(machine, {{"do", "start"}, {"through", 2}});
  Commit(1, "x");
  const std::string format1 = R"({"format":1,"lines":5}
[["progress"],{"head":2,"started":2,"statistics":{"quit":{"errors":0,"micros":5,)"
                              R"("recent_failures":[],"requests":1}}}]
[["record","node/n"],"x"]
[["message"],{"async":"b","operation":"quit"}]
[["message"],{"async":"c","operation":"quit"}]
[["task","a",1],{"micros":5,"response":{}}]
)";
  EXPECT_EQ(Saved(machine), format1);
  Enqueue("d");
  ASSERT_TRUE(Load(machine, format1).ok());
  EXPECT_THAT((std::vector{StateOf("a"), StateOf("b"), StateOf("c"), StateOf("d")}),
              ElementsAre("completed", "running", "submitted", "notfound"));
  EXPECT_FALSE(Load(machine, format1.substr(0, format1.size() - 5)).ok());
  EXPECT_THAT(Load(machine, R"({"format":2})").message(), HasSubstr("later release"));
  EXPECT_EQ(Saved(machine), format1);
}

TEST_F(OverseerMachineTest, EachChangeShowsInTheDigestAndASnapshotKeepsIt) {
  std::set digests{DigestOf(machine)};
  const auto is_new = [&](const std::string& /*result*/) {
    overseer::Machine copy{events, events};
    EXPECT_TRUE(Load(copy, Saved(machine)).ok());
    EXPECT_EQ(DigestOf(copy), DigestOf(machine));
    return digests.insert(DigestOf(machine)).second;
  };
  EXPECT_TRUE(is_new(Enqueue("a")));
  EXPECT_TRUE(is_new(Do(machine, {{"do", "start"}, {"through", 1}})));
  EXPECT_TRUE(is_new(Commit(1, "x")));
  EXPECT_TRUE(is_new(Do(machine, {{"do", "forget"}})));
  EXPECT_FALSE(is_new(Commit(1, "refused")));

  const std::string before = Saved(machine);
  for (const std::string_view order : {"bc", "cb"}) {
    ASSERT_TRUE(Load(machine, before).ok());
    Enqueue({order[0]});
    EXPECT_TRUE(is_new(Enqueue({order[1]})));
  }
}

TEST_F(OverseerMachineTest, AMachineThatIsReplacedReleasesItsWaiters) {
  overseer::Waiter waiter = std::make_shared<std::promise<Json>>();
  auto stopped = std::make_unique<overseer::Machine>(events, events);
  const std::string value =
      web::EncodeCommand({{"do", "enqueue"}, {"messages", Json::array({Json::object()})}});
  synod::Command command;
  command.value = value;
  command.context = &waiter;
  ASSERT_TRUE(stopped->Execute(command).ok());
  const std::uint64_t seen = events.count();
  stopped.reset();
  std::future<Json> outcome = waiter->get_future();
  ASSERT_EQ(outcome.wait_for(milliseconds(0)), std::future_status::ready);
  EXPECT_TRUE(outcome.get().is_null());
  EXPECT_GT(events.count(), seen);
}

TEST_F(OverseerMachineTest, ALaterFormatWaitsAndNonsenseFails) {
  synod::Command command;
  command.value = R"({"format":2})";
  EXPECT_THAT(machine.Execute(command).status().message(), HasSubstr("later release"));
  command.value = "nonsense";
  EXPECT_THAT(machine.Execute(command).value(), HasSubstr("malformed"));
}

class RegistryMachinesTest : public ::testing::Test {
 public:
  RegistryMachinesTest() {
    RegisterProcessors(options, changes);
    Open();
  }

  // As the node does at its start, and when it reloads a group.
  void Open() {
    machines.clear();
    for (const auto& entry : options.state_machines) machines[entry.smid] = entry.factory({});
  }

  auto Digests() {
    std::vector<std::multimap<std::string, std::string>> digests;
    digests.reserve(machines.size());
    for (const auto& [smid, machine] : machines) digests.push_back(DigestOf(*machine));
    return digests;
  }

  registry::Shard& shard() { return dynamic_cast<registry::Processor&>(instances()).shard(); }
  synod::StateMachine& instances() { return *machines[registry::kInstances]; }
  synod::StateMachine& services() { return *machines[registry::kServiceMetadata]; }

  std::string Order(synod::Smid smid, const std::string& operation, const Json& record = {}) {
    return Do(*machines[smid],
              {{"operation", operation}, {"service", "s"}, {"id", "i"}, {"record", record}}, time);
  }
  void Register() {
    Order(registry::kInstances, "add",
          {{"ephemeral", true},
           {"healthy", true},
           {"instanceHeartBeatTimeOut", 3000},
           {"ipDeleteTimeout", 3000}});
  }

  // The verdicts of the last of one review a second.
  std::vector<registry::Verdict> Pass(int seconds, int term = 1) {
    std::vector<registry::Verdict> verdicts;
    for (int i = 0; i < seconds; ++i) {
      verdicts = Review(shard(), synod::Term{term}, now += milliseconds(1000));
    }
    return verdicts;
  }

  void SetGrace(int ms) { Execute(services(), registry::EncodeGrace(milliseconds(ms)), time); }

  // Lets the group's time pass, with the wake-ups that are asked for. Returns their number.
  int Elapse(int ms) {
    time += milliseconds(ms);
    synod::Command command;
    command.time = time;
    int count = 0;
    for (; count < 100 && services().NextWakeUp().value_or(WallTime::max()) <= time; ++count) {
      EXPECT_TRUE(services().WakeUp(command).ok());
    }
    return count;
  }

  void Orphan() {
    Register();
    Order(registry::kInstanceMetadata, "add", {{"weight", 2}});
    Order(registry::kInstances, "delete");
  }

  registry::ServiceChanges changes;
  synod::Options options;
  std::map<synod::Smid, std::unique_ptr<synod::StateMachine>> machines;
  web::Clock::time_point now{};
  WallTime time{std::chrono::hours(1)};
};

TEST_F(RegistryMachinesTest, AnUnsupportedOperationGetsAFailureResult) {
  for (const auto& [smid, machine] : machines) {
    EXPECT_THAT(Order(smid, "verify"), HasSubstr("the operation 'verify' is not supported"));
  }
  EXPECT_EQ(shard().last_revision, 0);
}

TEST_F(RegistryMachinesTest, ANewTermOrAPauseStartsTheTimersAgain) {
  Register();
  EXPECT_THAT(Pass(4), IsEmpty());
  EXPECT_THAT(Pass(4, /*term=*/2), IsEmpty());
  now += milliseconds(10'000);
  EXPECT_THAT(Pass(4, /*term=*/2), IsEmpty());
  EXPECT_EQ(Pass(1, /*term=*/2).size(), 1);
}

TEST_F(RegistryMachinesTest, RegisteringAgainVoidsAVerdictThatIsOnItsWay) {
  Register();
  const registry::Verdict verdict = Pass(5).at(0);
  Register();
  Do(instances(), verdict);
  EXPECT_EQ(shard().instances.Of("s").size(), 1);
}

TEST_F(RegistryMachinesTest, AnUpdatesTimersGoBeforeTheRegisteredOnes) {
  Register();
  Order(registry::kInstanceMetadata, "add",
        {{"metadata",
          {{"preserved.heart.beat.timeout", "5000"}, {"preserved.ip.delete.timeout", "7000"}}}});
  EXPECT_THAT(Pass(6), IsEmpty());
  EXPECT_EQ(Pass(2).at(0).at("operation"), "change");
  EXPECT_EQ(Pass(1).at(0).at("operation"), "delete");
}

TEST_F(RegistryMachinesTest, TheVerdictsOfRelease10OnTheUnusedAreExecutedAsThere) {
  const auto expire = [&](synod::Smid smid, const char* id, int stamp) {
    Do(*machines[smid],
       {{"operation", "delete"}, {"service", "s"}, {"id", id}, {"ifStamp", stamp}});
  };
  Orphan();
  Register();
  Order(registry::kInstances, "delete");
  expire(registry::kInstanceMetadata, "i", 2);
  EXPECT_EQ(shard().instance_metadata.Of("s").size(), 1);
  expire(registry::kInstanceMetadata, "i", 4);
  EXPECT_THAT(shard().instance_metadata.Of("s"), IsEmpty());
  expire(registry::kServiceMetadata, "", 5);
  EXPECT_EQ(shard().RevisionOf("s"), 6);
  expire(registry::kServiceMetadata, "", 6);
  EXPECT_EQ(shard().RevisionOf("s"), 0);
}

TEST_F(RegistryMachinesTest, NothingExpiresOrChangesFormatBeforeTheGraceIsLogged) {
  const auto needs = [&](int ms) { return NeedsGrace(shard(), milliseconds(ms)); };
  Register();
  EXPECT_FALSE(needs(3000));
  Orphan();
  EXPECT_TRUE(needs(3000));
  EXPECT_EQ(Elapse(100'000), 0);
  EXPECT_EQ(Saved(services()), R"({"format":1,"lines":1}
["revisions",{"last":4,"services":{"s":4}}]
)");

  SetGrace(3000);
  EXPECT_FALSE(needs(3000));
  EXPECT_TRUE(needs(5000));
  EXPECT_EQ(Elapse(3000), 0);
  SetGrace(5000);
  EXPECT_EQ(Elapse(2000), 0);
  EXPECT_EQ(Elapse(250), 1);
  EXPECT_THAT(shard().instance_metadata.Of("s"), IsEmpty());
}

TEST_F(RegistryMachinesTest, WakeUpsRemoveOrphanedMetadataAndThenItsService) {
  SetGrace(3000);
  Orphan();
  Elapse(2000);
  Register();
  EXPECT_FALSE(services().NextWakeUp());
  Order(registry::kInstances, "delete");
  EXPECT_EQ(Elapse(3000), 0);
  synod::Command early;
  early.time = time;
  ASSERT_TRUE(services().WakeUp(early).ok());
  EXPECT_EQ(shard().instance_metadata.Of("s").size(), 1);

  EXPECT_EQ(Elapse(250), 1);
  EXPECT_THAT(shard().instance_metadata.Of("s"), IsEmpty());
  EXPECT_STREQ(shard().events.back().kind, registry::kInstanceMetadataKind);
  EXPECT_EQ(Elapse(3000), 0);
  EXPECT_NE(shard().RevisionOf("s"), 0);
  EXPECT_EQ(Elapse(250), 1);
  EXPECT_EQ(shard().RevisionOf("s"), 0);
  EXPECT_FALSE(services().NextWakeUp());
}

TEST_F(RegistryMachinesTest, DeletingAServiceEndsItsDeadlines) {
  SetGrace(3000);
  Orphan();
  Order(registry::kServiceMetadata, "delete");
  EXPECT_FALSE(services().NextWakeUp());
}

TEST_F(RegistryMachinesTest, ManyDeadlinesTakeSeveralWakeUps) {
  Register();
  for (int i = 0; i < 1500; ++i) {
    Do(*machines[registry::kInstanceMetadata], {{"operation", "add"},
                                                {"service", "s"},
                                                {"id", std::to_string(i)},
                                                {"record", Json::object()}});
  }
  SetGrace(0);
  EXPECT_EQ(Elapse(250), 2);
  EXPECT_THAT(shard().instance_metadata.Of("s"), IsEmpty());
}

TEST_F(RegistryMachinesTest, DeadlinesAreSavedInTheSecondFormatAndARestoreReplacesThem) {
  const std::string format1 = Saved(services());
  SetGrace(3000);
  Orphan();
  const std::string format2 = R"({"format":2,"lines":1}
["revisions",{"grace":3000,"last":3,"services":{"s":3},"unused":[["s","i",3600000]]}]
)";
  EXPECT_EQ(Saved(services()), format2);
  ASSERT_TRUE(Load(services(), format1).ok());
  EXPECT_FALSE(services().NextWakeUp());
  EXPECT_EQ(Saved(services()), format1);
  ASSERT_TRUE(Load(services(), format2).ok());
  EXPECT_EQ(services().NextWakeUp(), time + milliseconds(3250));
  EXPECT_EQ(Saved(services()), format2);
}

TEST_F(RegistryMachinesTest, TheDigestHoldsWhatIsReplicatedThroughAReloadOrARestore) {
  const auto fill = [&] {
    Order(registry::kServiceMetadata, "add", {{"protectThreshold", 0.1}});
    Register();
    Order(registry::kInstanceMetadata, "add", {{"weight", 2.0}});
  };
  const auto empty = Digests();
  fill();
  const auto full = Digests();
  Pass(2);
  EXPECT_EQ(Digests(), full) << "sightings are this node's own";
  std::map<synod::Smid, std::string> saved;
  for (const auto& [smid, machine] : machines) saved[smid] = Saved(*machine);

  Open();
  EXPECT_EQ(Digests(), empty);
  fill();
  EXPECT_EQ(Digests(), full);
  Open();
  for (const auto& [smid, machine] : machines) ASSERT_TRUE(Load(*machine, saved[smid]).ok());
  EXPECT_EQ(Digests(), full);

  std::set seen{full};
  const auto is_new = [&] { return seen.insert(Digests()).second; };
  for (registry::Table* table :
       {&shard().instances, &shard().instance_metadata, &shard().service_metadata}) {
    auto [id, row] = *table->Of("s").begin();
    table->Put("s", id, {row.record, ++row.stamp});
    EXPECT_TRUE(is_new());
    table->Put("s", id, {std::make_shared<Json>(Json::object()), row.stamp});
    EXPECT_TRUE(is_new());
  }
  ++shard().last_revision;
  EXPECT_TRUE(is_new());
  ++shard().revisions["s"];
  EXPECT_TRUE(is_new());
}

TEST_F(RegistryMachinesTest, OnlyTheSecondFormatLeaps) {
  Register();
  EXPECT_THAT(Order(registry::kServiceMetadata, "leap"), HasSubstr("not supported"));
  const std::string leap = registry::EncodeLeap();
  EXPECT_EQ(leap, R"({"format":2,"operation":"leap"})");
  synod::Command command;
  command.value = leap;
  command.position.instance = 5000;
  ASSERT_TRUE(services().Execute(command).ok());
  EXPECT_EQ(shard().RevisionOf("s"), 5000);
  Register();
  EXPECT_EQ(shard().RevisionOf("s"), 5001);
  command.value = R"({"format":3})";
  EXPECT_THAT(services().Execute(command).status().message(), HasSubstr("later release"));
}

TEST_F(RegistryMachinesTest, ASnapshotIsOfItsMomentWhileReadsAndWritesGoOn) {
  Order(registry::kServiceMetadata, "add", {{"k", "old"}});
  synod::Snapshot frozen = machines[registry::kServiceMetadata]->TakeSnapshot().value();
  Do(*machines[registry::kServiceMetadata],
     {{"operation", "change"}, {"service", "s"}, {"patch", {{"k", "new"}}}});
  EXPECT_EQ(shard().service_metadata.Find("s", "")->record->at("k"), "new");

  const std::string format1 = R"({"format":1,"lines":2}
[["s","",1],{"k":"old"}]
["revisions",{"last":1,"services":{"s":1}}]
)";
  EXPECT_EQ(Parts(std::move(frozen)).bytes["lines"], format1);
  ASSERT_TRUE(Load(*machines[registry::kServiceMetadata], format1).ok());
  EXPECT_EQ(shard().service_metadata.Find("s", "")->record->at("k"), "old");
  EXPECT_EQ(shard().RevisionOf("s"), 1);
}

}  // namespace
