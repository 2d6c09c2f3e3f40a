#include "group/members/member_calls.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "group/format/membership_format.h"
#include "group/members/change_plan.h"

namespace synod {
namespace {

Status Unknown(const Status& why) { return Status::OutcomeUnknown(why.code(), why.message()); }

// A call that ends with one of these may have changed the members, or may yet.
bool LeavesOutcomeOpen(StatusCode code) {
  return code == StatusCode::kDeadlineExceeded || code == StatusCode::kStopped ||
         code == StatusCode::kGroupStopped;
}

}  // namespace

void MemberCalls::Add(const ChangeGoal& goal, MembersCallback done, Duration timeout) {
  auto report = [done = std::move(done)](Result<GroupMembers> outcome) mutable {
    if (LeavesOutcomeOpen(outcome.status().code())) outcome = Unknown(outcome.status());
    if (done) done(std::move(outcome));
  };
  calls_.Add({goal, After(clock_.Now(), timeout)}, std::move(report), timeout);
}

// The first call's attempt, brought up to date with the membership. Null if there is no call.
MemberCalls::Attempt* MemberCalls::UpdateAttempt() {
  const std::optional<Calls::Waiting> front = calls_.Front();
  if (!front) {
    attempt_.reset();
    return nullptr;
  }
  if (!attempt_ || attempt_->queue_id != front->id) {
    const std::uint64_t cause = HashNumber(front->id, settings_.start.value());
    attempt_ = std::make_unique<Attempt>(Attempt{front->id, cause, front->request});
  }
  const Membership& membership = instance_.membership();
  ChangeGoal& goal = attempt_->request.goal;
  if (membership.cause == attempt_->cause && !goal.destroys()) {
    attempt_->made_version = true;
    if (goal.if_version) goal.if_version = membership.version;
    if (IsReached(goal, membership) ||
        (goal.change && goal.change->kind == MemberChange::Kind::kReadmit)) {
      attempt_->reached = MembersOf(membership);
    }
  }
  return attempt_.get();
}

void MemberCalls::OnReply(const ChangeReply& reply) {
  if (!attempt_ || attempt_->cause != reply.call) return;
  const auto is_final = [](const Status& status) { return !LeavesOutcomeOpen(status.code()); };
  if (attempt_->reply && is_final(*attempt_->reply)) return;
  attempt_->reply = reply.status;
  attempt_->members = MembersOf(instance_.membership());
}

void MemberCalls::Ask(Time now) {
  Attempt* attempt = UpdateAttempt();
  if (attempt == nullptr || attempt->reached) return;
  const std::optional<Ballot> master = instance_.master();
  if (!master || (*master == attempt->asked && now < attempt->ask_at)) return;
  if (std::exchange(attempt->asked, *master) != *master) ++attempt->masters_asked;
  attempt->ask_at = now + settings_.retry;
  ChangeRequest request{*master, attempt->cause, attempt->request.goal};
  // A master that has lost its disk may never have heard of a member that has been silent since.
  request.goal.all_can_skip =
      request.goal.skip && software_.CheckMayPass10(instance_.membership(), /*log=*/{}).ok();
  if (master->member == settings_.self) {
    server_.OnRequest(master->member, request, now);
  } else {
    messenger_.Send(master->member, request);
  }
}

// The new version keeps `since` and `decided`, so it still reads as imposed, and a restart still
// makes the group jump.
std::optional<Membership> MemberCalls::PlanImposedSkip(std::optional<Position> failing_command) {
  const Attempt* attempt = UpdateAttempt();
  if (attempt == nullptr || attempt->reached || !attempt->request.goal.skip || !failing_command) {
    return std::nullopt;
  }
  const Position command = *attempt->request.goal.skip;
  Membership next = instance_.membership();
  ++next.version;
  next.cause = attempt->cause;
  ChangeStep step = command == *failing_command
                        ? WithSkip(std::move(next), command)
                        : ChangeStep{Error(StatusCode::kInvalidArgument, "it fails at command ",
                                           *failing_command, ", not at ", command)};
  if (!step.next) OnReply({attempt->cause, step.status});
  return std::move(step.next);
}

void MemberCalls::Answer(const MembershipGossip& gossip, const Status& refusal, Time now,
                         bool tick) {
  while (const Attempt* attempt = UpdateAttempt()) {
    std::optional<Result<GroupMembers>> outcome = Outcome(*attempt, gossip, refusal, now);
    if (!outcome) break;
    calls_.Finish(attempt->queue_id, *std::move(outcome));
  }
  if (tick) calls_.Tick(now);
}

std::optional<Result<GroupMembers>> MemberCalls::Outcome(const Attempt& attempt,
                                                         const MembershipGossip& gossip,
                                                         const Status& refusal, Time now) const {
  const std::uint64_t version = instance_.membership().version;
  if (!attempt.reached) {
    if (auto end = OutcomeByOthers(attempt, gossip, refusal)) return end;
  } else if (version > attempt.reached->version || gossip.settled()) {
    return *attempt.reached;
  }
  if (now < attempt.request.deadline) return std::nullopt;
  return Error(StatusCode::kDeadlineExceeded, "the change to group ", group_, " timed out: ",
               attempt.reply && !attempt.reached && instance_.master()
                   ? attempt.reply->message()
                   : "no master with a majority has answered");
}

// How a call ends that has not itself made the version that it wants.
std::optional<Result<GroupMembers>> MemberCalls::OutcomeByOthers(const Attempt& attempt,
                                                                 const MembershipGossip& gossip,
                                                                 const Status& refusal) const {
  const Membership& membership = instance_.membership();
  const ChangeGoal& goal = attempt.request.goal;
  const auto failure = [&](const Status& why, bool unknown) {
    const Status named = Error(why.code(), "group ", group_, ": ", why.message());
    return unknown ? Unknown(named) : named;
  };
  if (goal.destroys() && membership.destroyed()) return MembersOf(membership);
  // Another call has made the version after `if_version`, so this one never can. If the version is
  // further on, this call may have made one in between, and only the master can tell.
  if (goal.if_version && membership.version != 0 && membership.version - 1 == *goal.if_version) {
    return failure(VersionChanged(membership.version, *goal.if_version), attempt.made_version);
  }
  if (attempt.reply && attempt.reply->ok()) return attempt.members;
  if (attempt.reply && !LeavesOutcomeOpen(attempt.reply->code())) {
    // An earlier master may have taken a step, or have left one to be recovered.
    return failure(*attempt.reply, attempt.masters_asked > 1);
  }
  if (refusal.ok()) return std::nullopt;
  // This node is no member, so it has no master to ask. The call fails, unless it asks for the very
  // removal that has happened. That succeeds once the others have taken over.
  const bool removed_as_asked = goal.change && Removes(*goal.change, settings_.self) &&
                                !goal.if_version && !membership.destroyed() &&
                                std::ranges::count(membership.former, settings_.self) != 0;
  if (!removed_as_asked) return attempt.masters_asked > 0 ? Unknown(refusal) : refusal;
  if (gossip.settled()) return MembersOf(membership);
  return std::nullopt;
}

}  // namespace synod
