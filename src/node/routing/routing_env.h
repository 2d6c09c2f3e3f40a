#pragma once

#include <utility>

#include "base/bytes.h"
#include "node/control/node_control.h"
#include "node/control/node_resources.h"
#include "node/loop/loop.h"
#include "node/wire/routing_fields.h"

namespace synod {

// The end of a call to another node.
struct Answer {
  Answer() = default;
  Answer(Status failure) : status(std::move(failure)) {}  // NOLINT(*-explicit-*)

  Status status{};
  NodeId from{};  // Who has answered. Zero if `status` is this node's own finding.
  routing::Response response{};
  Value body{};
  bool refused = false;  // The call was never taken, and this is still its caller's thread.
};

using AnswerCallback = Function<void(Answer)>;

// Sends routing messages, to this node too. Loop only.
class RoutingSink {
 public:
  virtual ~RoutingSink() = default;
  virtual void Send(NodeId to, GroupId group, const routing::Header& header, Value body) = 0;
};

// What the parts of routing use of their node. All of it outlives them. Loop only, unless a part
// says otherwise.
struct RoutingEnv {
  NodeResources& node;
  NodeControl& control;
  Loop& loop;
  RoutingSink& sink;
  const Time started = node.runtime.clock.Now();

  const GroupSettings& settings() const { return loop.env().settings; }
  const Liveness& peers() const { return control.peers.liveness(); }
  NodeId self() const { return node.options.node_id; }
  Time Now() const { return node.runtime.clock.Now(); }

  // Whether `peer`, which may be this node, reads routing messages.
  bool Routes(NodeId peer) const { return control.peers.software().RunsAtLeast(peer, kRelease11); }

  // Whether this node has only just started, so that a silent peer may well be up.
  bool IsYoung(Time now) const { return now < started + node.options.lease; }
};

}  // namespace synod
