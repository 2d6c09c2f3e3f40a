#include "node/cluster/census.h"

#include <algorithm>
#include <utility>

#include "base/mutex.h"
#include "base/text.h"

namespace synod {
namespace {

using std::chrono::milliseconds;

// Gathers the answers as they come, in rounds, and merges them on the notifier's thread, which no
// disk holds up.
class CensusTaker : public std::enable_shared_from_this<CensusTaker> {
 public:
  CensusTaker(const ClusterEnv& env, Function<void(Result<Census>)> done)
      : env_(env),
        view_(env.snapshot()),
        done_(std::move(done)),
        awaited_(1 + view_.peers.size()) {}

  void Start(Duration timeout) {
    std::vector<NodeId> nodes{env_.self()};
    for (const PeerStatus& peer : view_.peers) nodes.push_back(peer.id);
    routing::Request request;
    request.mutable_inventory();
    for (const NodeId node : nodes) {
      env_.routing.CallNode(node, request, timeout, [self = shared_from_this()](Answer answer) {
        self->OnAnswer(std::move(answer));
      });
    }
  }

 private:
  void OnAnswer(Answer answer) {
    MutexLock lock(mutex_);
    if (answer.status.ok()) answers_[answer.from] = std::move(*answer.response.mutable_inventory());
    if (--awaited_ != 0) return;
    lock.Unlock();
    env_.node.notifier.Post([self = shared_from_this()] { self->Merge(); });
  }

  void Merge() {
    if (env_.node.halted) return done_(Status(StatusCode::kStopped, "the node has stopped"));
    Census census{std::move(view_)};
    for (std::uint64_t id = 0; id < env_.node.options.group_count; ++id) {
      census.groups.emplace_hint(census.groups.end(), GroupId{id}, Census::Group{});
    }
    MutexLock lock(mutex_);
    for (auto& [node, inventory] : answers_) census.Add(node, std::move(inventory));
    lock.Unlock();
    done_(std::move(census));
  }

  const ClusterEnv& env_;
  NodeStatusSnapshot view_;
  Function<void(Result<Census>)> done_;
  Mutex mutex_;
  std::size_t awaited_ SYNOD_GUARDED_BY(mutex_);
  std::map<NodeId, routing::Inventory> answers_ SYNOD_GUARDED_BY(mutex_);
};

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

void Census::Add(NodeId node, routing::Inventory inventory) {
  for (const routing::Inventory::Group& told : inventory.groups()) {
    Group& group = groups[GroupId{told.id()}];
    const std::uint64_t version = told.members().version();
    if (version > group.layout.members.version) {
      group.layout = {FromWire(told.members()), NodeId{told.arriving()}, NodeId{told.preferred()}};
      group.master = {};
    }
    if (told.leads() && version == group.layout.members.version) group.master = node;
    group.commands = std::max(group.commands, told.commands());
    // A node that is arriving says more about the move than any other.
    if (told.has_trouble() && (group.trouble.ok() || node == group.layout.arriving)) {
      group.troubled_node = node;
      group.trouble = FromWire(told.trouble());
    }
  }
  kept[node] = inventory.groups_size();
  inventory.clear_groups();
  nodes[node] = std::move(inventory);
}

std::optional<milliseconds> Census::SilenceOf(NodeId node) const {
  std::optional<milliseconds> shortest;
  for (const auto& [id, inventory] : nodes) {
    for (const routing::Inventory::Silent& silent : inventory.silent()) {
      if (NodeId{silent.node()} != node || !silent.has_for_ms()) continue;
      shortest = std::min(shortest.value_or(milliseconds::max()), milliseconds(silent.for_ms()));
    }
  }
  return shortest;
}

bool Census::IsHeard(NodeId node) const {
  return nodes.contains(node) || std::ranges::any_of(nodes, [&](const auto& entry) {
           return std::ranges::count(entry.second.heard(), node.value()) != 0;
         });
}

Status Census::CheckComplete() const {
  std::map<NodeId, std::uint32_t> absent;  // With the fewest members of their created groups.
  for (std::size_t i = 0; i < view.peers.size(); ++i) {
    if (view.peers[i].up) absent[view.peers[i].id] = view.standings[i].fewest_members;
  }
  // Release 1.0 does not say whether it holds created groups. It may, if the cluster has any.
  const bool has_created = !groups.empty() && groups.rbegin()->first >= kFirstCreatedGroup;
  for (const PeerStatus& peer : view.peers) {
    if (has_created && peer.up && peer.release == ReleaseName(0)) absent[peer.id] = 1;
  }
  for (const auto& [id, inventory] : nodes) {
    for (const routing::Inventory::Silent& silent : inventory.silent()) {
      std::uint32_t& fewest = absent[NodeId{silent.node()}];
      if (fewest == 0) fewest = silent.fewest_members();
    }
  }
  std::erase_if(
      absent, [&](const auto& entry) { return entry.second == 0 || nodes.contains(entry.first); });
  std::vector<NodeId> holders;
  for (const auto& [node, fewest] : absent) {
    if (fewest <= absent.size()) holders.push_back(node);
  }
  if (holders.empty()) return Status::Ok();
  return Error(StatusCode::kNotReady, "nodes that have not answered may be alone in holding some ",
               "created group: ", Join(holders),
               ". Start them on release 1.1 or later, or decommission them");
}

void TakeCensus(const ClusterEnv& env, Duration timeout, Function<void(Result<Census>)> done) {
  std::make_shared<CensusTaker>(env, std::move(done))->Start(timeout);
}

routing::Inventory TakeInventory(const ClusterEnv& env, const NodeStatus& status) {
  const Options& options = env.node.options;
  routing::Inventory out;
  out.set_roster_version(env.roster()->version);
  out.set_zone(options.zone);
  out.set_replicas(options.replicas);
  out.set_replace_after_ms(options.replace_after.count());
  out.set_application_version(options.application_version);
  out.set_master_priority(status.master_priority);
  out.set_log_bytes(status.log_bytes);
  const Result<std::uint64_t> free = env.node.runtime.files.FreeBytes(options.data_dir);
  out.set_disk_free_bytes(free.ok() ? free.value() : 0);
  *out.mutable_ready() = ToWire(status.ready);
  *out.mutable_disk() = ToWire(status.disk);
  *out.mutable_safe_to_stop() = ToWire(status.safe_to_stop);
  for (const GroupPin& group : env.groups.PinAllLiving()) {
    const GroupApi::Summary summary = group->Summarize();
    if (summary.members.voters.empty()) continue;
    routing::Inventory::Group& added = *out.add_groups();
    added.set_id(group->id().value());
    *added.mutable_members() = ToWire(summary.members);
    added.set_arriving(summary.arriving.value());
    added.set_preferred(summary.preferred.value());
    added.set_leads(summary.leads);
    added.set_commands(summary.commands);
    if (!summary.listed) out.set_left_groups(out.left_groups() + 1);
    if (summary.listed && !summary.trouble.ok()) *added.mutable_trouble() = ToWire(summary.trouble);
  }
  const NodeStatusSnapshot view = env.snapshot();
  for (std::size_t i = 0; i < view.peers.size(); ++i) {
    const PeerStatus& peer = view.peers[i];
    if (peer.up) {
      out.add_heard(peer.id.value());
      continue;
    }
    routing::Inventory::Silent& silent = *out.add_silent();
    silent.set_node(peer.id.value());
    if (peer.silent_for) silent.set_for_ms(peer.silent_for->count());
    const bool retired = env.roster()->StateOf(peer.id) == NodeState::kRetired;
    silent.set_fewest_members(retired ? 0 : view.standings[i].fewest_members);
  }
  for (const History::Entry& entry : env.node.history.entries()) {
    routing::Inventory::Event& event = *out.add_events();
    event.set_time_ns(Duration(entry.time.time_since_epoch()).count());
    event.set_text(entry.text);
    event.set_about_peer(entry.about_peer);
  }
  return out;
}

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
    status.groups.push_back(
        {id, members, group.master, group.commands, group.troubled_node, group.trouble});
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
