#include "node/status/gauges.h"

#include <algorithm>
#include <cstdint>

#include "group/group_api.h"

namespace synod {

void RecordNodeGauges(const Meter& meter, const NodeStatus& node, const Budgets& budgets) {
  const auto flag = [](const Status& status) -> std::uint64_t { return status.ok() ? 1 : 0; };
  meter.Record(Series::kLive, flag(node.live));
  meter.Record(Series::kReady, flag(node.ready));
  meter.Record(Series::kSafeToStop, flag(node.safe_to_stop));
  meter.Record(Series::kDiskWorks, flag(node.disk));
  meter.Record(Series::kDirectoryTrusted, flag(node.directory));
  meter.Record(Series::kClockAgrees, flag(node.clock));
  meter.Record(Series::kLogBytes, node.log_bytes);
  const auto up = static_cast<std::uint64_t>(std::ranges::count_if(node.peers, &PeerStatus::up));
  meter.Record(Series::kPeersUp, up);
  meter.Record(Series::kPeersDown, node.peers.size() - up);
  for (const auto& [series, budget] : budgets.All()) meter.Record(series, budget->used());
}

void RecordGroupGauges(const Meter& meter, NodeId self, const std::vector<GroupPin>& groups) {
  std::uint64_t held = 0;
  std::uint64_t led = 0;
  std::uint64_t without_master = 0;
  std::uint64_t failing = 0;
  std::uint64_t damaged = 0;
  std::uint64_t divergent = 0;
  std::uint64_t execute_lag = 0;
  std::uint64_t replica_lag = 0;
  for (const GroupPin& group : groups) {
    if (!group->listed() || !group->Refusal().ok()) continue;
    const GroupStatus status = group->status();
    ++held;
    led += status.master == self ? 1 : 0;
    without_master += status.master == NodeId{} ? 1 : 0;
    damaged += status.damage.ok() ? 0 : 1;
    divergent += status.divergence.ok() ? 0 : 1;
    failing += status.error.ok() ? 0 : 1;
    const std::uint64_t executed = std::min(status.executed_instance, status.chosen_instance);
    execute_lag = std::max(execute_lag, status.chosen_instance - executed);
    for (const ReplicaStatus& replica : status.replicas) {
      replica_lag = std::max(replica_lag, replica.lag_instances);
    }
  }
  meter.Record(Series::kGroups, held);
  meter.Record(Series::kGroupsLed, led);
  meter.Record(Series::kGroupsWithoutMaster, without_master);
  meter.Record(Series::kGroupsFailing, failing);
  meter.Record(Series::kGroupsDamaged, damaged);
  meter.Record(Series::kGroupsDivergent, divergent);
  meter.Record(Series::kExecuteLag, execute_lag);
  meter.Record(Series::kReplicaLag, replica_lag);
}

}  // namespace synod
