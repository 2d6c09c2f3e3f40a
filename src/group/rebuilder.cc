#include "group/rebuilder.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/text.h"

namespace synod {

void Rebuilder::Advance(const Applier::Progress& progress, InstanceId checkpoint,
                        InstanceId unobtainable) {
  if (installed_ && progress.restores >= installed_->restores) {
    const Installed done = *std::exchange(installed_, std::nullopt);
    // Rare: a replica has been rebuilt.
    context_.repairs.AddReplica(Text("group ", group_,
                                     ": the state has been rebuilt from a peer's "
                                     "checkpoint at instance ",
                                     done.instance, ", since ",
                                     done.cause.ok() ? "a caller asked" : done.cause.message()));
    calls_.Finish(done.call, EndOf(done.instance));
  }
  const Membership& members = instance_.membership();
  if (!instance_.seated() && members.version != 0) {
    calls_.Abandon(Error(StatusCode::kNotMember, "this node is not a member of group ", group_));
  } else if (members.seats.size() == 1) {
    calls_.Abandon(Error(StatusCode::kInvalidArgument, "group ", group_,
                         " has no other member from which to rebuild this replica"));
  }

  Status damage = progress.damage;
  if (damage.ok() && unobtainable > progress.reached) {
    damage = Error(StatusCode::kCorruption, "instance ", unobtainable,
                   " is damaged, and no peer has it in its log");
  }
  if (damage_.ok() && !damage.ok()) {
    context_.reporter.Error("group ", group_,
                            members.seats.size() == 1
                                ? ": this replica is damaged, and has no peer: "
                                : ": this replica will be rebuilt from a peer: ",
                            damage.message());
  }
  damage_ = std::move(damage);

  // While a restore is being retried, the checkpoint that was just received may be damaged in turn.
  const bool restoring = installed_ && progress.failed_restore < installed_->restores;
  const bool wanted = (!damage_.ok() || (!calls_.empty() && !installed_)) && !restoring;
  at_least_ = wanted && instance_.seated()
                  ? std::max({InstanceId{1}, progress.reached, progress.opened_at, checkpoint,
                              unobtainable})
                  : 0;
  if (at_least_ == 0) {
    source_ = {};
  } else if (source_ == NodeId{} || !instance_.peers().IsUp(source_)) {
    TryAnotherSource();
  }
}

void Rebuilder::TryAnotherSource() {
  if (at_least_ == 0) return;
  std::vector<NodeId> sources = instance_.membership().Concerned();
  std::erase_if(sources, [&](NodeId node) {
    return node == context_.settings.self || !instance_.peers().IsUp(node);
  });
  const auto next = std::ranges::upper_bound(sources, source_);
  source_ = sources.empty() ? NodeId{} : next != sources.end() ? *next : sources.front();
}

void Rebuilder::Install(Applier& applier, std::shared_ptr<const Checkpoint> checkpoint) {
  const std::optional<Calls::Waiting> call = calls_.Front();
  const InstanceId instance = checkpoint->instance();
  const std::uint64_t restores = applier.Restore(std::move(checkpoint), call.has_value());
  if (call || !damage_.ok()) installed_ = {restores, instance, call ? call->id : 0, damage_};
  at_least_ = 0;
  source_ = {};
}

Status Rebuilder::Describe() const {
  if (damage_.ok()) return damage_;
  const bool waits = at_least_ != 0 && source_ == NodeId{};
  return Error(damage_.code(), damage_.message(),
               waits ? "; no other member is up from which to rebuild this replica"
                     : "; this replica is to be rebuilt from a peer's snapshot");
}

}  // namespace synod
