#include "group/group.h"

#include <algorithm>
#include <optional>
#include <variant>

#include "base/check.h"
#include "base/overloaded.h"
#include "base/prefetch.h"
#include "base/text.h"

namespace synod {
namespace {

// Only a member's votes in the present version show what its state machines have executed.
Applier::Start ApplierStart(const GroupEnv& env, const Membership& membership,
                            const Recovered& recovered, const StoredCheckpoint& stored) {
  Applier::Start start{stored.checkpoint, stored.lost, /*whole_log=*/stored.trimmed == 0};
  const bool seated = membership.version == 0
                          ? env.cluster.founder
                          : membership.Seats(env.settings.self, env.settings.directory);
  if (!seated) return start;
  for (const Vote& vote : recovered.votes) {
    if (vote.lost || vote.ballot.membership_version < membership.version) continue;
    start.votes[vote.instance] = vote.value.digest();
  }
  return start;
}

std::uint64_t ReplayPointSpacing(const Checkpoints& checkpoints) {
  return std::clamp<std::uint64_t>(checkpoints.retain_bytes / 16, 1, 1 << 20);
}

}  // namespace

Group::Group(GroupId id, const GroupEnv& env, Membership membership, const Recovered& recovered,
             const StoredCheckpoint& stored, Vetting vetting, StateRecord state,
             StateMachines machines)
    : id_(id),
      env_(env),
      committer_(env.committers.Get(id)),
      reads_(id, env.queue_env, env.peers),
      replay_points_(stored.blank() ? std::vector<ApplyState>() : stored.ReplayPoints(),
                     ReplayPointSpacing(env.settings.checkpoints)),
      applier_(id, env.settings, env.services, env.scheduler, env.budgets.chosen, env.factory,
               env.alarm, std::move(machines), *committer_, reads_, replay_points_,
               board_.last_error, ApplierStart(env, membership, recovered, stored)),
      guard_(id, env.cluster, env.log, applier_, vetting),
      clock_(env.peer_clocks, env.services.clock, /*has_stamps=*/recovered.chosen.instance > 0),
      format_(id, clock_),
      instance_(id, env.settings, std::move(membership), env.peers, recovered, format_, env.output),
      messenger_(id, instance_.membership(), env.network),
      io_loop_(id, env.settings, env.budgets, env.admission, env.services.meter, *committer_,
               instance_, clock_, messenger_, applier_.results()),
      flusher_(id, env.output, env.log, env.heartbeats, messenger_),
      status_(id, env.settings.self, instance_, board_, env.counts, env.events, env.services),
      permits_(id, env.limiters, env.services.meter, instance_),
      barrier_(id, env.settings, env.grants, env.heartbeats, messenger_, instance_, reads_),
      master_calls_(id, env.settings, env.queue_env, env.peers, messenger_, instance_),
      notes_(id, env.settings, env.services, env.scheduler, env.budgets.calls,
             {instance_, io_loop_, messenger_, reads_, applier_}),
      wake_ups_(id, env, *committer_, applier_, clock_),
      members_(id, env, {instance_, messenger_, clock_, applier_, status_}),
      maintenance_(id, env,
                   {instance_, messenger_, clock_, applier_, guard_, replay_points_,
                    board_.last_error, status_},
                   stored, std::move(state)),
      dispatcher_(env.settings, env.budgets.chosen, env.output,
                  {instance_, io_loop_, *committer_, clock_, guard_, applier_, maintenance_,
                   board_.chosen}),
      api_(id, env.services, env.grants,
           {board_, clock_, reads_, applier_, notes_, master_calls_, members_.calls(),
            maintenance_}) {
  board_.chosen = instance_.chosen().instance;
  board_.durable = recovered.chosen.instance + recovered.votes.size();
  const Membership& members = instance_.membership();
  if (members.imposed() && board_.durable == members.since && members.IsVoter(env.settings.self)) {
    maintenance_->checkpointer().RequireJump(
        members.since, members.decided.round, [this](const Mark& to, bool terms_only) {
          terms_only ? format_.RaiseTerms(Term{to.instance}) : instance_.SkipTo(to);
        });
  }
  guard_.Open(members);
  clock_.SetVoters(members.voters);
  committer_->Reopen();
}

void Group::OnFailure(const Status& why, MachineFiles files) {
  files_ = files;
  applier_.Halt(GroupStopped(id_, why), Fault::Doubt::kNothing);
  committer_->Close(GroupStopped(id_, why));
}

// A caller who finds this node a member must get its result from this replica, so the proposals
// come back before the members are shown.
void Group::PublishMembers() {
  const Membership& members = membership();
  if (committer_->routed() &&
      (members.version == 0 || (instance_.seated() && members.arriving != env_.settings.self))) {
    committer_->SetSmids(env_.committers.Share(applier_.smids()));
    committer_->StopRouting();
    committer_->OnMasterChanged(io_loop_.master().has_value(), env_.services.clock.Now());
    if (!committer_->empty()) env_.scheduler.WakeToPropose(id_);
    drop_requested_ = false;
  }
  members_.Publish(/*serves=*/!stopped() && !maintenance_.halted());
}

void Group::OnSynced(std::uint64_t sync, InstanceId stored) {
  inbox_.SetSync(sync);
  if (stored > board_.durable) board_.durable.store(stored, std::memory_order_relaxed);
}

void Group::OnRelease(const Ballot& ballot, const Successor& successor) {
  instance_.OnRelease(ballot, successor);
}

void Group::OnFounded(const Membership& founders) {
  instance_.Found(founders);
  guard_.Open(instance_.membership());
  clock_.SetVoters(instance_.membership().voters);
}

void Group::OnNewDirectory() {
  applier_.ForgetVotes();
  members_.OnNewDirectory();
}

void Group::OnDamaged(InstanceId instance, const Status& why) {
  if (!stopped()) maintenance_->repairer().OnDamaged(instance, why);
}

void Group::OnDamaged(const Checkpoint& checkpoint, const Status& why) {
  maintenance_->checkpointer().OnDamaged(checkpoint, why);
}

void Group::OnPressure(InstanceId through) {
  maintenance_->checkpointer().OnPressure(std::min(through, instance_.chosen().instance));
}

void Group::WarmUp() const {
  Prefetch(state_);
  Prefetch(board_);
  Prefetch(inbox_);
  Prefetch(committer_);
  Prefetch(guard_);
  Prefetch(clock_);
  Prefetch(instance_);
  Prefetch(io_loop_);
  Prefetch(flusher_);
  Prefetch(status_);
  Prefetch(fork_detector_);
  Prefetch(members_.gossip());
  Prefetch(dispatcher_);
}

// A fast turn only moves values. It asks for a tick, which does whatever it has left undone.
TickNeed Group::Run(Time now, Turn turn, std::uint64_t random) {
  Prefetch(*committer_);  // WarmUp would have to wait for the pointer.
  guard_.BeginVetting();
  if (turn != Turn::kFast) ReportExecution();
  TakeInput(now);
  const bool fast = turn == Turn::kFast && MayRunFast();
  if (fast) MoveValues(now);
  if (fast && state_ == State::kSteady) {
    dispatcher_.ExecuteIfOverdue(now);
    Flush();
  } else if (!RunInFull(now, turn == Turn::kTick, random)) {
    return TickNeed::kNone;
  }
  return state_ == State::kSteady ? TickNeed::kSoon : TickNeed::kNext;
}

void Group::Enter(State next) {
  switch (next) {
    case State::kBusy:
      SYNOD_CHECK(!stopped());
      break;
    case State::kSteady:
    case State::kStopped:
      SYNOD_CHECK(state_ == State::kBusy);
      break;
    case State::kErased:
      SYNOD_CHECK(state_ == State::kStopped && (departing_ || membership().destroyed()));
      break;
  }
  state_ = next;
}

void Group::TakeInput(Time now) {
  MembershipGossip& gossip = members_.gossip();
  if (stopped()) {
    // It still follows its members, so that it can be removed or destroyed.
    inbox_.DrainMessages([&](const GroupInbox::Incoming& incoming) {
      if (!departing_) gossip.Screen(incoming.from, incoming.version, incoming.message);
    });
    return flusher_.FlushWhileStopped();
  }
  inbox_.RunTasks();
  if (const std::uint64_t sync = inbox_.TakeSync(); sync != 0) {
    if (guard_.OnSynced(sync)) dispatcher_.ExecuteNow();
    instance_.OnSynced(sync, now);
  }
  inbox_.DrainMessages([&](const GroupInbox::Incoming& incoming) {
    if (!gossip.Screen(incoming.from, incoming.version, incoming.message)) return;
    TrackMaster(now);
    Handle(incoming.from, incoming.message, now);
  });
  io_loop_.RetryDeferred(now);
}

// Each kind of GroupMessage goes to the part that handles it. The sender has the same membership.
void Group::Handle(NodeId from, const GroupMessage& message, Time now) {
  std::visit(
      Overloaded{
          [&](const Message& protocol) { HandleProtocol(from, protocol, now); },
          [&](const Forward& forward) { io_loop_.OnForward(forward); },
          [&](const ReadRequest& request) { barrier_.OnRequest(from, request.id); },
          [&](const ReadReply& reply) { barrier_.OnReply(reply); },
          [&](const HandOverRequest& request) { master_calls_.OnRequest(request, now); },
          [&](const NoteMessage& note) { notes_.OnNote(from, note); },
          [&](const ChangeRequest& request) { members_.server().OnRequest(from, request, now); },
          [&](const ChangeReply& reply) { members_.calls().OnReply(reply); },
          [&](const CheckpointRequest& request) {
            maintenance_->server().OnCheckpointRequest(from, request, now);
          },
          [&](const BlockRequest& request) {
            maintenance_->server().OnBlockRequest(from, request, now);
          },
          [&](const CheckpointOffer& offer) { maintenance_->receiver().OnOffer(from, offer, now); },
          [&](const BlockReply& reply) { maintenance_->receiver().OnBlock(from, reply, now); },
          [&](const CompareRequest& request) { maintenance_->comparer().OnRequest(request); },
          [&](const DigestReport& report) { maintenance_->comparer().OnReport(from, report); },
          [](const MembersNotice&) { /* The gossip has taken it. */ },
          [](const RoutingMessage&) { /* The node has taken it. */ },
      },
      message);
}

void Group::HandleProtocol(NodeId from, const Message& message, Time now) {
  if (const auto* announce = std::get_if<Announce>(&message)) {
    if (announce->probe) ReportExecution();
    fork_detector_.OnAnnounce(*announce, instance_.chosen().instance);
  } else if (const auto* page = std::get_if<Fetched>(&message)) {
    if (Maintenance* made = maintenance_.Find()) made->repairer().OnFetched(from, *page);
  }
  if (io_loop_.Receive(from, message, now)) return;
  TrackMaster(now);  // The early Accept may be a new master's, and must outlast the change.
  io_loop_.Defer(std::get<Accept>(message));
}

void Group::TrackMaster(Time now) {
  if (!io_loop_.TrackMaster(now)) return;
  Enter(State::kBusy);
  barrier_.OnMasterChanged();
  WakeWatchers();
}

void Group::WakeWatchers() {
  const ResultTable* const results = applier_.results().Find();
  if (results != nullptr && results->watched()) env_.scheduler.WakeWatchers(id_);
}

// Tells the Instance how far the state machines are, for its answers to the master's probes.
void Group::ReportExecution() {
  Execution execution = applier_.execution();
  instance_.set_ready(!execution.stuck);
  execution.stuck |= !status_.details().unusual->damage.ok();
  // With a peer's checkpoint from after the command, a skip would leave this replica no state.
  if (execution.failing && maintenance_->checkpointer().Holds(execution.position)) {
    const Checkpointer& checkpointer = maintenance_->checkpointer();
    execution = {std::max(execution.position, EndOf(checkpointer.recorded())), /*failing=*/false,
                 /*stuck=*/true};
  }
  instance_.set_execution(execution);
}

bool Group::MayRunFast() const {
  return state_ == State::kSteady && !fork_detector_.pending() &&
         io_loop_.master() == instance_.master() && !members_.has_news() && !instance_.diverged() &&
         !instance_.WantsToFetch() && !members_.gossip().owes_answers();
}

// The path of a value: out of the Instance first, which makes room in its window, and then into it.
void Group::MoveValues(Time now) {
  if (!dispatcher_.TakeChosen(now)) Enter(State::kBusy);
  io_loop_.SendValues(now);
  dispatcher_.AnnounceToOrigins();
  status_.PublishFollowers();
}

void Group::Flush() {
  SYNOD_CHECK(!stopped());
  guard_.OnOutput(flusher_.output(), board_.chosen);
  flusher_.Flush(/*stored=*/instance_.next_acceptable() - 1);
}

bool Group::RunInFull(Time now, bool tick, std::uint64_t random) {
  if (!stopped()) Enter(State::kBusy);
  dispatcher_.ExecuteNow();
  if (membership().destroyed()) return Erase(now, tick);
  if (departing_) return Depart(now, tick);

  // The Applier must know the membership's skips before it gets any value learned under it.
  if (!stopped()) maintenance_.TakeSkips();
  const Applier::Progress progress = applier_.progress();
  if (progress.doubt == Fault::Doubt::kLog) Stop(progress.stopped);
  if (instance_.diverged() || fork_detector_.FindsFork(progress)) {
    Stop(GroupStopped(id_, "by instance ", instance_.chosen().instance,
                      " its values differ from another replica's, so the group has two histories"));
  }
  bool needs_ticks = false;
  if (stopped()) {
    PublishMembers();
    if (status_.refusing()) DirectCalls(applier_.progress());
    needs_ticks = IdleWhileStopped(now, tick);
    needs_ticks |= members_.gossip().Advance(now, tick, /*curious=*/status_.leaving());
  } else {
    needs_ticks = Serve(progress, now, tick, random);
  }
  if (!MayDepart()) return needs_ticks;
  BeginDeparture();
  return Depart(now, tick);
}

// The full turn of a replica that takes part. The order of the steps carries safety.
bool Group::Serve(const Applier::Progress& progress, Time now, bool tick, std::uint64_t random) {
  // 1. Timers. New members count as a tick, since their first election starts from one.
  if (members_.has_news()) {
    tick = true;
    clock_.SetVoters(membership().voters);
    if (!instance_.seated()) io_loop_.DropDeferred();  // Nothing will fill the gap before them.
  }
  clock_.Observe(applier_.time(), now);
  if (tick) Tick(progress, now, random);

  // 2. All that can make or unmake a master. A forced new cluster has none before its jump.
  master_calls_.Ask(now);
  if (!maintenance_.jumping()) permits_.Advance(now);
  TrackMaster(now);

  // 3. Values. This publishes the followers, so a master that has lost its ballot has stopped its
  // lease before any later step tells a caller or a peer of that.
  MoveValues(now);

  // 4. Changes of members, which go by those followers, and the health of the state machines.
  if (maintenance_.jumping()) members_.ImposeSkip(progress.failing_command);
  members_.Serve(now, tick);
  io_loop_.set_paused(members_.server().draining());
  const bool supervising = maintenance_.Supervise(progress, now);
  if (progress.halted()) {
    reads_.AnswerFromLog(instance_.chosen().instance);
    master_calls_.calls().Abandon(progress.stopped);
  }

  // 5. The status, before any caller is answered: a caller must find there what it was told.
  PublishMembers();
  status_.PublishLag(/*behind=*/instance_.seated() && (!io_loop_.master() || instance_.behind()));
  status_.PublishMaster(io_loop_.master(), progress);

  // 6. The answers, and the wake-ups that are due.
  const StatusBoard::Details& shown = status_.details();
  const bool changing = members_.Answer(maintenance_.erasure_synced(), now, tick);
  const bool calls_wait = status_.refusing() && !DirectCalls(progress);
  master_calls_.Answer(shown.master, shown.term);
  barrier_.Advance(shown.followers, now);
  if (leads() && shown.master == env_.settings.self)
    wake_ups_.Advance(shown.term, membership(), now);

  // 7. The log and checkpoints.
  const bool tending =
      maintenance_.TendLog(progress, flusher_.output().page_requests, now) || permits_.NeedsTicks();

  // 8. The Instance's writes and messages, last, since any step above may have added some.
  Flush();

  const bool has_reads = reads_.Watch();
  const bool busy = has_reads || calls_wait || changing || tending || supervising ||
                    !master_calls_.calls().empty() || members_.server().NeedsTicks();
  if (!busy && shown.term != Term{} && members_.settled() && barrier_.idle() &&
      instance_.OnlyMovesValues()) {
    Enter(State::kSteady);
  }
  return busy || (instance_.NeedsTicks() && !permits_.AwaitsElection(now)) || io_loop_.has_values();
}

void Group::Tick(const Applier::Progress& progress, Time now, std::uint64_t random) {
  const Status& damage = status_.details().unusual->damage;
  const Status& trouble = damage.ok() ? progress.retrying : damage;  // A timeout names it.
  clock_.Refresh(now);
  const bool own = !committer_->routed();
  if (own) committer_->Tick(now, io_loop_.UnderWay(env_.peers), trouble);
  reads_.Tick(now, trouble);
  master_calls_.calls().Tick(now);
  if (Maintenance* made = maintenance_.Find()) made->ExpireCalls(now);
  instance_.Tick(now, random, /*values_wait=*/own && committer_->has_unsent());
}

// This node is no member, so its calls go to those that are. Proposals that were chosen before that
// get their results first, which no other replica has kept. False while a caller waits for one.
bool Group::DirectCalls(const Applier::Progress& progress) {
  const Status& why = status_.details().unusual->refusal;
  SYNOD_CHECK(!why.ok());
  master_calls_.calls().Abandon(why);
  if (Maintenance* made = maintenance_.Find()) made->AbandonCalls(why);
  reads_.Abandon(why);
  if (committer_->routed()) return true;
  const bool executes = progress.stopped.ok()
                            ? progress.whole_instances() < instance_.chosen().instance
                            : !applier_.closed();
  if (executes && committer_->awaits_outcomes()) return false;
  committer_->Route(why);
  return true;
}

void Group::Stop(const Status& why) {
  if (stopped()) return;
  CeaseWork(why);
  status_.PublishStop(why);
}

// The lease ends before the release goes out, which lets the followers elect another master.
void Group::CeaseWork(const Status& why) {
  Enter(State::kStopped);
  instance_.Resign();
  members_.gossip().WithholdMark();
  io_loop_.Stop();
  WakeWatchers();
  status_.PublishFollowers();
  status_.PublishLag(/*behind=*/false);
  status_.PublishMaster(std::nullopt, {});
  flusher_.FlushWhileStopped();
  applier_.Stop(why);
}

// Ends the calls, and gives back what the group holds of the node's budgets and limiters.
bool Group::IdleWhileStopped(Time now, bool tick) {
  const Status why = applier_.progress().stopped;
  SYNOD_CHECK(stopped() && !why.ok());
  inbox_.RunTasks();
  flusher_.output().Clear();
  permits_.Release();
  master_calls_.calls().Close(why);
  if (!membership().destroyed()) members_.calls().Close(why);
  members_.server().Stop();
  maintenance_->Stop(why);
  // The Applier ends proposals and reads on a worker, which a restore may keep for long.
  if (tick) {
    if (!committer_->routed()) committer_->Tick(now, /*under_way=*/false, Status::Ok());
    reads_.Tick(now, Status::Ok());
  }
  return !applier_.closed();
}

// The full turn of a group that has been destroyed.
bool Group::Erase(Time now, bool tick) {
  if (!stopped()) CeaseWork(Destroyed(id_));
  PublishMembers();
  IdleWhileStopped(now, tick);
  const bool erased_durably = maintenance_.erasure_synced();
  const bool changing = members_.Answer(erased_durably, now, tick);
  if (erased_durably) members_.calls().Close(status_.details().unusual->refusal);
  if (maintenance_->Erase() && state_ != State::kErased &&
      applier_.DestroyMachines([this] { status_.PublishDestruction(); })) {
    Enter(State::kErased);
  }
  return changing || state_ != State::kErased;
}

bool Group::MayDepart() const {
  return status_.refusing() && (drop_requested_ || env_.settings.live.drops_left_groups) &&
         members_.spared() && committer_->routed();
}

// Files that have stopped the group before they were vetted may be another cluster's. Those that
// are quarantined have passed that check.
void Group::BeginDeparture() {
  const bool own_files = guard_.vetting() == Vetting::kDone || applier_.progress().stopped.ok() ||
                         maintenance_->supervisor().quarantined();
  if (applier_.any_on_disk()) files_ = own_files ? MachineFiles::kToDelete : MachineFiles::kKept;
  if (!stopped()) {
    Enter(State::kBusy);
    CeaseWork(status_.details().unusual->refusal);
  }
  departing_ = true;
  status_.PublishStanding(/*recovering=*/false, /*leaving=*/false);
  status_.PublishDeparture();
  maintenance_->Stop(status_.details().unusual->refusal);
  maintenance_->Erase();
  env_.log.SaveDeparture(id_, membership(), files_);
}

// The full turn of a replica that is being dropped.
bool Group::Depart(Time now, bool tick) {
  IdleWhileStopped(now, tick);
  if (maintenance_->Erase() && state_ != State::kErased && applier_.DestroyMachines([] {})) {
    Enter(State::kErased);
  }
  return true;
}

}  // namespace synod
