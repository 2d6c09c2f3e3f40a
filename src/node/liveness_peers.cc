// Which nodes are peers at all: meeting them, telling them of each other, and forgetting them.
#include <algorithm>
#include <vector>

#include "node/liveness.h"

namespace synod {
namespace {

constexpr int kForgetLeases = 30;

}  // namespace

Liveness::Peer& Liveness::Meet(NodeId node, Time now) {
  const auto [place, is_new] = peers_.try_emplace(node);
  Peer& peer = place->second;
  peer.forget_at = now + lease_ * kForgetLeases;
  if (!is_new) return peer;
  peer.epoch_given = NextEpoch();
  // The last start may have pledged support to anyone, up to its very end.
  peer.supported_until = old_pledges_end_;
  peer.lease = lease_;
  events_.Publish({.kind = EventKind::kPeerDown, .node = node});
  Hurry(now);
  return peer;
}

// A node that knows no cluster yet is answered too, since that is how it comes to know this one.
void Liveness::LearnAddresses(const Envelope& envelope, Time now) {
  if (envelope.cluster != 0 && !founding_.Recognizes(envelope)) return;
  for (const auto& [node, address] : envelope.heartbeat->addresses) {
    if (node == identity_.node || node == NodeId{}) continue;
    const Peer* known = Find(node);
    const bool own_word = known != nullptr && node == envelope.from &&
                          envelope.directory == known->directory &&
                          envelope.start_count >= known->start_count;
    if (known != nullptr && now < known->heard_until && !own_word) continue;
    if (addresses_.Learn(node, address)) Meet(node, now);
  }
  for (const auto& [node, address] : envelope.heartbeat->old_addresses) {
    if (node == identity_.node || node == NodeId{} || Find(node) != nullptr) continue;
    if (addresses_.Learn(node, address)) Meet(node, now);
  }
}

// In every heartbeat, so a node has stored where all the others are by the time that it is up.
void Liveness::TellAddresses(NodeId to, Time now, Heartbeat& heartbeat) const {
  heartbeat.addresses[identity_.node] = addresses_.Of(identity_.node);
  std::vector<NodeId> reached{to};
  for (const Route& route : peers_.at(to).routes) reached.push_back(route.back());
  std::ranges::sort(reached);
  for (const auto& [node, peer] : peers_) {
    if (std::ranges::binary_search(reached, node)) continue;
    if (now < peer.heard_until) {
      heartbeat.addresses[node] = addresses_.Of(node);
    } else if (company_.Includes(node)) {
      heartbeat.old_addresses[node] = addresses_.Of(node);
    }
  }
}

// Directories have no order. So another one takes over a node's id only once the last has fallen
// silent and all support between the two has run out.
bool Liveness::Believe(const Envelope& envelope, Peer& peer, Time now) {
  if (envelope.directory == peer.directory) return true;
  if (peer.directory != DirectoryId{}) {
    if (now < std::max({peer.heard_until, peer.supported_until, peer.up_until})) return false;
    // Rare: a peer is believed to have a new data directory.
    reporter_.Warning("node ", envelope.from, " is back with another data directory, so it may ",
                      "have forgotten its votes, and casts none until it is readmitted");
  }
  peer.directory = envelope.directory;
  peer.start_count = 0;
  peer.pledge = {};
  support_.Forget(envelope.from);
  return true;
}

void Liveness::ForgetSilentPeers(Time now) {
  for (auto next = peers_.begin(); next != peers_.end();) {
    const auto place = next++;
    const NodeId node = place->first;
    Peer& peer = place->second;
    if (now < peer.forget_at) continue;
    peer.forget_at = now + lease_ * kForgetLeases;
    // A node that is cut off may need any of them as its way back to the cluster.
    const bool alone = std::ranges::none_of(peers_, [](const auto& in) { return in.second.up; });
    if (alone || peer.up || now < peer.supported_until || addresses_.IsListed(node) ||
        company_.Includes(node)) {
      continue;
    }
    reporter_.Info("node ", node, " is forgotten: it is silent and shares no group with this one");
    addresses_.Forget(node);
    support_.Forget(node);
    post_.Forget(node);
    peers_.erase(place);
  }
}

}  // namespace synod
