#include "node/cluster/change_all.h"

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "base/check.h"
#include "base/mutex.h"
#include "base/text.h"
#include "group/members/change_plan.h"
#include "node/wire/change_goal.h"

namespace synod {
namespace {

// Enough to share syncs, and few enough that the groups not being changed keep most of the node.
constexpr std::size_t kAtOnce = 64;

// Makes one change in many groups, kAtOnce at a time. It starts no more after a failure.
class Sweep : public std::enable_shared_from_this<Sweep> {
 public:
  Sweep(std::shared_ptr<Operation> operation, std::vector<GroupId> groups, const ChangeGoal& goal)
      : operation_(std::move(operation)), groups_(std::move(groups)) {
    PutGoal(goal, *request_.mutable_change());
  }

  // Starts what there is room for, or ends the call.
  void Continue() {
    MutexLock lock(mutex_);
    while (failure_.ok() && started_ < groups_.size() && started_ - ended_ < kAtOnce) {
      const GroupId group = groups_[started_++];
      lock.Unlock();
      operation_->env().routing.CallGroup(
          group, request_, {}, operation_->time_left(),
          [self = shared_from_this()](const Answer& answer) { self->OnEnd(answer.status); });
      lock.Lock();
    }
    if (started_ != ended_ || std::exchange(finished_, true)) return;
    Result<ChangeProgress> outcome = ChangeProgress{succeeded_, groups_.size()};
    if (!failure_.ok()) {
      outcome = Error(failure_.code(), succeeded_, " of ", groups_.size(), " groups are done; ",
                      failure_.message());
    }
    lock.Unlock();
    operation_->End(std::move(outcome));
  }

 private:
  // The answers come one at a time, so the progress never goes back.
  void OnEnd(const Status& status) {
    MutexLock lock(mutex_);
    // A group that was destroyed meanwhile leaves nothing to do.
    const bool done = status.ok() || status.code() == StatusCode::kUnknownGroup;
    if (status.ok() || status.outcome_unknown()) operation_->NoteEffect();
    if (!done && failure_.ok()) failure_ = status;
    succeeded_ += done ? 1 : 0;
    const ChangeProgress progress{succeeded_, groups_.size()};
    lock.Unlock();
    if (done) operation_->Report(progress);
    lock.Lock();
    ++ended_;
    lock.Unlock();
    Continue();
  }

  const std::shared_ptr<Operation> operation_;
  const std::vector<GroupId> groups_;
  routing::Request request_;

  Mutex mutex_;
  std::size_t started_ SYNOD_GUARDED_BY(mutex_) = 0;
  std::size_t ended_ SYNOD_GUARDED_BY(mutex_) = 0;
  std::size_t succeeded_ SYNOD_GUARDED_BY(mutex_) = 0;
  Status failure_ SYNOD_GUARDED_BY(mutex_);
  bool finished_ SYNOD_GUARDED_BY(mutex_) = false;
};

Result<std::vector<GroupId>> GroupsToChange(const Census& census, const MemberChange& change) {
  SYNOD_RETURN_IF_ERROR(census.CheckComplete());
  std::vector<GroupId> groups;
  // Some group lists the old node before a replacement, and the new node after it. If none lists
  // either, an id is mistyped. Version 0 means that the members are not known.
  bool lists_either = false;
  for (const auto& [id, group] : census.groups) {
    const GroupMembers& members = group.layout.members;
    lists_either |=
        members.version == 0 || Lists(members, change.node) || Lists(members, change.replacement);
    if (Concerns(change, members)) groups.push_back(id);
  }
  if (lists_either || change.kind != MemberChange::Kind::kReplace) return groups;
  return Error(StatusCode::kInvalidArgument, "neither node ", change.node, " nor node ",
               change.replacement, " is a member of any group");
}

}  // namespace

void ChangeAll(const std::shared_ptr<Operation>& operation, const MemberChange& change,
               bool force) {
  operation->WithCensus([operation, change, force](const Census& census) {
    Result<std::vector<GroupId>> groups = GroupsToChange(census, change);
    if (groups.status().code() == StatusCode::kNotReady) {
      return operation->Pause(groups.status(),
                              [operation, change, force] { ChangeAll(operation, change, force); });
    }
    if (!groups.ok()) return operation->End(groups.status());
    const ChangeGoal goal{.change = change, .force = force, .members_only = true};
    std::make_shared<Sweep>(operation, std::move(groups).value(), goal)->Continue();
  });
}

}  // namespace synod
