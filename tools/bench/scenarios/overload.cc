// Twice the load that a group can take.
#include <iostream>

#include "bench/cluster.h"
#include "bench/figures.h"
#include "bench/scenarios.h"
#include "bench/sheet.h"

namespace bench {
namespace {

// Large enough that one thread can offer twice the peak. The values in flight fill the group's
// window, and fit the memory budget.
Load SaturatingLoad(double seconds) {
  return {
      .groups = {0}, .callers = 2048, .blocking = false, .value_bytes = 10'000, .seconds = seconds};
}

struct OverloadRun {
  double peak = 0;  // These three in values a second.
  double offered = 0;
  double served = 0;
  bool term_changed = false;
};

double FindPeak(const ScenarioSettings& settings) {
  Cluster cluster(settings.directory, 1);
  const std::size_t master = MasterOf(0, cluster.AwaitMasters());
  const Tally tally = RequireSuccess(cluster.Run(master, SaturatingLoad(settings.seconds)));
  cluster.Verify(tally.acknowledged);
  return FiguresOf(tally).per_second;
}

// On a new cluster, so that it starts from the same state of the disk as the peak did.
OverloadRun OfferTwice(double peak, const ScenarioSettings& settings, Tally& all) {
  Cluster cluster(settings.directory, 1);
  const std::size_t master = MasterOf(0, cluster.AwaitMasters());
  const std::uint64_t term = cluster.TakeVitals()[master].term;
  Load load = SaturatingLoad(settings.seconds);
  load.per_second = 2 * peak;
  const Tally tally = cluster.Run(master, load);
  cluster.Verify(tally.acknowledged, tally.doubts);
  all.Merge(tally);
  return {peak, static_cast<double>(tally.offered) / settings.seconds,
          static_cast<double>(tally.served) / settings.seconds,
          cluster.TakeVitals()[master].term != term};
}

}  // namespace

std::string MeasureOverload(const ScenarioSettings& settings, nlohmann::json& figures) {
  std::vector<OverloadRun> runs;
  Tally all;
  for (int run = 1; run <= settings.runs; ++run) {
    std::cerr << "overload: " << run << '/' << settings.runs << '\n';
    runs.push_back(OfferTwice(FindPeak(settings), settings, all));
  }
  if (all.failures > 0) std::cerr << "overload: the first failure was " << all.failure << '\n';
  const double peak = Median(runs, &OverloadRun::peak);
  const double offered = Median(runs, &OverloadRun::offered);
  const double served = Median(runs, &OverloadRun::served);
  const auto refused = static_cast<double>(all.refusals.total());
  const auto changes = std::ranges::count(runs, true, &OverloadRun::term_changed);

  Sheet sheet("overload: twice the peak, in values of 10,000 B", figures);
  sheet.Add({"peak_per_second", "peak", peak, 0, "values/s"});
  sheet.Add({"offered_per_second", "offered", offered, 0, "values/s"});
  sheet.AddAtLeast(1.9, {"offered_ratio", "  to the peak", offered / peak, 2});
  sheet.Add({"served_per_second", "served", served, 0, "values/s"});
  sheet.AddAtLeast(0.8, {"ratio", "  to the peak", served / peak, 2});
  sheet.Add({"served_p50_ms", "  median", all.latencies.Percentile(50) / 1e3, 1, "ms"});
  sheet.Add({"calls", "calls in all runs", static_cast<double>(all.offered)});
  sheet.Add({"successes", "  succeeded", static_cast<double>(all.values())});
  sheet.Add({"refusals", "  refused", refused});
  sheet.Add({"other_failures", "  failed otherwise", static_cast<double>(all.failures) - refused});
  sheet.Add({"refusal_p50_us", "refusals: median", all.refusals.Percentile(50), 1, "us"});
  sheet.Add({"refusal_p99_us", "  99th percentile", all.refusals.Percentile(99), 1, "us"});
  sheet.Add({"refusal_longest_us", "  longest", all.refusals.Percentile(100), 1, "us"});
  sheet.AddAtMost(0,
                  {"term_changes", "the term changed in", static_cast<double>(changes), 0, "runs"});
  return sheet.text();
}

}  // namespace bench
