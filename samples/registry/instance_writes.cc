// The routes that register instances, keep them alive and change their metadata.
#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "registry/api.h"
#include "registry/timers.h"

namespace registry {
namespace {

constexpr int kBeatTaken = 10200;
constexpr int kBeatUnknown = 20404;
constexpr std::size_t kBatchReplyBytes = std::size_t{4} << 20;  // It may name 10,000 instances.

double WeightOf(const Parameters& given) { return given.Number("weight", 0, 10'000, 1); }
bool IsEnabled(const Parameters& given) {
  return given.Flag("enabled", given.Flag("enable", true));
}

// The timers that `metadata` gives, and the defaults of the others, by their fields.
Json TimersOf(const Json& metadata) {
  const Parameters given(metadata);
  Json timers;
  for (const Timer& timer : kTimers) {
    timers[timer.field] = given.Integer(timer.key, 1, INT32_MAX, timer.default_ms);
  }
  return timers;
}

Json ConsistentTimersOf(const Json& metadata) {
  Json timers = TimersOf(metadata);
  if (std::min(timers.at(kBeatTimeout.field), timers.at(kDeleteTimeout.field)) <
      timers.at(kBeatInterval.field)) {
    throw Refusal(
        "preserved.heart.beat.timeout and preserved.ip.delete.timeout must not be below "
        "preserved.heart.beat.interval");
  }
  return timers;
}

// Refuses a malformed timer. A master of release 1.0 would ignore any in a metadata record, and
// could remove an instance that beats as it has been told to.
std::uint64_t VersionNeededFor(const Json& overlay) {
  TimersOf(overlay);
  const auto is_set = [&](const Timer& timer) { return overlay.contains(timer.key); };
  return std::ranges::any_of(kTimers, is_set) ? kApplicationVersion : 0;
}

Json InstanceOf(const Parameters& given) {
  const Json metadata = MetadataOf(given);
  const Json timers = ConsistentTimersOf(metadata);
  const std::string id = InstanceIdOf(given);
  Json instance = {{"ip", given.Name("ip")},
                   {"port", given.Integer("port", 0, 65535)},
                   {"clusterName", id.substr(id.rfind(':') + 1)},
                   {"weight", WeightOf(given)},
                   {"enabled", IsEnabled(given)},
                   {"healthy", given.Flag("healthy", true)},
                   {"ephemeral", given.Flag("ephemeral", true)},
                   {"metadata", metadata}};
  instance.update(timers);
  return instance;
}

void Register(const Context& context, const ServiceName& service, const Parameters& given) {
  const std::string id = InstanceIdOf(given);
  const Json instance = InstanceOf(given);
  context.Propose(kInstances, service, {{"operation", "add"}, {"id", id}, {"record", instance}});
}

Parameters ObjectOf(const Json& json, const std::string& what) {
  if (!json.is_object()) throw Refusal(what + " is not a JSON object");
  return Parameters(json);
}

Json ChangeMetadata(const Context& context, const Parameters& given, bool removes) {
  const ServiceName service = ServiceName::From(given);
  Json metadata = MetadataOf(given);
  if (metadata.empty()) throw Refusal("the parameter metadata is missing");
  const std::uint64_t version = removes ? 0 : VersionNeededFor(metadata);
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
  return {{"updated", context.Propose(kInstanceMetadata, service, std::move(request), version)}};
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
  const Json metadata = MetadataOf(given);
  ConsistentTimersOf(metadata);  // Nacos checks that in this update, and in no other.
  const Json record = {
      {"weight", WeightOf(given)}, {"enabled", IsEnabled(given)}, {"metadata", metadata}};
  context.Propose(kInstanceMetadata, service,
                  {{"operation", "add"}, {"id", id}, {"record", record}},
                  VersionNeededFor(metadata));
  return "ok";
}

Json PatchInstance(const Context& context, const Parameters& given) {
  const ServiceName service = ServiceName::From(given);
  const std::string id = InstanceIdOf(given);
  Json request = {{"operation", "change"}, {"patch", Json::object()}};
  request["ids"][id] = true;
  if (given.Has("weight")) request["patch"]["weight"] = WeightOf(given);
  if (given.Has("enabled") || given.Has("enable")) request["patch"]["enabled"] = IsEnabled(given);
  const Json metadata = MetadataOf(given);
  if (given.Has("metadata")) {
    request["clear"] = Json::array({"metadata"});
    request["patch"]["metadata"] = metadata;
  }
  if (context.Propose(kInstanceMetadata, service, std::move(request), VersionNeededFor(metadata))
          .empty()) {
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
  const auto read_interval = [&](const Shard& shard) -> std::optional<std::int64_t> {
    const Row* row = shard.instances.Find(service.key(), id);
    if (row == nullptr) return std::nullopt;
    return kBeatInterval.Of(*row->record, shard.instance_metadata.Find(service.key(), id));
  };
  std::optional<std::int64_t> interval = context.Read(group, scope, read_interval);
  if (!interval && given.Has("beat")) {
    Register(context, service, beat);
    interval = context.Read(group, scope, read_interval);  // Its metadata may have outlived it.
  }
  if (!interval) return {{"clientBeatInterval", kBeatInterval.default_ms}, {"code", kBeatUnknown}};
  const synod::Status told = context.node.TellMaster(group, kInstances, BeatKey(service.key(), id));
  if (!told.ok()) throw Refusal(told.ToString(), 503);
  return {{"clientBeatInterval", *interval}, {"code", kBeatTaken}, {"lightBeatEnabled", true}};
}

}  // namespace registry
