// The messages that the search nodes send about themselves.
#include <algorithm>
#include <utility>

#include "overseer/operations.h"

namespace overseer {
namespace {

std::string NodeOf(const Parameters& given) {
  std::string node = given.Name("node_name");
  if (node.find_first_of("/,") != std::string::npos) throw Refusal("node_name has a '/' or a ','");
  return node;
}

std::string ReplicaOf(const Parameters& given) {
  return ShardName::From(given).replicas() + '/' + given.Identifier("core_node_name");
}

Json StatePatch(const std::string& state) {
  return state == "down" ? Json{{"state", state}, {"leader", nullptr}} : Json{{"state", state}};
}

}  // namespace

// Solr names a node host:port_context.
Change PlanJoin(const Parameters& given) {
  const std::string node = NodeOf(given);
  std::string url = "http://" + node;
  if (const std::size_t context = url.rfind('_'); context != std::string::npos) url[context] = '/';
  return [node, url = given.Has("base_url") ? given.Name("base_url") : url](Draft& draft) {
    draft.Put("node/" + node, {{"base_url", url}});
    return Json::object();
  };
}

Change PlanDownNode(const Parameters& given) {
  return [node = NodeOf(given)](Draft& draft) {
    draft.Erase("node/" + node);
    for (const Record& replica : draft.Under("replica")) {
      if (replica.value->at("node_name") == node) draft.Patch(replica.key, StatePatch("down"));
    }
    return Json::object();
  };
}

Change PlanState(const Parameters& given) {
  std::string key = ReplicaOf(given);
  return PlanPatch(
      std::move(key),
      StatePatch(given.Choice("state", {"active", "down", "recovering", "recovery_failed"})));
}

// Without a replica, the shard has no leader.
Change PlanLeader(const Parameters& given) {
  return [name = ShardName::From(given),
          key = given.Has("core_node_name") ? ReplicaOf(given) : ""](Draft& draft) {
    draft.Get(name.key());
    for (const Record& replica : draft.Under(name.replicas())) {
      if (replica.value->contains("leader")) draft.Patch(replica.key, {{"leader", nullptr}});
    }
    if (!key.empty()) {
      if (draft.Get(key)["type"] == "PULL") throw Refusal("a PULL replica cannot lead");
      draft.Patch(key, {{"leader", "true"}});
    }
    return Json::object();
  };
}

Change PlanDeleteCore(const Parameters& given) {
  return [collection = given.Identifier("collection"),
          name = given.Identifier("core_node_name")](Draft& draft) {
    const std::vector<Record> replicas = draft.Under("replica/" + collection);
    const auto found = std::ranges::find(replicas, name, &Record::name);
    if (found == replicas.end()) throw Refusal("there is no replica " + name + " of " + collection);
    draft.Erase(found->key);
    return Json::object();
  };
}

// Every other parameter names a shard.
Change PlanUpdateShardState(const Parameters& given) {
  const std::string collection = given.Identifier("collection");
  std::map<std::string, std::string> states;
  for (const auto& [shard, value] : given.all()) {
    if (shard == "operation" || shard == "collection" || shard == "async") continue;
    states[ShardName{collection, web::CheckIdentifier(shard, "a shard's name")}.key()] =
        given.Choice(shard, {"active", "inactive", "construction", "recovery", "recovery_failed"});
  }
  if (states.empty()) throw Refusal("give at least one SHARD=STATE");
  return [states](Draft& draft) {
    for (const auto& [key, state] : states) draft.Patch(key, {{"state", state}});
    return Json::object();
  };
}

// A second rule for a route key adds its range to the first.
Change PlanAddRoutingRule(const Parameters& given) {
  return [key = ShardName::From(given).key(), route = given.Name("routeKey"),
          range = given.Name("range"), target = given.Identifier("targetCollection"),
          expiry = std::to_string(given.Integer("expireAt", 0, INT64_MAX))](Draft& draft) {
    Json shard = draft.Get(key);
    Json& rule = shard["routingRules"][route];
    const std::string earlier = rule.is_null() ? "" : rule.value("routeRanges", "") + ',';
    rule = {{"routeRanges", earlier + range}, {"targetCollection", target}, {"expireAt", expiry}};
    draft.Put(key, std::move(shard));
    return Json::object();
  };
}

Change PlanRemoveRoutingRule(const Parameters& given) {
  std::string key = ShardName::From(given).key();
  return PlanPatch(std::move(key),
                   {{"routingRules", Json::object({{given.Name("routeKey"), nullptr}})}});
}

// The worker resigns once this is committed.
Change PlanQuit(const Parameters& /*given*/) {
  return [](Draft&) { return Json::object(); };
}

}  // namespace overseer
