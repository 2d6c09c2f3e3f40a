// Full load for minutes, through checkpoints and trimming.
#include <algorithm>
#include <iostream>

#include "bench/clock.h"
#include "bench/cluster.h"
#include "bench/figures.h"
#include "bench/scenarios.h"
#include "bench/sheet.h"

namespace bench {

std::string MeasureEndurance(const ScenarioSettings& settings, nlohmann::json& figures) {
  constexpr int kFifths = 5;
  const double seconds = settings.endurance_seconds;
  Cluster cluster(settings.directory, 1);
  const std::size_t master = MasterOf(0, cluster.AwaitMasters());
  cluster.TakeVitals();
  cluster.Begin(master, LoadOf(WorkloadNamed("pipelined"), {0}, seconds));

  Sheet sheet("endurance: the pipelined workload", figures);
  std::vector<Vitals> nodes;
  for (int fifth = 1; fifth <= kFifths; ++fifth) {
    Pause(Seconds(seconds / kFifths));
    nodes = cluster.TakeVitals();
    const auto peak =
        static_cast<double>(std::ranges::max(nodes, {}, &Vitals::peak_bytes).peak_bytes);
    const Vitals& own = nodes[master];
    const std::string number = std::to_string(fifth);
    std::cerr << "endurance: " << fifth << '/' << kFifths << '\n';
    sheet.AddRow("fifth_" + number, "fifth " + number,
                 {{"peak_megabytes", "peak MB", peak / 1e6, 1},
                  {"checkpoint_instance", "checkpoint", static_cast<double>(own.checkpoint)},
                  {"trimmed_instance", "trimmed", static_cast<double>(own.trimmed)}});
  }
  const Tally tally = RequireSuccess(cluster.End(master));
  cluster.Verify(tally.acknowledged);

  const auto count = [&](std::uint64_t Vitals::* instance) {
    return static_cast<double>(
        std::ranges::count_if(nodes, [&](const Vitals& node) { return node.*instance > 0; }));
  };
  sheet.Add({"seconds", "length", seconds, 1, "s"});
  sheet.Add({"per_second", "rate", FiguresOf(tally).per_second, 0, "values/s"});
  sheet.Add({"p99_ms", "99th percentile", tally.latencies.Percentile(99) / 1e3, 1, "ms"});
  sheet.AddAtMost(100,
                  {"longest_ms", "longest call", tally.latencies.Percentile(100) / 1e3, 1, "ms"});
  sheet.AddAtLeast(Cluster::kNodes, {"checkpointed_nodes", "took checkpoints",
                                     count(&Vitals::checkpoint), 0, "nodes"});
  sheet.AddAtLeast(Cluster::kNodes,
                   {"trimmed_nodes", "trimmed their log", count(&Vitals::trimmed), 0, "nodes"});
  return sheet.text();
}

}  // namespace bench
