#include "node/peers/roster_book.h"

#include <optional>

#include "synod/transport.h"

namespace synod {

RosterBook::RosterBook(const Identity& identity, std::string_view stored)
    : identity_(identity), roster_(std::make_shared<const ClusterRoster>()) {
  Offer(stored);
  changed_ = false;
}

bool RosterBook::Expects(NodeId node) const {
  const auto found = own().nodes.find(node);
  return found != own().nodes.end() && found->second.state != NodeState::kDead;
}

void RosterBook::Offer(std::string_view encoded) {
  std::optional<ClusterRoster> next = DecodeRoster(encoded);
  if (!next || next->version <= own().version || next->cluster != ClusterIdOf(identity_.roster)) {
    return;
  }
  retired_ = {next->retired.begin(), next->retired.end()};
  encoded_ = encoded;
  roster_.Update([&](std::shared_ptr<const ClusterRoster>& roster) {
    roster = std::make_shared<const ClusterRoster>(*std::move(next));
  });
  changed_ = true;
}

void RosterBook::OnHeartbeat(NodeId from, const Heartbeat& heartbeat) {
  if (heartbeat.software.release < kRelease11) return Forget(from);
  if (versions_.size() < kMaxNodes || versions_.contains(from)) {
    versions_[from] = heartbeat.roster_version;
  }
  if (heartbeat.roster_version > own().version && !IsRetired(from)) Offer(heartbeat.cluster_roster);
}

// The nodes take turns, so that a peer that lags gets about four copies with each heartbeat.
void RosterBook::Describe(NodeId to, std::size_t peers, Heartbeat& heartbeat) const {
  heartbeat.roster_version = own().version;
  const auto known = versions_.find(to);
  if (known == versions_.end() || known->second >= own().version) return;
  const std::uint64_t turn = heartbeat.number + HashNumber(to.value(), identity_.node.value());
  if (turn % (1 + peers / 4) == 0) heartbeat.cluster_roster = encoded_;
}

}  // namespace synod
