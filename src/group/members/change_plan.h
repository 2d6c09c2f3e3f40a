// What a change of members means, as far as a membership alone can tell. A master's choice of the
// next step is in change_planner.h.
#pragma once

#include <cstdint>
#include <optional>

#include "base/text.h"
#include "group/format/messages.h"
#include "instance/membership.h"
#include "synod/members.h"
#include "synod/status.h"

namespace synod {

// Whether the change makes sense in any group.
Status CheckChange(const MemberChange& change);

// Whether the change is only for a node that is a member already.
bool NeedsMember(MemberChange::Kind kind);

// Whether `node` is a voter or an observer.
bool Lists(const GroupMembers& members, NodeId node);

// Whether a change to all groups has anything to say about one with these members.
bool Concerns(const MemberChange& change, const GroupMembers& members);

// Whether the change takes `node` out of its groups.
bool Removes(const MemberChange& change, NodeId node);

// Never true for a readmission, since that depends on the node's present data directory.
bool IsReached(const ChangeGoal& goal, const Membership& membership);

Status VersionChanged(std::uint64_t version, std::uint64_t expected);

// The goal cannot be reached.
Status InvalidChange(const auto&... why) { return Error(StatusCode::kInvalidArgument, why...); }

// The goal may be reached later. The caller hears why if its call times out first.
Status ChangeMustWait(const auto&... why) { return Error(StatusCode::kDeadlineExceeded, why...); }

// The next step towards a goal. It is one of three: a change to propose; an OK status, since the
// goal is reached; or an error, where DeadlineExceeded means "not yet".
struct ChangeStep {
  Status status{};
  std::optional<Membership> next{};

  // With "not yet": the master must execute all that it has proposed, and propose no more
  // meanwhile.
  bool drains = false;

  NodeId invites{};  // With "not yet": a caller would add this node, which does not answer.
};

// `next` with one more skipped command.
ChangeStep WithSkip(Membership next, Position command);

// The present members as the start of the next version.
Membership NextMembership(const Membership& membership);

}  // namespace synod
