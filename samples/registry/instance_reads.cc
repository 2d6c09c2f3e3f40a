// The routes that list a service's instances, at once or when they change.
#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "registry/api.h"
#include "registry/timers.h"

namespace registry {
namespace {

using std::chrono::milliseconds;

constexpr std::size_t kMaxLongPollBytes = std::size_t{16} << 10;
constexpr std::size_t kShownEventBytes = 2048;

// The instance with its metadata laid over it.
Json HostOf(const ServiceName& service, const ServiceView& view, const std::string& id) {
  Json host = *view.instances.at(id).record;
  if (const auto over = view.instance_metadata.find(id); over != view.instance_metadata.end()) {
    host.merge_patch(*over->second.record);
    for (const Timer& timer : kTimers) host[timer.field] = timer.Of(host, &over->second);
  }
  host["serviceName"] = service.grouped();
  host["instanceId"] = host["ip"].get<std::string>() + '#' + host["port"].dump() + '#' +
                       host["clusterName"].get<std::string>() + '#' + service.grouped();
  return host;
}

Json ListOf(const Context& context, const ServiceName& service, const ServiceView& view,
            const Parameters& given) {
  const std::vector<std::string> clusters = web::SplitList(given.Text("clusters", ""));
  const bool healthy_only = given.Flag("healthyOnly", false);
  std::size_t bytes = 0;
  for (const Rows* rows : {&view.instances, &view.instance_metadata}) {
    for (const auto& [id, row] : *rows) bytes += web::ReplyBytes(*row.record);
  }
  context.request.memory.Add(bytes);

  std::vector<Json> hosts;
  for (const auto& [id, row] : view.instances) {
    Json host = HostOf(service, view, id);
    const std::string cluster = host["clusterName"];
    if (host["enabled"] == true &&
        (clusters.empty() || std::ranges::count(clusters, cluster) != 0)) {
      hosts.push_back(std::move(host));
    }
  }

  // With too few healthy ones left, the others are offered too, to spare those few.
  const auto sick = [](const Json& host) { return host["healthy"] == false; };
  const auto healthy = static_cast<double>(std::ssize(hosts) - std::ranges::count_if(hosts, sick));
  const bool protects =
      !view.settings.is_null() && !hosts.empty() &&
      healthy / static_cast<double>(hosts.size()) <= view.settings.value("protectThreshold", 0.0);
  if (protects) {
    for (Json& host : hosts) host["healthy"] = true;
  }
  if (healthy_only) std::erase_if(hosts, sick);
  const auto now = web::Must(context.node.GetGroupTime(context.node.GroupOf(service.key())));
  return {{"name", service.grouped()},
          {"groupName", service.group},
          {"clusters", given.Text("clusters", "")},
          {"cacheMillis", context.cache_time.count()},
          {"hosts", std::move(hosts)},
          {"lastRefTime", now.time_since_epoch() / milliseconds(1)},
          {"checksum", ""},
          {"allIPs", false},
          {"reachProtectionThreshold", protects},
          {"valid", true},
          {"revision", view.revision}};
}

// Null if this node no longer has them all.
Json EventsAfter(const Shard& shard, const std::string& service, Revision revision) {
  Json events;
  for (const Event& event : shard.events) {
    if (event.revision <= revision || event.service != service) continue;
    if (events.empty() && event.previous != revision) break;
    events.push_back({{"revision", event.revision},
                      {"kind", event.kind},
                      {"operation", event.operation},
                      {"id", event.id}});
  }
  return events;
}

// Returns once the service's revision is not `known`, or at the deadline.
void AwaitChange(const Context& context, const std::string& service, Revision known,
                 web::Clock::time_point deadline) {
  const synod::GroupId group = context.node.GroupOf(service);
  const Lookout::Subscription subscription(context.lookout, service, known);
  web::EventCount& changed = context.changes.Of(service);
  const auto scope = [&] { return Scope{.revisions_of = {service}}; };
  const auto unchanged = [&](const Shard& shard) { return shard.RevisionOf(service) == known; };
  for (std::uint64_t seen = changed.count(); context.Read(group, scope, unchanged);
       seen = changed.count()) {
    if (web::Clock::now() >= deadline) return;
    context.request.memory.Set(0);
    if (!changed.WaitPast(seen, deadline)) return;
  }
}

}  // namespace

Json GetInstance(const Context& context, const Parameters& given) {
  const ServiceName service = ServiceName::From(given);
  const std::string id = InstanceIdOf(given);
  const ServiceView view = context.View(service);
  if (!view.instances.contains(id)) throw Refusal("there is no instance " + id, 404);
  Json host = HostOf(service, view, id);
  host["service"] = service.grouped();
  return host;
}

Json ListInstances(const Context& context, const Parameters& given) {
  const ServiceName service = ServiceName::From(given);
  return ListOf(context, service, context.View(service), given);
}

Json WatchInstances(const Context& context, const Parameters& given) {
  const ServiceName service = ServiceName::From(given);
  const std::string key = service.key();
  const auto known = static_cast<Revision>(given.Integer("revision", 0, INT64_MAX));
  const web::Clock::time_point deadline =
      context.request.arrived + milliseconds(given.Integer("timeout", 0, 120'000, 30'000));
  given.Flag("healthyOnly", false);  // A mistake in it is not kept waiting.

  // While it waits, a long poll holds its parameters and no share of the clients' memory.
  if (web::Footprint(given.all()) > kMaxLongPollBytes) {
    throw Refusal("a long poll's parameters take more than 16 KiB");
  }

  const synod::GroupId group = context.node.GroupOf(key);
  AwaitChange(context, key, known, deadline);
  const auto scope = [&] { return Scope{.service = key, .events_after = known}; };
  const auto cost = [&](const Shard& shard) {
    const auto is_news = [&](const Event& event) {
      return event.revision > known && event.service == key;
    };
    const auto news = static_cast<std::size_t>(std::ranges::count_if(shard.events, is_news));
    return ViewBytes(shard, key) + news * kShownEventBytes;
  };
  const auto [view, events] = context.Read(group, scope, cost, [&](const Shard& shard) {
    return std::pair(ViewOf(shard, key), shard.RevisionOf(key) == known
                                             ? Json::array()
                                             : EventsAfter(shard, key, known));
  });
  Json list = ListOf(context, service, view, given);
  list["events"] = events;
  return list;
}

}  // namespace registry
