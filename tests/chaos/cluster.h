// The hosts of a run: each has a network namespace, a small disk and at most one synod-kv.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace synod::test {
class Process;
}

namespace synod::chaos {

inline constexpr int kHosts = 6;              // Node ids run from 1 to this.
inline constexpr int kFounders = 3;           // The first ids.
inline constexpr int kTwinHost = kHosts + 1;  // Runs a second process with some node's id.
inline constexpr int kGroups = 4;

struct Cut {
  int from = 0;
  int to = 0;
  bool only_dialled = false;  // Spares the connections that `to` made.
};

// Use it from the main thread alone. A crash of a node, or a failure of a tool, is an exception.
// Asking for a state that already holds does nothing.
class Cluster {
 public:
  // Moves this process to new network and mount namespaces, so make it before any thread.
  // Logs go to `directory`.
  Cluster(std::string program, std::string directory);
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  ~Cluster();

  // Frees the node's disk, and does not wait for it to serve.
  void Start(int node);
  void Kill(const std::vector<int>& nodes);
  void Stop(int node);  // With SIGTERM, which must end it with code 0.
  void Pause(int node);
  void Resume(int node);
  bool IsUp(int node) const { return hosts_.at(node).process != nullptr; }

  // From its next start on, the node knows every address and founds no cluster.
  void MakeJoiner(int node) { hosts_.at(node).joins = true; }

  // Kills the node and removes its data.
  void Wipe(int node);

  // Leaves the node running, unless it is still starting: that start would rightly fail.
  void RemoveData(int node);

  std::string DataOf(int node) const { return DiskOf(node) + "/data"; }

  // One copy is kept, of a node that is down.
  void SaveCopy(int node);

  // Kills the node first. `in_place` keeps its LOCK file, as rolling a disk back would.
  void PutCopyBack(int node, bool in_place);

  // Starts the node's twin on kTwinHost, in place of any other. It is empty, or with `clone` has
  // what a snapshot of the node's disk would hold.
  void StartTwin(int node, bool clone);

  // With `keep_full`, Watch also takes whatever the node frees.
  void FillDisk(int node, bool keep_full);
  void FreeDisk(int node);

  // Replaces the earlier cuts. Clients always reach every node.
  void Partition(const std::vector<Cut>& cuts);

  // Lets time pass, and looks for crashes meanwhile.
  void Watch(int milliseconds);

  // Kills all nodes and copies their data beside the logs.
  void SaveData();

 private:
  struct Host {
    std::unique_ptr<test::Process> process;
    bool joins = false;
    bool keep_full = false;
    bool paused = false;
  };

  void MakeHost(int node);
  void Launch(int host, int node);
  void Reap(int node, int expected_code);
  void Bury(int node);
  std::string DiskOf(int node) const;
  std::string NetworkOf(int node) const;

  std::string program_;
  std::string directory_;
  std::map<int, Host> hosts_;
};

}  // namespace synod::chaos
