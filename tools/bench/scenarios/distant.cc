// A steady load on nodes that are far apart.
#include <iostream>

#include "bench/cluster.h"
#include "bench/figures.h"
#include "bench/scenarios.h"
#include "bench/sheet.h"

namespace bench {

std::string MeasureDistant(const ScenarioSettings& settings, nlohmann::json& figures) {
  constexpr std::chrono::milliseconds kRoundTrip{20};
  constexpr double kPerSecond = 50'000;
  std::cerr << "distant: lone calls, then the load\n";
  Cluster cluster(settings.directory, 1, Topology{.round_trip = kRoundTrip});
  const std::size_t master = MasterOf(0, cluster.AwaitMasters());

  Tally all = RequireSuccess(
      cluster.Run(master, LoadOf(WorkloadNamed("single"), {0}, settings.seconds / 4)));
  const double shortest_ms = all.latencies.Percentile(0) / 1e3;
  const double lone_ms = all.latencies.Percentile(50) / 1e3;
  if (shortest_ms < kRoundTrip.count()) {
    throw std::runtime_error("a call took " + std::to_string(shortest_ms) +
                             " ms, so it did not go through the relays");
  }

  Load load = LoadOf(WorkloadNamed("pipelined"), {0}, settings.seconds);
  load.per_second = kPerSecond;
  const Tally tally = RequireSuccess(cluster.Run(master, load));
  all.Merge(tally);
  cluster.Verify(all.acknowledged);

  Sheet sheet("distant: a round trip of 20 ms, and 50,000 values a second", figures);
  sheet.Add({"lone_shortest_ms", "lone calls: shortest", shortest_ms, 1, "ms"});
  sheet.Add({"lone_p50_ms", "  median", lone_ms, 1, "ms"});
  sheet.Add({"offered_per_second", "load: offered",
             static_cast<double>(tally.offered) / settings.seconds, 0, "values/s"});
  sheet.AddAtMost(25, {"p50_ms", "  median", tally.latencies.Percentile(50) / 1e3, 1, "ms"});
  sheet.Add({"p99_ms", "  99th percentile", tally.latencies.Percentile(99) / 1e3, 1, "ms"});
  return sheet.text();
}

}  // namespace bench
