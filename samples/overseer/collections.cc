// The Collections API's actions on collections and shards.
#include <cstdint>
#include <sstream>
#include <utility>

#include "ascii.h"
#include "overseer/operations.h"
#include "synod/internal/parse_number.h"

namespace overseer {
namespace {

constexpr std::int64_t kMaxShards = 1000;
constexpr std::int64_t kMaxCopies = 100;
constexpr std::int64_t kMaxReplicasAtOnce = 10'000;

// The attributes that are given, under their stored names. Null stands for an empty one.
Json AttributesOf(const Parameters& given) {
  Json attributes = Json::object();
  for (const auto& [name, value] : given.all()) {
    Json text = value.empty() ? Json() : Json(value);
    if (name == "collection.configName") {
      attributes["configName"] = std::move(text);
    } else if (name == "maxShardsPerNode" && !value.empty()) {
      attributes[name] = std::to_string(given.Integer(name, -1, kMaxReplicasAtOnce));
    } else if (name == "replicationFactor" && !value.empty()) {
      attributes["nrtReplicas"] = attributes[name] =
          std::to_string(given.Integer(name, 0, kMaxCopies));
    } else if (name == "autoAddReplicas" && !value.empty()) {
      attributes[name] = given.Flag(name, false) ? "true" : "false";
    } else if (name == "rule" || name == "snitch" || name == "policy" ||
               name.starts_with("property.")) {
      attributes[name] = std::move(text);
    }
  }
  return attributes;
}

// The counts of replicas of each type that are given, as text.
Json CopiesOf(const Parameters& given) {
  Json copies = Json::object();
  for (const std::string name :
       {"replicationFactor", "nrtReplicas", "tlogReplicas", "pullReplicas"}) {
    if (!given.Has(name)) continue;
    const std::string count = std::to_string(given.Integer(name, 0, kMaxCopies));
    Json& place = copies[name == "replicationFactor" ? "nrtReplicas" : name];
    if (!place.is_null() && place != count) {
      throw Refusal("replicationFactor and nrtReplicas mean the same, and differ");
    }
    place = count;
  }
  return copies;
}

// Equal parts of the signed 32-bit hashes, cut at multiples of 65,536.
std::string RangeOf(std::uint64_t shard, std::uint64_t shards) {
  const auto start = [&](std::uint64_t i) {
    return static_cast<std::uint32_t>(((i << 16) / shards << 16) + 0x8000'0000);
  };
  std::ostringstream range;
  range << std::hex << start(shard) << '-' << start(shard + 1) - 1;
  return range.str();
}

// Each shard's name and range.
Json ShardsOf(const Parameters& given, bool implicit) {
  Json shards = Json::object();
  if (implicit) {
    for (const std::string& name : web::SplitList(given.Text("shards"))) {
      shards[web::CheckIdentifier(name, "a name in shards")] = nullptr;
    }
    if (shards.empty() || std::ssize(shards) > kMaxShards)
      throw Refusal("shards needs 1 to 1000 names");
    return shards;
  }
  const std::int64_t count = given.Integer("numShards", 1, kMaxShards);
  for (std::int64_t i = 0; i < count; ++i)
    shards["shard" + std::to_string(i + 1)] = RangeOf(i, count);
  return shards;
}

// Those of each shard's new replicas. `node_set` is as in createNodeSet.
std::vector<std::string> TypesOf(const Json& shards, const Json& copies,
                                 const std::string& node_set) {
  std::vector<std::string> types;
  for (const std::string type : {"NRT", "TLOG", "PULL"}) {
    const std::string count = copies.value(samples::Lowercase(type) + "Replicas", "0");
    types.insert(types.end(), synod::ParseNumber<std::size_t>(count).value(), type);
  }
  if (types.empty() || types.front() == "PULL") {
    throw Refusal("a shard needs an NRT or TLOG replica, because a PULL replica cannot lead");
  }
  if (samples::Lowercase(node_set) == "empty") types.clear();
  if (std::ssize(types) * std::ssize(shards) > kMaxReplicasAtOnce) {
    throw Refusal("one message can make at most 10000 replicas");
  }
  return types;
}

Json AddShards(Draft& draft, const std::string& collection, const Json& shards,
               const std::vector<std::string>& types, const std::string& node_set) {
  for (const auto& [shard, range] : shards.items()) {
    draft.Put(ShardName{collection, shard}.key(), {{"range", range}, {"state", "active"}});
  }
  if (!types.empty()) {
    Placer placer(draft, collection, web::SplitList(node_set));
    for (const auto& [shard, range] : shards.items()) {
      for (const std::string& type : types) placer.Add(shard, type);
    }
  }
  return {{"success", {{"shards", shards.size()}, {"replicas", types.size() * shards.size()}}}};
}

}  // namespace

Change PlanCreate(const Parameters& given) {
  const std::string name = given.Identifier("name");
  const bool names_shards = given.Has("shards") && !given.Has("numShards");
  const std::string router = given.Choice("router.name", {"compositeId", "implicit"},
                                          names_shards ? "implicit" : "compositeId");
  // No limit is stored as -1, since an overseer of release 1.0 takes a missing one for 1.
  Json collection = {{"router", {{"name", router}}}, {"configName", "_default"},
                     {"maxShardsPerNode", "-1"},     {"autoAddReplicas", "false"},
                     {"tlogReplicas", "0"},          {"pullReplicas", "0"}};
  const Json attributes = AttributesOf(given);
  for (const auto& [attribute, value] : attributes.items()) {
    if (!value.is_null()) collection[attribute] = value;
  }
  collection["nrtReplicas"] = given.Integer("tlogReplicas", 0, kMaxCopies, 0) > 0 ? "0" : "1";
  collection.update(CopiesOf(given));
  collection["replicationFactor"] = collection["nrtReplicas"];
  if (given.Has("router.field")) collection["router"]["field"] = given.Name("router.field");

  const Json shards = ShardsOf(given, router == "implicit");
  const std::string node_set = NodeSetOf(given);
  return [name, collection, shards, node_set,
          types = TypesOf(shards, collection, node_set)](Draft& draft) {
    if (draft.Has("collection/" + name))
      throw Refusal("the collection " + name + " already exists");
    draft.Put("collection/" + name, collection);
    draft.Put("counter/" + name, 0);
    return AddShards(draft, name, shards, types, node_set);
  };
}

Change PlanDelete(const Parameters& given) {
  return [name = given.Identifier("name")](Draft& draft) {
    draft.Get("collection/" + name);
    draft.Erase("collection/" + name);
    draft.Erase("counter/" + name);
    for (const char* kind : {"shard/", "replica/"}) {
      for (const Record& record : draft.Under(kind + name)) draft.Erase(record.key);
    }
    return Json::object();
  };
}

Change PlanModifyCollection(const Parameters& given) {
  const std::string key = "collection/" + given.Identifier("collection");
  const Json attributes = AttributesOf(given);
  if (attributes.empty()) {
    throw Refusal(
        "give maxShardsPerNode, replicationFactor, autoAddReplicas, collection.configName, rule, "
        "snitch, policy or property.NAME");
  }
  return PlanPatch(key, attributes);
}

// There has only ever been one format.
Change PlanMigrateStateFormat(const Parameters& given) {
  return [key = "collection/" + given.Identifier("collection")](Draft& draft) {
    draft.Get(key);
    return Json::object();
  };
}

Change PlanCreateShard(const Parameters& given) {
  return [name = ShardName::From(given), copies = CopiesOf(given),
          node_set = NodeSetOf(given)](Draft& draft) {
    Json settings = draft.Get("collection/" + name.collection);
    if (settings["router"]["name"] != "implicit") {
      throw Refusal("shards can be added only to a collection with the implicit router");
    }
    if (draft.Has(name.key())) throw Refusal("the shard " + name.shard + " already exists");
    settings.update(copies);
    const Json shards = Json::object({{name.shard, nullptr}});
    return AddShards(draft, name.collection, shards, TypesOf(shards, settings, node_set), node_set);
  };
}

Change PlanDeleteShard(const Parameters& given) {
  return [name = ShardName::From(given)](Draft& draft) {
    const Json shard = draft.Get(name.key());
    if (shard["state"] == "active" && !shard["range"].is_null()) {
      throw Refusal("the shard " + name.shard + " is active and has a range, so it must stay");
    }
    draft.Erase(name.key());
    for (const Record& replica : draft.Under(name.replicas())) draft.Erase(replica.key);
    return Json::object();
  };
}

}  // namespace overseer
