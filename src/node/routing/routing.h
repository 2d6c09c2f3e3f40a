#pragma once

#include <deque>

#include "node/loop/loop_guest.h"
#include "node/routing/call_client.h"
#include "node/routing/call_server.h"
#include "node/routing/group_caller.h"
#include "node/routing/janitor.h"
#include "node/routing/locator.h"
#include "node/routing/proposal_router.h"
#include "node/routing/proposal_server.h"
#include "node/routing/replica_waiter.h"
#include "node/routing/routing_inbox.h"
#include "node/routing/timers.h"

namespace synod {

// Takes calls to the nodes that can answer them. It owns the parts that do, and runs them in the
// loop's rounds.
class Routing final : public LoopGuest, private RoutingSink {
 public:
  // Before the loop's first round. The references must outlive it.
  Routing(NodeResources& node, NodeControl& control, Loop& loop);

  // Before the first round too.
  CallServer& server() { return server_; }

  // Any thread.
  const RoutingEnv& env() const { return env_; }
  GroupMembers LastKnown(GroupId group) const { return locator_.LastKnown(group); }

  // Any thread. As in GroupCaller, CallClient and ReplicaWaiter. `done` runs in a round, or within
  // this call or Close, so it must only pass the answer on.
  void CallGroup(GroupId group, routing::Request request, Value body, Duration timeout,
                 AnswerCallback done);
  void CallNode(NodeId node, routing::Request request, Duration timeout, AnswerCallback done);
  void AwaitReplica(GroupId group, Time deadline, ReplicaWaiter::Done done);

  // Once the loop has halted: ends every call.
  void Close(const Status& why);

  void OnMessage(NodeId from, StartId start, GroupId group, const RoutingMessage& message,
                 Time now) override;
  void OnProposals(GroupId group) override { router_.OnProposals(group); }
  void OnReplicaNews(GroupId group) override { proposals_.OnReplicaNews(group); }
  Time Advance(Time now, bool peers_changed) override;

 private:
  struct OwnMessage {
    GroupId group;
    routing::Header header;
    Value body;
  };

  void Send(NodeId to, GroupId group, const routing::Header& header, Value body) override;
  void Dispatch(NodeId from, StartId start, GroupId group, routing::Header header,
                const Value& body, Time now);

  const RoutingEnv env_;
  RoutingInbox inbox_;
  Timers timers_;
  CallClient client_;
  CallServer server_;
  Locator locator_;
  GroupCaller caller_;
  ReplicaWaiter waiter_;
  ProposalRouter router_;
  ProposalServer proposals_;
  Janitor janitor_;
  std::deque<OwnMessage> own_;  // From this node to itself.
};

}  // namespace synod
