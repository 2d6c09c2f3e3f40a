#include "overseer/operations.h"

#include <algorithm>
#include <array>
#include <optional>
#include <tuple>
#include <utility>

#include "ascii.h"
#include "synod/internal/parse_number.h"

namespace overseer {
namespace {

constexpr std::array<Operation, 20> kOperations{{
    {"create", false, PlanCreate},
    {"delete", false, PlanDelete},
    {"modifycollection", false, PlanModifyCollection},
    {"migratestateformat", false, PlanMigrateStateFormat},
    {"createshard", false, PlanCreateShard},
    {"deleteshard", false, PlanDeleteShard},
    {"addreplica", false, PlanAddReplica},
    {"deletereplica", false, PlanDeleteReplica},
    {"addreplicaprop", false, PlanAddReplicaProp},
    {"deletereplicaprop", false, PlanDeleteReplicaProp},
    {"balanceshardunique", false, PlanBalanceShardUnique},
    {"join", true, PlanJoin},
    {"downnode", true, PlanDownNode},
    {"state", true, PlanState},
    {"leader", true, PlanLeader},
    {"deletecore", true, PlanDeleteCore},
    {"updateshardstate", true, PlanUpdateShardState},
    {"addroutingrule", true, PlanAddRoutingRule},
    {"removeroutingrule", true, PlanRemoveRoutingRule},
    {"quit", true, PlanQuit},
}};

}  // namespace

const Operation& FindOperation(const std::string& name) {
  const auto* found = std::ranges::find(kOperations, name, &Operation::name);
  if (found == kOperations.end()) throw Refusal("'" + name + "' is no known action or operation");
  return *found;
}

Change PlanPatch(std::string key, Json patch) {
  return [key = std::move(key), patch = std::move(patch)](Draft& draft) {
    draft.Patch(key, patch);
    return Json::object();
  };
}

std::string NodeSetOf(const Parameters& given) {
  std::string nodes = given.Text("createNodeSet", "");
  for (const std::string& node : web::SplitList(nodes)) {
    if (node.size() > web::kMaxNameBytes)
      throw Refusal("a name in createNodeSet has more than 200 bytes");
  }
  return nodes;
}

Placer::Placer(Draft& draft, std::string collection, const std::vector<std::string>& nodes)
    : draft_(draft),
      collection_(std::move(collection)),
      limit_(synod::ParseNumber<std::int64_t>(
                 draft.Get("collection/" + collection_).value("maxShardsPerNode", "-1"))
                 .value()) {
  for (const std::string& node : nodes) AddCandidate(node);
  if (nodes.empty()) {
    for (const Record& node : draft.Under("node")) load_[node.name()] = 0;
  }
  if (load_.empty()) throw Refusal("no node is live; one joins through /overseer/messages");
  for (const Record& replica : draft.Under("replica/" + collection_)) {
    if (const auto load = load_.find(replica.value->at("node_name")); load != load_.end()) {
      ++load->second;
    }
  }
}

Placer::Placer(Draft& draft, std::string collection, const std::string& node)
    : draft_(draft), collection_(std::move(collection)) {
  AddCandidate(node);
}

void Placer::AddCandidate(const std::string& node) {
  if (!draft_.Has("node/" + node)) throw Refusal("the node " + node + " is not live");
  load_[node] = 0;
}

std::string Placer::Add(const std::string& shard, const std::string& type) {
  const std::string replicas = ShardName{collection_, shard}.replicas();
  std::map<std::string, int> copies;
  for (const Record& replica : draft_.Under(replicas)) ++copies[replica.value->at("node_name")];
  std::optional<std::tuple<int, std::int64_t, std::string>> best;
  for (const auto& [node, load] : load_) {
    const std::tuple candidate(copies[node], load, node);
    if ((limit_ < 0 || load < limit_) && (!best || candidate < *best)) best = candidate;
  }
  if (!best) {
    throw Refusal("maxShardsPerNode is " + std::to_string(limit_) + ", and all " +
                  std::to_string(load_.size()) + " nodes have that many replicas of " +
                  collection_);
  }
  const std::string node = std::get<std::string>(*best);
  ++load_[node];

  const std::int64_t number = draft_.Count("counter/" + collection_);
  std::string name = "core_node" + std::to_string(number);
  const std::string core = collection_ + '_' + shard + "_replica_" +
                           samples::Lowercase(type.substr(0, 1)) + std::to_string(number);
  draft_.Put(replicas + '/' + name, {{"core", core},
                                     {"node_name", node},
                                     {"base_url", draft_.Get("node/" + node).at("base_url")},
                                     {"state", "down"},
                                     {"type", type}});
  return name;
}

}  // namespace overseer
