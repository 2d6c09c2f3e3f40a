#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "base/flat_map.h"
#include "base/published.h"
#include "node/datadir/cluster_roster.h"
#include "node/wire/envelope.h"

namespace synod {

// The latest ClusterRoster that this node has heard of. The members of kRosterGroup have it from
// their membership, and heartbeats take it to all other nodes. Loop only, except for roster().
class RosterBook {
 public:
  // `stored` is what encoded() was before this start. `identity` must outlive the book.
  RosterBook(const Identity& identity, std::string_view stored);

  std::shared_ptr<const ClusterRoster> roster() const { return roster_.Copy(); }  // Never null.
  const ClusterRoster& own() const { return *roster_.own(); }
  const std::string& encoded() const { return encoded_; }
  bool IsRetired(NodeId node) const { return retired_.contains(node); }
  bool IsLeaving(NodeId node) const {
    return IsRetired(node) || own().StateOf(node) == NodeState::kLeaving;
  }

  // Whether `node` is one whose address and silence matter, though it may share no group.
  bool Expects(NodeId node) const;

  // Takes the roster if it is this cluster's, and later than the present one.
  void Offer(std::string_view encoded);
  bool TakeChange() { return std::exchange(changed_, false); }

  // A retired peer is heard only so far as to tell it so.
  void OnHeartbeat(NodeId from, const Heartbeat& heartbeat);
  void Describe(NodeId to, std::size_t peers, Heartbeat& heartbeat) const;
  void Forget(NodeId node) { versions_.erase(node); }

 private:
  const Identity& identity_;
  Published<std::shared_ptr<const ClusterRoster>> roster_;
  std::string encoded_;
  std::set<NodeId> retired_;
  FlatMap<NodeId, std::uint64_t> versions_;  // Of the peers that can read one.
  bool changed_ = false;
};

}  // namespace synod
