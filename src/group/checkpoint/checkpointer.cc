#include "group/checkpoint/checkpointer.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/text.h"

namespace synod {

Checkpointer::Checkpointer(GroupId group, const GroupSettings& settings, const Services& services,
                           Scheduler& scheduler, GroupLog& log, const CallQueueEnv& queue_env,
                           ConcurrencyLimiter& limiter, RepairCounter& repairs, DiskUsage& disk,
                           const ClusterIdentity& cluster, const StoredCheckpoint& stored,
                           Applier& applier, ReplayPoints& replay_points, LastError& last_error)
    : state_(applier),
      store_(group, settings, services, log, repairs, disk, replay_points, stored),
      trimmer_(settings, disk, replay_points, store_),
      writer_(group, settings, services, scheduler, state_, store_),
      taker_(group, settings, services, queue_env, state_, store_, writer_, last_error),
      exporter_(group, queue_env, state_, store_, writer_),
      jumper_(group, services, cluster, state_, store_, taker_),
      permit_(limiter, group) {}

bool Checkpointer::Advance(const Applier::Progress& progress, const PeerNeeds& needs, Time now) {
  store_.RemoveRetired();
  trimmer_.RenewPeerPin(progress, needs);
  NoteRejection(progress);
  if (needs.peer == NodeId{}) taker_.OnNoPeerBehind();

  // 1. One checkpoint at a time. Nor is the log trimmed meanwhile, since the checkpoint under way
  //    must list the trim point among its replay points.
  if (taking() || store_.adopting()) return !calls().empty() || !exports().empty();
  const bool can_take =
      progress.ready && progress.retrying.ok() && progress.reached >= store_.recorded();

  // 2. A forced new cluster does nothing else until it has jumped.
  if (jumper_.pending()) {
    if (permit_.Renew(can_take && !taker_.backing_off(now) && jumper_.CanJump(progress))) {
      jumper_.JumpInstance(progress);
    }
    return true;
  }

  // 3. Trim, but not behind a checkpoint that is damaged, or that the state machines have yet to
  //    start from: the log may be all that is left.
  if (progress.ready && store_.damage().ok()) trimmer_.Trim();

  // 4. A stream writes no files, so it needs no permit. Streams have their own limiter.
  if (needs.stream && can_take && !writer_.streaming()) {
    permit_.Renew(false);
    writer_.Stream(needs.stream, FreezeMode::kComplete);
    return true;
  }

  // 5. A checkpoint for a backup goes before the replica's own.
  if (!taker_.failure().ok()) trimmer_.OnCheckpointFailing(taker_.failure());
  const bool has_snapshots = !taker_.unsupported();
  const bool due = has_snapshots && (taker_.IsDue(progress, needs) ||
                                     trimmer_.CheckpointWouldRelievePressure(progress));
  const std::optional<Exports::Waiting> backup = exports().Front();
  const bool can_export = backup && exporter_.CanStart(progress);
  if (permit_.Renew(can_take && (can_export || (due && !taker_.backing_off(now))))) {
    can_export ? exporter_.Start(*backup)
               : taker_.Take(needs.checkpoint ? FreezeMode::kComplete : FreezeMode::kLocal);
  }

  const bool pressure_awaits_execution =
      has_snapshots && trimmer_.pressure() > std::max(instance(), progress.whole_instances());
  return (due && !permit_.in_line()) || pressure_awaits_execution || !calls().empty() || backup ||
         store_.has_retired();
}

// The checkpoint that the state machines could not start from counts as damaged, unless a restore
// has replaced it since.
void Checkpointer::NoteRejection(const Applier::Progress& progress) {
  if (!progress.rejected || std::exchange(rejection_seen_, true)) return;
  if (!store_.current() || progress.restores != 0) return;
  store_.OnDamaged(*store_.current(),
                   {StatusCode::kCorruption, "the state could not start from the last one"});
}

// A halted replica trims nothing, and writes a checkpoint only for a backup or a peer.
bool Checkpointer::AdvanceHalted(const Halt& halt, const PeerNeeds& needs, Time now) {
  store_.RemoveRetired();
  trimmer_.ReleasePeerPin();
  calls().Abandon(halt.why);
  exporter_.OnHalted(halt.chosen);
  const std::optional<Exports::Waiting> backup = exports().Front();
  if (busy() || halt.reloads) return backup.has_value();
  permit_.Renew(false);
  if (needs.peer == NodeId{}) taker_.OnNoPeerBehind();
  taker_.ExpireFailure(now);  // So the next peer that asks has a checkpoint tried again.
  const bool can_reload = !halt.hashing && state_.CanReload();
  if (backup) {
    exporter_.StartHalted(*backup, halt.why, halt.suspect, can_reload);
    return true;
  }
  if ((needs.checkpoint || needs.stream) && store_.CanBeCompleted() && can_reload) {
    // Rare: a halted replica copies its on-disk state machines for a peer.
    needs.stream ? writer_.Stream(needs.stream, FreezeMode::kReloaded)
                 : taker_.Take(FreezeMode::kReloaded);
  }
  return store_.has_retired();
}

std::string Checkpointer::DescribePin() const {
  if (pin() == LogPin::kPeer) return Text("node ", trimmer_.pinning_peer(), " is catching up");
  return taker_.failure().ok() ? std::string() : taker_.failure().ToString();
}

void Checkpointer::Stop(const Status& why) {
  trimmer_.ReleasePeerPin();
  taker_.Stop(why);
  exports().Shut(why);
  permit_.Renew(false);
}

void Checkpointer::Erase() {
  store_.RemoveRetired();
  store_.Erase();
}

}  // namespace synod
