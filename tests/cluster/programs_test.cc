// The programs' command lines, the small samples, the demo and the benchmark.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <fstream>
#include <list>
#include <nlohmann/json.hpp>

#include "cluster/client.h"
#include "cluster/kv_cluster.h"
#include "support/free_port.h"

namespace synod::test {
namespace {

using testing::HasSubstr;

void ExpectRefusal(Arguments arguments, const std::string& extra, const std::string& cause) {
  arguments.push_back(extra);
  Process process(arguments);
  EXPECT_EQ(process.Wait(), 1) << extra;
  EXPECT_THAT(process.errors(), HasSubstr(cause)) << extra;
}

TEST(FlagsTest, BadOnesAreNamedAndLeaveNoDirectory) {
  const KvCluster cluster(1, 1);
  const std::vector<std::pair<std::string, std::string>> cases{
      {"stray", "unexpected argument 'stray'"},
      {"--grups=2", "grups"},
      {"--groups=-1", "groups"},
      {"--groups=0", "--groups must be at least 1"},
      {"--id=0", "--id is required"},
      {"--id=7", "members"},
      {"--members=", "no member"},
      {"--members=127.0.0.1:1", "id@host:port"},
      {"--join", "join"},
      {"--data_dir= ", "--data_dir is required"},
      {"--log_level=loud", "'loud'"},
      {"--log_budget=lots", "--log_budget: 'lots' is not a size"},
      {"--transfer_rate=-1M/s", "--transfer_rate: '-1M' is not a size"},
      {"--segment_size=1K", "segment_bytes is 1024"},
      {"--segment_mib=4", "--segment_size and --segment_mib are one setting"},
      {"--memory_budget_mib=1", "memory_budget_bytes (1048576)"},
      {"--listen=6381", "host:port"},
      {"--listen=127.0.0.1:65536", "host:port"},
      {"--timeout_ms=0", "--timeout_ms"},
      {"--max_clients=4000000000", "open files"},
      {"--flagfile=" + (cluster.directory() / "missing").string(), "No such file"},
  };
  for (const auto& [flag, cause] : cases) ExpectRefusal(cluster.CommandLine(1), flag, cause);
  EXPECT_TRUE(std::filesystem::is_empty(cluster.directory()));
}

TEST(FlagsTest, WhatAnotherNodeHoldsIsRefused) {
  KvCluster running(1, 1);
  running.StartAll();
  const KvCluster second(1, 1);
  const std::string port = std::to_string(running.port(1));
  ExpectRefusal(second.CommandLine(1), "--listen=127.0.0.1:" + port,
                port + ": Address already in use");
  ExpectRefusal(second.CommandLine(1), MembersFlag({running.peer_port(1)}), "AddressUnavailable");
  ExpectRefusal(second.CommandLine(1), "--data_dir=" + (running.directory() / "1").string(),
                "DirectoryLocked");
}

TEST(FlagsTest, AFlagFileIsReadAndItsTyposAreRefused) {
  const TemporaryDirectory directory;
  const std::string path = directory.path() / "flags";
  KvCluster cluster(1, 1, {"--flagfile", path});
  std::ofstream(path) << "# The shards\r\n\r\n  --groups = 5 \r\n";
  cluster.StartAll();
  EXPECT_THAT(Client(cluster.port(1)).Call({"INFO"}), HasSubstr("groups:5\r\n"));
  std::ofstream(path) << "--grups=5\n";
  ExpectRefusal({Program("synod-kv")}, "--flagfile=" + path, "grups");
  std::ofstream(path) << "--flagfile=" << path;
  ExpectRefusal({Program("synod-kv")}, "--flagfile=" + path, "include itself");
}

TEST(FlagsTest, HelpListsTheProgramsOwnFlags) {
  Process help({Program("synod-kv"), "--help"});
  EXPECT_EQ(help.Wait(), 0);
  EXPECT_THAT(help.output(), HasSubstr("--listen=127.0.0.1:6379"));
  EXPECT_THAT(help.output(), HasSubstr("--unsafe_disable_sync=false"));
  EXPECT_THAT(help.output(), testing::Not(HasSubstr("tab_completion")));
}

std::list<Process> StartThree(const std::string& program, const TemporaryDirectory& directory) {
  const std::string members = MembersFlag(FreePorts(3));
  std::list<Process> nodes;
  for (const std::string id : {"1", "2", "3"}) {
    nodes.emplace_back(Arguments{Program(program), "--id=" + id, members,
                                 "--data_dir=" + (directory.path() / id).string()});
  }
  return nodes;
}

TEST(SamplesTest, EchoPrintsALineOnEveryNode) {
  const TemporaryDirectory directory;
  std::list<Process> nodes = StartThree("synod-echo", directory);
  nodes.front().Type("hello\n");
  for (Process& node : nodes) ASSERT_TRUE(node.Prints("node 1 says: hello\n")) << node.errors();
  for (Process& node : nodes) {
    node.EndInput();
    EXPECT_EQ(node.Wait(), 0) << node.errors();
  }
}

TEST(SamplesTest, ThoseThatNeedAReplicaOnEveryNodeRefusePlacement) {
  const TemporaryDirectory directory;
  const Arguments flags{"--id=1", MembersFlag(FreePorts(1)),
                        "--data_dir=" + (directory.path() / "1").string()};
  for (Arguments arguments :
       {Arguments{Program("synod-echo")},
        {Program("synod-overseer"), "--listen=127.0.0.1:" + std::to_string(FreePorts(1)[0])}}) {
    arguments.insert(arguments.end(), flags.begin(), flags.end());
    ExpectRefusal(arguments, "--replicas=3", "--replicas would leave nodes without a replica");
  }
  EXPECT_TRUE(std::filesystem::is_empty(directory.path()));
}

TEST(SamplesTest, ElectionFindsAnotherMaster) {
  const TemporaryDirectory directory;
  std::list<Process> nodes = StartThree("synod-election", directory);
  const auto works = [](const Process& node) {
    const std::string output = node.output();
    const std::size_t last = output.rfind("this node");
    return last != std::string::npos && output.substr(last).starts_with("this node does the work");
  };
  for (int round = 0; round < 2; ++round) {
    auto master = nodes.end();
    ASSERT_TRUE(
        Eventually([&] { return (master = std::ranges::find_if(nodes, works)) != nodes.end(); }));
    EXPECT_TRUE(master->Prints("group 0 is led by node "));
    master->Signal(SIGTERM);
    EXPECT_EQ(master->Wait(), 0) << master->errors();
    nodes.erase(master);
  }
}

TEST(DemoTest, HoldsAndCleansUp) {
  const TemporaryDirectory directory;
  Process demo({"env", "TMPDIR=" + directory.path().string(), "SYNOD_KV=" + Program("synod-kv"),
                SYNOD_DEMO});
  EXPECT_EQ(demo.Wait(), 0) << demo.output() << demo.errors();
  EXPECT_THAT(demo.output(), HasSubstr("node 6 holds 4 groups"));
  EXPECT_THAT(demo.output(), HasSubstr("Everything held."));
  EXPECT_TRUE(std::filesystem::is_empty(directory.path()));
}

TEST(DemoTest, FailsAndCleansUpIfANodeEnds) {
  const TemporaryDirectory directory;
  Process demo({"env", "TMPDIR=" + directory.path().string(), "SYNOD_KV=false", SYNOD_DEMO});
  EXPECT_EQ(demo.Wait(), 1);
  EXPECT_THAT(demo.errors(), HasSubstr("node 1 has ended"));
  EXPECT_TRUE(std::filesystem::is_empty(directory.path()));
}

TEST(BenchTest, AShortRunGivesJsonAndCleansUp) {
  const TemporaryDirectory directory(SYNOD_PROGRAMS "/..");  // The usual one may be in memory.
  Process bench({Program("synod-bench"), "--workloads=Sharded, pipelined,", "--seconds=1",
                 "--runs=1", "--json", "--dir=" + directory.path().string()});
  ASSERT_TRUE(bench.Prints("sharded 1/1  synod")) << bench.errors();
  ASSERT_EQ(bench.Wait(), 0) << bench.errors();
  const nlohmann::json workloads = nlohmann::json::parse(bench.output()).at("workloads");
  ASSERT_EQ(workloads.size(), 2);
  EXPECT_EQ(workloads[0].at("name"), "sharded");
  for (const nlohmann::json& workload : workloads) {
    const nlohmann::json& synod = workload.at("synod");
    EXPECT_GT(workload.at("verified_values"), 0);
    EXPECT_GT(synod.at("p50_us"), 0);
    EXPECT_GE(synod.at("p99_us"), synod.at("p50_us"));
    EXPECT_DOUBLE_EQ(workload.at("ratio"),
                     synod.at("per_second").get<double>() /
                         workload.at("ceiling").at("per_second").get<double>());
  }
  EXPECT_TRUE(std::filesystem::is_empty(directory.path()));
}

TEST(BenchTest, CleansUpWhenInterrupted) {
  const TemporaryDirectory directory(SYNOD_PROGRAMS "/..");
  Process bench({Program("synod-bench"), "--dir=" + directory.path().string()});
  ASSERT_TRUE(Eventually([&] { return !std::filesystem::is_empty(directory.path()); }));
  bench.Signal(SIGINT);
  EXPECT_EQ(bench.Wait(), 1);
  EXPECT_TRUE(std::filesystem::is_empty(directory.path()));
}

TEST(BenchTest, BadFlagsAreNamed) {
  const Arguments bench{Program("synod-bench")};
  ExpectRefusal(bench, "--workloads=fast", "unknown workload 'fast'");
  ExpectRefusal(bench, "--scenarios=reboot", "unknown scenario 'reboot'");
  ExpectRefusal(bench, "--transfer_state=big", "--transfer_state: 'big' is not a size");
  ExpectRefusal(bench, "--seconds=0", "--seconds");
  ExpectRefusal(bench, "--dir=/dev/shm", "real disk");
}

}  // namespace
}  // namespace synod::test
