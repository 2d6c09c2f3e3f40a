#pragma once

#include <cstdint>
#include <vector>

#include "group/host.h"
#include "instance/instance.h"

namespace synod {

// A master's part in membership changes: it takes each caller's goal one step further, and readmits
// the members that are back with a new data directory. Loop only.
class ChangeServer {
 public:
  // `reply` delivers an answer, to this node too.
  using Reply = Function<void(NodeId to, ChangeReply)>;

  ChangeServer(GroupId group, GroupContext& context, Instance& instance)
      : group_(group), context_(context), instance_(instance), pass_(context.readmissions, group) {}

  void OnRequest(NodeId from, const ChangeRequest& request, Time now);

  // `followers` are those of this node's ballot, if it is master.
  void Advance(const std::vector<Following>& followers, Time now, bool tick, Reply reply);
  bool NeedsTicks() const { return readmission_waits_ || readmitting_until_ != Time{}; }
  void Stop() { pass_.Renew(false); }

 private:
  struct Pending {
    NodeId from;
    ChangeRequest request;
    Time expires;
    bool fresh = true;  // It has had no answer since it was last repeated.
  };

  bool Serve(Pending& pending, bool leased, Time now, Reply& reply);
  void ProbeMembers(Time now);
  NodeId FindReturned() const;
  void Readmit(Time now, bool tick);

  const GroupId group_;
  GroupContext& context_;
  Instance& instance_;
  std::vector<Pending> pending_;
  std::vector<ChangeReply> answered_;  // So that a late copy of an ended request does nothing.
  Gate::Pass pass_;
  bool readmission_due_ = true;
  bool readmission_waits_ = false;
  Time readmitting_until_{};          // The pass is kept until the next term opens, or this long.
  std::uint64_t readmitting_in_ = 0;  // That version.

  // For a lease after a version arrives, a seat in it may be newer than what this node believes.
  std::uint64_t version_ = 0;
  Time readmit_from_{};
};

}  // namespace synod
