// Rounds of overlapping faults. The seed fixes their order, targets and lengths.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "chaos/cluster.h"
#include "chaos/damage.h"

namespace synod::chaos {

// Prints a line with the time.
void Say(const std::string& text);

// "1,2,3"
std::string Listed(const std::vector<int>& nodes);

class Faults {
 public:
  // Starts the founders.
  Faults(Cluster& cluster, std::uint64_t seed);
  Faults(const Faults&) = delete;
  Faults& operator=(const Faults&) = delete;
  ~Faults();

  // Call it on a healthy cluster. True if it has restarted a member to copy its directory. That
  // copy is old once the cluster is healthy again.
  bool PrepareRound();

  // Perhaps begins a change of members, injects faults, and undoes them all. Before a round, every
  // member must be a voter with its data: only then is it known how many wipes are safe.
  void RunRound();

  // Whether the round's change has been acknowledged. If so, it kills the node that left.
  bool FinishChange();

  // Once the change is done. Sorted.
  const std::vector<int>& members() const { return members_; }
  const std::map<std::string, int>& counts() const { return counts_; }

 private:
  using Action = std::function<void()>;
  using Flips = std::function<void(int node, const std::string& data)>;

  int Draw(int low, int high);
  std::vector<int> Shuffled(std::vector<int> nodes);

  void BeginChange();
  void RepeatChange(const std::vector<std::string>& command, const std::vector<int>& nodes);

  void PlanFault(int at);
  void PlanPartition(int at, int until);
  // Does `inject` at one time, if any of `nodes` is up by then, and `undo` at the other.
  void Plan(int at, int until, const std::string& name, const std::vector<int>& nodes,
            Action inject, Action undo);

  // In faults_data.cc. Each fault begins by `end`.
  void PlanDataFaults(int end, bool members_change);
  void PlanMinorityFault(int at);
  void PlanScatteredDamage(int at);
  void PlanManifestDamage(int at);
  void PlanDamage(int at, const std::vector<int>& nodes, Flips flips);
  void PlanOldCopy(int at, bool members_change);
  void CountFlip(const std::string& kind, int node, const std::string& place);
  void Restart(const std::vector<int>& nodes);

  Cluster& cluster_;
  std::mt19937_64 random_;
  Damage damage_;
  std::vector<int> members_;
  std::vector<int> active_;    // The members, and the node that is leaving.
  std::vector<int> wipeable_;  // A minority of both the old and the new members, or none.
  int copied_ = 0;             // The member whose old directory is kept.
  int leaver_ = 0;
  std::multimap<int, Action> plan_;  // By milliseconds into the round.
  int partitions_ = 0;               // Planned so far.
  int partition_in_force_ = 0;
  std::map<std::string, int> counts_;
  std::atomic<bool> changing_ = false;
  std::thread changer_;
};

}  // namespace synod::chaos
