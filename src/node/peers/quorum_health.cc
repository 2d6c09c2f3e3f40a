#include "node/peers/quorum_health.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "base/text.h"

namespace synod {

bool QuorumHealth::OthersHaveRoom() const {
  return quorums_.EveryMajority([this](NodeId voter, DirectoryId directory) {
    return HasRoom(voter, directory) && IsSound(voter, directory);
  });
}

std::vector<NodeId> QuorumHealth::BlockingFullPeers() const {
  std::vector<NodeId> full;
  for (const auto& [node, report] : peers_.reports()) {
    if (report.disk_full && quorums_.Includes(node)) full.push_back(node);
  }
  const auto takes_values = [&](NodeId voter, DirectoryId directory) {
    return voter == self_ || HasRoom(voter, directory);
  };
  if (!full.empty() && quorums_.SomeMajority(takes_values)) full.clear();
  return full;
}

QuorumHealth::Needs QuorumHealth::FindNeeds() const {
  Needs needs{.other = quorums_.empty() ? Need::kNoGroups : Need::kUnshared};
  // A peer on a copied directory confirms itself by asking the nodes to which the same heartbeat
  // offers routes. So every voter that counts here must have a route.
  const auto counts = [&](NodeId voter, DirectoryId directory) {
    return IsSound(voter, directory) && (voter == self_ || !router_.RouteTo(voter).empty());
  };
  std::vector<NodeId> sound;
  quorums_.ForEach([&](const Roster& voters, const std::vector<NodeId>& nodes) {
    sound.clear();
    for (const auto& [voter, directory] : voters) {
      if (counts(voter, directory)) sound.push_back(voter);
    }
    for (const NodeId node : nodes) {
      const std::size_t others = sound.size() - std::ranges::count(sound, node);
      Need& need = needs.shared[node];
      need = std::max(need, others > voters.size() / 2 ? Need::kSpare : Need::kNeeded);
    }
  });
  return needs;
}

Status QuorumHealth::CheckSafeToStop() const {
  std::set<std::string> reasons;
  bool lag_counts = true;
  const auto reliable = [&](NodeId voter, DirectoryId directory) {
    if (voter == self_) return false;
    std::string_view why = WhyUnreliable(voter, directory);
    if (why.empty() && lag_counts && peers_.Of(voter).behind) {
      why = "has a group that lags or has no master, here or elsewhere";
    }
    if (!why.empty()) reasons.insert(Text("node ", voter, " ", why));
    return why.empty();
  };
  const auto may_lead = [&](NodeId voter, DirectoryId directory) {
    if (!reliable(voter, directory)) return false;
    if (peers_.Of(voter).priority != 0) return true;
    reasons.insert(Text("node ", voter, " has master priority 0"));
    return false;
  };
  const auto could_follow = [&](NodeId voter, DirectoryId directory, NodeId leader) {
    if (!reliable(voter, directory)) return false;
    if (voter == leader || router_.ReachesUnaided(leader, voter)) return true;
    reasons.insert(Text("node ", leader, " needs this node to reach node ", voter));
    return false;
  };
  if (quorums_.EveryLeader(may_lead, could_follow)) return Status::Ok();
  // One group without a majority makes its healthy members lag too, so they are named last.
  lag_counts = false;
  std::set<std::string> all = std::exchange(reasons, {});
  if (quorums_.EveryLeader(may_lead, could_follow)) reasons = std::move(all);
  return Error(StatusCode::kNoMajority, "a group has no majority without this node: ",
               reasons.empty() ? "it has too few voters" : Join(reasons));
}

bool QuorumHealth::IsFitPeer(NodeId voter, DirectoryId directory) const {
  return peers_.Of(voter).fit && starts_.DirectoryOf(voter) == directory;
}

// Never true of this node.
bool QuorumHealth::HasRoom(NodeId voter, DirectoryId directory) const {
  return IsFitPeer(voter, directory) && !peers_.Of(voter).disk_full;
}

// Whether the voter can vote, and has all its data.
bool QuorumHealth::IsSound(NodeId voter, DirectoryId directory) const {
  if (voter == self_) return own_.IsSound();
  return IsFitPeer(voter, directory) && peers_.Of(voter).whole;
}

// Empty if a group can count on the voter once that has caught up.
std::string_view QuorumHealth::WhyUnreliable(NodeId voter, DirectoryId directory) const {
  if (!detector_.IsUp(voter)) return "is down or cannot vote";
  // The admin server's diagnosis looks for these words.
  if (starts_.DirectoryOf(voter) != directory) return "has lost its data directory";
  const PeerHealth::Report report = peers_.Of(voter);
  if (report.disk_full) return "has a full disk";
  return report.whole ? "" : "has damage, a stopped group, or a group that it has yet to get back";
}

}  // namespace synod
