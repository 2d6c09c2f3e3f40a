// How a node is, and taking it out of service.

#include <nlohmann/json.hpp>
#include <set>

#include "ctl/command.h"
#include "ctl/groups.h"

namespace synod::ctl {
namespace {

constexpr std::uint64_t kWorstGroups = 5;
constexpr std::uint64_t kOnePageOfGroups = 1000;

bool Holds(const Json& status, const std::string& check) { return status.at(check).at("ok"); }

std::string ShowCheck(const Json& check, std::string_view yes = "yes", std::string_view no = "NO") {
  return check.at("ok") ? Text(yes) : Text(no, ": ", Show(check.at("message")));
}

// A node of release 1.0 does not give its own, nor those of its peers.
std::string ReleaseOf(const Json& node, const std::string& otherwise) {
  const std::string release = node.value("release", otherwise);
  return release.empty() ? "-" : release;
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
      {"Groups", Text(count("total"), ": ", count("led"), " led here, ", count("no_master"),
                      " without a master, ", count("in_trouble"), " in trouble")}};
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
  for (const Json& problem : status.value("problems", Json::array())) {
    console.Line();
    console.Line(Show(problem.at("advice")));
    console.Line("  ", Show(problem.at("command")));
  }
}

std::string StateOfPeer(const Json& peer) {
  if (!peer.at("up")) return "DOWN";
  if (peer.at("disk_full")) return "DISK FULL";
  if (!peer.at("can_vote")) return "CANNOT VOTE";
  return peer.value("disk_slow", false) ? "DISK SLOW" : "up";
}

// The members of the node's groups. Empty if it has none, or more than one request returns.
std::set<std::string> FetchMembers(AdminClient& admin, const Json& status) {
  std::set<std::string> members;
  if (status.at("peers").empty() || status.at("groups").at("total") > kOnePageOfGroups)
    return members;
  const Json answer = FetchGroups(admin, "order=id", 0);
  for (const Json& group : answer.at("groups")) {
    for (const char* role : {"voters", "observers"}) {
      for (const Json& node : group.at("members").at(role)) members.insert(Show(node));
    }
  }
  return members;
}

void ShowPeers(const Json& status, const std::set<std::string>& members, Console& console) {
  std::vector<Row> rows{
      {"NODE", "ADDRESS", "STATE", "PRIORITY", "LEADS", "RELEASE", "VERSION", "SMIDS"}};
  const auto add = [&](const Json& node, const std::string& state) {
    std::string led = "0";
    for (const Json& master : status.at("masters")) {
      if (master.at("node") == node.at("node")) led = Show(master.at("groups"));
    }
    rows.push_back(
        {Show(node.at("node")), Show(node.at("address")), state, Show(node.at("master_priority")),
         led, ReleaseOf(node, &node == &status ? "1.0" : ""),
         Show(node.value("application_version", Json())), Show(node.value("smids", Json()))});
  };
  add(status, "this node");
  // Until a node knows its cluster, no peer counts as up.
  const bool founded = status.at("cluster_id") != "0";
  bool any_down = false;
  for (const Json& peer : status.at("peers")) {
    const bool no_member = !members.empty() && !members.contains(Show(peer.at("node")));
    add(peer, founded ? StateOfPeer(peer) + (no_member ? ", no member" : "") : "see Ready");
    any_down |= !peer.at("up").get<bool>();
  }
  console.Table(rows);
  if (any_down)
    console.Line("If a node is running and is not shown as up, read its log and this node's.");
}

// Returns the status once `obstacle` says nothing of it, or when the time is up. A node that cannot
// be reached may be starting.
Json AwaitStatus(AdminClient& admin, Console& console,
                 const std::function<std::string(const Json&)>& obstacle) {
  for (;;) {
    try {
      Json status = admin.Get("status");
      const std::string why = obstacle(status);
      if (why.empty() || !admin.Pause()) return status;
      console.Progress("Waiting: " + why);
    } catch (const Failure& failure) {
      const bool passing = failure.exit == Exit::kUnreachable || failure.code == "Stopped";
      if (!passing || !admin.Pause()) throw;
      console.Progress("Waiting: " + failure.message);
    }
  }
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
  const Json status = wait ? AwaitStatus(admin, console, obstacle) : admin.Get("status");
  console.Object(status);
  ShowNode(status, console);
  console.Line();
  if (!console.json()) ShowPeers(status, FetchMembers(admin, status), console);
  if (!console.json() && status.at("groups").at("in_trouble") != 0) {
    console.Line();
    ShowGroups(FetchGroups(admin, "trouble=true", kWorstGroups).at("groups"), console);
    console.Line(
        "'synodctl groups GROUP' gives advice, and 'synodctl groups --trouble' lists more.");
  }
  if (obstacle(status).empty()) return Exit::kSuccess;
  if (wait) console.Note("error: the time is up, and the node is " + obstacle(status));
  return Exit::kUnhealthy;
}

std::string ObstacleToStop(const Json& status) {
  if (!status.at("drained")) return "it has been undrained or restarted";
  if (!Holds(status, "safe_to_stop")) return Show(status.at("safe_to_stop").at("message"));
  const auto led = status.at("groups").at("led").get<std::uint64_t>();
  return led == 0 ? "" : "it still leads " + Counted(led, "group");
}

Exit RunDrain(const Arguments& arguments, Console& console) {
  AdminClient admin(arguments, console, std::chrono::minutes(1));
  admin.Post("drain", Json::object());
  Json status;
  try {
    status = AwaitStatus(admin, console, ObstacleToStop);
  } catch (const Failure& failure) {
    Fail(Exit::kUnknown, "the drain has begun, but: ", failure.message);
  }
  console.Object(status);
  const std::string node = Show(status.at("node"));
  const std::string obstacle = ObstacleToStop(status);
  if (obstacle.empty()) {
    console.Line("Node ", node, " leads no group and is safe to stop.");
    return Exit::kSuccess;
  }
  console.Note(Text("error: node ", node, " is NOT safe to stop: ", obstacle));
  if (status.at("drained")) console.Note("It stays drained until 'synodctl undrain'.");
  return Exit::kUnhealthy;
}

Exit RunUndrain(const Arguments& arguments, Console& console) {
  Json body = Json::object();
  if (const auto priority = arguments.Number("--priority")) body["priority"] = *priority;
  const Json answer = AdminClient(arguments, console).Post("undrain", body);
  console.Object(answer);
  console.Line("The node's master priority is ", Show(answer.at("master_priority")), ".");
  return Exit::kSuccess;
}

}  // namespace

Commands StatusCommands() {
  return {
      {.name = "status",
       .summary = "Show a node's health, peers and worst groups",
       .details = "It exits with 6 unless the node is live and ready. With --wait it waits for "
                  "the condition, and for the admin server to come up, for a minute by default.",
       .flags = {{"--wait", "CONDITION", "live, ready or safe_to_stop."}},
       .examples = {"synodctl --admin=127.0.0.1:9101 status",
                    "synodctl status --wait=ready --timeout=10m", "synodctl status --json"},
       .run = RunStatus},
      {.name = "drain",
       .summary = "Hand over all groups, before a node is stopped",
       .details = "It waits, for a minute by default, until the node leads nothing and each of its "
                  "groups has a working majority without it. Otherwise it says why not and exits "
                  "with 6. The node goes on voting and serving, and leads again after undrain or a "
                  "restart.",
       .examples = {"synodctl drain && systemctl restart my-service"},
       .run = RunDrain},
      {.name = "undrain",
       .summary = "Let a drained node lead again",
       .details = "It gets back the master priority that it had before the drain.",
       .flags = {{"--priority", "N", "Give it this master priority instead."}},
       .examples = {"synodctl undrain", "synodctl undrain --priority=2"},
       .run = RunUndrain}};
}

}  // namespace synod::ctl
