// Nodes, each in a process of its own: what scenarios work with.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "bench/costs.h"
#include "bench/directory.h"
#include "bench/load.h"
#include "bench/machines.h"
#include "bench/port.h"
#include "bench/process.h"
#include "bench/replica.h"

namespace bench {

struct Topology {
  std::size_t nodes = 3;
  std::chrono::nanoseconds round_trip{};  // If not zero, each node is reached through a relay.
  bool count_costs = false;
  std::size_t joiners = 0;  // Further nodes, which Join starts. They need no relays.
};

class Cluster {
 public:
  static constexpr std::size_t kNodes = Topology{}.nodes;

  // For each node, the groups that it leads.
  using Masters = std::vector<std::vector<std::uint64_t>>;

  // Starts the founders. It fills in the ids, addresses and directories of `options`.
  Cluster(const std::filesystem::path& parent, std::uint64_t groups,
          MachineKind machine = MachineKind::kInMemory, synod::Options options = {},
          Topology topology = {});
  Cluster(const std::filesystem::path& parent, std::uint64_t groups, Topology topology)
      : Cluster(parent, groups, MachineKind::kInMemory, {}, topology) {}

  // Nodes count from 0. Kill sends SIGKILL, and Start does not wait.
  void Kill(std::size_t node) { nodes_.at(node).reset(); }
  void Start(std::size_t node);

  // Starts the next joiner, and returns its number.
  std::size_t Join();

  std::size_t size() const { return nodes_.size(); }

  // Makes one of the requests that replica.h lists.
  nlohmann::json Ask(std::size_t node, const std::string& verb);
  nlohmann::json Ask(std::size_t node, const std::string& verb, nlohmann::json arguments);

  // Waits until every group has a master, they are spread evenly over the founders, and none has
  // moved for a moment.
  Masters AwaitMasters();

  // Runs one load on each of the first nodes, all at once.
  Tally Run(const std::vector<Load>& loads);
  Tally Run(std::size_t node, const Load& load);

  // Runs a load while the node answers other requests. A node has at most one of these.
  void Begin(std::size_t node, const Load& load);
  Tally End(std::size_t node);

  std::vector<Vitals> TakeVitals();
  std::vector<Costs> ReadCosts();  // Needs Topology::count_costs.

  // Throws unless each group has as many replicas as there are founders, and every replica has
  // executed these values, in their positions, and no others.
  // A group in doubt may hold that many more, and its replicas are compared with each other.
  // Returns the audits by node and group.
  std::vector<std::vector<Audit>> Verify(Ledgers acknowledged, const Doubts& doubts = {});

 private:
  MachineKind machine_;
  bool count_costs_;
  std::size_t founders_;
  synod::Options options_;
  ScratchDirectory directory_;
  std::vector<Port> ports_;
  std::vector<Port> relay_ports_;
  std::vector<std::unique_ptr<Child>> relays_;
  std::vector<std::unique_ptr<Child>> nodes_;
};

std::size_t MasterOf(std::uint64_t group, const Cluster::Masters& masters);

// Gives each node callers in proportion to the groups that it leads.
std::vector<Load> SplitCallers(const Workload& workload, const Cluster::Masters& masters,
                               double seconds);

}  // namespace bench
