// The scenarios of synod-bench, at tiny sizes.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "cluster/process.h"

namespace synod::test {
namespace {

using nlohmann::json;

std::string RunBench(Arguments arguments) {
  const TemporaryDirectory directory(SYNOD_PROGRAMS "/..");  // The usual one may be in memory.
  arguments.insert(arguments.begin(), {Program("synod-bench"), "--dir", directory.path()});
  Process bench(arguments);
  EXPECT_EQ(bench.Wait(), 0) << bench.errors();
  EXPECT_TRUE(std::filesystem::is_empty(directory.path()));
  return bench.output();
}

json RunBriefly(const std::string& scenario, Arguments arguments = {}) {
  arguments.insert(arguments.end(),
                   {"--scenarios=" + scenario, "--seconds=0.2", "--runs=1", "--json"});
  return json::parse(RunBench(arguments)).at("scenarios").at(scenario);
}

void ExpectCalls(const json& figures) {
  EXPECT_GT(figures.at("per_second"), 0);
  EXPECT_GT(figures.at("p50_us"), 0);
  EXPECT_GE(figures.at("p99_us"), figures.at("p50_us"));
}

void ExpectRefused(Arguments arguments, const std::string& why) {
  Process bench(std::move(arguments));
  EXPECT_EQ(bench.Wait(), 1);
  EXPECT_THAT(bench.errors(), testing::HasSubstr(why));
}

TEST(ScenarioTest, RestartReplaysTheWholeLogWithoutSnapshots) {
  const json report =
      json::parse(RunBench({"--scenarios=Restart", "--restart_log=100kB", "--json"}));
  EXPECT_FALSE(report.contains("workloads"));
  const json& restart = report.at("scenarios").at("restart");
  const json& plain = restart.at("without_snapshots");
  EXPECT_EQ(plain.at("usual").at("replayed_values"), 100);
  EXPECT_EQ(plain.at("tenfold").at("replayed_values"), 1000);
  for (const json& machine : {plain, restart.at("with_snapshots")}) {
    EXPECT_GT(machine.at("usual").at("start_seconds"), 0);
    EXPECT_DOUBLE_EQ(machine.at("ratios").at("peak_bytes"),
                     machine.at("tenfold").at("peak_bytes").get<double>() /
                         machine.at("usual").at("peak_bytes").get<double>());
  }
}

TEST(ScenarioTest, TransferSendsTheState) {
  const json report =
      json::parse(RunBench({"--scenarios=transfer", "--transfer_state=3MB", "--json"}));
  const json& transfer = report.at("scenarios").at("transfer");
  EXPECT_GE(transfer.at("state_bytes"), 3'000'000);
  EXPECT_GT(transfer.at("sender_peak_bytes"), 0);
  EXPECT_GT(transfer.at("receiver_peak_bytes"), 0);
  EXPECT_EQ(transfer.at("memory_budget_bytes"), 512 << 20);
}

TEST(ScenarioTest, FailoverTimesAKillAndAStop) {
  const json report = json::parse(RunBench({"--scenarios=failover", "--runs=1", "--json"}));
  const json& failover = report.at("scenarios").at("failover");
  EXPECT_THAT(failover.at("kill_seconds").get<std::vector<double>>(),
              testing::ElementsAre(testing::Gt(0)));
  EXPECT_THAT(failover.at("stop_seconds").get<std::vector<double>>(),
              testing::ElementsAre(testing::Gt(0)));
}

TEST(ScenarioTest, IdleGroupsTakeNoThreadsOrFiles) {
  const json report =
      json::parse(RunBench({"--scenarios=idle", "--idle_groups=300", "--seconds=1", "--json"}));
  const json& idle = report.at("scenarios").at("idle");
  EXPECT_EQ(idle.at("threads"), idle.at("threads_with_one_group"));
  EXPECT_LT(idle.at("open_files"), 100);
  EXPECT_GT(idle.at("failover_seconds"), 0);
}

TEST(ScenarioTest, CatchUpPrintsATable) {
  const std::string table = RunBench({"--scenarios=catchup", "--seconds=1", "--down_seconds=1"});
  EXPECT_THAT(table, testing::ContainsRegex("caught up after +[0-9.]+ s"));
  EXPECT_THAT(table, testing::Not(testing::HasSubstr("ceiling")));
}

TEST(ScenarioTest, ForwardedIsJudgedByItsRatio) {
  const json forwarded = RunBriefly("forwarded");
  ExpectCalls(forwarded.at("plain"));
  ExpectCalls(forwarded.at("forwarded"));
  EXPECT_EQ(forwarded.at("ratio_met"), forwarded.at("ratio") >= 0.8);
}

TEST(ScenarioTest, RoutedCallsAreJudgedBesideAFollowers) {
  const json routed = RunBriefly("routed");
  for (const json& shape : {routed.at("threads"), routed.at("sharded")}) {
    for (const json& calls : {shape.at("proposals"), shape.at("reads")}) {
      EXPECT_GT(calls.at("follower_per_second"), 0);
      EXPECT_GT(calls.at("outsider_per_second"), 0);
      EXPECT_EQ(calls.at("ratio_met"), calls.at("ratio") >= 0.7);
    }
  }
}

TEST(ScenarioTest, GrowthWeighsANodeBeforeAndAfter) {
  const json growth = RunBriefly("growth", {"--growth_state=500kB"});
  for (const std::string part : {"disk", "memory"}) {
    const double before = growth.at("before").at(part + "_megabytes");
    const double after = growth.at("after").at(part + "_megabytes");
    EXPECT_GT(after, 0);
    EXPECT_NEAR(growth.at(part + "_ratio"), after / before, 1e-6);
    EXPECT_EQ(growth.at(part + "_ratio_met"), growth.at(part + "_ratio") <= 0.6);
  }
}

TEST(ScenarioTest, EnduranceSamplesMemoryInEachFifth) {
  const json endurance = RunBriefly("endurance", {"--endurance_seconds=0.2"});
  EXPECT_GT(endurance.at("fifth_1").at("peak_megabytes"), 0);
  EXPECT_GT(endurance.at("fifth_5").at("peak_megabytes"), 0);
  EXPECT_GT(endurance.at("longest_ms"), 0);
  EXPECT_EQ(endurance.at("longest_ms_met"), endurance.at("longest_ms") <= 100);
  EXPECT_EQ(endurance.at("trimmed_nodes_met"), endurance.at("trimmed_nodes") == 3);
}

TEST(ScenarioTest, ReadsAreCountedAndSoAreBytesToDisk) {
  const json reads = RunBriefly("reads");
  for (const json& shape : {reads.at("threads"), reads.at("sharded")}) {
    EXPECT_GT(shape.at("reads_per_second"), 0);
    EXPECT_GT(shape.at("disk_bytes_by_writes"), 0);
    EXPECT_EQ(shape.at("disk_bytes_by_reads_met"), shape.at("disk_bytes_by_reads") == 0);
  }
}

TEST(ScenarioTest, NoDistantCallBeatsTheRoundTrip) {
  const json distant = RunBriefly("distant");
  EXPECT_GE(distant.at("lone_shortest_ms"), 20);
  EXPECT_GE(distant.at("p50_ms"), 20);
  EXPECT_LE(distant.at("offered_per_second"), 50'000);
}

TEST(ScenarioTest, OverloadAccountsForEveryCall) {
  const json overload = RunBriefly("overload");
  EXPECT_GT(overload.at("successes"), 0);
  EXPECT_EQ(overload.at("calls"), overload.at("successes").get<int>() +
                                      overload.at("refusals").get<int>() +
                                      overload.at("other_failures").get<int>());
}

TEST(ScenarioTest, FairnessRunsEachNeighbour) {
  const json fairness = RunBriefly("fairness");
  for (const std::string beside : {"alone", "beside_hot", "beside_large"}) {
    const json& quiet = fairness.at(beside);
    EXPECT_GT(quiet.at("calls"), 0) << beside;
    EXPECT_EQ(quiet.at("neighbour_megabytes_per_second") > 0, beside != "alone") << beside;
  }
}

TEST(ScenarioTest, ScaleRunsOnThreeAndFiveNodes) {
  const json scale = RunBriefly("scale", {"--scale_groups=20"});
  ExpectCalls(scale.at("nodes_3").at("groups_20"));
  ExpectCalls(scale.at("nodes_5").at("groups_20"));
}

TEST(ScenarioTest, CostsAreCountedPerValue) {
  const json single = RunBriefly("costs", {"--cost_workloads=single"}).at("single");
  EXPECT_GT(single.at("cpu_us"), single.at("loop_us"));
  EXPECT_GT(single.at("loop_us"), 0);
  EXPECT_GT(single.at("loop_limit_per_second"), single.at("per_second"));
  EXPECT_GE(single.at("disk_bytes"), 2 * 4096);
  // A lone value is synced on a majority. The kernel may not let this user count that.
  EXPECT_THAT(single.at("syncs").get<double>(), testing::AnyOf(-1, testing::Ge(2)));
}

TEST(ScenarioTest, BadSizesAreNamed) {
  const std::string bench = Program("synod-bench");
  ExpectRefused({bench, "--scale_groups=1,many"}, "--scale_groups: 'many'");
  ExpectRefused({bench, "--endurance_seconds=0"}, "--endurance_seconds");
  ExpectRefused({bench, "--seconds=0.5"}, "whole number for workloads");
}

TEST(PeerTest, LibraftRunsInTurnWithSynod) {
  if (!std::filesystem::exists(Program("synod-libraft"))) GTEST_SKIP() << "it was not built";
  const json report = json::parse(RunBench({"--workloads=threads", "--peers=libraft,libraft-tuned",
                                            "--seconds=1", "--runs=1", "--json"}));
  const json& threads = report.at("workloads").at(0);
  const json& ceiling = threads.at("ceiling");
  EXPECT_EQ(threads.at("peers").size(), 2);
  for (const json& peer : threads.at("peers")) {
    ExpectCalls(peer);
    EXPECT_DOUBLE_EQ(peer.at("ratio"),
                     peer.at("per_second").get<double>() / ceiling.at("per_second").get<double>());
  }
  EXPECT_DOUBLE_EQ(threads.at("p99_ratio"), threads.at("synod").at("p99_us").get<double>() /
                                                ceiling.at("p99_us").get<double>());
}

TEST(PeerTest, AnotherBuildRunsInTurnWithThisOne) {
  const json report =
      json::parse(RunBench({"--workloads=async", "--against", Program("synod-bench"), "--seconds=1",
                            "--runs=1", "--json"}));
  ExpectCalls(report.at("workloads").at(0).at("peers").at("other-build"));
  ExpectRefused({Program("synod-bench"), "--against=no/such/build"}, "no/such/build");
}

TEST(PeerTest, OneThatCannotRunIsRefused) {
  const TemporaryDirectory alone(SYNOD_PROGRAMS "/..");
  const std::string bench = alone.path() / "synod-bench";
  std::filesystem::create_hard_link(Program("synod-bench"), bench);
  ExpectRefused({bench, "--peers=libraft"}, "not built; install libraft-dev");
  ExpectRefused({bench, "--peers=libraft", "--workloads=large"}, "a workload of one group");
  ExpectRefused({bench, "--peers=other"}, "unknown peer 'other'");
}

}  // namespace
}  // namespace synod::test
