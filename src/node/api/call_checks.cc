#include "node/api/call_checks.h"

#include "base/check.h"
#include "base/text.h"
#include "group/group_api.h"
#include "group/members/change_plan.h"
#include "node/api/change_all.h"

namespace synod {

Status NotOnThisNode(GroupId group) {
  return Error(StatusCode::kUnknownGroup, "group ", group, " is not on this node");
}

Result<GroupPin> CallChecks::ForAnyNode(GroupId id) const {
  if (node_.halted) return NodeStopped();
  if (GroupPin group = groups_.PinLiving(id)) return group;
  if (groups_.Tombstone(id)) return Destroyed(id);
  if (id >= kFirstCreatedGroup) return NotOnThisNode(id);
  return Error(StatusCode::kUnknownGroup, "there is no group ", id, "; the fixed groups are 0 to ",
               node_.options.group_count - 1);
}

Result<GroupPin> CallChecks::ForMember(GroupId id) const {
  SYNOD_ASSIGN_OR_RETURN(GroupPin group, ForAnyNode(id));
  SYNOD_RETURN_IF_ERROR(node_.disk.DirectoryRefusal());
  SYNOD_RETURN_IF_ERROR(group->Refusal());
  return group;
}

Result<GroupPin> CallChecks::ForWait(GroupId id, Consistency consistency) const {
  SYNOD_ASSIGN_OR_RETURN(GroupPin group, ForMember(id));
  SYNOD_RETURN_IF_ERROR(ReadRefusal(consistency));
  return group;
}

Result<GroupPin> CallChecks::ForProposal(GroupId id, Smid smid, std::size_t bytes) const {
  SYNOD_ASSIGN_OR_RETURN(GroupPin group, ForMachine(id, smid, bytes));
  SYNOD_RETURN_IF_ERROR(node_.disk.ProposalRefusal());
  return group;
}

Result<GroupPin> CallChecks::ForRead(GroupId id, Smid smid, std::size_t bytes,
                                     Consistency consistency) const {
  SYNOD_ASSIGN_OR_RETURN(GroupPin group, ForMachine(id, smid, bytes));
  SYNOD_RETURN_IF_ERROR(ReadRefusal(consistency));
  return group;
}

Result<GroupPin> CallChecks::ForNote(GroupId id, Smid smid, std::size_t bytes) const {
  SYNOD_ASSIGN_OR_RETURN(GroupPin group, ForMachine(id, smid, /*bytes=*/0));
  if (bytes <= kMaxNoteBytes) return group;
  return Error(StatusCode::kValueTooLarge, "a note has at most ", kMaxNoteBytes, " bytes");
}

Result<GroupPin> CallChecks::ForChange(GroupId id, const MemberChange& change) const {
  SYNOD_RETURN_IF_ERROR(CheckChange(change));
  SYNOD_ASSIGN_OR_RETURN(GroupPin group, ForAnyNode(id));
  SYNOD_RETURN_IF_ERROR(ChangeRefusal(*group, change, node_.options.node_id));
  return group;
}

Result<std::vector<GroupPin>> CallChecks::ForChangeOfAll(const MemberChange& change) const {
  if (node_.halted) return NodeStopped();
  SYNOD_RETURN_IF_ERROR(CheckChange(change));
  return GroupsToChange(groups_.PinAllLiving(), change, node_.options.node_id);
}

Result<GroupPin> CallChecks::ForMachine(GroupId id, Smid smid, std::size_t bytes) const {
  SYNOD_ASSIGN_OR_RETURN(GroupPin group, ForMember(id));
  if (!group->Has(smid)) {
    // The group's factories may have failed.
    if (Status why = group->status().error; why.code() == StatusCode::kGroupStopped) return why;
    return Error(StatusCode::kUnknownStateMachine, "group ", id, " has no state machine with SMID ",
                 smid);
  }
  if (const std::size_t limit = node_.live.max_value_bytes; bytes > limit) {
    return Error(StatusCode::kValueTooLarge, bytes, " bytes are more than the limit of ", limit);
  }
  return group;
}

Status CallChecks::ReadRefusal(Consistency consistency) const {
  return consistency == Consistency::kLocal ? Status::Ok() : node_.disk.ReadRefusal();
}

}  // namespace synod
