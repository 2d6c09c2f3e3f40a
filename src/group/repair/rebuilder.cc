#include "group/repair/rebuilder.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/text.h"

namespace synod {

void Rebuilder::FinishInstalled(const Applier::Progress& progress) {
  if (!installed_) return;
  if (progress.restores >= installed_->restores) {
    // The end of the quarantine has yet to be durable.
    if (supervisor_.quarantined() && progress.stopped.ok()) return;
    const Installed done = *std::exchange(installed_, std::nullopt);
    // Rare: a replica has been rebuilt.
    repairs_.AddReplica(Text("group ", group_, ": the state has been rebuilt from ",
                             done.from_peer ? "a peer's checkpoint at" : "its own log after",
                             " instance ", done.instance, ", since ",
                             done.cause.ok() ? "a caller asked" : done.cause.message()));
    calls_.Finish(done.call, EndOf(done.instance));
  } else if (progress.halted() && !progress.reloading && !supervisor_.rebuild_pending()) {
    calls_.Finish(std::exchange(installed_, std::nullopt)->call, progress.stopped);
  }
}

// A sole member has only its own data. Any other member falls back on its own once every peer has
// failed it, and only if it has no checkpoint, as with state machines that have no snapshots. Its
// log is then as good as a peer's.
bool Rebuilder::MustRebuildAlone() const {
  if (instance_.membership().seats.size() == 1) return true;
  return failed_sources_ > 0 && failed_sources_ >= Sources().size() && store_.recorded() == 0 &&
         !store_.adopting();
}

// A halted replica takes no checkpoints, so its log would fill the disk while the others go on. A
// peer's checkpoint lets it trim, and leaves its state machines as they are.
bool Rebuilder::NeedsCheckpointToTrim(const Applier::Progress& progress) const {
  const InstanceId held = std::max(progress.reached, store_.recorded());
  return trimmer_.under_pressure() && !settings_.live.trimming_paused &&
         instance_.chosen().instance > held + settings_.window_instances;
}

void Rebuilder::Advance(const Applier::Progress& progress, InstanceId unobtainable) {
  // No caller can ask for a replica that is still arriving, and its state has served nobody here.
  if (supervisor_.quarantined() && instance_.membership().arriving == settings_.self &&
      !std::exchange(asked_on_arrival_, true)) {
    calls_.Add({}, nullptr, RebuildOptions().timeout);
  }
  AnswerWithoutPeers(progress);
  FindDamage(progress, unobtainable);
  at_least_ = NeededInstance(progress, unobtainable);
  if (at_least_ == 0) {
    source_ = {};
    failed_sources_ = 0;
    if (damage_.ok()) last_source_ = {};
  } else if (source_ == NodeId{} || !instance_.peers().IsUp(source_)) {
    NextSource();
  }
}

// Serves or ends the calls that no peer can help with.
void Rebuilder::AnswerWithoutPeers(const Applier::Progress& progress) {
  const bool halted = progress.halted();
  if (const auto call = calls_.Front();
      call && halted && !installed_ && applier_.CanReload() && MustRebuildAlone()) {
    // Rare: a halted replica is rebuilt from its own log.
    const bool sole = instance_.membership().seats.size() == 1;
    supervisor_.Rebuild(sole || !supervisor_.quarantined() ? Applier::OwnFiles::kKeep
                                                           : Applier::OwnFiles::kRefuse);
    installed_ = {applier_.next_restore(), store_.instance(), call->id, {}, false};
  }
  const Membership& members = instance_.membership();
  if (!instance_.seated() && members.version != 0) {
    calls_.Abandon(Error(StatusCode::kNotMember, "this node is not a member of group ", group_));
  } else if (members.seats.size() == 1 && !halted && !installed_) {
    calls_.Abandon(Error(StatusCode::kInvalidArgument, "group ", group_,
                         " has no other member from which to rebuild this replica"));
  }
}

void Rebuilder::FindDamage(const Applier::Progress& progress, InstanceId unobtainable) {
  Status damage = progress.damage;
  if (damage.ok() && unobtainable > progress.reached) {
    damage = Error(StatusCode::kCorruption, "instance ", unobtainable,
                   " is damaged, and no peer has it in its log");
  }
  if (progress.halted()) damage = Status::Ok();
  if (damage_.ok() && !damage.ok()) {
    reporter_.Error("group ", group_,
                    instance_.membership().seats.size() == 1
                        ? ": this replica is damaged, and has no peer: "
                        : ": this replica will be rebuilt from a peer: ",
                    damage.message());
  }
  damage_ = std::move(damage);
}

// The instance that a peer's checkpoint must cover, or zero if none is needed.
InstanceId Rebuilder::NeededInstance(const Applier::Progress& progress,
                                     InstanceId unobtainable) const {
  // While a restore is being retried, the checkpoint that was just received may be damaged in turn.
  const bool restoring = installed_ && progress.failed_restore < installed_->restores;
  const bool to_trim = progress.halted() && !installed_ &&
                       instance_.membership().seats.size() > 1 && NeedsCheckpointToTrim(progress);
  const bool wanted = !damage_.ok() || to_trim || (!calls_.empty() && !installed_);
  if (!wanted || restoring || !instance_.seated()) return 0;
  return std::max({InstanceId{1}, progress.reached, progress.opened_at,
                   store_.recorded() + (to_trim && calls_.empty() ? 1 : 0), unobtainable});
}

bool Rebuilder::CanUse(const Checkpoint& checkpoint) const {
  if (at_least_ == 0 || checkpoint.instance() < std::max(at_least_, store_.recorded()))
    return false;
  const std::optional<Smid> awaited = applier_.progress().awaited;
  return !awaited || checkpoint.manifest().machines.contains(*awaited);
}

void Rebuilder::TryAnotherSource() {
  if (at_least_ == 0) return;
  ++failed_sources_;
  NextSource();
}

std::vector<NodeId> Rebuilder::Sources() const {
  std::vector<NodeId> sources = instance_.membership().Concerned();
  std::erase_if(sources, [&](NodeId node) {
    return node == settings_.self || !instance_.peers().IsUp(node);
  });
  return sources;
}

void Rebuilder::NextSource() {
  const std::vector<NodeId> sources = Sources();
  const auto next = std::ranges::upper_bound(sources, last_source_);
  source_ = sources.empty() ? NodeId{} : next != sources.end() ? *next : sources.front();
  last_source_ = source_;
}

void Rebuilder::Install(std::shared_ptr<const Checkpoint> checkpoint) {
  const std::optional<Calls::Waiting> call = calls_.Front();
  const InstanceId instance = checkpoint->instance();
  if (call && applier_.progress().halted()) supervisor_.Rebuild(Applier::OwnFiles::kReplace);
  const std::uint64_t restores = applier_.Restore(std::move(checkpoint), call.has_value());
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
