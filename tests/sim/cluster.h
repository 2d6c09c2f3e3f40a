#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "sim/checker.h"
#include "sim/host.h"
#include "sim/network.h"
#include "sim/quorum_auditor.h"
#include "sim/world.h"

namespace synod::sim {

// Nodes 1 to `config.nodes`, all down at first, for a script or a random run to drive. Time passes
// only in RunFor and RunUntil, and no more once a promise is broken.
class Cluster {
 public:
  Cluster(const Config& config, std::uint64_t seed, bool print_trace = false);

  const Config& config() const { return config_; }
  Duration lease() const { return config_.lease; }
  World& world() { return world_; }
  Network& network() { return network_; }
  Checker& checker() { return checker_; }
  const std::vector<NodeId>& nodes() const { return nodes_; }
  const std::vector<GroupId>& groups() const { return groups_; }  // The fixed ones.
  Host& operator[](NodeId id) { return *hosts_.at(id); }

  void StartAll();
  void Isolate(NodeId id);

  // The node is switched off for good, and is no longer among nodes().
  void Bury(NodeId id);

  // The node on which IsMaster is true, or zero.
  NodeId MasterOf(GroupId group);

  // `watch` is told of each master that takes office, straight after that step of its node.
  void WatchMasters(std::function<void(Host&, GroupId)> watch) { watch_ = std::move(watch); }

  // Asks `done` after each event. False if `limit` passes first or a promise is broken.
  bool RunUntil(const std::function<bool()>& done, Duration limit);
  void RunFor(Duration duration);

  // Runs until `call` has ended. Returns whether it succeeded.
  bool Await(const Call& call);

 private:
  void CheckMasters(Host& host);

  const Config config_;
  World world_;
  Network network_{world_};
  Checker checker_;
  QuorumAuditor auditor_{checker_};
  std::vector<NodeId> nodes_;
  std::vector<GroupId> groups_;
  std::vector<NodeId> seen_master_;  // Like Checker::groups, as of that node's last step.
  std::function<void(Host&, GroupId)> watch_;
  std::map<NodeId, std::unique_ptr<Host>> hosts_;
};

}  // namespace synod::sim
