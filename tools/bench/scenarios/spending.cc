// What a value costs in each workload. Counts vary far less than rates do.
#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "bench/cluster.h"
#include "bench/scenarios.h"
#include "bench/sheet.h"

namespace bench {
namespace {

std::vector<Cell> CostsOf(const Workload& workload, const ScenarioSettings& settings) {
  Cluster cluster(settings.directory, workload.groups, Topology{.count_costs = true});
  const std::vector<Load> loads = SplitCallers(workload, cluster.AwaitMasters(), settings.seconds);
  const std::vector<Costs> before = cluster.ReadCosts();
  const Tally tally = RequireSuccess(cluster.Run(loads));
  const std::vector<Costs> after = cluster.ReadCosts();
  cluster.Verify(tally.acknowledged);

  const auto values = static_cast<double>(tally.values());
  const auto per_value = [&](double Costs::* cost) {
    double total = 0;
    for (std::size_t node = 0; node < after.size(); ++node) {
      if (after[node].*cost < 0) return -1.0;
      total += after[node].*cost - before[node].*cost;
    }
    return total / values;
  };
  double busiest_loop = 0;
  for (std::size_t node = 0; node < after.size(); ++node) {
    busiest_loop = std::max(busiest_loop, after[node].loop_seconds - before[node].loop_seconds);
  }
  const double instances = per_value(&Costs::instances) * values;
  return {{"per_second", "values/s", FiguresOf(tally).per_second},
          {"cpu_us", "CPU us", 1e6 * per_value(&Costs::cpu_seconds), 2},
          {"system_calls", "syscalls", per_value(&Costs::system_calls), 3},
          {"syncs", "syncs", per_value(&Costs::syncs), 4},
          {"allocations", "allocations", per_value(&Costs::allocations), 3},
          {"disk_bytes", "disk bytes", per_value(&Costs::disk_bytes)},
          {"loop_us", "loop us", 1e6 * busiest_loop / values, 3},
          {"loop_us_per_instance", "per instance", 1e6 * busiest_loop / instances, 2},
          {"loop_limit_per_second", "loop's limit", values / busiest_loop}};
}

}  // namespace

std::string MeasureCosts(const ScenarioSettings& settings, nlohmann::json& figures) {
  Sheet sheet("costs: per value, of all three nodes, but of the busiest loop only", figures);
  for (const Workload& workload : settings.cost_workloads) {
    const std::string name(workload.name);
    std::cerr << "costs: " << name << '\n';
    sheet.AddRow(name, name, CostsOf(workload, settings));
  }
  return sheet.text();
}

}  // namespace bench
