#include "group/members/change_plan.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "group/format/membership_format.h"

namespace synod {
namespace {

using Kind = MemberChange::Kind;

Status Invalid(const auto&... parts) { return Error(StatusCode::kInvalidArgument, parts...); }
Status NotYet(const auto&... parts) { return Error(StatusCode::kDeadlineExceeded, parts...); }

Status Lagging(const std::vector<NodeId>& nodes) {
  return NotYet("node ", Join(nodes), " has not caught up; if that lasts, its own status or log ",
                "may show that the group has stopped there");
}

bool NeedsMember(Kind kind) {
  return kind == Kind::kPromote || kind == Kind::kDemote || kind == Kind::kReadmit;
}

class Planner {
 public:
  Planner(const ChangeGoal& goal, const Instance& instance, const Applier& applier,
          const GroupContext& context, Time now)
      : goal_(goal),
        instance_(instance),
        applier_(applier),
        context_(context),
        peers_(context.peers),
        now_(now),
        present_(instance.membership()),
        next_(NextMembership(present_)) {}

  ChangeStep Plan() {
    if (goal_.skip) return IsReached(goal_, present_) ? ChangeStep{} : Skip(*goal_.skip);
    if (!goal_.change) {
      for (const auto& [node, directory] : present_.seats) Unseat(node);
      return {.next = std::move(next_)};
    }
    const auto [kind, node, replacement] = *goal_.change;
    if (NeedsMember(kind) && !present_.seats.contains(node)) {
      return {goal_.members_only ? Status::Ok() : Invalid("node ", node, " is not a member")};
    }
    if (IsReached(goal_, present_)) return {};
    switch (kind) {
      case Kind::kAddObserver:
        return Seat(node);
      case Kind::kAddVoter:
      case Kind::kPromote:
        return present_.seats.contains(node) ? Promote(node) : Seat(node);
      case Kind::kDemote:
        std::erase(next_.voters, node);
        return Finish();
      case Kind::kRemove:
        Unseat(node);
        return Finish();
      case Kind::kReplace:
        return Replace(node, replacement);
      case Kind::kReadmit:
        return instance_.peers().IsUp(node) ? ChangeStep{} : Seat(node);
    }
    return {CheckChange(*goal_.change)};
  }

 private:
  ChangeStep Seat(NodeId node) {
    if (!peers_.IsUp(node)) {
      const std::string why = peers_.WhyIgnored(node);
      return {
          NotYet("node ", node, " has not answered the master, node ",
                 instance_.proposer()->ballot().member,
                 why.empty() ? "; if it is running, read the logs of both" : ", which says" + why)};
    }
    if (!present_.seats.contains(node)) {
      if (Status unfit = CheckSoftware(node); !unfit.ok()) return {std::move(unfit)};
    }
    next_.seats[node] = peers_.DirectoryOf(node);
    if (next_.seats.size() > kMaxMembers) {
      return {Invalid("a group has at most ", kMaxMembers, " members")};
    }
    return Finish();
  }

  // Whether `node` could execute the group's log.
  Status CheckSoftware(NodeId node) const {
    const Software* software = context_.software.Find(node);
    if (software == nullptr) {
      return goal_.force ? Status::Ok() : NotYet("node ", node, " has not reported its software");
    }
    const Applier::Progress progress = applier_.progress();
    const bool replayed = progress.reached >= instance_.proposer()->term_instance();
    for (const Smid smid : replayed ? applier_.used_smids() : applier_.smids()) {
      if (!software->Lacks(smid)) continue;
      if (!replayed) return NotYet("node ", node, " lacks SMID ", smid, ", which may be in use");
      return Error(StatusCode::kNotUpgraded, "node ", node, " lacks SMID ", smid,
                   ", which is in use");
    }
    if (software->release != 0) return Status::Ok();
    if (present_.skipped.empty() && progress.term_offset == 0) {
      return replayed || !progress.stopped.ok() ? Status::Ok()
                                                : NotYet("the master is replaying its log");
    }
    return Error(StatusCode::kNotUpgraded, "node ", node, " runs release 1.0, which cannot read ",
                 present_.skipped.empty() ? "this group's terms" : "this group's skips");
  }

  // OK if `member` has just said that it fails at `command`, or is absent or stuck and may be left
  // out.
  Status CheckFails(NodeId member, Position command) const {
    if (context_.software.Find(member) == nullptr) {
      return NotYet("node ", member, " has not reported its software, and release 1.0 cannot skip");
    }
    if (!context_.software.IsPast10(member)) {
      return Error(StatusCode::kNotUpgraded, "node ", member,
                   " runs release 1.0, which cannot skip");
    }
    if (!instance_.peers().IsUp(member)) {
      if (goal_.force) return Status::Ok();
      return Error(StatusCode::kNotReady, "node ", member,
                   " is down, and may have executed command ", command,
                   "; force goes ahead without it");
    }
    const Proposer::Follower& follower = instance_.proposer()->follower(member);
    if (!follower.execution || now_ >= follower.execution_at + 2 * context_.settings.retry) {
      return NotYet("node ", member, " has not said where it stands");
    }
    const auto [position, failing, stuck] = *follower.execution;
    if (failing) {
      if (position == command) return Status::Ok();
      return Invalid("node ", member, " fails at command ", position, ", not at ", command);
    }
    if (position < command) {
      // One that is damaged may need a snapshot that no halted member can give.
      if (goal_.force && stuck) return Status::Ok();
      return NotYet("node ", member, " has not reached command ", command);
    }
    return Invalid("node ", member, " has executed command ", command,
                   ": rebuild the replicas that fail instead");
  }

  ChangeStep Skip(Position command) {
    if (command.instance > instance_.chosen().instance) {
      return {Invalid("there is no command ", command)};
    }
    Status waiting;
    bool someone_fails = false;
    for (const auto& [member, directory] : present_.seats) {
      Status why = CheckFails(member, command);
      someone_fails |= why.ok() && instance_.peers().IsUp(member) &&
                       instance_.proposer()->follower(member).execution->failing;
      if (why.ok()) continue;
      if (why.code() != StatusCode::kDeadlineExceeded) return {std::move(why)};
      waiting = std::move(why);
    }
    if (waiting.ok() && !someone_fails) waiting = NotYet("no member has reached command ", command);
    return waiting.ok() ? WithSkip(std::move(next_), command) : ChangeStep{std::move(waiting)};
  }

  void Unseat(NodeId node) {
    next_.seats.erase(node);
    std::erase(next_.voters, node);
    next_.former.push_back(node);
  }

  ChangeStep Replace(NodeId node, NodeId by) {
    if (!present_.seats.contains(by)) return Seat(by);
    if (present_.IsVoter(node) && present_.IsVoter(by)) {
      return {Invalid("node ", by, " votes already, so it cannot take the place of node ", node)};
    }
    Unseat(node);
    return present_.IsVoter(node) ? Promote(by) : Finish();
  }

  ChangeStep Promote(NodeId node) {
    if (Status unfit = CheckSoftware(node); !unfit.ok()) return {std::move(unfit)};
    if (!goal_.force && !HasCaughtUp(node)) return {Lagging({node})};
    next_.voters.insert(std::ranges::upper_bound(next_.voters, node), node);
    return Finish();
  }

  // Whether `node` is up and its state machines keep up, as it last said.
  bool Executes(NodeId node) const {
    if (node == context_.settings.self) return applier_.KeepsUp();
    return instance_.peers().IsUp(node) && instance_.proposer()->follower(node).ready;
  }

  // On a short log, a node seems to keep up before it has executed anything. So it must also have
  // come as far as the last change. Release 1.0 does not say how far it has come.
  bool HasCaughtUp(NodeId node) const {
    if (!instance_.proposer()->IsLevel(node, now_) || !Executes(node)) return false;
    if (!context_.software.IsPast10(node)) return true;
    const std::optional<Execution>& execution = instance_.proposer()->follower(node).execution;
    return execution && execution->position.instance >= present_.since;
  }

  // A node that is up may still be of no use, being far behind. One that votes and cannot execute
  // is no substitute for one that can.
  ChangeStep Finish() {
    if (next_.voters.empty()) return {Invalid("the last voter cannot go")};
    const bool drops_executor = std::ranges::any_of(
        present_.voters, [&](NodeId voter) { return !next_.IsVoter(voter) && Executes(voter); });
    std::vector<NodeId> reachable;
    std::vector<NodeId> lagging;
    for (const NodeId voter : next_.voters) {
      if (!peers_.IsUp(voter) || !next_.Seats(voter, peers_.DirectoryOf(voter))) continue;
      reachable.push_back(voter);
      if (!instance_.proposer()->IsLevel(voter, now_) || (drops_executor && !Executes(voter))) {
        lagging.push_back(voter);
      }
    }
    if (goal_.force || reachable.size() - lagging.size() >= next_.majority()) {
      return {.next = std::move(next_)};
    }
    if (reachable.size() >= next_.majority()) {
      return {Lagging(lagging)};
    }
    return {Error(StatusCode::kNoMajority, "the voters would be ", Join(next_.voters), ", and ",
                  reachable.empty() ? "none" : "only " + Join(reachable), " can be reached")};
  }

  const ChangeGoal& goal_;
  const Instance& instance_;
  const Applier& applier_;
  const GroupContext& context_;
  const NodeView& peers_;
  const Time now_;
  const Membership& present_;
  Membership next_;
};

}  // namespace

Status CheckChange(const MemberChange& change) {
  if (change.kind < Kind::kAddObserver || change.kind > Kind::kReadmit) {
    return Invalid("the kind of change is unknown");
  }
  const bool replaces = change.kind == Kind::kReplace;
  if (change.node == NodeId{} || (replaces && change.replacement == NodeId{})) {
    return Invalid("there is no node 0");
  }
  if (replaces && change.replacement == change.node) {
    return Invalid("node ", change.node, " cannot replace itself; readmit it instead");
  }
  return Status::Ok();
}

bool Lists(const GroupMembers& members, NodeId node) {
  return std::ranges::binary_search(members.voters, node) ||
         std::ranges::binary_search(members.observers, node);
}

bool Concerns(const MemberChange& change, const GroupMembers& members) {
  return !NeedsMember(change.kind) || members.version == 0 || Lists(members, change.node);
}

bool Removes(const MemberChange& change, NodeId node) {
  return change.node == node && (change.kind == Kind::kRemove || change.kind == Kind::kReplace);
}

bool IsReached(const ChangeGoal& goal, const Membership& membership) {
  if (goal.destroys() || membership.destroyed()) return goal.destroys() && membership.destroyed();
  if (!goal.change) return std::ranges::count(membership.skipped, goal.skip) != 0;
  const bool member = membership.seats.contains(goal.change->node);
  const bool voter = membership.IsVoter(goal.change->node);
  switch (goal.change->kind) {
    case Kind::kAddObserver:
      return member;
    case Kind::kAddVoter:
    case Kind::kPromote:
      return voter;
    case Kind::kDemote:
      return member && !voter;
    case Kind::kRemove:
    case Kind::kReplace:
      return !member;
    case Kind::kReadmit:
      break;
  }
  return false;
}

Status VersionChanged(std::uint64_t version, std::uint64_t expected) {
  return Error(StatusCode::kVersionChanged, "the members have version ", version, ", not ",
               expected);
}

ChangeStep PlanStep(const ChangeGoal& goal, const Instance& instance, const Applier& applier,
                    const GroupContext& context, Time now) {
  const std::uint64_t version = instance.membership().version;
  if (goal.if_version.value_or(version) != version)
    return {VersionChanged(version, *goal.if_version)};
  if (goal.change) {
    if (Status invalid = CheckChange(*goal.change); !invalid.ok()) return {std::move(invalid)};
  }
  return Planner(goal, instance, applier, context, now).Plan();
}

ChangeStep WithSkip(Membership next, Position command) {
  if (next.skipped.size() >= kMaxSkips) {
    return {Invalid("a group can skip at most ", kMaxSkips, " commands")};
  }
  // Rare: a command is skipped.
  next.skipped.push_back(command);
  return {.next = std::move(next)};
}

Membership NextMembership(const Membership& membership) {
  return {.version = membership.version + 1,
          .voters = membership.voters,
          .seats = membership.seats,
          .skipped = membership.skipped};
}

}  // namespace synod
