// What a group does about its members: changes to them, this node's removal, and the group's end.
#include <algorithm>
#include <utility>

#include "base/text.h"
#include "group/format/membership_format.h"
#include "group/group.h"

namespace synod {

void Group::Change(const ChangeGoal& goal, MembersCallback done, Duration timeout) {
  member_calls_.Add(goal, std::move(done), timeout);
}

Status Group::Refusal() const {
  if (!refusing_) return Status::Ok();
  const std::lock_guard lock(mutex_);
  return published_.refusal;
}

void Group::OnNewDirectory() {
  committer_.ChangeSession(context_.settings.directory);
  applier_.ForgetVotes();
  new_directory_ = true;
}

void Group::ServeChanges(const Applier::Progress& progress, Time now, bool tick) {
  if (checkpointer_.jumping()) {
    if (const std::optional<Membership> next = member_calls_.ImposeSkip(progress.failing_command)) {
      instance_.OnNotice(context_.settings.self, *next, instance_.chosen());
    }
  }
  member_calls_.Ask(now);
  change_server_.Advance(published_.followers, now, tick, [this](NodeId to, ChangeReply reply) {
    if (to == context_.settings.self) return member_calls_.OnReply(reply);
    context_.host.Send(id_, to, std::move(reply));
  });
}

// After PublishFollowers: nobody may hear of a change before its master has stopped its lease.
// True if that needs ticks.
bool Group::AnswerChanges(Time now, bool tick) {
  // A caller hears of the group's end only once no power cut can bring the group back here.
  if (!instance_.membership().destroyed() || checkpointer_.erasure_synced()) {
    member_calls_.Answer(gossip_, published_.refusal, now, tick);
  } else if (tick) {
    member_calls_.Expire(now);
  }
  const bool calling = !member_calls_.empty();
  return gossip_.Advance(now, tick, /*curious=*/(calling && refusing_) || leaving_) || calling;
}

void Group::PublishMembers() {
  const Membership& membership = instance_.membership();
  const bool needs_former = instance_.chosen().instance < membership.since;
  const bool changed =
      std::exchange(new_directory_, false) || membership.version != published_.members.version;
  if (std::exchange(needs_former_, needs_former) != needs_former || changed) {
    context_.host.SetQuorum(id_, instance_.seated() ? &membership : nullptr, needs_former);
  }
  const bool serves = !stopped_ && !supervisor_.halted();
  if (!changed && !refusing_ && !recovering_ && serves) return;
  const NodeId self = context_.settings.self;
  const bool recovering =
      membership.seats.contains(self) && (needs_former || !serves || !instance_.seated());
  if (std::exchange(recovering_, recovering) != recovering) {
    context_.counts.recovering += recovering ? 1 : -1;
  }
  const bool leaving = std::ranges::count(membership.former, self) != 0 &&
                       !membership.destroyed() && !gossip_.settled();
  if (leaving_.exchange(leaving) != leaving) context_.counts.leaving += leaving ? 1 : -1;
  if (!changed) return;
  clock_.SetVoters(membership.voters);
  listed_ = membership.seats.contains(self);
  const Event event{.kind = EventKind::kMembershipChanged,
                    .group = id_,
                    .members = MembersOf(membership),
                    .status = FindRefusal()};
  {
    const std::lock_guard lock(mutex_);
    published_.members = event.members;
    published_.refusal = event.status;
    published_.skipped = membership.skipped;
    refusing_ = !event.status.ok();
  }
  context_.services.reporter.Debug("group ", id_, ": members version ", membership.version,
                                   ": voters ", Join(membership.voters), "; observers ",
                                   Join(event.members.observers));
  if (!membership.destroyed()) context_.host.Publish(event);
}

Status Group::FindRefusal() const {
  const Membership& membership = instance_.membership();
  if (instance_.seated()) return Status::Ok();
  if (membership.destroyed()) return Destroyed(id_);
  if (membership.seats.contains(context_.settings.self)) {
    return Error(StatusCode::kNotMember, "group ", id_, " knows this node by another data ",
                 "directory, so it does not vote until it has been readmitted");
  }
  return Error(StatusCode::kNotMember, "this node is not a member of group ", id_,
               "; the voters that it knows of are ", Join(membership.voters));
}

// Proposals that were chosen before the removal get their results first.
void Group::AbandonCalls(const Applier::Progress& progress) {
  const Status& why = published_.refusal;
  master_calls_.calls().Abandon(why);
  checkpointer_.calls().Abandon(why);
  log_reader_.calls().Abandon(why);
  comparer_.calls().Abandon(why);
  if (progress.stopped.ok() && progress.whole_instances() < instance_.chosen().instance) return;
  committer_.Abandon(why);
  reads_.Abandon(why);
}

// A group that has stopped still follows its members, so that it can be removed or destroyed.
void Group::TakeNotices() {
  io_loop_.Drain([&](const IOLoop::Incoming& incoming) {
    gossip_.Screen(incoming.from, incoming.version, incoming.message);
  });
  FlushWhileStopped();
}

// Takes the place of Run once the group is destroyed. True if that needs ticks.
bool Group::Dissolve(Time now, bool tick) {
  if (!stopped_) CeaseWork(Destroyed(id_));
  PublishMembers();
  IdleWhileStopped(now, tick);
  const bool changing = AnswerChanges(now, tick);
  if (checkpointer_.erasure_synced()) member_calls_.Close(published_.refusal);
  checkpointer_.Erase();
  if (!dissolved_ && checkpointer_.erased() && !comparer_.hashing()) {
    dissolved_ = applier_.DestroyMachines(
        [this] { context_.host.Publish({.kind = EventKind::kGroupDestroyed, .group = id_}); });
  }
  return changing || !dissolved_;
}

}  // namespace synod
