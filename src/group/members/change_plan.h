// The steps from a group's members to a caller's goal.
#pragma once

#include <cstdint>
#include <optional>

#include "group/apply/applier.h"
#include "group/env/host.h"
#include "instance/instance.h"

namespace synod {

// Whether the change makes sense in any group.
Status CheckChange(const MemberChange& change);

bool Lists(const GroupMembers& members, NodeId node);

// Whether a change to all groups has anything to say about one with these members.
bool Concerns(const MemberChange& change, const GroupMembers& members);

// Whether the change takes `node` out of its groups.
bool Removes(const MemberChange& change, NodeId node);

// As far as the membership alone can tell.
bool IsReached(const ChangeGoal& goal, const Membership& membership);

Status VersionChanged(std::uint64_t version, std::uint64_t expected);

// One of three: a change to propose; an OK status, since the goal is reached; or an error, where
// DeadlineExceeded means "not yet".
struct ChangeStep {
  Status status{};
  std::optional<Membership> next{};
};

// At a master.
ChangeStep PlanStep(const ChangeGoal& goal, const Instance& instance, const Applier& applier,
                    const GroupContext& context, Time now);

// `next` with one more skipped command.
ChangeStep WithSkip(Membership next, Position command);

// The present members as the start of the next version.
Membership NextMembership(const Membership& membership);

}  // namespace synod
