// What the heartbeats have shown, as the groups and the loop ask for it.
#include <cstddef>
#include <set>
#include <string>
#include <utility>

#include "base/text.h"
#include "node/peers/liveness.h"

namespace synod {
namespace {

constexpr std::size_t kCongestedBytes = std::size_t{256} << 10;

}  // namespace

const Liveness::Peer* Liveness::Find(NodeId node) const {
  const auto peer = peers_.find(node);
  return peer == peers_.end() ? nullptr : &peer->second;
}

bool Liveness::IsUp(NodeId node) const {
  if (node == identity_.node) return was_fit_;
  const Peer* peer = Find(node);
  return peer != nullptr && peer->up;
}

DirectoryId Liveness::DirectoryOf(NodeId node) const {
  if (node == identity_.node) return identity_.directory;
  const Peer* peer = Find(node);
  return peer != nullptr ? peer->directory : DirectoryId{};
}

StartId Liveness::StartOf(NodeId node) const {
  if (node == identity_.node) return StartIdOf(identity_.directory, identity_.start_count);
  const Peer* peer = Find(node);
  return peer != nullptr ? peer->start : StartId{};
}

bool Liveness::MayReadmit(NodeId node) const {
  const Peer* peer = Find(node);
  return auto_readmit_ && peer != nullptr && peer->auto_readmit;
}

bool Liveness::IsSteady(NodeId node) const {
  const Peer* peer = Find(node);
  return peer != nullptr && peer->steady;
}

bool Liveness::IsSlow(NodeId node) const {
  if (node == identity_.node) return disk_slow_;
  const Peer* peer = Find(node);
  return peer != nullptr && peer->disk_slow;
}

std::uint32_t Liveness::Priority(NodeId node) const {
  if (node == identity_.node) return priority_;
  const Peer* peer = Find(node);
  return peer != nullptr ? peer->priority : 1;
}

bool Liveness::Supports(const Ballot& ballot, DirectoryId directory) const {
  const Peer* peer = Find(ballot.member);
  if (peer == nullptr || peer->directory != directory) return old_grants_run_;
  return peer->supported && ballot.start_count >= peer->start_count;
}

bool Liveness::IsCongested(NodeId node) const {
  return node != identity_.node && post_.Backlog(node) >= kCongestedBytes;
}

Epoch Liveness::EpochGivenTo(NodeId master) const {
  const Peer* peer = Find(master);
  return peer != nullptr ? peer->epoch_given : Epoch{};
}

Epoch Liveness::EpochGivenBy(NodeId follower) const {
  const Peer* peer = Find(follower);
  return peer != nullptr ? peer->grant.epoch : Epoch{};
}

bool Liveness::HasRoom(NodeId node, DirectoryId directory) const {
  const Peer* peer = Find(node);
  return peer != nullptr && peer->directory == directory && peer->fit && !peer->disk_full;
}

// Whether a voter votes, and has all its data.
bool Liveness::IsSound(NodeId node, DirectoryId directory) const {
  if (node == identity_.node) return fit() && whole_;
  const Peer* peer = Find(node);
  return peer != nullptr && peer->directory == directory && peer->fit && peer->whole;
}

Need Liveness::NeedFor(NodeId node) const {
  if (quorums_.empty()) return Need::kNoGroups;
  if (!quorums_.Includes(node)) return Need::kUnshared;
  const bool spare = quorums_.EveryMajorityWith(node, [&](NodeId voter, DirectoryId directory) {
    // A copy confirms itself by the routes in the same heartbeat, so they must cover who counts.
    return voter != node && IsSound(voter, directory) &&
           (voter == identity_.node || !Find(voter)->route.empty());
  });
  return spare ? Need::kSpare : Need::kNeeded;
}

// Empty if a group can count on that voter from now on.
std::string_view Liveness::WhyUnreliable(NodeId voter, DirectoryId directory) const {
  const Peer* peer = Find(voter);
  if (peer == nullptr || !peer->up) return "is down or cannot vote";
  // The admin server's diagnosis looks for these words.
  if (peer->directory != directory) return "has lost its data directory";
  if (peer->disk_full) return "has a full disk";
  if (!peer->whole) return "has damage, a stopped group, or a group that it has yet to get back";
  return peer->behind ? "is catching up, or knows no master in some group" : "";
}

NodeStatusSnapshot Liveness::Describe(Time now) const {
  NodeStatusSnapshot snapshot{.at = now,
                              .cluster_id = ClusterIdOf(identity_.roster),
                              .why_not_founded = WhyNotFounded(),
                              .address = addresses_.Of(identity_.node)};
  for (const auto& [node, peer] : peers_) {
    const bool heard = now < peer.heard_until;
    PeerStatus status{node,           addresses_.Of(node), peer.up || heard, peer.fit,
                      peer.disk_full, peer.priority,       peer.disk_slow};
    if (const Software* software = software_.Find(node)) {
      status.release = ReleaseName(software->release);
      status.application_version = software->application_version;
      if (software->release != 0) status.smids = software->smids;
    }
    if (const std::optional<Duration> offset = clocks_.OffsetOf(node)) {
      status.clock_offset = std::chrono::round<std::chrono::milliseconds>(*offset);
    }
    snapshot.peers.push_back(std::move(status));
  }
  snapshot.clock = clocks_.Check();
  snapshot.safe_to_stop = CheckDispensable();
  return snapshot;
}

Status Liveness::CheckDispensable() const {
  const NodeId self = identity_.node;
  std::set<std::string> reasons;
  const auto reliable = [&](NodeId voter, DirectoryId directory) {
    if (voter == self) return false;
    const std::string_view why = WhyUnreliable(voter, directory);
    if (!why.empty()) reasons.insert(Text("node ", voter, " ", why));
    return why.empty();
  };
  const auto may_lead = [&](NodeId voter, DirectoryId directory) {
    if (!reliable(voter, directory)) return false;
    if (Priority(voter) == 0) reasons.insert(Text("node ", voter, " has master priority 0"));
    return Priority(voter) != 0;
  };
  const auto could_follow = [&](NodeId voter, DirectoryId directory, NodeId leader) {
    if (!reliable(voter, directory)) return false;
    const auto serves = [&](const Route& route) {
      return route.back() == voter && std::ranges::count(route, self) == 0;
    };
    if (voter == leader || std::ranges::any_of(Find(leader)->routes, serves)) return true;
    reasons.insert(Text("node ", leader, " needs this node to reach node ", voter));
    return false;
  };
  if (quorums_.EveryLeader(may_lead, could_follow)) return Status::Ok();
  return Error(StatusCode::kNoMajority, "a group has no majority without this node: ",
               reasons.empty() ? "it has too few voters" : Join(reasons));
}

std::vector<NodeId> Liveness::BlockingFullPeers() const {
  std::vector<NodeId> full;
  for (const auto& [node, peer] : peers_) {
    if (peer.disk_full && quorums_.Includes(node)) full.push_back(node);
  }
  const auto takes_values = [&](NodeId voter, DirectoryId directory) {
    return voter == identity_.node || HasRoom(voter, directory);
  };
  if (!full.empty() && quorums_.SomeMajority(takes_values)) full.clear();
  return full;
}

}  // namespace synod
