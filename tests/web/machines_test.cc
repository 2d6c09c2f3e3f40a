// The overseer's and the registry's state machines, for what no request can provoke.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "overseer/machine.h"
#include "registry/processors.h"
#include "registry/warden.h"
#include "support/parts.h"

namespace {

using std::chrono::milliseconds;
using synod::test::Parts;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using web::Json;

// The result, as text.
std::string Do(synod::StateMachine& machine, const Json& request) {
  const std::string value = web::EncodeCommand(request);
  synod::Command command;
  command.value = value;
  return machine.Execute(command).value();
}

std::string Saved(synod::StateMachine& machine) {
  return Parts(machine.TakeSnapshot().value()).bytes["lines"];
}

synod::Status Load(synod::StateMachine& machine, const std::string& lines) {
  Parts parts;
  parts.bytes["lines"] = lines;
  return machine.Restore(parts);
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

  web::Doorbell bell;
  overseer::Machine machine{bell, bell};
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
    synod::Options options;
    RegisterProcessors(options, bells);
    for (const auto& entry : options.state_machines) machines[entry.smid] = entry.factory({});
  }

  registry::Shard& shard() { return dynamic_cast<registry::Processor&>(instances()).shard(); }
  synod::StateMachine& instances() { return *machines[registry::kInstances]; }

  std::string Order(synod::Smid smid, const std::string& operation, const Json& record = {}) {
    return Do(*machines[smid],
              {{"operation", operation}, {"service", "s"}, {"id", "i"}, {"record", record}});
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
      verdicts = Review(shard(), synod::Term{term}, now += milliseconds(1000), milliseconds(3000));
    }
    return verdicts;
  }

  registry::Bells bells;
  std::map<synod::Smid, std::unique_ptr<synod::StateMachine>> machines;
  web::Clock::time_point now{};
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
  Order(registry::kInstanceMetadata, "add", {{"weight", 2}});
  const registry::Verdict on_instance = Pass(5).at(0);
  Register();
  Do(instances(), on_instance.request);
  EXPECT_EQ(shard().instances.Of("s").size(), 1);

  Order(registry::kInstances, "delete");
  const registry::Verdict on_metadata = Pass(5).at(0);
  Register();
  Order(registry::kInstances, "delete");
  Do(*machines[on_metadata.smid], on_metadata.request);
  EXPECT_EQ(shard().instance_metadata.Of("s").size(), 1);
  EXPECT_THAT(Pass(4), IsEmpty());
  Do(*machines[on_metadata.smid], Pass(1).at(0).request);
  EXPECT_THAT(shard().instance_metadata.Of("s"), IsEmpty());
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
