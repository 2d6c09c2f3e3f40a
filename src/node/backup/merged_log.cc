// The new log is written in a subdirectory, with a new salt and with segments numbered after the
// old ones. So its segments can be moved in beside those, where a start takes them for a crash's
// leavings, and replacing the manifest switches from the one log to the other.
#include "node/backup/merged_log.h"

#include <algorithm>
#include <random>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "node/backup/offline_log.h"
#include "node/datadir/recovery.h"
#include "storage/damage.h"
#include "storage/file_names.h"
#include "storage/segments/manifest_files.h"

namespace synod::offline {
namespace {

constexpr std::string_view kMergingName = "synod.merging";
constexpr std::size_t kMergedWriteBytes = std::size_t{4} << 20;

class LogReplacer {
 public:
  LogReplacer(Survivor& first, const ForceNewClusterOptions& options)
      : first_(first),
        options_(options),
        files_(first.log.files()),
        directory_(first.log.directory()),
        draft_(Text(directory_, "/", kMergingName)) {
    std::random_device entropy;
    manifest_.salt = std::uint64_t{entropy()} << 32 | entropy();
    manifest_.next_sequence = first.log.manifest().next_sequence;
    for (const std::string& name : first.log.names()) {
      manifest_.next_sequence =
          std::max(manifest_.next_sequence, storage::SequenceOf(name).value_or(0) + 1);
    }
  }

  Status Run(const std::vector<MergedGroup>& groups, std::vector<Record> last) {
    storage::ManifestFiles stored(files_, directory_);
    Status ready = WriteDraft(groups, std::move(last));
    if (ready.ok()) ready = MoveIn();
    if (ready.ok()) ready = stored.Prepare(manifest_);
    // Otherwise the next start would set aside what is then the only copy.
    if (ready.ok()) ready = UnmarkDamaged(files_, directory_);
    static_cast<void>(files_.Remove(draft_));
    if (!ready.ok()) {
      for (const std::string& path : added_) static_cast<void>(files_.Remove(path));
      return ready;
    }
    SYNOD_RETURN_IF_ERROR(stored.Commit(manifest_));
    // A start would remove these too, as it does the old checkpoints.
    for (const std::string& name : first_.log.names()) {
      if (name != storage::kIndexName && !storage::SequenceOf(name)) continue;
      static_cast<void>(files_.Remove(Text(directory_, "/", name)));
    }
    return Status::Ok();
  }

 private:
  Status WriteDraft(const std::vector<MergedGroup>& groups, std::vector<Record> last) {
    SYNOD_RETURN_IF_ERROR(files_.Remove(draft_));
    SYNOD_RETURN_IF_ERROR(files_.CreateDirectories(draft_));
    storage::ManifestFiles stored(files_, draft_);
    SYNOD_RETURN_IF_ERROR(stored.Prepare(manifest_));
    SYNOD_RETURN_IF_ERROR(stored.Commit(manifest_));
    OfflineLog log(draft_, files_, options_.open_index);
    SYNOD_RETURN_IF_ERROR(log.Open());
    std::uint64_t done = 0;
    for (const MergedGroup& group : groups) {
      SYNOD_RETURN_IF_ERROR(AddGroup(group, log));
      if (options_.on_progress) options_.on_progress("copying", ++done, groups.size());
    }
    SYNOD_RETURN_IF_ERROR(log.Store(std::exchange(unstored_, {})));
    SYNOD_RETURN_IF_ERROR(log.Store(std::move(last)));
    SYNOD_RETURN_IF_ERROR(log.Close());
    SYNOD_ASSIGN_OR_RETURN(const auto found, stored.Load());
    if (!found.manifest) return Error(StatusCode::kIoError, draft_, " has been removed");
    manifest_ = *found.manifest;
    return Status::Ok();
  }

  Status AddGroup(const MergedGroup& group, OfflineLog& log) {
    if (group.id >= kFirstCreatedGroup) unstored_.push_back(ArrivalRecord(++arrivals_, group.id));
    if (group.base) {
      SYNOD_ASSIGN_OR_RETURN(const CheckpointRecord record, TakeCheckpoint(*group.base));
      unstored_.push_back(CheckpointAsRecord(group.id, record));
    }
    if (group.trimmed > 0) unstored_.push_back({RecordKind::kTrim, group.id, group.trimmed, {}});
    for (const auto& [survivor, entry] : group.values) {
      SYNOD_ASSIGN_OR_RETURN(Record record, survivor->log.Read(entry->place));
      record.group = group.id;  // The survivor may have had it under another id.
      unstored_bytes_ += sizeof(Record) + record.value.size();
      unstored_.push_back(std::move(record));
      if (unstored_bytes_ < kMergedWriteBytes) continue;
      unstored_bytes_ = 0;
      SYNOD_RETURN_IF_ERROR(log.Store(std::exchange(unstored_, {})));
    }
    return Status::Ok();
  }

  // Another survivor's checkpoint is copied, under a name that the old log does not know.
  Result<CheckpointRecord> TakeCheckpoint(const Holding& base) {
    const StoredCheckpoint& stored = base.group->stored;
    if (base.survivor == &first_) return stored.record;
    const Checkpoint& source = *stored.checkpoint;
    const Checkpoint copy(CheckpointDirectory(directory_),
                          Text(source.manifest().group, "-merged-", manifest_.salt),
                          source.manifest(), source.encoded());
    added_.push_back(copy.directory());
    SYNOD_RETURN_IF_ERROR(files_.CreateDirectories(copy.directory()));
    std::uint64_t block = 0;
    for (std::size_t number = 0; number < copy.manifest().files.size(); ++number) {
      const std::string path = CheckpointFilePath(copy.directory(), number);
      SYNOD_ASSIGN_OR_RETURN(const auto file, files_.Open(path, OpenMode::kWrite));
      for (; block < copy.block_count() && copy.Locate(block).file == number; ++block) {
        SYNOD_ASSIGN_OR_RETURN(const Value data, source.ReadBlock(files_, block));
        SYNOD_RETURN_IF_ERROR(file->WriteAt(copy.Locate(block).offset, data.view()));
      }
      SYNOD_RETURN_IF_ERROR(file->Sync());
    }
    SYNOD_RETURN_IF_ERROR(copy.Seal(files_));
    return CheckpointRecord{copy.name(), stored.record.digest};
  }

  // Both directories are synced, since a power cut can keep one half of a rename.
  Status MoveIn() {
    for (const storage::Segment& segment : manifest_.segments) {
      const std::string name = storage::SegmentName(segment.sequence);
      added_.push_back(Text(directory_, "/", name));
      SYNOD_RETURN_IF_ERROR(files_.Rename(Text(draft_, "/", name), added_.back()));
    }
    SYNOD_RETURN_IF_ERROR(files_.SyncDirectory(draft_));
    return files_.SyncDirectory(directory_);
  }

  Survivor& first_;
  const ForceNewClusterOptions& options_;
  FileSystem& files_;
  const std::string directory_;
  const std::string draft_;
  storage::Manifest manifest_;      // Of the new log.
  std::vector<std::string> added_;  // The paths that only the new log needs.
  std::vector<Record> unstored_;
  std::size_t unstored_bytes_ = 0;
  std::uint64_t arrivals_ = 0;
};

}  // namespace

Status ReplaceLog(Survivor& first, const std::vector<MergedGroup>& groups, std::vector<Record> last,
                  const ForceNewClusterOptions& options) {
  return LogReplacer(first, options).Run(groups, std::move(last));
}

}  // namespace synod::offline
