#include "node/refound.h"

#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "group/membership_format.h"
#include "node/backup_copy.h"
#include "node/backup_summary.h"
#include "node/offline_log.h"
#include "node/recovery.h"
#include "storage/damage.h"
#include "storage/file_names.h"

namespace synod {
namespace {

constexpr std::size_t kRefoundPageBytes = std::size_t{4} << 20;
constexpr InstanceId kRefoundPageInstances = 8192;

// A data directory, open and read.
class Site {
 public:
  Site(std::string directory, const RefoundOptions& options, FileSystem& files)
      : directory_(std::move(directory)),
        options_(options),
        files_(files),
        log_(directory_, files, options.open_index) {}

  ~Site() { static_cast<void>(log_.Close()); }  // After a failure, which is the one to report.

  const Identity& identity() const { return identity_; }

  Status Read() {
    // Opening would make a log where there is none.
    SYNOD_ASSIGN_OR_RETURN(const std::vector<std::string> names, files_.List(directory_));
    if (std::ranges::count(names, storage::kCustomHeadName) != 0) {
      return Error(StatusCode::kUnsupported, directory_,
                   " keeps its log in a custom storage, which only its own program can open. "
                   "Restore a backup, or use a survivor with the built-in log");
    }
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
      if (group.membership.version == 0) group.membership = FoundersOf(identity_);
    }
    return Status::Ok();
  }

  Remains Describe() const {
    Remains remains{identity_.cluster_name, identity_.node, identity_.group_count};
    for (const auto& [id, membership, protocol, checkpoint, vetting] : groups_) {
      const InstanceId kept = protocol.chosen.instance + protocol.votes.size();
      const bool held =
          membership.Seats(identity_.node, identity_.directory) && kept >= membership.since;
      remains.groups.push_back({id, MembersOf(membership), held, protocol.chosen.instance, kept});
    }
    return remains;
  }

  Status Check() {
    std::uint64_t done = 0;
    for (const StoredGroup& group : groups_) {
      SYNOD_RETURN_IF_ERROR(CheckCheckpoint(group));
      const std::vector<Ledger> starts = group.checkpoint.Waypoints();
      Status values = CheckValues(group, starts.front().mark);
      if (values.code() == StatusCode::kCorruption && starts.size() > 1) {
        values = CheckValues(group, starts.back().mark);
        damaged_early_.insert(group.id);
      }
      SYNOD_RETURN_IF_ERROR(values);
      if (options_.on_progress) options_.on_progress("checking", ++done, groups_.size());
    }
    // Otherwise the next start would set aside what is now the only copy.
    return UnmarkDamaged(files_, directory_);
  }

  // All in one write. The new directory id makes a new cluster id, and leaves the proposals of the
  // old cluster with no living origin.
  Result<std::uint64_t> Refound(NodeId node) {
    std::random_device entropy;
    const DirectoryId directory{std::uint64_t{entropy()} << 32 | entropy() | 1};
    const Identity identity{.cluster_name = options_.cluster_name.empty() ? identity_.cluster_name
                                                                          : options_.cluster_name,
                            .node = node,
                            .directory = directory,
                            .group_count = identity_.group_count,
                            .start_count = identity_.start_count,
                            .roster = {{node, directory}}};
    std::vector<Record> records{IdentityRecord(identity)};
    for (const StoredGroup& group : groups_) {
      Mark mark = group.protocol.chosen;
      for (const Vote& vote : group.protocol.votes) mark = mark.Next(vote.value);
      const bool again = group.membership.imposed() && group.membership.since == mark.instance;
      Output output;
      output.membership = {.version = std::max<std::uint64_t>(group.membership.version, 1) + 1,
                           .voters = {node},
                           .seats = identity.roster,
                           .since = mark.instance};
      output.membership->decided.round =
          again ? group.membership.decided.round : group.protocol.chosen.instance;
      output.promise = Ballot{};
      output.mark = mark;
      TakeRecords(group.id, output, records);
      if (damaged_early_.contains(group.id)) {
        records.push_back(
            {RecordKind::kTrim, group.id, group.checkpoint.checkpoint->instance(), {}});
      }
    }
    SYNOD_RETURN_IF_ERROR(log_.Store(std::move(records)));
    SYNOD_RETURN_IF_ERROR(log_.Close());
    return ClusterIdOf(identity.roster);
  }

  Status Close() { return log_.Close(); }

 private:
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
      const InstanceId last = std::min(chosen.instance, mark.instance + kRefoundPageInstances);
      SYNOD_ASSIGN_OR_RETURN(
          const std::vector<Record> page,
          log_.log().LoadEntries({group.id, mark.instance + 1, last, kRefoundPageBytes}));
      if (page.empty()) break;
      for (const Record& entry : page) mark = mark.Next(entry.value);
    }
    if (mark == chosen) return Status::Ok();
    return Error(StatusCode::kCorruption, "the values of group ", group.id, " through instance ",
                 chosen.instance, " are incomplete or do not match their checksum");
  }

  const std::string directory_;
  const RefoundOptions& options_;
  FileSystem& files_;
  OfflineLog log_;
  Identity identity_;
  std::vector<StoredGroup> groups_;
  std::set<GroupId> damaged_early_;  // In values that their checkpoints cover, which are dropped.
};

// The caller's file system, or else the real one.
class Files {
 public:
  explicit Files(const RefoundOptions& options) : given_(options.files) {}
  FileSystem& get() const { return given_ != nullptr ? *given_ : *real_; }

 private:
  FileSystem* const given_;
  const std::unique_ptr<FileSystem> real_ = NewPosixFileSystem();
};

Status CheckNewName(const RefoundOptions& options) {
  if (options.cluster_name.size() <= 255) return Status::Ok();
  return {StatusCode::kInvalidArgument, "a cluster's name has at most 255 bytes"};
}

Result<Remains> ReadSurvivor(Site& site, const std::string& directory, FileSystem& files) {
  SYNOD_ASSIGN_OR_RETURN(const std::vector<std::string> names, files.List(directory));
  SYNOD_RETURN_IF_ERROR(storage::CheckNotBackup(directory, names));
  SYNOD_RETURN_IF_ERROR(site.Read());
  Remains remains = site.Describe();
  if (site.identity().node != NodeId{} &&
      std::ranges::any_of(remains.groups, &Remains::Group::held)) {
    return remains;
  }
  return Error(StatusCode::kNotMember, "the node of ", directory,
               " is a member of no group, so it has nothing to found a cluster on");
}

Result<std::uint64_t> RestoreInto(FileSystem& files, const std::string& backup,
                                  const std::string& directory, NodeId node, const Remains& summary,
                                  const RefoundOptions& options) {
  SYNOD_RETURN_IF_ERROR(CopyBackup(files, backup, directory, options));
  Site site(directory, options, files);
  SYNOD_RETURN_IF_ERROR(site.Read());
  const auto ends = [](const Remains& remains) {
    std::map<GroupId, InstanceId> by_group;
    for (const Remains::Group& group : remains.groups) {
      if (group.kept_instance != 0) by_group[group.id] = group.kept_instance;
    }
    return by_group;
  };
  if (site.identity().node != NodeId{} || ends(site.Describe()) != ends(summary)) {
    return Error(StatusCode::kCorruption, "the log is not the one that its summary describes");
  }
  SYNOD_RETURN_IF_ERROR(site.Check());
  return site.Refound(node);
}

}  // namespace

Result<Remains> InspectSurvivor(const std::string& data_dir, const RefoundOptions& options) {
  const Files files(options);
  Site site(data_dir, options, files.get());
  SYNOD_ASSIGN_OR_RETURN(Remains remains, ReadSurvivor(site, data_dir, files.get()));
  SYNOD_RETURN_IF_ERROR(site.Close());
  return remains;
}

Result<Remains> InspectBackup(const std::string& backup, const RefoundOptions& options) {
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

Result<std::uint64_t> RefoundOnSurvivor(const std::string& data_dir,
                                        const RefoundOptions& options) {
  SYNOD_RETURN_IF_ERROR(CheckNewName(options));
  const Files files(options);
  Site site(data_dir, options, files.get());
  SYNOD_RETURN_IF_ERROR(ReadSurvivor(site, data_dir, files.get()).status());
  SYNOD_RETURN_IF_ERROR(site.Check());
  return site.Refound(site.identity().node);
}

Result<std::uint64_t> RefoundOnBackup(const std::string& backup, const std::string& data_dir,
                                      NodeId node, const RefoundOptions& options) {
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
