#include "group/members/change_plan.h"

#include <algorithm>
#include <utility>

#include "group/format/membership_format.h"

namespace synod {

bool NeedsMember(MemberChange::Kind kind) {
  using enum MemberChange::Kind;
  return kind == kPromote || kind == kDemote || kind == kReadmit;
}

Status CheckChange(const MemberChange& change) {
  using enum MemberChange::Kind;
  if (change.kind < kAddObserver || change.kind > kReadmit) {
    return InvalidChange("the kind of change is unknown");
  }
  const bool replaces = change.kind == kReplace;
  if (change.node == NodeId{} || (replaces && change.replacement == NodeId{})) {
    return InvalidChange("there is no node 0");
  }
  if (replaces && change.replacement == change.node) {
    return InvalidChange("node ", change.node, " cannot replace itself; readmit it instead");
  }
  return Status::Ok();
}

bool Lists(const GroupMembers& members, NodeId node) {
  return std::ranges::binary_search(members.voters, node) ||
         std::ranges::binary_search(members.observers, node);
}

bool Concerns(const MemberChange& change, const GroupMembers& members) {
  return !NeedsMember(change.kind) || members.version == 0 || Lists(members, change.node);
}

bool Removes(const MemberChange& change, NodeId node) {
  using enum MemberChange::Kind;
  return change.node == node && (change.kind == kRemove || change.kind == kReplace);
}

bool IsReached(const ChangeGoal& goal, const Membership& membership) {
  using enum MemberChange::Kind;
  if (goal.destroys() || membership.destroyed()) return goal.destroys() && membership.destroyed();
  if (goal.roster) return membership.roster && *membership.roster == *goal.roster;
  if (const std::optional<Placing>& placing = goal.placing) {
    return (placing->add == NodeId{} || membership.IsVoter(placing->add)) &&
           !membership.seats.contains(placing->remove) &&
           (placing->preferred == NodeId{} || placing->preferred == membership.preferred);
  }
  if (!goal.change) return std::ranges::count(membership.skipped, goal.skip) != 0;
  const bool member = membership.seats.contains(goal.change->node);
  const bool voter = membership.IsVoter(goal.change->node);
  switch (goal.change->kind) {
    case kAddObserver:
      return member && membership.arriving != goal.change->node;
    case kAddVoter:
    case kPromote:
      return voter;
    case kDemote:
      return member && !voter && membership.arriving != goal.change->node;
    case kRemove:
    case kReplace:
      return !member;
    case kReadmit:
      break;
  }
  return false;
}

Status VersionChanged(std::uint64_t version, std::uint64_t expected) {
  return Error(StatusCode::kVersionChanged, "the members have version ", version, ", not ",
               expected);
}

ChangeStep WithSkip(Membership next, Position command) {
  if (next.skipped.size() >= kMaxSkips) {
    return {InvalidChange("a group can skip at most ", kMaxSkips, " commands")};
  }
  // Rare: a command is skipped.
  next.skipped.push_back(command);
  return {.next = std::move(next)};
}

Membership NextMembership(const Membership& membership) {
  return {.version = membership.version + 1,
          .voters = membership.voters,
          .seats = membership.seats,
          .skipped = membership.skipped,
          .arriving = membership.arriving,
          .preferred = membership.preferred,
          .roster = membership.roster};
}

}  // namespace synod
