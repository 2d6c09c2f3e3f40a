// restore and recover: both found a new cluster, after showing the plan and asking.

#include "node/backup/force_new_cluster.h"

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "ctl/command.h"
#include "ctl/confirm.h"
#include "ctl/describe.h"

namespace synod::ctl {
namespace {

constexpr std::size_t kMaxPlannedRows = 32;

struct Plan {
  std::string verb;  // The command, which is also what the operator types to confirm.
  std::string source;
  std::string data_dir;
  Remains remains;
  NodeId node;
  std::string cluster_name;
};

bool IsCutShort(const Remains& remains, const Remains::Group& group) {
  return std::ranges::binary_search(remains.cut_short, group.id);
}

// The groups of which no source was a member.
std::vector<std::string> UnheldGroups(const Remains& remains) {
  std::vector<std::string> ids;
  for (const Remains::Group& group : remains.groups) {
    if (!group.held) ids.push_back(Text(group.id));
  }
  return ids;
}

// "node 1", or "any of the nodes 1,3".
std::string ShowHolders(const Remains& remains) {
  std::set<NodeId> nodes;
  for (const Remains::Source& source : remains.sources) {
    if (source.left_out.ok()) nodes.insert(source.node);
  }
  if (nodes.empty()) nodes.insert(remains.node);
  return Text(nodes.size() == 1 ? "node " : "any of the nodes ",
              ShowNodes({nodes.begin(), nodes.end()}));
}

Json PlanJson(const Plan& plan) {
  const Remains& remains = plan.remains;
  Json groups = Json::array();
  for (const Remains::Group& group : remains.groups) {
    groups.push_back({{"group", Text(group.id)},
                      {"held", group.held},
                      {"old_voters", NodesJson(group.members.voters)},
                      {"chosen_instance", group.chosen_instance},
                      {"kept_instance", group.kept_instance},
                      {"cut_short", IsCutShort(remains, group)}});
  }
  Json sources = Json::array();
  for (const Remains::Source& source : remains.sources) {
    sources.push_back(
        {{"directory", source.directory},
         {"node", source.node == NodeId{} ? Json() : Json(Text(source.node))},
         {"damaged", source.damaged},
         {"left_out", source.left_out.ok() ? Json() : Json(source.left_out.message())}});
  }
  return {{"data_dir", plan.data_dir},
          {"node", Text(plan.node)},
          {"cluster_name", plan.cluster_name},
          {"group_count", remains.group_count},
          {"backup_unix_ms", remains.backup_time ? Json(BackupTimeOf(remains).count()) : Json()},
          {"sources", sources},
          {"missing_groups", UnheldGroups(remains)},
          {"groups", groups}};
}

void ShowSources(const Remains& remains, Console& console) {
  std::vector<Row> rows{{"  LOG", "NODE", "STATE"}};
  for (const Remains::Source& source : remains.sources) {
    const std::string used = source.damaged ? "DAMAGED: what is left of it is used" : "used";
    rows.push_back({"  " + source.directory, source.node == NodeId{} ? "-" : Text(source.node),
                    source.left_out.ok() ? used : "LEFT OUT: " + source.left_out.message()});
  }
  console.Table(rows);
}

void ShowKept(const Remains& remains, Console& console) {
  std::vector<Remains::Group> groups = remains.groups;
  std::ranges::stable_sort(groups, {}, [&](const Remains::Group& group) {
    return group.held && !IsCutShort(remains, group);
  });
  std::vector<Row> rows{{"  GROUP", "OLD VOTERS", "CHOSEN", "KEPT THROUGH"}};
  for (const Remains::Group& group : groups) {
    if (rows.size() > kMaxPlannedRows) break;
    const char* const unheld = group.held ? "" : "STALE OR EMPTY: no source was a member";
    rows.push_back({Text("  ", group.id), ShowNodes(group.members.voters),
                    Text(group.chosen_instance), Text(group.kept_instance),
                    IsCutShort(remains, group) ? "CUT SHORT by damage" : unheld});
  }
  console.Table(rows);
  if (groups.size() > kMaxPlannedRows) {
    console.Line("  ... and ", groups.size() - kMaxPlannedRows,
                 " more. --dry_run --json lists all.");
  }
}

void ShowLosses(const Remains& remains, Console& console) {
  if (remains.backup_time) {
    console.Line("  - Writes made after ", ShowTime(BackupTimeOf(remains)),
                 ", when the backup began.");
  } else {
    console.Line("  - Writes that had not reached ", ShowHolders(remains),
                 ", even if their clients were told of success.");
    console.Line("    Only the other nodes' directories could show whether there are any.");
  }
  if (!remains.cut_short.empty()) {
    console.Line("  - The later writes of ", Counted(remains.cut_short.size(), "group"),
                 ", from the first value that is damaged in every log.");
  }
  const auto unheld = UnheldGroups(remains).size();
  if (unheld > 0) {
    console.Line("  - Most or all of ", Counted(unheld, "group"), " of which ",
                 remains.backup_time ? Text("node ", remains.node, " was no") : "no survivor was a",
                 " member.");
  }
  const auto dropped = std::ranges::count_if(remains.groups, [](const Remains::Group& group) {
    return !group.held && group.id >= kFirstCreatedGroup;
  });
  if (dropped > 0) {
    console.Line("    Among them: ", Counted(dropped, "created group"),
                 " that a survivor had left.");
    console.Line("    One that it had dropped comes back EMPTY, even if it was destroyed since.");
  }
  console.Line("  - Any created group that was not held by ", ShowHolders(remains),
               remains.backup_time ? ", if that ran release 1.0." : ".");
  const auto undecided = [](const Remains::Group& group) {
    return group.kept_instance > group.chosen_instance;
  };
  if (std::ranges::any_of(remains.groups, undecided)) {
    console.Line("The instances after CHOSEN may have been acknowledged, so they are kept. Writes");
    console.Line("that the old cluster never executed may thus take effect.");
  }
  console.Line(
      "Positions and terms leap forward. Only in groups without snapshots are they used again.");
}

void ShowPlan(const Plan& plan, Console& console) {
  const Remains& remains = plan.remains;
  console.Line(plan.source, remains.backup_time ? " is a backup by node " : " holds node ",
               remains.node, " of the cluster \"", remains.cluster_name, "\".");
  console.Line(plan.data_dir, " will hold node ", plan.node, " of a NEW cluster \"",
               plan.cluster_name, "\", as the only voter of every group.");
  console.Line("Its id changes, so the other nodes can return only with empty directories.");
  console.Line();
  if (!remains.sources.empty()) {
    console.Line("What is read:");
    ShowSources(remains, console);
    console.Line();
  }
  console.Line("What is kept, in instances:");
  ShowKept(remains, console);
  console.Line();
  console.Line("What may be lost:");
  ShowLosses(remains, console);
  console.Line();
  console.Line("Stop the old nodes first. A majority of them would go on as the old cluster.");
  if (!remains.backup_time) {
    console.Line("There is no way back, so keep a copy of ", plan.data_dir, ".");
  }
  console.Line();
}

void ShowNextSteps(const Plan& plan, std::uint64_t cluster_id, Console& console) {
  console.Line(UnheldGroups(plan.remains).empty() ? "Done. " : "Done IN PART. ", plan.data_dir,
               " holds node ", plan.node, " of the new cluster \"", plan.cluster_name, "\", id ",
               cluster_id, ". Next:");
  console.Line("  1. Start the node on it, with the id ", plan.node, ", that cluster name and ",
               Counted(plan.remains.group_count, "group"), ".");
  console.Line("     Check this machine's clock first: the new positions and terms come from it.");
  console.Line("  2. Wait for it: synodctl status --wait=ready");
  console.Line("  3. Start each further node EMPTY, with --join and this node's address.");
  console.Line("  4. If all run with --replicas, the cluster grows by itself as they join.");
  console.Line("     Wait for that: synodctl cluster --wait=settled");
  console.Line("     Without --replicas, add each: synodctl members add NODE");
  console.Line("Until then this directory is the cluster's only copy.");
}

// A script that has said --yes must not take a part for the whole.
Exit ReportMissing(const Remains& remains, Console& console) {
  const std::vector<std::string> missing = UnheldGroups(remains);
  if (missing.empty()) return Exit::kSuccess;
  console.Note(Text(
      "error: INCOMPLETE: the data of ", missing.size(), " of ",
      Counted(remains.groups.size(), "group"), " is missing, such as group ", missing.front(), ". ",
      remains.backup_time ? "A backup by release 1.0 has only its node's groups."
                          : "Name the directories of more survivors, if there are any."));
  return Exit::kUnhealthy;
}

ForceNewClusterOptions OptionsOf(const std::string& verb, const Arguments& arguments,
                                 Console& console) {
  return {.cluster_name = arguments.String("--cluster_name").value_or(""),
          .other_survivors = arguments.All("OTHER..."),
          .on_progress = [verb, &console](std::string_view step, std::uint64_t done,
                                          std::uint64_t total) {
            console.Progress(Text(verb, ": ", step, " ", done, " of ", total));
          }};
}

Exit CarryOut(Plan plan, const Arguments& arguments, Console& console,
              const std::function<Result<std::uint64_t>(const ForceNewClusterOptions&)>& force) {
  const ForceNewClusterOptions options = OptionsOf(plan.verb, arguments, console);
  plan.cluster_name =
      options.cluster_name.empty() ? plan.remains.cluster_name : options.cluster_name;
  Json result = PlanJson(plan);
  result["done"] = false;
  Confirm(
      plan.verb, arguments, console, [&] { ShowPlan(plan, console); },
      ", or --dry_run only to see the plan");
  if (arguments.Has("--dry_run")) {
    console.Line("This was a dry run.");
  } else {
    const std::uint64_t cluster_id = Require(force(options));
    result.update({{"done", true}, {"cluster_id", Text(cluster_id)}});
    ShowNextSteps(plan, cluster_id, console);
  }
  console.Object(result);
  return ReportMissing(plan.remains, console);
}

// So that a dry run says so too, and nobody is asked in vain.
void RequireEmpty(const std::string& directory) {
  if (!std::filesystem::exists(directory)) return;
  for (const std::string& name : Require(NewPosixFileSystem()->List(directory))) {
    if (name == "lost+found") continue;
    Require(Error(StatusCode::kForeignDirectory, directory, " holds \"", name,
                  "\"; give a new or empty directory"));
  }
}

Exit RunRestore(const Arguments& arguments, Console& console) {
  const std::string backup = *arguments.String("BACKUP");
  const std::string data_dir = *arguments.String("DIRECTORY");
  const std::optional<std::uint64_t> id = arguments.Node("--id");
  Remains remains = Require(InspectBackup(backup));
  RequireEmpty(data_dir);
  const NodeId node = id ? NodeId{*id} : remains.node;
  return CarryOut({"restore", backup, data_dir, std::move(remains), node, ""}, arguments, console,
                  [&](const ForceNewClusterOptions& options) {
                    return ForceNewClusterFromBackup(backup, data_dir, node, options);
                  });
}

Exit RunRecover(const Arguments& arguments, Console& console) {
  const std::string data_dir = *arguments.String("DIRECTORY");
  Remains remains = Require(InspectSurvivor(data_dir, OptionsOf("recover", arguments, console)));
  const NodeId node = remains.node;
  return CarryOut({"recover", data_dir, data_dir, std::move(remains), node, ""}, arguments, console,
                  [&](const ForceNewClusterOptions& options) {
                    return ForceNewClusterFromSurvivor(data_dir, options);
                  });
}

std::vector<Flag> ForceNewClusterFlags(std::vector<Flag> own) {
  own.insert(own.end(), {{"--cluster_name", "NAME", "Rename the cluster."},
                         {"--dry_run", "", "Only show the plan."},
                         {"--yes", "", "Do not ask. Without a terminal, this is required."}});
  return own;
}

}  // namespace

Commands ForceNewClusterCommands() {
  return {
      {.name = "restore",
       .operands = {"BACKUP", "DIRECTORY"},
       .summary = "Make a new cluster's first node from a backup",
       .details =
           "Stop the old cluster first. DIRECTORY must be new or empty, and BACKUP is only read. "
           "It shows the plan and "
           "asks. The node is the only voter of every group, in a cluster with a new id. "
           "The other nodes then start empty, with --join. With --replicas the cluster grows by "
           "itself as they join, "
           "and otherwise each is added with 'members add'. It exits with 6 if the backup lacks a "
           "group.",
       .flags = ForceNewClusterFlags(
           {{"--id", "NODE", "The node's id. Default: that of the backup's maker."}}),
       .examples = {"synodctl restore backups/monday data/1 --dry_run",
                    "synodctl restore backups/monday data/1 --id=1"},
       .run = RunRestore},
      {.name = "recover",
       .operands = {"DIRECTORY", "[OTHER...]"},
       .summary = "After a lost majority, merge survivors into a new cluster",
       .details =
           "This is the last resort: acknowledged writes that no survivor had received are LOST. "
           "Stop all nodes, bring every survivor's directory to one machine, and keep a copy of "
           "DIRECTORY. The others are only read, as are the logs that were set aside in any of "
           "them. It shows the plan and asks. The node of DIRECTORY becomes the only voter of "
           "every group, in a cluster with a new id that old nodes cannot rejoin. The other nodes "
           "then start empty, with --join, as after a restore. If no survivor was a member of some "
           "group, "
           "it exits with 6, even after it has gone ahead.",
       .flags = ForceNewClusterFlags({}),
       .examples = {"synodctl recover data/1 --dry_run",
                    "synodctl recover data/1 copies/2 copies/4"},
       .run = RunRecover}};
}

}  // namespace synod::ctl
