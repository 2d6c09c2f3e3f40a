#pragma once

#include "group/calls/call_queue.h"
#include "group/env/messenger.h"
#include "instance/instance.h"

namespace synod {

// Carries out PNode::TransferMaster and PNode::Resign, one call at a time. Loop only, except for
// the calls.
class MasterCalls {
 public:
  using Calls = CallQueue<NodeId, Term>;  // A call names the new master, or zero for any other.

  MasterCalls(GroupId group, const ProtocolSettings& settings, const CallQueueEnv& env,
              const PeerView& peers, const Messenger& messenger, Instance& instance)
      : group_(group),
        settings_(settings),
        peers_(peers),
        messenger_(messenger),
        instance_(instance),
        calls_(group, env) {}

  Calls& calls() { return calls_; }
  void OnRequest(const HandOverRequest& request, Time now);

  // Asks the master, now and then, for what the first call wants.
  void Ask(Time now);

  // Ends the calls that are fulfilled or cannot be. `master` and `term` are as in the group's
  // status.
  void Answer(NodeId master, Term term);

 private:
  Status Objection(NodeId to) const;  // Why the group cannot go to `to`, if so.

  const GroupId group_;
  const ProtocolSettings& settings_;
  const PeerView& peers_;
  const Messenger& messenger_;
  Instance& instance_;
  Calls calls_;
  Time ask_at_{};
};

}  // namespace synod
