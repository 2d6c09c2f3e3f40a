// The calls that move masters and rebuild replicas.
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

std::shared_ptr<const std::optional<Result<Position>>> Host::Rebuild(GroupId group,
                                                                     Duration timeout) {
  world_.Print("node ", id_, " rebuilds group ", group);
  checker_.AllowRebuild(id_, group);
  auto answer = std::make_shared<std::optional<Result<Position>>>();
  const std::uint64_t executed = StatusOf(group).executed_instance;
  node_->Rebuild(
      group,
      [this, answer, executed, restores = deeds_.restores_begun](const Result<Position>& end) {
        checker_.Require(!answer->has_value(), "a rebuild has ended twice");
        checker_.Require(!end.ok() || (end.value().instance >= executed &&
                                       deeds_.restores_begun >= restores + kSmids),
                         "a rebuild on node ", id_, " has succeeded without replacing the state");
        world_.Count(Text("rebuild: ", ToString(end.status().code())));
        *answer = end;
      },
      {timeout});
  return answer;
}

}  // namespace synod::sim
