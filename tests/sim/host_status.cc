// What a host shows the checker of its node, apart from the answers to calls.
#include <algorithm>
#include <string>
#include <utility>

#include "sim/host.h"

namespace synod::sim {

GroupStatus Host::StatusOf(GroupId group) const {
  Result<GroupStatus> status = api_->GetGroupStatus(group);
  if (status.ok()) return std::move(status).value();
  GroupStatus none;
  none.error = status.status();
  return none;
}

bool Host::Lists(GroupId group) const { return std::ranges::binary_search(ListGroups(), group); }

bool Host::HasOldAddresses() const {
  return up() && std::ranges::any_of(members_, [&](const Member& member) {
           return member.address != network_.AddressOf(member.id);
         });
}

bool Host::HasLogged(std::string_view words) const {
  return std::ranges::any_of(
      log_lines_, [&](const std::string& line) { return line.find(words) != std::string::npos; });
}

void Host::Inspect() {
  if (!up()) return;
  checker_.OnListed(id_, ListGroups());
  for (const GroupId group : checker_.groups()) Inspect(group);
}

void Host::InspectRoster() {
  const std::shared_ptr<const ClusterRoster> roster = Roster();
  if (std::exchange(inspected_roster_, roster->version) == roster->version) return;
  for (const auto& [node, entry] : roster->nodes) {
    if (entry.state == NodeState::kDead) checker_.OnDead(node);
  }
}

void Host::Inspect(GroupId group) {
  if (!Holds(group)) return;
  Result<GroupStatus> status = api_->GetGroupStatus(group);
  if (!status.ok()) return;  // It is stopping, or does not hold the group.
  GroupStatus& now = inspected_[group];
  const GroupStatus before = std::exchange(now, std::move(status).value());
  checker_.OnStatus(id_, group, now, world_.now());
  if (IsMaster(group)) checker_.OnLeading(id_, group, now);
  const bool saved = now.checkpoint_instance > before.checkpoint_instance;
  const bool trimmed = now.trimmed_instance > before.trimmed_instance;
  if (saved) world_.Count("checkpoint");
  if (trimmed) world_.Count("trim");
  if (!saved && !trimmed) return;
  world_.Print("node ", id_, " group ", group, " has a checkpoint at ", now.checkpoint_instance,
               " and is trimmed to ", now.trimmed_instance);
}

void Host::OnEvent(const Event& event) {
  checker_.Require(event.kind != EventKind::kGroupStopped || checker_.HasForeignFiles(id_) ||
                       checker_.releases().MayStop(id_, event.group),
                   "group ", event.group, " stopped on node ", id_, ": ", event.status);
  if (event.kind == EventKind::kStateRestored) world_.Count("event: state restored");
  if (event.kind == EventKind::kGroupStopped) {
    world_.Count("event: group stopped");
    checker_.AllowRebuild(id_, event.group);  // It may take a peer's checkpoint, to trim its log.
  }
  if (event.kind == EventKind::kGroupLeft) {
    world_.Count("event: group left");
    world_.Print("node ", id_, " has dropped group ", event.group);
  }
  if (event.kind == EventKind::kGroupResumed) world_.Count("event: group resumed");
  if (event.kind == EventKind::kGroupDestroyed) {
    world_.Count("event: group destroyed");
    world_.Print("node ", id_, " has destroyed group ", event.group);
    checker_.OnDestroyed(id_, event.group);
  }
  if (event.kind == EventKind::kMembershipChanged) {
    if (event.members.version > 1) world_.Count("event: members changed");
    world_.Print("node ", id_, " group ", event.group, " has ", Describe(event.members), ": ",
                 event.status);
    checker_.OnMembersEvent(id_, event.group, event.members, event.status);
  }
  if (event.kind != EventKind::kMasterChanged || event.node == NodeId{}) return;
  checker_.OnTermOwner(event.node, event.group, event.term);
  if (config_.large && event.node == id_) Inspect(event.group);
}

}  // namespace synod::sim
