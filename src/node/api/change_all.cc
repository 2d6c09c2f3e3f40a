#include "node/api/change_all.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>

#include "base/check.h"
#include "base/mutex.h"
#include "base/text.h"
#include "group/members/change_plan.h"

namespace synod {
namespace {

// Enough to share syncs, and few enough that the groups not being changed keep most of the node.
constexpr std::size_t kAtOnce = 64;

// Makes one change in many groups, kAtOnce at a time. It starts no more after a failure.
class Sweep : public std::enable_shared_from_this<Sweep> {
 public:
  Sweep(std::vector<GroupPin> groups, const MemberChange& change, ChangeAllCallback done,
        const ChangeAllOptions& options, const Clock& clock, Notifier& notifier)
      : groups_(std::move(groups)),
        goal_{.change = change, .force = options.force, .members_only = true},
        done_(std::move(done)),
        on_progress_(options.on_progress),
        clock_(clock),
        notifier_(notifier),
        deadline_(After(clock.Now(), options.timeout)) {}

  // Starts what there is room for, or ends the call.
  void Continue() {
    MutexLock lock(mutex_);
    while (failure_.ok() && started_ < groups_.size() && started_ - ended_ < kAtOnce) {
      GroupApi& group = *groups_[started_++];
      lock.Unlock();
      group.Change(
          goal_,
          [self = shared_from_this()](const Result<GroupMembers>& end) {
            self->OnEnd(end.status());
          },
          deadline_ - clock_.Now());
      lock.Lock();
    }
    if (started_ != ended_ || std::exchange(finished_, true)) return;
    lock.Unlock();
    notifier_.Post(
        [self = shared_from_this()] { self->notifier_.Call(self->done_, self->Outcome()); });
  }

 private:
  // The notifier's thread delivers all successes, so calls of `on_progress_` never overlap.
  void OnEnd(const Status& status) {
    MutexLock lock(mutex_);
    if (status.ok()) {
      const ChangeProgress progress{++succeeded_, groups_.size()};
      lock.Unlock();
      notifier_.Call(on_progress_, progress);
      lock.Lock();
    } else if (status.code() == StatusCode::kUnknownGroup) {
      ++succeeded_;  // It was destroyed meanwhile, which leaves nothing to do.
    } else if (failure_.ok()) {
      failure_ = status;
    }
    may_have_changed_ |= status.ok() || status.outcome_unknown();
    ++ended_;
    lock.Unlock();
    Continue();
  }

  Result<ChangeProgress> Outcome() const {
    const MutexLock lock(mutex_);
    if (failure_.ok()) return ChangeProgress{succeeded_, groups_.size()};
    std::string message =
        Text(succeeded_, " of ", groups_.size(), " groups are done; ", failure_.message());
    return may_have_changed_ ? Status::OutcomeUnknown(failure_.code(), std::move(message))
                             : Status(failure_.code(), std::move(message));
  }

  const std::vector<GroupPin> groups_;
  const ChangeGoal goal_;
  ChangeAllCallback done_;
  const std::function<void(const ChangeProgress&)> on_progress_;
  const Clock& clock_;
  Notifier& notifier_;
  const Time deadline_;

  mutable Mutex mutex_;
  std::size_t started_ SYNOD_GUARDED_BY(mutex_) = 0;
  std::size_t ended_ SYNOD_GUARDED_BY(mutex_) = 0;
  std::size_t succeeded_ SYNOD_GUARDED_BY(mutex_) = 0;
  Status failure_ SYNOD_GUARDED_BY(mutex_);
  bool may_have_changed_ SYNOD_GUARDED_BY(mutex_) = false;
  bool finished_ SYNOD_GUARDED_BY(mutex_) = false;
};

// A wiped node cannot remove itself: groups still list it, but take no change from its new
// directory. Leaving those groups out would report a removal that has not happened.
Status CheckNoSeatIsLost(const std::vector<GroupPin>& groups, NodeId self) {
  for (const GroupPin& group : groups) {
    const GroupStatus status = group->status();
    if (status.error.code() == StatusCode::kNotMember && Lists(status.members, self)) {
      return status.error;
    }
  }
  return Status::Ok();
}

// Some group lists the old node before a replacement, and the new node after it. If none lists
// either, an id is mistyped.
Status CheckReplacement(const std::vector<GroupPin>& groups, const MemberChange& change) {
  // Version 0 means that the members are not known yet.
  const auto may_list_either = [&](const GroupPin& group) {
    const GroupMembers members = group->status().members;
    return members.version == 0 || Lists(members, change.node) ||
           Lists(members, change.replacement);
  };
  if (std::ranges::any_of(groups, may_list_either)) return Status::Ok();
  return Error(StatusCode::kInvalidArgument, "neither node ", change.node, " nor node ",
               change.replacement, " is a member of any of this node's groups");
}

}  // namespace

// A node's own removal can be asked for again until the others have taken over.
Status ChangeRefusal(const GroupApi& group, const MemberChange& change, NodeId self) {
  Status refusal = group.Refusal();
  return group.leaving() && Removes(change, self) ? Status::Ok() : std::move(refusal);
}

Result<std::vector<GroupPin>> GroupsToChange(std::vector<GroupPin> groups,
                                             const MemberChange& change, NodeId self) {
  const bool leaves = Removes(change, self);
  if (leaves) SYNOD_RETURN_IF_ERROR(CheckNoSeatIsLost(groups, self));
  std::erase_if(groups,
                [&](const GroupPin& group) { return !ChangeRefusal(*group, change, self).ok(); });
  if (!leaves && groups.empty()) {
    return Error(StatusCode::kNotMember, "this node is a member of no group");
  }
  if (!leaves && change.kind == MemberChange::Kind::kReplace) {
    SYNOD_RETURN_IF_ERROR(CheckReplacement(groups, change));
  }
  std::erase_if(groups,
                [&](const GroupPin& group) { return !Concerns(change, group->status().members); });
  return groups;
}

void ChangeAll(std::vector<GroupPin> groups, const MemberChange& change, ChangeAllCallback done,
               const ChangeAllOptions& options, const Clock& clock, Notifier& notifier) {
  std::make_shared<Sweep>(std::move(groups), change, std::move(done), options, clock, notifier)
      ->Continue();
}

}  // namespace synod
