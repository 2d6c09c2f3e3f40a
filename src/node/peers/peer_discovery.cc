#include "node/peers/peer_discovery.h"

#include <algorithm>
#include <string>

namespace synod {
namespace {

constexpr int kForgetLeases = 30;

}  // namespace

PeerDiscovery::PeerDiscovery(NodeId self, AddressBook& addresses, const QuorumIndex& quorums,
                             const PeerMemory& memory, const PeerStarts& starts,
                             const FailureDetector& detector, const Leases& leases, Time now)
    : self_(self),
      addresses_(addresses),
      quorums_(quorums),
      memory_(memory),
      starts_(starts),
      detector_(detector),
      leases_(leases) {
  for (const NodeId node : addresses.Peers()) review_at_[node] = NextReview(now);
}

std::vector<NodeId> PeerDiscovery::Learn(const Envelope& envelope, Time now) {
  std::vector<NodeId> met;
  const auto learn = [&](NodeId node, const std::string& address) {
    if (node == self_ || node == NodeId{} || !addresses_.Learn(node, address)) return;
    if (!IsPeer(node)) met.push_back(node);
    review_at_[node] = NextReview(now);
  };
  for (const auto& [node, address] : envelope.heartbeat->addresses) {
    if (!IsPeer(node) || MayMove(node, envelope, now)) learn(node, address);
  }
  for (const auto& [node, address] : envelope.heartbeat->old_addresses) {
    if (!IsPeer(node)) learn(node, address);
  }
  return met;
}

// Whether `envelope` may change a peer's address. The peer's believed start always may. Anyone else
// may only while that start is not heard, or else a twin could draw the peer's frames to itself.
bool PeerDiscovery::MayMove(NodeId peer, const Envelope& envelope, Time now) const {
  const bool under_own_id = peer == envelope.from;
  if (under_own_id && starts_.Identify(envelope) != PeerStarts::Sender::kOtherStart) return true;
  if (detector_.IsHeard(peer, now)) return false;
  // Right after this node's start, the peer at the stored address has had no time to be heard.
  const DirectoryId remembered = memory_.Of(peer).directory;
  const bool other_directory = remembered != DirectoryId{} && remembered != envelope.directory;
  return !(under_own_id && other_directory && leases_.old_grants_run());
}

void PeerDiscovery::Tell(NodeId to, const std::vector<NodeId>& reached, Time now,
                         Heartbeat& heartbeat) const {
  heartbeat.addresses[self_] = addresses_.Of(self_);
  auto next = reached.begin();
  for (const auto& [node, review_at] : review_at_) {
    while (next != reached.end() && *next < node) ++next;
    if (node == to || (next != reached.end() && *next == node)) continue;
    if (detector_.IsHeard(node, now)) {
      heartbeat.addresses[node] = addresses_.Of(node);
    } else if (quorums_.Includes(node)) {
      heartbeat.old_addresses[node] = addresses_.Of(node);
    }
  }
}

std::vector<NodeId> PeerDiscovery::ForgetSilent(Time now,
                                                const std::function<bool(NodeId)>& is_expected) {
  std::vector<NodeId> silent;
  for (auto& [node, review_at] : review_at_) {
    if (now < review_at) continue;
    review_at = NextReview(now);
    if (!IsNeeded(node, now) && !(is_expected && is_expected(node))) silent.push_back(node);
  }
  for (const NodeId node : silent) {
    addresses_.Forget(node);
    review_at_.erase(node);
  }
  return silent;
}

bool PeerDiscovery::IsNeeded(NodeId peer, Time now) const {
  // A node that is cut off may need any peer as its way back to the cluster.
  return !detector_.AnyIsUp() || detector_.IsUp(peer) || now < leases_.GrantedUntil(peer) ||
         addresses_.IsListed(peer) || quorums_.Includes(peer);
}

Time PeerDiscovery::NextReview(Time now) const { return now + leases_.lease() * kForgetLeases; }

}  // namespace synod
