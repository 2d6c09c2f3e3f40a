// The calls that move masters.
#include "sim/host.h"

namespace synod::sim {

std::shared_ptr<const std::optional<Result<Term>>> Host::MoveMaster(GroupId group, NodeId to,
                                                                    Duration timeout) {
  world_.Print("node ", id_, " moves group ", group, " to node ", to);
  auto answer = std::make_shared<std::optional<Result<Term>>>();
  TermCallback done = [this, answer, group, to](const Result<Term>& term) {
    checker_.Require(!answer->has_value(), "a move of a master has ended twice");
    world_.Count(Text("move: ", ToString(term.status().code())));
    if (term.ok() && to != NodeId{}) checker_.OnTermOwner(to, group, term.value());
    *answer = term;
  };
  if (to == NodeId{}) {
    node_->Resign(group, std::move(done), {timeout});
  } else {
    node_->TransferMaster(group, to, std::move(done), {timeout});
  }
  return answer;
}

void Host::HandOverAll() {
  world_.Print("node ", id_, " hands over its groups");
  leaving_ = true;
  node_->HandOverAll([this] { handed_over_ = true; });
}

}  // namespace synod::sim
