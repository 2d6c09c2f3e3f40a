#include "group/members/change_planner.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/check.h"
#include "base/text.h"
#include "group/format/membership_format.h"
#include "group/format/state_records.h"
#include "group/members/skip_planner.h"
#include "group/members/software_check.h"

namespace synod {
namespace {

Status Lagging(const std::vector<NodeId>& nodes) {
  return ChangeMustWait("node ", Join(nodes),
                        " has not caught up; if that lasts, its own status or log ",
                        "may show that the group has stopped there");
}

// Makes one step, by changing a copy of the present membership.
class Planner {
 public:
  Planner(const ChangeGoal& goal, const MasterView& master, Time now)
      : goal_(goal),
        master_(master),
        instance_(master.instance),
        applier_(master.applier),
        peers_(master.peers),
        now_(now),
        present_(instance_.membership()),
        next_(NextMembership(present_)) {}

  ChangeStep Plan() {
    using enum MemberChange::Kind;
    if (goal_.placing || goal_.roster) return PlanPlacement();
    if (!goal_.change) {
      for (const auto& [node, directory] : present_.seats) Unseat(node);
      next_.preferred = {};
      return {.next = std::move(next_)};
    }
    const auto [kind, node, replacement] = *goal_.change;
    if (NeedsMember(kind) && !present_.seats.contains(node)) {
      return {goal_.members_only ? Status::Ok() : InvalidChange("node ", node, " is not a member")};
    }
    if (IsReached(goal_, present_)) return {};
    // A caller's wish for a node that placement is bringing in makes it an ordinary observer.
    if (node == present_.arriving) next_.arriving = {};
    switch (kind) {
      case kAddObserver:
        return Seat(node);
      case kAddVoter:
      case kPromote:
        return present_.seats.contains(node) ? Promote(node) : Seat(node);
      case kDemote:
        std::erase(next_.voters, node);
        return Finish();
      case kRemove:
        Unseat(node);
        return Finish();
      case kReplace:
        return Replace(node, replacement);
      case kReadmit:
        return instance_.peers().IsUp(node) ? ChangeStep{} : Seat(node);
    }
    return {CheckChange(*goal_.change)};
  }

 private:
  ChangeStep PlanPlacement() {
    if (IsReached(goal_, present_)) return {};
    for (const auto& [node, directory] : present_.seats) {
      const Software* software = master_.software.Find(node);
      // Groups move only once every node has answered, but anyone may ask for a first roster.
      if (software == nullptr && goal_.roster && !present_.placed()) {
        return {ChangeMustWait("node ", node, " has not reported its software")};
      }
      if (software == nullptr || software->release >= kRelease11) continue;
      return {Error(StatusCode::kNotUpgraded, "node ", node, " runs release 1.0")};
    }
    if (goal_.placing) return Place(*goal_.placing);
    if (goal_.roster->empty() || goal_.roster->size() > kMaxRosterBytes) {
      return {InvalidChange("a roster has 1 to ", kMaxRosterBytes, " bytes")};
    }
    next_.roster = goal_.roster;
    return Finish();
  }

  // No step leaves fewer voters that work, except for the removal of one too many, which waits
  // until all the others do.
  ChangeStep Place(const Placing& placing) {
    const auto [add, remove, preferred] = placing;
    const bool adds = add != NodeId{} && !present_.IsVoter(add);
    if (adds && !present_.seats.contains(add)) {
      if (present_.arriving != NodeId{}) Unseat(present_.arriving);
      next_.arriving = add;
      return Seat(add);
    }
    if (present_.seats.contains(remove)) Unseat(remove);
    if (preferred != NodeId{}) {
      if (preferred != add && !next_.IsVoter(preferred)) {
        return {InvalidChange("node ", preferred, " is no voter")};
      }
      next_.preferred = preferred;
    }
    if (adds) return Promote(add);
    if (present_.IsVoter(remove) && instance_.peers().IsUp(remove)) {
      for (const NodeId voter : next_.voters) {
        if (!instance_.proposer()->IsLevel(voter, now_) || !Executes(voter)) {
          return {Lagging({voter})};
        }
      }
    }
    return Finish();
  }

  // Gives `node` a seat for its present data directory. A new member begins as an observer.
  ChangeStep Seat(NodeId node) {
    if (!peers_.IsUp(node)) {
      const std::string why = peers_.WhyIgnored(node);
      return {.status = ChangeMustWait(
                  "node ", node, " has not answered the master, node ",
                  instance_.proposer()->ballot().member,
                  why.empty() ? "; if it is running, read the logs of both" : ", which says" + why),
              .invites = goal_.change ? node : NodeId{}};
    }
    if (!present_.seats.contains(node)) {
      if (Status unfit = CheckFit(node); !unfit.ok()) return {std::move(unfit)};
    }
    next_.seats[node] = peers_.DirectoryOf(node);
    if (next_.seats.size() > kMaxMembers) {
      return {InvalidChange("a group has at most ", kMaxMembers, " members")};
    }
    return Finish();
  }

  // For a new seat or vote. To wait for a Recommission would hold up the changes behind this one.
  Status CheckFit(NodeId node) {
    if (peers_.IsLeaving(node)) return InvalidChange("node ", node, " is being decommissioned");
    const Software* software = master_.software.Find(node);
    if (software == nullptr) {
      return goal_.force ? Status::Ok()
                         : ChangeMustWait("node ", node, " has not reported its software");
    }
    const Applier::Progress progress = applier_.progress();
    const Proposer& proposer = *instance_.proposer();
    const bool replayed = progress.reached >= proposer.term_instance();
    // A master that has stopped will learn no more.
    if (progress.stopped.ok() && progress.executed < EndOf(proposer.proposed()) &&
        IsBehind(*software, master_.software.own(), applier_.smids())) {
      unproven_ = node;
    }
    LogFeatures log{.smids = replayed ? applier_.used_smids() : applier_.smids(),
                    .needs = progress.needs,
                    .replayed = replayed};
    log.needs.past_1_0 |= present_.past_1_0() || next_.past_1_0();
    return CheckCanExecute(node, *software, log);
  }

  void Unseat(NodeId node) {
    next_.seats.erase(node);
    std::erase(next_.voters, node);
    next_.former.push_back(node);
    if (next_.arriving == node) next_.arriving = {};
  }

  ChangeStep Replace(NodeId node, NodeId by) {
    if (!present_.seats.contains(by)) return Seat(by);
    if (present_.IsVoter(node) && present_.IsVoter(by)) {
      return {
          InvalidChange("node ", by, " votes already, so it cannot take the place of node ", node)};
    }
    Unseat(node);
    return present_.IsVoter(node) ? Promote(by) : Finish();
  }

  ChangeStep Promote(NodeId node) {
    if (Status unfit = CheckFit(node); !unfit.ok()) return {std::move(unfit)};
    if (!goal_.force && !HasCaughtUp(node)) return {Lagging({node})};
    next_.voters.insert(std::ranges::upper_bound(next_.voters, node), node);
    if (next_.arriving == node) next_.arriving = {};
    return Finish();
  }

  // Whether `node` is up and its state machines keep up, as it last said.
  bool Executes(NodeId node) const {
    if (node == master_.settings.self) return applier_.KeepsUp();
    return instance_.peers().IsUp(node) && instance_.proposer()->follower(node).ready;
  }

  // On a short log, a node seems to keep up before it has executed anything. So it must also have
  // come as far as the last change. Release 1.0 does not say how far it has come.
  bool HasCaughtUp(NodeId node) const {
    if (!instance_.proposer()->IsLevel(node, now_) || !Executes(node)) return false;
    if (!master_.software.RunsAtLeast(node, kRelease11)) return true;
    const std::optional<Execution>& execution = instance_.proposer()->follower(node).execution;
    return execution && execution->position.instance >= present_.since;
  }

  // The next membership, if a majority of its voters is fit to take over. A voter that is up may
  // still be far behind, and a voter that cannot execute is no substitute for one that can.
  ChangeStep Finish() {
    if (next_.voters.empty()) return {InvalidChange("the last voter cannot go")};
    if (!next_.IsVoter(next_.preferred)) next_.preferred = {};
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
      if (unproven_ == NodeId{}) return {.next = std::move(next_)};
      // This comes last, so that proposals pause only when nothing else is waited for.
      return {.status = ChangeMustWait("node ", unproven_, " runs older software than the master, ",
                                       "which has yet to execute all that it has proposed"),
              .drains = applier_.KeepsUp()};
    }
    if (reachable.size() >= next_.majority()) {
      return {Lagging(lagging)};
    }
    return {Error(StatusCode::kNoMajority, "the voters would be ", Join(next_.voters), ", and ",
                  reachable.empty() ? "none" : "only " + Join(reachable), " can be reached")};
  }

  const ChangeGoal& goal_;
  const MasterView& master_;
  const Instance& instance_;
  const Applier& applier_;
  const NodeView& peers_;
  const Time now_;
  const Membership& present_;
  Membership next_;
  NodeId unproven_;  // It passes CheckFit, but what has yet to be executed may change that.
};

}  // namespace

ChangeStep PlanStep(const ChangeGoal& goal, const MasterView& master, Time now) {
  SYNOD_CHECK(master.instance.proposer() != nullptr);
  const std::uint64_t version = master.instance.membership().version;
  if (goal.if_version.value_or(version) != version)
    return {VersionChanged(version, *goal.if_version)};
  if (goal.destroys() && master.group < kFirstCreatedGroup) {
    return {InvalidChange("a fixed group cannot be destroyed")};
  }
  if (goal.change) {
    if (Status invalid = CheckChange(*goal.change); !invalid.ok()) return {std::move(invalid)};
  }
  if (!goal.skip) return Planner(goal, master, now).Plan();
  if (IsReached(goal, master.instance.membership())) return {};
  return PlanSkip(goal, master.instance, master.software, master.applier.progress().needs,
                  master.settings, now);
}

}  // namespace synod
