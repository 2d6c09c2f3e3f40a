// What the API says about the cluster as a whole.

#include <algorithm>
#include <cmath>
#include <functional>

#include "api.h"
#include "cluster_diagnosis.h"
#include "cluster_map.h"
#include "group_health.h"
#include "group_page.h"
#include "locate.h"
#include "words.h"

namespace synod::admin {
namespace {

constexpr std::size_t kBusiestGroups = 10;
constexpr std::uint64_t kMaxMapColumns = 256;

using Reading = std::shared_ptr<const ClusterReading>;

// Call it after the other getters, since it checks the fields.
Result<Reading> ReadCluster(Call& call) {
  constexpr std::chrono::milliseconds kOldest = std::chrono::hours(1);
  const std::uint64_t max_age = call.fields.Number("max_age_ms", 0, kOldest.count()).value_or(0);
  if (Status checked = call.fields.Check(); !checked.ok()) return checked;
  return call.api.cluster.Look(std::chrono::milliseconds(max_age));
}

Json CauseJson(const Cause& cause) {
  return {{"kind", cause.kind},
          {"severity", kSeverityNames[static_cast<std::size_t>(cause.severity)]},
          {"nodes", cause.nodes},
          {"groups", cause.groups},
          {"message", cause.message},
          {"detail", cause.detail},
          {"advice", cause.advice},
          {"command", cause.command.empty() ? Json() : Json(cause.command)},
          {"command_node", NodeJson(cause.command_node)}};
}

Json ClusterNodeJson(const ClusterNode& node, std::uint64_t awaited_readmissions) {
  const auto if_answered = [&node](Json value) {
    return node.answered ? std::move(value) : Json();
  };
  return {{"node", node.id},
          {"address", node.address},
          {"zone", Clip(node.zone)},
          {"state", ToString(node.state)},
          {"release", Clip(node.release)},
          {"application_version", std::to_string(node.application_version)},
          {"up", node.up},
          {"down_for_ms", node.down_for ? Json(node.down_for->count()) : Json()},
          {"groups", node.groups},
          {"masters", node.masters},
          {"awaiting_readmission", awaited_readmissions},
          {"answered", node.answered},
          {"ready", if_answered(CheckJson(node.ready))},
          {"disk", if_answered(CheckJson(node.disk))},
          {"safe_to_stop", if_answered(CheckJson(node.safe_to_stop))},
          {"master_priority", if_answered(node.master_priority)},
          {"log_bytes", if_answered(node.log_bytes)},
          {"disk_free_bytes", if_answered(node.disk_free_bytes)},
          {"replicas_option", if_answered(node.replicas_option)},
          {"left_groups", if_answered(node.left_groups)}};
}

Json MoveJson(const ReplicaMove& move) {
  return {{"group", move.group},
          {"from", NodeJson(move.from)},
          {"to", NodeJson(move.to)},
          {"reason", ToString(move.reason)}};
}

Json PlacementJson(const PlacementStatus& placement, const std::string& backlog) {
  return {{"replicas", placement.replicas},
          {"replace_after_ms", placement.replace_after.count()},
          {"paused", placement.paused},
          {"coordinator", NodeJson(placement.coordinator)},
          {"moves", ArrayOf(placement.moves, MoveJson)},
          {"moves_left", placement.moves_left},
          {"moves_done", placement.moves_done},
          {"obstacle", ErrorJson(placement.obstacle)},
          {"backlog", backlog.empty() ? Json() : Json(backlog)}};
}

Json EventJson(const ClusterEvent& event) {
  return {{"time_unix_ms", TimeJson(event.time)},
          {"reporter", event.reporter},
          {"text", Clip(event.text)}};
}

Json HealthCountsJson(const ClusterStatus& cluster) {
  const GroupJudge judge(cluster);
  std::array<std::uint64_t, kHealthNames.size()> counts{};
  for (const ClusterGroup& group : cluster.groups) {
    ++counts[static_cast<std::size_t>(judge.Judge(group))];
  }
  Json json{{"total", cluster.groups.size()}};
  for (std::size_t i = 0; i < counts.size(); ++i) json[std::string(kHealthNames[i])] = counts[i];
  return json;
}

Json LoadJson(const ClusterStatus& cluster, const GroupRates& rates) {
  if (rates.window.count() == 0) return nullptr;
  const auto rounded = [](double rate) { return std::round(100 * rate) / 100; };
  std::vector<std::pair<double, const ClusterGroup*>> busy;
  double total = 0;
  for (const ClusterGroup& group : cluster.groups) {
    const auto rate = rates.per_second.find(group.id);
    if (rate == rates.per_second.end()) continue;
    busy.emplace_back(rate->second, &group);
    total += rate->second;
  }
  std::ranges::stable_sort(busy, std::greater(), [](const auto& entry) { return entry.first; });
  busy.resize(std::min(busy.size(), kBusiestGroups));
  const auto describe = [&](const auto& entry) {
    return Json{{"group", entry.second->id},
                {"master", NodeJson(entry.second->master)},
                {"commands_per_second", rounded(entry.first)}};
  };
  return {{"window_ms", rates.window.count()},
          {"commands_per_second", rounded(total)},
          {"busiest", ArrayOf(busy, describe)}};
}

Json ClusterGroupJson(const ClusterGroup& group, GroupHealth health) {
  return {{"group", group.id},
          {"health", NameOf(health)},
          {"master", NodeJson(group.master)},
          {"members", MembersJson(group.members)},
          {"commands", group.commands},
          {"troubled_node", NodeJson(group.troubled_node)},
          {"trouble", ErrorJson(group.trouble)},
          {"awaiting_readmission", group.awaiting_readmission}};
}

class ClusterGroupFilter {
 public:
  ClusterGroupFilter(Fields& fields, NodeId self)
      : self_(self),
        trouble_(fields.Boolean("trouble").value_or(false)),
        elsewhere_(fields.Boolean("elsewhere").value_or(false)),
        master_(fields.Number("master", 1)),
        member_(fields.Number("member", 1)) {}

  // Whether it counts towards the total.
  bool Covers(const ClusterGroup& group) const { return !elsewhere_ || !HasMember(group, self_); }

  bool Admits(const ClusterGroup& group, GroupHealth health) const {
    return (!trouble_ || IsTrouble(health)) && (!master_ || group.master.value() == master_) &&
           (!member_ || HasMember(group, NodeId{*member_}));
  }

 private:
  NodeId self_;
  bool trouble_;
  bool elsewhere_;
  std::optional<std::uint64_t> master_;
  std::optional<std::uint64_t> member_;
};

}  // namespace

Result<Json> GetCluster(Call& call) {
  const Result<Reading> reading = ReadCluster(call);
  if (!reading.ok()) return reading.status();
  const Result<NodeStatus> own = call.api.node.GetNodeStatus();
  if (!own.ok()) return own.status();
  const ClusterStatus& cluster = reading.value()->status;
  const std::vector<Cause> causes = DiagnoseCluster(cluster, call.api.node.id(), own.value());
  const bool healthy = causes.empty() || causes.front().severity == Severity::kNotice;
  const std::string backlog = PlacementBacklog(cluster);
  const std::string outage = WhyNotServing(cluster, causes);
  std::map<NodeId, std::uint64_t> awaited = CountAwaitedReadmissions(cluster);
  const auto node_json = [&](const ClusterNode& any) {
    return ClusterNodeJson(any, awaited[any.id]);
  };
  return Json{
      {"node", call.api.node.id()},
      {"serving", CheckJson(outage.empty() ? Status() : Status(StatusCode::kNotReady, outage))},
      {"healthy", healthy},
      {"settled", healthy && backlog.empty()},
      {"complete", CheckJson(cluster.complete)},
      {"causes", ArrayOf(causes, CauseJson)},
      {"groups", HealthCountsJson(cluster)},
      {"nodes", ArrayOf(cluster.nodes, node_json)},
      {"placement", PlacementJson(cluster.placement, backlog)},
      {"load", LoadJson(cluster, *call.api.rates.Measure(reading.value()))},
      {"events", ArrayOf(cluster.events, EventJson)}};
}

Result<Json> GetClusterGroups(Call& call) {
  const GroupPage page(call.fields);
  const ClusterGroupFilter filter(call.fields, call.api.node.id());
  const Result<Reading> reading = ReadCluster(call);
  if (!reading.ok()) return reading.status();
  const ClusterStatus& cluster = reading.value()->status;
  const GroupJudge judge(cluster);

  std::uint64_t total = 0;
  std::vector<std::pair<GroupHealth, const ClusterGroup*>> ranked;
  for (const ClusterGroup& group : cluster.groups) {
    if (!filter.Covers(group)) continue;
    ++total;
    const GroupHealth health = judge.Judge(group);
    if (filter.Admits(group, health)) ranked.emplace_back(health, &group);
  }
  if (!page.by_id) std::ranges::sort(ranked);  // The pointers are in the order of the ids.
  Json groups = Json::array();
  for (std::uint64_t i = page.offset; i < ranked.size() && i - page.offset < page.limit; ++i) {
    groups.push_back(ClusterGroupJson(*ranked[i].second, ranked[i].first));
  }
  return Json{{"total", total},
              {"matched", ranked.size()},
              {"offset", page.offset},
              {"complete", CheckJson(cluster.complete)},
              {"replicas", cluster.placement.replicas},
              {"groups", std::move(groups)}};
}

Result<Json> GetClusterMap(Call& call) {
  MapRange range;
  range.offset = call.fields.Number("offset").value_or(range.offset);
  range.limit = call.fields.Number("limit", 1).value_or(range.limit);
  range.columns = call.fields.Number("columns", 1, kMaxMapColumns).value_or(range.columns);
  const Result<Reading> reading = ReadCluster(call);
  if (!reading.ok()) return reading.status();
  return MapJson(reading.value()->status, range);
}

Result<Json> GetLocation(Call& call) {
  if (Status checked = call.fields.Check(); !checked.ok()) return checked;
  const GroupId group{call.id};
  const Result<GroupLocation> location = LocateInTime(call.api.node, group);
  if (!location.ok()) return location.status();
  return Json{{"group", group},
              {"master", NodeJson(location.value().master)},
              {"members", MembersJson(location.value().members)}};
}

}  // namespace synod::admin
