// Nacos's naming routes. Any node serves them, and every read is linearizable.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "registry/lookout.h"
#include "registry/processors.h"
#include "registry/restore_check.h"
#include "registry/shard_reader.h"
#include "synod/pnode.h"
#include "web/handler.h"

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
std::size_t ViewBytes(const Shard& shard, const std::string& service);

// One request, and what it is served from.
struct Context {
  Json Propose(synod::Smid smid, const ServiceName& service, Json command,
               std::uint64_t min_application_version = 0) const {
    restore_check.Ensure(node.GroupOf(service.key()), timeout);
    command["service"] = service.key();
    return web::DecodeResult(
        node.Propose(node.GroupOf(service.key()), smid, web::EncodeCommand(std::move(command)),
                     {.timeout = timeout, .min_application_version = min_application_version}));
  }

  // As ShardReader::Read.
  template <typename MakeScope, typename Cost, typename F>
  auto Read(synod::GroupId group, MakeScope scope, Cost cost, F read) const {
    restore_check.Ensure(group, timeout);
    return reader.Read(group, timeout, request.memory, scope, cost, read);
  }

  // For a result that is small, whatever the shard holds.
  template <typename MakeScope, typename F>
  auto Read(synod::GroupId group, MakeScope scope, F read) const {
    return Read(group, scope, [](const Shard&) { return std::size_t{0}; }, read);
  }

  ServiceView View(const ServiceName& service) const {
    const std::string key = service.key();
    return Read(
        node.GroupOf(key), [&] { return Scope{.service = key}; },
        [&](const Shard& shard) { return ViewBytes(shard, key); },
        [&](const Shard& shard) { return ViewOf(shard, key); });
  }

  synod::PNode& node;
  ServiceChanges& changes;
  ShardReader& reader;
  RestoreCheck& restore_check;
  Lookout& lookout;
  std::chrono::milliseconds timeout;
  std::chrono::milliseconds cache_time;
  const web::Request& request;
};

Json Route(const Context& context);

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
