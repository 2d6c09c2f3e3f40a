// Taking a node out of service for a while.

#include <nlohmann/json.hpp>

#include "ctl/await.h"
#include "ctl/cluster_view.h"
#include "ctl/command.h"

namespace synod::ctl {
namespace {

// `node` is a node's own status, or the cluster's report on one that has answered.
std::string ObstacleToStop(const Json& node, std::uint64_t led) {
  if (node.at("master_priority") != 0) return "it has been undrained or restarted";
  if (const Json& safe = node.at("safe_to_stop"); !safe.at("ok")) return Show(safe.at("message"));
  return led == 0 ? "" : "it still leads " + Counted(led, "group");
}

Json AwaitDrain(AdminClient& admin, const std::string& path, Console& console,
                const Obstacle& obstacle) {
  try {
    return AwaitAnswer(admin, path, console, obstacle);
  } catch (const Failure& failure) {
    Fail(Exit::kUnknown, "the drain has begun, but: ", failure.message);
  }
}

Exit ReportDrain(const Json& node, const std::string& obstacle, std::string_view undo,
                 Console& console) {
  console.Object(node);
  const std::string id = Show(node.at("node"));
  if (obstacle.empty()) {
    console.Line("Node ", id, " leads no group and is safe to stop.");
    return Exit::kSuccess;
  }
  console.Note(Text("error: node ", id, " is NOT safe to stop: ", obstacle));
  if (node.at("master_priority") == 0) console.Note(Text("It stays drained until '", undo, "'."));
  return Exit::kUnhealthy;
}

// This needs no other node to answer, and works on release 1.0.
Exit DrainAsked(AdminClient& admin, Console& console) {
  const auto obstacle = [](const Json& status) {
    return ObstacleToStop(status, status.at("groups").at("led"));
  };
  admin.Post("drain", Json::object());
  const Json status = AwaitDrain(admin, "status", console, obstacle);
  return ReportDrain(status, obstacle(status), "synodctl undrain", console);
}

Exit DrainNamed(AdminClient& admin, const std::string& id, Console& console) {
  std::string unfinished;
  try {
    admin.RunJob("nodes/" + id + "/drain", Json::object(), "Draining node " + id);
  } catch (const Failure& failure) {
    if (failure.code != "DeadlineExceeded") throw;
    unfinished = failure.message;
  }
  const Json drained = id;
  const auto obstacle = [&](const Json& cluster) -> std::string {
    const Json& node = FindNode(cluster.at("nodes"), drained);
    if (node.is_null() || !node.at("answered")) return "it does not answer";
    const std::string why = ObstacleToStop(node, node.at("masters"));
    return why.empty() ? unfinished : why;
  };
  const Json cluster = AwaitDrain(admin, "cluster", console, obstacle);
  const Json& node = FindNode(cluster.at("nodes"), drained);
  if (node.is_null()) Fail(Exit::kFailed, "the cluster has no node ", id);
  return ReportDrain(node, obstacle(cluster), "synodctl undrain " + id, console);
}

Exit RunDrain(const Arguments& arguments, Console& console) {
  const auto node = arguments.Node("NODE");
  AdminClient admin(arguments, console, std::chrono::minutes(1));
  return node ? DrainNamed(admin, Text(*node), console) : DrainAsked(admin, console);
}

Json RestorePriority(AdminClient& admin, const std::string& id) {
  return admin.RunJob("nodes/" + id + "/undrain", Json::object(), "Undraining node " + id);
}

// The node's server knows the priority to go back to only if the drain went through it.
Json UndrainAsked(AdminClient& admin, const Json& body) {
  try {
    return admin.Post("undrain", body);
  } catch (const Failure& failure) {
    if (failure.exit != Exit::kFailed || failure.code != "InvalidArgument" || !body.empty()) throw;
    const Json status = admin.Get("status");
    if (!status.contains("release")) throw;  // Release 1.0 has no other way.
    RestorePriority(admin, Show(status.at("node")));
  }
  return admin.Post("undrain", body);
}

Exit RunUndrain(const Arguments& arguments, Console& console) {
  Json body = Json::object();
  if (const auto priority = arguments.Number("--priority")) body["priority"] = *priority;
  const auto node = arguments.Node("NODE");
  if (node && !body.empty()) {
    Fail(Exit::kUsage, "--priority is for the node that is asked, so leave out NODE");
  }
  AdminClient admin(arguments, console);
  const Json answer = node ? RestorePriority(admin, Text(*node)) : UndrainAsked(admin, body);
  console.Object(answer);
  console.Line(
      node ? Text("Node ", *node, " has the master priority with which it was started.")
           : Text("The node's master priority is ", Show(answer.at("master_priority")), "."));
  return Exit::kSuccess;
}

}  // namespace

Commands DrainCommands() {
  return {
      {.name = "drain",
       .operands = {"[NODE]"},
       .summary = "Hand over all groups, before a node is stopped",
       .details = "Without NODE, it drains the node that is asked. It waits, for a minute by "
                  "default, until the node leads nothing and each of its groups has a working "
                  "majority without it. Otherwise it says why not and exits with 6. The node goes "
                  "on voting and serving, and leads again after undrain or a restart.",
       .examples = {"synodctl drain && systemctl restart my-service", "synodctl drain 3"},
       .run = RunDrain},
      {.name = "undrain",
       .operands = {"[NODE]"},
       .summary = "Let a drained node lead again",
       .details = "The node that is asked gets back the master priority that it had before the "
                  "drain, and NODE the one with which it was started.",
       .flags = {{"--priority", "N", "Without NODE: give it this master priority instead."}},
       .examples = {"synodctl undrain", "synodctl undrain 3", "synodctl undrain --priority=2"},
       .run = RunUndrain}};
}

}  // namespace synod::ctl
