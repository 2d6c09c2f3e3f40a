#include "cluster_map.h"

#include <algorithm>
#include <map>
#include <span>
#include <vector>

#include "group_health.h"

namespace synod::admin {
namespace {

// In how many groups of each column a node has each role.
struct MapRow {
  explicit MapRow(std::size_t columns) : voters(columns), observers(columns), masters(columns) {}

  std::vector<std::uint64_t> voters;
  std::vector<std::uint64_t> observers;
  std::vector<std::uint64_t> masters;
};

Json ColumnJson(std::span<const ClusterGroup> groups, const GroupJudge& judge) {
  GroupHealth worst = GroupHealth::kHealthy;
  for (const ClusterGroup& group : groups) worst = std::min(worst, judge.Judge(group));
  return {{"first", groups.front().id},
          {"last", groups.back().id},
          {"groups", groups.size()},
          {"health", NameOf(worst)}};
}

}  // namespace

Json MapJson(const ClusterStatus& cluster, const MapRange& range) {
  std::span<const ClusterGroup> shown(cluster.groups);
  shown = shown.subspan(std::min<std::uint64_t>(range.offset, shown.size()));
  shown = shown.first(std::min<std::uint64_t>(range.limit, shown.size()));
  const std::size_t width =
      std::max<std::size_t>(1, (shown.size() + range.columns - 1) / range.columns);

  const GroupJudge judge(cluster);
  Json columns = Json::array();
  for (std::size_t first = 0; first < shown.size(); first += width) {
    columns.push_back(
        ColumnJson(shown.subspan(first, std::min(width, shown.size() - first)), judge));
  }
  std::map<NodeId, MapRow> rows;
  const auto row = [&](NodeId id) -> MapRow& {
    return rows.try_emplace(id, columns.size()).first->second;
  };
  for (const ClusterNode& node : cluster.nodes) row(node.id);
  for (std::size_t i = 0; i < shown.size(); ++i) {
    for (const NodeId node : shown[i].members.voters) ++row(node).voters[i / width];
    for (const NodeId node : shown[i].members.observers) ++row(node).observers[i / width];
    if (shown[i].master != NodeId{}) ++row(shown[i].master).masters[i / width];
  }
  const auto describe = [](const auto& entry) {
    return Json{{"node", entry.first},
                {"voters", entry.second.voters},
                {"observers", entry.second.observers},
                {"masters", entry.second.masters}};
  };
  return {{"total", cluster.groups.size()},
          {"offset", range.offset},
          {"columns", columns},
          {"rows", ArrayOf(rows, describe)}};
}

}  // namespace synod::admin
