#include "cluster_checks.h"

#include <algorithm>
#include <optional>
#include <set>
#include <thread>

#include "wording.h"

namespace synod::testing {
namespace {

// A node that is cut off answers no read, and should not take all the time from the others.
constexpr std::chrono::milliseconds kReadPatience{500};

Status OnNode(NodeId node, GroupId group, const Status& why) {
  return {why.code(), Words("group ", group, " on node ", node, ": ", why.message())};
}

Status NotYet(const auto&... why) { return {StatusCode::kNotReady, Words(why...)}; }

}  // namespace

ClusterChecks::ClusterChecks(Nodes nodes, std::vector<Smid> smids,
                             const TestClusterOptions& cluster, const ClusterWaitOptions& wait)
    : nodes_(std::move(nodes)),
      smids_(std::move(smids)),
      cluster_(cluster),
      timeout_(wait.timeout) {}

std::chrono::nanoseconds ClusterChecks::TimeLeft() const {
  const std::chrono::nanoseconds spent = std::chrono::steady_clock::now() - start_;
  return timeout_ - std::min(timeout_, spent);
}

// NotReady is worth another attempt.
template <typename T, typename Attempt>
Result<T> ClusterChecks::Retry(std::string_view goal, const Attempt& attempt) const {
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
    Result<T> result =
        nodes_.empty() ? Status(StatusCode::kStopped, "no node is running") : attempt();
    if (result.status().code() != StatusCode::kNotReady) return result;
    if (TimeLeft().count() == 0) {
      return Status(StatusCode::kDeadlineExceeded,
                    Words("timed out waiting for ", goal, ": ", result.status().message()));
    }
  }
}

// A linearizable read shows that a majority answers, and that the node has all that has succeeded.
Status ClusterChecks::CatchUp(PNode& node, GroupId group) const {
  const WaitOptions current{.timeout = kReadPatience, .consistency = Consistency::kLinearizable};
  const Status waited = node.WaitFor(group, {}, current).status();
  return waited.ok() ? waited : NotYet(OnNode(node.id(), group, waited).message());
}

Result<NodeId> ClusterChecks::AwaitMaster(GroupId group) const {
  return Retry<NodeId>(Words("a master of group ", group), [&]() -> Result<NodeId> {
    Status why = NotYet("no running node is its master");
    bool known = false;
    for (const auto& [id, node] : nodes_) {
      known |= node->GetGroupStatus(group).ok();
      if (!node->IsMaster(group)) continue;
      why = CatchUp(*node, group);
      if (why.ok() && node->IsMaster(group)) return id;
    }
    if (!known) return Status(StatusCode::kUnknownGroup, Words("no node has a group ", group));
    return why.ok() ? NotYet("its master has just changed") : why;
  });
}

Result<ClusterChecks::Rest> ClusterChecks::RestOf(GroupId group) const {
  GroupMembers members;
  for (const auto& [id, node] : nodes_) {
    const Result<GroupStatus> status = node->GetGroupStatus(group);
    if (!status.ok()) continue;
    const Status& error = status.value().error;
    if (error.code() == StatusCode::kGroupStopped) return OnNode(id, group, error);
    if (status.value().members.version > members.version) members = status.value().members;
  }
  if (members.version == 0) return NotYet("no running node knows the members of group ", group);
  Rest rest;
  for (const auto& [id, node] : nodes_) {
    if (std::ranges::count(members.voters, id) + std::ranges::count(members.observers, id) == 0) {
      continue;
    }
    const Status caught_up = CatchUp(*node, group);
    const Result<GroupStatus> found = node->GetGroupStatus(group);
    const Status& error = found.ok() ? found.value().error : found.status();
    if (!error.ok()) return NotYet(OnNode(id, group, error).message());
    if (!caught_up.ok()) return caught_up;
    const GroupStatus& status = found.value();
    if (status.master == NodeId{} || status.members != members) {
      return NotYet("node ", id, " does not know the master or the members of group ", group);
    }
    if (rest.replicas.empty()) rest.instance = status.chosen_instance;
    if (status.chosen_instance != rest.instance || status.executed_instance != rest.instance) {
      return NotYet("node ", id, " has executed instance ", status.executed_instance, " of group ",
                    group, ", not ", std::max(rest.instance, status.chosen_instance));
    }
    rest.replicas.push_back(id);
  }
  if (rest.replicas.empty()) return NotYet("no member of group ", group, " is running");
  return rest;
}

Result<ClusterChecks::Rests> ClusterChecks::AwaitRests() const {
  return Retry<Rests>("the replicas to converge", [&]() -> Result<Rests> {
    std::set<GroupId> groups;
    for (std::uint64_t group = 0; group < cluster_.group_count; ++group) groups.emplace(group);
    for (const auto& [id, node] : nodes_) {
      for (const GroupId group : node->ListGroups()) groups.insert(group);
    }
    Rests rests;
    for (const GroupId group : groups) {
      Result<Rest> rest = RestOf(group);
      if (!rest.ok()) return rest.status();
      rests[group] = std::move(rest).value();
    }
    return rests;
  });
}

Status ClusterChecks::AwaitConvergence() const { return AwaitRests().status(); }

Result<ClusterChecks::States> ClusterChecks::StatesOf(NodeId node, GroupId group) const {
  States states;
  for (const Smid smid : smids_) {
    // A read that has timed out may still run, so it owns what it uses.
    const auto describe = [smid, own = cluster_.describe](StateMachine& machine) {
      return std::optional(StateOf(smid, machine, own));
    };
    const auto read = nodes_.at(node)->ReadWith<StateMachine>(
        group, smid, describe,
        {.timeout = std::max<std::chrono::nanoseconds>(TimeLeft(), kReadPatience),
         .consistency = Consistency::kLocal});
    if (read.status().code() == StatusCode::kUnknownStateMachine) continue;
    if (!read.ok()) return OnNode(node, group, read.status());
    const Result<MachineState>& state = *read.value();
    if (!state.ok()) {
      const char* hint =
          cluster_.describe ? "" : "; implement TakeDigest or set TestClusterOptions::describe";
      return OnNode(node, group,
                    {state.status().code(), Words("cannot tell the state of SMID ", smid, ": ",
                                                  state.status().message(), hint)});
    }
    states[{group, smid}] = state.value();
  }
  return states;
}

Result<ClusterChecks::States> ClusterChecks::StatesOf(NodeId node) const {
  States all;
  for (const GroupId group : nodes_.at(node)->ListGroups()) {
    Result<States> states = StatesOf(node, group);
    if (!states.ok()) return states;
    all.merge(states.value());
  }
  return all;
}

Status ClusterChecks::Checkpoint(NodeId node) const {
  PNode& running = *nodes_.at(node);
  for (const GroupId group : running.ListGroups()) {
    const Status taken = running.Checkpoint(group, {.timeout = TimeLeft()}).status();
    if (!taken.ok()) return OnNode(node, group, taken);
  }
  return Status::Ok();
}

Status ClusterChecks::TrimLogs() const {
  std::map<std::pair<NodeId, GroupId>, std::uint64_t> goals;
  for (const auto& [id, node] : nodes_) {
    for (const GroupId group : node->ListGroups()) {
      const Result<Position> taken = node->Checkpoint(group, {.timeout = TimeLeft()});
      if (!taken.ok()) return OnNode(id, group, taken.status());
      goals[{id, group}] = taken.value().instance;
    }
  }
  const auto attempt = [&]() -> Result<bool> {
    for (const auto& [replica, instance] : goals) {
      const auto& [id, group] = replica;
      const Result<GroupStatus> status = nodes_.at(id)->GetGroupStatus(group);
      if (!status.ok()) return OnNode(id, group, status.status());
      if (status.value().trimmed_instance >= instance) continue;
      return NotYet("node ", id, " keeps instance ", instance, " of group ", group, ": ",
                    status.value().pin_detail);
    }
    return true;
  };
  return Retry<bool>("the logs to be trimmed", attempt).status();
}

Status ClusterChecks::Compare(GroupId group, const Rest& rest) const {
  std::map<NodeId, States> seen;
  for (const NodeId node : rest.replicas) {
    Result<States> states = StatesOf(node, group);
    if (!states.ok()) return states.status();
    // With every other, since digests of different versions say nothing of each other.
    for (const auto& [other, others] : seen) {
      const std::string difference = DifferenceOf(others, states.value());
      if (difference.empty()) continue;
      return {StatusCode::kStateMachineError,
              Words("nodes ", other, " and ", node, " differ after instance ", rest.instance,
                    " in ", difference)};
    }
    seen[node] = std::move(states).value();
  }
  return Status::Ok();
}

// A difference counts only if the group has not moved while its replicas were read.
Status ClusterChecks::CheckAgreement() const {
  const auto attempt = [&]() -> Result<bool> {
    const Result<Rests> rests = AwaitRests();
    if (!rests.ok()) return rests.status();
    for (const auto& [group, rest] : rests.value()) {
      const Status compared = Compare(group, rest);
      if (compared.ok()) continue;
      const Result<Rest> now = RestOf(group);
      return now.ok() && now.value() == rest ? compared : NotYet("group ", group, " moves on");
    }
    return true;
  };
  return Retry<bool>("the groups to come to rest", attempt).status();
}

std::string DifferenceOf(const ClusterChecks::States& left, const ClusterChecks::States& right) {
  const auto [one, other] = std::ranges::mismatch(left, right, [](const auto& a, const auto& b) {
    return a.first == b.first && DifferenceOf(a.second, b.second).empty();
  });
  if (one == left.end() && other == right.end()) return {};
  const bool only_right = one == left.end() || (other != right.end() && other->first < one->first);
  const auto& name = only_right ? other->first : one->first;
  return Words("group ", name.first, ", SMID ", name.second, ": ",
               left.contains(name) && right.contains(name)
                   ? DifferenceOf(one->second, other->second)
                   : "only one has that state machine");
}

}  // namespace synod::testing
