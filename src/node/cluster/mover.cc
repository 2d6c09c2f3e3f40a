#include "node/cluster/mover.h"

#include <algorithm>
#include <chrono>

#include "base/check.h"
#include "base/text.h"
#include "node/wire/change_goal.h"

namespace synod {
namespace {

constexpr int kMoveLeases = 10;  // Then the move is planned and asked for again.
constexpr Duration kLongestMove = std::chrono::hours(6);
constexpr int kShortestSetbackLeases = 3;
constexpr int kLongestSetbackLeases = 600;

// So many steps are looked at for one whose node has room.
constexpr std::size_t kLookAhead = 256;

// As it will be once `placing` has been carried out.
void Anticipate(const Placing& placing, Layout::Group& group) {
  std::vector<NodeId>& voters = group.members.voters;
  std::erase(voters, placing.remove);
  if (placing.add != NodeId{} && !std::ranges::binary_search(voters, placing.add)) {
    voters.insert(std::ranges::upper_bound(voters, placing.add), placing.add);
  }
  std::erase(group.members.observers, placing.add);
  std::erase(group.members.observers, placing.remove);
  group.arriving = {};
  if (placing.preferred != NodeId{}) group.preferred = placing.preferred;
  if (!std::ranges::binary_search(voters, group.preferred)) group.preferred = {};
}

}  // namespace

template <typename Key>
void Mover::SetBack(std::map<Key, Setback>& setbacks, Key key) {
  const Backoff fresh(kShortestSetbackLeases * env_.lease(), kLongestSetbackLeases * env_.lease());
  Setback& setback = setbacks.try_emplace(key, Setback{fresh}).first->second;
  const Time now = env_.Now();
  if (now >= setback.until) setback.until = now + setback.backoff.Next();
}

void Mover::Replan(Layout nodes, const Census& census, Time now) {
  layout_.replicas = nodes.replicas;
  layout_.nodes = std::move(nodes.nodes);
  UpdateGroups(census, now);
  ReleaseOverdue();  // The plan has them as unfinished, and so starts them first.
  retry_at_ = kNever;
  for (const auto& [id, setback] : node_setbacks_) {
    if (now >= setback.until || !layout_.nodes.contains(id)) continue;
    layout_.nodes[id].accepts = false;
    retry_at_ = std::min(retry_at_, setback.until);
  }
  Layout expected = layout_;
  for (const auto& [id, setback] : group_setbacks_) {
    const auto group = expected.groups.find(id);
    // A node that has been given up is still taken out.
    if (now >= setback.until || group == expected.groups.end()) continue;
    group->second.held = group->second.arriving == NodeId{};
    retry_at_ = std::min(retry_at_, setback.until);
  }
  for (const auto& [id, step] : moving_) {
    if (expected.groups.contains(id)) Anticipate(step.placing, expected.groups[id]);
  }
  plan_ = MakePlan(expected);
  queues_.clear();
  for (const auto& [id, target] : plan_.targets) {
    if (!moving_.contains(id)) Enqueue(id);
  }
  if (idle() && retry_at_ == kNever) last_failure_ = Status::Ok();
}

// A census may be older than a move that has ended since.
void Mover::UpdateGroups(const Census& census, Time now) {
  std::erase_if(layout_.groups,
                [&](const auto& entry) { return !census.groups.contains(entry.first); });
  for (const auto& [id, counted] : census.groups) {
    Layout::Group& group = layout_.groups[id];
    if (counted.layout.members.version >= group.members.version) group = counted.layout;
    const auto slow = slow_since_.find(id);
    if (slow == slow_since_.end()) continue;
    const bool fails = !counted.trouble.ok() && counted.troubled_node == group.arriving;
    if (group.arriving != NodeId{} && !fails && now < slow->second + kLongestMove) continue;
    slow_since_.erase(slow);
    if (group.arriving == NodeId{}) continue;
    last_failure_ = Error(StatusCode::kNotReady, "node ", group.arriving, " cannot take group ", id,
                          fails ? ": " : " in time", counted.trouble.message());
    env_.node.history.Add(last_failure_.message());
    SetBack(node_setbacks_, group.arriving);
    SetBack(group_setbacks_, id);
  }
}

void Mover::Enqueue(GroupId group) {
  const auto target = plan_.targets.find(group);
  if (target == plan_.targets.end()) return;
  const std::optional<Step> step =
      NextStep(layout_, group, layout_.groups.at(group), target->second);
  if (!step) {
    plan_.targets.erase(target);
    return;
  }
  // A node that is down gives nothing, so it is no limit.
  const NodeId from = step->placing.remove;
  queues_[{step->reason, layout_.NodeOf(from).up ? from : NodeId{}}].push_back({group, *step});
}

bool Mover::HasRoom(NodeId node) const {
  const auto busy = busy_.find(node);
  return node == NodeId{} || busy == busy_.end() || busy->second < env_.node.options.max_moves;
}

// A step that only names a master keeps that node busy.
void Mover::Occupy(const Step& step, int sign) {
  const Placing& placing = step.placing;
  for (const NodeId node : {placing.add, placing.remove,
                            step.reason == MoveReason::kMaster ? placing.preferred : NodeId{}}) {
    if (node == NodeId{}) continue;
    busy_[node] += sign;
    if (busy_[node] == 0) busy_.erase(node);
  }
}

void Mover::ReleaseOverdue() {
  for (const Step& step : std::exchange(overdue_, {})) Occupy(step, -1);
}

// The masters are settled last, since the plan for them changes with every replica that moves.
void Mover::StartMoves() {
  for (auto& [key, queue] : queues_) {
    const auto [reason, from] = key;
    const auto moves_replica = [](const auto& entry) {
      return entry.second.reason != MoveReason::kMaster;
    };
    if (reason == MoveReason::kMaster && std::ranges::any_of(moving_, moves_replica)) break;
    for (std::size_t left = std::min(queue.size(), kLookAhead); left > 0 && HasRoom(from);) {
      const Queued next = queue.front();
      queue.pop_front();
      const Placing& placing = next.step.placing;
      const NodeId to = reason == MoveReason::kMaster ? placing.preferred : placing.add;
      if (HasRoom(to != NodeId{} ? to : placing.remove)) {
        Start(next.group, next.step);
        left = std::min(left, queue.size());
      } else {
        queue.push_back(next);
        --left;
      }
    }
  }
  std::erase_if(queues_, [](const auto& entry) { return entry.second.empty(); });
}

void Mover::Start(GroupId group, const Step& step) {
  SYNOD_CHECK(moving_.emplace(group, step).second);
  Occupy(step, 1);
  routing::Request request;
  PutGoal({.if_version = layout_.groups.at(group).members.version, .placing = step.placing},
          *request.mutable_change());
  env_.routing.CallGroup(
      group, std::move(request), {}, kMoveLeases * env_.lease(), [this, group](Answer answer) {
        if (env_.node.halted) return;
        env_.strand.Post([this, group, answer = std::move(answer)] { OnEnd(group, answer); });
      });
}

void Mover::OnEnd(GroupId group, const Answer& answer) {
  const Step step = moving_.extract(group).mapped();
  if (answer.status.code() == StatusCode::kDeadlineExceeded) {
    overdue_.push_back(step);
  } else {
    Occupy(step, -1);
  }
  if (!answer.status.ok()) {
    OnFailure(group, step, answer.status);
    return on_end_(/*failed=*/true);
  }
  const Placing& placing = step.placing;
  if (step.reason != MoveReason::kMaster) {
    ++done_;
    env_.node.history.Add("group ", group,
                          placing.remove != NodeId{} ? Text(" has left node ", placing.remove) : "",
                          placing.remove != NodeId{} && placing.add != NodeId{} ? " and" : "",
                          placing.add != NodeId{} ? Text(" has come to node ", placing.add) : "",
                          " (", ToString(step.reason), ")");
  }
  slow_since_.erase(group);
  if (placing.add != NodeId{}) {
    group_setbacks_.erase(group);
    node_setbacks_.erase(placing.add);
  }
  if (const auto known = layout_.groups.find(group); known != layout_.groups.end()) {
    const GroupMembers members = FromWire(answer.response.members());
    if (members.version > known->second.members.version) {
      Anticipate(placing, known->second);
      known->second.members = members;
    }
    Enqueue(group);
  }
  on_end_(/*failed=*/false);
}

// The next census shows how far the move has got.
void Mover::OnFailure(GroupId group, const Step& step, const Status& why) {
  plan_.targets.erase(group);
  env_.node.reporter.Debug("a move of group ", group, " has not ended: ", why);
  const StatusCode code = why.code();
  if (code == StatusCode::kVersionChanged || code == StatusCode::kUnknownGroup) return;
  last_failure_ = Error(code, "the last move of group ", group, " has not ended: ", why.message());
  if (code == StatusCode::kDeadlineExceeded) slow_since_.try_emplace(group, env_.Now());
  if (code != StatusCode::kNotUpgraded && code != StatusCode::kInvalidArgument) return;
  SetBack(group_setbacks_, group);
  if (step.placing.add != NodeId{}) SetBack(node_setbacks_, step.placing.add);
}

void Mover::Stop() {
  plan_ = {};
  queues_.clear();
  retry_at_ = kNever;
  if (!moving_.empty()) return;
  layout_ = {};
  slow_since_.clear();
}

Status Mover::obstacle() const {
  if (plan_.stranded == 0) return last_failure_;
  return Error(StatusCode::kNotReady, plan_.stranded,
               " groups need another node that is up and has room, in a zone that suits them");
}

void Mover::Describe(routing::Inventory::Coordinator& out) const {
  std::uint64_t left = moving_.size();
  for (const auto& [id, target] : plan_.targets) {
    left += CountSteps(layout_.groups.at(id), target) - (moving_.contains(id) ? 1 : 0);
  }
  out.set_moves_left(left);
  out.set_moves_done(done_);
  for (const auto& [group, step] : moving_) {
    routing::Inventory::Move& move = *out.add_moves();
    const Placing& placing = step.placing;
    move.set_group(group.value());
    move.set_from(placing.remove.value());
    move.set_to((step.reason == MoveReason::kMaster ? placing.preferred : placing.add).value());
    move.set_reason(static_cast<std::uint32_t>(step.reason));
  }
}

}  // namespace synod
