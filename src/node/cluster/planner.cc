#include "node/cluster/planner.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <iterator>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "base/check.h"

namespace synod {
namespace {

bool Has(const auto& nodes, const auto& node) {
  return std::ranges::find(nodes, node) != nodes.end();
}

// Who leads while all are up and of one priority, as MasterTransfer orders them.
NodeId LeaderOf(GroupId id, const Layout::Group& group) {
  const std::vector<NodeId>& voters = group.members.voters;
  return Has(voters, group.preferred) ? group.preferred : voters[id.value() % voters.size()];
}

// Works on a copy of the layout, in the order of urgency.
class PlanMaker {
 public:
  explicit PlanMaker(const Layout& layout) : layout_(layout) {
    for (const auto& [id, node] : layout.nodes) NodeFor(id);
    for (const auto& [id, group] : layout.groups) {
      if (!group.members.voters.empty()) AddGroup(id, group);
    }
  }

  Plan Run() && {
    for (Group& group : groups_) {
      if (group.movable) Repair(group);
    }
    if (layout_.replicas != 0) {
      for (Group& group : groups_) {
        while (group.healthy && SpreadOnce(group)) {
        }
      }
      BalanceReplicas();
      BalanceMasters();
    }
    for (const Group& group : groups_) {
      if (group.movable) AddTarget(group);
    }
    return std::move(plan_);
  }

 private:
  struct Group;
  struct Node {
    NodeId id;
    const Layout::Node* is;
    std::size_t zone;
    std::size_t load = 0;
    std::size_t leads = 0;
    std::vector<Group*> movable{};  // During BalanceReplicas: the groups that it could give away.

    bool active() const { return is->state == NodeState::kActive; }
    bool takes() const { return active() && is->up && is->accepts; }
  };
  struct Group {
    GroupId id;
    const Layout::Group* is;
    std::vector<Node*> voters{};
    Node* leader = nullptr;
    bool movable = false;  // It has a majority with which to change.
    bool healthy = false;  // So it may move for zones and balance.
  };

  Node& NodeFor(NodeId id) {
    const auto [place, added] = nodes_.try_emplace(id, Node{id, &layout_.NodeOf(id), 0});
    Node& node = place->second;
    if (!added) return node;
    node.zone = zones_.try_emplace(node.is->zone, zones_.size()).first->second;
    if (node.active()) active_.push_back(&node);
    return node;
  }

  void AddGroup(GroupId id, const Layout::Group& is) {
    Group& group = groups_.emplace_back(Group{id, &is});
    std::size_t up = 0;
    for (const NodeId voter : is.members.voters) {
      Add(group, NodeFor(voter));
      up += NodeFor(voter).is->up ? 1 : 0;
    }
    group.movable = !is.held && up > group.voters.size() / 2;
    // What has been copied to a node should not go to waste.
    if (is.arriving != NodeId{} && NodeFor(is.arriving).takes()) Add(group, NodeFor(is.arriving));
  }

  static void Add(Group& group, Node& node) {
    SYNOD_CHECK(!Has(group.voters, &node));
    group.voters.push_back(&node);
    ++node.load;
  }

  static void Remove(Group& group, Node& node) {
    SYNOD_CHECK(std::erase(group.voters, &node) == 1 && node.load > 0);
    --node.load;
  }

  // How many of the group's active voters, but for `except`, are in `zone`.
  static std::size_t Crowd(const Group& group, std::size_t zone, const Node* except = nullptr) {
    return std::ranges::count_if(group.voters, [&](const Node* voter) {
      return voter != except && voter->active() && voter->zone == zone;
    });
  }

  // The emptiest node of the least crowded zones. Null if those have none that takes a replica now:
  // the group then waits, and does not give up a zone for a passing outage.
  Node* FindPlace(const Group& group) const {
    Node* best = nullptr;
    const auto rank = [&](const Node* node) {
      return std::tuple(Crowd(group, node->zone), !node->takes(), node->load,
                        HashNumber(node->id.value(), group.id.value()));
    };
    std::optional<decltype(rank(best))> best_rank;
    for (Node* const node : active_) {
      if (Has(group.voters, node) ||
          (best_rank && std::get<0>(*best_rank) == 0 && best->takes() && node->load > best->load)) {
        continue;
      }
      if (const auto own = rank(node); !best_rank || own < *best_rank) {
        best = node;
        best_rank = own;
      }
    }
    return best != nullptr && best->takes() ? best : nullptr;
  }

  // A voter that is down goes first, and then one of the most crowded zone.
  static Node& FindSurplus(const Group& group) {
    return **std::ranges::max_element(group.voters, {}, [&](const Node* node) {
      return std::tuple(!node->active(), !node->is->up, Crowd(group, node->zone),
                        node->id != group.is->arriving, node->load,
                        HashNumber(node->id.value(), group.id.value()));
    });
  }

  void Repair(Group& group) {
    const std::size_t present = group.is->members.voters.size();
    const std::size_t wanted = layout_.replicas != 0 ? layout_.replicas : present;
    const auto active = [&] {
      return static_cast<std::size_t>(std::ranges::count_if(group.voters, &Node::active));
    };
    while (active() < wanted) {
      Node* const place = FindPlace(group);
      if (place == nullptr) break;
      Add(group, *place);
    }
    const bool stranded = active() < wanted;
    plan_.stranded += stranded ? 1 : 0;
    while (group.voters.size() > wanted) {
      Node& surplus = FindSurplus(group);
      // One that is down may be the only one in its zone, and is likely to be back soon.
      const bool spares_a_zone = surplus.active() && Crowd(group, surplus.zone) == 1 &&
                                 std::ranges::any_of(group.voters, [&](const Node* voter) {
                                   return Crowd(group, voter->zone) > 1;
                                 });
      if (spares_a_zone) break;
      Remove(group, surplus);
    }
    group.healthy =
        group.voters.size() <= wanted && std::ranges::all_of(group.voters, [](const Node* voter) {
          return voter->active() && voter->is->up;
        });
  }

  bool SpreadOnce(Group& group) {
    if (zones_.size() < 2) return false;
    Node& from = FindSurplus(group);
    if (Crowd(group, from.zone) < 2) return false;
    Node* const to = FindPlace(group);
    if (to == nullptr || Crowd(group, to->zone) + 1 >= Crowd(group, from.zone)) return false;
    Remove(group, from);
    Add(group, *to);
    return true;
  }

  // Each step is from the fullest node that can give to the emptiest that can take. So a node that
  // has taken a replica is hardly ever asked to give one.
  void BalanceReplicas() {
    for (Group& group : groups_) {
      for (Node* const voter : group.voters) {
        if (group.healthy) voter->movable.push_back(&group);
      }
    }
    // Each node gives in an order of its own, so that the groups come to have different sets.
    for (Node* const node : active_) {
      std::ranges::sort(node->movable, {}, [&](const Group* group) {
        return HashNumber(group->id.value(), node->id.value());
      });
    }
    std::vector<Node*> takers = active_;
    std::erase_if(takers, [](const Node* node) { return !node->takes(); });
    for (bool moved = true; std::exchange(moved, false);) {
      std::vector<Node*> givers = active_;
      std::set<std::pair<const Node*, std::size_t>> barred;  // No group may go to that zone.
      while (!givers.empty()) {
        Node* const from = *std::ranges::max_element(givers, {}, &Node::load);
        if (GiveOne(*from, takers, barred)) {
          moved = true;
        } else {
          std::erase(givers, from);
        }
      }
    }
  }

  static bool GiveOne(Node& from, std::vector<Node*>& takers,
                      std::set<std::pair<const Node*, std::size_t>>& barred) {
    // They are nearly in order already.
    for (auto next = takers.begin(); next != takers.end(); ++next) {
      const auto lighter = [](const Node* one, const Node* other) {
        return one->load < other->load;
      };
      if (next == takers.begin() || !lighter(*next, next[-1])) continue;
      std::rotate(std::upper_bound(takers.begin(), next, *next, lighter), next, next + 1);
    }
    for (Node* const to : takers) {
      if (to->load + 2 > from.load) break;
      if (barred.contains({&from, to->zone})) continue;
      bool zone_fits = false;
      const auto group = std::find_if(from.movable.rbegin(), from.movable.rend(), [&](Group* one) {
        if (Crowd(*one, to->zone, &from) > Crowd(*one, from.zone, &from)) return false;
        zone_fits = true;
        return !Has(one->voters, to);
      });
      if (!zone_fits) barred.emplace(&from, to->zone);
      if (group == from.movable.rend()) continue;
      Remove(**group, from);
      Add(**group, *to);
      to->movable.push_back(*group);
      from.movable.erase(std::next(group).base());
      return true;
    }
    return false;
  }

  static Node* IdlestVoter(const Group& group) {
    return *std::ranges::min_element(group.voters, {}, [](const Node* voter) {
      return std::pair(!voter->is->may_lead || !voter->active() || !voter->is->up, voter->leads);
    });
  }

  // A group keeps its master unless another of its voters leads at least two groups fewer.
  void BalanceMasters() {
    for (Group& group : groups_) {
      Node& leader = NodeFor(LeaderOf(group.id, *group.is));
      if (Has(group.voters, &leader)) ++(group.leader = &leader)->leads;
    }
    for (Group& group : groups_) {
      if (group.leader == nullptr) ++(group.leader = IdlestVoter(group))->leads;
    }
    for (bool moved = true; std::exchange(moved, false);) {
      for (Group& group : groups_) {
        Node* const idlest = group.healthy ? IdlestVoter(group) : group.leader;
        if (!idlest->is->may_lead || idlest->leads + 2 > group.leader->leads) continue;
        --group.leader->leads;
        ++(group.leader = idlest)->leads;
        moved = true;
      }
    }
  }

  void AddTarget(const Group& group) {
    Target target{.preferred = group.leader != nullptr ? group.leader->id : NodeId{}};
    for (const Node* const voter : group.voters) target.voters.push_back(voter->id);
    std::ranges::sort(target.voters);
    if (NextStep(layout_, group.id, *group.is, target)) plan_.targets[group.id] = std::move(target);
  }

  const Layout& layout_;
  std::map<std::string, std::size_t> zones_;
  std::map<NodeId, Node> nodes_;
  std::vector<Node*> active_;
  std::vector<Group> groups_;
  Plan plan_;
};

MoveReason ReasonFor(const Layout& layout, const Layout::Group& group, const Placing& placing,
                     bool spreads) {
  if (group.arriving != NodeId{}) return MoveReason::kUnfinished;
  if (placing.remove == NodeId{}) return MoveReason::kMissingVoter;
  const NodeState state = layout.NodeOf(placing.remove).state;
  if (state != NodeState::kActive) {
    return state == NodeState::kLeaving ? MoveReason::kLeavingNode : MoveReason::kDeadVoter;
  }
  if (placing.add == NodeId{}) return MoveReason::kSurplus;
  return spreads ? MoveReason::kZones : MoveReason::kBalance;
}

}  // namespace

Plan MakePlan(const Layout& layout) { return PlanMaker(layout).Run(); }

std::optional<Step> NextStep(const Layout& layout, GroupId id, const Layout::Group& group,
                             const Target& target) {
  const std::vector<NodeId>& voters = group.members.voters;
  if (group.arriving != NodeId{} && !Has(target.voters, group.arriving)) {
    return Step{{.remove = group.arriving}, MoveReason::kUnfinished};
  }
  std::vector<NodeId> coming;
  std::vector<NodeId> going;
  std::ranges::set_difference(target.voters, voters, std::back_inserter(coming));
  std::ranges::set_difference(voters, target.voters, std::back_inserter(going));
  const auto is_active = [&](NodeId node) {
    return layout.NodeOf(node).state == NodeState::kActive;
  };
  if (coming.empty() && going.empty()) {
    for (const NodeId observer : group.members.observers) {
      if (is_active(observer)) continue;
      const Placing placing{.remove = observer};
      return Step{placing, ReasonFor(layout, group, placing, /*spreads=*/false)};
    }
    if (target.preferred == NodeId{} || target.preferred == LeaderOf(id, group))
      return std::nullopt;
    return Step{{.preferred = target.preferred}, MoveReason::kMaster};
  }
  const auto crowd = [&](NodeId node) {
    return std::ranges::count(voters, layout.NodeOf(node).zone,
                              [&](NodeId voter) { return layout.NodeOf(voter).zone; });
  };
  Placing placing;
  if (!coming.empty()) {
    // A zone whose voter is dead or leaving comes first, since that voter is the one to go.
    const auto staying = [&](NodeId node) {
      return std::ranges::count_if(voters, [&](NodeId voter) {
        return is_active(voter) && layout.NodeOf(voter).zone == layout.NodeOf(node).zone;
      });
    };
    placing.add = *std::ranges::min_element(
        coming, {}, [&](NodeId node) { return std::pair(node != group.arriving, staying(node)); });
  }
  // The voter that goes is of the new one's zone if there is such, which keeps the spread as it is.
  const auto rank = [&](NodeId node) {
    const Layout::Node& is = layout.NodeOf(node);
    const bool same_zone = placing.add != NodeId{} && is.zone == layout.NodeOf(placing.add).zone;
    return std::tuple(same_zone, is.state == NodeState::kDead, !is_active(node), !is.up,
                      crowd(node));
  };
  const bool replaces_dead = std::ranges::any_of(
      going, [&](NodeId node) { return layout.NodeOf(node).state == NodeState::kDead; });
  if (!going.empty() && (coming.size() <= going.size() || replaces_dead)) {
    placing.remove = *std::ranges::max_element(going, {}, rank);
  }
  if (target.preferred == placing.add || Has(voters, target.preferred)) {
    placing.preferred = target.preferred;
  }
  const bool spreads = placing.add != NodeId{} && placing.remove != NodeId{} &&
                       crowd(placing.add) + 1 < crowd(placing.remove);
  return Step{placing, ReasonFor(layout, group, placing, spreads)};
}

std::uint64_t CountSteps(const Layout::Group& group, const Target& target) {
  const std::vector<NodeId>& voters = group.members.voters;
  const auto kept = static_cast<std::size_t>(
      std::ranges::count_if(voters, [&](NodeId voter) { return Has(target.voters, voter); }));
  return std::max<std::uint64_t>(1, std::max(voters.size(), target.voters.size()) - kept);
}

}  // namespace synod
