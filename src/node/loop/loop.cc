// The steps of a round.
#include "node/loop/loop.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "node/datadir/group_records.h"
#include "node/datadir/recovery.h"

namespace synod {
namespace {

constexpr int kPatienceLeases = 3;

ProtocolSettings SettingsFor(const Identity& identity, const Options& options,
                             const Tuning& tuning) {
  const Duration lease = options.lease;
  return {.self = identity.node,
          .directory = identity.directory,
          .start_count = identity.start_count,
          .window_instances = tuning.window_instances,
          .window_bytes = tuning.window_bytes,
          .page_bytes = tuning.page_bytes,
          .balance_masters = options.balance_masters,
          .mark_delay = lease / 500,
          .retry = lease / 10,
          .stagger = lease / 10,
          .patience = lease * kPatienceLeases,
          .per_mebibyte = lease,
          .start = identity.start};
}

Software SoftwareOf(const Options& options) {
  Software software{kRelease, options.application_version};
  for (const StateMachineEntry& entry : options.state_machines)
    software.smids.push_back(entry.smid);
  std::ranges::sort(software.smids);
  return software;
}

bool CarriesValuesToStore(const GroupMessage& message) {
  const auto* protocol = std::get_if<Message>(&message);
  return protocol != nullptr &&
         (std::holds_alternative<Accept>(*protocol) || std::holds_alternative<Fetched>(*protocol));
}

bool IsRoutine(const GroupMessage& message) {
  const auto* protocol = std::get_if<Message>(&message);
  if (protocol == nullptr) return std::holds_alternative<Forward>(message);
  return std::holds_alternative<Accept>(*protocol) || std::holds_alternative<Accepted>(*protocol) ||
         std::holds_alternative<Announce>(*protocol);
}

}  // namespace

Loop::Loop(const Options& options, const Runtime& runtime, Recovery& recovery, Log& log,
           Notifier& notifier, EventHub& events, const Reporter& reporter)
    : options_(options),
      runtime_(runtime),
      lease_(options.lease),
      tick_interval_(std::min<Duration>(lease_ / 20, std::chrono::milliseconds(10))),
      queue_bytes_(options.memory_budget_bytes / 8),
      identity_(std::move(recovery.identity)),
      log_(log),
      events_(events),
      random_(runtime.seed),
      memory_(std::move(recovery.sightings), lease_),
      post_(runtime.transport, identity_, memory_),
      grants_(identity_.node),
      software_(identity_.node, SoftwareOf(options), identity_.software),
      clocks_(identity_.node, runtime.clock, lease_ * kPatienceLeases),
      guard_(std::move(recovery.directory), identity_, options, quorums_, reporter,
             runtime.clock.Now()),
      directory_keeper_({runtime, reporter, identity_, guard_, memory_, log},
                        std::move(recovery.set_aside),
                        [this](Task chore) { PostChore(std::move(chore)); }),
      liveness_(identity_, options, runtime.clock.Now(),
                {runtime.transport, post_, grants_, quorums_, events, guard_, memory_, software_,
                 clocks_, runtime.clock},
                reporter),
      repairs_(reporter, Meter(options.metrics.get())),
      live_(options.limits, options.checkpoints.retain_bytes),
      context_{*this,
               liveness_,
               grants_,
               software_,
               clocks_,
               {runtime.clock, runtime.files, runtime.workers, runtime.snapshots, runtime.transfers,
                notifier, reporter, Meter(options.metrics.get()), halted_},
               repairs_,
               SerialExecutor(runtime.snapshots),
               MachineFactory(options.state_machines),
               {SettingsFor(identity_, options, runtime.tuning), live_, options.checkpoints,
                CheckpointDirectory(options.data_dir), options.digest_interval,
                runtime.tuning.batch_bytes, random_(), runtime.tuning.max_copy_bytes,
                options.disk_reserve_bytes + 3 * options.segment_bytes},
               Budgets(options.memory_budget_bytes),
               {NewLimiter(runtime.tuning.max_elections),
                NewLimiter((runtime.tuning.max_elections + 7) / 8),
                NewLimiter(runtime.tuning.max_fetches), NewLimiter(runtime.tuning.max_fetches),
                NewLimiter(options.checkpoints.max_concurrent),
                NewLimiter(options.checkpoints.max_concurrent), NewLimiter(1),
                NewLimiter(runtime.tuning.max_fetches),
                Throttle(options.checkpoints.transfer_bytes_per_second)},
               {.log_was_set_aside = recovery.was_set_aside}},
      maker_(context_),
      scrubber_(options, log, groups_, context_,
                [this](Task chore) { PostChore(std::move(chore)); }),
      founded_(!identity_.roster.empty()),
      runnable_(options.group_count),
      starved_(options.group_count),
      awaiting_heartbeat_(options.group_count),
      pacer_(tick_interval_ / 2),
      disk_speed_(lease_),
      damage_(options, runtime, reporter),
      priority_(options.master_priority),
      snapshot_{.at = runtime.clock.Now()},
      strand_(runtime.loop, runtime.tuning.inline_rounds, [this](Inbox& inbox) { Round(inbox); }) {
  alone_ = IsAlone(options_, identity_);
  NoteCluster();
  ShowStanding();
  snapshot_.directory = guard_.Describe();
}

void Loop::Round(Inbox& inbox) {
  // Read after the inbox was taken, so that a grant counts from no earlier than its request.
  const Time now = runtime_.clock.Now();
  const Ticket synced = synced_;
  if (const auto usage = std::exchange(inbox.usage, std::nullopt)) TakeUsage(*usage);
  if (inbox.on_handed_over) on_handed_over_ = std::move(inbox.on_handed_over);
  if (inbox.on_founded) on_founded_ = std::move(inbox.on_founded);
  leaving_ |= static_cast<bool>(on_handed_over_);
  liveness_.SetPriority(leaving_ ? 0 : priority_.load());
  CheckDisk(synced, now);
  AllowProposals(synced);
  TakeInbox(inbox, now);
  TakeSyncs(synced, now);
  TendDirectory(synced, now);
  const bool peers_changed = liveness_.Refresh(now);
  if (std::exchange(inbox.wake_all, false) || peers_changed) TickAll();
  disk_.set_aside(liveness_.StandsAside());
  if (std::vector<NodeId> full = liveness_.BlockingFullPeers(); full != full_peers_) {
    disk_.SetFullPeers(full_peers_ = std::move(full));
  }
  if (now >= next_tick_) {
    next_tick_ = now + tick_interval_;
    runnable_.Tick();
  }
  if (liveness_.TakeIdentityChange()) StoreIdentity();
  for (auto& [group, first] : maker_.TakeReady(now)) StartArrival(group, std::move(first));
  RunGroups(now);

  liveness_.SetBehind(context_.counts.behind > 0);
  const Time next_heartbeat = liveness_.SendHeartbeats(now);
  SendFrames();
  Write(now);
  if (!syncs_.empty()) waiting_since_ = std::min(waiting_since_, now);
  StartExecuting();
  FreeFinishedGroups();
  Pace(now);
  PublishSnapshot(now, peers_changed);
  if (on_handed_over_ && context_.counts.led == 0) std::exchange(on_handed_over_, nullptr)();
  if (on_founded_ && founded_) std::exchange(on_founded_, nullptr)();
  const Time next_tick = runnable_.needs_ticks() ? next_tick_ : kNever;
  const Time next_scrub = guard_.trusted() ? scrubber_.Advance(now) : kNever;
  SetTimer(now, std::min({next_heartbeat, next_tick, next_scrub, pacer_.until()}));
}

void Loop::TendDirectory(Ticket synced, Time now) {
  if (directory_keeper_.Advance(synced, now)) {
    context_.settings.directory = identity_.directory;
    NoteCluster();
    for (Group* group : groups_.All()) group->OnNewDirectory();
    TickAll();
  }
  ShowStanding();
}

// Calls wait for a directory to be confirmed. Otherwise they had better try another node.
void Loop::ShowStanding() {
  if (std::exchange(shown_standing_, guard_.standing()) == guard_.standing()) return;
  quorums_changed_ = true;
  const bool forked = guard_.standing() == DirectoryGuard::Standing::kForked;
  disk_.SetDirectoryRefusal(
      guard_.may_answer() ? Status::Ok()
                          : Status(forked ? StatusCode::kGroupStopped : StatusCode::kNotMember,
                                   guard_.Describe().message()));
}

void Loop::NoteCluster() {
  context_.cluster.id = ClusterIdOf(identity_.roster);
  context_.cluster.former_ids = identity_.former_clusters;
  context_.cluster.founder = FoundersOf(identity_).Seats(identity_.node, identity_.directory);
}

void Loop::CheckDisk(Ticket synced, Time now) {
  if (now >= next_log_tick_) {
    next_log_tick_ = now + std::chrono::milliseconds(50);
    const std::multiset<std::uint64_t>& sizes = context_.disk.checkpoint_sizes;
    log_.SetHeadroom(sizes.empty() ? 0 : *sizes.rbegin());
    log_.Tick();
  }
  if (syncs_.empty() || syncs_.front().ticket <= synced) waiting_since_ = kNever;
  if (guard_.standing() == DirectoryGuard::Standing::kUnreadable) {
    waiting_since_ = kNever;  // It has no log yet.
  } else {
    const bool was_slow = disk_speed_.slow();
    disk_speed_.Update(synced, now);
    if (disk_speed_.slow() != was_slow) {
      context_.services.reporter.Warning(
          was_slow ? "the disk is no longer slow"
                   : "the disk stays slow: this node hands over its groups");
    }
  }
  liveness_.SetSlow(disk_speed_.slow());
  const bool stalled =
      now >= After(std::min(waiting_since_, log_.busy_since()), lease_ * kPatienceLeases);
  if (std::exchange(stalled_, stalled) != stalled) {
    context_.services.reporter.Warning(
        stalled ? "the disk has stalled: this node stops leading and voting"
                : "the disk answers again");
  }
  liveness_.SetDisk(!stalled && !disk_.failed(), context_.disk.full,
                    /*whole=*/context_.counts.damaged == 0 && context_.counts.recovering == 0);
}

void Loop::TakeUsage(const LogUsage& usage) {
  if (std::exchange(context_.disk.full, usage.disk_full) != usage.disk_full) {
    TickAll();
    context_.services.reporter.Warning(usage.disk_full
                                           ? "the disk is nearly full: proposals are refused"
                                           : "the disk has room again");
  }
  context_.disk.tight = usage.disk_tight;
  for (const auto& [id, through] : usage.pins) {
    if (Group* group = Find(id)) {
      group->OnPressure(through);
      ScheduleFull(id);
    }
  }
}

void Loop::TakeInbox(Inbox& inbox, Time now) {
  for (Envelope& envelope : inbox.received) {
    guard_.Inspect(envelope, now);
    if (liveness_.Receive(envelope, now)) Deliver(envelope);
  }
  for (Task& chore : inbox.chores) chore();
  for (const GroupId group : inbox.woken) ScheduleFull(group);
  for (const GroupId group : inbox.proposing) {
    if (const Group* found = Find(group)) found->WarmUp();
    ScheduleFast(group);
  }
  for (auto& [group, task, pin] : inbox.posted) {
    Find(group)->OnTask(std::move(task));
    ScheduleFull(group);
  }
  if (std::exchange(inbox.timer, {}) >= timer_due_) timer_due_ = kNever;
  answering_ -= std::exchange(inbox.answered, 0);
  inbox.received.clear();
  inbox.received_bytes = 0;
  inbox.woken.clear();
  inbox.proposing.clear();
  inbox.posted.clear();
  inbox.chores.clear();
}

void Loop::Deliver(Envelope& envelope) {
  if (envelope.heartbeat) {
    for (const auto& [id, ballot, successor] : envelope.heartbeat->releases) {
      if (Group* group = Find(id)) {
        group->OnRelease(ballot, successor);
        Tick(id);
      }
    }
  }
  if (!guard_.trusted()) return;
  if (envelope.heartbeat_reply)
    awaiting_heartbeat_.Drain([this](GroupId group) { ScheduleFull(group); });
  const bool log_has_room =
      log_.backlog_bytes() < queue_bytes_ && !disk_.failed() && !liveness_.StandsAside();
  for (const Envelope::Item& item : envelope.items) {
    if (const Group* group = Find(item.group)) group->WarmUp();
  }
  for (Envelope::Item& item : envelope.items) {
    Group* group = Find(item.group);
    if (group == nullptr) {
      AnswerForAbsentGroup(envelope.from, item);
    } else if (log_has_room || !CarriesValuesToStore(item.message)) {
      IsRoutine(item.message) ? ScheduleFast(item.group) : ScheduleFull(item.group);
      group->OnMessage({envelope.from, item.version, std::move(item.message)});
    }
  }
}

void Loop::TakeSyncs(Ticket synced, Time now) {
  for (; !appended_.empty() && appended_.front().first <= synced; appended_.pop_front()) {
    context_.services.meter.Record(Series::kSyncStage, now - appended_.front().second);
  }
  for (; !syncs_.empty() && syncs_.front().ticket <= synced; syncs_.pop_front()) {
    auto& [ticket, group, sync, stored, pin, task] = syncs_.front();
    if (task) {
      Find(group)->OnTask(std::move(task));
      ScheduleFull(group);
    } else {
      Find(group)->WarmUp();
      Find(group)->OnSynced(sync, stored);
      ScheduleFast(group);
    }
  }
}

void Loop::TickAll() {
  for (const Group* group : groups_.All()) Tick(group->id());
}

void Loop::RunGroups(Time now) {
  runnable_.Drain([&](GroupId id, Turn turn) {
    Group* const group = Find(id);
    if (group == nullptr) return TickNeed::kNone;  // It was freed while it waited for a turn.
    running_ = group;
    ran_.push_back(group);
    const TickNeed need = group->Run(now, turn, turn == Turn::kTick ? random_() : 0);
    if (!group->finished()) return need;
    finished_.push_back(id);
    return TickNeed::kNext;  // In case that it is still pinned.
  });
  // The group that used up the round goes behind those that got nothing.
  if (const auto group = std::exchange(unsated_, std::nullopt)) starved_.Add(*group);
}

void Loop::SendFrames() {
  if (!context_.services.meter.on() || !last_proposer_) return post_.Flush();
  const Time began = runtime_.clock.Now();
  post_.Flush();
  context_.services.meter.Record(Series::kSendStage, runtime_.clock.Now() - began);
}

void Loop::Write(Time now) {
  const bool synced = unwritten_syncs_ > 0;
  if (!records_.empty()) {
    const Time began = context_.services.meter.on() ? runtime_.clock.Now() : Time{};
    const Ticket ticket = log_.Append(
        {std::make_move_iterator(records_.begin()), std::make_move_iterator(records_.end())},
        /*sync=*/unwritten_syncs_ > 0);
    records_.clear();
    if (context_.services.meter.on() && unwritten_syncs_ > 0) appended_.push_back({ticket, began});
    if (synced && guard_.trusted()) disk_speed_.OnAppend(ticket, log_.backlog_bytes(), now);
    if (last_proposer_ && synced) {
      last_proposal_ = ticket;
      proposed_as_master_ = context_.budgets.unchosen.used() > 0;
    }
    for (auto sync = syncs_.rbegin(); unwritten_syncs_ > 0; --unwritten_syncs_, ++sync) {
      sync->ticket = ticket;
    }
  }
  directory_keeper_.Store(/*voted=*/synced && guard_.trusted(), now);
  last_proposer_.reset();
  for (PageRequest& request : page_requests_) StartRead(std::move(request));
  page_requests_.clear();
}

}  // namespace synod
