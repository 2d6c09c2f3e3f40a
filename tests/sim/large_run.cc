#include <algorithm>
#include <chrono>
#include <iostream>
#include <map>
#include <ranges>
#include <vector>

#include "sim/cluster.h"
#include "sim/placement.h"
#include "sim/run.h"

namespace synod::sim {
namespace {

constexpr std::uint64_t kZones = 3;
constexpr int kMostLeases = 400;  // For each stage.
constexpr Duration kRoundDelay = std::chrono::milliseconds(5);
constexpr std::uint64_t kSampledGroups = 300;

class LargeRun {
 public:
  LargeRun(const Config& config, bool print_stages) : cluster_(config, 1), prints_(print_stages) {}

  Report Run() {
    const Config& config = cluster_.config();
    // As on busy nodes, a round takes in many messages. That keeps the run short.
    for (const NodeId id : cluster_.nodes()) cluster_[id].hardware().round_delay = kRoundDelay;
    for (std::uint64_t id = 1; id <= kZones; ++id) cluster_[NodeId{id}].Start();
    Serve("the founders serve", /*nodes=*/{NodeId{1}, NodeId{2}, NodeId{3}});

    cluster_.StartAll();
    Converge("the cluster has grown");
    // Each zone holds every group once, and its founder keeps an even share.
    std::uint64_t needed = 0;
    for (std::uint64_t id = 1; id <= kZones; ++id) {
      const std::uint64_t size = InZoneOf(NodeId{id}).size();
      needed += config.groups - (config.groups + size - 1) / size;
    }
    const std::uint64_t moved = checker().CountAddedVoters();
    totals_["replicas that had to move"] = needed;
    totals_["replicas moved"] = moved;
    checker().Require(2 * moved <= 3 * needed, moved, " replicas have moved, where ", needed,
                      " had to");
    Serve("every node serves", cluster_.nodes());

    LoseZone();
    Converge("the zone is back");
    checker().Require(checker().CountAddedVoters() == moved,
                      "the zone's outage has moved replicas");

    ReplaceNode(moved);
    Serve("every node serves at the end", cluster_.nodes());
    return {checker().violation(), cluster_.world().trace_hash(), totals_};
  }

 private:
  Checker& checker() { return cluster_.checker(); }

  std::vector<NodeId> InZoneOf(NodeId node) {
    const Config& config = cluster_.config();
    std::vector<NodeId> nodes = cluster_.nodes();
    std::erase_if(nodes, [&](NodeId id) { return config.ZoneOf(id) != config.ZoneOf(node); });
    return nodes;
  }

  void Stage(const std::string& name) {
    if (!prints_) return;
    std::cout << name << " after " << cluster_.world().now() / cluster_.lease() << " leases and "
              << cluster_.world().steps() << " steps\n"
              << std::flush;
  }

  // A sample of the groups, each through another node, and mostly one that does not hold it.
  void Serve(const char* stage, const std::vector<NodeId>& nodes) {
    const std::uint64_t groups = cluster_.config().groups;
    const Duration timeout = 20 * cluster_.lease();
    for (const bool writes : {true, false}) {
      std::vector<const Call*> calls;
      for (std::uint64_t i = 0; i < std::min(groups, kSampledGroups); ++i) {
        Host& host = cluster_[nodes[i % nodes.size()]];
        const Call call{.group = GroupId{i * groups / std::min(groups, kSampledGroups)},
                        .timeout = timeout};
        calls.push_back(writes ? &host.Propose(call) : &host.Read(call));
      }
      for (const Call* call : calls) {
        checker().Require(cluster_.Await(*call), "before ", stage, ", call ", call->id,
                          " to group ", call->group, " fails: ", call->status);
      }
    }
    Stage(stage);
  }

  std::optional<ClusterStatus> AskNode(NodeId node) {
    const Host::Pending<ClusterStatus> answer = cluster_[node].GetClusterStatus();
    cluster_.RunUntil([&] { return answer->has_value(); }, 10 * cluster_.lease());
    if (!answer->has_value() || !(*answer)->ok()) return std::nullopt;
    return (*answer)->value();
  }

  // Empty once every group has a master, and the nodes lead about as many as each other.
  std::string FindUnrest() {
    const std::optional<ClusterStatus> status = AskNode(cluster_.nodes().front());
    if (!status || status->placement.coordinator == NodeId{}) return "there is no coordinator";
    if (status->placement.moves_left != 0)
      return Text(status->placement.moves_left, " moves are left");
    if (std::ranges::count(status->groups, NodeId{}, &ClusterGroup::master) != 0) {
      return "some group has no master";
    }
    auto up = status->nodes | std::views::filter(&ClusterNode::up);
    const auto [fewest, most] =
        std::ranges::minmax(up | std::views::transform(&ClusterNode::masters));
    totals_["masters on a node, at least"] = fewest;
    totals_["masters on a node, at most"] = most;
    return most > fewest + 4 ? Text("the nodes lead ", fewest, " to ", most, " groups") : "";
  }

  void Converge(const char* stage) {
    std::string wrong;
    for (int leases = 0; leases < kMostLeases && checker().violation().empty(); ++leases) {
      cluster_.RunFor(cluster_.lease());
      wrong = FindMisplacement(cluster_);
      if (wrong.empty()) wrong = FindUnrest();
      if (wrong.empty()) return Stage(stage);
      if (leases % 5 == 4) Stage(Text(checker().CountAddedVoters(), " moves, and ", wrong, ","));
    }
    checker().Require(false, "never ", stage, ": ", wrong);
  }

  // For longer than a single node would be waited for.
  void LoseZone() {
    const std::vector<NodeId> lost = InZoneOf(cluster_.MasterOf(GroupId{0}));
    std::vector<NodeId> rest = cluster_.nodes();
    std::erase_if(rest, [&](NodeId id) { return std::ranges::count(lost, id) != 0; });
    for (const NodeId id : lost) cluster_[id].CutPower();
    cluster_.RunFor(2 * cluster_.config().replace_after);
    Serve("two zones serve", rest);
    const std::optional<ClusterStatus> status = AskNode(rest.front());
    checker().Require(
        status && std::ranges::count(status->groups, NodeId{}, &ClusterGroup::master) == 0,
        "some group has no master without one zone");
    for (const NodeId id : lost) cluster_[id].Start();
  }

  void ReplaceNode(std::uint64_t moved_before) {
    const NodeId dead = cluster_.nodes().back();
    const std::uint64_t held = cluster_[dead].ListGroups().size();
    cluster_.Bury(dead);
    Converge("a dead node is replaced");
    const std::uint64_t moved = checker().CountAddedVoters() - moved_before;
    totals_["replicas of the dead node"] = held;
    totals_["replicas moved for it"] = moved;
    checker().Require(2 * moved <= 3 * held, moved, " replicas have moved for a node with ", held);
  }

  Cluster cluster_;
  const bool prints_;
  Totals totals_;
};

}  // namespace

Report RunLargeCluster(std::uint64_t nodes, std::uint64_t groups, bool print_stages) {
  Config config{.nodes = nodes, .joiners = nodes - kZones, .groups = groups};
  config.lease = std::chrono::seconds(1);
  config.replicas = kZones;
  config.zones = kZones;
  config.replace_after = 3 * config.lease;
  config.max_moves = static_cast<int>(std::clamp<std::uint64_t>(groups / 10, 8, 1000));
  config.large = true;
  return LargeRun(config, print_stages).Run();
}

}  // namespace synod::sim
