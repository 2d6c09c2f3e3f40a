// What forwarded and routed calls and reads cost, beside proposals on the master.
#include <iostream>
#include <numeric>

#include "bench/clock.h"
#include "bench/cluster.h"
#include "bench/figures.h"
#include "bench/scenarios.h"
#include "bench/sheet.h"

namespace bench {
namespace {

Figures RunSharded(const ScenarioSettings& settings, bool from_one_node) {
  const Workload& workload = WorkloadNamed("sharded");
  Cluster cluster(settings.directory, workload.groups);
  Cluster::Masters callees = cluster.AwaitMasters();
  if (from_one_node) {
    if (callees[0].size() == workload.groups) throw std::runtime_error("one node leads all groups");
    callees.assign(callees.size(), {});
    callees[0].resize(workload.groups);
    std::iota(callees[0].begin(), callees[0].end(), 0);
  }
  const Tally tally =
      RequireSuccess(cluster.Run(SplitCallers(workload, callees, settings.seconds)));
  cluster.Verify(tally.acknowledged);
  return FiguresOf(tally);
}

std::uint64_t BytesWritten(Cluster& cluster) {
  std::uint64_t bytes = 0;
  for (const Vitals& node : cluster.TakeVitals()) bytes += node.written_bytes;
  return bytes;
}

// Waits until no node has written for a while, and returns what all have written. If they never
// stop, the figure for the reads shows it.
std::uint64_t AwaitIdleDisk(Cluster& cluster, double quiet_seconds) {
  const Clock::time_point deadline = Clock::now() + std::chrono::seconds(30);
  for (std::uint64_t before = BytesWritten(cluster);;) {
    Pause(Seconds(quiet_seconds));
    const std::uint64_t now = BytesWritten(cluster);
    if (now == before || Clock::now() > deadline) return now;
    before = now;
  }
}

void CompareReads(const std::string& shape, const ScenarioSettings& settings, Sheet& sheet) {
  const Workload& workload = WorkloadNamed(shape);
  Cluster cluster(settings.directory, workload.groups);
  std::vector<Figures> writes;
  std::vector<Figures> reads;
  Tally written;
  double bytes_by_writes = 0;
  double bytes_by_reads = 0;
  for (int run = 1; run <= settings.runs; ++run) {
    std::cerr << "reads: " << shape << ' ' << run << '/' << settings.runs << '\n';
    std::vector<Load> loads = SplitCallers(workload, cluster.AwaitMasters(), settings.seconds);
    const std::uint64_t start = BytesWritten(cluster);
    const Tally tally = RequireSuccess(cluster.Run(loads));
    writes.push_back(FiguresOf(tally));
    written.Merge(tally);
    cluster.Verify(written.acknowledged);

    for (Load& load : loads) {
      load.reading = true;
      load.expected = written.acknowledged;
    }
    const std::uint64_t idle = AwaitIdleDisk(cluster, settings.seconds / 2);
    reads.push_back(FiguresOf(RequireSuccess(cluster.Run(loads))));
    bytes_by_writes += static_cast<double>(idle - start);
    bytes_by_reads += static_cast<double>(BytesWritten(cluster) - idle);
  }
  const double write_rate = Medians(writes).per_second;
  const double read_rate = Medians(reads).per_second;
  sheet.Add({shape + "/writes_per_second", shape + ": writes", write_rate, 0, "a second"});
  sheet.Add({shape + "/reads_per_second", "  reads", read_rate, 0, "a second"});
  sheet.AddAtLeast(1, {shape + "/ratio", "  ratio", read_rate / write_rate, 2});
  sheet.Add({shape + "/disk_bytes_by_writes", "  to disk, by the writes", bytes_by_writes, 0, "B"});
  sheet.AddAtMost(
      0, {shape + "/disk_bytes_by_reads", "  to disk, during the reads", bytes_by_reads, 0, "B"});
}

// The same calls through a follower and through a node that is no member.
struct Routes {
  std::vector<Figures> follower;
  std::vector<Figures> outsider;

  void Report(const std::string& key, const std::string& label, Sheet& sheet) const {
    const double base = Medians(follower).per_second;
    const double rate = Medians(outsider).per_second;
    sheet.Add({key + "/follower_per_second", label + " through a follower", base, 0, "a second"});
    sheet.Add({key + "/outsider_per_second", "  through a non-member", rate, 0, "a second"});
    sheet.AddAtLeast(0.7, {key + "/ratio", "  ratio", rate / base, 2});
  }
};

// All callers are on one node, and call the groups that the follower does not lead.
void CompareRoutes(const std::string& shape, const ScenarioSettings& settings, Sheet& sheet) {
  const Workload& workload = WorkloadNamed(shape);
  Cluster cluster(settings.directory, workload.groups, Topology{.joiners = 1});
  const std::size_t outsider = cluster.Join();
  const Cluster::Masters masters = cluster.AwaitMasters();
  const std::size_t follower = (MasterOf(0, masters) + 1) % masters.size();
  Load load = LoadOf(workload, {}, settings.seconds);
  for (std::uint64_t group = 0; group < workload.groups; ++group) {
    if (MasterOf(group, masters) != follower) load.groups.push_back(group);
  }
  Tally written;
  const auto measure = [&](std::size_t node, bool reading) {
    load.reading = reading;
    load.expected = written.acknowledged;
    const Tally tally = RequireSuccess(cluster.Run(node, load));
    written.Merge(tally);
    return FiguresOf(tally);
  };
  Routes proposals;
  Routes reads;
  for (int run = 1; run <= settings.runs; ++run) {
    std::cerr << "routed: " << shape << ' ' << run << '/' << settings.runs << '\n';
    for (Routes* routes : {&proposals, &reads}) {
      routes->follower.push_back(measure(follower, routes == &reads));
      routes->outsider.push_back(measure(outsider, routes == &reads));
    }
  }
  cluster.Verify(written.acknowledged);
  proposals.Report(shape + "/proposals", shape + ": proposals", sheet);
  reads.Report(shape + "/reads", shape + ": reads", sheet);
}

}  // namespace

std::string MeasureRouted(const ScenarioSettings& settings, nlohmann::json& figures) {
  Sheet sheet("routed: calls through a node that is no member", figures);
  CompareRoutes("threads", settings, sheet);
  CompareRoutes("sharded", settings, sheet);
  return sheet.text();
}

std::string MeasureForwarded(const ScenarioSettings& settings, nlohmann::json& figures) {
  std::vector<Figures> plain;
  std::vector<Figures> forwarded;
  for (int run = 1; run <= settings.runs; ++run) {
    std::cerr << "forwarded: " << run << '/' << settings.runs << '\n';
    plain.push_back(RunSharded(settings, /*from_one_node=*/false));
    forwarded.push_back(RunSharded(settings, /*from_one_node=*/true));
  }
  Sheet sheet("forwarded: the sharded workload", figures);
  sheet.AddRow("plain", "callers on the masters", CellsOf(Medians(plain)));
  sheet.AddRow("forwarded", "callers on one node", CellsOf(Medians(forwarded)));
  sheet.AddAtLeast(
      0.8, {"ratio", "ratio", Medians(forwarded).per_second / Medians(plain).per_second, 2});
  return sheet.text();
}

std::string MeasureReads(const ScenarioSettings& settings, nlohmann::json& figures) {
  Sheet sheet("reads: linearizable, beside writes by the same callers", figures);
  CompareReads("threads", settings, sheet);
  CompareReads("sharded", settings, sheet);
  return sheet.text();
}

}  // namespace bench
