// Measures three real processes beside the ceiling.

#include <gflags/gflags.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <nlohmann/json.hpp>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "bench/messages.h"
#include "bench/process.h"
#include "bench/report.h"
#include "bench/scenarios.h"
#include "bench/throughput.h"
#include "synod/internal/parse_number.h"
#include "synod/plugins/flags.h"

DEFINE_string(workloads, "single,threads,async,sharded,pipelined,large,many,swarm",
              "Which workloads to run.");
DEFINE_string(
    scenarios, "",
    "Which of restart, transfer, catchup, failover, idle, forwarded, routed, endurance, reads, "
    "distant, overload, fairness, scale, costs and growth to run. Workloads then run only if "
    "named.");
DEFINE_string(against, "", "The synod-bench of another build, to run in turn with this one.");
DEFINE_bool(alone, false,
            "Runs the workloads on Synod only, and prints a line of JSON for each run.");
DEFINE_string(cost_workloads, "single,threads,async,sharded,pipelined,large,many,swarm",
              "The workloads whose costs are counted.");
DEFINE_string(peers, "", "Which of libraft and libraft-tuned also run the workloads of one group.");
DEFINE_string(restart_log, "256MB", "The usual amount of values written before a restart.");
DEFINE_string(transfer_state, "2GB", "The size of the state to transfer.");
DEFINE_string(growth_state, "400MB", "The state of all groups together, in a cluster that grows.");
DEFINE_int32(down_seconds, 30, "How long a node is down before it catches up.");
DEFINE_uint64(idle_groups, 10000, "How many groups lie idle.");
DEFINE_double(endurance_seconds, 300, "The length of the endurance run.");
DEFINE_string(scale_groups, "1,100,1000,10000", "The numbers of busy groups to measure.");
DEFINE_double(seconds, 3, "The length of each run. Only scenarios take a fraction.");
DEFINE_int32(runs, 3, "Runs of each workload, and as many of the ceiling. Figures are medians.");
DEFINE_string(dir, ".", "A directory on the disk to measure. What is written there is removed.");
DEFINE_bool(json, false, "Prints JSON instead of a table.");

namespace bench {
namespace {

constexpr const char* kUsage =
    "Measures three Synod processes on loopback, in turn with synod-ceiling: the most that this\n"
    "machine allows. Fails if a replica did not execute exactly what was acknowledged.";

bool Given(const char* flag) { return !gflags::GetCommandLineFlagInfoOrDie(flag).is_default; }

// `kind` is "workload", "scenario" or "peer".
template <typename T, std::size_t kCount>
std::vector<T> Choose(const std::string& kind, std::string list, const std::array<T, kCount>& all) {
  for (char& c : list) {
    c = c == ',' ? ' ' : static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  }
  std::string known = "; choose among:";
  for (const T& each : all) known.append(" ").append(each.name);
  std::vector<T> chosen;
  std::istringstream names(list);
  for (std::string name; names >> name;) {
    const auto* found = std::ranges::find(all, name, &T::name);
    if (found == all.end()) {
      throw std::runtime_error(("unknown " + kind + " '").append(name).append("'").append(known));
    }
    chosen.push_back(*found);
  }
  if (chosen.empty()) throw std::runtime_error("--" + kind + "s is empty" + known);
  return chosen;
}

std::uint64_t Size(const std::string& flag, const std::string& text) {
  constexpr std::uint64_t kMost = std::uint64_t{1} << 40;
  const synod::Result<std::uint64_t> bytes = synod::ParseSize(text);
  if (!bytes.ok()) throw std::runtime_error(flag + ": " + bytes.status().message());
  if (bytes.value() < 1000 || bytes.value() > kMost) {
    throw std::runtime_error(flag + " must be from 1KB to 1TiB");
  }
  return bytes.value();
}

double Length(const std::string& flag, double seconds) {
  if (seconds >= 0.1 && seconds <= 1e6) return seconds;
  throw std::runtime_error(flag + " must be from 0.1 to 1000000");
}

std::vector<std::uint64_t> Counts(const std::string& flag, const std::string& list) {
  std::vector<std::uint64_t> counts;
  std::istringstream items(list);
  for (std::string item; std::getline(items >> std::ws, item, ',');) {
    counts.push_back(synod::ParseNumber<std::uint64_t>(item).value_or(0));
    if (counts.back() == 0) {
      throw std::runtime_error((flag + ": '").append(item).append("' is not a number above 0"));
    }
  }
  if (counts.empty()) throw std::runtime_error(flag + " is empty");
  return counts;
}

ScenarioSettings ReadScenarioFlags() {
  if (FLAGS_runs < 1) throw std::runtime_error("--runs must be at least 1");
  if (FLAGS_down_seconds < 1) throw std::runtime_error("--down_seconds must be at least 1");
  if (FLAGS_idle_groups < 1) throw std::runtime_error("--idle_groups must be at least 1");
  return {FLAGS_dir,
          Size("--restart_log", FLAGS_restart_log),
          Size("--transfer_state", FLAGS_transfer_state),
          Length("--seconds", FLAGS_seconds),
          FLAGS_down_seconds,
          FLAGS_runs,
          FLAGS_idle_groups,
          Length("--endurance_seconds", FLAGS_endurance_seconds),
          Counts("--scale_groups", FLAGS_scale_groups),
          Choose("cost_workload", FLAGS_cost_workloads, kWorkloads),
          Size("--growth_state", FLAGS_growth_state)};
}

std::vector<Peer> ChoosePeers(const std::vector<Workload>& workloads) {
  if (!Given("peers")) return {};
  std::vector<Peer> peers = Choose("peer", FLAGS_peers, kPeers);
  if (std::ranges::count(workloads, 1U, &Workload::groups) == 0) {
    throw std::runtime_error(
        "--peers needs a workload of one group: single, threads, async or pipelined");
  }
  for (const Peer& peer : peers) RequireBuilt(peer);
  return peers;
}

void RunAlone(const std::vector<Workload>& workloads, const Settings& settings) {
  std::uint64_t verified_values = 0;
  for (const Workload& workload : workloads) {
    for (int run = 0; run < settings.runs; ++run) {
      nlohmann::json line = RunSynod(workload, settings, verified_values);
      line["name"] = workload.name;
      std::cout << line.dump() << '\n' << std::flush;
    }
  }
}

void Run(int argc, char** argv) {
  const synod::Status parsed = synod::ParseCommandLine(argc, argv, kUsage);
  if (!parsed.ok()) throw std::runtime_error(parsed.message());
  const ScenarioSettings sizes = ReadScenarioFlags();
  std::vector<Scenario> scenarios;
  if (Given("scenarios")) scenarios = Choose("scenario", FLAGS_scenarios, kScenarios);
  std::vector<Workload> workloads;
  if (Given("workloads") || scenarios.empty()) {
    workloads = Choose("workload", FLAGS_workloads, kWorkloads);
    if (FLAGS_seconds != std::floor(FLAGS_seconds)) {
      throw std::runtime_error("--seconds must be a whole number for workloads");
    }
  }
  const Settings settings{FLAGS_dir, FLAGS_seconds, FLAGS_runs, ChoosePeers(workloads),
                          FLAGS_against};
  if (Given("against"))
    Require(access(FLAGS_against.c_str(), X_OK) == 0, "--against=" + FLAGS_against);

  CatchInterrupts();
  if (FLAGS_alone) return RunAlone(workloads, settings);
  std::vector<Comparison> comparisons;
  comparisons.reserve(workloads.size());
  for (const Workload& workload : workloads) {
    comparisons.push_back(CompareThroughput(workload, settings));
  }
  std::string tables = FormatTable(comparisons);
  nlohmann::json figures;
  for (const Scenario& scenario : scenarios) {
    if (!tables.empty()) tables += '\n';
    tables += scenario.measure(sizes, figures[std::string(scenario.name)]);
  }
  std::cout << (FLAGS_json ? FormatJson(comparisons, settings, figures) : tables);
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
