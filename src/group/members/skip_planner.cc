#include "group/members/skip_planner.h"

#include <utility>

#include "base/check.h"
#include "base/text.h"

namespace synod {
namespace {

// The caller's node may have heard from a member that the master has not.
Status CheckCanSkip(const Status& may_pass_1_0, bool all_can_skip) {
  if (may_pass_1_0.code() == StatusCode::kNotUpgraded) {
    return Error(StatusCode::kNotUpgraded, may_pass_1_0.message(), ", which cannot skip");
  }
  if (may_pass_1_0.ok() || all_can_skip) return Status::Ok();
  return ChangeMustWait(may_pass_1_0.message(), ", and release 1.0 cannot skip");
}

// OK if `member` has said within `max_age` that it fails at `command`, or may be left out.
Status CheckFailsAt(NodeId member, Position command, bool force, const Instance& instance,
                    Duration max_age, Time now) {
  if (!instance.peers().IsUp(member)) {
    if (force) return Status::Ok();
    return Error(StatusCode::kNotReady, "node ", member, " is down, and may have executed command ",
                 command, "; force goes ahead without it");
  }
  const Proposer::Follower& follower = instance.proposer()->follower(member);
  if (!follower.execution || now >= follower.execution_at + max_age) {
    return ChangeMustWait("node ", member, " has not said where it stands");
  }
  const auto [position, failing, stuck] = *follower.execution;
  // A damaged member may need a snapshot that no halted member can give.
  if (force && stuck && position < command) return Status::Ok();
  if (failing) {
    if (position == command) return Status::Ok();
    return InvalidChange("node ", member, " fails at command ", position, ", not at ", command);
  }
  if (position < command) {
    return ChangeMustWait("node ", member, " has not reached command ", command);
  }
  return InvalidChange("node ", member, " has executed command ", command,
                       ": rebuild the replicas that fail instead");
}

}  // namespace

ChangeStep PlanSkip(const ChangeGoal& goal, const Instance& instance, const SoftwareTable& software,
                    const LogNeeds& log, const ProtocolSettings& settings, Time now) {
  SYNOD_CHECK(goal.skip && instance.proposer() != nullptr);
  const Position command = *goal.skip;
  if (command.instance > instance.chosen().instance) {
    return {InvalidChange("there is no command ", command)};
  }
  Status waiting =
      CheckCanSkip(software.CheckMayPass10(instance.membership(), log), goal.all_can_skip);
  if (waiting.code() == StatusCode::kNotUpgraded) return {std::move(waiting)};
  const bool unheard = !waiting.ok();
  bool someone_fails = false;
  for (const auto& [member, directory] : instance.membership().seats) {
    if (unheard && !software.RunsAtLeast(member, kRelease11)) continue;
    Status why = CheckFailsAt(member, command, goal.force, instance, 2 * settings.retry, now);
    if (why.ok() && instance.peers().IsUp(member)) {
      const Execution& execution = *instance.proposer()->follower(member).execution;
      someone_fails |= execution.failing && execution.position == command;
    }
    if (why.ok()) continue;
    if (why.code() != StatusCode::kDeadlineExceeded) return {std::move(why)};
    waiting = std::move(why);
  }
  if (!waiting.ok()) return {std::move(waiting)};
  if (!someone_fails) return {ChangeMustWait("no member has reached command ", command)};
  return WithSkip(NextMembership(instance.membership()), command);
}

}  // namespace synod
