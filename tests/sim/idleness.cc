#include "sim/idleness.h"

#include <algorithm>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "sim/operator.h"
#include "sim/progress.h"

namespace synod::sim {
namespace {

// Beyond its budget a log has the segment being written, the next one, and those kept for reuse.
constexpr std::uint64_t kSpareSegments = 5;

// A manifest lists up to 256 places from which the log can be read.
constexpr std::uint64_t kManifestBytes = 64 << 10;

// A group's request ids and results, in its checkpoint and its journal.
constexpr std::uint64_t kResultBytes = 32 << 10;

// A member gives up an export that nobody reads within this time.
constexpr Duration kLongestExportWait = std::chrono::seconds(60);

// The segment being written grows until the next is ready, and is left only by another write.
std::uint64_t Overrun(Host& host, std::uint64_t segment_bytes) {
  std::vector<std::string> names = host.files().List("data").value();
  std::erase_if(names, [](const std::string& name) { return !name.ends_with(".segment"); });
  if (names.size() < 2) return 0;
  std::ranges::sort(names);
  return std::max(host.BytesUnder("data/" + names[names.size() - 2]), segment_bytes) -
         segment_bytes;
}

// Empty once the node keeps nothing that it should have dropped.
std::string FindLitter(Cluster& cluster, Host& host, std::uint64_t log_budget) {
  const Config& config = cluster.config();
  const NodeStatus status = host.StatusOfNode();
  if (!status.disk.ok()) return Text("its disk reports ", status.disk);
  if (!status.directory.ok()) return Text("its directory reports ", status.directory);
  for (const GroupId group : host.ListGroups()) {
    const Status damage = host.StatusOf(group).damage;
    if (!damage.ok()) return Text("group ", group, " reports ", damage);
  }
  const bool scrubs =
      config.scrub_bytes_per_second != 0 && config.scrub_interval <= 10 * config.lease;
  if (scrubs && !host.damaged() && ViewLog(host.files()).has_damage) return "its log has damage";
  const auto is_damaged = [&](GroupId group) { return !host.StatusOf(group).damage.ok(); };
  if (status.queued_bytes != 0 &&
      !cluster.checker().Excuse(std::ranges::any_of(cluster.checker().groups(), is_damaged),
                                "a removed replica that is damaged keeps its queue"))
    return Text("it has ", status.queued_bytes, " bytes queued");
  const Result<std::vector<std::string>> names = host.files().List("data/checkpoints");
  const auto is_checkpoint = [](const std::string& name) {
    return name.find("-results") == std::string::npos;
  };
  const auto checkpoints = static_cast<std::size_t>(
      names.ok() ? std::ranges::count_if(names.value(), is_checkpoint) : 0);
  std::size_t groups = 0;
  for (const GroupId group : cluster.checker().groups()) {
    if (host.Holds(group) && host.StatusOf(group).error.code() != StatusCode::kUnknownGroup) {
      ++groups;
      continue;
    }
    const auto life = host.deeds().lives.find(group);
    if (life != host.deeds().lives.end() && !life->second.expired()) {
      return Text("it keeps a state machine of group ", group);
    }
    const auto is_its = [&](const std::string& name) { return name.starts_with(Text(group, "-")); };
    if (names.ok() && std::ranges::any_of(names.value(), is_its)) {
      return Text("it keeps a checkpoint of group ", group, " among ", Join(names.value()));
    }
  }
  if (checkpoints > groups) return Text("it keeps the checkpoints ", Join(names.value()));
  const std::uint64_t saved = host.BytesUnder("data/checkpoints");
  if (saved >
      checkpoints * (2 * kSmids * config.state_bytes + kManifestBytes) + groups * kResultBytes) {
    return Text("its checkpoints hold ", saved, " bytes");
  }
  if (!config.HasSnapshots(GroupId{0})) return "";
  // The stand-in for the index is a journal, which only grows.
  std::uint64_t log = host.BytesUnder("data") - saved - host.BytesUnder("data/index");
  for (const char* suffix : {"", ".tmp", ".copy"})
    log -= host.BytesUnder(Text("data/synod.manifest", suffix));
  for (const std::string& path : host.SetAside()) log -= host.BytesUnder(path);
  const std::uint64_t limit =
      log_budget + config.disk_reserve_bytes + kSpareSegments * config.segment_bytes;
  if (log <= limit || cluster.checker().Excuse(log - Overrun(host, config.segment_bytes) <= limit,
                                               "the last segment has overgrown")) {
    return "";
  }
  std::string complaint = Text("its log takes ", log, " bytes, not at most ", limit, ":");
  for (const std::string& name : host.files().List("data").value()) {
    complaint += Text(" ", name, "=", host.BytesUnder("data/" + name));
  }
  return complaint;
}

std::uint64_t Activity(Cluster& cluster) {
  std::uint64_t activity = cluster.network().data_frames_sent();
  for (const NodeId id : cluster.nodes()) activity += cluster[id].files().mutations();
  return activity;
}

}  // namespace

void DemandTidiness(Cluster& cluster) {
  if (!cluster.checker().violation().empty()) return;
  for (const NodeId id : cluster.nodes()) cluster[id].PauseTrimming(false);
  cluster.RunFor(cluster.config().checkpoints.transfer_timeout);
  for (const NodeId id : cluster.nodes()) {
    std::string litter;
    std::uint64_t budget = cluster.config().checkpoints.log_budget_bytes;
    const auto tidy = [&] { return (litter = FindLitter(cluster, cluster[id], budget)).empty(); };
    if (Poll(cluster, tidy)) continue;
    if (cluster.checker().Excuse(litter.find("export-") != std::string::npos,
                                 "a copy waits for a backup that has died")) {
      cluster.RunFor(kLongestExportWait);
      if (Poll(cluster, tidy)) continue;
    }
    // No checkpoint is written for less log than an eighth of its size, and a segment that is half
    // live is not copied.
    budget = std::max(budget, cluster[id].BytesUnder("data/checkpoints") / 4);
    const bool done = cluster.checker().Excuse(tidy(), "the log is a quarter of a large state");
    Demand(cluster, done, Text("node ", id, " is idle, but ", litter));
  }
}

void DemandSilence(Cluster& cluster, Duration quiet) {
  World& world = cluster.world();
  std::uint64_t activity = Activity(cluster);
  Duration active_at = world.now();
  const Duration allowance = 5 * cluster.lease() + std::chrono::seconds(3);
  Duration must_end_by = active_at + allowance;
  // Groups go back to nodes that have long been on probation. Each only moves up its order.
  const auto terms = [&] { return Totals(world.totals())["master takes office"]; };
  std::uint64_t seen_terms = terms();
  std::uint64_t most_terms =
      seen_terms + cluster.checker().groups().size() * (cluster.nodes().size() - 1);
  // Each node forgets a dead one once, and in its own time.
  const auto peers = [&] {
    std::size_t count = 0;
    for (const NodeId id : cluster.nodes()) {
      if (cluster[id].up()) count += cluster[id].StatusOfNode().peers.size();
    }
    return count;
  };
  std::size_t fewest_peers = peers();
  // The roster takes such a node for dead once too, even if it has held nothing.
  std::set<NodeId> dead;
  const auto has_new_dead = [&] {
    const std::size_t before = dead.size();
    for (const NodeId id : cluster.nodes()) {
      if (!cluster[id].up()) continue;
      const std::shared_ptr<const ClusterRoster> roster = cluster[id].Roster();
      for (const auto& [node, entry] : roster->nodes) {
        if (entry.state == NodeState::kDead && std::ranges::count(cluster.nodes(), node) == 0)
          dead.insert(node);
      }
    }
    return dead.size() > before;
  };
  has_new_dead();
  while (world.now() < active_at + quiet && cluster.checker().violation().empty()) {
    cluster.RunFor(cluster.lease() / 2);
    const std::uint64_t before = std::exchange(activity, Activity(cluster));
    if (activity != before) active_at = world.now();
    if (cluster.checker().Excuse(std::exchange(seen_terms, terms()) != terms(),
                                 "an idle group moves for balance")) {
      must_end_by = world.now() + allowance;
    }
    if (cluster.checker().Excuse(peers() < fewest_peers, "an idle node forgets a dead one")) {
      fewest_peers = peers();
      must_end_by = world.now() + allowance;
    }
    if (cluster.checker().Excuse(has_new_dead(), "an idle roster takes a node for dead")) {
      must_end_by = world.now() + allowance;
      most_terms += cluster.nodes().size();  // An election, and the way back to the best master.
    }
    if (active_at > must_end_by || seen_terms > most_terms) {
      std::vector<std::string> paths;
      for (const NodeId id : cluster.nodes()) paths.push_back(cluster[id].last_changed());
      return Demand(cluster, false,
                    Text("an idle cluster goes on writing or sending; the files last changed are ",
                         Join(paths)));
    }
  }
}

}  // namespace synod::sim
