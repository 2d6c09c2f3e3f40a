#include "bench/report.h"

#include <algorithm>
#include <iomanip>
#include <nlohmann/json.hpp>
#include <sstream>
#include <thread>

namespace bench {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Figures, per_second, p50_us, p99_us)

namespace {

constexpr int kJsonVersion = 1;

double Median(std::vector<Figures> runs, double Figures::* figure) {
  std::ranges::sort(runs, {}, figure);
  return (runs[(runs.size() - 1) / 2].*figure + runs[runs.size() / 2].*figure) / 2;
}

Figures Medians(const std::vector<Figures>& runs) {
  return {Median(runs, &Figures::per_second), Median(runs, &Figures::p50_us),
          Median(runs, &Figures::p99_us)};
}

struct Summary {
  Figures synod;
  Figures ceiling;
  double ratio;
  bool target_met;
};

Summary Summarize(const Comparison& comparison) {
  const Workload& workload = comparison.workload;
  const Figures synod = Medians(comparison.synod_runs);
  const Figures ceiling = Medians(comparison.ceiling_runs);
  if (workload.judged_by_latency) {
    const double ratio = synod.p50_us / ceiling.p50_us;
    return {synod, ceiling, ratio, ratio <= workload.target};
  }
  const double ratio = synod.per_second / ceiling.per_second;
  return {synod, ceiling, ratio, ratio >= workload.target};
}

}  // namespace

std::string FormatTable(const std::vector<Comparison>& comparisons) {
  if (comparisons.empty()) return "";
  using std::setw;
  std::ostringstream table;
  table << "           ----------- Synod ----------   ---------- ceiling ---------\n"
           "workload     values/s   p50 us   p99 us     values/s   p50 us   p99 us"
           "   ratio of   ratio   target   aim\n"
        << std::fixed;
  for (const Comparison& comparison : comparisons) {
    const Workload& workload = comparison.workload;
    const Summary summary = Summarize(comparison);
    table << std::left << setw(9) << workload.name << std::right << std::setprecision(0);
    table << setw(12) << summary.synod.per_second << setw(9) << summary.synod.p50_us << setw(9)
          << summary.synod.p99_us;
    table << setw(13) << summary.ceiling.per_second << setw(9) << summary.ceiling.p50_us << setw(9)
          << summary.ceiling.p99_us;
    table << setw(11) << (workload.judged_by_latency ? "p50" : "values/s") << std::setprecision(2)
          << setw(8) << summary.ratio << (workload.judged_by_latency ? "  <= " : "  >= ")
          << workload.target << setw(6) << workload.aim
          << (summary.target_met ? "  met\n" : "  missed\n");
  }
  return table.str();
}

std::string FormatJson(const std::vector<Comparison>& comparisons, const Settings& settings,
                       const nlohmann::json& scenarios) {
  nlohmann::json report{{"version", kJsonVersion},
                        {"seconds", settings.seconds},
                        {"runs", settings.runs},
                        {"cores", std::thread::hardware_concurrency()}};
  for (const Comparison& comparison : comparisons) {
    const Workload& workload = comparison.workload;
    const Summary summary = Summarize(comparison);
    report["workloads"].push_back({
        {"name", workload.name},
        {"synod", summary.synod},
        {"ceiling", summary.ceiling},
        {"synod_runs", comparison.synod_runs},
        {"ceiling_runs", comparison.ceiling_runs},
        {"ratio_of", workload.judged_by_latency ? "p50_us" : "per_second"},
        {"ratio", summary.ratio},
        {"target", workload.target},
        {"aim", workload.aim},
        {"target_met", summary.target_met},
        {"verified_values", comparison.verified_values},
    });
  }
  if (!scenarios.is_null()) report["scenarios"] = scenarios;
  return report.dump(2) + '\n';
}

}  // namespace bench
