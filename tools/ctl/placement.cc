// The commands that decide which nodes hold groups.

#include <nlohmann/json.hpp>

#include "ctl/admin_client.h"
#include "ctl/command.h"

namespace synod::ctl {
namespace {

Exit RunDecommission(const Arguments& arguments, Console& console) {
  const std::uint64_t node = *arguments.Node("NODE");
  AdminClient admin(arguments, console, std::chrono::hours(24));
  if (admin.Get("cluster").at("placement").at("paused")) {
    console.Note(
        "warning: placement is paused, so nothing moves until 'synodctl placement resume'");
  }
  const Json result = admin.RunJob(Text("nodes/", node, "/decommission"), Json::object(),
                                   Text("Emptying node ", node));
  console.Object(result);
  console.Line("Node ", node, " is in no group, and is retired for good. It may be switched off.");
  return Exit::kSuccess;
}

Exit RunRecommission(const Arguments& arguments, Console& console) {
  const std::uint64_t node = *arguments.Node("NODE");
  console.Object(AdminClient(arguments, console)
                     .RunJob(Text("nodes/", node, "/recommission"), Json::object(),
                             Text("Taking node ", node, " back")));
  console.Line("Node ", node, " stays in the cluster.");
  return Exit::kSuccess;
}

Exit RunDropLeft(const Arguments& arguments, Console& console) {
  const std::uint64_t node = *arguments.Node("NODE");
  const Json result = AdminClient(arguments, console, std::chrono::minutes(1))
                          .RunJob(Text("nodes/", node, "/drop_left"), Json::object(),
                                  Text("Dropping the groups that node ", node, " has left"));
  console.Object(result);
  console.Line("Node ", node, " has dropped ", Counted(result.at("groups"), "group"), ".");
  return Exit::kSuccess;
}

auto SettingPlacement(const char* path, const char* done) {
  return [path, done](const Arguments& arguments, Console& console) {
    console.Object(AdminClient(arguments, console).RunJob(path, Json::object(), "Waiting"));
    console.Line(done);
    return Exit::kSuccess;
  };
}

}  // namespace

Commands PlacementCommands() {
  return {
      {.name = "decommission",
       .operands = {"NODE"},
       .summary = "Empty a node for good",
       .details = "Each of its replicas moves to another node, and then its id is retired: no node "
                  "listens to it again. NODE may be down. It waits for a day by default. The moves "
                  "go on after a timeout or an interruption, and repeating the command waits for "
                  "them again.",
       .examples = {"synodctl decommission 3"},
       .run = RunDecommission},
      {.name = "recommission",
       .operands = {"NODE"},
       .summary = "Take back a decommission that has yet to end",
       .details = "With --replicas, the node gets its share of the groups again.",
       .examples = {"synodctl recommission 3"},
       .run = RunRecommission},
      {.name = "placement pause",
       .summary = "Start no more moves in the whole cluster",
       .details = "Not even a dead node is replaced. The pause outlasts restarts.",
       .examples = {"synodctl placement pause"},
       .run = SettingPlacement("placement/pause",
                               "Placement is paused until 'synodctl placement resume'.")},
      {.name = "placement resume",
       .summary = "Let groups move again",
       .details = "This ends a pause.",
       .examples = {"synodctl placement resume"},
       .run = SettingPlacement("placement/resume", "Placement is resumed.")},
      {.name = "drop-left",
       .operands = {"NODE"},
       .summary = "Delete what a node keeps of groups that it has left",
       .details = "Each is deleted once a majority of its new voters holds its whole history. With "
                  "--replicas, that happens unasked.",
       .examples = {"synodctl drop-left 3"},
       .run = RunDropLeft}};
}

}  // namespace synod::ctl
