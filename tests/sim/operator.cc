#include "sim/operator.h"

#include <algorithm>
#include <chrono>
#include <string>

namespace synod::sim {
namespace {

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

}  // namespace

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

}  // namespace synod::sim
