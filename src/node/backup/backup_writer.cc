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

Status BackupWriter::DropCheckpoint(GroupId group) {
  file_.reset();
  return files_.Remove(Text(checkpoint_directory(), "/", ExportName(group)));
}

Status BackupWriter::Begin(GroupId group, const Value& manifest, bool in_place) {
  group_ = group;
  mark_ = {};
  checkpoint_.reset();
  if (manifest.size() == 0) return DropCheckpoint(group);
  SYNOD_ASSIGN_OR_RETURN(CheckpointManifest decoded, DecodeManifest(manifest.view()));
  checkpoint_ = std::make_unique<const Checkpoint>(checkpoint_directory(), ExportName(group),
                                                   std::move(decoded), manifest);
  in_place_ = in_place;
  blocks_ = in_place ? checkpoint_->block_count() : 0;
  if (in_place) bytes_ += checkpoint_->bytes();
  if (in_place) return Status::Ok();
  // This node's own export may have failed, and left hard links to a state machine's files there.
  SYNOD_RETURN_IF_ERROR(DropCheckpoint(group));
  return files_.CreateDirectories(checkpoint_->directory());
}

std::optional<std::uint64_t> BackupWriter::next_block() const {
  return checkpoint_ && blocks_ < checkpoint_->block_count() ? std::optional(blocks_)
                                                             : std::nullopt;
}

Status BackupWriter::AddBlock(const Value& data) {
  const Checkpoint::Block block = checkpoint_->Locate(blocks_);
  if (data.size() != block.size || data.digest() != block.hash) {
    return Error(StatusCode::kCorruption, "block ", blocks_, " of its checkpoint is damaged");
  }
  if (block.offset == 0) {
    SYNOD_ASSIGN_OR_RETURN(
        file_,
        files_.Open(CheckpointFilePath(checkpoint_->directory(), block.file), OpenMode::kWrite));
  }
  ++blocks_;
  bytes_ += data.size();
  return file_->WriteAt(block.offset, data.view());
}

// Empty files have no blocks, and come to be here.
Status BackupWriter::EndCheckpoint() {
  file_.reset();
  if (group_ >= kFirstCreatedGroup) unstored_.push_back(ArrivalRecord(++arrivals_, group_));
  if (!checkpoint_) return Status::Ok();
  for (std::size_t number = 0; !in_place_ && number < checkpoint_->manifest().files.size();
       ++number) {
    SYNOD_ASSIGN_OR_RETURN(
        const auto file,
        files_.Open(CheckpointFilePath(checkpoint_->directory(), number), OpenMode::kWrite));
    SYNOD_RETURN_IF_ERROR(file->Sync());
  }
  if (!in_place_) SYNOD_RETURN_IF_ERROR(checkpoint_->Seal(files_));
  mark_ = checkpoint_->apply_state().mark;
  unstored_.push_back(
      CheckpointAsRecord(group_, {ExportName(group_), checkpoint_->encoded().digest()}));
  unstored_.push_back({RecordKind::kTrim, group_, mark_.instance, {}});
  return Status::Ok();
}

Status BackupWriter::AddValues(const Value& page) {
  for (Decoder in(page.view()); !in.empty();) {
    const std::string_view bytes = in.Take(in.Varint());
    if (!in.ok()) return {StatusCode::kCorruption, "a page of its log is malformed"};
    Value value(page.bytes().Slice(bytes));
    mark_ = mark_.Next(value);
    bytes_ += value.size();
    unstored_bytes_ += value.size();
    unstored_.push_back(ChosenRecord(group_, mark_.instance, std::move(value)));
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
