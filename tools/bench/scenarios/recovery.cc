// How a follower comes back: by a replay, by a transfer, and under load.
#include <algorithm>
#include <iomanip>
#include <iostream>
#include <sstream>
#include <stdexcept>

#include "bench/cluster.h"
#include "bench/figures.h"
#include "bench/messages.h"
#include "bench/scenarios.h"
#include "bench/table.h"
#include "bench/workload.h"

namespace bench {
namespace {

using nlohmann::json;
using std::setprecision;
using std::setw;

constexpr std::size_t kRestartValueBytes = 1000;
constexpr std::size_t kTransferValueBytes = 100'000;

// One group on three nodes, and all that it has acknowledged.
class Trial {
 public:
  Trial(const ScenarioSettings& settings, MachineKind machine, const synod::Options& options = {})
      : cluster(settings.directory, 1, machine, options) {
    master = MasterOf(0, cluster.AwaitMasters());
    follower = (master + 1) % Cluster::kNodes;
  }

  void StartStream(const Stream& stream) {
    cluster.Ask(master, "start_stream", {{"stream", stream}});
  }
  Tally EndStream() { return Count(cluster.Ask(master, "end_stream").get<Tally>()); }

  // Writes values until those of all calls add up to `bytes`.
  void FillTo(std::uint64_t bytes, std::size_t value_bytes) {
    const std::uint64_t count = (bytes + value_bytes - 1) / value_bytes;
    if (count <= values()) return;
    StartStream({.value_bytes = value_bytes, .count = count - values()});
    EndStream();
  }

  Tally Count(Tally tally) {
    if (!tally.failure.empty()) throw std::runtime_error("a proposal failed: " + tally.failure);
    acknowledged_.Merge(tally.acknowledged[0]);
    return tally;
  }

  // Starts the follower, and waits until it has executed all that the master has.
  Startup BringBackFollower() {
    const json executed = cluster.Ask(master, "executed");
    cluster.Start(follower);
    return cluster.Ask(follower, "await", {{"instance", executed}}).get<Startup>();
  }

  // Returns the follower's audit.
  Audit Verify() { return cluster.Verify({{0, acknowledged_}}).at(follower).at(0); }

  std::uint64_t values() const { return acknowledged_.count; }

  Cluster cluster;
  std::size_t master = 0;
  std::size_t follower = 0;

 private:
  Ledger acknowledged_;
};

json RestartAt(Trial& trial, std::uint64_t bytes) {
  std::cerr << "restart: writing " << Megabytes(static_cast<double>(bytes)) << " MB in all\n";
  trial.FillTo(bytes, kRestartValueBytes);
  trial.Verify();
  trial.cluster.Kill(trial.follower);
  const Startup startup = trial.BringBackFollower();
  const json peak = trial.cluster.Ask(trial.follower, "peak_bytes");
  return {{"written_bytes", trial.values() * kRestartValueBytes},
          {"replayed_values", trial.Verify().executed},
          {"start_seconds", startup.start_seconds},
          {"replay_seconds", startup.total_seconds - startup.start_seconds},
          {"total_seconds", startup.total_seconds},
          {"peak_bytes", peak}};
}

json RestartTwice(const ScenarioSettings& settings, MachineKind machine) {
  Trial trial(settings, machine);
  const json usual = RestartAt(trial, settings.restart_log_bytes);
  const json tenfold = RestartAt(trial, 10 * settings.restart_log_bytes);
  json ratios;
  for (const auto& [name, figure] : usual.items()) {
    ratios[name] = figure == 0 ? json() : json(tenfold[name].get<double>() / figure.get<double>());
  }
  return {{"usual", usual}, {"tenfold", tenfold}, {"ratios", ratios}};
}

void PrintRestartRow(std::ostream& table, const std::string& label, const json& row, bool ratios) {
  struct Column {
    const char* name;
    double unit;
    int decimals;
  };
  table << "  " << std::left << setw(18) << label << std::right;
  for (const Column& column : {Column{"written_bytes", 1e6, 1},
                               {"replayed_values", 1, 0},
                               {"start_seconds", 1, 3},
                               {"replay_seconds", 1, 3},
                               {"total_seconds", 1, 3},
                               {"peak_bytes", 1e6, 1}}) {
    table << setw(12) << setprecision(ratios ? 2 : column.decimals);
    if (const json& figure = row.at(column.name); figure.is_null()) {
      table << '-';
    } else {
      table << figure.get<double>() / (ratios ? 1 : column.unit);
    }
  }
  table << '\n';
}

}  // namespace

std::string MeasureRestart(const ScenarioSettings& settings, json& figures) {
  std::ostringstream table;
  table << "restart               written MB    replayed     Start s    replay s     total s"
           "     peak MB\n"
        << std::fixed;
  for (const bool snapshots : {true, false}) {
    const json& machine = figures[snapshots ? "with_snapshots" : "without_snapshots"] =
        RestartTwice(settings, snapshots ? MachineKind::kInMemory : MachineKind::kWithoutSnapshots);
    PrintRestartRow(table, snapshots ? "with snapshots" : "without snapshots", machine["usual"],
                    false);
    PrintRestartRow(table, "  ten times", machine["tenfold"], false);
    PrintRestartRow(table, "  ratio", machine["ratios"], true);
  }
  return table.str();
}

std::string MeasureTransfer(const ScenarioSettings& settings, json& figures) {
  synod::Options options;
  options.checkpoints.retain_bytes = 0;  // So that a state of any size has to be sent.
  Trial trial(settings, MachineKind::kOnDisk, options);
  Cluster& cluster = trial.cluster;
  trial.FillTo(1, kTransferValueBytes);
  trial.Verify();
  cluster.Kill(trial.follower);
  const json left_at = cluster.Ask(trial.master, "executed");

  std::cerr << "transfer: writing the state with one node down\n";
  trial.FillTo(std::max<std::uint64_t>(settings.transfer_state_bytes, 2 * kTransferValueBytes),
               kTransferValueBytes);
  const json written_to = cluster.Ask(trial.master, "executed");
  const std::array live{trial.master, (trial.follower + 1) % Cluster::kNodes};
  for (const std::size_t node : live) {
    cluster.Ask(node, "await", {{"instance", written_to}});
    cluster.Ask(node, "trim_past", {{"instance", left_at}});
    cluster.Ask(node, "reset_peak");
  }

  std::cerr << "transfer: starting that node\n";
  const double seconds = trial.BringBackFollower().total_seconds;
  const double receiver = cluster.Ask(trial.follower, "peak_bytes");
  double sender = 0;
  for (const std::size_t node : live) {
    sender = std::max<double>(sender, cluster.Ask(node, "peak_bytes"));
  }
  const Audit audit = trial.Verify();
  if (audit.restores == 0) throw std::runtime_error("the node caught up without a transfer");

  const auto bytes = static_cast<double>(audit.state_bytes);
  const auto budget = static_cast<double>(options.memory_budget_bytes);
  const bool within = std::max(sender, receiver) <= budget;
  figures = {{"state_bytes", audit.state_bytes},
             {"seconds", seconds},
             {"bytes_per_second", bytes / seconds},
             {"sender_peak_bytes", static_cast<std::uint64_t>(sender)},
             {"receiver_peak_bytes", static_cast<std::uint64_t>(receiver)},
             {"memory_budget_bytes", options.memory_budget_bytes},
             {"within_budget", within}};
  std::ostringstream table;
  table << "transfer\n";
  PrintLine(table, "state", Megabytes(bytes), 1, "MB");
  PrintLine(table, "time", seconds, 2, "s");
  PrintLine(table, "rate", Megabytes(bytes / seconds), 1, "MB/s");
  PrintLine(table, "sender's peak memory", Megabytes(sender), 1, "MB");
  PrintLine(table, "receiver's peak memory", Megabytes(receiver), 1, "MB");
  PrintLine(table, "memory budget", Megabytes(budget), 1, within ? "MB, kept" : "MB, exceeded");
  return table.str();
}

std::string MeasureCatchUp(const ScenarioSettings& settings, json& figures) {
  const Workload& workload = WorkloadNamed("pipelined");
  Trial trial(settings, MachineKind::kInMemory);
  std::cerr << "catchup: measuring the peak rate\n";
  const Load load = LoadOf(workload, {0}, settings.seconds);
  const double peak = FiguresOf(trial.Count(trial.cluster.Run(trial.master, load))).per_second;
  trial.Verify();

  std::cerr << "catchup: half of it, with one node down for " << settings.down_seconds << " s\n";
  trial.cluster.Kill(trial.follower);
  trial.StartStream({.value_bytes = workload.value_bytes, .per_second = peak / 2});
  Pause(std::chrono::seconds(settings.down_seconds));
  trial.cluster.Start(trial.follower);
  const double seconds =
      trial.cluster.Ask(trial.follower, "await_current").get<Startup>().total_seconds;
  const double held = FiguresOf(trial.EndStream()).per_second;
  const Audit audit = trial.Verify();

  figures = {{"peak_per_second", peak},          {"asked_per_second", peak / 2},
             {"held_per_second", held},          {"down_seconds", settings.down_seconds},
             {"catch_up_seconds", seconds},      {"executed_values", audit.executed},
             {"verified_values", trial.values()}};
  std::ostringstream table;
  table << "catchup\n";
  PrintLine(table, "peak rate", peak, 0, "values/s");
  PrintLine(table, "load asked for", peak / 2, 0, "values/s");
  PrintLine(table, "load held", held, 0, "values/s");
  PrintLine(table, "node down for", settings.down_seconds, 0, "s");
  PrintLine(table, "caught up after", seconds, 2, "s");
  PrintLine(table, "it executed", static_cast<double>(audit.executed), 0, "values");
  return table.str();
}

}  // namespace bench
