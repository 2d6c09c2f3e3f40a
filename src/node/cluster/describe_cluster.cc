#include "node/cluster/describe_cluster.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

namespace synod {
namespace {

void DescribeAnswer(const routing::Inventory& inventory, ClusterNode& node) {
  node.answered = true;
  node.zone = inventory.zone();
  node.ready = FromWire(inventory.ready());
  node.disk = FromWire(inventory.disk());
  node.safe_to_stop = FromWire(inventory.safe_to_stop());
  node.master_priority = inventory.master_priority();
  node.log_bytes = inventory.log_bytes();
  node.disk_free_bytes = inventory.disk_free_bytes();
  node.replicas_option = inventory.replicas();
  node.left_groups = inventory.left_groups();
  node.application_version = inventory.application_version();
}

void DescribeCoordinator(const routing::Inventory::Coordinator& in, PlacementStatus& placement) {
  for (const routing::Inventory::Move& move : in.moves()) {
    placement.moves.push_back({GroupId{move.group()}, NodeId{move.from()}, NodeId{move.to()},
                               static_cast<MoveReason>(std::min(move.reason(), 255U))});
  }
  placement.moves_left = in.moves_left();
  placement.moves_done = in.moves_done();
  placement.obstacle = FromWire(in.obstacle());
}

std::vector<NodeId> FindAwaitingReadmission(const Census& census, const Census::Group& group) {
  std::vector<NodeId> voters;
  for (const NodeId voter : group.layout.members.voters) {
    const auto answer = census.nodes.find(voter);
    if (answer != census.nodes.end() && answer->second.awaits_readmission() &&
        std::ranges::count(group.regained_by, voter) == 0) {
      voters.push_back(voter);
    }
  }
  return voters;
}

// Every node sees a peer come and go, so only the word of the node that was asked counts for that.
std::vector<ClusterEvent> MergeEvents(const Census& census, NodeId self) {
  std::vector<ClusterEvent> events;
  for (const auto& [node, inventory] : census.nodes) {
    for (const routing::Inventory::Event& event : inventory.events()) {
      if (node != self && event.about_peer()) continue;
      events.push_back({WallTime(Duration(event.time_ns())), node, event.text()});
    }
  }
  std::ranges::stable_sort(events, {}, &ClusterEvent::time);
  const std::size_t excess = events.size() - std::min(events.size(), History::kMost);
  events.erase(events.begin(), events.begin() + static_cast<std::ptrdiff_t>(excess));
  return events;
}

}  // namespace

ClusterStatus DescribeCluster(const Census& census, const ClusterRoster& roster, NodeId self) {
  ClusterStatus status{.placement = {roster.replicas, roster.replace_after, roster.paused},
                       .events = MergeEvents(census, self),
                       .complete = census.CheckComplete()};
  std::map<NodeId, ClusterNode> nodes;
  nodes[self] = {
      .id = self, .address = census.view.address, .release = ReleaseName(kRelease), .up = true};
  for (const PeerStatus& peer : census.view.peers) {
    if (roster.StateOf(peer.id) == NodeState::kRetired) continue;
    nodes[peer.id] = {.id = peer.id,
                      .address = peer.address,
                      .release = peer.release,
                      .application_version = peer.application_version,
                      .up = peer.up};
  }
  for (const auto& [id, listed] : roster.nodes) nodes[id].zone = listed.zone;
  status.groups.reserve(census.groups.size());
  for (const auto& [id, group] : census.groups) {
    const GroupMembers& members = group.layout.members;
    status.groups.push_back({id, members, group.master, group.commands, group.troubled_node,
                             group.trouble, FindAwaitingReadmission(census, group)});
    for (const NodeId node : members.voters) ++nodes[node].groups;
    for (const NodeId node : members.observers) ++nodes[node].groups;
    if (group.master != NodeId{}) ++nodes[group.master].masters;
  }
  for (auto& [id, node] : nodes) {
    node.id = id;
    node.state = roster.StateOf(id);
    if (!node.up) node.down_for = census.SilenceOf(id);
    if (const auto answer = census.nodes.find(id); answer != census.nodes.end()) {
      DescribeAnswer(answer->second, node);
      if (answer->second.has_coordinator()) {
        status.placement.coordinator = id;
        DescribeCoordinator(answer->second.coordinator(), status.placement);
      }
    }
    status.nodes.push_back(std::move(node));
  }
  return status;
}

}  // namespace synod
