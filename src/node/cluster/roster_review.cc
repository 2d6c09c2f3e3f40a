#include "node/cluster/roster_review.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

#include "base/text.h"
#include "synod/transport.h"

namespace synod {
namespace {

Status WhyOutage(const ClusterRoster& roster, const std::set<NodeId>& up) {
  std::size_t living = 0;
  std::size_t down = 0;
  std::map<std::string, bool> zone_is_up;
  for (const auto& [id, node] : roster.nodes) {
    if (node.state != NodeState::kActive) continue;
    ++living;
    down += up.contains(id) ? 0 : 1;
    if (!node.zone.empty()) zone_is_up[node.zone] |= up.contains(id);
  }
  if (3 * down > living) {
    return Error(StatusCode::kNotReady, "no node is replaced while over a third are down (", down,
                 " of ", living, ")");
  }
  for (const auto& [zone, is_up] : zone_is_up) {
    if (is_up) continue;
    return Error(StatusCode::kNotReady, "no node is replaced while all of zone ", zone, " is down");
  }
  return Status::Ok();
}

std::set<NodeId> HoldersIn(const Census& census) {
  std::set<NodeId> holders;
  for (const auto& [id, group] : census.groups) {
    const GroupMembers& members = group.layout.members;
    holders.insert(members.voters.begin(), members.voters.end());
    holders.insert(members.observers.begin(), members.observers.end());
  }
  return holders;
}

// The value that all of `voices` give, if they have all answered and agree.
template <typename Get>
auto Unanimous(const Census& census, const std::set<NodeId>& voices, Get get)
    -> std::optional<std::invoke_result_t<Get, const routing::Inventory&>> {
  std::optional<std::invoke_result_t<Get, const routing::Inventory&>> value;
  for (const NodeId node : voices) {
    const auto answer = census.nodes.find(node);
    if (answer == census.nodes.end()) return std::nullopt;
    const auto own = std::invoke(get, answer->second);
    if (value.value_or(own) != own) return std::nullopt;
    value = own;
  }
  return value;
}

// One node with a mistyped option must not take the redundancy from all groups.
void AdoptSettings(const Census& census, std::set<NodeId> voices, RosterReview& review) {
  ClusterRoster& roster = review.roster;
  std::erase_if(voices, [&](NodeId node) { return roster.StateOf(node) > NodeState::kActive; });
  const auto replicas = Unanimous(census, voices, &routing::Inventory::replicas);
  if (replicas && std::exchange(roster.replicas, *replicas) != *replicas) {
    review.news.push_back(Text("replicas is now ", *replicas));
  }
  std::vector<NodeId> others;
  for (const NodeId node : voices) {
    const auto answer = census.nodes.find(node);
    if (answer == census.nodes.end() || answer->second.replicas() == 0) others.push_back(node);
  }
  if (roster.replicas == 0 && others.size() != voices.size()) {
    review.obstacle = Error(StatusCode::kNotReady, "placement begins once every node that holds a ",
                            "group runs with the same replicas",
                            others.empty() ? "" : "; it waits for node " + Join(others));
  }
  const auto has_answered = [&](NodeId node) { return census.nodes.contains(node); };
  if (roster.replicas != 0 && !replicas && std::ranges::all_of(voices, has_answered)) {
    review.obstacle = Error(StatusCode::kNotReady,
                            "the nodes run with different replicas, so it stays ", roster.replicas);
  }
  if (const auto ms = Unanimous(census, voices, &routing::Inventory::replace_after_ms)) {
    roster.replace_after = std::chrono::milliseconds(*ms);
  } else if (roster.replace_after.count() == 0) {
    for (const auto& [node, answer] : census.nodes) {
      roster.replace_after =
          std::max(roster.replace_after, std::chrono::milliseconds(answer.replace_after_ms()));
    }
  }
}

// A node that is down may be alone in having the end of a log, until the group has a master again.
// It may also hold created groups that nobody else knows. Those are given up only if it is `dead`.
bool IsEmptied(const Census& census, const std::set<NodeId>& holders, NodeId node, bool dead) {
  const auto kept = census.kept.find(node);
  if (holders.contains(node) || (kept != census.kept.end() && kept->second != 0)) return false;
  if (kept == census.kept.end() && (census.IsHeard(node) || !(dead || census.CheckComplete().ok())))
    return false;
  return std::ranges::all_of(census.groups, [&](const auto& entry) {
    return entry.second.master != NodeId{} ||
           (kept != census.kept.end() && entry.second.layout.members.version != 0);
  });
}

}  // namespace

Status DeathTimers::Advance(const ClusterRoster& roster, const std::set<NodeId>& up,
                            Duration elapsed) {
  Status outage = WhyOutage(roster, up);
  std::map<NodeId, Duration> silences;
  for (const auto& [id, node] : roster.nodes) {
    if (node.state == NodeState::kDead || up.contains(id) || !outage.ok()) continue;
    const auto last = silences_.find(id);
    silences[id] = last != silences_.end() ? last->second + elapsed : Duration{};
  }
  silences_ = std::move(silences);
  return outage;
}

void DeathTimers::Limit(NodeId node, Duration silence) {
  if (const auto timer = silences_.find(node); timer != silences_.end()) {
    timer->second = std::min(timer->second, silence);
  }
}

std::vector<NodeId> DeathTimers::Expired(const ClusterRoster& roster) const {
  std::vector<NodeId> expired;
  for (const auto& [node, silence] : silences_) {
    const bool matters = roster.replicas != 0 || roster.StateOf(node) == NodeState::kLeaving;
    // A roster that a call has made gets its settings at the next review.
    if (matters && roster.replace_after.count() != 0 && silence >= roster.replace_after)
      expired.push_back(node);
  }
  return expired;
}

RosterReview ReviewRoster(ClusterRoster roster, const Census& census,
                          const std::vector<NodeId>& dead) {
  RosterReview review{std::move(roster)};
  ClusterRoster& next = review.roster;
  const std::set<NodeId> holders = HoldersIn(census);
  const auto has_room = [&] {
    if (next.nodes.size() < kMaxNodes) return true;
    const auto is_spent = [&](const auto& entry) {
      return entry.second.state == NodeState::kDead && !holders.contains(entry.first);
    };
    return std::erase_if(next.nodes, is_spent) != 0;
  };
  std::set<NodeId> known = holders;
  for (const auto& [node, answer] : census.nodes) known.insert(node);
  std::vector<NodeId> joined;
  for (const NodeId id : known) {
    if (next.StateOf(id) == NodeState::kUnlisted && has_room()) {
      next.nodes[id] = {};
      joined.push_back(id);
    }
    const auto node = next.nodes.find(id);
    const auto answer = census.nodes.find(id);
    if (node == next.nodes.end() || answer == census.nodes.end()) continue;
    node->second.zone = answer->second.zone().substr(0, kMaxZoneBytes);
    if (node->second.state != NodeState::kDead) continue;
    node->second.state = NodeState::kActive;
    review.news.push_back(Text("node ", id, " was taken for dead, and is back"));
  }
  if (!joined.empty()) review.news.push_back(Text("the roster has gained node ", Join(joined)));
  for (const NodeId id : dead) {
    if (next.StateOf(id) != NodeState::kActive) continue;
    next.nodes[id].state = NodeState::kDead;
    review.news.push_back(Text("node ", id, " has been silent for ", next.replace_after.count(),
                               " ms, so its replicas are made elsewhere"));
  }
  // A master that lacks this roster may be giving a vote to a node that is leaving.
  const bool all_know = std::ranges::all_of(census.nodes, [&](const auto& entry) {
    return entry.second.roster_version() >= next.version;
  });
  for (const auto& [id, node] : std::map(next.nodes)) {
    if (node.state != NodeState::kLeaving || !all_know ||
        !IsEmptied(census, holders, id, std::ranges::count(dead, id) != 0))
      continue;
    next.Retire(id);
    review.news.push_back(Text("node ", id, " is empty, and has been retired"));
  }
  AdoptSettings(census, holders, review);
  return review;
}

}  // namespace synod
