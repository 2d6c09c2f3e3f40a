#include "node/cluster/inventory.h"

#include <cstddef>
#include <cstdint>

namespace synod {
namespace {

void ListReplicas(const ClusterEnv& env, routing::Inventory& out) {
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
    added.set_refuses(!group->serves());
    if (summary.listed) {
      if (!summary.trouble.ok()) *added.mutable_trouble() = ToWire(summary.trouble);
      continue;
    }
    out.set_left_groups(out.left_groups() + 1);
    // Nobody tells a former member that its group has been destroyed, so every census would go on
    // counting that group. A search finds out. The Janitor makes its own while it drops groups.
    if (group->id() >= kFirstCreatedGroup && !env.node.live.drops_left_groups) {
      env.routing.CallGroup(group->id(), {}, {}, env.lease(), [](const Answer&) {});
    }
  }
}

// After ListReplicas, so that a replica which is dropped meanwhile is in one of the lists.
void ListDropped(const ClusterEnv& env, routing::Inventory& out) {
  for (const GroupTable::Drop& drop : env.groups.RecentDrops(env.Now())) {
    routing::Inventory::Dropped& added = *out.add_dropped();
    added.set_id(drop.group.value());
    *added.mutable_members() = ToWire(drop.members);
    added.set_ago_ns((env.Now() - drop.time).count());
  }
}

void ListPeers(const ClusterEnv& env, routing::Inventory& out) {
  const NodeStatusSnapshot view = env.snapshot();
  out.set_awaits_readmission(view.seats.code() == StatusCode::kNotMember);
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
}

}  // namespace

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
  ListReplicas(env, out);
  ListDropped(env, out);
  ListPeers(env, out);
  for (const History::Entry& entry : env.node.history.entries()) {
    routing::Inventory::Event& event = *out.add_events();
    event.set_time_ns(Duration(entry.time.time_since_epoch()).count());
    event.set_text(entry.text);
    event.set_about_peer(entry.about_peer);
  }
  return out;
}

}  // namespace synod
