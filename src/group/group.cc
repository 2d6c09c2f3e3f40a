// A group's turn on the loop.
#include "group/group.h"

#include <algorithm>
#include <utility>

#include "base/overloaded.h"
#include "base/text.h"

namespace synod {

Group::Group(GroupId id, GroupContext& context, Membership membership, const Recovered& recovered,
             const StoredCheckpoint& stored, StateMachines machines)
    : id_(id),
      context_(context),
      committer_(id, context),
      reads_(id, context),
      waypoints_(
          stored.Waypoints(),
          std::clamp<std::uint64_t>(context.checkpoint_settings.retain_bytes / 16, 1, 1 << 20)),
      applier_(id, context, std::move(machines), committer_, reads_, waypoints_),
      io_loop_(context),
      instance_(id, context.settings, std::move(membership), context.peers, recovered,
                context.format, context.output),
      barrier_(id, context, instance_, reads_),
      master_calls_(id, context, instance_),
      herald_(id, context, instance_),
      change_server_(id, context, instance_),
      member_calls_(id, context, instance_, change_server_),
      checkpointer_(id, context, stored, applier_, waypoints_),
      server_(id, context, instance_, checkpointer_),
      receiver_(id, context, instance_, applier_, checkpointer_, stored.has_incoming),
      log_reader_(id, context, applier_, checkpointer_, waypoints_),
      election_(context.elections, id),
      fetch_(context.fetches, id),
      replay_(context.replays, id),
      chosen_(instance_.chosen().instance) {
  PublishLog({});
}

bool Group::Run(Time now, bool tick, std::uint64_t random) {
  stopped_ ? TakeNotices() : TakeInput(now);
  if (instance_.membership().destroyed()) return Dissolve(now, tick);
  const Applier::Progress progress = applier_.progress();
  if (!progress.stopped.ok()) Stop(progress.stopped);
  if (instance_.diverged()) {
    Stop(Error(StatusCode::kGroupStopped, "group ", id_, " has stopped on this node: by instance ",
               instance_.chosen().instance, " its values differ from another replica's"));
  }
  if (stopped_) {
    PublishMembers();
    const bool calls_wait = IdleWhileStopped(now, tick);
    return herald_.Advance(now, tick, /*curious=*/false) || calls_wait;
  }
  if (version() != published_.members.version) {
    tick = true;
    if (!instance_.seated()) io_loop_.DropDeferred();  // Nothing will fill the gap before them.
  }
  if (tick) {
    committer_.Tick(now, /*under_way=*/window_bytes_ > 0 ||
                             (master_ && context_.peers.IsCongested(master_->member)));
    reads_.Tick(now);
    master_calls_.calls().Tick(now);
    checkpointer_.calls().Tick(now);
    log_reader_.calls().Tick(now);
    instance_.Tick(now, random);
  }
  master_calls_.Ask(now);
  UseGates(now);
  NoteMaster(now);
  TakeChosen(now);
  CountWindow();
  SendProposals(now);
  for (const NodeId origin : waiting_origins_) instance_.AnnounceTo(origin);
  waiting_origins_.clear();
  PublishFollowers();
  ServeChanges(now, tick);
  PublishMembers();
  PublishMaster(progress);
  const bool changing = AnswerChanges(now, tick);
  if (refusing_) AbandonCalls(progress);
  master_calls_.Answer(published_.master, published_.term);
  barrier_.Advance(published_.followers, now);
  const bool tending = TendLog(progress, now);
  Flush();
  const bool has_reads = reads_.Watch();
  return has_reads || changing || tending || instance_.NeedsTicks() || io_loop_.has_runs() ||
         !committer_.empty() || !master_calls_.calls().empty() || change_server_.NeedsTicks();
}

// True if that needs ticks.
bool Group::TendLog(const Applier::Progress& progress, Time now) {
  Replay(now);
  for (const auto& [peer, from] : context_.output.page_requests) server_.OnFetch(peer, from, now);
  const bool receiving = receiver_.Advance(now);
  const bool checkpointing = checkpointer_.Advance(progress, server_.Advance(progress, now), now);
  PublishLog(progress);
  if (!checkpointer_.adopting()) checkpointer_.AnswerCalls();  // The status must show it first.
  log_reader_.Advance();
  return checkpointing || receiving || replay_again_at_ != Time{} ||
         (instance_.WantsToFetch() && !fetch_.in_line()) || server_.active() ||
         !log_reader_.calls().empty();
}

// It only gives back what it holds of the node's budgets and gates. True if it needs ticks.
bool Group::IdleWhileStopped(Time now, bool tick) {
  const Status why = applier_.progress().stopped;
  io_loop_.RunTasks();
  context_.output.Clear();
  for (Gate::Pass* pass : {&election_, &fetch_, &replay_}) pass->Renew(false);
  master_calls_.calls().Close(why);
  if (!instance_.membership().destroyed()) member_calls_.Close(why);
  checkpointer_.Stop(why);
  change_server_.Stop();
  server_.Stop();
  receiver_.Stop();
  log_reader_.Stop(why);
  // These end on a worker, which a restore may keep for long.
  if (tick) {
    committer_.Tick(now, /*under_way=*/false);
    reads_.Tick(now);
  }
  return !applier_.closed();
}

void Group::TakeInput(Time now) {
  instance_.set_ready(applier_.KeepsUp());
  io_loop_.RunTasks();
  if (synced_ != 0) instance_.OnSynced(std::exchange(synced_, 0), now);
  io_loop_.Drain([&](const IOLoop::Incoming& incoming) {
    if (!herald_.Screen(incoming.from, incoming.version, incoming.message)) return;
    NoteMaster(now);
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
            if (instance_.Receive(from, protocol, now)) return;
            NoteMaster(now);
            io_loop_.Defer(std::get<Accept>(protocol));
          },
          [&](const Forward& forward) {
            if (instance_.proposer() != nullptr) io_loop_.AddRun(forward.run);
          },
          [&](const ReadRequest& request) { barrier_.OnRequest(from, request.id); },
          [&](const ReadReply& reply) { barrier_.OnReply(reply); },
          [&](const CheckpointRequest&) { server_.OnCheckpointRequest(from, now); },
          [&](const BlockRequest& request) { server_.OnBlockRequest(from, request, now); },
          [&](const CheckpointOffer& offer) { receiver_.OnOffer(from, offer, now); },
          [&](const BlockReply& reply) { receiver_.OnBlock(from, reply, now); },
          [&](const HandOverRequest& request) { master_calls_.OnRequest(request, now); },
          [&](const ChangeRequest& request) { change_server_.OnRequest(from, request, now); },
          [&](const ChangeReply& reply) { member_calls_.OnReply(reply); },
          [](const MembersNotice&) {}},
      message);
}

// Whatever was on its way to or through the old master is sent again by those who wait for it.
void Group::NoteMaster(Time now) {
  const std::optional<Ballot> master = instance_.master();
  if (master == master_) return;
  master_ = master;
  committer_.OnMasterChanged(master.has_value(), now);
  barrier_.OnMasterChanged();
  io_loop_.DropRuns();
  io_loop_.DropDeferred();
}

void Group::UseGates(Time now) {
  if (!instance_.standing() && election_.Renew(instance_.WantsToStand(now))) instance_.Stand(now);
  if (!instance_.fetching() && fetch_.Renew(instance_.WantsToFetch())) instance_.FetchNextPage(now);
}

void Group::TakeChosen(Time now) {
  const ProtocolSettings& settings = context_.settings;
  for (const auto& [instance, value] : context_.output.chosen) {
    // The applier reports a value that cannot be parsed, when it gets there.
    const Batch batch = ParseBatch(value.view()).value_or(Batch{});
    for (const synod::Run& run : batch.runs) {
      if (run.origin != settings.self) {
        if (instance_.proposer() != nullptr) waiting_origins_.push_back(run.origin);
      } else if (run.directory == settings.directory) {
        OnOwnRun(run, now);
      }
    }
    // A lease read that starts after a caller has been answered must wait for that value.
    chosen_ = instance;
    if (!checkpointer_.adopting()) applier_.Offer(instance, value);
  }
  chosen_ = instance_.chosen().instance;  // A checkpoint moves it too.
  context_.output.chosen.clear();
}

void Group::OnOwnRun(const synod::Run& run, Time now) {
  const Status remembered = committer_.CheckRemembered(run.start_count, run.first + run.count - 1);
  if (!remembered.ok()) {
    OnFailure(remembered);
    context_.host.Wake(id_);
  } else if (run.start_count == context_.settings.start_count) {
    committer_.OnChosen(run, now);
  }
}

void Group::SendProposals(Time now) {
  GroupHost& host = context_.host;
  const bool leading = instance_.proposer() != nullptr;
  // Only a full batch is followed by another: later callers wake the group for the next round.
  for (bool full = true; full && (committer_.Poll() || io_loop_.has_runs());) {
    if (!master_ || (leading && !instance_.CanPropose()) || !host.MayPropose(id_)) return;
    std::string bytes = leading ? StartBatch(context_.clock.WallTime()) : std::string();
    const std::size_t limit = bytes.size() + context_.batch_bytes;
    // This node's callers and the other nodes' take turns to go first.
    own_first_ = !own_first_;
    if (own_first_) committer_.AppendRun(bytes, now);
    io_loop_.MoveRunsTo(bytes, limit);
    if (!own_first_ && bytes.size() < limit) committer_.AppendRun(bytes, now);
    full = bytes.size() >= limit;
    host.CountProposed(id_, bytes.size());
    if (leading) {
      instance_.Propose(Value(std::move(bytes)), now);
      CountWindow();
    } else {
      host.Send(id_, master_->member, Forward{Value(std::move(bytes))});
    }
  }
}

void Group::CountWindow() {
  const Proposer* proposer = instance_.proposer();
  const std::size_t bytes = proposer != nullptr ? proposer->window_bytes() : 0;
  if (bytes == window_bytes_) return;
  context_.unchosen.Take(bytes);
  context_.unchosen.Return(std::exchange(window_bytes_, bytes));
}

// The place at the gate is kept until the page is executed, which bounds the pages in memory.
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
  if (values.status().code() == StatusCode::kCorruption) return OnFailure(values.status());
  if (!values.ok())
    context_.reporter.Warning("group ", id_, ": will read the log again: ", values.status());
  replay_again_at_ = context_.clock.Now() + (values.ok() ? 1 : 5) * context_.settings.retry;
}

void Group::OnFailure(const Status& why) {
  applier_.Stop(
      Error(StatusCode::kGroupStopped, "group ", id_, " has stopped on this node: ", why));
}

void Group::Stop(const Status& why) {
  if (stopped_) return;
  context_.reporter.Error(why.message());
  CeaseWork(why);
  context_.host.Publish({.kind = EventKind::kGroupStopped, .group = id_, .status = why});
}

void Group::CeaseWork(const Status& why) {
  stopped_ = true;
  instance_.Resign();
  herald_.WithholdMark();
  master_.reset();
  CountWindow();
  PublishFollowers();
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
  context_.host.Apply(id_, kept);
}

void Group::Flush() {
  Output& output = context_.output;
  GroupHost& host = context_.host;
  host.Apply(id_, output);
  for (Output::Outgoing& outgoing : output.messages) {
    host.Send(id_, outgoing.to, std::move(outgoing.message));
  }
  output.Clear();
}

}  // namespace synod
