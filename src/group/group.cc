// A group's turn on the loop.
#include "group/group.h"

#include <algorithm>
#include <utility>

#include "base/overloaded.h"
#include "base/text.h"

namespace synod {

Group::Group(GroupId id, GroupContext& context, Membership membership, Recovered recovered,
             StateMachines machines)
    : id_(id),
      context_(context),
      committer_(id, context),
      reads_(id, context),
      applier_(id, context, std::move(machines), committer_, reads_),
      io_loop_(context),
      instance_(
          id, context.settings, std::move(membership), context.peers, std::move(recovered),
          [&context](const Ballot& ballot) {
            return Value(EncodeTermRecord(context.clock.WallTime(), ballot));
          },
          context.output),
      barrier_(id, context, instance_, reads_),
      election_(context.elections, id),
      fetch_(context.fetches, id),
      replay_(context.replays, id),
      chosen_(instance_.chosen().instance) {}

bool Group::Run(Time now, bool tick, std::uint64_t random) {
  const Applier::Progress progress = applier_.progress();
  if (!progress.stopped.ok()) Stop(progress.stopped);
  if (!stopped_) TakeInput(now);
  if (instance_.diverged()) {
    Stop(Error(StatusCode::kGroupStopped, "group ", id_, " has stopped on this node: by instance ",
               instance_.chosen().instance, " its values differ from another replica's"));
  }
  if (stopped_) {
    io_loop_.Drain([](NodeId, const GroupMessage&) {});
    pages_.clear();
    for (Gate::Pass* pass : {&election_, &fetch_, &replay_}) pass->Renew(false);
    return false;
  }
  if (tick) {
    committer_.Tick(now);
    reads_.Tick(now);
    instance_.Tick(now, random);
  }
  UseGates(now);
  NoteMaster(now);
  TakeChosen(now);
  SendProposals(now);
  for (const NodeId origin : waiting_origins_) instance_.AnnounceTo(origin);
  waiting_origins_.clear();
  PublishFollowers();
  PublishMaster(progress);
  barrier_.Advance(published_.followers, now);
  Replay();
  Flush();
  const bool has_reads = reads_.Watch();
  return has_reads || instance_.NeedsTicks() || io_loop_.has_runs() || !committer_.empty();
}

void Group::TakeInput(Time now) {
  if (synced_ != 0) instance_.OnSynced(std::exchange(synced_, 0), now);
  io_loop_.Drain([&](NodeId from, const GroupMessage& message) {
    NoteMaster(now);
    Handle(from, message, now);
  });
  while (std::optional<Accept> accept = io_loop_.TakeDeferred(instance_.next_acceptable())) {
    const NodeId master = accept->ballot.member;
    instance_.Receive(master, *std::move(accept), now);
  }
  for (Page& page : pages_) Handle(page);
  pages_.clear();
}

void Group::Handle(NodeId from, const GroupMessage& message, Time now) {
  std::visit(Overloaded{[&](const Message& protocol) {
                          if (instance_.Receive(from, protocol, now)) return;
                          NoteMaster(now);
                          io_loop_.Defer(std::get<Accept>(protocol));
                        },
                        [&](const Forward& forward) {
                          if (instance_.proposer() != nullptr) io_loop_.AddRun(forward.run);
                        },
                        [&](const ReadRequest& request) { barrier_.OnRequest(from, request.id); },
                        [&](const ReadReply& reply) { barrier_.OnReply(reply); }},
             message);
}

void Group::Handle(Page& page) {
  if (page.values.ok() && page.values.value().empty()) {
    page.values = Error(StatusCode::kCorruption, "it is missing from the log");
  }
  if (page.reader != context_.settings.self) {
    Fetched reply{page.from, {}, instance_.chosen()};
    if (page.values.ok()) {
      reply.values = std::move(page.values).value();
    } else {
      context_.reporter.Error("group ", id_, ": cannot read instance ", page.from, " for node ",
                              page.reader, ": ", page.values.status());
    }
    return context_.host.Send(id_, page.reader, Message(std::move(reply)));
  }
  reading_page_ = false;
  if (page.values.ok()) return applier_.AddPage(page.from, page.values.value());
  Stop(Error(StatusCode::kGroupStopped, "group ", id_,
             " has stopped on this node: cannot read instance ", page.from, ": ",
             page.values.status()));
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
      } else if (run.start_count == settings.start_count) {
        committer_.OnChosen(run, now);
      }
    }
    // A lease read that starts after a caller has been answered must wait for that value.
    chosen_ = instance;
    applier_.Offer(instance, value);
  }
  context_.output.chosen.clear();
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
    host.CountProposed(bytes.size());
    if (leading) {
      instance_.Propose(Value(std::move(bytes)), now);
    } else {
      host.Send(id_, master_->member, Forward{Value(std::move(bytes))});
    }
  }
}

// The place at the gate is kept until the page is executed, which bounds the pages in memory.
void Group::Replay() {
  if (reading_page_ || applier_.holds_page()) return;
  const InstanceId chosen = instance_.chosen().instance;
  const std::optional<InstanceId> missing = applier_.Missing(chosen);
  if (!replay_.Renew(missing.has_value()) || !missing) return;
  reading_page_ = true;
  context_.host.ReadPage(id_, context_.settings.self, *missing, chosen);
}

void Group::Stop(const Status& why) {
  if (std::exchange(stopped_, true)) return;
  context_.reporter.Error(why.message());
  instance_.Resign();
  // Nothing of this turn is stored or sent, but the release.
  const std::optional<Ballot> release = context_.output.release;
  context_.output.Clear();
  context_.output.release = release;
  master_.reset();
  PublishFollowers();
  PublishMaster({});
  Flush();
  io_loop_.DropRuns();
  io_loop_.DropDeferred();
  applier_.Stop(why);
  context_.host.Publish({.kind = EventKind::kGroupStopped, .group = id_, .status = why});
}

void Group::Flush() {
  Output& output = context_.output;
  GroupHost& host = context_.host;
  host.Apply(id_, output);
  for (Output::Outgoing& outgoing : output.messages) {
    host.Send(id_, outgoing.to, std::move(outgoing.message));
  }
  for (const auto& [reader, from] : output.page_requests) {
    host.ReadPage(id_, reader, from, instance_.chosen().instance);
  }
  output.Clear();
}

}  // namespace synod
