// The calls that move masters, rebuild and compare replicas, and skip commands.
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
    api_->ResignAsync(group, std::move(done), {timeout});
  } else {
    api_->TransferMasterAsync(group, to, std::move(done), {timeout});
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
  api_->RebuildReplicaAsync(
      group,
      [this, answer, group, executed, restores = deeds_.restores_begun,
       held = operator_calls_](const Result<Position>& end) {
        checker_.Require(!answer->has_value(), "a rebuild has ended twice");
        // A replica that has stopped may be rebuilt from its own log.
        const ReleaseAuditor& releases = checker_.releases();
        const std::uint64_t machines = kSmids - (releases.any_old_release() ? 1 : 0);
        checker_.Require(
            !end.ok() || releases.MayStop(id_, group) ||
                (end.value().instance >= executed && deeds_.restores_begun >= restores + machines),
            "a rebuild on node ", id_, " has succeeded without replacing the state");
        world_.Count(Text("rebuild: ", ToString(end.status().code())));
        *answer = end;
      },
      {timeout});
  return answer;
}

std::shared_ptr<const std::optional<Result<Position>>> Host::Skip(GroupId group, Position position,
                                                                  const SkipOptions& options) {
  world_.Print("node ", id_, " skips ", position, " in group ", group, options.force ? "!" : "");
  auto answer = std::make_shared<std::optional<Result<Position>>>();
  api_->SkipCommandAsync(
      group, position,
      [this, answer, group, held = operator_calls_](const Result<Position>& end) {
        checker_.Require(!answer->has_value(), "a skip has ended twice");
        checker_.Require(!end.ok() || checker_.releases().IsPoison(group, end.value()),
                         "a sound command of group ", group, " has been skipped");
        world_.Count(Text("skip: ", ToString(end.status().code())));
        world_.Print("the skip on node ", id_, " ends: ", end.status());
        *answer = end;
      },
      options);
  return answer;
}

std::shared_ptr<const std::optional<Result<Comparison>>> Host::Compare(GroupId group,
                                                                       Duration timeout) {
  world_.Print("node ", id_, " compares group ", group);
  auto answer = std::make_shared<std::optional<Result<Comparison>>>();
  api_->CompareReplicasAsync(group,
                             [this, answer, held = operator_calls_](const Result<Comparison>& end) {
                               checker_.Require(!answer->has_value(),
                                                "a comparison has ended twice");
                               world_.Count(Text("comparison: ", ToString(end.status().code())));
                               *answer = end;
                             },
                             {timeout});
  return answer;
}

}  // namespace synod::sim
