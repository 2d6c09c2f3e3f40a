// How a node is, under what ails its cluster.

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ctl/await.h"
#include "ctl/cluster_view.h"
#include "ctl/command.h"
#include "ctl/group_lists.h"
#include "ctl/groups.h"

namespace synod::ctl {
namespace {

constexpr std::size_t kWorstGroups = 5;
constexpr std::uint64_t kOnePageOfGroups = 1000;

bool Holds(const Json& status, const std::string& check) { return status.at(check).at("ok"); }

std::string ShowCheck(const Json& check, std::string_view yes = "yes", std::string_view no = "NO") {
  return check.at("ok") ? Text(yes) : Text(no, ": ", Show(check.at("message")));
}

std::string ShowRepairs(const Json& repairs) {
  if (repairs.at("last").get<std::string>().empty()) return "none";
  return Text(Counted(repairs.at("values"), "value"), ", ",
              Counted(repairs.at("records"), "record"), ", ",
              Counted(repairs.at("checkpoints"), "checkpoint"), ", ",
              Counted(repairs.at("replicas"), "replica"), "; the last: ", Show(repairs.at("last")));
}

// "key 3fa9c1d2 or plaintext; in plaintext now: 2,3"
std::string ShowSecurity(const Json& security) {
  std::string means = security.at("certificates") ? "certificates" : "";
  for (const Json& key : security.at("keys")) {
    means += Text(means.empty() ? "" : " or ", "key ", Show(key));
  }
  if (means.empty()) return "plaintext";
  if (!security.at("accepts_plaintext")) return means;
  const Json& peers = security.at("plaintext_peers");
  return Text(means, " or plaintext; in plaintext now: ", peers.empty() ? "none" : Show(peers));
}

void ShowNode(const Json& status, Console& console) {
  const auto field = [&](const char* name) { return Show(status.at(name)); };
  const auto count = [&](const char* name) { return Show(status.at("groups").at(name)); };
  const bool slow = status.at("disk").value("code", "") == "DeadlineExceeded";
  std::vector<Row> rows{
      {"Node", Text(field("node"), " at ", field("address"))},
      {"Cluster", Text(field("cluster_name"), ", id ", field("cluster_id"))},
      {"Live", ShowCheck(status.at("live"))},
      {"Ready", ShowCheck(status.at("ready"))},
      {"Safe to stop", ShowCheck(status.at("safe_to_stop"))},
      {"Disk", ShowCheck(status.at("disk"), "ok", slow ? "SLOW" : "FAILING")},
      {"Log", ShowBytes(status.at("log_bytes"))},
      {"Queued", ShowBytes(status.at("queued_bytes"))},
      {"Its groups", Text(count("total"), ": ", count("led"), " led here, ", count("no_master"),
                          " without a master, ", count("in_trouble"), " in trouble")}};
  if (const Json& cluster = status.at("cluster"); !cluster.is_null()) {
    for (Row& row : ClusterRows(cluster)) rows.push_back(std::move(row));
  }
  if (status.contains("directory")) {  // Not in release 1.0.
    rows.push_back({"Directory", ShowCheck(status.at("directory"), "ok", "NOT IN USE")});
    rows.push_back({"Clock", ShowCheck(status.at("clock"), "ok", "WRONG")});
    rows.push_back({"Repairs", ShowRepairs(status.at("repairs"))});
    rows.push_back({"Scrubs", field("scrubs")});
  }
  if (const Json security = status.value("security", Json()); !security.is_null()) {
    rows.push_back({"Network", ShowSecurity(security)});
  }
  if (status.value("dropped_log_lines", std::uint64_t{0}) != 0) {
    rows.push_back({"Log lines", field("dropped_log_lines") + " dropped: the logger was too slow"});
  }
  if (status.at("drained")) {
    rows.push_back({"Drained", "it leads nothing until 'synodctl undrain'"});
  }
  if (status.at("trimming_paused")) {
    rows.push_back({"Trimming", "paused until 'synodctl trimming resume'"});
  }
  if (!status.at("pinning_groups").empty()) {
    rows.push_back({"Over budget", "the log is kept by groups " + field("pinning_groups")});
  }
  if (status.at("restart_heals")) {
    rows.push_back(
        {"Log failed", "restart the node: it sets the log aside once the others suffice"});
  }
  console.Table(rows);
  if (!status.at("cluster").is_null()) return;  // Its causes have the same advice.
  for (const Json& problem : status.value("problems", Json::array())) {
    console.Line();
    console.Line(Show(problem.at("advice")));
    console.Line("  ", Show(problem.at("command")));
  }
}

// Null if the node gives no census. Its own status is of use all the more then.
Json TryToFetchCluster(AdminClient& admin, Console& console) {
  try {
    return admin.Get("cluster");
  } catch (const Failure& failure) {
    console.Note("warning: only this node's view is shown: " +
                 (failure.code == "NotFound" ? "it runs release 1.0" : failure.message));
    return nullptr;
  }
}

// A member that is down is a problem of each of its groups, and the causes have named it already.
void ShowWorstGroups(AdminClient& admin, bool has_causes, Console& console) {
  Json groups = Json::array();
  const Json answer = FetchGroups(admin, "groups?trouble=true", kOnePageOfGroups);
  for (const Json& group : answer.at("groups")) {
    const Json& problems = group.at("problems");
    const bool explained = std::all_of(problems.begin(), problems.end(), [](const Json& problem) {
      return problem.at("kind") == "replica_down";
    });
    if (groups.size() < kWorstGroups && !(has_causes && explained)) groups.push_back(group);
  }
  if (groups.empty()) return;
  console.Line();
  ShowGroups(groups, console);
  console.Line("'synodctl groups GROUP' gives advice, and 'synodctl groups --trouble' lists more.");
}

void ShowStatus(AdminClient& admin, const Json& status, Console& console) {
  const Json& cluster = status.at("cluster");
  if (!cluster.is_null()) {
    ShowCauses(cluster, console);
    console.Line();
  }
  ShowNode(status, console);
  console.Line();
  ShowNodeTable(status, cluster, console);
  if (status.at("groups").at("in_trouble") == 0) return;
  ShowWorstGroups(admin, !cluster.is_null() && !cluster.at("healthy"), console);
}

std::string ObstacleTo(const Json& status, const std::string& check) {
  return Holds(status, check) ? ""
                              : Text("not ", check, ": ", Show(status.at(check).at("message")));
}

Exit RunStatus(const Arguments& arguments, Console& console) {
  const auto wait = arguments.String("--wait");
  const std::string check =
      wait ? Choose("condition", *wait, {"live", "ready", "safe_to_stop"}) : "ready";
  const auto obstacle = [&](const Json& status) {
    return ObstacleTo(status, Holds(status, "live") ? check : "live");
  };
  AdminClient admin(arguments, console, std::chrono::seconds(wait ? 60 : 10));
  Json status = wait ? AwaitAnswer(admin, "status", console, obstacle) : admin.Get("status");
  status["cluster"] = TryToFetchCluster(admin, console);
  console.Object(status);
  if (!console.json()) ShowStatus(admin, status, console);
  if (obstacle(status).empty()) return Exit::kSuccess;
  if (wait) console.Note("error: the time is up, and the node is " + obstacle(status));
  return Exit::kUnhealthy;
}

}  // namespace

Command StatusCommand() {
  return {.name = "status",
          .summary = "Show what ails the cluster, and one node's health",
          .details =
              "It exits with 6 unless the node that is asked is live and ready, which says nothing "
              "of the groups that it does not hold. With --wait "
              "it waits for the condition, and for the admin server to come up, for a "
              "minute by default. 'synodctl cluster' judges the whole cluster instead.",
          .flags = {{"--wait", "CONDITION", "live, ready or safe_to_stop."}},
          .examples = {"synodctl --admin=127.0.0.1:9101 status",
                       "synodctl status --wait=ready --timeout=10m", "synodctl status --json"},
          .run = RunStatus};
}

}  // namespace synod::ctl
