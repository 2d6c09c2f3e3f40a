#include "node/cluster/node_operations.h"

#include <algorithm>
#include <cstdint>
#include <ranges>
#include <utility>
#include <vector>

#include "base/text.h"
#include "group/members/change_plan.h"

namespace synod {
namespace {

using Shared = std::shared_ptr<Operation>;

// Ends the operation if the answer is a failure.
AnswerCallback Then(const Shared& operation, Function<void(const Answer&)> next) {
  return [operation, next = std::move(next)](const Answer& answer) mutable {
    if (answer.status.ok()) return next(answer);
    operation->End(answer.status);
  };
}

void AskForEdit(const Shared& operation, const routing::Request::EditRoster& edit, Task next) {
  routing::Request request;
  *request.mutable_edit_roster() = edit;
  operation->env().routing.CallGroup(
      kRosterGroup, std::move(request), {}, operation->time_left(),
      Then(operation, [next = std::move(next)](const Answer&) mutable { next(); }));
}

// Reports how many of `total` groups are no longer `left`. The total only grows.
ChangeProgress Advance(const Shared& operation, ChangeProgress last, std::uint64_t left) {
  const std::uint64_t total = std::max(last.groups, last.groups_done + left);
  const ChangeProgress progress{total - left, total};
  if (progress.groups_done != last.groups_done || total != last.groups) operation->Report(progress);
  return progress;
}

// A group of which no member has answered may be on any node.
bool IsUnseen(const Census::Group& group) { return group.layout.members.version == 0; }

std::uint64_t CountHeld(const Census& census, NodeId node) {
  return std::ranges::count_if(
      census.groups, [&](const auto& entry) { return Lists(entry.second.layout.members, node); });
}

Status CheckDecommission(const Census& census, const ClusterRoster& roster, NodeId node) {
  const auto is_peer = [&](const PeerStatus& peer) { return peer.id == node; };
  if (roster.StateOf(node) >= NodeState::kLeaving) return Status::Ok();
  if (roster.StateOf(node) == NodeState::kUnlisted && !census.nodes.contains(node) &&
      std::ranges::none_of(census.view.peers, is_peer) && CountHeld(census, node) == 0) {
    return Error(StatusCode::kInvalidArgument, "the cluster has no node ", node);
  }
  if (roster.replicas != 0) return Status::Ok();
  for (const auto& [id, group] : census.groups) {
    const std::vector<NodeId>& voters = group.layout.members.voters;
    const auto is_spare = [&](const auto& entry) {
      return !std::ranges::binary_search(voters, entry.first) &&
             roster.StateOf(entry.first) < NodeState::kLeaving;
    };
    if (!std::ranges::binary_search(voters, node) || std::ranges::any_of(census.nodes, is_spare)) {
      continue;
    }
    return Error(StatusCode::kInvalidArgument, "no running node can take the place of node ", node,
                 " in group ", id, ". Add one, or remove the node from its groups first");
  }
  return Status::Ok();
}

Status WhyNotEmpty(const Census& census, const ClusterRoster& roster, NodeId node,
                   std::uint64_t held) {
  Status obstacle;
  for (const auto& [id, inventory] : census.nodes) {
    if (inventory.has_coordinator()) obstacle = FromWire(inventory.coordinator().obstacle());
  }
  if (roster.paused) obstacle = {StatusCode::kNotReady, "placement is paused"};
  return Error(StatusCode::kNotReady, "node ", node, " is still in ", held,
               " groups, and goes on leaving", obstacle.ok() ? "" : "; ", obstacle.message());
}

// A node that is retired is heard no more, so it learns of that only from heartbeats.
void AwaitRetirement(const Shared& operation, NodeId node, ChangeProgress last, bool seen_leaving) {
  const NodeState state = operation->env().roster()->StateOf(node);
  if (state == NodeState::kRetired) return operation->End(Advance(operation, last, 0));
  if (seen_leaving && state != NodeState::kLeaving) {
    return operation->End(
        Error(StatusCode::kInvalidArgument, "node ", node, " has been recommissioned"));
  }
  operation->WithCensus([=](const Census& census) {
    const std::uint64_t held = CountHeld(census, node) +
                               std::ranges::count_if(census.groups | std::views::values, IsUnseen);
    const ChangeProgress progress = Advance(operation, last, held);
    operation->Pause(WhyNotEmpty(census, *operation->env().roster(), node, held), [=] {
      AwaitRetirement(operation, node, progress, state == NodeState::kLeaving);
    });
  });
}

// A node that is drained leads no group, even one that then has no master at all.
Status CheckDrain(const Census& census, NodeId node) {
  const auto may_lead = [&](NodeId voter) {
    const auto answer = census.nodes.find(voter);
    return voter != node && (answer == census.nodes.end() || answer->second.master_priority() != 0);
  };
  for (const auto& [id, group] : census.groups) {
    const std::vector<NodeId>& voters = group.layout.members.voters;
    if (!std::ranges::binary_search(voters, node) || std::ranges::any_of(voters, may_lead))
      continue;
    return Error(StatusCode::kNoMajority, "node ", node, " is the only voter that may lead group ",
                 id, ". Give the group another, or undo another node's drain");
  }
  return Status::Ok();
}

void AwaitOtherMasters(const Shared& operation, NodeId node, ChangeProgress last) {
  operation->WithCensus([=](const Census& census) {
    std::vector<GroupId> left;
    for (const auto& [id, group] : census.groups) {
      const bool votes = std::ranges::binary_search(group.layout.members.voters, node);
      if (IsUnseen(group) || (votes && (group.master == node || group.master == NodeId{})))
        left.push_back(id);
    }
    const ChangeProgress progress = Advance(operation, last, left.size());
    const Status waiting = left.empty()
                               ? census.CheckComplete()
                               : Error(StatusCode::kNotReady, left.size(), " groups of node ", node,
                                       " have no other master yet, such as group ", left.front());
    if (waiting.ok()) return operation->End(progress);
    operation->Pause(waiting, [=] { AwaitOtherMasters(operation, node, progress); });
  });
}

}  // namespace

void Decommission(const Shared& operation, NodeId node) {
  operation->WithCensus([=](const Census& census) {
    const Status refusal = CheckDecommission(census, *operation->env().roster(), node);
    if (!refusal.ok()) return operation->End(refusal);
    const ChangeProgress first = Advance(operation, {}, CountHeld(census, node));
    if (operation->env().roster()->StateOf(node) == NodeState::kRetired)
      return operation->End(first);
    routing::Request::EditRoster edit;
    edit.set_decommission(node.value());
    AskForEdit(operation, edit, [=] {
      operation->NoteEffect();
      AwaitRetirement(operation, node, first, /*seen_leaving=*/false);
    });
  });
}

void Recommission(const Shared& operation, NodeId node) {
  routing::Request::EditRoster edit;
  edit.set_recommission(node.value());
  AskForEdit(operation, edit, [operation] { operation->End(ChangeProgress{}); });
}

void SetPaused(const Shared& operation, bool paused) {
  routing::Request::EditRoster edit;
  edit.set_paused(paused);
  AskForEdit(operation, edit, [operation] { operation->End(ChangeProgress{}); });
}

void Drain(const Shared& operation, NodeId node, bool undo) {
  operation->WithCensus([=](const Census& census) {
    if (const Status why = CheckDrain(census, node); !undo && !why.ok()) return operation->End(why);
    const auto led = std::ranges::count(census.groups, node,
                                        [](const auto& entry) { return entry.second.master; });
    const ChangeProgress first = Advance(operation, {}, undo ? 0 : led);
    routing::Request request;
    request.set_drain(!undo);
    operation->env().routing.CallNode(node, std::move(request), operation->time_left(),
                                      Then(operation, [=](const Answer&) {
                                        if (undo) return operation->End(first);
                                        operation->NoteEffect();
                                        AwaitOtherMasters(operation, node, first);
                                      }));
  });
}

void DropLeftGroups(const Shared& operation, NodeId node) {
  routing::Request request;
  request.mutable_drop();
  operation->env().routing.CallNode(
      node, std::move(request), operation->time_left(), Then(operation, [=](const Answer& answer) {
        operation->End(ChangeProgress{answer.response.number(), answer.response.number()});
      }));
}

}  // namespace synod
