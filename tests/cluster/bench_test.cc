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

}  // namespace
}  // namespace synod::test
