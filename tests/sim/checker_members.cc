// The checker's view of each group's members, and of where each node stands in it.
#include <algorithm>
#include <functional>
#include <iterator>

#include "sim/checker.h"

namespace synod::sim {
namespace {

enum class Role : std::uint8_t { kNone, kObserver, kVoter };

Role RoleOf(const GroupMembers& members, NodeId node) {
  if (IsVoter(members, node)) return Role::kVoter;
  return IsMember(members, node) ? Role::kObserver : Role::kNone;
}

std::vector<NodeId> Everyone(const GroupMembers& members) {
  std::vector<NodeId> nodes = members.voters;
  nodes.insert(nodes.end(), members.observers.begin(), members.observers.end());
  return nodes;
}

bool IsWellFormed(const GroupMembers& members) {
  const auto rises = [](const std::vector<NodeId>& nodes) {
    return std::ranges::adjacent_find(nodes, std::greater_equal<>()) == nodes.end();
  };
  return rises(members.voters) && rises(members.observers) &&
         std::ranges::none_of(members.observers, [&](NodeId id) { return IsVoter(members, id); });
}

bool Asks(const MemberChange& change, NodeId node, Role from, Role to) {
  using enum MemberChange::Kind;
  if (change.kind == kReplace && node == change.replacement) return to > from;
  if (node != change.node) return false;
  switch (change.kind) {
    case kAddObserver:
      return from == Role::kNone && to == Role::kObserver;
    case kAddVoter:
      return to > from;
    case kPromote:
      return from == Role::kObserver && to == Role::kVoter;
    case kDemote:
      return from == Role::kVoter && to == Role::kObserver;
    case kRemove:
    case kReplace:
      return to == Role::kNone;
    default:
      return false;
  }
}

bool Explains(const Call& call, GroupId group, const GroupMembers& from, const GroupMembers& to,
              bool has_begun) {
  using enum MemberChange::Kind;
  if (call.kind == Call::Kind::kCreate || call.kind == Call::Kind::kDestroy) return false;
  if (call.kind == Call::Kind::kChange) {
    const bool over = call.succeeded() && call.members.version < to.version;
    if (call.group != group || call.state == Call::State::kFailed || over) return false;
    if (to.version <= call.latest_at_start) return false;
    // The second step of a change must follow its first at once.
    const bool in_steps = call.change.kind == kAddVoter || call.change.kind == kReplace;
    const std::uint64_t wanted = call.if_version.value_or(from.version);
    if (from.version != wanted && !(in_steps && has_begun && from.version == wanted + 1))
      return false;
  }
  const auto asked = [&](NodeId node) {
    const Role before = RoleOf(from, node);
    const Role after = RoleOf(to, node);
    return before == after || Asks(call.change, node, before, after);
  };
  return std::ranges::all_of(Everyone(from), asked) && std::ranges::all_of(Everyone(to), asked);
}

}  // namespace

bool IsVoter(const GroupMembers& members, NodeId node) {
  return std::ranges::count(members.voters, node) != 0;
}

bool IsMember(const GroupMembers& members, NodeId node) {
  return IsVoter(members, node) || std::ranges::count(members.observers, node) != 0;
}

std::string Describe(const GroupMembers& members) {
  return Text("version ", members.version, " {", Join(members.voters), " | ",
              Join(members.observers), "}");
}

void Checker::NoteFixedGroup(GroupId group, const std::vector<NodeId>& founders) {
  NoteGroup(group);
  Group& record = groups_[group];
  record.fixed = record.promised = true;
  record.versions[1] = {founders, {}, 1};
}

void Checker::NoteGroup(GroupId group) {
  if (!std::exchange(groups_[group].noted, true)) group_ids_.push_back(group);
}

void Checker::OnMembersEvent(NodeId node, GroupId group, const GroupMembers& members,
                             const Status& status) {
  NoteGroup(group);
  Replica& replica = replicas_[{node, group}];
  Require(members.version >= replica.announced, "node ", node,
          " announces earlier members of group ", group, ": ", Describe(members));
  replica.announced = members.version;
  CheckStanding(node, group, members, status);
}

void Checker::OnLeading(NodeId node, GroupId group, const GroupStatus& status) {
  Record(group, status.members);
  Group& record = groups_[group];
  if (!IsVoter(status.members, node) || status.error.code() == StatusCode::kNotMember) {
    Require(false, "node ", node, " is master of group ", group, " and no voter of it");
  }
  Require(status.members.version == record.latest() && !record.destroyed, "node ", node,
          " is master of group ", group, " in version ", status.members.version, ", which is over");
  record.settled = status.members.version;
}

void Checker::OnListed(NodeId node, const std::vector<GroupId>& groups) {
  Require(std::ranges::is_sorted(groups), "node ", node, " lists its groups out of order");
  for (const GroupId group : groups) {
    Require(!replicas_[{node, group}].gone, "node ", node, " lists group ", group,
            ", which is back after its destruction");
  }
}

void Checker::OnDestroyed(NodeId node, GroupId group) {
  Group& record = groups_[group];
  Require(record.doomed && !record.fixed, "node ", node, " has destroyed group ", group,
          ", which it was not to");
  record.destroyed = replicas_[{node, group}].gone = true;
}

const GroupMembers& Checker::LatestMembers(GroupId group) {
  static const GroupMembers none;
  const Group& record = groups_[group];
  return record.versions.empty() ? none : record.versions.rbegin()->second;
}

const GroupMembers* Checker::MembersAt(GroupId group, std::uint64_t version) {
  const auto found = groups_[group].versions.find(version);
  return found == groups_[group].versions.end() ? nullptr : &found->second;
}

std::vector<GroupMembers> Checker::MembersInPlay(GroupId group) {
  const Group& record = groups_[group];
  std::vector<GroupMembers> found;
  for (auto version = std::max<std::uint64_t>(record.settled, 1); version <= record.latest();
       ++version) {
    if (!record.versions.contains(version)) return {};
    found.push_back(record.versions.at(version));
  }
  return found;
}

bool Checker::MayHaveForgotten(NodeId node, GroupId group) {
  return IsDamaged(node) || (WasWiped(node) && !replicas_[{node, group}].served);
}

void Checker::Record(GroupId id, const GroupMembers& members) {
  if (members.version == 0) return;
  Group& group = groups_[id];
  if (members.voters.empty()) {
    return Require(group.doomed && !group.fixed, "group ", id, " has no voter");
  }
  const auto [known, added] = group.versions.try_emplace(members.version, members);
  if (known->second != members) {
    Require(false, "group ", id, " has both ", Describe(known->second), " and ", Describe(members));
  }
  if (!added) return;
  Require(IsWellFormed(members), "group ", id, " has the malformed ", Describe(members));
  for (const NodeId node : Everyone(members)) replicas_.try_emplace({node, id});
  CheckStep(id, members.version - 1);
  CheckStep(id, members.version);
}

// Every new version needs a call that asked for it, a member that has lost its directory, or a
// command to skip.
void Checker::CheckStep(GroupId id, std::uint64_t from) {
  const Group& group = groups_[id];
  if (!group.versions.contains(from + 1)) return;
  const GroupMembers& after = group.versions.at(from + 1);
  const auto same = [&](const GroupMembers& other) {
    return std::ranges::is_permutation(other.voters, after.voters) &&
           std::ranges::is_permutation(other.observers, after.observers);
  };
  if (from == 0) {
    const auto creates = [&](const Call* call) {
      return call->kind == Call::Kind::kCreate && call->state != Call::State::kFailed &&
             (same(call->members) || (places() && call->members.voters.empty()));
    };
    return Require(group.fixed || std::ranges::any_of(changes_, creates), "nobody asked for group ",
                   id, " with ", Describe(after));
  }
  if (!group.versions.contains(from)) return;
  const GroupMembers& before = group.versions.at(from);
  const auto explains = [&](const Call* call) {
    const auto first = group.versions.find(call->if_version.value_or(0));
    const auto second = group.versions.find(call->if_version.value_or(0) + 1);
    const bool has_begun = first == group.versions.end() || second == group.versions.end() ||
                           Explains(*call, id, first->second, second->second, false);
    return Explains(*call, id, before, after, has_begun);
  };
  const auto is_hurt = [&](NodeId node) { return WasWiped(node) || IsDamaged(node); };
  const bool explained =
      same(before) ? std::ranges::any_of(Everyone(before), is_hurt) || releases_.HasPoison(id)
                   : std::ranges::any_of(changes_, explains);
  Require(explained || IsPlacing(before, after), "nobody asked for group ", id, " to go from ",
          Describe(before), " to ", Describe(after));
}

// Placement changes the roster or a master, brings one node in as an observer, takes an observer
// out, or has one take a voter's place. It removes no voter that the group needs, and gives up a
// zone only for a node that is being decommissioned.
bool Checker::IsPlacing(const GroupMembers& from, const GroupMembers& to) const {
  if (!places()) return false;
  std::vector<NodeId> gained;
  std::vector<NodeId> lost;
  std::ranges::set_difference(to.voters, from.voters, std::back_inserter(gained));
  std::ranges::set_difference(from.voters, to.voters, std::back_inserter(lost));
  if (gained.size() > 1 || lost.size() > 1 || to.observers.size() > from.observers.size() + 1) {
    return false;
  }
  if (!gained.empty() && !IsMember(from, gained.front())) return false;
  if (lost.empty()) return true;
  if (gained.empty() && (replicas_wanted_ == 0 || to.voters.size() < replicas_wanted_))
    return false;
  // A surplus voter that is dead has stood for no zone.
  if (gained.empty() && dead_.contains(lost.front())) return true;
  const auto zones = [&](const GroupMembers& members) {
    std::set<std::string> names;
    for (const NodeId voter : members.voters) names.insert(zone_of_(voter));
    return std::min(names.size(), to.voters.size());
  };
  return zones(to) >= zones(from) || !decommissioned_.empty();
}

void Checker::AllowPlacement(std::uint32_t replicas, std::function<std::string(NodeId)> zone_of) {
  replicas_wanted_ = replicas;
  zone_of_ = std::move(zone_of);
}

std::uint64_t Checker::CountAddedVoters() const {
  std::uint64_t added = 0;
  for (const auto& [id, group] : groups_) {
    const GroupMembers* last = nullptr;
    for (const auto& [version, members] : group.versions) {
      for (const NodeId voter : members.voters)
        added += last != nullptr && !IsVoter(*last, voter) ? 1 : 0;
      last = &members;
    }
  }
  return added;
}

void Checker::OnBlankReplica(NodeId node, GroupId group) {
  Replica& replica = replicas_[{node, group}];
  std::size_t& dropped = replica.executed_before_drop[calls_.size()];
  dropped = std::max({dropped, replica.executed, replica.executed_before_reload});
  replica.executed = replica.executed_before_reload = 0;
  replica.executed_instance = replica.checkpoint_instance = replica.trimmed_instance = 0;
  replica.promised_checkpoint = 0;
  if (replica.pause_limit) replica.pause_limit = 0;
}

void Checker::OnFilesDeleted(const MachineId& id) {
  Require(MayBeOutsider(id.node, id.group, 0), "the files of ", id.Name(),
          " were deleted, though the node has never left");
}

void Checker::CheckSteps(GroupId id) {
  for (const auto& [version, members] : groups_[id].versions) CheckStep(id, version - 1);
}

void Checker::CheckStanding(NodeId node, GroupId id, const GroupMembers& members,
                            const Status& status) {
  if (members.version == 0) return;
  Record(id, members);
  Replica& replica = replicas_[{node, id}];
  const bool denies = status.code() == StatusCode::kNotMember;
  // An old copy is readmitted in a later version than any that it has denied. If it claims its seat
  // in another, a crash has undone its new directory id, even if that had been readmitted.
  if (denies)
    replica.denied_version = std::max(replica.denied_version, std::optional(members.version));
  if (status.ok() && replica.denied_version && put_back_.contains(node)) {
    replica.in_old_seat = members.version <= *replica.denied_version;
    if (replica.in_old_seat) replica.admitted.reset();
  }
  if (!IsMember(members, node)) {
    Require(denies || HasForeignFiles(node) || members.voters.empty(), "node ", node,
            " does not say that it is no member of group ", id);
  } else if (denies && !(places() && !IsVoter(members, node))) {  // Or it is still arriving.
    Require(WasWiped(node) && members.version < replica.admitted.value_or(members.version + 1),
            "node ", node, " denies that it is a member of group ", id, " in version ",
            members.version);
  } else if (status.ok() && !replica.in_old_seat) {
    replica.admitted = std::min(members.version, replica.admitted.value_or(members.version));
  }
}

// For a call that has succeeded.
void Checker::CheckService(const Call& call) {
  if (!call.on_one_group() || call.kind == Call::Kind::kDestroy) return;
  const bool took_majority =
      call.is_proposal() || call.kind == Call::Kind::kChange ||
      (call.kind == Call::Kind::kRead && call.consistency != Consistency::kLocal);
  Require(!call.gone_at_start && !(took_majority && call.ended_at_start), "group ", call.group,
          " served call ", call.id, " after its destruction");
  if (took_majority && call.kind != Call::Kind::kChange && !MayBeRouted(call)) {
    replicas_[{call.node, call.group}].served = true;
  }
}

// In some version from `from` on.
bool Checker::MayBeOutsider(NodeId node, GroupId id, std::uint64_t from) {
  const Group& group = groups_[id];
  if (WasWiped(node) && from < replicas_[{node, id}].admitted.value_or(from + 1)) return true;
  for (auto version = std::max<std::uint64_t>(from, 1); version <= group.latest(); ++version) {
    const auto members = group.versions.find(version);
    if (members == group.versions.end() || !IsMember(members->second, node)) return true;
    if (places() && !IsVoter(members->second, node)) return true;  // It may be arriving.
  }
  return from == 0 && !group.fixed;  // It may have yet to hear of the group.
}

bool Checker::WasEverMember(NodeId node, GroupId id) {
  const Group& group = groups_[id];
  return group.versions.size() != group.latest() || group.versions.empty() ||
         std::ranges::any_of(group.versions,
                             [&](const auto& entry) { return IsMember(entry.second, node); });
}

}  // namespace synod::sim
