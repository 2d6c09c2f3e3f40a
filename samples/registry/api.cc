#include "registry/api.h"

#include <array>
#include <string_view>

namespace registry {
namespace {

Json Metrics(const Context& context, const Parameters& /*given*/) {
  return {{"status", web::Must(context.node.GetNodeStatus()).ready.ok() ? "UP" : "DOWN"}};
}

// The server has checked the password. Clients log in again after tokenTtl seconds.
Json Login(const Context& context, const Parameters& /*given*/) {
  return {
      {"accessToken", context.request.access_token}, {"tokenTtl", 18000}, {"globalAdmin", false}};
}

struct Path {
  std::string_view method;
  std::string_view path;
  Json (*answer)(const Context&, const Parameters&);
};

constexpr std::string_view kPrefix = "/nacos/v1";
constexpr std::array<Path, 19> kPaths{{
    {"POST", "/auth/login", Login},
    {"POST", "/auth/users/login", Login},
    {"POST", "/ns/instance", RegisterInstance},
    {"DELETE", "/ns/instance", DeregisterInstance},
    {"PUT", "/ns/instance", UpdateInstance},
    {"PATCH", "/ns/instance", PatchInstance},
    {"GET", "/ns/instance", GetInstance},
    {"GET", "/ns/instance/list", ListInstances},
    {"GET", "/ns/instance/watch", WatchInstances},
    {"PUT", "/ns/instance/beat", Beat},
    {"PUT", "/ns/instance/metadata/batch", MergeMetadata},
    {"DELETE", "/ns/instance/metadata/batch", RemoveMetadata},
    {"POST", "/ns/service", CreateService},
    {"PUT", "/ns/service", UpdateService},
    {"DELETE", "/ns/service", DeleteService},
    {"GET", "/ns/service", GetService},
    {"GET", "/ns/service/list", ListServices},
    {"PUT", "/ns/cluster", UpdateCluster},
    {"GET", "/ns/operator/metrics", Metrics},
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

std::size_t ViewBytes(const Shard& shard, const std::string& service) {
  const Row* settings = shard.service_metadata.Find(service, "");
  const std::size_t rows =
      shard.instances.Of(service).size() + shard.instance_metadata.Of(service).size();
  return rows * web::kCopiedEntryBytes +
         (settings != nullptr ? web::ReplyBytes(*settings->record) : 0);
}

Json Route(const Context& context) {
  const web::Request& request = context.request;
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
  throw Refusal("there is no such route; they start with " + std::string(kPrefix) + "/ns", 404);
}

}  // namespace registry
