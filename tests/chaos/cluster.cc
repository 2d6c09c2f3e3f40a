#include "chaos/cluster.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <fstream>
#include <functional>
#include <stdexcept>
#include <system_error>

#include "chaos/connection.h"
#include "chaos/load.h"
#include "cluster/process.h"

namespace synod::chaos {
namespace {

constexpr const char* kPeerPort = "7000";
constexpr int kBridgeHost = 254;

void Require(bool ok, const char* what) {
  if (!ok) throw std::system_error(errno, std::generic_category(), what);
}

void RunCommand(const test::Arguments& arguments) {
  test::Process tool(arguments);
  if (tool.Wait() == 0) return;
  std::string command;
  for (const std::string& argument : arguments) command += argument + ' ';
  throw std::runtime_error("a tool failed: " + command + '\n' + tool.errors());
}

void MountTmpfs(const std::string& path, const char* options) {
  std::filesystem::create_directory(path);
  Require(mount("tmpfs", path.c_str(), "tmpfs", 0, options) == 0, "mounting a tmpfs");
}

// Each node is on the host of its number, except that `self` is on `host`.
std::string MembersFlag(int count, int self, int host) {
  std::string flag = "--members=";
  for (int node = 1; node <= count; ++node) {
    flag += (node == 1 ? "" : ",") + std::to_string(node) + '@' +
            HostOf(node == self ? host : node) + ':' + kPeerPort;
  }
  return flag;
}

// A node that runs, or has not quite stopped, may change the directory under `change`.
void Retry(const std::function<void()>& change) {
  for (int attempts = 10;; SleepUntil(Now() + 10 * kMillisecond)) {
    try {
      change();
      return;
    } catch (const std::filesystem::filesystem_error&) {
      if (--attempts == 0) throw;
    }
  }
}

// Empties `to` first, but for the file `kept`. A missing directory is copied as an empty one.
void CopyDirectory(const std::string& from, const std::string& to, const std::string& kept = "") {
  std::filesystem::create_directories(to);
  for (const auto& entry : std::filesystem::directory_iterator(to)) {
    if (entry.path().filename() != kept) std::filesystem::remove_all(entry);
  }
  if (!std::filesystem::exists(from)) return;
  using enum std::filesystem::copy_options;
  std::filesystem::copy(from, to, recursive | skip_existing);
}

}  // namespace

Cluster::Cluster(std::string program, std::string directory)
    : program_(std::move(program)), directory_(std::move(directory)) {
  // However this program was started, nothing below may reach the host's network or mounts.
  Require(unshare(CLONE_NEWNET | CLONE_NEWNS) == 0, "making namespaces, which needs root");
  Require(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0, "making mounts private");
  MountTmpfs(directory_ + "/hosts", "size=1m");
  std::ofstream(directory_ + "/hosts/cluster.key") << "the-cluster-key-of-the-chaos-test\n";
  std::ofstream(directory_ + "/hosts/password") << kPassword << '\n';
  RunCommand({"ip", "link", "add", "name", "hub", "up", "type", "bridge"});
  RunCommand({"ip", "address", "add", HostOf(kBridgeHost) + "/24", "dev", "hub"});
  Partition({});
  for (int node = 1; node <= kTwinHost; ++node) MakeHost(node);
}

Cluster::~Cluster() {
  for (int node = 1; node <= kTwinHost; ++node) Bury(node);
}

void Cluster::MakeHost(int node) {
  hosts_[node].joins = node > kFounders;
  MountTmpfs(DiskOf(node), "size=64m");
  const std::string network = NetworkOf(node);
  std::ofstream(network).close();
  RunCommand({"unshare", "--net=" + network, "true"});
  RunCommand({"ip", "link", "add", "name", "port" + std::to_string(node), "up", "master", "hub",
              "type", "veth", "peer", "name", "eth0", "netns", network});
  RunCommand(
      {"nsenter", "--net=" + network, "ip", "address", "add", HostOf(node) + "/24", "dev", "eth0"});
  RunCommand({"nsenter", "--net=" + network, "ip", "link", "set", "eth0", "up"});
}

std::string Cluster::DiskOf(int node) const {
  return directory_ + "/hosts/disk" + std::to_string(node);
}

std::string Cluster::NetworkOf(int node) const {
  return directory_ + "/hosts/network" + std::to_string(node);
}

void Cluster::Start(int node) {
  if (!IsUp(node)) Launch(node, node);
}

void Cluster::Launch(int host, int node) {
  FreeDisk(host);  // A node may refuse to start on a full disk.
  const bool joins = hosts_.at(node).joins;
  hosts_.at(host).paused = false;
  // The sizes are small, so that a few seconds' absence takes a checkpoint to make up for.
  hosts_.at(host).process = std::make_unique<test::Process>(test::Arguments{
      "nsenter", "--net=" + NetworkOf(host), program_, "--id=" + std::to_string(node),
      MembersFlag(joins ? kHosts : kFounders, node, host), joins ? "--join=true" : "--join=false",
      "--data_dir=" + DataOf(host), "--groups=" + std::to_string(kGroups),
      "--listen=" + HostOf(host) + ':' + std::to_string(kClientPort),
      "--cluster_key_file=" + directory_ + "/hosts/cluster.key",
      "--password_file=" + directory_ + "/hosts/password",
      "--timeout_ms=" + std::to_string(kNodeTimeoutSeconds * 1000), "--worker_threads=2",
      "--segment_size=256KiB", "--disk_reserve=1MiB", "--log_budget=4MiB",
      "--checkpoint_commands=200", "--retain_bytes=8KiB", "--scrub_interval_ms=1000"});
}

void Cluster::Kill(const std::vector<int>& nodes) {
  for (const int node : nodes) {
    if (IsUp(node)) hosts_.at(node).process->Signal(SIGKILL);
  }
  for (const int node : nodes) {
    if (IsUp(node)) Reap(node, 128 + SIGKILL);
  }
}

void Cluster::Stop(int node) {
  if (!IsUp(node)) return;
  hosts_.at(node).process->Signal(SIGTERM);
  Reap(node, 0);
}

void Cluster::Reap(int node, int expected_code) {
  test::Process& process = *hosts_.at(node).process;
  const std::string name = "node " + std::to_string(node);
  if (!test::Eventually([&] { return process.HasEnded(); })) {
    throw std::runtime_error("hang: " + name + " does not end");
  }
  const int code = process.Wait();
  Bury(node);
  if (code != expected_code) {
    throw std::runtime_error("crash: " + name + " ended with code " + std::to_string(code));
  }
}

void Cluster::Bury(int node) {
  const std::unique_ptr<test::Process> process = std::move(hosts_.at(node).process);
  if (process == nullptr) return;
  std::ofstream(directory_ + "/node" + std::to_string(node) + ".log", std::ios::app)
      << process->output() << process->errors() << "--- ended at " << Now() << " ---\n";
}

void Cluster::Pause(int node) {
  if (IsUp(node)) hosts_.at(node).process->Signal(SIGSTOP);
  hosts_.at(node).paused = true;
}

void Cluster::Resume(int node) {
  if (IsUp(node)) hosts_.at(node).process->Signal(SIGCONT);
  hosts_.at(node).paused = false;
}

void Cluster::Wipe(int node) {
  Kill({node});
  std::filesystem::remove_all(DataOf(node));
}

void Cluster::RemoveData(int node) {
  const auto& process = hosts_.at(node).process;
  if (process && process->errors().find("serving clients") == std::string::npos) Kill({node});
  Retry([&] { std::filesystem::remove_all(DataOf(node)); });
}

void Cluster::SaveCopy(int node) { CopyDirectory(DataOf(node), directory_ + "/copy"); }

void Cluster::PutCopyBack(int node, bool in_place) {
  Kill({node});
  FreeDisk(node);
  CopyDirectory(directory_ + "/copy", DataOf(node), in_place ? "LOCK" : "");
}

void Cluster::StartTwin(int node, bool clone) {
  Wipe(kTwinHost);
  if (clone) {
    const bool was_paused = hosts_.at(node).paused;
    Pause(node);
    Retry([&] { CopyDirectory(DataOf(node), DataOf(kTwinHost)); });
    if (!was_paused) Resume(node);
  }
  Launch(kTwinHost, node);
}

void Cluster::FillDisk(int node, bool keep_full) {
  hosts_.at(node).keep_full = keep_full;
  const std::string path = DiskOf(node) + "/filler";
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  Require(file >= 0, "opening the filler");
  for (auto size = static_cast<off_t>(std::filesystem::space(path).available); size >= 4096;) {
    if (fallocate(file, 0, lseek(file, 0, SEEK_END), size) != 0) size /= 2;
    size = std::min(size, static_cast<off_t>(std::filesystem::space(path).available));
  }
  close(file);
}

void Cluster::FreeDisk(int node) {
  hosts_.at(node).keep_full = false;
  std::filesystem::remove(DiskOf(node) + "/filler");
}

void Cluster::Partition(const std::vector<Cut>& cuts) {
  std::string rules =
      "add table bridge chaos; flush table bridge chaos; "
      "add chain bridge chaos cuts { type filter hook forward priority 0; }";
  for (const Cut& cut : cuts) {
    rules += "; add rule bridge chaos cuts ip saddr " + HostOf(cut.from);
    rules += " ip daddr " + HostOf(cut.to);
    if (cut.only_dialled) rules.append(" tcp dport ").append(kPeerPort);
    rules += " drop";
  }
  RunCommand({"nft", rules});
}

void Cluster::Watch(int milliseconds) {
  const std::int64_t end = Now() + milliseconds * kMillisecond;
  do {
    SleepUntil(std::min(end, Now() + 50 * kMillisecond));
    for (auto& [node, host] : hosts_) {
      if (IsUp(node) && host.process->HasEnded()) Reap(node, /*expected_code=*/-1);
      if (host.keep_full) FillDisk(node, true);
    }
  } while (Now() < end);
}

void Cluster::SaveData() {
  for (int node = 1; node <= kTwinHost; ++node) Bury(node);
  for (int node = 1; node <= kTwinHost; ++node) {
    std::error_code no_data;
    std::filesystem::copy(DataOf(node), directory_ + "/data" + std::to_string(node),
                          std::filesystem::copy_options::recursive, no_data);
  }
}

}  // namespace synod::chaos
