#include "group/maintenance.h"

#include <optional>
#include <utility>

#include "base/text.h"

namespace synod {

Maintenance::Maintenance(GroupId group, const GroupEnv& env, const Parts& parts,
                         LogReplayer& replayer, const StoredCheckpoint& stored, StateRecord state,
                         Time started)
    : instance_(parts.instance),
      guard_(parts.guard),
      status_(parts.status),
      replayer_(replayer),
      checkpointer_(group, env.settings, env.services, env.scheduler, env.log, env.queue_env,
                    env.limiters.checkpoints, env.repairs, env.disk, env.cluster, stored,
                    parts.applier, parts.replay_points, parts.last_error),
      supervisor_(group, env.settings, env.services.reporter, env.log, env.events, parts.instance,
                  parts.applier, checkpointer_.store(), std::move(state)),
      comparer_(group, env.settings, env.services, env.scheduler, parts.messenger, env.queue_env,
                env.digests, env.software, env.output, parts.instance, parts.applier, supervisor_,
                parts.clock),
      server_(group, env.settings, env.services, env.scheduler, env.log, parts.messenger, env.peers,
              env.budgets.pages, env.limiters.streams, parts.instance, checkpointer_.store(),
              checkpointer_.taker(), supervisor_),
      repairer_(group, env.settings, env.services, env.log, parts.messenger, env.peers,
                env.limiters.value_repairs, env.repairs, parts.instance, checkpointer_.store(),
                parts.replay_points),
      rebuilder_(group, env.settings, env.services.reporter, env.queue_env, env.repairs,
                 parts.instance, parts.applier, checkpointer_.store(), checkpointer_.trimmer(),
                 supervisor_),
      receiver_(group, env.settings, env.services, env.scheduler, parts.messenger, env.disk,
                env.limiters, parts.instance, checkpointer_.store(), rebuilder_,
                stored.has_incoming, started),
      log_reader_(group, env.settings, env.services.clock, env.log, env.queue_env,
                  env.limiters.replays, parts.applier, checkpointer_.store(), parts.replay_points,
                  parts.instance.membership()) {}

void Maintenance::Open() {
  supervisor_.Open();
  PublishLog();
}

bool Maintenance::Supervise(const Applier::Progress& progress, Time now) {
  const bool comparing = comparer_.Advance(progress, now);
  const bool state_in_use = checkpointer_.busy() || comparer_.hashing();

  // The Rebuilder judges by `progress`, so it must see a pending rebuild before that is begun.
  rebuilder_.FinishInstalled(progress);
  const bool supervising = supervisor_.Advance(progress, state_in_use, now);

  // A caller who hears that this replica has diverged must find it quarantined in the status.
  status_.PublishQuarantine(supervisor_.quarantined());
  if (std::optional<Comparison> news = comparer_.TakeNews()) {
    status_.PublishComparison(*std::move(news));
  }
  if (progress.halted() && !supervisor_.quarantined()) comparer_.calls().Abandon(progress.stopped);
  comparer_.AnswerCalls();
  return comparing || supervising;
}

bool Maintenance::TendLog(const Applier::Progress& progress,
                          const std::vector<Output::PageRequest>& fetches, Time now) {
  replayer_.Watch(checkpointer_.store());
  const bool repairing = Repair(progress, now);
  replayer_.Advance(instance_.chosen().instance, now);
  for (const auto& [peer, from] : fetches) server_.OnFetch(peer, from, now);
  const bool receiving = Receive(progress, now);

  // The Checkpointer must know what peers still need before it trims.
  const PeerNeeds needs = server_.Advance(progress, now);
  const bool checkpointing =
      progress.halted() ? checkpointer_.AdvanceHalted(
                              {progress.stopped, supervisor_.suspect(), supervisor_.reloads(),
                               comparer_.hashing(), instance_.chosen().instance},
                              needs, now)
                        : checkpointer_.Advance(progress, needs, now);

  // The status shows a checkpoint before its caller hears of it.
  status_.PublishRestore(progress.restored);
  PublishLog();
  status_.PublishDamage(DescribeDamage());
  if (instance_.membership().version != 0) {  // Until then, this node may be no member at all.
    if (!checkpointer_.adopting()) checkpointer_.AnswerCalls();
    log_reader_.Advance(now);
  }
  return checkpointing || receiving || repairing || replayer_.NeedsTicks() || server_.active() ||
         !log_reader_.calls().empty();
}

// True if that needs ticks.
bool Maintenance::Repair(const Applier::Progress& progress, Time now) {
  const bool repairing = repairer_.Advance(now);
  if (repairer_.TakeRepair()) replayer_.RetryNow();
  const InstanceId unobtainable = repairer_.unobtainable();
  if (unobtainable <= progress.whole_instances()) checkpointer_.Discard(unobtainable);
  rebuilder_.Advance(progress, unobtainable);
  return repairing || rebuilder_.active() || !rebuilder_.calls().empty();
}

// Pulls a checkpoint from a peer, if one is needed. True if that needs ticks.
bool Maintenance::Receive(const Applier::Progress& progress, Time now) {
  // No checkpoint is taken in while the state is checked against a newly skipped command. One that
  // was offered before the skip may hold the command, and any that came now would look like that.
  const bool checks_skips =
      supervisor_.has_new_skips() && progress.stopped.ok() && progress.retrying.ok();
  if (checks_skips) receiver_.Stop();
  const bool receiving = checks_skips || receiver_.Advance(now);
  guard_.Advance(progress, receiver_.holds_state());
  return receiving;
}

// The gravest damage that waits for repair, or OK.
Status Maintenance::DescribeDamage() const {
  if (const InstanceId open = instance_.undecidable(); open != 0) {
    return Error(
        StatusCode::kCorruption, "no master can be elected: a damaged vote leaves open what ",
        "was chosen at instance ", open, ", and the voters that can be reached do not settle it");
  }
  Status damage = rebuilder_.Describe();
  if (damage.ok()) damage = repairer_.Describe();
  if (damage.ok()) damage = checkpointer_.damage();
  const InstanceId lost = instance_.lost_vote();
  if (!damage.ok() || lost == 0 || !instance_.seated()) return damage;
  return Error(StatusCode::kCorruption, "this node's vote for instance ", lost,
               " is damaged, and waits for the other voters to decide that instance");
}

void Maintenance::PublishLog() {
  // The trim that goes with a peer's checkpoint counts only once that checkpoint is durable.
  if (checkpointer_.adopting()) return;
  status_.PublishLog({checkpointer_.instance(), checkpointer_.trimmed(), checkpointer_.pin(),
                      checkpointer_.DescribePin()});
}

void Maintenance::Stop(const Status& why) {
  replayer_.Watch(checkpointer_.store());
  replayer_.Stop();
  checkpointer_.Stop(why);
  server_.Stop();
  receiver_.Stop();
  repairer_.Stop();
  rebuilder_.calls().Close(why);
  comparer_.Stop(why);
  status_.PublishDamage(Status::Ok());
  log_reader_.Stop(why);
}

bool Maintenance::Erase() {
  checkpointer_.Erase();
  return checkpointer_.erased() && !comparer_.hashing();
}

void Maintenance::ExpireCalls(Time now) {
  comparer_.calls().Tick(now);
  checkpointer_.calls().Tick(now);
  rebuilder_.calls().Tick(now);
  checkpointer_.exports().Tick(now);
  log_reader_.calls().Tick(now);
}

void Maintenance::CloseCalls(const Status& why) {
  checkpointer_.calls().Close(why);
  rebuilder_.calls().Close(why);
  comparer_.calls().Close(why);
  checkpointer_.exports().Close(why);
  log_reader_.calls().Close(why);
}

void Maintenance::AbandonCalls(const Status& why) {
  checkpointer_.calls().Abandon(why);
  log_reader_.calls().Abandon(why);
  comparer_.calls().Abandon(why);
}

}  // namespace synod
