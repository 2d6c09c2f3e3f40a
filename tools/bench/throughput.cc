#include "bench/throughput.h"

#include <unistd.h>

#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>

#include "bench/cluster.h"

namespace bench {
namespace {

constexpr std::chrono::seconds kCeilingSetUp{120};

Figures RunCeiling(const Workload& workload, const Settings& settings) {
  const ScratchDirectory directory(settings.directory);
  const std::string program =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("synod-ceiling");
  Child ceiling("the ceiling", [&] {
    execl(program.c_str(), program.c_str(), directory.path().c_str(),
          workload.blocking ? "blocking" : "async", std::to_string(workload.callers).c_str(),
          std::to_string(workload.value_bytes).c_str(), std::to_string(settings.seconds).c_str(),
          nullptr);
    Require(false, program);
  });
  const auto answer = nlohmann::json::parse(
      ceiling.Receive(kCeilingSetUp + std::chrono::seconds(settings.seconds)));
  return {answer.at("per_second"), answer.at("p50_us"), answer.at("p99_us")};
}

// Gives each node callers in proportion to the groups that it leads.
std::vector<Load> SplitCallers(const Workload& workload, const Cluster::Masters& masters,
                               int seconds) {
  std::vector<Load> loads;
  std::size_t groups = 0;
  std::size_t placed = 0;
  for (const std::vector<std::uint64_t>& led : masters) {
    groups += led.size();
    const std::size_t callers = workload.callers * groups / workload.groups - placed;
    placed += callers;
    loads.push_back({led, callers, workload.blocking, workload.value_bytes, seconds});
  }
  return loads;
}

void RunSynod(const Settings& settings, Comparison& comparison) {
  Cluster cluster(settings.directory, comparison.workload.groups);
  const Cluster::Masters masters = cluster.AwaitMasters();
  const Tally tally = cluster.Run(SplitCallers(comparison.workload, masters, settings.seconds));
  if (!tally.failure.empty()) throw std::runtime_error("a proposal failed: " + tally.failure);
  cluster.Verify(tally.acknowledged);
  if (cluster.AwaitMasters() != masters) {
    std::cerr << "warning: a master moved during this run, so some values were forwarded\n";
  }

  std::uint64_t values = 0;
  for (const auto& [group, ledger] : tally.acknowledged) values += ledger.count;
  if (values == 0) throw std::runtime_error("no value was acknowledged");
  const double seconds = static_cast<double>(tally.ended - tally.began) / 1e9;
  comparison.verified_values += values;
  comparison.synod_runs.push_back({static_cast<double>(values) / seconds,
                                   tally.latencies.Percentile(50), tally.latencies.Percentile(99)});
}

void PrintProgress(const std::string& what, const Figures& figures) {
  std::cerr << what << std::lround(figures.per_second) << "/s, p50 " << std::lround(figures.p50_us)
            << " us, p99 " << std::lround(figures.p99_us) << " us\n";
}

}  // namespace

Comparison CompareThroughput(const Workload& workload, const Settings& settings) {
  Comparison comparison{workload};
  for (int run = 1; run <= settings.runs; ++run) {
    const std::string label = std::string(workload.name) + ' ' + std::to_string(run) + '/' +
                              std::to_string(settings.runs);
    comparison.ceiling_runs.push_back(RunCeiling(workload, settings));
    PrintProgress(label + "  ceiling  ", comparison.ceiling_runs.back());
    RunSynod(settings, comparison);
    PrintProgress(label + "  synod    ", comparison.synod_runs.back());
  }
  return comparison;
}

}  // namespace bench
