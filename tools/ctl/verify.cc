// Checks a data directory or a backup.

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "ctl/command.h"
#include "ctl/describe.h"
#include "ctl/read_directory.h"
#include "group/format/membership_format.h"
#include "node/backup/backup_summary.h"
#include "storage/file_names.h"

namespace synod::ctl {
namespace {

constexpr std::size_t kMaxShownFindings = 100;

// What is wrong with the chosen values between the group's trim and its mark, if anything.
std::optional<std::string> FaultInValues(const GroupSurvey& group) {
  if (group.membership.destroyed()) return std::nullopt;
  const std::optional<ApplyState> first = group.FirstApplyState();
  if (!first) {
    return Text("is trimmed through instance ", group.stored.trimmed,
                ", which no sound checkpoint covers");
  }
  Mark mark = first->mark;
  for (const EntryPlace& entry : group.entries) {
    if (mark.instance >= group.mark.instance || entry.instance != mark.instance + 1) break;
    mark = {entry.instance, HashNumber(entry.digest, mark.checksum)};
  }
  if (mark.instance < group.mark.instance) {
    return Text("lacks instance ", mark.instance + 1, ", which it knew to be chosen");
  }
  if (mark.instance == group.mark.instance && mark != group.mark) {
    return Text("holds values through instance ", mark.instance,
                " that do not match the checksum of its chosen mark");
  }
  return std::nullopt;
}

// Reports the first of each run of bad blocks.
void CheckBlocks(FileSystem& files, const Checkpoint& checkpoint, std::vector<Finding>& findings,
                 Console& console) {
  bool after_bad = false;
  for (std::uint64_t block = 0; block < checkpoint.block_count(); ++block) {
    const Checkpoint::Block place = checkpoint.Locate(block);
    console.Progress(Text("Reading the checkpoint of group ", checkpoint.manifest().group,
                          ": block ", block + 1, " of ", checkpoint.block_count()));
    const Status read = checkpoint.ReadBlock(files, block).status();
    if (read.code() != StatusCode::kCorruption) Require(read);
    const bool in_run = std::exchange(after_bad, !read.ok()) && place.offset != 0;
    if (read.ok() || in_run) continue;
    findings.push_back({Finding::Kind::kDamage, "a block is missing, or fails its checksum",
                        CheckpointFilePath("checkpoints/" + checkpoint.name(), place.file),
                        place.offset});
  }
}

void CheckDamageMark(const StoredLog& log, std::vector<Finding>& findings) {
  if (!log.Holds(storage::kMarkName)) return;
  const std::string name(storage::kMarkName);
  const auto file = Require(log.files().Open(Text(log.directory(), "/", name), OpenMode::kRead));
  const std::string reason = Require(file->ReadAt(0, kBlockBytes));
  findings.push_back({Finding::Kind::kDamage,
                      "the node found damage while it ran: " + reason.substr(0, reason.find('\n')),
                      name});
}

// A directory is a backup only with its summary, and must hold what that lists.
std::optional<Remains> CheckBackup(const StoredLog& log, Survey& survey) {
  const auto damage = [&](std::string message) {
    survey.findings.push_back({Finding::Kind::kDamage, std::move(message)});
  };
  if (log.Holds(storage::kRestoringName)) {
    damage("a restore into this directory has not finished; empty it and restore again");
    return std::nullopt;
  }
  const bool of_backup = survey.identity && survey.identity->node == NodeId{};
  if (!of_backup && !log.Holds(storage::kBackupName)) return std::nullopt;
  Result<Remains> read = ReadBackupSummary(log.files(), log.directory());
  if (const StatusCode code = read.status().code();
      code == StatusCode::kCorruption || code == StatusCode::kNotFound) {
    damage(read.status().message());
    return std::nullopt;
  }
  Remains summary = Require(std::move(read));
  if (survey.identity && !of_backup) damage("this is a node's log, beside a backup's summary");
  std::map<GroupId, InstanceId> ends;
  for (const Remains::Group& group : summary.groups) {
    ends[group.id] = group.kept_instance;
    survey.groups.try_emplace(group.id);
  }
  for (const auto& [id, group] : survey.groups) {
    if (group.accepted() == ends[id]) continue;
    damage(Text("group ", id, " should end at instance ", ends[id], ", not ", group.accepted()));
  }
  return summary;
}

// A backup by release 1.0 has only the groups of its node.
std::vector<std::string> MissingGroupsOf(const Remains& backup) {
  std::vector<std::string> missing;
  for (std::uint64_t id = 0; id < backup.group_count; ++id) {
    if (!std::ranges::binary_search(backup.groups, GroupId{id}, {}, &Remains::Group::id)) {
      missing.push_back(Text(id));
    }
  }
  return missing;
}

// The findings also cover each group's values and its checkpoint's data.
Survey Verify(const StoredLog& log, Console& console) {
  Survey survey = SurveyLog(log, std::nullopt, console);
  CheckDamageMark(log, survey.findings);
  for (const auto& [id, group] : survey.groups) {
    if (const std::optional<std::string> fault = FaultInValues(group)) {
      survey.findings.push_back({Finding::Kind::kDamage, Text("group ", id, " ", *fault)});
    }
    if (const auto vote = group.lost.upper_bound(group.chosen()); vote != group.lost.end()) {
      survey.findings.push_back(
          {Finding::Kind::kDamage, Text("group ", id, " has lost its vote at instance ", *vote)});
    }
    if (group.stored.checkpoint) {
      CheckBlocks(log.files(), *group.stored.checkpoint, survey.findings, console);
    }
  }
  return survey;
}

void ShowGroupTable(const Survey& survey, Console& console) {
  std::vector<Row> rows{
      {"GROUP", "VERSION", "VOTERS", "TRIMMED", "CHECKPOINT", "CHOSEN", "ACCEPTED", "ABSENT"}};
  for (const auto& [id, group] : survey.groups) {
    const Membership& members = group.membership;
    if (members.destroyed()) {
      rows.push_back({Text(id), Text(members.version), "destroyed"});
      continue;
    }
    rows.push_back({Text(id), Text(members.version), ShowNodes(members.voters),
                    Text(group.stored.trimmed), Text(group.checkpoint_instance()),
                    Text(group.chosen()), Text(group.accepted()),
                    Text(AbsenceOf(group, survey.identity))});
  }
  console.Table(rows);
}

void ShowFindings(const Survey& survey, Console& console) {
  for (std::size_t i = 0; i < std::min(survey.findings.size(), kMaxShownFindings); ++i) {
    console.Line(ShowFinding(survey.findings[i]));
  }
  if (survey.findings.size() > kMaxShownFindings) console.Line("... --json lists the rest.");
  const std::size_t damage = survey.damage_count();
  console.Line(damage == 0 ? "No damage." : "DAMAGED: " + Counted(damage, "finding") + ".");
}

Exit RunVerify(const Arguments& arguments, Console& console) {
  const std::string directory = *arguments.String("DIRECTORY");
  const SharedLock lock(directory);
  const auto files = NewPosixFileSystem();
  const StoredLog log = Require(StoredLog::Open(*files, directory));
  Survey survey = Verify(log, console);
  const std::optional<Remains> backup = CheckBackup(log, survey);
  const std::size_t damage = survey.damage_count();
  const auto missing = backup ? MissingGroupsOf(*backup) : std::vector<std::string>();
  const SideFiles side = ListSideFiles(log);
  std::uint64_t checkpoints = 0;
  Json groups = Json::array();
  for (const auto& [id, group] : survey.groups) {
    if (group.stored.checkpoint) ++checkpoints;
    groups.push_back(GroupJson(id, group, survey.identity));
  }
  Json findings = Json::array();
  for (const Finding& finding : survey.findings) findings.push_back(FindingJson(finding));
  console.Object({{"damaged", damage > 0},
                  {"findings", findings},
                  {"identity", survey.identity ? IdentityJson(*survey.identity) : Json()},
                  {"backup", backup ? Json{{"node", Text(backup->node)},
                                           {"began_unix_ms", BackupTimeOf(*backup).count()}}
                                    : Json()},
                  {"closed_cleanly", log.manifest().clean},
                  {"segments", log.manifest().segments.size()},
                  {"records", survey.records},
                  {"checkpoints", checkpoints},
                  {"side_files", SideFilesJson(side)},
                  {"missing_groups", missing},
                  {"groups", groups}});

  if (survey.identity) console.Line(directory, " holds ", ShowIdentity(*survey.identity), ".");
  if (backup)
    console.Line("Node ", backup->node, " began it at ", ShowTime(BackupTimeOf(*backup)), ".");
  console.Line(
      "Read ", Counted(survey.records, "record"), " in ",
      Counted(log.manifest().segments.size(), "segment"), ", and ",
      Counted(checkpoints, "checkpoint"), ". The log was ",
      log.manifest().clean ? "closed cleanly." : "not closed: its node did not stop cleanly.");
  ShowSideFiles(side, console);
  if (!backup) console.Line("Not checked: the files of on-disk state machines, such as leveldb-*.");
  console.Line();
  ShowGroupTable(survey, console);
  console.Line();
  ShowFindings(survey, console);
  if (!missing.empty()) {
    console.Line("INCOMPLETE: the backup lacks ", missing.size(), " of ",
                 Counted(backup->group_count, "fixed group"), ", such as group ", missing.front(),
                 ".");
  }
  return damage == 0 && missing.empty() ? Exit::kSuccess : Exit::kUnhealthy;
}

}  // namespace

Command VerifyCommand() {
  return {.name = "verify",
          .operands = {"DIRECTORY"},
          .summary = "Check a stopped node's directory, or a backup",
          .details =
              "It checks every checksum of the manifest, the segments and the checkpoints, "
              "and changes nothing. Damage exits with 6, and so does a backup that lacks a "
              "fixed group. A torn tail, which a crash leaves "
              "and a start drops, is no damage. For each group it shows the last instance "
              "known to be chosen and the last accepted, by which replicas can be compared.",
          .examples = {"synodctl verify data/1", "synodctl verify backups/monday --json"},
          .run = RunVerify};
}

}  // namespace synod::ctl
