// Which nodes are peers at all: meeting them, telling them of each other, and forgetting them.
#include <algorithm>
#include <vector>

#include "node/peers/liveness.h"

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
  // The last start may have granted support to anyone, up to its very end.
  peer.supported_until = old_grants_end_;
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
    const bool own_word = known != nullptr && node == envelope.from && IsFrom(envelope, *known);
    if (known != nullptr && now < known->heard_until && !own_word) continue;
    // Right after a start, the node at the stored address has had no time to be heard.
    const DirectoryId remembered = memory_.Of(node).directory;
    if (known != nullptr && node == envelope.from && old_grants_run_ && !own_word &&
        remembered != DirectoryId{} && remembered != envelope.directory) {
      continue;
    }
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
    } else if (quorums_.Includes(node)) {
      heartbeat.old_addresses[node] = addresses_.Of(node);
    }
  }
}

bool Liveness::IsFrom(const Envelope& envelope, const Peer& peer) {
  return envelope.directory == peer.directory && envelope.start_count == peer.start_count &&
         envelope.start == peer.start_token;
}

// Whether another start takes over a node's id.
//
// It has to answer a heartbeat that was sent after the last start was met. So it is at the node's
// address, which a twin is not, and has found itself to be no old copy. Release 1.0 checks nothing,
// and its starts go by their count.
//
// Directories have no order. So another one takes over only once the last has fallen silent and all
// support between the two has run out.
bool Liveness::Believe(const Envelope& envelope, Peer& peer, Time now) {
  const bool from_1_0 = envelope.start == StartId{};
  if (!from_1_0 &&
      !(IsReplyTo(identity_, envelope) && envelope.heartbeat_reply->number > peer.met_at &&
        memory_.Accepts(envelope, *envelope.heartbeat_reply))) {
    return false;
  }
  if (envelope.directory == peer.directory) {
    return !from_1_0 || envelope.start_count > peer.start_count;
  }
  if (peer.directory != DirectoryId{}) {
    if (now < std::max({peer.heard_until, peer.supported_until, peer.up_until})) return false;
    // Rare: a peer is believed to have a new data directory.
    reporter_.Warning("node ", envelope.from, " is back with another data directory, so it may ",
                      "have forgotten its votes, and casts none until it is readmitted");
  }
  peer.directory = envelope.directory;
  peer.start_count = 0;
  peer.grant = {};
  grants_.Forget(envelope.from);
  return true;
}

// A restart looks like a twin until the last start has been silent for a lease.
void Liveness::NoteRival(const Envelope& envelope, Peer& peer, Time now) {
  const StartId rival = envelope.start != StartId{}
                            ? envelope.start
                            : StartIdOf(envelope.directory, envelope.start_count);
  if (rival != peer.rival && (now >= peer.rival_since + 2 * lease_ || now >= peer.heard_until)) {
    peer.rival = rival;
    peer.rival_since = now;
    if (now >= peer.heard_until) peer.rival_reported = false;
    HurryHeartbeat(next_heartbeat());
    Hurry(now);
  }
  if (rival != peer.rival || now < peer.rival_since + lease_ || now >= peer.heard_until ||
      peer.heard_until < peer.rival_since + 2 * lease_ ||
      std::exchange(peer.rival_reported, true)) {
    return;
  }
  const auto address = envelope.heartbeat->addresses.find(envelope.from);
  // Rare: two processes run under one node id.
  reporter_.Warning(
      "node ", envelope.from, " has a twin, which is ignored: the node runs at ",
      addresses_.Of(envelope.from), " with the data directory ", peer.directory,
      ", and another process at ",
      address != envelope.heartbeat->addresses.end() ? address->second : "some address",
      " with the data directory ", envelope.directory);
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
        quorums_.Includes(node)) {
      continue;
    }
    reporter_.Info("node ", node, " is forgotten: it is silent and shares no group with this one");
    addresses_.Forget(node);
    grants_.Forget(node);
    post_.Forget(node);
    clocks_.Forget(node);
    if (software_.Forget(node)) OnSoftwareChanged();
    peers_.erase(place);
  }
}

}  // namespace synod
