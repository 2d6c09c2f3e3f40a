#pragma once

#include <cstdint>

#include "base/flat_map.h"
#include "node/datadir/identity.h"
#include "node/peers/peer_memory.h"
#include "node/wire/envelope.h"

namespace synod {

// Which start of each peer this node believes. Several processes may speak under one node id: a
// restart and the late frames of the start before it, or a twin that runs on a copy of the data
// directory. Only one start counts at a time. Loop only.
class PeerStarts {
 public:
  struct Start {
    DirectoryId directory{};  // Zero, like the next three, until a start is believed.
    std::uint64_t count = 0;
    StartId id{};     // As NodeView::StartOf.
    StartId token{};  // As Envelope::start.

    std::uint64_t believed_after = 0;  // This node's last heartbeat before it believed the start.
    std::uint64_t last_heartbeat = 0;  // The latest that the start has sent.
    bool stopped = false;              // The start has said goodbye.
    bool stored = false;               // IsStored has found it so.
  };

  enum class Sender : std::uint8_t {
    kNoPeer,      // The node has not been met.
    kOtherStart,  // Not the believed start.
    kBelieved,
    kStopped,  // The believed start, which has said goodbye.
  };

  // The references must outlive it.
  PeerStarts(const Identity& self, const PeerMemory& memory) : self_(self), memory_(memory) {}

  void Meet(NodeId node);
  void Forget(NodeId node);

  const FlatMap<NodeId, Start>& all() const { return starts_; }  // One for each peer.
  const Start* Find(NodeId node) const {                         // Null unless `node` is a peer.
    const auto start = starts_.find(node);
    return start != starts_.end() ? &start->second : nullptr;
  }
  DirectoryId DirectoryOf(NodeId node) const {  // Zero if no start is believed.
    const Start* start = Find(node);
    return start != nullptr ? start->directory : DirectoryId{};
  }

  Sender Identify(const Envelope& envelope) const;

  // For a kOtherStart: whether the sender has shown that it is the node's present start.
  bool HasProvedItself(const Envelope& envelope) const;

  // A kOtherStart becomes the believed one. `own_heartbeat` is the last that this node has sent.
  void Believe(const Envelope& envelope, std::uint64_t own_heartbeat);

  // For the believed start: whether this node could tell a copy from before it, even after a power
  // cut. True too for release 1.0, whose starts nobody remembers.
  bool IsStored(const Envelope& envelope) {
    bool& stored = starts_.at(envelope.from).stored;
    if (!stored) stored = IsFromRelease10(envelope) || memory_.HasStored(envelope);
    return stored;
  }

  // For the believed start. False if the heartbeat is a repeat, or a later one has overtaken it.
  bool OnHeartbeat(NodeId node, std::uint64_t number);
  void OnGoodbye(NodeId node) { starts_.at(node).stopped = true; }

 private:
  const Identity& self_;
  const PeerMemory& memory_;
  FlatMap<NodeId, Start> starts_;
};

}  // namespace synod
