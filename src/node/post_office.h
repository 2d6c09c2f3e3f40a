#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "network/transport.h"
#include "node/envelope.h"

namespace synod {

// Holds what a round sends until its end, so that all groups share one frame to each peer.
// Loop only.
class PostOffice {
 public:
  PostOffice(Transport& transport, const Identity& self) : transport_(transport), self_(self) {}

  // The node to which frames for `to` are handed: itself, or one that passes them on.
  NodeId RouteTo(NodeId to) const;
  std::size_t Backlog(NodeId to) const { return transport_.Backlog(RouteTo(to)); }
  void SetRoute(NodeId to, NodeId via) { outgoing_[to].via = via; }

  void Send(NodeId to, GroupId group, GroupMessage message);
  void Send(NodeId to, NodeId via, Heartbeat heartbeat);
  void Send(NodeId to, NodeId via, const HeartbeatReply& reply);

  void Flush();

 private:
  struct Outgoing {
    NodeId via;
    std::vector<Envelope> envelopes;
    std::size_t last_bytes = 0;
  };
  struct Control {
    NodeId via;
    Envelope envelope;
  };

  Envelope Address(NodeId to) const { return {self_.node, to, self_.directory, self_.start_count}; }

  Transport& transport_;
  const Identity& self_;
  std::map<NodeId, Outgoing> outgoing_;
  std::vector<Control> control_;
};

}  // namespace synod
