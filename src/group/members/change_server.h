#pragma once

#include <cstdint>
#include <vector>

#include "base/sparse.h"
#include "group/apply/applier.h"
#include "group/env/heartbeats.h"
#include "group/env/lease_grants.h"
#include "group/members/change_planner.h"
#include "group/members/readmitter.h"
#include "instance/instance.h"

namespace synod {

// A master's part in membership changes: it takes each caller's goal one step further, and runs the
// Readmitter. Loop only.
class ChangeServer {
 public:
  // `reply` delivers an answer, to this node too.
  using Reply = Function<void(NodeId to, ChangeReply)>;

  ChangeServer(GroupId group, const ProtocolSettings& settings, const Reporter& reporter,
               const NodeView& peers, const SoftwareTable& software, const LeaseGrants& grants,
               Heartbeats& heartbeats, ConcurrencyLimiter& readmissions, Instance& instance,
               const Applier& applier)
      : view_{group, settings, peers, software, instance, applier},
        grants_(grants),
        heartbeats_(heartbeats),
        instance_(instance),
        readmitter_(group, settings, reporter, peers, readmissions, instance) {}

  void OnRequest(NodeId from, const ChangeRequest& request, Time now);

  // `followers` are those of this node's ballot, if it is master.
  void Advance(const std::vector<Following>& followers, Time now, bool tick, Reply reply);
  bool NeedsTicks() const { return draining_ || readmitter_.NeedsTicks(); }
  bool draining() const { return draining_; }  // As ChangeStep::drains, by the last Advance.
  void Stop() { readmitter_.Stop(); }

 private:
  struct Pending {
    NodeId from;
    ChangeRequest request;
    Time expires;       // Unless the request is repeated.
    bool fresh = true;  // The request has had no answer since it was last repeated.
  };

  // How far the state machines were when the master last drained, and since when.
  struct Drained {
    Position executed;
    Time since;
  };

  bool MayDrain(Time now);
  bool Serve(Pending& pending, bool leased, Time now, Reply& reply);
  void ProbeMembers(Time now);

  const MasterView view_;
  const LeaseGrants& grants_;
  Heartbeats& heartbeats_;
  Instance& instance_;
  Sparse<std::vector<Pending>> pending_;
  Sparse<std::vector<ChangeReply>>
      answered_;  // So that a late copy of an ended request does nothing.
  Sparse<Drained> drained_;
  bool draining_ = false;
  Readmitter readmitter_;
};

}  // namespace synod
