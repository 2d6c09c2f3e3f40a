// How groups come to a node: from its log, from the founding, from a caller and from other nodes.
// And how destroyed ones leave it.
#include <cstddef>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "group/format/membership_format.h"
#include "node/loop/loop.h"

namespace synod {
namespace {

constexpr std::size_t kMaxArriving = 2048;  // Further ones are offered again.

}  // namespace

Status Loop::AddGroup(const StoredGroup& stored) {
  if (stored.id >= kFirstCreatedGroup) ++arrivals_;
  if (stored.membership.destroyed()) {
    groups_.AddTombstone(stored.id, stored.membership);
    events_.Publish({.kind = EventKind::kGroupDestroyed, .group = stored.id});
    return Status::Ok();
  }
  Result<StateMachines> machines = MakeStateMachines(stored.id);
  // Another node can create a group here, which must not keep this one from starting.
  if (stored.id < kFirstCreatedGroup) SYNOD_RETURN_IF_ERROR(machines.status());
  Group& group = Install(stored, std::move(machines));
  if (stored.id < kFirstCreatedGroup) group.OnFounded(FoundersOf(identity_));
  group.PublishMembers();
  return Status::Ok();
}

// Without state machines, the group votes and executes nothing.
Group& Loop::Install(const StoredGroup& stored, Result<StateMachines> machines) {
  events_.Publish({.kind = EventKind::kMasterChanged, .group = stored.id});
  auto group = std::make_unique<Group>(
      stored.id, context_, stored.membership, stored.protocol, stored.checkpoint, stored.vetting,
      stored.state, machines.ok() ? std::move(machines.value()) : StateMachines());
  if (!machines.ok()) group->OnFailure(machines.status());
  return groups_.Add(std::move(group));
}

void Loop::StoreIdentity() {
  alone_ = IsAlone(options_, identity_);
  std::vector<Record> records{IdentityRecord(identity_)};
  const bool is_news = !identity_.roster.empty() && !std::exchange(founded_, true);
  if (is_news) NoteCluster();
  if (is_news && context_.cluster.founder) guard_.OnFounded(runtime_.clock.WallTime());
  if (std::optional<Record> lineage = guard_.TakeChange()) records.push_back(*std::move(lineage));
  log_.Append(std::move(records), /*sync=*/true);
  if (!is_news) return;
  quorums_changed_ = true;
  const Membership founders = FoundersOf(identity_);
  for (Group* group : groups_.All()) group->OnFounded(founders);
  TickAll();
}

void Loop::CreateGroup(const GroupMembers& members, GroupCallback done, Duration timeout) {
  maker_.Add(members, std::move(done), timeout);
  strand_.Add([](Inbox&) { return true; });
}

void Loop::AnswerForAbsentGroup(NodeId from, const Envelope::Item& item) {
  const auto* notice = std::get_if<MembersNotice>(&item.message);
  const bool asked = notice != nullptr && notice->wants_answer;
  if (std::optional<std::string> tombstone = groups_.Tombstone(item.group)) {
    const std::uint64_t version = DecodeMembership(*tombstone)->version;
    if (!asked && item.version >= version) return;
    return post_.Send(from, {item.group, version, MembersNotice{Value(*std::move(tombstone))}});
  }
  if (!asked || item.group < kFirstCreatedGroup || item.group > kLastCreatedGroup) return;
  std::optional<Membership> membership = DecodeMembership(notice->membership.view());
  if (!membership || !membership->Seats(identity_.node, identity_.directory)) {
    return post_.Send(from, {item.group, item.version, MembersNotice{}});
  }
  if (arriving_.size() < kMaxArriving) StartArrival(item.group, *std::move(membership));
}

// Factories may be slow, so they keep off the loop.
void Loop::StartArrival(GroupId group, Membership membership) {
  if (!arriving_.insert(group).second) return;
  runtime_.transfers.Post([this, group, membership = std::move(membership)] {
    if (context_.services.halted) return;
    PostChore([this, group, membership, machines = MakeStateMachines(group)]() mutable {
      FinishArrival(group, membership, std::move(machines));
    });
  });
}

// The group's first turn is in this round, so its membership is stored along with its arrival.
void Loop::FinishArrival(GroupId id, const Membership& membership, Result<StateMachines> machines) {
  arriving_.erase(id);
  std::optional<GroupMaker::Order> order = maker_.Take(id);
  if (order && !machines.ok()) return maker_.Fail(*order, machines.status());
  records_.push_back(ArrivalRecord(++arrivals_, id));
  Group& group = Install({id}, std::move(machines));
  group.OnMessage(
      {identity_.node, membership.version, MembersNotice{Value(EncodeMembership(membership))}});
  Tick(id);
  if (!order) return;
  // A goal that is reached already is answered as soon as there is a master.
  group.Change(
      {MemberChange::AddObserver(identity_.node)},
      [id, done = std::move(order->done)](const Result<GroupMembers>& members) mutable {
        const Status& why = members.status();
        if (!done) return;
        done(why.ok()
                 ? Result<GroupId>(id)
                 : Status::OutcomeUnknown(why.code(), Text("group ", id, " was made, but may ",
                                                           "have no master: ", why.message())));
      },
      order->deadline - runtime_.clock.Now());
}

// No follower needs to be released from a ballot of a group that all know to be destroyed.
void Loop::FreeFinishedGroups() {
  for (const GroupId id : finished_) {
    const Group* group = Find(id);
    if (group == nullptr || !group->finished()) continue;  // It has had a second turn.
    groups_.AddTombstone(id, group->membership());
    if (groups_.Free(id)) liveness_.ForgetRelease(id);
  }
  finished_.clear();
  running_ = nullptr;
}

void Loop::Close(const Status& why) {
  maker_.Close(why);
  for (Group* group : groups_.All()) group->Close(why);
}

}  // namespace synod
