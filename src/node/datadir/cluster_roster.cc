#include "node/datadir/cluster_roster.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "group/format/membership_format.h"
#include "node/datadir/identity.h"
#include "node/datadir/identity.pb.h"

namespace synod {
namespace {

constexpr std::uint64_t kRosterKey = 5;

}  // namespace

NodeState ClusterRoster::StateOf(NodeId node) const {
  if (const auto found = nodes.find(node); found != nodes.end()) return found->second.state;
  return std::ranges::count(retired, node) != 0 ? NodeState::kRetired : NodeState::kUnlisted;
}

void ClusterRoster::Retire(NodeId node) {
  nodes.erase(node);
  if (retired.size() == kMaxRetiredNodes) retired.erase(retired.begin());
  retired.push_back(node);
}

std::string EncodeRoster(const ClusterRoster& roster) {
  stored::ClusterRoster out;
  out.set_cluster(roster.cluster);
  out.set_version(roster.version);
  out.set_replicas(roster.replicas);
  out.set_replace_after_ms(roster.replace_after.count());
  out.set_paused(roster.paused);
  for (const auto& [id, node] : roster.nodes) {
    stored::ClusterRoster::Node& added = *out.add_nodes();
    added.set_id(id.value());
    added.set_state(static_cast<std::uint32_t>(node.state));
    added.set_zone(node.zone);
  }
  for (const NodeId node : roster.retired) out.add_retired(node.value());
  return out.SerializeAsString();
}

std::optional<ClusterRoster> DecodeRoster(std::string_view bytes) {
  stored::ClusterRoster in;
  if (bytes.size() > kMaxRosterBytes ||
      !in.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    return std::nullopt;
  }
  ClusterRoster roster{in.cluster(), in.version(), in.replicas(),
                       std::chrono::milliseconds(in.replace_after_ms()), in.paused()};
  for (const stored::ClusterRoster::Node& node : in.nodes()) {
    const auto state = static_cast<NodeState>(std::min(node.state(), 255U));
    if (state < NodeState::kActive || state > NodeState::kLeaving) return std::nullopt;
    roster.nodes[NodeId{node.id()}] = {state, node.zone()};
  }
  for (const std::uint64_t node : in.retired()) roster.retired.emplace_back(node);
  return roster;
}

Record RosterRecord(std::string encoded) {
  return {RecordKind::kState, kNodeGroup, kRosterKey, std::move(encoded)};
}

Result<std::string> LoadRoster(Log& log) {
  SYNOD_ASSIGN_OR_RETURN(const auto bytes, log.LoadState(kNodeGroup, kRosterKey));
  return bytes.value_or("");
}

}  // namespace synod
