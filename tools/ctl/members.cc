// Showing and changing the members of groups.

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ctl/command.h"
#include "ctl/group_lists.h"

namespace synod::ctl {
namespace {

constexpr std::size_t kMaxNamedGroups = 8;

// One row for all the groups that have the same members.
void ShowMemberSets(const Json& groups, Console& console) {
  std::map<Row, std::vector<std::string>> sets;
  for (const Json& group : groups) {
    const Json& members = group.at("members");
    sets[{Show(members.at("voters")), Show(members.at("observers"))}].push_back(
        Show(group.at("group")));
  }
  std::vector<Row> rows{{"VOTERS", "OBSERVERS", "GROUPS"}};
  for (auto& [members, ids] : sets) {
    const std::size_t count = ids.size();
    if (count > kMaxNamedGroups) {
      ids.resize(kMaxNamedGroups);
      ids.push_back(Text("and ", count - kMaxNamedGroups, " more"));
    }
    rows.push_back(members);
    rows.back().push_back(count == groups.size() ? Text("all ", count) : Join(ids));
  }
  console.Table(rows);
}

void ShowMembersOf(std::uint64_t group, const Json& members, Console& console) {
  console.Object(members);
  console.Table({{"GROUP", "VOTERS", "OBSERVERS", "VERSION"},
                 {Text(group), Show(members.at("voters")), Show(members.at("observers")),
                  Show(members.at("version"))}});
}

Exit RunListMembers(const Arguments& arguments, Console& console) {
  AdminClient admin(arguments, console);
  if (const auto group = arguments.Number(arguments.Has("GROUP") ? "GROUP" : "--group")) {
    const Json found = FetchGroup(admin, *group);
    ShowMembersOf(*group, found.value("location", found).at("members"), console);
    return Exit::kSuccess;
  }
  const Json answer = FetchAllGroups(admin, console);
  Json list = Json::array();
  for (const Json& group : answer.at("groups")) {
    list.push_back({{"group", group.at("group")}, {"members", group.at("members")}});
  }
  console.Object({{"groups", list}});
  if (list.empty()) {
    console.Line("This node is a member of no group.");
  } else {
    ShowMemberSets(list, console);
  }
  return CheckWhole(answer, console) ? Exit::kSuccess : Exit::kUnhealthy;
}

// A goal that is already reached is a success, so a mistyped id would pass unnoticed.
void WarnOfStranger(const Json& answer, const Json& node, Console& console) {
  for (const Json& group : answer.at("groups")) {
    for (const Json& list :
         {group.at("members").at("voters"), group.at("members").at("observers")}) {
      if (std::find(list.begin(), list.end(), node) != list.end()) return;
    }
  }
  console.Note(Text("warning: node ", Show(node), " is in none of these groups; is that its id?"));
}

void WarnBeforeChangingAll(AdminClient& admin, std::string_view change, const Json& node,
                           Console& console) {
  const Json answer = FetchAllGroups(admin, console);
  if (change != "add_voter") WarnOfStranger(answer, node, console);
  if (change != "readmit" && answer.value("replicas", 0) != 0) {
    console.Note(
        "warning: the cluster places its groups itself, and may undo this. It takes in new nodes "
        "unasked, and 'synodctl decommission NODE' empties one for good.");
  }
}

Exit RunChange(std::string_view change, const Arguments& arguments, Console& console) {
  Json body{{"change", arguments.Has("--observer") ? "add_observer" : change},
            {"node", Text(*arguments.Node("NODE"))},
            {"force", arguments.Has("--force")}};
  if (const auto by = arguments.Node("BY")) body["replacement"] = Text(*by);
  const auto group = arguments.Number("--group");
  if (const auto version = arguments.Number("--if_version")) {
    if (!group) Fail(Exit::kUsage, "--if_version needs --group: each group has its own version");
    body["if_version"] = *version;
  }
  AdminClient admin(arguments, console, std::chrono::minutes(10));
  if (!group) WarnBeforeChangingAll(admin, change, body.at("node"), console);
  const Json result = admin.RunJob(group ? Text("groups/", *group, "/members") : "members", body,
                                   "Changing the members");
  if (group) {
    ShowMembersOf(*group, result, console);
  } else {
    console.Object(result);
    console.Line("Done in ", Counted(result.at("groups"), "group"), ".");
  }
  return Exit::kSuccess;
}

Command Changing(std::string_view change, Command command) {
  command.operands.insert(command.operands.begin(), "NODE");
  command.flags.insert(
      command.flags.end(),
      {{"--group", "GROUP", "Only in this group. Default: in all groups of the cluster."},
       {"--if_version", "N", "With --group: only if its members still have this version."},
       {"--force", "",
        "Even if too few of the new voters can be reached. The group may then serve nobody until "
        "they are back."}});
  command.run = std::bind_front(RunChange, change);
  return command;
}

}  // namespace

Commands MemberCommands() {
  return {
      {.name = "members list",
       .operands = {"[GROUP]"},
       .summary = "Show the voters and observers of groups",
       .details =
           "It covers the whole cluster, and exits with 6 if it cannot. Groups with the same "
           "members share a row. The word 'list' may be left out.",
       .flags = {{"--group", "GROUP", "The same as giving GROUP."}},
       .examples = {"synodctl members", "synodctl members 7"},
       .run = RunListMembers},
      Changing(
          "add_voter",
          {.name = "members add",
           .summary = "Add a node as a voter or an observer",
           .details = "Start it first, with --join. It observes until it has caught up, and "
                      "then votes. Repeating the command goes on where it stopped.",
           .flags = {{"--observer", "", "Leave it an observer."}},
           .examples = {"synodctl members add 4", "synodctl members add 4 --observer --group=7"}}),
      Changing("remove",
               {.name = "members remove",
                .summary = "Remove a node",
                .details = "It need not be running. After success it may be switched off.",
                .examples = {"synodctl members remove 3"}}),
      Changing("replace",
               {.name = "members replace",
                .operands = {"BY"},
                .summary = "Give a new node the place of another",
                .details = "Start BY first, with --join. It observes until it has caught up, and "
                           "then takes the place of NODE in one step. NODE need not be running. "
                           "Repeating the command goes on where it stopped.",
                .examples = {"synodctl members replace 3 4 --timeout=2h"}}),
      Changing("promote", {.name = "members promote",
                           .summary = "Make an observer a voter",
                           .details = "It waits until the node has caught up.",
                           .examples = {"synodctl members promote 4"}}),
      Changing("demote", {.name = "members demote",
                          .summary = "Make a voter an observer",
                          .details = "It goes on executing, reading and forwarding.",
                          .examples = {"synodctl members demote 4 --group=7"}}),
      Changing(
          "readmit",
          {.name = "members readmit",
           .summary = "Take back a node that has lost its directory",
           .details = "Start it first, empty. This happens unasked unless auto_readmit is off.",
           .examples = {"synodctl members readmit 3"}})};
}

}  // namespace synod::ctl
