// The changes that run as jobs.

#include "api.h"
#include "checkpoint_sweep.h"
#include "locate.h"
#include "words.h"

namespace synod::admin {
namespace {

using JobPointer = std::shared_ptr<Job>;

// In the order of MemberChange::Kind, which starts at 1.
constexpr std::array<std::string_view, 7> kChangeNames{
    "add_observer", "add_voter", "promote", "demote", "remove", "replace", "readmit"};

std::chrono::nanoseconds ReadTimeout(Fields& fields, std::chrono::nanoseconds otherwise) {
  constexpr std::chrono::milliseconds kLongest = std::chrono::weeks(1);
  const auto given = fields.Number("timeout_ms", 1, kLongest.count());
  return given ? std::chrono::milliseconds(*given) : otherwise;
}

NodeId ReadNode(Fields& fields, std::string_view name) {
  fields.Require(name);
  return NodeId{fields.Number(name, 1).value_or(0)};
}

MemberChange ReadChange(Fields& fields) {
  fields.Require("change");
  const auto index = fields.Choice("change", kChangeNames);
  MemberChange change{static_cast<MemberChange::Kind>(index.value_or(0) + 1),
                      ReadNode(fields, "node")};
  // With a bad `change`, it is that and not `replacement` which the error should name.
  if (!index || change.kind == MemberChange::Kind::kReplace) {
    change.replacement = ReadNode(fields, "replacement");
  }
  return change;
}

// Makes a job, if the call is sound, and hands it to `start`.
Result<Json> StartJob(Call& call, std::string_view kind, const auto& start, NodeId about = {}) {
  if (Status checked = call.fields.Check(); !checked.ok()) return checked;
  if (const auto status = call.api.node.GetNodeStatus(); !status.ok()) return status.status();
  const Result<JobPointer> job = call.api.jobs.Begin(kind, about);
  if (!job.ok()) return job.status();
  start(job.value());
  return job.value()->Describe();
}

// Only the cluster knows of a created group that lives elsewhere. If it cannot say in time, the job
// finds out.
Status CheckGroupExists(PNode& node, GroupId group) {
  Status known = node.GetGroupStatus(group).status();
  if (known.code() != StatusCode::kUnknownGroup) return known;
  known = LocateInTime(node, group).status();
  return known.code() == StatusCode::kUnknownGroup ? known : Status::Ok();
}

Result<Json> StartGroupJob(Call& call, std::string_view kind, const auto& start) {
  const GroupId group{call.id};
  if (Status known = CheckGroupExists(call.api.node, group); !known.ok()) return known;
  return StartJob(call, kind, [&](const JobPointer& job) {
    job->Advance({.groups = 1});
    start(group, job);
  });
}

Result<Json> StartNodeJob(Call& call, std::string_view kind, const auto& start) {
  const NodeId node{call.id};
  if (node == NodeId{}) return Invalid("there is no node 0");
  return StartJob(call, kind, [&](const JobPointer& job) { start(node, job); }, node);
}

Json ResultJson(Term term) { return {{"term", term}}; }
Json ResultJson(Position position) { return {{"instance", position.instance}}; }
Json ResultJson(const GroupMembers& members) { return MembersJson(members); }
Json ResultJson(const Comparison& comparison) { return ComparisonJson(comparison); }
Json ResultJson(const ChangeProgress& progress) { return {{"groups", progress.groups}}; }
Json ResultJson(const BackupProgress& progress) {
  return {{"groups", progress.groups}, {"bytes", progress.bytes}};
}

// The callback that ends `job`.
auto Finishes(JobPointer job) {
  return [job = std::move(job)](const auto& outcome) {
    job->Finish(outcome.ok() ? Result<Json>(ResultJson(outcome.value())) : outcome.status());
  };
}

// The callback that tells `job` of its progress.
auto Advances(JobPointer job) {
  return [job = std::move(job)](const ChangeProgress& progress) {
    job->Advance({progress.groups_done, progress.groups, 0});
  };
}

Result<Json> StartDrain(Call& call, bool undo) {
  DrainOptions options{.timeout = ReadTimeout(call.fields, DrainOptions().timeout), .undo = undo};
  return StartNodeJob(call, undo ? "undrain" : "drain", [&](NodeId node, const JobPointer& job) {
    options.on_progress = Advances(job);
    call.api.node.DrainAsync(node, Finishes(job), options);
  });
}

Result<Json> StartPause(Call& call, bool paused) {
  const PlacementOptions options{ReadTimeout(call.fields, PlacementOptions().timeout)};
  return StartJob(call, "placement", [&](const JobPointer& job) {
    const auto finish = [job, paused](const Result<ChangeProgress>& end) {
      job->Finish(end.ok() ? Result<Json>(Json{{"paused", paused}}) : end.status());
    };
    PNode& node = call.api.node;
    paused ? node.PausePlacementAsync(finish, options) : node.ResumePlacementAsync(finish, options);
  });
}

}  // namespace

Result<Json> GetJobs(Call& call) {
  if (Status checked = call.fields.Check(); !checked.ok()) return checked;
  return Json{{"jobs", call.api.jobs.DescribeAll()}};
}

Result<Json> GetJob(Call& call) {
  if (Status checked = call.fields.Check(); !checked.ok()) return checked;
  return call.api.jobs.Describe(call.id);
}

Result<Json> Transfer(Call& call) {
  const NodeId to = ReadNode(call.fields, "to");
  const MasterOptions options{ReadTimeout(call.fields, MasterOptions().timeout)};
  return StartGroupJob(call, "transfer", [&](GroupId group, const JobPointer& job) {
    call.api.node.TransferMasterAsync(group, to, Finishes(job), options);
  });
}

Result<Json> Resign(Call& call) {
  const MasterOptions options{ReadTimeout(call.fields, MasterOptions().timeout)};
  return StartGroupJob(call, "resign", [&](GroupId group, const JobPointer& job) {
    call.api.node.ResignAsync(group, Finishes(job), options);
  });
}

Result<Json> CheckpointGroup(Call& call) {
  const CheckpointOptions options{ReadTimeout(call.fields, CheckpointOptions().timeout)};
  return StartGroupJob(call, "checkpoint", [&](GroupId group, const JobPointer& job) {
    call.api.node.CheckpointAsync(group, Finishes(job), options);
  });
}

Result<Json> CheckpointAll(Call& call) {
  const std::chrono::nanoseconds timeout = ReadTimeout(call.fields, std::chrono::hours(1));
  return StartJob(call, "checkpoint",
                  [&](const JobPointer& job) { SweepCheckpoints(call.api.node, job, timeout); });
}

Result<Json> Rebuild(Call& call) {
  const RebuildOptions options{ReadTimeout(call.fields, RebuildOptions().timeout)};
  return StartGroupJob(call, "rebuild", [&](GroupId group, const JobPointer& job) {
    call.api.node.RebuildReplicaAsync(group, Finishes(job), options);
  });
}

Result<Json> Skip(Call& call) {
  Fields& fields = call.fields;
  fields.Require("instance");
  fields.Require("index");
  const Position position{
      fields.Number("instance", 1).value_or(0),
      static_cast<std::uint32_t>(
          fields.Number("index", 0, std::numeric_limits<std::uint32_t>::max()).value_or(0))};
  const SkipOptions options{ReadTimeout(fields, SkipOptions().timeout),
                            fields.Boolean("force").value_or(false)};
  return StartGroupJob(call, "skip", [&](GroupId group, const JobPointer& job) {
    call.api.node.SkipCommandAsync(group, position, Finishes(job), options);
  });
}

Result<Json> Compare(Call& call) {
  const CompareOptions options{ReadTimeout(call.fields, CompareOptions().timeout)};
  return StartGroupJob(call, "compare", [&](GroupId group, const JobPointer& job) {
    call.api.node.CompareReplicasAsync(group, Finishes(job), options);
  });
}

Result<Json> ChangeGroupMembers(Call& call) {
  const MemberChange change = ReadChange(call.fields);
  const ChangeOptions options{.timeout = ReadTimeout(call.fields, ChangeOptions().timeout),
                              .if_version = call.fields.Number("if_version"),
                              .force = call.fields.Boolean("force").value_or(false)};
  return StartGroupJob(call, "members", [&](GroupId group, const JobPointer& job) {
    call.api.node.ChangeMembersAsync(group, change, Finishes(job), options);
  });
}

Result<Json> ChangeAllMembers(Call& call) {
  const MemberChange change = ReadChange(call.fields);
  ChangeAllOptions options{.timeout = ReadTimeout(call.fields, ChangeAllOptions().timeout),
                           .force = call.fields.Boolean("force").value_or(false)};
  return StartJob(call, "members", [&](const JobPointer& job) {
    options.on_progress = Advances(job);
    call.api.node.ChangeAllGroupsAsync(change, Finishes(job), options);
  });
}

Result<Json> Backup(Call& call) {
  call.fields.Require("directory");
  const std::string directory = call.fields.Text("directory").value_or("");
  BackupOptions options{.timeout = ReadTimeout(call.fields, BackupOptions().timeout)};
  // The client does not know the node's working directory.
  if (call.fields.Check().ok() && !directory.starts_with('/')) {
    return Invalid(Cat("the field 'directory' must be an absolute path on the node's machine, not ",
                       Quote(directory)));
  }
  return StartJob(call, "backup", [&](const JobPointer& job) {
    options.on_progress = [job](const BackupProgress& progress) { job->Advance(progress); };
    call.api.node.BackupAsync(directory, Finishes(job), options);
  });
}

Result<Json> Decommission(Call& call) {
  DecommissionOptions options{.timeout = ReadTimeout(call.fields, DecommissionOptions().timeout)};
  return StartNodeJob(call, "decommission", [&](NodeId node, const JobPointer& job) {
    options.on_progress = Advances(job);
    call.api.node.DecommissionAsync(node, Finishes(job), options);
  });
}

Result<Json> Recommission(Call& call) {
  const PlacementOptions options{ReadTimeout(call.fields, PlacementOptions().timeout)};
  return StartNodeJob(call, "recommission", [&](NodeId node, const JobPointer& job) {
    call.api.node.RecommissionAsync(node, Finishes(job), options);
  });
}

Result<Json> DrainNode(Call& call) { return StartDrain(call, /*undo=*/false); }
Result<Json> UndrainNode(Call& call) { return StartDrain(call, /*undo=*/true); }

Result<Json> DropLeftGroups(Call& call) {
  const DropOptions options{ReadTimeout(call.fields, DropOptions().timeout)};
  return StartNodeJob(call, "drop_left", [&](NodeId node, const JobPointer& job) {
    call.api.node.DropLeftGroupsAsync(node, Finishes(job), options);
  });
}

Result<Json> PausePlacement(Call& call) { return StartPause(call, /*paused=*/true); }
Result<Json> ResumePlacement(Call& call) { return StartPause(call, /*paused=*/false); }

}  // namespace synod::admin
