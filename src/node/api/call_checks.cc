#include "node/api/call_checks.h"

#include "base/check.h"
#include "base/text.h"
#include "group/group_api.h"

namespace synod {

Status CallChecks::ForGroup(GroupId id) const {
  if (node_.halted) return NodeStopped();
  if (id.value() < node_.options.group_count) return Status::Ok();
  if (id >= kFirstCreatedGroup && id <= kLastCreatedGroup) {
    return groups_.IsDestroyed(id) ? Destroyed(id) : Status::Ok();
  }
  return Error(StatusCode::kUnknownGroup, "there is no group ", id, "; the fixed groups are 0 to ",
               node_.options.group_count - 1);
}

Status CallChecks::ForCall(GroupId id) const {
  SYNOD_RETURN_IF_ERROR(ForGroup(id));
  return node_.disk.DirectoryRefusal();
}

Status CallChecks::ForValue(GroupId id, std::size_t bytes) const {
  SYNOD_RETURN_IF_ERROR(ForCall(id));
  const std::size_t limit = node_.live.max_value_bytes;
  if (bytes <= limit) return Status::Ok();
  return Error(StatusCode::kValueTooLarge, bytes, " bytes are more than the limit of ", limit);
}

GroupPin CallChecks::Replica(GroupId id) const {
  GroupPin group = groups_.PinLiving(id);
  return group != nullptr && group->serves() ? group : nullptr;
}

Status CallChecks::ForRead(Consistency consistency) const {
  return consistency == Consistency::kLocal ? Status::Ok() : node_.disk.ReadRefusal();
}

Status CheckRequestId(const ProposeOptions& options) {
  if (options.request_id.size() > kMaxRequestIdBytes) {
    return Error(StatusCode::kInvalidArgument, "the request id has ", options.request_id.size(),
                 " bytes, and may have ", kMaxRequestIdBytes);
  }
  if (!options.first_tried || !options.request_id.empty()) return Status::Ok();
  return {StatusCode::kInvalidArgument, "first_tried is given without a request id"};
}

}  // namespace synod
