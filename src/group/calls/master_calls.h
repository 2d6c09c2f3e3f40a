#pragma once

#include "group/calls/call_queue.h"
#include "group/env/host.h"
#include "instance/instance.h"

namespace synod {

// Carries out PNode::TransferMaster and PNode::Resign, one call at a time. Loop only, except for
// the calls.
class MasterCalls {
 public:
  using Calls = CallQueue<NodeId, Term>;  // A call names the new master, or zero for any other.

  MasterCalls(GroupId group, GroupContext& context, Instance& instance)
      : group_(group), context_(context), instance_(instance), calls_(group, context.queue_env) {}

  Calls& calls() { return calls_; }
  void OnRequest(const HandOverRequest& request, Time now);

  // Asks the master, now and then, for what the first call wants.
  void Ask(Time now);

  // `master` and `term` are as the status gives them.
  void Answer(NodeId master, Term term);

 private:
  Status Objection(NodeId to) const;

  const GroupId group_;
  GroupContext& context_;
  Instance& instance_;
  Calls calls_;
  Time ask_at_{};
};

}  // namespace synod
