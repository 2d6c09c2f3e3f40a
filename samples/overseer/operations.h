// What each message does. A message is checked twice: by the node that takes it, so that a bad
// parameter fails at once, and by the overseer, which then carries it out.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "overseer/cluster_state.h"
#include "web/parameters.h"

namespace overseer {

using web::Parameters;

// Changes the draft and returns what the reply adds. If it throws, its changes are undone.
using Change = std::function<Json(Draft&)>;

struct Operation {
  const char* name;
  bool internal;  // It is no action of the Collections API.
  Change (*plan)(const Parameters&);
};

// `name` is in lower case. It refuses an unknown one.
const Operation& FindOperation(const std::string& name);

// Each refuses bad parameters.
Change PlanCreate(const Parameters& given);
Change PlanDelete(const Parameters& given);
Change PlanModifyCollection(const Parameters& given);
Change PlanMigrateStateFormat(const Parameters& given);
Change PlanCreateShard(const Parameters& given);
Change PlanDeleteShard(const Parameters& given);

Change PlanAddReplica(const Parameters& given);
Change PlanDeleteReplica(const Parameters& given);
Change PlanAddReplicaProp(const Parameters& given);
Change PlanDeleteReplicaProp(const Parameters& given);
Change PlanBalanceShardUnique(const Parameters& given);

Change PlanJoin(const Parameters& given);
Change PlanDownNode(const Parameters& given);
Change PlanState(const Parameters& given);
Change PlanLeader(const Parameters& given);
Change PlanDeleteCore(const Parameters& given);
Change PlanUpdateShardState(const Parameters& given);
Change PlanAddRoutingRule(const Parameters& given);
Change PlanRemoveRoutingRule(const Parameters& given);
Change PlanQuit(const Parameters& given);

// A change that is one Draft::Patch.
Change PlanPatch(std::string key, Json patch);

// createNodeSet, which may be missing.
std::string NodeSetOf(const Parameters& given);

struct ShardName {
  std::string collection;
  std::string shard;

  static ShardName From(const Parameters& given) {
    return {given.Identifier("collection"), given.Identifier("shard")};
  }
  std::string key() const { return "shard/" + collection + '/' + shard; }
  std::string replicas() const { return "replica/" + collection + '/' + shard; }
};

// Puts new replicas on `nodes`, or on any live node if none are given, within
// maxShardsPerNode: where the shard has fewest, and then where the collection has.
class Placer {
 public:
  Placer(Draft& draft, std::string collection, const std::vector<std::string>& nodes);

  // Puts them on `node`, however many it has.
  Placer(Draft& draft, std::string collection, const std::string& node);

  // Returns the new replica's name.
  std::string Add(const std::string& shard, const std::string& type);

 private:
  void AddCandidate(const std::string& node);

  Draft& draft_;
  const std::string collection_;
  std::int64_t limit_ = -1;
  std::map<std::string, std::int64_t> load_;  // By candidate node.
};

}  // namespace overseer
