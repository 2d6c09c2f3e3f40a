#include "node/loop/group_registry.h"

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "base/check.h"
#include "base/text.h"
#include "group/format/membership_format.h"

namespace synod {
namespace {

constexpr std::size_t kMaxArriving = 2048;  // Further groups are offered again.

// Passes the end of a new group's first change on to the caller who has created the group.
MembersCallback ReportCreation(GroupId id, GroupCallback done) {
  return [id, done = std::move(done)](const Result<GroupMembers>& members) mutable {
    if (!done) return;
    if (members.ok()) return done(id);
    const Status& why = members.status();
    done(Status::OutcomeUnknown(
        why.code(), Text("group ", id, " was made, but may have no master: ", why.message())));
  };
}

}  // namespace

Status GroupRegistry::AddStored(const StoredGroup& stored) {
  const bool fixed = stored.id < kFirstCreatedGroup;
  if (!fixed) ++arrivals_;
  if (stored.membership.destroyed()) {
    parts_.groups.AddTombstone(stored.id, stored.membership);
    env_.events.Publish({.kind = EventKind::kGroupDestroyed, .group = stored.id});
    return Status::Ok();
  }
  if (stored.log() != stored.id) parts_.writer.log_ids().Set(stored.id, stored.log());
  if (stored.departed()) {
    parts_.groups.AddTombstone(stored.id, stored.membership);
    departures_.OnSaved(stored.id, stored.departure);
    departures_.OnFreed(stored.id, stored.vetting, stored.state);
    return Status::Ok();
  }
  Result<StateMachines> machines = env_.factory.Make(stored.id);
  // Another node can create a group here, which must not keep this node from starting.
  if (fixed) SYNOD_RETURN_IF_ERROR(machines.status());
  Group& group = Install(stored, std::move(machines));
  if (fixed) group.OnFounded(FoundersOf(parts_.identity));
  group.PublishMembers();
  return Status::Ok();
}

// Without state machines, the group votes and executes nothing.
Group& GroupRegistry::Install(const StoredGroup& stored, Result<StateMachines> machines) {
  // A listener's first event about a group says that it has no master.
  env_.events.Publish({.kind = EventKind::kMasterChanged, .group = stored.id});
  auto group = std::make_unique<Group>(
      stored.id, env_, stored.membership, stored.protocol, stored.checkpoint, stored.vetting,
      stored.state, machines.ok() ? std::move(machines.value()) : StateMachines());
  // A replica that has only just arrived has made no files of its own.
  const MachineFiles files =
      stored.membership.version != 0 ? MachineFiles::kToDelete : MachineFiles::kKept;
  if (!machines.ok()) group->OnFailure(machines.status(), files);
  return parts_.groups.Add(std::move(group));
}

void GroupRegistry::Create(const GroupMembers& members, GroupCallback done, Duration timeout) {
  maker_.Add(members, std::move(done), timeout);
  parts_.inbox.RequestRound();
}

void GroupRegistry::StartCreated(Time now) {
  for (auto& [group, first] : maker_.TakeReady(now)) {
    StartArrival(group, std::move(first), /*creates=*/true);
  }
}

void GroupRegistry::OnStrayMessage(NodeId from, const Envelope::Item& item) {
  const auto* notice = std::get_if<MembersNotice>(&item.message);
  const bool asked = notice != nullptr && notice->wants_answer;
  std::optional<std::string> tombstone = parts_.groups.Tombstone(item.group);
  const Membership last = tombstone ? DecodeMembership(*tombstone).value() : Membership();
  if (tombstone && (last.destroyed() || item.version <= last.version)) {
    if (!asked && item.version >= last.version) return;
    return env_.network.Send(
        from, item.group, last.version,
        MembersNotice{.membership = Value(*std::move(tombstone)), .settled = !last.destroyed()});
  }
  if (!asked) return;
  std::optional<Membership> membership = DecodeMembershipOf(item.group, notice->membership.view());
  if (!membership || membership->version <= last.version ||
      !IsInvitation(item.group, *membership)) {
    return env_.network.Send(from, item.group, item.version, MembersNotice{});
  }
  if (arriving_.size() < kMaxArriving && !departures_.Deletes(item.group)) {
    StartArrival(item.group, *std::move(membership), /*creates=*/false);
  }
}

bool GroupRegistry::IsInvitation(GroupId group, const Membership& membership) const {
  const bool exists = group.value() < parts_.identity.group_count ||
                      (group >= kFirstCreatedGroup && group <= kLastCreatedGroup);
  return exists && membership.Seats(parts_.identity.node, parts_.identity.directory);
}

// Factories may be slow, so they keep off the loop.
void GroupRegistry::StartArrival(GroupId group, Membership membership, bool creates) {
  if (!arriving_.insert(group).second) return;
  env_.services.transfers.Post([this, group, creates, membership = std::move(membership)] {
    if (env_.services.halted) return;
    parts_.inbox.PostChore(
        [this, group, creates, membership, machines = env_.factory.Make(group)]() mutable {
          FinishArrival(group, membership, creates, std::move(machines));
        });
  });
}

// The group's first turn is in this round, so its membership is stored along with its arrival.
void GroupRegistry::FinishArrival(GroupId id, const Membership& membership, bool creates,
                                  Result<StateMachines> machines) {
  SYNOD_CHECK(arriving_.contains(id));
  arriving_.erase(id);
  std::optional<GroupMaker::Order> order = maker_.Take(id);
  if (order && !machines.ok()) return maker_.Fail(*order, machines.status());
  // Again, since the factories may have taken long.
  if (const Status why = creates ? maker_.CheckStaying(membership) : Status::Ok(); !why.ok()) {
    if (order) maker_.Fail(*order, why);
    return;
  }
  bool returns = false;
  const StoredGroup stored = departures_.TakeForArrival(id, returns);
  if (id >= kFirstCreatedGroup && !returns) parts_.writer.Save(ArrivalRecord(++arrivals_, id));
  Group& group = Install(stored, std::move(machines));
  // The group gets its first membership as it gets later ones, in a notice, and stores it.
  const NodeId self = parts_.identity.node;
  group.OnMessage({self, membership.version, MembersNotice{Value(EncodeMembership(membership))}});
  parts_.runner.ScheduleTick(id);
  if (!order) return;
  // This node is a member already, so the change is answered as soon as there is a master.
  group.api().Change({MemberChange::AddObserver(self)}, ReportCreation(id, std::move(order->done)),
                     order->deadline - env_.services.clock.Now());
}

void GroupRegistry::OnFounded() {
  const Membership founders = FoundersOf(parts_.identity);
  for (Group* group : parts_.groups.All()) {
    if (group->id() < kFirstCreatedGroup) group->OnFounded(founders);
  }
  parts_.runner.TickAll();
}

void GroupRegistry::Free(const std::vector<GroupId>& finished) {
  for (const GroupId id : finished) {
    Group* const group = parts_.groups.Find(id);
    // A group that has had two turns in the round may be listed twice, or have work again.
    if (group == nullptr || !group->finished()) continue;
    const bool left = !group->membership().destroyed();
    if (left && id >= kFirstCreatedGroup && !parts_.groups.Tombstone(id)) {
      parts_.groups.NoteDrop({id, MembersOf(group->membership()), env_.services.clock.Now()});
    }
    parts_.groups.AddTombstone(id, group->membership());
    const Vetting vetting = group->vetting();
    StateRecord state = group->state_record();
    if (!parts_.groups.Free(id)) continue;
    // No follower needs to be released from a ballot of a version that is over.
    parts_.liveness.ForgetRelease(id);
    env_.committers.Release(id);
    ++env_.counts.changes;
    if (left) departures_.OnFreed(id, vetting, std::move(state));
  }
}

void GroupRegistry::Close(const Status& why) {
  maker_.Close(why);
  env_.committers.Close(why);
  for (Group* group : parts_.groups.All()) group->api().Close(why);
}

}  // namespace synod
