// The Collections API's actions on replicas.
#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "ascii.h"
#include "overseer/operations.h"

namespace overseer {
namespace {

constexpr const char* kPreferredLeader = "property.preferredleader";

std::string PropertyOf(const Parameters& given) {
  const std::string name = samples::Lowercase(given.Name("property"));
  return name.starts_with("property.") ? name : "property." + name;
}

bool IsShardUnique(const Parameters& given) {
  const bool always = PropertyOf(given) == kPreferredLeader;
  const bool unique = given.Flag("shardUnique", always);
  if (always && !unique) throw Refusal("preferredLeader is always unique, so shardUnique is true");
  return unique;
}

// A null value removes it.
void SetProperty(Draft& draft, const std::string& key, const std::string& property,
                 const Json& value) {
  if (draft.Get(key).value(property, Json()) == value) return;
  draft.Patch(key, Json::object({{property, value}}));
}

// Those that are not active go first, and the leader never.
std::vector<Record> ChooseSurplus(std::vector<Record> replicas, std::size_t count) {
  if (count >= replicas.size()) {
    throw Refusal("count must leave one of the shard's " + std::to_string(replicas.size()) +
                  " replicas");
  }
  std::ranges::stable_sort(replicas, {}, [](const Record& replica) {
    return std::pair(replica.value->contains("leader"), replica.value->at("state") == "active");
  });
  replicas.resize(count);
  return replicas;
}

}  // namespace

Change PlanAddReplica(const Parameters& given) {
  const bool by_route = !given.Has("shard") && given.Has("_route_");
  const ShardName name{given.Identifier("collection"),
                       given.Identifier(by_route ? "_route_" : "shard")};
  return [name, by_route, node = given.Name("node", ""), node_set = NodeSetOf(given),
          type = given.Choice("type", {"NRT", "TLOG", "PULL"}, "NRT")](Draft& draft) {
    if (draft.Get("collection/" + name.collection)["router"]["name"] != "implicit" && by_route) {
      throw Refusal("_route_ needs the implicit router; give shard");
    }
    draft.Get(name.key());
    Placer placer = node.empty() ? Placer(draft, name.collection, web::SplitList(node_set))
                                 : Placer(draft, name.collection, node);
    return Json{{"success", {{"replica", placer.Add(name.shard, type)}}}};
  };
}

Change PlanDeleteReplica(const Parameters& given) {
  const ShardName name = ShardName::From(given);
  if (given.Has("replica") == given.Has("count")) throw Refusal("give either replica or count");
  return [name, key = name.replicas() + '/' + given.Identifier("replica", ""),
          count = given.Integer("count", 1, 10'000, 0),
          only_if_down = given.Flag("onlyIfDown", false)](Draft& draft) {
    draft.Get(name.key());
    std::vector<Record> doomed;
    if (count != 0) {
      doomed = ChooseSurplus(draft.Under(name.replicas()), count);
    } else {
      doomed.push_back({key, std::make_shared<Json>(draft.Get(key))});
    }
    for (const Record& replica : doomed) {
      if (only_if_down && replica.value->at("state") != "down") {
        throw Refusal("onlyIfDown is set, and " + replica.name() + " is not down");
      }
      draft.Erase(replica.key);
    }
    return Json::object();
  };
}

Change PlanAddReplicaProp(const Parameters& given) {
  const ShardName name = ShardName::From(given);
  return [name, key = name.replicas() + '/' + given.Identifier("replica"),
          property = PropertyOf(given), value = given.Text("property.value"),
          unique = IsShardUnique(given)](Draft& draft) {
    if (unique) {
      for (const Record& other : draft.Under(name.replicas())) {
        SetProperty(draft, other.key, property, nullptr);
      }
    }
    SetProperty(draft, key, property, value);
    return Json::object();
  };
}

Change PlanDeleteReplicaProp(const Parameters& given) {
  return [key = ShardName::From(given).replicas() + '/' + given.Identifier("replica"),
          property = PropertyOf(given)](Draft& draft) {
    SetProperty(draft, key, property, nullptr);
    return Json::object();
  };
}

// In each shard one replica gets the property: on the node that has it least often so far, and
// among equals the one that had it.
Change PlanBalanceShardUnique(const Parameters& given) {
  const std::string collection = given.Identifier("collection");
  if (!IsShardUnique(given)) throw Refusal("balancing this property needs shardUnique=true");
  const bool only_active = given.Flag("onlyactivenodes", given.Flag("onlyActiveNodes", true));
  return [collection, only_active, property = PropertyOf(given)](Draft& draft) {
    draft.Get("collection/" + collection);
    std::map<std::string, int> held;
    for (const Record& shard : draft.Under("shard/" + collection)) {
      std::optional<Record> best;
      const auto rank = [&](const Record& replica) {
        return std::pair(held[replica.value->at("node_name")], !replica.value->contains(property));
      };
      for (const Record& replica : draft.Under(ShardName{collection, shard.name()}.replicas())) {
        SetProperty(draft, replica.key, property, nullptr);
        const bool eligible = !only_active || replica.value->at("state") == "active";
        if (eligible && (!best || rank(replica) < rank(*best))) best = replica;
      }
      if (!best) continue;
      SetProperty(draft, best->key, property, "true");
      ++held[best->value->at("node_name")];
    }
    return Json::object();
  };
}

}  // namespace overseer
