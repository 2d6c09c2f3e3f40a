#include "ctl/groups.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ctl/command.h"

namespace synod::ctl {
namespace {

constexpr std::uint64_t kGroupsPerPage = 1000;

std::string ShowError(const Json& error) {
  return Text(Show(error.at("code")), ": ", Show(error.at("message")));
}

std::string ShowPosition(const Json& position) {
  return Text(Show(position.at("instance")), ".", Show(position.at("index")));
}

void ShowOneGroup(const Json& group, Console& console) {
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
  for (const Json& problem : group.at("problems")) {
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

Exit RunGroups(const Arguments& arguments, Console& console) {
  AdminClient admin(arguments, console);
  if (const auto id = arguments.Number("GROUP")) {
    for (const char* flag : {"--trouble", "--master", "--limit"}) {
      if (arguments.Has(flag)) Fail(Exit::kUsage, flag, " is for the list, not for one group");
    }
    const Json group = admin.Get(Text("groups/", *id));
    console.Object(group);
    ShowOneGroup(group, console);
    return Exit::kSuccess;
  }
  std::string query = arguments.Has("--trouble") ? "trouble=true" : "order=trouble";
  if (const auto master = arguments.Node("--master")) query += Text("&master=", *master);
  const Json answer = FetchGroups(admin, query, arguments.Number("--limit").value_or(50));
  console.Object(answer);
  const Json& groups = answer.at("groups");
  if (groups.empty()) {
    console.Line(
        "None of the node's ", Counted(answer.at("total"), "group"),
        arguments.Has("--master") || !arguments.Has("--trouble") ? " matches." : " is in trouble.");
    return Exit::kSuccess;
  }
  ShowGroups(groups, console);
  if (groups.size() < answer.at("matched")) {
    console.Line("These are ", groups.size(), " of ", Show(answer.at("matched")),
                 ". --limit=0 shows all.");
  }
  return Exit::kSuccess;
}

}  // namespace

Json FetchGroups(AdminClient& admin, const std::string& query, std::uint64_t limit) {
  const auto fetch = [&](std::uint64_t offset) {
    const std::uint64_t count =
        limit == 0 ? kGroupsPerPage : std::min(kGroupsPerPage, limit - offset);
    return admin.Get(Text("groups?", query, "&offset=", offset, "&limit=", count));
  };
  Json answer = fetch(0);
  Json& groups = answer.at("groups");
  const auto matched = answer.at("matched").get<std::uint64_t>();
  while (groups.size() < (limit == 0 ? matched : std::min(limit, matched))) {
    Json page = fetch(groups.size());
    if (page.at("groups").empty()) break;
    for (Json& group : page.at("groups")) groups.push_back(std::move(group));
  }
  return answer;
}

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
           .details = "One group is shown with its positions, members, last error, and its "
                      "problems with advice. Only its master knows how far each replica lags.",
           .flags = {{"--trouble", "", "Only groups with a problem."},
                     {"--master", "NODE", "Only groups that this node leads."},
                     {"--limit", "N", "At most so many, or all for 0. Default: 50."}},
           .examples = {"synodctl groups --trouble", "synodctl groups 7",
                        "synodctl groups --master=2 --limit=0 --json"},
           .run = RunGroups}};
}

}  // namespace synod::ctl
