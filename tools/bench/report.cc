#include "bench/report.h"

#include <iomanip>
#include <nlohmann/json.hpp>
#include <sstream>
#include <thread>
#include "bench/messages.h"

namespace bench {

namespace {

constexpr int kJsonVersion = 1;

struct Summary {
  Figures figures;
  Figures ceiling;
  double ratio;
  double p99_ratio;
  bool target_met;
  bool p99_target_met;
};

// `runs` are Synod's or a peer's.
Summary Summarize(const Comparison& comparison, const std::vector<Figures>& runs) {
  const Workload& workload = comparison.workload;
  const Figures figures = Medians(runs);
  const Figures ceiling = Medians(comparison.ceiling_runs);
  const double ratio = workload.judged_by_latency ? figures.p50_us / ceiling.p50_us
                                                  : figures.per_second / ceiling.per_second;
  const bool met = workload.judged_by_latency ? ratio <= workload.target : ratio >= workload.target;
  const double p99_ratio = figures.p99_us / ceiling.p99_us;
  return {figures, ceiling, ratio, p99_ratio, met, p99_ratio <= kTailTarget};
}

void PrintFigures(std::ostream& table, const Figures& figures) {
  table << std::setprecision(0) << std::setw(12) << figures.per_second << std::setw(9)
        << figures.p50_us << std::setw(9) << figures.p99_us;
}

// Up to the ratio.
void PrintSummary(std::ostream& table, const std::string& label, const Workload& workload,
                  const Summary& summary) {
  table << std::left << std::setw(15) << label << std::right;
  PrintFigures(table, summary.figures);
  PrintFigures(table, summary.ceiling);
  table << std::setw(11) << (workload.judged_by_latency ? "p50" : "values/s")
        << std::setprecision(2) << std::setw(8) << summary.ratio;
}

}  // namespace

std::string FormatTable(const std::vector<Comparison>& comparisons) {
  if (comparisons.empty()) return "";
  using std::setw;
  std::ostringstream table;
  table << "                 ------ Synod or peer -------  ---- ceiling or 1 group ----\n"
           "workload           values/s   p50 us   p99 us    values/s   p50 us   p99 us"
           "   ratio of   ratio   target   aim          p99 ratio   target\n"
        << std::fixed;
  for (const Comparison& comparison : comparisons) {
    const Workload& workload = comparison.workload;
    const Summary summary = Summarize(comparison, comparison.synod_runs);
    PrintSummary(table, std::string(workload.name), workload, summary);
    table << (workload.judged_by_latency ? "  <= " : "  >= ") << workload.target << setw(6)
          << workload.aim << (summary.target_met ? "  met   " : "  missed") << setw(11)
          << summary.p99_ratio;
    if (workload.yardstick == Yardstick::kCeiling) {
      table << "  <= " << kTailTarget << (summary.p99_target_met ? "  met" : "  missed");
    }
    table << '\n';
    for (const auto& [name, runs] : comparison.peer_runs) {
      const Summary peer = Summarize(comparison, runs);
      PrintSummary(table, "  " + std::string(name), workload, peer);
      table << setw(34) << peer.p99_ratio << '\n';
    }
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
    const Summary summary = Summarize(comparison, comparison.synod_runs);
    report["workloads"].push_back({
        {"name", workload.name},
        {"synod", summary.figures},
        {"ceiling", summary.ceiling},
        {"synod_runs", comparison.synod_runs},
        {"ceiling_runs", comparison.ceiling_runs},
        {"ratio_of", workload.judged_by_latency ? "p50_us" : "per_second"},
        {"ratio", summary.ratio},
        {"target", workload.target},
        {"aim", workload.aim},
        {"target_met", summary.target_met},
        {"p99_ratio", summary.p99_ratio},
        {"yardstick", workload.yardstick == Yardstick::kCeiling ? "ceiling" : "one_group"},
        {"verified_values", comparison.verified_values},
    });
    if (workload.yardstick == Yardstick::kCeiling) {
      report["workloads"].back().update(
          {{"p99_target", kTailTarget}, {"p99_target_met", summary.p99_target_met}});
    }
    for (const auto& [name, runs] : comparison.peer_runs) {
      const Summary peer = Summarize(comparison, runs);
      nlohmann::json& entry = report["workloads"].back()["peers"][std::string(name)] = peer.figures;
      entry.update({{"runs", runs}, {"ratio", peer.ratio}, {"p99_ratio", peer.p99_ratio}});
    }
  }
  if (!scenarios.is_null()) report["scenarios"] = scenarios;
  return report.dump(2) + '\n';
}

}  // namespace bench
