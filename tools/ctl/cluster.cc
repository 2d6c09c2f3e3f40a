// How the cluster is as a whole.

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ctl/await.h"
#include "ctl/cluster_view.h"
#include "ctl/command.h"

namespace synod::ctl {
namespace {

constexpr std::size_t kShownMoves = 16;
constexpr std::uint64_t kShownEvents = 10;

void ShowMoves(const Json& placement, Console& console) {
  const Json& moves = placement.at("moves");
  if (moves.empty()) return;
  console.Line();
  console.Line("Moves: ", moves.size(), " under way, ", Show(placement.at("moves_left")), " left, ",
               Show(placement.at("moves_done")), " done.");
  std::vector<Row> rows{{"GROUP", "FROM", "TO", "REASON"}};
  for (const Json& move : moves) {
    if (rows.size() > kShownMoves) break;
    Row& row = rows.emplace_back();
    for (const char* name : {"group", "from", "to", "reason"}) row.push_back(Show(move.at(name)));
  }
  console.Table(rows);
}

void ShowBusiest(const Json& load, Console& console) {
  if (load.is_null() || load.at("busiest").empty()) return;
  console.Line();
  console.Line("The busiest groups, over the last ", ShowSpan(load.at("window_ms")), ":");
  std::vector<Row> rows{{"GROUP", "MASTER", "COMMANDS/S"}};
  for (const Json& group : load.at("busiest")) {
    rows.push_back(
        {Show(group.at("group")), Show(group.at("master")), Show(group.at("commands_per_second"))});
  }
  console.Table(rows);
}

void ShowEvents(const Json& events, std::uint64_t most, Console& console) {
  const std::size_t count = std::min<std::uint64_t>(most, events.size());
  if (count == 0) return;
  console.Line();
  console.Line("Recent events:");
  for (std::size_t i = events.size() - count; i < events.size(); ++i) {
    const Json& event = events.at(i);
    const std::chrono::milliseconds time(event.at("time_unix_ms").get<std::int64_t>());
    console.Line(ShowTime(time), "  ", Show(event.at("text")));
  }
}

std::string ClusterObstacle(const Json& cluster, const std::string& condition) {
  if (condition == "serving") {
    const Json& serving = cluster.at("serving");
    return serving.at("ok") ? "" : Show(serving.at("message"));
  }
  if (cluster.at(condition)) return "";
  return Show(cluster.at("healthy") ? cluster.at("placement").at("backlog")
                                    : cluster.at("causes").at(0).at("message"));
}

Exit RunCluster(const Arguments& arguments, Console& console) {
  const auto wait = arguments.String("--wait");
  const std::string condition =
      wait ? Choose("condition", *wait, {"serving", "healthy", "settled"}) : "healthy";
  const auto obstacle = [&](const Json& cluster) { return ClusterObstacle(cluster, condition); };
  const std::uint64_t events = arguments.Number("--events").value_or(kShownEvents);
  AdminClient admin(arguments, console, std::chrono::seconds(wait ? 600 : 10));
  const Json cluster =
      wait ? AwaitAnswer(admin, "cluster", console, obstacle) : admin.Get("cluster");
  console.Object(cluster);
  if (!console.json()) {
    ShowCauses(cluster, console);
    console.Line();
    console.Table(ClusterRows(cluster));
    console.Line();
    ShowNodeTable(admin.Get("status"), cluster, console);
    ShowMoves(cluster.at("placement"), console);
    ShowBusiest(cluster.at("load"), console);
    ShowEvents(cluster.at("events"), events, console);
  }
  const std::string why = obstacle(cluster);
  if (why.empty()) return Exit::kSuccess;
  if (wait)
    console.Note(Text("error: the time is up, and the cluster is not ", condition, ": ", why));
  return Exit::kUnhealthy;
}

}  // namespace

Command ClusterCommand() {
  return {.name = "cluster",
          .summary = "Show all nodes, moves, the busiest groups and events",
          .details =
              "It begins with each cause of trouble and the command that mends it, and "
              "exits with 6 if there is one. The cluster is serving if every group has a master "
              "and a majority, even with nodes down. It is settled once it is healthy and "
              "nothing is left to move. --wait waits for 10 minutes by default.",
          .flags = {{"--wait", "CONDITION", "serving, healthy or settled."},
                    {"--events", "N", "Show so many of the latest events. Default: 10."}},
          .examples = {"synodctl cluster", "synodctl cluster --wait=serving --timeout=30s",
                       "synodctl cluster --wait=settled --timeout=2h"},
          .run = RunCluster};
}

}  // namespace synod::ctl
