#pragma once

#include <cstddef>
#include <map>
#include <utility>
#include <vector>

#include "node/peers/peer_memory.h"
#include "node/wire/envelope.h"
#include "synod/transport.h"

namespace synod {

// Holds what a round sends until its end, so that all groups share one frame to each peer.
// Loop only.
class FrameBatcher {
 public:
  FrameBatcher(Transport& transport, const Identity& self, const PeerMemory& memory)
      : transport_(transport), self_(self), memory_(memory) {}

  // The nodes through which frames for `to` go. There are none while it can be reached directly.
  void SetRelays(NodeId to, std::vector<NodeId> relays) {
    outgoing_[to].relays = std::move(relays);
  }
  void Forget(NodeId to) { outgoing_.erase(to); }
  std::size_t Backlog(NodeId to) const;

  void Send(NodeId to, Envelope::Item item);
  void Send(NodeId to, std::vector<NodeId> relays, Heartbeat heartbeat);
  void Send(NodeId to, std::vector<NodeId> relays, const HeartbeatReply& reply);

  void Flush();

 private:
  struct Outgoing {
    std::vector<NodeId> relays;
    std::vector<Envelope> envelopes;
    std::size_t last_bytes = 0;
  };

  Envelope Address(NodeId to, std::vector<NodeId> relays);
  void Post(Lane lane, const Envelope& envelope);

  Transport& transport_;
  const Identity& self_;
  const PeerMemory& memory_;
  std::map<NodeId, Outgoing> outgoing_;
  std::vector<Envelope> control_;
  std::uint64_t cluster_ = 0;
};

}  // namespace synod
