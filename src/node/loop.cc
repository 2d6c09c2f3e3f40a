// The steps of a round.
#include "node/loop.h"

#include <algorithm>
#include <utility>

#include "node/group_records.h"

namespace synod {
namespace {

constexpr std::size_t kRoundBytes = std::size_t{4} << 20;
constexpr std::size_t kPeerBacklogBytes = std::size_t{8} << 20;
constexpr int kPatienceLeases = 3;

Membership Founders(const Options& options) {
  Membership membership;
  for (const Member& member : options.members) membership.voters.push_back(member.id);
  std::ranges::sort(membership.voters);
  return membership;
}

ProtocolSettings Settings(const Identity& identity, Duration lease, const Tuning& tuning) {
  return {.self = identity.node,
          .start_count = identity.start_count,
          .window_instances = tuning.window_instances,
          .window_bytes = tuning.window_bytes,
          .page_bytes = tuning.page_bytes,
          .mark_delay = lease / 500,
          .retry = lease / 10,
          .stagger = lease / 10,
          .patience = lease * kPatienceLeases};
}

bool CarriesValuesToStore(const GroupMessage& message) {
  const auto* protocol = std::get_if<Message>(&message);
  return protocol != nullptr &&
         (std::holds_alternative<Accept>(*protocol) || std::holds_alternative<Fetched>(*protocol));
}

}  // namespace

Loop::Loop(const Options& options, const Runtime& runtime, Identity identity, Log& log,
           Notifier& notifier, EventHub& events, const Reporter& reporter)
    : runtime_(runtime),
      lease_(options.lease),
      tick_interval_(std::min<Duration>(lease_ / 20, std::chrono::milliseconds(10))),
      queue_bytes_(options.memory_budget_bytes / 8),
      identity_(std::move(identity)),
      membership_(Founders(options)),
      log_(log),
      events_(events),
      random_(runtime.seed),
      post_(runtime.transport, identity_),
      support_(identity_.node),
      liveness_(identity_, membership_.voters, lease_, runtime.clock.Now(), post_, support_, events,
                reporter),
      context_{.host = *this,
               .peers = liveness_,
               .support = support_,
               .clock = runtime.clock,
               .workers = runtime.workers,
               .notifier = notifier,
               .reporter = reporter,
               .settings = Settings(identity_, lease_, runtime.tuning),
               .limits = options.limits,
               .batch_bytes = runtime.tuning.batch_bytes,
               .calls = Budget(options.memory_budget_bytes / 4),
               .forwarded = Budget(options.memory_budget_bytes / 16),
               .deferred = Budget(options.memory_budget_bytes / 16),
               .chosen = Budget(options.memory_budget_bytes / 8),
               .elections = Gate(runtime.tuning.max_elections, [this](GroupId id) { Touch(id); }),
               .fetches = Gate(runtime.tuning.max_fetches, [this](GroupId id) { Touch(id); }),
               .replays = Gate(runtime.tuning.max_fetches, [this](GroupId id) { Touch(id); })},
      runnable_(options.group_count),
      ticking_(options.group_count),
      starved_(options.group_count),
      awaiting_heartbeat_(options.group_count),
      tick_due_(options.group_count),
      strand_(runtime.loop, runtime.tuning.inline_rounds, [this](Inbox& inbox) { Round(inbox); }) {}

void Loop::AddGroup(Recovered recovered, StateMachines machines) {
  const GroupId id{groups_.size()};
  groups_.push_back(std::make_unique<Group>(id, context_, membership_, std::move(recovered),
                                            std::move(machines)));
  events_.Publish(
      {.kind = EventKind::kMembershipChanged, .group = id, .members = membership_.voters});
  events_.Publish({.kind = EventKind::kMasterChanged, .group = id});
}

Group* Loop::Find(GroupId group) const {
  return group.value() < groups_.size() ? groups_[group.value()].get() : nullptr;
}

void Loop::Round(Inbox& inbox) {
  // Read after the inbox was taken, so that a pledge counts from no earlier than its request.
  const Time now = runtime_.clock.Now();
  const Ticket synced = synced_;
  CheckDisk(now);
  AllowProposals(synced);
  TakeInbox(inbox, now);
  TakeSyncs(synced);
  if (liveness_.Refresh(now)) {
    for (std::size_t id = 0; id < groups_.size(); ++id) Tick(GroupId{id});
  }
  if (now >= next_tick_) {
    next_tick_ = now + tick_interval_;
    ticking_.Drain([this](GroupId group) { Tick(group); });
  }
  if (liveness_.TakeIdentityChange()) log_.Append({IdentityRecord(identity_)}, /*sync=*/true);
  RunGroups(now);

  const Time next_heartbeat = liveness_.SendHeartbeats(now);
  post_.Flush();
  Write();
  for (const GroupId group : ran_) Find(group)->StartExecuting();
  ran_.clear();
  SetTimer(now, ticking_.empty() ? next_heartbeat : std::min(next_heartbeat, next_tick_));
}

void Loop::CheckDisk(Time now) {
  if (now >= next_log_tick_) {
    next_log_tick_ = now + std::chrono::milliseconds(50);
    log_.Tick();
  }
  const bool stalled = now >= After(log_.busy_since(), lease_ * kPatienceLeases);
  const bool works = !stalled && !log_failed_;
  if (std::exchange(disk_works_, works) != works && !log_failed_) {
    context_.reporter.Warning(works ? "the disk answers again"
                                    : "the disk has stalled: this node stops leading and voting");
  }
  liveness_.SetDiskWorks(works);
}

// New values wait while the last ones are being synced, or a majority is slow to take them.
void Loop::AllowProposals(Ticket synced) {
  const auto ready = std::ranges::count_if(membership_.voters, [&](NodeId voter) {
    return voter == identity_.node ||
           runtime_.transport.Backlog(post_.RouteTo(voter)) < kPeerBacklogBytes;
  });
  const bool allowed =
      synced >= last_proposal_ && static_cast<std::size_t>(ready) >= membership_.majority();
  allowance_ = allowed ? kRoundBytes : 0;
  if (allowed) starved_.Drain([this](GroupId group) { Touch(group); });
}

void Loop::TakeInbox(Inbox& inbox, Time now) {
  for (auto& [via, envelope] : inbox.received) {
    if (liveness_.Receive(via, envelope, now)) Deliver(envelope);
  }
  for (const GroupId group : inbox.woken) Touch(group);
  for (auto& [group, page] : inbox.pages) {
    if (page.reader != identity_.node) --pages_for_peers_;
    Find(group)->OnPage(std::move(page));
    Touch(group);
  }
  if (std::exchange(inbox.timer, {}) >= timer_due_) timer_due_ = kNever;
  inbox.received.clear();
  inbox.received_bytes = 0;
  inbox.woken.clear();
  inbox.pages.clear();
}

void Loop::Deliver(Envelope& envelope) {
  if (envelope.heartbeat) {
    for (const auto& [id, ballot] : envelope.heartbeat->releases) {
      if (Group* group = Find(id)) {
        group->OnRelease(ballot);
        Tick(id);
      }
    }
  }
  if (envelope.heartbeat_reply) awaiting_heartbeat_.Drain([this](GroupId group) { Touch(group); });
  const bool log_has_room = log_.backlog_bytes() < queue_bytes_ && !log_failed_;
  for (auto& [id, message] : envelope.items) {
    Group* group = Find(id);
    if (group == nullptr || (!log_has_room && CarriesValuesToStore(message))) continue;
    group->OnMessage(envelope.from, std::move(message));
    Touch(id);
  }
}

void Loop::TakeSyncs(Ticket synced) {
  for (; !syncs_.empty() && syncs_.front().ticket <= synced; syncs_.pop_front()) {
    Find(syncs_.front().group)->OnSynced(syncs_.front().sync);
    Touch(syncs_.front().group);
  }
}

void Loop::Tick(GroupId group) {
  tick_due_[group.value()] = true;
  Touch(group);
}

void Loop::RunGroups(Time now) {
  runnable_.Drain([&](GroupId group) {
    const bool tick = tick_due_[group.value()];
    tick_due_[group.value()] = false;
    if (Find(group)->Run(now, tick, tick ? random_() : 0)) ticking_.Add(group);
    ran_.push_back(group);
  });
}

void Loop::Write() {
  if (!records_.empty()) {
    const Ticket ticket = log_.Append(std::exchange(records_, {}), /*sync=*/unwritten_syncs_ > 0);
    if (proposed_ && unwritten_syncs_ > 0) last_proposal_ = ticket;
    for (auto sync = syncs_.rbegin(); unwritten_syncs_ > 0; --unwritten_syncs_, ++sync) {
      sync->ticket = ticket;
    }
  }
  proposed_ = false;
  for (const PageRequest& request : page_requests_) StartRead(request);
  page_requests_.clear();
}

void Loop::Send(GroupId group, NodeId to, GroupMessage message) {
  post_.Send(to, group, std::move(message));
}

void Loop::Apply(GroupId group, Output& output) {
  for (const NodeId master : output.withdrawals) liveness_.Withdraw(master);
  if (output.release) liveness_.AddRelease({group, *output.release});
  TakeRecords(group, output, records_);
  if (output.sync != 0) {
    syncs_.push_back({0, group, output.sync});
    ++unwritten_syncs_;
  }
}

void Loop::ReadPage(GroupId group, NodeId reader, InstanceId from, InstanceId last) {
  if (reader != identity_.node) {
    if (pages_for_peers_ >= runtime_.tuning.max_fetches * membership_.voters.size()) return;
    ++pages_for_peers_;
  }
  page_requests_.push_back({reader, {group, from, last, runtime_.tuning.page_bytes}});
}

bool Loop::MayPropose(GroupId group) {
  if (allowance_ == 0) starved_.Add(group);
  return allowance_ > 0;
}

void Loop::CountProposed(std::size_t bytes) {
  allowance_ -= std::min(allowance_, bytes);
  proposed_ = true;
}

void Loop::AwaitHeartbeat(GroupId group, std::uint64_t heartbeat) {
  liveness_.HurryHeartbeat(heartbeat);
  awaiting_heartbeat_.Add(group);
}

}  // namespace synod
