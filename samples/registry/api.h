// Nacos's naming routes. Any node serves them, and every read is linearizable.
#pragma once

#include <chrono>
#include <string>
#include <utility>

#include "registry/processors.h"
#include "synod/pnode.h"
#include "web/server.h"

namespace registry {

using web::Parameters;

struct ServiceName {
  static ServiceName From(const Parameters& given);

  std::string grouped() const { return group + "@@" + name; }
  std::string key() const { return space + '\n' + grouped(); }

  std::string space;
  std::string group;
  std::string name;
};

// The parameter as a JSON object of strings. It is JSON, or "k=v,k=v", or missing.
Json MetadataOf(const Parameters& given);

// A copy of what the shard holds of one service. The records are shared.
struct ServiceView {
  Revision revision = 0;
  Rows instances;
  Rows instance_metadata;
  Json settings;  // Null unless it has metadata of its own.
};
ServiceView ViewOf(const Shard& shard, const std::string& service);

struct Context {
  Json Propose(synod::Smid smid, const ServiceName& service, Json request) const {
    request["service"] = service.key();
    return web::DecodeResult(node.Propose(node.GroupOf(service.key()), smid,
                                          web::EncodeCommand(std::move(request)),
                                          {.timeout = timeout}));
  }

  // `read` takes the Shard.
  template <typename F>
  auto Read(synod::GroupId group, F read) const {
    const auto visit = [&](const Processor& processor) { return read(processor.shard()); };
    return web::Must(node.ReadWith<Processor>(group, kInstances, visit, {.timeout = timeout}));
  }

  ServiceView View(const ServiceName& service) const {
    return Read(node.GroupOf(service.key()),
                [&](const Shard& shard) { return ViewOf(shard, service.key()); });
  }

  synod::PNode& node;
  Bells& bells;
  std::chrono::milliseconds timeout;
  std::chrono::milliseconds cache_time;
};

Json Route(const Context& context, const web::Request& request);

Json RegisterInstance(const Context& context, const Parameters& given);
Json DeregisterInstance(const Context& context, const Parameters& given);
Json UpdateInstance(const Context& context, const Parameters& given);
Json PatchInstance(const Context& context, const Parameters& given);
Json MergeMetadata(const Context& context, const Parameters& given);
Json RemoveMetadata(const Context& context, const Parameters& given);
Json Beat(const Context& context, const Parameters& given);

Json GetInstance(const Context& context, const Parameters& given);
Json ListInstances(const Context& context, const Parameters& given);
Json WatchInstances(const Context& context, const Parameters& given);

Json CreateService(const Context& context, const Parameters& given);
Json UpdateService(const Context& context, const Parameters& given);
Json UpdateCluster(const Context& context, const Parameters& given);
Json DeleteService(const Context& context, const Parameters& given);
Json GetService(const Context& context, const Parameters& given);
Json ListServices(const Context& context, const Parameters& given);

inline std::string InstanceIdOf(const Parameters& given) {
  const std::string ip = given.Name("ip");
  const std::string port = std::to_string(given.Integer("port", 0, 65535));
  return ip + ':' + port + ':' + given.Identifier("clusterName", given.Text("cluster", "DEFAULT"));
}

}  // namespace registry
