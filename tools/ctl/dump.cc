// Prints the live records of a data directory.

#include <limits>
#include <nlohmann/json.hpp>

#include "ctl/command.h"
#include "ctl/describe.h"
#include "ctl/read_directory.h"
#include "group/format/membership_format.h"
#include "group/format/unwrap.h"

namespace synod::ctl {
namespace {

constexpr std::uint64_t kNoLimit = std::numeric_limits<std::uint64_t>::max();

struct DumpFilter {
  InstanceId from = 0;
  InstanceId to = kNoLimit;
  std::uint64_t value_bytes = 64;
};

// Unlike Printable alone, this can be undone.
std::string Escaped(std::string_view bytes) {
  std::string doubled;
  for (const char c : bytes) doubled.append(c == '\\' ? 2 : 1, c);
  return Printable(doubled);
}

Json Typed(std::string_view type, const Json& fields) {
  Json object{{"type", type}};
  object.update(fields);
  return object;
}

class GroupDumper {
 public:
  GroupDumper(GroupId id, const Survey& survey, const DumpFilter& filter, Console& console)
      : id_(id),
        group_(survey.groups.at(id)),
        identity_(survey.identity),
        filter_(filter),
        console_(console),
        apply_state_(group_.FirstApplyState()) {}

  void Run(StoredLog& log) {
    DumpState();
    if (group_.stored.checkpoint) DumpCheckpoint(*group_.stored.checkpoint);
    // The fate of a proposal depends on all before it, so the entries before `from` are read too.
    for (const EntryPlace& entry : group_.entries) {
      if (entry.instance > filter_.to) break;
      if (entry.instance < filter_.from) {
        console_.Progress(Text("Reading group ", id_, ": instance ", entry.instance));
      }
      DumpEntry(Require(log.Read(entry.place)));
    }
  }

 private:
  void DumpState() {
    Json state = Typed("group", GroupJson(id_, group_, identity_));
    state["mark"] = {{"instance", group_.mark.instance}, {"checksum", Text(group_.mark.checksum)}};
    console_.Object(state);
    console_.Line();
    console_.Line("group ", id_);
    console_.Line("  members: ", ShowMembers(group_.membership));
    if (group_.membership.destroyed()) return;
    const std::string_view absence = AbsenceOf(group_, identity_);
    if (absence == "left") return console_.Line("  left: this node has dropped its replica");
    if (!absence.empty()) console_.Line("  no member: what this node has of it may be stale");
    console_.Line("  promised: ballot ", ShowBallot(group_.promised));
    console_.Line("  chosen mark: instance ", group_.mark.instance, ", checksum ",
                  group_.mark.checksum);
    console_.Line("  trimmed: through instance ", group_.stored.trimmed);
    if (!group_.lost.empty())
      console_.Line("  damaged: the values of instances ", Join(group_.lost));
  }

  void DumpCheckpoint(const Checkpoint& checkpoint) {
    console_.Line("  checkpoint: ", checkpoint.name(), ", instance ", checkpoint.instance(),
                  ", term ", checkpoint.apply_state().term, ", ", ShowBytes(checkpoint.bytes()));
    Json machines = Json::array();
    for (const auto& [smid, machine] : checkpoint.manifest().machines) {
      const bool results = smid == kResultsSmid;
      console_.Line("    ", results ? "request ids and results" : Text("smid ", smid),
                    ": position ", machine.position.instance, ".", machine.position.index,
                    machine.on_disk ? ", on disk, " : ", in memory, ",
                    machine.saved ? Counted(machine.parts.size(), "part") : "in its own files");
      machines.push_back({{"smid", Text(smid)},
                          {"results", results},
                          {"instance", machine.position.instance},
                          {"index", machine.position.index},
                          {"on_disk", machine.on_disk},
                          {"saved", machine.saved},
                          {"parts", machine.parts.size()}});
    }
    console_.Object({{"type", "checkpoint"},
                     {"group", Text(id_)},
                     {"name", checkpoint.name()},
                     {"instance", checkpoint.instance()},
                     {"term", Text(checkpoint.apply_state().term)},
                     {"bytes", checkpoint.bytes()},
                     {"machines", machines}});
  }

  void DumpEntry(const Record& entry) {
    if (apply_state_ &&
        (entry.key > group_.chosen() || entry.key != apply_state_->mark.instance + 1)) {
      apply_state_.reset();
    }
    ApplyState scratch;
    auto proposals = (apply_state_ ? *apply_state_ : scratch).Open(entry.value);
    const bool shown = entry.key >= filter_.from;
    if (shown) DumpHeading(entry, proposals ? ParseBatch(entry.value.view()) : std::nullopt);
    if (!proposals) return apply_state_.reset();
    Position position{entry.key, 0};
    for (; !proposals->empty(); proposals->Pop()) {
      const ApplyState::Proposal& proposal = proposals->front();
      const std::string_view fate = Decide(proposal, position);
      if (shown) DumpProposal(position, proposal, fate);
      ++position.index;
    }
  }

  std::string_view Decide(const ApplyState::Proposal& proposal, Position position) {
    if (!apply_state_) return "undecided";
    const ApplyState::Verdict verdict =
        apply_state_->Judge(proposal, position.index, group_.membership.skipped);
    if (verdict == ApplyState::Verdict::kRepeat) return "skipped";
    apply_state_->Consume(proposal);
    if (verdict == ApplyState::Verdict::kSkipped) return "skipped_by_operator";
    if (verdict != ApplyState::Verdict::kExecute) return "wrong_term";
    const UnwrappedEntry entry = Unwrap(proposal.entry);
    if (entry.wake_up) return "wake_up";
    // Whether a request was executed depends on the ids that the group remembered then.
    return entry.request ? "request" : "command";
  }

  void DumpHeading(const Record& entry, const std::optional<Batch>& batch) {
    Decoder meta(entry.meta);
    const std::string ballot = ShowBallot(TakeBallot(meta));
    const bool chosen = entry.key <= group_.chosen();
    Json object{{"type", "entry"},  {"group", Text(id_)}, {"instance", entry.key},
                {"chosen", chosen}, {"ballot", ballot},   {"bytes", entry.value.size()}};
    std::string text = Text("  instance ", entry.key, chosen ? ": chosen" : ": accepted",
                            ", ballot ", ballot, ", ");
    const auto kind = [&](std::string_view name, std::string_view words) {
      object["kind"] = name;
      text += words;
    };
    if (batch && batch->kind != BatchKind::kNoOp) {
      const auto time =
          std::chrono::floor<std::chrono::milliseconds>(batch->time.time_since_epoch());
      object["time_unix_ms"] = time.count();
      text += ShowTime(time) + ", ";
    }
    const auto members = batch ? DecodeMembership(batch->membership) : std::nullopt;
    if (!batch || (batch->kind == BatchKind::kChange && !members)) {
      kind("unreadable", "unreadable");
    } else if (batch->kind == BatchKind::kChange) {
      kind("change", "change of members to " + ShowMembers(*members));
      object["members"] = MembersJson(*members);
    } else if (batch->opens_term()) {
      kind("term", Text("opens the term of node ", batch->ballot.member));
      object["master"] = Text(batch->ballot.member);
    } else if (batch->asks_for_digests()) {
      kind("compare", "compares digests");
    } else if (batch->kind == BatchKind::kRuns) {
      kind("proposals", "proposals");
    } else if (batch->kind == BatchKind::kRunsWithResults) {
      kind("proposals",
           Text("proposals, with ", ShowBytes(batch->result_bytes), " of results kept"));
      object["result_bytes"] = batch->result_bytes;
    } else {
      kind("no_op", "no-op");
    }
    console_.Object(object);
    console_.Line(text);
  }

  void DumpProposal(Position position, const ApplyState::Proposal& proposal,
                    std::string_view fate) {
    const UnwrappedEntry entry = Unwrap(proposal.entry);
    const std::optional<ClientRequest>& request = entry.request;
    const std::optional<Term>& if_term = proposal.entry.if_term;
    const bool routed = proposal.routed != StartId{};
    const std::string value = Escaped(entry.value.substr(0, filter_.value_bytes));
    const std::uint64_t version = entry.min_application_version;
    const bool cut = entry.value.size() > filter_.value_bytes;
    if (!console_.json()) {
      return console_.Line("    ", position.instance, ".", position.index, " ", fate, ": smid ",
                           entry.smid, ", from node ", proposal.origin, routed ? " (routed)" : "",
                           request ? Text(", id \"", Escaped(request->id), "\"") : "",
                           if_term ? Text(", if_term ", *if_term) : "",
                           version != 0 ? Text(", min_application_version ", version) : "", ", ",
                           Counted(entry.value.size(), "byte"), ": \"", value,
                           cut ? "\"..." : "\"");
    }
    console_.Object({{"type", "proposal"},
                     {"group", Text(id_)},
                     {"instance", position.instance},
                     {"index", position.index},
                     {"fate", fate},
                     {"smid", Text(entry.smid)},
                     {"node", Text(proposal.origin)},
                     {"routed", routed},
                     {"request_id", request ? Json(Escaped(request->id)) : Json()},
                     {"start_count", proposal.start_count},
                     {"sequence", proposal.sequence},
                     {"if_term", if_term ? Json(Text(*if_term)) : Json()},
                     {"min_application_version", Text(version)},
                     {"bytes", entry.value.size()},
                     {"value", value},
                     {"truncated", cut}});
  }

  const GroupId id_;
  const GroupSurvey& group_;
  const std::optional<Identity>& identity_;
  const DumpFilter filter_;
  Console& console_;
  std::optional<ApplyState> apply_state_;  // Null once fates can no longer be told.
};

DumpFilter FilterOf(const Arguments& arguments) {
  DumpFilter filter;
  filter.from = arguments.Number("--from").value_or(filter.from);
  filter.to = arguments.Number("--to").value_or(filter.to);
  if (filter.from > filter.to) Fail(Exit::kUsage, "--from is after --to");
  const bool whole = Canonical(arguments.String("--value_bytes").value_or("")) == "all";
  filter.value_bytes =
      whole ? kNoLimit : arguments.Number("--value_bytes").value_or(filter.value_bytes);
  return filter;
}

void DumpIdentity(const Identity& identity, Console& console) {
  console.Object(Typed("identity", IdentityJson(identity)));
  console.Line(ShowIdentity(identity));
  console.Line("  directory id: ", identity.directory);
  console.Line("  starts: ", identity.start_count);
  console.Line("  founders: ", ShowNodes(FoundersOf(identity).voters));
  for (const auto& [node, address] : identity.addresses) {
    console.Line("  learned address of node ", node, ": ", address);
  }
}

Exit RunDump(const Arguments& arguments, Console& console) {
  const std::string directory = *arguments.String("DIRECTORY");
  const DumpFilter filter = FilterOf(arguments);
  const std::optional<GroupId> only(arguments.Number("--group"));
  std::optional<SharedLock> lock;
  if (arguments.Has("--live")) {
    console.Note("warning: what a running node writes or frees meanwhile may look like damage");
  } else {
    lock.emplace(directory);
  }
  const auto files = NewPosixFileSystem();
  StoredLog log = Require(StoredLog::Open(*files, directory));
  const Survey survey = SurveyLog(log, only, console);
  if (only && survey.groups.empty() && survey.damage_count() == 0) {
    Require(Error(StatusCode::kUnknownGroup, directory, " holds no group ", *only));
  }
  if (survey.identity) DumpIdentity(*survey.identity, console);
  for (const auto& [id, group] : survey.groups) GroupDumper(id, survey, filter, console).Run(log);
  if (const SideFiles side = only ? SideFiles() : ListSideFiles(log); !side.empty()) {
    console.Object(Typed("side_files", SideFilesJson(side)));
    console.Line();
    ShowSideFiles(side, console);
  }
  for (const Finding& finding : survey.findings) {
    console.Object(Typed("finding", FindingJson(finding)));
    console.Note(ShowFinding(finding));
  }
  return survey.damage_count() == 0 ? Exit::kSuccess : Exit::kUnhealthy;
}

}  // namespace

Command DumpCommand() {
  return {
      .name = "dump",
      .operands = {"DIRECTORY"},
      .summary = "Print a stopped node's log, or a backup's",
      .details =
          "It shows the node's identity, and each group's members, promise, chosen mark, "
          "checkpoint and entries, with each proposal's position, SMID and value. A ballot "
          "reads VERSION.ROUND.NODE.START. It changes nothing. After damage it prints what "
          "it can, and exits with 6. --json prints one object a line.",
      .flags = {{"--group", "GROUP", "Only this group."},
                {"--from", "INSTANCE", "No entry before this one."},
                {"--to", "INSTANCE", "No entry after this one."},
                {"--value_bytes", "N", "How much of each value to show, or 'all'. Default: 64."},
                {"--live", "", "Read the directory even if its node is running."}},
      .examples = {"synodctl dump data/1 --group=7 --from=900 --to=910",
                   "synodctl dump data/1 --json --value_bytes=all > log.jsonl"},
      .run = RunDump};
}

}  // namespace synod::ctl
