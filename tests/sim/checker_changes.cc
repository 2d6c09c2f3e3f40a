// The checker's view of the calls that change members and groups.
#include <algorithm>

#include "sim/checker.h"

namespace synod::sim {
namespace {

bool HasReached(const GroupMembers& members, const MemberChange& change) {
  using enum MemberChange::Kind;
  switch (change.kind) {
    case kAddVoter:
    case kPromote:
      return IsVoter(members, change.node);
    case kDemote:
      return IsMember(members, change.node) && !IsVoter(members, change.node);
    case kRemove:
    case kReplace:
      return !IsMember(members, change.node);
    default:
      return IsMember(members, change.node);
  }
}

bool IsMalformed(const MemberChange& change) {
  return change.node == NodeId{} ||
         (change.kind == MemberChange::Kind::kReplace &&
          (change.replacement == NodeId{} || change.replacement == change.node));
}

// The node that may get a new seat or vote. Zero if there is none.
NodeId Beneficiary(const MemberChange& change) {
  using enum MemberChange::Kind;
  if (change.kind == kReplace) return change.replacement;
  return change.kind == kRemove || change.kind == kDemote ? NodeId{} : change.node;
}

bool IsImpossible(const GroupMembers& members, const Call& call) {
  using enum MemberChange::Kind;
  const auto [kind, node, replacement] = call.change;
  if ((kind == kRemove || kind == kDemote) && members.voters == std::vector{node}) return true;
  if (kind == kReplace) {
    const bool neither = !IsMember(members, node) && !IsMember(members, replacement);
    return (IsVoter(members, node) && IsVoter(members, replacement)) ||
           (call.kind == Call::Kind::kChangeAll && neither);
  }
  return call.kind == Call::Kind::kChange && !IsMember(members, node) &&
         (kind == kPromote || kind == kDemote || kind == kReadmit);
}

}  // namespace

bool Checker::IsExpectedOfMembers(const Call& call, StatusCode code) {
  const auto in_some_group = [&](const auto& holds) {
    if (call.on_one_group()) return holds(call.group, call.view_at_start);
    return call.kind == Call::Kind::kChangeAll &&
           std::ranges::any_of(group_ids_, [&](GroupId id) { return holds(id, 0); });
  };
  const bool change = call.kind == Call::Kind::kChange || call.kind == Call::Kind::kChangeAll;
  const auto doomed = [&](GroupId id) { return groups_[id].doomed && !groups_[id].fixed; };
  // Others may change a new group before its creator has been answered.
  const auto overtaken = [&](const auto& holds) {
    return call.kind == Call::Kind::kCreate && std::ranges::any_of(group_ids_, [&](GroupId id) {
             return !groups_[id].promised && holds(id);
           });
  };
  const auto may_be_impossible = [&](GroupId id, std::uint64_t view) {
    const Group& group = groups_[id];
    for (view = std::max<std::uint64_t>(view, 1); view <= group.latest(); ++view) {
      const auto members = group.versions.find(view);
      if (members == group.versions.end() || IsImpossible(members->second, call)) return true;
    }
    return false;
  };
  switch (code) {
    case StatusCode::kNotMember:
      // An old copy of a directory refuses every call, and so does a node that is retired.
      if (IsDamaged(call.node) || MayBeRetired(call.node)) return true;
      if (WasWiped(call.node) &&
          (!call.on_one_group() || MayBeOutsider(call.node, call.group, call.view_at_start)))
        return true;
      // Whichever member has made the group may have been removed at once.
      if (call.kind == Call::Kind::kCreate) {
        return overtaken([&](GroupId id) { return doomed(id) || groups_[id].latest() > 1; });
      }
      // A first member that has yet to hear of its group is no outsider.
      return call.needs_replica() &&
             (doomed(call.group) ||
              MayBeOutsider(call.node, call.group, std::max<std::uint64_t>(call.view_at_start, 1)));
    case StatusCode::kUnknownGroup:
      if (overtaken(doomed)) return true;
      return call.on_one_group() && !groups_[call.group].fixed &&
             (call.view_at_start == 0 || doomed(call.group) || WasWiped(call.node));
    case StatusCode::kVersionChanged:
      return call.if_version.has_value() &&
             (doomed(call.group) || call.if_version != call.settled_at_start ||
              call.if_version != groups_[call.group].latest());
    case StatusCode::kNoMajority:
      return change && !call.force;
    case StatusCode::kInvalidArgument:
      if (call.kind == Call::Kind::kDestroy) return groups_[call.group].fixed;
      if (call.kind == Call::Kind::kCreate) {
        const auto leaves = [&](NodeId id) { return IsMember(call.members, id); };
        return call.members.voters.empty() || std::ranges::any_of(decommissioned_, leaves);
      }
      if (change && MayBeRetired(Beneficiary(call.change))) return true;
      return change && (IsMalformed(call.change) || in_some_group(may_be_impossible));
    default:
      return false;
  }
}

Call& Checker::BeginChange(const Call& request, Call::Kind kind) {
  Call& call = Begin(request);
  call.kind = kind;
  changes_.push_back(&call);
  if (kind == Call::Kind::kDestroy) groups_[call.group].doomed = true;
  return call;
}

void Checker::EndChange(Call& call, const Result<GroupMembers>& members) {
  if (members.ok()) {
    call.members = members.value();
    Record(call.group, call.members);
  }
  if (!End(call, members.status())) return;
  CheckSteps(call.group);
  if (!members.ok()) return;
  Require(!IsMalformed(call.change) && HasReached(call.members, call.change), "call ", call.id,
          " succeeded short of its goal, with ", Describe(call.members));
  Require(call.members.version >= std::max<std::uint64_t>(call.settled_at_start, 1), "call ",
          call.id, " returned ", Describe(call.members), ", which was over before it began");
  Group& group = groups_[call.group];
  group.settled = std::max(group.settled, call.members.version);
}

void Checker::OnProgress(Call& call, const ChangeProgress& progress) {
  Require(call.pending(), "call ", call.id, " reports progress after its end");
  Require(
      progress.groups_done >= call.progress.groups_done && progress.groups_done <= progress.groups,
      "call ", call.id, " reports impossible progress");
  call.progress = progress;
}

void Checker::EndChangeAll(Call& call, const Result<ChangeProgress>& progress) {
  if (progress.ok()) OnProgress(call, progress.value());
  if (!End(call, progress.status()) || !progress.ok()) return;
  Require(call.progress.groups_done == call.progress.groups, "call ", call.id,
          " succeeded with groups left to change");
}

void Checker::EndCreate(Call& call, const Result<GroupId>& group) {
  if (!End(call, group.status())) return;
  if (!group.ok()) {
    for (const GroupId id : group_ids_) CheckStep(id, 0);
    return;
  }
  call.group = group.value();
  NoteGroup(call.group);
  Require(!std::exchange(groups_[call.group].promised, true), "call ", call.id, " created group ",
          call.group, ", whose id was used before");
  if (call.members.voters.empty()) return;  // Placement has chosen them.
  GroupMembers first{call.members.voters, call.members.observers, 1};
  std::ranges::sort(first.voters);
  std::ranges::sort(first.observers);
  Record(call.group, first);
}

void Checker::EndDestroy(Call& call, const Result<GroupId>& group) {
  if (!End(call, group.status()) || !group.ok()) return;
  Require(group.value() == call.group, "call ", call.id, " destroyed another group");
  if (!MayBeRouted(call)) return OnDestroyed(call.node, call.group);
  Require(groups_[call.group].doomed, "call ", call.id,
          " has destroyed a group that it was not to");
  groups_[call.group].destroyed = true;
}

}  // namespace synod::sim
