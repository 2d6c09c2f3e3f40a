// Measures three real processes beside the ceiling.

#include <gflags/gflags.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "bench/process.h"
#include "bench/report.h"
#include "bench/throughput.h"
#include "synod/plugins/flags.h"

DEFINE_string(workloads, "single,threads,sharded,pipelined,large", "Which workloads to run.");
DEFINE_int32(seconds, 3, "The length of each run.");
DEFINE_int32(runs, 3, "Runs of each workload, and as many of the ceiling. Figures are medians.");
DEFINE_string(dir, ".", "A directory on the disk to measure. What is written there is removed.");
DEFINE_bool(json, false, "Prints JSON instead of a table.");

namespace bench {
namespace {

constexpr const char* kUsage =
    "Measures three Synod processes on loopback, in turn with synod-ceiling: the most that this\n"
    "machine allows. Fails if a replica did not execute exactly what was acknowledged.";

std::vector<Workload> ChooseWorkloads(std::string list) {
  for (char& c : list) {
    c = c == ',' ? ' ' : static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  }
  std::string known;
  for (const Workload& workload : kWorkloads) known.append(" ").append(workload.name);
  std::vector<Workload> chosen;
  std::istringstream names(list);
  for (std::string name; names >> name;) {
    const auto* found = std::ranges::find(kWorkloads, name, &Workload::name);
    if (found == kWorkloads.end()) {
      throw std::runtime_error(("unknown workload '" + name + "'; choose among:").append(known));
    }
    chosen.push_back(*found);
  }
  if (chosen.empty()) throw std::runtime_error("--workloads is empty; choose among:" + known);
  return chosen;
}

void Run(int argc, char** argv) {
  const synod::Status parsed = synod::ParseCommandLine(argc, argv, kUsage);
  if (!parsed.ok()) throw std::runtime_error(parsed.message());
  if (FLAGS_seconds < 1) throw std::runtime_error("--seconds must be at least 1");
  if (FLAGS_runs < 1) throw std::runtime_error("--runs must be at least 1");
  const Settings settings{FLAGS_dir, FLAGS_seconds, FLAGS_runs};

  CatchInterrupts();
  std::vector<Comparison> comparisons;
  for (const Workload& workload : ChooseWorkloads(FLAGS_workloads)) {
    comparisons.push_back(CompareThroughput(workload, settings));
  }
  std::cout << (FLAGS_json ? FormatJson(comparisons, settings) : FormatTable(comparisons));
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  try {
    bench::Run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
