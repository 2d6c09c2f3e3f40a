#include "node/loop/loop.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include "base/check.h"
#include "node/datadir/recovery.h"

namespace synod {
namespace {

constexpr Duration kLogTickInterval = std::chrono::milliseconds(50);

Duration TickInterval(const Options& options) {
  return std::min<Duration>(Duration(options.lease) / 20, std::chrono::milliseconds(10));
}

// An option that groups read is passed on here, or in LiveSettings if it can change.
GroupSettings SettingsFor(const NodeResources& node, const Identity& identity, std::uint64_t seed) {
  const Options& options = node.options;
  const Tuning& tuning = node.runtime.tuning;
  const Duration lease = options.lease;
  const ProtocolSettings protocol{.self = identity.node,
                                  .directory = identity.directory,
                                  .start_count = identity.start_count,
                                  .window_instances = tuning.window_instances,
                                  .window_bytes = tuning.window_bytes,
                                  .page_bytes = tuning.page_bytes,
                                  .balance_masters = options.balance_masters,
                                  .mark_delay = lease / 500,
                                  .retry = lease / 10,
                                  .stagger = lease / 10,
                                  .patience = PatienceFor(options),
                                  .per_mebibyte = lease,
                                  .start = identity.start};
  return {protocol,
          node.live,
          options.checkpoints,
          CheckpointDirectory(options.data_dir),
          options.digest_interval,
          tuning.batch_bytes,
          seed,
          tuning.max_copy_bytes,
          /*disk_floor_bytes=*/options.disk_reserve_bytes + 3 * options.segment_bytes,
          options.request_ids,
          &node.api,
          options.application_version};
}

Limiters LimitersFor(const Options& options, const Tuning& tuning, RunQueue& run_queue) {
  const auto limiter = [&](std::size_t permits) {
    return ConcurrencyLimiter(permits,
                              [&run_queue](GroupId group) { run_queue.Add(group, Turn::kFull); });
  };
  return {.elections = limiter(tuning.max_elections),
          .readmissions = limiter((tuning.max_elections + 7) / 8),
          .fetches = limiter(tuning.max_fetches),
          .replays = limiter(tuning.max_fetches),
          .checkpoints = limiter(options.checkpoints.max_concurrent),
          .receptions = limiter(options.checkpoints.max_concurrent),
          .streams = limiter(1),
          .value_repairs = limiter(tuning.max_fetches),
          .received_bytes = Throttle(options.checkpoints.transfer_bytes_per_second)};
}

}  // namespace

Loop::Loop(NodeResources& node, NodeControl& control, Log& log)
    : node_(node),
      control_(control),
      log_(log),
      run_queue_(node.options.group_count, node.runtime.tuning.round_ticks),
      limiters_(LimitersFor(node.options, node.runtime.tuning, run_queue_)),
      groups_(node.options.group_count, node.options.lease),
      runner_(groups_, run_queue_, TickInterval(node.options), node.runtime.seed),
      admission_(node.options.group_count, hold_, node.budgets.unchosen, run_queue_),
      inbox_(node.runtime.loop, node.runtime.workers.wake_ups(), node.runtime.tuning.inline_rounds,
             groups_, hold_, QueueBytesFor(node.options),
             [this](LoopInbox::Work& work) { MeasuredRound(work); }),
      writer_(log, inbox_, node.services, node.runtime.tuning.page_bytes,
              [this](GroupId group, InstanceId instance, const Status& why) {
                groups_.Find(group)->OnDamaged(instance, why);
              }),
      heartbeats_(node.options.group_count, control, run_queue_),
      settings_(SettingsFor(node, control.directory.identity(), runner_.Random())),
      queue_env_{node.services, inbox_, node.budgets.calls, node.budgets.answers},
      committer_env_{settings_, queue_env_, control.peers.software(), control.peers.liveness(),
                     control.directory},
      committers_(node.options.group_count, committer_env_),
      env_{.services = node.services,
           .budgets = node.budgets,
           .factory = node.factory,
           .digests = node.digests,
           .repairs = node.repairs,
           .events = node.events,
           .alarm = control.directory,
           .grants = control.peers.grants(),
           .peer_clocks = control.peers.clocks(),
           .peers = control.peers.liveness(),
           .software = control.peers.software(),
           .cluster = control.directory.cluster(),
           .disk = control.disk.usage(),
           .counts = control.counts,
           .settings = settings_,
           .scheduler = inbox_,
           .queue_env = queue_env_,
           .committers = committers_,
           .log = writer_,
           .network = control.peers,
           .heartbeats = heartbeats_,
           .admission = admission_,
           .limiters = limiters_,
           .output = output_},
      registry_(env_, {control.directory.identity(), control.peers.liveness(), groups_, runner_,
                       inbox_, writer_}),
      dispatcher_(groups_, run_queue_, heartbeats_, registry_),
      scrubber_(node.options, node.services, log, groups_, inbox_) {}

void Loop::OnLogDamage(GroupId log, InstanceId instance, const Status& why) {
  inbox_.PostChore([this, log, instance, why] {
    const GroupId group = log_ids().GroupOf(log);
    if (Group* found = groups_.Find(group)) {
      found->OnDamaged(instance, why);
      runner_.ScheduleFull(group);
    }
  });
}

// The leases end before the goodbye, after which the peers may elect other masters at once.
void Loop::Halt() {
  inbox_.Halt();
  for (Group* group : groups_.All()) group->Abdicate();
  control_.peers.SayGoodbye(node_.runtime.clock.Now());
  control_.directory.Close();
}

void Loop::MeasuredRound(LoopInbox::Work& work) {
  const Meter& meter = node_.services.meter;
  if (!meter.on()) return Round(work);
  const Duration before = node_.runtime.clock.ThreadTime();
  Round(work);
  meter.Record(Series::kLoopSeconds, node_.runtime.clock.ThreadTime() - before);
}

void Loop::Round(LoopInbox::Work& work) {
  // Read after the work was taken, so that a lease grant counts from no earlier than its request.
  const Time now = node_.runtime.clock.Now();
  const Ticket synced = inbox_.synced();
  const bool tick_all = work.tick_all;

  // 1. The disk's health, which decides what this round may store, and what it tells peers.
  if (work.usage) TakeUsage(*work.usage);
  CheckDisk(synced, now);
  admission_.BeginRound(hold_.Lifted(synced) && control_.peers.SomeMajorityKeepsUp());

  // 2. The input goes to the groups' inboxes. No group runs yet.
  ReceiveHeldVotes(synced, now);
  TakeWork(work, now);
  TakeSyncs(synced, now);

  // 3. The node itself, so that all turns see one identity and one view of the peers.
  const bool peers_changed = TendNode(now);
  if (peers_changed || tick_all) runner_.TickAll();
  runner_.TickIfDue(now);
  if (control_.peers.liveness().TakeIdentityChange() && control_.directory.StoreIdentity()) {
    control_.status.Invalidate();
    registry_.OnFounded();
  }
  registry_.StartCreated(now);
  const Time next_guest = guest_->Advance(now, peers_changed);

  // 4. The turns.
  runner_.Run(now, finished_);
  SYNOD_CHECK(output_.messages.empty() && output_.votes.empty() && output_.chosen.empty());
  NoteDepartures();
  TendRoster();

  // 5. The output. Heartbeats follow the turns, whose withdrawals and releases they carry. Frames
  // leave before the append, so that the peers' syncs overlap this node's: no message among them
  // depends on that append, since the Instance holds such ones until it hears of the sync.
  const Time next_heartbeat = control_.peers.SendHeartbeats(control_.counts, now);
  SendFrames();
  Write(now);

  // 6. The state machines come last, since waking the workers would delay the frames and the
  // append.
  StartExecuting();
  registry_.Free(finished_);
  finished_.clear();
  const Time next_deletion = registry_.departures().Advance(now);

  // 7. What other threads see, and when the next round is due.
  ReviewHold();
  control_.status.Publish(scrubber_.passes(), now);
  control_.peers.EndRound(control_.counts);
  control_.directory.EndRound();
  const Time next_scrub = control_.directory.guard().trusted() ? scrubber_.Advance(now) : kNever;
  if (run_queue_.has_due_ticks()) inbox_.RequestRound();
  inbox_.SetTimer(
      now, std::min({next_heartbeat, runner_.next_tick(), next_scrub, next_guest, next_deletion}));
}

void Loop::TakeUsage(const LogUsage& usage) {
  if (control_.disk.OnUsage(usage)) runner_.TickAll();
  for (const auto& [id, through] : usage.pins) {
    if (Group* group = groups_.Find(id)) {
      group->OnPressure(through);
      runner_.ScheduleFull(id);
    }
  }
}

void Loop::CheckDisk(Ticket synced, Time now) {
  DiskMonitor& disk = control_.disk;
  if (now >= next_log_tick_) {
    next_log_tick_ = now + kLogTickInterval;
    log_.SetHeadroom(disk.headroom());
    log_.Tick();
  }
  disk.Check(
      {.synced = synced,
       .progressed = !writer_.WaitsBeyond(synced),
       .has_log = control_.directory.guard().standing() != DirectoryGuard::Standing::kUnreadable,
       .busy_since = log_.busy_since()},
      now);
  Liveness& liveness = control_.peers.liveness();
  liveness.SetSlow(disk.slow());
  // A group is counted only in its turn, so the counts say nothing until each has had one.
  const bool whole =
      !run_queue_.sweeping() && control_.counts.damaged == 0 && control_.counts.recovering == 0;
  liveness.SetDisk(/*works=*/!disk.stalled() && !node_.disk.failed(), disk.usage().full, whole);
}

void Loop::ReceiveHeldVotes(Ticket synced, Time now) {
  if (!control_.directory.OnSynced(synced)) return;
  for (Envelope& envelope : control_.peers.liveness().TakeHeldVotes()) Receive(envelope, now);
}

void Loop::TakeWork(LoopInbox::Work& work, Time now) {
  for (Envelope& envelope : work.received) Receive(envelope, now);
  for (Task& chore : work.chores) chore();
  for (const GroupId group : work.woken) runner_.ScheduleFull(group);
  for (const GroupId group : work.proposing) runner_.ScheduleFast(group);
  for (const GroupId group : work.routing) guest_->OnProposals(group);
  for (const GroupId group : work.watched) guest_->OnReplicaNews(group);
  for (auto& [group, task, pin] : work.posted) runner_.GiveTask(group, std::move(task));
  work.Clear();
}

// The guard looks first: this very envelope may show the directory to be an old copy, and then no
// group may vote on what it brings.
void Loop::Receive(Envelope& envelope, Time now) {
  DirectoryGuard& guard = control_.directory.guard();
  Liveness& liveness = control_.peers.liveness();
  if (control_.roster.IsRetired(envelope.from)) {
    if (envelope.heartbeat) control_.roster.OnHeartbeat(envelope.from, *envelope.heartbeat);
    return;
  }
  guard.Inspect(envelope, now);
  if (!liveness.Receive(envelope, now)) return;
  dispatcher_.DeliverReleases(envelope);
  if (!guard.trusted()) return;
  const bool may_store = log_.backlog_bytes() < QueueBytesFor(node_.options) &&
                         !node_.disk.failed() && !liveness.StandsAside();
  dispatcher_.DeliverMessages(envelope, may_store, *guest_, now);
}

void Loop::TakeSyncs(Ticket synced, Time now) {
  writer_.TakeSynced(synced, now, [this](WriteBatcher::Waiter& waiter) {
    if (waiter.task) return runner_.GiveTask(waiter.group, std::move(waiter.task));
    runner_.GiveSync(waiter.group, waiter.sync, waiter.stored);
  });
}

// True if the view of the peers has changed.
bool Loop::TendNode(Time now) {
  LocalDirectory& directory = control_.directory;
  if (directory.Advance(control_.roster.own(), now)) {
    settings_.directory = directory.identity().directory;
    committers_.ChangeSession(settings_.directory);
    for (Group* group : groups_.All()) group->OnNewDirectory();
    runner_.TickAll();
  }
  const bool standing_changed = directory.PublishStanding();
  const bool peers_changed = control_.peers.Refresh(now);
  if (standing_changed || peers_changed) control_.status.Invalidate();
  return peers_changed;
}

// The identity goes to the log ahead of the round's records.
void Loop::NoteDepartures() {
  for (const auto& [group, departure] : writer_.TakeDepartures()) {
    registry_.departures().OnSaved(group, departure);
    if (std::exchange(control_.directory.identity().has_departures, true)) continue;
    control_.directory.StoreIdentity();
  }
}

void Loop::TendRoster() {
  RosterKeeper& keeper = control_.roster_keeper;
  if (const Group* const group = groups_.Find(kRosterGroup))
    keeper.Offer(group->membership().roster);
  if (keeper.Advance()) runner_.TickAll();
}

void Loop::SendFrames() {
  const Meter& meter = node_.services.meter;
  if (!meter.on() || !admission_.any_proposed()) return control_.peers.Flush();
  const Time began = node_.runtime.clock.Now();
  control_.peers.Flush();
  meter.Record(Series::kSendStage, node_.runtime.clock.Now() - began);
}

void Loop::Write(Time now) {
  const std::optional<Ticket> sync = writer_.Append();
  const bool voted = sync && control_.directory.guard().trusted();
  if (voted) control_.disk.OnAppend(*sync, log_.backlog_bytes(), now);
  admission_.OnAppend(sync);
  control_.directory.StoreProgress(voted, now);
  writer_.StartReads();
  if (writer_.has_waiters()) control_.disk.OnWaiting(now);
}

void Loop::StartExecuting() {
  runner_.StartExecuting(slices_);
  node_.runtime.workers.PostAll(slices_);
  slices_.clear();
}

void Loop::ReviewHold() {
  const bool lifted =
      admission_.EndRound({.synced = inbox_.synced(),
                           .slow = control_.disk.slow(),
                           .has_room = log_.backlog_bytes() < QueueBytesFor(node_.options) / 2});
  if (lifted) inbox_.OnHoldLifted(admission_.any_starved());
}

}  // namespace synod
