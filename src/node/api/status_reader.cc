#include "node/api/status_reader.h"

#include <chrono>
#include <cstdint>

#include "base/text.h"
#include "node/status/gauges.h"
#include "node/status/readiness.h"

namespace synod {
namespace {

constexpr Duration kLongestRound = std::chrono::seconds(10);
constexpr Duration kGaugeInterval = std::chrono::seconds(1);

Status NotReady(const auto&... parts) { return Error(StatusCode::kNotReady, parts...); }

}  // namespace

NodeStatus StatusReader::status() const {
  const NodeStatusSnapshot snapshot = control_.status.snapshot();
  const Software& software = control_.peers.software().own();
  NodeStatus status;
  node_.disk.Describe(status);
  if (status.disk.ok()) status.disk = snapshot.disk_speed;
  status.release = ReleaseName(kRelease);
  status.application_version = software.application_version;
  status.smids = software.smids;
  status.clock = snapshot.clock;
  status.directory = snapshot.directory;
  status.repairs = node_.repairs.repairs();
  status.scrubs = snapshot.scrubs;
  status.restart_heals = damage_.restart_heals();
  status.trimming_paused = node_.live.trimming_paused;
  for (const auto& [series, budget] : node_.budgets.All()) status.queued_bytes += budget->used();
  status.cluster_name = node_.options.cluster_name;
  status.cluster_id = snapshot.cluster_id;
  status.address = snapshot.address;
  status.master_priority = control_.peers.priority();
  status.peers = snapshot.peers;

  // Heartbeats start ten rounds in every lease, so an older snapshot shows that the loop is stuck.
  const Duration lease = node_.options.lease;
  const Duration silent = node_.runtime.clock.Now() - snapshot.at;
  const Status stale = NotReady("the protocol has not run for ", Milliseconds(silent), " ms");
  if (silent > lease + kLongestRound) status.live = stale;
  status.ready = status.live.ok() ? Readiness(snapshot) : status.live;
  status.safe_to_stop = silent > lease + kSnapshotInterval ? stale : snapshot.safe_to_stop;
  return status;
}

Status StatusReader::Readiness(const NodeStatusSnapshot& snapshot) const {
  if (!snapshot.directory.ok()) return NotReady(snapshot.directory.message());
  if (snapshot.cluster_id == 0) {
    return NotReady("the node waits to found or join its cluster", snapshot.why_not_founded);
  }
  if (snapshot.disk_stalled) return NotReady("the disk has stalled");
  if (const Status refusal = node_.disk.ProposalRefusal(); !refusal.ok()) return NotReady(refusal);
  const std::shared_ptr<const ClusterRoster> roster = control_.roster.roster();
  const NodeState state = roster->StateOf(node_.options.node_id);
  if (state == NodeState::kRetired) return NotReady(kRetiredNode);
  if (!snapshot.seats.ok()) return NotReady(snapshot.seats.message());
  const bool placed = roster->replicas != 0 && state != NodeState::kUnlisted;
  return ReadinessOf(groups_.PinAllLiving(), /*needs_groups=*/!placed,
                     snapshot.at - node_.options.lease);
}

void StatusReader::StartGauges() const {
  if (node_.services.meter.on()) node_.runtime.notifier.Post([this] { RecordGauges(); });
}

void StatusReader::RecordGauges() const {
  if (node_.halted) return;
  const Runtime& runtime = node_.runtime;
  const Meter& meter = node_.services.meter;
  const NodeStatus node = status();
  RecordNodeGauges(meter, node, node_.budgets);
  if (const auto free = runtime.files.FreeBytes(node_.options.data_dir); free.ok()) {
    meter.Record(Series::kDiskFreeBytes, free.value());
  }
  std::uint64_t unsent = 0;
  for (const PeerStatus& peer : node.peers) unsent += runtime.transport.Backlog(peer.id);
  meter.Record(Series::kSendQueue, unsent);
  meter.Record(Series::kLogQueue, log_.backlog_bytes());
  RecordGroupGauges(meter, node_.options.node_id, groups_.PinAllLiving());
  runtime.notifier.PostAfter(kGaugeInterval, [this] { RecordGauges(); });
}

}  // namespace synod
