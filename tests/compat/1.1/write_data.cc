// Wrote the fixtures of what release 1.1 adds, in the directory that it was run in. write_data.sh
// runs it, and docs/compatibility.md lists them. Their texts say what the nodes held.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "compat/cluster.h"
#include "log_storage_page.h"

namespace synod::compat {
namespace {

namespace fs = std::filesystem;

ProposeOptions Patiently() { return {.timeout = kPatience}; }

void Copy(const std::string& from, const std::string& to) {
  fs::create_directories(to);
  fs::copy(from, to, fs::copy_options::recursive);
}

bool Holds(PNode& node, GroupId group) { return std::ranges::count(node.ListGroups(), group) > 0; }

void AwaitEnding(PNode& node, GroupId group, Smid smid, const std::string& query,
                 const std::string& ending) {
  Eventually(ending, [&] { return Must(node.Read(group, smid, query)).ends_with(ending); });
}

// Until `number` holds some group, nothing is left to move, and what has left is dropped.
void AwaitPlacement(const Cluster& cluster, int number) {
  Eventually("settled placement", [&] {
    const ClusterStatus status = Must(cluster[1].GetClusterStatus());
    return !cluster[number].ListGroups().empty() && status.placement.coordinator != NodeId{} &&
           status.placement.moves_left == 0 &&
           std::ranges::all_of(status.nodes, [](auto& node) { return node.left_groups == 0; });
  });
}

// Returns the receipts of the request ids. Each is repeated at once, which the log also holds.
std::string WriteRound(PNode& node, GroupId group, const std::string& round) {
  std::string receipts;
  for (const Smid smid : kAllSmids) {
    receipts += DescribeReceipt(Must(node.Propose(group, smid, round, Request(round, smid))));
    Must(node.Propose(group, smid, "a repeat", Request(round, smid)));
  }
  for (const std::string when : {"now ", "tomorrow ", "far "}) {
    Must(node.Propose(group, kNotebook, when + round,
                      {.timeout = kPatience, .min_application_version = 7}));
  }
  AwaitEnding(node, group, kNotebook, "rang now " + round, "once\n");
  Must(node.Propose(group, kAlarm, "wake me", Patiently()));
  AwaitEnding(node, group, kAlarm, "", "woken\n");
  return receipts;
}

void SkipPoison(const Cluster& cluster, GroupId group) {
  cluster[2].ProposeAsync(group, kAlarm, "poison", nullptr);
  std::optional<Position> failing;
  for (const auto& entry : cluster.nodes()) {
    if (!Holds(*entry.second, group)) continue;
    Eventually("failing command", [&] {
      return (failing = Must(entry.second->GetGroupStatus(group)).failing_command).has_value();
    });
  }
  Must(cluster[2].SkipCommand(group, failing.value_or(Position{})));
  for (const auto& entry : cluster.nodes()) {
    Eventually("resumed group", [&] { return entry.second->Read(group, kAlarm, "").ok(); });
  }
}

void CheckpointAndTrim(PNode& node) {
  for (const GroupId group : node.ListGroups()) {
    Must(node.WaitFor(group, {}, {.consistency = Consistency::kLinearizable}));
    const Position covered = Must(node.Checkpoint(group));
    Eventually("trim", [&] {
      return Must(node.GetGroupStatus(group)).trimmed_instance >= covered.instance;
    });
  }
}

// Node 4 takes half of node 3's groups for good. Node 5 takes half of node 1's and retires, so
// those return. Node 2 holds every group throughout.
void MoveGroups(Cluster& cluster) {
  cluster.Start({4});
  AwaitPlacement(cluster, 4);
  Options forgetful = cluster.OptionsOf(5);
  forgetful.request_ids.keep = std::chrono::milliseconds(1);
  PNode& five = cluster.Start(std::move(forgetful));
  AwaitPlacement(cluster, 5);
  Must(five.Propose(GroupId{0}, kInMemory, "forgotten", {.request_id = "forgotten"}));
  Must(cluster[1].Decommission(NodeId{5}, {.timeout = kPatience}));
  cluster.Stop(5);
  fs::remove_all(cluster.home(5));
  AwaitPlacement(cluster, 1);
  Must(cluster[1].PausePlacement());
}

// The round "saved" ends up in the checkpoints, and "logged" in the logs after them. Both go
// through a node outside the group, and `old-2` is a copy of node 2 from an earlier start.
void Fill(Cluster& cluster, const std::string& home) {
  cluster.Start({1, 2, 3});
  Eventually("roster", [&] {
    const Result<ClusterStatus> status = cluster[1].GetClusterStatus();
    return status.ok() && status.value().placement.replicas == 3;
  });
  Must(cluster[1].CreateGroup({.voters = {NodeId{1}, NodeId{2}, NodeId{3}}}));
  cluster.Stop(2);
  Copy(cluster.home(2), home + "/old-2");
  cluster.Start({2});
  for (const GroupId group : cluster[1].ListGroups()) {
    for (const Smid smid : kAllSmids) Must(cluster[2].Propose(group, smid, "first", Patiently()));
  }
  MoveGroups(cluster);

  std::string receipts;
  for (const std::string round : {"saved", "logged"}) {
    SkipPoison(cluster, GroupId{1});
    for (const GroupId group : cluster[2].ListGroups()) {
      receipts += WriteRound(cluster[Holds(cluster[3], group) ? 4 : 3], group, round);
      Must(cluster[2].CompareReplicas(group));
    }
    if (round == "logged") break;
    for (const auto& entry : cluster.nodes()) CheckpointAndTrim(*entry.second);
  }
  WriteFile(home + "/receipts.txt", receipts);
  for (const auto& [number, node] : cluster.nodes()) {
    WriteFile(cluster.home(number) + "/states.txt", DescribeReplicas(*node));
    WriteFile(cluster.home(number) + "/logs.txt", DescribeLogs(*node));
  }
}

void WriteKilled(const std::string& home, const std::function<void(Options&)>& configure) {
  const pid_t child = fork();
  if (child == 0) {
    Cluster cluster(home, configure);
    Fill(cluster, home);
    raise(SIGKILL);
  }
  int status = 0;
  if (waitpid(child, &status, 0) != child || !WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL) {
    throw std::runtime_error("cannot write " + home);
  }
}

void WriteClosed(const std::string& home) {
  Cluster cluster(home);
  Fill(cluster, home);
  cluster.Stop();
}

// A second run of the closed cluster. Node 3, which lacks half of the groups, takes the backup.
// Then node 1 is quarantined in group 0, and the old copy of node 2 learns what it is.
void WriteBackupAndOutcasts() {
  Copy("placed-closed", "scratch");
  Cluster cluster("scratch");
  cluster.Start({1}, {.diverges = true});
  cluster.Start({2, 3, 4});
  for (const auto& entry : cluster.nodes()) DescribeReplicas(*entry.second);
  Must(cluster[3].Backup("placed-backup/backup"));
  fs::copy("scratch/receipts.txt", "placed-backup");
  fs::copy("scratch/2/states.txt", "placed-backup");

  Must(cluster[2].Propose(GroupId{0}, kNotebook, "disputed", Patiently()));
  Must(cluster[2].CompareReplicas(GroupId{0}));
  Eventually("quarantine", [&] { return Must(cluster[1].GetGroupStatus(GroupId{0})).quarantined; });
  cluster.Stop();
  Copy("scratch/1", "outcasts/1");

  fs::remove_all("scratch/2");
  fs::rename("scratch/old-2", "scratch/2");
  cluster.Start({2, 3});
  Eventually("old copy", [&] {
    return Must(cluster[2].GetNodeStatus()).directory.code() == StatusCode::kNotMember;
  });
  cluster.Stop();
  Copy("scratch/2", "outcasts/2");
  fs::remove_all("scratch");
}

// Group 0 has jumped, and group 1, without snapshots, has raised its terms. After the second
// recovery the node has not started, so its database names the former cluster.
void WriteRecovered() {
  Cluster cluster("recovered");
  for (const std::string round : {"saved", "logged"}) {
    PNode& node = cluster.StartSurvivor({.without_snapshots = GroupId{1}});
    Eventually("groups", [&] { return node.ListGroups().size() == node.group_count(); });
    std::ofstream out("recovered/receipts.txt", std::ios::app);
    for (const GroupId group : node.ListGroups()) out << WriteRound(node, group, round);
    WriteFile("recovered/states.txt", DescribeReplicas(node));
    cluster.Stop();
    cluster.Recover(1);
  }
}

void WriteData() {
  WriteKilled("placed-killed", [](Options&) {});
  WriteKilled("custom-placed-killed", UseLevelDbLog);
  WriteClosed("placed-closed");
  WriteBackupAndOutcasts();
  WriteRecovered();
}

}  // namespace
}  // namespace synod::compat

int main() { synod::compat::WriteData(); }
