// The routes that register instances, keep them alive and change their metadata.
#include <cstdint>
#include <utility>

#include "registry/api.h"

namespace registry {
namespace {

constexpr int kBeatTaken = 10200;
constexpr int kBeatUnknown = 20404;
constexpr std::int64_t kDefaultBeatMs = 5000;
constexpr std::size_t kBatchReplyBytes = std::size_t{4} << 20;  // It may name 10,000 instances.

double WeightOf(const Parameters& given) { return given.Number("weight", 0, 10'000, 1); }
bool IsEnabled(const Parameters& given) {
  return given.Flag("enabled", given.Flag("enable", true));
}

Json InstanceOf(const Parameters& given) {
  const Json metadata = MetadataOf(given);
  const Parameters timing(metadata);
  const std::int64_t interval =
      timing.Integer("preserved.heart.beat.interval", 1, INT32_MAX, kDefaultBeatMs);
  const std::int64_t unhealthy =
      timing.Integer("preserved.heart.beat.timeout", 1, INT32_MAX, 15'000);
  const std::int64_t removed = timing.Integer("preserved.ip.delete.timeout", 1, INT32_MAX, 30'000);
  if (unhealthy < interval || removed < interval) {
    throw Refusal(
        "preserved.heart.beat.timeout and preserved.ip.delete.timeout must not be below "
        "preserved.heart.beat.interval");
  }
  const std::string id = InstanceIdOf(given);
  return {{"ip", given.Name("ip")},
          {"port", given.Integer("port", 0, 65535)},
          {"clusterName", id.substr(id.rfind(':') + 1)},
          {"weight", WeightOf(given)},
          {"enabled", IsEnabled(given)},
          {"healthy", given.Flag("healthy", true)},
          {"ephemeral", given.Flag("ephemeral", true)},
          {"metadata", metadata},
          {"instanceHeartBeatInterval", interval},
          {"instanceHeartBeatTimeOut", unhealthy},
          {"ipDeleteTimeout", removed}};
}

Json Register(const Context& context, const ServiceName& service, const Parameters& given) {
  const std::string id = InstanceIdOf(given);
  Json instance = InstanceOf(given);
  context.Propose(kInstances, service, {{"operation", "add"}, {"id", id}, {"record", instance}});
  return instance;
}

Parameters ObjectOf(const Json& json, const std::string& what) {
  if (!json.is_object()) throw Refusal(what + " is not a JSON object");
  return Parameters(json);
}

// The master times an instance by what it was registered with.
Json OverlayOf(const Parameters& given) {
  Json metadata = MetadataOf(given);
  for (const auto& [key, value] : metadata.items()) {
    if (key.starts_with("preserved.")) throw Refusal(key + " changes only by registering again");
  }
  return metadata;
}

Json ChangeMetadata(const Context& context, const Parameters& given, bool removes) {
  const ServiceName service = ServiceName::From(given);
  Json metadata = OverlayOf(given);
  if (metadata.empty()) throw Refusal("the parameter metadata is missing");
  if (removes) {
    for (Json& value : metadata) value = nullptr;
  }
  Json request = {{"operation", "change"}, {"patch", {{"metadata", metadata}}}};
  if (given.Has("consistencyType")) {
    request["ephemeral"] = given.Choice("consistencyType", {"ephemeral", "persist"}) == "ephemeral";
  }
  if (given.Has("instances")) {
    const Json instances = web::ParseJson(given.Text("instances"), "instances");
    if (!instances.is_array()) throw Refusal("instances is not a JSON array");
    Json& ids = request["ids"] = Json::object();
    for (const Json& instance : instances)
      ids[InstanceIdOf(ObjectOf(instance, "one of instances"))] = true;
  }
  if (!given.Has("instances")) context.request.memory.Add(kBatchReplyBytes);
  return {{"updated", context.Propose(kInstanceMetadata, service, std::move(request))}};
}

}  // namespace

Json RegisterInstance(const Context& context, const Parameters& given) {
  Register(context, ServiceName::From(given), given);
  return "ok";
}

Json DeregisterInstance(const Context& context, const Parameters& given) {
  const ServiceName service = ServiceName::From(given);
  context.Propose(kInstances, service, {{"operation", "delete"}, {"id", InstanceIdOf(given)}});
  return "ok";
}

Json UpdateInstance(const Context& context, const Parameters& given) {
  const ServiceName service = ServiceName::From(given);
  const std::string id = InstanceIdOf(given);
  const Json record = {
      {"weight", WeightOf(given)}, {"enabled", IsEnabled(given)}, {"metadata", OverlayOf(given)}};
  context.Propose(kInstanceMetadata, service,
                  {{"operation", "add"}, {"id", id}, {"record", record}});
  return "ok";
}

Json PatchInstance(const Context& context, const Parameters& given) {
  const ServiceName service = ServiceName::From(given);
  const std::string id = InstanceIdOf(given);
  Json request = {{"operation", "change"}, {"patch", Json::object()}};
  request["ids"][id] = true;
  if (given.Has("weight")) request["patch"]["weight"] = WeightOf(given);
  if (given.Has("enabled") || given.Has("enable")) request["patch"]["enabled"] = IsEnabled(given);
  if (given.Has("metadata")) {
    request["clear"] = Json::array({"metadata"});
    request["patch"]["metadata"] = OverlayOf(given);
  }
  if (context.Propose(kInstanceMetadata, service, std::move(request)).empty()) {
    throw Refusal("there is no instance " + id);
  }
  return "ok";
}

Json MergeMetadata(const Context& context, const Parameters& given) {
  return ChangeMetadata(context, given, /*removes=*/false);
}

Json RemoveMetadata(const Context& context, const Parameters& given) {
  return ChangeMetadata(context, given, /*removes=*/true);
}

// It writes nothing. Its read fails on a node that cannot reach the master, which sends the client
// on to another.
Json Beat(const Context& context, const Parameters& given) {
  const ServiceName service = ServiceName::From(given);
  const Parameters beat =
      given.Has("beat") ? ObjectOf(web::ParseJson(given.Text("beat"), "beat"), "beat") : given;
  const std::string id = InstanceIdOf(beat);
  const synod::GroupId group = context.node.GroupOf(service.key());
  const auto scope = [&] { return Scope{.service = service.key(), .instance = id}; };
  const web::SharedJson known = context.Read(group, scope, [&](const Shard& shard) {
    const Row* row = shard.instances.Find(service.key(), id);
    return row != nullptr ? row->record : nullptr;
  });
  if (!known && !given.Has("beat")) {
    return {{"clientBeatInterval", kDefaultBeatMs}, {"code", kBeatUnknown}};
  }
  const Json instance = known ? *known : Register(context, service, beat);
  const synod::Status told = context.node.TellMaster(group, kInstances, BeatKey(service.key(), id));
  if (!told.ok()) throw Refusal(told.ToString(), 503);
  return {{"clientBeatInterval", instance["instanceHeartBeatInterval"]},
          {"code", kBeatTaken},
          {"lightBeatEnabled", true}};
}

}  // namespace registry
