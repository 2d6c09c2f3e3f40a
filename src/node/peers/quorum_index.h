#pragma once

#include <algorithm>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/check.h"
#include "instance/membership.h"

namespace synod {

// The nodes with which this one shares groups. Groups that have the same members count as one.
// Loop only.
class QuorumIndex {
 public:
  // Records the members of `group`, and `with_former` those that its last change removed. Null
  // takes the group out.
  void Set(GroupId group, const Membership* membership, bool with_former) {
    if (const auto old = groups_.extract(group.value())) {
      Tally(old.mapped()->first, -1);
      std::size_t& group_count = old.mapped()->second;
      SYNOD_CHECK(group_count > 0);
      if (--group_count == 0) {
        for (const NodeId node : old.mapped()->first.nodes) {
          if (--sets_with_.at(node) == 0) sets_with_.erase(node);
        }
        voter_sets_.erase(old.mapped());
      }
    }
    if (membership == nullptr) return;
    VoterSet voter_set{membership->seats, membership->Concerned()};
    voter_set.voters.EraseIf([&](const auto& seat) { return !membership->IsVoter(seat.first); });
    if (!with_former) {
      std::erase_if(voter_set.nodes,
                    [&](NodeId node) { return !membership->seats.contains(node); });
    }
    const auto place = voter_sets_.try_emplace(std::move(voter_set)).first;
    if (++place->second == 1) {
      for (const NodeId node : place->first.nodes) ++sets_with_[node];
    }
    groups_[group.value()] = place;
    Tally(place->first, 1);
  }

  // How many of the groups concern a node, and how many have it as a voter.
  struct Share {
    std::int64_t groups = 0;
    std::int64_t seats = 0;
  };
  Share ShareOf(NodeId node) const {
    const auto found = shares_.find(node);
    return found != shares_.end() ? found->second : Share{};
  }

  // Whether `voter` votes in at least `groups` of the groups that concern `other`.
  bool VotesBeside(NodeId voter, NodeId other, std::uint64_t groups) const {
    if (std::cmp_greater(groups, ShareOf(other).groups)) return false;  // This spares the search.
    std::uint64_t found = 0;
    for (auto in = voter_sets_.begin(); in != voter_sets_.end() && found < groups; ++in) {
      const auto& [voters, nodes] = in->first;
      if (voters.contains(voter) && std::ranges::binary_search(nodes, other)) found += in->second;
    }
    return found >= groups;
  }

  bool Includes(NodeId node) const { return sets_with_.contains(node); }

  // The nodes that `group` concerns. Null if it is not recorded.
  const std::vector<NodeId>* NodesOf(GroupId group) const {
    const auto found = groups_.find(group.value());
    return found != groups_.end() ? &found->second->first.nodes : nullptr;
  }

  bool empty() const { return voter_sets_.empty(); }

  // Whether each member of each group has the property, or each group's voters have.
  bool EveryNode(const auto& has) const {
    return std::ranges::all_of(sets_with_, [&](const auto& in) { return has(in.first); });
  }
  bool EveryRoster(const auto& has) const {
    return std::ranges::all_of(voter_sets_, [&](const auto& in) { return has(in.first.voters); });
  }

  // Calls `visit` with the voters and with all the nodes of each group, but once for equal ones.
  void ForEach(const auto& visit) const {
    for (const auto& [voter_set, groups] : voter_sets_) visit(voter_set.voters, voter_set.nodes);
  }

  // Whether in some group, or in every group, a majority of the voters has the property. That
  // is asked of a node and of the directory that the group knows it by.
  bool SomeMajority(const auto& has) const {
    return std::ranges::any_of(voter_sets_,
                               [&](const auto& in) { return Majority(in.first, has); });
  }
  bool EveryMajority(const auto& has) const {
    return std::ranges::all_of(voter_sets_,
                               [&](const auto& in) { return Majority(in.first, has); });
  }

  // Whether every group has a voter that may lead, and a majority that could follow that one. It
  // goes on past a group that has none, so the two are asked about all such groups.
  bool EveryLeader(const auto& may_lead, const auto& could_follow) const {
    return 0 == std::ranges::count_if(voter_sets_, [&](const auto& in) {
             return std::ranges::none_of(in.first.voters, [&](const auto& leader) {
               return may_lead(leader.first, leader.second) &&
                      Majority(in.first, [&](NodeId voter, DirectoryId directory) {
                        return could_follow(voter, directory, leader.first);
                      });
             });
           });
  }

 private:
  struct VoterSet {
    Roster voters;
    std::vector<NodeId> nodes;  // Sorted. The voters, the observers and perhaps former members.

    friend auto operator<=>(const VoterSet&, const VoterSet&) = default;
  };
  using VoterSets = std::map<VoterSet, std::size_t>;  // With the number of groups.

  static bool Majority(const VoterSet& voter_set, const auto& has) {
    const auto holds = [&](const auto& seat) { return has(seat.first, seat.second); };
    return static_cast<std::size_t>(std::ranges::count_if(voter_set.voters, holds)) >
           voter_set.voters.size() / 2;
  }

  void Tally(const VoterSet& voter_set, int sign) {
    for (const NodeId node : voter_set.nodes) {
      Share& share = shares_[node];
      if (voter_set.voters.contains(node)) share.seats += sign;
      share.groups += sign;
      if (share.groups == 0) shares_.erase(node);
    }
  }

  VoterSets voter_sets_;
  FlatMap<NodeId, Share> shares_;
  FlatMap<NodeId, std::size_t> sets_with_;  // How many of those have each node.
  std::unordered_map<std::uint64_t, VoterSets::iterator> groups_;
};

}  // namespace synod
