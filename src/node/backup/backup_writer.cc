#include "node/backup/backup_writer.h"

#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "node/backup/backup_summary.h"
#include "node/datadir/recovery.h"
#include "storage/file_names.h"

namespace synod {
namespace {

constexpr std::size_t kBackupWriteBytes = std::size_t{4} << 20;

// A backup seats nobody, so it names no data directory.
Membership Unseated(const GroupMembers& members) {
  Membership membership{.version = members.version, .voters = members.voters};
  for (const NodeId node : members.voters) membership.seats[node] = {};
  for (const NodeId node : members.observers) membership.seats[node] = {};
  return membership;
}

// Checked and durable.
Status CopyCheckpoint(FileSystem& files, const Checkpoint& checkpoint, const std::string& parent,
                      const std::atomic<bool>& halted) {
  const CheckpointManifest& manifest = checkpoint.manifest();
  const Checkpoint copy(parent, ExportName(manifest.group), manifest, checkpoint.encoded());
  SYNOD_RETURN_IF_ERROR(files.CreateDirectories(copy.directory()));
  std::uint64_t block = 0;
  for (std::size_t number = 0; number < copy.manifest().files.size(); ++number) {
    SYNOD_ASSIGN_OR_RETURN(const auto file, files.Open(CheckpointFilePath(copy.directory(), number),
                                                       OpenMode::kWrite));
    for (; block < copy.block_count() && copy.Locate(block).file == number; ++block) {
      if (halted) return {StatusCode::kStopped, "the node has stopped"};
      SYNOD_ASSIGN_OR_RETURN(const Value data, checkpoint.ReadBlock(files, block));
      SYNOD_RETURN_IF_ERROR(file->WriteAt(copy.Locate(block).offset, data.view()));
    }
    SYNOD_RETURN_IF_ERROR(file->Sync());
  }
  return copy.Seal(files);
}

}  // namespace

BackupWriter::BackupWriter(std::string directory, const Options& options, const Runtime& runtime)
    : directory_(std::move(directory)),
      files_(runtime.files),
      log_(directory_, files_, runtime.open_index),
      summary_{options.cluster_name, options.node_id, options.group_count,
               runtime.clock.WallTime()} {}

std::string BackupWriter::checkpoint_directory() const { return CheckpointDirectory(directory_); }

Status BackupWriter::Open() {
  SYNOD_RETURN_IF_ERROR(ClaimEmptyDirectory(files_, directory_));
  SYNOD_RETURN_IF_ERROR(log_.Open());
  SYNOD_RETURN_IF_ERROR(log_.Store({IdentityRecord({.cluster_name = summary_.cluster_name,
                                                    .node = NodeId{},
                                                    .directory = DirectoryId{},
                                                    .group_count = summary_.group_count})}));
  return files_.CreateDirectories(checkpoint_directory());
}

Status BackupWriter::Begin(GroupId group, const Export& from, const std::atomic<bool>& halted) {
  group_ = group;
  mark_ = {};
  if (group >= kFirstCreatedGroup) unstored_.push_back(ArrivalRecord(++arrivals_, group));
  if (!from.checkpoint) return Status::Ok();
  const Checkpoint& checkpoint = *from.checkpoint;
  if (!from.in_place) {
    SYNOD_RETURN_IF_ERROR(CopyCheckpoint(files_, checkpoint, checkpoint_directory(), halted));
  }
  mark_ = checkpoint.apply_state().mark;
  bytes_ += checkpoint.bytes();
  unstored_.push_back(
      CheckpointAsRecord(group, {ExportName(group), checkpoint.encoded().digest()}));
  unstored_.push_back({RecordKind::kTrim, group, mark_.instance, {}});
  return Status::Ok();
}

Status BackupWriter::AddValues(std::vector<Record> entries) {
  if (entries.empty()) {
    return Error(StatusCode::kTrimmed, "instance ", mark_.instance + 1, " has left the log");
  }
  for (Record& entry : entries) {
    mark_ = mark_.Next(entry.value);
    bytes_ += entry.value.size();
    unstored_bytes_ += entry.value.size();
    unstored_.push_back(std::move(entry));
  }
  return StoreIfLarge();
}

Status BackupWriter::End(const GroupMembers& members, const std::vector<Position>& skipped) {
  Output output;
  output.membership = Unseated(members);
  output.membership->skipped = skipped;
  output.mark = mark_;
  if (!skipped.empty()) unstored_.push_back(StateAsRecord(group_, {skipped.size()}));
  TakeRecords(group_, output, unstored_);
  summary_.groups.push_back({group_, members, /*held=*/true, mark_.instance, mark_.instance});
  return StoreIfLarge();
}

Status BackupWriter::StoreIfLarge() {
  if (unstored_bytes_ + unstored_.size() * sizeof(Record) < kBackupWriteBytes) return Status::Ok();
  unstored_bytes_ = 0;
  return log_.Store(std::exchange(unstored_, {}));
}

// The index can be rebuilt, and without it every file of a backup has our own checksums.
Status BackupWriter::Finish() {
  SYNOD_RETURN_IF_ERROR(log_.Store(std::exchange(unstored_, {})));
  SYNOD_RETURN_IF_ERROR(log_.Close());
  for (const std::string_view name :
       {storage::kIndexName, storage::kNewManifestName, storage::kManifestCopyName}) {
    SYNOD_RETURN_IF_ERROR(files_.Remove(Text(directory_, "/", name)));
  }
  return WriteBackupSummary(files_, directory_, summary_);
}

}  // namespace synod
