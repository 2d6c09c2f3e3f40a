// What the loss of a node costs, and what idle groups cost.
#include <algorithm>
#include <chrono>
#include <future>
#include <iostream>
#include <numeric>
#include <sstream>
#include <stdexcept>
#include <thread>

#include "bench/clock.h"
#include "bench/cluster.h"
#include "bench/messages.h"
#include "bench/scenarios.h"
#include "bench/table.h"

namespace bench {
namespace {

using nlohmann::json;

constexpr std::uint64_t kFailoverGroups = 16;
constexpr std::size_t kVictim = 0;
constexpr std::size_t kWitness = 1;

// The longest that any call takes, on a node that writes to all groups while another goes away.
// There are four callers to a group, so every group has one waiting from the start of its pause.
double LongestPause(const ScenarioSettings& settings, bool clean) {
  Cluster cluster(settings.directory, kFailoverGroups);
  if (cluster.AwaitMasters().at(kVictim).empty())
    throw std::runtime_error("the masters are not spread");
  Load load{std::vector<std::uint64_t>(kFailoverGroups), 4 * kFailoverGroups, true, 100, 3};
  std::iota(load.groups.begin(), load.groups.end(), 0);
  auto loading = std::async(std::launch::async,
                            [&] { return cluster.Ask(kWitness, "load", {{"load", load}}); });
  Pause(std::chrono::seconds(1));
  if (clean && cluster.Ask(kVictim, "stop") != "Ok")
    throw std::runtime_error("a node failed to stop");
  cluster.Kill(kVictim);
  const auto tally = loading.get().get<Tally>();
  if (!tally.failure.empty()) throw std::runtime_error("a proposal failed: " + tally.failure);
  cluster.Start(kVictim);
  cluster.Verify(tally.acknowledged);
  return tally.latencies.Percentile(100) / 1e6;
}

// Until the nodes from `first` on lead all the groups between them.
void AwaitAllLed(Cluster& cluster, std::size_t first, std::uint64_t groups) {
  const Clock::time_point deadline = Clock::now() + std::chrono::minutes(2);
  // Asking takes time in proportion to the groups, and must leave the cores to the elections.
  const auto pause = std::chrono::milliseconds(20 + groups / 200);
  for (; Clock::now() < deadline; std::this_thread::sleep_for(pause)) {
    std::uint64_t led = 0;
    for (std::size_t node = first; node < Cluster::kNodes; ++node)
      led += cluster.Ask(node, "count_led").get<std::uint64_t>();
    if (led >= groups) return;
  }
  throw std::runtime_error("some groups found no master");
}

}  // namespace

std::string MeasureFailover(const ScenarioSettings& settings, json& figures) {
  std::ostringstream table;
  table << "failover: the longest call, in the worst of " << settings.runs << " runs\n";
  for (const bool clean : {false, true}) {
    std::vector<double> pauses;
    for (int run = 1; run <= settings.runs; ++run) {
      pauses.push_back(LongestPause(settings, clean));
      std::cerr << "failover: " << (clean ? "stop " : "kill ") << run << ", " << pauses.back()
                << " s\n";
    }
    figures[clean ? "stop_seconds" : "kill_seconds"] = pauses;
    PrintLine(table, clean ? "across a clean stop" : "across a SIGKILL", std::ranges::max(pauses),
              3, "s");
  }
  return table.str();
}

std::string MeasureIdle(const ScenarioSettings& settings, json& figures) {
  std::cerr << "idle: starting " << settings.idle_groups << " groups\n";
  {
    Cluster small(settings.directory, 1);
    small.AwaitMasters();
    figures["threads_with_one_group"] = small.Ask(kVictim, "usage").at("threads");
  }
  Clock::time_point began = Clock::now();
  Cluster cluster(settings.directory, settings.idle_groups);
  AwaitAllLed(cluster, 0, settings.idle_groups);
  figures["start_seconds"] = SecondsSince(began);

  cluster.AwaitMasters();
  figures["spread_seconds"] = SecondsSince(began);
  Pause(Seconds(settings.seconds));
  const json before = cluster.Ask(kVictim, "usage");
  began = Clock::now();
  Pause(Seconds(settings.seconds));
  const json after = cluster.Ask(kVictim, "usage");
  const double cpu = after.at("cpu_seconds").get<double>() - before.at("cpu_seconds").get<double>();
  figures.update({{"groups", settings.idle_groups},
                  {"cpu_percent", 100 * cpu / SecondsSince(began)},
                  {"threads", after.at("threads")},
                  {"open_files", after.at("open_files")},
                  {"peak_bytes", cluster.Ask(kVictim, "peak_bytes")}});

  began = Clock::now();
  cluster.Kill(kVictim);
  AwaitAllLed(cluster, kVictim + 1, settings.idle_groups);
  figures["failover_seconds"] = SecondsSince(began);

  std::ostringstream table;
  table << "idle: one of three nodes with " << settings.idle_groups << " groups\n";
  PrintLine(table, "all have a master after", figures["start_seconds"], 2, "s");
  PrintLine(table, "spread evenly after", figures["spread_seconds"], 2, "s");
  PrintLine(table, "CPU", figures["cpu_percent"], 2, "% of a core");
  PrintLine(table, "peak memory", Megabytes(figures["peak_bytes"]), 1, "MB");
  PrintLine(table, "open files", figures["open_files"], 0, "");
  PrintLine(table, "threads", figures["threads"], 0, "");
  PrintLine(table, "threads with one group", figures["threads_with_one_group"], 0, "");
  PrintLine(table, "all led after a SIGKILL", figures["failover_seconds"], 2, "s");
  return table.str();
}

}  // namespace bench
