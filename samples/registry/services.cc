// The routes for services and their clusters.
#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "registry/api.h"

namespace registry {
namespace {

constexpr std::size_t kShownClusterBytes = 2048;

// A JSON object with a type, or {"type": "none"}.
Json TypedObjectOf(const Parameters& given, const std::string& name) {
  Json object = web::ParseJson(given.Text(name, R"({"type":"none"})"), name);
  if (!object.is_object() || !object["type"].is_string()) {
    throw Refusal(name + " is not a JSON object with a type");
  }
  return object;
}

Json SettingsOf(const Parameters& given, std::optional<double> threshold) {
  return {{"protectThreshold", given.Number("protectThreshold", 0, 1, threshold)},
          {"metadata", MetadataOf(given)},
          {"selector", TypedObjectOf(given, "selector")}};
}

}  // namespace

Json CreateService(const Context& context, const Parameters& given) {
  const ServiceName service = ServiceName::From(given);
  Json settings = SettingsOf(given, 0);
  settings["ephemeral"] = given.Flag("ephemeral", false);
  context.Propose(kServiceMetadata, service, {{"operation", "add"}, {"record", settings}});
  return "ok";
}

Json UpdateService(const Context& context, const Parameters& given) {
  const ServiceName service = ServiceName::From(given);
  context.Propose(kServiceMetadata, service,
                  {{"operation", "change"},
                   {"clear", Json::array({"metadata", "selector"})},
                   {"patch", SettingsOf(given, std::nullopt)}});
  return "ok";
}

// A cluster is stored as text, so that the patch replaces it whole.
Json UpdateCluster(const Context& context, const Parameters& given) {
  const ServiceName service = ServiceName::From(given);
  const std::string name = given.Identifier("clusterName");
  const Json cluster = {{"name", name},
                        {"metadata", MetadataOf(given)},
                        {"healthChecker", TypedObjectOf(given, "healthChecker")},
                        {"checkPort", given.Integer("checkPort", 0, 65535, 80)},
                        {"useInstancePort4Check", given.Flag("useInstancePort4Check", true)}};
  Json request = {{"operation", "change"}};
  request["patch"]["clusters"][name] = cluster.dump();
  context.Propose(kServiceMetadata, service, std::move(request));
  return "ok";
}

Json DeleteService(const Context& context, const Parameters& given) {
  context.Propose(kServiceMetadata, ServiceName::From(given), {{"operation", "delete"}});
  return "ok";
}

Json GetService(const Context& context, const Parameters& given) {
  const ServiceName service = ServiceName::From(given);
  const ServiceView view = context.View(service);
  if (view.revision == 0) throw Refusal("there is no such service");
  Json reply = SettingsOf({}, 0);
  reply.update({{"namespaceId", service.space},
                {"groupName", service.group},
                {"name", service.name},
                {"ephemeral", true},
                {"revision", view.revision}});
  if (!view.settings.is_null()) reply.update(view.settings);

  std::map<std::string, Json> clusters;
  for (const auto& [id, row] : view.instances) {
    const std::string name = row.record->at("clusterName");
    if (!clusters.contains(name)) context.request.memory.Add(kShownClusterBytes);
    clusters[name] = {
        {"name", name}, {"metadata", Json::object()}, {"healthChecker", {{"type", "none"}}}};
  }
  for (const auto& [name, text] : reply["clusters"].items()) {
    clusters[name] = Json::parse(text.get<std::string>());
  }
  reply["clusters"] = Json::array();
  for (const auto& [name, cluster] : clusters) reply["clusters"].push_back(cluster);
  return reply;
}

// Each group is read at its own moment.
Json ListServices(const Context& context, const Parameters& given) {
  const std::int64_t page = given.Integer("pageNo", 1, INT32_MAX);
  const std::int64_t size = given.Integer("pageSize", 1, INT32_MAX);
  const std::string prefix =
      ServiceName{given.Name("namespaceId", "public"), given.Name("groupName", "DEFAULT_GROUP"), ""}
          .key();
  std::vector<std::string> names;
  const auto visit = [&](const Shard& shard, const auto& each) {
    for (auto service = shard.revisions.lower_bound(prefix);
         service != shard.revisions.end() && service->first.starts_with(prefix); ++service) {
      each(std::string_view(service->first).substr(prefix.size()));
    }
  };
  const auto scope = [&] { return Scope{.prefix = prefix}; };
  const auto cost = [&](const Shard& shard) {
    std::size_t bytes = 0;
    visit(shard, [&](std::string_view name) { bytes += web::kCopiedEntryBytes + 4 * name.size(); });
    return bytes;
  };
  for (std::uint64_t group = 0; group < context.node.group_count(); ++group) {
    context.Read(synod::GroupId{group}, scope, cost, [&](const Shard& shard) {
      visit(shard, [&](std::string_view name) { names.emplace_back(name); });
      return true;
    });
  }
  std::ranges::sort(names);
  const auto at = [&](std::int64_t index) {
    return names.begin() + std::min(index, std::ssize(names));
  };
  return {{"count", names.size()}, {"doms", std::vector(at((page - 1) * size), at(page * size))}};
}

}  // namespace registry
