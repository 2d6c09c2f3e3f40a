#pragma once

#include <string_view>
#include <vector>

#include "node/peers/failure_detector.h"
#include "node/peers/own_health.h"
#include "node/peers/peer_health.h"
#include "node/peers/peer_starts.h"
#include "node/peers/quorum_index.h"
#include "node/peers/router.h"
#include "synod/status.h"

namespace synod {

// Answers whether this node's groups keep a healthy majority without some node. It only reads what
// it is given. Loop only.
class QuorumHealth {
 public:
  // The references must outlive it.
  QuorumHealth(NodeId self, const QuorumIndex& quorums, const OwnHealth& own,
               const PeerHealth& peers, const PeerStarts& starts, const FailureDetector& detector,
               const Router& router)
      : self_(self),
        quorums_(quorums),
        own_(own),
        peers_(peers),
        starts_(starts),
        detector_(detector),
        router_(router) {}

  // Whether every group has a majority of other nodes that are sound and have room on their disks.
  bool OthersHaveRoom() const;

  // The peers whose disks are full, if that leaves no group a majority with room.
  std::vector<NodeId> BlockingFullPeers() const;

  // How much this node's groups depend on each peer.
  struct Needs {
    Need For(NodeId peer) const {
      const auto found = shared.find(peer);
      return found != shared.end() ? found->second : other;
    }

    FlatMap<NodeId, Need> shared{};
    Need other = Need::kNoGroups;
  };
  Needs FindNeeds() const;

  // Whether every group could elect a master and commit without this node, and if not, why.
  Status CheckSafeToStop() const;

 private:
  // A voter counts only with the directory that holds its seat.
  bool IsFitPeer(NodeId voter, DirectoryId directory) const;
  bool HasRoom(NodeId voter, DirectoryId directory) const;
  bool IsSound(NodeId voter, DirectoryId directory) const;
  std::string_view WhyUnreliable(NodeId voter, DirectoryId directory) const;

  const NodeId self_;
  const QuorumIndex& quorums_;
  const OwnHealth& own_;
  const PeerHealth& peers_;
  const PeerStarts& starts_;
  const FailureDetector& detector_;
  const Router& router_;
};

}  // namespace synod
