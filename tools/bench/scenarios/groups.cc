// How groups share a node: quiet ones beside a greedy one, and many that are all busy.
#include <algorithm>
#include <iostream>
#include <optional>

#include "bench/clock.h"
#include "bench/cluster.h"
#include "bench/figures.h"
#include "bench/scenarios.h"
#include "bench/sheet.h"

namespace bench {
namespace {

constexpr std::uint64_t kQuietGroups = 99;
constexpr double kQuietCallsPerSecond = 10;  // Of each caller, and there is one per group.
constexpr std::size_t kScaleInFlight = 10'000;

std::vector<Load> QuietLoads(Cluster::Masters masters, double seconds) {
  Workload quiet = WorkloadNamed("sharded");
  quiet.groups = quiet.callers = kQuietGroups;
  for (std::vector<std::uint64_t>& led : masters) std::erase(led, 0);
  std::vector<Load> loads = SplitCallers(quiet, masters, seconds);
  for (Load& load : loads) load.per_second = kQuietCallsPerSecond;
  return loads;
}

// The neighbour is group 0. Its load begins before the quiet calls and ends after them.
std::vector<Cell> QuietBeside(std::optional<Load> neighbour, const ScenarioSettings& settings) {
  Cluster cluster(settings.directory, kQuietGroups + 1);
  const Cluster::Masters masters = cluster.AwaitMasters();
  if (neighbour) {
    const double margin = settings.seconds / 4;
    neighbour->seconds = settings.seconds + 2 * margin;
    cluster.Begin(MasterOf(0, masters), *neighbour);
    Pause(Seconds(margin));
  }
  const Tally quiet = cluster.Run(QuietLoads(masters, settings.seconds));
  if (quiet.failures > 0) std::cerr << "fairness: the first failure was " << quiet.failure << '\n';
  Tally all;
  double neighbour_bytes = 0;
  if (neighbour) {
    all = RequireSuccess(cluster.End(MasterOf(0, masters)));
    neighbour_bytes = FiguresOf(all).per_second * static_cast<double>(neighbour->value_bytes);
  }
  all.Merge(quiet);
  cluster.Verify(all.acknowledged, all.doubts);
  return {{"calls", "calls", static_cast<double>(quiet.latencies.total())},
          {"p50_ms", "p50 ms", quiet.latencies.Percentile(50) / 1e3, 2},
          {"p99_ms", "p99 ms", quiet.latencies.Percentile(99) / 1e3, 2},
          {"longest_ms", "longest ms", quiet.latencies.Percentile(100) / 1e3, 2},
          {"failures", "failures", static_cast<double>(quiet.failures)},
          {"neighbour_megabytes_per_second", "its MB/s", neighbour_bytes / 1e6, 1}};
}

Figures RunBusyGroups(std::size_t nodes, std::uint64_t groups, const ScenarioSettings& settings) {
  Workload busy = WorkloadNamed("pipelined");
  busy.groups = groups;
  busy.callers = std::max<std::size_t>(kScaleInFlight, groups);
  Cluster cluster(settings.directory, groups, Topology{.nodes = nodes});
  std::vector<Figures> runs;
  Tally all;
  for (int run = 1; run <= settings.runs; ++run) {
    const Tally tally =
        RequireSuccess(cluster.Run(SplitCallers(busy, cluster.AwaitMasters(), settings.seconds)));
    runs.push_back(FiguresOf(tally));
    all.Merge(tally);
  }
  cluster.Verify(all.acknowledged);
  return Medians(runs);
}

}  // namespace

std::string MeasureFairness(const ScenarioSettings& settings, nlohmann::json& figures) {
  Sheet sheet("fairness: the calls to 99 quiet groups", figures);
  const auto add = [&](const char* key, const char* label, const std::optional<Load>& neighbour) {
    std::cerr << "fairness: " << label << '\n';
    sheet.AddRow(key, label, QuietBeside(neighbour, settings));
  };
  add("alone", "alone", std::nullopt);
  add("beside_hot", "beside a pipelined group", LoadOf(WorkloadNamed("pipelined"), {0}, 0));
  add("beside_large", "beside a group of 16 MiB values",
      Load{.groups = {0}, .callers = 1, .value_bytes = std::size_t{16} << 20});
  return sheet.text();
}

std::string MeasureScale(const ScenarioSettings& settings, nlohmann::json& figures) {
  Sheet sheet("scale: every group is busy", figures);
  for (const std::size_t nodes : {3, 5}) {
    for (const std::uint64_t groups : settings.scale_groups) {
      const std::string label = std::to_string(nodes) + " nodes, groups: " + std::to_string(groups);
      std::cerr << "scale: " << label << '\n';
      sheet.AddRow("nodes_" + std::to_string(nodes) + "/groups_" + std::to_string(groups), label,
                   CellsOf(RunBusyGroups(nodes, groups, settings)));
    }
  }
  return sheet.text();
}

}  // namespace bench
