// A group's turn on the loop.
#include "group/group.h"

#include <algorithm>
#include <utility>

#include "base/overloaded.h"
#include "base/text.h"

namespace synod {

namespace {

// Only a member's votes in the present version show what its state machines have executed.
Applier::Start StartOf(const GroupContext& context, const Membership& membership,
                       const Recovered& recovered, const StoredCheckpoint& stored) {
  Applier::Start start{stored.checkpoint, stored.lost, /*whole_log=*/stored.trimmed == 0};
  const ProtocolSettings& settings = context.settings;
  const bool seated = membership.version == 0 ? context.cluster.founder
                                              : membership.Seats(settings.self, settings.directory);
  if (!seated) return start;
  for (const Vote& vote : recovered.votes) {
    if (vote.lost || vote.ballot.membership_version < membership.version) continue;
    start.votes[vote.instance] = vote.value.digest();
  }
  return start;
}

}  // namespace

Group::Group(GroupId id, GroupContext& context, Membership membership, const Recovered& recovered,
             const StoredCheckpoint& stored, Vetting vetting, StateRecord state,
             StateMachines machines)
    : id_(id),
      context_(context),
      committer_(id, context),
      reads_(id, context),
      replay_points_(
          stored.ReplayPoints(),
          std::clamp<std::uint64_t>(context.settings.checkpoints.retain_bytes / 16, 1, 1 << 20)),
      applier_(id, context, std::move(machines), committer_, reads_, replay_points_, last_error_,
               StartOf(context, membership, recovered, stored)),
      guard_(id, context, applier_, vetting),
      io_loop_(context),
      clock_(context.peer_clocks, context.services.clock,
             /*has_stamps=*/recovered.chosen.instance > 0),
      format_(clock_),
      instance_(id, context.settings, std::move(membership), context.peers, recovered, format_,
                context.output),
      messenger_(id, instance_.membership(), context.host),
      barrier_(id, context, instance_, reads_),
      master_calls_(id, context, instance_),
      gossip_(id, context, instance_),
      change_server_(id, context, instance_, applier_),
      member_calls_(id, context, instance_, change_server_),
      checkpointer_(id, context.settings, context.services, context.host, context.host,
                    context.queue_env, context.limiters.checkpoints, context.repairs, context.disk,
                    context.cluster, stored, applier_, replay_points_, last_error_),
      supervisor_(id, context.settings, context.services.reporter, context.host, context.host,
                  instance_, applier_, checkpointer_.store(), std::move(state)),
      comparer_(id, context.settings, context.services, context.host, messenger_, context.queue_env,
                context.digests, context.software, context.output, instance_, applier_, supervisor_,
                clock_),
      server_(id, context.settings, context.services, context.host, context.host, messenger_,
              context.peers, context.budgets.pages, context.limiters.streams, instance_,
              checkpointer_.store(), checkpointer_.taker(), supervisor_),
      repairer_(id, context.settings, context.services, context.host, messenger_, context.peers,
                context.limiters.value_repairs, context.repairs, instance_, checkpointer_.store(),
                replay_points_),
      rebuilder_(id, context.settings, context.services.reporter, context.queue_env,
                 context.repairs, instance_, applier_, checkpointer_.store(),
                 checkpointer_.trimmer(), supervisor_),
      receiver_(id, context.settings, context.services, context.host, messenger_, context.disk,
                context.limiters.receptions, context.limiters.received_bytes, instance_,
                checkpointer_.store(), rebuilder_, stored.has_incoming),
      log_reader_(id, context.settings, context.services.clock, context.host, context.queue_env,
                  context.limiters.replays, applier_, checkpointer_.store(), replay_points_,
                  instance_.membership()),
      election_(context.limiters.elections, id),
      fetch_(context.limiters.fetches, id),
      replay_(context.limiters.replays, id),
      chosen_(instance_.chosen().instance),
      durable_(recovered.chosen.instance + recovered.votes.size()) {
  const Membership& members = instance_.membership();
  if (members.imposed() && durable_ == members.since && members.IsVoter(context.settings.self)) {
    checkpointer_.RequireJump(
        members.since, members.decided.round, [this](const Mark& to, bool terms_only) {
          terms_only ? format_.RaiseTerms(Term{to.instance}) : instance_.SkipTo(to);
        });
  }
  guard_.Open(members);
  clock_.SetVoters(members.voters);
  PublishLog({});
}

// A routine turn only moves values. It asks for a tick, which does whatever it has left undone.
TickNeed Group::Run(Time now, Turn turn, std::uint64_t random) {
  guard_.BeginVetting();
  if (turn != Turn::kRoutine) TellExecution();
  stopped_ ? TakeNotices() : TakeInput(now);
  const bool routine = turn == Turn::kRoutine && StaysRoutine();
  if (routine) MoveValues(now);
  if (routine && calm_) {
    execute_now_ |= now >= execute_by_;
    Flush();
  } else if (!RunInFull(now, turn == Turn::kTick, random)) {
    return TickNeed::kNone;
  }
  return calm_ ? TickNeed::kSoon : TickNeed::kNext;
}

void Group::TellExecution() {
  Execution execution = applier_.execution();
  instance_.set_ready(!execution.stuck);
  execution.stuck |= !published_.damage.ok();
  // With a peer's checkpoint from after the command, a skip would leave this replica no state.
  if (execution.failing && checkpointer_.Holds(execution.position)) {
    execution = {std::max(execution.position, EndOf(checkpointer_.recorded())), false, true};
  }
  instance_.set_execution(execution);
}

bool Group::StaysRoutine() const {
  return calm_ && !past_term_ && master_ == instance_.master() &&
         version() == published_.members.version && !instance_.diverged() &&
         !instance_.WantsToFetch() && !gossip_.owes_answers();
}

bool Group::RunInFull(Time now, bool tick, std::uint64_t random) {
  calm_ = false;
  execute_now_ = true;
  if (instance_.membership().destroyed()) return Dissolve(now, tick);
  if (!stopped_) supervisor_.TakeSkips();
  const Applier::Progress progress = applier_.progress();
  if (progress.doubt == Fault::Doubt::kLog) Stop(progress.stopped);
  if (HasDiverged(progress)) {
    Stop(GroupStopped(id_, "by instance ", instance_.chosen().instance,
                      " its values differ from another replica's, so the group has two histories"));
  } else if (past_term_ && progress.reached >= past_term_->first) {
    past_term_.reset();
  }
  if (stopped_) {
    PublishMembers();
    const bool calls_wait = IdleWhileStopped(now, tick);
    return gossip_.Advance(now, tick, /*curious=*/false) || calls_wait;
  }
  if (version() != published_.members.version) {
    tick = true;
    clock_.SetVoters(instance_.membership().voters);
    if (!instance_.seated()) io_loop_.DropDeferred();  // Nothing will fill the gap before them.
  }
  clock_.Observe(applier_.time(), now);
  if (tick) {
    const Status& trouble = published_.damage.ok() ? progress.retrying : published_.damage;
    clock_.Refresh(now);
    committer_.Tick(now, /*under_way=*/window_bytes_ > 0 ||
                             (master_ && context_.peers.IsCongested(master_->member)),
                    trouble);
    reads_.Tick(now, trouble);
    comparer_.calls().Tick(now);
    master_calls_.calls().Tick(now);
    checkpointer_.calls().Tick(now);
    rebuilder_.calls().Tick(now);
    checkpointer_.exports().Tick(now);
    log_reader_.calls().Tick(now);
    instance_.Tick(now, random);
  }
  master_calls_.Ask(now);
  UseLimiters(now);
  TrackMaster(now);
  MoveValues(now);
  ServeChanges(progress, now, tick);
  const bool supervising = Supervise(progress, now);
  PublishMembers();
  PublishLag();
  PublishMaster(progress);
  const bool changing = AnswerChanges(now, tick);
  if (refusing_) AbandonCalls(progress);
  master_calls_.Answer(published_.master, published_.term);
  barrier_.Advance(published_.followers, now);
  const bool tending = TendLog(progress, now);
  Flush();
  const bool has_reads = reads_.Watch();
  const bool busy = has_reads || changing || tending || supervising ||
                    !master_calls_.calls().empty() || change_server_.NeedsTicks();
  calm_ = !busy && published_.term != Term{} && !refusing_ && !needs_former_ && barrier_.idle() &&
          instance_.OnlyMovesValues();
  return busy || instance_.NeedsTicks() || io_loop_.has_runs() || !committer_.empty();
}

// A mark behind this replica's own cannot be compared. But a replica that has executed the instance
// of a master's term record must have met that master's ballot. A later record proves nothing,
// since it may be an older master's that was recovered.
bool Group::HasDiverged(const Applier::Progress& progress) const {
  return instance_.diverged() || (past_term_ && progress.reached >= past_term_->first &&
                                  progress.term_instance() <= past_term_->first &&
                                  progress.term_ballot < past_term_->second);
}

// Compares the state with the other members', and looks after a replica that cannot execute. True
// if that needs ticks.
bool Group::Supervise(const Applier::Progress& progress, Time now) {
  const bool comparing = comparer_.Advance(progress, now);
  const bool busy = checkpointer_.busy() || comparer_.hashing();
  // The rebuilder judges by `progress`, so it must see a pending rebuild before that is begun.
  rebuilder_.FinishInstalled(progress);
  const bool supervising = supervisor_.Advance(progress, busy, now);
  PublishComparison();
  if (progress.halted()) {
    reads_.AnswerFromLog(instance_.chosen().instance);
    master_calls_.calls().Abandon(progress.stopped);
    if (!supervisor_.quarantined()) comparer_.calls().Abandon(progress.stopped);
  }
  // A caller who hears that this replica has diverged must find it stopped.
  comparer_.AnswerCalls();
  return comparing || supervising;
}

// True if that needs ticks.
bool Group::Repair(const Applier::Progress& progress, Time now) {
  const bool repairing = repairer_.Advance(now);
  if (repairer_.TakeRepair()) replay_again_at_ = {};
  const InstanceId unobtainable = repairer_.unobtainable();
  if (unobtainable <= progress.whole_instances()) checkpointer_.Discard(unobtainable);
  rebuilder_.Advance(progress, unobtainable);
  return repairing || rebuilder_.active() || !rebuilder_.calls().empty();
}

// True if that needs ticks.
bool Group::TendLog(const Applier::Progress& progress, Time now) {
  const bool repairing = Repair(progress, now);
  Replay(now);
  for (const auto& [peer, from] : context_.output.page_requests) server_.OnFetch(peer, from, now);
  // A checkpoint that was offered before a skip may hold the command, and one that came before the
  // skip was honored would be taken for such a one.
  const bool checks_skips =
      supervisor_.has_new_skips() && progress.stopped.ok() && progress.retrying.ok();
  if (checks_skips) receiver_.Stop();
  const bool receiving = checks_skips || receiver_.Advance(now);
  guard_.Advance(progress, receiver_.holds_state());
  const PeerNeeds needs = server_.Advance(progress, now);
  const bool checkpointing =
      progress.halted()
          ? checkpointer_.AdvanceHalted({progress.stopped, supervisor_.suspect(),
                                         comparer_.hashing(), instance_.chosen().instance},
                                        needs, now)
          : checkpointer_.Advance(progress, needs, now);
  PublishLog(progress);
  PublishDamage();
  if (version() != 0) {  // Until it has met its cluster, a node may be no member at all.
    if (!checkpointer_.adopting()) checkpointer_.AnswerCalls();  // The status must show it first.
    log_reader_.Advance(now);
  }
  return checkpointing || receiving || repairing || replay_again_at_ != Time{} ||
         (instance_.WantsToFetch() && !fetch_.in_line()) || server_.active() ||
         !log_reader_.calls().empty();
}

// It only gives back what it holds of the node's budgets and limiters. True if it needs ticks.
bool Group::IdleWhileStopped(Time now, bool tick) {
  const Status why = applier_.progress().stopped;
  io_loop_.RunTasks();
  context_.output.Clear();
  for (ConcurrencyLimiter::Permit* pass : {&election_, &fetch_, &replay_}) pass->Renew(false);
  master_calls_.calls().Close(why);
  if (!instance_.membership().destroyed()) member_calls_.Close(why);
  checkpointer_.Stop(why);
  change_server_.Stop();
  server_.Stop();
  receiver_.Stop();
  repairer_.Stop();
  rebuilder_.calls().Close(why);
  comparer_.Stop(why);
  PublishDamage();
  log_reader_.Stop(why);
  // These end on a worker, which a restore may keep for long.
  if (tick) {
    committer_.Tick(now, /*under_way=*/false, published_.damage);
    reads_.Tick(now, published_.damage);
  }
  return !applier_.closed();
}

void Group::TakeInput(Time now) {
  io_loop_.RunTasks();
  if (const std::uint64_t sync = std::exchange(synced_, 0); sync != 0) {
    execute_now_ |= guard_.OnSynced(sync);
    instance_.OnSynced(sync, now);
  }
  io_loop_.Drain([&](const IOLoop::Incoming& incoming) {
    if (!gossip_.Screen(incoming.from, incoming.version, incoming.message)) return;
    TrackMaster(now);
    Handle(incoming.from, incoming.message, now);
  });
  while (std::optional<Accept> accept = io_loop_.TakeDeferred(instance_.next_acceptable())) {
    const NodeId master = accept->ballot.member;
    instance_.Receive(master, *std::move(accept), now);
  }
}

void Group::Handle(NodeId from, const GroupMessage& message, Time now) {
  std::visit(
      Overloaded{
          [&](const Message& protocol) {
            const auto* announce = std::get_if<Announce>(&protocol);
            if (announce != nullptr && announce->probe) TellExecution();
            if (announce != nullptr && announce->proposed < instance_.chosen().instance &&
                announce->term != 0 && announce->term <= announce->chosen.instance) {
              past_term_.emplace(announce->term, announce->ballot);
            }
            if (const auto* page = std::get_if<Fetched>(&protocol))
              repairer_.OnFetched(from, *page);
            if (instance_.Receive(from, protocol, now)) return;
            TrackMaster(now);
            io_loop_.Defer(std::get<Accept>(protocol));
          },
          [&](const Forward& forward) {
            if (instance_.proposer() != nullptr) io_loop_.AddRun(forward.run);
          },
          [&](const ReadRequest& request) { barrier_.OnRequest(from, request.id); },
          [&](const ReadReply& reply) { barrier_.OnReply(reply); },
          [&](const CheckpointRequest& request) {
            server_.OnCheckpointRequest(from, request, now);
          },
          [&](const BlockRequest& request) { server_.OnBlockRequest(from, request, now); },
          [&](const CheckpointOffer& offer) { receiver_.OnOffer(from, offer, now); },
          [&](const BlockReply& reply) { receiver_.OnBlock(from, reply, now); },
          [&](const HandOverRequest& request) { master_calls_.OnRequest(request, now); },
          [&](const ChangeRequest& request) { change_server_.OnRequest(from, request, now); },
          [&](const ChangeReply& reply) { member_calls_.OnReply(reply); },
          [&](const CompareRequest& request) { comparer_.OnRequest(request); },
          [&](const DigestReport& report) { comparer_.OnReport(from, report); },
          [&](const NoteMessage& note) { OnNote(from, note); }, [](const MembersNotice&) {}},
      message);
}

// Whatever was on its way to or through the old master is sent again by those who wait for it.
void Group::TrackMaster(Time now) {
  const std::optional<Ballot> master = instance_.master();
  if (master == master_) return;
  master_ = master;
  timed_ = 0;
  calm_ = false;
  committer_.OnMasterChanged(master.has_value(), now);
  barrier_.OnMasterChanged();
  io_loop_.DropRuns();
  io_loop_.DropDeferred();
}

void Group::UseLimiters(Time now) {
  if (checkpointer_.jumping()) return;
  if (!instance_.standing() && election_.Renew(instance_.WantsToStand(now))) {
    context_.services.meter.Record(Series::kElections);
    instance_.Stand(now);
  }
  if (!instance_.fetching() && fetch_.Renew(instance_.WantsToFetch())) instance_.FetchNextPage(now);
}

// The place at the limiter is kept until the page is executed, which bounds the pages in memory.
void Group::Replay(Time now) {
  if (reading_page_ || applier_.holds_page() || checkpointer_.adopting()) return;
  if (now >= replay_again_at_) replay_again_at_ = {};
  const InstanceId chosen = instance_.chosen().instance;
  const std::optional<InstanceId> missing = applier_.Missing(chosen);
  if (!replay_.Renew(missing && replay_again_at_ == Time{}) || !missing) return;
  reading_page_ = true;
  context_.host.ReadPage(
      id_, *missing, chosen,
      [this, from = *missing](const Result<std::vector<Value>>& values) { OnPage(from, values); });
}

void Group::OnPage(InstanceId from, const Result<std::vector<Value>>& values) {
  reading_page_ = false;
  if (from <= checkpointer_.trimmed()) {
    // Rare: a checkpoint from a peer has overtaken the page.
    return;
  }
  if (values.ok() && applier_.AddPage(from, values.value())) return;
  if (!values.ok() && values.status().code() != StatusCode::kCorruption)
    context_.services.reporter.Warning("group ", id_,
                                       ": will read the log again: ", values.status());
  replay_again_at_ =
      context_.services.clock.Now() + (values.ok() ? 1 : 5) * context_.settings.retry;
}

void Group::OnFailure(const Status& why) {
  applier_.Halt(GroupStopped(id_, why), Fault::Doubt::kNothing);
}

void Group::Stop(const Status& why) {
  if (stopped_) return;
  context_.services.reporter.Error(why.message());
  CeaseWork(why);
  context_.host.Publish({.kind = EventKind::kGroupStopped, .group = id_, .status = why});
}

void Group::CeaseWork(const Status& why) {
  stopped_ = true;
  instance_.Resign();
  gossip_.WithholdMark();
  master_.reset();
  CountWindow();
  PublishFollowers();
  PublishLag();
  PublishMaster({});
  FlushWhileStopped();
  io_loop_.DropRuns();
  io_loop_.DropDeferred();
  applier_.Stop(why);
}

// Nothing is stored or sent but a new membership and the release.
void Group::FlushWhileStopped() {
  Output kept;
  kept.sync = context_.output.membership ? context_.output.sync : 0;
  kept.membership = std::move(context_.output.membership);
  kept.release = context_.output.release;
  context_.output.Clear();
  Store(kept);
}

void Group::Store(Output& output) {
  for (const NodeId master : output.withdrawals) context_.host.Withdraw(master);
  if (output.release) context_.host.AnnounceRelease(id_, *output.release, output.successor);
  context_.host.SaveOutput(id_, output, stored());
}

void Group::Flush() {
  Output& output = context_.output;
  guard_.OnOutput(output, chosen_);
  Store(output);
  for (Output::Outgoing& outgoing : output.messages) {
    messenger_.Send(outgoing.to, std::move(outgoing.message));
  }
  output.Clear();
}

}  // namespace synod
