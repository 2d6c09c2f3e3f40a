#include "registry/api.h"

#include <array>
#include <string_view>

namespace registry {
namespace {

Json Metrics(const Context& context, const Parameters& /*given*/) {
  return {{"status", web::Must(context.node.GetNodeStatus()).ready.ok() ? "UP" : "DOWN"}};
}

struct Path {
  std::string_view method;
  std::string_view path;
  Json (*answer)(const Context&, const Parameters&);
};

constexpr std::string_view kPrefix = "/nacos/v1/ns";
constexpr std::array<Path, 17> kPaths{{
    {"POST", "/instance", RegisterInstance},
    {"DELETE", "/instance", DeregisterInstance},
    {"PUT", "/instance", UpdateInstance},
    {"PATCH", "/instance", PatchInstance},
    {"GET", "/instance", GetInstance},
    {"GET", "/instance/list", ListInstances},
    {"GET", "/instance/watch", WatchInstances},
    {"PUT", "/instance/beat", Beat},
    {"PUT", "/instance/metadata/batch", MergeMetadata},
    {"DELETE", "/instance/metadata/batch", RemoveMetadata},
    {"POST", "/service", CreateService},
    {"PUT", "/service", UpdateService},
    {"DELETE", "/service", DeleteService},
    {"GET", "/service", GetService},
    {"GET", "/service/list", ListServices},
    {"PUT", "/cluster", UpdateCluster},
    {"GET", "/operator/metrics", Metrics},
}};

}  // namespace

ServiceName ServiceName::From(const Parameters& given) {
  ServiceName service{given.Name("namespaceId", "public"), given.Name("groupName", "DEFAULT_GROUP"),
                      given.Name("serviceName")};
  if (const std::size_t at = service.name.find("@@"); at != std::string::npos) {
    service.group = service.name.substr(0, at);
    service.name.erase(0, at + 2);
  }
  if (service.group.empty() || service.name.empty() ||
      service.group.find('@') != std::string::npos ||
      service.name.find("@@") != std::string::npos) {
    throw Refusal("serviceName and groupName do not make one GROUP@@NAME");
  }
  return service;
}

Json MetadataOf(const Parameters& given) {
  const std::string text = given.Text("metadata", "");
  if (text.starts_with('{')) return Parameters(web::ParseJson(text, "metadata")).all();
  Parameters pairs;
  for (const std::string& pair : web::SplitList(text)) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string::npos) throw Refusal("metadata is neither a JSON object nor k=v,k=v");
    pairs.Add(pair.substr(0, equals), pair.substr(equals + 1));
  }
  return pairs.all();
}

ServiceView ViewOf(const Shard& shard, const std::string& service) {
  const Row* settings = shard.service_metadata.Find(service, "");
  return {shard.RevisionOf(service), shard.instances.Of(service),
          shard.instance_metadata.Of(service), settings != nullptr ? *settings->record : Json()};
}

Json Route(const Context& context, const web::Request& request) {
  std::string methods;
  for (const Path& path : kPaths) {
    if (request.path != std::string(kPrefix).append(path.path)) continue;
    if (request.method != path.method) {
      methods.append(" ").append(path.method);
    } else if (!request.body.empty()) {
      throw Refusal("parameters go in the query or in a form, not in a JSON body");
    } else {
      return path.answer(context, request.parameters);
    }
  }
  if (!methods.empty()) throw Refusal("this route takes" + methods, 405);
  throw Refusal("there is no such route; they start with " + std::string(kPrefix), 404);
}

}  // namespace registry
