#include "sim/progress.h"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <utility>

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

// The seconds are for the backoff of a state machine that has failed.
Duration Patience(const Cluster& cluster) {
  return 40 * cluster.lease() + std::chrono::seconds(10);
}

void Restart(Host& host) {
  host.Stop();
  host.Start();
}

// What an operator does for a group that has stopped: skips poison, and rebuilds a wrong state.
void AttendGroups(Cluster& cluster, Host& host) {
  const ReleaseAuditor& releases = cluster.checker().releases();
  if (!releases.any_trouble() || !host.running() || host.has_operator_calls()) return;
  for (const GroupId group : host.ListGroups()) {
    const GroupStatus status = host.StatusOf(group);
    if (status.failing_command && releases.IsPoison(group, *status.failing_command)) {
      host.Skip(group, *status.failing_command, {10 * cluster.lease(), /*force=*/true});
    } else if (status.error.message().find("move the files") != std::string::npos) {
      cluster.world().Count("wrong files moved away");
      host.Stop();
      for (std::uint64_t smid = 1; smid <= kSmids; ++smid) {
        host.files().Erase(Text(kMachineDirectory, "/", group, "-", smid));
      }
      return host.Start();
    } else if (status.quarantined) {
      host.Rebuild(group, Patience(cluster));
    }
  }
}

// What an operator does for a node that says that it needs one. A directory that was truly moved
// needs none while all its peers are there with their data.
void Attend(Cluster& cluster, Host& host) {
  Checker& checker = cluster.checker();
  if (checker.Excuse(host.HasFoundDamage(),
                     "a node is restarted for a log that has failed for good")) {
    Restart(host);
  }
  AttendGroups(cluster, host);
  // A drain may reach its node after the faults have ended.
  if (host.setup().drained && host.up()) host.SetPriority(1);
  if (!host.moved() || !host.running()) return;
  const auto is_missed = [&](NodeId id) {
    return !cluster[id].running() || checker.WasWiped(id) || checker.IsDamaged(id) ||
           cluster.network().IsCut(id, host.id());
  };
  if (host.StatusOfNode().directory.code() == StatusCode::kNotReady &&
      checker.Excuse(cluster.nodes().size() < cluster.config().nodes ||
                         std::ranges::any_of(cluster.nodes(), is_missed),
                     "a moved directory is vouched for")) {
    checker.Require(host.TrustDirectory().ok(), "node ", host.id(), " refuses to be trusted");
  }
}

bool Belongs(Cluster& cluster, NodeId node, GroupId group) {
  return IsMember(cluster.checker().LatestMembers(group), node) && Exists(cluster, group);
}

// It has missed its removal, and all whom it could ask have since lost their disks.
bool IsStranded(Cluster& cluster, NodeId node, GroupId group) {
  if (!cluster[node].Holds(group)) return false;
  const GroupMembers view = cluster[node].StatusOf(group).members;
  const auto has_forgotten = [&](NodeId voter) {
    return voter == node || cluster.checker().WasWiped(voter);
  };
  return IsMember(view, node) && view.voters != std::vector{node} &&
         std::ranges::all_of(view.voters, has_forgotten);
}

// No wake-up is owed while the group's time stands still before it, as it does after the clocks
// have stepped back. `times` are the groups' times at the last look.
bool IsOwedWakeUp(Cluster& cluster, GroupId group, Host& master,
                  std::map<GroupId, WallTime>& times) {
  const std::optional<WallTime> due = cluster.checker().AwaitedWakeUp(group);
  if (!due) return false;
  const WallTime time = master.TimeOf(group);
  const bool stands_still = std::exchange(times[group], time) == time;
  return !cluster.checker().Excuse(stands_still && time < *due,
                                   "time stands still before a wake-up");
}

// Empty once nothing lags.
std::string FindLag(Cluster& cluster, std::map<GroupId, WallTime>& times) {
  Checker& checker = cluster.checker();
  if (checker.pending_calls() != 0) return Text(checker.pending_calls(), " calls are pending");
  for (const GroupId group : checker.groups()) {
    for (const NodeId id : cluster.nodes()) {
      const bool belongs = Belongs(cluster, id, group);
      if (cluster[id].Lists(group) == belongs) continue;
      if (!belongs && IsStranded(cluster, id, group)) continue;
      const GroupStatus status = cluster[id].StatusOf(group);
      return Text("node ", id, belongs ? " does not list" : " lists", " group ", group, " with ",
                  Describe(status.members), " (", status.error, "), which ",
                  checker.IsDestroyed(group) ? "is destroyed"
                                             : "has " + Describe(checker.LatestMembers(group)));
    }
    if (!Exists(cluster, group)) continue;
    const NodeId master = cluster.MasterOf(group);
    if (master == NodeId{}) return Text("group ", group, " has no master");
    if (IsOwedWakeUp(cluster, group, cluster[master], times)) {
      return Text("group ", group, " awaits a wake-up");
    }
    const GroupStatus model = cluster[master].StatusOf(group);
    for (const NodeId id : cluster.nodes()) {
      if (!Belongs(cluster, id, group)) continue;
      const GroupStatus status = cluster[id].StatusOf(group);
      if (status.members != checker.LatestMembers(group)) {
        return Text("in group ", group, ", node ", id, " still has ", Describe(status.members));
      }
      if (checker.ExecutedOn(id, group) != checker.HistoryLength(group) ||
          status.executed_instance != model.chosen_instance || status.master != master ||
          checker.HasOpenBatch(id, group)) {
        return Text("in group ", group, ", node ", id, " follows ", status.master, " and is at ",
                    status.executed_instance, ", while ", master, " is at ", model.chosen_instance);
      }
    }
  }
  return "";
}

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

void RequireUnlessStalled(Cluster& cluster, bool met, const auto&... complaint) {
  if (!met) Demand(cluster, met, Text(complaint...));
}

std::uint64_t Activity(Cluster& cluster) {
  std::uint64_t activity = cluster.network().data_frames_sent();
  for (const NodeId id : cluster.nodes()) activity += cluster[id].files().mutations();
  return activity;
}

void RequireRefused(Cluster& cluster, const std::vector<const Call*>& calls) {
  for (const Call* call : calls) {
    cluster.Await(*call);
    const StatusCode code = call->status.code();
    const bool refused = code == StatusCode::kNotMember || code == StatusCode::kUnknownGroup;
    cluster.checker().Require(refused, "node ", call->node, " is no member of group ", call->group,
                              ", but answers call ", call->id, " with ", call->status);
  }
}

}  // namespace

bool Poll(Cluster& cluster, const std::function<bool()>& done) {
  const Duration end = cluster.world().now() + Patience(cluster);
  const Duration operator_comes = cluster.world().now() + 3 * cluster.lease();
  while (!done()) {
    if (cluster.world().now() >= end || !cluster.checker().violation().empty()) return false;
    cluster.RunFor(cluster.lease() / 10);
    if (cluster.world().now() < operator_comes) continue;
    for (const NodeId id : cluster.nodes()) Attend(cluster, cluster[id]);
  }
  return true;
}

bool Exists(Cluster& cluster, GroupId group) {
  if (cluster.checker().IsDestroyed(group)) return false;
  return cluster.checker().IsPromised(group) ||
         std::ranges::any_of(cluster.nodes(), [&](NodeId id) {
           return cluster[id].Holds(group) && cluster[id].StatusOf(group).members.version != 0;
         });
}

// Damage may be found at any time, so each demand asks this when it is not met.
void Demand(Cluster& cluster, bool met, const std::string& complaint) {
  if (met || !cluster.checker().violation().empty() || HasStalled(cluster)) return;
  cluster.checker().Require(false, complaint);
}

void Heal(Cluster& cluster, const std::vector<NodeId>& nodes) {
  cluster.world().Print("healing nodes ", Join(nodes));
  cluster.network().weather() = {};
  for (const NodeId id : nodes) {
    for (const NodeId other : nodes) {
      if (other < id) cluster.network().Mend(id, other);
    }
    Host& host = cluster[id];
    host.hardware().threads = Hardware().threads;
    host.hardware().disk = Hardware().disk;
    host.hardware().snapshots = Hardware().snapshots;
    host.SetTrap(nullptr);
    host.FreeDisk();
    host.hardware().syncs_block = false;
    host.temper() = {};
    if (!host.files().powered()) host.CutPower();
    host.files().CutPowerAfter(-1);
    host.SetDiskHangs(false);
    host.Resume();
    host.SwapBackOwnFiles();
    host.setup().old_release = false;
    if (host.runs_old_release() || host.leaving() || host.HasOldAddresses() ||
        host.HasFoundDamage())
      host.Stop();
    host.Start();
    if (host.up()) host.SetPriority(1);
  }
}

void DemandOneCluster(Cluster& cluster) {
  Host& host = cluster[NodeId{1}];
  if (host.stray() == nullptr) return;
  Checker& checker = cluster.checker();
  const auto has_stopped = [&] {
    return host.stray() == nullptr ||
           host.stray()->GetNodeStatus().value().directory.code() == StatusCode::kForeignDirectory;
  };
  const auto is_member = [&](GroupId group) { return Belongs(cluster, host.id(), group); };
  checker.Require(Poll(cluster, has_stopped) || std::ranges::none_of(checker.groups(), is_member),
                  "a second cluster goes on serving");
  if (host.stray() == nullptr) return;
  if (has_stopped()) {
    cluster.world().Count("second cluster stopped");
    cluster.RunFor(cluster.lease());
    checker.Require(!host.stray()->IsMaster(GroupId{0}), "a second cluster keeps its master");
  }
  host.Wipe();
  host.setup().join = true;
  host.setup().members = cluster.nodes();
  host.Start();
}

bool HasStalled(Cluster& cluster) {
  Checker& checker = cluster.checker();
  return std::ranges::any_of(checker.groups(), [&](GroupId group) {
    return checker.MayStall(group) && std::ranges::any_of(cluster.nodes(), [&](NodeId id) {
             return cluster[id].up() && !cluster[id].StatusOf(group).damage.ok();
           });
  });
}

void DemandService(Cluster& cluster, const std::vector<NodeId>& nodes) {
  struct Probe {
    NodeId node;
    GroupId group;
    const Call* call = nullptr;
  };
  std::vector<Probe> probes;
  for (const NodeId node : nodes) {
    for (const GroupId group : cluster.checker().groups()) probes.push_back({node, group});
  }
  const auto served = [&](Probe& probe) {
    const Call* last = probe.call;
    if (last != nullptr && last->pending()) return false;
    if (!Exists(cluster, probe.group) || cluster.checker().MayBeRetired(probe.node)) return true;
    if (!Belongs(cluster, probe.node, probe.group) && IsStranded(cluster, probe.node, probe.group))
      return true;
    if (last != nullptr && !last->is_proposal() && last->succeeded()) return true;
    const Call request{.group = probe.group, .timeout = 10 * cluster.lease()};
    const bool written = last != nullptr && (!last->is_proposal() || last->succeeded());
    Host& host = cluster[probe.node];
    probe.call = written ? &host.Read(request) : &host.Propose(request);
    return false;
  };
  if (!cluster.checker().violation().empty()) return;
  const auto all_served = [&] {
    std::vector<Probe> left;
    for (Probe& probe : probes) {
      if (!served(probe)) left.push_back(probe);
    }
    probes = std::move(left);
    return probes.empty();
  };
  if (Poll(cluster, all_served)) return;
  // A slow disk that was not healed may be giving out the log one value at a time.
  const auto executed = [&] {
    return cluster.checker().ExecutedOn(probes[0].node, probes[0].group);
  };
  if (cluster.config().tuning.page_bytes < 1000 && nodes != cluster.nodes()) {
    const std::size_t before = executed();
    cluster.RunFor(5 * cluster.lease());
    if (cluster.checker().Excuse(executed() > before, "a slow disk gives out tiny pages") &&
        Poll(cluster, all_served)) {
      return;
    }
  }
  RequireUnlessStalled(cluster, false, "no progress among nodes ", Join(nodes), ": node ",
                       probes[0].node, " cannot ", probes[0].call->is_proposal() ? "write" : "read",
                       " group ", probes[0].group, ": ", probes[0].call->status);
}

void DemandConvergence(Cluster& cluster) {
  if (!cluster.checker().violation().empty()) return;
  std::string lag;
  std::map<GroupId, WallTime> times;
  const bool done = Poll(cluster, [&] { return (lag = FindLag(cluster, times)).empty(); });
  RequireUnlessStalled(cluster, done, "no convergence: ", lag);
}

void DemandAgreement(Cluster& cluster) {
  Checker& checker = cluster.checker();
  for (const GroupId group : std::vector(checker.groups())) {
    std::shared_ptr<const std::optional<Result<Comparison>>> answer;
    std::uint64_t compared_version = 0;
    const auto agreed = [&] {
      if (!Exists(cluster, group)) return true;
      if (answer && !answer->has_value()) return false;
      const GroupMembers members = checker.LatestMembers(group);
      // Placement may change the members under a comparison, which is then made again.
      if (answer && members.version == compared_version && (*answer)->ok() &&
          (*answer)->value().unchecked.empty() && (*answer)->value().diverged.empty()) {
        Comparison expected = checker.releases().Foretell(group, members);
        expected.position = (*answer)->value().position;
        checker.Require((*answer)->value() == expected, "a comparison of group ", group,
                        " has missed a difference, or has made one up");
        if (!expected.disputed.empty()) cluster.world().Count("comparison: disputed");
        return true;
      }
      Host& host = cluster[cluster.world().random().OneOf(members.voters)];
      compared_version = members.version;
      answer = host.running() ? host.Compare(group, 10 * cluster.lease()) : nullptr;
      return false;
    };
    RequireUnlessStalled(cluster, Poll(cluster, agreed), "the replicas of group ", group,
                         " cannot be compared, or stay diverged");
  }
  DemandConvergence(cluster);
}

void DemandRefusals(Cluster& cluster) {
  Checker& checker = cluster.checker();
  if (!checker.violation().empty()) return;
  std::vector<std::pair<Host*, Call>> outsiders;
  for (const GroupId group : checker.groups()) {
    for (const NodeId id : cluster.nodes()) {
      if (Belongs(cluster, id, group) ||
          checker.Excuse(IsStranded(cluster, id, group), "a removed node is never told")) {
        continue;
      }
      const Call request{
          .group = group, .timeout = 10 * cluster.lease(), .consistency = Consistency::kLocal};
      outsiders.emplace_back(&cluster[id], request);
    }
  }
  // One group at a time, since calls on all of them at once may be more than a node's budget.
  for (const auto& [host, request] : outsiders) {
    Call proposal = request;
    proposal.with_context = true;
    RequireRefused(cluster,
                   {&host->Propose(proposal), &host->ReadLog(request), &host->Checkpoint(request)});
    RequireRefused(cluster, {&host->Read(request), &host->WaitFor(request)});
  }
}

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
    RequireUnlessStalled(cluster, done, "node ", id, " is idle, but ", litter);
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
      return RequireUnlessStalled(
          cluster, false, "an idle cluster goes on writing or sending; the files last changed are ",
          Join(paths));
    }
  }
}

}  // namespace synod::sim
