#include "group/calls/master_calls.h"

#include <algorithm>

#include "base/text.h"

namespace synod {

void MasterCalls::OnRequest(const HandOverRequest& request, Time now) {
  if (instance_.master() == request.ballot) instance_.RequestHandOver(request.to, now);
}

void MasterCalls::Ask(Time now) {
  const std::optional<Calls::Waiting> call = calls_.Front();
  if (!call || now < ask_at_) return;
  const std::optional<Ballot> master = instance_.master();
  const NodeId to = call->request;
  // Even a master that is already the right one is told, so that it keeps the group.
  if (!master || !Objection(to).ok()) return;
  ask_at_ = now + settings_.retry;
  if (master->member == settings_.self) {
    instance_.RequestHandOver(to, now);
  } else if (to != NodeId{}) {
    messenger_.Send(master->member, HandOverRequest{*master, to});
  }
}

void MasterCalls::Answer(NodeId master, Term term) {
  while (const std::optional<Calls::Waiting> call = calls_.Front()) {
    const NodeId to = call->request;
    const bool done =
        master != NodeId{} && (to == NodeId{} ? master != settings_.self : master == to);
    const Status objection = Objection(to);
    if (!done && objection.ok()) return;
    calls_.Finish(call->id, done ? Result<Term>(term) : objection);
    ask_at_ = {};
  }
}

Status MasterCalls::Objection(NodeId to) const {
  const std::vector<NodeId>& voters = instance_.membership().voters;
  if (instance_.membership().version == 0) return Status::Ok();  // It is too early to say.
  // A node that is down may come back with any priority.
  const auto may_lead = [&](NodeId voter) {
    return peers_.Priority(voter) > 0 || !peers_.IsUp(voter);
  };
  if (to == NodeId{}) {
    const auto is_successor = [&](NodeId voter) {
      return voter != settings_.self && may_lead(voter);
    };
    if (std::ranges::any_of(voters, is_successor)) return Status::Ok();
    return Error(StatusCode::kInvalidArgument, "no other node may lead group ", group_);
  }
  if (!std::ranges::binary_search(voters, to)) {
    return Error(StatusCode::kInvalidArgument, "node ", to, " is not among the voters of group ",
                 group_, " (", Join(voters), ")");
  }
  if (may_lead(to)) return Status::Ok();
  return Error(StatusCode::kInvalidArgument, "node ", to, " has the master priority 0");
}

}  // namespace synod
