#pragma once

#include <cstddef>
#include <map>
#include <utility>
#include <vector>

#include "group/env/software_table.h"
#include "node/peers/frame_sender.h"
#include "node/peers/peer_memory.h"
#include "node/wire/envelope.h"

namespace synod {

// About how many bytes of values `message` carries.
std::size_t ValueBytes(const GroupMessage& message);

// Holds what a round sends until its end, so that all groups share one frame to each peer.
// Loop only.
class FrameBatcher {
 public:
  FrameBatcher(FrameSender& sender, const Identity& self, const PeerMemory& memory,
               const SoftwareTable& software)
      : sender_(sender), self_(self), memory_(memory), software_(software) {}

  // The nodes through which frames for `to` go. There are none while it can be reached directly.
  void SetRelays(NodeId to, std::vector<NodeId> relays) {
    outgoing_[to].relays = std::move(relays);
  }
  void Forget(NodeId to) { outgoing_.erase(to); }
  std::size_t Backlog(NodeId to) const;

  void Send(NodeId to, GroupId group, std::uint64_t version, GroupMessage&& message);
  void Send(NodeId to, std::vector<NodeId> relays, Heartbeat heartbeat);
  void Send(NodeId to, std::vector<NodeId> relays, const HeartbeatReply& reply);

  void Flush();

 private:
  struct Outgoing {
    std::vector<NodeId> relays;
    std::vector<Envelope> envelopes;
    std::size_t bytes = 0;
    std::size_t last_bytes = 0;
    std::size_t usual_items = 0;  // As many as the last envelope had.
  };

  Envelope Address(NodeId to, std::vector<NodeId> relays);

  FrameSender& sender_;
  const Identity& self_;
  const PeerMemory& memory_;
  const SoftwareTable& software_;
  std::map<NodeId, Outgoing> outgoing_;
  std::vector<Envelope> control_;
  std::vector<Envelope> data_;  // Used within Flush, and keeps its memory.
  std::uint64_t cluster_ = 0;
};

}  // namespace synod
