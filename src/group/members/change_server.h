#pragma once

#include <cstdint>
#include <vector>

#include "group/apply/applier.h"
#include "group/env/host.h"
#include "group/members/readmitter.h"
#include "instance/instance.h"

namespace synod {

// A master's part in membership changes: it takes each caller's goal one step further, and runs the
// Readmitter. Loop only.
class ChangeServer {
 public:
  // `reply` delivers an answer, to this node too.
  using Reply = Function<void(NodeId to, ChangeReply)>;

  ChangeServer(GroupId group, GroupContext& context, Instance& instance, const Applier& applier)
      : context_(context),
        instance_(instance),
        applier_(applier),
        readmitter_(group, context, instance) {}

  void OnRequest(NodeId from, const ChangeRequest& request, Time now);

  // `followers` are those of this node's ballot, if it is master.
  void Advance(const std::vector<Following>& followers, Time now, bool tick, Reply reply);
  bool NeedsTicks() const { return readmitter_.NeedsTicks(); }
  void Stop() { readmitter_.Stop(); }

 private:
  struct Pending {
    NodeId from;
    ChangeRequest request;
    Time expires;
    bool fresh = true;  // It has had no answer since it was last repeated.
  };

  bool Serve(Pending& pending, bool leased, Time now, Reply& reply);
  void ProbeMembers(Time now);

  GroupContext& context_;
  Instance& instance_;
  const Applier& applier_;
  std::vector<Pending> pending_;
  std::vector<ChangeReply> answered_;  // So that a late copy of an ended request does nothing.
  Readmitter readmitter_;
};

}  // namespace synod
