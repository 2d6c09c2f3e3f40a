// What the loop shows to operators, and lets them change.
#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"
#include "node/loop/loop.h"

namespace synod {
namespace {

constexpr Duration kSnapshotInterval = std::chrono::milliseconds(20);
constexpr Duration kLongestRound = std::chrono::seconds(10);
constexpr Duration kGaugeInterval = std::chrono::seconds(1);

std::array<std::pair<Series, const Budget*>, 7> QueuesOf(const GroupContext& context) {
  return {{{Series::kCallsQueue, &context.budgets.calls},
           {Series::kForwardedQueue, &context.budgets.forwarded},
           {Series::kDeferredQueue, &context.budgets.deferred},
           {Series::kUnchosenQueue, &context.budgets.unchosen},
           {Series::kChosenQueue, &context.budgets.chosen},
           {Series::kPagesQueue, &context.budgets.pages},
           {Series::kAnswersQueue, &context.budgets.answers}}};
}

Status NotReady(const auto&... parts) { return Error(StatusCode::kNotReady, parts...); }

Status ReadinessOf(const std::vector<GroupPin>& groups) {
  std::size_t held = 0;
  std::size_t unready = 0;
  std::size_t failing = 0;
  std::string first;
  std::string first_failing;
  for (const GroupPin& group : groups) {
    if (!group->listed()) continue;
    ++held;
    const std::string_view hindrance = group->Hindrance();
    if (hindrance.empty()) continue;
    const bool fails = group->failing();
    if ((fails ? failing : unready)++ == 0) {
      (fails ? first_failing : first) = Text("group ", group->id(), " ", hindrance);
    }
  }
  if (held == 0) return NotReady("this node is a member of no group");
  // A bad command fails on every node, and must not take the other groups out of service with it.
  if (failing == held)
    return NotReady(held, " of ", held, " groups cannot serve here: ", first_failing);
  if (unready == 0) return Status::Ok();
  return NotReady(unready, " of ", held, " groups cannot serve here: ", first);
}

void RecordGroups(const Meter& meter, NodeId self, const std::vector<GroupPin>& groups) {
  std::uint64_t held = 0;
  std::uint64_t led = 0;
  std::uint64_t without_master = 0;
  std::uint64_t failing = 0;
  std::uint64_t damaged = 0;
  std::uint64_t divergent = 0;
  std::uint64_t execute_lag = 0;
  std::uint64_t replica_lag = 0;
  for (const GroupPin& group : groups) {
    if (!group->listed() || !group->Refusal().ok()) continue;
    const GroupStatus status = group->status();
    ++held;
    led += status.master == self ? 1 : 0;
    without_master += status.master == NodeId{} ? 1 : 0;
    damaged += status.damage.ok() ? 0 : 1;
    divergent += status.divergence.ok() ? 0 : 1;
    failing += status.error.ok() ? 0 : 1;
    const std::uint64_t executed = std::min(status.executed_instance, status.chosen_instance);
    execute_lag = std::max(execute_lag, status.chosen_instance - executed);
    for (const ReplicaStatus& replica : status.replicas) {
      replica_lag = std::max(replica_lag, replica.lag_instances);
    }
  }
  meter.Record(Series::kGroups, held);
  meter.Record(Series::kGroupsLed, led);
  meter.Record(Series::kGroupsWithoutMaster, without_master);
  meter.Record(Series::kGroupsFailing, failing);
  meter.Record(Series::kGroupsDamaged, damaged);
  meter.Record(Series::kGroupsDivergent, divergent);
  meter.Record(Series::kExecuteLag, execute_lag);
  meter.Record(Series::kReplicaLag, replica_lag);
}

}  // namespace

void Loop::PublishSnapshot(Time now, bool changed) {
  if (!std::exchange(quorums_changed_, false) && !changed && now < snapshot_.at + kSnapshotInterval)
    return;
  NodeStatusSnapshot snapshot = liveness_.Describe(now);
  ReportClock(snapshot.clock, now);
  snapshot.disk_stalled = stalled_;
  if (stalled_) {
    snapshot.disk_speed = {StatusCode::kDeadlineExceeded, "the disk is slow, and has stalled"};
  } else if (disk_speed_.slow()) {
    snapshot.disk_speed = Error(StatusCode::kDeadlineExceeded, "the disk is slow: a write takes ",
                                Milliseconds(disk_speed_.latency()), " ms");
  }
  snapshot.directory = guard_.Describe();
  snapshot.scrubs = scrubber_.passes();
  if (context_.counts.leaving > 0) {
    snapshot.safe_to_stop = {StatusCode::kNoMajority,
                             "this node has left a group whose new members have yet to take over"};
  }
  const std::lock_guard lock(snapshot_mutex_);
  std::swap(snapshot_, snapshot);
}

// A clock that hovers at the limit must not flood the log.
void Loop::ReportClock(const Status& clock, Time now) {
  if (clock.ok() != clock_reported_ || now < report_clock_at_) return;
  clock_reported_ = !clock.ok();
  if (clock_reported_) report_clock_at_ = now + 10 * lease_;
  context_.services.reporter.Warning(clock.ok() ? "the wall clocks agree again" : clock.message());
}

NodeStatus Loop::status() const {
  std::unique_lock lock(snapshot_mutex_);
  NodeStatusSnapshot snapshot = snapshot_;
  lock.unlock();

  NodeStatus status;
  disk_.Describe(status);
  if (status.disk.ok()) status.disk = snapshot.disk_speed;
  status.release = ReleaseName(kRelease);
  status.application_version = software_.own().application_version;
  status.smids = software_.own().smids;
  status.clock = snapshot.clock;
  status.directory = snapshot.directory;
  status.repairs = repairs_.repairs();
  status.scrubs = snapshot.scrubs;
  status.restart_heals = damage_.restart_heals();
  status.trimming_paused = context_.settings.live.trimming_paused;
  for (const auto& [series, budget] : QueuesOf(context_)) status.queued_bytes += budget->used();
  status.cluster_name = options_.cluster_name;
  status.cluster_id = snapshot.cluster_id;
  status.address = snapshot.address;
  status.master_priority = priority_;
  status.peers = snapshot.peers;

  // Heartbeats start ten rounds in every lease.
  const Duration silent = runtime_.clock.Now() - snapshot.at;
  const Status stale = NotReady("the protocol has not run for ", Milliseconds(silent), " ms");
  if (silent > lease_ + kLongestRound) status.live = stale;
  status.ready = status.live.ok() ? Readiness(snapshot) : status.live;
  status.safe_to_stop = silent > lease_ + kSnapshotInterval ? stale : snapshot.safe_to_stop;
  return status;
}

Status Loop::Readiness(const NodeStatusSnapshot& snapshot) const {
  if (!snapshot.directory.ok()) return NotReady(snapshot.directory.message());
  if (snapshot.cluster_id == 0) {
    return NotReady("the node waits to found or join its cluster", snapshot.why_not_founded);
  }
  if (snapshot.disk_stalled) return NotReady("the disk has stalled");
  if (const Status refusal = disk_.Refusal(); !refusal.ok()) return NotReady(refusal);
  return ReadinessOf(groups());
}

// Off the loop, so that it still reports when that is stuck.
void Loop::RecordGauges() {
  if (context_.services.halted) return;
  const Meter& meter = context_.services.meter;
  const NodeStatus node = status();
  const auto flag = [](const Status& status) -> std::uint64_t { return status.ok() ? 1 : 0; };
  meter.Record(Series::kLive, flag(node.live));
  meter.Record(Series::kReady, flag(node.ready));
  meter.Record(Series::kSafeToStop, flag(node.safe_to_stop));
  meter.Record(Series::kDiskWorks, flag(node.disk));
  meter.Record(Series::kDirectoryTrusted, flag(node.directory));
  meter.Record(Series::kClockAgrees, flag(node.clock));
  meter.Record(Series::kLogBytes, node.log_bytes);
  if (const auto free = runtime_.files.FreeBytes(options_.data_dir); free.ok()) {
    meter.Record(Series::kDiskFreeBytes, free.value());
  }
  std::uint64_t up = 0;
  std::uint64_t unsent = 0;
  for (const PeerStatus& peer : node.peers) {
    up += peer.up ? 1 : 0;
    unsent += runtime_.transport.Backlog(peer.id);
  }
  meter.Record(Series::kPeersUp, up);
  meter.Record(Series::kPeersDown, node.peers.size() - up);
  meter.Record(Series::kSendQueue, unsent);
  meter.Record(Series::kLogQueue, log_.backlog_bytes());
  for (const auto& [series, budget] : QueuesOf(context_)) meter.Record(series, budget->used());
  RecordGroups(meter, options_.node_id, groups());
  runtime_.notifier.PostAfter(kGaugeInterval, [this] { RecordGauges(); });
}

Settings Loop::settings() const {
  const LiveSettings& live = context_.settings.live;
  return {{live.max_value_bytes, live.max_in_flight_bytes, live.max_waiters, live.max_wait},
          live.retain_bytes,
          context_.services.reporter.level()};
}

// Proposals may now pass that were waiting, and logs may be trimmed.
void Loop::SetSettings(const Settings& settings) {
  strand_.Add([&](Inbox& inbox) {
    live_.Set(settings.limits, settings.retain_bytes);
    context_.services.reporter.SetLevel(settings.log_level);
    return inbox.wake_all = true;
  });
}

}  // namespace synod
