// The online commands that are one request or one job.

#include <nlohmann/json.hpp>

#include "ctl/admin_client.h"
#include "ctl/command.h"
#include "ctl/confirm.h"
#include "ctl/group_lists.h"

namespace synod::ctl {
namespace {

// The handover has succeeded, so it is no failure if the master of `term` cannot be told.
std::string NameMaster(AdminClient& admin, std::uint64_t group, const Json& term) {
  constexpr const char* kUnknown = "Another node";
  try {
    const Json found = FetchGroup(admin, group);
    const Json place = found.value("location", found);
    const bool known = !place.at("master").is_null() && place.value("term", term) == term;
    return known ? "Node " + Show(place.at("master")) : kUnknown;
  } catch (const Failure&) {
    return kUnknown;
  }
}

Exit RunTransfer(const Arguments& arguments, Console& console) {
  const std::uint64_t group = *arguments.Number("GROUP");
  const auto to = arguments.Node("NODE");
  AdminClient admin(arguments, console);
  const Json result = admin.RunJob(Text("groups/", group, to ? "/transfer" : "/resign"),
                                   to ? Json{{"to", Text(*to)}} : Json::object(),
                                   Text("Handing over group ", group));
  console.Object(result);
  console.Line(to ? Text("Node ", *to) : NameMaster(admin, group, result.at("term")),
               " leads group ", group, ", in term ", Show(result.at("term")), ".");
  return Exit::kSuccess;
}

Exit RunCheckpoint(const Arguments& arguments, Console& console) {
  const auto group = arguments.Number("GROUP");
  const Json result = AdminClient(arguments, console, std::chrono::hours(1))
                          .RunJob(group ? Text("groups/", *group, "/checkpoint") : "checkpoint",
                                  Json::object(), "Taking checkpoints");
  console.Object(result);
  if (group) {
    console.Line("Group ", *group, " has a checkpoint through instance ",
                 Show(result.at("instance")), ".");
  } else {
    console.Line("Done in ", Counted(result.at("groups"), "group"),
                 " of this node. Skipped for lack of snapshots: ", Show(result.at("skipped")), ".");
  }
  return Exit::kSuccess;
}

Exit RunBackup(const Arguments& arguments, Console& console) {
  const std::string directory = *arguments.String("DIRECTORY");
  if (!directory.starts_with('/')) {
    Fail(Exit::kUsage, "the node writes the backup on its own machine, so DIRECTORY must be an ",
         "absolute path, not '", directory, "'");
  }
  const Json result = AdminClient(arguments, console, std::chrono::hours(24))
                          .RunJob("backup", {{"directory", directory}}, "Backing up");
  console.Object(result);
  console.Line(directory, ", on the node's machine, holds a backup of ",
               Counted(result.at("groups"), "group"), " (", ShowBytes(result.at("bytes")), ").");
  return Exit::kSuccess;
}

Exit RunRebuild(const Arguments& arguments, Console& console) {
  const std::uint64_t group = *arguments.Number("GROUP");
  const Json result = AdminClient(arguments, console, std::chrono::hours(1))
                          .RunJob(Text("groups/", group, "/rebuild"), Json::object(),
                                  Text("Rebuilding group ", group));
  console.Object(result);
  console.Line("This node's replica of group ", group, " is rebuilt, from the state at instance ",
               Show(result.at("instance")), ".");
  return Exit::kSuccess;
}

Exit RunTrust(const Arguments& arguments, Console& console) {
  const Json status = AdminClient(arguments, console).Get("status");
  const std::string node = Show(status.at("node"));
  const Json directory = status.value("directory", Json{{"ok", true}});
  if (directory.at("ok")) {
    console.Object({{"trusted", false}});
    console.Line("Nothing holds back the data directory of node ", node, ", so nothing was done.");
    return Exit::kSuccess;
  }
  Confirm("trust", arguments, console, [&] {
    console.Line("Node ", node, " takes no part with its data directory:");
    console.Line("  ", Show(directory.at("message")));
    console.Line();
    console.Line("Trust it only if it is this node's latest, no other copy of it has run since,");
    console.Line("and its history is the one to keep. If not, acknowledged writes can be LOST.");
    console.Line();
  });
  // A new client, so that the time to answer is not taken from the timeout.
  console.Object(AdminClient(arguments, console).Post("trust", Json::object()));
  console.Line("Node ", node, " trusts its data directory.");
  return Exit::kSuccess;
}

Exit RunJobs(const Arguments& arguments, Console& console) {
  const Json answer = AdminClient(arguments, console).Get("jobs");
  console.Object(answer);
  std::vector<Row> rows{{"JOB", "KIND", "STARTED", "STATE", "GROUPS", "ERROR"}};
  for (const Json& job : answer.at("jobs")) {
    const Json& progress = job.at("progress");
    const Json node = job.value("node", Json());
    const std::chrono::milliseconds started(job.at("started_unix_ms").get<std::int64_t>());
    rows.push_back({Show(job.at("job")),
                    Show(job.at("kind")) + (node.is_null() ? "" : " " + Show(node)),
                    ShowTime(started), Show(job.at("state")),
                    progress.is_null()
                        ? "-"
                        : Text(Show(progress.at("groups_done")), "/", Show(progress.at("groups"))),
                    job.at("error").is_null() ? "" : Show(job.at("error").at("message"))});
  }
  console.Table(rows);
  return Exit::kSuccess;
}

auto Posting(const char* path, const char* done) {
  return [path, done](const Arguments& arguments, Console& console) {
    console.Object(AdminClient(arguments, console).Post(path, Json::object()));
    console.Line(done);
    return Exit::kSuccess;
  };
}

}  // namespace

Commands NodeCommands() {
  return {
      {.name = "transfer",
       .operands = {"GROUP", "[NODE]"},
       .summary = "Hand a group to another master",
       .details = "NODE becomes its master once it has caught up, and keeps it until the next "
                  "election. Without NODE, the group moves off the node that is asked.",
       .examples = {"synodctl transfer 7 2", "synodctl transfer 7"},
       .run = RunTransfer},
      {.name = "checkpoint",
       .operands = {"[GROUP]"},
       .summary = "Take a checkpoint of one of a node's groups, or of all",
       .details = "It is taken on the node that is asked, which can then trim its log and "
                  "restarts sooner.",
       .examples = {"synodctl checkpoint", "synodctl checkpoint 7"},
       .run = RunCheckpoint},
      {.name = "backup",
       .operands = {"DIRECTORY"},
       .summary = "Copy all groups of the cluster while it serves",
       .details =
           "DIRECTORY is an absolute path on the node's machine, and must be new or empty. "
           "Each group's copy holds all that had succeeded in it before the command. "
           "'synodctl verify' checks a backup, and 'synodctl restore' makes a cluster of it.",
       .examples = {"synodctl backup /backups/monday"},
       .run = RunBackup},
      {.name = "rebuild",
       .operands = {"GROUP"},
       .summary = "Replace one replica's state with a peer's",
       .details =
           "The node that is asked restores the group from another member's snapshot, within an "
           "hour by default. It goes on voting, and its other groups go on serving.",
       .examples = {"synodctl rebuild 7"},
       .run = RunRebuild},
      {.name = "trust",
       .summary = "Vouch for a data directory that was moved",
       .details = "A node waits for its peers to confirm a directory that has been copied, and "
                  "stops when it meets another history. This overrides both, after showing the "
                  "reason and asking. If it is mistaken, acknowledged writes can be LOST. A "
                  "directory that is damaged, or known to be an old copy, is refused.",
       .flags = {{"--yes", "", "Do not ask. Without a terminal, this is required."}},
       .examples = {"synodctl trust"},
       .run = RunTrust},
      {.name = "jobs",
       .summary = "List the node's long changes, newest first",
       .details = "A change goes on when synodctl is interrupted, and this shows how it ends.",
       .examples = {"synodctl jobs"},
       .run = RunJobs},
      {.name = "trimming pause",
       .summary = "Keep the node's whole log",
       .details = "The log grows past its budget until trimming is resumed or the node restarts.",
       .examples = {"synodctl trimming pause"},
       .run = Posting("trimming/pause", "Trimming is paused.")},
      {.name = "trimming resume",
       .summary = "Let the node trim its log again",
       .details = "This ends a pause.",
       .examples = {"synodctl trimming resume"},
       .run = Posting("trimming/resume", "Trimming is resumed.")},
      {.name = "reload-tls",
       .summary = "Read the node's cluster key or TLS files again",
       .details =
           "After a failure the node keeps the keys, certificate and authorities that it had.",
       .examples = {"synodctl reload-tls"},
       .run = Posting("tls/reload", "The node has reloaded its TLS files.")}};
}

}  // namespace synod::ctl
