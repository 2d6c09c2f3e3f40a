#include "bench/throughput.h"

#include <unistd.h>

#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>

#include "bench/cluster.h"
#include "bench/messages.h"

namespace bench {
namespace {

constexpr std::chrono::seconds kProgramSetUp{120};

std::filesystem::path PathOfProgram(const char* name) {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
}

// Runs a program that prints its figures as JSON.
Figures Execute(const std::string& program, std::chrono::seconds duration,
                const auto&... arguments) {
  Child child(program, [&] {
    execl(program.c_str(), program.c_str(), std::string(arguments).c_str()..., nullptr);
    Require(false, program);
  });
  return nlohmann::json::parse(child.Receive(kProgramSetUp + duration)).get<Figures>();
}

// Runs the ceiling or a peer.
Figures RunProgram(const char* name, const char* mode, const Workload& workload,
                   const Settings& settings) {
  const ScratchDirectory directory(settings.directory);
  const std::chrono::seconds duration(std::lround(settings.seconds));
  return Execute(PathOfProgram(name), duration, directory.path(), mode,
                 std::to_string(workload.callers), std::to_string(workload.value_bytes),
                 std::to_string(duration.count()));
}

Figures RunOtherBuild(const Workload& workload, const Settings& settings) {
  const ScratchDirectory directory(settings.directory);
  const std::chrono::seconds duration(std::lround(settings.seconds));
  return Execute(settings.other_build, duration, "--alone", "--runs=1", "--dir", directory.path(),
                 "--workloads", std::string(workload.name), "--seconds",
                 std::to_string(duration.count()));
}

Figures RunYardstick(Workload workload, const Settings& settings, std::uint64_t& verified_values) {
  if (workload.yardstick == Yardstick::kCeiling) {
    return RunProgram("synod-ceiling", workload.blocking ? "blocking" : "async", workload,
                      settings);
  }
  workload.groups = 1;
  return RunSynod(workload, settings, verified_values);
}

void PrintProgress(const std::string& what, const Figures& figures) {
  std::cerr << what << std::lround(figures.per_second) << "/s, p50 " << std::lround(figures.p50_us)
            << " us, p99 " << std::lround(figures.p99_us) << " us\n";
}

}  // namespace

void RequireBuilt(const Peer& peer) {
  if (std::filesystem::exists(PathOfProgram(peer.program))) return;
  throw std::runtime_error(
      "--peers=" + std::string(peer.name) + " needs " + PathOfProgram(peer.program).string() +
      ", which was not built; install " + peer.packages + ", then configure and build again");
}

Figures RunSynod(const Workload& workload, const Settings& settings,
                 std::uint64_t& verified_values) {
  Cluster cluster(settings.directory, workload.groups);
  const Cluster::Masters masters = cluster.AwaitMasters();
  const Tally tally =
      RequireSuccess(cluster.Run(SplitCallers(workload, masters, settings.seconds)));
  cluster.Verify(tally.acknowledged);
  if (cluster.AwaitMasters() != masters) {
    std::cerr << "warning: a master moved during this run, so some values were forwarded\n";
  }
  verified_values += tally.values();
  return FiguresOf(tally);
}

Comparison CompareThroughput(const Workload& workload, const Settings& settings) {
  Comparison comparison{workload};
  for (int run = 1; run <= settings.runs; ++run) {
    const std::string label = std::string(workload.name) + ' ' + std::to_string(run) + '/' +
                              std::to_string(settings.runs);
    comparison.ceiling_runs.push_back(RunYardstick(workload, settings, comparison.verified_values));
    PrintProgress(
        label + (workload.yardstick == Yardstick::kCeiling ? "  ceiling  " : "  1 group  "),
        comparison.ceiling_runs.back());
    comparison.synod_runs.push_back(RunSynod(workload, settings, comparison.verified_values));
    PrintProgress(label + "  synod    ", comparison.synod_runs.back());
    if (!settings.other_build.empty()) {
      comparison.peer_runs[kOtherBuild].push_back(RunOtherBuild(workload, settings));
      PrintProgress(label + "  other    ", comparison.peer_runs[kOtherBuild].back());
    }
    if (workload.groups > 1) continue;
    for (const Peer& peer : settings.peers) {
      std::vector<Figures>& runs = comparison.peer_runs[peer.name];
      runs.push_back(RunProgram(peer.program, peer.mode, workload, settings));
      PrintProgress(label + "  " + std::string(peer.name) + "  ", runs.back());
    }
  }
  return comparison;
}

}  // namespace bench
