#include "ctl/cluster_view.h"

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "ctl/admin_client.h"

namespace synod::ctl {
namespace {

std::string ShowGroupCounts(const Json& counts) {
  constexpr std::array<std::pair<const char*, const char*>, 7> kWords{{
      {"no_majority", "WITHOUT A MAJORITY"},
      {"unknown", "on no node that answers"},
      {"failing", "with a failing replica"},
      {"no_master", "without a master"},
      {"degraded", "short of a member"},
      {"moving", "moving"},
      {"healthy", "healthy"},
  }};
  std::vector<std::string> parts;
  for (const auto& [name, words] : kWords) {
    if (counts.at(name) != 0) parts.push_back(Text(Show(counts.at(name)), " ", words));
  }
  return Text(Show(counts.at("total")), ": ", Join(parts));
}

std::string ShowPlacement(const Json& cluster) {
  const Json& placement = cluster.at("placement");
  const Json& nodes = cluster.at("nodes");
  const bool wanted = std::any_of(nodes.begin(), nodes.end(), [](const Json& node) {
    return node.at("answered") && node.at("replicas_option") != 0;
  });
  const std::string rule =
      placement.at("replicas") == 0
          ? Text(wanted ? "asked for" : "off")
          : Text(Counted(placement.at("replicas"), "replica"), ", replaced after ",
                 ShowSpan(placement.at("replace_after_ms")));
  const Json& backlog = placement.at("backlog");
  return Text(rule, placement.at("paused") ? "; PAUSED" : "",
              backlog.is_null() ? "" : "; " + Show(backlog));
}

std::string StateOfPeer(const Json& peer) {
  if (!peer.at("up")) {
    const Json time = peer.value("down_for_ms", Json());
    return time.is_null() ? "DOWN" : "DOWN for " + ShowSpan(time);
  }
  if (peer.value("disk_full", false)) return "DISK FULL";
  if (!peer.value("can_vote", true)) return "CANNOT VOTE";
  return peer.value("disk_slow", false) ? "DISK SLOW" : "up";
}

// What heartbeats say of each node. A node of release 1.0 does not give its release.
Json NodesHeard(const Json& status) {
  Json nodes = status.at("peers");
  Json self = status;
  self.erase("peers");
  self.emplace("release", "1.0");
  nodes.insert(nodes.begin(), std::move(self));
  for (Json& node : nodes) {
    const Json& share = FindNode(status.at("masters"), node.at("node"));
    node["masters"] = share.is_null() ? Json(0) : share.at("groups");
    node.erase("groups");
  }
  return nodes;
}

// The same under what the census says, which lists no retired node.
Json NodesCounted(const Json& status, const Json& cluster) {
  const Json heard = NodesHeard(status);
  Json nodes = Json::array();
  for (const Json& counted : cluster.at("nodes")) {
    Json node = FindNode(heard, counted.at("node"));
    for (const auto& [name, value] : counted.items()) {
      if (!value.is_null()) node[name] = value;
    }
    node["no_member"] = counted.at("groups") == 0 && cluster.at("groups").at("unknown") == 0;
    nodes.push_back(std::move(node));
  }
  return nodes;
}

std::string ShowStanding(const Json& node, const Json& status) {
  const bool self = node.at("node") == status.at("node");
  // Until a node knows its cluster, no peer counts as up.
  if (status.at("cluster_id") == "0") return self ? "this node" : "see Ready";
  const std::string state = node.value("state", "active");
  const std::uint64_t awaited = node.value("awaiting_readmission", std::uint64_t{0});
  return Text(self ? "this node" : StateOfPeer(node),
              awaited == 0 ? "" : Text(", NO VOTE in ", awaited),
              state == "active" || state == "unlisted" ? "" : ", " + state,
              node.value("no_member", false) ? ", no member" : "");
}

// One line for all the peers that have the same error. The census lists no retired node.
void ShowConnectionErrors(const Json& status, const Json& cluster, Console& console) {
  std::map<std::string, std::vector<std::string>> errors;
  for (const Json& peer : status.at("peers")) {
    const Json error = peer.value("connection_error", Json());
    if (error.is_null()) continue;
    if (!cluster.is_null() && FindNode(cluster.at("nodes"), peer.at("node")).is_null()) continue;
    errors[Show(error.at("message"))].push_back(Show(peer.at("node")));
  }
  for (const auto& [error, nodes] : errors) {
    console.Line("Cannot connect to ", nodes.size() == 1 ? "node " : "nodes ", Join(nodes), ": ",
                 error);
  }
}

}  // namespace

std::string ShowSpan(std::uint64_t milliseconds) {
  const std::uint64_t seconds = std::max<std::uint64_t>(milliseconds / 1000, 1);
  if (seconds < 2 * 60) return Text(seconds, " s");
  if (seconds < 2 * 3600) return Text(seconds / 60, " min");
  return seconds < 2 * 86400 ? Text(seconds / 3600, " h") : Text(seconds / 86400, " days");
}

void ShowCauses(const Json& cluster, Console& console) {
  if (cluster.at("healthy")) console.Line("The cluster is healthy.");
  for (const Json& cause : cluster.at("causes")) {
    const std::string severity = Show(cause.at("severity"));
    const char* const label = severity == "critical" ? "CRITICAL" : "WARNING";
    console.Line(severity == "notice" ? "Note" : label, ": ", Show(cause.at("message")), ".");
    for (const char* name : {"detail", "advice"}) {
      if (const std::string text = Show(cause.at(name)); !text.empty()) console.Line("  ", text);
    }
    if (cause.at("command").is_null()) continue;
    const Json& node = cause.at("command_node");
    const bool here = node.is_null() || node == cluster.at("node");
    console.Line("    ", Show(cause.at("command")),
                 here ? "" : "  # with the --admin of node " + Show(node));
  }
}

std::vector<Row> ClusterRows(const Json& cluster) {
  return {{"All groups", ShowGroupCounts(cluster.at("groups"))},
          {"Placement", ShowPlacement(cluster)}};
}

void ShowNodeTable(const Json& status, const Json& cluster, Console& console) {
  std::vector<Row> rows{{"NODE", "ADDRESS", "ZONE", "STATE", "GROUPS", "LEADS", "FREE DISK",
                         "PRIORITY", "RELEASE", "VERSION", "SMIDS"}};
  bool any_down = false;
  for (const Json& node : cluster.is_null() ? NodesHeard(status) : NodesCounted(status, cluster)) {
    const auto field = [&](const char* name) {
      const std::string text = Show(node.value(name, Json()));
      return text.empty() ? "-" : text;
    };
    rows.push_back({field("node"), field("address"), field("zone"), ShowStanding(node, status),
                    field("groups"), field("masters"),
                    node.contains("disk_free_bytes") ? ShowBytes(node.at("disk_free_bytes")) : "-",
                    field("master_priority"), field("release"), field("application_version"),
                    field("smids")});
    any_down |= !node.value("up", true);
  }
  console.Table(rows);
  ShowConnectionErrors(status, cluster, console);
  if (any_down) {
    console.Line("If a node is running and is not shown as up, read its log and this node's.");
  }
}

const Json& FindNode(const Json& list, const Json& node) {
  static const Json none;
  const auto found = std::find_if(list.begin(), list.end(),
                                  [&](const Json& any) { return any.at("node") == node; });
  return found == list.end() ? none : *found;
}

}  // namespace synod::ctl
