#include "ctl/groups.h"

#include <nlohmann/json.hpp>

#include "ctl/command.h"
#include "ctl/group_lists.h"

namespace synod::ctl {
namespace {

std::string ShowError(const Json& error) {
  return Text(Show(error.at("code")), ": ", Show(error.at("message")));
}

std::string ShowPosition(const Json& position) {
  return Text(Show(position.at("instance")), ".", Show(position.at("index")));
}

void ShowReplica(const Json& group, Console& console) {
  const auto field = [&](const char* name) { return Show(group.at(name)); };
  const Json& members = group.at("members");
  std::vector<Row> rows{{"Group", field("group")},
                        {"Master", field("master")},
                        {"Term", field("term")},
                        {"Voters", Show(members.at("voters"))},
                        {"Observers", Show(members.at("observers"))},
                        {"Members' version", Show(members.at("version"))},
                        {"Chosen", field("chosen_instance")},
                        {"Durable", field("durable_instance")},
                        {"Executed", field("executed_instance")},
                        {"Checkpoint", field("checkpoint_instance")},
                        {"Trimmed", field("trimmed_instance")},
                        {"Log kept for", Text(field("pin"), " ", field("pin_detail"))}};
  for (const Json& replica : group.at("replicas")) {
    rows.push_back({"Node " + Show(replica.at("node")),
                    Text("durable ", Show(replica.at("durable_instance")), ", behind by ",
                         Show(replica.at("lag_instances")))});
  }
  if (!group.at("error").is_null()) rows.push_back({"Error", ShowError(group.at("error"))});
  if (const Json damage = group.value("damage", Json()); !damage.is_null()) {
    rows.push_back({"Damage", ShowError(damage)});
  }
  // A node of release 1.0 has none of these.
  if (const Json command = group.value("failing_command", Json()); !command.is_null()) {
    rows.push_back({"Failing command", ShowPosition(command)});
  }
  for (const Json& command : group.value("skipped_commands", Json::array())) {
    rows.push_back({"Skipped command", ShowPosition(command)});
  }
  if (const Json comparison = group.value("comparison", Json()); !comparison.is_null()) {
    rows.push_back({"Compared", Text("at instance ", Show(comparison.at("instance")), ", matching ",
                                     Show(comparison.at("matching")))});
  }
  if (!group.at("last_error").is_null()) {
    const std::chrono::milliseconds time(group.at("last_error_unix_ms").get<std::int64_t>());
    rows.push_back({"Last error", Text(ShowTime(time), " ", ShowError(group.at("last_error")))});
  }
  console.Table(rows);
}

void ShowLocation(const Json& location, Console& console) {
  const Json& members = location.at("members");
  console.Table(
      {{"GROUP", "MASTER", "VOTERS", "OBSERVERS", "VERSION"},
       {Show(location.at("group")), Show(location.at("master")), Show(members.at("voters")),
        Show(members.at("observers")), Show(members.at("version"))}});
}

void ShowProblems(const Json& group, Console& console) {
  for (const Json& problem : group.value("problems", Json::array())) {
    console.Line();
    console.Line(Show(problem.at("severity")), ", ", Show(problem.at("kind")), ": ",
                 Show(problem.at("message")));
    for (const char* name : {"advice", "command"}) {
      if (const Json text = problem.value(name, Json()); text.is_string() && !Show(text).empty()) {
        console.Line("  ", Show(text));
      }
    }
  }
}

void ShowOneGroup(const Json& group, Console& console) {
  console.Object(group);
  if (!group.contains("location")) {
    ShowReplica(group, console);
    return ShowProblems(group, console);
  }
  ShowLocation(group.at("location"), console);
  console.Line("This node holds no replica of it. Ask a member for its positions and problems.");
}

void ShowGroupsElsewhere(const Json& groups, Console& console) {
  std::vector<Row> rows{{"GROUP", "MASTER", "VOTERS", "PROBLEM"}};
  for (const Json& group : groups) {
    std::string problem = group.at("health") == "healthy" ? "" : Show(group.at("health"));
    if (const Json& trouble = group.at("trouble"); !trouble.is_null()) {
      problem +=
          Text(": on node ", Show(group.at("troubled_node")), ", ", Show(trouble.at("message")));
    }
    rows.push_back({Show(group.at("group")), Show(group.at("master")),
                    Show(group.at("members").at("voters")), problem});
  }
  console.Table(rows);
}

// `none` is what to say if the answer is empty.
void ShowList(const Json& answer, const std::string& none, const auto& show, Console& console) {
  const Json& groups = answer.at("groups");
  if (groups.empty()) return console.Line(none);
  show(groups, console);
  if (groups.size() < answer.at("matched")) {
    console.Line("These are ", groups.size(), " of ", Show(answer.at("matched")),
                 ". --limit=0 shows all.");
  }
}

// Null if the node gives no census. Its own groups are of use all the more then.
Json FetchElsewhere(AdminClient& admin, const std::string& query, std::uint64_t limit,
                    Console& console) {
  try {
    return FetchGroups(admin, "cluster/groups?elsewhere=true&" + query, limit);
  } catch (const Failure& failure) {
    if (failure.code.empty() || failure.exit == Exit::kRefused) throw;
    console.Note("warning: only this node's groups are listed: " +
                 (failure.code == "NotFound" ? "it runs release 1.0" : failure.message));
    return nullptr;
  }
}

void ListGroups(AdminClient& admin, const Arguments& arguments, Console& console) {
  std::string query = arguments.Has("--trouble") ? "trouble=true" : "order=trouble";
  if (const auto master = arguments.Node("--master")) query += Text("&master=", *master);
  const std::uint64_t limit = arguments.Number("--limit").value_or(50);
  const Json others =
      arguments.Has("--local") ? Json() : FetchElsewhere(admin, query, limit, console);
  Json answer = FetchGroups(admin, "groups?" + query, limit);
  answer["elsewhere"] = others;
  console.Object(answer);

  const char* const fits =
      arguments.Has("--master") || !arguments.Has("--trouble") ? " matches." : " is in trouble.";
  ShowList(answer, Text("None of the node's ", Counted(answer.at("total"), "group"), fits),
           ShowGroups, console);
  if (others.is_null()) return;
  if (others.at("total") != 0) {
    console.Line();
    console.Line("Only on other nodes: ", Counted(others.at("total"), "group"), ".");
    ShowList(others, Text("None of those", fits), ShowGroupsElsewhere, console);
  }
  if (const Json complete = others.value("complete", Json{{"ok", true}}); !complete.at("ok")) {
    console.Note("warning: " + Show(complete.at("message")));
  }
}

Exit RunGroups(const Arguments& arguments, Console& console) {
  AdminClient admin(arguments, console);
  if (const auto id = arguments.Number("GROUP")) {
    for (const char* flag : {"--trouble", "--master", "--limit", "--local"}) {
      if (arguments.Has(flag)) Fail(Exit::kUsage, flag, " is for the list, not for one group");
    }
    ShowOneGroup(FetchGroup(admin, *id), console);
  } else {
    ListGroups(admin, arguments, console);
  }
  return Exit::kSuccess;
}

Exit RunLocate(const Arguments& arguments, Console& console) {
  const std::uint64_t id = *arguments.Number("GROUP");
  const Json location = AdminClient(arguments, console).Get(Text("groups/", id, "/location"));
  console.Object(location);
  ShowLocation(location, console);
  return Exit::kSuccess;
}

}  // namespace

void ShowGroups(const Json& groups, Console& console) {
  std::vector<Row> rows{{"GROUP", "MASTER", "TERM", "CHOSEN", "EXECUTED", "VOTERS", "PROBLEM"}};
  for (const Json& group : groups) {
    Row& row = rows.emplace_back();
    for (const char* name : {"group", "master", "term", "chosen_instance", "executed_instance"}) {
      row.push_back(Show(group.at(name)));
    }
    row.push_back(Show(group.at("members").at("voters")));
    const Json& problems = group.at("problems");
    if (problems.empty()) continue;
    row.push_back(Text(Show(problems.at(0).at("kind")), ": ", Show(problems.at(0).at("message")),
                       problems.size() > 1 ? Text(" (and ", problems.size() - 1, " more)") : ""));
  }
  console.Table(rows);
}

Commands GroupCommands() {
  return {{.name = "groups",
           .operands = {"[GROUP]"},
           .summary = "List groups, the worst first, or show one",
           .details = "The groups of the node that is asked come first, and then the rest of the "
                      "cluster's. A member shows one group with its positions, members, last "
                      "error, and its problems with advice. Only its master knows how far each "
                      "replica lags.",
           .flags = {{"--trouble", "", "Only groups with a problem."},
                     {"--master", "NODE", "Only groups that this node leads."},
                     {"--limit", "N", "At most so many of each list, or all for 0. Default: 50."},
                     {"--local", "", "Only the groups of the node that is asked."}},
           .examples = {"synodctl groups --trouble", "synodctl groups 7",
                        "synodctl groups --master=2 --limit=0 --json"},
           .run = RunGroups},
          {.name = "locate",
           .operands = {"GROUP"},
           .summary = "Show which nodes hold a group, and which leads it",
           .details = "Any node can be asked. It asks the group's members.",
           .examples = {"synodctl locate 7"},
           .run = RunLocate}};
}

}  // namespace synod::ctl
