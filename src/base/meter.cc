#include "base/meter.h"

#include <algorithm>
#include <array>
#include <cstddef>

namespace synod {
namespace {

struct Cause {
  StatusCode code;
  std::string_view label;
};

// The last stands for every code that is not listed.
constexpr std::array kCauses{Cause{StatusCode::kTooManyWaiters, "too_many_waiters"},
                             Cause{StatusCode::kWaitTooLong, "wait_too_long"},
                             Cause{StatusCode::kOverBudget, "over_budget"},
                             Cause{StatusCode::kDeadlineUnreachable, "deadline_unreachable"},
                             Cause{StatusCode::kDeadlineExceeded, "deadline_exceeded"},
                             Cause{StatusCode::kValueTooLarge, "value_too_large"},
                             Cause{StatusCode::kNoSpace, "no_space"},
                             Cause{StatusCode::kIoError, "io_error"},
                             Cause{StatusCode::kGroupStopped, "group_stopped"},
                             Cause{StatusCode::kNotMember, "not_member"},
                             Cause{StatusCode::kNotUpgraded, "not_upgraded"},
                             Cause{StatusCode::kOk, "other"}};

constexpr auto kRefusalsAt = static_cast<std::size_t>(Series::kFirstRefusal);
using MetricTable = std::array<Metric, kRefusalsAt + kCauses.size()>;

constexpr MetricTable MakeMetricTable() {
  using enum MetricKind;
  using enum MetricUnit;
  using enum Series;
  MetricTable table{};
  const auto add = [&](Series first, MetricKind kind, MetricUnit unit, std::string_view name,
                       std::string_view help, std::string_view label = {},
                       std::initializer_list<std::string_view> values = {""}) {
    auto index = static_cast<std::size_t>(first);
    for (const std::string_view value : values) {
      table[index] = {index, kind, unit, name, help, label, value};
      ++index;
    }
  };
  add(kWaitStage, kDistribution, kSeconds, "synod_stage_seconds",
      "Time that a batch spends in each stage.", "stage",
      {"wait", "send", "sync", "majority", "execute"});
  add(kProposalSeconds, kDistribution, kSeconds, "synod_proposal_seconds",
      "Time from a proposal on this node to its result.");
  add(kCommands, kCounter, kCount, "synod_commands_total",
      "Proposals from all nodes that this node has executed, replays included.");
  add(kBatchValues, kDistribution, kCount, "synod_batch_values",
      "Values in each instance that this node got chosen as master.");
  add(kBatchBytes, kDistribution, kBytes, "synod_batch_bytes",
      "Size of each instance that this node got chosen as master.");
  add(kLoopSeconds, kCounter, kSeconds, "synod_loop_cpu_seconds_total",
      "CPU time of the protocol, which can use one core at most.");
  add(kCallsQueue, kGauge, kBytes, "synod_queue_bytes", "What waits in each queue.", "queue",
      {"calls", "forwarded", "deferred", "unchosen", "chosen", "pages", "answers", "log", "send"});
  add(kElections, kCounter, kCount, "synod_elections_total", "Elections that this node stood in.");
  add(kElectionsWon, kCounter, kCount, "synod_elections_won_total",
      "Terms that this node has begun as master.");
  add(kGroups, kGauge, kCount, "synod_groups", "Groups of which this node is a member.");
  add(kGroupsLed, kGauge, kCount, "synod_groups_led", "Groups of which this node is master.");
  add(kGroupsWithoutMaster, kGauge, kCount, "synod_groups_without_master",
      "Groups of which this node knows no master.");
  add(kGroupsFailing, kGauge, kCount, "synod_groups_failing",
      "Groups that have stopped here, or whose state machine is being retried.");
  add(kExecuteLag, kGauge, kCount, "synod_execute_lag_instances",
      "The most instances that are chosen and not executed in any group.");
  add(kReplicaLag, kGauge, kCount, "synod_replica_lag_instances",
      "The most instances that a replica lacks in any group that this node leads.");
  add(kCheckpointsWritten, kCounter, kCount, "synod_checkpoints_total",
      "Checkpoints, by what became of them.", "result", {"written", "received", "failed"});
  add(kCheckpointSeconds, kDistribution, kSeconds, "synod_checkpoint_seconds",
      "Time to freeze and write a checkpoint.");
  add(kLogBytes, kGauge, kBytes, "synod_log_bytes", "Size of the log on disk.");
  add(kDiskFreeBytes, kGauge, kBytes, "synod_disk_free_bytes",
      "Free space on the data directory's file system.");
  add(kDiskWorks, kGauge, kCount, "synod_disk_ok",
      "1 unless the disk has failed, or is full or slow.");
  add(kPeersUp, kGauge, kCount, "synod_peers", "Other nodes, by whether they answer.", "state",
      {"up", "down"});
  add(kLive, kGauge, kCount, "synod_live", "1 while the protocol runs.");
  add(kReady, kGauge, kCount, "synod_ready", "1 while this node is ready for clients.");
  add(kSafeToStop, kGauge, kCount, "synod_safe_to_stop",
      "1 while every group has a majority without this node.");
  add(kUnknownOutcomes, kCounter, kCount, "synod_unknown_outcomes_total",
      "Proposals that ended without a known outcome.");
  add(kValuesRepaired, kCounter, kCount, "synod_repairs_total", "Repairs, by what was damaged.",
      "kind", {"value", "record", "checkpoint", "replica"});
  add(kGroupsDamaged, kGauge, kCount, "synod_groups_damaged",
      "Groups with damage that this node has yet to repair.");
  add(kScrubs, kCounter, kCount, "synod_scrubs_total",
      "Passes over the log and checkpoints in search of damage.");
  add(kDirectoryTrusted, kGauge, kCount, "synod_directory_ok",
      "1 unless the data directory is unconfirmed, an old copy, unreadable or of another history.");
  add(kClockAgrees, kGauge, kCount, "synod_clock_ok",
      "1 unless the wall clock is far from the majority's, or no majority agrees.");
  add(kGroupsDivergent, kGauge, kCount, "synod_groups_divergent",
      "Groups whose replicas' digests differed when they were last compared.");
  add(kComparisons, kCounter, kCount, "synod_comparisons_total",
      "Comparisons of digests in which this node has taken part.");
  add(kDroppedLogLines, kCounter, kCount, "synod_dropped_log_lines_total",
      "Lines for which the logger was too slow.");
  for (std::size_t cause = 0; cause < kCauses.size(); ++cause) {
    add(static_cast<Series>(kRefusalsAt + cause), kCounter, kCount, "synod_refusals_total",
        "Calls that were turned away, and proposals that ended before they were sent.", "cause",
        {kCauses[cause].label});
  }
  return table;
}

constexpr MetricTable kMetricTable = MakeMetricTable();
static_assert(std::ranges::none_of(kMetricTable, [](const Metric& m) { return m.name.empty(); }));

}  // namespace

std::span<const Metric> ListMetrics() { return kMetricTable; }

void Meter::CountRefusal(StatusCode cause) const {
  if (!on()) return;
  const auto* found = std::ranges::find(kCauses.begin(), kCauses.end() - 1, cause, &Cause::code);
  metrics_->Record(kMetricTable[kRefusalsAt + (found - kCauses.begin())], 1);
}

void Meter::Send(Series series, double value) const {
  metrics_->Record(kMetricTable[static_cast<std::size_t>(series)], value);
}

}  // namespace synod
