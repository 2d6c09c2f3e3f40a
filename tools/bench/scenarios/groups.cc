// How groups share nodes: quiet ones beside a greedy one, many that are all busy, and the same ones
// on twice the nodes.
#include <algorithm>
#include <iostream>
#include <optional>

#include "bench/clock.h"
#include "bench/cluster.h"
#include "bench/figures.h"
#include "bench/messages.h"
#include "bench/scenarios.h"
#include "bench/sheet.h"

namespace bench {
namespace {

constexpr std::uint64_t kQuietGroups = 99;
constexpr double kQuietCallsPerSecond = 10;  // Of each caller, and there is one per group.
constexpr std::size_t kScaleInFlight = 10'000;

constexpr std::uint64_t kGrowthGroups = 48;
constexpr std::size_t kGrowthValueBytes = 10'000;
constexpr std::chrono::milliseconds kGrowthPoll{250};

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

// Overwrites each group's state twice. The groups take turns, so that they share the log's files.
void Overwrite(Cluster& cluster, std::uint64_t values_in_state, Tally& written) {
  const std::uint64_t turn = (values_in_state + 7) / 8;
  for (std::uint64_t done = 0; done < 2 * values_in_state; done += turn) {
    for (std::uint64_t group = 0; group < kGrowthGroups; ++group) {
      const Stream stream{.value_bytes = kGrowthValueBytes, .count = turn, .group = group};
      cluster.Ask(0, "start_stream", {{"stream", stream}});
      written.Merge(RequireSuccess(cluster.Ask(0, "end_stream").get<Tally>()));
    }
  }
  cluster.Verify(written.acknowledged);
  for (std::size_t node = 0; node < cluster.size(); ++node) cluster.Ask(node, "checkpoint_all");
}

void AwaitPlacement(Cluster& cluster) {
  const Clock::time_point deadline = Clock::now() + kLongestWait;
  while (cluster.Ask(0, "count_placed") != cluster.size()) {
    if (Clock::now() > deadline) throw std::runtime_error("the groups were not spread evenly");
    Pause(kGrowthPoll);
  }
}

// The most of any node, once that has not fallen on disk for `quiet_seconds`.
Footprint LargestFootprint(Cluster& cluster, double quiet_seconds) {
  for (std::uint64_t before = UINT64_MAX;; Pause(Seconds(quiet_seconds))) {
    Footprint most;
    for (std::size_t node = 0; node < cluster.size(); ++node) {
      const auto own = cluster.Ask(node, "footprint").get<Footprint>();
      most.disk_bytes = std::max(most.disk_bytes, own.disk_bytes);
      most.resident_bytes = std::max(most.resident_bytes, own.resident_bytes);
    }
    if (most.disk_bytes >= before) return most;
    before = most.disk_bytes;
  }
}

std::vector<Cell> FootprintCells(const Footprint& footprint) {
  return {
      {"disk_megabytes", "disk MB", static_cast<double>(footprint.disk_bytes) / 1e6, 1},
      {"memory_megabytes", "memory MB", static_cast<double>(footprint.resident_bytes) / 1e6, 1}};
}

}  // namespace

std::string MeasureGrowth(const ScenarioSettings& settings, nlohmann::json& figures) {
  const std::uint64_t values =
      std::max<std::uint64_t>(1, settings.growth_state_bytes / kGrowthGroups / kGrowthValueBytes);
  synod::Options options;
  options.replicas = Cluster::kNodes;
  options.checkpoints.retain_bytes = values * kGrowthValueBytes;
  options.segment_bytes = options.disk_reserve_bytes = std::size_t{4} << 20;
  Cluster cluster(settings.directory, kGrowthGroups, MachineKind::kWithRecentValues, options,
                  {.joiners = Cluster::kNodes});
  cluster.AwaitMasters();
  Tally written;
  std::cerr << "growth: 3 nodes\n";
  Overwrite(cluster, values, written);
  const Footprint before = LargestFootprint(cluster, settings.seconds);

  std::cerr << "growth: 6 nodes\n";
  const Clock::time_point joined = Clock::now();
  while (cluster.size() < 2 * Cluster::kNodes) cluster.Join();
  AwaitPlacement(cluster);
  const double seconds = SecondsSince(joined);
  const Footprint moved = LargestFootprint(cluster, settings.seconds);
  Overwrite(cluster, values, written);
  const Footprint after = LargestFootprint(cluster, settings.seconds);

  Sheet sheet("growth: the largest node, with 3 replicas of 48 groups", figures);
  sheet.AddRow("before", "3 nodes", FootprintCells(before));
  sheet.AddRow("moved", "6 nodes, after the moves", FootprintCells(moved));
  sheet.AddRow("after", "6 nodes, after the same writes", FootprintCells(after));
  sheet.Add({"move_seconds", "the moves took", seconds, 1, "s"});
  const auto ratio = [&](std::uint64_t Footprint::* part) {
    return static_cast<double>(after.*part) / static_cast<double>(before.*part);
  };
  sheet.AddAtMost(0.6, {"disk_ratio", "disk, ratio", ratio(&Footprint::disk_bytes), 2});
  sheet.AddAtMost(0.6, {"memory_ratio", "memory, ratio", ratio(&Footprint::resident_bytes), 2});
  return sheet.text();
}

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
