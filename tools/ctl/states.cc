// The commands for replicas that cannot execute, or whose states differ.

#include <limits>
#include <nlohmann/json.hpp>

#include "ctl/command.h"
#include "ctl/confirm.h"
#include "ctl/group_lists.h"
#include "text.h"

namespace synod::ctl {
namespace {

Position ParsePosition(std::string_view text) {
  const std::size_t dot = text.find('.');
  if (dot == std::string_view::npos) {
    Fail(Exit::kUsage, "POSITION is ", flags::Quote(text), ", not INSTANCE.INDEX such as 812.0");
  }
  const std::uint64_t instance = RequireNumber("the instance of POSITION", text.substr(0, dot));
  const std::uint64_t index = RequireNumber("the index of POSITION", text.substr(dot + 1));
  if (index > std::numeric_limits<std::uint32_t>::max()) {
    Fail(Exit::kUsage, "the index of POSITION is too large");
  }
  return {instance, static_cast<std::uint32_t>(index)};
}

Exit RunSkip(const Arguments& arguments, Console& console) {
  const std::uint64_t group = *arguments.Number("GROUP");
  const Position position = ParsePosition(*arguments.String("POSITION"));
  AdminClient reader(arguments, console);
  const Json found = FetchGroup(reader, group);
  const Json error = found.contains("location") ? Json() : found.at("error");
  Confirm("skip", arguments, console, [&] {
    if (!error.is_null()) console.Line(Show(error.at("message")));
    console.Line("No replica of group ", group, " will ever execute command ", position, ".");
    console.Line("That cannot be undone. 'synodctl dump' shows the command.");
    console.Line();
  });
  // A new client, so that the time to answer is not taken from the timeout.
  console.Object(AdminClient(arguments, console, std::chrono::minutes(1))
                     .RunJob(Text("groups/", group, "/skip"),
                             {{"instance", position.instance},
                              {"index", position.index},
                              {"force", arguments.Has("--force")}},
                             Text("Skipping a command of group ", group)));
  console.Line("Group ", group, " has skipped command ", position, ".");
  return Exit::kSuccess;
}

Exit RunCompare(const Arguments& arguments, Console& console) {
  AdminClient admin(arguments, console, std::chrono::hours(1));
  const auto only = arguments.Number("GROUP");
  const Json listed = only ? Json{{"groups", Json::array({{{"group", Text(*only)}}})}}
                           : FetchAllGroups(admin, console);

  Json results = Json::array();
  std::vector<Row> rows{{"GROUP", "INSTANCE", "MATCHING", "DIVERGED", "DISPUTED", "UNCHECKED"}};
  bool sound = CheckWhole(listed, console);
  std::size_t begun = 0;
  for (const Json& group : listed.at("groups")) {
    const std::string id = Show(group.at("group"));
    const std::string doing =
        Text("Comparing group ", id, ": ", ++begun, " of ", listed.at("groups").size());
    if (const std::string health = group.value("health", "");
        health == "unknown" || health == "no_majority") {
      console.Note(Text("group ", id, " is not compared: too few of its members answer"));
      sound = false;
      continue;
    }
    Json result;
    try {
      result = admin.RunJob("groups/" + id + "/compare", Json::object(), doing);
    } catch (const Failure& failure) {
      // Among all groups, one that has no digests, has stopped or is gone must not hide the others.
      const bool harmless = failure.code == "Unsupported" || failure.code == "UnknownGroup";
      if (only || (!harmless && failure.code != "GroupStopped")) throw;
      console.Note(failure.message);
      sound &= harmless;
      continue;
    }
    Row& row = rows.emplace_back(Row{id});
    for (const char* name : {"instance", "matching", "diverged", "disputed", "unchecked"}) {
      row.push_back(Show(result.at(name)));
    }
    sound &= result.at("diverged").empty() && result.at("disputed").empty();
    result["group"] = id;
    results.push_back(std::move(result));
  }
  if (results.empty() && sound) Fail(Exit::kFailed, "no group has digests");
  console.Object({{"groups", results}});
  console.Table(rows);
  return sound ? Exit::kSuccess : Exit::kUnhealthy;
}

}  // namespace

Commands StateCommands() {
  return {{.name = "skip",
           .operands = {"GROUP", "POSITION"},
           .summary = "Pass over a command that no replica can execute",
           .details = "POSITION is the failing command that 'synodctl groups GROUP' shows. Every "
                      "member must fail there. Each then reloads its state and goes on without the "
                      "command, for good.",
           .flags = {{"--force", "", "Go ahead without the members that are down or stuck."},
                     {"--yes", "", "Do not ask. Without a terminal, this is required."}},
           .examples = {"synodctl skip 7 812.0"},
           .run = RunSkip},
          {.name = "compare",
           .operands = {"[GROUP]"},
           .summary = "Compare the replicas' states, in one group or all",
           .details = "The state machines must offer digests. A replica that a majority "
                      "contradicts stops serving its group. It exits with 6 if any differ, or if a "
                      "group of the cluster cannot be compared.",
           .examples = {"synodctl compare", "synodctl compare 7"},
           .run = RunCompare}};
}

}  // namespace synod::ctl
