// The calls that change members and groups.
#include <array>
#include <utility>

#include "base/check.h"
#include "sim/host.h"

namespace synod::sim {
namespace {

const char* NameOfChange(const MemberChange& change) {
  static constexpr std::array kNames{"add observer", "add voter", "promote", "demote",
                                     "remove",       "replace",   "readmit"};
  return kNames.at(static_cast<std::size_t>(change.kind) - 1);
}

std::string DescribeChange(const Call& call) {
  const MemberChange& change = call.change;
  return Text(NameOfChange(change), " ", change.node,
              change.replacement != NodeId{} ? Text(" by ", change.replacement) : "",
              call.if_version ? Text(" if at version ", *call.if_version) : "",
              call.force ? " by force" : "", " within ", Milliseconds(call.timeout), " ms");
}

}  // namespace

const Call& Host::ChangeMembers(Call request) {
  Call& call = BeginChange(std::move(request), Call::Kind::kChange);
  world_.Print("call ", call.id, ": node ", id_, " group ", call.group, ": ", DescribeChange(call));
  api_->ChangeMembersAsync(
      call.group, call.change,
      [this, watch = StartWatch(call, nullptr)](const Result<GroupMembers>& members) mutable {
        Inspect(watch.call.group);
        checker_.EndChange(watch.call, members);
        if (members.ok() && members.value().version > watch.call.latest_at_start) {
          world_.Count(Text("changed: ", NameOfChange(watch.call.change)));
        }
        Finish(watch);
      },
      {call.timeout, call.if_version, call.force});
  return call;
}

const Call& Host::ChangeAllGroups(Call request) {
  Call& call = BeginChange(std::move(request), Call::Kind::kChangeAll);
  world_.Print("call ", call.id, ": node ", id_, " all groups: ", DescribeChange(call));
  api_->ChangeAllGroupsAsync(
      call.change,
      [this, watch = StartWatch(call, nullptr)](const Result<ChangeProgress>& progress) mutable {
        Inspect();
        checker_.EndChangeAll(watch.call, progress);
        Finish(watch);
      },
      {call.timeout, call.force,
       [this, &call](const ChangeProgress& progress) { checker_.OnProgress(call, progress); }});
  return call;
}

const Call& Host::CreateGroup(Call request) {
  Call& call = BeginChange(std::move(request), Call::Kind::kCreate);
  world_.Print("call ", call.id, ": node ", id_, " creates a group with ", Describe(call.members));
  api_->CreateGroupAsync(
      call.members,
      [this, watch = StartWatch(call, nullptr)](const Result<GroupId>& group) mutable {
        checker_.EndCreate(watch.call, group);
        if (group.ok()) checker_.NoteCreation(group.value(), world_.now());
        Finish(watch);
      },
      {call.timeout});
  return call;
}

const Call& Host::DestroyGroup(Call request) {
  Call& call = BeginChange(std::move(request), Call::Kind::kDestroy);
  world_.Print("call ", call.id, ": node ", id_, " destroys group ", call.group);
  api_->DestroyGroupAsync(
      call.group,
      [this, watch = StartWatch(call, nullptr)](const Result<GroupId>& group) mutable {
        BeforeAnswer(watch.call, group.status());
        checker_.EndDestroy(watch.call, group);
        Finish(watch);
      },
      {call.timeout});
  return call;
}

Call& Host::BeginChange(Call request, Call::Kind kind) {
  SYNOD_CHECK(running());
  request.node = id_;
  Inspect(request.group);
  return checker_.BeginChange(request, kind);
}

}  // namespace synod::sim
