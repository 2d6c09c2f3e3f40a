#include "node/backup/force_new_cluster.h"

#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "group/format/membership_format.h"
#include "node/backup/backup_copy.h"
#include "node/backup/backup_summary.h"
#include "node/backup/merged_log.h"
#include "node/backup/offline_log.h"
#include "node/datadir/recovery.h"
#include "storage/damage.h"
#include "storage/file_names.h"

namespace synod {
namespace {

constexpr std::size_t kCheckedPageBytes = std::size_t{4} << 20;
constexpr InstanceId kCheckedPageInstances = 8192;

// The last instance of each group that has any.
using GroupEnds = std::map<GroupId, InstanceId>;

GroupEnds EndsOf(const Remains& remains) {
  GroupEnds ends;
  for (const Remains::Group& group : remains.groups) {
    if (group.kept_instance != 0) ends[group.id] = group.kept_instance;
  }
  return ends;
}

// The new directory id makes a new cluster id, and leaves the proposals of the old cluster with no
// living origin.
Identity NewIdentity(const Identity& old, NodeId node, const ForceNewClusterOptions& options) {
  std::random_device entropy;
  const DirectoryId directory{std::uint64_t{entropy()} << 32 | entropy() | 1};
  std::vector<std::uint64_t> former_clusters = old.former_clusters;
  if (!old.roster.empty()) former_clusters.push_back(ClusterIdOf(old.roster));
  return {.cluster_name = options.cluster_name.empty() ? old.cluster_name : options.cluster_name,
          .node = node,
          .directory = directory,
          .group_count = old.group_count,
          .start_count = old.start_count,
          .roster = {{node, directory}},
          .former_clusters = std::move(former_clusters),
          .has_departures = old.has_departures};
}

// Makes the `founder` the only voter of a group whose log ends at `kept`, and was known to be
// `chosen` only in part. Skips beyond that are dropped, since new commands may take their places.
Output Impose(const Identity& founder, const Membership& old, InstanceId chosen, const Mark& kept,
              StateRecord& state) {
  const bool again = old.imposed() && old.since == kept.instance;
  std::vector<Position> skipped;
  std::uint64_t honored = 0;
  for (std::size_t i = 0; i < old.skipped.size(); ++i) {
    if (old.skipped[i].instance > kept.instance) continue;
    skipped.push_back(old.skipped[i]);
    if (i < state.honored_skips) ++honored;
  }
  state.honored_skips = honored;
  Output output;
  output.membership = {.version = std::max<std::uint64_t>(old.version, 1) + 1,
                       .voters = {founder.node},
                       .seats = founder.roster,
                       .since = kept.instance,
                       .skipped = std::move(skipped)};
  output.membership->decided.round = again ? old.decided.round : chosen;
  output.promise = Ballot{};
  output.mark = kept;
  return output;
}

// A data directory, open and read, whose own log is to become that of the new cluster.
class OfflineDirectory {
 public:
  OfflineDirectory(std::string directory, const ForceNewClusterOptions& options, FileSystem& files)
      : directory_(std::move(directory)),
        options_(options),
        files_(files),
        log_(directory_, files, options.open_index) {}

  ~OfflineDirectory() {
    static_cast<void>(log_.Close());
  }  // After a failure, which is the one to report.

  const Identity& identity() const { return identity_; }

  Status Read() {
    // Opening would make a log where there is none.
    SYNOD_ASSIGN_OR_RETURN(const std::vector<std::string> names, files_.List(directory_));
    if (std::ranges::count(names, storage::kManifestName) == 0) {
      return Error(StatusCode::kNotFound, directory_, " holds no log in the built-in format");
    }
    SYNOD_RETURN_IF_ERROR(log_.Open());
    SYNOD_ASSIGN_OR_RETURN(const auto identity, LoadIdentity(log_.log(), directory_));
    if (!identity) return Error(StatusCode::kNotFound, "no node has ever started in ", directory_);
    identity_ = *identity;
    SYNOD_ASSIGN_OR_RETURN(groups_, RecoverGroups(log_.log(), identity_.group_count, files_,
                                                  CheckpointDirectory(directory_)));
    std::erase_if(groups_, [](const StoredGroup& group) { return group.membership.destroyed(); });
    for (StoredGroup& group : groups_) {
      SYNOD_RETURN_IF_ERROR(CheckNothingLost(group));
      if (group.membership.version == 0) group.membership = FoundersOf(identity_);
    }
    return Status::Ok();
  }

  GroupEnds Ends() const {
    GroupEnds ends;
    for (const StoredGroup& group : groups_) {
      const InstanceId end = group.protocol.chosen.instance + group.protocol.votes.size();
      if (end != 0) ends[group.id] = end;
    }
    return ends;
  }

  Status Check() {
    std::uint64_t done = 0;
    for (const StoredGroup& group : groups_) {
      SYNOD_RETURN_IF_ERROR(CheckCheckpoint(group));
      const std::vector<ApplyState> starts = group.checkpoint.ReplayPoints();
      Status values = CheckValues(group, starts.front().mark);
      if (values.code() == StatusCode::kCorruption && starts.size() > 1) {
        values = CheckValues(group, starts.back().mark);
        damaged_early_.insert(group.id);
      }
      SYNOD_RETURN_IF_ERROR(values);
      if (options_.on_progress) options_.on_progress("checking", ++done, groups_.size());
    }
    return Status::Ok();
  }

  // All in one write.
  Result<std::uint64_t> ForceNewCluster(NodeId node) {
    // Otherwise the next start would set aside what is now the only copy.
    SYNOD_RETURN_IF_ERROR(UnmarkDamaged(files_, directory_));
    const Identity identity = NewIdentity(identity_, node, options_);
    std::vector<Record> records{IdentityRecord(identity)};
    for (const StoredGroup& group : groups_) {
      Mark mark = group.protocol.chosen;
      for (const Vote& vote : group.protocol.votes) mark = mark.Next(vote.value);
      StateRecord state = group.state;
      Output output =
          Impose(identity, group.membership, group.protocol.chosen.instance, mark, state);
      TakeRecords(group.id, output, records);
      if (group.state.honored_skips > 0) records.push_back(StateAsRecord(group.id, state));
      if (damaged_early_.contains(group.id)) {
        records.push_back(
            {RecordKind::kTrim, group.log(), group.checkpoint.checkpoint->instance(), {}});
      }
    }
    SYNOD_RETURN_IF_ERROR(log_.Store(std::move(records)));
    SYNOD_RETURN_IF_ERROR(log_.Close());
    return ClusterIdOf(identity.roster);
  }

 private:
  // A start tolerates a lost checkpoint or vote, as peers can make up for it. Here there are none.
  static Status CheckNothingLost(const StoredGroup& group) {
    SYNOD_RETURN_IF_ERROR(group.checkpoint.lost);
    const auto vote = std::ranges::find(group.protocol.votes, true, &Vote::lost);
    if (vote == group.protocol.votes.end()) return Status::Ok();
    return Error(StatusCode::kCorruption, "the value of group ", group.id, " at instance ",
                 vote->instance, " is damaged");
  }

  Status CheckCheckpoint(const StoredGroup& group) const {
    const Checkpoint* checkpoint = group.checkpoint.checkpoint.get();
    for (std::uint64_t block = 0; checkpoint && block < checkpoint->block_count(); ++block) {
      SYNOD_RETURN_IF_ERROR(checkpoint->ReadBlock(files_, block).status());
    }
    return Status::Ok();
  }

  Status CheckValues(const StoredGroup& group, Mark mark) {
    const Mark& chosen = group.protocol.chosen;
    while (mark.instance < chosen.instance) {
      const InstanceId last = std::min(chosen.instance, mark.instance + kCheckedPageInstances);
      SYNOD_ASSIGN_OR_RETURN(
          const std::vector<Record> page,
          log_.log().LoadEntries({group.log(), mark.instance + 1, last, kCheckedPageBytes}));
      if (page.empty()) break;
      for (const Record& entry : page) mark = mark.Next(entry.value);
    }
    if (mark == chosen) return Status::Ok();
    return Error(StatusCode::kCorruption, "the values of group ", group.id, " through instance ",
                 chosen.instance, " are incomplete or do not match their checksum");
  }

  const std::string directory_;
  const ForceNewClusterOptions& options_;
  FileSystem& files_;
  OfflineLog log_;
  Identity identity_;
  std::vector<StoredGroup> groups_;
  std::set<GroupId> damaged_early_;  // In values that a checkpoint covers. Those are trimmed.
};

// The caller's file system, or else the real one.
class Files {
 public:
  explicit Files(const ForceNewClusterOptions& options) : given_(options.files) {}
  FileSystem& get() const { return given_ != nullptr ? *given_ : *real_; }

 private:
  FileSystem* const given_;
  const std::unique_ptr<FileSystem> real_ = NewPosixFileSystem();
};

Status CheckNewName(const ForceNewClusterOptions& options) {
  if (options.cluster_name.size() <= 255) return Status::Ok();
  return {StatusCode::kInvalidArgument, "a cluster's name has at most 255 bytes"};
}

// What the survivors hold together.
struct Merge {
  offline::Survivors survivors;
  std::vector<offline::MergedGroup> groups;
  Remains remains;
};

Result<Merge> MergeSurvivors(FileSystem& files, const std::string& data_dir,
                             const ForceNewClusterOptions& options) {
  SYNOD_ASSIGN_OR_RETURN(auto survivors, offline::Survivors::Read(files, data_dir, options));
  SYNOD_ASSIGN_OR_RETURN(auto groups, offline::MergeGroups(survivors, options));
  if (std::ranges::none_of(groups, &offline::MergedGroup::held)) {
    std::string left_out;
    for (const Remains::Source& source : survivors.sources()) {
      if (source.left_out.ok() || source.directory == data_dir) continue;
      left_out += Text("; ", source.directory, " is left out: ", source.left_out.message());
    }
    return Error(StatusCode::kNotMember, "the node of ", data_dir,
                 " is a member of no group, so it has nothing to found a cluster on", left_out);
  }
  const Identity& cluster = *survivors.usable().front()->survey.identity;
  Remains remains{.cluster_name = cluster.cluster_name,
                  .node = survivors.first().survey.identity->node,
                  .group_count = cluster.group_count,
                  .sources = survivors.sources()};
  for (const offline::MergedGroup& group : groups) {
    if (group.membership.destroyed()) continue;
    remains.groups.push_back(
        {group.id, MembersOf(group.membership), group.held, group.chosen, group.kept.instance});
    if (group.cut_short) remains.cut_short.push_back(group.id);
  }
  return Merge{std::move(survivors), std::move(groups), std::move(remains)};
}

// Whether the first survivor alone has all that is kept. Then it needs no new log, nor room for
// one.
bool KeepsItsOwnLog(const Merge& merge) {
  const offline::Survivor& first = merge.survivors.first();
  const auto is_own = [&](const offline::MergedGroup& group) {
    if (group.membership.destroyed()) return true;
    const offline::GroupSurvey& own = first.survey.groups.at(group.id);
    return group.kept.instance == own.accepted() && group.trimmed == own.stored.trimmed &&
           group.base.has_value() == (own.stored.checkpoint != nullptr);
  };
  return merge.survivors.usable().size() == 1 && merge.survivors.usable().front() == &first &&
         first.survey.damage_count() == 0 && std::ranges::all_of(merge.groups, is_own);
}

Result<std::uint64_t> ForceNewClusterFromMerge(const Merge& merge,
                                               const ForceNewClusterOptions& options) {
  offline::Survivor& first = merge.survivors.first();
  Identity old = *merge.survivors.usable().front()->survey.identity;
  old.start_count = first.survey.identity->start_count;
  old.former_clusters = first.survey.identity->former_clusters;
  old.has_departures = false;
  const Identity identity = NewIdentity(old, merge.remains.node, options);
  std::vector<Record> records{IdentityRecord(identity)};
  for (const offline::MergedGroup& group : merge.groups) {
    Output output;
    output.membership = group.membership;
    StateRecord state = group.state;
    if (!group.membership.destroyed()) {
      output.membership->version = group.version;
      output = Impose(identity, *output.membership, group.chosen, group.kept, state);
    }
    TakeRecords(group.id, output, records);
    if (state.honored_skips > 0 || !state.quarantine.empty()) {
      records.push_back(StateAsRecord(group.id, state));
    }
  }
  SYNOD_RETURN_IF_ERROR(offline::ReplaceLog(first, merge.groups, std::move(records), options));
  return ClusterIdOf(identity.roster);
}

Result<std::uint64_t> RestoreInto(FileSystem& files, const std::string& backup,
                                  const std::string& directory, NodeId node, const Remains& summary,
                                  const ForceNewClusterOptions& options) {
  SYNOD_RETURN_IF_ERROR(CopyBackup(files, backup, directory, options));
  OfflineDirectory opened(directory, options, files);
  SYNOD_RETURN_IF_ERROR(opened.Read());
  if (opened.identity().node != NodeId{} || opened.Ends() != EndsOf(summary)) {
    return Error(StatusCode::kCorruption, "the log is not the one that its summary describes");
  }
  SYNOD_RETURN_IF_ERROR(opened.Check());
  return opened.ForceNewCluster(node);
}

}  // namespace

Result<Remains> InspectSurvivor(const std::string& data_dir,
                                const ForceNewClusterOptions& options) {
  const Files files(options);
  SYNOD_ASSIGN_OR_RETURN(Merge merge, MergeSurvivors(files.get(), data_dir, options));
  return std::move(merge.remains);
}

Result<Remains> InspectBackup(const std::string& backup, const ForceNewClusterOptions& options) {
  SYNOD_ASSIGN_OR_RETURN(Remains remains, ReadBackupSummary(Files(options).get(), backup));
  std::vector<Remains::Group>& groups = remains.groups;
  const std::size_t held = groups.size();
  for (GroupId id; id.value() < remains.group_count; id = GroupId{id.value() + 1}) {
    if (std::ranges::binary_search(groups.begin(),
                                   groups.begin() + static_cast<std::ptrdiff_t>(held), id, {},
                                   &Remains::Group::id)) {
      continue;
    }
    groups.push_back({.id = id, .held = false});
  }
  std::ranges::sort(groups, {}, &Remains::Group::id);
  return remains;
}

Result<std::uint64_t> ForceNewClusterFromSurvivor(const std::string& data_dir,
                                                  const ForceNewClusterOptions& options) {
  SYNOD_RETURN_IF_ERROR(CheckNewName(options));
  const Files files(options);
  GroupEnds checked;
  {  // The survivors' locks must go before the log is opened.
    SYNOD_ASSIGN_OR_RETURN(const Merge merge, MergeSurvivors(files.get(), data_dir, options));
    if (!KeepsItsOwnLog(merge)) return ForceNewClusterFromMerge(merge, options);
    checked = EndsOf(merge.remains);
  }
  OfflineDirectory opened(data_dir, options, files.get());
  SYNOD_RETURN_IF_ERROR(opened.Read());
  if (opened.Ends() != checked) {
    return Error(StatusCode::kCorruption, "the log of ", data_dir,
                 " has changed since it was checked, or differs from its index");
  }
  return opened.ForceNewCluster(opened.identity().node);
}

Result<std::uint64_t> ForceNewClusterFromBackup(const std::string& backup,
                                                const std::string& data_dir, NodeId node,
                                                const ForceNewClusterOptions& options) {
  SYNOD_RETURN_IF_ERROR(CheckNewName(options));
  if (node == NodeId{}) return Status(StatusCode::kInvalidArgument, "there is no node 0");
  const Files system(options);
  FileSystem& files = system.get();
  SYNOD_ASSIGN_OR_RETURN(const Remains summary, ReadBackupSummary(files, backup));
  SYNOD_RETURN_IF_ERROR(ClaimEmptyDirectory(files, data_dir));
  const std::string guard = Text(data_dir, "/", storage::kRestoringName);
  SYNOD_ASSIGN_OR_RETURN(const auto lock, files.Open(guard, OpenMode::kLock));
  SYNOD_RETURN_IF_ERROR(files.SyncDirectory(data_dir));
  const Result<std::uint64_t> cluster =
      RestoreInto(files, backup, data_dir, node, summary, options);
  const Status& why = cluster.status();
  const Status cleared = why.ok() ? Status::Ok() : RemoveCopy(files, data_dir);
  Status unguarded = cleared.ok() ? files.Remove(guard) : cleared;
  if (unguarded.ok()) unguarded = files.SyncDirectory(data_dir);
  if (!why.ok()) return Error(why.code(), "cannot restore ", backup, ": ", why.message());
  SYNOD_RETURN_IF_ERROR(unguarded);
  return cluster.value();
}

}  // namespace synod
